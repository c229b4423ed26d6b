"""The policy on means: what the paired test finds, where the rule for cases does not decide."""

from collections.abc import Collection, Iterator

from msgspec.structs import replace

from seatrial.model.verdict import Change, Finding, Level
from seatrial.verdict.changes import stated_tolerance
from seatrial.verdict.evidence import Evidence, about_change

_LEVELS: dict[str, Level] = {"regressed": "blocks", "inconclusive": "doubt"}


def findings(evidence: Evidence, earlier: list[Finding]) -> Iterator[Finding]:
    """Yield each cell that got worse or has a note, unless an earlier policy has said as much."""
    levels = [(change, _level(change, evidence)) for change in evidence.changes]
    said = {each.change.cell: each.level for each in earlier if each.change}
    worse = [*levels, *((each.change, each.level) for each in earlier if each.change)]
    fell = {c.scenario for c, level in worse if c.metric == "accuracy" and level != "note"}
    for change, own in levels:
        level = "note" if _is_an_echo(change, fell) else own
        if level == "doubt" and not change.note:
            change = replace(change, note="more cases would tell whether it is real")
        is_news = change.cell not in said or (level, said[change.cell]) == ("blocks", "doubt")
        if is_news and (level != "note" or change.note):
            yield about_change(change, level)


def _level(change: Change, evidence: Evidence) -> Level:
    if not evidence.is_ruled(change.scenario, change.metric):
        return _LEVELS.get(change.status, "note")
    is_a_part = change.slice or (change.scenario and len(evidence.tables) > 1)
    if change.metric != "accuracy" or change.status != "regressed" or not is_a_part:
        return "note"
    # A change that is no worse overall still moves its errors from one label to another.
    is_stated = stated_tolerance(evidence.run.gate, change.scenario, "accuracy", change.slice)
    is_halved = change.value <= (change.baseline or 0) / 2
    return "blocks" if is_halved or is_stated is not None else "doubt"


def _is_an_echo(change: Change, fell: Collection[object]) -> bool:
    """Whether a fall only follows accuracy's. If it alone is proved, it is the only proof."""
    is_said = bool(fell) if change.scenario is None else change.scenario in fell or None in fell
    return bool(change.follows) and (is_said or change.status != "regressed")
