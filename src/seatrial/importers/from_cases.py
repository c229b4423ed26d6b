"""Writes a suite around a case file that the user already has."""

import csv
import json
import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from seatrial.errors import InputError, MeasurementError
from seatrial.model.suite import KINDS, ORIGINS, SPLITS, Case, Scenario, look_up
from seatrial.settings.build import fold_key
from seatrial.suite.cases import CaseReader
from seatrial.suite.formats.rows import DELIMITED, JSON, YAML, rows_of, split_sheet
from seatrial.suite.formats.tables import TOP_LINES, find_header
from seatrial.suite.layout import ANY_HEADER, FIELDS, ROLES, Layout, columns_for
from seatrial.suite.load import read_cases
from seatrial.suite.writing import as_yaml
from seatrial.text.normal import fold
from seatrial.util.reading import FileEntry, encoding_of, head_of, lines_of, require_size
from seatrial.util.wording import listing, plural

MOST_CHOICES = 200
LONG_ANSWER = 6  # words

_NUMBER = re.compile(r"-?[$€£]?(0|[1-9]\d*)(,\d{3})*(\.\d+)?%?")  # 007 is a code, and no number
_NAME = re.compile(r"[\w.-]{0,30}\w( [\w()-]{1,30}){0,2}")  # as a column might have
_LABELS = {"kind": KINDS, "origin": ORIGINS, "split": SPLITS}
_OUTPUTS = ("output", "actual_output", "response", "prediction", "completion")
_VERSION = "version: 1                # raise it when you edit or remove a case or a check\n"
_TARGETS = """\
# targets:                # what is on trial; or name one with -t
#   app: {use: "python:app.py:answer", record: true}
#   model: openai:gpt-6-luna
"""
_RISK = "    # risk: What goes wrong for a user if this fails?\n"
_ABOUT_F1 = (
    "`f1` counts shared words, so it misses a wrong number or a `not`. "
    "For what matters, add `facts`, `prohibited` or a `judge`."
)


Rows = list[dict[str, Any]]

_NAMES = {field: ROLES[field].known for field in ("input", "expected")}
_HOLDERS = ("outputs", "reference_outputs")  # of the right answers, where inputs are objects too
_INNER_ANSWERS = (*_NAMES["expected"], "output", "response", "text")


class DraftSuite(NamedTuple):
    """The files of a new suite, and what to tell the user about it."""

    files: dict[str, str]  # by name, with the suite's own first
    has_target: bool
    said: list[str]  # what was read, and what was guessed


def suite_around(written: str, named: dict[str, Any], folder: Path) -> DraftSuite:
    """Draft a suite for a case file. `named` has the columns that the user named, by field."""
    file, sheet = split_sheet(written)
    if not (path := Path(file)).is_file():
        raise InputError(f"there is no file {file}.")
    entry = FileEntry(
        Path(os.path.relpath(path, folder)).as_posix() + (f"#{sheet}" if sheet else "")
    )
    name = re.sub(r"\W+", "_", sheet or path.stem).strip("_").lower() or "main"
    if not named and (inputs := _bare_inputs(path, entry)) is not None:
        return _suite_of_inputs(name, inputs, file)
    with _cured_by_options():
        columns = Layout(Scenario(fields=named)).columns
        rows = [row for row, _ in rows_of(path, columns._replace(is_optional=True), sheet, entry)]
        if not isinstance(named.get("expected"), dict):
            named = guessed_fields(rows, named) or _only_column(rows)
        plain = [name for name in _LABELS if _means_something_else(name, rows)]
        fields: dict[str, Any] = named | {name: list[str]() for name in plain}
        reader = CaseReader(Scenario(fields=fields), Path())
        if not (cases := list(read_cases(path, reader, sheet, entry))):
            raise MeasurementError(f"{file} holds no cases.")
    marking = _marking(cases)
    scenario: dict[str, Any] = {"cases": entry.file}
    if path.suffix.lower() in (*DELIMITED, *JSON, *YAML):
        encoding = encoding_of(head_of(path))
        if not encoding.startswith("utf"):
            scenario["cases"] = {"file": entry.file, "encoding": encoding}
    if fields:
        scenario["fields"] = fields
    scenario |= marking
    output = next((c for c in cases[0].vars if fold_key(c) in _OUTPUTS), None)
    said = list(_account(cases, reader.layout, list(rows[0]), marking))
    return DraftSuite({"seatrial.yaml": _suite_text(name, scenario, output)}, bool(output), said)


