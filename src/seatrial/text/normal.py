"""Folds away the differences that a reader would not see, or that do not change an answer."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable
from functools import lru_cache
from itertools import accumulate

_LOOKALIKES = dict.fromkeys("−‐‑‒–", "-") | dict.fromkeys("’‘ʼ", "'") | dict.fromkeys("“”„", '"')
_INVISIBLE = re.compile("[\u034f\u180b-\u180d\ufe00-\ufe0f]")  # beside those of category Cf
_EMPHASIS = re.compile(
    r"""(?<![A-Za-z0-9*_\\]) (\*{1,3}|_{1,3}) (?=[^\s*_])
        ((?: [^*_\n] | (?<=\w)_(?=[^\W_]) ){1,500}) (?<=\S) \1 (?![A-Za-z0-9*_])""",
    re.VERBOSE,
)
_SUPERSCRIPT = re.compile("[⁰¹²³⁴-⁹]+")
_THOUSANDS = re.compile(r"(?<![\d.,])\d{1,3}(?:,\d{3})+(?!,?\d)")
_ARTICLE = re.compile(r"(?<![\w'-])(?:an?|the)\s+(?=[\"'“«(\[*_]*[\w$€£])")
_MARK = re.compile(
    r"""(?P<counts> (?<=\d)[^\w\s](?=\d)       # 3.5, 3/4, 11:45
                  | (?<![\w.])\.(?=\d)         # .5
                  | (?<![\w-])-(?=[$€£]?\.?\d) # -4
                  | (?<=\w)-(?![\w-])          # A-
                  | [#%&@‰] | !(?==) )
      | [^\w\s] | _""",
    re.VERBOSE,
)
# Scripts that are written without spaces, and so are compared a character at a time.
UNSPACED_RANGES = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
UNSPACED = re.compile(f"([{UNSPACED_RANGES}])")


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


def fold(text: str, punctuation: str = " ") -> str:
    """Return the text without case, articles, extra spacing or punctuation.

    Each mark becomes `punctuation`. Signs and symbols stay.
    """

    def replace(mark: re.Match[str]) -> str:
        is_punctuation = mark[0] == "`" or unicodedata.category(mark[0])[0] == "P"
        return punctuation if is_punctuation and not mark["counts"] else mark[0]

    text = plain(text).casefold()
    if text.isalnum():
        return text
    text = _THOUSANDS.sub(lambda number: number[0].replace(",", ""), _ARTICLE.sub("", text))
    return " ".join(_MARK.sub(replace, text).split()) or text.strip()


@lru_cache(maxsize=1024)
def _fold_short(text: str, punctuation: str) -> str:
    return fold(text, punctuation)


def same(one: str, other: str) -> bool:
    """Return whether two texts differ only in form.

    Punctuation may stand for a space, or for nothing.
    """
    folded = _fold_short if len(one) + len(other) < 200 else fold
    return one == other or any(folded(one, gap) == folded(other, gap) for gap in (" ", ""))


def tokens(text: str) -> list[str]:
    """Split a text into folded words, or into characters where its script has no spaces."""
    return UNSPACED.sub(r" \1 ", fold(text, "")).split()


def states(text: str, phrase: str) -> bool:
    """Return whether the text has the phrase as whole words, in any form that `same` accepts."""

    def words(of: str, gap: str) -> str:
        return " ".join(["", *UNSPACED.sub(r" \1 ", fold(of, gap)).split(), ""])

    return any(words(phrase, gap) in words(text, gap) for gap in (" ", ""))
