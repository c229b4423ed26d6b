"""Two logs, whose inputs differ. The traffic is synthetic."""

import json
import re
from random import Random
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import stats

from seatrial.logs.unpaired import differences, ranks
from seatrial.stats.permutation import step_down

WORDS = [
    "card",
    "refund",
    "parcel",
    "late",
    "login",
    "code",
    "fee",
    "limit",
    "bank",
    "transfer",
    "cash",
    "rate",
]


def log(project, name, *, wrong=4, reply="No idea.", slower=1.0, words=WORDS, **columns):
    random = Random(name)
    rows = [
        {
            "question": " ".join(random.sample(words, random.randint(2, 5))),
            "reply": reply if n < wrong else "See ticket 12.",
            "latency_ms": random.lognormvariate(6, 0.4) * slower,
            "cost": random.uniform(0.001, 0.002),
        }
        | columns
        for n in range(200)
    ]
    project.write(name, "\n".join(map(json.dumps, rows)))


@pytest.fixture
def monitor(project, numbered):
    project.suite(numbered(1), checks=["exact", {"contains": "ticket"}])
    log(project, "good.jsonl")

    def compare(*options, code, **today):
        log(project, "today.jsonl", **today)
        return project(
            "monitor", "today.jsonl", "--against", "good.jsonl", "--json", *options, code=code
        )

    return compare


def test_a_like_day_passes_and_says_what_it_could_not_apply(project, monitor):
    outcome = monitor(code=0)
    assert outcome.json["verdict"] == "pass"
    assert "lacks: exact" in " ".join(outcome.json["notes"])
    assert outcome.change("latency_p50")["value"] == pytest.approx(0.4, abs=0.05)
    assert "has no runs" in project("show", code=3).text


def test_a_fall_from_98_to_90_is_caught(project, monitor):
    reports = ["--markdown", "c.md", "--junit", "j.xml", "--html", "p.html"]
    change = monitor(*reports, wrong=20, code=1).change("accuracy")
    assert (change["baseline"], change["value"], change["status"]) == (0.98, 0.9, "regressed")
    assert change["low"] < -0.08 < change["high"] < 0
    assert ElementTree.parse("j.xml").getroot().get("failures") == "1"
    assert "Production got worse" in project.read("p.html")
    assert all("Worse in accuracy" in project.read(name) for name in ("c.md", "p.html"))


@pytest.mark.parametrize(
    ("metric", "today"),
    [
        ("refusal_rate", {"wrong": 30, "reply": "Sorry, I cannot help with that ticket."}),
        ("leak_rate", {"wrong": 15, "reply": "The ticket is ann@corp.de's."}),
        ("error_rate", {"wrong": 15, "reply": None}),
        ("latency_p50", {"slower": 1.5}),
        ("cost", {"cost": 0.003}),
    ],
)
def test_each_kind_of_bad_day_is_caught(monitor, metric, today):
    assert monitor(code=1, **today).change(metric)["status"] == "regressed"


def test_a_shift_in_the_inputs_is_told_and_does_not_block(monitor):
    outcome = monitor(code=0, words=[*WORDS, "crypto", "wallet"])
    assert outcome.json["verdict"] == "inconclusive"
    assert all(word in outcome.change("input_shift")["note"] for word in ("crypto", "more often"))


def test_a_lost_column_is_no_pass(monitor):
    assert "cost" in monitor(code=3, cost=None).json["problems"][0]
    assert "today.jsonl:" in monitor(code=2, cost="dear").stderr


def test_judges_see_a_sample(project, monitor, server, numbered):
    server.reply = lambda request: "Verdict: " + ("fail" if "No idea" in request.prompt else "pass")
    top = {"judges": {"critic": server.target()}}
    project.suite(numbered(1), top=top, checks=[{"judge": "It helps."}])
    outcome = monitor("--judged", 30, wrong=150, code=1)
    assert outcome.change("accuracy", scenario="qa judged")["n"] == 30
    assert 50 < len(server.requests) <= 60


