"""The cells that the gate tests, and one permutation test over all of them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from seatrial.metrics import keys, metrics_with
from seatrial.metrics.accuracy import ACCURACY, FIELD_ACCURACY
from seatrial.metrics.base import Tested, TestedMean
from seatrial.metrics.efficiency import PAIRED_LATENCY
from seatrial.metrics.table import MAX_BLOCKS, Vectors, case_means, mean_of
from seatrial.stats import Flags, Floats, Integers, Interval
from seatrial.stats.intervals import (
    bootstrap_interval,
    difference_interval,
    mean_interval,
    quantile,
)
from seatrial.stats.permutation import Sums, permuted
from seatrial.verdict.tables import Paired

_MANY_CELLS = 100  # from which their figures are kept in half the room


class Part(NamedTuple):
    """One scenario's share of a cell, as sums over the blocks that its cases are in."""

    scenario: str
    blocks: Integers
    dealt: Floats  # blocks x (before, after) x width, over as many repeats on each side
    means: Floats  # blocks x (the baseline's width + the candidate's)
    # Where the metric is a mean: each difference, and how many independent units have it.
    differences: tuple[Floats, Integers] | None
    n: int


@dataclass
class Cell:
    """One metric in one scenario, in one slice of it, or pooled over all."""

    scenario: str | None
    metric: Tested
    slice: dict[str, str] | None
    value: Callable[[Floats], Floats]
    parts: list[Part]

    @property
    def least_p(self) -> float:
        """The chance of the rarest deal, which is 1 if no case has moved."""
        return float(0.5 ** sum(int(np.ptp(p.dealt, axis=1).any(axis=1).sum()) for p in self.parts))

    def values(self) -> tuple[float, float]:
        """Return the baseline's value and the candidate's, or NaN where there is none."""
        before, after = np.split(sum(part.means.sum(axis=0) for part in self.parts), 2)
        return float(self.value(before)), float(self.value(after))

    def rise(self, before: Floats, after: Floats) -> Floats:
        """Return how much higher the value of the second sums is than that of the first."""
        # Too few mentions for a bias score is no evidence of bias, and that can get worse.
        old, new = self.value(before), self.value(after)
        return np.where(np.isnan(new), 0, new) - np.where(np.isnan(old), 0, old)

    def worsening(self, before: Floats, after: Floats) -> Floats:
        return self.rise(before, after) * (1 if self.metric.lower_is_better else -1)

    def interval(self) -> Interval | None:
        """Return the 95% interval of the change."""
        if isinstance(self.metric, TestedMean):
            each = np.concatenate([np.repeat(*p.differences) for p in self.parts if p.differences])
            return (
                mean_interval(each) if self.metric.scale == "amount" else difference_interval(each)
            )
        blocks = np.concatenate([part.means for part in self.parts])
        blocks = np.add.reduceat(blocks, np.arange(0, len(blocks), -(-len(blocks) // MAX_BLOCKS)))
        return bootstrap_interval(blocks, lambda sums: self.rise(*np.split(sums, 2, axis=-1)))


@dataclass
class LatencyCell(Cell):
    """Latency, which is tested in logarithms and shown as its median."""

    medians: tuple[float, float]

    def values(self) -> tuple[float, float]:
        return self.medians

    def interval(self) -> Interval | None:
        if (logarithms := super().interval()) is None:
            return None
        before, after = self.medians
        reach = min((logarithms[1] - logarithms[0]) / 2, 10)
        return float(after / np.exp(reach)) - before, float(after * np.exp(reach)) - before


def tested_metrics(pairs: Iterable[Paired]) -> list[Tested]:
    """Return every metric that the gate could test on these tables."""
    tables = [table for paired in pairs for table in paired]
    graded = sorted({check for table in tables for check in table.family(keys.GRADED)})
    custom = {name: m for t in tables for name, m in t.roster.conditions.metrics.items()}
    return [
        each.fitted(tables) for each in metrics_with(graded, custom) if isinstance(each, Tested)
    ]


def whole_cells(tables: Mapping[str, Paired]) -> list[Cell]:
    """Return each scenario's cells, and then each metric pooled over the scenarios."""
    metrics = tested_metrics(tables.values())
    cells = []
    for name, paired in tables.items():
        for metric in metrics:
            if not paired.after.roster.conditions.covers(metric.dimension, metric.name):
                continue
            if isinstance(metric, TestedMean):
                cell = _Means(name, paired, metric).cell(np.arange(len(paired.after.roster)))
            else:
                cell = cell_of(name, paired, metric)
            if cell:
                cells.append(cell)
    by_metric = defaultdict(list)
    for cell in cells:
        if cell.metric.pools:
            by_metric[cell.metric.name].append(cell)
    pooled = [
        Cell(None, same[0].metric, None, same[0].value, [cell.parts[0] for cell in same])
        for same in by_metric.values()
        if len(same) > 1
    ]
    return cells + pooled


def slice_cells(tables: Mapping[str, Paired]) -> Iterator[Cell]:
    """Yield accuracy by kind, tag, label and group, in each slice that is not a whole scenario.

    Each field of an object is a slice too, over all the cases that expect it.
    """
    for name, paired in tables.items():
        roster = paired.after.roster
        means = _Means(name, paired, ACCURACY)
        for column in roster.tested_columns:
            for label, cases in roster.slices(column).items():
                cell = means.cell(cases, {column: label})
                if cell and cell.parts[0].n < means.count:
                    yield cell
        for slice, metric in FIELD_ACCURACY.by_field(paired.after):
            means = _Means(name, paired, metric)
            if cell := means.cell(np.arange(len(roster)), slice):
                yield cell


def latency_cells(tables: Mapping[str, Paired]) -> Iterator[Cell]:
    """Yield each scenario's latency, for two runs that were made in turn."""
    for name, paired in tables.items():
        means = _Means(name, paired, PAIRED_LATENCY)
        if cell := means.cell(np.arange(len(paired.after.roster))):
            seconds = (table.column("latency") for table in paired)
            before, after = (quantile(each[~np.isnan(each)], 0.5) for each in seconds)
            yield LatencyCell(name, cell.metric, None, cell.value, cell.parts, (before, after))


class _Means:
    """A mean's values on both sides of a scenario, from which any set of cases makes a cell."""

    def __init__(self, name: str, paired: Paired, metric: TestedMean) -> None:
        self._name = name
        self._metric = metric
        self._roster = paired.after.roster
        sides = [metric.values(table) for table in paired]
        alike = _equally_many(*(~np.isnan(side) for side in sides))
        self._means = [case_means(side) for side in sides]
        self._dealt = [case_means(np.where(*e, np.nan)) for e in zip(alike, sides, strict=True)]
        self._differences = self._means[1] - self._means[0]
        self.count = int((~np.isnan(self._differences)).sum())

    def cell(self, cases: Integers, slice: dict[str, str] | None = None) -> Cell | None:
        if not self.count or not len(cases := cases[~np.isnan(self._differences[cases])]):
            return None
        blocks, places = np.unique(self._roster.units[cases] % MAX_BLOCKS, return_inverse=True)
        means = np.hstack([_sum_and_count(places, side[cases]) for side in self._means])
        dealt = np.stack([_sum_and_count(places, side[cases]) for side in self._dealt], 1)
        differences = np.unique(
            self._roster.independent(self._differences, cases), return_counts=True
        )
        part = Part(self._name, blocks, dealt, means, differences, len(cases))
        return Cell(self._name, self._metric, slice, mean_of, [part])


def _sum_and_count(blocks: Integers, values: Floats) -> Floats:
    return np.stack([np.bincount(blocks, values), np.bincount(blocks)], axis=1)


def _equally_many(*sides: Flags) -> list[Flags]:
    """Return the first results of each case on two sides, as many as both have.

    Only then can the sides change places: a mean of three results is not as noisy as one result.
    """
    shared = np.minimum.reduce([side.sum(axis=1, keepdims=True, dtype=np.int16) for side in sides])
    return [side & (side.cumsum(axis=1, dtype=np.int16) <= shared) for side in sides]


def cell_of(name: str, paired: Paired, metric: Tested) -> Cell | None:
    """Return a scenario's cell for a metric that is no plain mean, if the candidate has a value."""
    sides = [metric.vectors(table) for table in paired]
    if not (shared := sides[0].cases & sides[1].cases).any():
        return None
    blocks = paired.after.roster.blocks()
    means = np.hstack([side.means(blocks, shared) for side in sides])
    alike = map(Vectors.among, sides, _equally_many(*(side.measured for side in sides)))
    dealt = np.stack([side.means(blocks, shared) for side in alike], axis=1)
    part = Part(name, np.arange(len(means)), dealt, means, None, int(shared.sum()))
    cell = Cell(name, metric, None, sides[1].value, [part])
    return None if np.isnan(cell.values()[1]) else cell


def worsenings(cells: list[Cell], count: int, seed: int) -> Floats:
    """Return how much worse each cell is: as observed in row 0, and then by chance."""
    strata, cells_of = _strata(cells)
    kind = float if len(cells) < _MANY_CELLS else np.float32

    def statistic(dealt: Iterator[Sums]) -> Floats:
        """Take one scenario's sums at a time, so that only the pooled cells' are held."""
        found: Floats = np.empty((0, 0))
        pooled: dict[int, Sums] = {}
        for own, (before, after) in zip(cells_of, dealt, strict=True):
            if not found.size:
                found = np.empty((len(before), len(cells)), kind, order="F")
            for at, c in own:
                if len(cells[at].parts) == 1:
                    found[:, at] = cells[at].worsening(before[:, c], after[:, c])
                else:
                    old, new = pooled.get(at, (0.0, 0.0))
                    pooled[at] = old + before[:, c], new + after[:, c]
        for at, sums in pooled.items():
            found[:, at] = cells[at].worsening(*sums)
        return found

    return permuted(strata, statistic, count, seed)


def _strata(cells: list[Cell]) -> tuple[list[Floats], list[list[tuple[int, slice]]]]:
    """Return a stratum for each scenario, and the cells in each, with their columns."""
    parts: dict[str, dict[int, Part]] = defaultdict(dict)
    for cell in cells:
        for part in cell.parts:
            parts[part.scenario][id(part)] = part
    columns: dict[int, tuple[int, slice]] = {}
    strata: list[Floats] = []
    for own in parts.values():
        blocks = max(int(part.blocks[-1]) for part in own.values()) + 1
        vectors = np.zeros((blocks, 2, sum(part.dealt.shape[2] for part in own.values())))
        first = 0
        for key, part in own.items():
            columns[key] = len(strata), slice(first, first + part.dealt.shape[2])
            vectors[part.blocks, :, columns[key][1]] = part.dealt
            first += part.dealt.shape[2]
        strata.append(vectors)

    cells_of: list[list[tuple[int, slice]]] = [[] for _ in strata]
    for at, cell in enumerate(cells):
        for stratum, own_columns in (columns[id(part)] for part in cell.parts):
            cells_of[stratum].append((at, own_columns))
    return strata, cells_of
