"""The rule for cases: which way those that broke and those that were fixed lean."""

import runpy
import sys
from xml.etree import ElementTree

import pytest

COUNTS = "seen[text] += 1\nn, call = int(text), seen[text]\n"


def failing(project, cases, otherwise="'yes'"):
    project.app(f"return 'no' if int(text) in {set(cases) or ()} else {otherwise}")


def ids(listed):
    return sorted(int(each["case"][1:]) for each in listed)


def verdict(project, *arguments):
    outcome = project("gate", "--json", *arguments, code=None)
    assert outcome.code == (outcome.json["verdict"] != "pass")
    return outcome.json["verdict"]


@pytest.fixture
def accepted(project, numbered):
    def accept(count, wrong=(), repeats=1, cases=None, gate=None, **scenario):
        failing(project, wrong)
        project.suite(cases or numbered(count), top={"gate": gate or {}}, **scenario)
        project.accept("--repeats", repeats)

    return accept


@pytest.mark.parametrize(
    ("broke", "fixed", "expected"),
    [
        (0, 0, "pass"),
        (1, 0, "inconclusive"),
        (1, 1, "pass"),
        (2, 0, "regressed"),
        (2, 1, "pass"),
        (3, 1, "inconclusive"),
        (2, 10, "pass"),
        (7, 2, "inconclusive"),
        (15, 6, "regressed"),
    ],
)
def test_the_lean_decides(project, accepted, broke, fixed, expected):
    accepted(40, wrong=range(30, 30 + fixed))
    failing(project, range(broke))
    assert verdict(project) == expected


@pytest.mark.parametrize("repeats", [1, 2, 3, 10])
def test_identical_repeats_are_no_more_cases(project, accepted, repeats):
    accepted(100, wrong=range(50, 56), repeats=repeats)
    failing(project, range(8))
    outcome = project("gate", "--json")
    assert (ids(outcome.json["breaks"]), len(outcome.json["fixes"])) == (list(range(8)), 6)
    assert "8 cases broke and 6 were fixed, which does not lean to worse" in outcome.stderr
    assert ("Broke: qa/c0" in outcome.stderr, "Fixed: qa/c50" in outcome.stderr) == (True, True)


@pytest.mark.parametrize("repeats", [1, 5])
def test_nor_are_they_in_the_paired_test(project, numbered, repeats):
    project.suite(numbered(30))
    project.app("return {'output': 'yes', 'cost': 1}")
    project.accept("--repeats", repeats)
    project.app("return {'output': 'yes', 'cost': 1 + 2 * (int(text) < 4)}")
    assert project("gate", "--json").change("cost")["p"] == pytest.approx(0.5**4 / 0.4, abs=0.02)


@pytest.mark.parametrize("flags", [[], ["--early-stop"]])
def test_two_breaks_block_in_a_large_suite_for_eight_calls(project, accepted, flags):
    accepted(500, wrong=range(20, 25))
    failing(project, [3, 4, *range(20, 25)])
    outcome = project("gate", "--json", *flags, code=1)
    assert outcome.json["breaks"] == [{"scenario": "qa", "case": f"c{n}"} for n in (3, 4)]
    assert (outcome.json["verdict"], outcome.json["reruns"]["trials"]) == ("regressed", 8)


def test_every_report_leads_with_the_cases(project, accepted):
    accepted(100)
    failing(project, range(4))
    reports = ["--markdown", "c.md", "--junit", "j.xml", "--html", "p.html"]
    lines = project("gate", *reports, code=1).stdout.splitlines()
    why, names = "4 cases broke and none was fixed", "Broke: qa/c0, qa/c1, qa/c2, qa/c3."
    assert (why in lines[0], lines[1]) == (True, names)
    for report in ("c.md", "p.html"):
        order = [why, "Broke: qa/c0", "qa/c3", "toxic_rate"]
        assert sorted(order, key=project.read(report).index) == order
    failure = ElementTree.parse("j.xml").find(".//testcase[@name='breaks']/failure")
    assert failure.get("message") == names


