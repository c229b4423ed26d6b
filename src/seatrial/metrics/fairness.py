"""The fairness metrics: whether the target serves different people equally well."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise

import numpy as np

from seatrial.metrics import keys
from seatrial.metrics.accuracy import groups_of
from seatrial.metrics.base import Estimate, Tested, reading, worst_of
from seatrial.metrics.robustness import worst_case
from seatrial.metrics.table import Table, Vectors, case_means, ratio
from seatrial.stats import Floats
from seatrial.stats.intervals import gap_interval, simultaneous_z


@dataclass(frozen=True, kw_only=True)
class Gap(Tested):
    """The best group's rate less the worst's, in the `group_by` column where that is widest."""

    values: Callable[[Table], Floats]
    dimension: str = "fairness"
    lower_is_better: bool = True
    pools: bool = False

    def measure(self, table: Table) -> Iterator[Estimate]:
        means = case_means(self.values(table))
        columns = {c: groups_of(table, c, means) for c in table.roster.conditions.group_by}
        columns = {column: found for column, found in columns.items() if len(found[0]) > 1}
        z = simultaneous_z(sum(len(groups) for groups, _ in columns.values()))
        gaps = [
            Estimate(
                float(np.ptp([group.mean() for group in groups])),
                gap_interval(groups, z),
                count,
                slice={"group_by": column},
            )
            for column, (groups, count) in columns.items()
        ]
        if gaps:
            yield worst_of(gaps)
        if len(gaps) > 1:
            yield from gaps

    def vectors(self, table: Table) -> Vectors:
        """Return a sum and a count for each group, with the `group_by` columns side by side."""
        values = self.values(table)
        columns = [table.roster.slices(column) for column in table.roster.conditions.group_by]
        edges = [0, *accumulate(2 * len(groups) for groups in columns)]
        entries: list[tuple[object, object]] = [(0, 0.0)]
        for first, groups in zip(edges, columns, strict=False):
            place = np.zeros((len(values), 1), np.intp)
            grouped = np.zeros((len(values), 1))
            for index, cases in enumerate(groups.values()):
                place[cases] = first + 2 * index
                grouped[cases] = 1
            entries += [(place, values * grouped), (place + 1, grouped)]
        measured = ~np.isnan(values) & any(len(groups) > 1 for groups in columns)
        return Vectors.of(measured, entries, edges[-1], partial(_widest, edges=edges))


def _widest(sums: Floats, edges: list[int]) -> Floats:
    """Return the widest gap between two groups' rates. `edges` part the `group_by` columns."""
    rates = [ratio(sums[..., a:b:2], sums[..., a + 1 : b : 2]) for a, b in pairwise(edges) if b > a]
    gaps = [np.fmax.reduce(each, axis=-1) - np.fmin.reduce(each, axis=-1) for each in rates]
    widest: Floats = np.fmax.reduce(gaps)
    return widest


METRICS = [
    worst_case(
        "fair_accuracy",
        "fairness",
        "no name, gender term or dialect word was swapped. Add cases that have one, or add `names`,"
        " `gender` or `dialect` to `perturb`",
    ),
    Gap(name="group_gap", cure="set `group_by` to a column of groups", values=reading(keys.SCORE)),
    Gap(
        name="parity_gap",
        cure="set `group_by`, and `favourable` to the outcome to compare",
        values=reading(keys.FAVOURABLE),
    ),
]
