"""Reads CSV and TSV as people really save them."""

import csv
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any, NamedTuple

from seatrial.errors import InputError, Where
from seatrial.settings.build import fold_key
from seatrial.util.wording import listing, quote

MAX_CELL_CHARACTERS = 10_000_000
MAX_COLUMNS = 16_384  # as in Excel
MAX_MISSING_CELLS = 1_000_000  # beyond ten for each that is there
HEADER_WITHIN_ROWS = 30
TOP_LINES = 3000  # in which those rows are looked for

_LINE = re.compile(r".*\n|.+")
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\n', re.IGNORECASE)
_TOTAL = re.compile(
    r"(?i)(?:(?:grand |sub)?totals?|sum|summe|gesamt|totale|average|合计|合計|합계):?"
    r"(?:[\d\s.,%$€£/-]{0,200}(?:rows|cases)?|\s+=.*)"
)

Row = tuple[dict[str, Any], Where]


class TopRow(NamedTuple):
    """A row near the top of a table, which may be its header."""

    cells: list[str]
    first_line: int
    last_line: int
    separator: str = ","

    @property
    def width(self) -> int:
        """The number of cells up to the last that is filled."""
        return max((at for at, cell in enumerate(self.cells, 1) if cell.strip()), default=0)


class Columns(NamedTuple):
    """The names by which a header is known, folded."""

    inputs: Sequence[str]
    expected: Sequence[str]
    is_optional: bool = False  # if no row has an input's name, the widest is the header
    variables: Sequence[str] = ()  # of a prompt, which may stand in for an input

    def recognised(self, cells: list[str]) -> int:
        """Score a row as a header, from 0 if it names no input to 3."""
        names = _names(cells)
        if names.isdisjoint(self.inputs) and names.isdisjoint(self.variables):
            return 0
        return 1 + (not names.isdisjoint(self.expected)) + (self.inputs[0] in names)

    def header_among(self, rows: Iterable[TopRow], file: str) -> TopRow:
        """Return the first row that names an input, unless that is a title above the header."""
        seen: list[TopRow] = []
        header = None
        for row in filter(lambda row: row.width, rows):
            if self.recognised(row.cells) and (
                header is None or self._displaces(row, header, seen[-1], file)
            ):
                header = row
                if self._names_an_answer(row):
                    break
            seen.append(row)
        if header:
            return header
        likeliest = max(seen, key=lambda row: _is_wide(row.cells), default=TopRow([], 1, 1))
        if self.is_optional:
            return likeliest
        found = listing(list(map(quote, likeliest.cells)), 12)
        raise InputError(
            f"no column is called `{self.inputs[0]}`; found {found}. "
            "Say which is which with `fields: {input: COLUMN, expected: COLUMN}`.",
            Where(file, 1),
        )

    def _displaces(self, row: TopRow, earlier: TopRow, above: TopRow, file: str) -> bool:
        """Tell whether a row is the real header, and not a case under an earlier one."""
        if self._likeness(row) <= self._likeness(earlier):
            return False
        follows_a_gap = row.first_line > above.last_line + 1
        if follows_a_gap or row.width > earlier.width:
            return True
        if self._names_an_answer(row):
            raise InputError(
                f"the header could be this row or the one on line {earlier.first_line}. "
                "If it is this one, put an empty row above it. "
                "If not, name the columns with `fields: {input: COLUMN, expected: COLUMN}`.",
                Where(file, row.first_line),
            )
        return False

    def _likeness(self, row: TopRow) -> tuple[int, bool]:
        return self.recognised(row.cells), _is_wide(row.cells)

    def _names_an_answer(self, row: TopRow) -> bool:
        return not _names(row.cells).isdisjoint(self.expected)


def _names(cells: list[str]) -> set[str]:
    return {fold_key(cell.strip().strip('"')) for cell in cells}


