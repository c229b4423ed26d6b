"""Files in each encoding: the text that is read, the notice of a guess, and naming one."""

import json

import openpyxl
import pytest

import seatrial

ENGLISH = [f"Where is the card that I ordered {n} days ago?" for n in range(2, 6000)]
POLISH = ["Gdzie jest moja przesyłka?", "Proszę o zwrot pieniędzy", "Nie mogę się zalogować"]
FOREIGN = {
    "cp1254": ["Siparişim nerede kaldı?", "Şifremi değiştirmek istiyorum", "Kartım çalışmıyor"],
    "cp1251": ["Где мой заказ?", "Я хочу вернуть деньги", "Не могу войти в приложение"],
    "gbk": ["我的订单在哪里？", "我想申请退款", "我无法登录我的账户"],
}
NAMED = {"file": "cases.csv", "encoding": "cp1250"}


def table(inputs):
    return "input,expected\r\n" + "".join(f"{text},a\r\n" for text in inputs)


def asked(project, *arguments):
    """The inputs that a run gives to its target, and what it says on stderr."""
    project.app("return text")
    outcome = project("run", "--json", *arguments)
    assert "not Unicode" not in outcome.stdout
    return [trial["output"] for trial in project.trials()], outcome.stderr


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [("", "utf-8"), *(("\ufeff", f"utf-{n}") for n in ("8", "16-le", "16-be", "32-le", "32-be"))],
)
@pytest.mark.parametrize("text", ["plain", "Ã© is how é is garbled 😀", "+AGE- ~{<:~}", "a\0b"])
def test_unicode_is_read_with_no_notice(project, mark, encoding, text):
    project.write("cases.csv", (mark + table([text])).encode(encoding))
    project.suite("cases.csv")
    inputs, said = asked(project)
    assert inputs == [text]
    assert "warning" not in said


@pytest.mark.parametrize("above", [0, 3, 5000])
@pytest.mark.parametrize(
    "text", ["Is the café open?", "It costs €5", "I paid £20", "She said “I can’t”", "Zoë asked"]
)
def test_western_text_among_english_rows(project, above, text):
    project.write("cases.csv", table([*ENGLISH[:above], text]).encode("cp1252") + b"\x1a")
    project.suite("cases.csv")
    said = project("add", text, "--dry-run", code=2).stderr
    assert f"cases.csv:{above + 2}: this input is already a case" in said
    assert f"was read as cp1252. Line {above + 2} reads '{text},a'" in said


@pytest.mark.parametrize("encoding", FOREIGN)
def test_other_alphabets_are_read_with_one_notice(project, encoding):
    rows = FOREIGN[encoding]
    project.write("cases.csv", table(rows).encode(encoding))
    project.suite("cases.csv", examples="cases.csv")
    inputs, said = asked(project)
    assert inputs == rows
    assert said.count("warning: cases.csv is not Unicode") == 1
    assert f"Line 2 reads '{rows[0]},a'" in said
    assert "`{file: cases.csv, encoding: cp125" in said


@pytest.mark.parametrize("tail", ["", " and so on" * 30, " 4532 0151 1283 0366" * 30])
def test_the_sample_line_is_inert_masked_and_short(project, tail):
    line = f"The café \x1b[2J has the key sk-abcdefgh12345678abcd{tail}"
    project.write("cases.csv", table([line]).encode("cp1252"))
    project.suite("cases.csv")
    said = project("lint").stderr
    assert r"café \x1b[2J has the key [masked key]" in said
    assert "4532" not in said
    assert len(said) < 350


def test_the_api_logs_the_notice_and_another_file_is_cured_by_saving(project, caplog):
    project.suite([{"input": "Is the café open?"}])
    project.write("seatrial.yaml", project.read("seatrial.yaml").encode("cp1252"))
    assert seatrial.load().scenarios["qa"].cases[0].input == "Is the café open?"
    (record,) = caplog.records
    assert (record.name, record.levelname) == ("seatrial", "WARNING")
    assert record.getMessage().endswith("Save it as UTF-8.")


