"""Turns what a user wrote into typed settings, or into a message with the line and the cure."""

import math
import re
from collections.abc import Collection
from contextlib import suppress
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import FieldInfo, fields

from seatrial.errors import InputError, Where, located
from seatrial.settings.locations import Bare, Block, locate, map_text
from seatrial.util.wording import quote, suggest

Settings = TypeVar("Settings", bound=Struct)

Share = Annotated[float, Meta(ge=0, le=1)]
Amount = Annotated[float, Meta(ge=0, le=10**15)]
Count = Annotated[int, Meta(ge=0)]
Positive = Annotated[int, Meta(ge=1)]
Json = Annotated[dict[str, Any], "keeps its types"]

FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_CONSTANTS = {"true": True, "false": False, "null": None, "~": None}
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,99})")
_DECIMAL = re.compile(r"[-+]?((0|[1-9][0-9]{0,99})(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,2})?")


def build(kind: type[Settings], written: Any, name: str, **given: Any) -> Settings:
    """Fill a struct from a mapping. The `given` fields are the caller's, not the user's."""
    if not isinstance(written, dict):
        raise InputError(f"{name} must be a mapping of `key: value`, not {quote(written)}.")
    where = written.where if isinstance(written, Block) else None
    known = {key: field for key, field in settings_of(kind).items() if key not in given}
    check_keys(written, known, name)
    values = {}
    with located(where):
        for key, value in written.items():
            if value is not None:
                with located(locate(written, key)):
                    values[known[key].name] = convert(value, known[key].type, f"`{key}`")
        for key, field in known.items():
            if field.required and field.name not in values:
                raise InputError(f"{name} needs `{key}`.")
        if "where" in kind.__struct_fields__:
            given.setdefault("where", where)
        return kind(**values, **given)


def check_keys(written: dict[str, Any], known: Collection[str], name: str) -> None:
    """Refuse a key that is not `known`, with its line and the nearest that is."""
    for key in written:
        if key not in known:
            message = f"unknown key `{key}` in {name}. {suggest(str(key), known)}"
            raise InputError(message, locate(written, key))


@cache
def settings_of(kind: type[Struct]) -> dict[str, FieldInfo]:
    """Return the fields of a struct that a user may set, by the key that they write."""
    return {field.encode_name: field for field in fields(kind) if field.name != "where"}


def convert(value: Any, kind: Any, name: str) -> Any:
    """Convert a written value to the type `kind`, or raise an InputError that calls it `name`.

    A union is read as its first member, and a single value may stand for a list of one.
    """
    origin = get_origin(kind)
    arguments = get_args(kind)
    if kind is Any:
        return value
    if kind == Json:
        return typed(_mapping(value, Any, name))
    if origin is Annotated:
        return _within(convert(value, arguments[0], name), arguments[1], name)
    if origin in (Union, UnionType):
        if NoneType in arguments and isinstance(value, Bare) and value in ("null", "~"):
            return None
        return convert(value, arguments[0], name)
    if origin is Literal:
        return one_of(as_text(value, name), arguments, name)
    if origin is list:
        return _list(value, arguments[0], name)
    if origin is dict:
        return _mapping(value, arguments[1], name)
    if issubclass(kind, Struct):
        return value if isinstance(value, kind) else build(kind, value, name)
    if kind is str:
        return as_text(value, name)
    return _scalar(value, kind, name)


