"""Which row of a table is its header."""

import openpyxl
import pytest

TABLES = {
    "a header inside a cell": (
        'question,answer\nq,a\n"Parse:\ninput,expected\nx,y",a\nr,a\ns,a\n',
        ["q", "Parse:\ninput,expected\nx,y", "r", "s"],
    ),
    "the same, with another separator": (
        'id;question\n1;"Parse:\ninput,expected\nx"\n2;r\n',
        ["Parse:\ninput,expected\nx", "r"],
    ),
    "a header inside a title": (
        '"Columns are\ninput,expected\nor the like";\nquestion;answer\nq;a\n',
        ["q"],
    ),
    "an unclosed quote in a title": ('"Spring cases\nquestion,answer\nq,a\n', ["q"]),
    "the same, and quotes below": ('"Spring\nquestion,answer\n"q, r",a\n', ["q, r"]),
    "a line break in the header": ('"Case\nnote",question,"Expected\noutput"\nn,q,a\n', ["q"]),
    "a row like a header": ("question,answer\nq,a\ninput,expected\nr,a\n", ["q", "input", "r"]),
    "the same, in one column": ("question\nq\ninput\nr\n", ["q", "input", "r"]),
    "the same, with no answers": ("question,team\nq,a\ninput,b\n", ["q", "input"]),
    "a title like a header": ("Question,\ninput,expected\nq,a\n", ["q"]),
    "settings above a gap": ("Prompt,v2\n\ninput,expected\nq,a\n", ["q"]),
    "a repeated header": ("input,expected\nq,a\ninput,expected\nr,a\n", ["q", "r"]),
}


def asked(project):
    project.app("return text")
    project("run")
    return [trial["output"] for trial in project.trials()]


@pytest.mark.parametrize("name", TABLES)
def test_the_header_is_found_and_a_case_can_be_added(project, name):
    text, inputs = TABLES[name]
    project.write("cases.csv", text)
    project.suite("cases.csv")
    assert asked(project) == inputs
    assert "Added to cases.csv" in project("add", "new", "--expected", "b").stdout
    assert asked(project) == [*inputs, "new"]


def test_a_workbooks_row_like_a_header_is_a_case(project):
    book = openpyxl.Workbook()
    for row in (["Prompt", "v2"], [], ["question", "answer"], ["q", "a"], ["input", "expected"]):
        book.active.append(row)
    book.save(project.path / "cases.xlsx")
    project.suite("cases.xlsx")
    assert asked(project) == ["q", "input"]


def test_two_rows_that_could_each_be_the_header_are_refused(project):
    project.write("cases.csv", "question,team\nq,a\ninput,expected\nr,b\n")
    project.suite("cases.csv")
    said = project("lint", code=2).stderr
    assert "cases.csv:3: the header could be this row or the one on line 1" in said
    project.suite("cases.csv", fields={"input": "question", "expected": "team"})
    assert asked(project) == ["q", "input", "r"]


def test_lines_are_counted_past_a_header_with_a_line_break(project):
    project.write("cases.csv", 'input,"Expected\noutput"\nq,a,b\n')
    project.suite("cases.csv")
    assert "cases.csv:3: the header has 2 cells" in project("lint", code=2).stderr
