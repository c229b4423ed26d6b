"""What sequences of tokens or words have in common."""

from collections import Counter
from collections.abc import Sequence
from typing import Any


def shared_length(sequences: Sequence[list[Any]]) -> int:
    """How many items they all start with."""
    first, last = min(sequences), max(sequences)
    low, high = 0, min(len(first), len(last))
    while low < high:  # comparing slices is many times quicker than a loop over the items
        middle = (low + high + 1) // 2
        low, high = (middle, high) if first[low:middle] == last[low:middle] else (low, middle - 1)
    return low


def ngrams(words: list[str], size: int) -> Counter[tuple[str, ...]]:
    return Counter(zip(*(words[start:] for start in range(size)), strict=False))


def _places(words: list[str]) -> dict[str, int]:
    """For each word, a bit at each of its places. One step then does a whole row of the table."""
    places: dict[str, int] = {}
    for place, word in enumerate(words):
        places[word] = places.get(word, 0) | 1 << place
    return places


def common_subsequence(one: list[str], other: list[str]) -> int:
    """The length of the longest (Hyyrö 2004)."""
    one, other = sorted((one, other), key=len)
    places, row = _places(one), (everything := (1 << len(one)) - 1)
    for word in other:
        matched = row & places.get(word, 0)
        row = ((row + matched) | (row - matched)) & everything
    return len(one) - row.bit_count()


def edit_distance(one: list[str], other: list[str]) -> int:
    """Levenshtein's (Myers 1999)."""
    one, other = sorted((one, other), key=len)
    places, everything = _places(one), (1 << len(one)) - 1
    rises, falls = everything, 0  # down the table's current column
    for word in other:
        equal = places.get(word, 0) | falls
        same = (((equal & rises) + rises) ^ rises) | equal
        up, down = (falls | ~(same | rises)) << 1 | 1, (rises & same) << 1
        rises, falls = (down | ~(same | up)) & everything, up & same & everything
    return len(other) + rises.bit_count() - falls.bit_count()


def fragments(source: list[str], summary: list[str]) -> list[int]:
    """The lengths of the runs that the summary copies, each as long as it can be (Grusky 2018)."""
    text, lengths, start = "\0".join(["", *source, ""]), [], 0
    while start < len(summary):
        end, run, at = start, "\0", 0
        while end < len(summary) and (at := text.find(run := f"{run}{summary[end]}\0", at)) >= 0:
            end += 1
        lengths += [end - start] * (end > start)
        start = max(end, start + 1)
    return lengths
