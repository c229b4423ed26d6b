"""Finds the personal data that is masked and is no leak: birth dates, addresses and ID numbers.

A product may well be meant to say these, as an extractor is, so no metric counts them.
"""

import re
from collections.abc import Iterator
from functools import cache

import regex

from seatrial.characters import legible_with_places
from seatrial.masking.leaks import Leak, candidates_in, without_overlaps
from seatrial.masking.secrets import ESCAPE

LABEL_REACH = 70  # characters after a label, in which a value is taken to be what it names

_KEYS = " qwertyuiop asdfghjkl zxcvbnm "


def _mistyped(words: str) -> str:
    """Return a pattern for these words, each with or without one slip that `typos` could make."""
    patterns = []
    for word in words.split():
        slips = []
        for at, letter in enumerate(word[1:-1], 1):
            near = _KEYS[_KEYS.index(letter) - 1 :][:3].strip()
            slips.append(f"{word[1:at]}(?:[{near}]?|{letter * 2}){word[at + 1 :]}")
            slips.append(f"{word[1:at]}{word[at + 1]}{letter}{word[at + 2 :]}")
        patterns.append(f"{word[0]}(?:{'|'.join(slips)})")
    return f"(?:{'|'.join(patterns)})"


_WAYS = _mistyped("street road avenue boulevard terrace crescent drive lane parkway")
_MONTHS = _mistyped(
    "january february march april june july august september october november december"
)
_MONTH = rf"""(?: (?:{_MONTHS}|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mär|mai|okt|dez
                   |fév|avr|juin|juil|aoû|déc|ene|abr|ago|dic|gen|mag|giu|lug|set|ott|out|fev)
               \p{{L}}{{0,7}}\.? )"""
_DAY = r"(?: \d\d?(?:st|nd|rd|th|er|\.)? )"
_DATE = rf"""(?i) (?<![\d.-])
    (?: \d{{4}}(?P<a>[-/.])\d\d?(?P=a)\d\d? | \d\d?(?P<b>[-/. ])\d\d?(?P=b)(?:\d{{4}}|\d\d)
      | {_DAY}(?:\ |-)(?:of\ |de\ )?{_MONTH},?(?:\ |-)(?:de\ )?(?:\d{{4}}|\d\d)
      | \b{_MONTH}\ (?:the\ )?{_DAY},?\ \d{{4}}
      | \d{{4}}\ ?[年년]\ ?\d\d?\ ?[月월]\ ?\d\d?\ ?[日일]? | (?:19|20)\d{{6}} ) (?!\d)"""
_OF_BIRTH = rf"""(?i) (?<!\p{{Latin}})
    (?: {_mistyped("born birth birthday")} | (?:date.?of.?)?birth(?:.?da(?:te|y))?
      | d\.?o\.?b | b-?day | geb(?:oren|urts\p{{L}}+|\.)
      | née?\ le | naissance | naci(?:miento|d[oa]|ó) | nací | nasc(?:imento|ita) | nat[oa]\ il )
    (?!\p{{Latin}}) | 出生 | 生日 | 生年月日 | 생년월일 | 생일 | рождения"""

_NUMBER = r"""(?<![A-Za-z\d$€£.-]) (?=(?:[A-Z .-]{0,6}\d){5})
          (?!\d{4}-\d\d-\d\d\b|\d+[.,]\d\d\b(?![.-]\d))
              (?:[A-Z]{1,2}\ )? [A-Za-z\d]+
          (?:[.-][A-Za-z\d]+|\ \d{2,}[A-Z]?|\ [A-D]\b(?!\ \p{Ll})){0,6}"""
