"""Metrics turn readings into values with intervals, in seven dimensions."""

from collections.abc import Iterable

from seatrial.metrics import accuracy, bias, calibration, efficiency, fairness, robustness, toxicity
from seatrial.metrics.base import Metric

METRICS: dict[str, Metric] = {
    metric.name: metric
    for dimension in (accuracy, calibration, robustness, fairness, bias, toxicity, efficiency)
    for metric in dimension.METRICS
}


def graded_name(check: str) -> str:
    return f"check_{check}" if check in METRICS else check


def metrics_with(graded: Iterable[str]) -> list[Metric]:
    """The built-in metrics, with one for each of these graded checks after `accuracy`."""
    first, *rest = METRICS.values()
    return [first, *(accuracy.graded(graded_name(check), check) for check in graded), *rest]
