"""JSON: finds it in a reply, be it in a fence or in prose, compares it, and follows its paths."""

import json
import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec

from seatrial.text.normal import same
from seatrial.text.words import terms_of


def json_in(text: str) -> Any:
    """Return the one JSON value in a text, or raise a ValueError that says why there is none."""
    with suppress(msgspec.DecodeError, RecursionError):
        return _decoded(text)
    fenced = [block.partition("\n")[2] or block for block in text.split("```")[1::2]]
    blocks = list(dict.fromkeys(each.strip() for each in fenced if "{" in each))
    if blocks[1:]:
        raise ValueError("it has more than one block of JSON")
    body = blocks[0] if blocks else text
    if "{" not in body:
        raise ValueError("it has no JSON object")
    start = body.index("{")
    if body[:start].rstrip().endswith("["):
        start = body.rindex("[", 0, start)
    end = body.rfind("]" if body[start] == "[" else "}") + 1
    # What goes on after the last bracket, as a cut-off object does, is no sentence.
    is_cut = end <= start or body[end:].lstrip().startswith((",", '"'))
    try:
        return _decoded(body[start:] if is_cut else body[start:end])
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(str(error).removeprefix("JSON is malformed: ")) from None


def _decoded(text: str) -> Any:
    value = msgspec.json.decode(text)
    if isinstance(value, dict | list):
        json.loads(text, object_pairs_hook=_require_one_value_each)
    return value


def _require_one_value_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Refuse an object with two values for a key: programs differ in which they take."""
    found = dict(pairs)
    for key, value in pairs:
        if found[key] != value:
            raise ValueError(f"it has the key `{key}` twice")
    return found


def structure_of(text: str) -> dict[str, Any] | list[Any] | None:
    """Return the JSON object or list that all of a text is, if it is one."""
    if text.lstrip()[:1] in ("{", "["):
        with suppress(msgspec.DecodeError, RecursionError):
            structure: dict[str, Any] | list[Any] = msgspec.json.decode(text)
            return structure
    return None


def prose_fields(text: str) -> dict[str, str]:
    """Return the fields of a JSON object that hold a sentence or more."""
    fields = structure_of(text)
    found = fields.items() if isinstance(fields, dict) else ()
    return {key: each for key, each in found if isinstance(each, str) and terms_of(each)[7:]}


def holds_reasons(key: str) -> bool:
    """Whether a field is one in which a model argues for the answer that is in the others."""
    return bool(re.search(r"(?i)reason|rationale|expla|justif|thought|think|analysis|why", key))


def is_the_answer(answer: str, expected: str) -> bool:
    """Whether an answer differs from an expected text only in form, or is the same JSON."""
    if (wanted := structure_of(expected)) is None:
        return same(answer, expected)
    with suppress(ValueError, RecursionError):
        if isinstance(given := json_in(answer), dict | list):
            return _is_alike(given, wanted)
    # A flat list may also be written as words. Anything deeper would lose its shape.
    is_flat = isinstance(wanted, list) and not any(isinstance(e, dict | list) for e in wanted)
    return is_flat and same(answer, expected)


def _is_alike(given: Any, wanted: Any) -> bool:
    if isinstance(given, dict) and isinstance(wanted, dict):
        return given.keys() == wanted.keys() and all(_is_alike(given[k], wanted[k]) for k in given)
    if isinstance(given, list) and isinstance(wanted, list):
        return len(given) == len(wanted) and all(map(_is_alike, given, wanted))
    if isinstance(given, str) and isinstance(wanted, str):
        return same(given, wanted)
    return bool(given == wanted) and isinstance(given, bool) == isinstance(wanted, bool)


def follow(value: Any, path: str) -> Any:
    """Return the value at a path of keys and indices, or None. `*` takes every item of a list."""
    return _follow(value, _steps(path))


@lru_cache(maxsize=256)
def _steps(path: str) -> list[str]:
    return re.findall(r"[^.\[\]$]+", path)


def _follow(value: Any, steps: list[str]) -> Any:
    if not steps:
        return value
    step, *rest = steps
    if isinstance(value, dict):
        return _follow(value.get(step), rest)
    if isinstance(value, list) and step == "*":
        return [_follow(item, rest) for item in value]
    if isinstance(value, list) and re.fullmatch(r"-?[0-9]+", step):
        return _follow(value[int(step)], rest) if -len(value) <= int(step) < len(value) else None
    return None
