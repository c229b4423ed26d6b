"""The paired permutation test, and one correction for all the metrics that it is run on."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from seatrial.stats import Floats

_BATCH = 2500
_TIE = 1e-9


class Stratum(NamedTuple):
    """Cases that have the same number of repeats. The first `before` are the baseline's."""

    vectors: Floats  # cases x repeats x columns
    before: int


# From each stratum's summed vectors, before and after, to the worsening in each cell.
Statistic = Callable[[list[Floats], list[Floats]], Floats]


def permuted(strata: Sequence[Stratum], statistic: Statistic, count: int, seed: int) -> Floats:
    """Return the statistic as observed, in row 0, and then under random permutations.

    Each permutation deals out every case's repeats between the two sides. `count` is rounded up to
    whole batches.
    """
    random = np.random.default_rng(seed)
    dealers = [_Dealer(stratum) for stratum in strata]
    observed = [dealer.sides(dealer.observed) for dealer in dealers]
    rows = [statistic([b for b, _ in observed], [a for _, a in observed])]
    for _ in range(math.ceil(count / _BATCH)):
        dealt = [dealer.sides(dealer.deal(random)) for dealer in dealers]
        rows.append(statistic([b for b, _ in dealt], [a for _, a in dealt]))
    return np.concatenate(rows)


class _Dealer:
    """Deals one stratum's repeats between the two sides, a batch of permutations at a time."""

    def __init__(self, stratum: Stratum) -> None:
        vectors, self._before = stratum
        self._after = vectors.shape[1] - self._before
        self._total = vectors.sum(axis=(0, 1))
        # Measured from a case's last repeat, most cases and columns are zero and can be skipped.
        offsets = vectors[:, :-1] - vectors[:, -1:]
        self._columns = offsets.any(axis=(0, 1))
        self._offsets = offsets[offsets.any(axis=(1, 2))][:, :, self._columns]
        self._base = self._before * vectors[:, -1].sum(axis=0)
        self.observed: Floats = self._offsets[:, : self._before].sum(axis=(0, 1))[None]

    def deal(self, random: np.random.Generator) -> Floats:
        """Give the baseline its number of repeats of each case, every subset equally likely."""
        cases, slots, columns = self._offsets.shape
        wanted = np.full((_BATCH, cases), self._before, np.uint8)
        sums = np.zeros((_BATCH, columns))
        for slot in range(slots):
            taken = random.integers(slots + 1 - slot, size=wanted.shape, dtype=np.uint16) < wanted
            wanted -= taken
            sums += taken.astype(float) @ self._offsets[:, slot]
        return sums

    def sides(self, offsets: Floats) -> tuple[Floats, Floats]:
        """Turn the offsets dealt to the baseline into each side's sums, averaged over repeats."""
        # A column at a time in memory, which is how the statistic reads it.
        before = np.empty((len(offsets), len(self._base)), order="F")
        before[:] = self._base
        before[:, self._columns] += offsets
        return before / self._before, (self._total - before) / self._after


def step_down(statistics: Floats) -> Floats:
    """Return one-sided p-values that hold for all columns together (Westfall and Young's max-T).

    Row 0 is what was observed, and the others are permutations. Each column is centred and scaled
    by its own permutations; one with no spread has p = 1.
    """
    spread = statistics.std(axis=0)
    varies = spread > _TIE * np.abs(statistics).max(axis=0, initial=0.001)
    scores = (statistics[:, varies] - statistics[:, varies].mean(axis=0)) / spread[varies]
    weakest_first = np.argsort(scores[0], kind="stable")
    largest_so_far = np.maximum.accumulate(scores[:, weakest_first], axis=1)
    exceeded = (largest_so_far >= scores[0, weakest_first] - 1e-6).mean(axis=0)
    p = np.ones(statistics.shape[1])
    p[np.flatnonzero(varies)[weakest_first]] = np.maximum.accumulate(exceeded[::-1])[::-1]
    return p


def sign_test(worse: int, better: int) -> float:
    """Return McNemar's exact two-sided p-value for cases that flipped."""
    flips = worse + better
    log_all = math.lgamma(flips + 1) - flips * math.log(2)
    tail = sum(
        math.exp(log_all - math.lgamma(k + 1) - math.lgamma(flips - k + 1))
        for k in range(min(worse, better) + 1)
    )
    return min(2 * tail, 1.0)
