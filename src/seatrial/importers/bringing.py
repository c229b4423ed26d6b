"""Turns another tool's file into a suite that is known to load."""

import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from seatrial.cli.advice import command
from seatrial.cli.output import Output
from seatrial.errors import InputError, SeatrialError
from seatrial.importers import FORMATS, format_of, translate
from seatrial.importers.from_cases import suite_around
from seatrial.importers.result import Imported
from seatrial.plan.plan import Plan
from seatrial.report.screen import Screen
from seatrial.suite import read_suite
from seatrial.util.files import shown, write_new
from seatrial.util.wording import plural, suggest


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


MOST_LOSSES = 50
_MORE_THAN_COLUMNS = ("promptfoo", "pydantic-evals", "otel", "fine-tuning")


def bring(
    output: Output,
    file: str,
    folder: Path,
    form: str | None,
    scorer: str | None,
    given: dict[str, Any],
    *,
    keeps_the_file: bool,
) -> None:
    """Write a suite in a folder, around a file of cases or from another tool's.

    With `keeps_the_file`, one that is only columns under another tool's names is read as it is.
    """
    if form is not None and form not in FORMATS:
        raise InputError(f"there is no format `{form}`. {suggest(form, FORMATS)}")
    answers = given["expected"]
    expected = {name: name for name in answers} if answers[1:] else "".join(answers)
    columns = {
        key: name for key, name in (("input", given["input"]), ("expected", expected)) if name
    }
    fits = form
    if not (form or columns):
        with suppress(SeatrialError):  # reading it as cases will say what is wrong
            fits = format_of(Path(file))
    is_plain = keeps_the_file and not (form or scorer) and fits not in _MORE_THAN_COLUMNS
    if fits is not None and not is_plain:
        output.show(_imported(Path(file), folder, fits, scorer))
        return
    try:
        around = suite_around(file, columns, folder)
    except InputError:
        if fits is not None:
            with suppress(SeatrialError):  # then the first fault says more
                output.show(_imported(Path(file), folder, fits, scorer))
                return
        raise
    (suite,) = write_new({folder / "seatrial.yaml": around.text})
    words = [] if around.has_target else ["-t", "TARGET", "--dry-run"]
    step = command("run", *words, suite=suite, option=False)
    for line in (*around.said, f"Wrote {shown(suite)}", f"Next: {step}."):
        output.say(line)


def _imported(file: Path, folder: Path, form: str, scorer: str | None) -> Screen:
    result, written = import_suite(file, folder, form, scorer)
    screen = Screen()
    files = ", ".join(map(shown, written))
    screen.line((f"Imported {plural(result.count, 'case')} from {form}", "bold"), f": {files}")
    if result.losses:
        screen.section(f"Not translated: {len(result.losses):,}", result.losses, MOST_LOSSES)
        screen.line(
            ("  untranslated.txt has them all. Such a case has the tag `untranslated`.", "dim")
        )
    if result.notes:
        screen.section("Good to know", list(result.notes), len(result.notes))
    target = [] if result.suite["targets"] else ["-t", "TARGET"]
    screen.gap()
    step = command("run", *target, "--dry-run", suite=folder / "seatrial.yaml", option=False)
    screen.line(("Next: ", "bold"), step)
    return screen
