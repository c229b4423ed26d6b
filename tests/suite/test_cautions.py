"""Files that can be read, though not as their authors meant."""

import pytest


def yaml_suite(project, lines):
    project.app("return text")
    head = "targets: {app: 'python:app.py:answer'}\nscenarios:\n  qa:\n    perturb: []\n"
    project.write("seatrial.yaml", head + "".join(f"    {line}\n" for line in lines))


@pytest.mark.parametrize(
    ("line", "lost"),
    [
        ("  expected: Ticket #88 is closed", "#88 is closed"),
        ("  expected: #00FF7F", "#00FF7F"),
        ("  expected: see #general", "#general"),
        ("  expected: yes # the usual answer", None),
        ("  expected: yes   #usual", None),
        ("  expected: yes #TODO check", None),
        ("  expected: 'Ticket #88'", None),
    ],
)
def test_a_hash_that_cuts_a_value_short(project, line, lost):
    yaml_suite(project, ["cases:", "- input: a", line])
    said = " ".join(project("run", code=2 if lost else 0).stderr.split())
    assert (f'seatrial.yaml:7: YAML takes "{lost}"' in said) == bool(lost)


def test_skip_skips_nothing_and_says_so(project):
    yaml_suite(project, ["cases:", "- input: a", "  skip: true"])
    assert "seatrial.yaml:7: `skip` is only a variable" in project("run").stderr


def test_a_file_address_is_no_system_prompt(project):
    yaml_suite(project, ["system: file://rules.txt", "cases: [{input: a}]"])
    assert "`system: {file: rules.txt}`" in " ".join(project("run", code=2).stderr.split())


@pytest.mark.parametrize(
    ("rows", "is_refused"),
    [
        ('"Best TV,tv\nA lamp,lamp\nA screen of 55",tv\n', True),
        ('A lamp,"tall\nA screen,55"\n', True),
        ('"Hello, there.\nThanks, Sam",tv\n', False),
        ('"One\nTwo\nThree",tv\n', False),
    ],
)
def test_stray_quotes_that_join_rows(project, rows, is_refused):
    project.app("return text")
    project.write("cases.csv", f"input,expected\n{rows}")
    project.suite("cases.csv")
    said = project("run", code=2 if is_refused else 0).stderr
    assert ("cases.csv:2: lines 2 to" in said) == is_refused


@pytest.mark.parametrize(
    ("rows", "cases"),
    [
        ('"a, b" ,yes\nc,"no" ', 2),
        ('a,"he said ""no"" , twice"\n', 1),
        ("Total,5\nb,6\n", 2),
        ("a,1\nTotal,\n", None),
        ("a,1\nGrand total:,12\n", None),
    ],
)
def test_spaces_after_a_quote_are_read_and_a_total_is_refused(project, rows, cases):
    project.app("return text")
    project.write("cases.csv", f"input,expected\n{rows}")
    project.suite("cases.csv")
    if cases is None:
        assert "cases.csv:3: the last row looks like a total" in project("run", code=2).stderr
        return
    project("run")
    trials = project.trials()
    assert len({each["case"] for each in trials}) == cases
    assert ("twice" in rows) == ('he said "no" , twice' in [e["expected"] for e in trials])
