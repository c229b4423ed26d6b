import gc
import json
import os
import shutil
import signal
import subprocess
import sys
import textwrap
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from seatrial.cli import app

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and so would every process that a test starts.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Ray, a browser, real models and public data. Bulk runs are marked by hand.
SLOW_FIXTURES = {"isolated", "browser", "transformers", "model_url", "tool_model_url", "data"}


def pytest_configure():
    """Keep the projects in memory where there is room: a tenth of the time goes on syncing them."""
    memory = Path("/dev/shm")
    if memory.is_dir() and os.access(memory, os.W_OK):
        disk = os.statvfs(memory)
        if disk.f_bavail * disk.f_frsize > 8 * 1024**3 and not disk.f_flag & os.ST_NOEXEC:
            os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", str(memory))


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    for item in items:
        if SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker("slow")
    # The longest go first, so that no worker is left with one when the others have finished.
    items.sort(key=lambda item: item.path.name != "test_real.py")


@dataclass
class Outcome:
    code: int
    stdout: str
    stderr: str

    @property
    def text(self):
        return self.stdout + self.stderr

    @property
    def json(self):
        return json.loads(self.stdout, parse_constant=pytest.fail)

    @property
    def run(self):
        return self.json["runs"][0]

    def metric(self, name, slice=None, scenario=...):
        return self._row(self.run["metrics"], name, slice, scenario)

    def value(self, name, slice=None, scenario=...):
        return self.metric(name, slice, scenario)["value"]

    def change(self, name, slice=None, scenario=...):
        return self._row(self.json["changes"], name, slice, scenario)

    def unmeasured(self, name):
        return self._row(self.run["unmeasured"], name, None, ...)["reason"]

    def _row(self, rows, name, slice, scenario):
        rows = [row for row in rows if row["metric"] == name and row.get("slice") == slice]
        (row,) = [row for row in rows if scenario in (..., row["scenario"])]
        return row


class Project:
    """A user's folder, and the command line run inside it."""

    def __init__(self, path):
        self.path = path

    def write(self, name, content):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        is_text = isinstance(content, str)
        path.write_bytes(textwrap.dedent(content).lstrip("\n").encode() if is_text else content)
        return path

    def read(self, name):
        return (self.path / name).read_text(encoding="utf-8")

    def suite(self, cases, target="python:app.py:answer", top=None, **scenario):
        """One scenario, `qa`, with no variants unless asked for. `top` has the suite's own keys."""
        scenario = {"cases": cases, "perturb": []} | scenario
        suite = {"targets": {"app": target}, "scenarios": {"qa": scenario}} | (top or {})
        self.write("seatrial.yaml", json.dumps(suite, indent=1, ensure_ascii=False))

    def app(self, body, arguments="text"):
        body = textwrap.indent(textwrap.dedent(body).strip(), "    ")
        header = "import collections, os, random, re, time\nseen = collections.Counter()\n"
        self.write("app.py", f"{header}def answer({arguments}):\n{body}\n")

    def __call__(self, *arguments, code=0):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        outcome = Outcome(result.exit_code, result.stdout, result.stderr)
        assert code in (None, outcome.code), outcome.text
        return outcome

    def start(self, *arguments, **options):
        """In a process of its own."""
        command = [sys.executable, "-m", "seatrial", *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, cwd=self.path, **pipes, **options)

    def accept(self, *arguments):
        """Run and accept, with just the run's own repeats."""
        self("run", *arguments)
        return self("accept", "--repeats", 1)

    def trials(self, *arguments):
        return [json.loads(line) for line in self("export", *arguments).stdout.split("\n")[:-1]]

    def replay(self, output, expected=None, checks=(), code=0, top=None, **scenario):
        """The trial for one recorded output."""
        case = {"input": "q", "out": output, "expected": expected, "checks": list(checks)}
        self.write("case.jsonl", json.dumps(case))
        self.suite("case.jsonl", "replay:out", top, **scenario)
        self("run", code=code)
        return self.trials()[0]

    def example(self, name):
        source = Path(__file__).parents[1] / "examples" / name
        left_over = shutil.ignore_patterns("data", ".seatrial", "*.baseline.jsonl")
        shutil.copytree(source, self.path, dirs_exist_ok=True, ignore=left_over)

    def stored_text(self):
        files = (path for path in self.path.rglob("*") if path.is_file())
        inputs = ("seatrial.yaml", ".env", "app.py")
        return b"".join(path.read_bytes() for path in files if path.name not in inputs)

    def git(self, *arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        command = ["git", *identity, *map(str, arguments)]
        return subprocess.run(command, cwd=self.path, check=True, capture_output=True, text=True)

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-m", "Change")


@pytest.fixture
def project(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.endswith(("_API_KEY", "_BASE_URL", "_ENDPOINT", "SEATRIAL_HOME", "FORCE_COLOR")):
            monkeypatch.delenv(name)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (path := tmp_path / "project").mkdir()
    monkeypatch.chdir(path)
    return Project(path)


@pytest.fixture
def serve(project):
    """Start one of an example's servers on a free port, and return its address."""
    started = []

    def serve(script):
        command = [sys.executable, script, "0"]
        started.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        return started[-1].stdout.readline().strip()

    yield serve
    for each in started:
        each.kill()
        each.communicate()


@pytest.fixture
def numbered():
    """Cases whose input is a number, and whose right answer is "yes"."""
    return lambda count, **extra: [
        {"id": f"c{n}", "input": str(n), "expected": "yes"} | extra for n in range(count)
    ]


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("SEATRIAL_DATA"):
        pytest.skip("SEATRIAL_DATA does not name a folder of public data sets")
    return Path(os.environ["SEATRIAL_DATA"])


@pytest.fixture(scope="session")
def vectors():
    """HELM's own results on small inputs, by metric. `right` differs where HELM is wrong."""
    data = os.environ.get("SEATRIAL_DATA")
    if not data or not (file := Path(data).parent / "helm-vectors.json").exists():
        pytest.skip("there is no helm-vectors.json beside SEATRIAL_DATA")
    found = {}
    for each in json.loads(file.read_text("utf-8"))["vectors"]:
        found.setdefault(each["metric"], []).append(
            (each["input"], each.get("right", each["helm"]))
        )
    return found


@pytest.fixture(scope="session")
def transformers():
    """Tests that take this download small models from the Hugging Face hub."""
    torch = pytest.importorskip("torch", reason="needs the local extra; .ci/run installs it")
    if os.environ.get("PYTEST_XDIST_WORKER"):
        torch.set_num_threads(1)  # the other workers have the other cores
    transformers = pytest.importorskip("transformers")
    # Each run of a local model collects garbage, which need not walk these modules every time.
    for name in ("AutoModelForCausalLM", "AutoTokenizer", "LlamaForCausalLM"):
        getattr(transformers, name)
    gc.collect()
    gc.freeze()
    return transformers


@pytest.fixture(scope="session")
def model_url():
    if not os.environ.get("SEATRIAL_TEST_SERVER"):
        pytest.skip("SEATRIAL_TEST_SERVER does not name a llama-server; .ci/run starts one")
    return os.environ["SEATRIAL_TEST_SERVER"]


@pytest.fixture(scope="session")
def tool_model_url():
    if not os.environ.get("SEATRIAL_TEST_TOOL_SERVER"):
        pytest.skip("SEATRIAL_TEST_TOOL_SERVER does not name a llama-server; .ci/run starts one")
    return os.environ["SEATRIAL_TEST_TOOL_SERVER"]


@pytest.fixture(scope="session")
def root():
    return Path(__file__).parents[1]


@pytest.fixture(scope="module")  # no wider: Playwright leaves an event loop running meanwhile
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        arguments = ["--disable-background-networking", "--disable-component-update"]
        with playwright.chromium.launch(executable_path=chromium, args=arguments) as browser:
            yield browser


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 900, "height": 560}) as context:
        yield context.new_page()


