"""What a release wrote must open in every later one. The samples are never edited."""

import shutil
from pathlib import Path

import pytest

SAMPLES = sorted(path for path in Path(__file__).with_name("formats").iterdir() if path.is_dir())


@pytest.fixture(params=SAMPLES, ids=lambda path: path.name)
def old(request, project):
    shutil.copytree(request.param, project.path, dirs_exist_ok=True)
    return project


def test_an_old_baseline_still_gates(old):
    outcome = old("gate", "--json")
    assert outcome.json["warnings"] == outcome.json["notes"] == outcome.json["flips"] == []
    assert {change["delta"] for change in outcome.json["changes"]} == {0}
    assert outcome.change("robust_accuracy")["n"] == 3


def test_an_old_store_still_opens(old):
    old.write(".seatrial/store.db", (old.path / "store.db").read_bytes())
    accepted = old.read("seatrial.baseline.jsonl").splitlines()
    assert old("show", "--json").value("accuracy") == pytest.approx(2 / 3)
    assert "Why did John pay this fee?" in old("show", "--case", "fee").stdout
    old("accept")
    assert old.read("seatrial.baseline.jsonl").splitlines()[1:] == accepted[1:]
    run = old("run", "--json").run
    assert run["cached"] == run["trials"] == len(old.trials())


def test_old_labels_still_count(old):
    case = {"id": "fee", "input": "Why did John pay this fee?", "checks": ["human"]}
    old.suite([], top={"scenarios": {"routing": {"cases": [case]}}})
    old("run")
    assert old.trials()[0]["checks"][0]["reason"] == "a model: fail synthetic"


def test_a_stored_verdict_still_opens(project):
    shutil.copytree(SAMPLES[1], project.path, dirs_exist_ok=True)
    project.write(".seatrial/store.db", (project.path / "store.db").read_bytes())
    project("report", "--format", "card")
    assert "Pass. Nothing got worse" in project.read("seatrial-record.md")
    assert "accepted on 2026-12-25 by A. Tester" in project.read("seatrial-record.md")
