"""The review page says "Saved" only of what it saved, and shows what a judge was shown."""

import pytest
from playwright.sync_api import expect

import seatrial
from tests.review.test_review import labels, serving


def expected(project):
    return [case.expected for case in seatrial.load().scenarios["qa"].cases]


@pytest.fixture
def drafts(project):
    project.suite([{"input": f"Q{n}", "draft": e} for n, e in enumerate(["Leeds", "", "Hull"])])
    return project


def answer(page, text, then):
    page.keyboard.type(f"a{text}\n")
    expect(page.locator("#place")).to_have_text(then)


def test_a_pass_after_a_correction_saves_the_draft(drafts, page):
    with serving(drafts) as url:
        page.goto(url)
        expect(page.locator("#place")).to_have_text("Draft 1")
        answer(page, "York", "Draft 2")
        page.keyboard.press("ArrowLeft")
        expect(page.locator("#place")).to_have_text("Draft 1")
        page.keyboard.press("p")
        expect(page.locator("#status")).to_have_text("Saved: pass.")
    assert expected(drafts) == ["Leeds", None, None]


@pytest.mark.parametrize("keys", [["f"], ["ArrowRight", "p"]])
def test_a_draft_with_no_answer_asks_for_one(drafts, page, keys):
    with serving(drafts) as url:
        page.goto(url)
        for place, key in enumerate(keys, 1):
            expect(page.locator("#place")).to_have_text(f"Draft {place}")
            page.keyboard.press(key)
        expect(page.locator("#status")).to_contain_text("Type the right answer")
        expect(page.locator("#answer")).to_be_focused()
        expect(page.locator("#count")).to_contain_text("0 of 3")
    assert expected(drafts) == [None] * 3


def test_no_key_is_lost_while_a_save_is_under_way(drafts, page):
    held = []
    with serving(drafts) as url:
        page.goto(url)
        expect(page.locator("#place")).to_have_text("Draft 1")
        page.route("**/labels", lambda route: route.continue_() if held else held.append(route))
        page.keyboard.type("aYork\naPerth of Fifx")
        page.keyboard.press("Backspace")
        page.keyboard.type("e\n")
        held[0].continue_()
        expect(page.locator("#place")).to_have_text("Draft 3")
    assert expected(drafts) == ["York", "Perth of Fife", None]


def test_an_answer_can_be_replaced_even_after_a_restart(drafts, page):
    for text in ("Yrok", "York"):
        with serving(drafts) as url:
            page.goto(url)
            expect(page.locator("#count")).to_contain_text("of 3")
            page.keyboard.press("ArrowLeft")
            expect(page.locator("#place")).to_have_text("Draft 1")
            answer(page, text, "Draft 2")
        assert expected(drafts)[0] == text


@pytest.fixture
def judged(project, server):
    server.reply = lambda request: "Verdict: " + ("pass" if "Q0" in request.prompt else "fail")
    project.app("return {'output': 'Word. ' * 3000, 'sources': ['returns.md']}")
    cases = [{"id": str(n), "input": f"Q{n}", "context": "Returns take a week."} for n in range(2)]
    project.suite(cases, top={"judges": {"critic": server.target()}}, checks=["grounded"])
    project("run")
    return project


def test_a_reviewer_sees_the_context_the_sources_and_the_criteria(judged, page):
    with serving(judged) as url:
        page.goto(url)
        expect(page.locator("#conversation")).to_contain_text("Returns take a week.")
        expect(page.locator("#conversation")).to_contain_text("returns.md")
        expect(page.locator("#criteria")).to_be_in_viewport()


def test_a_better_reply_changes_no_check_and_labels_reach_the_card(judged, page):
    before = judged.read("seatrial.yaml")
    with serving(judged) as url:
        page.goto(url)
        for done in (1, 2):
            expect(page.locator("#place")).to_have_text(f"Reply {done}")
            is_good = "Q0" in page.locator("#conversation").inner_text()
            page.keyboard.type("p" if is_good else "aA week.\n")
            expect(page.locator("#count")).to_contain_text(f"{done} of 2")
    assert judged.read("seatrial.yaml") == before
    assert "A better reply: A week." in [each["note"] for each in labels(judged)]
    judged("report", "--format", "card", "-o", "card.md")
    assert "ever compared" not in judged.read("card.md")


def test_a_person_can_pass_a_reply_that_is_only_a_tool_call(project, page):
    project.app("return {'output': '', 'tool_calls': [{'name': 'refund', 'arguments': {}}]}")
    project.suite([{"input": "Refund me."}], checks=["human"])
    run = project("run", "--json", code=3).run["id"]
    with serving(project) as url:
        page.goto(url)
        expect(page.locator("#conversation")).to_contain_text("refund(")
        page.keyboard.press("p")
        expect(page.locator("#count")).to_contain_text("1 of 1")
    assert project("run", "--rescore", run, "--json").value("accuracy") == 1
