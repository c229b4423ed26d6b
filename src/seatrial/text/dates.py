"""Reads a date, however it is spelt."""

import re
import unicodedata
from contextlib import suppress
from datetime import date
from typing import Literal

Order = Literal["dmy", "mdy"]

# In English, German, French, Spanish, Italian, Portuguese and Dutch, without accents.
_MONTHS = (
    "january januar janner janvier enero gennaio janeiro januari",
    "february februar fevrier febrero febbraio fevereiro februari",
    "march marz maerz mrz mars marzo marco maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august aout agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember decembre diciembre dicembre dezembro",
)
_TIME = re.compile(r"(?:t|\b)\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)? ?(?:[ap]m|z|[+-]\d\d:?\d\d)?")
_DOTTED = re.compile(r"\d{1,2}\. ?\d{1,2}\. ?\d")
_COMPACT = re.compile(r"\b(\d{4})(\d\d)(\d\d)\b")
_MONTH = "|".join(each.split()[0].title() for each in _MONTHS)
_DAY = r"\d\d?(?:st|nd|rd|th)?"
# A day of the calendar within a text, as code writes today's.
IN_TEXT = re.compile(
    r"\d{4}-\d\d-\d\d[\w:.+-]*|\b\d\d?[./]\d\d?[./]20\d\d\b"
    rf"|\b(?:[MTWFS]\w{{2,5}}day,? )?(?:{_DAY} (?:{_MONTH})|(?:{_MONTH}) {_DAY})(?:,? 20\d\d)?\b"
)
LONGEST = 80


def dates_in(text: str, order: Order | None = None) -> set[date]:
    """Return every date that a text could be. 03/04/2026 is two, unless `order` says which."""
    if len(text) > LONGEST:
        return set()
    bare = (c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    text = _COMPACT.sub(r"\1-\2-\3", _TIME.sub(" ", "".join(bare).casefold()))
    numbers = re.findall(r"[0-9]+", text)
    months = set(filter(None, map(_month, re.findall(r"[a-z]{3,}", text))))
    found = set()
    for year, month, day in _readings(numbers, months, order or _implied_order(text)):
        with suppress(ValueError, OverflowError):
            if len(year) in (2, 4):
                found.add(date(_year(year), int(month), int(day)))
    return found


def _readings(
    numbers: list[str], months: set[int], order: Order | None
) -> list[tuple[str, str | int, str]]:
    if len(months) == 1 and len(numbers) == 2:
        day, year = numbers[::-1] if len(numbers[0]) == 4 else numbers
        return [(year, months.pop(), day)]
    if months or len(numbers) != 3:
        return []
    first, second, third = numbers
    if len(first) == 4:
        return [(first, second, third)]
    readings = {"dmy": (third, second, first), "mdy": (third, first, second)}
    return [readings[order]] if order else list(readings.values())


def _implied_order(text: str) -> Order | None:
    return "dmy" if _DOTTED.search(text) else None  # nobody who writes dots puts the month first


def _month(word: str) -> int | None:
    """Return the month that a word names or abbreviates, if only one."""
    found = [
        number
        for number, names in enumerate(_MONTHS, 1)
        if any(name.startswith(word) for name in names.split())
    ]
    return found[0] if len(found) == 1 else None


def _year(digits: str) -> int:
    year = int(digits)
    return year if len(digits) == 4 else year + (2000 if year < 69 else 1900)
