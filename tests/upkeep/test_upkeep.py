"""`lint`, `add`, and the help for editors and shells."""

import json
import random
import re
import subprocess
import sys
from itertools import combinations

import jsonschema
import openpyxl
import pytest
import yaml

import seatrial
from seatrial import registry
from seatrial.logs.similarity import ALIKE, alike, pieces

REFUND = "How long do I have to ask for a refund on a damaged parcel?"
TICKET = (
    "My name is Maria Schmidt, write to maria@corp.de or +49 170 1234567. "
    "Card 5555 5555 5555 4444. Maria"
)


def findings(project):
    found = {}
    for each in project("lint", "--json").json["findings"]:
        found.setdefault(each["rule"], []).append(each)
    return found


def varied(count, seed=0, **extra):
    words = random.Random(seed)
    texts = ("".join(words.choices("abcdefghij ", k=40)) for _ in range(count))
    return [{"input": text, "expected": "yes"} | extra for text in texts]


def test_a_sound_suite_has_no_findings(project):
    kinds = ["normal", "ambiguous", "missing_evidence", "unsupported", "failure"]
    project.suite(
        [case | {"kind": kinds[n % 5]} for n, case in enumerate(varied(60))], risk="A wait."
    )
    assert "0 findings" in project("lint", "--strict").stdout


def test_each_weakness_is_found_with_its_line(project):
    project.write(
        "cases.csv",
        f"""
        id,input,expected,split
        a,{REFUND},30 days,tuning
        b,{REFUND.upper()},90 days,tuning
        c,{REFUND.replace("parcel", "parcels")},30 days,tuning
        d,{REFUND.replace("?", " now?")},30 days,holdout
        e,Where is the nearest shop to the station?,Leeds,holdout
        f,Which colours does the blue kettle come in?,blue,holdout
        g,Mail jo@corp.de and not a@example.com,,
        """,
    )
    settings = {
        "system": "For example: where is the nearest shop to the station? Leeds.",
        "shots": 1,
    }
    examples = [{"input": "Which colours does the blue kettle come in", "expected": "blue"}]
    project.suite("cases.csv", examples=examples, **settings)
    found = findings(project)
    assert {rule: sorted(str(each["case"]) for each in same) for rule, same in found.items()} == {
        "holdout_leak": ["d", "e", "f"],
        "personal_data": ["g"],
        "duplicate": ["b"],
        "near_duplicate": ["c"],
        "no_check": ["g"],
        **{rule: ["None"] for rule in ("too_small", "no_risk", "missing_kinds")},
    }
    said = project("lint", "--strict", code=1).stdout
    assert re.search("cases.csv:3: .* the same as cases.csv:2, and expects another answer", said)
    assert ("needs 40 cases" in said, "jo@corp.de" in said) == (True, False)


def test_the_same_question_on_another_passage_is_no_duplicate(project):
    cases = [{"input": "Who won?", "expected": "a", "passage": each["input"]} for each in varied(2)]
    project.suite(cases, prompt="{{ passage }} {{ input }}")
    assert {"duplicate", "near_duplicate"}.isdisjoint(findings(project))


def test_near_duplicates_are_those_that_comparing_every_pair_finds():
    originals = [case["input"] * 2 + "." + case["input"][::-1] for case in varied(150)]
    texts = originals + [text[:-n] for n, text in zip(range(1, 40), originals, strict=False)]
    sets = list(map(pieces, texts))
    pairs = combinations(range(len(texts)), 2)
    right = {(b, a) for a, b in pairs if len(sets[a] & sets[b]) >= ALIKE * len(sets[a] | sets[b])}
    assert {(later, earlier) for later, earlier, _ in alike(texts)} == right != set()


def test_easier_synthetic_cases_are_warned_of(project):
    real = [case | {"input": f"real {case['input']}"} for case in varied(30, 1, origin="real")]
    project.suite(varied(30, origin="synthetic") + real)
    assert "pass rates are unmeasured" in project("lint").stdout
    project.app('return "yes"')
    project("run")
    assert "easier_synthetic" not in findings(project)
    project.app('return "no" if text.startswith("real") and len(text.split()) % 2 else "yes"')
    project("run")
    assert "100% against" in findings(project)["easier_synthetic"][0]["message"]


