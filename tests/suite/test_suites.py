import json

import pytest

import seatrial

ROWS = [("Price?", "3,50"), ("Café, or tea?", 'He said "no"'), ("two\nlines", "007")]
CLEAN = 'input,expected\nPrice?,"3,50"\n"Café, or tea?","He said ""no"""\n"two\nlines",007\n'
SEMICOLONS = 'input;expected\nPrice?;3,50\nCafé, or tea?;"He said ""no"""\n"two\nlines";007\n'
OBJECTS = [{"input": text, "expected": expected} for text, expected in ROWS]
LINES = "\n".join(map(json.dumps, OBJECTS))


def read(project, name, content, **scenario):
    project.write(name, content if isinstance(content, bytes) else content.encode())
    project.suite(name, **scenario)
    return seatrial.load("seatrial.yaml").scenarios["qa"].cases


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", CLEAN),
        ("a.CSV", "\ufeff" + SEMICOLONS.replace("\n", "\r\n")),
        ("a.csv", "sep=;\n" + SEMICOLONS),
        ("a.csv", CLEAN.replace("expected", "Expected output")),
        ("a.csv", CLEAN.encode("utf-16")),
        ("a.csv", CLEAN.encode("utf-16-be")),
        ("a.csv", CLEAN.encode("cp1252")),
        ("a.csv", CLEAN.replace("input,expected", " Input ,EXPECTED")),
        ("a.csv", "Our cases, March\n\n" + CLEAN + ",\n\n"),
        ("a.csv", CLEAN.replace("input,expected", "input,expected,,")),
        ("a.tsv", SEMICOLONS.replace(";", "\t")),
        ("a.jsonl", "\ufeff" + LINES + "\n\n"),
        ("a.jsonl", json.dumps(OBJECTS, indent=2)),
        ("a.json", LINES),
        ("a.json", "\ufeff" + json.dumps({"note": "x", "examples": OBJECTS})),
        ("a.yaml", "\ufeff" + json.dumps(OBJECTS)),
        ("a.yml", json.dumps({"cases": OBJECTS}).encode("utf-16")),
    ],
    ids=lambda value: repr(value[:16]),
)
def test_files_as_people_save_them(project, name, content):
    assert [(case.input, case.expected) for case in read(project, name, content)] == ROWS


def test_tsv_without_quoting(project):
    (case,) = read(project, "a.tsv", 'input\texpected\n"Hi" she said\tyes\n')
    assert case.input == '"Hi" she said'


def test_csv_cells_stay_as_typed_through_export_and_reload(project):
    cells = ["00420", "NA", "null", "2.50", "[4, 9]"]
    project.write("a.csv", "input,expected\n" + "".join(f'"{c}","{c}"\n' for c in cells))
    project.app("return text")
    project.suite("a.csv")
    assert project("run", "--json").value("accuracy") == 1
    project("export", "-o", "out.csv")
    project.suite("out.csv", "replay:output", fields={"checks": []})
    assert project("run", "--json").value("accuracy") == 1
    assert [trial["expected"] for trial in project.trials()] == cells


def test_yaml_text_stays_as_typed(project):
    typed = ["no", "On", "010", "3.10", "11:45", "2031-02-03", "null", "1e3", "0x1F"]
    cases = read(
        project, "a.yaml", "".join(f"- input: {t}\n  expected: {t}\n  v: {t}\n" for t in typed)
    )
    assert [(case.input, case.expected, case.vars["v"]) for case in cases] == [
        (t,) * 3 for t in typed
    ]


def test_json_numbers_stay_as_typed_and_variables_keep_their_types(project):
    (case,) = read(project, "a.jsonl", '{"input": 7, "expected": 1.10, "vip": true, "price": 2.50}')
    assert (case.input, case.expected, case.vars) == ("7", "1.10", {"vip": True, "price": 2.5})


