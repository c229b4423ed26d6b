"""The suite's JSON Schema, for editors. It comes from the types that the suite is read into."""

from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import msgspec
from msgspec import Struct

from seatrial import registry
from seatrial.checks import CHECKS
from seatrial.checks.base import EACH_TURN
from seatrial.metrics.copying import GAUGES
from seatrial.model.run import DIMENSIONS
from seatrial.model.suite import (
    KINDS,
    ORIGINS,
    SPLITS,
    Case,
    Comparison,
    Defects,
    Scenario,
    Suite,
    User,
)
from seatrial.perturb import PERTURBATIONS
from seatrial.settings.build import settings_of
from seatrial.targets import TARGET_KINDS, options_type_of
from seatrial.text.defects import KINDS as DEFECTS

Schema = dict[str, Any]

_TEXT = {"type": ["string", "number", "boolean"]}  # an unquoted 007 or no is text to seatrial
_FILE = {"type": "object", "properties": {"file": _TEXT}, "required": ["file"]}
_TEMPLATE: Schema = {"anyOf": [_TEXT, _FILE, {"type": "null"}]}
_SCALARS: dict[Any, Schema] = {
    str: _TEXT,
    bool: {"type": "boolean"},
    int: {"type": "integer"},
    float: {"type": "number"},
}


def suite_schema() -> Schema:
    """Return the JSON Schema (draft 7) of a suite file."""
    checks = _many(_named([*CHECKS, *EACH_TURN, *(f"not_{name}" for name in CHECKS)]))
    labels = {"kind": KINDS, "origin": ORIGINS, "split": SPLITS}
    case = _struct(
        Case,
        checks=checks,
        input={},
        expected={},
        must_pass={"type": ["boolean", "number"]},
        turns={},
    )
    case["properties"] |= {name: {"enum": list(values)} for name, values in labels.items()}
    for name in ("input_column", "stand_in", "unquoted"):
        del case["properties"][name]
    case |= {"additionalProperties": True, "required": []}
    # Apart from a case, in which `file` and `encoding` are variables and may hold anything.
    file_entry = {
        "type": "object",
        "properties": {"file": _TEXT, "encoding": _of(str | None)},
        "required": ["file"],
        "additionalProperties": False,
    }
    cases = _many({"anyOf": [{"type": "string"}, file_entry, case]})
    scenario = _struct(
        Scenario,
        cases=cases,
        examples=cases,
        checks=checks,
        perturb=_many(_named(list(PERTURBATIONS))),
        metrics=_many(_named([*GAUGES, "python"])),
        benchmark=_named(list(registry.part("benchmarks")())),
        dimensions=_many({"enum": list(DIMENSIONS)}),
        user=_struct(User),
        compare={"anyOf": [{"type": "string"}, _struct(Comparison)]},
        defects={
            "anyOf": [
                {"enum": ["off", False]},
                _struct(Defects, ignore=_many({"enum": list(DEFECTS)})),
            ]
        },
        prompt=_TEMPLATE,
        system=_TEMPLATE,
        instructions=_TEMPLATE,
    )
    options = {
        k: v
        for kind in TARGET_KINDS
        for k, v in _struct(options_type_of(kind))["properties"].items()
    }
    use = {"type": "string", "examples": [f"{kind}:" for kind in TARGET_KINDS]}
    # Any option may be a ${VARIABLE}, and a plugin has options of its own.
    options = {key: {"anyOf": [each, {"type": "string"}]} for key, each in options.items()}
    own = {"use": use, "prompt": _TEMPLATE, "system": _TEMPLATE, "stream": {}}
    mapping = {"type": "object", "properties": options | own, "required": ["use"]}
    targets = {"type": "object", "additionalProperties": {"anyOf": [use, mapping]}}
    scenarios = {"type": "object", "additionalProperties": scenario}
    suite = _struct(Suite, targets=targets, judges=targets, scenarios=scenarios)
    del suite["properties"]["path"]
    suite["properties"]["edition"] = {"enum": list(registry.part("editions")())}
    about = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "A seatrial suite"}
    return about | suite | {"required": []}


def _struct(kind: type[Struct], **own: Schema) -> Schema:
    """Return the schema of a Struct's settings. `own` gives the schemas of particular ones."""
    properties = {}
    for name, field in settings_of(kind).items():
        properties[name] = own[name] if name in own else dict(_of(field.type))
        if isinstance(field.default, str | int | float) and field.default != "":
            properties[name] = properties[name] | {"default": field.default}
    required = [name for name, field in settings_of(kind).items() if field.required]
    return {
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": False,
    }


def _of(kind: Any) -> Schema:
    """Return the schema of a type annotation. One that it does not know allows anything."""
    origin = get_origin(kind)
    arguments = get_args(kind)
    if origin is Annotated:
        meta = arguments[1] if isinstance(arguments[1], msgspec.Meta) else msgspec.Meta()
        bounds = {"minimum": meta.ge, "maximum": meta.le}
        return _of(arguments[0]) | {
            key: bound for key, bound in bounds.items() if bound is not None
        }
    if origin in (Union, UnionType):
        return {"anyOf": [_of(arguments[0]), {"type": "null"}]}
    if origin is Literal:
        return {"enum": list(arguments)}
    if origin is list:
        return _many(_of(arguments[0]))
    if origin is dict:
        return {"type": "object", "additionalProperties": _of(arguments[1])}
    if isinstance(kind, type) and issubclass(kind, Struct):
        return _struct(kind)
    return _SCALARS.get(kind, {})


def _many(item: Schema) -> Schema:
    """Return the schema of a list of items, or of one item on its own."""
    return {"anyOf": [{"type": "array", "items": item}, item]}


def _named(names: list[str]) -> Schema:
    """Return the schema of `name` or `name: argument`.

    The names are offered and not required, as plugins add more.
    """
    with_argument = {
        "type": "object",
        "properties": {name: {} for name in names},
        "maxProperties": 1,
    }
    return {"anyOf": [{"enum": names}, {"type": "string"}, with_argument]}
