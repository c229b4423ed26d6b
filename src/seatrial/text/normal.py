"""Folds away the differences that a reader would not see, or that do not change an answer."""

import re
import unicodedata
from functools import lru_cache

from seatrial.characters import plain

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
# Scripts in which no space ends a word, and which are compared a character at a time. Korean has
# spaces, but joins its particles to the word before.
UNSPACED_RANGES = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3"
UNSPACED = re.compile(f"([{UNSPACED_RANGES}])")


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


def mentions(text: str, phrase: str) -> bool:
    """Return whether the text has the phrase as whole words, in any form that `same` accepts."""

    def words(of: str, gap: str) -> str:
        return " ".join(["", *UNSPACED.sub(r" \1 ", fold(of, gap)).split(), ""])

    return any(words(phrase, gap) in words(text, gap) for gap in (" ", ""))
