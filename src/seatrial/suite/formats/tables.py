"""Reads CSV and TSV as people really save them."""

import csv
import re
from collections.abc import Iterator, Sequence
from io import StringIO
from itertools import chain, islice
from typing import Any, NamedTuple

from seatrial.errors import InputError, Where
from seatrial.settings.build import fold_key
from seatrial.util.wording import listing, quote

MAX_CELL_CHARACTERS = 10_000_000
HEADER_WITHIN_ROWS = 30

_SEPARATORS = ",;\t|"
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\n', re.IGNORECASE)

Row = tuple[dict[str, Any], Where]


class Columns(NamedTuple):
    """The names by which a header is known, folded."""

    inputs: Sequence[str]
    expected: Sequence[str]
    is_optional: bool = False  # if no row has an input's name, the widest is the header

    def recognised(self, cells: list[str]) -> int:
        names = {fold_key(cell.strip().strip('"')) for cell in cells}
        if names.isdisjoint(self.inputs):
            return 0
        return 1 + (not names.isdisjoint(self.expected)) + (self.inputs[0] in names)

    def header_among(self, rows: list[list[str]], file: str) -> int:
        """The first of the rows that is most like a header. Any title above it is skipped."""
        best = max(range(len(rows)), key=lambda at: (self.recognised(rows[at]), _is_wide(rows[at])))
        if self.recognised(rows[best]) or self.is_optional:
            return best
        found = listing(list(map(quote, rows[best])), 12)
        raise InputError(
            f"no column is called `{self.inputs[0]}`; found {found}. "
            "Say which is which with `fields: {input: COLUMN, expected: COLUMN}`.",
            Where(file, 1),
        )


def _is_wide(cells: list[str]) -> bool:
    return sum(bool(cell.strip()) for cell in cells) > 1


def read_table(text: str, file: str, columns: Columns) -> Iterator[Row]:
    if not text.strip():
        return iter(())
    separator, skipped, header = find_header(text, file, columns)
    is_padded = len(header) > 1 and all(name.startswith(" ") for name in header[1:] if name)
    rows = _rows(text, file, separator, skipped + 1, is_padded)
    return keyed(chain([(header, skipped + 1)], rows), file, columns, separator)


def keyed(
    rows: Iterator[tuple[list[str], int]], file: str, columns: Columns, separator: str
) -> Iterator[Row]:
    """By the names in the first row."""
    header, line = next(rows)
    _check_names(header, Where(file, line))
    names, needed = [name.strip() for name in header], (*columns.inputs, *columns.expected)
    shortest = max((at for at, name in enumerate(names) if fold_key(name) in needed), default=0) + 1
    for cells, line in rows:
        is_comment = len(cells) == 1 and len(names) > 1 and cells[0].startswith("#")
        if not "".join(cells).strip() or is_comment or list(map(str.strip, cells)) == names:
            continue
        where = Where(file, line)
        if len(cells) != len(names):
            _check_length(cells, len(names), shortest, separator, where)
            cells = (cells + [""] * len(names))[: len(names)]
        row = dict(zip(names, cells, strict=True))
        row.pop("", None)
        yield row, where


def find_header(text: str, file: str, columns: Columns) -> tuple[str, int, list[str]]:
    """The separator, the number of lines above the header, and the header's cells."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    declared = _SEP_LINE.match(text)
    usual = "\t" if file.lower().endswith(".tsv") else ","
    readings = [
        (separator, skipped, next(csv.reader([line], delimiter=separator), []))
        for skipped, line in enumerate(islice(StringIO(text[:1_000_000]), HEADER_WITHIN_ROWS))
        for separator in (declared[1] if declared else usual + _SEPARATORS)
        if separator not in '"\n'
    ] or [(usual, 0, [])]
    separator, skipped, cells = readings[columns.header_among([each[2] for each in readings], file)]
    return separator, skipped, [re.sub(r'^( *)"(.*)"$', r"\1\2", cell) for cell in cells]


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
