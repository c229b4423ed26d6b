"""Holds a suite that was built in code to the same rules as one in a file."""

from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace

from seatrial import registry
from seatrial.errors import InputError
from seatrial.model.suite import Case, Provenance, Scenario, Suite
from seatrial.settings.build import build, convert
from seatrial.settings.locations import Bare, Block, map_text
from seatrial.suite.cases import CaseReader
from seatrial.suite.layout import INTERNAL
from seatrial.suite.load import prompts_of
from seatrial.usercode.templates import with_templates_read
from seatrial.util.wording import quote


def checked(suite: Suite) -> Suite:
    """Return a suite that was built in code, with each value checked and converted."""
    written = _written(suite)
    gate = _written(suite.gate)
    written |= {"gate": gate | {"rules": [_written(rule) for rule in gate.get("rules", ())]}}
    path = written.pop("path")
    scenarios = written.pop("scenarios")
    prompts = prompts_of(convert(suite.targets, dict[str, Any], "`targets`"), suite.file.parent)
    scenarios = {
        name: _scenario(name, each, suite.file.parent, prompts)
        for name, each in convert(scenarios, dict[str, Any], "`scenarios`").items()
    }
    return build(Suite, written, "the suite", path=path, scenarios=scenarios)


def _scenario(name: str, given: Any, folder: Path, prompts: list[str]) -> Scenario:
    """Check one scenario, and read those of its cases that did not come from a file."""
    written = with_templates_read(_written(given), folder)
    where = getattr(given, "where", None)
    if written.get("benchmark") and not isinstance(written["benchmark"], Provenance):
        usual = asdict(Scenario()) if isinstance(given, Scenario) else {}
        written = registry.part("benchmark scenario")(
            {k: v for k, v in written.items() if usual.get(k, ...) != v}, folder
        )
    cases = written.pop("cases", ())
    examples = written.pop("examples", None)
    scenario = build(Scenario, written, f"scenario `{name}`", cases=[], where=where)
    reader = CaseReader(replace(scenario, fields={}), folder, prompts=prompts)

    def case(each: Any) -> Case:
        if isinstance(each, Case) and each.where:  # it was read from a file
            return each
        return reader.read(_written(each), None)

    return replace(
        scenario, cases=list(map(case, cases)), examples=examples and list(map(case, examples))
    )


def _written(given: Any) -> dict[str, Any]:
    """Return a struct or a mapping as the keys and values that a suite file would hold."""
    if not isinstance(given, Struct | dict):
        raise InputError(f"expected a Case, Scenario, Gate, Rule or mapping, not {quote(given)}.")
    fields = asdict(given) if isinstance(given, Struct) else given
    written = {key: value for key, value in fields.items() if key not in INTERNAL}
    if isinstance(given, Case) and given.unquoted:  # as its file had them
        unquoted = given.unquoted
        bare = map_text(given.vars, lambda text: Bare(text) if text in unquoted else text)
        written["vars"] = Block(bare)
    if isinstance(given, Case) and given.user is None:
        del written["user"]
    if isinstance(given, Case) and (given.stand_in or given.input == ""):
        del written["input"]
    return written
