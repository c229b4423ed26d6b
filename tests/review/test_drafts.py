"""Drafts become answers, on the page or through a sheet, and people do not undo each other."""

import csv
import http.client
import io
import json
import signal
from contextlib import closing, contextmanager

import pytest

import seatrial

TOPICS = ["refund", "delivery", "login", "pets"]


def sample(project, topics, name):
    lines = [{"question": f"About {topic}", "reply": topic} for topic in topics]
    project.write("log.jsonl", "\n".join(map(json.dumps, lines)))
    project("sample", "log.jsonl", "-o", name)


def filled(project, answers, name="sheet.csv", *options):
    """Export the review, give each draft's cells, and save it."""
    project("review", "--export", name, *options)
    sheet = list(csv.DictReader(io.StringIO(project.read(name).lstrip("\ufeff"))))
    text = io.StringIO()
    writer = csv.DictWriter(text, list(sheet[0]))
    writer.writeheader()
    writer.writerows(row | answers.get(row["reply"], {}) for row in sheet)
    project.write(name, text.getvalue())


def answers(project):
    return {c.vars["draft"]: c.expected for c in seatrial.load().scenarios["qa"].cases}


@pytest.mark.parametrize("name", ["cases.csv", "cases.jsonl", "cases.json", "cases.yaml"])
@pytest.mark.parametrize("has_run", [False, True])
def test_a_confirmed_or_typed_answer_becomes_expected(project, name, has_run):
    sample(project, TOPICS, name)
    project.suite(name)
    if has_run:
        project.app("return 'other'")
        project("run")
    typed = 'no: "007",\nnever'
    given = {
        "refund": {"verdict": "pass"},
        "login": {"expected": typed},
        "pets": {"verdict": "fail"},
    }
    filled(project, given)
    said = project("review", "--import", "sheet.csv").stdout
    assert "Still without an answer: 2 drafts" in said
    wanted = {"refund": "refund", "login": typed, "pets": None, "delivery": None}
    assert answers(project) == wanted
    project("review", "--import", "sheet.csv")
    assert answers(project) == wanted


def test_an_answer_that_is_no_choice_changes_nothing(project):
    sample(project, ["refund", "login"], "out.jsonl")
    project.suite("out.jsonl", choices=list(TOPICS))
    before = project.read("out.jsonl")
    filled(project, {"refund": {"verdict": "pass"}, "login": {"expected": "logon"}})
    assert "logon" in project("review", "--import", "sheet.csv", code=2).stderr
    assert project.read("out.jsonl") == before


def test_drafts_are_answered_on_the_page(project, page):
    project.suite(
        [{"input": f"About {topic}", "draft": topic} for topic in TOPICS], choices=[*TOPICS]
    )
    with project.start("review", "--no-open") as review:
        try:
            page.goto(review.stdout.readline().split()[2])
            page.get_by_text("Draft 1").wait_for()
            page.keyboard.press("p")
            page.get_by_text("Draft 2").wait_for()
            for text, status in (("nonsense", "NOT SAVED"), ("pets", "Draft 3")):
                page.keyboard.press("a")
                page.get_by_label("The right answer").fill(text)
                page.keyboard.press("Enter")
                page.get_by_text(status).wait_for()
        finally:
            review.send_signal(signal.SIGINT)
        assert "for 2 cases" in review.communicate()[0]
    assert answers(project) == {"refund": "refund", "delivery": "pets", "login": None, "pets": None}


EXCEL = (
    '\ufeffinput,expected,draft\r\n"Caf\xe9\nhours?",,"9 to 5\nnot Sunday"\r\n'
    '"needless quotes","a\nb",\r\n\r\nlast,"","x\r\ny"'
)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
def test_confirming_a_draft_changes_only_its_cell(project, encoding):
    file = project.write("cases.csv", EXCEL.encode(encoding))
    project.write("seatrial.yaml", "scenarios: {qa: {cases: cases.csv}}")
    filled(project, {"9 to 5\nnot Sunday": {"verdict": "pass"}})
    project("review", "--import", "sheet.csv")
    after = EXCEL.replace('?",,', '?","9 to 5\nnot Sunday",')
    assert file.read_bytes() == after.encode(encoding)


def test_a_new_column_and_a_new_row_move_no_line_end(project):
    file = project.write("cases.csv", b'input,draft\r\n"a\nb","c\nd"\r\n"e\nf",g\r\n')
    project.suite("cases.csv")
    filled(project, {"c\nd": {"verdict": "pass"}})
    project("review", "--import", "sheet.csv")
    assert file.read_bytes() == b'input,draft,expected\r\n"a\nb","c\nd","c\nd"\r\n"e\nf",g,\r\n'
    project("add", "h\ni", "--expected", "j")
    assert file.read_bytes() == (
        b'input,draft,expected,origin\r\n"a\nb","c\nd","c\nd",\r\n"e\nf",g,,\r\n'
        b'"h\ni",,j,defect\r\n'
    )


def test_an_answer_is_written_in_the_encoding_that_the_suite_names(project):
    file = project.write("cases.csv", "input,expected,draft\nKde?,,řeka\n".encode("cp1250"))
    project.suite({"file": "cases.csv", "encoding": "cp1250"})
    filled(project, {"řeka": {"verdict": "pass"}})
    project("review", "--import", "sheet.csv")
    assert file.read_bytes().decode("cp1250").endswith("Kde?,řeka,řeka\n")


@contextmanager
def reviewing(project, reviewer):
    """Start a review. Yield a function that posts a label for its first item, as the page does."""
    with project.start("review", "--no-open", "--reviewer", reviewer) as process:
        try:
            host = process.stdout.readline().split()[2].removeprefix("http://")

            def ask(method, path, body=None):
                with closing(http.client.HTTPConnection(host)) as connection:
                    connection.request(method, path, body, {"Content-Type": "application/json"})
                    return connection.getresponse().read().decode()

            first = {"id": json.loads(ask("GET", "/queue"))["items"][0]["id"]}
            yield lambda **label: ask("POST", "/labels", json.dumps(first | label))
        finally:
            process.kill()


def test_a_confirmation_does_not_replace_another_persons_correction(project):
    project.suite([{"input": "Where?", "draft": "Leeds"}])
    filled(project, {"Leeds": {"verdict": "pass"}})
    with reviewing(project, "ann") as ann, reviewing(project, "bob") as bob:
        assert ann(passed=False, expected="Yrok") == ann(passed=False, expected="York") == "Saved."
        assert 'has its `expected` already: "York"' in bob(passed=True)
        assert bob(passed=False, expected="York") == "Saved."
    assert 'already: "York"' in project("review", "--import", "sheet.csv").stderr
    assert answers(project) == {"Leeds": "York"}


def test_two_peoples_sheets_do_not_replace_each_other(project):
    project.suite([{"input": "Where?", "expected": "Leeds"}])
    project.app("return 'Leeds'")
    project("run")
    filled(project, {"Leeds": {"verdict": "pass"}}, "ann.csv", "--reviewer", "ann")
    filled(project, {"Leeds": {"verdict": "fail"}}, "other.csv")
    assert "names ann" in project("review", "--import", "ann.csv", "--reviewer", "b", code=2).stderr
    assert "--reviewer NAME" in project("review", "--import", "other.csv", code=2).stderr
    project("review", "--import", "ann.csv")
    project("review", "--import", "other.csv", "--reviewer", "bob")
    labels = map(json.loads, project.read("seatrial.labels.jsonl").splitlines())
    assert [(each["reviewer"], each["passed"]) for each in labels] == [
        ("ann", True),
        ("bob", False),
    ]
