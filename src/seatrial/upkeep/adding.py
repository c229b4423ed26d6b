"""Adds a defect to a suite, as typed or from a log."""

from pathlib import Path
from typing import Any, NamedTuple

from seatrial.logs.pseudonyms import Pseudonyms
from seatrial.logs.reading import Log
from seatrial.model.suite import Suite
from seatrial.settings.build import typed_if_unchanged
from seatrial.settings.environment import Environment
from seatrial.settings.locations import map_text
from seatrial.suite import read_suite
from seatrial.upkeep.defects import Exchange, add_case, pick, refuse_a_twin, scenario_named
from seatrial.util.files import absolute
from seatrial.util.writing import editing


class Added(NamedTuple):
    """A case as it was added, what was replaced in it, and the file that took it."""

    case: dict[str, Any]
    replaced: dict[str, int]  # by kind
    file: Path | None  # None in a dry run


def input_from(file: Path, wanted: str | None) -> Any:
    """Pick an input from a trace or a log. A conversation ends at the user's last words."""
    return pick([Exchange(each.id, each.input) for each in Log(file)], wanted, file)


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