def test_a_line_of_secrets_is_never_shown(project):
    project.write(".env", "PASSWORD=sésame\n".encode("cp1252"))
    project.suite([{"input": "q"}])
    _, said = asked(project)
    assert ".env is not Unicode" in said
    assert "See line 1." in said
    assert "same" not in said


def test_a_western_line_that_is_utf8_by_chance_is_no_mix(project):
    rows = ["Schöne Grüße", "Viel Spaß…"]
    project.write("cases.csv", table(rows).encode("cp1252"))
    project.suite("cases.csv")
    assert asked(project)[0] == rows


def test_utf16_with_no_mark_is_refused_until_it_is_named(project):
    project.write("cases.csv", table(["plain"]).encode("utf-16-le"))
    project.suite("cases.csv")
    assert "cases.csv:1: this line is not utf-8 text. Name its" in project("lint", code=2).stderr
    project.suite({"file": "cases.csv", "encoding": "utf-16-le"})
    assert asked(project)[0] == ["plain"]


def test_a_line_in_another_encoding_far_down_is_refused_by_its_number(project, monkeypatch):
    monkeypatch.setattr("seatrial.util.reading.HEAD_BYTES", 100)
    project.write("cases.csv", table([*ENGLISH[:500], "Is the café open?"]).encode("cp1252"))
    project.suite("cases.csv")
    assert "cases.csv:502: this line is not utf-8 text" in project("lint", code=2).stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
def test_a_file_that_is_longer_than_what_tells_its_encoding(project, monkeypatch, encoding):
    monkeypatch.setattr("seatrial.util.reading.HEAD_BYTES", 100)
    rows = [f"Zażółć {n} 😀" for n in range(40)]
    project.write("cases.csv", table(rows).encode(encoding))
    project.suite("cases.csv")
    assert asked(project)[0] == rows


@pytest.mark.parametrize(
    "cases",
    [NAMED, [NAMED], NAMED | {"file": "*.csv"}, NAMED | {"encoding": "Windows-1250"}],
)
@pytest.mark.parametrize("saved_as", ["cp1250", "utf-8", "utf-8-sig"])
def test_a_named_encoding_is_used_unless_the_file_is_utf8(project, cases, saved_as):
    project.write("cases.csv", table(["Ł5"]).encode(saved_as))  # a guess would give £5
    project.suite(cases, examples=cases)
    inputs, said = asked(project)
    assert inputs == ["Ł5"]
    assert "warning" not in said


def test_files_sheets_and_a_case_with_a_variable_called_file(project):
    book = openpyxl.Workbook()
    book.active.append(["input"])
    book.active.append(["from a sheet"])
    book.save(project.path / "cases.xlsx")
    project.write("a.jsonl", '{"input": "from a file"}')
    project.write("a.yaml", "- input: Ł5".encode("cp1250"))
    files = [
        {"file": "a.jsonl"},
        NAMED | {"file": "a.yaml"},
        NAMED | {"file": "cases.xlsx#Sheet"},
    ]
    project.suite([*files, NAMED | {"question": "inline"}])
    assert asked(project)[0] == ["from a file", "Ł5", "from a sheet", "inline"]
    project.suite({"file": "a.jsonl"}, fields={"input": "file"})
    assert asked(project)[0] == ["a.jsonl"]


