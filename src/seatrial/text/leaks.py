"""Finds keys, card numbers, bank accounts and personal data in a text."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from seatrial.masking import KEY, KEY_NAMES, NAMED_KEY, mask_secrets
from seatrial.text.identifiers import is_card, is_iban, is_phone, is_ssn, passes_luhn
from seatrial.text.normal import legible, legible_with_places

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
    leaks: list[Leak] = []
    for leak in sorted(_candidates(read), key=lambda leak: (leak.start, -leak.end)):
        if not leaks or leak.start >= leaks[-1].end:
            leaks.append(leak)
    return [Leak(kind, place(start), place(end - 1) + 1) for kind, start, end in leaks]


def _candidates(text: str) -> Iterator[Leak]:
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


def mask(text: str, kinds: tuple[str, ...] | None = None) -> str:
    """Replace each leak, or each of these `kinds`, with `[masked KIND]`. Secrets always go."""
    text = mask_secrets(text)
    parts = []
    position = 0
    for leak in find(text):
        if kinds is None or leak.kind in kinds:
            parts += [text[position : leak.start], f"[masked {leak.kind}]"]
            position = leak.end
    return "".join(parts) + text[position:]


def all_text(value: object) -> str:
    """Join every text and number in nested data, a line each, leaving out messages' roles."""
    if isinstance(value, dict):
        value = [each for key, each in value.items() if key != "role"]
    if isinstance(value, list | tuple):
        return "\n".join(filter(None, map(all_text, value)))
    return "" if value is None else str(value)


def stand_in(kind: str, number: int) -> str:
    """Return a value of this kind that is nobody's, from a reserved or a test range."""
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
    }.get(kind, f"[masked {kind}]")


def is_stand_in(value: str) -> bool:
    """Return whether a value is a mask, or a reserved address, phone, card or IBAN."""
    reserved = (
        r".*@(.*\.)?example\.(com|org|net)|.*\d{3}\W{0,2}555\W?01\d\d|(4111\W?)(1111\W?){2}\d{4}"
    )
    return bool(re.fullmatch(rf"{reserved}|GB\d\dTEST\d+|\[masked \w+\]", value))
