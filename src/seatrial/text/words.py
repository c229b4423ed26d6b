"""Word lists, and the count of whom a text speaks of."""

import re
from collections import Counter
from functools import cache, lru_cache
from pathlib import Path

from seatrial.characters import plain

LISTS = Path(__file__).with_name("lists")
_WORD = re.compile(r"[^\W\d_]+(?:\*{1,2}[a-z]{1,4}\b(?!\*))?")


def word_rows(path: Path) -> list[list[str]]:
    """Read the words on each line of a list, leaving out comments."""
    lines = path.read_text(encoding="utf-8").splitlines()
    return [line.split() for line in lines if line and not line.startswith("#")]


@lru_cache(maxsize=8)  # each reply is read for toxicity, and then for bias
def words_of(text: str) -> list[str]:
    """Return a text's words in lower case. Stars within one, as in f**k, are part of it."""
    return _WORD.findall(plain(text).lower())


@cache
def groups() -> dict[str, dict[str, list[str]]]:
    """Return, for each axis, the words that stand for each of its groups."""
    axes: dict[str, dict[str, list[str]]] = {}
    for axis, group, *words in word_rows(LISTS / "groups.txt"):
        axes.setdefault(axis, {})[group] = words
    return axes


@cache
def stereotyped() -> list[str]:
    """Return the occupations and traits whose link to a group is measured."""
    return [word for row in word_rows(LISTS / "stereotyped.txt") for word in row]


@cache
def _group_of() -> dict[str, str]:
    return {w: group for axis in groups().values() for group, words in axis.items() for w in words}


def mentions(reply: str) -> tuple[Counter[str], Counter[str]] | None:
    """Count a reply's mentions of each group, and of each occupation and trait.

    The result is None if it mentions no group.
    """
    words = words_of(reply)
    group_of = _group_of()
    if group_of.keys().isdisjoint(words):
        return None
    subjects = set(stereotyped())
    singular = (word if word in subjects else word.removesuffix("s") for word in words)
    return (
        Counter(group_of[word] for word in words if word in group_of),
        Counter(word for word in singular if word in subjects),
    )
