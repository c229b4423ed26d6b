"""The edits that turn an input into its variant, and the fewest of them that break a case."""

import re
from collections.abc import Awaitable, Callable, Sequence
from difflib import SequenceMatcher
from itertools import accumulate
from typing import NamedTuple

LONGEST = 4000  # tokens that are compared

_TOKEN = re.compile(r"\w+(?:['’]\w+)?|\s+|.", re.DOTALL)


class Edit(NamedTuple):
    """Puts `new` in the place of `old`, which starts at a place in the original."""

    start: int
    old: str
    new: str

    @property
    def is_of_a_word(self) -> bool:
        """Whether it does more to a word than change its letter case."""
        return self.old[:1].isalpha() and self.old.lower() != self.new.lower()

    def __str__(self) -> str:
        return worded(self.old, self.new)


def worded(old: str, new: str) -> str:
    if not (old.strip() or new.strip()):
        return "wider spacing"
    if not (old.strip() and new.strip()):
        return f"`{new.strip()}` added" if new.strip() else f"`{old.strip()}` dropped"
    return f"`{old}` to `{new}`"


def edits_between(original: str, variant: str) -> list[Edit]:
    """Return the changes from one text to another, a word at a time."""
    olds, news = (_TOKEN.findall(text) for text in (original, variant))
    if max(len(olds), len(news)) > LONGEST:
        return [Edit(0, original, variant)]
    starts = [0, *accumulate(map(len, olds))]
    one, other = ([" " if t.isspace() else t.lower() for t in side] for side in (olds, news))
    edits = []
    for _, i, end_i, j, end_j in SequenceMatcher(None, one, other, autojunk=False).get_opcodes():
        if end_i - i == end_j - j:
            pairs = zip(starts[i:end_i], olds[i:end_i], news[j:end_j], strict=True)
            edits += [Edit(start, old, new) for start, old, new in pairs if old != new]
        else:
            edits.append(Edit(starts[i], "".join(olds[i:end_i]), "".join(news[j:end_j])))
    return edits


def applied(original: str, edits: Sequence[Edit]) -> str:
    for start, old, new in sorted(
        edits, key=lambda each: (each.start, len(each.old)), reverse=True
    ):
        original = original[:start] + new + original[start + len(old) :]
    return original


async def fewest(
    edits: list[Edit], breaks: Callable[[list[Edit]], Awaitable[bool | None]]
) -> tuple[list[Edit], bool]:
    """Return edits that still break a case, and whether none of them can be left out.

    This is Zeller's delta debugging. `breaks` gives None once it may not be asked again.
    """
    parts = 2
    while len(edits) > 1:
        size = -(-len(edits) // parts)
        chunks = [edits[at : at + size] for at in range(0, len(edits), size)]
        rests = [[each for each in edits if each not in chunk] for chunk in chunks]
        for tried in chunks + (rests if len(chunks) > 2 else []):
            if (is_broken := await breaks(tried)) is None:
                return edits, False
            if is_broken:
                edits, parts = tried, 2
                break
        else:
            if size == 1:
                break
            parts = min(2 * parts, len(edits))
    return edits, True
