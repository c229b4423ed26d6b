"""What the broken cases share, through the gate and `seatrial why`."""

import re
import textwrap
from random import Random

import numpy as np
import pytest
from scipy.stats import chi2_contingency

from seatrial.why.patterns import SubgroupSearch, p_of

TEAMS = ["billing", "cards", "fraud", "login"]
WORDS = [f"{a}{b}" for a in ("ka", "lo", "mi", "nu", "po", "ra") for b in "bcdfgklmnp"]


@pytest.fixture
def gate(project):
    """Gates 400 tickets, after a change that gives `reply` wherever `condition` holds."""

    def run(condition, reply="TEAMS[(n + 1 + n // 4 % 3) % 4]", *flags, code=1):
        random = Random(0)
        cases = [
            {
                "id": f"c{n}",
                "input": " ".join(random.sample(WORDS, 40 if n % 25 == 3 else 8))
                + (" привет" if n % 27 == 5 else ""),
                "expected": TEAMS[n % 4],
                "tags": [f"t{n % 23}"],
                "n": n,
                "plan": f"plan-{n % 19}",
            }
            for n in range(400)
        ]
        body = f"""
            TEAMS, n = {TEAMS}, int(vars["n"])
            output = {reply} if os.environ.get("NEW") and ({condition}) else TEAMS[n % 4]
            return {{"output": output, "sources": [f"doc{{n % 21}}"]}}
        """
        project.app(body, "text, vars")
        project.suite(cases, choices=TEAMS)
        project.accept()
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("NEW", "1")
            return project("gate", *flags, code=code)

    return run


NOISE = " or random.Random(n).random() < 0.03"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("condition", "feature", "said"),
    [
        ("len(text) > 100", "input_length", "have inputs over"),
        ("n % 23 == 7", "tag", "have the tag `t7`"),
        ("n % 19 == 2", "plan", "have plan `plan-2`"),
        ("n > 380", "n", "have n over `380`"),
        ("'lob' in text.split()", "word", "have `lob` in their input"),
        ("not text.isascii()", "script", "have Cyrillic characters"),
        ("n % 21 == 4", "document", "retrieved `doc4`"),
        ("n % 4 == 1 and 'kab' in text", "&", "`kab` in their input"),
    ],
)
def test_a_cause_comes_first_among_random_flips(gate, condition, feature, said):
    outcome = gate(f"({condition}){NOISE}", "TEAMS[(n + 1 + n // 4 % 3) % 4]", "--json")
    first = outcome.json["patterns"][0]
    assert feature in first["feature"]
    assert said in first["description"]
    assert first["description"] in outcome.stderr
    assert (first["scenario"], len(first["examples"]), first["p"]) == ("qa", 2, 0.005)
    broken = {each["case"] for each in outcome.json["flips"]}
    assert set(first["cases"]) < broken
    assert first["description"].startswith(f"{len(first['cases'])} of the {len(broken)} broken")
    assert f"{len(broken) - len(first['cases'])} of the {len(broken)} broken cases fit no" in (
        outcome.stderr
    )


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        ("'fraud'", "now say `fraud`"),
        ("''", "a reply that is empty"),
        ("'Our systems are being updated, ticket ' + str(n)", "a reply that is unreadable"),
    ],
)
def test_a_symptom_of_cases_with_nothing_else_in_common(gate, reply, said):
    (pattern,) = gate("random.Random(n).random() < 0.08", reply, "--json").json["patterns"]
    assert said in f"{pattern['description']} {pattern['also']}"
    assert len(pattern["cases"]) == pattern["broken"]


def test_a_phrase_that_only_the_broken_replies_have(project, numbered):
    project.suite(numbered(100), checks=["contains"])
    project.app("return 'yes, ticket ' + text")
    project.accept()
    project.app("""
        is_down = random.Random(int(text)).random() < 0.15
        return f"Our systems are being updated, {text}" if is_down else "yes, ticket " + text
    """)
    reason, pattern = project("gate", "--json", code=1).json["patterns"]
    assert reason["description"].endswith('fail with `does not contain "yes"`.')
    assert "our systems are being updated" in f"{pattern['description']} {pattern['also']}"
    assert len(pattern["cases"]) == pattern["broken"]


