"""All that a gate's policies go by: a run beside its baseline, and the re-runs so far."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from copy import copy
from functools import cached_property
from itertools import compress
from operator import not_
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from seatrial.metrics import keys, metrics_with
from seatrial.metrics.base import Tested
from seatrial.metrics.efficiency import is_a_time
from seatrial.metrics.figures import explained, without_label
from seatrial.model.run import Candidate, CaseKey, Depth, Readings, Record, Run, Snapshot
from seatrial.model.trial import PASS_MARK, Trial
from seatrial.model.verdict import Change, Contest, Difference, Finding, Level, Preference
from seatrial.util.wording import plural
from seatrial.verdict.cells import latency_cells, slice_cells, whole_cells
from seatrial.verdict.changes import EARLY_STOP, PAIRED, SLICES, changes_in, with_what_follows
from seatrial.verdict.pairing import Pairing
from seatrial.verdict.tables import pair_tables

PASS_RATES = {"accuracy": "accuracy", "robustness": "robust_accuracy", "fairness": "fair_accuracy"}

Worked = TypeVar("Worked")
Round = tuple[str, int]  # of a judge's comparisons: the scenario, and how many came before


class Look(NamedTuple):
    """A request for re-runs: the depth that each of some cases is to reach."""

    depths: dict[CaseKey, Depth]
    purpose: str  # a sentence for the user. Looks with the same one are announced once
    most: Mapping[CaseKey, Depth] | None = None  # what that purpose may come to in all
    with_control: bool = True
    contests: tuple[Round, list[Contest]] | None = None  # for a judge, in place of any re-runs


class Reruns(NamedTuple):
    """The results that a gate has asked for since its first look."""

    readings: Mapping[CaseKey, list[Readings]] = {}
    stored: Snapshot | None = None  # which holds them
    control: Mapping[CaseKey, list[Readings]] = {}  # a control's, taken in turn with them
    depths: Mapping[CaseKey, Depth] = {}  # that have been reached
    choices: Mapping[Round, list[Preference]] = {}

    @property
    def run(self) -> Run | None:
        return self.stored.run if self.stored else None

    def has(self, key: CaseKey, depth: Depth) -> bool:
        """Whether a case has been run again at least so deeply."""
        reached = self.depths.get(key, Depth(0))
        return reached.joined(depth) == reached

    def of(self, key: CaseKey) -> list[Readings]:
        return self.readings.get(key, [])


def has_passed(readings: Readings) -> bool | None:
    """Return whether a repeat's original input passed, or None if it has no score."""
    return readings[keys.SCORE] >= PASS_MARK if keys.SCORE in readings else None


