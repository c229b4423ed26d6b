"""Splits text into the tokens that ROUGE, BLEU and their kin count."""

import re
import unicodedata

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
