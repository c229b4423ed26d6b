"""What has changed since a baseline: in the settings, and over a series of accepted ones."""

from collections import defaultdict
from collections.abc import Iterator
from difflib import unified_diff
from statistics import fmean
from typing import Any

from seatrial.masking import mask
from seatrial.metrics import metric_named
from seatrial.metrics.base import Tested
from seatrial.metrics.figures import went
from seatrial.model.run import Origin, Run
from seatrial.model.suite import Gate
from seatrial.model.trial import PASS_MARK
from seatrial.model.verdict import Alteration, Difference, Drift, Finding
from seatrial.settings.recording import differences
from seatrial.util.wording import listing, plural
from seatrial.verdict.changes import EPSILON, tolerance
from seatrial.verdict.evidence import Evidence


def alterations(baseline: Run, run: Run) -> list[Alteration]:
    """Return what differs in how the two runs were set up."""
    old, new = (_settings(each, baseline, run) for each in (baseline, run))
    return [
        Alteration(
            name, was, now, diff_of(baseline.wording.get(str(was)), run.wording.get(str(now)))
        )
        for name, was, now in differences(old, new)
        if name != "model" or "model" in new or not run.errors  # no reply has named it
    ]


def diff_of(old: dict[str, str] | None, new: dict[str, str] | None) -> list[str] | None:
    """Return the lines that differ between two sets of templates, under each one's name."""
    if old is None or new is None:
        return None
    lines = []
    for key in old | new:
        was, now = (mask(side.get(key, "")).splitlines() for side in (old, new))
        changed = [line for line in list(unified_diff(was, now, n=0))[2:] if line[0] != "@"]
        if changed:
            lines += [f"{key}:", *(f"{line[0]} {line[1:]}" for line in changed)]
    return lines


def _settings(run: Run, *both: Run) -> dict[str, Any]:
    shared = [name for name in run.scenarios if all(name in each.scenarios for each in both)]
    settings = {"target": run.target, "suite version": run.suite.version, "seed": run.seed}
    settings |= run.configuration
    for key in ("prompt", "tools", "scenario_params"):
        by_scenario = run.configuration.get(key, {})
        settings[key] = {name: by_scenario[name] for name in shared if name in by_scenario}
    return settings


def origin_after(old: Run, new: Run) -> Origin | None:
    """Return the first baseline of a version, for the header of the run that replaces `old`."""
    if (old.suite.version, old.reading) != (new.suite.version, new.reading):
        return None
    if old.id == new.id:
        return old.origin
    if first := old.origin:
        return Origin(first.run, first.accepted, first.fingerprint, first.steps + 1, first.values)
    return Origin(old.id, old.accepted or old.started, old.suite.fingerprint, 1, _values(old))


def _values(run: Run) -> dict[str, dict[str, float]]:
    """Return each scenario's tested metrics, apart from accuracy, which is followed by case."""
    values: dict[str, dict[str, float]] = defaultdict(dict)
    for row in run.metrics:
        is_whole = row.slice is None and row.metric != "accuracy"
        if row.scenario and is_whole and isinstance(metric_named(row.metric, run), Tested):
            values[row.scenario][row.metric] = round(row.value, 9)
    return dict(values)


def drift_of(evidence: Evidence) -> Drift | None:
    """Return how a run differs from its version's first baseline, if another has replaced that."""
    run = evidence.run
    pairing = evidence.pairing
    origin = evidence.baseline.origin if evidence.baseline else None
    if not (pairing and origin) or pairing.baseline.run.suite.version != run.suite.version:
        return None
    if run.problem:  # what is left of it is no fair sample
        return None
    firsts = {key: old.first_score for key, old in pairing.olds()}
    pairs = defaultdict(list)
    for record in evidence.candidate.records():
        if (first := firsts.get(record.key)) is not None and (now := record.score) is not None:
            pairs[record.scenario].append((first, now))
    changes = [
        Difference(
            name, "accuracy", fmean(first for first, _ in each), fmean(now for _, now in each)
        )
        for name, each in pairs.items()
    ]
    changes = [each for each in changes if each.value < each.baseline - EPSILON]
    if origin.fingerprint == run.suite.fingerprint and not run.partial:  # these are not paired
        changes += _worse_since(origin, run)
    lost = sum(now < PASS_MARK <= first for each in pairs.values() for first, now in each)
    return Drift(origin.run, origin.accepted, origin.steps, changes, lost)


def _worse_since(origin: Origin, run: Run) -> list[Difference]:
    worse = []
    for name, values in _values(run).items():
        for metric_name, now in values.items():
            if (first := origin.values.get(name, {}).get(metric_name)) is None:
                continue
            metric = metric_named(metric_name, run)
            fall = now - first if metric.lower_is_better else first - now
            if fall > tolerance(Gate(), name, metric, first) + EPSILON:
                worse.append(Difference(name, metric_name, first, now))
    return worse


def findings(evidence: Evidence, earlier: list[Finding]) -> Iterator[Finding]:
    """Say what has been given up since the first baseline of this version, if anything has."""
    if (drift := evidence.once(drift_of)) and drift.changes:
        since = f"{drift.accepted[:10]}, with {drift.steps:,} accepted since"
        text = f"Drift since this version's first baseline ({since}): "
        text += f"{listing(list(map(went, drift.changes)), 3)}."
        if drift.lost:
            text += f" Passing then and failing now: {plural(drift.lost, 'case')}."
        yield Finding("drift", "note", text)
