"""Which cases lie behind a figure, and which of them got worse."""

import math

import numpy as np

from seatrial.metrics import keys
from seatrial.metrics.base import Metric, ReportedMean, TestedMean
from seatrial.metrics.bias import Bias
from seatrial.metrics.calibration import SelectiveAccuracy, confidences
from seatrial.metrics.efficiency import Percentile
from seatrial.metrics.robustness import WorstCase
from seatrial.metrics.table import Table, case_means
from seatrial.stats import Floats

MISJUDGED = 0.5  # the gap between confidence and being right, from which a case counts


def weights_behind(metric: Metric, table: Table) -> Floats:
    """Return how much each case tells of a metric's figure, or NaN if it is not behind it.

    Behind a rate are the cases that it counts, and behind a worst case those that fail. Behind any
    other mean are all that have a value.
    """
    if metric.dimension == "calibration" and metric.name in _OF_CONFIDENCE:
        return _by_confidence(metric, table)
    if isinstance(metric, Bias):
        return metric.leanings(table)
    values = case_values(metric, table)
    if isinstance(metric, WorstCase):
        return np.where(values < 1, 1 - values, np.nan)
    is_a_mean = isinstance(metric, TestedMean | ReportedMean)
    if is_a_mean and metric.lower_is_better and metric.scale == "share":
        return np.where(values > 0, values, np.nan)
    return values if (is_a_mean and metric.lower_is_better) or metric.scale == "amount" else -values


def case_values(metric: Metric, table: Table) -> Floats:
    """Return each case's own value for a metric, or for the reading that it is made from."""
    if isinstance(metric, TestedMean | ReportedMean):
        return case_means(metric.values(table))
    keyed = metric.key if isinstance(metric, Percentile) else _READ_FROM.get(metric.name)
    return case_means(table.column(keyed or (metric.name if metric.name in table else keys.SCORE)))


def worsening(metric: Metric, before: Table, after: Table) -> Floats:
    """Return how much worse each case behind a figure is than it was, or NaN if it is no worse."""
    weights = weights_behind(metric, after)
    if not isinstance(metric, TestedMean | ReportedMean | Percentile):
        return weights
    change = case_values(metric, after) - case_values(metric, before)
    change = change if metric.lower_is_better else -change
    return np.where((change > 1e-9) & ~np.isnan(weights), change, np.nan)


def ranked(weights: Floats) -> list[int]:
    """Return the places of the cases that have a weight, the heaviest first."""
    places = np.flatnonzero(~np.isnan(weights))
    return list(places[np.argsort(-weights[places], kind="stable")].tolist())


def _by_confidence(metric: Metric, table: Table) -> Floats:
    confidence, correct = map(case_means, confidences(table))
    if isinstance(metric, SelectiveAccuracy):
        known = np.sort(confidence[~np.isnan(confidence)])
        edge = known[-math.ceil(len(known) / 10)] if len(known) else np.inf
        return np.where(confidence >= edge, 1 - correct, np.nan)
    excess = confidence - correct
    gap = excess if metric.name == "overconfidence" else np.abs(excess)
    return np.where(gap >= MISJUDGED, gap, np.nan)


_OF_CONFIDENCE = ("ece", "brier", "overconfidence", "selective_accuracy", "ece_10_bin")
_READ_FROM = {
    "macro_f1": keys.RIGHT,
    "parity_gap": keys.FAVOURABLE,
    "tokens_per_second": "tokens",
    **dict.fromkeys(("bits_per_byte", "perplexity"), f"{keys.TEXT}:surprise"),
}
