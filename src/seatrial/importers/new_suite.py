"""Writes a new suite from a file of the user's, for `import` and `init FILE`.

Another tool's file is translated, and none of its code is run. Any other file is read as cases,
and stays where it is, with a suite around it. A bare list of inputs is copied into a case file.
"""

import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from seatrial.cli.advice import command
from seatrial.cli.output import Output
from seatrial.errors import InputError, MeasurementError, SeatrialError
from seatrial.importers import chats, datasets, promptfoo
from seatrial.importers.foreign_file import ForeignFile
from seatrial.importers.from_cases import suite_around
from seatrial.importers.result import LOSSES, Imported
from seatrial.plan.plan import Plan
from seatrial.report.document import Document
from seatrial.suite import read_suite
from seatrial.suite.formats.rows import TABLES
from seatrial.util.files import shown
from seatrial.util.wording import plural, suggest
from seatrial.util.writing import write_new

MOST_LOSSES = 50  # on the document

# Each has a test and a translator. They are tried in order, so the most telling keys come first.
FORMATS = {
    "promptfoo": (promptfoo.is_promptfoo, promptfoo.translate),
    "pydantic-evals": (datasets.is_pydantic_evals, datasets.from_pydantic_evals),
    "otel": (chats.is_a_log, chats.from_a_log),
    "fine-tuning": (chats.is_fine_tuning, chats.from_fine_tuning),
    "openai-evals": (datasets.has_any("ideal"), datasets.from_openai_evals),
    "ragas": (datasets.has_any(*datasets.OF_RAGAS), datasets.from_ragas),
    "deepeval": (datasets.has_any(*datasets.OF_DEEPEVAL), datasets.from_deepeval),
    "inspect": (datasets.has_any("target"), datasets.from_inspect),
}
_MORE_THAN_COLUMNS = ("promptfoo", "pydantic-evals", "otel", "fine-tuning")


def write_suite(
    output: Output,
    file: str,
    folder: Path,
    form: str | None,
    scorer: str | None,
    given: dict[str, Any],
    *,
    keeps_the_file: bool,
) -> None:
    """Write a suite in a folder. `given` has the options `--input` and `--expected`.

    With `keeps_the_file`, one that is only columns under another tool's names is read as it is.
    """
    if form is not None and form not in FORMATS:
        raise InputError(f"there is no format `{form}`. {suggest(form, FORMATS)}")
    answers = given["expected"]
    expected = {name: name for name in answers} if len(answers) > 1 else "".join(answers)
    named = {"input": given["input"], "expected": expected}
    columns = {field: name for field, name in named.items() if name}
    tries_as_cases = keeps_the_file and not (form or scorer)
    if not (form or columns):
        form = _format_of(Path(file))
    if form and (form in _MORE_THAN_COLUMNS or not tries_as_cases):
        output.show(_import(Path(file), folder, form, scorer))
        return
    try:
        draft = suite_around(file, columns, folder)
    except InputError:
        if form:
            with suppress(SeatrialError):  # then the first fault says more
                output.show(_import(Path(file), folder, form, scorer))
                return
        raise
    suite, *_ = write_new({folder / name: text for name, text in draft.files.items()})
    words = [] if draft.has_target else ["-t", "TARGET", "--dry-run"]
    step = command("run", *words, suite=suite, option=False)
    for line in (*draft.said, f"Wrote {shown(suite)}", f"Next: {step}."):
        output.say(line)


def _format_of(path: Path) -> str | None:
    """Return the first format that a file fits. None means that it is no other tool's."""
    with suppress(SeatrialError):  # reading it as cases will say what is wrong
        source = ForeignFile(path)
        if path.suffix.lower() in TABLES and len(source.keys) == 1:
            return None  # a column of inputs, even if it is called `prompts`
        return next((name for name, (fits, _) in FORMATS.items() if fits(source)), None)
    return None


def _import(file: Path, folder: Path, form: str, scorer: str | None) -> Document:
    """Translate a file, write the suite if it is valid, and say what was done and lost."""
    result = _translate(file, folder, form, scorer)
    files = result.files()
    _require_valid(files, file)
    written = write_new({folder / name: text for name, text in files.items()})
    document = Document()
    heading = f"Imported {plural(result.count, 'case')} from {'a log' if form == 'otel' else form}"
    document.line((heading, "bold"), f": {', '.join(map(shown, written))}")
    if result.losses:
        document.section(f"Not translated: {len(result.losses):,}", result.losses, MOST_LOSSES)
        document.line((f"  {LOSSES} has them all. Such a case has the tag `untranslated`.", "dim"))
    if result.notes:
        document.section("Good to know", list(result.notes), len(result.notes))
    target = [] if result.suite["targets"] else ["-t", "TARGET"]
    document.gap()
    step = command("run", *target, "--dry-run", suite=folder / "seatrial.yaml", option=False)
    document.line(("Next: ", "bold"), step)
    return document


def _translate(file: Path, folder: Path, form: str, scorer: str | None) -> Imported:
    source = ForeignFile(file, scorer)
    if not source.keys:
        raise MeasurementError(f"{shown(file)} holds no cases.")
    result = Imported(form, file.stem, folder)
    _, translator = FORMATS[form]
    try:
        translator(source, result)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        fault = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise InputError(f"this is not as {form} writes it: {fault}.", source.where) from None
    result.mask_settings(shown(file))
    if not result.count:
        reason = f" The first: {result.losses[0]}" if result.losses else ""
        raise MeasurementError(f"no case in {shown(file)} could be translated.{reason}")
    return result


def _require_valid(files: dict[str, str], source: Path) -> None:
    """Load a suite from a scratch folder, and blame any fault on the file that it came from."""
    with tempfile.TemporaryDirectory() as scratch:
        write_new({Path(scratch, name): text for name, text in files.items()})
        try:
            Plan(read_suite(Path(scratch)))
        except InputError as error:
            problem = f"{shown(source)} does not make a valid suite"
            if error.where and "cases" in Path(error.where.file).name:
                problem += f" (case {error.where.line})"
            raise InputError(f"{problem}: {error.args[0]}") from None
