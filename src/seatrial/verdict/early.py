"""Stops a gate as soon as the cases so far prove a drop in accuracy."""

from collections import defaultdict, deque
from collections.abc import Sequence
from statistics import fmean

import numpy as np

from seatrial.metrics.accuracy import ACCURACY
from seatrial.model.run import CaseKey, Record, Run
from seatrial.model.verdict import Change
from seatrial.util.digest import digest
from seatrial.util.wording import plural
from seatrial.verdict.changes import EARLY_STOP, EPSILON, stated_tolerance, tolerance
from seatrial.verdict.pairing import Pairing

# Small stakes suit small drops in noisy suites, and large ones large drops. The mix suits all.
_STAKES = np.array([0.05, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9])


class Bet:
    """Bets on a drop, a case at a time.

    If there is none, each bet is at best fair, so the wealth ever reaches 1/p with a chance of
    at most p (Ville's inequality).
    """

    def __init__(self) -> None:
        self._log_wealth = np.zeros(len(_STAKES))
        self.p = 1.0

    def settle(self, drop: float) -> None:
        """Settle the bet on one case, and update `p`.

        `drop` is the case's baseline score less its new one, from -1 to 1.
        """
        if drop:
            self._log_wealth += np.log1p(_STAKES * drop)
            wealth = np.exp(np.minimum(self._log_wealth, 700)).mean()
            self.p = min(self.p, 1 / max(float(wealth), 1.0))


class EarlyStop:
    """Puts a run's cases in a random order, and bets on each case or cluster as it comes in."""

    def __init__(
        self, run: Run, cases: Sequence[tuple[CaseKey, str | None]], pairing: Pairing
    ) -> None:
        """`cases` has the key and the cluster of each."""
        self._run = run
        self._before = {key: old.score for key, old in pairing.olds() if key}
        units: dict[str, list[int]] = defaultdict(list)
        for place, (key, cluster) in enumerate(cases):
            units[digest([run.seed, cluster or key])].append(place)
        drawn = [units[name] for name in sorted(units)]
        self.order = [place for unit in drawn for place in unit]
        self._awaited = deque([cases[place][0] for place in unit] for unit in drawn)
        self._arrived: dict[CaseKey, float | None] = {}
        self._bet = Bet()
        self._cases = 0
        self._sum_before = 0.0
        self._sum_after = 0.0
        self.change: Change | None = None

    def __call__(self, record: Record) -> str | None:
        """Take in a case, and return the reason to stop once there is one."""
        self._arrived.setdefault(record.key, record.score)
        # In the drawn order, not as they arrive: wrong answers may well come back sooner.
        while (
            not self.change
            and self._awaited
            and all(map(self._arrived.__contains__, self._awaited[0]))
        ):
            scores = [
                (self._before.get(key), self._arrived.pop(key)) for key in self._awaited.popleft()
            ]
            if pairs := [(was, now) for was, now in scores if was is not None and now is not None]:
                self._settle(pairs)
        if self.change and self._awaited:
            return f"the first {plural(self._cases, 'case')} prove a drop in accuracy."
        return None

    def _settle(self, pairs: list[tuple[float, float]]) -> None:
        gate = self._run.gate
        # With a tolerance of the team's own, the bet is that the drop exceeds it.
        allowed = stated_tolerance(gate, None, "accuracy") or 0
        self._bet.settle((fmean(was - now for was, now in pairs) - allowed) / (1 + allowed))
        self._cases += len(pairs)
        self._sum_before += sum(was for was, _ in pairs)
        self._sum_after += sum(now for _, now in pairs)
        if (p := self._bet.p / EARLY_STOP) > gate.alpha:
            return
        before = self._sum_before / self._cases
        after = self._sum_after / self._cases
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
                n=self._cases,
                note="proved early, so the size of the drop is likely overstated",
            )
