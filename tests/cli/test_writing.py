"""Nothing that a user has is lost when a command writes a file."""

import json

import pytest


@pytest.fixture
def accepted(project, numbered):
    project.write("cases.jsonl", "\n".join(map(json.dumps, numbered(8))))
    project.suite("cases.jsonl")
    project.app("return 'yes'")
    project.accept()
    return project


def lines(project):
    return list(map(json.loads, project.read("seatrial.baseline.jsonl").splitlines()[1:]))


@pytest.mark.parametrize("name", ["cases.jsonl", "app.py", "seatrial.baseline.jsonl", "notes.md"])
@pytest.mark.parametrize(
    "command",
    ["gate --markdown", "gate --junit", "gate --html", "report -o", "export -o", "history --html"],
)
def test_no_file_but_one_of_its_own_kind_is_replaced(accepted, command, name):
    accepted.write("notes.md", "### My own notes")
    before = accepted.read(name)
    accepted(*command.split(), name, code=2)
    assert accepted.read(name) == before


def test_an_export_is_no_report_and_a_report_no_export(accepted):
    for _ in range(2):
        accepted("export", "-o", "trials.jsonl")
        accepted("gate", "--markdown", "gate.md")
    assert "is no report" in accepted("gate", "--markdown", "trials.jsonl", code=2).stderr
    assert "is no export" in accepted("export", "-o", "gate.md", code=2).stderr


@pytest.mark.parametrize("later", [[], ["--case", "c1"], ["--only", "qa"], ["--extend"]])
def test_the_choice_to_keep_no_outputs_is_kept(accepted, later):
    accepted("accept", "--no-outputs")
    accepted("run", "--no-cache")
    accepted("accept", *later)
    assert [line for line in lines(accepted) if "outputs" in line] == []
    accepted("accept", "--outputs")
    assert all("outputs" in line for line in lines(accepted))


def test_one_case_without_outputs_stays_so(accepted):
    accepted("accept", "--case", "c1", "--no-outputs")
    accepted.accept()
    assert [line["case"] for line in lines(accepted) if "outputs" not in line] == ["c1"]


@pytest.mark.slow
def test_several_parts_at_once_are_all_kept(accepted):
    accepted.app("return 'no'")
    accepted("run")
    started = [accepted.start("accept", "--case", f"c{n}") for n in range(6)]
    for each in started:
        each.communicate()
    assert [each.returncode for each in started] == [0] * 6
    assert [line["case"] for line in lines(accepted) if "source" in line] == [
        f"c{n}" for n in range(6)
    ]


def test_a_run_that_was_accepted_in_part_is_not_pruned(accepted):
    part = accepted("run", "--json").run["id"]
    accepted("accept", "--case", "c1")
    other = accepted("run", "--json").run["id"]
    accepted("prune", "--keep", 0)
    accepted("show", part)
    accepted("show", other, code=2)
