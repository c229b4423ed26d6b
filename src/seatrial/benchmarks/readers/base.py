"""The types and the file parsers that the benchmarks' readers share."""

import csv
import json
from collections.abc import Callable
from io import StringIO
from pathlib import Path
from typing import Any, NamedTuple

from seatrial.benchmarks.data import fetch
from seatrial.errors import InputError, Where
from seatrial.util.files import read_text, shown

Row = dict[str, Any]
File = str | Path  # the name of a public file, or one of the user's


class Loaded(NamedTuple):
    """What a reader gives: a benchmark's cases, its examples and any settings."""

    cases: list[Row]
    examples: list[Row] = []
    settings: dict[str, Any] = {}  # of the scenario, where they come from the data


Readers = list[Callable[..., Loaded]]


def text_of(file: File) -> str:
    return fetch(file) if isinstance(file, str) else read_text(file)


def place(file: File, line: int) -> Where:
    return Where(file if isinstance(file, str) else shown(file), line)


def document(file: File) -> Any:
    """Parse a file as one JSON value."""
    return _parsed(text_of(file), file, 0)


def lines(file: File) -> list[Any]:
    """Parse a file as JSON Lines."""
    numbered = enumerate(text_of(file).split("\n"))
    return [_parsed(line, file, above) for above, line in numbered if line.strip()]


def _parsed(text: str, file: File, above: int) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        where = place(file, above + getattr(error, "lineno", 1))
        raise InputError("invalid JSON. Check its quotes, commas and brackets.", where) from None


def cells(file: File, separator: str = ",") -> list[list[str]]:
    """Parse a table into its filled rows."""
    reader = csv.reader(StringIO(text_of(file)), delimiter=separator)
    try:
        return [row for row in reader if "".join(row).strip()]
    except csv.Error:
        raise InputError("a quote is not closed.", place(file, reader.line_num)) from None


def table(file: File, separator: str = ",") -> list[dict[str, str]]:
    """Parse a table into a mapping for each row under its header."""
    header, *rows = cells(file, separator)
    return [dict(zip(header, row, strict=True)) for row in rows]


def with_recorded(rows: list[Row], outputs: list[str]) -> list[Row]:
    """Return the rows, each with its published output under `recorded`."""
    return [row | {"recorded": output} for row, output in zip(rows, outputs, strict=True)]
