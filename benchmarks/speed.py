"""Speed and memory, as ratios measured in one run: python benchmarks/speed.py PART [PEERS]

PART is race, against, recording, throughput, scale, million or ray. `race` needs PEERS, the folder
that benchmarks/install-peers filled, and then any peers to leave out. `against` takes a git commit.
It all runs in a network namespace that has only loopback, because promptfoo and Ray reach out by
default. That takes Linux, and root.
"""

import compileall
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import chdir, contextmanager
from itertools import product
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).absolute().parent
PORT = 8099
SEATRIAL = [sys.executable, "-m", "seatrial"]
QUIET = {"PROMPTFOO_DISABLE_TELEMETRY": "1", "PROMPTFOO_DISABLE_UPDATE": "1"}


class Usage(NamedTuple):
    cpu: float
    wall: float
    megabytes: float


def measure(command, may_exit=0, **variables):
    started = time.perf_counter()
    environment = os.environ | QUIET | {"PROMPTFOO_CONFIG_DIR": str(Path("promptfoo").absolute())}
    environment |= variables
    with Path("output.log").open("w+") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, may_exit):
        sys.exit(f"{command} failed:\n{Path('output.log').read_text()[-2000:]}")
    cpu = usage.ru_utime + usage.ru_stime
    return Usage(cpu, time.perf_counter() - started, usage.ru_maxrss / 1024)


@contextmanager
def job(cases, delay=0, size=3):
    """A fresh folder with short cases, each one chat call and an exact match."""
    url = f"http://127.0.0.1:{PORT}/{delay}/{size}/v1"
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        with Path("cases.csv").open("w") as file:
            file.write("input,expected\n")
            file.writelines(f"Has order number {n} been sent?,yes\n" for n in range(cases))
        target = {"use": "openai:mock", "base_url": url, "concurrency": 32}
        scenario = {
            "cases": "cases.csv",
            "checks": ["exact" if size == 3 else "starts_with"],
            "perturb": [],
        }
        Path("seatrial.yaml").write_text(
            json.dumps(
                {
                    "targets": {"mock": target, "streamed": target | {"stream": True}},
                    "scenarios": {"job": scenario},
                }
            )
        )
        promptfoo = {
            "prompts": ["{{input}}"],
            "providers": [
                {"id": "openai:chat:mock", "config": {"apiBaseUrl": url, "apiKey": "unused"}}
            ],
            "defaultTest": {"assert": [{"type": "equals", "value": "{{expected}}"}]},
            "tests": "file://cases.csv",
        }
        Path("promptfooconfig.json").write_text(json.dumps(promptfoo))
        yield url


def race(peers, *left_out):
    peers = Path(peers).absolute()
    promptfoo = [peers / "node/bin/node", peers / "promptfoo/node_modules/.bin/promptfoo", "eval"]
    racers = {  # the command, and the cases in its longer run
        "a bare aiohttp loop": (lambda url: [sys.executable, HERE / "peers/bare.py", url], 20_000),
        "seatrial": (lambda url: [*SEATRIAL, "run"], 20_000),
        "a bare loop that streams": (
            lambda url: [sys.executable, HERE / "peers/bare.py", url, "stream"],
            20_000,
        ),
        "seatrial, streaming": (lambda url: [*SEATRIAL, "run", "-t", "streamed"], 20_000),
        "pydantic-evals": (
            lambda url: [
                peers / "pydantic-evals/bin/python",
                HERE / "peers/with_pydantic_evals.py",
                url,
            ],
            20_000,
        ),
        "promptfoo": (
            lambda url: [*promptfoo, "-j", "32", "--no-table", "--no-progress-bar"],
            1000,
        ),
        "Inspect": (
            lambda url: [peers / "inspect/bin/python", HERE / "peers/with_inspect.py", url],
            500,
        ),
    }
    racers = {name: racer for name, racer in racers.items() if name not in left_out}
    found = {(name, cases): [] for name, (_, many) in racers.items() for cases in (10, many)}
    for _ in range(3):  # in turns, so that a busy spell falls on all alike; the best of each counts
        for (name, cases), usages in found.items():
            with job(cases) as url:
                usages.append(measure(racers[name][0](url)))
    start = {name: min(found[name, 10]).cpu for name in racers}
    each = {
        n: (min(found[n, many]).cpu - start[n]) / (many - 10) for n, (_, many) in racers.items()
    }
    print(
        "| | CPU s for 10 cases | CPU ms a further case | Against seatrial |\n" + "|---" * 4 + "|"
    )
    for name in racers:
        ratio = each[name] / each["seatrial"]
        print(f"| {name} | {start[name]:.2f} | {each[name] * 1000:.3g} | {ratio:.3g}x |")
    quickest = min(start[name] for name in list(racers)[4:])
    with job(0):
        help_cpu = min(measure([*SEATRIAL, "--help"]) for _ in range(3)).cpu
    print(f"\nOf the quickest peer's 10 cases: {start['seatrial'] / quickest:.2f} for 10 cases,")
    print(f"and {help_cpu / quickest:.2f} for --help ({help_cpu:.2f} CPU s).")