def test_reports_show_tuning_beside_holdout_and_warn_if_only_tuning_improved(project, numbered):
    project.suite(
        [c | {"split": "holdout" if n >= 20 else "tuning"} for n, c in enumerate(numbered(40))]
    )
    project.app('return "yes" if int(text) % 2 else "no"')
    assert "accuracy (split=holdout)" in project("run").stdout
    project("accept")
    project.app('return "yes" if int(text) % 2 or int(text) < 20 else "no"')
    said = project("gate", "-v", "--markdown", "comment.md", "--html", "page.html").stdout
    assert re.search(r"split=holdout\) +0.500 +0.500", said)
    for report in (said, project.read("comment.md"), project.read("page.html")):
        assert "Only tuning improved in qa: from 0.500 to 1.000" in report
    project.app('return "yes"')
    assert "Only tuning" not in project("gate").stdout


FILES = {
    "cases.csv": b'\xef\xbb\xbfOur cases\r\nQuestion;Answer\r\n"two\r\nlines";a\r\n'
    b"\r\n# later\r\nq;b\r\n",
    "cases.tsv": "input\texpected\ncaf\xe9\ta".encode("utf-16"),
    "cases.jsonl": b'{"question": "q", "ideal": "a"}',
    "cases.json": b'{"cases": [\n  {"input": "q", "expected": "a"}\n]}\n',
    "list.jsonl": b'[{"input": "q", "expected": "a"}]',
    "one.json": b'{"question": "q", "ideal": ["a"]}',
    "more.json": b'{"cases": [{"input": "q", "expected": "a"}], "owners": ["us"]}',
    "cases.yaml": b"# Our cases\n- input: |\n    two\n    lines\n  expected: a  # why\n\n# End\n",
}


@pytest.mark.parametrize("name", FILES)
def test_a_defect_is_added_and_the_file_keeps_its_form(project, name):
    project.write(name, FILES[name])
    project.suite(name)
    before = seatrial.load().scenarios["qa"].cases
    project(
        "add", 'Why "so", é?', "--expected", "007", "--check", "not_contains: [x, y]", "--must-pass"
    )
    *kept, new = seatrial.load().scenarios["qa"].cases
    assert kept == before
    assert (new.input, new.expected, new.origin, new.must_pass) == (
        'Why "so", é?',
        "007",
        "defect",
        True,
    )
    assert new.checks == [{"not_contains": ["x", "y"]}]
    after = iter((project.path / name).read_bytes())
    assert all(byte in after for byte in FILES[name])  # nothing was taken out, or moved


@pytest.mark.parametrize(
    "cases",
    ["\n      - input: q  # the first\n        expected: a", " [{input: é😀 q?, expected: a}]  #"],
)
def test_a_defect_goes_into_the_suites_own_list(project, cases):
    start, end = (
        f"# Top\nscenarios:\n  one:\n    cases:{cases}",
        "\n    # Why\n    risk: r\n  two: {cases: [{input: z}]}\n",
    )
    project.write("seatrial.yaml", start + end)
    assert "which --scenario" in project("add", "new", "--expected", "b", code=2).stderr
    project("add", "new: {a}", "--expected", "no", "--scenario", "one")
    assert seatrial.load().scenarios["one"].cases[1].input == "new: {a}"
    assert (
        project.read("seatrial.yaml").endswith(end),
        project.read("seatrial.yaml").count("#"),
    ) == (True, 3)


@pytest.mark.parametrize(
    "scenario",
    [
        "\n    cases: FILE  # ours\n    risk: r",
        "\n    cases:  # ours\n      FILE",
        "\n    cases: [FILE]  # ours",
        " {cases: FILE, fields: {input: Question}}  # ours",
    ],
)
@pytest.mark.parametrize("name", ["cases.xlsx", "cases.csv"])
def test_a_defect_that_the_file_cannot_hold_goes_into_the_suite(project, name, scenario):
    book = openpyxl.Workbook()
    book.active.append(["Question", "Answer"])
    book.active.append(["q", "a"])
    book.save(project.path / "cases.xlsx")
    project.write("cases.csv", "Question,Answer\nq,a\n")
    project.write("seatrial.yaml", f"scenarios:\n  qa:{scenario.replace('FILE', name)}\n")
    before = (project.path / name).read_bytes()
    for text in ("=1+1", "next"):
        assert "Added to seatrial.yaml" in project("add", text, "--expected", "2").stdout
    assert [case.input for case in seatrial.load().scenarios["qa"].cases] == ["q", "=1+1", "next"]
    assert (project.path / name).read_bytes() == before
    assert "# ours" in project.read("seatrial.yaml")