def _suite_text(name: str, scenario: dict[str, Any], output: str | None = None) -> str:
    recorded = as_yaml({"targets": {"recorded": f"replay:{output}"}}, flow=False)
    body = as_yaml({"scenarios": {name: scenario}}, flow=False)
    return f"{_VERSION}\n{recorded if output else _TARGETS}\n{body}{_RISK}"


def _suite_of_inputs(name: str, inputs: list[str], file: str) -> DraftSuite:
    """Draft a suite with a case file of its own, for a list that no suite could read as it is."""
    rows = [json.dumps({"input": text}, ensure_ascii=False) for text in inputs if text.strip()]
    if not rows:
        raise MeasurementError(f"{file} holds no cases.")
    copy = f"{name}.cases.jsonl"
    files = {"seatrial.yaml": _suite_text(name, {"cases": copy}), copy: "\n".join(rows) + "\n"}
    said = f"Read {plural(len(rows), 'input')} from {file} into {copy}, which the suite reads."
    return DraftSuite(files, False, [said])


def _bare_inputs(path: Path, entry: FileEntry) -> list[str] | None:
    """Return the texts of a file that only lists inputs, or None if it is to be read as cases."""
    suffix = path.suffix.lower()
    require_size(path)
    lines = lines_of(path, entry)
    if suffix == ".txt":
        return [line.strip() for line in lines]
    with suppress(ValueError, RecursionError, csv.Error):  # reading it as cases says what is wrong
        if suffix in DELIMITED:
            return _bare_column(list(lines), path.name)
        if suffix in JSON and re.match(r'\s*(\[\s*)?"', text := "".join(lines)):
            is_a_list = text.lstrip().startswith("[")
            filled = filter(str.strip, text.split("\n"))
            values = json.loads(text) if is_a_list else list(map(json.loads, filled))
            if all(isinstance(each, str) for each in values):
                return [each.encode().decode() for each in values]  # refuses half a character
    return None


def _bare_column(lines: list[str], file: str) -> list[str] | None:
    """Return the texts of a table of one column, if it lacks a header or has unquoted commas."""
    top = find_header("".join(lines[:TOP_LINES]), file, ANY_HEADER)
    # In prose, a separator has a space after it or is inside a number.
    is_prose = all(re.match(r" |\d{3}\b", cell) for cell in top.cells[1 : top.width])
    are_names = all(_NAME.fullmatch(cell.strip()) for cell in top.cells)
    is_header = top.first_line == 1 or ANY_HEADER.recognised(top.cells)
    if top.width > 1 and (not is_prose or (is_header and are_names)):
        return None
    rows = list(csv.reader(lines, delimiter=top.separator, strict=True))
    texts = [top.separator.join(row).strip() for row in rows if "".join(row).strip()]
    has_header = ANY_HEADER.recognised(top.cells) or _has_a_header(texts)
    if has_header and not any("".join(row[1:]).strip() for row in rows):
        return None
    return texts[1:] if has_header else texts


def _has_a_header(texts: list[str]) -> bool:
    """Tell whether a column starts with a name: a usual one, or any above texts that are none."""
    if not texts or not _NAME.fullmatch(texts[0]):
        return False
    is_usual = bool(columns_for("input", [texts[0].split()[-1].removesuffix("s")]))
    return is_usual or 2 * sum(bool(_NAME.fullmatch(each)) for each in texts[1:]) < len(texts) - 1


def _only_column(rows: list[dict[str, Any]]) -> dict[str, str]:
    """Return the `fields` that make a file's one column of text the input, under any name."""
    keys = list({key for row in rows for key in row})
    if len(keys) != 1 or fold_key(keys[0]) in (*FIELDS, *ANY_HEADER.inputs, "user"):
        return {}
    return {"input": keys[0]} if isinstance(rows[0].get(keys[0]), str) else {}


@contextmanager
def _cured_by_options() -> Iterator[None]:
    """Make errors advise `--input` and `--expected`, as there is no suite yet for `fields`."""
    try:
        yield
    except InputError as error:
        options = "--input COLUMN and --expected COLUMN"
        error.args = (re.sub(r"`fields: \{(input|expected).*?\}`", options, error.args[0]),)
        raise


def _means_something_else(column: str, rows: list[dict[str, Any]]) -> bool:
    """Tell whether a column such as `split` has values that the field does not allow."""
    values = {fold_key(str(look_up(row, column) or "")) for row in rows}
    return not values <= {"", *_LABELS[column]}


