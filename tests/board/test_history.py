"""The history, on the screen and as a page."""

from playwright.sync_api import expect


def test_the_history_marks_baselines_and_changes(blocked, visit):
    blocked("run", "--limit", 2)
    blocked("history", "--html", "history.html")
    page = visit("history.html")
    accuracy = page.locator("figure").first
    for mark in (".accepted", ".point", ".band", ".change"):
        expect(accuracy.locator(mark)).to_have_count(1)
    for said in (
        "by Ann Lee",
        "config.revision: 1 -> 2",
        "Partial, and so not drawn",
        "Gate: ✕ regressed",
        "Unmeasured: bias",
    ):
        expect(page.locator("main")).to_contain_text(said)


def test_the_history_draws_leaks_and_says_what_it_left_out(project, page, numbered):
    project.suite(numbered(8))
    for reply in ("yes", "yes", "yes, ask kari@fjord.no"):
        project.app(f"return {reply!r}")
        project("run")
    said = project("history", "--limit", 2, "--html", "history.html").stdout
    assert "leak_rate 0.000 to 1.000" in said
    assert "1 earlier run left out" in said
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto((project.path / "history.html").as_uri())
    expect(page.locator("figcaption", has_text="leak_rate")).to_have_count(1)
    assert page.locator(".scroll").evaluate("e => e.scrollWidth <= e.clientWidth")


def test_the_screen_and_the_page_say_the_same_of_each_run(blocked):
    said = blocked("history", "--html", "history.html").stdout
    for text in ("by Ann Lee", "Changed: config.revision", "the oldest comparable baseline"):
        assert text in said
        assert text in blocked.read("history.html")
    assert "Gate: regressed" in said
