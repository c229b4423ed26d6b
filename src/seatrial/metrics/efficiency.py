"""What an answer to an original input takes: seconds, tokens and money."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from seatrial.metrics.base import Estimate, Mean, Metric, reading
from seatrial.metrics.table import Table
from seatrial.stats.intervals import quantile, quantile_interval


@dataclass(frozen=True, kw_only=True)
class Latency(Metric):
    quantile: float

    def measure(self, table: Table) -> Iterator[Estimate]:
        latency = table.column("latency")
        if cases := int((timed := ~np.isnan(latency)).any(axis=1).sum()):
            interval = quantile_interval(latency[timed], self.quantile, cases)
            yield Estimate(quantile(latency[timed], self.quantile), interval, cases)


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
        Mean(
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
    Mean(
        name="steps",
        dimension="efficiency",
        lower_is_better=True,
        scale="amount",
        values=reading("steps"),
    ),
]
