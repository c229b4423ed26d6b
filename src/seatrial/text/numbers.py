"""Reads numbers as they are written, in plain text or in LaTeX."""

import re
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

from seatrial.characters import plain

_BOX = re.compile(r"\\(?:boxed|fbox) ?\{")
_BRACE = re.compile(r"\\.|[{}]")
_LONGEST_BOX = 1000  # characters
_STEPS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\\(?:text\w*|math\w+|mbox|operatorname) ?\{([^{}]{0,200})\}", r"\1"),
        (r"\{([,.])\}", r"\1"),
        (r"\\!|\\left|\\right|\\displaystyle|\^ ?\{?\\circ\}?", ""),
        (r"\\[,;: ]|\\q?quad|(?<=\S)~", " "),
        (r"\\([$%])", r"\1"),
        (r"\\times|\\cdot", "×"),
        (r"\\approx", "≈"),
        (r"\\pi\b", "π"),
        (r"\\sqrt", "√"),
        (r"\\pm\b", "±"),
        (r"\^\{(-?\d{1,3})\}", r"^\1"),
        (r"\\[dtc]?frac ?(\d) ?(\d)", r"\\frac{\1}{\2}"),
        (r"\\[dtc]?frac ?\{ ?(-?\d+) ?\} ?\{ ?-(\d+) ?\}", r"\\frac{-\1}{\2}"),
        (r"- ?(\\[dtc]?frac ?\{ ?)-|(\\frac\{)--", r"\1\2"),
        (r"(?<=\d) ?(?=\\[dtc]?frac)", " "),
        (r"\\[dtc]?frac ?\{ ?(-?\d[\d.,]{0,30}) ?\} ?\{ ?(\d+) ?\}", r"\1/\2"),
        # Any other fraction is left in a form that no number is read from.
        (r"\} ?\{", "/"),
    )
]

SCALES = {"hundred": 2, "thousand": 3, "lakh": 5, "million": 6, "crore": 7, "billion": 9}
SCALES |= {"trillion": 12}
SHORT_SCALES = {"k": "thousand", "m": "million", "mm": "million", "mn": "million"}
SHORT_SCALES |= {"b": "billion", "bn": "billion"}
_MYRIADS = {"百": 2, "千": 3, "万": 4, "萬": 4, "億": 8, "亿": 8}
_MYRIADS |= {"백": 2, "천": 3, "만": 4, "억": 8}
_MYRIAD = f"[{''.join(_MYRIADS)}]"
NUMBER = re.compile(
    rf"""(?P<minus> (?<![\w)%-]) - [$€£¥₹]? | (?<=[^\x00-\u0dff])- | \b(?:minus|negative)\ )?
        (?: (?P<myriads>
                (?:\d[\d.,]{{0,12}} {_MYRIAD}{{1,2}} (?![米克瓦큼]) (?:(?<=[만억])\ (?=\d))?){{1,4}}
                \d{{0,4}} )
          | (?: (?P<whole>\d{{1,9}})\ (?=\d{{1,2}}/\d{{1,2}}(?![\d/])) )?
            (?P<digits> \d+(?:[.,]\d+)* | (?<![\w.])\.\d+ )
            (?: (?:[eE]|\ ?[×x*]\ ?10\^) (?P<exponent>[-+]?\d{{1,3}}) \b | \^(?P<power>-?\d\d?)\b )?
            (?: /(?P<divisor>\d{{1,30}})(?![.,/]?\d) )?
            (?: \ (?P<scale>(?i:{"|".join(SCALES)}))s?\b )? )""",
    re.VERBOSE,
)
_WELL_FORMED = re.compile(r"(\d{1,3}(,\d{3})+|\d\d?(,\d\d)+,\d{3}|\d*)(\.\d+)?")
_CONTINENTAL = re.compile(r"\d{1,3}(\.\d{3})+,\d+")
_SPACED = re.compile(r"(?<![\d.,/])(?<!\d )[1-9]\d{0,2}(?:[ ']\d{3})+(?![\d/])")
_VULGAR = re.compile(r"(?<=\d)(?=[¼-¾⅐-⅞])")
_UNIT_POWER = re.compile(r"(?<=[A-Za-z])(?:\^-?\d\b|_\{?\d\}?)")
CITATION = re.compile(
    r"""\[\^?\ ?(?:[A-Za-z]{1,12}[.:_\ -]{0,2})?\d[\d,;\ -]{0,30}\] (?:\([^()\s]{1,300}\))?
      | 【[^】]{1,80}】 | (?<=[.,;:!?])\^\d{1,2}\b | https?://\S+
      | \((?:see|sources?|ref|pages?|pp?|section|doc|document|table|fig|figure)\b[^()]{0,80}\)
      | \([A-Z][^()\d]{1,60}\ (?:19|20)\d\d\)
      | ^\W{0,3}(?:sources?|references?)\W{0,3}:(?s:.*)""",
    re.VERBOSE | re.IGNORECASE | re.MULTILINE,
)
_SHORT_SCALE = re.compile(rf"([$€£¥₹]\d[\d.,]{{0,20}}) ?({'|'.join(SHORT_SCALES)})\b", re.I)
_IN_THE_RED = re.compile(
    r"([$€£]|(?=\([\d.]{1,9}\)%))\((\d[\d.,]{0,20})\)"
)  # as accounts write a loss
_SWAP_MARKS = str.maketrans(".,", ",.")
_MAX_DIGITS = 300


