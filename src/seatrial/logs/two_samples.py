"""Permutations of two samples that have no case in common."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from seatrial.stats import Floats

_AT_ONCE = 2_000_000  # rows times deals


def differences(old: Floats, new: Floats, deals: int, seed: int) -> Floats:
    """Return the new mean less the old, in each column: as observed, and then for each deal.

    Whole rows are dealt, so columns that go together still do. A NaN counts for neither side.
    """
    values = np.concatenate([old, new])
    is_known = ~np.isnan(values)
    centred = np.where(is_known, values - np.nanmean(values, axis=0), 0)
    both = np.hstack([centred, is_known]).astype(np.float32)
    sums = np.concatenate([sides @ both for sides in _sides(len(old), len(new), deals, seed)])
    total, count = np.hsplit(sums.astype(float), 2)
    rest = is_known.sum(axis=0) - count
    found: Floats = total * (1 / np.maximum(count, 1) + 1 / np.maximum(rest, 1))
    # Equal counts must give equal figures, however their sums were rounded.
    unit = np.maximum(found.std(axis=0), 1e-12) / 1000
    return np.asarray(np.round(found / unit) * unit)


def _sides(old: int, new: int, deals: int, seed: int) -> Iterator[NDArray[np.float32]]:
    """Yield rows that mark the new side: first as it is, then at random."""
    observed = np.repeat(np.array([0, 1], np.float32), [old, new])
    yield observed[None]
    random = np.random.default_rng(seed)
    step = max(_AT_ONCE // len(observed), 1)
    for done in range(0, deals, step):
        yield random.permuted(np.tile(observed, (min(step, deals - done), 1)), axis=1)


def ranks(values: Floats) -> Floats:
    """Return the share of the known values that each is above, with ties counted as half."""
    known = np.sort(values[~np.isnan(values)])
    places = np.searchsorted(known, values, "left") + np.searchsorted(known, values, "right")
    return np.where(np.isnan(values), np.nan, places / (2 * max(len(known), 1)))
