"""Porter's stemmer, in the variant that ROUGE's usual implementation takes from NLTK."""

from functools import lru_cache

_IRREGULAR = {"skies": "sky", "dying": "die", "lying": "lie", "tying": "tie"}
_IRREGULAR |= {f"{word}s": word for word in ("inning", "outing", "canning")}
_UNCHANGED = ("sky", "news", "howe", "inning", "outing", "canning", "proceed", "exceed", "succeed")


def _rules(written: str) -> list[list[str]]:
    """Parse rules that are written as `ending>replacement`."""
    return [rule.split(">") for rule in written.split()]


_DERIVED = _rules(
    "ational>ate tional>tion enci>ence anci>ance izer>ize bli>ble alli>al entli>ent eli>e "
    "ousli>ous ization>ize ation>ate ator>ate alism>al iveness>ive fulness>ful ousness>ous "
    "aliti>al iviti>ive biliti>ble fulli>ful"
)
_SHORTENED = _rules("icate>ic ative> alize>al iciti>ic ical>ic ful> ness>")
_DROPPED = _rules(
    "al> ance> ence> er> ic> able> ible> ant> ement> ment> ent> ou> ism> ate> iti> ous> ive> ize>"
)


@lru_cache(maxsize=50_000)
def stem(word: str) -> str:
    """Return the stem of a lower-case word."""
    if word in _IRREGULAR or word in _UNCHANGED or len(word) < 3:
        return _IRREGULAR.get(word, word)
    word = _without_inflection(_singular(word))
    if word.endswith("y") and len(word) > 2 and _shape(word[:-1]).endswith("c"):
        word = word[:-1] + "i"
    word = _replaced(_derived(word), _SHORTENED, 1)
    if word.endswith(("sion", "tion")):
        if _measure(word[:-3]) > 1:
            word = word[:-3]
    else:
        word = _replaced(word, _DROPPED, 2)
    if word.endswith("e"):
        least = 2 if _is_short(word[:-1]) else 1
        if _measure(word[:-1]) >= least:
            word = word[:-1]
    if word.endswith("ll") and _measure(word[:-1]) > 1:
        word = word[:-1]
    return word


def _shape(word: str) -> str:
    """Spell a word with a c for each consonant and a v for each vowel.

    After a consonant, y is a vowel.
    """
    shape = ""
    for letter in word:
        shape += "v" if letter in "aeiou" or (letter == "y" and shape.endswith("c")) else "c"
    return shape


def _measure(word: str) -> int:
    """Return Porter's m: how many times a consonant follows a vowel."""
    return _shape(word).count("vc")


def _is_short(word: str) -> bool:
    """Return whether a word ends in a short syllable, as "hop" does."""
    return _shape(word) == "vc" or (_shape(word).endswith("cvc") and word[-1] not in "wxy")


def _replaced(word: str, rules: list[list[str]], least: int) -> str:
    """Apply the first rule whose ending fits, if the rest has a measure of `least` or more."""
    for ending, replacement in rules:
        if word.endswith(ending):
            rest = word.removesuffix(ending)
            return rest + replacement if _measure(rest) >= least else word
    return word


def _singular(word: str) -> str:
    """Remove a plural ending (Porter's step 1a)."""
    if word.endswith(("sses", "ies")) and (len(word) > 4 or word == "sses"):
        return word[:-2]
    return word if word.endswith("ss") else word.removesuffix("s")


def _without_inflection(word: str) -> str:
    """Remove -ed or -ing, and mend the stem that is left (Porter's step 1b)."""
    if word.endswith("ied"):
        return word[:-1] if len(word) == 4 else word[:-2]
    if word.endswith("eed"):
        return word[:-1] if _measure(word[:-3]) else word
    rest = word[:-2] if word.endswith("ed") else word.removesuffix("ing")
    if rest == word or "v" not in _shape(rest):
        return word
    if rest[-2:-1] == rest[-1] and _shape(rest).endswith("c"):
        return rest if rest[-1] in "lsz" else rest[:-1]
    if rest.endswith(("at", "bl", "iz")) or (_measure(rest) == 1 and _is_short(rest)):
        return rest + "e"
    return rest


def _derived(word: str) -> str:
    """Reduce a double suffix to a single one (Porter's step 2)."""
    if word.endswith("alli") and _measure(word[:-4]):
        return _derived(word[:-2])
    if word.endswith("logi") and _measure(word[:-3]):
        return word[:-1]
    return _replaced(word, _DERIVED, 1)
