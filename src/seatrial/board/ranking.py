"""Ranks targets in each dimension, by paired tests on the cases that they all ran."""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from seatrial.board import COLUMNS
from seatrial.metrics import METRICS
from seatrial.metrics.base import Metric, Tested, TestedMean
from seatrial.metrics.figures import figure
from seatrial.metrics.table import Roster, Table, case_means
from seatrial.model.run import CaseKey, Measurement, Run, Snapshot
from seatrial.stats import Floats
from seatrial.stats.permutation import sign_flip_test
from seatrial.verdict.cells import Cell, cell_of, worsenings
from seatrial.verdict.tables import Paired

ALPHA = 0.05
LATENCY = "latency_p50"  # which has a sign test
MOST_PERMUTATIONS = 400_000  # over all pairs, for a metric that is no mean

Pair = tuple[int, int]  # the places of two runs
Result = tuple[float, bool]  # two-sided p, and whether the first of a pair is the better


class Standing(Struct, kw_only=True):
    """One target in one column. With no `value`, it is `left_out`, or `missing` says why."""

    scenario: str | None  # None: over all of them
    dimension: str  # or cost, which has a column of its own
    metric: str
    run: str
    target: str
    value: float | None = None
    low: float | None = None
    high: float | None = None
    n: int = 0
    badness: float | None = None  # the value, turned so that lower is better
    best_rank: int | None = None  # the paired tests cannot tell the ranks between these apart
    worst_rank: int | None = None
    win_rate: float | None = None  # over the scenarios
    contaminated: bool = False
    missing: str | None = None
    left_out: bool = False  # on purpose

    @property
    def rank(self) -> str:
        """One place, or a range of them."""
        if self.best_rank == self.worst_rank:
            return f"#{self.best_rank}"
        return f"#{self.best_rank}–{self.worst_rank}"

    @property
    def shown(self) -> str:
        """The value as text, with a dagger if it is contaminated, or the words for its absence."""
        if self.value is None:
            return "left out" if self.left_out else "missing"
        return figure(self.metric, self.value) + ("†" if self.contaminated else "")