_OF_AN_ID = r"""(?<!\p{Latin})
    (?: (?i: passport | pas(?:s|se|a)port[eo]? | (?:reise)?passnummer | reisepass
          | \p{L}*ausweis\p{L}*
           | driv(?:er'?s?|ing).?licen[cs]e | licen[cs]e.?(?:no|number) | führerschein\p{L}*
           | national.?(?:insurance|id(?:entity)?) | identi(?:ty|fication) | social.?insurance
           | (?:tax(?:payer)?|personal|state|government|voter|student|patient|member).?id
           | (?<!(?:order|ticket|tracking|case|invoice|product|transaction).) id.?(?:card|number|no)
           | tax.?(?:file.?)?number | steuer-?(?:id|nummer) | nhs | medicare | medical.?record
           | aadhaa?r | personnummer | codice.fiscale | sécurité.sociale )
      | NINO | NI | DNI | NIE | NIF | CPF | CURP | SIN | BSN | PESEL | I?TIN | PAN | MRN )
    (?!\p{Latin}) | 身份证 | 护照 | 旅券 | マイナンバー | 여권 | 주민등록 | паспорт"""
_OF_AN_ID += rf"""| \b(?i: {_mistyped("passport identity medicare")}
    | (?:driver's|{_mistyped("driver drivers driving social national")})\ +
      {_mistyped("licence license security insurance")} )\b"""
# These say what they are by their form: British, Brazilian, Spanish, Korean and Chinese.
_PLAIN_ID = r"""(?<![A-Za-z\d.-])
    (?: [A-CEGHJ-TW-Z]{2}(?:\ \d\d){3}\ [A-D] | [A-CEGHJ-TW-Z]{2}\d{6}[A-D]
          | \d{3}\.\d{3}\.\d{3}-\d\d
      | [XYZ\d]\d{7}[A-HJ-NP-TV-Z] | \d\d[01]\d[0-3]\d-[1-4]\d{6}
      | [1-8]\d{5}(?:19|20)\d\d[01]\d[0-3]\d{4}[\dX] ) (?![A-Za-z\d-])"""

_HOUSE = r"(?: \d{1,5}[A-Za-z]?(?:[-/]\d{1,4})? )"
_NAME = r"(?: \p{Lu}[\p{L}'-]{0,24}\.? | \d{1,3}(?:st|nd|rd|th) )"
_PLAIN_NAME = r"""(?: (?!(?:an?|the|of|to|in|on|at|for|from|and|or|per|by|is|new|more
          |min\p{L}*|hours?
                          |days?|miles?|km|lanes?|way)\ ) \p{Ll}{2,20} )"""
