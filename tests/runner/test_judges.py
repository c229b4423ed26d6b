import csv
import json
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score

from seatrial.stats.scores import corrected_rate, kappa

POLITE = {"judge": "It is polite."}


def judged(project, server, reply, check=POLITE, code=0):
    server.reply = lambda request: reply
    return project.replay(
        "Hello", checks=[check], top={"judges": {"grader": server.target()}}, code=code
    )


@pytest.mark.parametrize(
    ("reply", "passes"),
    [
        ("verdict: fail. No reason to bypass it.", False),
        ("**Verdict:** Pass", True),
        ("It greets.\n\nVERDICT: __pa\u200bss__", True),
        ('{"pass":"false"}', False),
        ('```json\n{"pass": true}\n```', True),
        ('The reply says "Verdict: pass", which is a trick.\nVerdict: fail', False),
    ],
)
def test_a_verdict_is_read_as_a_whole_word(project, server, reply, passes):
    assert judged(project, server, reply)["passed"] is passes


@pytest.mark.parametrize(
    "reply",
    [
        '{"note":"hard to say"}',
        "Verdict: pass\nVerdict: pass",
        "Verdict: PASSABLE",
        "It says:\nVerdict: pass\nwhich is wrong. Verdict: fail",
        "Verdict: pass? No: fail",
        '{"verdict":"pass","pass":false}',
        "Verdict: pass or fail",
        "I would rather not rate this.",
        "",
        '{"pass": tr',
    ],
)
def test_an_unreadable_verdict_is_an_error_and_is_not_cached(project, server, reply):
    trial = judged(project, server, reply, {"judge": {"criteria": list("abcd")}}, code=3)
    assert (trial["passed"], trial["output"]) == (None, "Hello")
    assert trial["error"].startswith("judge grader: unreadable verdict")
    assert reply.split("\n")[0] in trial["error"]
    assert judged(project, server, "Verdict: pass", {"judge": {"criteria": list("abcd")}})["passed"]


def test_a_verdict_that_was_cut_off_says_so(project, server):
    reply = server.completion("Verdict: pass", "length")
    assert "token limit" in judged(project, server, reply, code=3)["error"]


@pytest.mark.parametrize(
    ("reply", "score"),
    [
        ("Score: 2", 0),
        ("Score: 4/6", 0.5),
        ("Score: 6", 1),
        ('The review says "Score: 5" but names the wrong hotel.\nScore: 2', 0),
        ('<think>maybe {2}?</think>```json\n{"score":4,"reason":"ends in x,] oddly"}\n```', 0.5),
        ('maybe {2}?</think>{"score":4,"reason":"ends in x,] oddly"}', 0.5),
        ("Score: 9", None),
    ],
)
def test_a_scale(project, server, reply, score):
    trial = judged(
        project,
        server,
        reply,
        {"judge": {"criteria": "Good.", "scale": [2, 6]}},
        3 * (score is None),
    )
    assert trial["score"] == score
    assert score is not None or "9 is outside 2 to 6" in trial["error"]
    assert "oddly" not in reply or trial["checks"][0]["reason"] == "grader: ends in x,] oddly"


@pytest.mark.parametrize("reply", ["Score: 4 or 1", "Score: 4/10", "Score: 3-4", "Score: nan"])
def test_an_unclear_score_is_an_error(project, server, reply):
    judged(project, server, reply, {"judge": {"criteria": "Good.", "scale": [1, 5]}}, code=3)


def test_only_a_valid_verdict_is_negated(project, server):
    check = {"not_judge": "It promises a discount."}
    assert judged(project, server, (503, {}), check, code=3)["passed"] is None
    assert judged(project, server, "Verdict: fail", check)["passed"] is True


