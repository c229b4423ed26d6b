"""Checks, before any call, that each of the gate's rules could apply to something."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from seatrial.errors import InputError, located
from seatrial.metrics import METRICS
from seatrial.metrics.accuracy import FIELD_ACCURACY, Recall
from seatrial.metrics.base import Metric, ReportedMean, Tested, TestedMean
from seatrial.metrics.bbq import Lean
from seatrial.metrics.efficiency import PAIRED_LATENCY
from seatrial.model.suite import Rule
from seatrial.plan.scenarios import ScenarioPlan
from seatrial.settings.build import fold_key
from seatrial.util.wording import nearest, suggest

_OWN_SLICES = ("perturbation", "axis", "judge", "group_by")


def is_known(rule: Rule, scenarios: Mapping[str, ScenarioPlan]) -> bool:
    """Refuse a rule that cannot hold, and tell whether the suite alone has its metric."""
    with located(rule.where):
        if rule.scenario is not None and rule.scenario not in scenarios:
            cure = suggest(rule.scenario, scenarios)
            raise InputError(f"this rule matches nothing: no scenario `{rule.scenario}`. {cure}")
        covered = [each for each in scenarios.values() if rule.scenario in (None, each.name)]
        metrics = _metrics_in(covered)
        if (metric := metrics.get(rule.metric)) is not None:
            _validate(rule, metric, covered)
        elif nearest(rule.metric, metrics, cutoff=0.85):
            raise no_such_metric(rule, covered)
        return metric is not None


def no_such_metric(rule: Rule, scenarios: Iterable[ScenarioPlan]) -> InputError:
    cure = suggest(rule.metric, _metrics_in(scenarios))
    return InputError(f"this rule matches nothing: no metric `{rule.metric}`. {cure}", rule.where)


def _metrics_in(scenarios: Iterable[ScenarioPlan]) -> dict[str, Metric]:
    return METRICS | {name: m for each in scenarios for name, m in each.metrics().items()}


def _validate(rule: Rule, metric: Metric, scenarios: list[ScenarioPlan]) -> None:
    if (
        all(metric.dimension in each.left_out for each in scenarios)
        and metric.name != "unauthorized_rate"
    ):
        raise InputError(f"this rule matches nothing: `dimensions` leaves out {metric.dimension}.")
    if rule.slice:
        _validate_slice(rule, metric, scenarios)
    is_tested = isinstance(metric, Tested) or rule.metric == PAIRED_LATENCY.name
    if rule.tolerance is not None and not is_tested:
        raise InputError(f"`{rule.metric}` is not tested, so use `max_drop`, not `tolerance`.")
    if rule.max_drop is not None and rule.metric == "recall" and not rule.slice:
        raise InputError("`recall` takes `min`. For a drop, put `max_drop` on `macro_f1`.")
    limits = [limit for limit in (rule.min, rule.max, rule.max_drop) if limit is not None]
    if metric.scale != "amount" and not all(abs(limit) <= 1 for limit in limits):
        raise InputError(f"`{rule.metric}` runs from 0 to 1: write 90% as 0.9.")


def _validate_slice(rule: Rule, metric: Metric, scenarios: list[ScenarioPlan]) -> None:
    """Refuse a slice that no case is in, or that the metric cannot be taken over."""
    ((column, value),) = (rule.slice or {}).items()
    is_a_field = metric is FIELD_ACCURACY and fold_key(column) == "field"
    if rule.tolerance is not None and not (rule.metric == "accuracy" or is_a_field):
        raise InputError("only `accuracy` is tested by slice. Use `max_drop`, not `tolerance`.")
    if column in _OWN_SLICES:  # only the run can tell which of these a metric has
        return
    if not isinstance(metric, TestedMean | ReportedMean | Recall | Lean):
        raise InputError(f"`{rule.metric}` is no mean over cases, so it takes no `slice`.")
    known = _slices_in(scenarios)
    if is_a_field:
        known["field"] = {path for each in scenarios for path in each.fields}
    if not (values := known.get(fold_key(column))):
        cure = suggest(column, [name for name in known if known[name]])
        problem = f"no case has a `{column}` that is a tag, a label or under `group_by`."
        raise InputError(f"this rule matches nothing: {problem} {cure}")
    if not any(rule.names({column: each}) for each in values):
        cure = suggest(value, sorted(values))
        raise InputError(f"this rule matches nothing: no {column} is `{value}`. {cure}")


def _slices_in(scenarios: list[ScenarioPlan]) -> dict[str, set[str]]:
    known: dict[str, set[str]] = defaultdict(set)
    for task in (task for each in scenarios for task in each.tasks):
        labels = {"kind": task.case.kind, "label": task.label}
        for name, label in (labels | (task.scenario.labeller.labels(task.case) or {})).items():
            known[fold_key(name)].update(filter(None, [label]))
        known["tag"].update(task.case.tags or ())
    return known