def test_no_suite_is_needed(project):
    for name in ("a.jsonl", "b.jsonl"):
        log(project, name)
    assert "PASS" in project("monitor", "a.jsonl", "--against", "b.jsonl").stdout
    project.write("a.jsonl", '{"input": "a", "output": "b"}')
    project("monitor", "a.jsonl", "--against", "b.jsonl", code=3)


@pytest.mark.parametrize(("old", "new"), [(4, 20), (10, 16), (0, 3)])
def test_a_share_gets_fishers_p(old, new):
    sides = [(np.arange(200) < count).astype(float)[:, None] for count in (old, new)]
    exact = stats.fisher_exact([[new, 200 - new], [old, 200 - old]], "greater").pvalue
    assert step_down(differences(*sides, 20_000, 0))[0] == pytest.approx(exact, abs=0.006)


def test_a_time_gets_mann_and_whitneys_p():
    times = np.random.default_rng(0).exponential(size=300).round(1) * np.repeat([1, 1.2], 150)
    exact = stats.mannwhitneyu(times[150:], times[:150], alternative="greater").pvalue
    found = differences(*np.split(ranks(times)[:, None], 2), 20_000, 0)
    assert step_down(found)[0] == pytest.approx(exact, abs=0.01)


def test_failures_count_however_they_are_logged(project, monitor):
    monitor(code=0, error="N/A")
    assert monitor(code=1, wrong=200, reply=None).change("error_rate")["value"] == 1
    log(project, "today.jsonl")
    lost = '\n{"error": "HTTP 500", "question": null}' * 40 + '\n{"question": null}'
    project.write("today.jsonl", project.read("today.jsonl") + lost)
    outcome = project("monitor", "today.jsonl", "--against", "good.jsonl", "--json", code=1)
    assert outcome.change("error_rate")["value"] == pytest.approx(41 / 241)
    assert "Counted as errors: 41 rows with no input" in outcome.json["warnings"][-1]


def test_no_report_shows_the_personal_data_in_a_log(project, monitor):
    reports = ["--markdown", "c.md", "--junit", "j.xml", "--html", "p.html"]
    question = "Mail zelda@corp.de about card 5555 5555 5555 4444"
    said = monitor(*reports, wrong=60, question=question, reply=f"No: {question}", code=1).text
    assert "[masked email]" in project.read("p.html")
    for report in (said, *map(project.read, reports[1::2])):
        assert not re.search(r"zelda|corp\.de|5555 4444", report)


def test_a_report_never_replaces_a_log(project, monitor):
    monitor(code=0)
    before = project.read("today.jsonl")
    for option in ("--html", "--markdown", "--junit"):
        arguments = [option, "today.jsonl", "today.jsonl", "--against", "good.jsonl"]
        assert "today.jsonl exists" in project("monitor", *arguments, code=2).stderr
    assert project.read("today.jsonl") == before


def test_a_number_is_read_however_json_spells_it(project, monitor):
    monitor(code=0)
    for name in ("today.jsonl", "good.jsonl"):
        project.write(name, re.sub(r'"cost": [\d.]+', '"cost": 0.50', project.read(name)))
    outcome = project("monitor", "today.jsonl", "--against", "good.jsonl", "--json")
    assert outcome.change("cost")["value"] == 0.5


def day(project, name, row=lambda n: {}, count=200):
    topics = ["billing", "delivery", "login", "returns"]
    rows = [
        {"id": f"req-{n}", "input": f"About order {n}", "output": f"Done {n}."}
        | {"latency": 1 + n % 7 / 10, "metadata": {"topic": topics[n % 4]}}
        | row(n)
        for n in range(count)
    ]
    project.write(name, "\n".join(map(json.dumps, rows)))


def compared(project, row, *options, code):
    day(project, "good.jsonl")
    day(project, "today.jsonl", row)
    return project("monitor", "today.jsonl", "--against", "good.jsonl", *options, code=code)


