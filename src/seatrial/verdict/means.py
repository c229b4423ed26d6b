"""The policy on means: what the paired test finds, where the rule for cases does not decide."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from seatrial.metrics import keys, metric_named
from seatrial.metrics.behind import case_values
from seatrial.metrics.endings import CUT_OFF_RATE, REFUSAL_RATE
from seatrial.metrics.readings import ending_of
from seatrial.model.run import CaseKey, Depth, Readings
from seatrial.model.trial import ORIGINAL, REFUSALS
from seatrial.model.verdict import Change, Finding, Level
from seatrial.verdict.cases import FEW_RESULTS, many_results
from seatrial.verdict.changes import stated_tolerance
from seatrial.verdict.evidence import Evidence, Look, Reruns, about_change, is_blocked

MOST_BY_LUCK = 2  # cases that newly decline or are cut off, where none did so now and then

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
    if (rise := _rise(change, evidence)) and rise.is_luck(evidence):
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


class _Rise(NamedTuple):
    """A doubt about refusals or cut-offs, by the cases that were steady in the baseline."""

    change: Change
    moves: dict[CaseKey, float]
    varied: int  # the other cases, in which they came and went

    @property
    def suspects(self) -> list[CaseKey]:
        """The cases behind it, if they are few enough for luck to have done it."""
        risen = [key for key, move in self.moves.items() if move > 0]
        return risen if len(risen) <= MOST_BY_LUCK + self.varied // 2 else []

    @property
    def reruns_needed(self) -> int:
        return (many_results(self.change.n) if self.varied else FEW_RESULTS) - 1

    def is_in(self, readings: Readings) -> bool:
        if self.change.metric == REFUSAL_RATE:
            return keys.DECLINED in readings
        return ending_of(readings, ORIGINAL) not in (None, *REFUSALS)

    def lasting(self, reruns: Reruns) -> list[CaseKey]:
        """Return the suspects that have shown it in every re-run."""
        return [key for key in self.suspects if all(map(self.is_in, reruns.of(key)))]

    def is_luck(self, evidence: Evidence) -> bool:
        cleared = {*self.suspects} - {*self.lasting(evidence.reruns)}
        left = sum(move for key, move in self.moves.items() if key not in cleared)
        return left <= evidence.run.gate.margin * self.change.n


def _rise(change: Change, evidence: Evidence) -> _Rise | None:
    is_of_endings = change.metric in (REFUSAL_RATE, CUT_OFF_RATE)
    if not (is_of_endings and change.status == "inconclusive" and change.scenario):
        return None
    paired = evidence.tables[change.scenario]
    metric = metric_named(change.metric, evidence.run)
    before, after = (case_values(metric, table) for table in paired)
    moved = np.flatnonzero((before % 1 == 0) & (np.abs(after - before) > 0))
    moves = {(change.scenario, paired.after.roster.ids[at]): after[at] - before[at] for at in moved}
    return _Rise(change, moves, int((before % 1 > 0).sum()))


def look(evidence: Evidence, earlier: list[Finding]) -> Look | None:
    if is_blocked(earlier) or not evidence.run.gate.asks_again:
        return None
    rises = (_rise(change, evidence) for change in evidence.changes)
    reruns = evidence.reruns
    most = {
        key: Depth(rise.reruns_needed)
        for rise in rises
        if rise and not rise.is_luck(evidence)
        for key in rise.lasting(reruns)
        if not reruns.has(key, Depth(rise.reruns_needed))
    }
    depths = {key: Depth(reruns.depths.get(key, Depth(0)).repeats + 1) for key in most}
    return Look(depths, "A reply now declines, or is cut off.", most) if depths else None


def _is_an_echo(change: Change, fell: Collection[object]) -> bool:
    """Whether a fall only follows accuracy's. If it alone is proved, it is the only proof."""
    is_said = bool(fell) if change.scenario is None else change.scenario in fell or None in fell
    return bool(change.follows) and (is_said or change.status != "regressed")
