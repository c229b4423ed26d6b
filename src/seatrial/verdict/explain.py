"""What a reader must know beside the figures: what changed, and what got easier."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from seatrial.metrics import metric_named
from seatrial.metrics.table import case_means
from seatrial.model.run import Run
from seatrial.model.suite import SPLITS, Gate
from seatrial.model.verdict import Alteration, Difference
from seatrial.verdict.cells import EPSILON, TOLERANCE, tolerance
from seatrial.verdict.pairing import Paired


def alterations(baseline: Run, run: Run) -> list[Alteration]:
    old, new = (dict(flat(_settings(each, baseline, run))) for each in (baseline, run))
    return [Alteration(k, old.get(k), new.get(k)) for k in old | new if old.get(k) != new.get(k)]


def _settings(run: Run, *both: Run) -> dict[str, Any]:
    shared = [name for name in run.scenarios if all(name in each.scenarios for each in both)]
    settings = {"target": run.target, "suite version": run.suite.version, "seed": run.seed}
    settings |= run.configuration | {"repeats": {n: run.scenarios[n].repeats for n in shared}}
    for key in ("prompt", "tools", "scenario_params"):
        by_scenario = run.configuration.get(key, {})
        settings[key] = {name: by_scenario[name] for name in shared if name in by_scenario}
    return settings


def flat(settings: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from flat(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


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


def by_split(tables: Mapping[str, Paired]) -> Iterator[Difference]:
    """In a scenario with holdout cases, any other case counts as tuning."""
    for name, paired in tables.items():
        before, after = (case_means(table.column("score")) for table in paired)
        is_held = np.zeros(len(after), bool)
        is_held[paired.after.roster.slices("split").get("holdout", [])] = True
        for split, cases in zip(SPLITS, (~is_held, is_held), strict=True):
            if is_held.any() and (cases := cases & ~np.isnan(before + after)).any():
                means = (float(side[cases].mean()) for side in (before, after))
                yield Difference(name, "accuracy", next(means), next(means), {"split": split})


def overfitting(splits: list[Difference], margin: float) -> Iterator[str]:
    found = {(each.scenario, (each.slice or {})["split"]): each for each in splits}
    for (name, split), tuning in found.items():
        if split == "tuning" and (held := found.get((name, "holdout"))):
            has_stayed = held.value - held.baseline <= TOLERANCE and held.value < 1
            if has_stayed and tuning.value - tuning.baseline > margin + EPSILON:
                yield (
                    f"Only tuning improved in {name}: from {tuning.baseline:.3f} to "
                    f"{tuning.value:.3f}, while holdout went from {held.baseline:.3f} to "
                    f"{held.value:.3f}. The change may fit those cases, and not the task."
                )
