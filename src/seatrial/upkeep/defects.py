"""Turns a defect from production into one regression case."""

from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from seatrial.errors import InputError
from seatrial.masking import mask
from seatrial.model.suite import Scenario, Suite, all_text
from seatrial.plan.plan import Plan
from seatrial.suite import read_suite
from seatrial.suite.formats.rows import DELIMITED, JSON, YAML, rows_of
from seatrial.suite.layout import Layout
from seatrial.suite.load import last_file_entry
from seatrial.text.normal import fold
from seatrial.upkeep import appending
from seatrial.upkeep.appending import saved_like
from seatrial.util.files import absolute, shown
from seatrial.util.reading import FileEntry, lines_of, read_text
from seatrial.util.wording import listing, plural, quote, suggest
from seatrial.util.writing import EDITED, write

_CURE = "Add it by hand: --dry-run prints it."


class Exchange(NamedTuple):
    """An input in a log or a trace, with the id by which it can be picked."""

    id: str
    input: Any


def pick(exchanges: list[Exchange], wanted: str | None, file: Path) -> Any:
    """Return the input with this id, or else the only one that holds this text."""
    found = [each for each in exchanges if wanted in (None, each.id)] or [
        each for each in exchanges if str(wanted).casefold() in all_text(each.input).casefold()
    ]
    if len(found) == 1:
        return found[0].input
    if not found:
        raise InputError(
            f"{shown(file)} has no such input, among {len(exchanges):,} that can be read."
        )
    some = listing([f"{each.id} {quote(mask(all_text(each.input)), 40)}" for each in found])
    raise InputError(
        f"{plural(len(found), 'input')} could be meant: {some}. Give --pick an id or more words."
    )


def scenario_named(suite: Suite, name: str | None) -> str:
    """Return the name of the user's own scenario that is meant. An only one needs no name."""
    own = [key for key, each in suite.scenarios.items() if not each.benchmark]
    if name is None and len(own) == 1:
        return own[0]
    if name not in own:
        problem = f"there is no scenario `{name}` of your own." if name else "which --scenario?"
        raise InputError(f"{problem} {suggest(name or '', own)}")
    return str(name)


def refuse_a_twin(scenario: Scenario, case: dict[str, Any]) -> None:
    """Refuse a case whose input and variables the scenario already has."""
    text = fold(case["input"]) if isinstance(case.get("input"), str) else None
    for old in scenario.cases:
        if fold(old.text) == text and old.vars == case.get("vars", old.vars):
            raise InputError("this input is already a case. Mend its checks instead.", old.where)


def add_case(suite: Suite, name: str, case: dict[str, Any]) -> Path:
    """Add a case to a scenario, and return the file that took it.

    Unless the suite then loads, nothing changes.
    """
    scenario = suite.scenarios[name]
    path, content = _with_case(suite, name, case)
    before = path.read_bytes()
    write(path, [content], EDITED)
    try:
        tasks = Plan(read_suite(suite.file)).scenarios[name].tasks
        if len(tasks) != len(scenario.cases) + 1:
            raise InputError(
                f"the case cannot be added to {shown(path)} as it is laid out. {_CURE}"
            )
        if not tasks[-1].checklist.checks:
            raise InputError(
                "the case could not fail. Say what is right with --expected or --check."
            )
    except BaseException:
        write(path, [before], EDITED)
        raise
    return path


def _with_case(suite: Suite, name: str, case: dict[str, Any]) -> tuple[Path, bytes]:
    """Return the file that takes the case, and its new content.

    It is the file of the scenario's last case if that can hold this one, or else the suite.
    """
    layout = Layout(suite.scenarios[name])
    entry = last_file_entry(suite, name)
    if entry and (last := suite.scenarios[name].cases[-1].where):
        path = absolute(Path(last.file))
        with suppress(InputError):
            if text := _appended(path, entry, case, layout):
                return path, saved_like(path.read_bytes(), text, entry)
    try:
        keys = ["scenarios", name, "cases"]
        text = appending.to_yaml(read_text(suite.file), _row(case, layout, []), keys)
        return suite.file, saved_like(suite.file.read_bytes(), text)
    except InputError as error:
        raise InputError(f"cannot add to {shown(suite.file)}: {error} {_CURE}") from None


def _appended(path: Path, entry: FileEntry, case: dict[str, Any], layout: Layout) -> str | None:
    """Return a case file's text with the case at its end, or None if it cannot hold the case."""
    suffix = path.suffix.lower()
    if suffix not in (*DELIMITED, *JSON, *YAML):
        return None
    text = "".join(lines_of(path, entry))
    *_, (last_row, _) = rows_of(path, layout.columns, entry=entry)
    row = _row(case, layout, list(last_row))
    if suffix in YAML:
        return appending.to_yaml(text, row, [])
    if suffix in JSON:
        return appending.to_json(text, row, shown(path))
    if isinstance(case["input"], str):
        return appending.to_table(text, row, shown(path), layout.columns)
    return None


def _row(case: dict[str, Any], layout: Layout, keys: list[str]) -> dict[str, Any]:
    """Return a case under the keys that its file uses, with its variables beside its fields."""
    fields = {layout.key_for(field, keys): case[field] for field in case if field != "vars"}
    return {**fields, **case.get("vars", {})}
