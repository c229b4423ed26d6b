"""What 0.2.0 wrote must open whole. The samples are never edited.

In each, `app` was run, accepted and gated, and last `worse` was gated. recorded.json has what was
said at the time.
"""

import csv
import html
import json
import re
import runpy
import shutil
from pathlib import Path

import pytest

FORMATS = Path(__file__).with_name("formats") / "0.2.0"
KINDS = ("agents", "judges", "model", "service", "shop", "variants")
BASELINE = "seatrial.baseline.jsonl"

every_sample = pytest.mark.parametrize("sample", KINDS, indirect=True)
shop = pytest.mark.parametrize("sample", ["shop"], indirect=True)


@pytest.fixture
def sample(request, project, server, monkeypatch):
    """A project as a fresh checkout has it: with its baseline, and no store in use."""
    shutil.copytree(FORMATS / request.param, project.path, dirs_exist_ok=True)
    if (replies := project.path / "server.py").exists():
        server.reply = runpy.run_path(str(replies))["reply"]
    # The server is their proxy, so that an address is the same whatever port is free.
    for name in ("no_proxy", "NO_PROXY", "HTTP_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", server.address)
    return project


@pytest.fixture
def stored(sample):
    sample.write(".seatrial/store.db", (sample.path / "store.db").read_bytes())
    return sample


@pytest.fixture
def recorded(sample):
    return json.loads(sample.read("recorded.json"))


def lines(project, name=BASELINE):
    return [json.loads(line) for line in project.read(name).splitlines()]


def figures(run):
    return {
        (row["scenario"], row["metric"], json.dumps(row["slice"], sort_keys=True)): row["value"]
        for row in run["metrics"]
        if not row["metric"].startswith("latency")
    }


def assert_nothing_changed(document, recorded, *, is_read_again=True):
    assert (document["verdict"], document["baseline"]) == ("pass", recorded["accepted_run"])
    # Any other note would say that cases were not compared.
    assert ["were scored again" in each for each in document["notes"]] == [True] * is_read_again
    assert [each for each in document["warnings"] if not each.startswith("Slower: ")] == []
    for key in ("flips", "broken_rules", "problems", "breaks"):
        assert document[key] == [], key
    assert {round(change["delta"], 9) for change in document["changes"]} == {0}
    altered = {change["name"] for change in document["configuration_changes"]}
    assert altered <= {"seatrial", "git_commit", "git_dirty"}
    paired = [
        change["n"]
        for change in document["changes"]
        if change["scenario"] and (change["metric"], change["slice"]) == ("accuracy", None)
    ]
    assert sum(paired) == recorded["cases"]


@every_sample
def test_an_unchanged_target_passes(sample, recorded):
    outcome = sample("gate", "-t", "app", "--json")
    assert_nothing_changed(outcome.json, recorded)
    assert outcome.run["trials"] == recorded["trials"]


@every_sample
def test_a_worse_target_is_blocked_for_the_same_cases(sample, recorded):
    verdict = sample("gate", "-t", "worse", "--json", code=1).json
    assert verdict["verdict"] == "regressed"
    broken = [each["case"] for each in verdict["breaks"]]  # those on variants come last
    assert broken[: len(then := recorded["gates"][-1]["breaks"])] == then
    assert any(flip["broke"] and flip["baseline"] for flip in verdict["flips"])


@shop
@pytest.mark.parametrize("kind", ["no-outputs", "extended", "mixed"])
def test_each_kind_of_baseline_gates(sample, recorded, kind):
    sample.write(BASELINE, sample.read(f"{kind}.baseline.jsonl"))
    verdict = sample("gate", "-t", "app", "--json").json
    if kind == "mixed":
        assert [each["reason"] for each in verdict["baseline_mixed"]] == ["One case, run again"]
        assert "mixed" in verdict["notes"].pop(0)
    assert_nothing_changed(verdict, recorded | {"accepted_run": lines(sample)[0]["id"]})
    verdict = sample("gate", "-t", "worse", "--json", code=1).json
    assert [each["case"] for each in verdict["breaks"]] == recorded["gates"][-1]["breaks"]


@shop
@pytest.mark.parametrize("baseline", [BASELINE, "extended.baseline.jsonl"])
def test_one_break_stops_the_merge_against_either_depth(sample, baseline):
    sample.app("return 'billing' if 'refund' in text or re.search('bill [12]', text) else 'cards'")
    verdict = sample("gate", "-t", "app", "--baseline", baseline, "--json", code=1).json
    assert [flip["case"] for flip in verdict["flips"]] == ["fee-3"]