def _is_wide(cells: list[str]) -> bool:
    return sum(bool(cell.strip()) for cell in cells) > 1


def read_table(lines: Callable[[], Iterator[str]], file: str, columns: Columns) -> Iterator[Row]:
    """Read the rows under a table's header, each with its place. `lines` opens the file."""
    top = "".join(islice(lines(), TOP_LINES))
    if not top.strip():
        return iter(())
    header = find_header(top, file, columns)
    is_quoted = header.separator != "\t" or _has_sound_quotes(lines(), file, header)
    rows = _rows(lines(), file, header, is_quoted=is_quoted)
    return keyed(chain([(header.cells, header.first_line)], rows), file, columns, header.separator)


def keyed(
    rows: Iterator[tuple[list[str], int]], file: str, columns: Columns, separator: str
) -> Iterator[Row]:
    """Turn rows of cells into mappings, by the names in the first row.

    Empty rows, comments and repeats of the header are skipped.
    """
    header, line = next(rows)
    _check_names(header, Where(file, line))
    names = [name.strip() for name in header]
    needed = (*columns.inputs, *columns.expected)
    shortest = max((at for at, name in enumerate(names) if fold_key(name) in needed), default=0) + 1
    missing = 0
    last: list[str] = []
    for cells, line in rows:
        is_comment = len(cells) == 1 and len(names) > 1 and cells[0].startswith("#")
        if not "".join(cells).strip() or is_comment or list(map(str.strip, cells)) == names:
            continue
        where = Where(file, line)
        if len(cells) != len(names):
            _check_length(cells, len(names), shortest, separator, where)
            # Each missing cell takes memory, though it takes no room in the file.
            if (missing := missing + len(names) - 11 * len(cells)) > MAX_MISSING_CELLS:
                raise InputError(
                    f"the header has {len(names):,} columns, and its rows far fewer. "
                    "Delete the columns that are empty.",
                    where,
                )
            cells = (cells + [""] * len(names))[: len(names)]
        row = dict(zip(names, cells, strict=True))
        row.pop("", None)
        last = cells
        yield row, where
    if len(last) > 1 and _TOTAL.fullmatch(" ".join(last).strip()):
        cure = "Delete it or, if it is a case, move it up."
        raise InputError(f"the last row looks like a total. {cure}", where)


def find_header(text: str, file: str, columns: Columns) -> TopRow:
    """Find a table's header, and with it the separator, among its first rows."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    separators = "\t,;|" if file.lower().endswith(".tsv") else ",;\t|"
    if (declared := _SEP_LINE.match(text)) and declared[1] != '"':
        separators = declared[1]
    rows = islice(_top_rows(text, separators, columns), HEADER_WITHIN_ROWS)
    header = columns.header_among(rows, file)
    return header._replace(cells=[re.sub(r'^( *)"(.*)"$', r"\1\2", cell) for cell in header.cells])


def _top_rows(text: str, separators: str, columns: Columns) -> Iterator[TopRow]:
    """Parse rows while the separator is unknown: each with the one that suits it best.

    A reading that spans more lines wins, so that no line inside a quoted cell becomes a row.
    """
    last_line = 0
    for number, line in enumerate(_LINE.finditer(text), 1):
        if number > last_line:
            readings = (_row_at(text, line, number, each) for each in separators)
            row = max(
                readings,
                key=lambda r: (r.last_line, columns.recognised(r.cells), _is_wide(r.cells)),
            )
            last_line = row.last_line
            yield row


def _row_at(text: str, line: re.Match[str], number: int, separator: str) -> TopRow:
    """Parse the row that starts on a line. If a quote is never closed, it is that line alone."""
    for lines, strict in ((_lines(text, line.start()), True), ([line[0]], False)):
        reader = csv.reader(lines, delimiter=separator, strict=strict)
        with suppress(csv.Error):
            return TopRow(next(reader), number, number + reader.line_num - 1, separator)
    return TopRow([], number, number, separator)


def _lines(text: str, start: int) -> Iterator[str]:
    return (match[0] for match in _LINE.finditer(text, start))


def _check_names(header: list[str], where: Where) -> None:
    if len(header) > MAX_COLUMNS:
        limit = f"the limit of {MAX_COLUMNS:,}"
        cure = "Delete those that are not needed, or check the file's line breaks."
        raise InputError(f"the header has {len(header):,} columns, over {limit}. {cure}", where)
    seen = set()
    for name in filter(None, map(fold_key, header)):
        if name in seen:
            raise InputError(f"two columns are called `{name}`. Rename one.", where)
        seen.add(name)


def _check_length(cells: list[str], most: int, least: int, separator: str, where: Where) -> None:
    """Refuse a row that has filled cells past the header's, or lacks a needed one."""
    if "".join(cells[most:]).strip():
        cure = f"Put quotes around any cell that holds {separator!r}."
    elif len(cells) < least:
        cure = f"Separate them with {separator!r}, or delete the row if it is no case."
    else:
        return
    raise InputError(f"the header has {most} cells and this row {len(cells)}. {cure}", where)


