"""The policy on errors. A case that now always crashes has broken, but an outage is unmeasured."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from seatrial.metrics import keys
from seatrial.model.run import CaseKey, Depth, Run, named
from seatrial.model.verdict import Finding
from seatrial.util.wording import plural
from seatrial.verdict.cases import passes_in
from seatrial.verdict.evidence import PASS_RATES, Evidence, Look, on_variants

RERUNS = 2  # of a case that crashed, whose first trial has had its retries too
MOST_RUN_AGAIN = 20


class Crash(NamedTuple):
    """A case whose original, or whose variants in one dimension, crashed in every repeat."""

    key: CaseKey
    dimension: str
    has_passed: bool  # every time, in the baseline
    errors: int  # trials of the case

    @property
    def depth(self) -> Depth:
        return Depth(RERUNS, 0 if self.dimension == "accuracy" else RERUNS)


def _crashes(evidence: Evidence) -> list[Crash]:
    found: dict[CaseKey, Crash] = {}
    for name, (before, after) in evidence.tables.items() if evidence.run.errors else ():
        errors = np.nansum(after.column(keys.FAILED), axis=1)
        # A check that raises on the very reply that it used to pass is itself at fault.
        is_same = (before.column(keys.REPLY) == after.column(keys.REPLY)[:, :1]).any(axis=1)
        for dimension in PASS_RATES:
            has_crashed = (after.column(f"{keys.CRASHED}:{dimension}") == 1).all(axis=1)
            has_passed = np.fmin.reduce(passes_in(before, dimension), axis=1) == 1
            for at in np.flatnonzero(has_crashed & ~(is_same & (dimension == "accuracy"))):
                key = name, after.roster.ids[at]
                found.setdefault(key, Crash(key, dimension, bool(has_passed[at]), int(errors[at])))
    return list(found.values()) if evidence.run.state == "complete" else []


def _tried(evidence: Evidence) -> list[Crash]:
    live = (each for each in evidence.once(_crashes) if each.key not in evidence.replayed)
    return [each for each in live if each.has_passed][:MOST_RUN_AGAIN]


def _witness(evidence: Evidence) -> CaseKey | None:
    """Return a case that had a reply. If it has one again, the target is not down."""
    for name, (_, after) in evidence.tables.items():
        for at in np.flatnonzero(after.replied.any(axis=1)):
            return name, after.roster.ids[at]
    return None


def look(evidence: Evidence, earlier: list[Finding]) -> Look | None:
    depths = {each.key: each.depth for each in _tried(evidence)}
    if not (depths and evidence.run.gate.asks_again and (witness := _witness(evidence))):
        return None
    if not evidence.replayed:
        depths = {witness: Depth(1)} | depths
    depths = {key: depth for key, depth in depths.items() if not evidence.reruns.has(key, depth)}
    return Look(depths, "Some cases that passed now end in an error.") if depths else None


def _proved(evidence: Evidence) -> list[Crash]:
    """Return the cases that always crash, if the target is up and one of them used to pass."""
    reruns = evidence.reruns

    def crashes_again(crash: Crash) -> bool:
        mark = f"{keys.CRASHED}:{crash.dimension}"
        again = [mark in each for each in reruns.of(crash.key)[:RERUNS]]
        in_control = any(mark in each for each in reruns.control.get(crash.key, ()))
        return reruns.has(crash.key, crash.depth) and all(again) and not in_control

    tried = _tried(evidence)
    kept = list(filter(crashes_again, tried))
    is_up = any(keys.REPLIED in each for repeats in reruns.readings.values() for each in repeats)
    replayed = [each for each in evidence.once(_crashes) if each.key in evidence.replayed]
    if not (kept and (is_up or evidence.replayed)):
        return replayed if any(each.has_passed for each in replayed) else []
    return evidence.once(_crashes) if kept == tried else kept + replayed


def findings(evidence: Evidence, earlier: list[Finding]) -> Iterator[Finding]:
    """Yield the cases that crash, and whatever else keeps the run from being relied on."""
    proved = _proved(evidence)
    for dimension in PASS_RATES:
        if own := [each.key for each in proved if each.has_passed and each.dimension == dimension]:
            where = on_variants(dimension)
            summary = f"{plural(len(own), 'case')} broke{where}, with an error every time."
            text = f"Broke{where}, with an error every time: {named(own)}."
            yield Finding("breaks", "blocks", text, None, own, summary, dimension=dimension)
    run = _without(proved, evidence.run)
    if problem := run.problem:
        unquoted = problem.replace(f": {run.stopped_by}", ".")
        yield Finding("run", "unmeasured", problem, unquoted=unquoted)
    control = evidence.baseline if evidence.in_turn else None
    if control and control.problem and run.state == "complete":
        yield Finding("run", "unmeasured", f"In the control, {control.target}: {control.problem}")


def _without(crashes: list[Crash], run: Run) -> Run:
    """Return a run without the errors that these crashes account for."""
    counts = Counter(each.key[0] for each in crashes if each.dimension == "accuracy")
    details = {
        name: replace(each, unanswered=each.unanswered - counts[name])
        for name, each in run.findings.items()
    }
    return replace(run, errors=run.errors - sum(each.errors for each in crashes), findings=details)