def test_personal_data_is_replaced_alike_everywhere(project):
    project.write("cases.yaml", "- {input: q, expected: a}\n")
    project.suite("cases.yaml")
    said = project(
        "add", f"{TICKET} and Tom", "--check", "facts: [MARIA@corp.de, Schmidt]", "--name", "Tom"
    ).stdout
    new = seatrial.load().scenarios["qa"].cases[1]
    assert (
        new.input == "My name is Sam Roe, write to person1@example.com or 202-555-0101. "
        "Card 4111 1111 1111 0014. Sam and Alex"
    )
    assert new.checks == [{"facts": ["person1@example.com", "Roe"]}]
    assert not re.search("(?i)maria|schmidt|4444", said + project.read("cases.yaml"))
    assert "personal_data" not in findings(project)


def test_a_defect_from_a_log_or_a_trace(project):
    project.write("cases.yaml", "- {input: q, expected: a}\n")
    project.suite("cases.yaml")
    chat = [
        {"role": role, "content": text}
        for role, text in (("system", "s"), ("user", "Card lost"), ("assistant", "Hm"))
    ]
    project.write(
        "log.jsonl", "\n".join(map(json.dumps, [{"prompt": "Parcel lost"}, {"messages": chat}]))
    )
    assert (
        "2 inputs could be meant"
        in project("add", "--from", "log.jsonl", "--pick", "lost", code=2).stderr
    )
    project("add", "--from", "log.jsonl", "--pick", "card", "--expected", "cards")
    spans = [
        {"span_id": f"s{n}", "attributes": {"gen_ai.prompt.0.content": f"Asked {n}"}}
        for n in (1, 2)
    ]
    project.write("spans.jsonl", "\n".join(map(json.dumps, spans)))
    project("add", "--from", "spans.jsonl", "--pick", "s2", "--expected", "b")
    assert [case.input for case in seatrial.load().scenarios["qa"].cases] == [
        "q",
        "Card lost",
        "Asked 2",
    ]


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        (["new"], 2, "could not fail"),
        (["Q!", "--expected", "a"], 2, "already a case"),
        (["new", "--check", "contians: a"], 2, "Did you mean `contains`"),
        (["new", "--expected", "a", "--dry-run"], 0, "Nothing was written"),
    ],
)
def test_a_case_that_is_not_added_leaves_the_file_alone(project, arguments, code, said):
    project.write("cases.csv", "input,expected\nq,a\n")
    project.suite("cases.csv")
    assert said in project("add", *arguments, code=code).text
    assert project.read("cases.csv") == "input,expected\nq,a\n"


def test_the_schema_takes_every_example_and_refuses_slips(project, root):
    validator = jsonschema.Draft7Validator(schema := project("schema").json)
    validator.check_schema(schema)
    texts = [path.read_text("utf-8") for path in root.glob("[es]*/**/seatrial.yaml")]
    for page in root.glob("docs/*.md"):
        texts += re.findall(r'(?s)```yaml title="seatrial.yaml"\n(.*?)```', page.read_text("utf-8"))
    assert len(texts) > 15
    for text in texts:
        validator.validate(json.loads(json.dumps(yaml.load(text, yaml.CSafeLoader), default=str)))
    for slip in (
        {"scenarioz": {}},
        {"gate": {"alpha": 2}},
        {"scenarios": {"a": {"method": "guess"}}},
    ):
        assert not validator.is_valid(slip)


