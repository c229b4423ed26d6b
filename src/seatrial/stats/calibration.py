"""Whether stated confidence matches how often the answers are right."""

import math

import numpy as np

from seatrial.stats import Floats, Integers, Interval
from seatrial.stats.intervals import bootstrap_interval, quantile, resampled

BINS = 10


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