def test_a_spreadsheet_can_hold_every_field(project):
    header = "ID,Input,Expected,Choices,Checks,Tags,Risk,Must Pass,Kind,Origin,Split,Plan\n"
    row = 'a,q,B,x|y,"[no_leaks, {contains: y}]","vip, eu",Money,TRUE,'
    row += "Missing evidence,Real,holdout,pro"
    (case,) = read(project, "a.csv", header + row)
    assert (case.id, case.choices, case.tags, case.risk) == (
        "a",
        ["x", "y"],
        ["vip", "eu"],
        "Money",
    )
    assert (case.kind, case.origin, case.split) == ("missing_evidence", "real", "holdout")
    assert (case.must_pass, case.vars) == (True, {"Plan": "pro"})
    assert case.checks == ["no_leaks", {"contains": "y"}]


def test_fields_map_columns_paths_and_several_columns(project):
    row = '{"q": {"text": "Which?"}, "a": "x", "b": "y", "label": "B", "split": "test"}'
    fields = {"input": "q.text", "choices": ["a", "b"], "expected": "label", "split": []}
    (case,) = read(project, "a.jsonl", row, fields=fields)
    assert (case.input, case.choices, case.expected) == ("Which?", ["x", "y"], "B")
    assert case.vars["split"] == "test"


def test_cases_from_a_glob_a_file_and_inline(project):
    for name in ("more/b.csv", "more/a.csv", "c.csv"):
        project.write(name, f"input\n{name}\n")
    project.suite(["more/*.csv", {"input": "inline"}, "c.csv"])
    cases = seatrial.load("seatrial.yaml").scenarios["qa"].cases
    assert [case.input for case in cases] == ["more/a.csv", "more/b.csv", "inline", "c.csv"]


def test_ids_come_from_the_input_and_twins_are_all_kept(project):
    cases = [{"input": "a", "expected": "1"}, {"input": "b"}, {"input": "a", "expected": "2"}]
    project.app("return '1'")
    ids = []
    for order in (cases, [{"input": "new"}, *reversed(cases)]):
        project.suite(order)
        project("run")
        ids.append({trial["case"]: trial["expected"] for trial in project.trials()})
    assert len(ids[0]) == 3
    assert ids[0].items() < ids[1].items()


def test_anchors_merges_and_unused_targets(project):
    project.app("return 'yes'")
    project.write(
        "seatrial.yaml",
        """
        targets:
          app: python:app.py:answer
          unused:
            use: openai:model
            base_url: ${NEVER_SET}
        judges:
          grader: anthropic:some-model
        scenarios:
          one: &shared
            cases: [{input: q, expected: yes}]
          two:
            <<: *shared
            repeats: 2
        """,
    )
    assert project("run", "--json").run["trials"] > 3


SCENARIO = "scenarios:\n  qa:\n    cases:\n      - input: q\n        expected: a\n"
BOMB = "a: &a [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"{new}: &{new} [{', '.join([f'*{old}'] * 9)}]\n"
    for old, new in zip("abcdefgh", "bcdefghi", strict=True)
)


