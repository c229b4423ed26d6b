"""The paired permutation test, and one correction for all the metrics that it is run on."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache

import numpy as np

from seatrial.stats import Floats

_BATCH = 2500
_AT_ONCE = 500_000  # figures
_MOST_ENUMERATED = 14
_TIE = 1e-9


Sums = tuple[Floats, Floats]  # of one stratum's vectors, before and after, for each deal
Statistic = Callable[[Iterator[Sums]], Floats]  # from each stratum's to the worsening in each cell


def permuted(strata: Sequence[Floats], statistic: Statistic, count: int, seed: int) -> Floats:
    """Return the statistic as observed, in row 0, and then under random permutations.

    A stratum is cases x (before, after) x columns, and each permutation swaps the two sides of a
    case on a coin's toss. `count` is rounded up to whole batches.
    """
    random = np.random.default_rng(seed)
    dealers = [_Dealer(stratum) for stratum in strata]
    observed = statistic(dealer.sides(None) for dealer in dealers)
    rows = np.empty((1 + math.ceil(count / _BATCH) * _BATCH, observed.shape[1]), observed.dtype)
    rows[0] = observed[0]
    for start in range(1, len(rows), _BATCH):
        rows[start : start + _BATCH] = statistic(dealer.sides(random) for dealer in dealers)
    return rows


class _Dealer:
    """Swaps the sides of one stratum's cases, a batch of permutations at a time."""

    def __init__(self, stratum: Floats) -> None:
        self._before, self._after = stratum.sum(axis=0)
        # Most cases and columns are the same on both sides, and can be skipped.
        rises = stratum[:, 1] - stratum[:, 0]
        self._columns = rises.any(axis=0)
        self._rises = rises[rises.any(axis=1)][:, self._columns]

    def sides(self, random: np.random.Generator | None) -> Sums:
        """Return each side's sums in a batch of deals or, with no `random`, as they are."""
        # A column at a time in memory, which is how the statistic reads it.
        moved = np.zeros((_BATCH if random else 1, len(self._before)), order="F")
        if random:
            swaps = random.integers(2, size=(_BATCH, len(self._rises)), dtype=bool)
            moved[:, self._columns] = swaps.astype(float) @ self._rises
        return self._before + moved, self._after - moved


def step_down(statistics: Floats) -> Floats:
    """Return one-sided p-values that hold for all columns together (Westfall and Young's max-T).

    Row 0 is what was observed, and the others are permutations. Each column is centred and scaled
    by its own permutations; one with no spread has p = 1.
    """
    parts = np.array_split(statistics, -(-statistics.size // _AT_ONCE) or 1)
    mean = statistics.mean(axis=0, dtype=float)
    spread = np.sqrt(sum(np.square(part - mean).sum(axis=0) for part in parts) / len(statistics))
    size = np.maximum(statistics.max(axis=0, initial=0.001), -statistics.min(axis=0))
    varying = np.flatnonzero(spread > _TIE * size)
    observed = (statistics[0, varying] - mean[varying]) / spread[varying]
    weakest_first = np.argsort(observed, kind="stable")
    order = varying[weakest_first]
    least = observed[weakest_first] - (1e-6 if statistics.dtype == float else 1e-5)
    exceeded = np.zeros(len(order))
    for part in parts:
        scores = (part[:, order] - mean[order]) / spread[order]
        exceeded += (np.maximum.accumulate(scores, axis=1) >= least).sum(axis=0)
    p = np.ones(statistics.shape[1])
    p[order] = np.maximum.accumulate(exceeded[::-1])[::-1] / len(statistics)
    return p


def pick_test(
    columns: Sequence[Mapping[int, Sequence[float]]], sizes: list[int], count: int, seed: int
) -> tuple[Floats, Floats, Floats]:
    """Test the sum of the cases' first values, were any of a case's values as likely to be first.

    A column maps a case's place to as many values as its size, which are 0 if it is left out.
    Returns each column's sum, its size in standard errors, and a p that holds for all together.
    """
    starts = np.cumsum([0, *sizes[:-1]])
    values = np.zeros((sum(sizes), len(columns)))
    for column, cases in enumerate(columns):
        for at, own in cases.items():
            values[starts[at] : starts[at] + sizes[at], column] = own
    scale = np.sqrt(np.repeat(1 / np.array(sizes), sizes) @ values**2)
    picks = starts + np.random.default_rng(seed).integers(sizes, size=(count, len(sizes)))
    is_picked = np.zeros((count, len(values)))
    np.put_along_axis(is_picked, picks, 1, axis=1)
    by_chance = (np.abs(is_picked @ values) / scale).max(axis=1, initial=0)
    sums = values[starts].sum(axis=0).round(6)
    scores = np.abs(sums) / scale
    return sums, scores, (1 + (by_chance[:, None] >= scores - 1e-4).sum(axis=0)) / (1 + count)


def lean(losses: Floats) -> float:
    """Return how far some paired losses lean one way, in standard errors of a coin's toss each.

    For cases that broke (1) or were fixed (-1), it is (broke - fixed) / sqrt(broke + fixed).
    """
    return float(losses.sum()) / max(math.sqrt(float(losses @ losses)), _TIE)


@lru_cache(maxsize=4096)
def sign_test(worse: int, better: int) -> float:
    """Return McNemar's exact two-sided p-value for cases that flipped."""
    flips = worse + better
    log_all = math.lgamma(flips + 1) - flips * math.log(2)
    tail = sum(
        math.exp(log_all - math.lgamma(k + 1) - math.lgamma(flips - k + 1))
        for k in range(min(worse, better) + 1)
    )
    return min(2 * tail, 1.0)


def sign_flip_test(differences: Floats) -> float:
    """Return the two-sided p-value of a sum of paired differences, were each sign a coin's toss.

    It is exact where they are few or all of one size. Otherwise it is from the normal curve, whose
    tails are the longer.
    """
    differences = differences[np.abs(differences) > _TIE]
    sizes = np.abs(differences)
    if not len(sizes) or np.ptp(sizes) < _TIE:
        return sign_test(int((differences < 0).sum()), int((differences > 0).sum()))
    total = abs(float(differences.sum()))
    if len(sizes) > _MOST_ENUMERATED:
        return math.erfc(abs(lean(differences)) / math.sqrt(2))
    sums = np.zeros(1)
    for size in sizes:
        sums = np.concatenate([sums - size, sums + size])
    return float((np.abs(sums) >= total - _TIE).mean())
