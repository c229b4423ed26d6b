"""Tells a fall in robustness or fairness from one that only follows the original inputs' fall.

A case's worst score is never above its original's, so a broken original lowers all three.
"""

import math
from collections.abc import Mapping

import numpy as np
from msgspec.structs import replace

from seatrial.metrics import keys
from seatrial.metrics.robustness import worst_scores
from seatrial.metrics.table import case_means
from seatrial.model.verdict import Change
from seatrial.stats import Floats
from seatrial.verdict.changes import EPSILON
from seatrial.verdict.pairing import Paired

_WORST_CASES = ("robust_accuracy", "fair_accuracy")
_NOTE = "this only follows from the fall in accuracy on the original inputs"


def with_what_follows(changes: list[Change], tables: Mapping[str, Paired]) -> list[Change]:
    """Return the changes, marking each fall in a worst case that the originals account for."""
    return [_marked(change, tables) for change in changes]


def without_echoes(changes: list[Change]) -> list[Change]:
    """Return the changes, with those that only follow set to steady.

    One that is proved stays so if accuracy itself is not, since it is then the only proof.
    """
    fell = {c.scenario for c in changes if (c.metric, c.status) == ("accuracy", "regressed")}

    def is_needed(change: Change) -> bool:
        is_said = fell if change.scenario is None else fell & {change.scenario, None}
        return change.status == "regressed" and not is_said

    return [replace(c, status="steady") if c.follows and not is_needed(c) else c for c in changes]


def _marked(change: Change, tables: Mapping[str, Paired]) -> Change:
    is_worse = change.tolerated or -(change.delta or 0) > (change.tolerance or 0) + EPSILON
    if change.metric not in _WORST_CASES or not is_worse:
        return change
    scenarios = tables.values() if change.scenario is None else [tables[change.scenario]]
    moves = [_moves(paired, change.dimension) for paired in scenarios]
    original, worst = (np.concatenate(each) for each in zip(*moves, strict=True))
    # Where the original did not move, the variants speak for themselves. Their gains show how
    # much of their loss noise would give.
    own = worst[np.abs(original) < EPSILON]
    noise = 2 * math.sqrt(2 * float((np.maximum(own, 0) ** 2).sum()))
    fell_too = -own.sum() > max(noise, (change.tolerance or 0) * len(worst)) + EPSILON
    if fell_too or original.sum() > worst.sum() / 2:
        return change
    return replace(change, follows="accuracy", tolerated=False, note=_NOTE)


def _moves(paired: Paired, dimension: str) -> tuple[Floats, Floats]:
    """Return how far each case's original and its worst score moved, where both are known."""
    before, after = (case_means(table.column(keys.SCORE)) for table in paired)
    worst_before, worst_after = (case_means(worst_scores(table, dimension)) for table in paired)
    original = after - before
    worst = worst_after - worst_before
    known = ~np.isnan(worst)
    return original[known], worst[known]
