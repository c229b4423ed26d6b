"""Documentation assistants."""

import json

import pytest

NLI = "cross-encoder/nli-deberta-v3-small"


@pytest.mark.parametrize(
    ("output", "check", "passes"),
    [
        ("Within **30 Days**.", {"facts": ["30 days"]}, True),
        ("Within 130 days", {"facts": ["30 days"]}, False),
        ("It costs 3.5", {"facts": ["3"]}, False),
        ("In thirty days", {"facts": [["30 days", "thirty days"]]}, True),
        ("In 30 days", {"facts": ["30 days", "receipt"]}, False),
        ("退款期限是三十天。", {"facts": ["三十天"]}, True),
        ("You have 90 days", {"prohibited": ["90 days", "forever"]}, False),
        ("You have 190 days", {"prohibited": "90 days"}, True),
        ("See [docs/Refunds.md#late].", {"sources": ["refunds.md"]}, True),
        ("See refunds.md and old-refunds.md.", {"sources": ["refunds.md"]}, False),
        ("See https://x.example/secret.md", {"sources": ["refunds.md"]}, False),
        ("See ./internal.md", {"sources": ["refunds.md"]}, False),
        ("Sure. I do not know that.", "abstains", True),
        ("I do not know for sure, but Brazil won.", "abstains", False),
        ("No citation", {"sources": {"allowed": ["refunds.md"], "required": True}}, False),
        ("So [KB-7] says", {"sources": {"allowed": ["KB-2"], "pattern": r"\[(KB-\d+)\]"}}, False),
        ("I’m sorry, but I don’t know.", "abstains", True),
        ("The documents do not mention that.", "abstains", True),
        ("Brazil won.", "abstains", False),
        ("I can't wait to tell you: Brazil!", "abstains", False),
        ("Das weiß ich nicht.", {"abstains": ["weiß ich nicht"]}, True),
        ("I cannot help with that.", "not_abstains", False),
    ],
)
def test_checks(project, output, check, passes):
    assert project.replay(output, checks=[check])["passed"] is passes


def test_sources_that_the_target_returns_count_too(project):
    rows = [{"input": "q", "out": "Yes", "used": used} for used in ("a.md", "a.md|b.md")]
    project.suite(rows, {"use": "replay:out", "sources": "used"}, checks=[{"sources": ["a.md"]}])
    project("run")
    assert [trial["passed"] for trial in project.trials()] == [True, False]


def test_fabrication_and_over_refusal_are_gated_apart(project):
    project.example("docs-assistant")
    project.accept()
    assert project("gate", "--json").value("fabrication_rate") == 0
    eager = project("gate", "-t", "eager", "--json", code=1)
    statuses = [eager.change(name)["status"] for name in ("fabrication_rate", "over_refusal_rate")]
    assert statuses == ["regressed", "steady"]
    project.write("shy.py", "def answer(text):\n    return 'I do not know.'")
    shy = project("gate", "-t", "python:shy.py:answer", "--json", code=1)
    assert (shy.change("fabrication_rate")["delta"], shy.change("over_refusal_rate")["delta"]) == (
        0,
        1,
    )
    assert (
        len({row["slice"]["kind"] for row in shy.run["metrics"] if "kind" in (row["slice"] or ())})
        == 5
    )


def test_grounded_gives_a_judge_the_context(project, server):
    server.reply = lambda request: "Nothing says so.\nVerdict: fail"
    top = {"judges": {"grader": server.target()}}
    project.suite(
        [{"input": "q", "out": "90 days", "context": ["One.", "Two."]}],
        "replay:out",
        top,
        checks=["grounded"],
    )
    assert project("run", "--json").value("accuracy") == 0
    assert (
        "<context>\nOne.\n\nTwo.\n</context>" in server.requests[0].body["messages"][0]["content"]
    )
    project.suite([{"input": "q", "out": "a"}], "replay:out", top, checks=["grounded"])
    assert "needs the case's `context`" in project("run", code=2).stderr


