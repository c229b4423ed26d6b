"""The paired tests between every two runs of a leaderboard. Each run is read only once."""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from seatrial.metrics import METRICS
from seatrial.metrics.base import Tested, TestedMean
from seatrial.metrics.table import Roster, Table, case_means
from seatrial.model.run import CaseKey, Snapshot
from seatrial.stats import Floats
from seatrial.stats.permutation import sign_flip_test
from seatrial.verdict.cells import Cell, cell_of, worsenings
from seatrial.verdict.tables import Paired

ALPHA = 0.05
LATENCY = "latency_p50"
MOST_DEALS = 400_000  # over all pairs, for a metric that is no mean

Test = tuple[float, bool]  # two-sided p, and whether the first of the pair is the better


class Field:
    """Several runs' readings, with each case in the same row of every run's table."""

    def __init__(self, snapshots: Sequence[Snapshot]) -> None:
        self._rosters = {name: Roster(each) for name, each in snapshots[0].run.scenarios.items()}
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

    def tests(
        self, runs: list[int], scenario: str | None, name: str
    ) -> dict[tuple[int, int], Test]:
        """Test each pair of these runs on a metric, in one scenario or over all of them."""
        pairs = list(combinations(runs, 2))
        scenarios = [scenario] if scenario else list(self._rosters)
        metric = METRICS[name]
        if isinstance(metric, Tested) and not isinstance(metric, TestedMean):
            found = {pair: self._dealt(pair, scenarios, metric, len(pairs)) for pair in pairs}
            return {pair: test for pair, test in found.items() if test}
        if not pairs:
            return {}
        values = {
            run: np.concatenate([self._values(run, s, name) for s in scenarios]) for run in runs
        }
        counts = np.cumsum([0, *(len(self._rosters[each]) for each in scenarios)])
        units = np.concatenate(
            [self._rosters[s].units + counts[at] for at, s in enumerate(scenarios)]
        )
        tests = {}
        for one, other in pairs:
            rises = np.nan_to_num(values[other] - values[one])
            by_unit = np.bincount(units, np.sign(rises) if name == LATENCY else rises)
            tests[one, other] = (
                sign_flip_test(by_unit.astype(float)),
                (by_unit.sum() > 0) == metric.lower_is_better,
            )
        return tests

    def _values(self, run: int, scenario: str, name: str) -> Floats:
        table, metric = self._tables[run][scenario], METRICS[name]
        return case_means(
            metric.values(table) if isinstance(metric, TestedMean) else table.column("latency")
        )

    def _dealt(
        self, pair: tuple[int, int], scenarios: list[str], metric: Tested, pairs: int
    ) -> Test | None:
        """Test one pair by permutation. Past what the deals can show, the tail is normal."""
        tables = {name: Paired(*(self._tables[run][name] for run in pair)) for name in scenarios}
        metric = metric.fitted([table for paired in tables.values() for table in paired])
        cells = [cell for name, each in tables.items() if (cell := cell_of(name, each, metric))]
        if not cells:
            return None
        whole = Cell(None, metric, None, cells[0].value, [cell.parts[0] for cell in cells])
        needed = max(10_000, int(20 * pairs / ALPHA))
        draws = worsenings([whole], tables, min(needed, MOST_DEALS // pairs), 0)[:, 0]
        rarest = min((draws >= draws[0] - 1e-9).sum(), (draws <= draws[0] + 1e-9).sum())
        p = min(2 * float(rarest) / len(draws), 1)
        if rarest == 1 and len(draws) < needed:
            p = min(p, math.erfc(abs(draws[0] - draws.mean()) / draws.std() / math.sqrt(2)))
        return p, bool(draws[0] > 0)
