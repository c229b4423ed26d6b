"""Finds the condition, or pair of conditions, that best sets some cases apart from the rest.

Trying thousands of conditions finds one that looks telling even in noise. So the same search is
run on shuffled outcomes, and its best scores there are what a real one has to beat (Westfall and
Young 1993).
"""

import math
from typing import NamedTuple

import numpy as np

from seatrial.stats import Flags, Floats, Integers

FEWEST = 3  # marked cases that a condition must cover
ANCHORS = 6  # the best single conditions, each of which is tried with every partner
PARTNERS = 500  # the commonest conditions
# A pair is one of hundreds that were tried for its anchor, so it must be that much likelier.
PAIR_PENALTY = math.log(PARTNERS)


class Subgroup(NamedTuple):
    """The cases that meet some conditions, and the log-likelihood ratio that they stand out by."""

    conditions: tuple[int, ...]
    score: float


class SubgroupSearch:
    """A search over one table of cases by conditions.

    `bonus` is added to each condition's score, and only those that are `pairable` are paired.
    """

    def __init__(self, meets: Flags, bonus: Floats, pairable: Flags) -> None:
        self._meets = meets.view(np.uint8)
        self._bonus = bonus
        self._pairable = pairable
        self._sizes = _count(self._meets)
        commonest = np.argsort(-self._sizes, kind="stable")
        self._partners = commonest[pairable[commonest]][:PARTNERS]
        self._of_partners = np.ascontiguousarray(self._meets[:, self._partners])
        self._pair_sizes: dict[int, Integers] = {}
        counts = np.arange(len(meets) + 1)
        self._entropy = counts * np.log(np.maximum(counts, 1))

    def scores(self, marked: Integers) -> Floats:
        """Return each single condition's score, given the places of the marked cases."""
        return self._scores(_count(self._meets[marked]), self._sizes, len(marked), self._bonus)

    def best(self, marked: Integers) -> Subgroup:
        """Return the best condition or pair. Its score is 0 if there is none."""
        if not len(self._sizes):
            return Subgroup((), 0.0)
        singles = self.scores(marked)
        best = Subgroup((int(singles.argmax()),), float(singles.max()))
        eligible = np.where(self._pairable, singles, 0)
        anchors = np.argpartition(-eligible, min(ANCHORS, len(eligible) - 1))[:ANCHORS]
        for anchor in anchors[eligible[anchors] > 0].tolist():
            hits = _count(self._of_partners[marked[self._meets[marked, anchor] > 0]])
            scores = self._scores(hits, self._sizes_with(anchor), len(marked), self._bonus[anchor])
            if (score := float(scores.max()) - PAIR_PENALTY) > best.score:
                partner = (scores + self._bonus[self._partners] / 100).argmax()
                best = Subgroup((anchor, int(self._partners[partner])), score)
        return best

    def by_chance(self, marked: int, shuffles: int, random: np.random.Generator) -> Floats:
        """Return the best score under each of some random markings of so many cases."""
        draws = (random.choice(len(self._meets), marked, replace=False) for _ in range(shuffles))
        return np.array([self.best(each).score for each in draws])

    def _sizes_with(self, anchor: int) -> Integers:
        if anchor not in self._pair_sizes:
            self._pair_sizes[anchor] = _count(self._of_partners[self._meets[:, anchor] > 0])
        return self._pair_sizes[anchor]

    def _scores(self, hits: Integers, sizes: Integers, marked: int, bonus: Floats) -> Floats:
        """Return the log-likelihood ratio of each two-by-two table, or 0 if it has no excess."""
        total = len(self._meets)
        entropy = self._entropy
        places = np.flatnonzero((hits >= FEWEST) & (hits * total > sizes * marked))
        hit = hits[places]
        size = sizes[places]
        cells = entropy[hit] + entropy[size - hit] + entropy[marked - hit]
        cells += entropy[total - size - marked + hit]
        margins = entropy[size] + entropy[total - size] + entropy[marked] + entropy[total - marked]
        scores = np.zeros(len(hits))
        scores[places] = cells - margins + entropy[total]
        return np.where(scores > 0, scores + bonus, 0)


def _count(rows: np.ndarray) -> Integers:
    counts: Integers = rows.sum(axis=0, dtype=np.uint16).astype(np.intp)
    return counts


def p_of(score: float, by_chance: Floats) -> float:
    """Return how often chance alone scores as high."""
    return float(1 + (by_chance >= score - 1e-9).sum()) / (1 + len(by_chance))
