"""Reads a sheet of an .xlsx workbook, with each value as it is displayed."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from seatrial.errors import InputError, SeatrialError, Where
from seatrial.settings.build import fold_key
from seatrial.suite.formats.displayed import displayed
from seatrial.suite.formats.tables import (
    HEADER_WITHIN_ROWS,
    MAX_CELL_CHARACTERS,
    Columns,
    Row,
    TopRow,
    keyed,
)
from seatrial.util.files import shown
from seatrial.util.wording import listing, suggest

MAX_UNPACKED_BYTES = 250 * 1024**2
MAX_CELLS = 20_000_000  # with the empty ones to the left of a filled one
MAX_ROWS = 1_048_576  # Excel's own

_MERGED = re.compile(rb'mergeCell ref="([A-Z]+)(\d+):[A-Z]+(\d+)"')


def read_workbook(path: Path, sheet: str | None, columns: Columns) -> Iterator[Row]:
    """Read the rows under the header of one sheet, each with its place."""
    import openpyxl

    name = shown(path)
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(f"{name} unpacks to over the limit of 250 MB. Save it as CSV.")
        with (
            warnings.catch_warnings(action="ignore"),
            path.open("rb") as one,
            path.open("rb") as other,
        ):
            values = openpyxl.load_workbook(one, read_only=True, data_only=True)
            formulas = openpyxl.load_workbook(other, read_only=True)
            with closing(values), closing(formulas):
                title = _title(values, sheet, columns, name)
                place = f"{name}#{title}"
                lines = {number: cells for cells, number in _lines(values[title], place)}
                _refuse_uncomputed(formulas[title], lines, place)
                _fill_merged(values[title], lines)
    except SeatrialError:
        raise
    except Exception as error:  # a damaged workbook can raise nearly anything
        cure = "If it has a password, or is an older .xls, save it again as a plain .xlsx."
        raise InputError(
            f"{name} cannot be read as a workbook ({type(error).__name__}). {cure}"
        ) from None
    if not lines:
        return iter(())
    rows = (TopRow(cells, line, line) for line, cells in lines.items())
    header = columns.header_among(islice(rows, HEADER_WITHIN_ROWS), place)
    width = max(map(len, lines.values()))
    padded = (
        (cells + [""] * (width - len(cells)), line)
        for line, cells in lines.items()
        if line >= header.first_line
    )
    return keyed(padded, place, columns, "|")


def _title(book: Any, wanted: str | None, columns: Columns, name: str) -> str:
    """Return the title of the sheet that is named, or else of the only one with a header."""
    titles: list[str] = [sheet.title for sheet in book.worksheets]
    if wanted:
        if title := {fold_key(each): each for each in titles}.get(fold_key(wanted)):
            return title
        raise InputError(f"{name} has no sheet `{wanted}`. {suggest(wanted, titles)}")
    found = [
        sheet.title
        for sheet in book.worksheets
        if sheet.sheet_state == "visible"
        and any(
            columns.recognised(cells)
            for cells, _ in islice(_lines(sheet, name, strict=False), HEADER_WITHIN_ROWS)
        )
    ]
    if found[1:]:
        cure = f'Name one, as in "{Path(name).name}#{found[0]}".'
        raise InputError(f"the cases could be on any of these sheets: {listing(found)}. {cure}")
    return str((found or titles)[0])


def _lines(sheet: Any, place: str, *, strict: bool = True) -> Iterator[tuple[list[str], int]]:
    """Yield each filled row's displayed cells, and its number.

    With `strict`, a cell that shows an error or is too large is refused.
    """
    sheet.reset_dimensions()  # a file's own claim of its size can be wrong, and huge
    count = characters = 0
    for number, row in enumerate(sheet.iter_rows(), 1):
        count += len(row)
        if number > MAX_ROWS or count > MAX_CELLS or characters > MAX_UNPACKED_BYTES:
            limits = f"{MAX_CELLS:,} cells, {MAX_ROWS:,} rows or 250 MB of text"
            raise InputError(
                f"the sheet is over the limit of {limits}. Save it as CSV.", Where(place, number)
            )
        cells = {at: cell for at, cell in enumerate(row) if cell.value is not None}
        texts = [""] * (max(cells, default=-1) + 1)
        for at, cell in cells.items():
            texts[at] = displayed(cell.value, cell.number_format or "General")
            characters += len(texts[at])
            if strict and (cell.data_type == "e" or len(texts[at]) > MAX_CELL_CHARACTERS):
                fault = (
                    f"shows {cell.value}" if cell.data_type == "e" else "is over the limit on size"
                )
                raise InputError(f"{cell.coordinate} {fault}. Mend it.", Where(place, number))
        if "".join(texts).strip():
            yield texts, number


def _refuse_uncomputed(sheet: Any, values: dict[int, list[str]], place: str) -> None:
    """Refuse a sheet whose formulas have no values.

    A program that writes formulas leaves their values out, so they would read as empty.
    """
    sheet.reset_dimensions()
    found = [cell for row in sheet.iter_rows() for cell in row if cell.data_type == "f"]
    if found and not any("".join(values.get(c.row, [])[c.column - 1 : c.column]) for c in found):
        cure = "Open the workbook in a spreadsheet program, and save it."
        raise InputError(
            f"{found[0].coordinate} is a formula with no value. {cure}", Where(place, found[0].row)
        )


def _fill_merged(sheet: Any, lines: dict[int, list[str]]) -> None:
    """Copy a cell that is merged downwards into each of its rows, as it is displayed."""
    from openpyxl.utils import column_index_from_string

    with sheet._get_source() as source:  # a read-only sheet has no list of its merged cells
        merged = _MERGED.findall(source.read())
    spans = [(letters, range(int(top), int(bottom) + 1)) for letters, top, bottom in merged]
    if sum(len(rows) for _, rows in spans) > MAX_CELLS:
        raise InputError(f"its merged cells are over the limit of {MAX_CELLS:,}. Save it as CSV.")
    for letters, rows in spans:
        at = column_index_from_string(letters.decode()) - 1
        if value := "".join(lines.get(rows.start, [])[at : at + 1]):
            for cells in filter(None, map(lines.get, rows)):
                cells += [""] * (at + 1 - len(cells))
                cells[at] = value