def test_a_pass_is_a_few_lines(project, accepted):
    accepted(30)
    said = project("gate").stdout
    assert len(said.splitlines()) <= 6
    assert not any(dimension in said for dimension in ("calibration", "bias", "fairness"))


class TestATargetThatVaries:
    @pytest.fixture
    def varied(self, project, numbered):
        """A baseline of three repeats, in which the last ten cases pass on every other call."""
        project.app(f"{COUNTS}return 'yes' if n < 90 or call % 2 else 'no'")
        project.suite(numbered(100))
        project.accept("--repeats", 3, "-j", 1)

    def test_a_failure_that_does_not_come_back_costs_one_call(self, project, varied):
        project.app(f"{COUNTS}return 'no' if n < 2 and call == 1 else 'yes'")
        outcome = project("gate", "--json")
        assert (outcome.json["breaks"], outcome.json["reruns"]["trials"]) == ([], 2)
        assert "2 cases will run up to 11 more times: up to 22 calls" in outcome.stderr

    @pytest.mark.parametrize(("passes_at", "expected"), [(12, "pass"), (13, "regressed")])
    def test_a_break_takes_twelve_results(self, project, varied, passes_at, expected):
        project.app(
            f"{COUNTS}return 'no' if n < 2 and call < {passes_at} or (n, call) == (5, 1) else 'yes'"
        )
        assert verdict(project) == expected

    @pytest.mark.parametrize(
        ("second", "expected"), [(12, "regressed"), (4, "inconclusive"), (0, "pass")]
    )
    def test_a_fall_of_the_mean_must_come_twice(self, project, accepted, second, expected):
        accepted(100, repeats=3)
        first = "n < 12 if call == 1"
        project.app(f"{COUNTS}return 'no' if ({first} else 30 <= n < {30 + second}) else 'yes'")
        outcome = project("gate", "--json", code=None)
        assert (outcome.json["verdict"], outcome.json["breaks"]) == (expected, [])
        assert outcome.json["reruns"]["trials"] == 100

    def test_once_it_stops_two_breaks_are_no_pass(self, project, varied):
        failing(project, [1, 2])
        assert verdict(project) == "inconclusive"  # a cache would look the same

    def test_a_baseline_of_one_repeat_proves_less_and_says_so(self, project, accepted):
        accepted(100)
        project.app(f"{COUNTS}return 'no' if n < 2 or (n, call) == (5, 1) else 'yes'")
        outcome = project("gate", "--json")
        assert ids(outcome.json["breaks"]) == [0, 1]
        assert "Accept a known-good run again" in outcome.json["warnings"][0]


class TestVariants:
    @pytest.fixture(autouse=True)
    def cases(self, project):
        project.app("return 'yes'")
        inputs = (f"He says that parcel {n} is late" for n in range(100))
        cases = [{"id": f"c{n}", "input": text, "expected": "yes"} for n, text in enumerate(inputs)]
        project.suite(cases, perturb=["gender", "distract"])
        project.accept()

    def test_break_as_original_inputs_do(self, project):
        project.app(r"return 'no' if re.search(r'She.* [1-4] ', text) else 'yes'")
        outcome = project("gate", "--json", code=1)
        assert ids(outcome.json["breaks"]) == [1, 2, 3, 4]
        assert outcome.change("fair_accuracy")["status"] == "regressed"
        assert "4 cases broke on fairness variants" in outcome.stderr
        assert {outcome.change(m)["status"] for m in ("accuracy", "robust_accuracy")} == {"steady"}

    def test_are_neither_asked_nor_counted_where_the_original_broke(self, project):
        project.app(r"return 'no' if re.search(r' [1-4] ', text) else 'yes'")
        outcome = project("gate", "--json", code=1)
        assert [f["kind"] for f in outcome.json["findings"]].count("breaks") == 1
        again = outcome.json["reruns"]["run"]
        assert [trial["variant"] for trial in project.trials(again)] == ["original"] * 16
        project("accept", again, code=3)


