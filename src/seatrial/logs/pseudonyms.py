"""Replaces personal data with stand-ins of the same kind: the same one wherever a value recurs."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from functools import cache, lru_cache
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from seatrial.masking import leaks, mask_secrets
from seatrial.masking.leaks import is_iban, passes_luhn
from seatrial.masking.personal import personal_data_in
from seatrial.masking.secrets import MASK
from seatrial.model.suite import all_text
from seatrial.settings.locations import map_text
from seatrial.text.dates import dates_in
from seatrial.text.words import word_rows

_GIVEN_NAMES = ("Alex", "Sam", "Robin", "Charlie", "Jamie", "Morgan", "Casey", "Taylor")
_SURNAMES = ("Doe", "Roe", "Poe", "Moe", "Coe", "Loe", "Noe", "Zoe")
# A letter of a script that puts spaces around a name, or the rest of a word such as "Don't".
_MORE_OF_A_WORD = re.compile(r"[0-9A-Za-z_À-ɏЀ-ӿ]|['’]t\b")
# As a regular expression has one.
_ESCAPED_EMAIL = re.compile(r"(?<![\w\\])(?:[\w-]|\\[.+]){1,64}@[\w-]{1,63}(?:\\\.[\w-]{1,63})+")
_RESERVED = re.compile(
    r""".*@(.*\.)?example\.(com|org|net) | .*\d{3}\W{0,2}555\W?01\d\d | (4111\W?)(1111\W?){2}\d{4}
      | GB\d\dTEST\d+ | \[masked\ \w+\]""",
    re.VERBOSE,
)


# For finding names
MOST_WORDS = 3  # in a name, apart from initials and particles
CUE_REACH = 40  # characters before a name

Word = re.Match[str]

_WORD = re.compile(
    r"\b(?:[OoD]['’])?[^\W\d_]{2}(?:[^\W\d_]|[\u0300-\u036f]|-(?=\w))*(?!\w|['’]t\b)"
)
_PARTICLES = ("van", "von", "de", "der", "den", "del", "da", "di", "dos", "la", "bin", "al")
_WITHIN_A_NAME = re.compile(
    rf" (?:(?:[^\W\d_]\.|[A-HJ-ZÀ-Þa-hj-z]|{'|'.join(_PARTICLES)}) ){{0,2}}"
)
_MIDDLE_INITIAL = re.compile(r" [F-HJ-W]\.? ")  # other letters more often mark options or sizes
_SURNAME_ENDING = re.compile(
    r"mc.{3,}|.{3,}(?:[oe]va?|sson|dottir|[cs]k(?:i|aya)|czyk|wicz|[ai]nen|vich?|enko|escu|poulos)"
)
_INTRODUCTION = re.compile(
    r"""(?: \b(?:my|his|her|first|last|full|maiden|family|customer|sur)[ _]?name(?:\ is|['’]s|:)
          | (?:^|[\n.,;]\ ?)name: | \byour\ (?:\w+\ )?name\? | \b(?:regards|sincerely),
          | \b(?:mr|mrs|mx|dr|prof|herr|frau|monsieur|madame|señora?)\.? | \b(?-i:Ms\.?|Miss)
          | mein\ name\ ist | ich\ heiße | je\ m['’]appelle | me\ llamo | mi\ chiamo )\s+$""",
    re.IGNORECASE | re.VERBOSE,
)
_PERSON_BEFORE = re.compile(
    r"""(?: \b(?:hi|hello|hey|dear|thanks|cheers),? | \bcall\ me | \b(?:spoke|talked)\ (?:to|with)
          | \b(?:my|our|his|her)\ (?:wife|husband|partner|son|daughter|kid|child|m[ou]m|mother|dad
               |father|brother|sister|aunt|uncle|cousin|(?:boy|girl)?friend|colleague|boss),?
          | [!?,]["”]?\ (?:says|said) )\s+$""",
    re.IGNORECASE | re.VERBOSE,
)
_PERSON_AFTER = re.compile(
    r" (?:lives|was born|told me|and h(?:is|er))\b|['’]s (?:wife|husband|kid)"
)
_SPEAKER = re.compile(r"\b(?:I am|I['’]m) $", re.IGNORECASE)
_PLACE_BEFORE = re.compile(r"\b(?:in|near|st\.|mt\.) $", re.IGNORECASE)


class _Rule(NamedTuple):
    """A value, what takes its place, and how it is found again."""

    value: str
    stand_in: str
    is_a_word: bool = False
    any_case: bool = False

    def places_in(self, text: str) -> Iterator[tuple[int, int]]:
        value = self.value
        if self.any_case:  # İ alone is longer in lower case
            value, text = (each.replace("İ", "I").lower() for each in (value, text))
        start = -1
        while (start := text.find(value, start + 1)) >= 0:
            end = start + len(value)
            before = text[max(start - 1, 0) : start]
            is_within = _MORE_OF_A_WORD.match(before) or _MORE_OF_A_WORD.match(text, end)
            if not (self.is_a_word and is_within):
                yield start, end


class Pseudonyms:
    """Replaces the personal data in cases, and counts what it replaced by kind.

    `names` are replaced whether or not they would be found, and what is `public` never is.
    """

    def __init__(self, names: Sequence[str], public: Sequence[str]) -> None:
        self._names = names
        self._public = public
        self._counts = Counter[str]()

    def replace(self, case: dict[str, Any]) -> dict[str, Any]:
        """Return a case with its personal data replaced."""
        case = map_text(case, self._without_keys)
        stand_ins = _StandIns(case, self._names, self._public)
        self._counts += stand_ins.counts
        replaced: dict[str, Any] = map_text(case, stand_ins.put_into)
        return replaced

    def summary(self) -> str:
        """Say what has been replaced."""
        counts = ", ".join(f"{kind} {n}" for kind, n in self._counts.items()) or "nothing"
        return f"Replaced: {counts}. Read before you commit: a name or an address can be missed."

    def _without_keys(self, text: str) -> str:
        safe = mask_secrets(text)
        self._counts["key"] += safe.count(MASK) - text.count(MASK)
        return _unless_equal(text, safe)


class _StandIns:
    """The stand-in for each piece of personal data in one case.

    All of the case is searched first, since a value may be known for what it is in one place only.
    """

    def __init__(self, case: dict[str, Any], names: Sequence[str], public: Sequence[str]) -> None:
        self.counts = Counter[str]()
        self._public = leaks.essence(str(list(public)))
        self._rules = [_Rule(each, each, is_a_word=True) for each in public if each.strip()]
        self._by_identity: dict[str, str] = {}
        self._people = _people_not_in(all_text(case))
        found: list[str] = []
        for label, text in _labelled_texts(case):
            found += _names_in(f"{label}: {self._add_data(text, label)}")
        for name in filter(str.strip, names):
            self._add_name(name, is_certain=True)
        # Full names go first, as they show which word is the surname.
        for name in sorted(dict.fromkeys(found), key=lambda name: " " not in name):
            if name not in public:
                self._add_name(name, is_certain=False)

    def put_into(self, text: str) -> str:
        """Return a text with the stand-ins in it."""
        found = {span: rule.stand_in for rule in self._rules for span in rule.places_in(text)}
        parts = []
        done = 0
        for start, end in sorted(found, key=lambda span: (span[0], -span[1])):
            if start >= done:
                parts += [text[done:start], found[start, end]]
                done = end
        return _unless_equal(text, "".join(parts) + text[done:])

    def _add_data(self, text: str, label: str) -> str:
        """Choose stand-ins for all but the names in a text. Return the text without that data."""
        for escaped in _ESCAPED_EMAIL.findall(text):
            stand_in = self._stand_in("email", escaped.replace("\\", ""))
            self._rules.append(_Rule(escaped, stand_in.replace(".", r"\.")))
        rest = text
        for kind, start, end in personal_data_in(text, label):
            value = text[start:end]
            stand_in = self._stand_in(kind, value)
            # An extractor's answer has a date in the ISO form.
            forms = [value, *map(str, dates_in(value))] if kind == "birth date" else [value]
            self._rules += [_Rule(form, stand_in) for form in forms]
            rest = rest.replace(value, "…")
        return rest

    def _stand_in(self, kind: str, value: str) -> str:
        """Return a value's stand-in, or the value itself if it is public or a stand-in."""
        identity = _identity(kind, value)
        if identity in self._public or leaks.essence(value) in self._public or is_stand_in(value):
            return value
        if identity not in self._by_identity:
            self.counts[kind] += 1
            self._by_identity[identity] = _made_up(kind, self.counts[kind])
        return self._by_identity[identity]

    def _add_name(self, name: str, *, is_certain: bool) -> None:
        """Choose stand-ins for a whole name, and for its first and last words by themselves."""
        first, *rest = name.split()
        words = [first, *rest[-1:]]
        if any(word.casefold() not in self._by_identity for word in words):
            self.counts["name"] += 1
            for word, stand_in in zip(words, next(self._people), strict=False):
                self._by_identity.setdefault(word.casefold(), stand_in)
        stand_ins = [self._by_identity[word.casefold()] for word in words]
        if rest:
            self._rules.append(_Rule(name, " ".join(stand_ins), is_a_word=True, any_case=True))
        for word, stand_in in zip(words, stand_ins, strict=True):
            any_case = is_certain or _is_only_a_name(word)  # or a Will would change every "will"
            self._rules.append(_Rule(word, stand_in, is_a_word=True, any_case=any_case))


def is_stand_in(value: str) -> bool:
    """Whether a value is a mask, or a reserved e-mail address, phone, card or IBAN."""
    return bool(_RESERVED.fullmatch(value))


def _made_up(kind: str, number: int) -> str:
    """Return a value of this kind that is nobody's, from a reserved range where there is one."""
    if kind == "card":
        body = f"4111 1111 1111 {number % 1000:03}"
        return next(body + digit for digit in "0123456789" if passes_luhn(body + digit))
    if kind == "iban":
        accounts = (f"GB{check:02}TEST{number:014}" for check in range(2, 99))
        return next(filter(is_iban, accounts))
    return {
        "email": f"person{number}@example.com",
        "phone": f"202-555-01{number % 100:02}",
        "ssn": f"000-12-{number:04}",
        "address": f"{number} Example Street",
        "birth date": str(date(1970, 1, 1) + timedelta(days=number - 1)),
        "id": f"X{number:07}",
    }.get(kind, f"[masked {kind}]")


def _identity(kind: str, value: str) -> str:
    """Return what stays the same when a value is written in another way."""
    if kind == "birth date" and (days := dates_in(value)):
        return str(min(days))
    if kind == "address":  # its street, with or without the flat and the town
        value = next(filter(personal_data_in, re.split("[,\n]", value)), value)
    return leaks.essence(value)[-10 if kind == "phone" else 0 :]


def _people_not_in(text: str) -> Iterator[tuple[str, str]]:
    """Yield ever new pairs of a given name and a surname, neither of which is in a text."""
    words = set(re.findall(r"\w+", text.casefold()))
    for turn in count(1):
        mark = str(turn) if turn > 1 else ""
        for given, surname in zip(_GIVEN_NAMES, _SURNAMES, strict=True):
            if words.isdisjoint(f"{given}{mark} {surname}{mark}".casefold().split()):
                yield given + mark, surname + mark


def _labelled_texts(value: Any, label: str = "") -> Iterator[tuple[str, str]]:
    """Yield each text in nested data, with the key that it stands under."""
    if isinstance(value, str):
        yield label, value
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _labelled_texts(item, str(key))
    elif isinstance(value, list):
        for item in value:
            yield from _labelled_texts(item, label)


def _unless_equal(old: str, new: str) -> str:
    """Return the new text, or the old object if they are equal: it knows if it was quoted."""
    return old if new == old else new


def _names_in(text: str) -> Iterator[str]:
    """Yield each name in a text, as told by the lists in names.txt and by the words around it."""
    for run in _runs(text):
        start = next((at for at in range(len(run)) if _starts_a_name(run[at:])), None)
        if start is not None and not _is_a_thing(run):
            words = run[start : start + MOST_WORDS]
            yield text[words[0].start() : words[-1].end()]


def _is_only_a_name(word: str) -> bool:
    """Whether a word is a name that is seldom anything else, even without a capital."""
    return len(word) > 3 and _is(word, "given", "surname")


def _runs(text: str) -> list[list[Word]]:
    """Return each series of adjacent words that could be a name."""
    runs: list[list[Word]] = []
    for word in filter(_could_be_a_name, _WORD.finditer(text)):
        last = runs[-1][-1] if runs else None
        if (
            last
            and _WITHIN_A_NAME.fullmatch(text, last.end(), word.start())
            and _goes_on(last, word)
        ):
            runs[-1].append(word)
        else:
            runs.append([word])
    return runs


def _could_be_a_name(word: Word) -> bool:
    if _has_a_capital(word):
        return _is(word[0], "maybe-given") or not _is(word[0], "ordinary")
    if word[0] in _PARTICLES or _is(word[0], "ordinary"):
        return False
    if word.string.endswith(" name is ", 0, word.start()):
        return not word[0].endswith(("ed", "ing", "ly")) or _is(word[0], "given")
    return _is(word[0], "given", "surname", "maybe-given", "maybe-surname", "place")


def _goes_on(last: Word, word: Word) -> bool:
    """Whether a word continues a name. In lower case, "text john bill is due" does not."""
    if _has_a_capital(word):
        return True
    is_a_surname = _is(word[0], "surname", "maybe-surname") or _is_only_a_name(word[0])
    return is_a_surname and (not _has_a_capital(last) or _is_only_a_name(word[0]))


def _starts_a_name(words: list[Word]) -> bool:
    """Whether the first of some adjacent words is a name, by itself or by those around it."""
    first, *rest = words
    text = first.string
    before = text[max(first.start() - CUE_REACH, 0) : first.start()]
    if _INTRODUCTION.search(before) or (
        _PERSON_BEFORE.search(before) and not _is(first[0], "place")
    ):
        return True
    if not _has_a_capital(first):
        is_given = _is(first[0], "given", "maybe-given")
        if rest and is_given and (_is(first[0], "given") or _is(rest[0][0], "surname")):
            return True
        return _is_only_a_name(first[0]) and _is(first[0], "given")
    if _is(first[0], "given") or _is_a_surname(first[0]):
        return bool(rest) or not _PLACE_BEFORE.search(before)
    if _SPEAKER.search(before):  # one unknown word may be "I am Belgian"
        return bool(rest) or _is(first[0], "maybe-given")
    if _PERSON_AFTER.match(text, words[-1].end()):
        return True
    if not rest:
        return False
    if _is(first[0], "maybe-given") and _is(rest[0][0], "maybe-surname", "given"):
        return True
    return _is_a_surname(rest[0][0]) or bool(_MIDDLE_INITIAL.match(text, first.end()))


def _is_a_thing(run: list[Word]) -> bool:
    """Whether adjacent words name a place, a company or a product."""
    start = run[0].start()
    opening = _WORD.findall(run[0].string[start : start + CUE_REACH])[:2]
    if _is(run[0][0], "place") or _is("_".join(opening), "brand"):
        return True
    return any(_is(word[0], "thing") for word in run)


def _is_a_surname(word: str) -> bool:
    return (
        _is(word, "surname") or word.endswith("ić") or bool(_SURNAME_ENDING.fullmatch(_bare(word)))
    )


def _has_a_capital(word: Word) -> bool:
    return word[0][0].isupper() and not word[0].isupper()


def _is(word: str, *kinds: str) -> bool:
    """Whether names.txt has a word, or the first part of a double name, under one of these."""
    return not _kinds().get(_bare(word), set()).isdisjoint(kinds)


@lru_cache(maxsize=4096)
def _bare(word: str) -> str:
    """Return a word up to any hyphen, without capitals or accents."""
    letters = unicodedata.normalize("NFKD", word.partition("-")[0].casefold())
    return re.sub("[\u0300-\u036f]", "", letters).translate(str.maketrans("łø’", "lo'"))


@cache
def _kinds() -> dict[str, set[str]]:
    kinds = defaultdict(set)
    for kind, *words in word_rows(Path(__file__).with_name("names.txt")):
        for word in words:
            kinds[word].add(kind)
    return kinds
