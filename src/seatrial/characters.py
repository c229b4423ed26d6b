"""Gives each character one form, and drops what a reader would not see."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable
from itertools import accumulate

_LOOKALIKES = dict.fromkeys("−‐‑‒–", "-") | dict.fromkeys("’‘ʼ", "'") | dict.fromkeys("“”„", '"')


_INVISIBLE = re.compile("[\u034f\u180b-\u180d\ufe00-\ufe0f]")  # beside those of category Cf


_EMPHASIS = re.compile(
    r"""(?<![A-Za-z0-9*_\\]) (\*{1,3}|_{1,3}) (?=[^\s*_])
        ((?: [^*_\n] | (?<=\w)_(?=[^\W_]) ){1,500}) (?<=\S) \1 (?![A-Za-z0-9*_])""",
    re.VERBOSE,
)


_SUPERSCRIPT = re.compile("[⁰¹²³⁴-⁹]+")


class _PlainForms(dict[int, str]):
    """A table for `str.translate`, which works out each character's plain form when it is met."""

    def __missing__(self, code: int) -> str:
        self[code] = "".join(map(_plain_form, unicodedata.normalize("NFKC", chr(code))))
        return self[code]


def _plain_form(character: str) -> str:
    if unicodedata.category(character) == "Cf" or _INVISIBLE.match(character):
        return ""
    return str(int(character)) if character.isdecimal() else _LOOKALIKES.get(character, character)


_PLAIN = _PlainForms()


def plain(text: str) -> str:
    """Return the text with one form for each character, and none that is invisible."""
    if text.isascii():
        return text
    text = _SUPERSCRIPT.sub(r"^\g<0>", text)  # or else 10² would become 102
    return unicodedata.normalize("NFKC", text.translate(_PLAIN))


def legible(text: str) -> str:
    """Return the text as a person reads it: plain, and without Markdown's emphasis."""
    text = plain(text)
    return _EMPHASIS.sub(r"\2", text) if "*" in text or "_" in text else text


def legible_with_places(text: str) -> tuple[str, Callable[[int], int]]:
    """Return a legible text, and a function from a place in it to that in the original."""

    def unmarked(match: re.Match[str]) -> str:
        invisible = "\u200b" * len(match[1])
        return invisible + match[2] + invisible

    if "*" in text or "_" in text:
        text = _EMPHASIS.sub(unmarked, text)
    if text.isascii():
        return text, int
    ends: list[int] = []

    def place(at: int) -> int:
        if not ends:
            ends.extend(accumulate(len(_PLAIN[ord(character)]) for character in text))
        return bisect_right(ends, at)

    return text.translate(_PLAIN), place
