"""What an answer to an original input takes: seconds, tokens, money, memory and energy."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from seatrial.metrics.base import Estimate, Metric, TestedMean, estimate, reading
from seatrial.metrics.table import Table, case_means
from seatrial.stats.intervals import quantile, quantile_interval


@dataclass(frozen=True, kw_only=True)
class Latency(Metric):
    quantile: float

    def measure(self, table: Table) -> Iterator[Estimate]:
        latency = table.column("latency")
        if cases := int((timed := ~np.isnan(latency)).any(axis=1).sum()):
            interval = quantile_interval(latency[timed], self.quantile, cases)
            yield Estimate(quantile(latency[timed], self.quantile), interval, cases)


class Highest(Metric):
    """One figure for the whole run, which has no interval."""

    def measure(self, table: Table) -> Iterator[Estimate]:
        values = table.column(self.name)
        if cases := int((~np.isnan(values)).any(axis=1).sum()):
            yield Estimate(float(np.nanmax(values)), None, cases)


class Speed(Metric):
    """Of a local model. A batch's cases share its time, so they give no interval."""

    def measure(self, table: Table) -> Iterator[Estimate]:
        local = ~np.isnan(table.column("parameters") + table.column("tokens"))
        if seconds := float(table.column("latency")[local].sum()):
            tokens = float(table.column("tokens")[local].sum())
            yield Estimate(tokens / seconds, None, int(local.any(axis=1).sum()))


class Energy(Metric):
    def measure(self, table: Table) -> Iterator[Estimate]:
        for each in estimate(case_means(table.column("energy")), scale="amount"):
            yield each._replace(interval=None, se=None)


METRICS = [
    *(
        Latency(
            name=f"latency_p{percent}",
            dimension="efficiency",
            cure="no call was timed",
            lower_is_better=True,
            scale="amount",
            quantile=percent / 100,
        )
        for percent in (50, 95)
    ),
    *(
        TestedMean(
            name=name,
            dimension="efficiency",
            cure=f"the target does not report it. A function can return {keys}",
            lower_is_better=True,
            scale="amount",
            values=reading(name),
        )
        for name, keys in (
            ("tokens", "`input_tokens` and `output_tokens`"),
            ("cost", "`cost`, or set `price`"),
        )
    ),
    TestedMean(
        name="steps",
        dimension="efficiency",
        lower_is_better=True,
        scale="amount",
        values=reading("steps"),
    ),
    Speed(name="tokens_per_second", dimension="efficiency", scale="amount"),
    *(
        Highest(name=name, dimension="efficiency", lower_is_better=True, scale="amount")
        for name in ("parameters", "peak_memory")
    ),
    Energy(
        name="energy",
        dimension="efficiency",
        cure="this machine has no RAPL or NVML counter to read. Set `watts` for an estimate",
        needs="parameters",
        lower_is_better=True,
        scale="amount",
    ),
]
