"""Writes a suite around a case file that the user already has."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from seatrial.errors import InputError, MeasurementError
from seatrial.importers.columns import guessed_fields
from seatrial.model.suite import KINDS, ORIGINS, SPLITS, Case, Scenario, look_up
from seatrial.settings.build import fold_key
from seatrial.suite.cases import CaseReader
from seatrial.suite.formats.rows import DELIMITED, JSON, YAML, rows_of, split_sheet
from seatrial.suite.layout import Layout
from seatrial.suite.load import read_cases
from seatrial.suite.writing import as_yaml
from seatrial.text.normal import fold
from seatrial.util.reading import FileEntry, encoding_of, head_of
from seatrial.util.wording import listing, plural

MOST_CHOICES = 200
LONG_ANSWER = 6  # words

_NUMBER = re.compile(r"-?[$€£]?(0|[1-9]\d*)(,\d{3})*(\.\d+)?%?")  # 007 is a code, and no number
_LABELS = {"kind": KINDS, "origin": ORIGINS, "split": SPLITS}
_OUTPUTS = ("output", "actual_output", "response", "prediction", "completion")
_VERSION = "version: 1                # raise it when you edit or remove a case or a check\n"
_TARGETS = """\
# targets:                # what is on trial; or name one with -t
#   app: python:app.py:answer
#   model: openai:gpt-6-luna
"""
_RISK = "    # risk: What goes wrong for a user if this fails?\n"
_ABOUT_F1 = (
    "`f1` counts shared words, so it misses a wrong number or a `not`. "
    "For what matters, add `facts`, `prohibited` or a `judge`."
)


class DraftSuite(NamedTuple):
    """The text of a new suite, and what to tell the user about it."""

    text: str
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
    with _cured_by_options():
        columns = Layout(Scenario(fields=named)).columns
        rows = [row for row, _ in rows_of(path, columns._replace(is_optional=True), sheet, entry)]
        if not isinstance(named.get("expected"), dict):
            named = guessed_fields(rows, named)
        plain = [name for name in _LABELS if _means_something_else(name, rows)]
        fields: dict[str, Any] = named | {name: list[str]() for name in plain}
        reader = CaseReader(Scenario(fields=fields), Path())
        if not (cases := list(read_cases(path, reader, sheet, entry))):
            raise MeasurementError(f"{file} holds no cases.")
    name = re.sub(r"\W+", "_", sheet or path.stem).strip("_").lower() or "main"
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
    recorded = as_yaml({"targets": {"recorded": f"replay:{output}"}}, flow=False)
    body = as_yaml({"scenarios": {name: scenario}}, flow=False)
    text = f"{_VERSION}\n{recorded if output else _TARGETS}\n{body}{_RISK}"
    return DraftSuite(
        text, bool(output), list(_account(cases, reader.layout, list(rows[0]), marking))
    )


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
        columns = [*layout.expected_fields] or [layout.key_for("expected", keys)]
        yield f"  Expected: {listing(columns, 12)}{gaps}"
    else:
        yield "  Expected: none. If a column has the answers, name it with `fields` in the suite."
    if cases[0].vars:
        yield f"  Other columns: {listing(list(cases[0].vars), 12)}"
    for key, values in marking.items():
        yield f"  Guessed {key}: {listing(values, 8)}"
    if marking.get("checks") == ["f1"]:
        yield f"  {_ABOUT_F1}"