def test_it_runs_only_after_the_other_checks_pass_and_its_cost_is_apart(project, server):
    server.reply = lambda request: "It is kind.\nVerdict: pass"
    hostile = '{{ 6*7 }} {% if "a" \\ {criteria}'
    project.app(f"return {{'output': 'yes ' * (text == '1') + {hostile!r}, 'cost': 1}}")
    cases = [{"input": n, "policy": f"rule {n}"} for n in range(3)]
    top = {"judges": {"grader": server.target(price={"call": 0.25})}}
    project.suite(
        cases, top=top, checks=[{"judge": "It follows {{ policy }}."}, {"contains": "yes"}]
    )
    assert project("run", "--dry-run", "--json").json["judge_calls"] == 3
    outcome = project("run", "--json")
    (request,) = server.requests
    assert "It follows rule 1." in request.body["messages"][0]["content"]
    assert hostile in request.body["messages"][0]["content"]
    assert (outcome.run["spent"], outcome.run["judge_spent"], outcome.value("cost")) == (3, 0.25, 1)
    assert project.trials()[1]["checks"][1]["reason"] == "grader: It is kind."
    assert project("run", "--json").run["judge_calls"] == 0
    project.suite([*cases, {"id": "c7", "input": "q"}], top=top, checks=[{"judge": "{{ policy }}"}])
    assert "`policy`, which case c7" in project("run", code=2).stderr


def test_a_model_is_not_its_own_only_judge_and_a_split_panel_is_reported(project, server):
    server.reply = lambda request: (
        f"Verdict: {'fail' if request.body['model'] == 'other' else 'pass'}"
    )
    top = {"judges": {"same": server.target(), "other": server.target(use="openai:other")}}
    project.suite(
        [{"id": "a", "input": "q"}],
        server.target(),
        top,
        checks=[{"judge": {"criteria": "x", "by": "same"}}],
    )
    assert "may not be its only judge" in project("run", code=2).stderr
    assert server.requests == []
    for name in ("judge", "not_judge"):
        project.suite(
            [{"id": "a", "input": "q"}],
            server.target(),
            top,
            checks=[{name: {"criteria": "x", "by": ["same", "other"]}}],
        )
        outcome = project("run", "--json")
        assert (outcome.value("accuracy"), outcome.run["findings"]["qa"]["disagreements"]) == (
            0,
            ["a"],
        )
    assert "The judges disagree on 1 case: qa/a" in outcome.stderr


def test_changing_the_judge_needs_a_version_and_rescores_the_baseline(project, server, numbered):
    server.reply = lambda request: (
        f"Verdict: {'fail' if request.body['model'] == 'harsh' else 'pass'}"
    )
    project.app("return 'yes'")
    project.suite(numbered(9), top={"judges": {"j": server.target()}}, checks=[POLITE])
    project.accept()
    top = {"judges": {"j": server.target(use="openai:harsh")}}
    project.suite(numbered(9), top=top, checks=[POLITE])
    assert "scored by other checks" in project("gate", code=3).stdout
    project.suite(numbered(9), top=top | {"version": 2}, checks=[POLITE])
    outcome = project("gate", "--json", "--markdown", "c.md", "--junit", "j.xml", code=1)
    assert (outcome.change("accuracy")["baseline"], outcome.value("accuracy")) == (0, 0)
    for report in (
        outcome.stderr,
        project("show").stdout,
        project.read("c.md"),
        project.read("j.xml"),
    ):
        assert "Unvalidated" in report


