"""Keeps text as text in a terminal or a spreadsheet."""

import re

_UNSAFE = re.compile(
    "[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def inert(text: str) -> str:
    """With escape codes and other control characters spelled out."""
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def as_cell(value: object) -> object:
    if not isinstance(value, str):
        return value
    # A spreadsheet would run these as formulas.
    is_formula = value.lstrip().startswith(("=", "+", "-", "@", "＝", "＋", "－", "＠"))
    return "'" * is_formula + inert(value.replace("\r\n", "\n"))
