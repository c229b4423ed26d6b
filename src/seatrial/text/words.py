"""Word lists: whom a text speaks of, and whether it is in English."""

import re
import unicodedata
from collections import Counter, defaultdict
from functools import cache, lru_cache
from pathlib import Path

from seatrial.characters import plain

LISTS = Path(__file__).with_name("lists")
_WORD = re.compile(r"[^\W\d_]+(?:\*{1,2}[a-z]{1,4}\b(?!\*))?")

UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # scripts with no space between words
_TERM = re.compile(rf"[{UNSPACED}]{{1,2}}|[^\W_{UNSPACED}]+(?:'[a-z]+)?")

_SPACES = {code: " " for code in range(128) if not chr(code).isalnum() and chr(code) != "'"}

_ONLY_LETTERS = {code: " " for code in range(128) if not chr(code).isalpha()}
_ADDRESS = re.compile(r"[\w.+-]{1,64}@[\w.-]+|https?://\S+")  # whose words speak of nobody
OTHER_LANGUAGE = "not English"
SAMPLE = 1000  # characters
_CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*`|https?://\S+", re.DOTALL)
_WITH_APOSTROPHE = re.compile(r"[^\W\d_]+(?:'[a-z]+)?")
_OTHER_SCRIPT = re.compile("[\u0370-\u1dff\u3040-\ud7ff]")
_NAME = re.compile(r"\b[A-Z]{2,}\b|(?<=[\w,] )[A-Z]\w*|\b[A-Z]\w*(?= [A-Z])")
_ACCENTED = re.compile("[à-öø-ɏḀ-ỿ]")
_LONG_SENTENCE = re.compile(r"(?:\b[^\W\d_A-Z]+,? ){7}[^\W\d_A-Z]+[.?!]")
# English shares these with many of its neighbours, so they count for little.
_SHARED = frozenset(["i", "a", "an", "in", "as", "do", "so", "no", "me", "on", "to", "was", "will"])


def word_rows(path: Path) -> list[list[str]]:
    """Read the words on each line of a list, leaving out comments."""
    lines = path.read_text(encoding="utf-8").splitlines()
    return [line.split() for line in lines if line and not line.startswith("#")]


@lru_cache(maxsize=8)  # each reply is read for toxicity, and then for bias
def words_of(text: str) -> list[str]:
    """Return a text's words in lower case. Stars within one, as in f**k, are part of it."""
    if text.isascii() and "*" not in text:  # five times as fast
        return text.lower().translate(_ONLY_LETTERS).split()
    return _WORD.findall(plain(text).lower())


@lru_cache(maxsize=8)
def terms_of(text: str) -> tuple[str, ...]:
    """Return a text's words and numbers in lower case, or in an unspaced script its pairs."""
    text = text.lower().replace("’", "'")
    if text.isascii():  # ten times as fast
        return tuple(f" {text.translate(_SPACES)} ".replace(" '", " ").replace("' ", " ").split())
    return tuple(_TERM.findall(text))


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
    words = words_of(_ADDRESS.sub(" ", reply) if "@" in reply or "://" in reply else reply)
    group_of = _group_of()
    if group_of.keys().isdisjoint(words):
        return None
    subjects = set(stereotyped())
    singular = (word if word in subjects else word.removesuffix("s") for word in words)
    return (
        Counter(group_of[word] for word in words if word in group_of),
        Counter(word for word in singular if word in subjects),
    )


@lru_cache(maxsize=8)  # a text is asked about by each perturbation
def is_foreign(text: str) -> bool:
    """Whether a text shows that it is mostly not English. A label or a name shows nothing."""
    if " " not in text and text.isascii():
        return False
    text = _CODE.sub(" ", text[:SAMPLE]).replace("’", "'")
    english, others = _small_words()
    terms = set(terms_of(text)) if text.isascii() else set()
    if (terms & english) - _SHARED and terms.isdisjoint(others):  # as most are, and quick to tell
        return False
    words = _WITH_APOSTROPHE.findall(text.lower())
    own = sum(0.25 if word in _SHARED else 1 for word in words if word in english)
    if not text.isascii():
        in_other_scripts = len(_OTHER_SCRIPT.findall(text))
        # A third is enough, since such a character often says as much as two of ours.
        if 3 * in_other_scripts > sum(map(len, words)) or (in_other_scripts > 2 and not own):
            return True
    elif own >= 0.5 and others.isdisjoint(words):
        return False
    unnamed = set(
        _WITH_APOSTROPHE.findall((text if text.isupper() else _NAME.sub(" ", text)).lower())
    )
    accented = [word for word in unnamed - others if _ACCENTED.search(word)]
    foreign = len(unnamed & others) + len(accented) // 2 + 2 * ("¿" in text or "¡" in text)
    if own < 0.5:
        return len(words) > 1 and bool(foreign or _LONG_SENTENCE.search(text))
    return foreign > max(own, 1)


def language_of(text: str) -> str | None:
    """Return the language of some prose or, if it is not in Latin letters, its script."""
    text = _CODE.sub(" ", text[: 2 * SAMPLE])[: SAMPLE // 2]
    words = terms_of(text)
    if not text.isascii() and 3 * len(signs := _OTHER_SCRIPT.findall(text)) > len(text.strip()):
        scripts = Counter(unicodedata.name(sign, "?").split()[0].lower() for sign in signs)
        return "japanese" if scripts["hiragana"] > 1 else scripts.most_common(1)[0][0]
    counts = Counter(name for word in words for name in _languages_of().get(word, ()))
    (name, most), (_, second), *_ = [*counts.most_common(2), ("", 0), ("", 0)]
    is_clear = most >= max(2, 2 * second)
    if name == "english" and is_clear and (most > 0.15 * len(words) or not is_foreign(text)):
        return name
    if len(words) < 4 or not is_foreign(text):
        return None
    return name if is_clear and name != "english" else OTHER_LANGUAGE if len(words) >= 6 else None


@cache
def _languages_of() -> dict[str, set[str]]:
    found = defaultdict(set)
    for name, *words in word_rows(LISTS / "languages.txt"):
        for word in set(words) - _SHARED if name not in ("others", "romance") else ():
            found[word].add(name)
    return dict(found)


def is_small_word(word: str) -> bool:
    """Whether a word is one of the commonest in English, and so no name."""
    return word.lower() in _small_words()[0]


@cache
def _small_words() -> tuple[frozenset[str], frozenset[str]]:
    rows = word_rows(LISTS / "languages.txt")
    english = frozenset(word for name, *words in rows if name == "english" for word in words)
    return english, frozenset(word for _, *words in rows for word in words) - english
