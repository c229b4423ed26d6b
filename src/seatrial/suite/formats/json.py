"""Reads JSON and JSON Lines, whichever of the two a file turns out to be."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

from seatrial.errors import InputError, Where
from seatrial.suite.formats.tables import MAX_CELL_CHARACTERS, Row
from seatrial.util.wording import listing

BLOCK_LINES = 2000


class Decimal(float):
    """A number that is shown as it was written: 1.10, not 1.1."""

    text: str

    def __str__(self) -> str:
        return self.text


def _decimal(text: str) -> float:
    """Parse a number, and keep its spelling if Python would write it differently."""
    if repr(number := float(text)) == text:
        return number
    number = Decimal(text)
    number.text = text
    return number


_decode = json.JSONDecoder(parse_float=_decimal, parse_constant=lambda _: None).raw_decode
_BETWEEN = re.compile(r"[\s,\ufeff]*")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


class _Start(NamedTuple):
    """Where the cases of a file start, and what they stand in."""

    position: int
    in_list: bool = False
    is_nested: bool = False  # the list is in an object


def read_json(lines: Iterator[str], file: str) -> Iterator[Row]:
    """Read cases that stand one after another, in a list, or in the one list of an object.

    Only a block of lines is held at a time, unless the file is one object.
    """
    blocks = iter(lambda: "".join(islice(lines, BLOCK_LINES)), "")
    text = next(blocks, "")
    if _may_hold_a_list(text, file):
        text += "".join(blocks)
    position, in_list, is_nested = _start_of_cases(text, file)
    line = 1 + text.count("\n", 0, position)
    while True:
        start = _skip(text, position)
        where = Where(file, line + text.count("\n", position, start))
        if in_list and text.startswith("]", start):
            if not is_nested and any(map(str.strip, chain([text[start + 1 :]], blocks))):
                raise InputError("there is more after the list of cases ends.", where)
            return
        try:
            case, end = _case_at(text, start, where)
        except InputError:
            rest = text[position:]
            if len(rest) <= MAX_CELL_CHARACTERS and (more := next(blocks, "")):
                text, position = rest + more, 0  # it may only be cut off by the block's end
                continue
            if start < len(text):
                raise
            if in_list:
                problem = "the list of cases is never closed. Is the file cut off?"
                raise InputError(problem, Where(file, line)) from None
            return
        yield case, where
        line += text.count("\n", position, end)
        position = end


def _case_at(text: str, start: int, where: Where) -> tuple[dict[str, Any], int]:
    """Parse the case that starts at a position. Return it, and where it ends."""
    value, end = _value(text, start, where)
    if end - start > MAX_CELL_CHARACTERS:
        raise InputError(f"a case is over the limit of {MAX_CELL_CHARACTERS:,} characters.", where)
    if not isinstance(value, dict):
        raise InputError('each case must be an object, as in {"input": "..."}.', where)
    if _SURROGATE.search(text, start, end):
        _require_whole_characters(value, where)
    return value, end


def _may_hold_a_list(text: str, file: str) -> bool:
    return file.lower().endswith(".json") and text.lstrip().startswith("{")


def spans_of_cases(text: str, file: str) -> Iterator[tuple[int, int]]:
    """Yield where each case starts and ends."""
    end = _start_of_cases(text, file).position
    while text.startswith("{", start := _skip(text, end)):
        _, end = _decode(text, start)
        yield start, end


def end_of_list(text: str, file: str) -> int | None:
    """Return where the last case in a file's list ends, or None if its cases are in no list."""
    start = _start_of_cases(text, file)
    if not start.in_list:
        return None
    end = start.position
    while not text.startswith("]", position := _skip(text, end)):
        _, end = _decode(text, position)
    return end


def _start_of_cases(text: str, file: str) -> _Start:
    """Tell which of the layouts a file has, and where its first case is."""
    start = len(text) - len(text.lstrip())
    if text.startswith("[", start):
        return _Start(start + 1, in_list=True)
    if _may_hold_a_list(text, file):
        value, end = _first_value(text, file)
        if not text[end:].strip() and (key := case_list(value, Where(file, 1))):
            opening = re.compile(rf'"{re.escape(key)}"\s*:\s*\[').search(text)
            if opening:
                return _Start(opening.end(), in_list=True, is_nested=True)
    return _Start(start)


def json_value(text: str, file: str) -> Any:
    """Parse a text as one value. Return None if it is several, as JSON Lines are."""
    value, end = _first_value(text, file)
    return None if text[end:].strip() else value


def case_list(holder: dict[str, Any], where: Where) -> str | None:
    """Return the key under which an object holds its cases, or None if it is a case itself."""
    if "cases" in holder or "input" in holder or "messages" in holder:
        return "cases" if isinstance(holder.get("cases"), list) else None
    keys = [k for k, v in holder.items() if isinstance(v, list) and v and isinstance(v[0], dict)]
    if len(keys) > 1:
        raise InputError(f"the cases could be any of {listing(keys)}. Call one `cases`.", where)
    return keys[0] if keys else None


def _skip(text: str, position: int) -> int:
    return match.end() if (match := _BETWEEN.match(text, position)) else position


def _value(text: str, position: int, where: Where) -> tuple[Any, int]:
    """Parse the value that starts at a position, on a line. Return it, and where it ends."""
    try:
        return _decode(text, position)
    except json.JSONDecodeError as error:
        # In JSON Lines, an unfinished object is noticed only on the next line.
        stop = len(text[: error.pos].rstrip()) if error.colno == 1 else error.pos
        problem = error.msg.removesuffix(" at").lower()
        cure = "Check its quotes, commas and brackets; JSON has no comments."
        where = Where(where.file, where.line + text.count("\n", position, stop))
        raise InputError(f"invalid JSON: {problem}. {cure}", where) from None
    except (RecursionError, ValueError):
        raise InputError("this JSON is nested too deeply, or has a huge number.", where) from None


def _first_value(text: str, file: str) -> tuple[Any, int]:
    start = len(text) - len(text.lstrip())
    return _value(text, start, Where(file, 1 + text.count("\n", 0, start)))


def _require_whole_characters(value: Any, where: Where) -> None:
    """Refuse a value that holds half of a surrogate pair."""
    try:
        json.dumps(value, ensure_ascii=False).encode()
    except UnicodeEncodeError:
        raise InputError(
            "a \\ud800-style escape is half of a character. Remove it.", where
        ) from None
