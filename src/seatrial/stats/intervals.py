"""95% intervals. Each value is one case, however many trials lie behind it."""

import math
from collections.abc import Callable
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from seatrial.stats import Floats, Integers, Interval

Z = 1.959963984540054
RESAMPLES = 1000

# The one-sided Poisson bounds for 1, 2 and 3 events. Wilson's own are too tight there, and cover
# as little as 84% (Brown, Cai and DasGupta 2001).
_FEW_EVENTS = (0.0, 0.0513, 0.3554, 0.8177)


def simultaneous_z(intervals: int) -> float:
    """Return the normal quantile at which this many intervals all hold 95% of the time."""
    return NormalDist().inv_cdf(1 - 0.025 / max(intervals, 1))


def wilson(share: float, n: float, z: float = Z) -> Interval:
    """Return Wilson's interval for a share of `n` cases, widened where events are few."""

    def lower(p: float) -> float:
        reach = z * math.sqrt(max(p * (1 - p), 0) / n + (z / n / 2) ** 2)
        bound = (p + z * z / n / 2 - reach) / (1 + z * z / n)
        if p * n < (3.001 if n > 50 else 2.001):
            bound = min(bound, float(np.interp(p * n, range(4), _FEW_EVENTS)) / n)
        return max(bound, 0.0)

    return lower(share), 1 - lower(1 - share)


def share_interval(values: Floats, z: float = Z) -> Interval:
    """Return the interval for a mean of values from 0 to 1.

    With only 0s and 1s this is Wilson's interval. Values in between vary less, and so count as
    more cases. How much less is judged with a few made-up 0s and 1s added, since a small sample
    may have missed the extremes.
    """
    n = len(values)
    extra = z * z / 2
    mean = (values.sum() + extra) / (n + 2 * extra)
    variance = ((values**2).sum() + extra) / (n + 2 * extra) - mean**2
    return wilson(float(values.mean()), float(n * mean * (1 - mean) / variance), z)


def difference_interval(differences: Floats) -> Interval:
    """Return the interval for a mean of paired differences from -1 to 1 (Bonett and Price 2012)."""
    padded = np.append(differences, [-1.0, 1.0])
    centre = float(padded.mean())
    reach = Z * float(padded.std()) / math.sqrt(len(padded))
    mean = float(differences.mean())
    return min(max(centre - reach, -1.0), mean), max(min(centre + reach, 1.0), mean)


def by_cluster(values: Floats, clusters: Integers) -> Floats:
    """Return one value a cluster, with the cases' mean and their cluster-robust standard error.

    For clusters of one size, these are just their means.
    """
    _, places = np.unique(clusters, return_inverse=True)
    mean = values.mean()
    residuals = np.bincount(places, values - mean)
    pooled: Floats = mean + residuals * len(residuals) / len(values)
    return pooled


def standard_error(values: Floats) -> float | None:
    """Return the standard error of the mean, or None for fewer than two values."""
    if len(values) < 2:
        return None
    return float(values.std(ddof=1)) / math.sqrt(len(values))


def mean_interval(values: Floats) -> Interval | None:
    """Return the interval for a mean of unbounded amounts, or None for fewer than two.

    It is Student's interval, stretched towards a long tail (Johnson 1978).
    """
    if (error := standard_error(values)) is None:
        return None
    mean = float(values.mean())
    reach = _student(len(values) - 1) * error
    second = float(((values - mean) ** 2).mean())
    third = float(((values - mean) ** 3).mean())
    stretch = third / second * (2 * Z * Z + 1) / (6 * len(values)) if second else 0.0
    return mean - reach + min(stretch, 0), mean + reach + max(stretch, 0)


def _student(freedom: int) -> float:
    """Return the 97.5% quantile of Student's t, from a table or a series."""
    if freedom <= 4:
        return (12.7062, 4.3027, 3.1824, 2.7764)[freedom - 1]
    return Z + 2.37227 / freedom + 2.8225 / freedom**2 + 2.5559 / freedom**3 + 1.59 / freedom**4


def quantile(values: Floats, share: float) -> float:
    """Return a quantile as np.quantile does, which takes as long to import as a small run takes."""
    return float(np.interp(share * (len(values) - 1), np.arange(len(values)), np.sort(values)))


def quantile_interval(values: Floats, share: float, cases: int) -> Interval:
    """Return the interval for a quantile.

    It lies between two of the values or, where there are too few, reaches into an exponential tail.
    """
    low, high = wilson(share, cases)
    ordered = np.sort(values)
    n = len(values)
    first = math.floor(low * n) - 1
    last = math.ceil(high * n)
    tail = float((ordered[n // 2 :] - ordered[n // 2]).mean())
    beyond = tail * max(-math.log((1 - high) * (n + 1)), 0)
    return float(ordered[max(first, 0)]), float(ordered[min(last, n - 1)]) + beyond


def gap_interval(groups: list[Floats], z: float) -> Interval:
    """Return the interval for the highest group mean less the lowest.

    Unlike a bootstrap, it can cover zero.
    """
    lows, highs = zip(*(share_interval(group, z) for group in groups), strict=True)
    pairs = np.subtract.outer(highs, lows)
    np.fill_diagonal(pairs, 0)
    return max(max(lows) - min(highs), 0.0), float(pairs.max())


def resampled(vectors: Floats) -> Floats:
    """Return the rows' sum for each bootstrap sample of the rows."""
    return _bootstrap_weights(len(vectors)) @ vectors


def bootstrap_interval(vectors: Floats, statistic: Callable[[Floats], Floats]) -> Interval | None:
    """Return the interval for a statistic of the rows' sum, or None if there is too little data.

    The bootstrap's spread is set around the estimate, since resampling shifts a curved statistic.
    """
    draws = statistic(resampled(vectors))
    draws = draws[~np.isnan(draws)]
    if len(vectors) < 2 or not len(draws):
        return None
    low, middle, high = (quantile(draws, share) for share in (0.025, 0.5, 0.975))
    estimate = float(statistic(vectors.sum(axis=0)))
    return estimate - (middle - low), estimate + (high - middle)


@lru_cache(maxsize=4)
def _bootstrap_weights(rows: int) -> Floats:
    """Return how often each sample draws each row. The seed is fixed, so results repeat."""
    drawn = np.random.default_rng(0).integers(rows, size=(RESAMPLES, rows))
    drawn += rows * np.arange(RESAMPLES)[:, None]
    return np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape).astype(float)
