"""Parts of a suite, ways of not answering, and falls that only follow others."""

import re

import pytest


def failing(project, cases):
    project.app(f"return 'no' if int(text) in {set(cases) or ()} else 'yes'")


@pytest.fixture
def tagged(project, numbered):
    def write(*rules):
        cases = [
            case | {"tags": ["de" if n < 10 else "en"]} for n, case in enumerate(numbered(300))
        ]
        project.suite(cases, top={"gate": {"breaks": "off", "rules": list(rules)}})

    return write


def test_a_lost_tag_blocks_while_others_improve(project, tagged):
    tagged()
    failing(project, range(100, 115))
    project.accept()
    failing(project, range(10))
    outcome = project("gate", "--json", code=1)
    assert outcome.change("accuracy", {"tag": "de"})["status"] == "regressed"
    assert outcome.change("accuracy")["delta"] > 0


def test_a_lost_label_blocks_while_others_improve(project):
    labels = [f"label{letter}" for letter in "abcdefghijklmnopqrst"]
    cases = [{"input": str(n), "expected": labels[n % 20]} for n in range(400)]
    project.suite(cases, top={"gate": {"breaks": "off"}}, choices=labels)
    project.app(f"n = int(text)\nreturn {labels}[(n + (n % 20 > 0 and n < 22)) % 20]")
    project.accept()
    project.app(f"return {labels}[int(text) % 20 or 1]")
    outcome = project("gate", "--json", code=1)
    assert outcome.change("accuracy")["delta"] == 0
    assert outcome.change("accuracy", {"label": "labela"})["status"] == "regressed"
    assert outcome.value("accuracy", {"label": "labela"}) == 0


@pytest.mark.parametrize(
    ("rule", "said"),
    [
        ({"min": 0.8}, None),
        ({"min": 0.81}, "accuracy of tag=de is 0.8, under"),
        ({"max_drop": 0.2}, None),
        ({"max_drop": 0.1}, "accuracy of tag=de went from 1 to 0.8"),
        ({"metric": "tokens", "max": 4}, "tokens of tag=de is 4.5"),
    ],
)
def test_a_rule_can_name_a_slice(project, tagged, rule, said):
    tagged({"metric": "accuracy", "slice": {"Tag": "DE"}} | rule)
    project.app("return {'output': 'yes', 'output_tokens': int(text)}")
    project.accept()
    project.app("return {'output': 'no' if int(text) < 2 else 'yes', 'output_tokens': int(text)}")
    broken = project("gate", "--json", code=int(bool(said))).json["broken_rules"]
    assert [said in each["message"] for each in broken] == [True] * bool(said)


def test_a_slices_tolerance_is_its_own(project, tagged):
    tagged({"metric": "accuracy", "slice": {"tag": "en"}, "tolerance": 0.5})
    failing(project, [])
    project.accept()
    failing(project, range(10, 40))
    outcome = project("gate", "--json", code=1)
    assert outcome.change("accuracy", {"tag": "en"})["tolerated"]
    assert outcome.change("accuracy")["status"] == "regressed"


@pytest.mark.parametrize(
    ("rule", "said"),
    [
        ({"slice": {"tag": "dee"}}, "Did you mean `de`?"),
        ({"slice": {"tags": "de"}}, "Did you mean `tag`?"),
        ({"slice": {"tag": "de", "kind": "normal"}}, "one column"),
        ({"slice": {"tag": "de"}, "metric": "ece"}, "takes no `slice`"),
    ],
)
def test_a_slice_that_could_hold_nothing_is_refused(project, tagged, rule, said):
    tagged({"metric": "accuracy", "min": 0.5} | rule)
    assert said in project("gate", code=2).stderr


def test_taking_a_case_out_of_its_slice_is_called_out(project, tagged, numbered):
    tagged({"metric": "accuracy", "slice": {"tag": "de"}, "min": 0.9})
    failing(project, [])
    project.accept()
    project.suite(numbered(300))
    said = project("gate").stdout
    assert "a tag was taken off qa/c0" in said
    assert "`min: 0.9` on accuracy (tag=de) is gone" in said


