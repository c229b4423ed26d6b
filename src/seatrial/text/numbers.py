"""Reads the number that a reply gives as its answer, in plain text or in LaTeX."""

import re
from collections import deque
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

from seatrial.characters import legible, plain
from seatrial.text import cues
from seatrial.text.negation import stance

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

_SCALES = {"hundred": 2, "thousand": 3, "lakh": 5, "million": 6, "crore": 7, "billion": 9}
_MYRIADS = {"百": 2, "千": 3, "万": 4, "萬": 4, "億": 8, "亿": 8, "천": 3, "만": 4, "억": 8}
_MYRIAD = f"[{''.join(_MYRIADS)}]"
_NUMBER = re.compile(
    rf"""(?P<minus> (?<![\w)%-]) - [$€£¥₹]? | (?<=[^\x00-\u0dff])- | \b(?:minus|negative)\ )?
        (?: (?P<myriads> (?:\d[\d.,]{{0,12}} {_MYRIAD}{{1,2}} (?![米克瓦])){{1,4}} \d{{0,4}} )
          | (?: (?P<whole>\d{{1,9}})\ (?=\d{{1,2}}/\d{{1,2}}(?![\d/])) )?
            (?P<digits> \d+(?:[.,]\d+)* | (?<![\w.])\.\d+ )
            (?: (?:[eE]|\ ?[×x*]\ ?10\^) (?P<exponent>[-+]?\d{{1,3}}) \b | \^(?P<power>-?\d\d?)\b )?
            (?: /(?P<divisor>\d{{1,30}})(?![.,/]?\d) )?
            (?: \ (?P<scale>{"|".join(_SCALES)})s?\b )? )""",
    re.VERBOSE,
)
_WELL_FORMED = re.compile(r"(\d{1,3}(,\d{3})+|\d\d?(,\d\d)+,\d{3}|\d*)(\.\d+)?")
_CONTINENTAL = re.compile(r"\d{1,3}(\.\d{3})+,\d+")
_SPACED = re.compile(r"(?<![\d.,/])(?<!\d )[1-9]\d{0,2}(?:[ ']\d{3})+(?![\d/])")
_VULGAR = re.compile(r"(?<=\d)(?=[¼-¾⅐-⅞])")
_UNIT_POWER = re.compile(r"(?<=[A-Za-z])(?:\^-?\d\b|_\{?\d\}?)")
_ASIDE = re.compile(
    r"""\[\^?\ ?(?:[A-Za-z]{1,12}[.:_\ -]{0,2})?\d[\d,;\ -]{0,30}\] (?:\([^()\s]{1,300}\))?
      | 【[^】]{1,80}】 | (?<=[.,;:!?])\^\d{1,2}\b | https?://\S+
      | \((?:see|sources?|ref|pages?|pp?|section|doc|document|table|fig|figure)\b[^()]{0,80}\)
      | \([A-Z][^()\d]{1,60}\ (?:19|20)\d\d\)
      | (?<=[\w%])\ \([$€£]?\d[\d.,]{0,20}[^()=\d]{0,20}[-+*/×x÷][^()=]{1,60}\)(?=\.?\s*\Z)
      | ^\W{0,3}(?:sources?|references?)\W{0,3}:(?s:.*)""",
    re.VERBOSE | re.IGNORECASE | re.MULTILINE,
)
_CUE = re.compile(rf"{cues.FIRM}|{cues.LOOSE}|^####|<answer>", re.IGNORECASE | re.MULTILINE)
_LEAD = re.compile(
    r"""(?: [\s*_`"'(\[$€£¥₹:=≈~] | \\[(\[] | [a-z]\ ?= | (?-i:[A-Z]{3}\b) | Rs\.?
          | (?:about|approximately|roughly|around|exactly|therefore|thus|then),? ){0,12}""",
    re.VERBOSE | re.IGNORECASE,
)
_SUM = re.compile(r"[^\n=,;]{0,15}?[-+*/×x÷] ?[($€£]{0,2}\d(?:[^\n=;.]|\.\d){0,200}[=≈]")
_SECOND_THOUGHT = re.compile(
    r"(?:^|[.!?] )\W{0,3}(?:but )?(?:wait|actually|correction|sorry|no,)",
    re.IGNORECASE | re.MULTILINE,
)
_BOLD = re.compile(r"\*\*([^*\n]{1,40})\*\*")
_EITHER = r"[^\W\d]{0,12},? (?:or|oder|ou) (?:maybe |perhaps |possibly )?[$€£]?"
_IN_DOUBT_BEFORE = re.compile(
    rf"(?:[/^√±][({{]?|\d:|(?<!\d)(?<!pages )(?<!pp. )\d+-|\d ?{_EITHER}"
    r"|between [$€£]?[\d.,]+ and [$€£]?|± )$"
)
_IN_DOUBT_AFTER = re.compile(rf" ?[π√]|[:-]\d|/[\d(√π]|\^| ?{_EITHER}\d")
_AFTER_A_LETTER = re.compile(r"(?<=[A-Za-z])(?<!\dx)")
_SWAP_MARKS = str.maketrans(".,", ",.")
_MAX_DIGITS = 300
_LAST_FEW = 20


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


_SCALES |= {"trillion": 12}


class Figure(NamedTuple):
    """A number in a text, without its sign."""

    text: str
    size: Fraction | None
    parts: list[Fraction]  # of one such as 3/4 or 1.2.3, which may be a date or a version