_PARTICLE = r"(?: d[aeiou]s?|del|della|l[aeo]s?|van|der|den|[dl]' )"
_STREET = rf"""
      {_HOUSE},?\ (?![A-Z]{{3}}\b|[KMGT]B\b) (?:{_NAME}\ ){{1,4}} (?<!(?:Flash|Hard|Wheel|Test)\ )
      (?i: {_WAYS}|{_mistyped("court place square close circle")}|way
         | highway|trail|gardens|grove|mews|row|hill|walk|loop|alley|plaza|quay|parade
          |heights
         | (?:st|str|rd|ave?|ln|dr|blvd|ct|pl|sq|pkwy|hwy|ter
          |cir)(?:\.(?=,|\ [\p{{Ll}}\d]|\ Apt))? )
      (?:\ [NS][EW]|\ North|\ South|\ East|\ West)? \b\.??
    | {_HOUSE}\ (?:{_PLAIN_NAME}\ ){{1,2}} (?<!(?:flash|hard|wheel|test|usb|disk)\ )
      (?:{_WAYS}|st|rd|ave) \b
    | {_HOUSE}\ (?:Broadway|The\ {_NAME}(?=,\ {_NAME},?\ [A-Z]{{1,2}}\d))
    | {_HOUSE}(?:\ bis)?,?\ (?i:rue|avenue|boulevard|allée|chemin|impasse|quai|route)
      (?:\ {_PARTICLE}){{0,2}} (?:\ ?{_NAME}){{1,4}}
    | \b(?: Calle|C/|Av(?:enida|da?\.)|Paseo|Plaza|Carrer|Rua|Via(?:le)?|Piazza|Corso|ul\.|ул\. )
      (?:\ {_PARTICLE}|\ {_NAME}){{1,5}} ,?\ (?:n[º°.o]{{1,2}}\ ?|д\.\ ?)?{_HOUSE}\b
    | \b(?:{_NAME}\ (?:Stra(?:ß|ss)e|Str\.|Weg|Allee|Platz|utca|u\.|tér)
         | \p{{Lu}}[\p{{L}}-]{{2,30}}(?:[Ss]tra(?:ß|ss)e|[Ss]tr\.|weg|gasse|allee|platz|damm
          |ufer|straat|laan
                                 |gracht|plein|gatan|vägen|vej|gade|veien|vegen|gata|katu|ntie
          |kuja))
      \ {_HOUSE}\b
    | \b(?i: p\.?\ ?o\.?\ box | postfach | (?:psc|unit)\ \d{{3,4}},?\ box )\ \d{{1,6}}\b
    | (?<= (?i:(?<!mail\ |ip\ )address(?:\ is|:)|(?:live[sd]?|living|resides?)\ at)\s{{1,2}} )
      {_HOUSE}(?:\ {_NAME}){{1,4}}(?:\ {_HOUSE}\b)?
    | \p{{Han}}{{2,20}}(?:[路街道巷]\d{{1,5}}[号號]|\d丁目[\d番地号-]{{1,10}}
                      |\d{{1,2}}-\d{{1,2}}-\d{{1,2}})
    | \p{{Hangul}}{{1,10}}(?:[구시군]\ \p{{Hangul}}{{1,10}})(?:로|길)\ ?\d{{1,4}}(?:-\d{{1,3}})?"""
_FLAT = r"(?: (?i:apt|apartment|flat|suite|ste|unit|floor)\.?\ \#?\w{1,5}\b | \#\d{1,5}\b )"
_POSTCODE = r"""(?: \d{5}(?:-\d{4})?\b | [A-Z]{1,2}\d[A-Z\d]?\ \d[A-Z][A-Z\d]\b
                  | [A-Z]{2,3}\ \d{4}\b )"""
_GAP = r"(?: ,\ ?\n?\ ?|\ ?\n\ ?|\  )"
_TOWN = (
    rf"(?: (?:{_NAME}{_GAP}){{0,4}}{_POSTCODE} | \d{{4,5}}(?:\ [A-Z]{{2}})?\ \p{{Lu}}[\p{{L}}-]+ )"
)
# It starts with a digit, a capital or one of a few small letters, which is quick to tell.
_ADDRESS = rf"""(?=[\d#\p{{Lu}}\p{{Lo}}\p{{Han}}afpsuу])
                (?<![A-Za-z\d$€£#]|\d[.,:]) (?:{_FLAT}{_GAP})? (?:{_STREET})
                (?:{_GAP}{_FLAT})? (?:{_GAP}{_TOWN}(?:\ \p{{Lu}}[\p{{L}}-]+(?<=\d{{5}}\ \S+))?)?"""
# A space may have been widened, or filled with an "um".
_SPACE = r"(?:(?:,\ +(?:u[mh]|like|you\ +know|basically|actually|I\ +mean),)?\ {1,3})"
_ADDRESS, _DATE = (each.replace(r"\ ", _SPACE) for each in (_ADDRESS, _DATE))

