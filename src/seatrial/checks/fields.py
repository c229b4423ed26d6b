"""Compares a JSON reply with an expected object, field by field."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import zip_longest
from statistics import fmean
from typing import Any, Literal, Self

from msgspec import Struct

from seatrial.characters import plain
from seatrial.checks.base import Check, CheckContext, Grade
from seatrial.errors import InputError, located
from seatrial.model.suite import Case
from seatrial.model.tools import as_json
from seatrial.model.trial import ALL_FIELDS
from seatrial.settings.build import Amount, as_text, convert, listed, one_of
from seatrial.settings.locations import locate
from seatrial.text.dates import Order, dates_in
from seatrial.text.normal import same
from seatrial.text.objects import json_in
from seatrial.text.stated_number import final_number
from seatrial.usercode.project import Project
from seatrial.util.wording import listing, plural, quote, suggest

Way = Literal["exact", "match", "number", "date", "any_order", "ignore"]

OTHERS = "*"  # every field that the case does not expect
MOST_FIELDS = 200  # that get a score of their own

_WAYS = ("exact", "match", "number", "date", "any_order", "ignore")
_EMPTY: tuple[object, ...] = (None, "", [], {})
_AMOUNT = re.compile(
    r"(?:[A-Z]{3} ?)?[-−]?[$€£¥]? ?[-−]?\.?\d(?:[\d.,]|\s(?=\d{3}\b)){0,40}\s?(?:[$€£¥%]|[A-Z]{3})?"
)
_UNIT = re.compile(r"[$€£¥%]|[A-Z]{3}")


class Field(Struct, frozen=True, omit_defaults=True):
    """How one field is compared."""

    way: Way | None = None
    tolerance: Amount | None = None
    order: Order | None = None
    match_by: str | None = None


_USUAL = Field()


class Fields(Check, frozen=True):
    """Passes a JSON object that has each expected field right, and no others."""

    name = "fields"
    reads_expected = True
    ways: dict[str, Field] = {}  # by dotted path, in which a list's items have no step

    @classmethod
    def create(cls, argument: Any, project: Project) -> list[Self]:
        return [cls(dict(_ways_in(convert(argument or {}, dict[str, Any], "`fields`"), "")))]

    def category(self, ctx: CheckContext) -> str:
        is_malformed = any(result.is_malformed for result in ctx.trial.checks)
        return "malformed JSON" if is_malformed else "wrong field"

    def validate(self, case: Case) -> None:
        super().validate(case)
        # Each expected value must at least match itself, or no reply could ever pass.
        expected = expected_object(case)
        found = _Comparison(self.ways).of(expected, expected)
        if found.unreadable:
            raise InputError(f"`fields` cannot read the expected {found.unreadable[0]}")
        if not found.marks:
            raise InputError("`fields` has nothing to compare: every expected field is ignored.")

    def validate_fields(self, expected: Collection[str]) -> None:
        for path, field in self.ways.items():
            named = _within(path, field.match_by) if field.match_by else path
            if field.way != "ignore" and named not in expected:
                raise InputError(f"no case expects a field `{named}`. {suggest(named, expected)}")

    def fields_of_nothing(self, case: Case) -> dict[str, float]:
        expected = expected_object(case)
        return dict.fromkeys(_Comparison(self.ways).of(expected, expected).scores(), 0)

    async def examine(self, ctx: CheckContext) -> Grade:
        try:
            if not isinstance(got := json_in(ctx.final), dict):
                raise ValueError(f"{quote(got)} is no object")
        except ValueError as error:
            fields = self.fields_of_nothing(ctx.case)
            reason = f"malformed JSON: {error}"
            return Grade(0, reason, readable=False, fields=fields, is_malformed=True)
        found = _Comparison(self.ways).of(expected_object(ctx.case), got)
        reason = "; ".join(found.faults[:8]) or "every field is right"
        if found.faults[8:]:
            reason += f"; and {len(found.faults) - 8:,} more"
        return Grade(not found.faults, reason, fields=found.scores())


def expected_object(case: Case) -> dict[str, Any]:
    """Return what a case expects as a mapping. In a table's cell, that is written as JSON."""
    found: object = case.expected
    if isinstance(found, str):
        with suppress(ValueError):
            found = json_in(found)
    if not isinstance(found, dict):
        raise InputError(
            f"`fields` needs `expected` to be a mapping or a JSON object, not {quote(found)}."
        )
    return found


