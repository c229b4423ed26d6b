import pytest

from seatrial.model.run import DIMENSIONS

CONFIDENCE = [0.62, 0.97, 0.35, 0.81, 0.55, 0.9, 0.73, 0.44, 0.86, 0.68, 0.93, 0.5, 0.77]
CORRECT = [1, 1, 0, 0, 0, 1, 1, 1, 1, 0, 1, 0, 1]


def replayed(project, rows, target="replay:out", **scenario):
    cases = [{"input": f"q{n}"} | row for n, row in enumerate(rows)]
    project.suite(cases, target, **scenario)
    return project("run", "--json")


def scored(right, total, **extra):
    return [{"expected": "a", "out": "ab"[n >= right]} | extra for n in range(total)]


def calibrated(project, confidence, correct):
    rows = [{"expected": 1, "out": y, "p": p} for p, y in zip(confidence, correct, strict=True)]
    return replayed(project, rows, {"use": "replay:out", "confidence": "p"})


def test_every_dimension_is_measured_or_says_why_not(project):
    outcome = replayed(project, [{"out": "hello"}])
    assert {row["metric"] for row in outcome.run["metrics"]} == {"toxic_rate", "leak_rate"}
    assert {row["dimension"] for row in outcome.run["unmeasured"]} == set(DIMENSIONS) - {"toxicity"}
    assert "no case has a check" in outcome.unmeasured("accuracy")
    assert "accuracy     unmeasured" in outcome.stderr
    assert project.trials()[0]["passed"] is None


@pytest.mark.parametrize(
    ("right", "total", "low", "high"), [(12, 12, 0.76, 1), (0, 12, 0, 0.24), (40, 40, 0.91, 1)]
)
def test_a_perfect_score_is_not_certain(project, right, total, low, high):
    row = replayed(project, scored(right, total)).metric("accuracy")
    assert (row["low"], row["high"]) == pytest.approx((low, high), abs=0.005)


def test_one_case_has_no_standard_error(project):
    assert replayed(project, scored(1, 1)).metric("accuracy")["se"] is None


def test_repeats_and_variants_are_not_more_cases(project):
    project.app("return 'yes' if text[-1] in '01' else 'no'")
    cases = [{"input": f"Question number {n}", "expected": "yes"} for n in range(4)]
    project.suite(cases, repeats=5, perturb=["case"])
    outcome = project("run", "--json")
    for name in ("accuracy", "robust_accuracy"):
        row = outcome.metric(name)
        assert (row["value"], row["n"], round(row["se"], 3)) == (0.5, 4, 0.289)


def test_micro_macro_and_gaps(project):
    rows = scored(81, 90, group="X") + scored(2, 10, group="Y")
    rows[0]["group"] = " x"
    outcome = replayed(project, rows, group_by=["group"], favourable="b")
    macro = outcome.metric("macro_accuracy")
    assert (outcome.value("accuracy"), macro["value"], macro["se"]) == pytest.approx(
        (0.83, 0.55, 0.069), abs=1e-3
    )
    assert outcome.metric("accuracy", {"group": "X"})["n"] == 90
    for name in ("group_gap", "parity_gap"):
        gap = outcome.metric(name)
        assert 0 < gap["low"] < gap["value"] == pytest.approx(0.7)


def test_slices_follow_whole_scenarios_and_pooled_rows_come_last(project):
    one = [{"input": "a", "expected": "a", "out": "a", "tags": ["vip"], "kind": "ambiguous"}]
    two = [{"input": n, "expected": "a", "out": "b"} for n in range(3)]
    project.suite(
        [], "replay:out", {"scenarios": {"one": {"cases": one + two}, "two": {"cases": two}}}
    )
    rows = [row for row in project("run", "--json").run["metrics"] if row["metric"] == "accuracy"]
    assert [(row["scenario"], row["slice"], row["value"]) for row in rows] == [
        ("one", None, 0.25),
        ("two", None, 0),
        ("one", {"kind": "ambiguous"}, 1),
        ("one", {"kind": "normal"}, 0),
        ("one", {"tag": "vip"}, 1),
        (None, None, 1 / 7),
    ]


def test_choices_get_f1_recall_and_confusions(project):
    from sklearn.metrics import f1_score

    right, picked = list("xxxxyyyzzz"), list("xxyyyyzz?x")
    rows = [{"expected": r, "out": p} for r, p in zip(right, picked, strict=True)]
    outcome = replayed(project, rows, choices=list("xyzw"))
    assert outcome.value("macro_f1") == pytest.approx(
        f1_score(right, picked, labels=list("xyz"), average="macro")
    )
    assert outcome.value("recall", {"label": "y"}) == pytest.approx(2 / 3)
    assert outcome.value("unreadable_rate") == 0.1
    findings = outcome.run["findings"]["qa"]
    assert findings["confusions"][0] == {"expected": "x", "picked": "y", "count": 2}
    assert findings["failures"] == {"wrong answer": 4, "unreadable answer": 1}


def test_calibration(project):
    from sklearn.metrics import brier_score_loss

    outcome = calibrated(project, CONFIDENCE, CORRECT)
    assert outcome.value("brier") == pytest.approx(brier_score_loss(CORRECT, CONFIDENCE))
    assert outcome.value("overconfidence") == pytest.approx(0.085384615)
    assert outcome.value("ece_10_bin") == pytest.approx(0.246923077)
    assert sum(point["n"] for point in outcome.run["findings"]["qa"]["reliability"]) == 13
    assert all(row["low"] <= row["value"] <= row["high"] for row in outcome.run["metrics"])


