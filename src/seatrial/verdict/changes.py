"""Decides, for each cell, whether its change is real and large enough to matter."""

import math
from collections.abc import Mapping

import numpy as np

from seatrial.metrics.base import Metric, Tested
from seatrial.model.run import Run
from seatrial.model.suite import Gate
from seatrial.model.verdict import Change, Status
from seatrial.stats.permutation import step_down
from seatrial.verdict.cells import Cell, worsenings
from seatrial.verdict.paired import Paired

# How alpha is shared out. Early stopping takes its part from the main test's.
MAIN, SLICES, CONFIRMATION, EARLY_STOP = 0.7, 0.1, 0.2, 0.1

TOLERANCE = 0.01
EPSILON = 1e-9  # 0.8 - 0.75 is not more than 0.05


def changes_in(
    cells: list[Cell], tables: Mapping[str, Paired], run: Run, share: float, floor: float = 0.0
) -> list[Change]:
    """`share` is the part of alpha for whole scenarios. A regression must also exceed `floor`."""
    if not cells:
        return []
    worse = worsenings(cells, tables, max(10_000, math.ceil(200 / run.gate.alpha)), run.seed)
    is_slice = np.array([cell.slice is not None for cell in cells])
    p_worse, p_better = np.ones(len(cells)), np.ones(len(cells))
    for family, its_share in ((~is_slice, share), (is_slice, SLICES)):
        p_worse[family] = np.minimum(step_down(worse[:, family]) / its_share, 1)
        p_better[family] = np.minimum(step_down(-worse[:, family]) / its_share, 1)
    return [
        _change(cell, run, float(down), float(up), floor)
        for cell, down, up in zip(cells, p_worse, p_better, strict=True)
    ]


def _change(cell: Cell, run: Run, p_worse: float, p_better: float, floor: float) -> Change:
    gate, metric = run.gate, cell.metric
    before, after = cell.values()
    is_new = math.isnan(before)
    delta = after if is_new else after - before
    worse = delta if metric.lower_is_better else -delta
    allowed = tolerance(gate, cell.scenario, metric, before) + EPSILON
    counts = not metric.only_above_zero or _is_above_zero(run, cell)
    status: Status = "steady"
    if counts and worse > max(allowed, floor + EPSILON) and p_worse <= gate.alpha:
        status = "regressed"
    elif counts and worse > max(allowed, gate.margin + EPSILON) and _can_be_in_doubt(cell, is_new):
        status = "inconclusive"
    elif -worse > allowed and p_better <= gate.alpha and (not metric.only_above_zero or before > 0):
        status = "improved"
    is_glaring = metric.scale == "amount" and worse > max(allowed, before / 2)
    note = "unproven, so only a rule would block it" if is_glaring and status == "steady" else None
    low, high = (None if is_new else cell.interval()) or (None, None)
    return Change(
        scenario=cell.scenario,
        dimension=metric.dimension,
        metric=metric.name,
        slice=cell.slice,
        baseline=None if is_new else before,
        value=after,
        delta=None if is_new else delta,
        low=low,
        high=high,
        p=p_better if status == "improved" else p_worse,
        status=status,
        n=sum(part.n for part in cell.parts),
        note=note,
        tolerance=None if math.isnan(allowed) else round(allowed - EPSILON, 12),
    )


def _can_be_in_doubt(cell: Cell, is_new: bool) -> bool:
    is_whole_scenario = cell.scenario is not None and cell.slice is None
    return is_whole_scenario and cell.metric.scale != "amount" and not is_new


def _is_above_zero(run: Run, cell: Cell) -> bool:
    wanted = (cell.scenario, cell.metric.name, None)
    return any(
        (row.low or 0) > 0 for row in run.metrics if (row.scenario, row.metric, row.slice) == wanted
    )


def stated_tolerance(gate: Gate, scenario: str | None, metric: str) -> float | None:
    """A scenario's own rule outranks a general one. The pooled cell takes the loosest of all."""
    rules = [rule for rule in gate.rules if rule.metric == metric and rule.tolerance is not None]
    if scenario is None:
        return max((rule.tolerance or 0.0 for rule in rules), default=None)
    covering = [rule for rule in rules if rule.covers(scenario, metric)]
    return max(covering, key=lambda rule: rule.scenario is not None).tolerance if covering else None


def tolerance(gate: Gate, scenario: str | None, metric: Metric, baseline: float) -> float:
    stated = stated_tolerance(gate, scenario, metric.name)
    if metric.scale == "amount":
        usual = metric.relative_tolerance if isinstance(metric, Tested) else 0.0
        return baseline * (usual if stated is None else stated)
    return TOLERANCE if stated is None else stated
