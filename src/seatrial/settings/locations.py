"""Values that remember where they were written, so that a message can name the line."""

from collections.abc import Callable
from typing import Any

from seatrial.errors import Where


class Block(dict[str, Any]):
    """A mapping that knows where it and each of its keys were written."""

    where: Where


class Items(list[Any]):
    """A list that knows where it and each of its items were written."""

    where: Where


class Bare(str):
    """An unquoted scalar: text as typed, unless its setting calls for a number or a flag."""

    __slots__ = ()


def locate(container: object, key: str | int, otherwise: Where | None = None) -> Where | None:
    """Return where a key or an item was written, or `otherwise` if the container does not know."""
    return container.where.at(key) if isinstance(container, Block | Items) else otherwise


def map_text(value: Any, change: Callable[[str], Any]) -> Any:
    """Return a plain copy of nested data, with `change` applied to each string."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {key: map_text(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_text(item, change) for item in value]
    return value
