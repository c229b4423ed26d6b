"""Paths into JSON, such as `choices[0].text` and `documents[*].id`."""

import re
from functools import lru_cache
from typing import Any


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