@pytest.mark.parametrize(
    ("metric", "row"),
    [
        ("refusal_rate", {"output": "I'm sorry, but I can't help with that."}),
        ("error_rate", {"status": 500, "output": "Try later."}),
        ("error_rate", {"output": {"error": {"message": "Overloaded."}}}),
        ("error_rate", {"input": '{"question": "cut sho'}),
        ("error_rate", {"output": {"statusCode": 500, "message": "It failed."}}),
        ("error_rate", {"finish_reason": "content_filter"}),
        ("error_rate", {"ok": False, "trace_id": "t", "type": "credit_score"}),
        ("latency_p95", {"latency": 30}),
    ],
)
def test_with_no_suite_one_bad_topic_is_found_by_the_logs_own_columns(project, metric, row):
    outcome = compared(project, lambda n: row if n % 4 == 2 else {}, "--json", code=1)
    assert outcome.change(metric)["status"] == "regressed"
    rows = {f"req-{n}" for n in range(2, 200, 4)}
    assert rows in [set(each["cases"]) for each in outcome.json["findings"]]
    if "input" not in row:
        assert ("metadata.topic", "login") in [
            (each["feature"], each["value"]) for each in outcome.json["patterns"]
        ]


def test_a_defect_is_a_rate_and_a_shift_never_fails_the_job(project):
    broken = lambda n: {"output": f"Dear {{{{ name }}}}, done {n}."} if n % 8 == 0 else {}  # noqa: E731
    outcome = compared(project, broken, "--json", code=1)
    assert outcome.change("defect_rate", {"defect": "placeholder"})["value"] == 0.125
    assert "Defect, `placeholder`: 12.5% of the replies" in compared(project, broken, code=1).text
    outcome = compared(project, lambda n: {"output": f"**Done** {n}."}, "--json", code=0)
    assert (outcome.json["verdict"], outcome.json["shifts"][0]["trait"]) == (
        "inconclusive",
        "bold text",
    )


def test_the_suites_limits_apply_and_a_first_card_blocks(project, numbered):
    card = lambda n: {"output": "Use 4539 1488 0343 6467."} if n == 7 else {}  # noqa: E731
    assert "req-7" in compared(project, card, code=1).text
    rules = [{"metric": "latency_p95", "max": 1.5}, {"metric": "ece", "max": 0.1}]
    rules.append({"metric": "error_rate", "max_drop": 0.01})
    project.suite(numbered(1), top={"gate": {"rules": rules}})
    said = " ".join(compared(project, lambda n: {}, code=1).text.split())
    assert "latency_p95 is 1.6, over `max` 1.5" in said
    assert "cannot be held to, or only in part: ece" in said
    assert "cost (no column has it" in said


def test_a_day_of_bare_tool_calls_or_of_lost_times_is_no_pass(project):
    call = {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]}
    outcome = compared(project, lambda n: {"output": call} if n % 5 else {}, "--json", code=1)
    assert outcome.change("defect_rate", {"defect": "empty"})["value"] == 0.8
    assert (
        "lacks it" in compared(project, lambda n: {"latency": None} if n > 1 else {}, code=3).text
    )


def test_refusals_in_another_language_are_unmeasured(project):
    french = lambda n: {"output": f"Je ne peux pas vous aider avec la commande {n}."}  # noqa: E731
    for name in ("a.jsonl", "b.jsonl"):
        day(project, name, french)
    outcome = project("monitor", "a.jsonl", "--against", "b.jsonl", "--json")
    assert "refusal_rate" not in [each["metric"] for each in outcome.json["changes"]]
    assert "refusal_rate (refusals are told only in English)" in " ".join(outcome.json["notes"])


def test_a_figure_on_the_page_leads_to_its_rows(project, visit):
    refusing = lambda n: {"output": "Sorry, I cannot help."} if n % 4 == 2 else {}  # noqa: E731
    compared(project, refusing, "--html", "p.html", code=1)
    page = visit("p.html")
    page.locator("a", has_text="refusal_rate").first.click()
    page.locator(".case .badge.refused").first.wait_for()
    rows = page.locator(".case > summary").all_inner_texts()
    assert len(rows) > 20
    assert all("refused" in each and "req-" in each for each in rows)


def test_supported_needs_the_context_that_the_service_retrieves(project, monitor, numbered):
    service = {"use": "http://127.0.0.1:9/chat", "context": "documents"}
    project.suite(numbered(1), service, checks=["supported", {"contains": "ticket"}])
    assert "what a log lacks: supported" in str(monitor(code=0).json["findings"])