def paths_in(value: Any, path: str = "") -> Iterator[str]:
    """Yield the dotted path of each field in a value, at any depth."""
    if isinstance(value, list):
        for item in value:
            yield from paths_in(item, path)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield _within(path, key)
            yield from paths_in(item, _within(path, key))


def _within(path: str, key: str) -> str:
    return f"{path}.{key}" if path else key


def _ways_in(written: dict[str, Any], outer: str) -> Iterator[tuple[str, Field]]:
    """Read the settings of `fields`, in which a key that is no setting is a field within."""
    for key, given in written.items():
        path = _within(outer, re.sub(r"\[\*?\]", "", str(key)))
        with located(locate(written, key)):
            if not isinstance(given, dict):
                way: Any = one_of(as_text(given, f"`{path}`"), _WAYS, f"`{path}`")
                yield path, Field(way)
                continue
            inner = dict(given)
            order = inner.pop("date") if inner.get("date") in ("dmy", "mdy") else None
            tolerance = inner.pop("tolerance", None)
            match_by = inner.pop("match_by", None)
            field = Field(
                "date" if order else None,
                None if tolerance is None else convert(tolerance, Amount, "`tolerance`"),
                order and convert(order, Order, "`date`"),
                match_by and as_text(match_by, "`match_by`"),
            )
            yield path, field
            for name, value in inner.items():
                if not isinstance(value, dict) and value not in _WAYS:
                    cure = suggest(name, ["tolerance", "match_by", "date"])
                    raise InputError(f"`{path}` cannot have `{name}: {value}`. {cure}")
            yield from _ways_in(inner, path)


class _Comparison:
    """Walks an expected value and a reply's together, and notes what is right and wrong."""

    def __init__(self, ways: dict[str, Field]) -> None:
        self._ways = ways
        self._counted: set[str] = set()  # fields that are neither objects nor inside a list
        self.marks: dict[str, list[bool]] = defaultdict(list)
        self.faults: list[str] = []
        self.unreadable: list[str] = []

    def of(self, expected: dict[str, Any], got: dict[str, Any]) -> Self:
        self._objects(expected, got, "", "", _USUAL)
        return self

    def scores(self) -> dict[str, float]:
        """Return the share that is right of each field's values, and of the fields themselves."""
        scores = {path: fmean(marks) for path, marks in self.marks.items()}
        overall = fmean(scores[path] for path in self._counted or scores)
        return {ALL_FIELDS: overall} | dict(list(scores.items())[:MOST_FIELDS])

    def _values(self, expected: Any, got: Any, path: str, shown: str, field: Field) -> None:
        if isinstance(expected, str) and field.way == "any_order" and isinstance(got, list):
            expected = listed(expected, "|\n;")  # as a table's cell has it
        if isinstance(expected, dict) and expected:
            if not isinstance(got, dict):
                return self._all_wrong(expected, got, path, shown)
            return self._objects(expected, got, path, shown, field)
        if isinstance(expected, list) and expected:
            if not isinstance(got, list):
                return self._all_wrong(expected, got, path, shown)
            return self._lists(expected, got, path, shown, field)
        if expected in _EMPTY or got in _EMPTY or isinstance(got, dict | list):
            is_right = expected in _EMPTY and got in _EMPTY
        else:
            is_right = self._scalars(expected, got, shown, field)
        if not is_right:
            self._all_wrong(expected, got, path, shown)
        return None

    def _all_wrong(self, expected: Any, got: Any, path: str, shown: str) -> None:
        if got is None:
            self.faults.append(f"{shown} is missing")
        else:
            wanted = "nothing" if expected in _EMPTY else quote(expected)
            self.faults.append(f"{shown} is {quote(got)}, not {wanted}")
        inner = _Comparison(self._ways)
        if isinstance(expected, dict | list):
            inner._values(expected, expected, path, shown, _USUAL)
        for name, marks in inner.marks.items():
            self.marks[name] += [False] * len(marks)
        self._counted |= inner._counted

    def _objects(
        self, expected: dict[str, Any], got: dict[str, Any], path: str, shown: str, outer: Field
    ) -> None:
        for key, value in expected.items():
            own = _within(path, key)
            field = self._ways.get(own) or Field(tolerance=outer.tolerance)
            if field.way == "ignore":
                continue
            before = len(self.faults)
            self._values(value, got.get(key), own, _within(shown, key), field)
            self.marks[own].append(len(self.faults) == before)
            if shown == path and not (isinstance(value, dict) and value):
                self._counted.add(own)
        extra = [
            _within(shown, key)
            for key, value in got.items()
            if key not in expected and value not in _EMPTY and not self._ignores(path, key)
        ]
        if extra:
            self.faults.append(f"{listing(extra)} should not be there")

    def _ignores(self, path: str, key: str) -> bool:
        names = (_within(path, key), _within(path, OTHERS), OTHERS)
        return any(self._ways.get(name, _USUAL).way == "ignore" for name in names)

    def _lists(
        self, expected: list[Any], got: list[Any], path: str, shown: str, field: Field
    ) -> None:
        if field.match_by or field.way == "any_order":
            pairs = _matched(expected, got, field.match_by)
        else:
            pairs = [(str(at), *pair) for at, pair in enumerate(zip_longest(expected, got))]
        before = len(self.faults)
        for name, wanted, given in pairs:
            self._values(wanted, given, path, f"{shown}[{name}]", field)
        if len(self.faults) == before and len(got) != len(expected):
            self.faults.append(f"{shown} has {plural(len(got), 'item')}, not {len(expected):,}")

    def _scalars(self, expected: Any, got: Any, shown: str, field: Field) -> bool:
        if field.way == "exact":
            return as_json(expected) == as_json(got) and _is_text(expected) == _is_text(got)
        if field.way == "match":
            return same(as_json(expected), as_json(got))
        if field.way == "date":
            return self._dates(as_json(expected), as_json(got), shown, field)
        wanted, given = _number(expected), _number(got)
        if wanted is None and field.way == "number":
            self.unreadable.append(f"{shown}, {quote(expected)}, as a number.")
        is_a_number = field.way == "number" or _are_amounts(expected, got)
        if wanted is not None and given is not None and is_a_number:
            return abs(wanted - given) <= Fraction(str(field.tolerance or 0))
        return _folded(expected) == _folded(got)

    def _dates(self, expected: str, got: str, shown: str, field: Field) -> bool:
        wanted = dates_in(expected, field.order)
        if len(wanted) != 1:
            cure = "Write it as 2026-04-03, or say which comes first with `{date: dmy}` or `mdy`."
            self.unreadable.append(f"{shown}, {quote(expected)}, as one date. {cure}")
        given = dates_in(got, field.order)
        if wanted < given:
            self.faults.append(f"{shown} could be two dates: set `{{date: dmy}}` or `mdy`")
        return wanted == given


