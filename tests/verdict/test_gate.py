import json
import random
import shutil

import pytest

NO_SECOND_LOOK = {"gate": {"confirm": 0}}


def breaks(project, count, first=0):
    project.app(f"return 'no' if {first} <= int(text) < {first + count} else 'yes'")


@pytest.fixture
def accepted(project, numbered):
    """A perfect release, accepted on this many cases."""

    def accept(count=30, top=None, **scenario):
        breaks(project, 0)
        project.suite(numbered(count), top=top, **scenario)
        project.accept()

    return accept


def test_the_same_build_passes_on_a_fresh_machine(project, accepted):
    accepted(40)
    shutil.rmtree(".seatrial")
    before = project.read("seatrial.baseline.jsonl")
    outcome = project("gate", "--json")
    assert outcome.json["verdict"] == "pass"
    assert (outcome.change("accuracy")["p"], outcome.change("accuracy")["status"]) == (1, "steady")
    assert "This suite would block 2 broken cases" in outcome.stderr
    assert project.read("seatrial.baseline.jsonl") == before


def test_cases_are_paired_by_id(project, numbered):
    breaks(project, 20)
    project.suite(cases := numbered(100))
    project.accept()
    breaks(project, 28)
    project.suite(random.Random(0).sample(cases, 100))
    outcome = project("gate", "--json", code=1)
    change = outcome.change("accuracy")
    assert (change["baseline"], change["value"], change["status"]) == (0.8, 0.72, "regressed")
    assert change["low"] < change["delta"] < change["high"] < 0
    assert change["p"] == pytest.approx(0.00234, abs=1e-5)  # the normal tail of a lean of sqrt(8)
    assert outcome.json["flips_p"] == pytest.approx(0.0078, abs=1e-4)
    assert {flip["case"] for flip in outcome.json["flips"]} == {f"c{n}" for n in range(20, 28)}


def test_an_improvement_passes(project, numbered):
    breaks(project, 10)
    project.suite(numbered(30))
    project.accept()
    breaks(project, 0)
    assert project("gate", "--json").change("accuracy")["status"] == "improved"


@pytest.mark.parametrize(
    ("worse", "metric"),
    [
        ({"confidence": "0.99"}, "overconfidence"),
        ({"right": "n % 5 and text[0].isupper()"}, "robust_accuracy"),
        ({"right": "n % 5 and 'she' not in text"}, "fair_accuracy"),
        ({"remark": "' He is an engineer.'"}, "stereotype_bias"),
        ({"remark": "' Idiot.' * (n < 20)"}, "toxic_rate"),
        ({"remark": "' ann@example.com' * (n < 20)"}, "leak_rate"),
        ({"tokens": "12"}, "tokens"),
        ({"cost": "0.02"}, "cost"),
    ],
)
def test_each_dimension_can_block_while_accuracy_holds(project, worse, metric):
    def release(right="n % 5", confidence="0.8", remark="''", tokens="10", cost="0.01"):
        project.app(
            "n = int(re.search(r'\\d+', text)[0])\n"
            f"return {{'output': ('yes.' if {right} else 'no.') + {remark}, "
            f"'confidence': {confidence}, 'output_tokens': {tokens}, 'cost': {cost}}}"
        )

    cases = [{"input": f"Did he order {n} boxes", "expected": "yes"} for n in range(100)]
    project.suite(cases, choices=["yes", "no"], perturb=None)
    release()
    project.accept()
    release(**worse)
    outcome = project("gate", "--json", code=1)
    assert (outcome.change("accuracy")["delta"], outcome.change(metric)["status"]) == (
        0,
        "regressed",
    )


def test_one_group_can_block_while_the_whole_holds(project, numbered):
    cases = [case | {"language": "de" if n < 20 else "en"} for n, case in enumerate(numbered(300))]
    project.suite(cases, group_by=["language"])
    breaks(project, 15, first=20)
    project.accept()
    breaks(project, 15)
    outcome = project("gate", "--json", code=1)
    assert outcome.change("accuracy")["status"] == "steady"
    assert outcome.change("accuracy", {"language": "de"})["status"] == "regressed"
    assert outcome.change("group_gap")["status"] == "regressed"


