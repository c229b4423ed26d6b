"""The calls that a pull request costs: python benchmarks/pull_request.py PEERS

One application, with five prompts of 60 cases each, is evaluated by each tool after each change,
in a fresh copy of its repository, as a CI job has it. PEERS is the folder that install-peers
filled. Like speed.py, it runs in a network namespace that has only loopback.

The model is synthetic. It is right on 85% of the cases, another prompt or model draws a tenth of
them afresh, and on one case in twenty it answers by chance.
"""

import json
import random
import shutil
import sys
import tempfile
import threading
from contextlib import chdir
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import mean

from speed import PORT, SEATRIAL, isolate, measure

CASES = [f"Has the trouble with ticket {n} been settled?" for n in range(300)]
SEEDS = range(5)
APP = f"""
import json, urllib.request
MODEL = "first"
PROMPTS = [f"You answer for desk {{n}}." for n in range(5)]
def answer(text):
    desk = int("".join(filter(str.isdigit, text))) % 5
    system = {{"role": "system", "content": PROMPTS[desk]}}
    body = {{"model": MODEL, "messages": [system, {{"role": "user", "content": text}}]}}
    request = urllib.request.Request(
        "http://127.0.0.1:{PORT}/v1/chat/completions",
        json.dumps(body).encode(),
        {{"Content-Type": "application/json"}},
    )
    with urllib.request.urlopen(request) as response:
        return json.load(response)["choices"][0]["message"]["content"]
"""
CHANGES = {  # the file, and what is added to it
    "Docs only": ("README.md", "It settles tickets.\n"),
    "A refactor": ("app.py", "ask = answer\ndef answer(text):\n    return ask(text).strip()\n"),
    "One prompt of five": ("app.py", 'PROMPTS[0] += " Be brief."\n'),
    "Another model": ("app.py", 'MODEL = "second"\n'),
}
WITH_PYDANTIC_EVALS = """
import csv, app
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import EqualsExpected
rows = csv.DictReader(open("cases.csv"))
cases = [Case(inputs=row["input"], expected_output=row["expected"]) for row in rows]
dataset = Dataset(name="tickets", cases=cases, evaluators=[EqualsExpected()])
assert not dataset.evaluate_sync(app.answer, max_concurrency=8, progress=False).failures
"""
FOR_PROMPTFOO = """
import app
def call_api(prompt, options, context):
    return {"output": app.answer(prompt)}
"""


class Model(BaseHTTPRequestHandler):
    calls, seed, chance = [], 0, random.Random(0)

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        system, text = (each["content"] for each in body["messages"])
        self.calls.append(text)
        case = random.Random(f"{self.seed} {''.join(filter(str.isdigit, text))}")
        version = random.Random(f"{case.random()} {system} {body['model']}")
        luck = self.chance if case.random() < 0.05 else version if case.random() < 0.1 else case
        message = {"role": "assistant", "content": "yes" if luck.random() < 0.85 else "no"}
        reply = {
            "model": body["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": 20, "completion_tokens": 1},
        }
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *arguments):
        pass


def write_project(**settings):
    target = {"use": "python:app.py:answer", "record": True, "version": "1"}
    suite = {"targets": {"app": target}, "scenarios": {"all": {"cases": "cases.csv"} | settings}}
    promptfoo = {
        "prompts": ["{{input}}"],
        "providers": ["file://provider.py"],
        "defaultTest": {"assert": [{"type": "equals", "value": "{{expected}}"}]},
        "tests": "file://cases.csv",
    }
    files = {
        "app.py": APP,
        "cases.csv": "input,expected\n" + "".join(f"{each},yes\n" for each in CASES),
        "seatrial.yaml": json.dumps(suite),
        "evaluate.py": WITH_PYDANTIC_EVALS,
        "provider.py": FOR_PROMPTFOO,
        "promptfooconfig.json": json.dumps(promptfoo),
    }
    for name, text in files.items():
        Path(name).write_text(text)


def calls_a_case(*commands):
    Model.calls.clear()
    for command in commands:
        variables = {"PROMPTFOO_PYTHON": sys.executable, "PROMPTFOO_FAILED_TEST_EXIT_CODE": "1"}
        measure(command, may_exit=1, **variables)
    return len(Model.calls) / len(CASES)


def costs(command, baseline=(), **settings):
    """The calls for the baseline, and then those after each change."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path("main").mkdir()
        with chdir("main"):
            write_project(**settings)
            found = [calls_a_case(*baseline)]
        for name, (file, addition) in CHANGES.items():
            shutil.copytree("main", name, ignore=shutil.ignore_patterns(".seatrial"))
            with chdir(name):
                with Path(file).open("a") as edited:
                    edited.write(addition)
                found.append(calls_a_case(command))
    return found


def main(peers):
    peers = Path(peers).absolute()
    isolate()
    server = ThreadingHTTPServer(("127.0.0.1", PORT), Model)
    server.socket.listen(128)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(f"| Calls a case | Baseline | {' | '.join(CHANGES)} |\n" + "|---" * 6 + "|")
    gate, baseline = [*SEATRIAL, "gate", "--replay"], ([*SEATRIAL, "run"], [*SEATRIAL, "accept"])
    for name, settings in (("seatrial", {"perturb": []}), ("with its variants", {})):
        found = []
        for Model.seed in SEEDS:
            found.append(costs(gate, baseline, **settings))
        show(name, map(mean, zip(*found, strict=True)))
    show("pydantic-evals", costs([peers / "pydantic-evals/bin/python", "evaluate.py"]))
    promptfoo = [peers / "node/bin/node", peers / "promptfoo/node_modules/.bin/promptfoo"]
    show("promptfoo", costs([*promptfoo, "eval", "--no-table", "--no-progress-bar"]))


def show(name, figures):
    print(f"| {name} | {' | '.join(f'{each:.2f}' for each in figures)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
