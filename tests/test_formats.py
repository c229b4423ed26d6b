"""What a release wrote must open in every later one. The samples are never edited."""

import csv
import json
import runpy
import shutil
from pathlib import Path

import pytest

from seatrial.perturb import VERSION

FORMATS = Path(__file__).with_name("formats")
# A folder is named for a format of the store, or else for a release, with a project of each kind.
SAMPLES = sorted(path for path in FORMATS.iterdir() if path.name.isdecimal())
KINDS = ("agents", "choices", "demo", "judges", "model", "replay", "variants")
RELEASED = [f"0.1.0/{kind}" for kind in KINDS]

every_sample = pytest.mark.parametrize("sample", RELEASED, indirect=True)
judged_sample = pytest.mark.parametrize("sample", ["0.1.0/judges"], indirect=True)


@pytest.fixture(params=SAMPLES, ids=lambda path: path.name)
def old(request, project):
    shutil.copytree(request.param, project.path, dirs_exist_ok=True)
    return project


def test_an_old_baseline_still_gates(old):
    outcome = old("gate", "--json")
    assert outcome.json["warnings"] == outcome.json["flips"] == []
    assert all("earlier seatrial" in note for note in outcome.json["notes"])
    assert {change["delta"] for change in outcome.json["changes"]} == {0}
    assert outcome.change("accuracy")["n"] == 3


def test_an_old_store_still_opens(old):
    old.write(".seatrial/store.db", (old.path / "store.db").read_bytes())
    accepted = old.read("seatrial.baseline.jsonl").splitlines()
    assert old("show", "--json").value("accuracy") == pytest.approx(2 / 3)
    assert "Why did John pay this fee?" in old("show", "--case", "fee").stdout
    old("accept")
    assert old.read("seatrial.baseline.jsonl").splitlines()[1:] == accepted[1:]
    run = old("run", "--json").run
    assert run["trials"] == len(old.trials())
    assert run["cached"] == 0  # a function's replies were stored without a hash of its code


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


@pytest.fixture
def sample(request, project, server, monkeypatch):
    """A release's project as a fresh checkout has it: with its baseline, and no store in use."""
    shutil.copytree(FORMATS / request.param, project.path, dirs_exist_ok=True)
    if (replies := project.path / "server.py").exists():
        server.reply = runpy.run_path(str(replies))["reply"]
    monkeypatch.setenv("JUDGE", "mock-judge")
    monkeypatch.setenv("JUDGE_URL", server.url)
    monkeypatch.setenv("MODEL_URL", server.url)
    return project


@pytest.fixture
def stored(sample):
    """The same, with the store that a run, an accept and a gate left."""
    sample.write(".seatrial/store.db", (sample.path / "store.db").read_bytes())
    return sample


@pytest.fixture
def recorded(sample):
    return json.loads(sample.read("recorded.json"))


@pytest.fixture
def baseline(sample):
    return [json.loads(line) for line in sample.read("seatrial.baseline.jsonl").splitlines()]


def figures(run):
    return {
        (row["scenario"], row["metric"], json.dumps(row["slice"], sort_keys=True), part): row[part]
        for row in run["metrics"]
        for part in ("value", "n")
        if not row["metric"].startswith("latency")
    }


def has_todays_variants(header):
    return header["versions"]["perturbations"] == VERSION


def assert_same_figures(run, header):
    before, now = figures(header), figures(run)
    if not has_todays_variants(header):
        of_originals = ("accuracy", "brier", "ece", "tokens", "cost", "f1", "recall")
        before = {k: n for k, n in before.items() if k[1] in of_originals and "perturb" not in k[2]}
    assert before
    # The last digits of a sum depend on the version of Python.
    assert {key: now.get(key) for key in before} == pytest.approx(before, abs=1e-9)


def assert_nothing_changed(document, header):
    assert (document["verdict"], document["baseline"]) == ("pass", header["id"])
    if has_todays_variants(header):
        assert ["scored again" in note for note in document["notes"]] == [True]
    assert all("earlier seatrial" in note for note in document["notes"])
    for key in ("flips", "broken_rules", "problems", "breaks"):
        assert document[key] == [], key
    known = ("Too few cases pass", "Slower: ")  # the second goes by the machine's load
    assert [text for text in document["warnings"] if not any(e in text for e in known)] == []
    deltas = [change["delta"] for change in document["changes"]]
    assert deltas == pytest.approx([0] * len(deltas), abs=1e-9)
    paired = {
        change["scenario"]: change["n"]
        for change in document["changes"]
        if change["scenario"] and (change["metric"], change["slice"]) == ("accuracy", None)
    }
    assert paired == {name: each["cases"] for name, each in header["scenarios"].items()}
    assert_same_figures(document["runs"][0], header)


