"""Adds a defect to a suite, as typed or from a log."""

from pathlib import Path
from typing import Any, NamedTuple

from seatrial.errors import InputError
from seatrial.importing import translate
from seatrial.importing.chats import is_otel, messages_of
from seatrial.importing.foreign_file import ANY_HEADER, ForeignFile
from seatrial.importing.result import UntranslatableError, as_text
from seatrial.model.suite import Suite, last_from_user
from seatrial.settings.build import typed, typed_if_unchanged
from seatrial.settings.environment import Environment
from seatrial.settings.locations import map_text
from seatrial.suite import read_suite
from seatrial.suite.formats.rows import rows_of
from seatrial.upkeep.defects import Exchange, add_case, logged, pick, refuse_a_twin, scenario_named
from seatrial.upkeep.pseudonyms import Pseudonyms
from seatrial.util.files import absolute, editing


class Added(NamedTuple):
    """A case as it was added, what was replaced in it, and the file that took it."""

    case: dict[str, Any]
    replaced: dict[str, int]  # by kind
    file: Path | None  # None in a dry run


def input_from(file: Path, wanted: str | None) -> Any:
    """Pick an input from a trace or a log. A conversation ends at the user's last words."""
    if is_otel(ForeignFile(file)):
        cases = [case for each in translate(file, "otel").cases.values() for case in each]
        exchanges = [Exchange(str(c.get("id", n)), c["input"]) for n, c in enumerate(cases, 1)]
    else:
        exchanges = logged([(typed(row), where.line) for row, where in rows_of(file, ANY_HEADER)])
    if not isinstance(asked := pick(exchanges, wanted, file), list):
        return as_text(asked)
    try:
        messages = messages_of(asked)
    except (UntranslatableError, KeyError, AttributeError) as error:
        raise InputError(f"this cannot be a case: {error}. Type its input instead.") from None
    # The system prompt is the product's, and so is on trial and no part of a case.
    last = last_from_user(messages)
    kept = [each for each in messages[: last + 1] if each["role"] in ("user", "assistant")]
    return kept if kept[1:] else kept[0]["content"]


def add_defect(
    path: Path, scenario: str | None, case: dict[str, Any], names: list[str], *, dry_run: bool
) -> Added:
    """Replace a case's personal data and, unless this is a dry run, add it to the suite."""
    path = absolute(path)
    with editing(path if path.is_dir() else path.parent):
        return _add(read_suite(path), scenario, case, names, dry_run=dry_run)


def _add(
    suite: Suite, scenario: str | None, case: dict[str, Any], names: list[str], *, dry_run: bool
) -> Added:
    Environment(suite.file.parent)  # whose keys are then known, and masked
    scenario = scenario_named(suite, scenario)
    pseudonyms = Pseudonyms(case, names, suite.public)
    replaced = pseudonyms({key: value for key, value in case.items() if value})
    case = replaced | {"origin": "defect"}
    if "checks" in case:  # only now, as a card's number has to be seen as text
        case["checks"] = map_text(case["checks"], typed_if_unchanged)
    refuse_a_twin(suite.scenarios[scenario], case)
    file = None
    if not dry_run:
        file = add_case(suite, scenario, case)
    return Added(case, dict(+pseudonyms.counts), file)
