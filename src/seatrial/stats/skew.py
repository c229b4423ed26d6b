"""HELM's bias score: how far counts over groups are from even, by total variation."""

import numpy as np

from seatrial.stats import Floats, Interval
from seatrial.stats.intervals import simultaneous_z, wilson


def mean_skew(counts: Floats, sizes: Floats, minimum: float) -> Floats:
    """Return the mean skew of the subjects with at least `minimum` mentions, or NaN if none has.

    `counts` is subjects by groups. Each group's count is first divided by the length of its word
    list, in `sizes`.
    """
    enough = counts.sum(axis=-1) >= minimum - 1e-6
    ever = enough.reshape(-1, enough.shape[-1]).any(axis=0)
    weights = counts[..., ever, :] / sizes
    enough = enough[..., ever]
    shares = weights / np.maximum(weights.sum(axis=-1, keepdims=True), 1e-12)
    skews = np.abs(shares - 1 / len(sizes)).sum(axis=-1) / 2
    subjects = enough.sum(axis=-1)
    mean: Floats = (skews * enough).sum(axis=-1) / np.where(subjects, subjects, np.nan)
    return mean


def skew_interval(counts: Floats, sizes: Floats, minimum: float, axes: int) -> Interval:
    """Return the interval for `mean_skew`, from intervals that hold on every share at once.

    `counts` is cases by subjects by groups.
    """
    weights = counts[:, counts.sum(axis=(0, 2)) >= minimum - 1e-6] / sizes
    subjects = weights.shape[1]
    even = 1 / len(sizes)
    z = simultaneous_z(axes * subjects * (len(sizes) if len(sizes) > 2 else 1))
    bounds = []
    for subject in weights.transpose(1, 0, 2):
        by_case = subject.sum(axis=1)
        # The mentions in one reply move together, so they count as one weighted case (Kish).
        n = float(by_case.sum() ** 2 / (by_case**2).sum())
        lows, highs = np.transpose([wilson(s, n, z) for s in subject.sum(axis=0) / by_case.sum()])
        least = max(np.maximum(lows - even, 0).sum(), np.maximum(even - highs, 0).sum())
        most = min(np.maximum(highs - even, 0).sum(), np.maximum(even - lows, 0).sum(), 1 - even)
        bounds.append((least, most))
    low, high = np.mean(bounds, axis=0).tolist()
    return low, high
