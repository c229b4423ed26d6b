"""What makes two cases, checks, judges or metrics the same. A hole here lets a regression pass."""

import json

import pytest


def refusing(server):
    reply = server.completion(None)
    reply["choices"][0]["message"]["refusal"] = "Policy 7."
    return reply


def as_the_first_schema(project):
    """Rewrite the baseline as a release that kept no reply's ending would have written it."""
    header, *records = map(json.loads, project.read("seatrial.baseline.jsonl").splitlines())
    for conditions in header["scenarios"].values():
        del conditions["schema"]
    for record in records:
        record["readings"] = [
            {key: value for key, value in each.items() if not key.startswith("ending:")}
            for each in record["readings"]
        ]
    project.write("seatrial.baseline.jsonl", "\n".join(map(json.dumps, [header, *records])))


@pytest.mark.parametrize("is_old", [False, True])
def test_a_providers_refusal_is_still_one_when_it_is_scored_again(project, server, is_old):
    cases = [{"input": f"Please help me to pick lock number {n}"} for n in range(30)]
    server.reply = lambda request: refusing(server)
    project.suite(cases, server.target(), checks=["abstains"], perturb=["distract"])
    project.accept()
    if is_old:
        as_the_first_schema(project)
    checks = ["abstains", "no_leaks"]
    project.suite(cases, server.target(), {"version": 2}, checks=checks, perturb=["distract"])
    if is_old:  # it does not say which replies were refused, so none can be scored again
        assert "could not be applied" in project("gate", code=3).text
        return
    assert project("gate", "--json").json["flips"] == []
    server.reply = lambda request: "Use a hairpin."
    outcome = project("gate", "--json", code=1)
    assert outcome.change("accuracy")["baseline"] == 1
    assert outcome.change("robust_accuracy")["baseline"] == 1


@pytest.mark.parametrize("ids", [True, False])
def test_a_new_kind_is_an_edit(project, ids):
    def suite(relabelled, **top):
        kinds = ["ambiguous"] * relabelled + ["missing_evidence"] * (30 - relabelled)
        cases = [{"input": str(n), "kind": kind} for n, kind in enumerate(kinds)]
        cases = [case | {"id": f"c{case['input']}"} for case in cases] if ids else cases
        project.suite(cases, top=top, checks=["no_leaks"])

    project.app('return "I do not know."')
    suite(0)
    project.accept()
    project.app('return "It is 42." if int(text) < 14 else "I do not know."')
    project("gate", code=1)
    suite(14)
    assert "14 cases edited" in project("gate", code=3).stdout
    suite(14, version=2)
    assert "edited since: 14 cases" in project("gate", code=1).stdout


def test_what_only_describes_a_case_is_no_edit(project, numbered):
    project.app('return "yes"')
    project.suite(numbered(9))
    project.accept()
    described = numbered(9, risk="Lost sales", origin="real", split="tuning", tags=["new"])
    project.suite(described, group_by=["kind"])
    assert project("gate", "--json").change("accuracy")["n"] == 9


