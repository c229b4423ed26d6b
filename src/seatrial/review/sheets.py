"""Writes a review as a spreadsheet with an empty `verdict` column, and reads it back."""

import csv
from io import StringIO
from pathlib import Path
from typing import cast

from msgspec.structs import replace

from seatrial.errors import InputError, Where
from seatrial.model.labels import Item
from seatrial.model.suite import look_up
from seatrial.review.sitting import Answer, already_answered
from seatrial.settings.build import FLAGS
from seatrial.suite.formats.rows import rows_of
from seatrial.suite.formats.tables import Columns
from seatrial.text.cells import as_cell
from seatrial.text.normal import same
from seatrial.util.wording import caution, listing, quote
from seatrial.util.writing import NEW, write

_VERDICTS = FLAGS | {"pass": True, "p": True, "1": True, "fail": False, "f": False, "0": False}


def write_sheet(path: Path, items: list[Item], reviewer: str | None) -> None:
    """Write a CSV file with a row for each reply to label, under the reviewer's name if known."""
    text = StringIO()
    sheet = csv.writer(text)
    columns = ("conversation", "reply", "expected", "criteria", "sampled")
    sheet.writerow(["id", *columns, "verdict", "note", "reviewer"])
    for item in items:
        cells = (_cell(item.visible[column]) for column in columns)
        sheet.writerow([_id(item), *cells, "", "", reviewer])
    # Without the mark, Excel takes it for another encoding.
    write(path, [text.getvalue().encode("utf-8-sig")], NEW)


def read_sheet(path: Path, items: list[Item], reviewer: str | None) -> list[Answer]:
    """Read all that was filled in, or raise an error. `reviewer` is for rows that name nobody."""
    by_id = {_id(item): item for item in items}
    answers = []
    named = set()
    for row, where in rows_of(path, Columns(["verdict"], ["id"])):
        id, verdict, note, who, typed, sampled = (
            str(look_up(row, column) or "").strip()
            for column in ("id", "verdict", "note", "reviewer", "expected", "sampled")
        )
        if (item := by_id.get(id)) is None:
            if verdict or typed:
                cure = "Name the run that the sheet is from."
                raise InputError(f"this reply is not in the run. {cure}", where)
            continue
        if verdict and verdict.lower() not in _VERDICTS:
            raise InputError(f"the verdict must be pass or fail, not {quote(verdict)}.", where)
        passed = _VERDICTS[verdict.lower()] if verdict else same(typed, str(item.visible["reply"]))
        if item.visible["expected"]:
            _tell_of_another_answer(item, typed, passed and bool(verdict), where)
            typed = ""
        if not verdict and not typed:
            continue
        if item.draft is None and not (who or reviewer):  # or two people's labels would be one's
            cure = "Give --reviewer NAME, or fill in the column `reviewer`."
            raise InputError(f"whose label is this? {cure}", where)
        named.add(who or reviewer)
        label = replace(item.blank, passed=passed, note=note, reviewer=who or reviewer or "")
        label.sampled = FLAGS.get(sampled.lower(), label.sampled)
        answers.append(Answer(item, label, typed))
    if reviewer and named and reviewer not in named:
        problem = f"the sheet names {listing(sorted(map(str, named)))}, and --reviewer {reviewer}."
        raise InputError(f"{problem} Mend its column `reviewer`, or leave the option out.")
    return answers


def _tell_of_another_answer(item: Item, typed: str, has_passed: bool, where: Where) -> None:
    """Warn if a row types or confirms an answer that is not the one which its case has."""
    expected = cast(list[str], item.visible["expected"])
    answer = typed or (item.draft if has_passed else None)
    if answer and not any(same(answer, str(each)) for each in (_cell(expected), *expected)):
        caution(f"an answer at {where}", already_answered(expected), where)


def _cell(value: object) -> object:
    return as_cell("\n".join(value) if isinstance(value, list) else value)


def _id(item: Item) -> str:
    return f"r{item.visible['id']}"  # the letter keeps a spreadsheet from reading it as a number