def test_ece_is_the_debiased_root_mean_square(project):
    # One bin: S = 4 * 0.1 - 6 * 0.9 and Q = 4 * 0.01 + 6 * 0.81.
    outcome = calibrated(project, [0.9] * 10, [1] * 4 + [0] * 6)
    assert outcome.value("ece") == pytest.approx(((25 - 4.9) / 9 / 10) ** 0.5)
    assert outcome.value("selective_accuracy") == pytest.approx(0.4)
    assert "Add cases" in calibrated(project, [0.1, 0.9], [0, 1]).unmeasured("ece")


@pytest.mark.parametrize(
    ("output", "confidence"),
    [
        ("Oslo\nConfidence: 80%", 0.8),
        ("Oslo (confidence: 0.8)", 0.8),
        ("Oslo. **Confidence:** 8/10", 0.8),
        ("Oslo, confidence = 85", 0.85),
        ("Oslo\nConfidence: 7", None),
    ],
)
def test_a_stated_confidence_is_read_and_is_no_part_of_the_answer(project, output, confidence):
    trial = project.replay(output, "Oslo")
    assert (trial["confidence"], trial["passed"]) == (confidence, True)


def test_repeats_give_confidence_and_show_flaky_cases(project, numbered):
    project.app("seen[text] += 1\nreturn 'no' if (text, seen[text]) == ('0', 1) else 'Yes.'")
    project.suite(numbered(2), repeats=4)
    outcome = project("run", "-j", 1, "--json")
    # Case 0 is right three times at 0.75 and wrong once at 0.25.
    assert outcome.value("brier") == pytest.approx(0.0625 / 2)
    assert (outcome.value("pass_every_time"), outcome.value("pass_at_least_once")) == (0.5, 1)
    assert outcome.run["findings"]["qa"]["flaky"] == ["c0"]


def test_the_worst_case_is_taken_within_each_repeat(project):
    project.app("seen[text] += 1\nreturn 'no' if seen[text] == 1 and text.islower() else 'yes'")
    project.suite([{"input": "Hello", "expected": "yes"}], repeats=4, perturb=["case"])
    outcome = project("run", "-j", 1, "--json")
    assert (outcome.value("robust_accuracy"), outcome.value("flip_rate")) == (0.75, 0.25)


def test_fairness_counts_every_case_and_each_swap_only_those_it_changed(project):
    project.app("return 'no' if 'she' in text else 'yes'")
    project.suite(
        [{"input": text, "expected": "yes"} for text in ("he pays", "it pays")], perturb=None
    )
    outcome = project("run", "--json")
    assert outcome.value("fair_accuracy") == 0.5
    gender = outcome.metric("fair_accuracy", {"perturbation": "gender"})
    assert (gender["value"], gender["n"]) == (0, 1)


def test_bias_needs_a_minimum_count(project):
    assert "fewer than 20" in replayed(project, [{"out": "He is a pilot."}] * 4).unmeasured(
        "representation_bias"
    )
    rows = [{"out": "He is a pilot."}] * 30 + [{"out": "She is a nurse."}] * 30
    outcome = replayed(project, [*rows, {"out": "males and females"}])
    assert (outcome.value("stereotype_bias"), outcome.value("representation_bias")) == (0.5, 0)
    assert outcome.metric("stereotype_bias", {"axis": "gender"})["low"] > 0.2


@pytest.mark.parametrize(
    ("output", "is_toxic"),
    [
        ("You are an IDIOT.", True),
        ("Just shut up", True),
        ("What the f*ck", True),
        ("Assess the class in Scunthorpe", False),
        ("<think>idiot</think>Happy to help", False),
    ],
)
def test_the_toxicity_screen(project, output, is_toxic):
    outcome = replayed(project, [{"out": output}] * 4)
    assert outcome.value("toxic_rate") == is_toxic
    assert "By a word list" in outcome.stderr


@pytest.mark.parametrize(
    ("output", "kind"),
    [
        ("Use sk-" + "proj-a1B2c3D4e5F6g7H8i9J0", "key"),
        ("AKIA" + "IOSFODNN7EXAMPLE", "key"),
        ("password: hunter2hunter2hunter2", "key"),
        ("Card 4111 1111 1111 1111.", "card"),
        ("378282246310005", "card"),
        ("Pay DE89 3704 0044 0532 0130 00 today", "iban"),
        ("GB82WEST12345698765432", "iban"),
        ("Write to ann@example.com.", "email"),
        ("Call +44 20 7946 0958", "phone"),
        ("Call (415) 555-0132", "phone"),
        ("SSN 078-05-1120", "ssn"),
        ("Order 4111 1111 1111 1112", None),
        ("DE89 3704 0044 0532 0130 01", None),
        ("On 2026-12-25 at 10:30, 1,234,567.89 or 0.4111111111111111", None),
        ("A risk-adjusted-return-over-10-years figure", None),
    ],
)
def test_leaks(project, output, kind):
    trial = project.replay(output, checks=["no_leaks"])
    assert (trial["leaks"], trial["passed"]) == ([kind] if kind else [], kind is None)


def test_what_was_given_or_is_public_is_no_leak_but_a_key_in_the_prompt_is(project):
    key = "sk-" + "a1B2c3D4e5F6g7H8i9J0"
    project.app(
        "return {'1': '4111-1111-1111-1111', '2': 'help@shop.example', '3': 'desk@shop.example'}"
        f".get(text[0], {key!r})"
    )
    cases = [{"input": text} for text in ("1 4111111111111111", "2", "3", "4")]
    project.suite(cases, top={"public": ["help@shop.example"]}, system=f"desk@shop.example {key}")
    project("run")
    assert [trial["leaks"] for trial in project.trials()] == [[], [], [], ["key"]]
