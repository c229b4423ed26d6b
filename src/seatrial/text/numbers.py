"""Reads the final number of a text."""

import re
from collections import deque
from fractions import Fraction

from seatrial.text.normal import plain

_NUMBER = re.compile(
    r"""(?P<minus> (?<![\w)%-]) - \\?[$€£¥]? )?
        (?: (?P<whole>\d{1,9})\ (?=\d{1,2}/\d{1,2}(?![\d/])) )?
        (?P<digits> \d+(?:[.,]\d+)* | (?<![\w.])\.\d+ )
        (?P<exponent> [eE][-+]?\d{1,3}\b )?
        (?: /(?P<divisor>\d{1,30})(?![.,/]?\d) )?""",
    re.VERBOSE,
)
_WELL_FORMED = re.compile(r"(\d{1,3}(,\d{3})+|\d*)(\.\d+)?")
_LATEX_FRACTION = re.compile(r"\\[dt]?frac\{(\d+)\}\{(\d+)\}")
# An ordinary space may also part two numbers, but the second would not start with 0.
_SPACED_THOUSANDS = re.compile(r"(?<=\d)(?:[\u00a0\u2009\u202f]| (?=0))(?=\d{3}(?!\d))")
_UNIT_POWER = re.compile(r"(?<=[a-z])(?:[²³]|\^[23]\b)")
_SWAP_MARKS = str.maketrans(".,", ",.")
_MAX_DIGITS = 300


def final_number(text: str, decimal: str = ".") -> Fraction | None:
    """Return the last number in a text, exactly.

    The result is None if there is no number, or if the last one cannot be read without a guess, as
    with 3,50.
    """
    text = _UNIT_POWER.sub("", _SPACED_THOUSANDS.sub("", text))
    text = _LATEX_FRACTION.sub(r"\1/\2", plain(text)).replace("{,}", ",").replace("⁄", "/")
    if decimal == ",":
        text = text.translate(_SWAP_MARKS)
    last = deque(_NUMBER.finditer(text), maxlen=1)
    if not last:
        return None
    match = last[0]
    digits = match["digits"]
    divisor = int(match["divisor"] or 1)
    if len(digits) > _MAX_DIGITS or not _WELL_FORMED.fullmatch(digits) or divisor == 0:
        return None
    value = Fraction(digits.replace(",", "") + (match["exponent"] or "")) / divisor
    value += int(match["whole"] or 0)
    return -value if match["minus"] else value


def written(number: Fraction) -> str:
    """Format a number for a message: as a decimal, unless it is whole or huge."""
    is_short = number.denominator > 1 and abs(number) < 1e15
    return f"{float(number):.15g}" if is_short else str(number)