def as_text(value: Any, name: str) -> str:
    """Return a scalar as text, and refuse anything else."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, str | int | float):
        return str(value)
    cure = " If it is text, put it in quotes." if isinstance(value, dict | list) else ""
    raise InputError(f"{name} must be text, not {quote(value)}.{cure}")


def one_of(word: str, allowed: tuple[str, ...], name: str) -> str:
    """Return the allowed word that `word` is a spelling of, or raise InputError."""
    if (folded := fold_key(word)) not in allowed:
        raise InputError(f"{name} cannot be {quote(word)}. {suggest(word, allowed)}")
    return folded


def fold_key(name: str) -> str:
    """Return the one spelling of `Must Pass`, `must-pass` and `must_pass`."""
    return "_".join(name.replace("-", " ").casefold().split())


def typed(value: Any) -> Any:
    """Return plain data in which unquoted numbers, true, false and null are what they look like."""
    return map_text(value, _typed_scalar)


def _typed_scalar(text: str) -> object:
    if not isinstance(text, Bare):
        return text
    if _INTEGER.fullmatch(text):
        return int(text)
    if _DECIMAL.fullmatch(text):
        return float(text)
    return _CONSTANTS.get(text.lower(), str(text))


def _scalar(value: Any, kind: type, name: str) -> object:
    """Read a flag, a whole number or a finite number."""
    text = str(value).strip().lower()
    if kind is bool and text in FLAGS:
        return FLAGS[text]
    if kind is int and _INTEGER.fullmatch(text):
        return int(text)
    if kind is float and _DECIMAL.fullmatch(text) and math.isfinite(float(text)):
        return float(text)
    wanted = {bool: "true or false", int: "a whole number", float: "a number"}[kind]
    raise InputError(f"{name} must be {wanted}, not {quote(value)}.")


def _within(number: float, bounds: Meta, name: str) -> float:
    if bounds.ge is not None and number < bounds.ge:
        raise InputError(f"{name} must be at least {bounds.ge:,}, not {number:g}.")
    if bounds.le is not None and number > bounds.le:
        raise InputError(f"{name} must be at most {bounds.le:,}, not {number:g}.")
    return number


def _list(value: Any, kind: Any, name: str) -> list[Any]:
    """Convert a list item by item. A single value counts as a list of one."""
    if isinstance(value, tuple):
        value = list(value)
    if isinstance(value, list):
        items = value
        name = f"each of {name}"
    else:
        items = [value]
    if kind is Any:
        return items
    converted = []
    for index, item in enumerate(items):
        with located(locate(items, index)):
            converted.append(convert(item, kind, name))
    return converted


def _mapping(value: Any, kind: Any, name: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f"{name} must be a mapping of `key: value`, not {quote(value)}.")
    if kind is Any:
        return value
    return {key: convert(item, kind, f"`{key}`") for key, item in value.items()}


def named(written: Any, noun: str, where: Where | None = None) -> tuple[str, Any]:
    """Split `name` or `{name: argument}`, the form of a check and of a perturbation."""
    if isinstance(written, str):
        return str(written).strip(), None
    if isinstance(written, dict) and len(written) == 1:
        ((name, argument),) = written.items()
        return name, argument
    raise InputError(
        f"a {noun} is `name` or `name: argument`, not {quote(written)}. Start each with its own "
        "dash, and put text that holds a comma in quotes.",
        where,
    )


def build_short(kind: type[Settings], argument: Any, name: str, **given: Any) -> Settings:
    """Fill a struct as `build` does, but take what is no mapping as the first setting."""
    if argument is not None and not isinstance(argument, dict):
        if not (keys := [key for key in settings_of(kind) if key not in given]):
            raise InputError(f"{name} takes no argument.")
        argument = {keys[0]: argument}
    return build(kind, argument or {}, name, **given)


def listed(cell: Any, separators: str = "|\n") -> Any:
    """Read a list that is written in one cell: as JSON, or split at the first separator it has."""
    if not isinstance(cell, str):
        return cell
    if cell.lstrip().startswith("["):
        with suppress(msgspec.DecodeError, RecursionError):
            return msgspec.json.Decoder(float_hook=Bare).decode(cell)
    separator = next((each for each in separators if each in cell), "\n")
    return [part.strip() for part in cell.split(separator) if part.strip()]


def as_options(written: Any) -> dict[str, Any]:
    """Return a target's settings as a mapping, even if it is written as `kind:name` alone."""
    return written if isinstance(written, dict) else {"use": written}


def typed_if_unchanged(text: str) -> object:
    """Apply `typed` to a scalar only if the result is written the same way.

    So 7 is a number, but 1.10 and 007 are not.
    """
    value = typed(text)
    return value if str(value).lower() == text else str(text)