class Evidence:
    """What one run shows. It never changes: further re-runs make new evidence.

    With no `pairing` there is no baseline, and only the rules apply. `in_turn` says that the
    baseline is a control, which was called in turn with the candidate. It `is_replayed` if all its
    cases were, so that whatever differs is the code's doing.
    """

    def __init__(
        self,
        candidate: Candidate,
        pairing: Pairing | None,
        *,
        may_call: bool,
        early_stop: bool = False,
        in_turn: bool = False,
        is_replayed: bool = False,
    ) -> None:
        self.is_replayed = is_replayed
        self.replayed = pairing.replayed if pairing else set()
        self.run = candidate.run
        self.candidate = candidate
        self.pairing = pairing
        self.baseline = pairing.baseline.run if pairing else None
        self.in_turn = in_turn
        self.may_call = may_call
        self.reruns = Reruns()
        self.tables = pair_tables(pairing, candidate) if pairing else {}
        self.paired_share = PAIRED - EARLY_STOP if early_stop else PAIRED
        self._worked_out: dict[object, Any] = {}

    def with_reruns(self, reruns: Reruns) -> Self:
        further = copy(self)
        further.reruns = reruns
        return further

    def once(self, work: Callable[["Evidence"], Worked]) -> Worked:
        """Return what a function makes of the first look, which no re-run changes."""
        if work not in self._worked_out:
            self._worked_out[work] = work(self)
        result: Worked = self._worked_out[work]
        return result

    @property
    def parts(self) -> list["Evidence"]:
        """Its live cases and its replayed ones, each as evidence of their own."""
        if not self.replayed:
            return [self]
        return [e if e.is_replayed else e.with_reruns(self.reruns) for e in self.once(_parts)]

    @property
    def changes(self) -> list[Change]:
        """What the paired test makes of each cell, with the pooled ones last."""
        return self.once(_paired_test)

    @property
    def untested(self) -> list[Difference]:
        """The metrics that are set beside the baseline's without a test."""
        return self.once(_untested)

    @property
    def hopeless(self) -> set[CaseKey]:
        """The cases that had an error in every repeat, however often they were tried."""
        return self.once(_only_errors)

    @cached_property
    def unvouched(self) -> set[str]:
        """The scenarios whose checks do not speak for a change in their replies.

        Nor do those that came after the baseline, or that could not be applied to it.
        """
        based = self.baseline.unvouched if self.baseline else ()
        unmarked = self.pairing.unmarked if self.pairing else ()
        return {*self.run.unvouched, *based, *(scenario for scenario, _ in unmarked)}

    def is_ruled(self, scenario: str | None, metric: str) -> bool:
        """Whether the rule for cases decides on a mean, in place of the paired test."""
        is_plain = self.run.gate.breaks != "off" and scenario not in self.once(_graded)
        return is_plain and metric in PASS_RATES.values()

    @property
    def has_the_same_code(self) -> bool:
        """Whether the target is a function that is as it was in the baseline."""
        code = self.run.configuration.get("code")
        return bool(code and self.baseline and code == self.baseline.configuration.get("code"))

    @property
    def ignored(self) -> list[str]:
        """The patterns that `record` passes over, which a branch cannot add to."""
        return (self.baseline or self.run).record_setting("ignore")

    @property
    def can_rerun(self) -> bool:
        # Reading a recorded output again would prove nothing about the system that wrote it.
        return self.may_call and self.run.live

    @property
    def rerun_problem(self) -> str | None:
        """Why the re-runs cannot be relied on, if they cannot."""
        again = self.reruns.run
        if again is None or (again.state == "complete" and not again.errors):
            return None
        if again.state != "complete" or again.traffic.keyless:
            return again.problem
        failed = sum(
            any(key.startswith(f"{keys.ERRORS}:") for key in readings)
            for case, repeats in self.reruns.readings.items()
            if case not in self.hopeless
            for readings in repeats
        )
        allowed = self.run.gate.max_error_rate
        if failed <= allowed * (self.run.trials + again.trials):
            return None
        return f"{plural(failed, 'trial')} ended in an error, and `max_error_rate` is {allowed:g}."


class _Part(NamedTuple):
    """Some of a run's cases."""

    whole: Candidate
    keys: set[CaseKey]

    @property
    def run(self) -> Run:
        return self.whole.run

    def records(self) -> Iterator[Record]:
        return (record for record in self.whole.records() if record.key in self.keys)

    def with_outputs(self, keys: Collection[CaseKey] | None = None) -> Iterator[Record]:
        return self.whole.with_outputs(self.keys if keys is None else keys)

    def trials_by_case(self, keys: Collection[CaseKey]) -> dict[CaseKey, list[Trial]]:
        return self.whole.trials_by_case(keys)


def _parts(evidence: Evidence) -> list[Evidence]:
    candidate, pairing = evidence.candidate, evidence.pairing
    parts = [
        Evidence(_Part(candidate, evidence.replayed), pairing, may_call=False, is_replayed=True)
    ]
    if pairing and (live := {record.key for record in candidate.records()} - evidence.replayed):
        own = _Part(candidate, live)
        parts.append(Evidence(own, pairing.without_replayed(), may_call=evidence.may_call))
    return parts


