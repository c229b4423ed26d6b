"""Decides when the gate has seen enough, and when it needs another look."""

from collections import deque
from statistics import fmean

from msgspec.structs import replace

from seatrial.metrics import keys
from seatrial.metrics.accuracy import ACCURACY
from seatrial.model.run import CaseKey, Depth, Readings, Record, Run
from seatrial.model.verdict import Change
from seatrial.stats.betting import Bet
from seatrial.util.digest import digest
from seatrial.util.wording import plural
from seatrial.verdict.cells import (
    CONFIRMATION,
    EARLY_STOP,
    EPSILON,
    cells_of,
    changes_in,
    stated_tolerance,
    tolerance,
)
from seatrial.verdict.comparison import Comparison, Reruns
from seatrial.verdict.pairing import Pairing, pair_tables

SMALL = 200  # cases in a scenario


Look = dict[CaseKey, Depth]  # the re-runs that each case is to have had


def next_look(comparison: Comparison, reruns: Reruns) -> Look:
    """Return the re-runs that the verdict still waits for. With none, it can be given."""
    if not can_confirm(comparison, reruns) or comparison.problems or reruns.run:
        return {}
    proved = {(c.scenario, c.metric) for c in comparison.changes if c.status == "regressed"}
    harmed = (h.cases for h in comparison.harms if (h.scenario, h.metric) not in proved)
    times = comparison.run.gate.confirm
    return dict.fromkeys(sorted(_in_doubt(comparison).union(*harmed)), Depth(times, times))


def can_confirm(comparison: Comparison, reruns: Reruns) -> bool:
    # Reading a recorded output again would prove nothing about the system that wrote it.
    return reruns.are_possible and comparison.run.live and comparison.run.gate.confirm > 0


def _in_doubt(comparison: Comparison) -> set[CaseKey]:
    """Return the cases of every small scenario if one is in doubt, and nothing has blocked.

    Testing only that one again would overspend alpha.
    """
    changes = comparison.changes
    small = {
        n: each.after.roster
        for n, each in comparison.tables.items()
        if len(each.after.roster) <= SMALL
    }
    if comparison.ruling.broken or any(each.status == "regressed" for each in changes):
        return set()
    if not any(each.status == "inconclusive" and each.scenario in small for each in changes):
        return set()
    return {(name, case) for name, roster in small.items() for case in roster.ids}


def with_second_look(comparison: Comparison, reruns: Reruns) -> list[Change]:
    """Return the changes, with each doubt confirmed, cleared or left, by the re-runs as repeats."""
    run = comparison.run
    cases = _in_doubt(comparison)
    if not (comparison.pairing and cases and cases <= reruns.readings.keys()):
        return comparison.changes
    again = {key: reruns.readings[key][: run.gate.confirm] for key in cases}
    tables = pair_tables(comparison.pairing, comparison.candidate, again)
    cells = [
        cell
        for cell in cells_of(tables)
        if cell.scenario is not None and cell.slice is None and cell.metric.scale != "amount"
    ]
    seconds = changes_in(cells, tables, run, CONFIRMATION, floor=run.gate.margin)
    by_cell = {(second.scenario, second.metric): second for second in seconds}
    times = plural(run.gate.confirm, "re-run")

    def revised(first: Change) -> Change:
        second = None if first.slice else by_cell.get((first.scenario, first.metric))
        if second and second.status == "regressed":
            return replace(second, note=f"confirmed by {times}")
        if second and first.status == "inconclusive":
            outcome = "unproven after" if second.status == "inconclusive" else "cleared by"
            return replace(second, note=f"{outcome} {times}")
        return first

    return list(map(revised, comparison.changes))


class EarlyStop:
    """Watches a run's cases in a random order, and stops it once they prove a drop in accuracy."""

    def __init__(self, run: Run, cases: list[CaseKey], pairing: Pairing) -> None:
        self._run = run
        self._before = {key: _score(old.readings) for key, old in pairing.olds() if key}
        self.order = sorted(range(len(cases)), key=lambda at: digest([run.seed, cases[at]]))
        self._awaited = deque(cases[at] for at in self.order)
        self._arrived: dict[CaseKey, float | None] = {}
        self._bet = Bet()
        self._cases, self._sum_before, self._sum_after = 0, 0.0, 0.0
        self.change: Change | None = None

    def __call__(self, record: Record) -> str | None:
        """The reason to stop, once there is one."""
        self._arrived[record.key] = _score(record.readings)
        # In the drawn order, not as they arrive: wrong answers may well come back sooner.
        while not self.change and self._awaited and self._awaited[0] in self._arrived:
            key = self._awaited.popleft()
            before, after = self._before.get(key), self._arrived.pop(key)
            if before is not None and after is not None:
                self._settle(before, after)
        if self.change and self._awaited:
            return f"the first {plural(self._cases, 'case')} prove a drop in accuracy."
        return None

    def _settle(self, before: float, after: float) -> None:
        # With a tolerance of the team's own, the bet is that the drop exceeds it.
        allowed = stated_tolerance(self._run.gate, None, "accuracy") or 0
        self._bet.settle((before - after - allowed) / (1 + allowed))
        self._cases += 1
        self._sum_before += before
        self._sum_after += after
        gate, n = self._run.gate, self._cases
        if (p := self._bet.p / EARLY_STOP) > gate.alpha:
            return
        before, after = self._sum_before / n, self._sum_after / n
        if before - after > tolerance(gate, None, ACCURACY, before) + EPSILON:
            self.change = Change(
                scenario=None if len(self._run.scenarios) > 1 else next(iter(self._run.scenarios)),
                dimension="accuracy",
                metric="accuracy",
                slice=None,
                baseline=before,
                value=after,
                delta=after - before,
                low=None,  # an ordinary interval does not hold at a stop chosen by the data
                high=None,
                p=p,
                status="regressed",
                n=n,
                note="proved early, so the size of the drop is likely overstated",
            )


def _score(repeats: list[Readings] | None) -> float | None:
    scores = [each[keys.SCORE] for each in repeats or () if keys.SCORE in each]
    return fmean(scores) if scores else None
