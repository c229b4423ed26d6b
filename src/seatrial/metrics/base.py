"""The shapes that a metric can have."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np

from seatrial.metrics.table import Table, Vectors, case_means
from seatrial.model.measures import Unit
from seatrial.stats import Flags, Floats, Integers, Interval
from seatrial.stats.intervals import (
    difference_interval,
    mean_interval,
    share_interval,
    standard_error,
)

NO_CHECK = "no case has a check, or `expected`"


class Estimate(NamedTuple):
    """A value with its 95% interval, over `n` cases."""

    value: float
    interval: Interval | None
    n: int
    se: float | None = None
    slice: dict[str, str] | None = None


@dataclass(frozen=True, kw_only=True)
class Metric:
    """A figure that is reported, and open to rules."""

    name: str
    dimension: str
    cure: str | None = None  # why it may be unmeasured; None if it applies only to some scenarios
    needs: str | None = None  # a reading, without which it does not apply and needs no cure
    lower_is_better: bool = False
    scale: Literal["share", "signed", "amount"] = "share"  # from 0 to 1, -1 to 1, or 0 upwards
    unit: Unit = "number"
    pools: bool = True  # over scenarios
    is_quiet: bool = False  # a summary leaves it out while it is zero

    def measure(self, table: Table) -> Iterator[Estimate]:
        """Yield the whole table's estimate, then its slices'. Nothing if it is unmeasured."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class Tested(Metric):
    """A metric that is a function of summed vectors, which is what the gate's test needs."""

    only_above_zero: bool = False  # a rise is harmless until the value itself is clearly positive
    may_be_absent: bool = False  # replies can be too plain to measure it, and that is no fault
    relative_tolerance: float = 0.10  # for an amount
    least_tolerance: float = 0.0  # of an amount, in its unit
    share_tolerance: float = 0.01

    def fitted(self, tables: Sequence[Table]) -> Self:
        """Return the same metric, with vectors no wider than these tables need."""
        return self

    def vectors(self, table: Table) -> Vectors:
        raise NotImplementedError

    def measured(self, table: Table) -> Flags:
        """Return whether each case has a part in it."""
        return self.vectors(table).cases


@dataclass(frozen=True, kw_only=True)
class TestedMean(Tested):
    """A value for each trial, averaged within each case and then over the cases."""

    values: Callable[[Table], Floats]

    def vectors(self, table: Table) -> Vectors:
        return Vectors.of_means(self.values(table))

    def measured(self, table: Table) -> Flags:
        return np.asarray(~np.isnan(self.values(table)).all(axis=1))

    def measure(self, table: Table) -> Iterator[Estimate]:
        return estimate(table, case_means(self.values(table)), self.scale)


@dataclass(frozen=True, kw_only=True)
class ReportedMean(Metric):
    """A mean that is reported but not tested."""

    values: Callable[[Table], Floats]

    def measure(self, table: Table) -> Iterator[Estimate]:
        return estimate(table, case_means(self.values(table)), self.scale)


def estimate(
    table: Table,
    means: Floats,
    scale: str = "share",
    cases: Integers | None = None,
    slice: dict[str, str] | None = None,
) -> Iterator[Estimate]:
    """Yield the mean over the table's cases, or over some of them, if any has a value."""
    chosen = means if cases is None else means[cases]
    if len(known := chosen[~np.isnan(chosen)]):
        found = mean_of(table.roster.independent(means, cases), scale)
        yield found._replace(value=float(known.mean()), n=len(known), slice=slice)


def by_slice(table: Table, means: Floats, column: str, scale: str = "share") -> Iterator[Estimate]:
    """Yield the mean under each value of a column."""
    for label, cases in table.roster.slices(column).items():
        yield from estimate(table, means, scale, cases, {column: label})


def mean_of(values: Floats, scale: str = "share") -> Estimate:
    """Return the mean of independent values, with the interval that suits their scale."""
    interval: Interval | None
    if scale == "share":
        interval = share_interval(values)
    elif scale == "signed":
        interval = difference_interval(values)
    else:
        interval = mean_interval(values)
        if interval and values.min() >= 0:
            interval = max(interval[0], 0.0), interval[1]
    return Estimate(float(values.mean()), interval, len(values), standard_error(values))


def worst_of(estimates: list[Estimate]) -> Estimate:
    """Return the highest of several, whose intervals hold together."""
    low, high = np.max([each.interval or (0, 1) for each in estimates], axis=0).tolist()
    return max(estimates, key=lambda each: each.value)._replace(interval=(low, high), slice=None)


def reading(key: str) -> Callable[[Table], Floats]:
    """Return the `values` of a metric that is one reading as it stands."""
    return lambda table: table.column(key)


def clipped(interval: Interval | None) -> Interval | None:
    return interval and (min(max(interval[0], 0.0), 1.0), min(max(interval[1], 0.0), 1.0))
