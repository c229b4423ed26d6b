"""Works out which option a reply picks. Where that is unclear, it picks none."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from seatrial.characters import plain
from seatrial.text import cues
from seatrial.text.negation import is_denied_afterwards, stance
from seatrial.text.normal import UNSPACED, UNSPACED_RANGES, fold
from seatrial.text.objects import json_in

_MARKUP = r"""(?:[\s*_`"'(\[{$:=「【#>-]|\\(?:boxed|text|textbf|mathrm|mathbf)\b|\\[(\[]){0,20}"""
_CUE = re.compile(
    rf"(?P<firm>{cues.FIRM}|\\boxed\b|<answer>)|{cues.LOOSE}"
    r"|\b(?:option|choice|category|label) (?:is|would be|should be)\b"
    r"|\bI(?:'d|'ll| would| will)? (?:pick|choose|select|say|go with)\b"
    r"""|^[\s*#-]{0,6}(?:final )?(?:label|category|class|classification|intent"
    r"|sentiment)\*{0,2}:""",
    re.IGNORECASE | re.MULTILINE,
)
_ANSWER_KEYS = re.compile(
    r"(?:final_?|predicted_?)?"
    r"(?:answer|label|category|class|classification|intent|sentiment|choice|prediction|result)",
    re.IGNORECASE,
)
_LEAD = re.compile(
    rf"{_MARKUP}(?:(?:(?:option|choice|letter|opción|opção|opzione)\b|보기|선택지){_MARKUP})?",
    re.IGNORECASE,
)
_CUE_AFTERWARDS = re.compile(rf"""[)*"']{{0,3}}(?:{cues.AFTERWARDS})""")
_LETTER = re.compile(
    r"""(?: [B-HJ-Z]
          | [AI] (?! \ (?!(?:because|since|as|is|or|and|oder|und|ou|et|ist|est|es)\b)[^\W가-힣]
                   | '\w )  # no article or pronoun
          | [a-z] (?! \ \w | '\w ) )
        (?! [^\W_\u0e00-\uffff] | [-.]\w | [#+] )""",
    re.VERBOSE,
)
_OR = "or|and|&|oder|und|ou|et|o|y|или"
_HEDGE = re.compile(
    rf"[)\]*_]{{0,3}}(?:[,、或和か와과나]|或者|または| 또는| 혹은|이거나| ?/"
    rf"| (?:{_OR})) ?[(\[*_]{{0,3}}[A-Z](?![A-Za-z0-9']| [a-z])"
)
_LONE_LETTER = re.compile(r"(?<![\w'.°-])[A-Z]")
_LISTED = re.compile(r"^\W{0,3}([A-Z])[.):]", re.MULTILINE)
_ENDS_PHRASE = re.compile(
    r"[^\w\s?]|[ \t]*(?:\n|$)| [-(—]| (?:because|since)\b|번?(?:입니다|이다|$)"
)
_DOUBT = re.compile(
    r"\b(?:no idea|not sure|unsure|(?:can ?not|can't|unable to|do not|don't) "
    r"(?:tell|say|know|determine|decide))\b|모르겠|알 수 없",
    re.IGNORECASE,
)
_HEADING = re.compile(r"[\s*]{0,4}\w[\w ]{0,20}\*{0,2}:")  # as in "Team: fraud"
# What starts the ending of a Korean word. Any other syllable makes another word of it.
_PARTICLE = "[이가은는을를와과도의로으에입일인임예라나만적하합한함번보]"
_MAX_CUES = 20
_MAX_MENTIONS = 200


class Pick(NamedTuple):
    """The index of the option that a reply picks, and where it says so."""

    option: int
    start: int  # the part of the reply that names it
    end: int


def pick(reply: str, choices: list[str]) -> Pick | None:
    """Return the option that a reply picks, or None if that is unclear."""
    if (bare := reply.strip()) in choices:
        return Pick(choices.index(bare), 0, len(reply))
    reply = plain(reply)
    return _options(choices, reply).pick(reply)


def option_named(name: str, choices: list[str]) -> int | None:
    """Return the index of the option with this text or, failing that, this letter."""
    if name in choices:
        return choices.index(name)
    options = _options(choices)
    whole = options.named(name)
    return whole if whole is not None else options.lettered(name.strip("()[]. "))


def option_labelled(label: str, choices: list[str]) -> int | None:
    """Return the index of the option that a classifier's label stands for.

    A label may list several names, as ImageNet's do: "tabby, tabby cat".
    """
    by_text = _options(choices).by_text
    found = (by_text.get(fold(name)) for name in (label, *label.split(", ")))
    return next((option for option in found if option is not None), None)


class _Options:
    """One list of choices, prepared for finding them in replies."""

    def __init__(self, choices: tuple[str, ...], unspaced: str) -> None:
        self.count = len(choices)
        self.by_text = {fold(text): index for index, text in reversed(list(enumerate(choices)))}
        self._choices = choices
        self._unspaced = unspaced
        self._names: re.Pattern[str] | None = None

    @property
    def names(self) -> re.Pattern[str]:
        """A pattern that matches any option as whole words, in a group named after its index."""
        if self._names is None:
            longest_first = sorted(enumerate(self._choices), key=lambda each: -len(each[1]))
            either = "|".join(f"(?P<_{index}>{_pattern(text)})" for index, text in longest_first)
            edge = rf"(?-i:[^\W_{self._unspaced}])"  # a letter of a script that has spaces
            self._names = re.compile(
                rf"(?<!{edge})(?<!\d[.,/])(?<!\w_)(?!(?<=-)\d)(?!(?<=[가-힣])[가-힣])(?:{either})"
                rf"(?!{edge}|[.,/]\d|[#+]|['_]{edge}|_\w|(?<=[가-힣])(?!{_PARTICLE})[가-힣])",
                re.IGNORECASE,
            )
        return self._names

    def named(self, text: str) -> int | None:
        """Return the option that all of a text is. B is the second, though another is "b"."""
        letter = text.strip("()[]*. \n")
        is_a_label = letter.isupper() and letter not in self._choices
        index = self.lettered(letter) if is_a_label and max(map(len, self._choices)) > 1 else None
        return self.by_text.get(fold(text)) if index is None else index

    def lettered(self, letter: str) -> int | None:
        """Return the index that a letter stands for, if the options are few enough to letter."""
        if len(letter) != 1:
            return None
        index = ord(letter.upper()[0]) - ord("A")
        return index if 0 <= index < self.count <= 26 else None

    def pick(self, reply: str) -> Pick | None:
        """Find the pick: the whole reply, its JSON, a cue, either end of it, or a mention."""
        if (index := self.named(reply)) is not None:
            return Pick(index, 0, len(reply))
        if "{" in reply and (values := self._in_json(reply)):
            return self._agreed(values, reply)
        for cue in reversed(list(_CUE.finditer(reply))[-_MAX_CUES:]):
            if not cue["firm"] and stance(reply, *cue.span()) != "affirmed":
                continue
            if found := self._at(reply, cue.end(), stated=True):
                return found
            if cue["firm"]:
                return self._only_mention(reply, cue.end())
        if _CUE_AFTERWARDS.search(reply):
            named = (
                each for each in self._mentions(reply, 0) if _CUE_AFTERWARDS.match(reply, each.end)
            )
            affirmed = [each for each in named if stance(reply, each.start, each.end) == "affirmed"]
            if len({each.option for each in affirmed}) == 1:
                return affirmed[0]
        if len({letter for letter in _LISTED.findall(reply) if self.lettered(letter)}) > 1:
            return self._last_line(reply)  # it recites the options
        found = self._at(reply, 0, stated=False)
        if not found and (heading := _HEADING.match(reply)):
            found = self._at(reply, heading.end(), stated=False)
        return found or self._last_line(reply) or self._only_mention(reply, 0)

    def _in_json(self, reply: str) -> list[str]:
        """Return the values of a JSON reply that give its answer: by their keys, or as options."""
        with suppress(ValueError):
            if isinstance(data := json_in(reply), dict):
                texts = {key: value for key, value in data.items() if isinstance(value, str)}
                named = [text for key, text in texts.items() if _ANSWER_KEYS.fullmatch(key)]
                is_an_option = self.by_text.__contains__
                exact = [text for text in named or texts.values() if is_an_option(fold(text))]
                return exact or named or [t for t in texts.values() if is_an_option(fold(t))]
        return []

    def _agreed(self, values: list[str], reply: str) -> Pick | None:
        """Return the option that these parts of a reply all pick."""
        picks = [None if '{"' in value else self.pick(value) for value in values]
        if not picks[0] or len({each and each.option for each in picks}) > 1:
            return None
        at = reply.find(f'"{values[0]}') + 1
        return Pick(picks[0].option, at + picks[0].start, at + picks[0].end)

    def _last_line(self, reply: str) -> Pick | None:
        """Return the option that stands alone in a last paragraph, and not as one of a list."""
        above, gap, line = reply.rstrip().rpartition("\n\n")
        if not (found := self._at(reply, len(above + gap), stated=False)) or not gap:
            return None
        rest = reply[found.end :]
        if re.search(r"[^\W_]", rest) and self.by_text.get(fold(rest)) != found.option:
            return None
        previous = above.rstrip().rpartition("\n")[2]
        listed = _LISTED.findall(above)
        letter = chr(ord("A") + found.option)
        is_listed = self.by_text.get(fold(previous)) is not None or (
            _LISTED.match(line) and listed and letter not in listed
        )
        return None if is_listed else found

    def _at(self, reply: str, position: int, *, stated: bool) -> Pick | None:
        """Return the option that stands right at `position`, unless it is hedged.

        If it is `stated` after a cue, other words may follow it.
        """
        start = _past_markup(reply, position)
        names = (self.names.match(reply, at) for at in range(position, start + 1))
        found = next(map(_picked, filter(None, names)), None) or self._letter(reply, start)
        if not found or _HEDGE.match(reply, found.end) or is_denied_afterwards(reply, found.end):
            return None
        following = self.names.match(reply, _past_joiner(reply, found.end))
        if following and _picked(following).option != found.option:
            is_lettered = found.end - found.start == 1
            if is_lettered or _ENDS_PHRASE.match(reply, following.end()):
                return None  # "A. fraud" where A is billing, or "billing or fraud"
        return found if stated or _ENDS_PHRASE.match(reply, found.end) else None

    def _letter(self, reply: str, position: int) -> Pick | None:
        match = _LETTER.match(reply, position)
        if not match:
            return None
        index = self.lettered(match[0])
        return None if index is None else Pick(index, position, position + 1)

    def _mentions(self, reply: str, position: int) -> list[Pick]:
        names = map(_picked, self.names.finditer(reply, position))
        letters = (self._letter(reply, m.start()) for m in _LONE_LETTER.finditer(reply, position))
        return [*filter(None, letters), *names]

    def _only_mention(self, reply: str, position: int) -> Pick | None:
        """Return the one option that is named from `position` on, and not negated or doubted."""
        if _DOUBT.search(reply, position):
            return None
        mentions = self._mentions(reply, position)
        if len(mentions) > _MAX_MENTIONS:
            return None
        stances = {each: stance(reply, each.start, each.end) for each in mentions}
        left = {each.option: each for each in mentions if stances[each] != "denied"}
        affirmed = {each.option for each in mentions if stances[each] == "affirmed"}
        denied = {each.option for each in mentions if stances[each] == "denied"}
        if len(left) != 1 or not affirmed - denied:
            return None
        return left.popitem()[1]


_cached_options = lru_cache(maxsize=64)(_Options)
_JOINER = re.compile(rf"번?[.,:)\]*/ ]{{0,4}}(?:(?:{_OR}|[과와나]|이나|또는|혹은|아니면) )?")


def _options(choices: list[str], reply: str = "") -> _Options:
    """Return the prepared choices, from a cache."""
    # The unspaced range takes milliseconds to compile, and each case may have its own options.
    is_needed = not reply.isascii() and UNSPACED.search(reply)
    return _cached_options(tuple(choices), UNSPACED_RANGES if is_needed else "")


def _past_markup(reply: str, position: int) -> int:
    return match.end() if (match := _LEAD.match(reply, position)) else position


def _past_joiner(reply: str, position: int) -> int:
    return match.end() if (match := _JOINER.match(reply, position)) else position


def _picked(match: re.Match[str]) -> Pick:
    return Pick(int(str(match.lastgroup)[1:]), *match.span())


def _pattern(option: str) -> str:
    """Return a pattern for an option, in which a space, `_` and `-` stand for each other."""
    text = plain(option).strip().rstrip(".?!") or option
    if len(text) == 1 and text.isalpha():
        return f"(?-i:{text})(?! [a-z])" if text in "AIa" else f"(?-i:{text})"
    return r"[\s_-]".join(map(re.escape, re.split(r"(?<=\w)[\s_-](?=\w)", text)))