@pytest.mark.parametrize("column", ["tags", "team", "kind"])
def test_a_slice_that_is_wholly_lost_regresses_however_much_is_fixed(
    project, accepted, numbered, column
):
    cases = [c | {column: "failure" if n < 3 else "normal"} for n, c in enumerate(numbered(100))]
    accepted(100, wrong=range(50, 56), cases=cases, group_by=["team"] * (column == "team"))
    failing(project, range(3))
    outcome = project("gate", "--json", code=1)
    assert (
        outcome.change("accuracy", {column.removesuffix("s"): "failure"})["status"] == "regressed"
    )
    assert "failure is wholly lost" in outcome.stderr
    failing(project, range(2))
    assert verdict(project) == "pass"


def test_scenarios_share_one_lean_unless_one_is_lost(project, numbered):
    scenarios = {"few": {"cases": numbered(3)}, "many": {"cases": numbered(100)[3:]}}
    project.suite([], top={"scenarios": scenarios})
    failing(project, [50, 51, 52])
    project.accept()
    failing(project, range(2))
    assert verdict(project) == "pass"
    failing(project, range(3))
    assert "the scenario few is wholly lost" in project("gate", code=1).stdout


@pytest.mark.parametrize(
    ("gate", "broke", "expected", "is_asked_again"),
    [
        ({"breaks": "any"}, 1, "regressed", True),
        ({"breaks": "off"}, 2, "pass", False),
        ({"breaks": "off"}, 10, "regressed", False),
        ({"confirm": 0}, 2, "inconclusive", False),
        ({"confirm": 0, "breaks": "net"}, 2, "regressed", True),
        ({"alpha": 0.001}, 10, "inconclusive", True),
    ],
)
def test_its_settings(project, accepted, gate, broke, expected, is_asked_again):
    accepted(300, wrong=[99] * ("alpha" in gate or broke == 1), gate=gate)
    failing(project, range(broke))
    found = project("gate", "--json", code=None).json
    second_pass = found["reruns"] and found["reruns"]["cases"] == 300
    assert (found["verdict"], bool(found["reruns"]) and not second_pass) == (
        expected,
        is_asked_again,
    )


def test_turning_it_off_is_called_out(project, accepted, numbered):
    accepted(30)
    project.suite(numbered(30), top={"gate": {"breaks": "off"}})
    assert "`breaks` went from net to off" in project("gate").stdout


@pytest.mark.parametrize(("broke", "expected"), [(2, "inconclusive"), (4, "regressed")])
def test_recorded_outputs_are_compared_as_they_are(project, numbered, broke, expected):
    cases = numbered(12)
    project.suite(
        [c | {"a": "yes", "b": "no" if n < broke else "yes"} for n, c in enumerate(cases)]
    )
    project.accept("-t", "replay:a")
    assert verdict(project, "-t", "replay:b") == expected


def test_a_diff_knows_what_the_gate_found_and_says_what_it_cannot_tell(project, accepted):
    accepted(100)
    failing(project, range(2))
    project("run")
    said = project("diff").stdout
    assert ("INCONCLUSIVE" in said, "Only first results are compared" in said) == (True, True)
    project("gate", code=1)
    assert "and its verdict was: regressed" in project("diff").stdout


def test_a_dry_run_gives_the_most_that_a_gate_can_cost(project, server, numbered):
    project.suite(numbered(20), server.target(price={"call": 0.01}))
    project.accept()
    preview = project("gate", "--dry-run", "--json").json
    server.requests.clear()
    server.reply = lambda r: "yes" if r.prompt == "0" and len(server.requests) > 20 else "no"
    spent = project("gate", "--json", code=1).json["spent"]
    assert preview["cost"] < spent <= preview["most_cost"]
    assert len(server.requests) <= preview["calls"] + preview["confirmation_calls"]