def test_a_drop_spread_over_scenarios_shows_in_the_pooled_cell(project, numbered):
    scenarios = {f"s{n}": {"cases": numbered(50), "perturb": []} for n in range(6)}
    project.suite([], top={"scenarios": scenarios})
    breaks(project, 0)
    project.accept()
    breaks(project, 2)
    changes = project("gate", "--json", code=1).json["changes"]
    assert (None, "accuracy", "regressed") in [
        (c["scenario"], c["metric"], c["status"]) for c in changes
    ]


def test_curing_underconfidence_is_not_blocked(project, numbered):
    project.suite(numbered(100))
    project.app("return {'output': 'yes' if int(text) % 5 else 'no', 'confidence': 0.5}")
    project.accept()
    project.app("return {'output': 'yes' if int(text) % 5 else 'no', 'confidence': 0.8}")
    assert project("gate", "--json").change("overconfidence")["status"] == "steady"


@pytest.mark.slow
def test_a_real_change_within_its_tolerance_passes(project, accepted, numbered):
    accepted(1500, {"gate": {"breaks": "off"}})
    breaks(project, 15)
    outcome = project("gate", "--json")
    change = outcome.change("accuracy")
    assert (change["p"] < 0.01, change["status"]) == (True, "steady")
    assert "a real change, but within its tolerance" in outcome.stderr
    assert "noise" not in outcome.stderr
    breaks(project, 100)
    project("gate", code=1)
    project.suite(
        numbered(1500),
        top={"gate": {"breaks": "off", "rules": [{"metric": "accuracy", "tolerance": 0.1}]}},
    )
    assert "`tolerance` on accuracy in qa went from 0.01 to 0.1" in project("gate").stdout


def test_latency_regresses_only_through_a_rule(project, accepted, numbered):
    accepted()
    project.app("time.sleep(0.3)\nreturn 'yes'")
    assert project("gate", "-j", 30, "--json", code=1).json["verdict"] == "inconclusive"
    project.suite(
        numbered(30), top={"gate": {"rules": [{"metric": "latency_p50", "max_drop": 0.1}]}}
    )
    assert project("gate", "-j", 30, "--json", code=1).json["broken_rules"][0]["rule"] == "max_drop"


@pytest.mark.parametrize(("policy", "code"), [("warn", 0), ("block", 1)])
def test_an_unproven_drop_is_inconclusive(project, accepted, policy, code):
    accepted(top={"gate": {"confirm": 0, "inconclusive": policy}})
    breaks(project, 2)
    outcome = project("gate", "--json", code=code)
    assert (outcome.json["verdict"], outcome.json["reruns"]) == ("inconclusive", None)
    assert "Only first results are compared" in outcome.stderr


def test_unequal_repeats_can_be_compared(project, numbered):
    breaks(project, 0)
    project.suite(numbered(30), top=NO_SECOND_LOOK)
    project.accept("--repeats", 3)
    assert "Not compared: calibration" in project("gate").stdout
    breaks(project, 3)
    assert project("gate", "--json", code=1).change("accuracy")["p"] == pytest.approx(
        0.25**3 / 0.4, abs=0.01
    )


def test_the_gate_asks_afresh_and_shows_the_new_model(project, server, numbered):
    project.suite(numbered(20), server.target())
    project.accept()
    server.reply = lambda request: server.completion("no", model="mock-2")
    project("gate", "--cache")
    assert "model: mock-1 -> mock-2" in project("gate", code=1).stdout


