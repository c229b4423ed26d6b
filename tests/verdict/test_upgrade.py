"""An unchanged target against a baseline of 0.1.0, which read many of its replies wrongly."""

import shutil
from pathlib import Path

import pytest

SAMPLE = Path(__file__).parents[1] / "formats/0.1.0/misread"


@pytest.fixture
def old(project):
    shutil.copytree(SAMPLE, project.path, dirs_exist_ok=True)
    return project


def assert_steady(document):
    assert (document["verdict"], document["breaks"]) == ("pass", [])
    assert not [flip for flip in document["flips"] if flip["broke"]]
    assert {each["delta"] for each in document["changes"] if each["metric"] == "accuracy"} == {0}


@pytest.mark.parametrize("command", ["gate", "diff"])
def test_its_replies_are_scored_again_and_its_variants_left_out(old, command):
    old("run")
    document = old(command, "--json").json
    assert document["verdict"] == "pass"
    if command == "gate":  # `diff` asks no judge
        assert_steady(document)
    assert "were scored again" in document["notes"][0]
    assert document["notes"][1].startswith("Not compared: the variants in")


def test_a_new_baseline_ends_the_notes(old):
    old("run")
    assert "another way" in " ".join(old("accept", "--extend", code=3).text.split())
    old("accept")
    document = old("gate", "--json").json
    assert_steady(document)
    assert (document["notes"], document["drift"], document["flips"]) == ([], None, [])


def test_a_gate_sends_todays_variants_and_prompts(old):
    old("gate")
    sent = str([trial["messages"] for trial in old.trials()])
    assert "pregnant men" not in sent
    assert '{"city": "Köln"}' in sent


def test_a_real_break_is_still_blocked(old, monkeypatch):
    monkeypatch.setenv("BROKEN", "1")
    assert len(old("gate", "--json", code=1).json["breaks"]) == 4
