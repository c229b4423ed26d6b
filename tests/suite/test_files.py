"""Case files as people save them, the limits on them, and `init FILE`."""

import datetime
import json
import subprocess
import sys
import zipfile
from contextlib import suppress

import openpyxl
import pyarrow
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pyarrow import parquet

import seatrial
from seatrial.suite.formats.workbooks import displayed

DAY = datetime.datetime(2031, 2, 3, 14, 5, 9)
ROWS = [["Question", "Answer"], ["Is it open?", "yes"], ["Is it late?", "no"]]


def workbook(project, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for number, row in enumerate(rows, 1):
            for column, value in enumerate(row, 1):
                value, form = value if isinstance(value, tuple) else (value, "General")
                sheet.cell(number, column, value).number_format = form
    book.save(project.path / "cases.xlsx")


def read(project, cases, **scenario):
    project.suite(cases, **scenario)
    return [(case.input, case.expected) for case in seatrial.load().scenarios["qa"].cases]


@pytest.mark.parametrize(
    ("value", "form", "shown"),
    [
        (7, "000", "007"),
        (1.1, "0.00", "1.10"),
        (0.1 + 0.2, "General", "0.3"),
        (3.0, "General", "3"),
        (2.5, "0", "3"),
        (0.155, "0.0%", "15.5%"),
        (-1234.5, '"$"#,##0.00', "-$1,234.50"),
        (-1234.5, "#,##0.00_);[Red](#,##0.00)", "(1,234.50)"),
        (0, '#,##0;-#,##0;"none"', "none"),
        (9.9, "#,##0.00\\ [$€-407]", "9.90 €"),
        (5551234, "000\\-0000", "555-1234"),
        (12345.678, "0.00E+00", "1.23E+04"),
        (1500000, '0.0,,"M"', "1.5M"),
        (True, "General", "TRUE"),
        (DAY, "dd/mm/yyyy", "03/02/2031"),
        (DAY, "mm-dd-yy", "2031-02-03"),
        (DAY, "ddd d mmmm yy, h:mm:ss AM/PM", "Mon 3 February 31, 2:05:09 PM"),
        (datetime.time(11, 45), "hh:mm", "11:45"),
        ("010", "@", "010"),
    ],
)
def test_a_workbooks_values_are_read_as_displayed(project, value, form, shown):
    workbook(project, Cases=[["input", "expected"], ["q", (value, form)]])
    assert read(project, "cases.xlsx") == [("q", shown)]


def test_a_workbook_with_notes_a_title_and_blank_rows(project):
    untidy = [
        ["Cases for the spring release"],
        [],
        [None, *ROWS[0]],
        [],
        *([None, *row] for row in ROWS[1:]),
    ]
    workbook(project, Notes=[["Read me first"]], Cases=untidy)
    assert read(project, "cases.xlsx") == [tuple(row) for row in ROWS[1:]]


def test_a_sheet_is_named_where_there_is_a_choice(project):
    workbook(project, Old=ROWS, New=ROWS[:2])
    project.suite("cases.xlsx")
    assert "any of these sheets: Old, New" in project("run", code=2).stderr
    assert len(read(project, "cases.xlsx#new")) == 1
    project.suite("cases.xlsx#Nev")
    assert "Did you mean `New`" in project("run", code=2).stderr


@pytest.mark.parametrize(
    ("cell", "said"), [("#N/A", "B3 shows #N/A"), ("=1+1", "B3 is a formula with no value")]
)
def test_a_cell_with_no_real_value_is_refused(project, cell, said):
    workbook(project, Cases=[*ROWS[:2], ["q", cell]])
    project.suite("cases.xlsx")
    assert f"cases.xlsx#Cases:3: {said}" in project("run", code=2).stderr


def test_parquet(project):
    columns = {"Prompt": ["a", "b"], "target": [4.0, float("nan")], "choices": [["4", "5"], None]}
    parquet.write_table(
        pyarrow.table(columns | {"day": [DAY.date()] * 2}), project.path / "cases.parquet"
    )
    assert read(project, "cases.parquet") == [("a", "4"), ("b", None)]


@pytest.mark.parametrize("name", ["cases.xlsx", "cases.parquet"])
def test_a_damaged_file_gets_a_message(project, name):
    project.write(name, "input,expected\nq,a\n")
    project.suite(name)
    assert "cannot be read as" in project("run", code=2).stderr


@pytest.mark.parametrize(
    "header",
    ["question,answer", "Prompt;Ideal", "QUERY\tTarget", "text|label", "input,Ground Truth"],
)
def test_usual_names_need_no_mapping(project, header):
    separator = next(each for each in ",;\t|" if each in header)
    project.write("cases.csv", f"Question\n\n{header}\nq{separator}a\n")
    assert read(project, "cases.csv") == [("q", "a")]


def test_a_prompt_can_use_the_inputs_own_name(project):
    project.write("cases.jsonl", '{"question": "hello there", "answer": "a"}')
    project.app("return text")
    project.suite("cases.jsonl", prompt="Give the answer: {{ question }}", perturb=["distract"])
    project("run")
    original, variant = project.trials()
    assert (original["output"], original["expected"]) == ("Give the answer: hello there", "a")
    assert variant["output"] != original["output"]


def test_a_column_that_is_replayed_is_never_also_the_right_answer(project):
    project.write("cases.csv", "question,answer\nq,a\n")
    project.suite("cases.csv", "replay:answer")
    assert "no case has a check" in project("run", "--json").unmeasured("accuracy")
    project.suite("cases.csv")
    assert "no `answer` to replay" in project("run", "-t", "replay:answer", code=2).stderr


@pytest.mark.parametrize(
    ("header", "field"), [("question,text,answer", "input"), ("question,answer,target", "expected")]
)
def test_an_unclear_choice_lists_the_columns(project, header, field):
    project.write("cases.csv", f"{header}\na,b,c\n")
    project.suite("cases.csv")
    said = project("run", code=2).stderr
    assert (f"`{field}` could be any of" in said, header.replace(",", ", ") in said) == (True, True)
    assert "--input COLUMN" in project("init", "cases.csv", code=2).stderr


def test_init_builds_a_working_gate_around_a_file(project):
    rows = [[f"Ticket {n}", ["billing", "Cards"][n % 2], "billing"] for n in range(12)]
    workbook(project, Tickets=[["Body", "Team", "Output"], *rows])
    project("init", "cases.xlsx", "--input", "Body", "--expected", "Team")
    assert seatrial.load().scenarios["cases"].choices == ["Cards", "billing"]
    assert project("run", "--json").value("accuracy") == 0.5
    project("accept")
    project("gate")
    assert "already exists" in project("init", "cases.xlsx", "--input", "Body", code=2).stderr


@pytest.mark.parametrize(
    ("answer", "checks"),
    [
        ("{}.50", ["number"]),
        ("a long answer, of many words, for case {}", ["f1"]),
        ("x{}", []),
        ("0042{}", []),
    ],
)
def test_init_guesses_the_check_from_the_answers(project, answer, checks):
    project.write(
        "data/qa.jsonl",
        "\n".join(json.dumps({"question": n, "ideal": answer.format(n)}) for n in range(9)),
    )
    assert "-t TARGET" in project("init", "data/qa.jsonl").stdout
    assert seatrial.load().scenarios["qa"].checks == checks


def test_init_says_what_it_took_and_frees_a_column_that_means_something_else(project):
    project.write("cases.csv", "Question,Expected Result,split\nq,a,test\nr,,train\n")
    said = project("init", "cases.csv").stdout
    assert "Expected: Expected Result, which is empty in 1" in said
    assert seatrial.load().scenarios["cases"].cases[0].vars == {"split": "test"}
    assert "there is no file" in project("init", "cases.xslx", code=2).stderr


def test_a_merged_cell_counts_in_each_of_its_rows(project):
    workbook(project, Cases=[*ROWS[:2], ["b"], ["c"]])
    book = openpyxl.load_workbook(project.path / "cases.xlsx")
    book.active.merge_cells("B2:B3")
    book.save(project.path / "cases.xlsx")
    assert [expected for _, expected in read(project, "cases.xlsx")] == ["yes", "yes", None]


def capped(project, megabytes=1500):
    """A run in a process that dies if it takes much memory or much work."""
    resource = pytest.importorskip("resource")

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (megabytes * 2**20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    command = [sys.executable, "-m", "seatrial", "run"]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=cap)
    assert "Traceback" not in done.stderr
    return done.returncode, done.stdout + done.stderr


def rewrite_sheet(project, chunks):
    workbook(project, Cases=ROWS)
    with zipfile.ZipFile(project.path / "cases.xlsx") as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    start, _, end = parts.pop(name := "xl/worksheets/sheet1.xml").partition(b"</sheetData>")
    with zipfile.ZipFile(
        project.path / "cases.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as archive:
        for each in parts.items():
            archive.writestr(*each)
        with archive.open(name, "w") as sheet:
            sheet.writelines([start, *chunks, b"</sheetData>", end])
    project.suite("cases.xlsx")


@pytest.mark.slow
@pytest.mark.parametrize(
    "chunks",
    [
        [b" " * 2**20] * 260,
        [b'<row r="900000000"><c r="A900000000"><v>1</v></c></row>'],
        [b'<row r="%d"><c r="XFD%d"><v>1</v></c></row>' % (n, n) for n in range(9, 9000)],
    ],
    ids=["packed", "far down", "far right"],
)
def test_a_workbook_that_expands_is_refused(project, chunks):
    rewrite_sheet(project, chunks)
    code, said = capped(project)
    assert (code, "over the limit" in said) == (2, True), said


@pytest.mark.slow
def test_a_parquet_file_that_expands_is_refused(project):
    repeated = pyarrow.DictionaryArray.from_arrays([0] * 3000, ["x" * 2**20])
    parquet.write_table(
        pyarrow.table({"input": repeated}), project.path / "cases.parquet", store_schema=False
    )
    project.suite("cases.parquet")
    code, said = capped(project, 2500)
    assert (code, "over the limit" in said) == (2, True), said


def test_aliases_of_one_long_text_are_refused(project):
    project.write("cases.yaml", f"- input: &a {'x' * 1_000_000}\n" + "- input: *a\n" * 5000)
    project.suite("cases.yaml")
    code, said = capped(project)
    assert (code, "aliases expand" in said) == (2, True)


@pytest.mark.parametrize(
    "prompt",
    [
        "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
        "{{ 'a' * 10**10 }}",
        "{{ 9**(9**9) }}",
        "{{ 'a' | center(10**10) }}",
        "{{ 'a'.ljust(10**10) }}",
        "{{ '%9999999999d' % 1 }}",
        "{{ '{:9999999999}'.format(1) }}",
        "{{ ('a' * 10**6) | replace('a', 'b' * 10**6) }}",
        "{% set a = input %}" + "{% set a = a ~ a %}" * 60,
        "{% set a = [input] %}" + "{% set a = [a, a] %}" * 60 + "{{ a }}",
        "{% macro f(n) %}{% if n %}{{ f(n-1) }}{{ f(n-1) }}{% endif %}{% endmacro %}{{ f(60) }}",
        "{{ " + "(" * 5000 + "1" + ")" * 5000 + " }}",
    ],
    ids=lambda prompt: prompt[:30],
)
def test_a_template_cannot_hang_a_run(project, monkeypatch, prompt):
    monkeypatch.setattr("seatrial.usercode.sandbox.SECONDS", 0.3)
    project.suite([{"input": "q"}], prompt=prompt + "{{ input }}")
    said = project("run", code=2).stderr
    assert any(word in said for word in ("limit", "width", "too deeply")), said


def test_an_ordinary_template_is_left_alone(project):
    prompt = "{% for k, v in pairs | dictsort %}{{ loop.index * 2 }}/{{ loop.length }} "
    prompt += "{{ '%s=%s' % (k, v) }} {% endfor %}"
    project.app("return text")
    project.suite([{"input": "q"}], prompt="{% set pairs = {'a': 1, 'b': input ~ '!'} %}" + prompt)
    project("run")
    assert project.trials()[0]["output"] == "2/2 a=1 4/2 b=q! "


@pytest.mark.parametrize(
    "scenario",
    [
        {"checks": [{"regex": '^"(a|aa)+$'}]},
        {"checks": [{"sources": {"allowed": ["x"], "pattern": '^"(a|aa)+$'}}]},
        {"checks": [{"json_schema": {"pattern": "^(a|aa)+$"}}]},
        {"extract": '^"(a|aa)+$'},
    ],
)
def test_a_slow_pattern_stops_the_run(project, numbered, monkeypatch, scenario):
    monkeypatch.setattr("seatrial.usercode.patterns.SECONDS", 0.05)
    project.app("""return '"' + "a" * 80 + '!"'""")
    project.suite(numbered(500), **scenario)
    assert "took over 0.05 s on one reply" in project("run", code=3).stdout
    assert len(project.trials()) <= 8


@pytest.mark.parametrize("first", [{}, {"additionalProperties": False}])
def test_a_slow_pattern_for_keys_stops_the_run(project, numbered, monkeypatch, first):
    monkeypatch.setattr("seatrial.usercode.patterns.SECONDS", 0.05)
    project.app("""return '{"' + "a" * 80 + '!": 1}'""")
    schema = first | {"patternProperties": {"^(a|aa)+$": {"type": "string"}}}
    project.suite(numbered(3), checks=[{"json_schema": schema}])
    assert "took over 0.05 s on one reply" in project("run", code=3).stdout


def test_a_pattern_that_would_fill_the_memory_is_refused(project, numbered):
    project.suite(numbered(1), checks=[{"regex": "((a{1000}){1000}){1000}"}])
    assert "repeats over" in project("run", code=2).stderr


PIECES = [
    "input",
    "question",
    "expected",
    "choices",
    "checks",
    "turns",
    "images",
    "vars",
    "a",
    "1",
    "é",
]
PIECES += [*',;\t|"\n\r{}[]:-&*!#\\\0 ', "sep=", "\ufeff", '"input": ', "null", "\n  ", "<<"]


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "json", "yaml"])
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(pieces=st.lists(st.sampled_from(PIECES), max_size=30), start=st.booleans())
def test_any_file_loads_or_gets_a_message(project, suffix, pieces, start):
    opening = {"yaml": "- input: q\n  ", "csv": "input,checks\n", "tsv": "input\tchoices\n"}.get(
        suffix, '{"input": "q", '
    )
    project.write(f"cases.{suffix}", (opening * start + "".join(pieces)).encode())
    project.suite(f"cases.{suffix}")
    with suppress(seatrial.SeatrialError):
        assert all(case.input for case in seatrial.load().scenarios["qa"].cases)


