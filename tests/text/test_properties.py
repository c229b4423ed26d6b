"""What holds for any text."""

import csv
import io
from fractions import Fraction

import yaml
from hypothesis import given
from hypothesis import strategies as st

from seatrial import Case, InputError
from seatrial.masking import mask
from seatrial.perturb import create_perturbation
from seatrial.suite.formats.json import read_json
from seatrial.suite.formats.tables import Columns, read_table
from seatrial.suite.formats.yaml import parse_yaml
from seatrial.text.normal import same
from seatrial.text.options import pick
from seatrial.text.reasoning import without_reasoning
from seatrial.text.stated_number import final_number
from seatrial.text.verdicts import stated_confidence
from seatrial.usercode.project import Project

PIECES = [*"aAbI \n\t,;:.-_/\"'`{}[]()<>*&!#%|\\019ßİſ\ue000", "input", "<think>", "</think>"]
PIECES += ["Answer:", "confidence: ", "he ", "do not ", "colour ", "John ", "```", "@x.org", "1e"]
texts = st.text() | st.lists(st.sampled_from(PIECES), max_size=30).map("".join)
cells = texts.filter(lambda text: text.strip() and not set(text) & set("\r\0"))
COLUMNS = Columns(["input"], ["expected"])


def lines(text):
    return io.StringIO(text, newline=None)


@given(st.lists(st.tuples(cells, cells), min_size=1, max_size=4), st.sampled_from(",;\t|"))
def test_a_table_reads_back_as_written(rows, separator):
    file = io.StringIO()
    csv.writer(file, delimiter=separator, lineterminator="\n").writerows(
        [("input", "expected"), *rows]
    )
    read = read_table(lambda: lines(file.getvalue()), "a.csv", COLUMNS)
    assert [tuple(row.values()) for row, _ in read] == rows


@given(st.dictionaries(st.sampled_from("abc"), st.lists(texts, max_size=3), min_size=1))
def test_yaml_reads_back_as_written(data):
    assert parse_yaml(yaml.safe_dump(data), "a.yaml") == data


@given(texts)
def test_a_reader_gives_cases_or_a_message_with_the_file(text):
    for read in (
        lambda: parse_yaml(text, "a"),
        lambda: list(read_json(lines(text), "a")),
        lambda: list(read_table(lambda: lines("input,b\n" + text), "a", COLUMNS)),
    ):
        message = "a:"
        try:
            read()
        except InputError as error:
            message = str(error)
        assert message.startswith("a:")


@given(
    st.integers(-(10**12), 10**12),
    st.sampled_from(["{}", "So ${:,}.", "7 and then {:,} m", "({}%)"]),
)
def test_the_final_number_is_found(cents, form):
    assert final_number(form.format(cents)) == cents
    assert final_number(f"{cents / 100:,.2f}") == Fraction(cents, 100)


@given(texts, st.lists(texts, min_size=1, max_size=4, unique=True))
def test_a_pick_is_an_option_or_nothing(reply, choices):
    found = pick(reply, choices)
    assert found is None or 0 <= found.option < len(choices)
    assert choices[pick(choices[0], choices).option].strip() == choices[0].strip()


@given(texts, texts)
def test_matching_is_symmetric_and_ignores_padding(one, other):
    assert same(one, other) == same(other, one)
    assert same(one, f" {one}\n")


@given(texts)
def test_reading_a_reply(text):
    assert without_reasoning(f"<think>{text.replace('<', '')}</think>x") == "x"
    assert 0 <= (stated_confidence(text)[1] or 0) <= 1
    assert "ann@example.com" not in mask(f"{text} ann@example.com {text}")
    if "answer" not in text.lower():  # which marks the number after it
        assert final_number(f"{text} so 42") == 42


@given(texts, st.sampled_from(["mixed", "typos", "case", "spacing", "gender", "names", "dialect"]))
def test_a_perturbation_is_repeatable_and_keeps_every_digit(tmp_path_factory, text, name):
    perturbation = create_perturbation(name, Project(tmp_path_factory.getbasetemp()))
    first, second = (
        [v.case.input for v in perturbation.variants(Case(text), "seed")] for _ in "12"
    )
    assert first == second
    for changed in first:
        assert list(filter(str.isdecimal, changed)) == list(filter(str.isdecimal, text))
