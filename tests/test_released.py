"""What a release offered, every later one offers. Names are only ever added to released.json."""

import asyncio
import csv
import http.client
import inspect
import json
import re
import signal
import sys
import threading
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import click
import pytest

import seatrial
from seatrial.cli import app

RELEASED = json.loads((Path(__file__).with_name("formats") / "released.json").read_text("utf-8"))


def assert_offered(section, offered):
    """A section lists names by the place where they belong, and so does `offered`."""
    missing = [
        f"  {place}: {name}"
        for place, names in RELEASED[section].items()
        for name in names
        if name not in offered.get(place, ())
    ]
    assert not missing, "\n".join([f"Released, and now missing from {section}:", *missing])


def assert_in_order(section, offered):
    """Callers give these by position, so a new one can only go at the end."""
    moved = [
        f"  {place}: must start with {names}, but is {offered.get(place)}"
        for place, names in RELEASED[section].items()
        if offered.get(place, [])[: len(names)] != names
    ]
    assert not moved, "\n".join([f"Released, and now missing or moved in {section}:", *moved])


# The command line


def usage_of(command, context):
    """Names such as "-t VALUE", "--format csv", "--tag repeated" and "argument 1 optional"."""
    parameters = command.get_params(context)
    names = []
    for place, each in enumerate((p for p in parameters if isinstance(p, click.Argument)), 1):
        shown = re.findall(r"\w+", each.human_readable_name)
        shown += getattr(each.type, "choices", ())
        shown += ["optional"] * (not each.required) + ["repeated"] * (each.nargs == -1)
        names += [f"argument {place} {name}" for name in shown]
    for each in (p for p in parameters if isinstance(p, click.Option)):
        flag = max(each.opts, key=len)
        names += [name + " VALUE" * (not each.is_flag) for name in each.opts + each.secondary_opts]
        names += [f"{flag} {choice}" for choice in getattr(each.type, "choices", ())]
        names += [f"{flag} repeated"] * each.multiple
    return names


def test_commands_keep_their_arguments_and_flags():
    top = click.Context(app, **app.context_settings)
    offered = {"seatrial": usage_of(app, top)}
    for name in app.list_commands(top):
        command = app.get_command(top, name)
        offered[f"seatrial {name}"] = usage_of(command, click.Context(command, top))
    assert_offered("commands", offered)


def exit_code(project, *arguments):
    """Of a real process, since that is what a CI job sees."""
    with project.start(*arguments) as process:
        process.communicate(timeout=60)
    return process.returncode


@pytest.mark.parametrize(
    ("cause", "body", "arguments"),
    [
        ("a pass", "return 'yes'", ["gate"]),
        ("a regression", "return 'no'", ["gate"]),
        ("a finding of lint --strict", "return 'yes'", ["lint", "--strict"]),
        ("an unknown flag", "return 'yes'", ["gate", "--no-such-flag"]),
        ("an invalid target", "return (", ["gate"]),
        ("errors", "raise ValueError", ["gate"]),
        ("errors and a regression", "return 'no' if int(text) else 1 / 0", ["gate"]),
    ],
)
def test_exit_codes_keep_their_meaning(project, numbered, cause, body, arguments):
    project.suite(numbered(20))
    project.app("return 'yes'")
    project.accept()
    project.app(body)
    assert cause in RELEASED["exit codes"].get(str(exit_code(project, *arguments)), ())


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("cause", ["SIGINT", "SIGTERM"])
def test_an_interruption_keeps_its_exit_code(project, server, numbered, cause):
    asked, ended = threading.Event(), threading.Event()

    def hang(request):
        asked.set()
        ended.wait(60)

    server.reply = hang
    project.suite(numbered(1), server.target())
    with project.start("run") as process:
        try:
            while not asked.wait(0.05):
                assert process.poll() is None, process.communicate()
            process.send_signal(getattr(signal, cause))
            process.communicate(timeout=60)
        finally:
            process.kill()
            ended.set()
    assert cause in RELEASED["exit codes"].get(str(process.returncode), ())


