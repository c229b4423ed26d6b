"""How one reply differs from another: word by word, and in the facts that it states."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher
from typing import Literal, NamedTuple, TypeVar

from seatrial.text.words import UNSPACED, is_small_word, terms_of

Mark = Literal["", "del", "ins"]
Key = TypeVar("Key")

MOST_COMPARED = 4_000_000  # pairs of words. Beyond that, a stretch is taken as rewritten

_TOKEN = re.compile(rf"\s*(?:[{UNSPACED}]|\d+(?:[.,:]\d+)*|\w+(?:['’]\w+)?|\S)|\s+")
_SENTENCE = re.compile(r"(?:[^.!?。\n]|\.(?=\w))+[.!?。\n]*|[.!?。\n]+")
_DATES = re.compile(
    "(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day|January|February|March|April|May|June|July|August"
    "|September|October|November|December"
)
_NUMBERS = ("two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_LINK = re.compile(r"""https?://[^\s<>"')\]]*[\w/]""")
_NUMBERING = re.compile(r"\n[ \t*#]*\d+[.)]\s")
_UNIT = r"(?=[\W_]{0,3}(\w{0,12}))"
_NUMBER = re.compile(rf"(\d+(?:[.,:]\d+)*){_UNIT}")
_NUMBER_IN_WORDS = re.compile(rf" ({'|'.join(_NUMBERS)})\b{_UNIT}")
_FIGURE = re.compile(r"\d\d+")
_NAME = re.compile(r" (?<=[a-z\d,] )([A-ZÀ-Þ]\w+)")
_NEGATION = re.compile(r"\b(?:not|no|never|cannot|unable)\b|n['’]t\b", re.IGNORECASE)


def word_diff(old: str, new: str) -> list[tuple[str, Mark]]:
    """Return both texts as one, in stretches that stayed, went and came."""
    pieces: list[tuple[str, Mark]] = []
    for was, now in _stretches(old, new):
        one, other = _TOKEN.findall(was), _TOKEN.findall(now)
        if was == now or len(one) * len(other) > MOST_COMPARED:
            pieces += [(now, "")] if was == now else [(was, "del"), (now, "ins")]
            continue
        matcher = SequenceMatcher(None, [*map(str.strip, one)], [*map(str.strip, other)], False)
        for tag, i, end_i, j, end_j in matcher.get_opcodes():
            gone, come = "".join(one[i:end_i]), "".join(other[j:end_j])
            pieces += [(come, "")] if tag == "equal" else [(gone, "del"), (come, "ins")]
    return _tidied([piece for piece in pieces if piece[0]])


def _stretches(old: str, new: str) -> list[tuple[str, str]]:
    """Pair two texts by their sentences, so that only those which differ are compared by word."""
    one, other = _SENTENCE.findall(old), _SENTENCE.findall(new)
    matcher = SequenceMatcher(None, one, other, autojunk=len(one) * len(other) > MOST_COMPARED)
    steps = (step[1:] for step in matcher.get_opcodes())
    return [("".join(one[i:end_i]), "".join(other[j:end_j])) for i, end_i, j, end_j in steps]


def _tidied(pieces: list[tuple[str, Mark]]) -> list[tuple[str, Mark]]:
    """Join the edits that only a comma or a small word keeps apart."""
    joined: list[tuple[str, Mark]] = []
    gone = come = ""
    for place, (text, mark) in enumerate([*pieces, ("", "")]):
        is_between = bool(gone or come) and place + 1 < len(pieces) and bool(pieces[place + 1][1])
        if mark or (is_between and len(text.strip()) <= 2):
            gone += text if mark != "ins" else ""
            come += text if mark != "del" else ""
            continue
        joined += [(gone, "del"), (come, "ins"), (text, "")]
        gone = come = ""
    return [piece for piece in joined if piece[0]]


class Fact(NamedTuple):
    """A number, date, link or name, with the word after it."""

    kind: str
    value: str
    unit: str


def facts_in(text: str) -> set[Fact]:
    found = {Fact("link", link, "") for link in _LINK.findall(text)}
    text = _NUMBERING.sub(" ", _LINK.sub(" ", f"\n{text}"))
    for number, unit in _NUMBER.findall(text):
        found.add(Fact("number", number.replace(",", "").removesuffix(".00"), unit.lower()))
    for word, unit in _NUMBER_IN_WORDS.findall(text):
        found.add(Fact("number", str(_NUMBERS.index(word) + 2), unit.lower()))
    names = (name for name in _NAME.findall(text) if name == "May" or not is_small_word(name))
    return found | {Fact("date" if _DATES.fullmatch(e) else "name", e, "") for e in names}


class Swap(NamedTuple):
    """A fact that every old reply stated, and the one of its kind that has taken its place."""

    was: Fact
    now: Fact


def swaps_in(olds: Sequence[str], new: str) -> list[Swap]:
    """Return the facts that were replaced, those with the same unit first."""
    each_old = [facts_in(text) for text in olds]
    facts = facts_in(new)
    gone = set.intersection(*each_old) - facts
    fresh = sorted(facts.difference(*each_old))
    come = {(each.kind, each.unit): each for each in fresh}
    unheard_of = {each.kind: each for each in fresh if not _is_in(each, olds[0])}
    found = []
    for was in sorted(gone):
        now = come.get((was.kind, was.unit))
        # With no unit to go by, a value that is still somewhere in the reply has only moved.
        if not (now and was.unit):
            now = None if _is_in(was, new) else unheard_of.get(was.kind)
        if now:
            found.append(Swap(was, now))
    return sorted(found, key=lambda each: (each.was.kind == "name", each.was.unit != each.now.unit))


def _is_in(fact: Fact, text: str) -> bool:
    return fact.value in text or fact.value.lower() in text


def most_unusual_first(replies: Mapping[Key, tuple[Sequence[str], str]]) -> list[Key]:
    """Order some cases, each with its old replies and its new one, by how odd the change is.

    A replaced fact leads, then a negation that came or went, and then a figure that no old reply
    had. What most cases did comes last.
    """
    swaps = {key: swaps_in(*each) for key, each in replies.items()}
    slots = Counter(slot for own in swaps.values() for slot in {_slot(each) for each in own})
    edits = {key: {*terms_of(olds[0])} ^ {*terms_of(new)} for key, (olds, new) in replies.items()}
    usual = Counter(word for own in edits.values() for word in own)
    known = {each for olds, _ in replies.values() for each in _FIGURE.findall(" ".join(olds))}
    common = max(len(replies) / 2, 3)

    def oddness(key: Key) -> tuple[float, bool, bool, float]:
        olds, new = replies[key]
        own = [each for each in swaps[key] if slots[_slot(each)] <= common]
        weights = (1 + 2 * (e.was.kind != "name") + (e.was.unit == e.now.unit) for e in own)
        is_slight = len(edits[key]) <= 6
        # One fact that changed among many that stayed says more than a reply that is all new.
        return (
            max(weights, default=0) / math.sqrt(len(own) or 1),
            is_slight and _denials(new) not in map(_denials, olds),
            not known.issuperset(_FIGURE.findall(new)),
            sum(1 / usual[word] for word in edits[key]) / math.sqrt(len(edits[key]) or 1),
        )

    return sorted(replies, key=oddness, reverse=True)


def _slot(swap: Swap) -> tuple[str, str]:
    return swap.was.kind, swap.was.unit or swap.was.value


def _denials(text: str) -> int:
    return len(_NEGATION.findall(text))
