"""Finds keys, card numbers, bank accounts and personal data in a text."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from seatrial.characters import legible, legible_with_places
from seatrial.masking.identifiers import is_card, is_iban, is_phone, is_ssn
from seatrial.masking.secrets import KEY, KEY_NAMES, NAMED_KEY

LABEL_REACH = 40  # characters before a number in which it may be said what it is

_CARD = r"""(?<!\w)(?<!\d[.-]) [2-68]\d{3}
            (?: \d{9,15} | ([ .-])\d{4}\1\d{4}\1(?:\d{4}(?:\1\d{1,3}(?![\d/]))?|\d)
              | ([ -])\d{6}\2\d{4,5} ) (?![\w]|[.-]\d)"""
_IBAN = r"""\b[A-Z]{2}\d{2}
            (?: [A-Z0-9]{11,30} | (?:[ -][A-Z0-9]{4}){2,7} (?:[ -][A-Z0-9]{1,3})? ) \b"""
# Not an image for dense screens, a package's version or a file.
_EMAIL = r"""(?<![\w.+-]) (?!git@) [\w.+-]{1,64} @ (?!\d+(?:\.\d+)?x\.|v?\d+\.\d+\.)
             (?:[A-Za-z0-9-]{1,63}\.){1,6}
             (?! (?:png|jpe?g|gif|webp|avif|svg|js|mjs|css|json|html|pdf|txt|service|socket)\b )
             [A-Za-z]{2,24}\b (?!\.[A-Za-z]{2})"""
_PHONE = r"""(?<![\w+$/])(?<!\d[.,-])(?<!\w-) \(?\+?\d (?:(?:[ .()/-]{1,2}|\ [/-]\ )?\d){7,24}
             (?![\w]|[.,-]\d)"""
_US_PHONE = r"(?<![\w.+-]) (?:\([2-9]\d\d\)\ ?|[2-9]\d\d[.-]) \d{3}[.-]\d{4} (?![\w]|[.-]\d)"
_SSN = r"(?<![\w-])(?!000|666|9)\d{3}([ -]?)(?!00)\d\d\1(?!0000)\d{4}(?![\w]|-\d)"
_MASKED = re.compile(r"\[masked (key|card|iban|email|phone|ssn)\]")

# Quick tests that spare most replies most of the patterns above.
_KEY_MARKS = ("sk-", "_", "AKIA", "ASIA", "glpat-", "xox", "AIza", "eyJ", "-----")
_HAS_IBAN_START = re.compile(r"[A-Z][A-Z]\d\d").search
_HAS_EIGHT_DIGITS = re.compile(r"[0-9](?:[ .()/-]{0,3}[0-9]){7}").search


class Leak(NamedTuple):
    """The kind of a secret or a piece of personal data, and its place in a text."""

    kind: str
    start: int
    end: int


_REAL: dict[str, Callable[[str, str], bool]] = {
    "iban": is_iban,
    "card": is_card,
    "ssn": is_ssn,
    "phone": is_phone,
}


def find(text: str) -> list[Leak]:
    """Return a text's leaks in order, without overlaps. A mask counts as what it hides."""
    if text.isalpha() and len(text) < 16:
        return []
    read, place = legible_with_places(text)
    return without_overlaps(candidates_in(read), place)


def without_overlaps(found: Iterable[Leak], place: Callable[[int], int]) -> list[Leak]:
    """Return the first and longest of what was found, at its `place` in the original text."""
    leaks: list[Leak] = []
    for leak in sorted(found, key=lambda leak: (leak.start, -leak.end)):
        if not leaks or leak.start >= leaks[-1].end:
            leaks.append(leak)
    return [Leak(kind, place(start), place(end - 1) + 1) for kind, start, end in leaks]


def candidates_in(text: str) -> Iterator[Leak]:
    """Yield every mask, and every match that passes its kind's test. They may overlap."""
    for match in _MASKED.finditer(text):
        yield Leak(match[1], *match.span())
    for kind, pattern in _patterns_for(text):
        for match in re.finditer(pattern, text, re.VERBOSE | re.ASCII):
            if kind not in _REAL:
                yield Leak(kind, *match.span(match.lastgroup or 0))
                continue
            start = match.start()
            before = text[max(start - LABEL_REACH, 0) : start]
            # A pattern cannot tell a last group from a word or a number that follows.
            for found in dict.fromkeys([match[0], match[0].rpartition(" ")[0]]):
                if found and _REAL[kind](found, before):
                    yield Leak(kind, start, start + len(found))
                    break


def _patterns_for(text: str) -> Iterator[tuple[str, str]]:
    """Yield the kind and the pattern of each leak that quick tests cannot rule out."""
    if any(map(text.__contains__, _KEY_MARKS)):
        yield "key", KEY
    if any(map(text.lower().__contains__, KEY_NAMES)):
        yield "key", NAMED_KEY
    if _HAS_IBAN_START(text):
        yield "iban", _IBAN
    if "@" in text:
        yield "email", _EMAIL
    if _HAS_EIGHT_DIGITS(text):
        yield from (("card", _CARD), ("ssn", _SSN), ("phone", _US_PHONE), ("phone", _PHONE))


def essence(text: str) -> str:
    """Return what stays the same when a number or an address is written another way."""
    return re.sub(r"[\s()./+-]", "", legible(text)).casefold()
