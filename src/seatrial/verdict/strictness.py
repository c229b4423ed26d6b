"""Compares two gates' settings: where one is looser, and what the stricter of both comes to."""

from collections.abc import Iterator

from msgspec.structs import replace

from seatrial.metrics import metric_named
from seatrial.metrics.efficiency import PAIRED_LATENCY
from seatrial.model.run import Run
from seatrial.model.suite import Gate, Rule
from seatrial.verdict.changes import stated_tolerance, tolerance

_BREAKS = ("off", "net", "any")


def _breaks(gate: Gate) -> int:
    return _BREAKS.index(gate.breaks or "net")


def loosened(old: Gate, new: Gate, run: Run) -> Iterator[str]:
    """Yield each way in which one gate lets more of a run through than another."""
    for name, is_looser in (
        ("alpha", new.alpha < old.alpha),
        ("margin", new.margin > old.margin),
        ("confirm", new.confirm < old.confirm),
        ("inconclusive", (old.inconclusive, new.inconclusive) == ("block", "warn")),
        ("max_error_rate", new.max_error_rate > old.max_error_rate),
        ("retry_errors", new.retry_errors > old.retry_errors),
    ):
        if is_looser:
            yield f"`{name}` went from {getattr(old, name)} to {getattr(new, name)}"
    if _breaks(new) < _breaks(old):
        yield f"`breaks` went from {old.breaks or 'net'} to {new.breaks or 'net'}"
    if new.waivers and not old.waivers:
        yield "`waivers` was switched on"
    for rule, key, limits in _lost_limits(old, new):
        fate = f"is now {limits[0]:g}" if limits else "is gone"
        yield f"`{key}: {getattr(rule, key):g}` on {rule.subject} {fate}"
    for cell, was, now in _tolerances(old, new, run):
        if now > was:
            yield f"`tolerance` on {cell.subject} went from {was:g} to {now:g}"


def stricter(old: Gate, new: Gate, run: Run) -> Gate:
    """Return the gate that lets a run through only where both would."""
    rules = list(new.rules)
    if any(now > was for _, was, now in _tolerances(old, new, run)):
        limits = (rule for rule in rules if (rule.min, rule.max, rule.max_drop) != (None,) * 3)
        rules = [replace(rule, tolerance=None) for rule in limits]
        for cell, was, now in _tolerances(old, new, run):
            side = old if now > was else new
            if (
                stated := stated_tolerance(side, cell.scenario, cell.metric, cell.slice)
            ) is not None:
                rules.append(replace(cell, tolerance=stated))
    rules += [
        Rule(rule.metric, rule.scenario, slice=rule.slice, **{key: getattr(rule, key)})
        for rule, key, _ in _lost_limits(old, new)
    ]
    both = (old, new)
    return Gate(
        alpha=max(each.alpha for each in both),
        margin=min(each.margin for each in both),
        confirm=max(each.confirm for each in both),
        inconclusive="block" if "block" in (old.inconclusive, new.inconclusive) else "warn",
        max_error_rate=min(each.max_error_rate for each in both),
        rules=rules,
        breaks=max(both, key=lambda each: (_breaks(each), each.asks_again)).breaks,
        retry_errors=min(each.retry_errors for each in both),
        waivers=old.waivers and new.waivers,
    )


def _tolerances(old: Gate, new: Gate, run: Run) -> Iterator[tuple[Rule, float, float]]:
    """Yield each cell whose tolerance either gate states, with what it is under each."""
    rules = (rule for rule in (*old.rules, *new.rules) if rule.tolerance is not None)
    for rule in {(rule.metric, str(rule.slice)): rule for rule in rules}.values():
        is_latency = rule.metric == PAIRED_LATENCY.name
        metric = PAIRED_LATENCY if is_latency else metric_named(rule.metric, run)
        for scenario in run.scenarios:
            # From so large an amount, what is allowed is the share of it, and no floor.
            large = 1e9 if metric.scale == "amount" else 1
            was, now = (tolerance(e, scenario, metric, large, rule.slice) for e in (old, new))
            cell = Rule(rule.metric, scenario, tolerance=0, slice=rule.slice)
            yield cell, was / large, now / large


def _lost_limits(old: Gate, new: Gate) -> Iterator[tuple[Rule, str, list[float]]]:
    """Yield each old rule's limit that the new ones do not hold, with what they say instead."""
    for rule in old.rules:
        covering = [
            each
            for each in new.rules
            if each.covers(rule.scenario, rule.metric) and each.names(rule.slice)
        ]
        for key, sign in (("min", -1), ("max", 1), ("max_drop", 1)):
            was = getattr(rule, key)
            limits = [limit for each in covering if (limit := getattr(each, key)) is not None]
            if was is not None and not any(sign * limit <= sign * was for limit in limits):
                yield rule, key, limits
