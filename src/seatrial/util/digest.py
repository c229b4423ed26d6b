"""Identities, and short hashes of them. Baselines hold them, so the recipe can never change."""

from functools import cache
from hashlib import blake2b
from typing import Any

import msgspec

_encode = msgspec.json.Encoder(order="sorted").encode


def digest(value: object, length: int = 16) -> str:
    """Return `length` hex digits that follow the value, whatever the order of its keys."""
    return blake2b(_encode(value), digest_size=length // 2).hexdigest()


def settings_but(struct: msgspec.Struct, ignored: tuple[str, ...]) -> dict[str, Any]:
    """Return every field that is not at its default, but for the few that are named.

    An identity made from this takes in a new field unasked, and stays as it was for those who do
    not set that field.
    """
    return {
        name: value
        for name, default in _defaults(type(struct), ignored)
        if (value := getattr(struct, name)) != default
    }


def further(struct: msgspec.Struct, ignored: tuple[str, ...]) -> list[object]:
    """Return those settings as the tail of an identity, which is empty if there are none."""
    rest = settings_but(struct, ignored)
    return [rest] if rest else []


@cache
def _defaults(kind: type[msgspec.Struct], ignored: tuple[str, ...]) -> list[tuple[str, Any]]:
    defaults = []
    for field in msgspec.structs.fields(kind):
        has_factory = field.default_factory is not msgspec.NODEFAULT
        if field.name not in ignored:
            defaults.append((field.name, field.default_factory() if has_factory else field.default))
    return defaults