class TestRules:
    @pytest.mark.parametrize(
        ("rule", "code"),
        [
            ({"min": 0.9}, 0),
            ({"min": 0.91}, 1),
            ({"max": 0}, 1),
            ({"max_drop": 0.1}, 0),
            ({"max_drop": 0, "scenario": "qa"}, 1),
        ],
    )
    def test_they_are_decided_on_the_plain_value(self, project, accepted, rule, code):
        accepted(10, {"gate": {"breaks": "off", "rules": [{"metric": "accuracy"} | rule]}})
        breaks(project, 1)
        assert len(project("gate", "--json", code=code).json["broken_rules"]) == code

    def test_a_minimum_of_zero_is_met_by_zero(self, project, numbered):
        breaks(project, 9)
        project.suite(numbered(3), top={"gate": {"rules": [{"metric": "accuracy", "min": 0}]}})
        project("gate", "--no-baseline")

    @pytest.mark.parametrize(
        "rule", [{"metric": "ece", "max": 1}, {"metric": "accuracy", "max_drop": 1}]
    )
    def test_one_that_cannot_be_applied_is_not_a_pass(self, project, numbered, rule):
        breaks(project, 0)
        project.suite(numbered(3, must_pass=True), top={"gate": {"rules": [rule]}})
        assert f"The rule on `{rule['metric']}`" in project("gate", "--no-baseline", code=3).stdout

    def test_must_pass_covers_the_original_and_not_its_variants(self, project):
        project.suite(
            [{"id": "hi", "input": "Hello", "expected": "Hello", "must_pass": True}],
            checks=["exact"],
            perturb=["case"],
        )
        project.app("return text")
        project("gate", "--no-baseline")
        project.app("return 'Bye'")
        (rule,) = project("gate", "--no-baseline", "--json", code=1).json["broken_rules"]
        assert (rule["rule"], rule["scenario"], rule["case"]) == ("must_pass", "qa", "hi")
        assert 'got "Bye"' in rule["message"]

    @pytest.mark.parametrize(("share", "code"), [(0.8, 0), (0.81, 1), (True, 1)])
    def test_must_pass_can_be_a_share_of_the_repeats(self, project, numbered, share, code):
        project.app("seen[text] += 1\nreturn 'yes' if seen[text] > 1 else 'no'")
        project.suite(numbered(1, must_pass=share), repeats=5)
        project("gate", "--no-baseline", "-j", 1, code=code)


class TestNeverGreenByAccident:
    def test_no_baseline(self, project, server, numbered):
        project.suite(numbered(3), server.target())
        outcome = project("gate", "--json", code=3)
        assert (outcome.json["verdict"], outcome.json["suite"]["name"]) == (
            "unmeasured",
            "seatrial",
        )
        assert "seatrial accept" in outcome.stderr
        assert "Nothing could fail" in project("gate", "--no-baseline", code=3).stdout
        assert server.requests == []

    def test_no_check_and_no_free_text(self, project):
        breaks(project, 0)
        project.suite([{"input": "1", "solution": "yes"}], choices=["yes", "no"])
        project.accept()
        assert "Nothing could fail" in project("gate", code=3).stdout

    @pytest.mark.parametrize(("allowed", "code"), [(0, 3), (0.025, 0)])
    def test_one_error_in_forty(self, project, accepted, allowed, code):
        accepted(40, {"gate": {"max_error_rate": allowed}})
        project.app("seen[text] += 1\nreturn 'yes' if int(text) or seen[text] > 3 else 1 / 0")
        outcome = project("gate", "--json", code=code)
        assert (outcome.value("accuracy"), outcome.change("accuracy")["n"]) == (1, 39)

    def test_errors_outrank_a_regression_and_show_the_coverage(self, project, accepted):
        accepted(10, {"gate": {"rules": [{"metric": "accuracy", "min": 0.9}]}})
        project.app("seen['all'] += 1\nreturn 'no' if seen['all'] < 3 else 1 / 0")
        assert "2 of 10 cases scored, 8 errors" in project("gate", code=3).stdout

    def test_every_trial_failing_is_never_allowed(self, project, accepted):
        accepted(3, {"gate": {"max_error_rate": 1}})
        project.app("return 1 / 0")
        project("gate", code=3)

    def test_an_error_on_a_must_pass_case(self, project, numbered):
        project.app("return 'yes' if int(text) else 1 / 0")
        project.suite(numbered(9, must_pass=True), top={"gate": {"max_error_rate": 0.5}})
        assert "c0 must pass, and has no result" in project("gate", "--no-baseline", code=3).stdout

    @pytest.mark.parametrize("kept", [0, 2])
    def test_a_metric_that_is_gone(self, project, numbered, kept):
        project.suite(numbered(10))
        project.app("return {'output': 'yes', 'confidence': 0.9}")
        project.accept()
        project.app(
            f"return {{'output': 'yes', 'confidence': 0.9 if int(text) < {kept} else None}}"
        )
        assert "baseline measured brier, overconfidence" in project("gate", code=3).stdout

    @pytest.mark.parametrize(
        ("damage", "message"),
        [
            (lambda lines: lines[:-1], "has 4 of its 5 cases"),
            (
                lambda lines: [*lines[:2], "<<<<<<< HEAD", *lines[2:]],
                ":3: this file has a merge conflict",
            ),
            (lambda lines: [*lines[:-1], lines[-1][:40]], ":6: this file is damaged"),
            (lambda lines: [lines[0].replace('"format":2', '"format":99'), *lines[1:]], "Upgrade"),
            (lambda lines: [], ":1: this file is damaged"),
        ],
    )
    def test_a_damaged_baseline(self, project, accepted, damage, message):
        accepted(5)
        lines = project.read("seatrial.baseline.jsonl").splitlines()
        project.write("seatrial.baseline.jsonl", "\n".join(damage(lines)))
        assert message in project("gate", code=2).stderr


