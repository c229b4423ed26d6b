"""From a log to cases with answers. The traffic is synthetic."""

import csv
import io
import json
import signal
from collections import Counter
from random import Random

import pytest

import seatrial
from seatrial.suite.formats import rows

TOPICS = {
    "refund": "refund money return purchase receipt credit",
    "delivery": "parcel courier delivery tracking late address",
    "login": "password login locked reset username code",
    "pets": "parrot cage flight",
}
FILLER = [
    "please",
    "hello",
    "today",
    "quickly",
    "thanks",
    "again",
    "urgent",
    "sorry",
    "now",
    "help",
    "kindly",
    "soon",
]


def traffic(**counts):
    random = Random(0)
    lines = []
    for topic, count in counts.items():
        for _ in range(count):
            words = random.sample(TOPICS[topic].split(), 3) + random.sample(FILLER, 2)
            lines.append({"question": " ".join(words), "reply": topic})
    return random.sample(lines, len(lines))


def sampled(project, lines, *options, name="out.jsonl"):
    project.write("log.jsonl", "\n".join(map(json.dumps, lines)))
    project("sample", "log.jsonl", "-o", name, *options)
    return [json.loads(line) for line in project.read(name).splitlines()]


def test_common_topics_come_in_proportion_and_rare_ones_once(project):
    lines = traffic(refund=1400, delivery=500, login=100, pets=2)
    cases = sampled(project, lines, "-n", 40)
    counts = Counter(case["draft"] for case in cases)
    assert (len(cases), set(counts)) == (40, set(TOPICS))
    assert 22 <= counts["refund"] <= 32
    assert counts["refund"] > counts["delivery"] > counts["login"]
    assert not any("expected" in case for case in cases)
    assert cases == sampled(project, lines, "-n", 40, name="same.jsonl")
    assert cases != sampled(project, lines, "-n", 40, "--seed", 1, name="other.jsonl")
    assert "already exists" in project("sample", "log.jsonl", "-o", "out.jsonl", code=2).stderr


def test_twins_the_suites_cases_and_personal_data_are_left_behind(project):
    long = "Why was my card declined at the station this morning"
    texts = [f"{long}?", f"{long.upper()}!", f"{long}s", "Is it open?", "is it  open"]
    texts += ["Write to ann@corp.de", "Write to bob@corp.de"]
    project.suite([{"input": "Is it open?", "expected": "yes"}])
    cases = sampled(project, [{"input": text, "output": "Call +49 30 901820"} for text in texts])
    assert len(cases) == 2
    assert not any(secret in str(cases) for secret in ("corp.de", "901820", "open"))


def test_what_a_column_marks_is_preferred(project):
    lines = traffic(refund=900, delivery=900)
    for line in lines[:30]:
        line["vote"] = "down"
    cases = sampled(project, lines, "-n", 20, "--prefer", "vote=DOWN", "--keep", "vote")
    assert sum("vote" in case for case in cases) >= 10
    said = project("sample", "log.jsonl", "-o", "b.csv", "--prefer", "votes", code=2).stderr
    assert "Did you mean `vote`" in said


@pytest.mark.parametrize("name", ["log.jsonl", "log.csv"])
def test_a_large_log_is_streamed_to_the_same_result(project, monkeypatch, name):
    lines = traffic(refund=40, login=40)
    table = "Export\n\nQuestion;Reply\n" + "".join(
        f'"{e["question"]}\n";{e["reply"]}\n' for e in lines
    )
    project.write(name, table if name.endswith("csv") else "\n\n".join(map(json.dumps, lines)))
    project("sample", name, "-n", 9, "-o", "whole.csv")
    monkeypatch.setattr(rows, "LARGE", 0)
    project("sample", name, "-n", 9, "-o", "streamed.csv")
    assert project.read("whole.csv") == project.read("streamed.csv")


def test_a_conversation_keeps_neither_its_system_prompt_nor_its_reply(project):
    said = [
        {"role": role, "content": role}
        for role in ("system", "user", "assistant", "user", "assistant")
    ]
    (case,) = sampled(project, [{"messages": said}])
    assert (case["input"], case["draft"]) == (said[1:4], "assistant")


def filled(project, answers):
    """Export the review, give each draft's cells, and import it."""
    project("review", "--export", "sheet.csv")
    sheet = list(csv.DictReader(io.StringIO(project.read("sheet.csv").lstrip("\ufeff"))))
    text = io.StringIO()
    writer = csv.DictWriter(text, list(sheet[0]))
    writer.writeheader()
    writer.writerows(row | answers.get(row["reply"], {}) for row in sheet)
    project.write("sheet.csv", text.getvalue())


def answers(project):
    return {c.vars["draft"]: c.expected for c in seatrial.load().scenarios["qa"].cases}


@pytest.mark.parametrize("name", ["cases.csv", "cases.jsonl", "cases.json", "cases.yaml"])
@pytest.mark.parametrize("has_run", [False, True])
def test_a_confirmed_or_typed_answer_becomes_expected(project, name, has_run):
    project.write("log.jsonl", "\n".join(map(json.dumps, traffic(**dict.fromkeys(TOPICS, 1)))))
    project("sample", "log.jsonl", "-o", name)
    project.suite(name)
    if has_run:
        project.app("return 'other'")
        project("run")
    typed = 'no: "007",\nnever'
    given = {
        "refund": {"verdict": "pass"},
        "login": {"expected": typed},
        "pets": {"verdict": "fail"},
    }
    filled(project, given)
    said = project("review", "--import", "sheet.csv").stdout
    assert "Still without an answer: 2 drafts" in said
    wanted = {"refund": "refund", "login": typed, "pets": None, "delivery": None}
    assert answers(project) == wanted
    project("review", "--import", "sheet.csv")
    assert answers(project) == wanted


def test_an_answer_that_is_no_choice_changes_nothing(project):
    sampled(project, traffic(refund=1, login=1))
    project.suite("out.jsonl", choices=list(TOPICS))
    before = project.read("out.jsonl")
    filled(project, {"refund": {"verdict": "pass"}, "login": {"expected": "logon"}})
    assert "logon" in project("review", "--import", "sheet.csv", code=2).stderr
    assert project.read("out.jsonl") == before


def test_drafts_are_answered_on_the_page(project, page):
    project.suite(
        [{"input": f"About {topic}", "draft": topic} for topic in TOPICS], choices=[*TOPICS]
    )
    with project.start("review", "--no-open") as review:
        try:
            page.goto(review.stdout.readline().split()[2])
            page.get_by_text("Draft 1").wait_for()
            page.keyboard.press("p")
            page.get_by_text("Draft 2").wait_for()
            for text, status in (("nonsense", "NOT SAVED"), ("pets", "Draft 3")):
                page.keyboard.press("a")
                page.get_by_label("The right answer").fill(text)
                page.keyboard.press("Enter")
                page.get_by_text(status).wait_for()
        finally:
            review.send_signal(signal.SIGINT)
        assert "for 2 cases" in review.communicate()[0]
    assert answers(project) == {"refund": "refund", "delivery": "pets", "login": None, "pets": None}


def test_a_named_reply_is_a_path_and_must_be_there(project):
    lines = [{"input": "Is it open?", "got": [{"said": "yes"}]}]
    assert sampled(project, lines, "--reply", "got[0].said")[0]["draft"] == "yes"
    assert (
        "no row has" in project("sample", "log.jsonl", "-o", "b.csv", "--reply", "x", code=2).text
    )
