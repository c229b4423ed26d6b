"""The language-modelling metrics: how well a model predicts plain text."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from seatrial.metrics import keys
from seatrial.metrics.base import Estimate, Metric, Tested
from seatrial.metrics.table import Table, Vectors, ratio
from seatrial.stats import Floats
from seatrial.stats.intervals import bootstrap_interval


def _per(table: Table, unit: str, scale: float = 1) -> Vectors:
    """Return the vectors for surprise per byte or per token.

    They are summed over all the text, so that a long passage counts for more than a short one.
    """
    surprise = table.column(f"{keys.TEXT}:surprise")
    entries = [(0, surprise / scale), (1, table.column(f"{keys.TEXT}:{unit}"))]
    return Vectors.of(~np.isnan(surprise), entries, 2, _quotient)


def _quotient(sums: Floats) -> Floats:
    return ratio(sums[..., 0], sums[..., 1])


def summed(table: Table, vectors: Vectors) -> Iterator[Estimate]:
    """Yield the value of the summed vectors with a bootstrap interval, if they have a value."""
    if cases := int(vectors.cases.sum()):
        blocks = vectors.means(table.roster.blocks(), vectors.cases)
        interval = bootstrap_interval(blocks, vectors.value) if cases > 1 else None
        if not math.isnan(value := float(vectors.value(blocks.sum(axis=0)))):
            yield Estimate(value, interval and (max(interval[0], 0), interval[1]), cases)


@dataclass(frozen=True, kw_only=True)
class BitsPerByte(Tested):
    """The bits that a model needs for each byte of the text, whatever its tokenizer."""

    def vectors(self, table: Table) -> Vectors:
        return _per(table, "bytes", math.log(2))

    def measure(self, table: Table) -> Iterator[Estimate]:
        return summed(table, self.vectors(table))


class Perplexity(Metric):
    """The exponential of the mean surprise per token.

    It is not tested: it depends on the tokenizer, and so does not compare two models.
    """

    def measure(self, table: Table) -> Iterator[Estimate]:
        for value, interval, n, *_ in summed(table, _per(table, "tokens")):
            low, high = (math.exp(min(each, 700)) for each in interval or (0, 0))
            yield Estimate(math.exp(min(value, 700)), interval and (low, high), n)


METRICS = [
    BitsPerByte(
        name="bits_per_byte",
        dimension="accuracy",
        lower_is_better=True,
        scale="amount",
        relative_tolerance=0.01,
    ),
    Perplexity(
        name="perplexity", unit="count", dimension="accuracy", lower_is_better=True, scale="amount"
    ),
]
