"""Writes a review as a spreadsheet with an empty `verdict` column, and reads it back."""

import csv
from io import StringIO
from pathlib import Path

from msgspec.structs import replace

from seatrial.errors import InputError
from seatrial.model.labels import Item, Label
from seatrial.model.suite import look_up
from seatrial.settings.build import FLAGS
from seatrial.suite.formats.tables import Columns, read_table
from seatrial.text.cells import as_cell
from seatrial.util.files import read_text, shown
from seatrial.util.wording import quote

_VERDICTS = FLAGS | {"pass": True, "p": True, "1": True, "fail": False, "f": False, "0": False}


def to_sheet(items: list[Item]) -> bytes:
    """Return a CSV file with a row for each reply to label."""
    text = StringIO()
    sheet = csv.writer(text)
    columns = ("conversation", "reply", "expected", "criteria", "sampled")
    sheet.writerow(["id", *columns, "verdict", "note", "reviewer"])
    for item in items:
        values = (item.visible[column] for column in columns)
        cells = ("\n".join(value) if isinstance(value, list) else value for value in values)
        sheet.writerow([_id(item), *map(as_cell, cells), "", "", ""])
    return text.getvalue().encode("utf-8-sig")  # or Excel takes it for another encoding


def from_sheet(path: Path, items: list[Item], reviewer: str) -> list[Label]:
    """Read all of a sheet's labels, or raise an error. Rows with no verdict are skipped."""
    by_id = {_id(item): item for item in items}
    labels = []
    for row, where in read_table(read_text(path), shown(path), Columns(["verdict"], ["id"])):
        name, verdict, note, who = (
            str(look_up(row, column) or "").strip()
            for column in ("id", "verdict", "note", "reviewer")
        )
        if not verdict:
            continue
        if verdict.lower() not in _VERDICTS:
            raise InputError(f"the verdict must be pass or fail, not {quote(verdict)}.", where)
        if name not in by_id:
            raise InputError(
                "this reply is not in the run. Name the run that the sheet is from.", where
            )
        given = {"passed": _VERDICTS[verdict.lower()], "note": note, "reviewer": who or reviewer}
        given["sampled"] = FLAGS.get(
            str(look_up(row, "sampled")).lower(), by_id[name].blank.sampled
        )
        labels.append(replace(by_id[name].blank, **given))
    return labels


def _id(item: Item) -> str:
    return f"r{item.visible['id']}"  # the letter keeps a spreadsheet from reading it as a number