class Ranking:
    """Several runs' readings, with each case in the same row of every run's table."""

    def __init__(self, snapshots: Sequence[Snapshot]) -> None:
        self._runs = [each.run for each in snapshots]
        self._rosters = {name: Roster(each) for name, each in self._runs[0].scenarios.items()}
        self._tables: list[dict[str, Table]] = []
        places: dict[CaseKey, int] = {}
        for snapshot in snapshots:
            scenarios = snapshot.run.scenarios
            tables = {n: Table(each, scenarios[n].repeats) for n, each in self._rosters.items()}
            for record in snapshot.records():
                if record.key not in places:
                    places[record.key] = self._rosters[record.scenario].add(record)
                tables[record.scenario].add(places[record.key], record.readings or ())
            self._tables.append(tables)

    def standings(self) -> list[Standing]:
        """Rank the runs in each dimension: over all scenarios and, if it has several, in each."""
        scenarios = [None, *self._rosters] if len(self._rosters) > 1 else [None]
        standings = []
        for scenario in scenarios:
            for metrics in COLUMNS.values():
                testable = (m for m in metrics if m == LATENCY or isinstance(METRICS[m], Tested))
                columns = (self._column(scenario, metric) for metric in testable)
                column = max(columns, key=lambda each: sum(s.value is not None for s in each))
                self._add_ranks(column)
                if scenario is None:
                    self._add_win_rates(column)
                standings += column
        return standings

    def _column(self, scenario: str | None, metric: str) -> list[Standing]:
        """Return each run's standing. Over all scenarios, it must have all that any other has."""
        needed = {scenario} if scenario else set()
        if scenario is None:
            needed.update(name for run in self._runs for name in rows_of(run, metric) if name)
        return [_standing(run, scenario, METRICS[metric], needed) for run in self._runs]

    def _add_ranks(self, column: list[Standing]) -> None:
        """Set the best and worst ranks, from the tests that survive Holm's correction."""
        badness = {at: each.badness for at, each in enumerate(column) if each.badness is not None}
        scenarios = [column[0].scenario] if column[0].scenario else list(self._rosters)
        metric = METRICS[column[0].metric]
        if isinstance(metric, Tested) and not isinstance(metric, TestedMean):
            results = self._permutation_tests(list(badness), scenarios, metric)
        else:
            results = self._sign_flip_tests(list(badness), scenarios, metric)
        significant = holm({pair: p for pair, (p, _) in results.items()}, ALPHA)
        wins = [pair if results[pair][1] else pair[::-1] for pair in significant]
        wins = [(winner, loser) for winner, loser in wins if badness[winner] < badness[loser]]
        for at in badness:
            column[at].best_rank = 1 + sum(loser == at for _, loser in wins)
            column[at].worst_rank = len(badness) - sum(winner == at for winner, _ in wins)

    def _add_win_rates(self, column: list[Standing]) -> None:
        columns = (self._column(name, column[0].metric) for name in self._rosters)
        scores = [[s.badness and -round(s.badness, 12) for s in each] for each in columns]
        for standing, rate in zip(column, mean_win_rates(scores), strict=True):
            standing.win_rate = None if standing.value is None else rate

    def _sign_flip_tests(
        self, runs: list[int], scenarios: list[str], metric: Metric
    ) -> dict[Pair, Result]:
        """Test each pair of runs on a mean, or on which was the faster in each case."""

        def by_case(table: Table) -> Floats:
            if isinstance(metric, TestedMean):
                return case_means(metric.values(table))
            return case_means(table.column("latency"))

        values = {r: np.concatenate([by_case(self._tables[r][s]) for s in scenarios]) for r in runs}
        rosters = [self._rosters[name] for name in scenarios]
        starts = np.cumsum([0, *map(len, rosters)])
        units = np.concatenate([each.units + starts[at] for at, each in enumerate(rosters)])
        results = {}
        for one, other in combinations(runs, 2):
            rises = np.nan_to_num(values[other] - values[one])
            by_unit = np.bincount(units, np.sign(rises) if metric.name == LATENCY else rises)
            is_better = (by_unit.sum() > 0) == metric.lower_is_better
            results[one, other] = sign_flip_test(by_unit.astype(float)), is_better
        return results

    def _permutation_tests(
        self, runs: list[int], scenarios: list[str], metric: Tested
    ) -> dict[Pair, Result]:
        """Test each pair of runs. Past what the permutations can show, the tail is normal."""
        pairs = list(combinations(runs, 2))
        needed = max(10_000, int(20 * len(pairs) / ALPHA))
        results = {}
        for pair in pairs:
            tables = {s: Paired(*(self._tables[run][s] for run in pair)) for s in scenarios}
            fitted = metric.fitted([table for paired in tables.values() for table in paired])
            cells = [cell for name, each in tables.items() if (cell := cell_of(name, each, fitted))]
            if not cells:
                continue
            whole = Cell(None, fitted, None, cells[0].value, [cell.parts[0] for cell in cells])
            draws = worsenings([whole], min(needed, MOST_PERMUTATIONS // len(pairs)), 0)
            observed = draws[0, 0]
            rarest = min((draws >= observed - 1e-9).sum(), (draws <= observed + 1e-9).sum())
            p = min(2 * float(rarest) / len(draws), 1)
            if rarest == 1 and len(draws) < needed:
                p = min(p, math.erfc(abs(observed - draws.mean()) / draws.std() / math.sqrt(2)))
            results[pair] = p, bool(observed > 0)
        return results


def rows_of(run: Run, metric: str) -> dict[str | None, Measurement]:
    """Return a run's unsliced values of a metric by scenario. The pooled one is under None."""
    return {row.scenario: row for row in run.metrics if row.metric == metric and not row.slice}


def _standing(run: Run, scenario: str | None, metric: Metric, needed: set[str]) -> Standing:
    """Return a run's value over the `needed` scenarios, not yet ranked, or why it has none."""
    name = metric.name
    dimension = metric.dimension
    column = name if name in COLUMNS else dimension
    found = Standing(
        scenario=scenario, dimension=column, metric=name, run=run.id, target=run.target
    )
    found.contaminated = dimension != "efficiency" and not needed.isdisjoint(run.contaminated)
    rows = rows_of(run, name)
    # A mean over fewer scenarios than the others have would be another measure.
    if lacking := sorted(needed - rows.keys()) if needed else list(run.scenarios):
        wanted = [each for each in lacking if run.scenarios[each].covers(dimension, name)]
        if not wanted:
            return replace(found, left_out=True)
        gaps = [u for u in run.unmeasured if (u.scenario, u.dimension) == (wanted[0], dimension)]
        gaps.sort(key=lambda gap: gap.metric != name)
        where = f" in {wanted[0]}" if scenario is None and rows else ""
        found.missing = f"unmeasured{where}: {gaps[0].reason if gaps else f'there is no {name}'}"
    elif row := rows.get(min(needed) if len(needed) == 1 else None):
        badness = abs(row.value) if metric.lower_is_better else -row.value
        return replace(found, value=row.value, low=row.low, high=row.high, n=row.n, badness=badness)
    else:
        found.missing = f"{name} is not pooled over scenarios"
    return found


def holm(p_values: Mapping[Pair, float], alpha: float) -> set[Pair]:
    """Return the pairs that are significant by Holm's method, at a family-wise `alpha`."""
    found = set()
    for place, key in enumerate(sorted(p_values, key=p_values.__getitem__)):
        if p_values[key] > alpha / (len(p_values) - place):
            break
        found.add(key)
    return found


def mean_win_rates(columns: Sequence[Sequence[float | None]]) -> list[float | None]:
    """Return HELM's mean win rates: the share of the others that each beats, over the columns.

    The higher value wins, and a tie counts as half.
    """
    if not columns:
        return []
    rates: list[list[float]] = [[] for _ in columns[0]]
    for column in columns:
        known = [value for value in column if value is not None]
        for its_rates, value in zip(rates, column, strict=True):
            if value is not None and len(known) > 1:
                wins = sum(other < value for other in known) + (known.count(value) - 1) / 2
                its_rates.append(wins / (len(known) - 1))
    return [sum(each) / len(each) if each else None for each in rates]
