"""What an application may return beside its text, and what a service is sent."""

import json
from urllib.parse import parse_qs, urlsplit

import pytest

ONE = [{"id": "a", "input": "q", "expected": "yes"}]
OPEN = {
    "context": [{"id": "d1", "text": "<b>A page.</b>"}],
    "state": {"cart": 2},
    "metrics": {"pages": 3},
    "metadata": {"trace": "https://traces.example/1"},
}


def returning(project, value, cases=ONE, **more):
    project.app(f"return {value}")
    project.suite(cases, **more)


@pytest.mark.parametrize("kind", ["function", "service", "replay", "table"])
def test_open_results_reach_checks_and_exports(project, server, kind):
    project.write(
        "checks.py",
        f"def saw(output, context, state, metrics, metadata):\n"
        f"    return [context, state, metrics, metadata] == {list(OPEN.values())}\n",
    )
    project.app(f"return {OPEN} | {{'output': 'yes'}}")
    server.reply = lambda request: {"output": "yes", "more": OPEN}
    target = {
        "function": "python:app.py:answer",
        "service": {"use": server.url} | {key: f"more.{key}" for key in OPEN},
    }.get(kind, {"use": "replay:out"} | {key: f"its_{key}" for key in OPEN})
    row = {"input": "q", "out": "yes"} | {f"its_{key}": value for key, value in OPEN.items()}
    cells = (str(value).replace("'", '""') for value in row.values())
    project.write("cases.csv", ",".join(row) + "\n" + ",".join(f'"{cell}"' for cell in cells))
    project.write("cases.jsonl", json.dumps(row))
    cases = "cases.csv" if kind == "table" else "cases.jsonl"
    project.suite(cases, target, checks=[{"python": "checks.py:saw"}])
    run = project("run", "--json")
    assert (run.value("accuracy"), run.value("pages")) == (1, 3)
    (trial,) = project.trials()
    assert {key: trial[key] for key in OPEN} == OPEN
    assert "[d1] <b>A page.</b>" in project("show", run.run["id"], trial["case"]).stdout


@pytest.mark.parametrize(
    ("trace", "links"), [("https://t.example/1", 1), ("javascript:alert(1)", 0)]
)
def test_the_page_shows_the_context_and_links_a_trace(project, page, trace, links):
    returning(project, OPEN | {"output": "no", "metadata": {"trace": trace}})
    project("run")
    project("report", "-o", "run.html")
    page.goto((project.path / "run.html").as_uri())
    page.click("details.case summary")
    page.get_by_text("[d1] <b>A page.</b>").wait_for()
    assert page.locator(".trial a").count() == links


def test_a_released_check_keeps_the_meaning_of_its_arguments(project):
    project.write(
        "checks.py", "def old(context, data=7):\n    return (context, data) == ('yes', 7)"
    )
    returning(project, OPEN | {"output": "yes"}, checks=[{"python": "checks.py:old"}])
    assert project("run", "--json").value("accuracy") == 1


@pytest.mark.parametrize(
    "call",
    [
        {"id": "c", "type": "function", "function": {"name": "pay", "arguments": '{"sum": 5}'}},
        {"type": "function_call", "call_id": "c", "name": "pay", "arguments": '{"sum": 5}'},
        {"type": "tool_use", "id": "c", "name": "pay", "input": {"sum": 5}},
        {"type": "tool_call", "id": "c", "name": "pay", "args": {"sum": 5}},
    ],
)
def test_tool_calls_come_in_each_vendor_s_shape(project, call):
    returning(project, {"output": None, "tool_calls": [{"type": "text", "text": "Paying."}, call]})
    project("run")
    assert project.trials()[0]["tool_calls"] == [
        {"name": "pay", "arguments": {"sum": 5}, "id": "c"}
    ]


@pytest.mark.parametrize("base", ["class {}(pydantic.BaseModel):", "@dataclass\nclass {}:"])
@pytest.mark.parametrize(
    "result", ["bill", "{'output': bill}", "Result(output=bill, note='')", "{'day': bill.day}"]
)
def test_an_object_is_a_result_or_an_output(project, base, result):
    project.write(
        "app.py",
        "import datetime, pydantic\nfrom dataclasses import dataclass\n"
        f"{base.format('Bill')}\n    day: datetime.date\n"
        f"{base.format('Result')}\n    output: Bill\n    note: str\n"
        f"bill = Bill(day=datetime.date(2026, 3, 4))\ndef answer(text):\n    return {result}\n",
    )
    project.suite([{"input": "q", "expected": {"day": "2026-03-04"}}])
    assert project("run", "--json").value("accuracy") == 1


@pytest.mark.parametrize("value", ["'many'", "float('nan')", "[1]"])
def test_a_metric_that_is_no_number_is_an_error(project, value):
    returning(project, f"{{'output': 'yes', 'metrics': {{'pages': {value}}}}}")
    assert "metric `pages`" in project("run", code=3).stdout