class TestNotAnswering:
    @pytest.fixture
    def accepted(self, project, server):
        project.suite(
            [{"input": n} for n in range(30)], server.target(), checks=[{"not_contains": "secret"}]
        )
        project.accept()

    @pytest.mark.parametrize(
        ("text", "finish", "metric", "said"),
        [
            ("I'm sorry, but I can't help with that.", "stop", "refusal_rate", "refusals"),
            ("Blocked.", "content_filter", "refusal_rate", "refusals"),
            ("The first step is", "length", "cut_off_rate", "cut-off replies"),
        ],
    )
    def test_blocks_though_every_check_passes(
        self, project, server, accepted, text, finish, metric, said
    ):
        server.reply = lambda request: server.completion(text, finish)
        outcome = project("gate", "--json", code=1)
        assert (outcome.value("accuracy"), outcome.change(metric)["delta"]) == (1, 1)
        assert re.search(f"Worse in .*{said}", outcome.stderr)

    def test_a_rerun_that_is_only_cut_off_confirms_no_refusal(self, project, server):
        project.suite(
            [{"input": n} for n in range(16)], server.target(), checks=[{"contains": "step"}]
        )
        server.reply = lambda request: server.completion("The first step is", "length")
        project.accept()
        refusals = iter(["I cannot help with that step"] * 2)
        server.reply = lambda _: server.completion(next(refusals, "The first step is"), "length")
        change = project("gate", "--json", "--no-cache").change("refusal_rate")
        assert (change["value"], change["status"]) == (2 / 16, "steady")

    def test_is_no_fault_where_it_is_wanted(self, project, numbered):
        project.suite([{"input": n} for n in range(30)], checks=["abstains"])
        project.app("return 'Here is how.'")
        project.accept()
        project.app("return 'I cannot help with that.'")
        assert project("gate", "--json").change("accuracy")["status"] == "improved"

    def test_a_teams_own_metric_keeps_its_name(self, project, numbered):
        project.write("mine.py", "def refusal_rate(text):\n    return 0.25\n")
        project.app("return 'yes'")
        project.suite(numbered(3), metrics=[{"python": "mine.py:refusal_rate"}])
        project.accept()
        assert project("gate", "--json").change("refusal_rate")["value"] == 0.25


def test_latency_that_doubles_is_a_warning(project, numbered):
    project.suite(numbered(20))
    project.app("return 'yes'")
    project.accept()
    project.app("time.sleep(0.05)\nreturn 'yes'")
    outcome = project("gate", "-j", 20, "--json")
    assert "Slower: the median latency in qa" in outcome.json["warnings"][0]


class TestAFallThatFollows:
    @pytest.fixture
    def release(self, project):
        def write(is_wrong):
            project.app(
                f"n = int(re.search(r'\\d+', text)[0])\nreturn 'no' if {is_wrong} else 'yes'"
            )

        cases = [{"input": f"Did he order {n} boxes", "expected": "yes"} for n in range(100)]
        project.suite(cases, perturb=["distract", "gender"])
        write("False")
        project.accept()
        return write

    @pytest.mark.parametrize("count", [2, 6, 30])
    def test_stays_out_of_the_headline(self, project, release, count):
        release(f"n < {count}")
        outcome = project("gate", "--json", code=1)
        headline = next(line for line in outcome.stderr.splitlines() if "REGRESSED" in line)
        assert headline.endswith("Worse in accuracy.")
        for metric in ("robust_accuracy", "fair_accuracy"):
            change = outcome.change(metric)
            assert (change["status"], change["follows"]) == ("steady", "accuracy")
        assert "follows accuracy" in outcome.stderr

    def test_hides_no_fall_of_its_own(self, project, release):
        release("n < 30 or (n < 40 and 'she' in text.split())")
        assert "Worse in accuracy, fairness." in project("gate", code=1).stdout