def _marking(cases: list[Case]) -> dict[str, Any]:
    """Guess `choices` or `checks` from the expected answers: labels, numbers or sentences."""
    answers = [answer.strip() for case in cases for answer in case.answers]
    if cases and all(isinstance(case.expected, dict) for case in cases):
        return {"checks": ["fields"]}
    if not answers or any(case.choices or case.checks for case in cases):
        return {}
    labels = {fold(answer): answer for answer, _ in reversed(Counter(answers).most_common())}
    are_few = 1 < len(labels) <= min(MOST_CHOICES, len(answers) / 3)
    if all(map(_NUMBER.fullmatch, answers)) and (len(labels) > 5 or not are_few):
        return {"checks": ["number"]}
    if are_few:
        return {"choices": sorted(labels.values())}
    is_long = sum(len(answer.split()) for answer in answers) > LONG_ANSWER * len(answers)
    return {"checks": ["f1"]} if is_long else {}


def _account(
    cases: list[Case], layout: Layout, keys: list[str], marking: dict[str, Any]
) -> Iterator[str]:
    """Yield the lines that tell the user what was read, and what was guessed."""
    source = cases[0].where.file if cases[0].where else "the file"
    yield f"Read {plural(len(cases), 'case')} from {source}."
    yield f"  Input: {layout.key_for('input', keys)}"
    if answered := sum(bool(case.answers) for case in cases):
        gaps = ""
        if answered < len(cases):
            gaps = f", which is empty in {len(cases) - answered:,}"
        columns = [*layout.objects.get("expected", ())] or [layout.key_for("expected", keys)]
        yield f"  Expected: {listing(columns, 12)}{gaps}"
    elif cases[0].vars:
        yield "  Expected: none. If a column has the answers, name it with `fields` in the suite."
    if cases[0].vars:
        yield f"  Other columns: {listing(list(cases[0].vars), 12)}"
    for key, values in marking.items():
        yield f"  Guessed {key}: {listing(values, 8)}"
    if marking.get("checks") == ["f1"]:
        yield f"  {_ABOUT_F1}"


def guessed_fields(rows: Rows, named: dict[str, str]) -> dict[str, str]:
    """Return the columns that the user named, with a guess at any that would be missed.

    The guess is written into the new suite as `fields`, so a suite never changes its meaning.
    """
    rows = rows[:200]
    keys = {fold_key(key): key for row in rows for key in row}
    found = {f: next((keys[n] for n in names if n in keys), None) for f, names in _NAMES.items()}
    asked, answer = (named.get(field) or found[field] for field in _NAMES)
    is_nested = asked is not None and any(isinstance(look_up(row, asked), dict) for row in rows)
    candidates = dict.fromkeys(columns_for("expected", keys.values()))
    rarer = [key for key in candidates if fold_key(key) not in _NAMES["expected"]]
    if answer is None:
        rarer += [keys[name] for name in _HOLDERS if is_nested and name in keys]
        answer = _only(rarer)
    elif rarer and "expected" not in named and columns_for("output", [answer]):
        if rarer[1:]:
            cure = "Name one with --expected."
            raise InputError(f"the right answers could be in {listing([answer, *rarer])}. {cure}")
        answer = rarer[0]  # beside a reference, `answer` is what a model said
    if answer and (is_nested or answer not in (found["expected"], named.get("expected"))):
        answer = _within(answer, rows, _INNER_ANSWERS)
    if asked is None and "turns" not in keys:
        texts = [key for name, key in keys.items() if name not in FIELDS and _is_prose(key, rows)]
        asked = _only([key for key in texts if key != answer])
    elif asked and is_nested:
        asked = _within(asked, rows, _NAMES["input"])
    guesses = {"input": asked, "expected": answer}
    return named | {field: key for field, key in guesses.items() if key and key != found[field]}


def _within(key: str, rows: Rows, usual: tuple[str, ...]) -> str:
    """Return the path to the text in a column of objects, or the column if that is not clear."""
    objects = [each for row in rows if isinstance(each := look_up(row, key), dict)]
    inner = list(dict.fromkeys(name for each in objects for name in each))
    texts = [name for name in inner if any(isinstance(e.get(name), str | list) for e in objects)]
    name = _only([name for name in texts if fold_key(name) in usual]) or _only(inner)
    return f"{key}.{name}" if name else key


def _is_prose(key: str, rows: Rows) -> bool:
    values = [value for row in rows if isinstance(value := row.get(key), str) and value.strip()]
    has_words = sum(" " in value.strip() or not value.isascii() for value in values)
    return 2 * has_words > len(rows) and any(re.search(r"[^\W\d]{2}", each) for each in values)


def _only(keys: list[str]) -> str | None:
    return keys[0] if len(keys) == 1 else None
