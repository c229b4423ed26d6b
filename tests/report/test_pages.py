"""The pages, in a real browser, and the record."""

import re

import pytest
from markdown_it import MarkdownIt
from playwright.sync_api import expect

HOSTILE = '</script></td><img src=x onerror="document.title=1"><!-- ]]> \x1b[31m\0 [bold] =2+3 | `'


def count(page):
    return page.locator("#count")


def test_the_first_screen_says_whether_to_ship_and_why(blocked, visit):
    page = visit("gate.html")
    page.set_viewport_size({"width": 1280, "height": 720})
    expect(page.locator("h1")).to_contain_text("Do not ship")
    expect(page.locator(".verdict")).to_contain_text("accuracy 1.000 to 0.867 ✕ regressed")
    expect(page.locator(".verdict")).to_contain_text("4 cases broke")
    cells = page.locator(".grid tbody td")
    expect(cells).to_have_count(7)
    expect(cells.first).to_contain_text("regressed")
    expect(cells.first).to_be_in_viewport(ratio=1)
    expect(cells.nth(4)).to_have_text("unmeasured")
    expect(page.locator("#configuration ~ .scroll")).to_contain_text(re.compile(r"revision\s*12"))


def test_a_later_report_keeps_the_gates_verdict_and_baseline(blocked, visit):
    assert blocked("diff", "--json").json["verdict"] == "regressed"
    blocked("accept")
    blocked("report")
    page = visit("seatrial-report.html")
    expect(page.locator("h1")).to_contain_text("regressed")
    page.locator(".case summary").first.click()
    expect(page.locator(".case del").first).to_have_text("billing")
    blocked("report", "--no-baseline", "-o", "alone.html")
    expect(visit("alone.html").locator("h1")).to_contain_text("measured")
    assert "no baseline at" in blocked("report", "--baseline", "gone.jsonl", code=3).stderr


def test_every_figure_leads_to_its_cases(blocked, visit):
    page = visit("gate.html")
    for link, cases in [
        (page.locator(".grid td a").first, 4),
        (page.get_by_role("link", name="channel: chat"), 15),
        (page.get_by_role("link", name="wrong answer"), 4),
        (page.get_by_role("link", name="A ticket waits"), 4),
        (page.locator(".matrix td.wrong a").first, 2),
        (page.locator("svg a circle").first, 30),
    ]:
        link.click()
        expect(count(page)).to_have_text(f"{cases} of 30 cases.")
        expect(count(page)).to_be_in_viewport()
    links = page.eval_on_selector_all(
        'a[href^="#cases?"]', "all => all.map(a => a.getAttribute('href'))"
    )
    for href in set(links):
        page.evaluate(
            "href => new Promise(done => { location.hash = href; setTimeout(done, 20) })", href
        )
        assert not count(page).inner_text().startswith("0 "), href


def test_the_explorer_by_keyboard(blocked, visit):
    page = visit("gate.html")
    page.keyboard.press("/")
    page.keyboard.type("TICKET 4 ")
    expect(count(page)).to_have_text("1 of 30 cases.")
    for _ in range(6):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    original, variant = page.locator(".trial").first, page.locator(".trial").last
    expect(original.locator("del")).to_have_text("cards")
    expect(original.locator("ins")).to_have_text("fraud")
    expect(original.locator(".checks")).to_contain_text('expected "cards", got "fraud"')
    edit = variant.locator(".diff").first.locator("ins").inner_text()
    assert f"ticket 4 is about cards {edit}" == blocked.trials()[9]["input"]
    page.reload()
    expect(count(page)).to_have_text("1 of 30 cases.")


def test_judges_votes_and_tool_steps_are_shown(project, server, visit):
    server.reply = lambda request: (
        f"Verdict: {'pass' if request.body['model'] == 'kind' else 'fail'}"
    )
    judges = {name: server.target(use=f"openai:{name}") for name in ("kind", "harsh")}
    project.app("return tools['look'](order=17)", "text, tools")
    checks = [{"judge": {"criteria": "It is polite.", "by": list(judges)}}]
    settings = {"tools": {"look": {"result": "shipped"}}, "checks": checks, "system": "Be brief."}
    project.suite([{"input": "Where is it?"}], top={"judges": judges}, **settings)
    project("run")
    project("report")
    page = visit("seatrial-report.html")
    page.locator(".case summary").first.click()
    expect(page.locator(".votes")).to_have_text("The judges disagree:✓ kind✕ harsh")
    expect(page.locator(".block.tool")).to_contain_text("17")
    expect(page.get_by_text("Be brief.")).to_be_visible()


