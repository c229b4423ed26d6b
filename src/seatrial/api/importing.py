"""Turns another tool's file into a suite that is known to load."""

import tempfile
from pathlib import Path

from seatrial.errors import InputError
from seatrial.importing import translate
from seatrial.importing.result import Imported
from seatrial.plan.plan import Plan
from seatrial.suite import read_suite
from seatrial.util.files import shown, write_new


def import_suite(
    file: Path, folder: Path, form: str, scorer: str | None
) -> tuple[Imported, list[Path]]:
    """Translate a file into a suite in `folder`, and return it with the paths written.

    The suite is first loaded from a scratch folder, so nothing is written unless it is valid.
    """
    result = translate(file, form, scorer, folder)
    with tempfile.TemporaryDirectory() as scratch:
        write_new({Path(scratch, name): text for name, text in result.files().items()})
        try:
            Plan(read_suite(Path(scratch)))
        except InputError as error:
            place = ""
            if error.where and "cases" in Path(error.where.file).name:
                place = f" (case {error.where.line})"
            raise InputError(
                f"{shown(file)} does not make a valid suite{place}: {error.args[0]}"
            ) from None
    return result, write_new({folder / name: text for name, text in result.files().items()})