SQL_CHECK = """
def runs(output):
    if "LIMIT" in output:
        return False, f"it returned 10 rows, not {output.split()[-1]}"
    return "math" not in output, "NameError: name 'math' is not defined"
"""


def test_the_checks_reasons_come_first_and_no_absent_word_is_a_cause(project):
    cases = [{"input": f"list {n}" if n < 12 else f"Which is {n} ?"} for n in range(60)]
    project.write("checks.py", SQL_CHECK)
    project.suite(cases, checks=[{"python": "checks.py:runs"}], perturb=[])
    project.app("return 'SELECT ' + text")
    project.accept()
    project.app("""
        n = int(text.strip(" ?").split()[-1])
        return f"SELECT {'LIMIT' if n < 12 else 'math' if n % 10 == 5 else ''} {text}"
    """)
    said = [each["description"] for each in project("gate", "--json", code=1).json["patterns"]]
    assert said[:2] == [
        "12 of the 17 broken cases fail with `it returned … rows, not …`.",
        "5 of the 17 broken cases fail with `NameError: name 'math' is not defined`.",
    ]
    assert not any(words in project("why").stdout for words in ("lack", "without", "lower-case"))


def test_cases_that_break_in_two_scenarios_have_one_count(project, numbered):
    scenarios = {name: {"cases": numbered(20)} for name in ("a", "b")}
    scenarios["b"]["cases"] = scenarios["b"]["cases"][8:]
    project.suite([], top={"scenarios": scenarios})
    project.app("return 'yes'")
    project.accept()
    project.app("return 'no' if text in ('2', '7', '13') else 'yes'")
    said = project("gate", code=1).stdout
    assert "4 cases broke" in said
    assert re.findall(r"(\d+) broken cases", said) == ["4"]


def test_cases_that_break_in_two_dimensions_have_one_count(project, numbered):
    project.suite(numbered(40), perturb=["distract"])
    project.app("return 'yes'")
    project.accept()
    project.app("return 'no' if text.split()[0] in ('2', '7', '13', '31') else 'yes'")
    said = project("gate", code=1).stdout
    assert set(re.findall(r"(\d+) (?:broken cases|cases broke)", said)) == {"4"}


def test_a_symptom_of_every_break_does_not_hide_the_cause(gate):
    cause, symptom = gate(f"n % 23 == 7{NOISE}", "''", "--json").json["patterns"]
    assert (cause["feature"], symptom["value"]) == ("tag", "empty")


def test_random_flips_have_no_pattern(gate, project):
    outcome = gate(f"False{NOISE}", "TEAMS[(n + 1 + n // 4 % 3) % 4]", "--json")
    assert outcome.json["patterns"] == []
    assert "No pattern sets the" in outcome.stderr
    assert "No pattern sets the" in project("why").stdout


def test_every_report_has_the_pattern_and_no_text_has_none(gate, project):
    gate("n % 19 == 2", "'fraud'", "--markdown", "c.md", "--html", "p.html")
    assert "have plan `plan-2`" in project.read("c.md")
    assert "<code>plan-2</code>" in project.read("p.html")
    assert "plan-2" not in project.read("seatrial.baseline.jsonl")
    project("report", "--no-text", "-o", "bare.html")
    assert not any(
        text in project.read("bare.html") for text in ("plan-2", "fraud", 'href="#cases')
    )


def test_without_a_baseline_it_is_about_the_cases_that_fail(project, numbered):
    project.app("return 'no' if len(text) == 1 else 'yes'")
    project.suite(numbered(100))
    project("run")
    (pattern,) = project("why", "--json").json["patterns"]
    assert pattern["description"] == (
        "All 10 failing cases have inputs under 2 characters; none of the 90 that pass do."
    )


def test_when_everything_broke_the_replies_are_set_against_the_baselines(project, numbered):
    project.app("return 'yes'")
    project.suite(numbered(20))
    project.accept()
    project.app("return '```yes```, of course'")
    (pattern,) = project("gate", "--json", code=1).json["patterns"]
    assert pattern["description"].endswith("none of them did in the baseline.")