@pytest.mark.parametrize(
    ("setting", "saved_as", "said"),
    [
        ("encoding: polish", "cp1250", "seatrial.yaml:5: `polish` is no encoding of text. Name"),
        ("encoding: base64", "cp1250", "seatrial.yaml:5: `base64` is no encoding"),
        ("encoding: unicode_escape", "cp1250", "seatrial.yaml:5: `unicode_escape` is no"),
        ("encoding: [a]", "cp1250", "seatrial.yaml:5: `encoding` must be text"),
        ("encodng: cp1250", "cp1250", "Did you mean `encoding`?"),
        ("encoding: utf-8", "cp1250", "cases.csv:2: this line is not utf-8 text. Name its"),
        ("encoding: utf-16", "cp1250", "cases.csv:1: UTF-16 stream does not start with BOM"),
    ],
)
def test_a_wrong_name_gets_its_line_and_the_cure(project, setting, saved_as, said):
    project.write("cases.csv", table(POLISH).encode(saved_as))
    project.write(
        "seatrial.yaml", f"scenarios:\n  qa:\n    cases:\n      file: cases.csv\n      {setting}\n"
    )
    assert said in project("lint", code=2).stderr


def test_a_file_that_is_cut_inside_a_character_is_refused(project):
    project.write("cases.csv", table(POLISH).encode("utf-16")[:-3])
    project.suite("cases.csv")
    assert "cases.csv:1: this line is not utf-8 text" in project("lint", code=2).stderr


def test_init_writes_the_encoding_that_it_took(project):
    project.write("cases.csv", table(FOREIGN["cp1251"]).encode("cp1251"))
    assert project("init", "cases.csv").stderr.count("was read as cp1251") == 1
    assert "file: cases.csv\n      encoding: cp1251" in project.read("seatrial.yaml")
    inputs, said = asked(project, "-t", "python:app.py:answer")
    assert set(FOREIGN["cp1251"]) <= set(inputs)
    assert "warning" not in said


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("mark", "encoding", "named", "rows"),
    [
        ("", "cp1250", "cp1250", POLISH),
        ("", "cp1250", "cp1250", ["only ASCII so far"]),
        ("", "iso8859-2", "latin2", POLISH),
        ("", "utf-8", "utf-8-sig", ["q"]),
        ("\ufeff", "utf-8", None, POLISH),
        ("", "utf-16-be", "utf-16-be", POLISH),
        ("\ufeff", "utf-16-be", "utf-16", POLISH),
        ("\ufeff", "utf-32-be", None, POLISH),
    ],
)
def test_add_keeps_the_encoding_the_mark_and_the_line_ends(
    project, mark, encoding, named, rows, end
):
    lines = ["input,expected,origin", '"two\nlines",a,', *(f"{row},a," for row in rows)]
    before = mark + end.join(lines) + end
    file = project.write("cases.csv", before.encode(encoding))
    project.suite({"file": "cases.csv", "encoding": named} if named else "cases.csv")
    project("add", "Zgubiłem kartę", "--expected", "b")
    assert file.read_bytes() == f"{before}Zgubiłem kartę,b,defect{end}".encode(encoding)


@pytest.mark.parametrize(
    "cases",
    [
        " {file: cases.csv, encoding: cp1250}  # ours",
        "\n      file: cases.csv  # ours\n      encoding: cp1250",
        "\n      - file: cases.csv  # ours\n        encoding: cp1250",
    ],
)
def test_a_case_that_the_encoding_cannot_hold_goes_into_the_suite(project, cases):
    file = project.write("cases.csv", table(POLISH).encode("cp1250"))
    project.write("seatrial.yaml", f"scenarios:\n  qa:\n    cases:{cases}\n    perturb: []\n")
    assert "Added to seatrial.yaml" in project("add", "Где заказ?", "--expected", "b").stdout
    assert asked(project, "-t", "python:app.py:answer")[0] == [*POLISH, "Где заказ?"]
    assert file.read_bytes() == table(POLISH).encode("cp1250")
    assert "# ours" in project.read("seatrial.yaml")


def test_a_suite_that_cannot_hold_a_case_is_left_alone(project):
    suite = {"scenarios": {"qa": {"cases": [{"input": "Is the café open?"}]}}}
    before = json.dumps(suite, ensure_ascii=False).encode("cp1252")
    file = project.write("seatrial.yaml", before)
    assert "cannot keep this text" in project("add", "Где?", "--expected", "b", code=2).stderr
    assert file.read_bytes() == before