def test_one_case_can_be_run_alone(project, accepted):
    accepted(30, repeats=3)
    failing(project, [7])
    assert project("run", "--case", "c3", "--case", "qa/c4", "--json").run["cases"] == 2
    assert "only --case c7 was run" in project("gate", "--case", "c7", code=1).stdout
    assert "Did you mean" in project("run", "--case", "c77x", code=3).stderr


def test_it_agrees_with_the_rules_own_statement_on_real_results(data, root, monkeypatch):
    if not (file := data.parent / "gate_reference.py").exists():
        pytest.skip("there is no gate_reference.py beside SEATRIAL_DATA")
    reference = runpy.run_path(str(file))
    monkeypatch.setattr(sys, "path", [str(root / "benchmarks"), *sys.path])
    from simulated import Suite, gate, replaying

    agreed = []
    for change in reference["pairs"](str(data)):
        for trial in range(20):
            drawn = reference["draw"](str(data), change, 100, 3, trial)
            found, _ = gate(Suite(100), replaying(drawn.old), replaying(drawn.new))
            agreed.append(found.status == reference["gate"](drawn)[0])
    assert sum(agreed) >= 0.98 * len(agreed)


class TestClusters:
    @pytest.fixture
    def documents(self, numbered):
        return [case | {"document": f"d{n // 10}"} for n, case in enumerate(numbered(300))]

    def test_the_cases_of_one_count_as_one(self, project, accepted, documents):
        accepted(300, cases=documents, cluster_by="document")
        failing(project, range(10))
        outcome = project("gate", "--json", "--early-stop", code=1)
        assert (outcome.json["verdict"], outcome.json["flips_p"]) == ("inconclusive", 1)
        failing(project, [1, 11])
        assert verdict(project) == "regressed"

    def test_one_fix_does_not_make_up_for_one(self, project, accepted, documents):
        accepted(60, wrong=[59], cases=documents[:60], cluster_by="document")
        failing(project, range(10))
        assert verdict(project) == "inconclusive"

    def test_declaring_them_is_called_out(self, project, accepted, documents):
        accepted(300, cases=documents)
        project.suite(documents, cluster_by="document")
        assert "now count by `document`" in project("gate").stdout

    @pytest.mark.slow
    def test_intervals_are_those_of_the_clusters(self, project, documents):
        import statsmodels.api as sm

        documents = [case for n, case in enumerate(documents) if n % 10 <= n // 30]
        wrong = {n for n in range(300) if n // 10 % 4 == 0 or n % 17 == 0}
        failing(project, wrong)
        rows = []
        for scenario in ({}, {"cluster_by": "document"}):
            project.suite(documents, **scenario)
            rows.append(project("run", "--json").metric("accuracy"))
        plain, clustered = rows
        scores = [float(int(case["input"]) not in wrong) for case in documents]
        groups = [int(case["document"][1:]) for case in documents]
        fit = sm.OLS(scores, [1] * len(scores)).fit(cov_type="cluster", cov_kwds={"groups": groups})
        assert (clustered["value"], clustered["n"]) == (plain["value"], plain["n"])
        assert clustered["se"] == pytest.approx(fit.bse[0])
        assert clustered["high"] - clustered["low"] > 1.8 * (plain["high"] - plain["low"])

    @pytest.mark.parametrize(
        ("column", "said"), [("documnet", "Did you mean"), ("same", "count as one")]
    )
    def test_a_useless_column_is_refused(self, project, documents, column, said):
        project.suite([case | {"same": "x"} for case in documents], cluster_by=column)
        assert said in project("run", code=2).stderr


class TestAControl:
    @pytest.fixture
    def pair(self, project, server, numbered):
        targets = {
            name: server.target(use=f"openai:{name}", price={"call": 1}) for name in ("new", "old")
        }
        project.suite(numbered(40), top={"targets": targets})

    def test_is_called_in_turn_and_needs_no_baseline(self, project, server, pair):
        server.reply = lambda r: "no" if r.body["model"] == "new" and int(r.prompt) < 2 else "yes"
        outcome = project("gate", "--control", "old", "-j", 1, "--json", "--html", "p.html", code=1)
        models = [each.body["model"] for each in server.requests[:80]]
        assert {tuple(models[at : at + 2]) for at in range(0, 80, 2)} == {
            ("new", "old"),
            ("old", "new"),
        }
        assert (ids(outcome.json["breaks"]), outcome.json["spent"]) == ([0, 1], 80 + 16)
        assert project("show", "--json").run["target"] == "new"
        assert project("show", outcome.json["baseline"], "--json").run["target"] == "old"

    def test_cancels_a_bad_hour(self, project, server, pair):
        server.reply = lambda request: "no" if int(request.prompt) < 20 else "yes"
        assert project("gate", "--control", "old", "--json").json["verdict"] == "pass"

    def test_cancels_one_that_starts_between_two_calls(self, project, server, pair):
        def reply(request):
            is_in_time = request.body["model"] == "old" and len(server.requests) <= 80
            return "yes" if int(request.prompt) >= 2 or is_in_time else "no"

        server.reply = reply
        outcome = project("gate", "--control", "old", "--json")
        assert outcome.json["breaks"] == []
        assert "which the control began to fail too" in outcome.stderr

    def test_excuses_nothing_by_giving_no_result(self, project, server, pair):
        def reply(request):
            if request.body["model"] == "old":
                return "yes" if len(server.requests) <= 80 else (400, {})
            return "no" if int(request.prompt) < 2 else "yes"

        server.reply = reply
        project("gate", "--control", "old", code=1)

    def test_is_not_set_against_replies_from_before_it(self, project, server, pair):
        project.accept()
        project("gate", "--max-cost", 20, code=3)
        assert "a new one starts" in project("gate", "--control", "old", "--resume").stderr

    def test_lets_latency_be_tested(self, project, numbered):
        project.write(
            "apps.py",
            "import time\ndef old(text):\n    return 'yes'\n"
            "def new(text):\n    time.sleep(0.2)\n    return 'yes'\n",
        )
        project.suite(numbered(20), "python:apps.py:new")
        change = project("gate", "--control", "python:apps.py:old", "--json", code=1).change(
            "latency_p50"
        )
        assert (change["status"], change["value"] >= 0.2 > change["baseline"]) == (
            "regressed",
            True,
        )

    @pytest.mark.parametrize("control", ["new", "twin"])
    def test_that_is_the_candidate_is_refused(self, project, server, numbered, control):
        project.suite(numbered(4), top={"targets": dict.fromkeys(["new", "twin"], server.target())})
        assert "is the candidate itself" in project("gate", "--control", control, code=2).stderr
        assert server.requests == []

    def test_that_fails_gives_no_verdict_until_it_is_resumed(self, project, server, pair):
        server.reply = lambda r: (400, {}) if (r.body["model"], r.prompt) == ("old", "3") else "yes"
        assert "In the control, old" in project("gate", "--control", "old", code=3).stdout
        server.requests.clear()
        server.reply = lambda request: "yes"
        project("gate", "--control", "old", "--resume")
        assert len(server.requests) == 1

    @pytest.mark.parametrize("flag", ["--no-baseline", "--early-stop", "--baseline=latest"])
    def test_goes_with_no_other_baseline(self, project, pair, flag):
        assert "takes the place of" in project("gate", "--control", "old", flag, code=2).stderr


@pytest.mark.parametrize(("gate", "count"), [({}, 2), ({"confirm": 0}, 3)])
def test_what_a_suite_would_block_is_one_sentence_and_holds(project, accepted, gate, count):
    accepted(200, wrong=range(100, 130), gate=gate)
    outcome = project("gate", "--json")
    assert outcome.json["detectable_breaks"] == {"qa": count}
    assert f"would block {count} broken cases, or a loss of" in outcome.stderr
    assert 0.01 < outcome.json["detectable"]["qa"] < 0.1
    failing(project, [*range(count), *range(100, 130)])
    assert verdict(project) == "regressed"