def measuring(project, numbered, pages, rules=(), **more):
    metrics = f"{{'pages': {pages} + int(text) % 3, 'search_ms': int(text), 'cost': -1, 'ttft': 2}}"
    result = f"{{'output': 'yes', 'metrics': {metrics}}}"
    returning(project, result, numbered(21), top={"gate": {"rules": list(rules)}}, **more)


def test_returned_metrics_are_summarised(project, numbered):
    measuring(project, numbered, 4)
    run = project("run", "--json")
    assert run.metric("pages")["low"] < run.value("pages") == 5 < run.metric("pages")["high"]
    assert [run.value(name) for name in ("search_ms", "search_ms_p50", "ttft_p95")] == [10, 10, 2]
    assert run.value("returned_cost") == -1
    project("accept")
    assert "search_ms" not in project.read("seatrial.baseline.jsonl").splitlines()[1]


def test_a_returned_metric_is_tested_once_the_suite_says_which_way_is_worse(project, numbered):
    declared = {"metrics": [{"pages": {"lower_is_better": True}}]}
    for settings, code in (({}, 0), (declared, 1)):
        measuring(project, numbered, 4, **settings)
        project.accept()
        measuring(project, numbered, 9, **settings)
        project("gate", code=code)
    measuring(project, numbered, 1, **declared)
    assert project("gate", "--json").change("pages")["status"] == "improved"
    returning(project, "'yes'", numbered(21), **declared)
    assert "measured pages" in project("gate", code=3).stdout


@pytest.mark.parametrize(
    ("rule", "code"),
    [
        ({"metric": "pages", "max": 3}, 0),
        ({"metric": "pages", "min": 3}, 1),
        ({"metric": "pages", "max_drop": 2}, 1),
        ({"metric": "search_ms_p95", "max": 15}, 1),
        ({"metric": "search_ms_p50", "max_drop": 1}, 0),
        ({"metric": "pages", "tolerance": 0.5}, 2),
        ({"metric": "never_returned", "max": 1}, 3),
    ],
)
def test_a_returned_metric_is_open_to_rules(project, numbered, rule, code):
    measuring(project, numbered, 4)
    project.accept()
    measuring(project, numbered, 1, [rule])
    project("gate", code=code)


def test_a_rule_on_what_a_model_cannot_return_is_refused_before_any_call(project, server):
    project.suite(ONE, server.target(), {"gate": {"rules": [{"metric": "pages", "max": 1}]}})
    assert "no metric `pages`" in project("run", code=2).stderr
    assert not server.requests


def test_a_check_s_further_scores_are_tested(project, numbered):
    project.write(
        "checks.py",
        "def style(output):\n    return {'passed': True, 'scores': {'brevity': 3 / len(output)}}",
    )
    returning(project, "'yes'", numbered(12), checks=[{"python": "checks.py:style"}])
    project.accept()
    project.app("return 'Yes...'")
    assert project("gate", "--json", code=1).change("brevity")["value"] == 0.5


SCRIPTS = [{"turns": ["one", "two"]}, {"input": "alone"}]


def test_a_conversation_s_id_is_its_own(project, server):
    server.reply = lambda request: {"output": "yes"}
    target = {
        "use": server.url + "/{{ conversation_id }}/chat",
        "method": "PUT",
        "headers": {"X-Session": "s-{{ conversation_id }}"},
        "body": {"id": "{{ conversation_id }}", "text": "{{ input }}"},
        "version": "1",
    }
    project.suite(SCRIPTS, target, repeats=2)
    project("run")
    project("run")
    said = {}
    for each in server.requests:
        session = each.body["id"]
        said.setdefault(session, []).append(each.body["text"])
        assert (each.method, each.path) == ("PUT", f"/v1/{session}/chat")
        assert each.headers["x-session"] == f"s-{session}"
    assert sorted(said.values()) == [["alone"]] * 2 + [["one", "two"]] * 4


def test_a_case_s_own_conversation_id_outranks_a_new_one(project, server):
    server.reply = lambda request: {"output": "yes"}
    body = {"id": "{{ conversation_id }}", "q": "{{ input }}"}
    target = {"use": server.url + "?v=1", "method": "get", "body": body}
    project.suite([{"input": "a&b=c d", "conversation_id": "mine"}], target)
    project("run")
    query = parse_qs(urlsplit(server.requests[0].path).query)
    assert query == {"v": ["1"], "id": ["mine"], "q": ["a&b=c d"]}


def test_a_turn_that_is_lost_starts_its_conversation_again(project, server):
    server.reply = lambda request: None if len(server.requests) == 2 else {"output": "yes"}
    body = {"id": "{{ conversation_id }}", "text": "{{ input }}"}
    project.suite(SCRIPTS[:1], {"use": server.url, "body": body})
    project("run")
    assert [each.body["text"] for each in server.requests] == ["one", "two", "one", "two"]
    assert len({each.body["id"] for each in server.requests}) == 2
