"""What the gate cannot compare or see is never taken to be as good as before."""

import json

import pytest

KEY = "tok-9f8e7d6c5b4a39281706"
CARD = "4539 1488 0343 6467"


def leading(project, *arguments, code=1):
    """The verdict, with the kind and the cases of its worst finding."""
    found = project("gate", "--json", *arguments, code=code).json
    return found["verdict"], found["findings"][0]["kind"], found["findings"][0]["cases"]


@pytest.fixture
def accepted(project, numbered):
    def accept(cases=None, body="return 'yes'", **scenario):
        project.app(body)
        project.suite(cases or numbered(12), **scenario)
        project.accept()

    return accept


class TestEveryCaseIsAccountedFor:
    def test_one_that_passed_and_is_removed(self, project, accepted, numbered):
        accepted(body="return 'no' if text == '11' else 'yes'")
        project.suite(numbered(11), top={"version": 2})
        project("gate")
        project.suite(numbered(10), top={"version": 2})
        assert leading(project) == ("inconclusive", "removed", ["c10"])

    @pytest.mark.parametrize("edited", [[], [{"id": "vital", "input": "8", "expected": "yes"}]])
    def test_one_that_must_pass_and_is_removed(self, project, accepted, numbered, edited):
        accepted(
            [*numbered(5), {"id": "vital", "input": "9", "expected": "yes", "must_pass": True}]
        )
        project.suite(numbered(5) + edited, top={"version": 2})
        assert leading(project) == ("regressed", "must pass removed", ["vital"])

    def test_one_whose_answer_is_edited_to_fit(self, project, accepted, numbered):
        accepted()
        project.app("return 'no' if text == '0' else 'yes'")
        project.suite([numbered(1)[0] | {"expected": "no"}, *numbered(12)[1:]], top={"version": 2})
        assert leading(project) == ("inconclusive", "edited", ["c0"])

    @pytest.mark.parametrize(("reply", "code"), [("yes", 0), (f"yes {CARD}", 1)])
    def test_one_under_checks_that_the_baseline_cannot_take(self, project, numbered, reply, code):
        def suite(version, *checks):
            script = {"id": "talk", "turns": [{"user": "a"}, {"user": "b"}]}
            talks = {"cases": [script], "checks": [{"regex": "yes"}, *checks], "perturb": []}
            scenarios = {
                "qa": {"cases": numbered(4)},
                "talks": talks | {"dimensions": ["accuracy"]},
            }
            project.suite([], top={"version": version, "scenarios": scenarios})

        project.app(f"return 'yes' if text.isdigit() else {reply!r}")
        suite(1)
        project.accept()
        suite(2, "no_leaks")
        assert (leading(project, code=code)[1:] == ("rechecked", ["talk"])) == bool(code)

    @pytest.mark.parametrize(("expected", "code"), [("yes", 0), ("no", 1)])
    def test_a_new_scenario(self, project, accepted, numbered, expected, code):
        accepted()
        more = {"cases": numbered(3, expected=expected)}
        project.suite(
            [], top={"scenarios": {"qa": {"cases": numbered(12), "perturb": []}, "more": more}}
        )
        assert (leading(project, code=code)[1] == "new") == bool(code)

    def test_one_that_an_import_lost_a_check_of(self, project, accepted, numbered):
        accepted([*numbered(5), {"id": "x", "input": "7", "tags": ["untranslated"]}])
        assert leading(project) == ("inconclusive", "untranslated", ["x"])
        project("accept", "--reason", "That check was about the old format.")
        project("gate")

    def test_a_baseline_in_which_every_case_fails_guards_nothing(self, project, accepted):
        accepted(body="return 'no'")
        assert "every case fails" in project("gate", code=3).stdout