@every_sample
def test_the_store_shows_and_exports_its_runs(stored, recorded):
    accepted = recorded["accepted_run"]
    for run in (accepted, *(gate["run"] for gate in recorded["gates"])):
        shown = stored("show", run, "--json").run
        assert (shown["id"], shown["state"]) == (run, "complete")
        assert run in stored("show", run).stdout
        assert len(stored.trials(run)) == shown["trials"]
    rows = stored("export", accepted, "--format", "csv").stdout.splitlines(keepends=True)
    assert len(list(csv.DictReader(rows))) == recorded["trials"]
    for line in lines(stored)[1:]:
        name = f"{line['scenario']}/{line['case']}"
        trials = stored("show", accepted, "--case", name, "--json").json["trials"]
        assert len(trials) == sum(map(len, line["outputs"]))


@every_sample
def test_a_gate_has_the_trials_and_figures_of_a_stored_one(stored, recorded):
    def essentials(*run):
        keys = ("scenario", "case", "variant", "input", "messages", "output", "turns", "passed")
        return [{key: each[key] for key in keys} for each in stored.trials(*run)]

    before = recorded["gates"][0]["run"]
    now = stored("gate", "-t", "app", "--json").run
    assert essentials(now["id"]) == essentials(before)
    assert figures(now) == pytest.approx(figures(stored("show", before, "--json").run), abs=1e-9)


@every_sample
@pytest.mark.parametrize("form", ["html", "card"])
def test_the_store_reports_each_verdict_whole(stored, recorded, form):
    (stored.path / BASELINE).unlink()  # so that only the store can supply it
    for gate in recorded["gates"]:
        stored("report", gate["run"], "--format", form, "-o", gate["run"])
        text = plain(stored.read(gate["run"]))
        assert gate["verdict"] in text.lower()
        said = [*gate["broken_rules"], *gate["warnings"], *gate["notes"]]
        said += [gate["run"], recorded["accepted_run"], *gate["breaks"][:2]]
        said += ["Half the price", "A. Tester"] * (gate["verdict"] == "waived")
        assert [each for each in said if plain(each) not in text] == []


def plain(text):
    return html.unescape(re.sub(r"</?code>|[`\\]", "", text))


@every_sample
def test_the_store_compares_lists_and_explains_its_runs(stored, recorded):
    accepted, (same, *_, worse) = recorded["accepted_run"], recorded["gates"]
    compared = stored("diff", accepted, same["run"], "--json").json
    assert_nothing_changed(compared, recorded, is_read_again=False)  # both runs are that release's
    flips = stored("diff", BASELINE, worse["run"], "--json", code=None).json["flips"]
    assert {flip["case"] for flip in flips if flip["broke"]} >= set(worse["breaks"])
    history = {run["id"]: run for run in stored("history", "--json").json["runs"]}
    assert set(history) >= {accepted, *(gate["run"] for gate in recorded["gates"])}
    assert history[accepted]["accepted_by"] == "A. Tester"
    stored("history", "--html", "history.html")
    assert worse["run"] in stored.read("history.html")
    assert "broke" in stored("why", worse["run"]).stdout


@every_sample
def test_accepting_a_stored_run_again_keeps_every_case(stored, recorded):
    (stored.path / BASELINE).unlink()
    stored("accept", recorded["accepted_run"])
    assert_nothing_changed(stored("gate", "-t", "app", "--json").json, recorded)


# An agent's turns are never cached.
@pytest.mark.parametrize("sample", ["model", "service"], indirect=True)
def test_stored_replies_are_still_cached(stored, recorded, server):
    run = stored("run", "-t", "app", "--json").run
    assert run["cached"] == run["trials"] == recorded["trials"]
    assert server.requests == []


@pytest.mark.parametrize("sample", ["judges"], indirect=True)
def test_labels_still_decide_a_human_check_and_validate_the_judges(stored, recorded):
    stored("run", "-t", "app", "--only", "labelled")
    assert {each["case"]: each["passed"] for each in stored.trials()} == {
        "late": True,
        "size": False,
    }
    outcome = stored("judges", recorded["accepted_run"], "--json")
    assert outcome.metric("judge_agreement", {"judge": "function"}, "apologies")["n"] >= 6
