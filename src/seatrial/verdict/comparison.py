"""The gate's first look: a run set against its baseline and its rules, before any re-run."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple, Self

from seatrial.metrics import METRICS
from seatrial.metrics.base import Tested
from seatrial.model.run import CaseKey, Readings, Run, Snapshot
from seatrial.model.verdict import Change, Difference
from seatrial.verdict.cells import EARLY_STOP, MAIN, cells_of, changes_in, tested_metrics
from seatrial.verdict.harms import new_harms
from seatrial.verdict.pairing import Paired, Pairing, pair_tables
from seatrial.verdict.rules import Ruling, ruling_on

_UNTESTED = {name: metric for name, metric in METRICS.items() if not isinstance(metric, Tested)}


class Reruns(NamedTuple):
    """The results that a gate has asked for since its first look."""

    readings: Mapping[CaseKey, list[Readings]] = {}
    run: Run | None = None  # which holds them
    are_possible: bool = True

    @classmethod
    def impossible(cls) -> Self:
        """Return the re-runs of a comparison that may call nothing."""
        return cls(are_possible=False)

    @property
    def problem(self) -> str | None:
        return self.run.problem if self.run else None


class Comparison:
    """All that one run shows. It never changes: later decisions are functions of it and `Reruns`.

    With no `pairing` there is no baseline, and only the rules apply.
    """

    def __init__(
        self, candidate: Snapshot, pairing: Pairing | None, *, early_stop: bool = False
    ) -> None:
        run = candidate.run
        self.run = run
        self.candidate = candidate
        self.pairing = pairing
        self.baseline = pairing.baseline.run if pairing else None
        self.tables = pair_tables(pairing, candidate) if pairing else {}
        share = MAIN - EARLY_STOP if early_stop else MAIN
        self.changes = changes_in(cells_of(self.tables), self.tables, run, share)
        self.untested = list(self._untested(self.baseline)) if self.baseline else []
        self.harms = new_harms(pairing, candidate) if pairing and not run.problem else []
        # Rules are decided on this run's plain values, whatever a re-run finds.
        self.ruling = Ruling()
        if run.state == "complete" and run.errors < run.trials:
            compared: list[Change | Difference] = [*self.changes, *self.untested]
            self.ruling = ruling_on(run, candidate.records(), self.baseline, compared)
        self.problems = [*self._problems(), *self.ruling.problems]

    def _problems(self) -> Iterator[str]:
        """Yield the reasons why there can be no verdict."""
        if self.run.problem:
            yield self.run.problem
        if self.pairing and self.pairing.problem:
            yield self.pairing.problem
        if self.run.problem:
            return
        for name, paired in self.tables.items():
            if lost := list(_lost_metrics(paired)):
                yield (
                    f"The baseline measured {', '.join(lost)} in {name}, and this run lacks that "
                    "for most cases. Restore it, or accept a run without it."
                )

    def _untested(self, baseline: Run) -> Iterator[Difference]:
        """Yield the metrics that are set beside the baseline's without a test."""
        stated = {(m.scenario, m.metric): m.value for m in baseline.metrics if not m.slice}
        for name, paired in self.tables.items():
            for metric in _UNTESTED.values():
                before, after = (next(metric.measure(table), None) for table in paired)
                # A baseline file keeps latency only in its header.
                otherwise = stated.get((name, metric.name)) if metric.scale == "amount" else None
                was = before.value if before else otherwise
                if after and after.slice is None and was is not None:
                    yield Difference(name, metric.name, was, after.value)
        if self.run.partial or baseline.partial:
            return
        for row in self.run.metrics:
            was = stated.get((None, row.metric))
            if row.scenario is None and was is not None and row.metric in _UNTESTED:
                yield Difference(None, row.metric, was, row.value)


def _lost_metrics(paired: Paired) -> Iterator[str]:
    """Yield the metrics that most cases had in the baseline, and lack now."""
    replied = paired.after.replied.any(axis=1)
    for metric in tested_metrics([paired]):
        if metric.may_be_absent:
            continue
        had = metric.vectors(paired.before).cases & replied
        if had.any() and (had & ~metric.vectors(paired.after).cases).sum() * 2 > had.sum():
            yield metric.name