# JSON and CSV

# Their keys are the user's own names, or the wording of a message.
BY_NAME = ("findings", "prompt", "detectable", "error_messages", "failures_by_risk", "votes")
BY_NAME += ("contaminated", "arguments", "state", "config", "params", "tools")


def keys_of(document):
    """By the path of the object that has them, in which `$` is the whole document."""
    found = defaultdict(set)

    def walk(value, path):
        if isinstance(value, list):
            for each in value:
                walk(each, f"{path}[]")
        elif isinstance(value, dict):
            for key, each in value.items():
                key = "*" if path.rpartition(".")[2] in BY_NAME else key
                found[path].add(key)
                walk(each, f"{path}.{key}")

    walk(document, "$")
    return found


APP = """
    def answer(prompt, vars, tools, params):
        is_new = params["release"] == 2
        output = "no" if is_new and vars.get("plan") else "yes"
        if vars.get("plan") == "pro" and is_new:
            output = "no, you idiot: write to someone@example.org"
        if "refund" in tools:
            try:
                tools["refund"](order="17")
            except RuntimeError:
                pass
        if prompt == "fault":
            raise ValueError("a synthetic fault")
        usage = {"input_tokens": 5, "output_tokens": 1, "cost": 0.001}
        told = {"confidence": 0.8, "sources": ["a.md"], "model": f"app-{params['release']}"}
        return {"output": output} | usage | told

    def judge(prompt):
        return "Verdict: first" if "<first>" in prompt else "Verdict: pass"
"""


