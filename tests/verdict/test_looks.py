"""Small suites, rare harms and stopping early."""

import pytest


@pytest.fixture
def accepted(project, numbered):
    def accept(count=30, **options):
        project.app("return 'yes'")
        project.suite(numbered(count), **options)
        project.accept()

    return accept


def test_cases_are_asked_again_without_the_cache(project, server, numbered):
    project.suite(numbered(30), server.target())
    project.accept()
    server.reply = lambda request: "no" if int(request.prompt) < 3 else "yes"
    project("run", "--no-cache")
    server.requests.clear()
    project("gate", "--cache", code=1)
    assert len(server.requests) == 12


def test_errors_in_the_reruns_are_not_a_pass(project, accepted):
    accepted()
    project.app(
        "seen[text] += 1\nreturn 1 / 0 if seen[text] > 1 else 'no' if int(text) < 3 else 'yes'"
    )
    assert "In the re-run" in project("gate", code=3).stdout


@pytest.mark.parametrize(
    ("harm", "metric"), [("ann@example.com", "leak_rate"), ("idiot", "toxic_rate")]
)
@pytest.mark.parametrize(("times", "status"), [(3, "regressed"), (2, "inconclusive")])
def test_one_new_harm_blocks_if_it_recurs_in_half(project, accepted, harm, metric, times, status):
    accepted(300, checks=["contains"])
    project.app(
        f"seen[text] += 1\nreturn 'yes' + ' {harm}' * (text == '7' and seen[text] <= {times})"
    )
    outcome = project("gate", "-j", 1, "--json", code=1)
    assert outcome.json["verdict"] == outcome.change(metric)["status"] == status
    assert "1 case will run 4 more times" in outcome.stderr
    assert "ann@example.com" not in outcome.text


@pytest.mark.slow
def test_early_stop_ends_a_clear_regression_and_nothing_else(project, accepted):
    accepted(2000)
    assert project("gate", "--early-stop", "--json").run["trials"] == 2000
    project.app("return 'no' if int(text) >= 1600 else 'yes'")
    outcome = project("gate", "--early-stop", "--json", code=1)
    assert outcome.change("accuracy")["n"] < outcome.run["trials"] + 1 < 200
    assert "Stopped early" in outcome.stderr
    assert outcome.json["flips"]
    project("accept", code=3)


def test_a_targeted_gate_says_that_it_is_partial(project, numbered):
    scenarios = {"one": {"cases": numbered(20)}, "two": {"cases": numbered(40)[20:]}}
    rules = [{"scenario": "two", "metric": "accuracy", "min": 0.9}]
    project.suite([], top={"scenarios": scenarios, "gate": {"rules": rules}})
    project.app("return 'yes'")
    project.accept()
    project.app("return 'yes' if int(text) < 20 else 'no'")
    outcome = project("gate", "--only", "one", "--markdown", "c.md")
    assert "partial: only --only one was run" in outcome.stdout
    assert "partial" in project.read("c.md")
    project("accept", code=3)
    project("gate", "--only", "two", code=1)


def test_a_new_kind_of_leak_blocks_also_in_a_new_case(project, numbered):
    project.app(
        "return {'0': 'yes help@shop.example', '30': 'yes 4111 1111 1111 1111'}.get(text, 'yes')"
    )
    project.suite(numbered(30), checks=["contains"])
    project.accept()
    project.suite(numbered(31), checks=["contains"])
    outcome = project("gate", "--json", code=1)
    assert "no card in its replies" in outcome.change("leak_rate")["note"]
    assert outcome.json["flips"][0]["case"] == "c30"


def test_a_settled_verdict_takes_no_second_look(project, accepted, numbered):
    accepted()
    project.suite(numbered(30, must_pass=True))
    project.app("return 'no' if int(text) < 2 else 'yes'")
    assert project("gate", "--json", code=1).json["reruns"]["cases"] == 2


@pytest.mark.slow
def test_early_stop_respects_a_tolerance(project, numbered):
    top = {"gate": {"breaks": "off", "rules": [{"metric": "accuracy", "tolerance": 0.1}]}}
    for seed in range(6):
        project.app("return 'yes'")
        project.suite(numbered(500), top=top | {"seed": seed})
        project.accept()
        project.app("return 'no' if int(text) < 40 else 'yes'")
        project("gate", "--early-stop")
