"""Metrics turn readings into values with intervals, in seven dimensions."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from seatrial.metrics import (
    accuracy,
    bias,
    calibration,
    efficiency,
    endings,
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
        endings,
        language,
        judges,
        calibration,
        robustness,
        fairness,
        bias,
        toxicity,
        efficiency,
    )
    for metric in dimension.METRICS
}


# A team's metric may not take a built-in's name, but it outranks one that came after 0.1.0.
_LATER = {"field_accuracy", "ttft_p50", "ttft_p95", *(metric.name for metric in endings.METRICS)}
RESERVED = METRICS.keys() - _LATER


def unit_of(name: str) -> Unit:
    """Return the unit of a metric or a measure. A team's own may state it in its name."""
    declared = METRICS.get(name) or MEASURES.get(name)
    return declared.unit if declared else efficiency.unit_in(name)


def readers_for(cases: Sequence[Case]) -> list[Reader]:
    """Return the readers of the metrics that apply to these cases, and not to all."""
    return [bias.leaning] if any(map(bias.applies_to, cases)) else []


def graded_name(check: str) -> str:
    """Return the name of a graded check's metric."""
    return f"check_{check}" if check in RESERVED else check


def metrics_with(
    graded: Iterable[str], custom: Mapping[str, CustomMetric], own: Iterable[str] = ()
) -> list[Metric]:
    """Return the built-in metrics with graded checks', then custom ones and the target's `own`."""
    checks = [accuracy.graded(graded_name(check), check) for check in graded]
    taken = {*custom, *(metric.name for metric in checks)}
    first, *rest = (metric for name, metric in METRICS.items() if name not in taken)
    added = (
        (TestedMean if each.tested else ReportedMean)(
            name=name,
            dimension=each.dimension,
            cure=f"the target returned no `{name}`"
            if each.is_returned
            else "its function gave no value",
            lower_is_better=each.lower_is_better,
            scale=each.scale,
            values=reading(f"{keys.CUSTOM}:{name}"),
        )
        for name, each in custom.items()
    )
    declared = [name for name, each in custom.items() if each.is_returned]
    returns = efficiency.metrics_of(own, declared, {*taken, *METRICS})
    return [first, *checks, *rest, *added, *returns]


def metric_named(name: str, run: Run) -> Metric:
    """Return a run's metric. Any name that it does not know is a graded check's."""
    known = metrics_with((), run.custom_metrics, run.returned)
    found = (metric for metric in known if metric.name == name)
    other = replace(accuracy.graded(name, name), lower_is_better=name == endings.DEFECT_RATE)
    return next(found, other)
