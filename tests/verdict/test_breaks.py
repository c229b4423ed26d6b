"""The break test: cases that go from always passing to always failing."""

import json
from xml.etree import ElementTree

import pytest


def failing(project, cases, otherwise="'yes'"):
    project.app(f"return 'no' if int(text) in {set(cases) or ()} else {otherwise}")


def ids(listed):
    return sorted(int(each["case"][1:]) for each in listed)


@pytest.fixture
def accepted(project, numbered):
    def accept(count, wrong=(), repeats=1, cases=None, gate=None, **scenario):
        failing(project, wrong)
        project.suite(cases or numbered(count), top={"gate": gate or {}}, **scenario)
        project.accept("--repeats", repeats)

    return accept


@pytest.mark.parametrize("flags", [[], ["--early-stop"]])
@pytest.mark.parametrize("count", [30, 1000])
def test_two_breaks_block_at_any_size(project, accepted, count, flags):
    accepted(count, wrong=range(20, 25))
    failing(project, [3, 4, *range(20, 25)])
    outcome = project("gate", "--json", *flags, code=1)
    assert outcome.json["breaks"] == [{"scenario": "qa", "case": f"c{n}"} for n in (3, 4)]
    assert outcome.json["break_test"]["p"] == pytest.approx(1 / 64 / 0.4)
    assert outcome.json["reruns"]["trials"] == 7 * 6  # those that always failed are suspects too


@pytest.mark.parametrize("repeats", [2, 3])
def test_one_break_blocks_against_a_longer_baseline(project, accepted, repeats):
    accepted(300, wrong=[9], repeats=repeats)
    failing(project, [3, 9])
    assert ids(project("gate", "--json", code=1).json["breaks"]) == [3]


def test_one_break_against_one_repeat_is_named_and_does_not_block(project, accepted):
    accepted(300)
    failing(project, [3])
    said = project("gate").stdout
    assert "1 case passed in the baseline and now failed every time (qa/c3)" in said
    assert "accept --extend" in said


def test_every_report_leads_with_the_cases(project, accepted):
    accepted(1000)
    failing(project, range(4))
    reports = ["--markdown", "c.md", "--junit", "j.xml", "--html", "p.html"]
    lines = project("gate", *reports, code=1).stdout.splitlines()
    names = "Broke: qa/c0, qa/c1, qa/c2, qa/c3."
    assert ("4 cases broke, every time" in lines[0], lines[1]) == (True, names)
    for report in ("c.md", "p.html"):
        text = project.read(report)
        order = ["4 cases broke, every time", "Broke: qa/c0", "qa/c3", "toxic_rate"]
        assert sorted(order, key=text.index) == order
    failure = ElementTree.parse("j.xml").find(".//testcase[@name='breaks']/failure")
    assert failure.get("message") == names


def test_a_failure_that_does_not_come_back_costs_one_call(project, accepted):
    accepted(500)
    project.app("seen[text] += 1\nreturn 'no' if int(text) < 4 and seen[text] == 1 else 'yes'")
    outcome = project("gate", "--json")
    assert (outcome.json["verdict"], outcome.json["breaks"]) == ("pass", [])
    assert outcome.json["reruns"]["trials"] == 4
    assert "4 cases will run up to 6 more times: up to 24 calls" in outcome.stderr


def test_cases_that_look_alike_by_chance_explain_two_breaks(project, accepted):
    """Twenty cases each pass once in eight, and in two of them that was the baseline's turn."""
    accepted(300, wrong=range(2, 20))
    project.app(
        "seen[text] += 1\n"
        "return 'yes' if int(text) >= 20 or (int(text) >= 2 and seen[text] == 4) else 'no'"
    )
    outcome = project("gate", "--json")
    assert (outcome.json["verdict"], outcome.json["break_test"]["outcome"]) == ("pass", "chance")
    assert outcome.json["reruns"]["cases"] == 3  # one look-alike is enough


def test_only_the_original_inputs_are_run_again(project, accepted):
    project.app("return 'yes'")
    cases = [
        {"id": f"c{n}", "input": f"Where is parcel {n}", "expected": "yes"} for n in range(300)
    ]
    project.suite(cases, perturb=["distract"])
    project.accept()
    project.app("return 'no' if re.search(r'parcel [12]\\b', text) else 'yes'")
    again = project("gate", "--json", code=1).json["reruns"]["run"]
    assert [trial["variant"] for trial in project.trials(again)] == ["original"] * 12
    assert project("show", again).stdout.count("qa/c") >= 2
    project("accept", again, code=3)


