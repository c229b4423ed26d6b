"""Decides, for each cell, whether its change is real and large enough to matter."""

import math
from collections.abc import Container, Mapping

import numpy as np
from msgspec.structs import replace

from seatrial.metrics import keys
from seatrial.metrics.base import Metric, Tested, TestedMean
from seatrial.metrics.endings import ERROR_RATE
from seatrial.metrics.robustness import worst_scores
from seatrial.metrics.table import case_means
from seatrial.model.run import Run
from seatrial.model.suite import Gate
from seatrial.model.verdict import Change, Status
from seatrial.stats import Floats
from seatrial.stats.permutation import step_down
from seatrial.verdict.cells import Cell, LatencyCell, worsenings
from seatrial.verdict.tables import Paired

# The shares of alpha for the paired test. Early stopping takes its part from the first.
PAIRED = 0.4
SLICES = 0.1
EARLY_STOP = 0.1

TOLERANCE = Tested.share_tolerance
_MOST_FIGURES = 2_000_000  # deals times cells, when there are more deals than usual
EPSILON = 1e-9  # 0.8 - 0.75 is not more than 0.05


def changes_in(
    cells: list[Cell], run: Run, share: float, *, is_exact: bool = False
) -> list[Change]:
    """Test a family of cells on its `share` of alpha. If it `is_exact`, no mean moves by chance."""
    p_worse = np.ones(len(cells))
    p_better = np.ones(len(cells))
    level = run.gate.alpha * share
    # A slice that could never reach the level would only cost memory, and the others' power.
    least = (cell.least_p for cell in cells)
    if moved := [at for at, p in enumerate(least) if p < 1 and (p <= level or not cells[at].slice)]:
        worse = _dealt([cells[at] for at in moved], run, level)
        p_worse[moved] = np.minimum(step_down(worse) / share, 1)
        p_better[moved] = np.minimum(step_down(np.negative(worse, out=worse)) / share, 1)
    if is_exact:  # but an error at first, which a retry mended, is still luck
        is_a_mean = [_doubt_from(c.metric) == 1 and c.metric.name != ERROR_RATE for c in cells]
        has_moved = np.array(is_a_mean, bool) & np.array([c.least_p < 1 for c in cells], bool)
        p_worse[has_moved] = p_better[has_moved] = 0
    above_zero = {(m.scenario, m.metric) for m in run.metrics if not m.slice and (m.low or 0) > 0}
    return [
        _change(cell, run, float(down), float(up), above_zero)
        for cell, down, up in zip(cells, p_worse, p_better, strict=True)
    ]


def _dealt(cells: list[Cell], run: Run, level: float) -> Floats:
    """Run the permutations, and many more if the luck of the deal could decide the verdict."""
    deals = max(10_000, math.ceil(200 / run.gate.alpha))
    worse = worsenings(cells, deals, run.seed)
    more = min(20 * deals, _MOST_FIGURES // len(cells))
    is_close = abs(step_down(worse).min() - level) < 3 * math.sqrt(level / deals)
    return worsenings(cells, more, run.seed) if is_close and more > 2 * deals else worse


def _change(
    cell: Cell, run: Run, p_worse: float, p_better: float, above_zero: Container[object]
) -> Change:
    gate = run.gate
    metric = cell.metric
    before, after = cell.values()
    is_new = math.isnan(before)
    delta = after if is_new else after - before
    worse = delta if metric.lower_is_better else -delta
    allowed = tolerance(gate, cell.scenario, metric, before, cell.slice) + EPSILON
    counts = not metric.only_above_zero or (cell.scenario, metric.name) in above_zero
    is_real = counts and worse > EPSILON and p_worse <= gate.alpha
    status: Status = "steady"
    is_large = counts and worse > max(allowed, gate.margin + EPSILON)
    is_likely = is_large and p_worse < _doubt_from(metric) and _can_be_in_doubt(cell, is_new)
    if is_real and worse > allowed:
        status = "regressed"
    elif is_likely or (counts and _has_doubled(cell, before, worse - allowed)):
        status = "inconclusive"
    elif -worse > allowed and p_better <= gate.alpha and (not metric.only_above_zero or before > 0):
        status = "improved"
    note = None
    if status == "steady" and is_real:
        note = "a real change, but within its tolerance"
    elif status == "regressed" and metric.scale == "amount":
        note = f"a rule on `{metric.name}` can give it a larger `tolerance`"
    elif status == "steady" and metric.scale == "amount" and worse > max(allowed, abs(before) / 2):
        note = "unproven, so only a rule would block it"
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
        tolerated=status == "steady" and is_real,
    )


def _has_doubled(cell: Cell, before: float, excess: float) -> bool:
    """Whether an amount such as cost has doubled, which a few cases can do without proving it."""
    is_a_mean = cell.metric.scale == "amount" and not isinstance(cell, LatencyCell)
    return is_a_mean and cell.scenario is not None and excess > abs(before) > 0


def _doubt_from(metric: Tested) -> float:
    """Return the p below which a large fall is a doubt. Gaps, bias and harms often seem to fall."""
    is_steady = isinstance(metric, TestedMean) and metric.dimension not in ("bias", "toxicity")
    return 1 if is_steady else 0.1


def _can_be_in_doubt(cell: Cell, is_new: bool) -> bool:
    is_whole_scenario = cell.scenario is not None and cell.slice is None
    return is_whole_scenario and cell.metric.scale != "amount" and not is_new


def stated_tolerance(
    gate: Gate, scenario: str | None, metric: str, slice: dict[str, str] | None = None
) -> float | None:
    """Return the tolerance of the most particular rule. A pooled cell takes the loosest."""
    rules = [
        rule
        for rule in gate.rules
        if rule.metric == metric
        and rule.tolerance is not None
        and (not rule.slice or rule.names(slice))
    ]
    if scenario is None:
        return max((rule.tolerance or 0.0 for rule in rules), default=None)
    covering = [rule for rule in rules if rule.covers(scenario, metric)]
    if not covering:
        return None
    return max(covering, key=lambda rule: (bool(rule.slice), bool(rule.scenario))).tolerance


def tolerance(
    gate: Gate,
    scenario: str | None,
    metric: Metric,
    baseline: float,
    slice: dict[str, str] | None = None,
) -> float:
    """Return how much worse a metric may get, in its own unit."""
    stated = stated_tolerance(gate, scenario, metric.name, slice)
    if stated is not None:
        return abs(baseline) * stated if metric.scale == "amount" else stated
    if not isinstance(metric, Tested):
        return 0.0
    if metric.scale == "amount":
        return max(abs(baseline) * metric.relative_tolerance, metric.least_tolerance)
    return metric.share_tolerance


_WORST_CASES = ("robust_accuracy", "fair_accuracy")
_FOLLOWS = "this only follows from the fall in accuracy on the original inputs"


def with_what_follows(changes: list[Change], tables: Mapping[str, Paired]) -> list[Change]:
    """Return the changes, marking each fall in a worst case that the originals account for.

    A case's worst score is never above its original's, so a broken original lowers all three.
    """
    return [_marked(change, tables) for change in changes]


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
    return replace(change, follows="accuracy", tolerated=False, note=_FOLLOWS)


def _moves(paired: Paired, dimension: str) -> tuple[Floats, Floats]:
    """Return how far each case's original and its worst score moved, where both are known."""
    before, after = (case_means(table.column(keys.SCORE)) for table in paired)
    worst_before, worst_after = (case_means(worst_scores(table, dimension)) for table in paired)
    original = after - before
    worst = worst_after - worst_before
    known = ~np.isnan(worst)
    return original[known], worst[known]
