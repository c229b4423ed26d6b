"""Scores that are no plain mean: calibration, agreement between raters, and HELM's bias score."""

import math
from collections.abc import Hashable, Sequence

import numpy as np

from seatrial.stats import Floats, Integers, Interval
from seatrial.stats.intervals import (
    bootstrap_interval,
    difference_interval,
    quantile,
    resampled,
    share_interval,
    simultaneous_z,
    wilson,
)

BINS = 10

DRAWS = 4000


def equal_width_bins(confidence: Floats) -> Integers:
    """Return each confidence's bin, of `BINS` that divide 0 to 1 evenly."""
    return np.minimum((confidence * BINS + 1e-9).astype(np.intp), BINS - 1)


def equal_mass_bins(confidence: Floats) -> Integers:
    """Return each confidence's bin as HELM does, in runs of near-equal size.

    Equal confidences stay together.
    """
    runs = np.array_split(np.sort(confidence), min(BINS, len(confidence)))
    edges = [(runs[i][-1] + runs[i + 1][0]) / 2 for i in range(len(runs) - 1)]
    return np.searchsorted(edges, confidence, side="left")


def debiased_error(blocks: Floats) -> tuple[float, Interval]:
    """Return the root-mean-square calibration error less what noise would give, and its interval.

    A row of `blocks` has, for each bin: its cases, and the sums of correct - confidence and of
    its square.
    """
    square = float(_squared_error(blocks.sum(axis=0)))
    low, high = bootstrap_interval(blocks, _squared_error) or (0, 1)
    value, low, high = np.sqrt(np.clip([square, low, high], 0, 1)).tolist()
    return value, (low, high)


def _squared_error(sums: Floats) -> Floats:
    """Estimate the squared calibration error from summed blocks. It can come out negative."""
    cases = sums[..., 0::3]
    errors = sums[..., 1::3]
    squares = sums[..., 2::3]
    by_bin = np.where(cases > 1.5, (errors**2 - squares) / np.maximum(cases - 1, 1), 0)
    total: Floats = by_bin.sum(axis=-1) / cases.sum(axis=-1)
    return total


def plain_error(blocks: Floats) -> tuple[float, Interval]:
    """Return HELM's expected calibration error, and its interval.

    Noise only raises the error, so the interval reaches lower. `blocks` is as for `debiased_error`.
    """
    errors = blocks[:, 1::3] / blocks[:, 0::3].sum()
    value = float(np.abs(errors.sum(axis=0)).sum())
    noise = np.abs(resampled(errors) - errors.sum(axis=0)).sum(axis=1)
    _, high = bootstrap_interval(errors, lambda sums: np.abs(sums).sum(axis=-1)) or (0, 1)
    return value, (max(value - quantile(noise, 0.99), 0), min(high, 1))


def most_confident(confidence: Floats, correct: Floats) -> tuple[float, int]:
    """Return the accuracy on the most confident tenth of the cases, and that tenth's size.

    Ties at the edge share their places.
    """
    size = math.ceil(len(confidence) / 10)
    edge = np.sort(confidence)[-size]
    above = confidence > edge
    right = correct[above].sum() + (size - above.sum()) * correct[confidence == edge].mean()
    return float(right / size), size


def kappa(one: Sequence[Hashable], other: Sequence[Hashable]) -> tuple[float, Interval] | None:
    """Return Cohen's kappa for two raters, and its 95% interval.

    The result is None if both always gave the same one answer, where chance explains it all.
    """
    places = {label: place for place, label in enumerate(dict.fromkeys([*one, *other]))}
    if (size := len(places)) < 2:
        return None
    counts = np.zeros((size, size))
    np.add.at(counts, ([places[each] for each in one], [places[each] for each in other]), 1)
    # Drawn with Jeffreys' prior, so that a few cases of full agreement are not taken as certain.
    draws = _kappa(np.random.default_rng(0).gamma(counts + 0.5, size=(DRAWS, size, size)))
    value = float(_kappa(counts))
    return value, (min(quantile(draws, 0.025), value), max(quantile(draws, 0.975), value))


def _kappa(counts: Floats) -> Floats:
    """Return the kappa of each table of counts in the last two axes."""
    shares = counts / counts.sum(axis=(-2, -1), keepdims=True)
    by_chance = (shares.sum(axis=-1) * shares.sum(axis=-2)).sum(axis=-1)
    value: Floats = (np.trace(shares, axis1=-2, axis2=-1) - by_chance) / (1 - by_chance)
    return value


def corrected_rate(judged: Floats, errors: Floats) -> tuple[float, Interval]:
    """Return a judge's rate corrected by people's labels, and its 95% interval.

    The estimate is prediction-powered: the judge's rate, plus its mean error (person - judge) on a
    sample.
    """
    rate = float(judged.mean())
    error = float(errors.mean())
    rate_low, rate_high = share_interval(judged)
    error_low, error_high = difference_interval(errors)
    below = math.hypot(rate - rate_low, error - error_low)
    above = math.hypot(rate_high - rate, error_high - error)
    value, low, high = np.clip(rate + error + np.array([0, -below, above]), 0, 1).tolist()
    return value, (low, high)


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