@pytest.mark.slow
@given(
    st.one_of(
        st.floats(),
        st.integers(-(10**30), 10**30),
        st.datetimes(),
        st.times(),
        st.timedeltas(max_value=datetime.timedelta(9999), min_value=datetime.timedelta(-9999)),
    ),
    st.lists(
        st.sampled_from([*'0#?,.;%"\\[]$-/_*E+ymdhs @', "General", "AM/PM", "[h]"]), max_size=10
    ),
)
@settings(max_examples=1000)
def test_any_number_format_gives_text(value, form):
    assert "\ue000" not in displayed(value, "".join(form))


@pytest.mark.parametrize("block", [1, 3, 2000])
@pytest.mark.parametrize("name", ["cases.json", "cases.jsonl"])
def test_json_is_the_same_however_its_lines_fall_into_blocks(project, monkeypatch, block, name):
    monkeypatch.setattr("seatrial.suite.formats.json.BLOCK_LINES", block)
    text = json.dumps([{"input": f"q{n}", "expected": "a"} for n in range(5)], indent=1)
    project.write(name, text)
    project.suite(name)
    cases = seatrial.load().scenarios["qa"].cases
    assert [(each.input, each.where.line) for each in cases] == [
        (f"q{n}", 2 + 4 * n) for n in range(5)
    ]
    project.write(name, text.replace('"q3",', '"q3"'))
    assert f"{name}:16: invalid JSON" in project("lint", code=2).stderr