def final_number(text: str, decimal: str = ".") -> Fraction | None:
    """Return the number that a text boxes, or states as its answer, or else ends on.

    The result is None if there is none, or if it cannot be read without a guess, as with 3,50 or
    "18 or 20".
    """
    if text.isdecimal() and len(text) <= _MAX_DIGITS:
        return Fraction(int(text))
    if box := last_box(text):
        held = _readable(box[0]).rpartition("=")[2]
        numbers = list(_NUMBER.finditer(held))
        value = _sure_value(numbers[0], decimal) if len(numbers) == 1 else None
        return _unless_taken_back(value, _readable(text[box[1] :]), decimal)
    whole = _readable(text)
    text = _ASIDE.sub("", whole)
    if stated := _stated(whole):
        value = _sure_value(stated, decimal)
        return _unless_taken_back(value, _ASIDE.sub("", whole[stated.end() :]), decimal)
    bold = _in_bold(text)
    return _last(bold or legible(text if _NUMBER.search(text) else whole), decimal)


def expected_number(text: str, decimal: str = ".") -> Fraction | None:
    """Read an expected value as an answer is read or, failing that, take its last number."""
    value = final_number(text, decimal)
    if value is None and (last := deque(_NUMBER.finditer(_readable(text)), maxlen=1)):
        return _value(last[0], decimal)
    return value


def numbers_in(text: str, *, asides: bool = True) -> Iterator[Figure]:
    """Yield every number in a text. Without `asides`, those in citations are passed over."""
    text = _readable(text)
    for match in _NUMBER.finditer(text if asides else _ASIDE.sub("", text)):
        whole = _value(match, ".")
        whole = _value(match, ",") if whole is None else whole
        parts = []
        if whole is None or match["divisor"] or match["whole"]:
            parts = [Fraction(int(each)) for each in re.findall(r"\d{1,30}", match[0])]
        yield Figure(match[0].lstrip("-"), None if whole is None else abs(whole), parts)


def written(number: Fraction) -> str:
    """Format a number for a message: as a decimal, unless it is whole or huge."""
    is_short = number.denominator > 1 and abs(number) < 1e15
    return f"{float(number):.15g}" if is_short else str(number)


def _readable(text: str) -> str:
    """Return a text with each number in one piece, and without the digits of units."""
    text = without_latex(plain(_VULGAR.sub(" ", text))).replace("⁄", "/")
    text = _UNIT_POWER.sub("", text)
    return _SPACED.sub(lambda number: re.sub("[ ']", "", number[0]), text)


def _stated(text: str) -> re.Match[str] | None:
    """Return the number that follows the last "the answer is", or the result of a sum there."""
    last = deque(_CUE.finditer(text), maxlen=1)
    if not last or stance(text, *last[0].span()) != "affirmed":
        return None
    found = _number_at(text, last[0].end())
    while found and (working := _SUM.match(text, found.end())):
        found = _number_at(text, working.end())
    return found


def _number_at(text: str, position: int) -> re.Match[str] | None:
    lead = _LEAD.match(text, position)
    return _NUMBER.match(text, lead.end() if lead else position)


def _in_bold(text: str) -> str | None:
    """Return the one number that the last line sets in bold, with its unit."""
    line = text.rstrip().rpartition("\n")[2]
    bold = [each for each in _BOLD.finditer(line) if _NUMBER.search(each[1])]
    if len(bold) != 1 or not _number_at(bold[0][1], 0) or bold[0][1].endswith(":"):
        return None
    is_an_operand = "=" in line[bold[0].end() :] or re.match(r"\*\*\d+\.\*\* ", line)
    is_affirmed = stance(line, *bold[0].span()) != "denied"
    return bold[0][1] if is_affirmed and not is_an_operand else None


def _last(text: str, decimal: str) -> Fraction | None:
    """Return the last number that is not denied, and is no part of a word such as CO2."""
    for match in reversed(deque(_NUMBER.finditer(text), maxlen=_LAST_FEW)):
        is_in_a_word = len(match[0]) == 1 and _AFTER_A_LETTER.match(text, match.start())
        if not is_in_a_word and stance(text, *match.span()) != "denied":
            return _sure_value(match, decimal)
    return None


def _unless_taken_back(value: Fraction | None, rest: str, decimal: str) -> Fraction | None:
    """Return a stated value, unless the text goes on to think better of it."""
    again = _SECOND_THOUGHT.search(rest)
    if again and _NUMBER.search(rest, again.end()) and _last(legible(rest), decimal) != value:
        return None
    return value


def _sure_value(match: re.Match[str], decimal: str) -> Fraction | None:
    """Return a number's value, unless it is one of two, or part of something larger."""
    text = match.string
    start, end = match.span()
    if _IN_DOUBT_BEFORE.search(text, max(start - 60, 0), start) or _IN_DOUBT_AFTER.match(text, end):
        return None
    return _value(match, decimal)


def _value(match: re.Match[str], decimal: str) -> Fraction | None:
    if match["myriads"]:
        value = _in_myriads(match["myriads"])
    elif (value := _decimal(match["digits"], decimal)) is not None:
        power = int(match["power"] or 1)
        divisor = int(match["divisor"] or 1)
        if not divisor or (not value and power < 0):
            return None
        value = value**power * Fraction(10) ** int(match["exponent"] or 0) / divisor
        value = (value + int(match["whole"] or 0)) * 10 ** _SCALES.get(match["scale"], 0)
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