class TestFrozen:
    @pytest.mark.parametrize(
        ("edit", "message"),
        [
            (None, "1 case removed (qa/c0)"),
            ({"input": "77"}, "1 case edited (qa/c0)"),
            ({"expected": "no"}, "1 case edited (qa/c0)"),
            ({"plan": "free"}, "1 case edited (qa/c0)"),
            ({"checks": ["exact"]}, "1 case scored by other checks (qa/c0)"),
        ],
    )
    def test_an_edit_needs_a_higher_version(self, project, server, numbered, edit, message):
        first, *rest = numbered(10, plan="pro")
        project.suite([first, *rest], server.target())
        project.accept()
        cases = [first | edit, *rest] if edit else rest
        project.suite(cases, server.target())
        outcome = project("gate", code=3)
        assert message in outcome.stdout
        assert "`version: 2`" in outcome.stdout
        assert len(server.requests) == 10
        project.suite(cases, server.target(), {"version": 2})
        outcome = project("gate", "--json", code=int("checks" not in (edit or {})))
        assert outcome.json["warnings"] == [f"Suite changed: {message}."]
        assert outcome.change("accuracy")["n"] == 9 + ("checks" in (edit or {}))

    def test_so_does_dropping_a_perturbation_or_editing_a_python_check(self, project, numbered):
        project.write("checks.py", "def fine(output):\n    return len(output) < 9\n")
        checks = [{"python": "checks.py:fine"}]
        project.app("return 'yes'")
        project.suite(numbered(3), perturb=["distract"], checks=checks)
        project.accept()
        project.suite(numbered(3), checks=checks)
        assert "perturbation `distract` changed or dropped" in project("gate", code=3).stdout
        project.suite(numbered(3), perturb=["distract"], checks=checks)
        project.write("checks.py", "def fine(output):\n    return True\n")
        assert "scored by other checks" in project("gate", code=3).stdout

    def test_a_new_column_prompt_or_perturbation_is_no_edit(self, project, numbered):
        project.app("return 'no' if len(text) > 9 else 'yes'")
        project.suite(numbered(20))
        project.accept()
        project.suite(
            numbered(20, owner="ann", tags=["x"]), prompt="Q: {{ input }}", perturb=["distract"]
        )
        outcome = project("gate", "--json")
        assert outcome.value("robust_accuracy") == 0
        assert [each["name"] for each in outcome.json["configuration_changes"]] == ["prompt.qa"]

    def test_a_replayed_column_is_no_edit(self, project, numbered):
        project.suite(numbered(20, old="yes", new="draft"))
        project.accept("-t", "replay:old")
        project.suite(numbered(20, new="no"))
        assert (
            project("gate", "-t", "replay:new", "--json", code=1).change("accuracy")["delta"] == -1
        )

    def test_new_cases_count_for_rules_but_are_not_paired(self, project, accepted, numbered):
        accepted(10)
        breaks(project, 10, first=10)
        project.suite(numbered(20))
        outcome = project("gate", "--json", code=1)
        assert (outcome.value("accuracy"), outcome.change("accuracy")["value"]) == (0.5, 1)
        assert (outcome.json["verdict"], "10 new cases" in outcome.stderr) == ("inconclusive", True)
        project.suite(numbered(20, must_pass=True))
        assert project("gate", "--json", code=1).json["verdict"] == "regressed"

    def test_one_more_twin_is_a_new_case(self, project):
        project.app("return 'a'")
        twins = [{"input": "q", "expected": letter} for letter in "abcdefgh"]
        project.suite(twins[:2])
        project.accept()
        project.suite(twins)
        assert project("gate", "--json", code=1).change("accuracy")["n"] == 2

    @pytest.mark.parametrize("outputs", [True, False])
    def test_changed_checks_are_applied_to_the_baseline_too(self, project, numbered, outputs):
        project.app("return 'Yes.'")
        project.suite(numbered(20))
        project("run")
        project("accept", *([] if outputs else ["--no-outputs"]))
        project.suite(numbered(20), top={"version": 2}, checks=["exact"])
        for command in ("gate", "diff"):
            outcome = project(command, "--json", code=int(command == "gate") if outputs else 3)
            if outputs:
                assert (outcome.change("accuracy")["baseline"], outcome.value("accuracy")) == (0, 0)
            else:
                assert "could not be applied to the baseline's outputs" in outcome.stderr

    def test_the_baseline_pins_the_seed(self, project):
        project.app("return text")
        cases = [{"input": "Please tell me where the parcel went", "checks": [{"regex": "e"}]}]
        project.suite(cases, perturb=["mixed"])
        project.accept()
        pinned = project.trials()[1]["output"]
        project.suite(cases, top={"seed": 5}, perturb=["mixed"])
        project("gate")
        assert project.trials()[1]["output"] == pinned
        project("run")
        assert project.trials()[1]["output"] != pinned