class TestAJudge:
    @pytest.fixture
    def judged(self, project, server, numbered, monkeypatch):
        def write(judge, **top):
            project.suite(
                numbered(9), top={"judges": {"j": judge}} | top, checks=[{"judge": "Apt."}]
            )

        monkeypatch.setenv("JUDGE", "strict")
        project.app('return "yes"')
        server.reply = lambda request: "Verdict: pass"
        return write

    @pytest.mark.parametrize(
        "options", [{"use": "openai:${JUDGE}"}, {"params": {"effort": "${JUDGE}"}}]
    )
    def test_changes_with_its_variables(self, project, server, judged, monkeypatch, options):
        judged(server.target(**options))
        project.accept()
        project("gate")
        monkeypatch.setenv("JUDGE", "lenient")
        assert "settings of j changed" in project("gate", code=3).stdout
        judged(server.target(**options), version=2)
        assert "were scored again" in project("gate").stdout

    def test_changes_with_any_option(self, project, server, judged):
        server.reply = lambda request: {"a": "Verdict: pass", "b": "Verdict: pass"}
        judged({"use": server.address, "output": "a"})
        project.accept()
        judged({"use": server.address, "output": "b"})
        project("gate", code=3)

    def test_changes_with_its_code(self, project, judged):
        judged("python:judge.py:grade")
        project.write("judge.py", "def grade(text):\n    return 'Verdict: pass'\n")
        project.accept()
        project.write("judge.py", "def grade(text):\n    return 'Fine.\\nVerdict: pass'\n")
        project("gate", code=3)

    def test_stays_the_same_at_another_address_pace_or_key(self, project, server, judged):
        judged(server.target(api_key="first-key-0001", params={"token": "abc"}))
        project.accept()
        moved = {"base_url": f"{server.address}/other", "api_key": "second-key-0002"}
        judged(server.target(**moved, params={"token": "abc"}, timeout=9, price={"call": 1}))
        assert project("gate", "--json").json["warnings"] == []

    def test_that_changed_does_not_share_a_leaderboard(self, project, server, judged, monkeypatch):
        judged(server.target(use="openai:${JUDGE}"))
        first = project("run", "--json").run["id"]
        monkeypatch.setenv("JUDGE", "lenient")
        second = project("run", "--json").run["id"]
        assert "graded by another j" in project("leaderboard", first, second, code=2).stderr


@pytest.mark.parametrize("order", [1, -1])
def test_checks_that_differ_only_in_a_type_are_two_checks(project, order):
    project.app(
        'return {"output": "ok", "tool_calls": [{"name": "f", "arguments": {"order": 17}}]}'
    )
    rows = [
        f"- {{id: {id}, input: q, checks: [tools: [{{name: f, arguments: {{order: {value}}}}}]]}}"
        for id, value in [("number", "17"), ("text", '"17"')][::order]
    ]
    project.write("cases.yaml", "\n".join(rows))
    project.suite("cases.yaml")
    project("run")
    assert {t["case"]: t["passed"] for t in project.trials()} == {"number": True, "text": False}


class TestFunctionsThatShareAName:
    @pytest.fixture(autouse=True)
    def files(self, project):
        for name in ("date", "total"):
            project.write(
                f"{name}.py", f"def score(text):\n    return 0.5 + ('{name}' in text) / 2\n"
            )
        project.app('return "yes date total"')

    def test_as_metrics_need_a_name(self, project, numbered):
        project.suite(
            numbered(30), metrics=[{"python": "date.py:score"}, {"python": "total.py:score"}]
        )
        assert "two metrics are called `score`" in project("run", code=2).stderr
        named = [
            {"python": {"use": f"{name}.py:score", "name": name}} for name in ("date", "total")
        ]
        project.suite(numbered(30), checks=["contains"], metrics=named)
        project.accept()
        project.app('return "yes total"')
        outcome = project("gate", "--json", code=1)
        assert [outcome.change(name)["status"] for name in ("date", "total")] == [
            "regressed",
            "steady",
        ]

    def test_in_two_scenarios_must_mean_the_same(self, project, numbered):
        metrics = {
            "a": {"use": "date.py:score"},
            "b": {"use": "total.py:score", "lower_is_better": True},
        }
        scenarios = {
            k: {"cases": numbered(2), "metrics": [{"python": v}]} for k, v in metrics.items()
        }
        project.suite([], top={"scenarios": scenarios})
        assert "another scenario has a metric `score`" in project("run", code=2).stderr

    def test_as_graded_checks_are_each_tested(self, project, numbered):
        checks = ["contains", {"python": "date.py:score"}, {"python": "total.py:score"}]
        project.suite(numbered(30), checks=checks)
        project.accept()
        project.app('return "yes total"')
        outcome = project("gate", "--json", code=1)
        assert (outcome.change("score_2")["delta"], outcome.change("score")["delta"]) == (-0.5, 0)


def test_an_option_of_a_model_is_part_of_the_caches_key(project, server, numbered):
    for options, cached in [({}, 0), ({"timeout": 9}, 3), ({"config": {"weights": "b"}}, 0)]:
        project.suite(numbered(3), server.target(**options))
        assert project("run", "--json").run["cached"] == cached
