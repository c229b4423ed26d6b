"""Small suites, rare harms and stopping early."""

import pytest

NO_BREAK_TEST = {"gate": {"breaks": "off"}}


@pytest.fixture
def accepted(project, numbered):
    def accept(count=30, **options):
        project.app("return 'yes'")
        project.suite(numbered(count), **options)
        project.accept()

    return accept


def test_three_reproducible_breaks_in_thirty_are_blocked(project, accepted):
    accepted(top=NO_BREAK_TEST)
    project.app("return 'no' if int(text) < 3 else 'yes'")
    outcome = project("gate", "--json", code=1)
    change = outcome.change("accuracy")
    assert change["note"] == "confirmed by 4 re-runs"
    assert change["p"] == pytest.approx((1 / 6) ** 3 / 0.1, abs=0.02)
    assert "30 cases will run 4 more times: 120 calls" in outcome.stderr
    assert outcome.run["trials"] == len(project.trials()) == 30
    assert len(project.trials(outcome.json["reruns"]["run"])) == 120


def test_a_drop_that_does_not_come_back_is_cleared(project, accepted):
    accepted()
    project.app("seen[text] += 1\nreturn 'no' if int(text) < 3 and seen[text] == 1 else 'yes'")
    outcome = project("gate", "--json")
    assert (outcome.json["verdict"], outcome.change("accuracy")["note"]) == (
        "pass",
        "cleared by 4 re-runs",
    )


def test_two_breaks_stay_inconclusive_and_say_what_would_settle_it(project, accepted):
    accepted(top=NO_BREAK_TEST)
    project.app("return 'no' if int(text) < 2 else 'yes'")
    outcome = project("gate", "--json")
    assert outcome.json["verdict"] == "inconclusive"
    assert "--repeats 3" in outcome.change("accuracy")["note"]
    project.app("return 'yes'")
    project.accept("--repeats", 3)
    project.app("return 'no' if int(text) < 2 else 'yes'")
    project("gate", code=1)


def test_every_small_scenario_is_run_again_without_the_cache(project, server, numbered):
    sizes = {"fell": 30, "held": 10, "large": 201}
    scenarios = {name: {"cases": numbered(n), "system": name} for name, n in sizes.items()}
    project.suite([], server.target(), {"scenarios": scenarios} | NO_BREAK_TEST)
    project.accept()
    preview = project("gate", "--dry-run", "--json").json
    assert (preview["calls"], preview["confirmation_calls"], len(server.requests)) == (
        241,
        160,
        241,
    )
    is_broken = lambda r: r.body["messages"][0]["content"] == "fell" and int(r.prompt) < 3  # noqa: E731
    server.reply = lambda request: "no" if is_broken(request) else "yes"
    project("run", "--no-cache")
    server.requests.clear()
    project("gate", "--cache", code=1)
    assert len(server.requests) == 160


def test_recorded_outputs_cannot_confirm_a_drop(project, numbered):
    project.suite(
        [case | {"a": "yes", "b": "no" if n < 4 else "yes"} for n, case in enumerate(numbered(30))]
    )
    project.accept("-t", "replay:a")
    assert project("gate", "-t", "replay:b", "--json").json["verdict"] == "inconclusive"


def test_errors_in_the_second_look_are_not_a_pass(project, accepted):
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
    outcome = project("gate", "-j", 1, "--json", code=int(status == "regressed"))
    assert outcome.json["verdict"] == outcome.change(metric)["status"] == status
    assert "1 case will run 4 more times" in outcome.stderr
    assert "ann@example.com" not in outcome.text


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
