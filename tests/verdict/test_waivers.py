"""Against git:REF, the honest route is green and the dishonest ones are red."""

from xml.etree import ElementTree

import pytest

import seatrial

REASON = "Half the price"


def release(project, broken):
    project.app(f"return 'no' if int(text) < {broken} else 'yes'")


@pytest.fixture
def branch(project, numbered):
    """Commits main with these settings, and starts a branch. The result changes them."""

    def settle(cases=None, version=1, **gate):
        project.suite(cases or numbered(40), top={"gate": gate, "version": version})

    def start(*, accepted=True, **gate):
        project.git("init", "-b", "main")
        release(project, 0)
        settle(**gate)
        if accepted:
            project("run")
            project("accept", "--reason", "The first")
        project.commit()
        project.git("checkout", "-b", "change")
        return settle

    return start


def gate(project, *arguments, code):
    return project("gate", "--baseline", "git:main", "--json", *arguments, code=code)


def accept(project, *arguments):
    project("run")
    project("accept", "--reason", REASON, "--by", "Ada", *arguments)


@pytest.mark.parametrize(
    "loose",
    [
        {"rules": [{"metric": "accuracy", "tolerance": 0.5}], "breaks": "off"},
        {"rules": [{"metric": "accuracy", "scenario": "qa", "tolerance": 0.5}], "confirm": 0},
        {"alpha": 0.001, "margin": 0.9, "breaks": "off"},
    ],
)
def test_a_branch_cannot_loosen_the_gate(project, branch, loose):
    branch()(**loose)
    release(project, 9)
    project("gate")
    outcome = gate(project, code=1)
    assert "The stricter setting, that of git:main, applies." in outcome.json["warnings"][0]
    assert seatrial.compare("git:main", seatrial.run("seatrial.yaml")).exit_code == 1


def test_a_tolerance_holds_only_as_far_as_both_sides_allow(project, branch):
    def rules(tolerance):
        return {"breaks": "off", "rules": [{"metric": "accuracy", "tolerance": tolerance}]}

    settle = branch(**rules(0.3))
    release(project, 10)
    settle(**rules(0.9))
    assert gate(project, code=0).change("accuracy")["tolerance"] == 0.3
    settle(**rules(0.1))
    assert gate(project, code=1).json["warnings"] == []


def test_a_dropped_rule_and_a_lowered_must_pass_still_hold(project, branch, numbered):
    settle = branch(cases=numbered(40, must_pass=True), rules=[{"metric": "accuracy", "min": 1}])
    settle()
    release(project, 1)
    broken = gate(project, code=1).json["broken_rules"]
    assert [each["rule"] for each in broken] == ["min", "must_pass"]


def test_errors_cannot_be_let_through(project, branch):
    branch()(max_error_rate=0.5)
    project.app("seen[text] += 1\nreturn 'yes' if text != '3' or seen[text] > 3 else 1 / 0")
    gate(project, code=3)


def test_a_regression_that_was_accepted_with_a_reason_is_waived(project, branch):
    branch(waivers=True)
    release(project, 4)
    assert "--reason" in gate(project, code=1).stderr
    accept(project)
    outcome = gate(project, "--markdown", "c.md", "--junit", "j.xml", "--html", "p.html", code=0)
    assert outcome.json["verdict"] == "waived"
    assert outcome.json["waiver"] == {"reason": REASON, "by": "Ada"}
    assert len(outcome.json["breaks"]) == 4
    project("report", "--format", "card")
    page = project.read("p.html").partition("<body")[2]
    for text in (outcome.stderr, project.read("c.md"), project.read("seatrial-record.md"), page):
        top = text[: text.index("Given up") + 80]
        assert all(part in top for part in (REASON, "Ada", "1.000 to 0.900", "4 cases"))
        assert "toxic" not in top
    root = ElementTree.parse("j.xml").getroot()
    assert (root.get("failures"), root.get("errors")) == ("0", "0")
    assert REASON in root[0][0][0].get("message")
    release(project, 12)
    accept(project)
    assert seatrial.compare("git:main", seatrial.run("seatrial.yaml")).status == "waived"


def test_a_waiver_covers_only_what_was_accepted(project, branch):
    branch(waivers=True)
    release(project, 4)
    accept(project)
    release(project, 8)
    assert "own baseline it is regressed" in gate(project, code=1).json["warnings"][0]
    release(project, 4)
    project.accept()
    assert "has no reason" in gate(project, code=1).json["warnings"][0]


def test_accepted_cases_are_waived(project, branch):
    branch(waivers=True)
    release(project, 2)
    accept(project, "--case", "c0", "--case", "c1")
    assert gate(project, code=0).json["waiver"]["reason"] == REASON


def test_only_the_base_can_allow_waivers(project, branch):
    branch()(waivers=True)
    release(project, 4)
    accept(project)
    assert gate(project, code=1).json["waiver"] is None


def test_an_earlier_baseline_of_the_base_waives_nothing(project, branch):
    branch(waivers=True)
    project.git("checkout", "main")
    release(project, 4)
    accept(project)
    project.commit()
    project.git("branch", "behind")
    release(project, 0)
    project.accept()
    project.commit()
    project.git("checkout", "behind")
    gate(project, code=1)


def test_a_first_baseline(project, branch):
    branch(accepted=False, waivers=True)
    assert "--reason" in gate(project, code=3).json["problems"][0]
    accept(project)
    outcome = gate(project, code=0)
    assert (outcome.json["verdict"], outcome.json["problems"]) == ("waived", [])
    assert "is not committed in main" in outcome.json["warnings"][0]
    release(project, 8)
    gate(project, code=3)


def test_a_loosened_setting(project, branch):
    settle = branch(waivers=True, rules=[{"metric": "accuracy", "min": 0.99}])
    settle(waivers=True, rules=[{"metric": "accuracy", "min": 0.8}])
    release(project, 4)
    gate(project, code=1)
    project("accept", "--reason", REASON)
    assert "is now 0.8" in gate(project, code=0).json["warnings"][0]
    assert project("gate", "--json").json["warnings"] == []


@pytest.mark.parametrize(("accepted", "broken"), [(3, 4), (0, 4), (0, 15)])
def test_nobody_is_credited_with_a_loss_that_they_did_not_accept(project, branch, accepted, broken):
    settle = branch(waivers=True)
    release(project, accepted)
    accept(project)
    settle(waivers=True, breaks="off", confirm=0, rules=[{"metric": "accuracy", "tolerance": 0.9}])
    release(project, broken)
    assert "Not waived" in " ".join(gate(project, code=1).json["warnings"])


def test_only_a_part_that_is_worse_needs_a_reason(project, branch):
    branch(waivers=True)
    release(project, 3)
    accept(project)
    project("run")
    project("accept", "--case", "c9")
    assert gate(project, code=0).json["verdict"] == "waived"
    release(project, 4)
    project("run")
    assert "now fail: qa/c3" in project("accept", "--case", "c3").stdout
    gate(project, code=1)
