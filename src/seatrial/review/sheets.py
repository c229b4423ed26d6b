"""Writes a review as a spreadsheet with an empty `verdict` column, and reads it back."""

import csv
from functools import partial
from io import StringIO
from pathlib import Path

from msgspec.structs import replace

from seatrial.errors import InputError
from seatrial.model.labels import Item, Label
from seatrial.model.suite import look_up
from seatrial.settings.build import FLAGS
from seatrial.suite.formats.tables import Columns, read_table
from seatrial.text.cells import as_cell
from seatrial.text.normal import same
from seatrial.util.files import shown
from seatrial.util.reading import lines_of
from seatrial.util.wording import caution, quote

_VERDICTS = FLAGS | {"pass": True, "p": True, "1": True, "fail": False, "f": False, "0": False}


def to_sheet(items: list[Item]) -> bytes:
    """Return a CSV file with a row for each reply to label."""
    text = StringIO()
    sheet = csv.writer(text)
    columns = ("conversation", "reply", "expected", "criteria", "sampled")
    sheet.writerow(["id", *columns, "verdict", "note", "reviewer"])
    for item in items:
        cells = (_text(item.visible[column]) for column in columns)
        sheet.writerow([_id(item), *map(as_cell, cells), "", "", ""])
    return text.getvalue().encode("utf-8-sig")  # or Excel takes it for another encoding


def from_sheet(path: Path, items: list[Item], reviewer: str) -> list[tuple[Item, Label, str]]:
    """Read all of a sheet's labels, each with any answer that was typed, or raise an error."""
    by_id = {_id(item): item for item in items}
    labels = []
    for row, where in read_table(
        partial(lines_of, path), shown(path), Columns(["verdict"], ["id"])
    ):
        name, verdict, note, who, typed = (
            str(look_up(row, column) or "").strip()
            for column in ("id", "verdict", "note", "reviewer", "expected")
        )
        item = by_id.get(name)
        if item and not item.takes_an_answer:
            if not same(typed, str(as_cell(_text(item.visible["expected"])))) and typed:
                problem = "this case has its `expected` already. To change that, edit its file."
                caution("an answer", problem, where)
            typed = ""
        if not verdict and not typed:
            continue
        if item is None:
            raise InputError(
                "this reply is not in the run. Name the run that the sheet is from.", where
            )
        verdict = verdict or ("pass" if same(typed, str(item.visible["reply"])) else "fail")
        if verdict.lower() not in _VERDICTS:
            raise InputError(f"the verdict must be pass or fail, not {quote(verdict)}.", where)
        given = {"passed": _VERDICTS[verdict.lower()], "note": note, "reviewer": who or reviewer}
        given["sampled"] = FLAGS.get(str(look_up(row, "sampled")).lower(), item.blank.sampled)
        labels.append((item, replace(item.blank, **given), typed))
    return labels


def _text(value: object) -> object:
    return "\n".join(value) if isinstance(value, list) else value


def _id(item: Item) -> str:
    return f"r{item.visible['id']}"  # the letter keeps a spreadsheet from reading it as a number
