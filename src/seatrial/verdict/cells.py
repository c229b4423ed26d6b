"""The cells that the gate tests, and whether each one's change is real and matters."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple

import numpy as np

from seatrial.metrics import keys, metrics_with
from seatrial.metrics.accuracy import ACCURACY
from seatrial.metrics.base import Metric, Tested, TestedMean
from seatrial.metrics.table import MAX_BLOCKS, Vectors, case_means
from seatrial.model.run import Run
from seatrial.model.suite import Gate
from seatrial.model.verdict import Change, Status
from seatrial.stats import Flags, Floats, Integers, Interval
from seatrial.stats.intervals import bootstrap_interval, difference_interval, mean_interval
from seatrial.stats.permutation import Stratum, permuted, step_down
from seatrial.verdict.pairing import Paired


class Part(NamedTuple):
    """One scenario's share of a cell, as sums over blocks of cases."""

    scenario: str
    repeats: Floats  # blocks x repeats x width, the baseline's first
    means: Floats  # blocks x (the baseline's width + the candidate's)
    differences: Floats | None  # for each case, where the metric is a mean
    n: int


@dataclass
class Cell:
    scenario: str | None
    metric: Tested
    slice: dict[str, str] | None
    value: Callable[[Floats], Floats]
    parts: list[Part] = field(default_factory=list)

    def values(self) -> tuple[float, float]:
        """The baseline's and the candidate's. NaN where there is none."""
        before, after = np.split(sum(part.means.sum(axis=0) for part in self.parts), 2)
        return float(self.value(before)), float(self.value(after))

    def rise(self, before: Floats, after: Floats) -> Floats:
        # Too few mentions for a bias score is no evidence of bias, and that can get worse.
        old, new = self.value(before), self.value(after)
        return np.where(np.isnan(new), 0, new) - np.where(np.isnan(old), 0, old)

    def interval(self) -> Interval | None:
        if isinstance(self.metric, TestedMean):
            each = np.concatenate([p.differences for p in self.parts if p.differences is not None])
            return (
                mean_interval(each) if self.metric.scale == "amount" else difference_interval(each)
            )
        blocks = np.concatenate([part.means for part in self.parts])
        blocks = np.add.reduceat(blocks, np.arange(0, len(blocks), -(-len(blocks) // MAX_BLOCKS)))
        return bootstrap_interval(blocks, lambda sums: self.rise(*np.split(sums, 2, axis=-1)))


def tested_metrics(pairs: Iterable[Paired]) -> list[Tested]:
    tables = [table for paired in pairs for table in paired]
    graded = sorted({check for table in tables for check in table.family(keys.GRADED)})
    custom = {name: m for t in tables for name, m in t.roster.conditions.metrics.items()}
    return [
        each.fitted(tables) for each in metrics_with(graded, custom) if isinstance(each, Tested)
    ]


def cells_of(tables: Mapping[str, Paired]) -> list[Cell]:
    """Whole scenarios first, then slices, then each metric pooled over the scenarios."""
    metrics = tested_metrics(tables.values())
    cells = [cell for name in tables for cell in _scenario_cells(name, tables[name], metrics)]
    by_metric = defaultdict(list)
    for cell in cells:
        if cell.slice is None and cell.metric.pools:
            by_metric[cell.metric.name].append(cell)
    pooled = [
        Cell(None, same[0].metric, None, same[0].value, [cell.parts[0] for cell in same])
        for same in by_metric.values()
        if len(same) > 1
    ]
    return sorted(cells, key=lambda cell: cell.slice is not None) + pooled


def _scenario_cells(name: str, paired: Paired, metrics: list[Tested]) -> Iterator[Cell]:
    roster = paired.after.roster
    blocks = roster.blocks()
    for metric in metrics:
        sides = metric.vectors(paired.before), metric.vectors(paired.after)
        if not (shared := sides[0].cases & sides[1].cases).any():
            continue
        differences = None
        if isinstance(metric, TestedMean):
            before, after = (case_means(metric.values(table)) for table in paired)
            differences = after - before
        subsets: list[tuple[dict[str, str] | None, Flags]] = [(None, shared)]
        for column in dict.fromkeys(
            ["kind", *roster.conditions.group_by] if metric is ACCURACY else []
        ):
            for label, members in roster.slices(column).items():
                subset = np.zeros_like(shared)
                subset[members] = shared[members]
                subsets += [({column: label}, subset)] if 0 < subset.sum() < shared.sum() else []
        for part_of, cases in subsets:
            part = _part(name, sides, blocks, cases, differences)
            cell = Cell(name, metric, part_of, sides[1].value, [part])
            if not np.isnan(cell.values()[1]):
                yield cell


def _part(
    name: str,
    sides: tuple[Vectors, Vectors],
    blocks: Integers,
    cases: Flags,
    differences: Floats | None,
) -> Part:
    means = [side.means(blocks, cases) for side in sides]
    if sides[0].measured.shape == sides[1].measured.shape:
        repeats = np.stack(means, axis=1)
    else:  # swapping the means of unequal numbers of repeats would raise false alarms
        repeats = np.concatenate([side.by_repeat(blocks, cases) for side in sides], axis=1)
    kept = None if differences is None else differences[cases]
    return Part(name, repeats, np.concatenate(means, axis=1), kept, int(cases.sum()))


def worsenings(cells: list[Cell], tables: Mapping[str, Paired], count: int, seed: int) -> Floats:
    """How much worse each cell is: as observed in row 0, and then by chance."""
    parts: dict[str, list[Part]] = defaultdict(list)
    columns: dict[int, tuple[int, slice]] = {}
    for part in (cell.parts[0] for cell in cells if cell.scenario is not None):
        first = sum(each.repeats.shape[2] for each in parts[part.scenario])
        parts[part.scenario].append(part)
        stratum = list(parts).index(part.scenario)
        columns[id(part)] = stratum, slice(first, first + part.repeats.shape[2])
    strata = []
    for name, its_parts in parts.items():
        before, after = (table.repeats for table in tables[name])
        vectors = np.concatenate([part.repeats for part in its_parts], axis=2)
        strata.append(Stratum(vectors, 1 if before == after else before))

    def statistic(before: list[Floats], after: list[Floats]) -> Floats:
        found = []
        for cell in cells:
            places = [columns[id(part)] for part in cell.parts]
            sums = (reduce(np.add, (side[s][:, c] for s, c in places)) for side in (before, after))
            found.append(cell.rise(*sums) * (1 if cell.metric.lower_is_better else -1))
        return np.stack(found, axis=1)

    return permuted(strata, statistic, count, seed)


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