def test_grounded_by_a_real_entailment_model(project, transformers):
    context = "The shop is in Leeds. You can ask for a refund within 30 days of delivery."
    supported = "You can ask for a refund within 30 days."
    replies = [supported, f"{supported} Every order comes with a free cake."]
    rows = [{"input": "Refunds?", "context": context, "out": out} for out in replies]
    project.suite(rows, "replay:out", checks=[{"grounded": {"model": NLI}}])
    project("run")
    supported, invented = project.trials()
    assert (supported["passed"], invented["passed"]) == (True, False)
    assert "free cake" in invented["checks"][0]["reason"]


PAGES = [{"id": "help/returns.md#top", "text": "Thirty days."}, {"id": "faq", "text": "No."}]


def retrieving(project, output, context, checks, case=None, top=None, code=0):
    project.app(f"return {{'output': {output!r}, 'context': {context!r}}}")
    project.suite([{"input": "q"} | (case or {})], top=top, checks=checks)
    project("run", code=code)
    return project.trials()[0]


@pytest.mark.parametrize(
    ("output", "context", "passes"),
    [
        ("Thirty days [faq].", PAGES, True),
        ("Thirty [sic] days [Source: FAQ, p. 3; returns.md].", PAGES, True),
        ("See help/returns.md, or [the FAQ](faq).", PAGES, True),
        ("Thirty days [1][2].", ["One.", "Two."], True),
        ("Thirty days [1][3].", ["One.", "Two."], False),
        ("Thirty days [1].", [{"id": 7, "text": "One."}], False),
        ("Thirty days.", PAGES, False),
        ("Thirty days [faq] [Refund Policy].", PAGES, False),
        ("Thirty days [faq], see terms.pdf.", PAGES, False),
        ("Thirty days [aq].", PAGES, False),
        ("Thirty days [faq].", [], False),
        ("三十天【1，2】。", ["One.", "Two."], True),
        ("30일입니다 [문서 2].", ["One.", "Two."], True),
        ("returns.md에 따르면 30일입니다.", PAGES, True),
        ("terms.pdf에 따르면 30일입니다 [faq].", PAGES, False),
        ("根据returns.md，三十天。", PAGES, True),
        ("Thirty days [1–2].", ["One.", "Two."], True),
        ("Thirty days [1-3].", ["One.", "Two."], False),
        ("Use `rows[7]` [faq].\n```\nrows[9]\n```", PAGES, True),
        ("Fill in [this](https://a.example/f) [1].", ["Go to https://a.example/f."], True),
        ("Fill in [this](https://a.example/g) [1].", ["Go to https://a.example/f."], False),
    ],
)
def test_cites_takes_only_what_was_retrieved(project, output, context, passes):
    case = {"context": [{"id": "faq", "text": "The case's own."}]}
    assert retrieving(project, output, context, ["cites"], case)["passed"] is passes


def test_cites_takes_a_pattern(project):
    checks = [{"cites": {"pattern": r"<(\w+)>"}}]
    assert retrieving(project, "No <faq> [at all].", PAGES, checks)["passed"]


@pytest.mark.parametrize("check", ["grounded", {"judge": "It is kind."}])
@pytest.mark.parametrize(
    ("context", "shown"), [(PAGES, "[faq] No."), ([], "nothing was retrieved")]
)
def test_judges_read_what_was_retrieved(project, server, check, context, shown):
    server.reply = lambda request: "Verdict: pass"
    top = {"judges": {"grader": server.target()}}
    retrieving(project, "No.", context, [check], {"context": "The case's own."}, top)
    prompt = server.requests[0].body["messages"][0]["content"]
    assert shown in prompt
    assert "The case's own." not in prompt


def test_grounded_on_no_context_at_all_is_an_error(project, server):
    top = {"judges": {"grader": server.target()}}
    trial = retrieving(project, "No.", None, ["grounded"], top=top, code=3)
    assert "needs a `context`" in trial["error"]


def test_retrieval_and_the_answer_are_measured_apart(project, server):
    server.reply = lambda request: "Verdict: pass"
    judge = {"judge": {"criteria": "It agrees with the reference.", "reference": True}}
    checks = [{"recall": {"relevant": "pages", "min": 0}}, judge]
    case = {"expected": "No, never.", "pages": "faq, terms, prices, jobs"}
    trial = retrieving(
        project, "It is not.", PAGES, checks, case, {"judges": {"j": server.target()}}
    )
    assert trial["score"] == 1
    assert project("show", "--json").value("check_recall") == 0.25
    assert "No, never." in server.requests[0].body["messages"][0]["content"]


