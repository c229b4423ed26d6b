"""From a log to cases. The traffic is synthetic."""

import json
import os
from collections import Counter
from functools import partial
from random import Random

import pytest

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


@pytest.mark.slow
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


def test_a_table_gives_the_same_cases_as_json_lines(project):
    lines = traffic(refund=40, login=40)
    rows = "".join(f'"{e["question"]}";{e["reply"]}\n' for e in lines)
    project.write("log.csv", f"Export\n\nQuestion;Reply\n{rows}")
    project.write("log.jsonl", "\n\n".join(map(json.dumps, lines)))
    project("sample", "log.csv", "-n", 9, "-o", "a.csv")
    project("sample", "log.jsonl", "-n", 9, "-o", "b.csv")
    assert project.read("a.csv") == project.read("b.csv")


@pytest.mark.parametrize("count", [2000, pytest.param(150_000, marks=pytest.mark.slow)])
def test_a_stray_quote_loses_no_row_at_any_size(project, count):
    starts = ['"', *[""] * 99]
    rows = (f"{starts[n % 100]}Where is parcel {n}?\t{'On its way. ' * 17}\n" for n in range(count))
    log = project.write("log.tsv", f"input\treply\n{''.join(rows)}".encode())
    assert log.stat().st_size > 210 * count
    assert f"from {count:,} requests" in project("sample", "log.tsv", "-o", "a.jsonl").stdout


def test_a_sample_that_cannot_be_written_leaves_no_file(project):
    resource = pytest.importorskip("resource")
    project.write("log.jsonl", "\n".join(map(json.dumps, traffic(refund=99, login=99))))
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (1000, 1000))
    options = {"preexec_fn": limit, "env": os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}}
    with project.start("sample", "log.jsonl", "-o", "cases.csv", **options) as process:
        assert "cannot write cases.csv" in process.communicate()[1]
    assert (process.returncode, [each.name for each in project.path.iterdir()]) == (
        3,
        ["log.jsonl"],
    )
    project("sample", "log.jsonl", "-o", "cases.csv")


def test_a_conversation_keeps_neither_its_system_prompt_nor_its_reply(project):
    said = [
        {"role": role, "content": role}
        for role in ("system", "user", "assistant", "user", "assistant")
    ]
    (case,) = sampled(project, [{"messages": said}])
    assert (case["input"], case["draft"]) == (said[1:4], "assistant")


def test_a_named_reply_is_a_path_and_must_be_there(project):
    lines = [{"input": "Is it open?", "got": [{"said": "yes"}]}]
    assert sampled(project, lines, "--reply", "got[0].said")[0]["draft"] == "yes"
    assert (
        "no row has" in project("sample", "log.jsonl", "-o", "b.csv", "--reply", "x", code=2).text
    )


@pytest.mark.parametrize("name", ["out.yaml", "out.csv"])
def test_a_kept_number_is_written_however_the_log_spells_it(project, name):
    project.write("log.jsonl", '{"input": "Is it open?", "cost": 5.0e-1}')
    project("sample", "log.jsonl", "-o", name, "--keep", "cost")
    assert "0.5" in project.read(name)
