"""Baselines over time: lengthening one, and what a series of them adds up to."""

import json
import shutil

import pytest


def failing(project, cases):
    project.app(f"return 'no' if int(text) in {set(cases) or ()} else 'yes'")


def header(project):
    return json.loads(project.read("seatrial.baseline.jsonl").splitlines()[0])


class TestExtend:
    @pytest.fixture(autouse=True)
    def accepted(self, project, server, numbered):
        project.suite(numbered(100), server.target())
        project("run")
        project("accept", "--reason", "The first.", "--repeats", 1)

    def test_runs_add_up_to_a_baseline_that_proves_one_break(self, project, server):
        project("run", "--no-cache")
        project("accept", "--extend")
        project("gate")
        assert "with 3 repeats from 3 runs" in project("accept", "--extend").stdout
        line = json.loads(project.read("seatrial.baseline.jsonl").splitlines()[1])
        assert (len(line["readings"]), len(line["outputs"])) == (3, 3)
        assert header(project)["reason"] == "The first."
        shutil.rmtree(".seatrial")
        server.reply = lambda request: "no" if request.prompt == "7" else "yes"
        project("gate", code=1)

    def refusal(self, project):
        before = project.read("seatrial.baseline.jsonl")
        said = project("accept", "--extend", code=3).stderr
        assert project.read("seatrial.baseline.jsonl") == before
        return said

    def test_the_same_replies_are_not_counted_twice(self, project):
        assert "part of it already" in self.refusal(project)
        project("run")
        assert "stored replies" in self.refusal(project)

    def test_another_target_is_refused(self, project, server, numbered):
        project.suite(numbered(100), server.target(params={"temperature": 1}))
        project("run")
        assert "the target has changed (params)" in self.refusal(project)

    def test_so_is_one_that_changed_unseen(self, project, server):
        server.reply = lambda request: "no" if int(request.prompt) < 20 else "yes"
        project("run", "--no-cache")
        assert "by more than noise" in self.refusal(project)

    def test_so_is_one_whose_cases_broke(self, project, server):
        server.reply = lambda request: "no" if int(request.prompt) < 2 else "yes"
        project("gate", code=1)
        assert "by more than noise" in self.refusal(project)

    @pytest.mark.parametrize("count", [99, 101])
    def test_so_is_another_suite(self, project, server, numbered, count):
        project.suite(numbered(count), server.target())
        project("run", "--no-cache")
        assert "the suite has changed" in self.refusal(project)


def test_small_accepted_steps_show_as_drift_on_a_fresh_machine(project, numbered):
    project.suite(numbered(100))
    for step in range(11):
        failing(project, range(4 * step))
        said = project.accept().stdout
    assert "accuracy (qa) went from 1.000 to 0.600" in said
    project("accept")  # the same run again is no further step
    shutil.rmtree(".seatrial")
    project.suite(numbered(400))  # easy new cases do not dilute it
    outcome = project("gate", "--json", "--markdown", "c.md")
    assert (outcome.json["drift"]["steps"], outcome.json["drift"]["lost"]) == (10, 40)
    for text in (outcome.stderr, project.read("c.md")):
        assert "accuracy (qa) went from 1.000 to 0.600" in text


def test_drift_covers_other_metrics_and_starts_anew_with_a_version(project, numbered):
    project.suite(numbered(20))
    for tokens in (100, 108, 116):
        project.app(f"return {{'output': 'yes', 'output_tokens': {tokens}}}")
        project.accept()
    assert "tokens (qa) went from 100 to 116" in project("gate").stdout
    project.suite(numbered(20), top={"version": 2})
    project.accept()
    assert project("gate", "--json").json["drift"] is None
