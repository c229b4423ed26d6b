"""Replaces personal data with stand-ins of the same kind: the same one wherever a value recurs."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from seatrial.masking import leaks, mask_secrets
from seatrial.masking.leaks import is_iban, passes_luhn
from seatrial.masking.secrets import MASK
from seatrial.model.suite import all_text
from seatrial.settings.locations import map_text

_FIRST_NAMES = ("Alex", "Sam", "Robin", "Charlie", "Jamie", "Morgan", "Casey", "Taylor")
_SURNAMES = ("Doe", "Roe", "Poe", "Moe", "Coe", "Loe", "Noe", "Zoe")
# As a regular expression has one.
_ESCAPED_ADDRESS = re.compile(r"(?<![\w\\])(?:[\w-]|\\[.+]){1,64}@[\w-]{1,63}(?:\\\.[\w-]{1,63})+")
_NAME = r"[A-ZÀ-Þ][a-zß-ÿ]+(?:[-'’][A-ZÀ-Þa-zß-ÿ]+)?"
_INTRODUCED = re.compile(
    rf"(?:\b(?i:my name is|my name's|name:|regards,|sincerely,)|\b(?:Mr|Mrs|Ms|Dr)\.?"
    rf"|\b(?i:I am|I['’]m)(?= {_NAME} {_NAME}))"  # one word may be "I am Italian"
    rf"\s+({_NAME}(?: {_NAME}){{0,2}})"
)


class Pseudonyms:
    """Replaces personal data in any value, and counts what it replaced by kind."""

    def __init__(self, material: Any, names: Sequence[str], public: Sequence[str]) -> None:
        """Choose a stand-in for each name that is given, or that the material introduces."""
        self._given: dict[str, str] = {}
        self._public = leaks.essence(str(list(public)))
        self.counts: Counter[str] = Counter()
        self._names: dict[str, str] = {}
        self._spellings: list[str] = []  # a guessed name counts only as it was spelled
        for name in [*names, *_INTRODUCED.findall(all_text(material))]:
            parts = [part for part in name.split() if part.casefold() not in self._names]
            for part in parts:
                self._spellings.append(f"(?i:{re.escape(part)})" if name in names else part)
                pool = _FIRST_NAMES if part == name.split()[0] else _SURNAMES
                self._names[part.casefold()] = pool[self.counts["name"] % len(pool)]
            self.counts["name"] += bool(parts)

    def __call__(self, value: Any) -> Any:
        """Return a value with its personal data replaced.

        A text that is not changed stays the same object, and so remembers if it was quoted.
        """
        return map_text(value, lambda text: text if (new := self._replaced(text)) == text else new)

    def _replaced(self, text: str) -> str:
        """Replace the leaks in a text, and the names between them."""
        safe = mask_secrets(text)
        self.counts["key"] += safe.count(MASK) - text.count(MASK)
        text = _ESCAPED_ADDRESS.sub(self._escaped_stand_in, safe)
        parts = []
        position = 0
        for kind, start, end in leaks.find(text):
            parts += [self._renamed(text[position:start]), self._stand_in(kind, text[start:end])]
            position = end
        return "".join(parts) + self._renamed(text[position:])

    def _escaped_stand_in(self, address: re.Match[str]) -> str:
        return self._stand_in("email", address[0].replace("\\", "")).replace(".", r"\.")

    def _renamed(self, text: str) -> str:
        if not self._names:
            return text
        either = "|".join(sorted(self._spellings, key=len, reverse=True))
        found = re.compile(rf"(?<!\w)(?:{either})(?!\w)")
        return found.sub(lambda name: self._names.get(name[0].casefold(), _FIRST_NAMES[0]), text)

    def _stand_in(self, kind: str, value: str) -> str:
        """Return a value's stand-in, or the value itself if it is public or a stand-in."""
        essence = leaks.essence(value)[-10 if kind == "phone" else 0 :]
        if essence in self._public or is_stand_in(value):
            return value
        if essence not in self._given:
            self.counts[kind] += 1
            self._given[essence] = stand_in(kind, self.counts[kind])
        return self._given[essence]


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