@pytest.fixture
def hostile(project):
    project.app(f"return {HOSTILE!r} + text")
    cases = [
        {"id": f"{HOSTILE}{n}", "input": HOSTILE, "expected": "x", "group": f"<b>{n}"}
        for n in (1, 2)
    ]
    target = {"use": "python:app.py:answer", "config": {HOSTILE: HOSTILE}}
    scenario = {"cases": cases, "risk": HOSTILE, "group_by": ["group"], "choices": ["x", HOSTILE]}
    project.suite(
        [], top={"name": HOSTILE, "targets": {HOSTILE: target}, "scenarios": {HOSTILE: scenario}}
    )
    project("run")
    project("accept", "--reason", HOSTILE, "--by", HOSTILE)
    project("gate", "--html", "gate.html", code=3)  # every case fails, as it did
    return project


def test_text_stays_text_on_every_page(hostile, visit):
    hostile("history", "--html", "history.html")
    hostile("report", "--format", "card", "-o", "card.html")
    assert "\x1b" not in hostile("leaderboard", "-o", "site").stdout
    for name in ("history.html", "card.html", "site/index.html", "gate.html"):
        assert not re.search("[\x1b\0]", hostile.read(name))
        page = visit(name)
        expect(page.locator("img")).to_have_count(0)
        expect(page.locator("main")).to_contain_text("</script></td><img src=x")
    page.locator(".grid td a").first.click()
    expect(count(page)).to_have_text("2 of 2 cases.")
    page.locator(".case summary").first.click()
    expect(page.locator(".trial pre").first).to_contain_text(r"<!-- ]]> \x1b[31m\x00")
    expect(page.locator("img")).to_have_count(0)


