"""The ways in which a gate lets more through than the baseline's did."""

from collections.abc import Iterator

from seatrial.metrics import metric_named
from seatrial.model.run import Run
from seatrial.model.suite import Gate
from seatrial.verdict.changes import tolerance


def loosened(baseline: Run, run: Run) -> Iterator[str]:
    old, new = baseline.gate, run.gate
    for name, is_looser in (
        ("alpha", new.alpha < old.alpha),
        ("margin", new.margin > old.margin),
        ("confirm", new.confirm < old.confirm),
        ("inconclusive", (old.inconclusive, new.inconclusive) == ("block", "warn")),
        ("max_error_rate", new.max_error_rate > old.max_error_rate),
    ):
        if is_looser:
            yield f"`{name}` went from {getattr(old, name)} to {getattr(new, name)}"
    yield from _limits(old, new)
    tolerated = (rule.metric for rule in (*old.rules, *new.rules) if rule.tolerance is not None)
    for metric in (metric_named(name, run) for name in dict.fromkeys(tolerated)):
        for scenario in run.scenarios:
            was, now = (tolerance(gate, scenario, metric, baseline=1) for gate in (old, new))
            if now > was:
                yield f"`tolerance` on {metric.name} in {scenario} went from {was:g} to {now:g}"


def _limits(old: Gate, new: Gate) -> Iterator[str]:
    for rule in old.rules:
        subject = f"{rule.metric} in {rule.scenario}" if rule.scenario else rule.metric
        covering = [each for each in new.rules if each.covers(rule.scenario, rule.metric)]
        for key, sign in (("min", -1), ("max", 1), ("max_drop", 1)):
            was = getattr(rule, key)
            limits = [limit for each in covering if (limit := getattr(each, key)) is not None]
            if was is not None and not any(sign * limit <= sign * was for limit in limits):
                fate = f"is now {limits[0]:g}" if limits else "is gone"
                yield f"`{key}: {was:g}` on {subject} {fate}"