def test_a_proved_fall_names_its_cases_without_running_them_again(project, accepted):
    accepted(300)
    failing(project, range(30))
    outcome = project("gate", "--json", code=1)
    assert (ids(outcome.json["breaks"]), outcome.json["reruns"]) == (list(range(30)), None)


@pytest.mark.parametrize(
    ("gate", "code"),
    [({"breaks": "off"}, 0), ({"confirm": 0}, 0), ({"confirm": 0, "breaks": "net"}, 1)],
)
def test_it_can_be_turned_off_with_a_warning(project, accepted, numbered, gate, code):
    accepted(300)
    failing(project, [1, 2])
    project.suite(numbered(300), top={"gate": gate})
    said = project("gate", code=code).stdout
    assert ("`breaks` went from net to off" in said) == (code == 0)


def test_it_obeys_the_budget_and_resumes(project, server, numbered):
    project.suite(numbered(300), server.target(price={"call": 0.01}))
    project.accept()
    server.requests.clear()
    server.reply = lambda request: "no" if int(request.prompt) < 2 else "yes"
    outcome = project("gate", "--max-cost", 3.05, code=3)
    assert ("about $0.12" in outcome.stderr, "--resume" in outcome.stdout) == (True, True)
    assert len(server.requests) == 305
    assert project("gate", "--resume", "--json", code=1).json["spent"] == pytest.approx(3.12)
    assert len(server.requests) == 312


def test_a_diff_knows_what_the_gate_found_and_says_what_it_cannot_tell(project, accepted):
    accepted(100)
    failing(project, range(4))
    project("run")
    assert "is luck is unmeasured: only `seatrial gate` runs them again" in project("diff").stdout
    project("gate", code=1)
    assert "and its verdict was: regressed" in project("diff").stdout


def test_recorded_outputs_say_that_their_flips_are_untested(project, numbered):
    project.suite(
        [c | {"a": "yes", "b": "no" if n < 10 else "yes"} for n, c in enumerate(numbered(1000))]
    )
    project.accept("-t", "replay:a")
    said = project("gate", "-t", "replay:b").stdout
    assert "10 cases passed in the baseline and not now" in said
    assert "recorded outputs cannot be run again" in said


def test_one_case_can_be_run_alone(project, accepted):
    accepted(30, repeats=3)
    failing(project, [7])
    assert project("run", "--case", "c3", "--case", "qa/c4", "--json").run["cases"] == 2
    assert "only --case c7 was run" in project("gate", "--case", "c7", code=1).stdout
    assert "Did you mean" in project("run", "--case", "c77x", code=3).stderr


class TestTrades:
    @pytest.mark.slow
    @pytest.mark.parametrize(
        ("gate", "broken", "verdict", "code"),
        [
            ({}, 4, "inconclusive", 0),
            ({"inconclusive": "block"}, 4, "inconclusive", 1),
            ({"breaks": "any"}, 4, "regressed", 1),
            ({}, 7, "regressed", 1),
        ],
    )
    def test_need_a_fix_for_every_three_breaks(
        self, project, accepted, gate, broken, verdict, code
    ):
        accepted(800, wrong=[50, 51], gate=gate)
        failing(project, range(broken))
        outcome = project("gate", "--json", "--junit", "j.xml", code=code)
        assert outcome.json["verdict"] == verdict
        assert (ids(outcome.json["breaks"]), ids(outcome.json["fixes"])) == (
            list(range(broken)),
            [50, 51],
        )
        assert 'Fixed: qa/c50 "50", qa/c51 "51".' in outcome.stderr
        assert (ElementTree.parse("j.xml").getroot().get("failures") != "0") == bool(code)

    def test_crashes_are_never_traded(self, project, accepted):
        accepted(300, wrong=[50, 51], gate={"max_error_rate": 0.05})
        project.app("return 1 / 0 if int(text) < 3 else 'yes'")
        project("gate", code=1)

    def test_one_lucky_fix_makes_no_trade(self, project, accepted):
        accepted(300, wrong=[50])
        failing(project, [1, 2])
        project("gate", code=1)

    @pytest.mark.parametrize("column", ["tags", "team", "kind"])
    def test_breaks_that_gather_regress_all_the_same(self, project, accepted, numbered, column):
        cases = [
            c | {column: "failure" if n < 4 else "normal"} for n, c in enumerate(numbered(400))
        ]
        accepted(400, wrong=range(50, 54), cases=cases, group_by=["team"] * (column == "team"))
        failing(project, range(4))
        outcome = project("gate", "--json", code=1)
        part = {column.removesuffix("s"): "failure"}
        assert outcome.json["break_test"]["gathered"] == {"scenario": "qa"} | part
        assert outcome.change("accuracy", part)["status"] == "regressed"
        assert outcome.change("accuracy")["status"] == "steady"

    def test_so_do_those_in_one_scenario(self, project, numbered):
        scenarios = {"few": {"cases": numbered(4)}, "many": {"cases": numbered(400)[4:]}}
        project.suite([], top={"scenarios": scenarios})
        failing(project, range(50, 54))
        project.accept()
        failing(project, range(3))
        assert "in scenario few than chance" in project("gate", code=1).stdout


