"""The robustness metrics: whether answers stay right under changes that should not matter."""

from collections.abc import Iterator
from functools import partial, reduce

import numpy as np

from seatrial.metrics import keys
from seatrial.metrics.base import Estimate, Metric, ReportedMean, TestedMean, estimate, reading
from seatrial.metrics.keys import UNKNOWN_WORST
from seatrial.metrics.table import Table, case_means
from seatrial.stats import Floats


class WorstCase(TestedMean):
    """Each case's lowest score over its original and its variants, within one repeat."""

    def measure(self, table: Table) -> Iterator[Estimate]:
        yield from super().measure(table)
        for name in table.family(self.dimension):  # on just the cases that it changed
            worst = np.minimum(table.column(keys.SCORE), table.column(f"{self.dimension}:{name}"))
            yield from estimate(table, case_means(worst), slice={"perturbation": name})


def worst_scores(table: Table, dimension: str) -> Floats:
    """Return each repeat's lowest score over the original and its variants in one dimension."""
    score = table.column(keys.SCORE)
    variants = [table.column(f"{dimension}:{name}") for name in table.family(dimension)]
    is_unknown = np.isnan(score) | (table.column(UNKNOWN_WORST[dimension]) == 1) | (not variants)
    return np.where(is_unknown, np.nan, reduce(np.fmin, variants, score))


def worst_case(name: str, dimension: str, cure: str) -> WorstCase:
    """Make the worst-case accuracy over the variants of one dimension."""
    values = partial(worst_scores, dimension=dimension)
    return WorstCase(name=name, dimension=dimension, cure=cure, values=values)


METRICS: list[Metric] = [
    worst_case("robust_accuracy", "robustness", "no variant was sent. Add `mixed` to `perturb`"),
    # Not tested: a target that used to be wrong both ways, and now only one way, flips more.
    ReportedMean(
        name="flip_rate", dimension="robustness", lower_is_better=True, values=reading(keys.FLIPPED)
    ),
]
