"""Decides when the gate has seen enough, and when it needs another look."""

from collections import deque
from collections.abc import Mapping
from statistics import fmean

from seatrial.metrics.accuracy import ACCURACY
from seatrial.model.run import CaseKey, Readings, Record, Run, Snapshot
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
from seatrial.verdict.pairing import Paired, Pairing

SMALL = 200  # cases in a scenario


def small_scenarios(changes: list[Change], tables: Mapping[str, Paired]) -> list[str]:
    """All of them if one is in doubt: testing only that one would overspend alpha."""
    small = [name for name, paired in tables.items() if len(paired.after.roster) <= SMALL]
    in_doubt = any(each.status == "inconclusive" and each.scenario in small for each in changes)
    return small if in_doubt else []


def confirm_drops(changes: list[Change], tables: Mapping[str, Paired], run: Run) -> None:
    """`tables` hold the re-runs as more repeats."""
    cells = [
        cell
        for cell in cells_of(tables)
        if cell.scenario is not None and cell.slice is None and cell.metric.scale != "amount"
    ]
    seconds = changes_in(cells, tables, run, CONFIRMATION, floor=run.gate.margin)
    by_cell = {(second.scenario, second.metric): second for second in seconds}
    reruns = plural(run.gate.confirm, "re-run")
    for place, first in enumerate(changes):
        second = None if first.slice else by_cell.get((first.scenario, first.metric))
        if second and second.status == "regressed":
            second.note = f"confirmed by {reruns}"
        elif second and first.status == "inconclusive":
            outcome = "unproven after" if second.status == "inconclusive" else "cleared by"
            second.note = f"{outcome} {reruns}"
        else:
            continue
        changes[place] = second


class EarlyStop:
    def __init__(
        self,
        baseline: Snapshot,
        run: Run,
        keys: list[CaseKey],
        pairing: Pairing,
        rescored: Mapping[CaseKey, list[Readings]],
    ) -> None:
        self._run = run
        self._before = {
            pairing.matches[old.key]: _score(rescored.get(old.key, old.readings))
            for old in baseline.records()
            if old.key in pairing.matches
            and (old.key in rescored or old.key not in pairing.rescored)
        }
        self.order = sorted(range(len(keys)), key=lambda at: digest([run.seed, keys[at]]))
        self._awaited = deque(keys[at] for at in self.order)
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
    scores = [each["score"] for each in repeats or () if "score" in each]
    return fmean(scores) if scores else None
