"""Metrics turn readings into values with intervals, in seven dimensions."""

from collections.abc import Iterable, Mapping, Sequence

from seatrial.metrics import (
    accuracy,
    bbq,
    bias,
    calibration,
    efficiency,
    fairness,
    judges,
    keys,
    language,
    robustness,
    toxicity,
)
from seatrial.metrics.base import Metric, ReportedMean, TestedMean, reading
from seatrial.metrics.readings import Reader
from seatrial.model.measures import MEASURES, Unit
from seatrial.model.run import CustomMetric, Run
from seatrial.model.suite import Case

METRICS: dict[str, Metric] = {
    metric.name: metric
    for dimension in (
        accuracy,
        language,
        judges,
        calibration,
        robustness,
        fairness,
        bias,
        bbq,
        toxicity,
        efficiency,
    )
    for metric in dimension.METRICS
}


def unit_of(name: str) -> Unit:
    """Return the unit of a metric or a measure. That of a team's own metric is not known."""
    declared = METRICS.get(name) or MEASURES.get(name)
    return declared.unit if declared else "number"


def readers_for(cases: Sequence[Case]) -> list[Reader]:
    """Return the readers of the metrics that apply to these cases, and not to all."""
    return [bbq.leaning] if any(map(bbq.applies_to, cases)) else []


def graded_name(check: str) -> str:
    return f"check_{check}" if check in METRICS else check


def metrics_with(graded: Iterable[str], custom: Mapping[str, CustomMetric]) -> list[Metric]:
    """The built-in metrics, with those of graded checks after `accuracy`, and custom ones last."""
    first, *rest = METRICS.values()
    added = (
        (TestedMean if each.tested else ReportedMean)(
            name=name,
            dimension=each.dimension,
            cure="its function gave no value",
            lower_is_better=each.lower_is_better,
            scale=each.scale,
            values=reading(f"{keys.CUSTOM}:{name}"),
        )
        for name, each in custom.items()
    )
    return [first, *(accuracy.graded(graded_name(check), check) for check in graded), *rest, *added]


def metric_named(name: str, run: Run) -> Metric:
    """Any name that is neither built in nor custom is a graded check's."""
    found = (metric for metric in metrics_with((), run.custom_metrics) if metric.name == name)
    return next(found, accuracy.graded(name, name))