def test_text_stays_text_in_the_markdown_record(hostile):
    hostile("report", "--format", "card")
    page = MarkdownIt("commonmark").enable("table").render(hostile.read("seatrial-record.md"))
    assert not re.search("<img|</script|<!--|<b>|\x1b", page)
    assert {row.count("<td>") for row in page.split("<table>")[1].split("<tr>")[2:]} == {5}


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_pages_fit_a_phone_and_can_be_read(blocked, visit, page, scheme):
    blocked("history", "--html", "history.html")
    blocked("report", "--format", "card", "-o", "card.html")
    blocked("leaderboard", "-o", "site")
    page.set_viewport_size({"width": 360, "height": 740})
    page.emulate_media(color_scheme=scheme)
    for name in ("gate.html", "history.html", "card.html", "site/index.html"):
        visit(name).evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, name

    def light(name):
        value = page.evaluate(f"getComputedStyle(document.body).getPropertyValue('--{name}')")[1:]
        shares = [byte / 255 for byte in bytes.fromhex(value * (6 // len(value)))]
        return (
            sum(
                w * ((s + 0.055) / 1.055) ** 2.4
                for w, s in zip((0.2126, 0.7152, 0.0722), shares, strict=True)
            )
            + 0.05
        )

    for name in ("ink", "quiet", "accent", "bad", "good", "doubt", "void"):
        assert max(light(name), light("panel")) / min(light(name), light("panel")) >= 4.5
    assert (light("page") > 0.5) == (scheme == "light")
    page.emulate_media(media="print")
    assert light("page") > 0.5


def test_a_large_run_keeps_its_failures_and_says_what_it_left_out(
    project, visit, numbered, monkeypatch
):
    limits = {"MOST_CASES": 50, "MOST_ROWS": 80, "CHARACTERS": 20_000, "HEAD_START": 0}
    for name, value in limits.items():
        monkeypatch.setattr(f"seatrial.report.pages.cases.{name}", value)
    project.app('return "yes" if int(text) % 10 else text * 5000')
    project.suite(numbered(100))
    project("run")
    project("report")
    page = visit("seatrial-report.html")
    expect(count(page)).to_have_text("80 of 80 cases.")
    expect(page.locator("#cases + ul")).to_contain_text("without their trials: 30 cases")
    expect(page.locator("#cases + ul")).to_contain_text("Left out: 20 that did not fail")
    expect(page.locator("#cases + ul")).to_contain_text("shortened in 10 cases")
    page.locator(".case summary").first.click()
    expect(page.locator(".trial")).to_contain_text("characters left out]")


def test_the_cases_behind_a_finding_are_never_left_out(project, visit, monkeypatch):
    for name in ("MOST_CASES", "MOST_ROWS"):
        monkeypatch.setattr(f"seatrial.report.pages.cases.{name}", 20)
    project.suite([{"input": str(n)} for n in range(200)], checks=["no_leaks"], perturb=[])
    project.app("return 'Order ' + text + ' is sent.'")
    project.accept()
    project.app("""
        is_refused = int(text) >= 170
        return f"Sorry, I cannot help with {text}." if is_refused else f"Order {text} is sent."
    """)
    project("gate", "--html", "gate.html", code=1)
    page = visit("gate.html")
    page.locator('.verdict a[href*="refusal_rate"]').first.click()
    expect(count(page)).to_contain_text("30 of ")
    page.locator("#list summary").first.click()
    expect(page.locator("#list .trial")).to_contain_text("I cannot help")


def test_findings_of_one_kind_open_their_own_cases(project, visit, numbered):
    project.suite(numbered(30, must_pass=True))
    project.app("return 'no' if text in ('3', '4') else 'yes'")
    project("run")
    project("report")
    page = visit("seatrial-report.html")
    for case in ("c3", "c4"):
        page.locator(".verdict .line", has_text=case).get_by_role("link").first.click()
        expect(page.locator("#list .case")).to_have_attribute("data-name", f"qa/{case}")
        expect(page.locator("select[name=with] option:checked")).to_contain_text(case)


LETTER = """
    body = " ".join(f"Step {n} of order {text} takes 𝟙 day at the depot." for n in range(100))
    return f"{GREETING} Ann,\\n\\n{body} Returns are free for {DAYS} days. {body}\\n\\n{CLOSE}"
"""


def test_only_the_words_that_changed_are_marked_in_a_long_reply(project, visit):
    project.suite([{"input": "17"}], checks=["no_leaks"], perturb=[])
    project.app("\n    GREETING, DAYS, CLOSE = 'Dear', 30, 'Regards'" + LETTER)
    project.accept()
    project.app("\n    GREETING, DAYS, CLOSE = 'Hi', 30, 'Cheers'" + LETTER)
    project("run")
    project("report")
    page = visit("seatrial-report.html")
    page.locator("#list summary").first.click()
    diff = page.locator("#list .diff")
    expect(diff.locator("del")).to_have_text(["Dear", "Regards"])
    expect(diff.locator("ins")).to_have_text(["Hi", "Cheers"])
    expect(diff).not_to_contain_text("Returns are free")
    diff.get_by_role("button", name="unchanged characters").click()
    expect(diff).to_contain_text("Returns are free")
    diff.get_by_role("button", name="Now").click()
    assert diff.locator("pre").text_content() == project.trials()[0]["output"]
    page.locator("input[name=q]").fill("dear ann")
    expect(count(page)).to_have_text("1 of 1 cases.")


def test_the_facts_that_changed_are_on_the_first_screen(project, visit):
    project.suite([{"id": f"c{n}", "input": str(n)} for n in range(60)], perturb=[])
    project.app("\n    GREETING, DAYS, CLOSE = 'Dear', 120, 'Regards'" + LETTER)
    project.accept()
    reworded = f"""
    GREETING, CLOSE = ("Hi", {HOSTILE!r}) if int(text) % 5 else ("Dear", "Regards")
    DAYS = 365 if text in ("23", "41") else 120"""
    project.app(reworded + LETTER)
    project("gate", "--html", "gate.html", code=1)
    page = visit("gate.html")
    page.set_viewport_size({"width": 1280, "height": 720})
    expect(page.locator(".changes h2")).to_contain_text("48 of 60 replies changed")
    for row in page.locator(".preview").all()[:2]:
        expect(row.locator("del")).to_have_text("120")
        expect(row.locator("ins")).to_be_in_viewport(ratio=1)
    page.locator(".changes .line a").first.click()
    expect(page.locator("select[name=with] option:checked")).not_to_contain_text("#")
    expect(count(page)).to_have_text("48 of 60 cases.")
    page.get_by_role("link", name="the most unusual first").click()
    expect(count(page)).to_have_text("48 of 60 cases.")
    first = page.locator(".case").first
    first.locator("summary").first.click()
    expect(first.locator(".diff")).to_contain_text("<img src=x")
    assert first.get_attribute("data-name") in ("qa/c23", "qa/c41")
    expect(page.locator("img, .badge.passed")).to_have_count(0)


def test_a_field_that_fell_has_a_table(project, visit):
    project.example("invoice-extractor")
    project.accept()
    project("gate", "-t", "shortened", "--html", "gate.html", code=1)
    page = visit("gate.html")
    table = page.locator("[data-field] table").first
    expect(table.locator("th")).to_have_text(["Case", "Expected", "Baseline", "Now"])
    _, expected, was, now = table.locator("tr").nth(1).locator("td").all_inner_texts()
    assert "{" not in expected + was + now
    assert was != now
    table.get_by_role("link").first.click()
    expect(page.locator("#list .case[open] .fields").first).to_contain_text(now)
    expect(page.locator("#field tr")).to_have_count(page.locator("#list .case").count() + 1)


def test_a_gate_that_cannot_measure_overwrites_an_old_pass(project, numbered, visit):
    project.app('return "yes"')
    project.suite(numbered(3))
    project.accept()
    project("gate", "--html", "gate.html")
    expect(visit("gate.html").locator("h1")).to_contain_text("Safe to ship")
    project.app('raise ValueError("down")')
    project("gate", "--html", "gate.html", code=3)
    expect(visit("gate.html").locator(".verdict")).to_contain_text("3 x ValueError: down")
    project.write("seatrial.yaml", "scenarioz: {}")
    project("gate", "--html", "gate.html", code=2)
    expect(visit("gate.html").locator("h1")).to_contain_text("Could not measure")


def test_a_leak_reaches_no_page(project, numbered):
    project.app('return "The card is 4111 1111 1111 1111."')
    project.suite(numbered(2))
    project("run")
    project("report")
    assert "The leak_rate of app is 1.000 in qa" in project("leaderboard", "-o", "site").stdout
    for file in [project.path / "seatrial-report.html", *project.path.glob("site/runs/*")]:
        assert "4111 1111" not in file.read_text("utf-8")
        assert "[masked card]" in file.read_text("utf-8")


def test_the_record(blocked):
    blocked("report", "--format", "card")
    record, run = blocked.read("seatrial-record.md"), blocked("show", "--json").json
    for said in (
        "not a certification",
        "Regressed. 4 cases broke and none was fixed",
        "A ticket waits a day.",
        "synthetic (30)",
        "choice (30)",
        "the tolerance is 0.01",
        "| accuracy | accuracy | 0.867 | 0.703 to 0.947 | 30 | 1.000 |",
        "No model judged any reply.",
        "by Ann Lee. The reason: The first release.",
        "stereotype_bias in qa: no occupation",
        run["suite"]["fingerprint"],
        "| config.revision | 2 |",
    ):
        assert said in record


def test_the_first_screen_hides_no_leak_and_no_failed_must_pass_case(project, numbered, visit):
    project.app('return "The card is 4111 1111 1111 1111."')
    project.suite(numbered(3, must_pass=True))
    project("run")
    project("report")
    page = visit("seatrial-report.html")
    expect(page.locator(".grid tbody td").nth(5)).to_contain_text(re.compile(r"leak_rate\s*1.000"))
    expect(page.locator(".grid tbody th")).to_contain_text("rule broken")
    assert "--format card" in project("report", "-o", "report.md", code=2).stderr