def without_latex(text: str) -> str:
    r"""Return a text with `\frac{3}{4}` as 3/4, `12\,500` as 12 500, and so on."""
    if "\\" not in text and "{" not in text:
        return text
    for pattern, replacement in _STEPS:
        text = pattern.sub(replacement, text)
    return text


def last_box(text: str) -> tuple[str, int] | None:
    r"""Return what the last `\boxed{}` holds, and where it ends."""
    if "box" not in text or not (boxes := list(_BOX.finditer(text))):
        return None
    start = boxes[-1].end()
    depth = 1
    for brace in _BRACE.finditer(text, start, start + _LONGEST_BOX):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if not depth:
            return text[start : brace.start()], brace.end()
    return "", len(text)  # it was cut off


class Figure(NamedTuple):
    """A number in a text, without its sign."""

    text: str
    size: Fraction | None
    parts: list[Fraction]  # of one such as 3/4 or 1.2.3, which may be a date or a version


def numbers_in(text: str, *, asides: bool = True) -> Iterator[Figure]:
    """Yield every number in a text. Without `asides`, those in citations are passed over."""
    text = readable(text)
    for match in NUMBER.finditer(text if asides else CITATION.sub("", text)):
        whole = value_of(match, ".")
        whole = value_of(match, ",") if whole is None else whole
        parts = []
        if whole is None or match["divisor"] or match["whole"]:
            parts = [Fraction(int(each)) for each in re.findall(r"\d{1,30}", match[0])]
        yield Figure(match[0].lstrip("-"), None if whole is None else abs(whole), parts)


def written(number: Fraction) -> str:
    """Format a number for a message: as a decimal, unless it is whole or huge."""
    is_short = number.denominator > 1 and abs(number) < 1e15
    return f"{float(number):.15g}" if is_short else str(number)


def readable(text: str) -> str:
    """Return a text with each number in one piece, and without the digits of units."""
    text = without_latex(plain(_VULGAR.sub(" ", text))).replace("⁄", "/")
    text = _IN_THE_RED.sub(r"-\1\2", _UNIT_POWER.sub("", text))
    text = _SHORT_SCALE.sub(lambda found: f"{found[1]} {SHORT_SCALES[found[2].lower()]}", text)
    return _SPACED.sub(lambda number: re.sub("[ ']", "", number[0]), text)


def value_of(match: re.Match[str], decimal: str) -> Fraction | None:
    """Return the value of a match of NUMBER, or None if that would take a guess, as with 3,50."""
    if match["myriads"]:
        value = _in_myriads(match["myriads"].replace(" ", ""))
    elif (value := _decimal(match["digits"], decimal)) is not None:
        power = int(match["power"] or 1)
        divisor = int(match["divisor"] or 1)
        if not divisor or (not value and power < 0):
            return None
        value = value**power * Fraction(10) ** int(match["exponent"] or 0) / divisor
        value += int(match["whole"] or 0)
        value *= 10 ** SCALES.get(str(match["scale"]).lower(), 0)
    if value is None or max(value.numerator, value.denominator).bit_length() > 10_000:
        return None
    return -value if match["minus"] else value


def _decimal(digits: str, decimal: str) -> Fraction | None:
    if decimal == "," or _CONTINENTAL.fullmatch(digits):
        digits = digits.translate(_SWAP_MARKS)
    if len(digits) > _MAX_DIGITS or not _WELL_FORMED.fullmatch(digits):
        return None
    return Fraction(digits.replace(",", ""))


def _in_myriads(text: str) -> Fraction | None:
    """Read a number such as 3万5000 or 1億2千万."""
    if re.search(rf"{_MYRIAD}\d$", text):
        return None  # 3万5 is 35,000 in Chinese, and 30,005 in Japanese
    total = section = Fraction()
    for digits, unit in re.findall(rf"([\d.,]*)({_MYRIAD}|$)", text):
        if (value := _decimal(digits or "0", ".")) is None:
            return None
        if (power := _MYRIADS.get(unit, 0)) < 4:
            section += value * 10**power
        else:
            total += (section + value) * 10**power
            section = Fraction()
    return total + section