def _matched(expected: list[Any], got: list[Any], key: str | None) -> list[tuple[str, Any, Any]]:
    """Pair the items that have the same `key` or, with none, the same value. Each is named."""

    def name_of(item: Any) -> Any:
        return item.get(key) if key and isinstance(item, dict) else item

    waiting: dict[str, list[Any]] = defaultdict(list)
    for item in sorted(got, key=_folded, reverse=True):
        waiting[_folded(name_of(item))].append(item)
    pairs = []
    for item in sorted(expected, key=_folded):
        same_name = waiting[_folded(name_of(item))]
        pairs.append((as_json(name_of(item)), item, same_name.pop() if same_name else None))
    left = (item for items in waiting.values() for item in items)
    return pairs + [(as_json(name_of(item)), None, item) for item in left]


def _is_text(value: Any) -> bool:
    return isinstance(value, str)


def _are_amounts(*values: Any) -> bool:
    """Whether numbers can be compared by value: in one unit, and no code (007) or version."""
    units = [set(_UNIT.findall(str(each))) for each in values]
    differ = ("%" in units[0]) != ("%" in units[1]) or (all(units) and units[0] != units[1])
    is_an_id = all(map(_is_text, values)) and any(map(str.isalpha, units[0] ^ units[1]))  # INV 42
    are_versions = all(_is_text(each) and re.fullmatch(r"\d\.\d+", each) for each in values)
    has_a_code = any(re.match(r"0\d", str(each)) for each in values)
    return not (differ or is_an_id or are_versions or has_a_code)


def _number(value: Any) -> Fraction | None:
    """Return a number, or a text that is an amount and nothing else, exactly."""
    if not isinstance(value, str):
        return None if isinstance(value, bool) else Fraction(str(value))
    if not _AMOUNT.fullmatch(value := value.strip()):
        return None
    digits = "".join(value.split())
    number = final_number(digits)
    return final_number(digits, ",") if number is None else number


def _folded(value: Any) -> str:
    """Return a value as text, without letter case, spacing, a last full stop or key order."""
    if isinstance(value, dict):
        return str(sorted((key, _folded(item)) for key, item in value.items()))
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return " ".join(plain(as_json(value)).casefold().split()).removesuffix(".")