def _rows(
    lines: Iterator[str], file: str, header: TopRow, *, is_quoted: bool
) -> Iterator[tuple[list[str], int]]:
    """Parse the rows under the header, each with its first line."""
    later_names = header.cells[1:]
    # A spreadsheet program lets spaces follow a closing quote.
    edge = rf"{re.escape(header.separator)}\n"
    after_a_quote = re.compile(rf'(?<=[^"{edge}])("(?:"")*) +(?![^{edge}])')
    reader = csv.reader(
        (
            after_a_quote.sub(r"\1", line) if '" ' in line else line
            for line in islice(lines, header.last_line, None)
        ),
        delimiter=header.separator,
        quoting=csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE,
        skipinitialspace=bool(later_names) and all(n.startswith(" ") for n in later_names if n),
        strict=True,
    )
    line = header.last_line + 1
    try:
        for cells in reader:
            if header.last_line + reader.line_num > line:
                _refuse_swallowed_rows(cells, header.separator, Where(file, line))
            yield cells, line
            line = header.last_line + reader.line_num + 1
    except csv.Error as error:
        message = 'a quote is not closed. Inside a quoted cell, write each " as "".'
        if "limit" in str(error):
            message = f"a cell is over the limit of {MAX_CELL_CHARACTERS:,} characters."
        raise InputError(message, Where(file, line)) from None


def _has_sound_quotes(lines: Iterator[str], file: str, header: TopRow) -> bool:
    """Whether a whole table can be read with quotes. Many programs write TSV without any."""
    try:
        deque(_rows(lines, file, header, is_quoted=True), maxlen=0)
    except InputError:
        return False
    return True


def _refuse_swallowed_rows(cells: list[str], separator: str, where: Where) -> None:
    """Refuse a quoted cell whose lines look like rows, as when a stray quote has joined them."""
    for place, cell in enumerate(cells):
        first, *middle, last = cell.split("\n") if "\n" in cell else ("", "")
        # The first line would finish this row, and the last would start one.
        widths = [
            first.count(separator) + place + 1,
            *(m.count(separator) + 1 for m in middle if m),
        ]
        widths.append(last.count(separator) + len(cells) - place)
        is_like_rows = separator in cell and all(width == len(cells) for width in widths)
        is_prose = f"{separator} " in cell and not re.search(rf"{re.escape(separator)}\S", cell)
        if is_like_rows and not is_prose and where.line:
            lines = f"lines {where.line} to {where.line + cell.count(chr(10))}"
            raise InputError(
                f'{lines} could be rows or one cell, since a cell starts with " on the first and '
                "one ends with it on the last. For rows, put those cells in quotes and write their "
                '" as "". For one cell, save the file as .xlsx or .jsonl.',
                where,
            )
