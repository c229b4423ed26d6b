"""Baselines that a team shares: one for each target, accepted in parts, and merged."""

import json
import subprocess

import pytest

import seatrial

FILE = "seatrial.baseline.jsonl"


def release(project, *failing, reply="no"):
    project.app(f"return {reply!r} if int(text) in {list(failing)} else 'yes'")


def lines(project, name=FILE):
    return [json.loads(line) for line in project.read(name).splitlines()]


def failing(project):
    return [line["case"] for line in lines(project)[1:] if not line["readings"][0]["score"]]


@pytest.mark.slow
def test_the_header_holds_no_figure_that_the_lines_give(project):
    project("demo", ".")
    header = project.read(FILE).splitlines()[0]
    assert len(header) < 2000
    assert "accuracy" not in json.dumps(json.loads(header)["timings"])
    run = seatrial.run("seatrial.yaml", "release-1")
    seatrial.accept(run)
    kept = seatrial.compare(FILE, run).baseline
    for row in (row for row in run.metrics if row.slice is None and row.scenario):
        assert kept.metric(row.metric, row.scenario).value == pytest.approx(row.value, rel=1e-3)


def test_each_target_has_its_own_baseline(project, numbered):
    project.write(
        "app.py", "big = lambda text: 'yes'\nsmall = lambda text: 'no' if int(text) < 9 else 'yes'"
    )
    targets = {
        "big": "python:app.py:big",
        "small": {"use": "python:app.py:small", "baseline": "known/small.jsonl"},
    }
    project.suite(numbered(30), top={"targets": targets})
    project("run", "-t", "big", "-t", "small")
    for name in targets:
        project("accept", "-t", name)
    assert [lines(project, name)[0]["target"] for name in (FILE, "known/small.jsonl")] == [*targets]
    project.git("init", "-b", "main")
    project.commit()
    for name in targets:
        for baseline in ([], ["--baseline", "git:main"]):
            outcome = project("gate", "-t", name, "--json", *baseline)
            assert outcome.change("accuracy")["delta"] == 0
        assert project("diff", "--json").change("accuracy")["delta"] == 0
    project.suite(numbered(30), top={"targets": {"big": targets["small"]}})
    project("gate", "--baseline", "git:main", code=1)


def test_a_file_of_cases_is_never_taken_for_a_baseline(project, numbered):
    release(project)
    project.write("cases.jsonl", json.dumps(numbered(1)[0]))
    project.suite("cases.jsonl", {"use": "python:app.py:answer", "baseline": "cases.jsonl"})
    project("run")
    assert "is no baseline" in project("accept", code=2).stderr
    assert lines(project, "cases.jsonl") == numbered(1)


@pytest.fixture
def team(project, numbered):
    """Main fails cases 1 to 6."""
    project.git("init", "-b", "main")
    release(project, *range(1, 7))
    project.suite(numbered(30))
    project.accept()
    project.commit()
    return project


def test_a_part_leaves_the_rest_as_it_was(team):
    before = lines(team)
    release(team)
    team("run", "--case", "c1", "--case", "c2")
    assert "--case or --only" in team("accept", code=3).text
    team("accept", "--case", "c1", "--reason", "Mended")
    changed = [new for old, new in zip(before, lines(team), strict=True) if old != new]
    assert [(line["case"], line["source"]["reason"]) for line in changed] == [("c1", "Mended")]
    outcome = team("gate", "--json")
    assert outcome.change("accuracy")["baseline"] == pytest.approx(25 / 30)
    assert "The baseline is mixed" in outcome.json["notes"][0]
    assert "mixed" in team("accept", "--extend", code=3).text
    team("accept")
    assert team("gate", "--json").json["baseline_mixed"] == []


def test_a_new_scenario_is_accepted_alone(team, numbered):
    scenarios = {name: {"cases": numbered(30), "perturb": []} for name in ("qa", "more")}
    team.suite([], top={"scenarios": scenarios})
    run = seatrial.run("seatrial.yaml", only="more", repeats=2)
    seatrial.accept(run, only="more")
    assert team("gate", "--json").change("accuracy", scenario="more")["n"] == 30


