"""Reads CSV and TSV as people really save them."""

import csv
import re
from collections.abc import Iterator
from io import StringIO
from itertools import islice
from typing import Any

from seatrial.core.errors import InputError, listing, quote
from seatrial.core.settings import fold_key
from seatrial.core.source import Where

MAX_CELL_CHARACTERS = 10_000_000
HEADER_WITHIN_ROWS = 30

_SEPARATORS = ",;\t|"
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\n', re.IGNORECASE)

Row = tuple[dict[str, Any], Where]


def read_table(text: str, file: str, input_column: str, expected_column: str) -> Iterator[Row]:
    """The header is the first row that has the input's column. Any title above it is skipped."""
    if not text.strip():
        return
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    separator, skipped, header = _find_header(text, file, fold_key(input_column))
    _check_names(header, Where(file, skipped + 1))
    names = [name.strip() for name in header]
    needed = [fold_key(name) for name in (input_column, expected_column)]
    shortest = max(place for place, name in enumerate(names) if fold_key(name) in needed) + 1
    unnamed = [place for place, name in enumerate(names) if not name]
    is_padded = len(header) > 1 and all(name.startswith(" ") for name in header[1:] if name)
    for cells, line in _rows(text, file, separator, skipped + 1, is_padded):
        is_comment = len(cells) == 1 and len(names) > 1 and cells[0].startswith("#")
        if not "".join(cells).strip() or is_comment or list(map(str.strip, cells)) == names:
            continue
        where = Where(file, line)
        if len(cells) != len(names):
            _check_length(cells, len(names), shortest, separator, where)
            cells = (cells + [""] * len(names))[: len(names)]
        row = dict(zip(names, cells, strict=True))
        if unnamed:
            del row[""]
        yield row, where


def _find_header(text: str, file: str, wanted: str) -> tuple[str, int, list[str]]:
    """The separator, the number of lines above the header, and the header's cells."""
    declared = _SEP_LINE.match(text)
    lines = list(islice(StringIO(text[:1_000_000]), HEADER_WITHIN_ROWS))
    usual = "\t" if file.lower().endswith(".tsv") else ","
    widest: list[str] = []
    for skipped, line in enumerate(lines):
        for separator in declared[1] if declared else usual + _SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator), [])
            if wanted in (fold_key(cell.strip().strip('"')) for cell in cells):
                return separator, skipped, [re.sub(r'^( *)"(.*)"$', r"\1\2", c) for c in cells]
            if len(cells) > len(widest) and (not widest or skipped < 3) and len(widest) < 2:
                widest = cells
    raise InputError(
        f"no column is called `{wanted}`; found {listing([quote(c) for c in widest], 12)}. "
        "Say which is which with `fields: {input: COLUMN, expected: COLUMN}`.",
        Where(file, 1),
    )


def _check_names(header: list[str], where: Where) -> None:
    seen = set()
    for name in filter(None, map(fold_key, header)):
        if name in seen:
            raise InputError(f"two columns are called `{name}`. Rename one.", where)
        seen.add(name)


def _check_length(cells: list[str], most: int, least: int, separator: str, where: Where) -> None:
    if "".join(cells[most:]).strip():
        cure = f"Put quotes around any cell that holds {separator!r}."
    elif len(cells) < least:
        cure = f"Separate them with {separator!r}, or delete the row if it is no case."
    else:
        return
    raise InputError(f"the header has {most} cells and this row {len(cells)}. {cure}", where)


def _rows(
    text: str, file: str, separator: str, skipped: int, is_padded: bool
) -> Iterator[tuple[list[str], int]]:
    def read(quoting: Any) -> Iterator[tuple[list[str], int]]:
        lines = (match[0] for match in re.finditer(r".*\n|.+", text))
        reader = csv.reader(
            islice(lines, skipped, None),
            delimiter=separator,
            quoting=quoting,
            skipinitialspace=is_padded,
            strict=True,
        )
        line = skipped + 1
        try:
            for cells in reader:
                yield cells, line
                line = skipped + reader.line_num + 1
        except csv.Error as error:
            message = (
                f"a cell is over the limit of {MAX_CELL_CHARACTERS:,} characters."
                if "limit" in str(error)
                else 'a quote is not closed. Inside a quoted cell, write each " as "".'
            )
            raise InputError(message, Where(file, line)) from None

    if separator != "\t":
        return read(csv.QUOTE_MINIMAL)
    try:
        return iter(list(read(csv.QUOTE_MINIMAL)))
    except InputError:  # many programs write TSV with no quoting at all
        return read(csv.QUOTE_NONE)
