"""Reads a sheet of an .xlsx workbook, with each value as its cell displays it: 007, 1.50 or 5%."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from itertools import islice
from pathlib import Path
from typing import Any

from seatrial.errors import InputError, SeatrialError, Where
from seatrial.settings.build import fold_key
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

_LITERAL = re.compile(r'"([^"]*)"|\\(.)|\[\$([^\]-]*)[^\]]*\]|\[(?![hms]+\])[^\]]*\]|[_*].')
_DIGITS = re.compile(r"[#0?][#0?,]*(?:\.[#0?]*,*)?(?:[eE][-+]0+)?|\.[#0?]+")
_DATE_PART = re.compile(r"(?i)am/pm|\[h+\]|y+|m+|d+|h+|s+")
_MONTHS = "January February March April May June July August September October November December"
_DAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
_KEPT = "\ue000"
# These two stand for the reader's own short date, which the file does not state.
_SHORT_DATES = {"mm-dd-yy": "yyyy-mm-dd", "m/d/yy h:mm": "yyyy-mm-dd hh:mm"}

MAX_UNPACKED_BYTES = 250 * 1024**2
MAX_CELLS = 20_000_000  # with the empty ones to the left of a filled one
MAX_ROWS = 1_048_576  # Excel's own
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+)(\d+):[A-Z]+(\d+)"')


def displayed(value: object, form: str) -> str:
    """Return a cell's value as text, in the number format `form`."""
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, bool):
        return str(value).upper()
    sections = _SHORT_DATES.get(form, form).split(";")
    number = value if isinstance(value, int | float) else 1
    if number < 0 and len(sections) > 1:
        place = 1
    elif number == 0 and len(sections) > 2:
        place = 2
    else:
        place = 0
    literals: list[str] = []

    def hide(match: re.Match[str]) -> str:
        literals.append(match[1] or match[2] or match[3] or "")
        return _KEPT

    pattern = _LITERAL.sub(hide, sections[place])
    if isinstance(value, int | float):
        shown = _number(abs(value) if place else value, pattern)
    elif isinstance(value, date | time | timedelta):
        shown = _moment(value, pattern)
    else:
        shown = str(value)
    rest = iter(literals)
    return re.sub(_KEPT, lambda _: next(rest), shown).strip()


def _number(value: float, pattern: str) -> str:
    """Format a number by one section of a number format, whose literal text is hidden."""
    plain = str(value) if isinstance(value, int) else f"{value:.15g}"
    parts = _DIGITS.findall(pattern)
    if not parts or "/" in pattern or "inf" in plain or "nan" in plain:
        is_word = not parts and not re.search("(?i)general|@", pattern) and _KEPT in pattern
        return pattern if is_word else plain
    sign = "-" if value < 0 else ""
    number = abs(Decimal(plain)) * 100 ** min(pattern.count("%"), 1)
    if parts[1:]:  # digits between other marks, as in 000-0000
        places = len(re.findall("[#0?]", pattern))
        digits = f"{number:.0f}".zfill(pattern.count("0")).rjust(places)
        rest = iter([digits[: len(digits) - places + 1], *digits[len(digits) - places + 1 :]])
        return sign + re.sub("[#0?]", lambda _: next(rest).strip(), pattern)
    return sign + pattern.replace(parts[0], _figures(number, parts[0]))


def _figures(number: Decimal, pattern: str) -> str:
    """Format a number that is not negative by a run of digit marks, such as `#,##0.00`."""
    mantissa, _, exponent = pattern.upper().partition("E")
    whole, _, fraction = mantissa.rstrip(",").partition(".")
    if exponent:
        return f"{float(number):.{len(fraction)}E}"
    number /= 1000 ** (len(mantissa) - len(mantissa.rstrip(",")))
    rounded = number.quantize(Decimal(10) ** -len(fraction), ROUND_HALF_UP, Context(prec=999))
    before, _, after = format(rounded, ",f" if "," in whole else "f").partition(".")
    after = after.rstrip("0").ljust(fraction.count("0"), "0")
    before = before.lstrip("0").zfill(whole.count("0"))
    return f"{before}.{after}" if after else before


def _moment(value: date | time | timedelta, pattern: str) -> str:
    """Format a date, a time or a duration by a pattern such as `dd/mm/yyyy`."""
    if isinstance(value, timedelta):
        at = datetime(1900, 1, 1) + abs(value)
    elif isinstance(value, time):
        at = datetime.combine(date(1900, 1, 1), value)
    else:
        at = value if isinstance(value, datetime) else datetime.combine(value, time())
    codes = [code.lower() for code in _DATE_PART.findall(pattern)]
    hour = (at.hour % 12 or 12) if "am/pm" in codes else at.hour
    elapsed = int(value.total_seconds() // 3600) if isinstance(value, timedelta) else at.hour
    parts = []
    for before, code, after in zip(["", *codes], codes, [*codes[1:], ""], strict=False):
        is_minute = code[0] == "m" and len(code) < 3 and ("h" in before or after[:1] == "s")
        month = at.minute if is_minute else at.month
        figure = {"m": month, "d": at.day, "h": hour, "s": at.second, "[": elapsed}.get(code[0], 0)
        name = {"m": _MONTHS.split()[at.month - 1], "d": _DAYS.split()[at.weekday()]}.get(code[0])
        if code == "am/pm":
            parts.append("AM" if at.hour < 12 else "PM")
        elif code[0] == "y":
            parts.append(str(at.year)[-2 if len(code) < 3 else 0 :])
        elif name and len(code) > 2:
            parts.append(name[: 3 if len(code) == 3 else None])
        else:
            parts.append(str(figure).zfill(len(code.strip("[]"))))
    rest = iter(parts)
    return _DATE_PART.sub(lambda _: next(rest), pattern) if codes else str(value)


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