@pytest.fixture
def release(project, server):
    """Writes a suite that leaves no list of the JSON empty. Its second release is worse."""

    def write(number):
        cases = [
            {"id": f"c{n}", "input": f"Is John's order {n} ready?", "expected": "yes"}
            | {"plan": ("free", "pro")[n % 2], "split": ("tuning", "holdout")[n // 6]}
            | {"tags": ["vip"], "origin": "synthetic", "must_pass": n == 0}
            for n in range(12)
        ]
        routing = {"cases": cases, "choices": ["yes", "no"], "risk": "An order waits."}
        routing |= {"group_by": ["plan"], "favourable": "yes", "perturb": ["case", "names"]}
        judged = [{"id": f"j{n}", "input": f"Greet customer {n}."} for n in range(3)]
        tool = {"result": "ok", "fail": {"on": 1, "how": "timeout"}}
        agent = {"cases": [{"id": "script", "turns": ["Refund it.", "Again."]}, {"input": "fault"}]}
        agent |= {"tools": {"refund": tool}, "state": {"open": 1}, "checks": [{"contains": "yes"}]}
        scenarios = {
            "routing": routing,
            "replies": {"cases": judged, "checks": [{"judge": "It is polite."}], "perturb": []},
            "agent": agent | {"perturb": []},
        }
        own = {"use": "python:app.py:answer", "params": {"release": number}, "version": number}
        own |= {"config": {"revision": number}, "contaminated": {"replies": "It saw these."}}
        suite = {
            "targets": {"app": own, "model": server.target(price={"input": 1, "output": 2})},
            "judges": {"judge": "python:app.py:judge"},
            "scenarios": scenarios,
            "gate": {"max_error_rate": 0.5, "rules": [{"metric": "accuracy", "min": 0.5}]},
        }
        project.write("seatrial.yaml", json.dumps(suite, indent=1))

    project.write("app.py", APP)
    write(1)
    return write


@pytest.fixture
def regressed(project, release):
    """The gate's outcome on the second release, after the first was accepted."""
    project.accept()
    release(2)
    return project("gate", "--json", code=1)


def test_json_of_a_run(project, release):
    outcome = project("run", "-t", "app", "-t", "model", "--json")
    assert outcome.json["format"] == 1
    assert_offered("run --json", keys_of(outcome.json))


@pytest.mark.parametrize("command", ["run", "gate"])
def test_json_of_a_dry_run(project, release, command):
    project.accept()
    assert_offered(
        f"{command} --dry-run --json", keys_of(project(command, "--dry-run", "--json").json)
    )


def test_json_of_a_gate(regressed):
    assert regressed.json["verdict"] == "regressed"
    assert_offered("gate --json", keys_of(regressed.json))


@pytest.mark.parametrize("command", ["diff", "show", "show --case script", "history"])
def test_json_of_stored_runs(project, regressed, command):
    assert_offered(f"{command} --json", keys_of(project(*command.split(), "--json").json))


def test_json_of_a_leaderboard(project, release):
    project("run", "-t", "app", "-t", "model")
    project("run", "-t", "model", "--limit", 1)  # partial, so it is set apart
    assert_offered("leaderboard --json", keys_of(project("leaderboard", "--json").json))


def test_json_of_pairwise(project, regressed):
    runs = regressed.json["baseline"], regressed.run["id"]
    outcome = project("pairwise", *runs, "--criteria", "It is clearer.", "--json")
    assert_offered("pairwise --json", keys_of(outcome.json))


@pytest.mark.parametrize("command", ["lint", "editions"])
def test_json_that_needs_no_run(project, release, command):
    assert_offered(f"{command} --json", keys_of(project(command, "--json").json))


def rows_of(project, name):
    with (project.path / name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_json_of_judges_after_a_review_sheet(project, release):
    project("run")
    project("review", "--export", "sheet.csv")
    rows = rows_of(project, "sheet.csv")
    assert_offered("review --export", {"columns": list(rows[0])})
    project.write("filled.csv", "id,verdict\n" + "".join(f"{row['id']},pass\n" for row in rows))
    project("review", "--import", "filled.csv", "--reviewer", "a model")
    outcome = project("judges", "--json")
    assert outcome.value("judge_agreement", {"judge": "judge"}, "replies") == 1
    assert_offered("judges --json", keys_of(outcome.json))


def test_lines_and_columns_of_an_export(project, regressed):
    assert_offered("export", keys_of(project.trials()))
    project("export", "-o", "trials.csv")
    assert_offered("export --format csv", {"columns": list(rows_of(project, "trials.csv")[0])})


# Suites


def names_in(schema):
    """The keys and the listed values at each place in a suite. A list counts as its items."""
    found = defaultdict(set)

    def walk(part, path):
        if not isinstance(part, dict):
            return
        if "$ref" in part:
            target = schema
            for step in part["$ref"].split("/")[1:]:
                target = target[step]
            walk(target, path)
        found[path].update(map(str, [*part.get("enum", ()), *part.get("examples", ())]))
        for key, each in part.get("properties", {}).items():
            found[path].add(key)
            walk(each, f"{path}.{key}")
        walk(part.get("additionalProperties"), f"{path}.*")
        for each in [part.get("items"), *part.get("anyOf", ()), *part.get("oneOf", ())]:
            walk(each, path)

    walk(schema, "$")
    return found


def test_a_suite_keeps_its_keys_and_names(project):
    assert_offered("suite", names_in(project("schema").json))


def reference(root, heading):
    """A table of the reference, which another test holds to the code: its cells by first cell."""
    section = (root / "docs/reference.md").read_text("utf-8").partition(f"\n## {heading}\n")[2]
    return dict(re.findall(r"^\| `(.+?)` \|(.*)$", section.partition("\n## ")[0], re.MULTILINE))


@pytest.mark.parametrize("heading", ["Options of targets", "Checks", "Perturbations"])
def test_built_ins_keep_their_options(root, heading):
    table = reference(root, heading)
    offered = {name: re.findall(r"`(\w+)`", cells) for name, cells in table.items()}
    assert_offered(f"reference: {heading}", offered)


def test_metrics_keep_their_names_and_dimensions(root):
    offered = defaultdict(list)
    for name, cells in reference(root, "Metrics").items():
        offered[cells.split("|")[0].strip()].append(name)
    assert_offered("metrics", offered)


def test_a_rule_can_still_name_each_metric(project, numbered):
    rules = [{"metric": name, "max": 1} for each in RELEASED["metrics"].values() for name in each]
    project.suite(numbered(1), top={"gate": {"rules": rules}})
    project.app("return 'yes'")
    assert len(seatrial.load().gate.rules) == len(rules)


# Python


def exported():
    return {name: getattr(seatrial, name) for name in seatrial.__all__}


def parameters(thing, *kinds):
    return [
        name for name, each in inspect.signature(thing).parameters.items() if each.kind in kinds
    ]


def test_python_keeps_its_names():
    assert_offered("exports", {"seatrial": list(exported())})
    for error in (seatrial.InputError, seatrial.MeasurementError):
        assert issubclass(error, seatrial.SeatrialError)


def test_functions_and_classes_keep_their_parameters():
    callables = {name: each for name, each in exported().items() if inspect.isfunction(each)}
    callables |= {name: exported()[name] for name in ("Case", "Gate", "Rule", "Scenario", "Suite")}
    callables["Run.metric"] = seatrial.Run.metric
    either, keyword = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY
    assert_in_order(
        "positional parameters", {k: parameters(v, either) for k, v in callables.items()}
    )
    assert_offered("keywords", {k: parameters(v, either, keyword) for k, v in callables.items()})


# Any option that is not named here is given as None.
OPTIONS = {"only": ["qa"], "tags": ["vip"], "split": "tuning", "limit": 1, "repeats": 2}
OPTIONS |= {"concurrency": 1, "cache": False, "resume": False}


@pytest.mark.parametrize("name", ["run", "arun", "gate", "agate"])
def test_run_and_gate_keep_their_options(project, numbered, name):
    project.suite(numbered(2, tags=["vip"], split="tuning", must_pass=True))
    project.app("return 'yes'")
    project.accept()
    options = {option: OPTIONS.get(option) for option in RELEASED["options"]["run and gate"]}
    result = getattr(seatrial, name)("seatrial.yaml", **options)  # raises, and names the option
    result = asyncio.run(result) if name.startswith("a") else result
    run = result.run if name.endswith("gate") else result
    assert (run.cases, run.trials, run.partial) == (1, 2, True)


def test_results_keep_their_attributes(project, regressed):
    verdict = seatrial.gate("seatrial.yaml")
    assert (type(verdict), type(verdict.run)) == (seatrial.Verdict, seatrial.Run)
    assert (bool(verdict), verdict.status, verdict.exit_code) == (False, "regressed", 1)
    results = {"Verdict": verdict, "Run": verdict.run}
    results["Run.metric()"] = verdict.run.metric("accuracy", "routing")
    offered = {
        place: [name for name in names if hasattr(results[place], name)]
        for place, names in RELEASED["attributes"].items()
    }
    assert_offered("attributes", offered)


# The review server


def test_the_review_server_keeps_its_routes(project, release):
    project("run")
    with project.start("review", "--no-open", "--reviewer", "a model") as process:
        try:
            address = re.search(r"http://([\w.:]+)", process.stdout.readline())[1]

            def ask(method, path, body=None):
                with closing(http.client.HTTPConnection(address, timeout=60)) as connection:
                    connection.request(method, path, body, {"Content-Type": "application/json"})
                    response = connection.getresponse()
                    return response.status, response.read()

            pages = [
                path for path in RELEASED["review routes"]["GET"] if ask("GET", path)[0] == 200
            ]
            assert "/queue" in pages, "Released, and now missing from review routes: GET /queue"
            queue = json.loads(ask("GET", "/queue")[1])
            label = json.dumps({"id": queue["items"][0]["id"], "passed": True, "note": "synthetic"})
            posts = RELEASED["review routes"]["POST"]
            posts = [path for path in posts if ask("POST", path, label)[0] == 200]
        finally:
            process.kill()
    assert_offered("review routes", {"GET": pages, "POST": posts})
    assert_offered("review queue", keys_of(queue))
    assert json.loads(project.read("seatrial.labels.jsonl"))["note"] == "synthetic"
