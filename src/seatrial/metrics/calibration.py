"""Whether the target knows when it is right."""

from collections.abc import Iterator

import numpy as np

from seatrial.metrics import keys
from seatrial.metrics.base import Estimate, Metric, TestedMean
from seatrial.metrics.table import MAX_BLOCKS, Table, Vectors, case_means
from seatrial.model.trial import PASS_MARK
from seatrial.stats import Flags, Floats, Integers, scores
from seatrial.stats.intervals import wilson

CURE = (
    "no confidence came with the answers. Return `confidence`, ask a model for "
    '"Confidence: 80%", or set `repeats: 3`'
)


def confidences(table: Table) -> tuple[Floats, Floats]:
    """Return each trial's confidence, and whether it passed."""
    given = table.column(keys.CONFIDENCE)
    confidence = np.where(np.isnan(given), table.column(keys.AGREEMENT), given)
    return confidence, np.where(np.isnan(confidence), np.nan, table.column(keys.SCORE) >= PASS_MARK)


def _cases(table: Table) -> tuple[Floats, Floats]:
    confidence, correct = map(case_means, confidences(table))
    return confidence[~np.isnan(confidence)], correct[~np.isnan(confidence)]


def _excess(table: Table) -> Floats:
    confidence, correct = confidences(table)
    return confidence - correct


def _known(table: Table) -> Flags:
    return np.asarray(~np.isnan(case_means(confidences(table)[0])))


def _units_a_case(table: Table) -> float:
    """Return how much of an independent unit a case is, which is under 1 in clusters."""
    known = _known(table)
    return table.roster.count_units(known) / max(int(known.sum()), 1)


def _binned(table: Table, bins: Integers) -> Floats:
    """Return, for each block and bin: its cases, their errors, and the errors' squares."""
    confidence, correct = _cases(table)
    _, units = np.unique(table.roster.units[_known(table)], return_inverse=True)
    first, error = 3 * bins[:, None], (correct - confidence)[:, None]
    entries = [(first, 1.0), (first + 1, error), (first + 2, error**2)]
    vectors = Vectors.of(np.ones_like(error, bool), entries, 3 * scores.BINS, np.asarray)
    return vectors.means(units % MAX_BLOCKS, vectors.cases)


class DebiasedEce(Metric):
    """The calibration error, less what noise alone would give."""

    def measure(self, table: Table) -> Iterator[Estimate]:
        confidence, _ = _cases(table)
        bins = scores.equal_width_bins(confidence)
        if np.bincount(bins, minlength=1).max() > 1:  # the estimator needs a bin of two cases
            yield Estimate(*scores.debiased_error(_binned(table, bins)), len(bins))


class EqualMassEce(Metric):
    """HELM's expected calibration error, over ten bins of equal size."""

    def measure(self, table: Table) -> Iterator[Estimate]:
        confidence, _ = _cases(table)
        if len(confidence):
            bins = scores.equal_mass_bins(confidence)
            yield Estimate(*scores.plain_error(_binned(table, bins)), len(bins))


class SelectiveAccuracy(Metric):
    """Accuracy on the most confident tenth of the cases."""

    def measure(self, table: Table) -> Iterator[Estimate]:
        confidence, correct = _cases(table)
        if len(confidence):
            value, n = scores.most_confident(confidence, correct)
            yield Estimate(value, wilson(value, n * _units_a_case(table)), n)


def reliability(table: Table) -> list[dict[str, float]]:
    """Return the points of the reliability curve."""
    confidence, correct = _cases(table)
    bins = scores.equal_width_bins(confidence)
    worth = _units_a_case(table) if len(bins) else 1
    points = []
    for each in sorted(set(bins.tolist())):
        inside = bins == each
        accuracy, n = float(correct[inside].mean()), int(inside.sum())
        low, high = wilson(accuracy, n * worth)
        mean = float(confidence[inside].mean())
        points.append({"confidence": mean, "accuracy": accuracy, "low": low, "high": high, "n": n})
    return points


METRICS = [
    DebiasedEce(name="ece", dimension="calibration", cure=CURE, lower_is_better=True),
    TestedMean(
        name="brier",
        dimension="calibration",
        cure=CURE,
        lower_is_better=True,
        values=lambda table: _excess(table) ** 2,
    ),
    TestedMean(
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
