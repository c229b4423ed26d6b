"""Finds texts that are the same or nearly so, without comparing every pair."""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from seatrial.text.normal import fold

ALIKE = 0.8  # the share of their pieces that two texts have in common
PIECE = 4  # characters
# MinHash with these misses a pair at ALIKE about once in 500.
BANDS = 12
ROWS = 4
MOST_COMPARED = 8  # earlier texts in one bucket

_MULTIPLIERS = np.random.RandomState(0).randint(0, 2**63, (BANDS * ROWS, 1), np.uint64) * 2 + 1


def pieces(text: str) -> set[str]:
    """Return every run of PIECE characters in a text, once it is folded."""
    folded = fold(text)
    return {folded[at : at + PIECE] for at in range(max(len(folded) - PIECE + 1, 1))}


def alike(texts: Sequence[str]) -> Iterator[tuple[int, int, bool]]:
    """Yield each text's place, that of an earlier one like it, and whether they are the same."""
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
        lowest = np.min(
            [
                (_MULTIPLIERS * part).min(axis=1)
                for part in np.array_split(hashes, len(own) // 10_000 + 1)
            ],
            axis=0,
        )
        keys = lowest.reshape(BANDS, ROWS).sum(axis=1).tolist()
        for other in sorted({each for key in keys for each in buckets[key]}):
            shared = len(own & (theirs := pieces_at(other)))
            if shared >= ALIKE * (len(own) + len(theirs) - shared):
                yield place, other, False
                break
        else:
            for key in (key for key in keys if len(buckets[key]) < MOST_COMPARED):
                buckets[key].append(place)