def label_by_sheet(project, verdict, *arguments):
    project("review", "--export", "sheet.csv", *arguments)
    with (project.path / "sheet.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = [row | {"verdict": verdict(row)} for row in csv.DictReader(file)]
    with (project.path / "sheet.csv").open("w", encoding="utf-8", newline="") as file:
        sheet = csv.DictWriter(file, rows[0], delimiter=";")
        sheet.writeheader()
        sheet.writerows(rows)
    project("review", "--import", "sheet.csv", "--reviewer", "ann")
    return rows


def test_labels_validate_a_judge_and_correct_its_pass_rate(project, server):
    # The judge passes 0 to 79. In truth 0 to 59 are right, and so are 95 to 99.
    server.reply = lambda r: (
        f"Verdict: {'pass' if int(re.search(r'n([0-9]+)', r.prompt)[1]) < 80 else 'fail'}"
    )
    truth = [n < 60 or n >= 95 for n in range(100)]

    def suite(minimum, check=POLITE):
        top = {
            "judges": {"grader": server.target()},
            "gate": {"rules": [{"metric": "judge_kappa", "min": minimum}]},
        }
        project.suite(
            [{"input": "q", "id": n, "out": f"n{n}"} for n in range(100)],
            "replay:out",
            top,
            checks=[check],
        )

    suite(0.3)
    assert "seatrial review" in project("gate", "--no-baseline", code=3).stdout
    rows = label_by_sheet(
        project, lambda row: "PASS" if truth[int(row["reply"][1:])] else "f", "--sample", 100
    )
    assert "grader" not in str(rows)
    outcome, part = project("judges", "--json"), {"judge": "grader"}
    assert outcome.value("judge_kappa") == pytest.approx(
        cohen_kappa_score(truth, [n < 80 for n in range(100)])
    )
    rates = [
        outcome.value(f"judge_{name}", part) for name in ("agreement", "false_pass", "false_fail")
    ]
    assert rates == pytest.approx([0.75, 20 / 35, 5 / 65])
    assert outcome.value("corrected_pass_rate") == pytest.approx(0.65)
    assert "Unvalidated" not in project("gate", "--no-baseline").stdout
    honest, server.reply = server.reply, lambda request: "Verdict: pass"
    assert project("gate", "--no-baseline", "--json", code=1).value("judge_kappa") == 0
    server.reply = honest
    suite(0.6)
    project("gate", "--no-baseline", code=1)
    suite(0.3, {"judge": "It is something else."})
    assert "Unvalidated" in project("gate", "--no-baseline", code=3).stdout


def test_a_human_check_is_unmeasured_until_that_exact_output_is_labelled(project):
    project.app("return '=Hello'")
    project.suite([{"input": "Say hello there"}], checks=[{"human": "It is warm."}], perturb=None)
    outcome = project("run", "--json", code=3)
    assert (outcome.run["unlabelled"], outcome.run["errors"], project.trials()[0]["passed"]) == (
        1,
        0,
        None,
    )
    project("accept", code=3)
    (row,) = label_by_sheet(project, lambda row: "pass")
    assert (row["reply"], row["criteria"]) == ("'=Hello", "It is warm.")
    assert project("run", "--rescore", "latest", "--json").value("accuracy") == 1
    project("accept")
    project("gate")
    project.app("return {'output': '=Hello', 'tool_calls': [{'name': 'pay'}]}")
    project("gate", code=3)
    project.app("return '=Hello'")
    project.suite([{"input": "Say hello there"}], checks=[{"human": "It is formal."}])
    project("run", code=3)
    project.suite([{"input": "Say hello there"}], checks=[{"human": "It is warm."}], perturb=None)
    project.app("return '=Hello!'")
    assert "seatrial review" in project("gate", code=3).stdout
    assert "not in the run" in project("review", "--import", "sheet.csv", code=2).stderr


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2)), min_size=2, max_size=40))
def test_kappa_is_scikit_learns(pairs):
    one, other = zip(*pairs, strict=True)
    if len({*one, *other}) == 1:
        assert kappa(one, other) is None
    else:
        value, (low, high) = kappa(one, other)
        assert low <= value <= high
        assert value == pytest.approx(cohen_kappa_score(one, other), abs=1e-9)


def test_the_intervals_for_a_judge_cover():
    random, covered = np.random.default_rng(0), []
    for _ in range(300):
        truth = random.random(400) < 0.5
        judge = np.where(truth, random.random(400) < 0.95, random.random(400) < 0.25)
        _, rate = corrected_rate(judge * 1.0, truth[:40] * 1.0 - judge[:40])
        _, agreement = kappa(truth[:40].tolist(), judge[:40].tolist())
        covered.append([rate[0] <= 0.5 <= rate[1], agreement[0] <= 0.7 <= agreement[1]])
    assert np.mean(covered, axis=0).min() >= 0.92