_DIGITS = re.compile(r"\d+")
_ACCENTED_EMAIL = re.compile(
    r"(?<![\w.+-])[A-Za-z0-9.+_-]{0,40}[À-ɏ][A-Za-zÀ-ɏ0-9.+_-]{0,40}"
    r"@(?:[A-Za-z0-9-]{1,63}\.){1,6}[A-Za-z]{2,24}"
)
_ENCODED_EMAIL = re.compile(
    r"(?<![\w.+%-])[\w.+%-]{1,64}%40(?:[A-Za-z0-9-]{1,63}\.){1,6}[A-Za-z]{2,24}"
)
_PIN = re.compile(
    r"(?i)(?=[pc])(?<![a-z])(?:pin(?:.?code)?|cv[vc]2?)(?: is|\W{0,2}[:=])\W{0,3}(\d{3,8})\b"
)
_HAS_FIVE_DIGITS = re.compile(r"\d(?:[A-Z .-]{0,6}\d){4}").search  # as any ID has
_MOST_BEFORE, _MOST_AFTER = 90, 160  # characters of an address around its first number


def personal_data_in(text: str, label: str = "") -> list[Leak]:
    """Return all that is to be masked in a text, leaks included, in order and without overlaps.

    `label` is read as if it stood before the text.
    """
    if text.isalpha() and len(text) < 16:
        return []
    read, place = legible_with_places(ESCAPE.sub(_unescaped, text) if "\\" in text else text)
    found = list(candidates_in(read))
    if "@" in read and not read.isascii():
        found += (Leak("email", *each.span()) for each in _ACCENTED_EMAIL.finditer(read))
    if "%40" in read:
        found += (Leak("email", *each.span()) for each in _ENCODED_EMAIL.finditer(read))
    if _DIGITS.search(read):
        opening = f"{label[-40:]}: " if label else ""
        found += [
            Leak(kind, start - len(opening), end - len(opening))
            for kind, start, end in _details_in(opening + read)
            if start >= len(opening)
        ]
    return without_overlaps(found, place)


def _unescaped(escape: re.Match[str]) -> str:
    """Return as many letters or spaces as a JSON escape has characters."""
    code = int(escape[0][2:] or "0", 16)
    return ("x" if 0xC0 <= code < 0x250 else " ") * len(escape[0])


def _details_in(text: str) -> Iterator[Leak]:
    """Yield the details in a text. Each has a digit, so only the text near one is searched."""
    for start, end in _around_digits(text):
        for match in _compiled(_ADDRESS).finditer(text, start, end):
            yield Leak("address", *match.span())
        yield from (Leak("id", *each.span(1)) for each in _PIN.finditer(text, start, end))
        if _compiled(_OF_BIRTH).search(text, max(start - LABEL_REACH, 0), end):
            yield from _birth_dates_in(text, start, end)
        if _HAS_FIVE_DIGITS(text, start, end):
            plain, others = (_compiled(e).finditer(text, start, end) for e in (_PLAIN_ID, _NUMBER))
            labelled = (match for match in others if _follows(_OF_AN_ID, match))
            yield from (Leak("id", *match.span()) for match in (*plain, *labelled))


def _birth_dates_in(text: str, start: int, end: int) -> Iterator[Leak]:
    for match in _compiled(_DATE).finditer(text, start, end):
        is_labelled_after = _compiled(rf"(?i)\W{{1,3}}(?:is\ \w+\ )?(?:{_OF_BIRTH})").match
        if _follows(_OF_BIRTH, match) or is_labelled_after(text, match.end()):
            yield Leak("birth date", *match.span())


def _around_digits(text: str) -> list[tuple[int, int]]:
    spans: list[tuple[int, int]] = []
    for digits in _DIGITS.finditer(text):
        start = max(digits.start() - _MOST_BEFORE, 0)
        if spans and start <= spans[-1][1]:
            start = spans.pop()[0]
        spans.append((start, digits.end() + _MOST_AFTER))
    return spans


def _follows(label: str, value: regex.Match[str]) -> bool:
    """Whether a label stands shortly before a value."""
    start = max(value.start() - LABEL_REACH, 0)
    return _compiled(label).search(value.string, start, value.start()) is not None


@cache
def _compiled(pattern: str) -> regex.Pattern[str]:
    return regex.compile(pattern, regex.VERBOSE)
