"""What an answer takes, in time, tokens, money and energy, and an application's own metrics."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from seatrial.metrics import keys
from seatrial.metrics.base import Estimate, Metric, ReportedMean, TestedMean, reading
from seatrial.metrics.table import Table
from seatrial.model.measures import MEASURES, Measure, Unit
from seatrial.stats.intervals import quantile, quantile_interval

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
MOST_RETURNED = 100
_TIME = re.compile(
    r"(?i)(?:^|[_. -])(?:(?P<seconds>s|secs?|seconds)|(?P<ms>ms|millis|milliseconds)"
    r"|time|latency|duration|elapsed)(?:_p50|_p95)?$"
)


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


def key_of(name: str) -> str:
    """Return the key of a returned metric's reading. Its name tells whether it is a time."""
    return f"{keys.TIMED if _TIME.search(name) else keys.RETURNED}:{name}"


def is_a_time(metric: str) -> bool:
    """Whether a metric, built in or returned, differs from one machine and moment to the next."""
    name = metric.removesuffix("_p50").removesuffix("_p95")
    is_built_in = name in MEASURES and MEASURES[name].varies_by_machine
    return is_built_in or name == "tokens_per_second" or bool(_TIME.search(name))


def unit_in(name: str) -> Unit:
    """Return the unit that a metric's name states."""
    stated = (match := _TIME.search(name)) and match.lastgroup
    return "number" if not stated else "seconds" if stated == "seconds" else "count"


def returned_in(table: Table) -> list[str]:
    """Return the names of the metrics that came with a table's replies."""
    return sorted({*table.family(keys.RETURNED), *table.family(keys.TIMED)})[:MOST_RETURNED]


def metrics_of(
    names: Iterable[str], declared: Collection[str], taken: Collection[str]
) -> Iterator[Metric]:
    """Yield the mean of each that is not `declared`, and the percentiles of each time.

    One whose name is `taken` by another metric is called returned_NAME.
    """
    for name in names:
        key = key_of(name)
        is_timed = key.startswith(keys.TIMED)
        own = list(percentiles(name, key, unit_in(name))) if is_timed else []
        if name not in declared:
            mean = ReportedMean(
                name=name,
                dimension="efficiency",
                scale="amount",
                unit=unit_in(name),
                lower_is_better=is_timed,
                values=reading(key),
            )
            own.insert(0, mean)
        for each in own:
            yield replace(each, name=f"returned_{each.name}") if each.name in taken else each