@pytest.mark.parametrize(
    ("suite", "line", "message"),
    [
        (SCENARIO + "verison: 2", 6, "Did you mean `version`?"),
        (SCENARIO + "version: 1.5", 6, "must be a whole number"),
        (SCENARIO + "    cheks: [json]", 6, "Did you mean `checks`?"),
        (SCENARIO + "        cheks: [json]", 6, "Did you mean `checks`?"),
        (SCENARIO + "        contains: a", 6, "Put checks under `checks`"),
        (SCENARIO + "        vars:\n          x: 1\n          checks: [json]", 8, "indented under"),
        (SCENARIO + "        checks:\n          - json\n          - contians: a", 8, "`contains`"),
        (SCENARIO + "        checks: [{regex: '('}]", 6, "not a valid regular expression"),
        (SCENARIO + "        checks: [{contains: ''}]", 6, "empty text"),
        (SCENARIO + "        checks: [{json: yes}]", 6, "takes no argument"),
        (SCENARIO + "        checks: [{json_schema: {type: text}}]", 6, "invalid schema"),
        (SCENARIO + "        checks: [{python: nope.py:f}]", 6, "there is no file"),
        (SCENARIO + "        checks: [{json_schema: {requird: [a]}}]", 6, "`required`?"),
        (SCENARIO + "        checks: [number]", 4, "cannot read a number"),
        (SCENARIO + "        checks: [choice]", 4, "needs `choices`"),
        (SCENARIO + "        checks: [{contains: [$1,000]}]", 6, "Put it in quotes"),
        (SCENARIO + "        checks: [{contains: red, blue}]", 6, "in quotes"),
        (SCENARIO + "        kind: odd", 6, "`kind` cannot be"),
        (SCENARIO + "        must_pass: 80", 6, "from 0 to 1"),
        (SCENARIO + "        expected: b", 6, "already on line 5"),
        (SCENARIO + "      - input: b\n        must_pass: true", 6, "or it cannot fail"),
        (SCENARIO + "      - {id: x, input: b}\n      - {id: x, input: c}", 7, "seatrial.yaml:6"),
        (SCENARIO + "      - expected: b", 6, "has no `input`"),
        (SCENARIO + "      - input: Note: this", 6, "put quotes around"),
        (SCENARIO + "      - input: [{role: robot, content: b}]", 6, "`role` cannot be"),
        (SCENARIO + "      - nope.csv", 6, "there is no case file"),
        (SCENARIO.replace(": a", ": q") + "    choices: [x, y]", 4, "is not a choice"),
        (SCENARIO + "    choices: x, y", 6, "must be a list"),
        (SCENARIO + "    prompt: {{ input }}", 6, "needs quotes"),
        (SCENARIO + "    prompt: 'Say {input}'", 6, "Put {{ input }}"),
        (SCENARIO + "    prompt: '{{ input }'", 6, "not a valid template"),
        (SCENARIO + "    prompt: '{{ input }} {{ expected }}'", 4, "never shown to a target"),
        (SCENARIO + "    prompt: '{{ input.__class__.__mro__ }}'", 4, "unsafe"),
        (SCENARIO + "    extract: 'Team: .*'", 6, "needs a group"),
        (SCENARIO + "    perturb: [typo]", 6, "Did you mean `typos`?"),
        (SCENARIO + "    perturb: [paraphrases]", 6, "no case has `paraphrases`"),
        (SCENARIO + "    group_by: [language]", 6, "no case has a `language`"),
        (SCENARIO + "    favourable: a", 6, "needs `group_by`"),
        (SCENARIO + "    fields: {inptu: text}", 6, "Did you mean `input`?"),
        (SCENARIO + "    repeats: 0", 6, "at least 1"),
        (SCENARIO + "    method: score", 6, "needs `choices`"),
        (SCENARIO + "\trepeats: 2", 6, "not tabs"),
        (SCENARIO + "targets:\n  a: {use: 'openai:m', base_url: ${U}}", 7, "put quotes around"),
        (SCENARIO + "targets:\n  a:\n    use: openai:m\n    base_ulr: x", 9, "`base_url`?"),
        (SCENARIO + "gate:\n  alpha: .nan", 7, "must be a number"),
        (SCENARIO + "gate:\n  rules:\n    - {metric: accuracy, min: .nan}", 8, "must be a number"),
        (SCENARIO + "gate:\n  rules:\n    - {metric: accuracy, min: 90}", 8, "write 90% as 0.9"),
        (SCENARIO + "gate:\n  rules:\n    - {metric: accuracy}", 8, "a rule needs"),
        (SCENARIO + "gate:\n  rules:\n    - {metric: acuracy, min: 1}", 8, "matches nothing"),
        (SCENARIO + "gate:\n  rules:\n    - {metric: ece, tolerance: 1}", 8, "use `max_drop`"),
        (SCENARIO + "gate:\n  rules: [{scenario: q, metric: ece, max: 1}]", 7, "matches nothing"),
        (SCENARIO + "name: !!python/object/apply:os.getcwd []", 6, "are not read"),
        (SCENARIO + "name: " + "[" * 500, 6, "over the limit"),
        (BOMB, 7, "aliases expand"),
        ("name: x", 1, "needs `scenarios`"),
        ("", 1, "needs `scenarios`"),
        ("- a", 1, "must be a mapping"),
    ],
    ids=lambda value: value.removeprefix(SCENARIO).strip()[:40] if isinstance(value, str) else "",
)
def test_a_bad_suite_gets_its_line_and_the_cure_before_any_call(project, suite, line, message):
    project.app("open('called', 'w').close()")
    project.write("seatrial.yaml", suite.encode())
    outcome = project("run", "-t", "python:app.py:answer", "--json", code=2)
    assert outcome.stderr.startswith(f"error: seatrial.yaml:{line}: ")
    assert message in outcome.stderr
    assert outcome.stdout == ""
    assert not (project.path / "called").exists()


