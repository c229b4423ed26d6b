"""The review page, in a real browser."""

import http.client
import json
import os
import re
from contextlib import closing, contextmanager

import pytest
from playwright.sync_api import expect

HOSTILE = "</pre><b>hi</b><script>document.title = 'owned'</script>"


@pytest.fixture
def reviewed(project, server):
    """A run with a split panel (d), a flip (f) and a low confidence (u) among ten cases."""
    split = lambda r: r.body["model"] == "harsh" and "case d" in r.prompt  # noqa: E731
    server.reply = lambda request: (
        f"Secret reasoning.\nVerdict: {'fail' if split(request) else 'pass'}"
    )
    judges = {"kind": server.target(), "harsh": server.target(use="openai:harsh")}
    checks = [{"contains": "Hello"}, {"judge": {"criteria": "It is polite.", "by": list(judges)}}]
    project.suite(
        [{"id": c, "input": f"case {c}"} for c in "abcdefghiu"],
        top={"judges": judges},
        checks=checks,
    )
    for broken in ("", "case f"):
        project.app(
            f"return {{'output': 'Bye' if text == {broken!r} else 'Hello ' + {HOSTILE!r}, "
            "'confidence': 0.2 if text == 'case u' else 0.9}"
        )
        project("run") if broken else project.accept()
    return project


@contextmanager
def serving(project, *arguments):
    with project.start("review", *arguments) as process:
        try:
            yield re.search(r"http://\S+", process.stdout.readline())[0]
        finally:
            process.kill()


def labels(project):
    return [json.loads(line) for line in project.read("seatrial.labels.jsonl").splitlines()]


def test_labelling_by_keyboard(reviewed, page):
    with serving(reviewed, "--reviewer", "ann", "--sample", 0) as url:
        page.goto(url)
        expect(page.locator("#conversation")).to_have_text("case d")
        expect(page.locator("#reply")).to_have_text(f"Hello {HOSTILE}")
        assert (page.title(), page.locator("b").count()) == ("Review · seatrial", 0)
        page.keyboard.press("n")
        page.keyboard.type("fine, if stiff\n")
        page.keyboard.press("p")
        expect(page.locator("#conversation")).to_have_text("case f")
        page.keyboard.press("f")
        expect(page.locator("#conversation")).to_have_text("case u")
        page.reload()
        expect(page.locator("#count")).to_have_text("2 of 3 labelled by ann")
        page.keyboard.press("ArrowLeft")
        expect(page.locator("#given")).to_have_text("you said fail")
        if folder := os.environ.get("SEATRIAL_SCREENSHOTS"):
            page.keyboard.press("ArrowLeft")
            page.screenshot(path=f"{folder}/review.png")
    saved = [(each["case"], each["passed"], each["note"]) for each in labels(reviewed)]
    assert saved == [("d", True, "fine, if stiff"), ("f", False, "")]
    page.keyboard.press("p")
    expect(page.locator("#status")).to_contain_text("NOT SAVED")

    with serving(reviewed, "--reviewer", "bob", "--sample", 9) as url:
        page.goto(url)
        expect(page.locator("#count")).to_have_text("0 of 10 labelled by bob")
        expect(page.locator("#sampled")).to_be_visible()
        page.click("#fail")
        expect(page.locator("#count")).to_contain_text("1 of")
    assert [labels(reviewed)[-1][key] for key in ("reviewer", "case", "sampled")] == [
        "bob",
        "d",
        True,
    ]


def test_it_is_blind_and_answers_only_itself(reviewed):
    with serving(reviewed) as url:

        def ask(method, path, body=None, **headers):
            with closing(http.client.HTTPConnection(url.removeprefix("http://"))) as connection:
                connection.request(
                    method, path, body, {"Content-Type": "application/json"} | headers
                )
                response = connection.getresponse()
                return response.status, response.read().decode()

        status, queue = ask("GET", "/queue")
        assert (status, url.startswith("http://127.0.0.1:")) == (200, True)
        assert not re.search("harsh|Secret|app|votes", json.dumps(json.loads(queue)["items"]))
        label = json.dumps({"id": json.loads(queue)["items"][0]["id"], "passed": True})
        assert ask("GET", "/queue", Host="evil.example")[0] == 403
        assert ask("POST", "/labels", label, Origin="https://evil.example")[0] == 403
        assert ask("POST", "/labels", label, **{"Content-Type": "text/plain"})[0] == 400
        assert ask("POST", "/labels", '{"id": "x", "passed": true}')[0] == 400
        assert ask("GET", "/../seatrial.yaml")[0] == 404
        assert not (reviewed.path / "seatrial.labels.jsonl").exists()
        assert ask("POST", "/labels", label, Origin=url)[0] == 200


def test_a_damaged_labels_file_names_its_line(reviewed):
    reviewed.write("seatrial.labels.jsonl", "<<<<<<< HEAD\n")
    for command in ("judges", "run"):
        assert "seatrial.labels.jsonl:1" in reviewed(command, code=2).stderr


def test_a_later_note_is_saved_and_a_double_click_labels_one_reply(reviewed, page):
    with serving(reviewed, "--reviewer", "ann", "--sample", 0) as url:
        page.goto(url)
        page.locator("#pass").click()
        expect(page.locator("#conversation")).to_have_text("case f")
        page.locator("#pass").dispatch_event("click", {"detail": 2})
        page.keyboard.press("ArrowLeft")
        expect(page.locator("#conversation")).to_have_text("case d")
        page.keyboard.press("n")
        page.keyboard.type("on second thoughts\n")
        expect(page.locator("#status")).to_have_text("The note is saved.")
        page.set_viewport_size({"width": 400, "height": 260})
        page.keyboard.press("PageDown")
        assert page.locator("main").evaluate("main => main.scrollTop") > 0
    assert [(e["case"], e["note"]) for e in labels(reviewed)] == [
        ("d", ""),
        ("d", "on second thoughts"),
    ]
    with serving(reviewed, "--reviewer", "bob", "--port", url.rpartition(":")[2]):
        page.keyboard.press("f")
        expect(page.locator("#status")).to_contain_text("from an earlier review")
    assert len(labels(reviewed)) == 2
