"""`accept` takes a run to three repeats, or says why it could not."""

import itertools
import json

import pytest

import seatrial


def depths(project):
    lines = project.read("seatrial.baseline.jsonl").splitlines()[1:]
    return [sum(map(bool, json.loads(line)["readings"])) for line in lines]


@pytest.fixture
def sampling(project, server, numbered):
    """Ten cases at a cent each, whose replies are right and never the same."""
    counter = itertools.count()
    server.reply = lambda request: f"yes {next(counter)}"
    project.suite(numbered(10), server.target(price={"call": 0.01}), checks=["contains"])
    project("run")
    server.requests.clear()


@pytest.mark.parametrize(
    ("flags", "depth"), [([], 3), (["--repeats", 1], 1), (["--repeats", 5], 5)]
)
def test_it_says_the_cost_and_makes_fresh_calls(project, server, sampling, flags, depth):
    outcome = project("accept", *flags)
    assert (depths(project), len(server.requests)) == ([depth] * 10, 10 * (depth - 1))
    assert (f"up to {10 * (depth - 1)} calls, about $0.{depth - 1}" in outcome.stderr) == (
        depth > 1
    )
    assert project("show", "--json").run["trials"] == 10
    assert "Changed" not in project("gate").stdout


def test_it_stops_at_two_where_nothing_varies(project, server, numbered):
    project.suite(numbered(10), server.target())
    project("run")
    assert "2 repeats that agree throughout" in project("accept").stdout
    assert (depths(project), len(server.requests)) == ([2] * 10, 20)


def test_it_obeys_the_budget_and_a_second_try_keeps_what_was_paid_for(project, server, sampling):
    assert "--max-cost is $0.15" in project("accept", "--max-cost", 0.15).stdout
    assert (depths(project), len(server.requests)) == ([2] * 10, 15)
    project("accept")
    assert (depths(project), len(server.requests)) == ([3] * 10, 20)


def test_variants_are_topped_up_too(project):
    project.app("return f'yes {random.random()}'")
    project.suite(
        [{"input": "He is late", "expected": "yes"}], checks=["contains"], perturb=["gender"]
    )
    project("run")
    project("accept")
    line = json.loads(project.read("seatrial.baseline.jsonl").splitlines()[1])
    assert [each["fairness:gender"] for each in line["readings"]] == [1, 1, 1]


class TestAcceptsWhatThereIs:
    def test_if_the_code_has_changed(self, project, numbered):
        project.app("return 'yes'")
        project.suite(numbered(10))
        project("run")
        project.app("return 'no'")
        assert "the target has changed since (code)" in project("accept").stdout
        assert depths(project) == [1] * 10
        project("gate", code=1)

    def test_if_a_service_has_changed(self, project, server, sampling):
        server.reply = lambda request: "no" if int(request.prompt) < 4 else "yes"
        assert "no longer answers as it did" in project("accept").stdout
        assert project("gate", "--json", code=1).change("accuracy")["baseline"] == 1

    def test_if_two_steady_replies_have_changed_until_they_are_back(
        self, project, server, numbered
    ):
        server.reply = lambda request: "yes"
        project.suite(numbered(10), server.target())
        project("run")
        server.reply = lambda request: "no" if int(request.prompt) < 2 else "yes"
        assert "no longer answers as it did" in project("accept").stdout
        server.reply = lambda request: "yes"
        assert "2 repeats" in project("accept").stdout

    def test_if_the_key_is_refused(self, project, server, sampling):
        server.reply = lambda request: (401, {})
        assert "without more repeats" in project("accept").stdout
        assert depths(project) == [1] * 10

    def test_if_the_suite_is_gone(self, project, sampling):
        project.write("seatrial.yaml", "scenarios: {qa: {cases: gone.csv}}")
        assert "without more repeats" in project("accept").stdout

    def test_of_recorded_outputs(self, project, numbered):
        project.suite(numbered(3, said="yes"), "replay:said")
        project("run")
        assert "recorded outputs cannot be asked again" in project("accept").stdout


class TestAPart:
    @pytest.fixture(autouse=True)
    def accepted(self, project, server, sampling):
        project("accept")
        server.requests.clear()

    @pytest.mark.parametrize(
        ("run", "accept", "depth", "calls"),
        [([], [], 3, 3), (["--repeats", 5], [], 3, 5), ([], ["--repeats", 1], 1, 1)],
    )
    def test_takes_the_baselines_depth(self, project, server, run, accept, depth, calls):
        project("run", "--case", "c0", "--no-cache", *run)
        project("accept", "--case", "c0", *accept)
        assert (depths(project), len(server.requests)) == ([depth] + [3] * 9, calls)
        server.reply = lambda request: "no" if request.prompt == "0" else "yes"
        assert project("gate", "--json", code=1).json["breaks"] == [
            {"scenario": "qa", "case": "c0"}
        ]

    def test_of_another_target_must_name_it(self, project):
        project.app("return 'no'")
        project("run", "-t", "python:app.py:answer")
        assert "add `-t python:app.py:answer`" in project("accept", "--only", "qa", code=3).stderr
        project("accept", "--only", "qa", "-t", "python:app.py:answer")


def test_python_tops_up_a_function_that_is_in_no_suite(project, numbered):
    project.suite(numbered(4), checks=["contains"])
    calls = itertools.count(1)
    run = seatrial.run("seatrial.yaml", lambda text: f"yes {next(calls)}")
    seatrial.accept(run)
    assert (depths(project), next(calls)) == ([3] * 4, 13)
