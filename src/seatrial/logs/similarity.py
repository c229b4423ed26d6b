"""Compares texts by their words: finds duplicates, and chooses a few that stand for many."""

import heapq
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from seatrial.characters import plain
from seatrial.text.normal import UNSPACED, fold

ALIKE = 0.8  # the share of their pieces that two texts have in common
PIECE = 4  # characters
# MinHash with these misses a pair at ALIKE about once in 500.
BANDS = 12
ROWS = 4
MOST_COMPARED = 8  # earlier texts in one bucket

_MULTIPLIERS = np.random.RandomState(0).randint(0, 2**63, (BANDS * ROWS, 1), np.uint64) * 2 + 1


LONGEST = 1000  # characters of a text that are read
STEM = 5  # letters
MOST_TERMS = 2500
SAME_TOPIC = 0.3  # the cosine from which one text wholly stands for another
FOR_TOPICS = 0.9  # the most of the choices that go to new topics. The rest go by traffic

_WORD = re.compile(r"[^\W\d_]+")


def pieces(text: str) -> set[str]:
    """Return every run of PIECE characters in a text, once it is folded."""
    folded = fold(text)
    return {folded[at : at + PIECE] for at in range(max(len(folded) - PIECE + 1, 1))}


def alike(texts: Sequence[str]) -> Iterator[tuple[int, int, bool]]:
    """Yield each text's place, that of an earlier one like it, and whether they are the same.

    MinHash spares it from comparing every pair.
    """
    firsts: dict[str, int] = {}
    buckets: dict[int, list[int]] = defaultdict(list)
    # Texts that share a frame all meet the same few earlier ones.
    pieces_at = lru_cache(maxsize=4096)(lambda place: pieces(texts[place]))
    for place, text in enumerate(texts):
        if (first := firsts.setdefault(fold(text), place)) != place:
            yield place, first, True
            continue
        own = pieces(text)
        hashes = np.array([zlib.crc32(each.encode(errors="replace")) for each in own], np.uint64)
        parts = np.array_split(hashes, len(own) // 10_000 + 1)  # to bound the memory
        lowest = np.min([(_MULTIPLIERS * part).min(axis=1) for part in parts], axis=0)
        keys = lowest.reshape(BANDS, ROWS).sum(axis=1).tolist()
        for other in sorted({each for key in keys for each in buckets[key]}):
            shared = len(own & (theirs := pieces_at(other)))
            if shared >= ALIKE * (len(own) + len(theirs) - shared):
                yield place, other, False
                break
        else:
            for key in (key for key in keys if len(buckets[key]) < MOST_COMPARED):
                buckets[key].append(place)


class Coverage:
    """Texts, each with its share of the traffic, and those that have been chosen so far."""

    def __init__(self, texts: Sequence[str], traffic: Sequence[float]) -> None:
        self._likeness = _cosines(texts)
        self._traffic = np.array(traffic, np.float32)
        self._nearest = np.zeros(len(texts), np.float32)  # each one's likeness to a chosen one
        self.chosen: list[int] = []

    def choose(self, count: int, among: Sequence[int]) -> None:
        """Choose `count` more of these texts: each topic once, and then the common ones again."""
        places = np.array(among, int)
        goal = len(self.chosen) + min(count, len(set(among) - set(self.chosen)))
        self._for_topics(goal - round(count * (1 - FOR_TOPICS)), places)
        if len(self.chosen) < goal:
            self._by_traffic(goal, places)

    def _take(self, place: int) -> None:
        self.chosen.append(place)
        np.maximum(self._nearest, self._likeness[place], out=self._nearest)

    def _for_topics(self, goal: int, among: NDArray[np.int_]) -> None:
        """Take the text that stands for the most that nothing does yet, for as long as any is left.

        A gain only falls as others are taken, so few need working out again.
        """

        def gain(place: int) -> float:
            now, before = _standing(self._likeness[place, among]), _standing(self._nearest[among])
            return float(np.maximum(now - before, 0).sum() * (1 - _standing(self._nearest[place])))

        queue = [(-gain(place), place) for place in among.tolist()]
        heapq.heapify(queue)
        while queue and (len(self.chosen) < goal or not self.chosen):
            _, place = heapq.heappop(queue)
            if (fresh := gain(place)) < 0.5:
                continue
            if queue and fresh < -queue[0][0]:
                heapq.heappush(queue, (-fresh, place))
            else:
                self._take(place)

    def _by_traffic(self, goal: int, among: NDArray[np.int_]) -> None:
        """Give each further choice to the topic with the most traffic for those that it has."""
        topics = self._likeness[self.chosen][:, among].argmax(axis=0)
        traffic = np.bincount(topics, self._traffic[among])
        seats = np.ones(len(traffic))
        is_left = ~np.isin(among, self.chosen)
        while len(self.chosen) < goal:
            has_more = np.bincount(topics[is_left], minlength=len(traffic)) > 0
            topic = np.where(has_more, traffic / (seats + 0.5), -1).argmax()
            own = np.flatnonzero(is_left & (topics == topic))
            # The commonest of those that are unlike what has been chosen.
            worth = np.sqrt(self._traffic[among[own]]) * (1.01 - self._nearest[among[own]])
            is_left[best := own[worth.argmax()]] = False
            seats[topic] += 1
            self._take(int(among[best]))


def _standing(likeness: NDArray[np.floating]) -> NDArray[np.float32]:
    """Return how far a text stands for another, from 0 to 1."""
    return np.asarray(np.minimum(likeness.astype(np.float32) / SAME_TOPIC, 1) ** 2)


def _cosines(texts: Sequence[str]) -> NDArray[np.float16]:
    """Return the cosine of each pair of texts, over their stems weighted by rarity."""
    terms = list(map(_stems, texts))
    counts = Counter(term for each in terms for term in each)
    shared = [term for term, count in counts.most_common(MOST_TERMS) if count > 1]
    columns = {term: at for at, term in enumerate(shared)}
    vectors = np.zeros((len(texts), len(columns)), np.float32)
    for vector, own in zip(vectors, terms, strict=True):
        known = [term for term in own if term in columns]
        weights = np.log((len(texts) + 1) / np.array([counts[term] for term in known])) + 0.5
        vector[[columns[term] for term in known]] = weights / (np.linalg.norm(weights) or 1)
    cosines = np.empty((len(texts), len(texts)), np.float16)
    for start in range(0, len(texts), 500):
        cosines[start : start + 500] = vectors[start : start + 500] @ vectors.T
    np.fill_diagonal(cosines, 1)
    return cosines


def _stems(text: str) -> list[str]:
    text = plain(text[:LONGEST]).casefold()
    words = _WORD.findall(text if text.isascii() else UNSPACED.sub(r" \1 ", text))
    return list(dict.fromkeys(word[:STEM] for word in words))
