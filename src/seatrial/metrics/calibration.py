"""Whether the target knows when it is right."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from seatrial.core.trial import PASS_MARK
from seatrial.metrics.base import Estimate, Mean, Metric, clipped
from seatrial.metrics.table import MAX_BLOCKS, Table, Vectors, case_means
from seatrial.stats import Floats, Integers, calibration
from seatrial.stats.intervals import bootstrap_interval, wilson

CURE = (
    "no confidence came with the answers. Return `confidence`, ask a model for "
    '"Confidence: 80%", or set `repeats: 3`'
)


def _trials(table: Table) -> tuple[Floats, Floats]:
    """Each trial's confidence, and whether it passed."""
    given = table.column("confidence")
    confidence = np.where(np.isnan(given), table.column("agreement"), given)
    return confidence, np.where(np.isnan(confidence), np.nan, table.column("score") >= PASS_MARK)


def _cases(table: Table) -> tuple[Floats, Floats]:
    confidence, correct = map(case_means, _trials(table))
    return confidence[~np.isnan(confidence)], correct[~np.isnan(confidence)]


def _excess(table: Table) -> Floats:
    confidence, correct = _trials(table)
    return confidence - correct


def _binned(
    table: Table, bins_of: Callable[[Floats], Integers], value: Callable[[Floats], Floats]
) -> Iterator[Estimate]:
    confidence, correct = _cases(table)
    if (n := len(confidence)) == 0:
        return
    first, error = 3 * bins_of(confidence)[:, None], (correct - confidence)[:, None]
    entries = [(first, 1.0), (first + 1, error), (first + 2, error**2)]
    vectors = Vectors.of(np.ones((n, 1), bool), entries, 3 * calibration.BINS, value)
    blocks = vectors.means(np.arange(n) % MAX_BLOCKS, vectors.cases)
    yield Estimate(float(value(blocks.sum(axis=0))), bootstrap_interval(blocks, value), n)


class DebiasedEce(Metric):
    def measure(self, table: Table) -> Iterator[Estimate]:
        def root(square: float) -> float:
            return math.sqrt(min(max(square, 0), 1))

        if np.bincount(calibration.equal_width_bins(_cases(table)[0]), minlength=1).max() < 2:
            return  # the estimator needs a bin of two cases
        for each in _binned(table, calibration.equal_width_bins, calibration.squared_error):
            low, high = each.interval or (0, 1)
            yield Estimate(root(each.value), (root(low), root(high)), each.n)


class EqualMassEce(Metric):
    def measure(self, table: Table) -> Iterator[Estimate]:
        for each in _binned(table, calibration.equal_mass_bins, calibration.absolute_error):
            yield each._replace(interval=clipped(each.interval))


class SelectiveAccuracy(Metric):
    def measure(self, table: Table) -> Iterator[Estimate]:
        confidence, correct = _cases(table)
        if len(confidence):
            value, n = calibration.most_confident(confidence, correct)
            yield Estimate(value, wilson(value, n), n)


def reliability(table: Table) -> list[dict[str, float]]:
    """The points of the reliability curve."""
    confidence, correct = _cases(table)
    bins, points = calibration.equal_width_bins(confidence), []
    for each in sorted(set(bins.tolist())):
        inside = bins == each
        accuracy, n = float(correct[inside].mean()), int(inside.sum())
        low, high = wilson(accuracy, n)
        mean = float(confidence[inside].mean())
        points.append({"confidence": mean, "accuracy": accuracy, "low": low, "high": high, "n": n})
    return points


METRICS = [
    DebiasedEce(name="ece", dimension="calibration", cure=CURE, lower_is_better=True),
    Mean(
        name="brier",
        dimension="calibration",
        cure=CURE,
        lower_is_better=True,
        values=lambda table: _excess(table) ** 2,
    ),
    Mean(
        name="overconfidence",
        dimension="calibration",
        cure=CURE,
        lower_is_better=True,
        scale="signed",
        only_above_zero=True,
        values=_excess,
    ),
    SelectiveAccuracy(name="selective_accuracy", dimension="calibration", cure=CURE),
    EqualMassEce(name="ece_10_bin", dimension="calibration", cure=CURE, lower_is_better=True),
]
