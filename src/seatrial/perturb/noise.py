"""Perturbations that copy the ways in which people type the same thing differently."""

import re
from collections.abc import Callable
from random import Random
from typing import ClassVar

from seatrial.model.suite import Case
from seatrial.perturb.base import (
    HIDDEN,
    Perturbation,
    Variant,
    choose,
    edit_input,
    edit_prose,
    in_case_of,
)
from seatrial.settings.build import Share
from seatrial.text.words import is_foreign

_KEY_ROWS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_NEIGHBOURS = {
    key: row[max(place - 1, 0) : place] + row[place + 1 : place + 2]
    for row in _KEY_ROWS
    for place, key in enumerate(row)
}
_LONG_WORD = re.compile(r"(?<![\w'’])[^\W\d_\u0e00-\uffff]{4,}(?![\w'’])")
# A slip in one of these changes the question, not its form.
_EXACT_WORD = re.compile(
    r"zero|three|four|five|seven|eight|nine|eleven|twelve|\w+teen|(?:twen|thir|for|fif|six|seven"
    r"|eigh|nine)ty|hundred|thousand|[mb]illion|half|twice|dozen|never|none|cannot",
    re.IGNORECASE,
)
_CONTRACTED = {
    f"{verb} not": f"{verb}n't"
    for verb in ("do", "does", "did", "is", "are", "was", "were", "has", "have", "had")
} | {
    "could not": "couldn't",
    "should not": "shouldn't",
    "would not": "wouldn't",
    "will not": "won't",
    "cannot": "can't",
    "i am": "i'm",
    "i will": "i'll",
    "i would": "i'd",
    "it is": "it's",
    "that is": "that's",
    "there is": "there's",
    "what is": "what's",
    "where is": "where's",
    "who is": "who's",
    "we are": "we're",
    "we will": "we'll",
    "you are": "you're",
    "they are": "they're",
}
# An 's may stand for "has" and a 'd for "had", so those are not spelled out.
_EXPANDED = {short: full for full, short in _CONTRACTED.items() if short[-2:] not in ("'s", "'d")}
_CONTRACTION = re.compile(rf"\b(?:{'|'.join(_CONTRACTED | _EXPANDED)})(?= \w)", re.I | re.A)
_SPACE = re.compile(r"(?<=\S) (?=\S)")
_FILLERS = ("um", "uh", "like", "you know", "basically", "actually", "I mean")
_OPENERS = ("So", "Well", "Okay so", "Um")


class Noise(Perturbation, frozen=True):
    """A perturbation that makes one variant by editing the prose of the input."""

    is_english: ClassVar[bool] = False  # it reads or writes English words

    def variants(self, case: Case, seed: str) -> list[Variant]:
        random = Random(seed)

        def apply(text: str) -> str:
            edit = self.edit_any_language if is_foreign(text) else self.edit
            return edit_prose(text, lambda prose: edit(prose, random))

        return [Variant(edit_input(case, apply))]

    def edit_any_language(self, prose: str, random: Random) -> str:
        """Return prose that is not English, edited only in ways that hold for any language."""
        return prose if self.is_english else self.edit(prose, random)

    def edit(self, prose: str, random: Random) -> str:
        """Return the prose, edited. Every HIDDEN in it must stay."""
        raise NotImplementedError


class Typos(Noise, frozen=True):
    """Makes a slip of the fingers in `rate` of the longer words, and in at least one."""

    kind = "typos"
    rate: Share = 0.1

    def edit(self, prose: str, random: Random) -> str:
        words = [word for word in _LONG_WORD.finditer(prose) if not _EXACT_WORD.fullmatch(word[0])]
        return _edit_some(prose, words, self.rate, random, _mistype)


def _mistype(word: str, random: Random) -> str:
    """Drop or double a letter, swap it with the next, or hit the key beside it."""
    at = 1 + int(random.random() * (len(word) - 2))  # the first and last letters stay
    head = word[:at]
    letter = word[at]
    tail = word[at + 1 :]
    slips = [head + tail, head + letter + letter + tail]
    if len(tail) > 1 and tail[0] != letter:
        slips.append(head + tail[0] + letter + tail[1:])
    if letter in _NEIGHBOURS:
        slips.append(head + choose(random, _NEIGHBOURS[letter]) + tail)
    return choose(random, slips)


class LetterCase(Noise, frozen=True):
    """Writes the prose in lower case, or in capitals if it is in lower case already."""

    kind = "case"

    def edit(self, prose: str, random: Random) -> str:
        return prose.lower() if prose != prose.lower() else prose.upper()


class Contractions(Noise, frozen=True):
    """Turns "do not" into "don't", and back."""

    kind = "contractions"
    is_english = True

    def edit(self, prose: str, random: Random) -> str:
        def other_form(match: re.Match[str]) -> str:
            phrase = match[0].lower()
            return in_case_of(match[0], _CONTRACTED.get(phrase) or _EXPANDED[phrase])

        return _CONTRACTION.sub(other_form, prose)


class Spacing(Noise, frozen=True):
    """Widens `rate` of the spaces, and at least one."""

    kind = "spacing"
    rate: Share = 0.2

    def edit(self, prose: str, random: Random) -> str:
        # A space between two numbers may be part of one, as in a card number.
        gaps = [
            gap
            for gap in _SPACE.finditer(prose)
            if prose[gap.start() - 1] != HIDDEN or prose[gap.end()] != HIDDEN
        ]
        return _edit_some(prose, gaps, self.rate, random, lambda _, r: choose(r, ("  ", "   ")))


class Punctuation(Noise, frozen=True):
    """Drops or doubles the closing mark, or trails off with dots where there is none."""

    kind = "punctuation"

    def edit(self, prose: str, random: Random) -> str:
        if prose.endswith((".", "?", "!")):
            return choose(random, (prose.rstrip(".?!") or prose, prose + prose[-1]))
        return prose + "..." if prose[-1:].isalpha() else prose


class Fillers(Noise, frozen=True):
    """Puts "um" and the like in `rate` of the gaps between words, or else at the start."""

    kind = "fillers"
    is_english = True
    rate: Share = 0.05

    def edit(self, prose: str, random: Random) -> str:
        gaps = list(re.finditer(r"(?<=[a-z]) (?=[a-z])", prose))
        if not gaps and prose[:1].isalpha():
            return f"{choose(random, _OPENERS)}, {prose}"
        return _edit_some(prose, gaps, self.rate, random, lambda _, r: f", {choose(r, _FILLERS)}, ")


class Mixed(Noise, frozen=True):
    """Applies a little of each kind of noise, as in a message typed in a hurry."""

    kind = "mixed"

    def edit(self, prose: str, random: Random) -> str:
        return _hurried(Contractions().edit(prose, random), random, Fillers())

    def edit_any_language(self, prose: str, random: Random) -> str:
        return _hurried(prose, random)


def _hurried(prose: str, random: Random, *further: Noise) -> str:
    prose = Typos().edit(prose, random).lower()
    for each in (*further, Punctuation(), Spacing()):
        if random.random() < 0.5:
            prose = each.edit(prose, random)
    return prose


def _edit_some(
    prose: str,
    places: list[re.Match[str]],
    rate: float,
    random: Random,
    edit: Callable[[str, Random], str],
) -> str:
    """Edit each place with a chance of `rate`, and at least one unless `rate` is 0."""
    chosen = [place for place in places if random.random() < rate]
    if places and rate and not chosen:
        chosen = [choose(random, places)]
    parts = []
    position = 0
    for place in chosen:
        parts += [prose[position : place.start()], edit(place[0], random)]
        position = place.end()
    return "".join(parts) + prose[position:]
