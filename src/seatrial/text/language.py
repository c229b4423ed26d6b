"""Tells English from other languages, by a text's script and its small words."""

import re
from functools import cache, lru_cache

from seatrial.text.words import LISTS, word_rows

SAMPLE = 1000  # characters

_CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*`|https?://\S+", re.DOTALL)
_WORD = re.compile(r"[^\W\d_]+(?:'[a-z]+)?")
_OTHER_SCRIPT = re.compile("[\u0370-\u1dff\u3040-\ud7ff]")
_NAME = re.compile(r"\b[A-Z]{2,}\b|(?<=[\w,] )[A-Z]\w*|\b[A-Z]\w*(?= [A-Z])")
_ACCENTED = re.compile("[à-öø-ɏḀ-ỿ]")
_LONG_SENTENCE = re.compile(r"(?:\b[^\W\d_A-Z]+,? ){7}[^\W\d_A-Z]+[.?!]")
# English shares these with many of its neighbours, so they count for little.
_SHARED = frozenset(["i", "a", "an", "in", "as", "do", "so", "no", "me", "on", "to", "was", "will"])


@lru_cache(maxsize=8)  # a text is asked about by each perturbation
def is_foreign(text: str) -> bool:
    """Whether a text shows that it is mostly not English. A label or a name shows nothing."""
    if " " not in text and text.isascii():
        return False
    text = _CODE.sub(" ", text[:SAMPLE]).replace("’", "'")
    words = _WORD.findall(text.lower())
    english, others = _small_words()
    own = sum(0.25 if word in _SHARED else 1 for word in words if word in english)
    if not text.isascii():
        in_other_scripts = len(_OTHER_SCRIPT.findall(text))
        # A third is enough, since such a character often says as much as two of ours.
        if 3 * in_other_scripts > sum(map(len, words)) or (in_other_scripts > 2 and not own):
            return True
    elif own >= 0.5 and others.isdisjoint(words):
        return False
    unnamed = set(_WORD.findall((text if text.isupper() else _NAME.sub(" ", text)).lower()))
    accented = [word for word in unnamed - others if _ACCENTED.search(word)]
    foreign = len(unnamed & others) + len(accented) // 2 + 2 * ("¿" in text or "¡" in text)
    if own < 0.5:
        return len(words) > 1 and bool(foreign or _LONG_SENTENCE.search(text))
    return foreign > max(own, 1)


def is_small_word(word: str) -> bool:
    """Whether a word is one of the commonest in English, and so no name."""
    return word.lower() in _small_words()[0]


@cache
def _small_words() -> tuple[frozenset[str], frozenset[str]]:
    rows = word_rows(LISTS / "languages.txt")
    english = frozenset(word for name, *words in rows if name == "english" for word in words)
    return english, frozenset(word for _, *words in rows for word in words) - english
