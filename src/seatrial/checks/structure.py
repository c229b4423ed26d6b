"""Checks that a reply is JSON of the right shape."""

import re
from collections.abc import Callable, Iterator
from datetime import date, datetime, time
from functools import partial
from ipaddress import IPv4Address, IPv6Address
from itertools import product
from typing import Any, Self

import msgspec

from seatrial.checks.base import Check, CheckContext, Grade
from seatrial.errors import InputError, TrialError
from seatrial.settings.build import typed
from seatrial.usercode.patterns import compile_pattern
from seatrial.usercode.project import Project
from seatrial.util.reading import read_text
from seatrial.util.wording import nearest, shorten

_ANNOTATIONS = (
    "minContains",
    "maxContains",
    "$dynamicAnchor",
    "exclusiveMinimum",
    "exclusiveMaximum",
)
_DATE = r"\d{4}-\d\d-\d\d"
_TIME = r"\d\d:\d\d[\d:.Zz+-]*"  # the offset is optional, as in the schemas that Pydantic writes
# Each format's shape, and a function that raises ValueError for a value out of range.
_FORMATS: dict[str, tuple[str, Callable[[str], object]]] = {
    "date": (_DATE, date.fromisoformat),
    "time": (_TIME, time.fromisoformat),
    "date-time": (f"{_DATE}[Tt ]{_TIME}", datetime.fromisoformat),
    "uuid": (r"(?i)[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}", str),
    "ipv4": (r".+", IPv4Address),
    "ipv6": (r".+", IPv6Address),
    "email": (r"[^@\s]+@[^@\s]+", str),
    "uri": (r"[A-Za-z][A-Za-z\d+.-]*:\S+", str),
}


class Json(Check, frozen=True):
    """Passes a reply that is valid JSON, with nothing around it."""

    name = "json"

    async def examine(self, ctx: CheckContext) -> Grade:
        try:
            value = msgspec.json.decode(ctx.whole)
        except (msgspec.DecodeError, RecursionError) as error:
            if ctx.whole.lstrip().startswith("```"):
                return Grade(0, "JSON inside a code fence is not JSON", is_malformed=True)
            return Grade(0, str(error), is_malformed=True)
        return self.judge(value)

    def judge(self, value: Any) -> Grade:
        """Grade the decoded reply."""
        return Grade(1, "valid JSON")


class JsonSchema(Json, frozen=True):
    """Passes a JSON reply that fits a schema, which is given inline or as a file's path."""

    name = "json_schema"
    validator: Any

    @classmethod
    def create(cls, argument: Any, project: Project) -> list[Self]:
        import jsonschema
        from referencing import Registry

        schema = None
        if isinstance(argument, str):
            try:
                schema = msgspec.json.decode(read_text(project.folder / argument))
            except msgspec.DecodeError as error:
                raise InputError(f"{argument} is not a JSON file: {error}.") from None
        schema = schema or typed(argument)
        if not isinstance(schema, dict) or not schema:
            raise InputError("`json_schema` needs a schema, or the path of a JSON file with one.")
        kind = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
        try:
            kind.check_schema(schema)
        except jsonschema.SchemaError as error:
            raise InputError(f"invalid schema at {error.json_path}: {error.message}.") from None
        _refuse_slips(schema, [*kind.VALIDATORS])
        formats = jsonschema.FormatChecker(())
        for name in _FORMATS:
            formats.checks(name, ValueError)(partial(_has_format, name))
        # An empty registry, or else a $ref would be fetched from the network.
        return [
            cls(_with_timed_patterns(kind)(schema, registry=Registry(), format_checker=formats))
        ]

    @property
    def identity(self) -> object:
        return self.validator.schema

    def judge(self, value: Any) -> Grade:
        from jsonschema.exceptions import best_match
        from referencing.exceptions import Unresolvable

        try:
            fault = best_match(self.validator.iter_errors(value))
        except (Unresolvable, RecursionError) as error:
            cure = "Only references within the schema are followed."
            raise TrialError(f"the schema cannot be applied: {error}. {cure}") from None
        if fault:
            return Grade(0, f"{fault.json_path}: {shorten(fault.message, 200)}")
        return Grade(1, "fits the schema")


def _has_format(name: str, value: object) -> bool:
    shape, parse = _FORMATS[name]
    return not isinstance(value, str) or bool(re.fullmatch(shape, value) and parse(value.upper()))


def _with_timed_patterns(kind: Any) -> Any:
    """Extend a validator class so that its patterns have a time limit.

    jsonschema searches with `re`, which cannot be stopped.
    """
    from jsonschema import ValidationError, validators

    def matches(pattern: str, text: str) -> bool:
        return bool(compile_pattern(pattern, "the schema's pattern").search(text))

    def pattern(validator: Any, source: str, value: Any, schema: Any) -> Iterator[Exception]:
        if isinstance(value, str) and not matches(source, value):
            yield ValidationError(f"{value!r} does not match {source!r}")

    def patterned(validator: Any, rules: Any, value: Any, schema: Any) -> Iterator[Exception]:
        if isinstance(value, dict):
            for key, source in product(value, rules):
                if matches(source, key):
                    yield from validator.descend(value[key], rules[source], key, source)

    def additional(validator: Any, rule: Any, value: Any, schema: Any) -> Iterator[Exception]:
        if isinstance(value, dict):
            sources = schema.get("patternProperties", ())
            rest = {key: value[key] for key in value if not any(matches(s, key) for s in sources)}
            named = {"properties": schema.get("properties", {})}
            yield from kind.VALIDATORS["additionalProperties"](validator, rule, rest, named)

    timed = {"pattern": pattern, "patternProperties": patterned, "additionalProperties": additional}
    return validators.extend(kind, timed)  # type: ignore[no-untyped-call]


def _refuse_slips(schema: Any, keywords: list[str]) -> None:
    """Refuse a key that looks like a mistyped keyword, here or in the schemas within.

    JSON Schema ignores a keyword that it does not know, so `requird` would pass anything.
    """
    if not isinstance(schema, dict):
        return
    for key, value in schema.items():
        if key not in (*keywords, *_ANNOTATIONS) and (close := nearest(key, keywords, cutoff=0.85)):
            raise InputError(f"unknown keyword `{key}` in the schema. Did you mean `{close}`?")
        if key in ("properties", "$defs"):
            inner = value.values()
        elif key in ("items", "anyOf", "allOf", "oneOf"):
            inner = [value] if isinstance(value, dict | bool) else value
        else:
            continue
        for each in inner:
            _refuse_slips(each, keywords)