@pytest.mark.parametrize(
    ("cases", "top", "arguments", "said"),
    [
        (30, {"seed": 1}, [], "another seed"),
        (29, {}, [], "suite has changed"),
    ],
)
def test_a_part_must_fit(team, numbered, cases, top, arguments, said):
    before = team.read(FILE)
    team.suite(numbered(cases), top=top)
    team("run", *arguments)
    assert said in team("accept", "--case", "c1", code=3).text
    assert team.read(FILE) == before


def on_two_branches(team, ours, theirs, *style):
    """Make each change on a branch, keep only its baseline, and merge. True means a conflict."""
    for name, change in (("theirs", theirs), ("ours", ours)):
        team.git("checkout", "-b", name, "main")
        change()
        team.git("checkout", "app.py", "seatrial.yaml")
        team.commit()
    try:
        team.git(*style, "merge", "theirs", "-m", "Merge")
    except subprocess.CalledProcessError:
        return True
    return False


def accepting(team, *cases, part=(), reply="no"):
    def change():
        release(team, *cases, reply=reply)
        team("run")
        team("accept", *(f"--case=c{n}" for n in part))

    return change


def test_two_parts_merge_without_a_conflict(team):
    assert not on_two_branches(team, accepting(team, part=[1]), accepting(team, part=[5]))
    assert failing(team) == ["c2", "c3", "c4", "c6"]
    assert "No baseline has a conflict" in team("resolve").stdout


@pytest.mark.parametrize("with_git", [True, False])
def test_each_side_keeps_what_it_changed(team, with_git):
    ours, theirs = accepting(team, 1, 2, 4, 5, 6), accepting(team, 1, 2, 3, 5, 6, 20)
    assert on_two_branches(team, ours, theirs, "-c", "merge.conflictStyle=diff3")
    assert "seatrial resolve" in team("gate", code=2).stderr
    if not with_git:
        team.git("add", FILE)
    team.write("app.py", "raise SystemExit('called')")
    said = team("resolve").stdout
    assert "is mixed" in said
    assert "run again" not in said
    assert failing(team) == ["c1", "c2", "c20", "c5", "c6"]
    release(team, 1, 2, 5, 6, 20)
    outcome = team("gate", "--json")
    assert (outcome.json["flips"], len(outcome.json["baseline_mixed"])) == ([], 1)


def test_a_case_that_the_sides_differ_on_is_named_until_it_is_run_again(team):
    assert on_two_branches(team, accepting(team, 2, 3), accepting(team, 1, 2, reply="never"))
    said = team("resolve").stdout
    assert "differ on 1 case" in said
    assert "--case qa/c1" in said
    assert "qa/c2" not in said
    release(team, 2)
    outcome = team("gate", "--json", code=1)
    assert "Unresolved since two baselines were merged: 1 case (qa/c1)" in outcome.stderr
    assert outcome.change("accuracy")["n"] == 29
    team("accept", "--case", "c1")
    assert team("gate", "--json").change("accuracy")["n"] == 30


def test_the_cases_that_each_side_added_are_kept(team, numbered):
    def adding(n):
        def change():
            team.suite([*numbered(30), numbered(40)[n]])
            team.accept()

        return change

    assert on_two_branches(team, adding(30), adding(31))
    team("resolve")
    team.suite(numbered(32))
    assert team("gate", "--json").change("accuracy")["n"] == 32


@pytest.mark.parametrize(
    "text", ["<<<<<<< ours\n{}\n", "=======\n", "<<<<<<<\nx\n=======\ny\n>>>>>>>\n"]
)
def test_what_cannot_be_merged_is_left_as_it_is(team, text):
    team.write(FILE, text)
    assert f"{FILE}:" in team("resolve", code=2).stderr
    assert team.read(FILE) == text


def test_sides_with_other_repeats_differ_only_where_their_results_do(team):
    def repeated():
        release(team, 1, 2, 3, 4, 5)
        team.accept("--repeats", "2")

    assert on_two_branches(team, accepting(team, 1, 2, 3, 4, 5), repeated)
    assert "run again" not in team("resolve").stdout
