"""How far two raters agree, and a rate corrected for one rater's errors."""

import math
from collections.abc import Hashable, Sequence

import numpy as np

from seatrial.stats import Floats, Interval
from seatrial.stats.intervals import difference_interval, quantile, share_interval

DRAWS = 4000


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
