"""Compares a run with a baseline, and gives the verdict."""

from collections.abc import Iterator, Mapping

from seatrial.metrics import METRICS
from seatrial.metrics.base import Tested
from seatrial.model.run import CaseKey, Readings, Snapshot
from seatrial.model.trial import PASS_MARK
from seatrial.model.verdict import Difference, Verdict
from seatrial.stats.permutation import sign_test
from seatrial.util.wording import plural
from seatrial.verdict import sensitivity
from seatrial.verdict.cells import EARLY_STOP, MAIN, cells_of, changes_in, tested_metrics
from seatrial.verdict.decision import conclude, decided, introduce
from seatrial.verdict.explain import by_split, overfitting
from seatrial.verdict.flips import flips_in
from seatrial.verdict.harms import judge_harms, new_harms
from seatrial.verdict.looks import confirm_drops, small_scenarios
from seatrial.verdict.pairing import Paired, Pairing, named, pair_tables

UNTESTED = {name: metric for name, metric in METRICS.items() if not isinstance(metric, Tested)}


class Comparison:
    """Test, take the second look that `to_rerun` asks for, if any, and then ask for the verdict.

    `rescored` has the baseline's readings for cases whose checks have changed since.
    """

    def __init__(
        self,
        baseline: Snapshot,
        candidate: Snapshot,
        pairing: Pairing,
        rescored: Mapping[CaseKey, list[Readings]],
        *,
        early_stop: bool = False,
    ) -> None:
        self._sources = baseline, candidate, pairing, rescored
        self._run = run = candidate.run
        self._tables = pair_tables(*self._sources)
        share = MAIN - EARLY_STOP * early_stop
        self.changes = changes_in(cells_of(self._tables), self._tables, run, share)
        self._harms = [] if run.problem else new_harms(baseline, candidate, rescored)
        # Rules are decided on the first run's plain values, whatever a second look finds.
        verdict = self._verdict = introduce(baseline.run, run, pairing)
        verdict.changes, verdict.untested = self.changes, list(self._untested())
        verdict.problems += [] if run.problem else self._lost()
        is_guarded = any(change.metric in ("accuracy", "bits_per_byte") for change in self.changes)
        is_in_doubt = conclude(verdict, candidate, is_guarded=is_guarded).status == "inconclusive"
        # Reading a recorded output again would prove nothing about the system that wrote it.
        self._confirms = run.live and run.gate.confirm > 0
        self._small = small_scenarios(self.changes, self._tables) if is_in_doubt else []

    def to_rerun(self) -> set[CaseKey]:
        if not self._confirms or self._verdict.problems:
            return set()
        cases = {
            (name, case) for name in self._small for case in self._tables[name].after.roster.ids
        }
        proved = {(c.scenario, c.metric) for c in self.changes if c.status == "regressed"}
        return cases.union(*(h.cases for h in self._harms if (h.scenario, h.metric) not in proved))

    def verdict(self, rerun: Snapshot | None = None, *, can_rerun: bool = True) -> Verdict:
        verdict, run, confirms = self._verdict, self._run, can_rerun and self._confirms
        if rerun and rerun.run.problem and verdict.status != "regressed":
            verdict.problems.append(f"In the re-run: {rerun.run.problem}")
        elif rerun and self._small:
            tables = pair_tables(*self._sources, rerun)
            confirm_drops(self.changes, {name: tables[name] for name in self._small}, run)
        verdict.confirmation = rerun.run.id if rerun else None
        sensitivity.advise(self.changes, self._tables, run, confirms=confirms)
        verdict.flips = flips_in(self._tables)
        judge_harms(verdict, run, self._harms, rerun)
        verdict.detectable = sensitivity.detectable(
            self._tables, self.changes, run, confirms=confirms
        )
        if originals := [flip.broke for flip in verdict.flips if flip.dimension == "accuracy"]:
            verdict.flips_p = sign_test(originals.count(True), originals.count(False))
        verdict.untested += (splits := list(by_split(self._tables)))
        verdict.warnings += [*self._thin_evidence(), *overfitting(splits, run.gate.margin)]
        verdict.notes += self._left_out()
        return decided(verdict)

    def _thin_evidence(self) -> Iterator[str]:
        paired, run = sum(len(each.after.roster) for each in self._tables.values()), self._run
        if 0 < paired < run.cases / 2:
            scores = [m.value for m in run.metrics if m.metric == "accuracy" and m.slice is None]
            overall = f" Accuracy on all of them is {scores[-1]:.3f}." if scores else ""
            yield f"Only {paired:,} of {plural(run.cases, 'case')} could be compared.{overall}"
        if min(self._verdict.detectable.values(), default=0) > 1:
            yield "These cases are too few to prove any drop. Add more, or use `must_pass`."

    def _untested(self) -> Iterator[Difference]:
        stated = {
            (m.scenario, m.metric): m.value for m in self._sources[0].run.metrics if not m.slice
        }
        for name, paired in self._tables.items():
            for metric in UNTESTED.values():
                before, after = (next(metric.measure(table), None) for table in paired)
                # A baseline file keeps latency only in its header.
                otherwise = stated.get((name, metric.name)) if metric.scale == "amount" else None
                was = before.value if before else otherwise
                if after and after.slice is None and was is not None:
                    yield Difference(name, metric.name, was, after.value)
        if not (self._run.partial or self._sources[0].run.partial):
            for row in (row for row in self._run.metrics if row.scenario is None):
                was = stated.get((None, row.metric))
                if was is not None and row.metric in UNTESTED:
                    yield Difference(None, row.metric, was, row.value)

    def _lost(self) -> list[str]:
        lost = {name: list(_lost_metrics(paired)) for name, paired in self._tables.items()}
        return [
            f"The baseline measured {', '.join(metrics)} in {name}, and this run lacks that for "
            "most cases. Restore it, or accept a run without it."
            for name, metrics in lost.items()
            if metrics
        ]

    def _left_out(self) -> list[str]:
        baseline, candidate, pairing, rescored = self._sources
        notes = []
        if pairing.added:
            added = f"{plural(len(pairing.added), 'new case')} ({named(pairing.added)})"
            notes.append(f"Not compared, and counted for rules only: {added}.")
            if failing := _failing(candidate, set(pairing.added)):
                notes.append(
                    f"Failing, of the new: {named(failing)}. `must_pass` would block that."
                )
        if stale := sorted(
            k for k in pairing.rescored - rescored.keys() if k[0] in self._run.scenarios
        ):
            notes.append(
                f"Not compared: {plural(len(stale), 'case')} whose checks changed and could not "
                f"be applied to the baseline's outputs ({named(stale)})."
            )
        if rescored:
            cases = plural(len(rescored), "case")
            notes.append(f"The baseline's outputs for {cases} were scored again by the new checks.")
        compared = {(change.scenario, change.metric) for change in self.changes}
        for row in baseline.run.metrics:
            is_headline = row.metric in ("brier", "stereotype_bias", "representation_bias")
            if (
                is_headline
                and row.scenario in self._tables
                and (row.scenario, row.metric) not in compared
            ):
                what = "calibration" if row.metric == "brier" else row.metric
                notes += [f"Not compared: {what} in {row.scenario}."] * (row.slice is None)
        return notes


def _failing(run: Snapshot, keys: set[CaseKey]) -> list[CaseKey]:
    records = (record for record in run.records() if record.key in keys)
    return [r.key for r in records if any(e.get("score", 1) < PASS_MARK for e in r.readings or ())]


def _lost_metrics(paired: Paired) -> Iterator[str]:
    replied = paired.after.replied.any(axis=1)
    for metric in (each for each in tested_metrics([paired]) if not each.may_be_absent):
        had = metric.vectors(paired.before).cases & replied
        if had.any() and (had & ~metric.vectors(paired.after).cases).sum() * 2 > had.sum():
            yield metric.name
