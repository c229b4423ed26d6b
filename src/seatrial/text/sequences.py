"""Splits text into the tokens that ROUGE and BLEU count, and finds what two lists of them share."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any

from seatrial.text.normal import UNSPACED
from seatrial.text.stems import stem

LONGEST_WORD = 50  # that is stemmed

_LETTER = r"(?:[^\W_]|[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff])"
_WORD = re.compile(rf"{UNSPACED.pattern}|(?:(?!{UNSPACED.pattern}){_LETTER})+")
_CLITIC = r"(?:n't|'(?:s|m|d|ll|re|ve))\b"
_TOKEN = re.compile(
    rf"""{UNSPACED.pattern} | (?<=\w){_CLITIC} | \.\.\. | --
      | (?: (?!{UNSPACED.pattern}|(?<=\w){_CLITIC})
            (?: {_LETTER} | _ | (?<=\w)[-./'](?=\w) | (?<=\d)[,:](?=\d) ) )+
      | \S""",
    re.VERBOSE | re.IGNORECASE,
)


def stemmed_words(text: str) -> list[str]:
    """Split a text in any script into stemmed, lower-case words, with no punctuation."""
    words = (found[0] for found in _WORD.finditer(unicodedata.normalize("NFC", text).lower()))
    return [stem(word) if 3 < len(word) <= LONGEST_WORD else word for word in words]


def treebank_tokens(text: str) -> list[str]:
    """Split a text into words as written, with punctuation and endings such as n't apart."""
    return [found[0] for found in _TOKEN.finditer(unicodedata.normalize("NFC", text))]


def shared_length(sequences: Sequence[list[Any]]) -> int:
    """Return the length of the prefix that all the sequences share."""
    first = min(sequences)
    last = max(sequences)
    low = 0
    high = min(len(first), len(last))
    while low < high:  # comparing slices is many times quicker than a loop over the items
        middle = (low + high + 1) // 2
        if first[low:middle] == last[low:middle]:
            low = middle
        else:
            high = middle - 1
    return low


def ngrams(words: list[str], size: int) -> Counter[tuple[str, ...]]:
    """Count each run of `size` words."""
    return Counter(zip(*(words[start:] for start in range(size)), strict=False))


def _places(words: list[str]) -> dict[str, int]:
    """Map each word to an integer with a bit set at each of its places.

    One step of arithmetic then does a whole row of a dynamic-programming table.
    """
    places: dict[str, int] = {}
    for place, word in enumerate(words):
        places[word] = places.get(word, 0) | 1 << place
    return places


def common_subsequence(one: list[str], other: list[str]) -> int:
    """Return the length of the longest common subsequence (Hyyrö 2004)."""
    one, other = sorted((one, other), key=len)
    places = _places(one)
    everything = (1 << len(one)) - 1
    row = everything
    for word in other:
        matched = row & places.get(word, 0)
        row = ((row + matched) | (row - matched)) & everything
    return len(one) - row.bit_count()


def edit_distance(one: list[str], other: list[str]) -> int:
    """Return the Levenshtein distance between two lists of words (Myers 1999)."""
    one, other = sorted((one, other), key=len)
    places = _places(one)
    everything = (1 << len(one)) - 1
    # Where the distance rises and falls, down the table's current column.
    rises = everything
    falls = 0
    for word in other:
        equal = places.get(word, 0) | falls
        same = (((equal & rises) + rises) ^ rises) | equal
        up = (falls | ~(same | rises)) << 1 | 1
        down = (rises & same) << 1
        rises = (down | ~(same | up)) & everything
        falls = up & same & everything
    return len(other) + rises.bit_count() - falls.bit_count()


def fragments(source: list[str], summary: list[str]) -> list[int]:
    """Return the lengths of the runs that the summary copies from the source (Grusky 2018).

    Each run is as long as it can be.
    """
    text = "\0".join(["", *source, ""])
    lengths = []
    start = 0
    while start < len(summary):
        end = start
        run = "\0"
        at = 0
        while end < len(summary):
            run = f"{run}{summary[end]}\0"
            at = text.find(run, at)
            if at < 0:
                break
            end += 1
        if end > start:
            lengths.append(end - start)
        start = max(end, start + 1)
    return lengths
