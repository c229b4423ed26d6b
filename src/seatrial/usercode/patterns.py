"""The user's regular expressions. Unlike Python's own, they can be stopped."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from seatrial.errors import FatalError, InputError
from seatrial.util.wording import quote

SECONDS = 2
MOST_REPEATS = 100_000

_PIECE = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\{(\d+)(?:,\d*)?\}|.", re.DOTALL)


class Pattern:
    """A regular expression whose searches raise FatalError after `SECONDS`."""

    def __init__(self, source: str, name: str) -> None:
        import regex

        self._source = source
        self._name = name
        try:
            self.groups = re.compile(source).groups  # only Python's syntax is promised
            if _unrolled(source) > MOST_REPEATS + len(source):
                raise InputError(f"{name} repeats over {MOST_REPEATS:,} times. Use + instead.")
            self._compiled = regex.compile(source)
        except (re.error, regex.error, RecursionError, OverflowError) as error:
            raise InputError(f"{name} is not a valid regular expression: {error}.") from None

    def search(self, text: str) -> Any:
        with self._timed():
            return self._compiled.search(text, timeout=SECONDS)

    def matches(self, text: str) -> Iterator[Any]:
        with self._timed():
            yield from self._compiled.finditer(text, timeout=SECONDS)

    def replace(self, text: str, other: str) -> str:
        """Return a text with another, as it stands, in place of each match that is not empty."""
        with self._timed():
            return str(self._compiled.sub(lambda match: match[0] and other, text, timeout=SECONDS))

    @contextmanager
    def _timed(self) -> Iterator[None]:
        try:
            yield
        except (TimeoutError, MemoryError):
            raise FatalError(
                f"{self._name} {quote(self._source)} took over {SECONDS} s on one reply. Simplify "
                "it: a repeat inside a repeat, as in (a|aa)+, can take for ever."
            ) from None


@lru_cache(maxsize=1024)
def compile_pattern(source: str, name: str) -> Pattern:
    """Compile a user's pattern, or raise an InputError that calls it `name`."""
    return Pattern(source, name)


def _unrolled(source: str) -> int:
    """Return a pattern's size with each counted repeat written out, as it is when compiled."""
    sizes = [0]  # of the whole, and of each group that is open
    last = 0
    for piece in _PIECE.finditer(source):
        if piece[1]:
            sizes[-1] += last * max(int(piece[1]) - 1, 0)
        elif piece[0] == "(":
            sizes.append(0)
        else:
            last = sizes.pop() if piece[0] == ")" and sizes[1:] else 1
            sizes[-1] += last
    return sum(sizes)
