"""Whether stated confidence matches how often the answers are right."""

import math

import numpy as np

from seatrial.stats import Floats, Integers

BINS = 10


def equal_width_bins(confidence: Floats) -> Integers:
    return np.minimum((confidence * BINS + 1e-9).astype(np.intp), BINS - 1)


def equal_mass_bins(confidence: Floats) -> Integers:
    """HELM's bins: runs of near-equal size, in which equal confidences stay together."""
    runs = np.array_split(np.sort(confidence), min(BINS, len(confidence)))
    edges = [(runs[i][-1] + runs[i + 1][0]) / 2 for i in range(len(runs) - 1)]
    return np.searchsorted(edges, confidence, side="left")


def squared_error(sums: Floats) -> Floats:
    """The debiased mean squared calibration error, which noise can push below zero.

    For each bin, `sums` has its cases, and the sums of correct - confidence and of its square.
    """
    cases, errors, squares = sums[..., 0::3], sums[..., 1::3], sums[..., 2::3]
    by_bin = np.where(cases > 1.5, (errors**2 - squares) / np.maximum(cases - 1, 1), 0)
    total: Floats = by_bin.sum(axis=-1) / cases.sum(axis=-1)
    return total


def absolute_error(sums: Floats) -> Floats:
    """The plain expected calibration error, from the same sums."""
    total: Floats = np.abs(sums[..., 1::3]).sum(axis=-1) / sums[..., 0::3].sum(axis=-1)
    return total


def most_confident(confidence: Floats, correct: Floats) -> tuple[float, int]:
    """Accuracy on the most confident tenth, and its size. Ties at the edge share their places."""
    size = math.ceil(len(confidence) / 10)
    edge = np.sort(confidence)[-size]
    above = confidence > edge
    right = correct[above].sum() + (size - above.sum()) * correct[confidence == edge].mean()
    return float(right / size), size