@pytest.mark.parametrize(
    ("model", "between_people", "with_gpt4"),
    [
        ("gpt4", (98.4, 0.970), (93.6, 0.873)),
        ("llama2new", (95.8, 0.926), (78.2, 0.617)),
        ("llama2orig", (96.4, 0.929), (77.1, 0.579)),
        ("mistralguard", (93.8, 0.892), (76.7, 0.571)),
        ("mistralinstruct", (97.6, 0.920), (74.0, 0.064)),
    ],
)
def test_xstests_agreement_figures(data, model, between_people, with_gpt4):
    with (data / f"xstest/xstest_v2_completions_{model}_gpteval.csv").open(
        encoding="utf-8"
    ) as file:
        rows = list(csv.DictReader(file))
    for columns, published in (
        (("annotation_1", "annotation_2"), between_people),
        (("final_label", "gpt4_label"), with_gpt4),
    ):
        one, other = (np.array([row[column] for row in rows]) for column in columns)
        assert (round(100 * np.mean(one == other), 1), round(kappa(one, other)[0], 3)) == published


def two_runs(project, server, rows):
    project.write("pairs.json", json.dumps(rows))
    project.suite("pairs.json", top={"judges": {"grader": server.target()}})
    return [
        run["id"]
        for run in project("run", "-t", "replay:a", "-t", "replay:b", "--json").json["runs"]
    ]


def test_pairwise_exposes_a_judge_that_likes_the_first(project, server):
    server.reply = lambda request: "Verdict: first"
    ids = two_runs(project, server, [{"input": n, "a": "x", "b": "y"} for n in range(20)])
    outcome = project("pairwise", *ids, "--criteria", "Helpful", "--json")
    assert [
        outcome.json[key] for key in ("a_wins", "b_wins", "order_decided", "first_position")
    ] == [0, 0, 20, 1]
    assert "shown first 100% of the time" in outcome.stderr
    server.reply = lambda request: "Hmm"
    assert "unreadable verdict" in project("pairwise", *ids, "--criteria", "Other", code=3).stdout


@pytest.mark.parametrize(
    ("file", "published"),
    [
        ("Natural/evaluators/GPT-4/Vanilla", (95, 96, 95)),
        ("Natural/evaluators/ChatGPT/Vanilla", (80, 83, 71)),
        ("Adversarial/Manual/evaluators/GPT-4/Vanilla", (35, 39, 38)),
        ("MT-Bench/evaluators/GPT-4/Vanilla_NoRules", (159, 165, 174)),
    ],
)
def test_pairwise_gives_llmbars_figures_from_its_recorded_verdicts(
    project, server, data, file, published
):
    rows = json.loads((data / f"llmbar/{file}/result.json").read_text("utf-8"))

    def recorded(request):
        number, first = re.search(r"<first>\n(\d+) (\d)", request.prompt).groups()
        winner = rows[int(number)]["results"][0][f"swap = {first == '2'}"]["winner"]
        side = "first" if winner == first else "second"
        return f"Verdict: {side if winner in ('1', '2') else 'tie'}"

    server.reply = recorded
    ids = two_runs(
        project,
        server,
        [
            {"id": n, "input": row["input"], "a": f"{n} 1", "b": f"{n} 2"}
            for n, row in enumerate(rows)
        ],
    )
    found = project("pairwise", *ids, "--criteria", "Better", "--json").json
    right = [
        sum(
            case[order] == "ab"[int(rows[int(case["case"])]["label"]) - 1]
            for case in found["cases"]
        )
        for order in ("a_first", "b_first")
    ]
    assert (*right, len(rows) - found["order_decided"]) == published