@pytest.mark.parametrize(
    ("name", "content", "line", "message"),
    [
        ("a.csv", "body,team\nq,a\n", 1, '"body", "team"'),
        ("a.csv", "input,expected\nq,a\nwell, no,a\n", 3, "Put quotes around"),
        ("a.csv", 'input,expected\nq,a\n"open,a\nq,a\n', 3, "quote is not closed"),
        ("a.csv", "input,expected\nq,a\nTotal\n", 3, "delete the row"),
        ("a.csv", "input,expected\n,a\n", 2, "has no `input`"),
        ("a.csv", "input,Input\nq,a\n", 1, "two columns"),
        ("a.csv", "input,expcted\nq,a\n", 2, "Did you mean `expected`?"),
        ("a.csv", "input\n" + "x" * 10_000_001, 2, "over the limit"),
        ("a.jsonl", '{"input": "q"}\n{"input": "q"\n{"input": "q"}\n', 2, "invalid JSON"),
        ("a.jsonl", '{"input": "q"}\n"q"\n', 2, "must be an object"),
        ("a.jsonl", '{"input": "\\ud800"}', 1, "half of a character"),
        ("a.json", '[\n{"input": "q"},\n{"expected": "a"}\n]', 3, "has no `input`"),
        ("a.json", '[\n{"input": "q"},\n', 2, "cut off"),
        ("a.jsonl", '{"input": "q", "v": ' + "[" * 99 + "]" * 99 + "}", 1, "over the limit"),
        ("a.jsonl", '{"input": ' + "[" * 99_999, 1, "nested too deeply"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_case_file_gets_its_line_and_the_cure(project, name, content, line, message):
    with pytest.raises(seatrial.InputError, match=f"^{name}:{line}: ") as raised:
        read(project, name, content)
    assert message in str(raised.value)


def test_a_missing_variable_names_itself_and_the_case(project, server):
    cases = [{"id": f"c{n}", "input": "q", "policy": "p"} for n in range(7)]
    project.suite([*cases, {"id": "c7", "input": "q"}], server.target(), prompt="{{ policy }}")
    assert "uses `policy`, which case c7 does not have" in project("run", code=2).stderr
    assert server.requests == []


@pytest.mark.parametrize(
    ("cases", "arguments", "named"),
    [
        ([{"input": "q", "tags": ["refunds"]}], ["--tag", "refnuds"], "refnuds"),
        ([{"input": "q"}], ["--only", "q"], "--only q"),
        ([{"input": "q"}], ["--split", "holdout"], "holdout"),
        ([{"input": "q"}], ["--limit", "0"], "--limit 0"),
        ("header.csv", [], "header.csv"),
        ("empty.jsonl", [], "empty.jsonl"),
        ("none/*.csv", [], "none/*.csv"),
        ([], [], "qa"),
    ],
)
@pytest.mark.parametrize("command", ["run", "gate"])
def test_no_case_selected_is_never_green(project, command, cases, arguments, named):
    project.write("header.csv", "input,expected\n")
    project.write("empty.jsonl", "")
    project.app("return 'a'")
    project.suite(cases)
    outcome = project(command, *arguments, "--json", code=3)
    assert "0 cases selected" in outcome.stderr
    assert named in outcome.stderr
    assert outcome.json["verdict"] == "unmeasured"