def on_variants(dimension: str) -> str:
    """Return the words that say where a case broke. Its original input needs none."""
    return "" if dimension == "accuracy" else f" on {dimension} variants"


def is_blocked(findings: Iterable[Finding]) -> bool:
    return any(each.level == "blocks" for each in findings)


def about_change(change: Change, level: Level) -> Finding:
    """Return a finding on one cell."""
    unquoted = explained(without_label(change)) if "label" in (change.slice or ()) else None
    return Finding(
        "change", level, explained(change), change.scenario, unquoted=unquoted, change=change
    )


def _paired_test(evidence: Evidence) -> list[Change]:
    tables, run = evidence.tables, evidence.run
    cells = whole_cells(tables)
    if evidence.in_turn and not run.cached:
        cells += latency_cells(tables)
    # The rule for cases has most of the say on the rest, so they get only a little of alpha.
    is_tested = [not evidence.is_ruled(cell.scenario, cell.metric.name) for cell in cells]
    rest = [*compress(cells, map(not_, is_tested)), *slice_cells(tables)]
    own = list(compress(cells, is_tested))
    tested = iter(changes_in(own, run, evidence.paired_share, is_exact=evidence.is_replayed))
    others = iter(changes_in(rest, run, SLICES))
    changes = [*(next(tested if each else others) for each in is_tested), *others]
    return with_what_follows(sorted(changes, key=lambda each: each.scenario is None), tables)


def _graded(evidence: Evidence) -> set[str | None]:
    """Return the scenarios whose scores are not all 0 or 1 and, if there are any, the pool."""
    found: set[str | None] = {
        name
        for name, paired in evidence.tables.items()
        if any((table.entries(keys.SCORE)[1] % 1).any() for table in paired)
    }
    return found and found | {None}


def _only_errors(evidence: Evidence) -> set[CaseKey]:
    found = set()
    for name, (_, table) in evidence.tables.items():
        errors = (table.column(f"{keys.ERRORS}:{part}") for part in table.family(keys.ERRORS))
        always = np.flatnonzero(sum((each == 1).all(axis=1) for each in errors))
        found |= {(name, table.roster.ids[at]) for at in always}
    return found


def _untested(evidence: Evidence) -> list[Difference]:
    run, baseline = evidence.run, evidence.baseline
    if baseline is None:
        return []
    stated = {(m.scenario, m.metric): m.value for m in baseline.metrics if not m.slice}
    tested = {(change.scenario, change.metric) for change in evidence.changes}
    metrics = {
        each.name: each
        for each in metrics_with((), run.custom_metrics, run.returned)
        if not isinstance(each, Tested) and each.name not in run.custom_metrics
    }
    untimed = [*run.traffic.untimed, None] if run.traffic.untimed else []
    tested |= {(name, metric) for name in untimed for metric in metrics if is_a_time(metric)}
    found = []
    for name, paired in evidence.tables.items():
        covers = paired.after.roster.conditions.covers
        for metric in metrics.values():
            if (name, metric.name) in tested or not covers(metric.dimension, metric.name):
                continue
            before, after = (next(metric.measure(table), None) for table in paired)
            # A baseline file keeps latency only in its header.
            otherwise = stated.get((name, metric.name)) if metric.scale == "amount" else None
            was = before.value if before else otherwise
            if after and after.slice is None and was is not None:
                found.append(Difference(name, metric.name, was, after.value))
    if run.partial or baseline.partial:
        return found
    for row in run.metrics:
        was = stated.get((None, row.metric))
        is_pooled = row.scenario is None and row.metric in metrics
        is_pooled &= not (untimed and is_a_time(row.metric))
        if (
            is_pooled
            and was is not None
            and (baseline.reading == run.reading or metrics[row.metric].scale == "amount")
        ):
            found.append(Difference(None, row.metric, was, row.value))
    return found