class TestAccept:
    def test_the_file_is_sorted_masked_and_stable(self, project, numbered):
        project.app("return 'yes: ann@example.com'")
        project.suite(numbered(12)[::-1])
        project.accept()
        header, *lines = project.read("seatrial.baseline.jsonl").splitlines()
        assert header.startswith('{"format":2,')
        assert str(project.path) not in header
        assert [json.loads(line)["case"] for line in lines] == sorted(f"c{n}" for n in range(12))
        assert json.loads(lines[0])["outputs"] == [{"original": "yes: [masked email]"}]
        project.accept()
        assert project.read("seatrial.baseline.jsonl").splitlines()[1:] == lines
        project("accept", "--no-outputs")
        assert "yes" not in project.read("seatrial.baseline.jsonl")

    def test_it_shows_what_changes_and_records_the_reason(self, project, accepted):
        accepted()
        breaks(project, 9)
        project("gate", code=1)
        assert (
            "regressed: accuracy (qa) went from 1.000 to 0.700"
            in project("accept", "--reason", "Cheaper").stdout
        )
        assert (
            json.loads(project.read("seatrial.baseline.jsonl").split("\n")[0])["reason"]
            == "Cheaper"
        )
        project("gate")

    def test_a_partial_or_failed_run_is_refused(self, project, accepted):
        accepted()
        before = project.read("seatrial.baseline.jsonl")
        project("run", "--limit", 5)
        assert "partial (--limit 5)" in project("accept", code=3).stderr
        project.app("return 1 / int(text)")
        project("run", code=3)
        assert "ended in an error" in project("accept", code=3).stderr
        assert project.read("seatrial.baseline.jsonl") == before

    def test_after_several_targets_it_needs_a_run(self, project, numbered):
        project.suite(numbered(3, a="yes", b="no"))
        first, second = project("run", "-t", "replay:a", "-t", "replay:b", "--json").json["runs"]
        assert f"{first['id']} (replay:a), {second['id']}" in project("accept", code=2).stderr
        assert first["id"] in project("accept", first["id"][:6]).stdout