class TestACache:
    SAMPLES = "seen[text] += 1\nis_lucky = seen[text] % 2\n"

    @pytest.fixture
    def varied(self, project, numbered):
        """A baseline in which the last ten cases pass on every other call."""
        project.app(f"{self.SAMPLES}return 'yes' if int(text) < 290 or is_lucky else 'no'")
        project.suite(numbered(300))
        project.accept("--repeats", 3)

    def test_is_suspected_when_nothing_varies_any_more(self, project, varied):
        failing(project, [1, 2])
        outcome = project("gate", "--json")
        assert (outcome.json["verdict"], outcome.json["break_test"]["outcome"]) == (
            "inconclusive",
            "cached",
        )
        assert "has a cache" in outcome.stderr

    def test_is_not_suspected_for_one_stray_full_stop(self, project, numbered):
        project.app("seen[text] += 1\nreturn 'yes.' if (text, seen[text]) == ('9', 2) else 'yes'")
        project.suite(numbered(300))
        project.accept("--repeats", 3)
        failing(project, [1, 2])
        project("gate", code=1)

    def test_is_not_suspected_while_other_cases_still_vary(self, project, varied):
        project.app(
            f"{self.SAMPLES}"
            "return 'yes' if 2 <= int(text) < 290 or (int(text) > 9 and is_lucky) else 'no'"
        )
        assert ids(project("gate", "--json", code=1).json["breaks"]) == [0, 1]

    @pytest.mark.parametrize(("is_slow", "code"), [("seen[text] == 1", 0), ("True", 1)])
    @pytest.mark.parametrize("repeats", [1, 3])
    def test_is_suspected_when_the_reruns_are_much_faster(
        self, project, numbered, is_slow, code, repeats
    ):
        failing(project, [])
        project.suite(numbered(40), repeats=repeats)
        project.accept()
        project.app(
            f"seen[text] += 1\ntime.sleep(0.5 * ({is_slow}))\n"
            "return 'no' if int(text) < 4 else 'yes'"
        )
        assert ("has a cache" in project("gate", "-j", 40, code=code).stdout) == (code == 0)


class TestClusters:
    @pytest.fixture
    def documents(self, numbered):
        return [case | {"document": f"d{n // 10}"} for n, case in enumerate(numbered(300))]

    def test_the_cases_of_one_count_as_one(self, project, accepted, documents):
        accepted(300, cases=documents, cluster_by="document")
        failing(project, range(10))
        outcome = project("gate", "--json", "--early-stop")
        assert (outcome.change("accuracy")["p"], outcome.json["flips_p"]) == (1, 1)
        failing(project, [1, 11])
        project("gate", code=1)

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
        assert (ids(outcome.json["breaks"]), outcome.json["spent"]) == ([0, 1], 80 + 24)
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
        project("gate", "--control", "python:apps.py:new")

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


def test_what_a_suite_can_detect_is_given_as_cases_and_holds(project, accepted):
    accepted(200, wrong=range(100, 130))
    outcome = project("gate", "--json")
    assert outcome.json["detectable_breaks"] == {"qa": 2}
    assert "2 broken cases, or a spread loss of" in outcome.stderr
    assert 0.01 < outcome.json["detectable"]["qa"] < 0.1
    project.suite(
        json.loads(project.read("seatrial.yaml"))["scenarios"]["qa"]["cases"],
        top={"gate": {"confirm": 0}},
    )
    count = project("gate", "--json").json["detectable_breaks"]["qa"]
    failing(project, [*range(count), *range(100, 130)])
    project("gate", code=1)
    assert 6 <= count <= 8
