"""The policy on means: what the paired test finds, where the rule for cases does not decide."""

from collections.abc import Collection, Iterator

import numpy as np
from msgspec.structs import replace

from seatrial.metrics import keys, metric_named
from seatrial.metrics.behind import case_values
from seatrial.metrics.endings import CUT_OFF_RATE, REFUSAL_RATE
from seatrial.metrics.readings import ending_of
from seatrial.model.run import CaseKey, Depth
from seatrial.model.trial import ORIGINAL
from seatrial.model.verdict import Change, Finding, Level
from seatrial.verdict.cases import FEW_RESULTS
from seatrial.verdict.changes import stated_tolerance
from seatrial.verdict.evidence import Evidence, Look, about_change, is_blocked

MOST_BY_LUCK = 2  # cases that newly decline, or are cut off

_AGAIN = Depth(FEW_RESULTS - 1)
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
    if _is_luck(change, evidence):
        return "note"
    if not evidence.is_ruled(change.scenario, change.metric):
        return _LEVELS.get(change.status, "note")
    is_a_part = change.slice or (change.scenario and len(evidence.tables) > 1)
    if change.metric != "accuracy" or change.status != "regressed" or not is_a_part:
        return "note"
    # A change that is no worse overall still moves its errors from one label to another.
    is_stated = stated_tolerance(evidence.run.gate, change.scenario, "accuracy", change.slice)
    is_halved = change.value <= (change.baseline or 0) / 2
    return "blocks" if is_halved or is_stated is not None else "doubt"


def _rises(change: Change, evidence: Evidence) -> dict[CaseKey, float] | None:
    """Return how each case moved that was steady in the baseline, for a doubt about endings."""
    is_of_endings = change.metric in (REFUSAL_RATE, CUT_OFF_RATE)
    if not (is_of_endings and change.status == "inconclusive" and change.scenario):
        return None
    paired = evidence.tables[change.scenario]
    metric = metric_named(change.metric, evidence.run)
    before, after = (case_values(metric, table) for table in paired)
    moved = np.flatnonzero((before % 1 == 0) & (np.abs(after - before) > 0))
    return {(change.scenario, paired.after.roster.ids[at]): after[at] - before[at] for at in moved}


def _suspects(rises: dict[CaseKey, float]) -> list[CaseKey]:
    """Return the cases behind a rise, if they are few enough for luck to have done it."""
    risen = [key for key, rise in rises.items() if rise > 0]
    return risen if len(risen) <= MOST_BY_LUCK else []


def look(evidence: Evidence, earlier: list[Finding]) -> Look | None:
    if is_blocked(earlier) or not evidence.run.gate.asks_again:
        return None
    doubts = (each for each in evidence.changes if not _is_luck(each, evidence))
    cases = (key for each in doubts for key in _suspects(_rises(each, evidence) or {}))
    depths = {key: _AGAIN for key in cases if not evidence.reruns.has(key, _AGAIN)}
    return Look(depths, "A reply now declines, or is cut off.") if depths else None


def _is_luck(change: Change, evidence: Evidence) -> bool:
    """Whether refusals or cut-offs rose only by cases in which they come and go."""
    if (rises := _rises(change, evidence)) is None:
        return False
    for key in _suspects(rises):
        if not all(keys.DECLINED in e or ending_of(e, ORIGINAL) for e in evidence.reruns.of(key)):
            del rises[key]
    return sum(rises.values()) <= evidence.run.gate.margin * change.n


def _is_an_echo(change: Change, fell: Collection[object]) -> bool:
    """Whether a fall only follows accuracy's. If it alone is proved, it is the only proof."""
    is_said = bool(fell) if change.scenario is None else change.scenario in fell or None in fell
    return bool(change.follows) and (is_said or change.status != "regressed")