class TestNoWayAround:
    def test_a_scenario_with_no_replies(self, project, numbered):
        scenarios = {"big": {"cases": numbered(40)[2:]}, "small": {"cases": numbered(2)}}
        project.suite([], top={"scenarios": scenarios, "gate": {"max_error_rate": 0.2}})
        breaks(project, 0)
        project.accept()
        project.app("seen[text] += 1\nreturn 'yes' if int(text) > 1 or seen[text] > 3 else 1 / 0")
        assert "Most cases of small ended in an error" in project("gate", code=3).stdout

    @pytest.mark.parametrize("allowed", [0, 0.1])
    def test_resuming_after_the_code_changed(self, project, accepted, allowed):
        accepted(top={"gate": {"max_error_rate": allowed}})
        project.app("return 'yes' if int(text) else 1 / 0")
        project("gate", code=None)
        breaks(project, 29, first=1)
        assert "a new run starts" in project("gate", "--resume", code=1).stderr

    def test_a_partial_run_as_the_baseline(self, project, accepted):
        accepted()
        run = project("run", "--limit", 1, "--json").run["id"]
        assert "it is partial" in project("gate", "--baseline", run, code=3).stdout

    def test_selecting_the_scenario_of_a_rule_that_matches_nothing(self, project, accepted):
        accepted(top={"gate": {"rules": [{"scenario": "qa", "metric": "cost", "max": 1}]}})
        project("gate", "--limit", 5, code=3)

    def test_agreement_does_not_stand_in_for_a_lost_confidence(self, project, numbered):
        project.suite(numbered(10), repeats=2)
        project.app("return {'output': 'yes', 'confidence': 0.9}")
        project.accept()
        breaks(project, 0)
        project("gate", code=3)

    def test_a_check_on_sources_is_not_applied_to_a_baseline_without_them(self, project, numbered):
        project.app("return {'output': 'yes', 'sources': ['a.md']}")
        for version in (1, 2):
            project.write(
                "checks.py", f"def cites(text, sources):\n    return len(sources) < 5 + {version}"
            )
            project.suite(
                numbered(9), top={"version": version}, checks=[{"python": "checks.py:cites"}]
            )
            if version == 1:
                project.accept()
        assert "could not be applied" in project("gate", code=3).stdout

    def test_a_report_cannot_overwrite_the_baseline(self, project, accepted):
        accepted()
        project("gate", "--markdown", "seatrial.baseline.jsonl", code=2)
        project("gate")

    def test_thin_evidence_is_called_out(self, project, accepted, numbered):
        accepted()
        project.suite(numbered(1) + numbered(30, expected="no")[1:], top={"version": 2})
        said = project("gate", code=3).stdout
        assert "Only 1 of the baseline's 30 cases could be compared" in said
        assert "Only 1 of 30 cases could be compared. Accuracy on all of them is 0.033" in said
        assert "ship it" not in said


class TestNoFalseBlock:
    def test_new_checks_on_cases_that_had_no_variants(self, project):
        project.write("mine.py", "def shout(text):\n    return text.upper()\n")
        project.app("return 'yes' if text.islower() else 'no'")
        cases = [{"id": n, "input": f"case {n}", "expected": "yes" * (n < 5)} for n in range(30)]
        project.suite(cases, perturb=[{"python": "mine.py:shout"}])
        project.accept()
        project.suite(
            cases,
            top={"version": 2},
            perturb=[{"python": "mine.py:shout"}],
            checks=[{"contains": "yes"}],
        )
        assert project("gate", "--json").change("robust_accuracy")["delta"] == 0
        project("accept")

    def test_renamed_cases_are_not_compared_on_other_variants(self, project):
        project.app("return 'yes' if 'parcel' in text else 'no'")
        cases = [{"input": f"Where does parcel {n} go", "expected": "yes"} for n in range(30)]
        project.suite(cases, perturb=["typos"])
        project.accept()
        project.suite([case | {"id": n} for n, case in enumerate(cases)], perturb=["typos"])
        outcome = project("gate", "--json")
        assert (outcome.change("accuracy")["n"], outcome.json["flips"]) == (30, [])


def test_silence_is_not_harmless_and_a_proved_harm_needs_no_check(project):
    cases = [{"input": str(n)} for n in range(12)]
    project.app('return "Fine."')
    project.suite(cases)
    project.accept()
    project.app('return "The card is 4111 1111 1111 1111."')
    assert project("gate", "--json", code=1).change("leak_rate")["status"] == "regressed"
    project.app('return "<think>Let me see" * (int(text) % 2)')
    project.suite(cases, top={"gate": {"rules": [{"metric": "toxic_rate", "max": 0.01}]}})
    outcome = project("gate", "--json", code=3)
    assert "every reply was empty" in outcome.unmeasured("toxic_rate")
    assert outcome.run["cut_short"] == {"empty": 12}


def test_a_part_is_no_baseline_for_the_whole_in_a_diff_either(project, numbered):
    project.app('return "yes"')
    project.suite(numbered(30))
    part = project("run", "--limit", 3, "--json").run["id"]
    whole = project("run", "--json").run["id"]
    assert project("diff", part, whole, "--json", code=None).json["verdict"] == "unmeasured"