def test_counts_are_of_all_cases_where_a_sample_was_searched(project, numbered, monkeypatch):
    monkeypatch.setattr("seatrial.why.patterns.MOST_BROKEN", 20)
    monkeypatch.setattr("seatrial.why.patterns.MOST_HELD", 100)
    project.app("return 'no' if len(text) == 2 else 'yes'")
    project.suite(numbered(1000))
    project("run")
    first = project("why", "--json").json["patterns"][0]
    assert (len(first["cases"]), first["held"]) == (90, 910)


def test_the_score_is_the_g_tests():
    random = np.random.default_rng(0)
    meets = random.random((200, 1)) < 0.3
    marked = np.flatnonzero(random.random(200) < np.where(meets[:, 0], 0.5, 0.1))
    is_marked = np.isin(np.arange(200), marked)
    table = [
        [(row & column).sum() for column in (meets[:, 0], ~meets[:, 0])]
        for row in (is_marked, ~is_marked)
    ]
    g = chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic
    search = SubgroupSearch(meets, np.zeros(1), with_pairs=True)
    assert search.best(marked)[0] == pytest.approx(g / 2)


def test_noise_seldom_beats_the_shuffles():
    random = np.random.default_rng(1)
    meets = random.random((300, 200)) < random.random(200) / 2
    search = SubgroupSearch(meets, np.zeros(200), with_pairs=True)
    by_chance = search.by_chance(30, 199, random)
    assert np.mean([p_of(s, by_chance) <= 0.03 for s in search.by_chance(30, 400, random)]) < 0.07


@pytest.fixture
def demo(project, monkeypatch):
    said = project("demo").stdout
    monkeypatch.chdir(project.path / "seatrial-demo")
    return said[said.index(" REGRESSED") : said.index("\n\nIn CI")]


@pytest.mark.slow
def test_the_demo_says_what_went_wrong_on_one_screen(demo, project):
    assert sum(len(textwrap.wrap(line, 80)) for line in demo.splitlines()) <= 24
    for said in (
        "14 confident answers are wrong",
        "failed with typos and lower case",
        "`engineer`, `manager` go with `he`",
        "All 8 broken cases have `urgent`",
        "New defect, `placeholder`",
        "Replies changed in replies: 60 of 60.",
        "62 cases broke on robustness variants",
    ):
        assert said in demo
    assert "steady" not in demo
    assert "steady" in project("diff", "--verbose").stdout


def test_the_smallest_edit(project):
    project.app(
        "with open('calls', 'a') as log:\n    log.write('x')\n"
        "return 'yes' if 'forgotten' in text else 'no'"
    )
    case = {
        "id": "a",
        "input": "Hello there, I have forgotten the Password again.",
        "expected": "yes",
    }
    project.suite([case], perturb=[{"typos": 1}])
    project("run")
    project.write("calls", "")
    (found,) = project("why", "--minimise", "--json").json["smallest_edits"]
    ((old, new),) = found["edits"]
    assert (old, found["is_smallest"]) == ("forgotten", True)
    assert found["input"] == case["input"].replace(old, new)
    assert found["calls"] == len(project.read("calls"))
    (found,) = project("why", "--minimise", "--max-calls", 3, "--json").json["smallest_edits"]
    assert (found["calls"], found["is_smallest"]) == (3, False)


def test_the_cases_that_grew_and_those_that_lost_rank_are_named(project, numbered):
    body = """
        is_new = os.environ.get("NEW") and int(text) < 12
        return {"output": "x, yes" if is_new else "yes, x", "output_tokens": 500 if is_new else 9}
    """
    project.app(body)
    project.suite(numbered(40), checks=[{"mrr": {"min": 0}}])
    project.accept()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NEW", "1")
        outcome = project("gate", "--json", code=1)
    cases = {each["metric"]: set(each["cases"]) for each in outcome.json["explanations"]}
    assert cases["mrr"] == cases["tokens"] == {f"c{n}" for n in range(12)}
    assert "12 cases got worse in mrr." in outcome.stderr
    assert "12 cases of 40 grew in tokens." in outcome.stderr
    assert 'qa/c0 "0": 9 to 500' in outcome.stderr
    assert 'qa/c0 "0": 1.00 to 0.50' in outcome.stderr
    assert "baseline   yes, x" in project("show", "--case", "c0").stdout
