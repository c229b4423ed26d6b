"""Keeps text as text in a terminal or a spreadsheet."""

import re

from seatrial.masking import mask_secrets

_UNSAFE = re.compile(
    "[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_FORMULA = re.compile(r"'*\s*[-=+@＝＋－＠]")


def inert(text: str) -> str:
    """Return a text that is safe to show: secrets masked, and control characters spelled out."""
    text = mask_secrets(text)
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def as_cell(value: object) -> object:
    """Return a value in a form that a spreadsheet will show, and not run."""
    if not isinstance(value, str):
        return value
    text = inert(value.replace("\r\n", "\n"))
    return f"'{text}" if _FORMULA.match(value) else text


def from_cell(cell: str) -> str:
    """Return the text that `as_cell` was given, without the apostrophe that it may have added."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