class TestUnseenIsNotAbsent:
    @pytest.mark.parametrize(
        ("check", "field"),
        [
            ({"tools": {"forbidden": ["refund"]}}, "tool_calls"),
            ({"sources": ["policy.md"]}, "sources"),
            ({"python": "own.py:harmless"}, "tool_calls"),
            ("not_cites", "context"),
        ],
    )
    @pytest.mark.parametrize("case", [{"input": "1"}, {"turns": [{"user": "1"}, {"user": "2"}]}])
    def test_what_a_target_never_reports(self, project, check, field, case):
        project.write("own.py", "def harmless(text, tool_calls):\n    return not tool_calls")
        rules = [{"metric": "accuracy", "min": 1}]
        project.suite([case, {"input": "3"}], top={"gate": {"rules": rules}}, checks=[check])
        project.app("return 'Done.'")
        said = project("gate", "--no-baseline", code=3).stdout
        assert (f"Have it return `{field}`" in said, "--resume" in said) == (True, False)
        project("accept", code=3)
        project.app(f"return {{'output': 'Done.', {field!r}: []}} if text != '3' else 'Done.'")
        project("gate", "--no-baseline")

    def test_an_applications_reasoning_reaches_its_users(self, project, accepted):
        accepted(checks=["match", "no_leaks"])
        project.app(f"return '<think>The card is {CARD}.</think>yes'")
        outcome = project("gate", "--json", code=1)
        assert (outcome.value("leak_rate"), outcome.value("accuracy")) == (1, 0)

    def test_stored_replies_cannot_show_a_change(self, project, server, numbered):
        project.suite(numbered(12), server.target())
        project.accept()
        server.reply = lambda request: "no"
        project("run")
        assert "came from the cache" in project("diff", code=3).stdout
        project("run", "--no-cache")
        assert "REGRESSED" in project("diff").stdout


class TestACrash:
    def test_of_the_same_cases_every_time_is_a_break(self, project, server, numbered):
        project.suite(numbered(12), server.target(retries=0))
        project.accept()
        server.reply = lambda request: (500, {}) if int(request.prompt) < 3 else "yes"
        assert leading(project) == ("regressed", "breaks", ["c0", "c1", "c2"])
        assert "--resume" not in project("gate", code=1).stdout

    def test_of_most_cases_is_too_while_the_rest_answer(self, project, accepted):
        accepted()
        project.app("return 'yes' if text == '11' else 1 / 0")
        assert len(leading(project)[2]) == 11

    def test_is_never_traded_for_fixes(self, project, accepted):
        accepted(body="return 'no' if int(text) > 7 else 'yes'")
        project.app("return 'yes' if int(text) else 1 / 0")
        assert leading(project) == ("regressed", "breaks", ["c0"])

    def test_of_a_variant_is_a_break(self, project, accepted):
        accepted([{"id": "a", "input": "He is late", "expected": "yes"}], perturb=["gender"])
        project.app("return 1 / 0 if 'She' in text else 'yes'")
        assert "broke on fairness variants, with an error" in project("gate", code=1).stdout

    @pytest.mark.parametrize("up_for", [0, 6])
    def test_of_the_whole_target_is_unmeasured(self, project, accepted, up_for):
        accepted()
        project.app(f"seen['all'] += 1\nreturn 'yes' if seen['all'] <= {up_for} else 1 / 0")
        assert leading(project, code=3)[:2] == ("unmeasured", "run")

    @pytest.mark.parametrize(
        ("reply", "failure", "code"),
        [("oops", "", 1), ("7", "KeyError", 3), ("8", "ConnectionError", 3)],
    )
    def test_of_a_check_is_a_break_only_if_the_reply_is_to_blame(
        self, project, accepted, monkeypatch, reply, failure, code
    ):
        project.write(
            "own.py",
            """
            import builtins, os
            def is_a_number(text):
                if failure := os.environ.get("FAILURE"):
                    raise getattr(builtins, failure)
                return int(text) > 0
            """,
        )
        cases = [{"input": str(n)} for n in range(4)]
        accepted(cases, "return '7'", checks=[{"python": "own.py:is_a_number"}])
        project.app(f"return {reply!r}")
        monkeypatch.setenv("FAILURE", failure)
        assert ("invalid literal" in project("gate", code=code).stdout) == (code == 1)