def test_the_shell_completes_commands_and_targets(project, numbered, monkeypatch):
    project.suite(numbered(1))
    assert "_SEATRIAL_COMPLETE" in project("completion", "zsh").stdout
    monkeypatch.setenv("_SEATRIAL_COMPLETE", "bash_complete")
    for words, offered in (("lead", "leaderboard"), ("run -t a", "app"), ("gate --only q", "qa")):
        monkeypatch.setenv("COMP_WORDS", f"seatrial {words}")
        monkeypatch.setenv("COMP_CWORD", str(len(words.split())))
        assert (
            subprocess.check_output([sys.executable, "-m", "seatrial"], text=True)
            == f"plain,{offered}\n"
        )


@pytest.mark.parametrize("name", registry.COMMANDS)
def test_each_commands_help_has_examples_that_parse(project, name):
    import shlex

    lines = re.findall(r"(?m)^ +seatrial (.*?)(?: >.*)?$", project(name, "--help").stdout)
    assert lines
    for command, *arguments in map(shlex.split, lines):
        assert command == name
        registry.command(name).make_context(name, arguments)


def test_the_reference_is_what_the_code_gives(root):
    made = subprocess.check_output(
        [sys.executable, root / "scripts/reference.py"], encoding="utf-8"
    )
    assert made == (root / "docs/reference.md").read_text("utf-8"), (
        "python scripts/reference.py > docs/reference.md"
    )


def test_adding_changes_no_ordinary_word_and_follows_an_address_into_a_pattern(project):
    project.write("cases.jsonl", '{"input": "q", "expected": "a"}')
    project.suite("cases.jsonl")
    text = "Dear Billing Team, my name is Will. I will pay. Mail bob@corp.de"
    checks = ["--check", r"not_regex: bob@corp\.de", "--check", "contains: 1.10"]
    project("add", text, "--expected", "billing", *checks)
    case = seatrial.load().scenarios["qa"].cases[-1]
    assert case.input == "Dear Billing Team, my name is Alex. I will pay. Mail person1@example.com"
    assert case.checks == [{"not_regex": r"person1@example\.com"}, {"contains": "1.10"}]


@pytest.mark.parametrize(
    ("text", "kept"),
    [("I'm Jane Smith, yes Jane", "I'm Alex Doe, yes Alex"), ("I am Italian", "I am Italian")],
)
def test_a_full_name_after_i_am_is_replaced(project, text, kept):
    project.suite([{"input": "q", "expected": "a"}])
    project("add", text, "--expected", "b")
    assert seatrial.load().scenarios["qa"].cases[-1].input == kept


def test_the_gate_says_that_a_new_defect_still_fails(project, numbered):
    project.app('return "yes"')
    project.suite(numbered(10))
    project.accept()
    project("add", "new", "--expected", "no", "--id", "defect-1")
    assert "New, and failing: 1 case (qa/defect-1)" in project("gate", code=1).stdout


def test_a_card_is_replaced_in_a_check_too_and_the_file_keeps_its_mode(project):
    file = project.write("cases.jsonl", '{"question": "q", "answer": ["a"]}')
    file.chmod(0o600)
    mode = file.stat().st_mode
    project.suite("cases.jsonl")
    project("add", "Card 4532015112830366", "--check", "not_contains: 4532015112830366")
    assert ("4532" in project.read("cases.jsonl"), file.stat().st_mode) == (False, mode)
    assert "already a case" in project("add", "Q", "--dry-run", code=2).stderr


def test_cases_that_a_lazy_reply_would_pass_are_named(project):
    project.write(
        "calls.py", "def check(text):\n    open('called', 'w').close()\n    return True\n"
    )
    cases = {
        "anything": {"checks": [{"not_contains": "password"}]},
        "echo": {"input": "Is the refund window 30 days?", "checks": [{"contains": "30 days"}]},
        "sorry": {"checks": [{"regex": "(?i)sorry|apolog"}]},
        "sound": {"expected": "Leeds"},
        "declines": {"checks": ["abstains"]},
        "function": {"checks": [{"python": "calls.py:check"}]},
    }
    project.suite(
        [{"id": id, "input": f"Tell me about {id[::-1]}"} | case for id, case in cases.items()]
    )
    found = {rule: [each["case"] for each in same] for rule, same in findings(project).items()}
    assert found["passes_a_refusal"] == ["anything", "sorry"]
    assert found["passes_an_echo"] == ["anything", "echo"]
    assert not (project.path / "called").exists()
