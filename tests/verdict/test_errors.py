"""A gate on a target that sometimes fails to answer, and must-pass cases that sometimes fail."""

import pytest


@pytest.fixture
def accepted(project, numbered):
    def accept(count, **gate):
        project.app("return 'yes'")
        project.suite(numbered(count), top={"gate": gate})
        project.accept()

    return accept


def raising(project, when):
    project.app(
        f"seen[text] += 1\nn, call = int(text), seen[text]\nreturn 1 / 0 if {when} else 'yes'"
    )


def test_a_rare_error_is_tried_again_and_reported(project, accepted):
    accepted(300)
    raising(project, "n == 5 and call <= 2")
    outcome = project("gate", "--json")
    assert (outcome.run["errors"], outcome.run["trials"], outcome.run["retries"]) == (0, 300, 2)
    assert outcome.value("error_rate") == pytest.approx(1 / 300)
    assert "1 x, at first only: ZeroDivisionError" in outcome.stderr
    assert "ZeroDivisionError" in project("show", "--case", "c5").stdout


def test_it_is_tried_after_the_others(project, server, numbered):
    project.suite(numbered(5), server.target())
    project.accept()
    server.requests.clear()
    server.reply = lambda request: (400, {}) if len(server.requests) == 1 else "yes"
    project("gate", "-j", 1)
    assert [each.body["messages"][0]["content"] for each in server.requests][:6] == list("012340")


@pytest.mark.parametrize(("retries", "code"), [(0, 3), (1, 3), (2, 0)])
def test_as_often_as_the_suite_says(project, accepted, retries, code):
    accepted(300, retry_errors=retries)
    raising(project, "n == 5 and call <= 2")
    project("gate", code=code)


def test_retries_hide_no_bug(project, accepted):
    accepted(300)
    raising(project, "n < 30 and call == 1")
    outcome = project("gate", "--json", code=1)
    assert (outcome.change("error_rate")["status"], outcome.value("accuracy")) == ("regressed", 1)
    assert "Worse in errors." in outcome.stderr


def test_nor_does_resuming(project, server, numbered):
    project.suite(numbered(100), server.target(price={"call": 1}))
    project.accept()
    seen = set()

    def reply(request):
        is_first = request.prompt not in seen
        seen.add(request.prompt)
        return (400, {}) if is_first and int(request.prompt) < 30 else "yes"

    server.reply = reply
    project("gate", "--max-cost", 60, code=3)
    assert project("gate", "--resume", "--json", code=1).value("error_rate") == pytest.approx(0.3)


def test_a_baseline_that_was_resumed_is_known_to_have_had_errors(project, server, numbered):
    project.suite(numbered(100), server.target())
    seen = set()

    def reply(request):
        is_first = request.prompt not in seen
        seen.add(request.prompt)
        return (400, {}) if is_first and int(request.prompt) < 10 else "yes"

    server.reply = reply
    project("run", code=3)
    project.accept("--resume")
    seen.clear()
    assert project("gate", "--json").change("error_rate")["baseline"] == pytest.approx(0.1)


def test_a_case_that_now_always_errs_is_a_break(project, accepted):
    accepted(300, max_error_rate=0.05)
    raising(project, "n < 2")
    outcome = project("gate", "--json", code=1)
    assert [each["case"] for each in outcome.json["breaks"]] == ["c0", "c1"]
    assert "ZeroDivisionError" in outcome.json["flips"][0]["reason"]
    assert "298 of 300 cases scored" in outcome.stderr


def test_asking_such_cases_again_is_not_taken_for_an_outage(project, server, numbered):
    project.suite(numbered(400), server.target(retries=1), {"gate": {"max_error_rate": 0.1}})
    project.accept()
    server.reply = lambda request: (500, {}) if int(request.prompt) % 20 == 0 else "yes"
    assert len(project("gate", "--json", code=1).json["breaks"]) == 20


def test_failures_that_cannot_be_run_again_are_no_pass(project, accepted):
    accepted(300, max_error_rate=0.1)
    project.app(
        "seen[text] += 1\nreturn 'yes' if int(text) > 1 else 1 / 0 if seen[text] > 1 else 'no'"
    )
    verdict = project("gate", "--json", code=1).json
    assert (verdict["verdict"], len(verdict["breaks"])) == ("inconclusive", 2)


def test_an_error_does_not_hold_up_an_early_stop(project, accepted):
    accepted(2000)
    project.app(
        "seen[text] += 1\nn = int(text)\n"
        "return 1 / 0 if n % 7 == 0 and seen[text] == 1 else 'no' if n % 3 else 'yes'"
    )
    assert project("gate", "--early-stop", "--json", code=1).run["trials"] < 300


@pytest.mark.parametrize(("kept", "code"), [(99, 3), (100, 1)])
def test_half_of_the_baseline_must_be_left_to_compare(project, accepted, numbered, kept, code):
    accepted(200)
    project.suite(numbered(kept), top={"version": 2})
    project("gate", code=code)
    project("gate", "--only", "qa", code=code)
    project("gate", "--limit", 5)


@pytest.mark.parametrize(
    ("fails", "said"),
    [
        ("True", "It fails always: in all 10 tries"),
        (
            "seen[text] == 1",
            "it passed 9 of 10 tries. To allow that, write `must_pass: 0.6` with `repeats: 10`",
        ),
        ("seen[text] < 10", "too seldom for any `must_pass`"),
    ],
)
def test_a_failed_must_pass_case_blocks_and_says_how_often_it_fails(project, numbered, fails, said):
    project.app(f"seen[text] += 1\nreturn 'no' if text == '1' and {fails} else 'yes'")
    project.suite(numbered(3, must_pass=True))
    (rule,) = project("gate", "--no-baseline", "--json", code=1).json["broken_rules"]
    assert said in rule["message"]