@pytest.fixture
def visit(project, page):
    """Opens a file from disk. No page may load anything else, or raise an error."""
    faults = []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda r: None if r.is_navigation_request() else faults.append(r.url))
    yield lambda name: page.goto((project.path / name).as_uri()) and page
    assert faults == []


@pytest.fixture
def blocked(project):
    """A gate that four broken cases and a second look have blocked."""
    teams = ["billing", "cards", "fraud"]
    cases = [
        {"id": f"c{n}", "input": f"ticket {n} is about {teams[n % 3]}", "expected": teams[n % 3]}
        | {"channel": ["chat", "mail"][n % 2], "origin": "synthetic"}
        for n in range(30)
    ]
    settings = {"choices": teams, "group_by": ["channel"], "risk": "A ticket waits a day."}
    target = {"use": "python:app.py:answer", "config": {"revision": 1}}
    project.suite(cases, target, perturb=["distract"], **settings)
    reply = 'return {{"output": "Send it to " + {}, "confidence": 0.85, "cost": 0.001}}'
    project.app(reply.format("text.split()[4]"))
    project("run")
    project("accept", "--by", "Ann Lee", "--reason", "The first release")
    project.app(reply.format('("fraud" if int(text.split()[1]) < 6 else text.split()[4])'))
    project.suite(cases, target | {"config": {"revision": 2}}, perturb=["distract"], **settings)
    project("gate", "--html", "gate.html", code=1)
    return project


class Server(ThreadingHTTPServer):
    """A loopback server, for faults. `reply` gives text, a body, or (status, body, headers)."""

    request_queue_size = 512

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.requests = []
        self.reply = lambda request: "yes"
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.address}/v1"

    def target(self, **options):
        return {"use": "openai:mock", "base_url": self.url} | options

    def completion(self, content, finish="stop", model="mock-1", **choice):
        message = {"role": "assistant", "content": content}
        return {
            "model": model,
            "choices": [{"message": message, "finish_reason": finish} | choice],
            "usage": {"prompt_tokens": 7, "completion_tokens": 3},
        }

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        self.body = json.loads(self.rfile.read(int(self.headers["content-length"] or 0)) or "{}")
        self.prompt = self.body.get("messages", [{}])[-1].get("content")
        self.server.requests.append(Seen(self.command, self.path, self.headers, self.body))
        reply = self.server.reply(self)
        if reply is None:  # it has dealt with the socket itself
            self.close_connection = True
            return
        reply = self.server.completion(reply) if isinstance(reply, str) else reply
        status, body, *headers = reply if isinstance(reply, tuple) else (200, reply)
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in ({"Content-Length": len(content)} | dict(*headers)).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_GET = do_PATCH = do_PUT = do_CONNECT = answer  # noqa: N815

    def log_message(self, *_):
        pass


@dataclass
class Seen:
    method: str
    path: str
    headers: object
    body: dict


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr("seatrial.targets.caller.FIRST_WAIT", 0.002)
    with Server() as started:
        threading.Thread(target=started.serve_forever, args=[0.01], daemon=True).start()
        yield started
        started.shutdown()