def essentials(trials):
    """What was asked and answered and how it scored, without timings or the wording of reasons."""
    keys = ("input", "messages", "expected", "output", "sources", "turns", "state", "votes")
    keys += ("passed", "toxicity", "cut_short", "input_tokens", "output_tokens")
    return {
        (each["scenario"], each["case"], each["variant"], each["repeat"]): (
            {key: each[key] for key in keys},
            [(check["name"], check["passed"]) for check in each["checks"]],
            [(call["name"], call.get("arguments")) for call in each["tool_calls"] or ()],
            [each[key] and round(each[key], 6) for key in ("score", "confidence", "cost")],
        )
        for each in trials
    }


@every_sample
def test_an_unchanged_target_passes_against_a_released_baseline(sample, recorded, baseline):
    outcome = sample("gate", "-t", recorded["target"], "--json")
    assert_nothing_changed(outcome.json, baseline[0])
    assert outcome.json["suite"] == baseline[0]["suite"]
    for key in ("cases", "trials", "cut_short") if has_todays_variants(baseline[0]) else ["cases"]:
        assert outcome.run[key] == recorded[key]
    # The server's port differs each time, and the version will.
    altered = {change["name"] for change in outcome.json["configuration_changes"]}
    assert altered <= {"base_url", "seatrial"}


@pytest.mark.parametrize(
    ("sample", "worse"),
    [("0.1.0/agents", "hasty"), ("0.1.0/demo", "release-2")],
    indirect=["sample"],
)
def test_a_released_baseline_still_shows_what_broke(sample, worse):
    flips = sample("gate", "-t", worse, "--json", code=None).json["flips"]
    assert any(flip["broke"] and flip["baseline"] for flip in flips)


@every_sample
def test_a_released_store_shows_and_exports_its_runs(stored, recorded, baseline):
    assert stored("show", "--json").run["id"] == recorded["gate_run"]
    for run in (recorded["accepted_run"], recorded["gate_run"]):
        shown = stored("show", run, "--json").run
        assert (shown["state"], shown["problem"]) == ("complete", None)
        assert shown["cut_short"] == recorded["cut_short"]
        assert_same_figures(shown, baseline[0])
        assert run in stored("show", run).stdout
        assert len(stored.trials(run)) == recorded["trials"]
    rows = csv.DictReader(stored("export", "--format", "csv").stdout.splitlines(keepends=True))
    assert len(list(rows)) == recorded["trials"]
    for line in baseline[1:]:
        name = f"{line['scenario']}/{line['case']}"
        trials = stored("show", "--case", name, "--json").json["trials"]
        assert len(trials) == sum(map(len, line["outputs"]))
        assert line["case"] in stored("show", "--case", name).stdout


@every_sample
def test_a_released_store_reports_its_verdict(stored, recorded):
    (stored.path / "seatrial.baseline.jsonl").unlink()  # so that only the store can supply it
    for form, file in (("html", "page.html"), ("card", "card.md")):
        stored("report", "--format", form, "-o", file)
        for part in ("Nothing got worse", recorded["gate_run"], recorded["accepted_run"]):
            assert part in stored.read(file)
    assert "by A. Tester" in stored.read("card.md")


@every_sample
def test_a_released_store_compares_and_lists_its_runs(stored, recorded, baseline):
    runs = [recorded["accepted_run"], recorded["gate_run"]]
    assert_nothing_changed(stored("diff", "--json").json, baseline[0])
    assert_nothing_changed(stored("diff", *runs, "--json").json, baseline[0])
    history = stored("history", "--json").json
    assert [run["id"] for run in history["runs"]] == runs
    assert [run["accepted_by"] for run in history["runs"]] == ["A. Tester", None]
    assert [history["drift"][key] for key in ("baseline", "run", "changes")] == [*runs, []]


