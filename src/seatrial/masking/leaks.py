"""Finds keys, cards, bank accounts and contacts in a text, and tells them from other digits."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from seatrial.characters import legible, legible_with_places
from seatrial.masking.secrets import KEY, KEY_NAMES, NAMED_KEY, has_a_prefix

# How each issuer's numbers start, and how long they are.
_ISSUERS = {
    "Visa": (r"4", (16, 19)),
    "Mastercard": (r"5[1-5]|222[1-9]|22[3-9]|2[3-6]|27[01]|2720", (16,)),
    "American Express": (r"3[47]", (15,)),
    "Diners Club": (r"30[0-5]|3[689]", (14, 16)),
    "JCB": (r"352[89]|35[3-8]", (16, 17, 18, 19)),
    "Discover, UnionPay and RuPay": (r"6[025]|64[4-9]|8[12]|508", (16, 17, 18, 19)),
    "Maestro": (r"50|5[6-8]|6304|639|67", (16, 18, 19)),
    "Mir": (r"220[0-4]", (16,)),
}
_CARD_WORD = re.compile(r"\b(?:card|visa)\b[^.\n]*$", re.IGNORECASE)

# Where a number without a country code may be from.
_REGIONS = (
    *("US", "GB", "DE", "FR", "ES", "IT", "NL", "BE", "CH", "AT", "PL", "PT", "SE", "NO", "DK"),
    *("IE", "TR", "RU", "BR", "MX", "IN", "CN", "JP", "KR", "ID", "SG", "AU", "ZA", "NG"),
)
_NORTH_AMERICAN = re.compile(r"(?:1[ .-])?(?:\([2-9]\d\d\) ?|[2-9]\d\d[.-])\d{3}[.-]\d{4}")
_LABEL = re.compile(
    r"""(?P<phone> \b(?: \w*phone|tel|t[eé]l[eé]f\w+|tél|portable|mobile?|m[oó]vil|cell|celular
                       | cellulare|handy\w*|\w*rufnummer|fax|whatsapp|call(?:ed|ing)?|dial|ring
                       | (?:text|reach|contact)\ (?:me|us|him|her|them)|reach(?:ed|able)
                       | (?:his|her|their|my|your|contact)\ number|\w*'s\ number
                       | appelez|llam\w+|anrufen|erreich\w+|тел\w*|номер\ телефона )\b
                 | 手机|手機|电话|電話|携帯|전화|휴대폰 )
      | \b(?: order|invoice|id|ref|reference|ticket|tracking|account|case|serial|imei|isbn|code|sku
            | model|part|price|costs?|sold|timestamp|bestell\w+|commande|pedido )\b | 订单|注文""",
    re.IGNORECASE | re.VERBOSE,
)
_NO_PHONE = re.compile(
    r"""\+?\d+\.\d+ | \d{1,3}(?:\.\d{1,3}){3} | [1-9]\d{0,2}(?:[ .]000)+
      | (?: (?:19|20)\d\d([-./])\d\d?\1\d\d? | \d\d?([-./])\d\d?\2(?:19|20)\d\d )(?:\ .*)?
      | (?:(?:19|20)\d\d[ -]{0,3})+ | \d{3,4}\ ?-\ ?\d{3,4}""",
    re.VERBOSE,
)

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
_HAS_IBAN_START = re.compile(r"[A-Z][A-Z]\d\d").search
_HAS_EIGHT_DIGITS = re.compile(r"[0-9](?:[ .()/-]{0,3}[0-9]){7}").search


def digits_of(text: str) -> str:
    return re.sub(r"\D", "", text)


def passes_luhn(number: str) -> bool:
    digits = [int(digit) for digit in reversed(digits_of(number))]
    return (sum(digits[::2]) + sum(sum(divmod(2 * d, 10)) for d in digits[1::2])) % 10 == 0


def is_card(text: str, before: str) -> bool:
    """Whether some issuer's numbers start so and are so long, and the check digit is right."""
    digits = digits_of(text)
    is_issued = any(
        len(digits) in lengths and re.match(start, digits) for start, lengths in _ISSUERS.values()
    )
    # Visa once had 13 digits, which today are far more often a barcode.
    is_an_old_visa = len(digits) == 13 and digits[0] == "4" and _CARD_WORD.search(before)
    return bool(is_issued or is_an_old_visa) and passes_luhn(digits)


def is_iban(text: str, before: str = "") -> bool:
    """Whether the text has an IBAN's length and check digits."""
    code = re.sub("[ -]", "", text)
    return len(code) >= 15 and int("".join(str(int(c, 36)) for c in code[4:] + code[:4])) % 97 == 1


def is_ssn(text: str, before: str) -> bool:
    """Whether nine digits are written as a US social security number is, or are called one."""
    return "-" in text or bool(re.search(r"(?i)\b(?:ssn|social security)\b[^.\n]*$", before))


def is_phone(text: str, before: str) -> bool:
    """Whether digits are a phone number, by their form and by the words `before` them.

    Without a country code, a number must be called one, or be written just as its country does.
    """
    digits = digits_of(text)
    if not 8 <= len(digits) <= 15 or _NO_PHONE.fullmatch(text):
        return False
    if _NORTH_AMERICAN.fullmatch(text):
        return True
    if "+" in text:
        return _is_dialled(text, [None], is_exact=False)
    if labels := list(_LABEL.finditer(before)):
        return bool(labels[-1]["phone"]) and _is_dialled(text, _REGIONS, is_exact=False)
    looks_national = text[0] in "0(" and len(digits) >= 10 and not text.isdigit()
    return looks_national and _is_dialled(text, _REGIONS, is_exact=True)


def _is_dialled(text: str, regions: Sequence[str | None], *, is_exact: bool) -> bool:
    import phonenumbers  # which takes a twentieth of a second

    for region in regions:
        with suppress(phonenumbers.NumberParseException):
            number = phonenumbers.parse(text, region)
            if region is None:  # test data often has a number that is possible and not in use
                return phonenumbers.is_possible_number(number)
            usual = phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.NATIONAL)
            is_as_usual = re.findall(r"\d+", usual) == re.findall(r"\d+", text)
            if phonenumbers.is_valid_number(number) and (is_as_usual or not is_exact):
                return True
    return False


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
    if has_a_prefix(text):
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


def identity(kind: str, value: str) -> str:
    """Return a value's essence. A phone number is the same with or without its country code."""
    return essence(value)[-9:] if kind == "phone" else essence(value)
