"""The shapes that a metric can have."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np

from seatrial.metrics.table import Table, Vectors, case_means, ratio
from seatrial.model.measures import Unit
from seatrial.stats import Floats, Interval
from seatrial.stats.intervals import (
    difference_interval,
    mean_interval,
    share_interval,
    standard_error,
)

NO_CHECK = "no case has a check. Add `expected` or `checks`"


class Estimate(NamedTuple):
    value: float
    interval: Interval | None
    n: int
    se: float | None = None
    slice: dict[str, str] | None = None


@dataclass(frozen=True, kw_only=True)
class Metric:
    """Reported, and open to rules."""

    name: str
    dimension: str
    cure: str | None = None  # why it may be unmeasured; None if it applies only to some scenarios
    needs: str | None = None  # a reading, without which it does not apply and needs no cure
    lower_is_better: bool = False
    scale: Literal["share", "signed", "amount"] = "share"  # from 0 to 1, -1 to 1, or 0 upwards
    unit: Unit = "number"
    pools: bool = True  # over scenarios

    def measure(self, table: Table) -> Iterator[Estimate]:
        """The whole table's estimate, then those of its slices. Nothing if it is unmeasured."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class Tested(Metric):
    """A function of summed vectors, which is what the gate's test needs."""

    only_above_zero: bool = False  # a rise is harmless until the value itself is clearly positive
    may_be_absent: bool = False  # replies can be too plain to measure it, and that is no fault
    relative_tolerance: float = 0.10  # for an amount

    def fitted(self, tables: Sequence[Table]) -> Self:
        """The same metric, with vectors no wider than these tables need."""
        return self

    def vectors(self, table: Table) -> Vectors:
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class TestedMean(Tested):
    """A value for each trial, averaged within each case and then over the cases."""

    values: Callable[[Table], Floats]

    def vectors(self, table: Table) -> Vectors:
        values = self.values(table)
        return Vectors.of(~np.isnan(values), [(0, values), (1, 1.0)], 2, _mean)

    def measure(self, table: Table) -> Iterator[Estimate]:
        return estimate(case_means(self.values(table)), scale=self.scale)


@dataclass(frozen=True, kw_only=True)
class ReportedMean(Metric):
    """A mean that is reported but not tested."""

    values: Callable[[Table], Floats]

    def measure(self, table: Table) -> Iterator[Estimate]:
        return estimate(case_means(self.values(table)), scale=self.scale)


def estimate(
    means: Floats, slice: dict[str, str] | None = None, scale: str = "share"
) -> Iterator[Estimate]:
    """The mean over the cases that have a value, if any does."""
    if not len(means := means[~np.isnan(means)]):
        return
    if scale == "amount":
        interval = mean_interval(means)
        interval = interval and (max(interval[0], 0.0), interval[1])
    else:
        interval = share_interval(means) if scale == "share" else difference_interval(means)
    yield Estimate(float(means.mean()), interval, len(means), standard_error(means), slice)


def worst_of(estimates: list[Estimate]) -> Estimate:
    """The highest of several, whose intervals hold together."""
    low, high = np.max([each.interval or (0, 1) for each in estimates], axis=0).tolist()
    return max(estimates, key=lambda each: each.value)._replace(interval=(low, high), slice=None)


def _mean(sums: Floats) -> Floats:
    return ratio(sums[..., 0], sums[..., 1])


def reading(key: str) -> Callable[[Table], Floats]:
    return lambda table: table.column(key)


def clipped(interval: Interval | None) -> Interval | None:
    return interval and (min(max(interval[0], 0.0), 1.0), min(max(interval[1], 0.0), 1.0))
