"""What a log says of a request beside its words: whether it failed, its time and its cost."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from seatrial.errors import InputError
from seatrial.logs.contents import parsed
from seatrial.model.suite import look_up
from seatrial.model.tools import as_json
from seatrial.suite.layout import columns_for, snake
from seatrial.util.wording import quote

BLANKS = ("", "-", "none", "null", "nan", "n/a", "\\n", "{}", "[]")  # as exports write no value

LONGEST = 12 * 3600  # seconds that a request can take

_ERROR = re.compile(
    r"(errors?|err|exception)(_(message|msg|str|type|code|reason))?|error\.type|(is|has)_error|failed"
)
_SUCCESS = ("success", "succeeded", "ok")
_STATUS = re.compile(
    r"(http[._])?(response[._])?(status([._]code)?|state|level|outcome)|otel\.status_code"
)
_HAS_FAILED = re.compile(
    r"[45]\d\d(\.0| [a-z ]+)?|(status_code_|\w+\.)?error(ed)?|fail(ed|ure)|time[d_ ]*out|fatal"
    r"|rate.limited|content_filter"
)
_NO = (*BLANKS, "0", "0.0", "false", "no")
_START = re.compile(r"start(_?time(_unix_nano|_ns)?)?|started_at")
_END = re.compile(r"end(_?time(_unix_nano|_ns)?)?|(ended|finished)_at")
_DECIMAL = re.compile(r"[\d., ]*([.,])(?!\d{3}$)\d+|0([.,])\d+")
_IN_MILLISECONDS = re.compile(r".*_ms|execution_duration")


def tells_of_failure(key: str) -> bool:
    name = snake(key)
    return bool(_ERROR.fullmatch(name) or _STATUS.fullmatch(name)) or name in (
        *_SUCCESS,
        "finish_reason",
    )


def failure_in(row: dict[str, Any]) -> str | None:
    """Return a row's error or, if its status is that of a failure, that."""
    found = []
    for key in filter(tells_of_failure, row):
        value = row[key]
        name = snake(key)
        if isinstance(value, dict) and _ERROR.fullmatch(name):
            value = value if any(value.values()) else None
        elif isinstance(value, dict):  # a span's status
            value = value.get("code", value.get("status_code"))
            value = "error" if value == 2 else value
        text = as_json(value).strip()
        word = text.lower()
        if _ERROR.fullmatch(name):
            if word not in (*_NO, "ok"):
                return f"{key}: {text}"
        elif word in _NO[len(BLANKS) :] if name in _SUCCESS else _HAS_FAILED.fullmatch(word):
            found.append(f"{key} {text}")
    return next(iter(found), None)


def started_at(row: dict[str, Any]) -> float | None:
    return _moment(row, _START)


def with_amounts(row: dict[str, Any]) -> dict[str, Any]:
    """Return a row with the time and the cost that it only implies, or has further in."""
    found: dict[str, Any] = {}
    if isinstance(row.get("metrics"), str):
        row = row | {"metrics": parsed(row["metrics"])}
    start, end = _moment(row, _START), _moment(row, _END)
    if start is not None and end is not None:
        # Exact times outrank a column whose unit is unknown. Far apart, they are something else.
        found = {"latency": max(end - start, 0)} if end - start < LONGEST else {}
        row = row | found
    elif all(clocks := [_time_of_day(row, _START), _time_of_day(row, _END)]):
        # The order of day and month is unknown, and so is the half of the day.
        found["latency"] = (_seconds(clocks[1]) - _seconds(clocks[0])) % LONGEST
    elif "operationName" in row and isinstance(row.get("duration"), int):  # Jaeger's
        found["latency"] = row["duration"] / 1e6
    if not columns_for("cost", row):
        inner = ("metrics.estimated_cost", "costDetails.total", "usage.cost", "operation.cost")
        costs = (look_up(row, name) for name in (*inner, "llm.cost.total", "gen_ai.usage.cost"))
        found["cost"] = next((each for each in costs if each is not None), None)
    return {key: value for key, value in found.items() if value is not None} | row


def _moment(row: dict[str, Any], name: re.Pattern[str]) -> float | None:
    """Return a time in seconds, from an ISO date or a count in any unit since 1970."""
    timed = metrics if isinstance(metrics := row.get("metrics"), dict) else {}
    for key, value in (*row.items(), *timed.items()):
        if value is not None and name.fullmatch(snake(key)):
            with suppress(ValueError, OverflowError, StopIteration):
                if not re.fullmatch(r"[\d.e+]{1,30}", str(value)):
                    return datetime.fromisoformat(str(value)).timestamp()
                seconds = float(value) / (1e9 if snake(key).endswith(("_nano", "_ns")) else 1)
                return next(
                    seconds / unit for unit in (1, 1e3, 1e6, 1e9, seconds) if seconds < 1e11 * unit
                )
    return None


def _time_of_day(row: dict[str, Any], name: re.Pattern[str]) -> str:
    dates = " ".join(str(value) for key, value in row.items() if name.fullmatch(snake(key)))
    found = re.search(r"\d\d?:\d\d:\d\d(\.\d+)?", dates)
    return found[0] if found else ""


def _seconds(time_of_day: str) -> float:
    hours, minutes, seconds = map(float, time_of_day.split(":"))
    return (hours * 60 + minutes) * 60 + seconds


class Amounts:
    """Reads one column of a log as seconds or dollars."""

    def __init__(self, column: str, rows: Sequence[dict[str, Any]]) -> None:
        self.column = column
        self._unit = 1000 if _IN_MILLISECONDS.fullmatch(snake(column)) else 1
        # Whether 4,270 has thousands or decimals shows in such values as 4,27 and 0.270.
        found = (_DECIMAL.fullmatch(self._text(row)) for row in rows)
        marks = {each[1] or each[2] for each in found if each}
        self._has_commas, self._has_points = "," in marks, "." in marks

    def _text(self, row: dict[str, Any]) -> str:
        return str(look_up(row, self.column)).strip().lstrip("$")

    def of(self, row: dict[str, Any]) -> float | None:
        text = self._text(row)
        thousands = r"[. ]" if self._has_commas else r"[, ]" if self._has_points else " "
        if re.fullmatch(rf"[1-9]\d{{0,2}}({thousands}\d{{3}})+([.,]\d+)?", text):
            text = re.sub(thousands, "", text)
        text = text.replace(",", ".") if self._has_commas else text
        if text.lower() in (*BLANKS, "-1", "-1.0"):
            return None
        if not (found := re.fullmatch(r"((?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d\d?)?) ?(m?s)?", text)):
            wanted = "a plain number such as 4.27 or 4270"
            raise InputError(f"`{self.column}` must be {wanted}, not {quote(text)}.")
        return float(found[1]) / {"ms": 1000, "s": 1}.get(found[2], self._unit)
