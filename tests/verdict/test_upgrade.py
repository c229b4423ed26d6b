"""An unchanged target against a baseline of 0.1.0, which read many of its replies wrongly."""

import json
import shutil
from pathlib import Path

import pytest

SAMPLE = Path(__file__).parents[1] / "formats/0.1.0/misread"


@pytest.fixture
def old(project):
    shutil.copytree(SAMPLE, project.path, dirs_exist_ok=True)
    return project


def assert_steady(document):
    assert (document["verdict"], document["flips"], document["breaks"]) == ("pass", [], [])
    assert {round(change["delta"], 9) for change in document["changes"]} == {0}


def without_outputs(project):
    header, *records = map(json.loads, project.read("seatrial.baseline.jsonl").splitlines())
    lines = [header, *({k: v for k, v in each.items() if k != "outputs"} for each in records)]
    project.write("seatrial.baseline.jsonl", "\n".join(map(json.dumps, lines)))


def test_its_replies_are_read_again_and_a_masked_one_is_named(old):
    document = old("gate", "--json").json
    assert_steady(document)
    reread, unread = document["notes"]
    assert "That changed 7 cases" in reread
    assert "1 case" in unread
    assert "(chat/barcode)" in unread


def test_the_gate_sends_what_the_baseline_was_sent_and_a_run_what_is_right(old):
    old("gate")
    sent = str([trial["messages"] for trial in old.trials()])
    assert "pregnant men" in sent
    assert "{'city': 'Köln'}" in sent
    old("run")
    sent = str([trial["messages"] for trial in old.trials()])
    assert "pregnant men" not in sent
    assert '{"city": "Köln"}' in sent


def test_a_diff_leaves_out_only_what_was_asked_in_another_way(old):
    old("run")
    document = old("diff", "--json").json
    assert_steady(document)
    assert "(chat/barcode, chat/judged-aloud, orders/city)" in document["notes"][1]
    assert "the variants of 1 case" in document["notes"][2]
    assert "another way" in " ".join(old("accept", "--extend", code=3).text.split())
    old("accept")
    document = old("gate", "--json").json
    assert_steady(document)
    assert (document["notes"], document["drift"]) == ([], None)


def test_a_real_break_is_still_blocked(old, monkeypatch):
    monkeypatch.setenv("BROKEN", "1")
    assert len(old("gate", "--json", code=1).json["breaks"]) == 4


def test_without_outputs_only_the_plain_replies_are_compared(old, monkeypatch):
    without_outputs(old)
    document = old("gate", "--json").json
    assert_steady(document)
    assert all(case in document["notes"][0] for case in ("sums/fraction", "labels/negated"))
    monkeypatch.setenv("BROKEN", "1")
    assert len(old("gate", "--json", code=1).json["breaks"]) == 4


def test_a_judge_is_asked_again_only_where_the_reading_matters(old):
    assert old("gate", "--json").run["judge_calls"] == 1  # for the plain reply, and the new only