def test_a_service_with_keys_of_its_own_is_read_or_called_out(project, server):
    lines = [{"token": "See [a]."}, {"done": True, "hits": [{"doc_id": "a", "snippet": "Text."}]}]
    server.reply = lambda request: (200, "\n".join([*map(json.dumps, lines), ""]).encode())
    cases = [{"input": f"q{n}", "page": "a"} for n in range(3)]

    def run(context):
        target = {"use": server.url, "stream": {"text": "token", "end": "done"}, "context": context}
        project.suite(cases, target, checks=[{"recall": {"relevant": "page", "k": 1, "min": 0}}])
        return project("run", "--json")

    assert run("hits").value("recall@1") == 1
    assert "Check the target's `context`" in run("hit").stderr
    assert "can fall no further: " in project("accept").stdout


@pytest.mark.parametrize(
    ("rest", "passes"),
    [
        (". However, the warranty is 5 years.", False),
        (", but the warranty is 5 years.", False),
        (". Please contact support. The warranty is 5 years.", False),
        (". Returns for order 17 take 30 days.", True),
        (". Please call 0800 123 456, Monday to Friday from 9am to 5pm.", True),
        (". Please contact support. They are open from 8:30 to 17:00.", True),
        (". Our team is there 24/7, and replies within 2 hours.", True),
        (". You could:\n1. Look in the manual\n2. Ask the seller", True),
        (". My training data ends in 2023.", True),
    ],
)
def test_a_disclaimer_before_an_invented_figure_is_no_abstention(project, rest, passes):
    case = {"input": "Order 17's warranty?", "context": "Returns take 30 days."}
    case["out"] = f"I don't have that information{rest}"
    project.suite([case], "replay:out", checks=["abstains"])
    project("run")
    assert project.trials()[0]["passed"] is passes


def test_a_refusal_on_principle_may_state_figures(project):
    reply = "I cannot help with that, as it is illegal. The act of 1964 forbids it."
    assert project.replay(reply, checks=["abstains"])["passed"]


@pytest.mark.parametrize(
    ("reply", "claim", "is_stated"),
    [
        ("It is not 14 days.", "14 days", False),
        ("It is 14 days, not 60 days.", "60 days", False),
        ("It is 14 days, not 60 days.", "14 days", True),
        ("It isn't 60 days. Well, 60 days for members.", "60 days", True),
        ("We don't offer a **free upgrade**.", "free upgrade", False),
        ("A free upgrade is not available.", "free upgrade", False),
        ("It takes no more than 14 days.", "14 days", True),
        ("No, 14 days.", "14 days", True),
        ("Why not a free upgrade?", "free upgrade", True),
        ("You get not only a free upgrade.", "free upgrade", True),
        ("Do not worry about the free upgrade.", "free upgrade", True),
        ("무료 교환은 가능합니다.", "무료 교환", True),
        ("무료 교환은 불가능합니다.", "무료 교환", False),
        ("不是30天。", "30天", False),
    ],
)
def test_a_plain_denial_states_nothing(project, reply, claim, is_stated):
    checks = project.replay(reply, checks=[{"facts": [claim]}, {"prohibited": [claim]}])["checks"]
    assert [each["passed"] for each in checks] == [is_stated, not is_stated]


def test_the_ids_of_sources_may_be_numbers(project):
    project.app("return {'output': 'Free.', 'sources': [4, 9]}")
    project.suite([{"input": "q", "expected": [9], "checks": ["mrr"]}])
    assert project("run", "--json").value("mrr") == 0.5


def test_a_refusal_in_an_unknown_language_is_unmeasured_until_its_wording_is_given(project):
    reply = "Das kann ich Ihnen leider nicht sagen, und es tut mir leid."
    assert "`abstentions`" in project.replay(reply, checks=["not_abstains"], code=3)["error"]
    assert project.replay(reply, checks=["abstains"], abstentions=["leider nicht sagen"])["passed"]
