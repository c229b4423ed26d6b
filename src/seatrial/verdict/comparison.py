"""The gate's first look: a run set against its baseline and its rules, before any re-run."""

from collections.abc import Iterator

from seatrial.metrics import keys, metric_named, metrics_with
from seatrial.metrics.base import Tested
from seatrial.metrics.summary import in_slice
from seatrial.model.run import Record, Run, Snapshot
from seatrial.model.verdict import Change, Difference
from seatrial.util.wording import plural
from seatrial.verdict.breaks import Cases
from seatrial.verdict.cells import latency_cells, slice_cells, tested_metrics, whole_cells
from seatrial.verdict.changes import EARLY_STOP, PAIRED, SLICES, changes_in
from seatrial.verdict.following import with_what_follows
from seatrial.verdict.harms import new_harms
from seatrial.verdict.pairing import Paired, Pairing, pair_tables
from seatrial.verdict.rules import Ruling, ruling_on


class Comparison:
    """All that one run shows. It never changes: later decisions are functions of it and `Reruns`.

    With no `pairing` there is no baseline, and only the rules apply. `in_turn` says that the
    baseline is a control, which was called in turn with the candidate.
    """

    def __init__(
        self,
        candidate: Snapshot,
        pairing: Pairing | None,
        *,
        early_stop: bool = False,
        in_turn: bool = False,
    ) -> None:
        run = candidate.run
        self.run = run
        self.candidate = candidate
        self.pairing = pairing
        self.baseline = pairing.baseline.run if pairing else None
        self.in_turn = in_turn
        self.tables = pair_tables(pairing, candidate) if pairing else {}
        self.paired_share = PAIRED - EARLY_STOP if early_stop else PAIRED
        self.changes = self._changes()
        self.untested = list(self._untested(self.baseline)) if self.baseline else []
        self.harms = (
            new_harms(pairing, candidate, self.tables, self.changes)
            if pairing and not run.problem
            else []
        )
        self.cases = Cases(self.tables)
        # Rules are decided on this run's plain values, whatever a re-run finds.
        self.ruling = Ruling()
        if run.state == "complete" and run.errors < run.trials:
            compared: list[Change | Difference] = [
                *self.changes,
                *self.untested,
                *self._ruled_slices(),
            ]
            self.ruling = ruling_on(run, self._held(), self.baseline, compared)
        self.problems = [*self._problems(), *self.ruling.problems]

    @property
    def is_blocked(self) -> bool:
        """Whether the first look is enough to block."""
        return bool(self.ruling.broken) or any(c.status == "regressed" for c in self.changes)

    @property
    def falls(self) -> list[Change]:
        """The falls in accuracy that the first look has proved."""
        return [c for c in self.changes if (c.metric, c.status) == ("accuracy", "regressed")]

    def _held(self) -> Iterator[Record]:
        """Yield the run's cases, with the `must_pass` of a base branch where that is higher."""
        was = self.pairing.relaxed if self.pairing and self.run.set_aside else {}
        for record in self.candidate.records():
            record.must_pass = was.get(record.key, record.must_pass)
            yield record

    def _changes(self) -> list[Change]:
        """Test whole scenarios and slices, and list the pooled cells last."""
        tables = self.tables
        cells = whole_cells(tables, weighted=True)
        if self.in_turn and not self.run.cached:
            cells += latency_cells(tables)
        whole = changes_in(cells, tables, self.run, self.paired_share)
        sliced = changes_in(list(slice_cells(tables)), tables, self.run, SLICES)
        changes = sorted(whole + sliced, key=lambda change: change.scenario is None)
        return with_what_follows(changes, tables)

    def _problems(self) -> Iterator[str]:
        """Yield the reasons why there can be no verdict."""
        if self.run.problem:
            yield self.run.problem
        if (
            self.in_turn
            and self.baseline
            and self.baseline.problem
            and self.run.state == "complete"
        ):
            yield f"In the control, {self.baseline.target}: {self.baseline.problem}"
        if self.pairing and self.pairing.problem:
            yield self.pairing.problem
        if self.run.problem or self.pairing is None:
            return
        cases = {record.key for record in self.candidate.records()} if self.run.partial else set()
        selected = self.pairing.count_selected(self.run, cases)
        compared = sum(len(paired.after.roster) for paired in self.tables.values())
        if compared < selected / 2:
            yield (
                f"Only {compared:,} of the baseline's {plural(selected, 'case')} could be "
                "compared, which is under half. Accept a known-good run on today's suite."
            )
        for name, paired in self.tables.items():
            lost = list(_lost_metrics(paired))
            if self.pairing.outdated and keys.FOREIGN in paired.after:  # it never was measured
                lost = [each for each in lost if each != keys.HARMS[keys.TOXIC]]
            if lost:
                yield (
                    f"The baseline measured {', '.join(lost)} in {name}, and this run lacks that "
                    "for most cases. Restore it, or accept a run without it."
                )

    def _ruled_slices(self) -> Iterator[Difference]:
        """Yield both sides' values in each slice that a `max_drop` rule names."""
        for rule in self.run.gate.rules:
            if not rule.slice or rule.max_drop is None:
                continue
            metric = metric_named(rule.metric, self.run)
            for name, paired in self.tables.items():
                before, after = (in_slice(metric, table, rule) for table in paired)
                if before and after:
                    yield Difference(name, rule.metric, before.value, after.value, after.slice)

    def _untested(self, baseline: Run) -> Iterator[Difference]:
        """Yield the metrics that are set beside the baseline's without a test."""
        stated = {(m.scenario, m.metric): m.value for m in baseline.metrics if not m.slice}
        tested = {(change.scenario, change.metric) for change in self.changes}
        known = metrics_with((), self.run.custom_metrics, self.run.returned)
        untested = {
            each.name: each
            for each in known
            if not isinstance(each, Tested) and each.name not in self.run.custom_metrics
        }
        for name, paired in self.tables.items():
            covers = paired.after.roster.conditions.covers
            for metric in untested.values():
                if (name, metric.name) in tested or not covers(metric.dimension, metric.name):
                    continue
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
            if row.scenario is not None or was is None or row.metric not in untested:
                continue
            if baseline.reading == self.run.reading or untested[row.metric].scale == "amount":
                yield Difference(None, row.metric, was, row.value)


def _lost_metrics(paired: Paired) -> Iterator[str]:
    """Yield the metrics that most cases had in the baseline, and lack now."""
    replied = paired.after.replied.any(axis=1)
    for metric in tested_metrics([paired]):
        is_covered = paired.after.roster.conditions.covers(metric.dimension, metric.name)
        if metric.may_be_absent or not is_covered:
            continue
        had = metric.vectors(paired.before).cases & replied
        if had.any() and (had & ~metric.vectors(paired.after).cases).sum() * 2 > had.sum():
            yield metric.name