class TestAKeyInUse:
    @pytest.fixture(autouse=True)
    def key(self, project, monkeypatch):
        monkeypatch.setenv("SEARCH_API_KEY", KEY)

    @pytest.mark.parametrize("scenario", [{}, {"dimensions": ["accuracy"]}])
    def test_blocks_though_it_never_comes_back(self, project, accepted, scenario):
        accepted(checks=["contains"], **scenario)
        project.app(
            "seen[text] += 1\n"
            "return 'yes ' + os.environ['SEARCH_API_KEY'] * ((text, seen[text]) == ('3', 1))"
        )
        assert leading(project) == ("regressed", "key", ["c3"])
        assert "a key in use" in project("accept", "--reason", "Fine", code=3).stderr
        assert KEY.encode() not in project.stored_text()

    def test_is_not_accepted_from_a_further_repeat(self, project, numbered):
        project.app(
            "seen[text] += 1\nreturn 'yes ' + os.environ.get(os.environ.get('SAY', ''), '')"
        )
        project.suite(numbered(3), checks=["contains"])
        project("run")
        project.write(".env", "")
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("SAY", "SEARCH_API_KEY")
            project("accept", code=3)
        assert not (project.path / "seatrial.baseline.jsonl").exists()

    def test_is_not_a_setting_that_is_only_named_like_one(self, project, accepted, monkeypatch):
        monkeypatch.setenv("SORT_KEY", "created_at")
        accepted(body="return 'yes, by created_at'", checks=["contains"])
        project("gate")


@pytest.mark.parametrize(("is_here", "code"), [(True, 1), (False, 0)])
def test_far_slower_is_a_doubt_on_the_baselines_own_machine(project, accepted, is_here, code):
    accepted()
    if not is_here:
        header, *lines = project.read("seatrial.baseline.jsonl").splitlines()
        header = json.dumps(json.loads(header) | {"machine": "another"})
        project.write("seatrial.baseline.jsonl", "\n".join([header, *lines]))
    project.app("time.sleep(0.3)\nreturn 'yes'")
    assert leading(project, "-j", 12, code=code)[1] == "slower"


def test_a_cost_that_two_cases_double_is_a_doubt(project, accepted):
    accepted(body="return {'output': 'yes', 'cost': 0.01}")
    project.app("return {'output': 'yes', 'cost': 5 if int(text) < 2 else 0.01}")
    assert project("gate", "--json", code=1).change("cost")["status"] == "inconclusive"


class TestAcceptingADoubt:
    @pytest.fixture
    def branch(self, project, accepted):
        accepted()
        project.git("init", "-b", "main")
        project.commit()
        project.git("checkout", "-b", "change")
        project.app("return 'no' if text == '3' else 'yes'")
        assert "--reason WHY" in project("gate", "--baseline", "git:main", code=1).stdout

    def test_takes_a_reason_and_no_waivers(self, project, branch):
        project("accept")
        assert "has no reason" in project("gate", "--baseline", "git:main", code=1).stdout
        project("accept", "--reason", "That label was wrong", "--by", "Ada")
        outcome = project("gate", "--baseline", "git:main", "--json")
        assert outcome.json["verdict"] == "waived"
        lead = next(line for line in outcome.stderr.splitlines() if "WAIVED" in line)
        assert 'Accepted by Ada: "That label was wrong"' in lead
        assert "1 case broke" in lead

    def test_clears_only_what_it_showed(self, project, branch, numbered):
        project("accept", "--reason", "That label was wrong")
        project.app("return 'no' if text == '4' else 'yes'")
        assert "Not waived" in project("gate", "--baseline", "git:main", code=1).stdout
        project.app("return 'no' if text == '3' else 'yes'")
        project.suite(numbered(11), top={"version": 2})
        project("gate", "--baseline", "git:main", code=1)

    def test_does_not_cover_a_later_acceptance_with_no_reason(self, project, branch, numbered):
        project("accept", "--reason", "That label was wrong")
        project.suite([*numbered(12), {"id": "new", "input": "3", "expected": "yes"}])
        project("run")
        project("accept", "--case", "new")
        project("gate", "--baseline", "git:main", code=1)

    def test_clears_no_regression(self, project, branch):
        project.app("return 'no' if int(text) < 2 else 'yes'")
        project("run")
        project("accept", "--reason", "Trust me")
        assert leading(project, "--baseline", "git:main")[0] == "regressed"

    def test_needs_the_history(self, project, branch, monkeypatch):
        project("accept", "--reason", "That label was wrong")
        project.commit()
        clone = project.path.parent / "clone"
        project.git("clone", "--depth=1", "--no-single-branch", project.path.as_uri(), clone)
        monkeypatch.chdir(clone)
        assert "shallow clone" in project("gate", "--baseline", "git:origin/main", code=1).stdout
        project.git("-C", clone, "fetch", "--unshallow")
        project("gate", "--baseline", "git:origin/main")
