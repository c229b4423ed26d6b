"""Turns a defect from production, typed or from a log, into one regression case."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from seatrial.cli.output import Output
from seatrial.errors import InputError
from seatrial.logs.pseudonyms import Pseudonyms
from seatrial.logs.reading import Log
from seatrial.model.suite import Scenario, Suite, all_text
from seatrial.plan.plan import Plan
from seatrial.settings.build import typed_if_unchanged
from seatrial.settings.environment import Environment
from seatrial.settings.locations import map_text
from seatrial.suite import read_suite
from seatrial.suite.formats.yaml import parse_yaml
from seatrial.suite.layout import Layout
from seatrial.suite.load import last_file_entry
from seatrial.suite.writing import as_yaml
from seatrial.text.normal import fold
from seatrial.upkeep.editing import CaseFile, restoring
from seatrial.util.files import absolute, shown
from seatrial.util.wording import listing, plural, quote, suggest
from seatrial.util.writing import editing

_CURE = "Add it by hand: --dry-run prints it."


class AddOptions(NamedTuple):
    """A defect as the command line gives it, and where it goes."""

    text: str | None
    log: Path | None
    pick: str | None
    id: str | None
    expected: str | None
    checks: Sequence[str]
    variables: Sequence[str]  # each NAME=VALUE
    must_pass: bool
    names: Sequence[str]  # of people, to replace
    suite: Path | None
    scenario: str | None
    dry_run: bool


def add_defect(output: Output, options: AddOptions) -> None:
    """Replace a defect's personal data, show it and, unless this is a dry run, add it."""
    case = _case(options)
    path = absolute(options.suite or Path("seatrial.yaml"))
    with editing(path if path.is_dir() else path.parent):
        suite = read_suite(path)
        Environment(suite.file.parent)  # whose keys are then known, and masked
        name = scenario_named(suite, options.scenario)
        _refuse_a_twin(suite.scenarios[name], case)  # as it was typed, and then with stand-ins
        pseudonyms = Pseudonyms(options.names, suite.public)
        case = pseudonyms.replace(case) | {"origin": "defect"}
        if "checks" in case:  # only now, as a card's number has to be seen as text
            case["checks"] = map_text(case["checks"], typed_if_unchanged)
        _refuse_a_twin(suite.scenarios[name], case)
        file = None if options.dry_run else _add_case(suite, name, case)
    for line in as_yaml([case], flow=False).splitlines():
        output.say(line)
    output.say(pseudonyms.summary())
    if not (options.expected or options.checks):
        output.say("It has only the scenario's checks. Be sure that one catches the defect.")
    output.say(f"Added to {shown(file)}." if file else "Nothing was written.")


def scenario_named(suite: Suite, name: str | None) -> str:
    """Return the name of the user's own scenario that is meant. An only one needs no name."""
    own = [key for key, each in suite.scenarios.items() if not each.benchmark]
    if name is None and len(own) == 1:
        return own[0]
    if name not in own:
        problem = f"there is no scenario `{name}` of your own." if name else "which --scenario?"
        raise InputError(f"{problem} {suggest(name or '', own)}")
    return str(name)


def _case(options: AddOptions) -> dict[str, Any]:
    """Return the fields that were given."""
    has_one_input = (options.text is None) != (options.log is None)
    if not has_one_input or not all("=" in each for each in options.variables):
        raise InputError("give the input or --from FILE, and write each --var as NAME=VALUE.")
    text = sys.stdin.read().strip() if options.text == "-" else options.text
    case = {
        "id": options.id,
        "input": _picked(options.log, options.pick) if options.log else text,
        "expected": options.expected,
        "checks": [parse_yaml(each, "--check") for each in options.checks],
        "must_pass": options.must_pass,
        "vars": dict(each.split("=", 1) for each in options.variables),
    }
    return {key: value for key, value in case.items() if value}


def _picked(log: Path, wanted: str | None) -> Any:
    """Return the input with this id, or else the only one that holds this text."""
    entries = [each._replace(columns={}) for each in Log(log).cases()]
    found = [each for each in entries if wanted in (None, each.id)]
    if wanted and not found:
        found = [each for each in entries if wanted.casefold() in all_text(each.input).casefold()]
    if not found:
        raise InputError(
            f"{shown(log)} has no such input, among {len(entries):,} that can be read."
        )
    if len(found) > 1:
        some = listing([f"{each.id} {quote(all_text(each.input), 40)}" for each in found])
        cure = "Give --pick an id or more words."
        raise InputError(f"{plural(len(found), 'input')} could be meant: {some}. {cure}")
    return found[0].input


def _refuse_a_twin(scenario: Scenario, case: dict[str, Any]) -> None:
    """Refuse a case whose input and variables the scenario already has."""
    text = fold(case["input"]) if isinstance(case.get("input"), str) else None
    for old in scenario.cases:
        if fold(old.text) == text and old.vars == case.get("vars", old.vars):
            raise InputError("this input is already a case. Mend its checks instead.", old.where)


def _add_case(suite: Suite, name: str, case: dict[str, Any]) -> Path:
    """Add a case to a scenario, and return the file that took it.

    Unless the suite then loads, nothing changes.
    """
    file = _with_case(suite, name, case)
    with restoring([file.path]):
        file.save()
        tasks = Plan(read_suite(suite.file)).scenarios[name].tasks
        if len(tasks) != len(suite.scenarios[name].cases) + 1:
            problem = f"the case cannot be added to {shown(file.path)} as it is laid out."
            raise InputError(f"{problem} {_CURE}")
        if not tasks[-1].checklist.checks:
            cure = "Say what is right with --expected or --check."
            raise InputError(f"the case could not fail. {cure}")
    return file.path


def _with_case(suite: Suite, name: str, case: dict[str, Any]) -> CaseFile:
    """Return, not yet saved, the file of a scenario's last case with this one after it.

    If that file cannot hold the case, it is the suite's own.
    """
    scenario = suite.scenarios[name]
    entry = last_file_entry(suite, name)
    if entry and (last := scenario.cases[-1].where):
        with suppress(InputError):
            file = CaseFile(absolute(Path(last.file)), Layout(scenario), entry)
            file.append(case)
            return file
    try:
        file = CaseFile(suite.file, Layout(scenario))
        file.append_to_scenario(name, case)
    except InputError as error:
        raise InputError(f"cannot add to {shown(suite.file)}: {error} {_CURE}") from None
    return file