def against(commit):
    """The race's job, with replies of one word and of 2 KB, on this checkout and another commit."""
    with tempfile.TemporaryDirectory() as other:
        archive = subprocess.check_output(["git", "archive", commit, "src"], cwd=HERE.parent)
        subprocess.run(["tar", "x", "-C", other], input=archive, check=True)
        sources = {commit: f"{other}/src", "this checkout": str(HERE.parent / "src")}
        compileall.compile_dir(sources[commit], quiet=1)
        found = defaultdict(list)
        for _, size, cases, name in product(range(3), (3, 2048), (10, 5000), sources):
            with job(cases, size=size):
                for command in ("run", "accept", "gate"):
                    cpu = measure([*SEATRIAL, command], PYTHONPATH=sources[name]).cpu
                    found[size, command, name, cases].append(cpu)
    print(f"| Bytes | Command | CPU ms a case: {' | '.join(sources)} |\n" + "|---" * 4 + "|")
    for size, command in product((3, 2048), ("run", "accept", "gate")):
        times = ([min(found[size, command, name, n]) for n in (10, 5000)] for name in sources)
        cells = (f"{(whole - start) / (5000 - 10) * 1000:.3f}" for start, whole in times)
        print(f"| {size} | `{command}` | {' | '.join(cells)} |")


RECORDED = """
import os, openai
client = openai.AsyncOpenAI(api_key="none")
async def answer(text):
    asked = {"role": "user", "content": text}
    messages = [{"role": "system", "content": "Be brief. " * 200}, asked]
    for _ in range(int(os.environ["CALLS"])):
        reply = await client.chat.completions.create(model="mock", messages=messages)
        messages += [{"role": "assistant", "content": reply.choices[0].message.content}, asked]
    return "yes"
"""
SERVICE = """
import os, aiohttp.web, app
async def chat(request):
    return aiohttp.web.json_response({"output": await app.answer((await request.json())["input"])})
service = aiohttp.web.Application()
service.router.add_post("/", chat)
aiohttp.web.run_app(service, host="127.0.0.1", port=int(os.environ["PORT"]))
"""


def recording(cases=500):
    """What `record` adds to a call with a prompt of 2 KB and a reply of 500 bytes."""
    started = {"use": "http://127.0.0.1:{{ port }}/", "start": f"{sys.executable} service.py"}
    targets = {
        "a function": {"use": "python:app.py:answer"},
        "a service": started | {"concurrency": 1},
    }
    print("| | CPU ms a call | With `record` | Added |\n" + "|---" * 4 + "|")
    for name, target in targets.items():
        found = defaultdict(list)
        for _, record, calls in product(range(3), (False, True), (1, 5)):
            with job(cases, size=500) as url:
                Path("app.py").write_text(RECORDED)
                Path("service.py").write_text(SERVICE)
                suite = json.loads(Path("seatrial.yaml").read_text())
                suite["targets"] = {"app": target | {"record": record}}
                Path("seatrial.yaml").write_text(json.dumps(suite))
                usage = measure([*SEATRIAL, "run"], OPENAI_BASE_URL=url, CALLS=str(calls))
                found[record, calls].append(usage.cpu)
        bare, recorded = (
            (min(found[e, 5]) - min(found[e, 1])) / 4 / cases * 1000 for e in (False, True)
        )
        print(f"| {name} | {bare:.2f} | {recorded:.2f} | {recorded - bare:.2f} |")


def throughput(cases=256 * 100):
    with job(cases, delay=200):
        wall = measure([*SEATRIAL, "run", "-j", "256"]).wall
    print(f"{cases:,} calls of 200 ms at -j 256: {cases / 256 * 0.2 / wall:.1%} of ideal")


def scale(sizes=(10_000, 100_000), size=2048):
    print("| Cases | Command | CPU ms a case | Peak MB |\n" + "|---" * 4 + "|")
    for cases in sizes:
        with job(10, size=size):
            start = {name: measure([*SEATRIAL, name]).cpu for name in ("run", "accept", "gate")}
        with job(cases, size=size):
            for name in start:
                cpu, _, megabytes = measure([*SEATRIAL, name])
                each = (cpu - start[name]) / cases * 1000
                print(f"| {cases:,} | `{name}` | {each:.3f} | {megabytes:.0f} |", flush=True)


def million():
    scale([1_000_000], size=3)


def ray(cases=2000):
    with job(cases):
        work = "    sum(n * n for n in range(400_000))\n"
        Path("app.py").write_text(f"def answer(text):\n{work}    return 'yes'\n")
        command = [*SEATRIAL, "run", "-t", "python:app.py:answer"]
        alone, spread = (measure([*command, *how]).wall for how in (["-j", "1"], ["--ray"]))
    print(
        f"{alone:.1f} s alone and {spread:.1f} s on Ray, start-up included: {alone / spread:.2f}x"
    )


def isolate():
    """Start this script again in a network namespace that has only loopback."""
    if not os.environ.get("IS_ISOLATED"):
        script = 'ip link set lo up && IS_ISOLATED=1 exec "$@"'
        os.execvp("unshare", ["unshare", "-n", "sh", "-c", script, "--", sys.executable, *sys.argv])
    compileall.compile_dir(HERE.parent / "src", quiet=1)  # as an install would have


def main(part, *arguments):
    isolate()
    parts = {
        each.__name__: each for each in (race, against, recording, throughput, scale, million, ray)
    }
    command = [sys.executable, HERE / "mock_server.py", str(PORT)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            server.stdout.readline()
            parts[part](*arguments)
        finally:
            server.kill()


if __name__ == "__main__":
    main(*sys.argv[1:])