@every_sample
def test_accepting_a_released_run_again_gives_the_same_lines(stored, recorded):
    accepted = stored.read("seatrial.baseline.jsonl").splitlines()
    (stored.path / "seatrial.baseline.jsonl").unlink()
    stored("accept", recorded["accepted_run"])
    lines = list(map(json.loads, stored.read("seatrial.baseline.jsonl").splitlines()[1:]))
    for line in lines:
        line.pop("talks", None)  # which format 2 adds
        line.pop("masks", None)
        for readings in line["readings"]:
            readings.pop("masked:text", None)
    assert lines == list(map(json.loads, accepted[1:]))


@every_sample
def test_a_gate_has_the_trials_of_a_released_one(stored, recorded, baseline):
    before = essentials(stored.trials())
    stored("gate", "-t", recorded["target"])
    now = essentials(stored.trials())
    if not has_todays_variants(baseline[0]):
        before, now = ({k: v for k, v in e.items() if k[2] == "original"} for e in (before, now))
    assert now == before


@every_sample
def test_a_released_run_scores_the_same_again(stored, recorded, baseline):
    outcome = stored("run", "--rescore", recorded["accepted_run"], "--json")
    # The release's --rescore leaves out an injection that is in a variable and not in the prompt.
    rows = [row for row in baseline[0]["metrics"] if row["slice"] != {"perturbation": "injection"}]
    assert_same_figures(outcome.run, baseline[0] | {"metrics": rows})


# The others' targets are never cached, or have an address that differs each time.
@pytest.mark.parametrize("sample", ["0.1.0/choices", "0.1.0/judges"], indirect=True)
def test_a_released_functions_replies_are_made_afresh(stored, recorded, baseline):
    run = stored("gate", "--cache", "--json").run
    assert (run["cached"], run["trials"]) == (0, recorded["trials"])
    assert_same_figures(run, baseline[0])


@judged_sample
def test_released_labels_still_decide_a_human_check(sample):
    sample("run", "--only", "labelled")
    passed = {each["case"]: each["passed"] for each in sample.trials()}
    assert passed == {"late": True, "size": False}
    (sample.path / "seatrial.labels.jsonl").unlink()
    assert sample("run", "--only", "labelled", "--json", code=3).run["unlabelled"] == 2


@judged_sample
def test_released_labels_still_validate_the_judges(stored, baseline):
    outcome = stored("judges", "--json")
    assert_same_figures(outcome.run, baseline[0])
    agreement = outcome.metric("judge_agreement", {"judge": "function"}, "apologies")
    assert (agreement["value"], agreement["n"]) == (pytest.approx(4 / 6), 6)
    assert not any(each["unvalidated"] for each in outcome.run["findings"].values())


@judged_sample
def test_released_labels_still_count_for_a_judge_of_other_replies(sample):
    sample("run", "-t", "reworded", "--only", "apologies", "--only", "panel")
    outcome = sample("judges", "--json")
    for judge, scenario in (("function", "apologies"), ("model", "panel")):
        assert outcome.metric("judge_agreement", {"judge": judge}, scenario)["n"] == 6


def test_a_mixed_baseline_of_the_second_format_opens_whole(project):
    shutil.copytree(FORMATS / "0.2.0/mixed", project.path, dirs_exist_ok=True)
    verdict = project("gate", "--json").json
    assert (verdict["flips"], verdict["warnings"]) == ([], [])
    assert {change["delta"] for change in verdict["changes"]} == {0}
    assert [each["reason"] for each in verdict["baseline_mixed"]] == ["One case, run again"]
    assert {each["metric"] for each in verdict["untested"]} >= {"latency_p50"}


@every_sample
def test_a_suite_that_is_packed_for_its_size_gates_the_same(
    sample, recorded, baseline, monkeypatch
):
    monkeypatch.setattr("seatrial.util.sequences.MOST_UNPACKED", 0)
    monkeypatch.setattr("seatrial.util.sequences.PAGE", 2)
    assert_nothing_changed(sample("gate", "-t", recorded["target"], "--json").json, baseline[0])


@pytest.mark.parametrize("target", ["app", "model"])
def test_a_released_recording_is_replayed_whole(project, target):
    shutil.copytree(FORMATS / "0.3.0/recorded", project.path, dirs_exist_ok=True)
    outcome = project("gate", "--replay", "--json", "-t", target)
    assert (outcome.run["live_calls"], outcome.run["replayed_calls"]) == (0, outcome.run["trials"])
    assert outcome.change("accuracy")["value"] == pytest.approx(2 / 3)
