"""Formats a spreadsheet's value as its cell displays it: 007, 1.10, 15% or 03/02/2031."""

import re
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal

_LITERAL = re.compile(r'"([^"]*)"|\\(.)|\[\$([^\]-]*)[^\]]*\]|\[(?![hms]+\])[^\]]*\]|[_*].')
_DIGITS = re.compile(r"[#0?][#0?,]*(?:\.[#0?]*,*)?(?:[eE][-+]0+)?|\.[#0?]+")
_DATE_PART = re.compile(r"(?i)am/pm|\[h+\]|y+|m+|d+|h+|s+")
_MONTHS = "January February March April May June July August September October November December"
_DAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
_KEPT = "\ue000"
# These two stand for the reader's own short date, which the file does not state.
_SHORT_DATES = {"mm-dd-yy": "yyyy-mm-dd", "m/d/yy h:mm": "yyyy-mm-dd hh:mm"}


def displayed(value: object, form: str) -> str:
    """Return a cell's value as text, in the number format `form`."""
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, bool):
        return str(value).upper()
    sections = _SHORT_DATES.get(form, form).split(";")
    number = value if isinstance(value, int | float) else 1
    if number < 0 and len(sections) > 1:
        place = 1
    elif number == 0 and len(sections) > 2:
        place = 2
    else:
        place = 0
    literals: list[str] = []

    def hide(match: re.Match[str]) -> str:
        literals.append(match[1] or match[2] or match[3] or "")
        return _KEPT

    pattern = _LITERAL.sub(hide, sections[place])
    if isinstance(value, int | float):
        shown = _number(abs(value) if place else value, pattern)
    elif isinstance(value, date | time | timedelta):
        shown = _moment(value, pattern)
    else:
        shown = str(value)
    rest = iter(literals)
    return re.sub(_KEPT, lambda _: next(rest), shown).strip()


def _number(value: float, pattern: str) -> str:
    """Format a number by one section of a number format, whose literal text is hidden."""
    plain = str(value) if isinstance(value, int) else f"{value:.15g}"
    parts = _DIGITS.findall(pattern)
    if not parts or "/" in pattern or "inf" in plain or "nan" in plain:
        is_word = not parts and not re.search("(?i)general|@", pattern) and _KEPT in pattern
        return pattern if is_word else plain
    sign = "-" if value < 0 else ""
    number = abs(Decimal(plain)) * 100 ** min(pattern.count("%"), 1)
    if parts[1:]:  # digits between other marks, as in 000-0000
        places = len(re.findall("[#0?]", pattern))
        digits = f"{number:.0f}".zfill(pattern.count("0")).rjust(places)
        rest = iter([digits[: len(digits) - places + 1], *digits[len(digits) - places + 1 :]])
        return sign + re.sub("[#0?]", lambda _: next(rest).strip(), pattern)
    return sign + pattern.replace(parts[0], _figures(number, parts[0]))


def _figures(number: Decimal, pattern: str) -> str:
    """Format a number that is not negative by a run of digit marks, such as `#,##0.00`."""
    mantissa, _, exponent = pattern.upper().partition("E")
    whole, _, fraction = mantissa.rstrip(",").partition(".")
    if exponent:
        return f"{float(number):.{len(fraction)}E}"
    number /= 1000 ** (len(mantissa) - len(mantissa.rstrip(",")))
    rounded = number.quantize(Decimal(10) ** -len(fraction), ROUND_HALF_UP, Context(prec=999))
    before, _, after = format(rounded, ",f" if "," in whole else "f").partition(".")
    after = after.rstrip("0").ljust(fraction.count("0"), "0")
    before = before.lstrip("0").zfill(whole.count("0"))
    return f"{before}.{after}" if after else before


def _moment(value: date | time | timedelta, pattern: str) -> str:
    """Format a date, a time or a duration by a pattern such as `dd/mm/yyyy`."""
    if isinstance(value, timedelta):
        at = datetime(1900, 1, 1) + abs(value)
    elif isinstance(value, time):
        at = datetime.combine(date(1900, 1, 1), value)
    else:
        at = value if isinstance(value, datetime) else datetime.combine(value, time())
    codes = [code.lower() for code in _DATE_PART.findall(pattern)]
    hour = (at.hour % 12 or 12) if "am/pm" in codes else at.hour
    elapsed = int(value.total_seconds() // 3600) if isinstance(value, timedelta) else at.hour
    parts = []
    for before, code, after in zip(["", *codes], codes, [*codes[1:], ""], strict=False):
        is_minute = code[0] == "m" and len(code) < 3 and ("h" in before or after[:1] == "s")
        month = at.minute if is_minute else at.month
        figure = {"m": month, "d": at.day, "h": hour, "s": at.second, "[": elapsed}.get(code[0], 0)
        name = {"m": _MONTHS.split()[at.month - 1], "d": _DAYS.split()[at.weekday()]}.get(code[0])
        if code == "am/pm":
            parts.append("AM" if at.hour < 12 else "PM")
        elif code[0] == "y":
            parts.append(str(at.year)[-2 if len(code) < 3 else 0 :])
        elif name and len(code) > 2:
            parts.append(name[: 3 if len(code) == 3 else None])
        else:
            parts.append(str(figure).zfill(len(code.strip("[]"))))
    rest = iter(parts)
    return _DATE_PART.sub(lambda _: next(rest), pattern) if codes else str(value)
