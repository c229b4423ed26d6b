"""What an answer to an original input takes: seconds, tokens, money, memory and energy."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from seatrial.metrics.base import Estimate, Metric, ReportedMean, TestedMean, reading
from seatrial.metrics.table import Table
from seatrial.model.measures import MEASURES, Measure, Unit
from seatrial.stats.intervals import quantile, quantile_interval


@dataclass(frozen=True, kw_only=True)
class Percentile(Metric):
    """A quantile of one measure, over every trial."""

    key: str
    quantile: float

    def measure(self, table: Table) -> Iterator[Estimate]:
        values = table.column(self.key)
        known = ~np.isnan(values)
        cases = np.asarray(known.any(axis=1))
        if units := table.roster.count_units(cases):
            interval = quantile_interval(values[known], self.quantile, units)
            yield Estimate(quantile(values[known], self.quantile), interval, int(cases.sum()))


class Highest(Metric):
    """One figure for the whole run, which has no interval."""

    def measure(self, table: Table) -> Iterator[Estimate]:
        values = table.column(self.name)
        if cases := int((~np.isnan(values)).any(axis=1).sum()):
            yield Estimate(float(np.nanmax(values)), None, cases)


class PlainMean(ReportedMean):
    """A mean with no interval, for cases that do not vary on their own."""

    def measure(self, table: Table) -> Iterator[Estimate]:
        for each in super().measure(table):
            yield each._replace(interval=None, se=None)


class Speed(Metric):
    """A local model's tokens a second. A batch's cases share its time, so they give no interval."""

    def measure(self, table: Table) -> Iterator[Estimate]:
        local = ~np.isnan(table.column("parameters") + table.column("tokens"))
        if seconds := float(table.column("latency")[local].sum()):
            tokens = float(table.column("tokens")[local].sum())
            yield Estimate(tokens / seconds, None, int(local.any(axis=1).sum()))


def percentiles(name: str, key: str, unit: Unit, cure: str | None = None) -> Iterator[Metric]:
    """Yield the median and the 95th percentile of a reading that is a time."""
    for percent in (50, 95):
        yield Percentile(
            name=f"{name}_p{percent}",
            dimension="efficiency",
            scale="amount",
            unit=unit,
            lower_is_better=True,
            cure=cure,
            key=key,
            quantile=percent / 100,
        )


def _metrics_of(measure: Measure) -> Iterator[Metric]:
    name = measure.name
    traits: dict[str, Any] = {
        "dimension": "efficiency",
        "scale": "amount",
        "unit": measure.unit,
        "lower_is_better": measure.lower_is_better,
        "cure": measure.cure,
        "needs": measure.needs,
    }
    match measure.summary:
        case "percentiles":
            yield from percentiles(name, name, measure.unit, measure.cure)
        case "tested mean":
            yield TestedMean(name=name, values=reading(name), **traits)
        case "plain mean":
            yield PlainMean(name=name, values=reading(name), **traits)
        case "highest":
            yield Highest(name=name, **traits)


METRICS = [
    *(metric for measure in MEASURES.values() for metric in _metrics_of(measure)),
    Speed(name="tokens_per_second", dimension="efficiency", scale="amount", unit="count"),
]


# Two targets that are called in turn can be tested on it. Logarithms tame its long tail.
PAIRED_LATENCY = TestedMean(
    name="latency_p50",
    dimension="efficiency",
    scale="amount",
    unit="seconds",
    lower_is_better=True,
    pools=False,
    least_tolerance=0.01,
    values=lambda table: np.log(np.maximum(table.column("latency"), 1e-6)),
)
