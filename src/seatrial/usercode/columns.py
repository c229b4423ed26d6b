"""Gives a case's columns to the user's code, by name and as the types that it declares."""

import inspect
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import is_dataclass
from functools import partial
from typing import Any, get_type_hints

import msgspec

from seatrial.errors import InputError, TrialError
from seatrial.model.suite import Case
from seatrial.settings.build import FLAGS, fold_key
from seatrial.text.objects import structure_of
from seatrial.usercode.code import Code
from seatrial.usercode.functions import Function
from seatrial.util.wording import caution, listing, quote, shorten, suggest

_SESSIONS = ("thread_id", "session_id")  # with no such column, they get the conversation's id


class ColumnFunction(Function):
    """A function such as `draft(ticket, customer_name)`, whose arguments are a case's columns.

    The prompt goes to the one argument that has no column or, if all have one, to the first.
    If the first is a dataclass or a pydantic model, its fields are taken as the arguments.
    """

    def __init__(self, function: Callable[..., Any], offered: Collection[str], code: Code) -> None:
        parameters = _parameters_of(function)
        super().__init__(function, [each.name for each in parameters], code)
        self._types = types_in(function)
        self._request = _request_of(function, offered)
        if self._request:
            parameters[:1] = fields = _parameters_of(self._request)
            self._fields = [each.name for each in fields]
            self._types |= types_in(self._request)
        self._columns = [each for each in parameters if each.name not in offered]
        self._offered = [each.name for each in parameters if each.name in offered]
        self._sessions = [each.name for each in self._columns if each.name in _SESSIONS]
        session = ["conversation_id"] if self._sessions else []
        self.wants = list(dict.fromkeys([*self._offered, "vars", *session]))

    def validate(self, case: Case) -> None:
        """Refuse a case that lacks a column, or has one of the wrong type."""
        variables = dict.fromkeys(self._sessions, "0") | case.vars
        lacking = self._lacking(variables)
        inputs = (fold_key(self._columns[0].name), "input", case.input_column)
        unknown = [name for name in lacking if fold_key(name) not in inputs]
        # A prompt that is made of the variables leaves no column over for another argument.
        if lacking[1:] or (unknown and case.stand_in):
            raise InputError(self._lack_of((unknown or lacking)[-1], case.vars))
        try:
            self._arguments(None, variables)
        except TrialError as error:
            raise InputError(str(error)) from None

    def bind(self, first: object, offered: dict[str, Any]) -> Callable[[], Any]:
        named = {name: offered[name] for name in self._offered}
        variables = dict.fromkeys(self._sessions, offered.get("conversation_id")) | offered["vars"]
        named |= self._arguments(first, variables)
        if not self._request:
            return partial(self.call, **named)
        fields = {name: named.pop(name) for name in self._fields if name in named}
        return partial(self.call, as_declared(fields, self._request, self.name), **named)

    def _arguments(self, prompt: object, variables: Mapping[str, Any]) -> dict[str, Any]:
        receiver, *others = self._lacking(variables) or [self._columns[0].name]
        if others:
            raise TrialError(self._lack_of(others[0], variables))
        values = {fold_key(name): value for name, value in variables.items()}
        arguments = {receiver: prompt}
        for each in self._columns:
            value = values.get(fold_key(each.name))
            if each.name != receiver and (each.default is each.empty or value not in (None, "")):
                arguments[each.name] = as_declared(value, self._types.get(each.name), each.name)
        return arguments

    def _lacking(self, variables: Mapping[str, Any]) -> list[str]:
        known = set(map(fold_key, variables))
        needed = (each.name for each in self._columns if each.default is each.empty)
        return [name for name in needed if fold_key(name) not in known]

    def _lack_of(self, name: str, variables: Mapping[str, Any]) -> str:
        cure = f"Name its column with `fields: {{vars: {{{name}: COLUMN}}}}`, or give it a default."
        cure = f"{suggest(name, variables)} {cure}" if variables else cure
        return f"`{self.name}` has an argument `{name}`, and this case has no such column. {cure}"


def takes_columns(function: Callable[..., Any], offered: Collection[str]) -> bool:
    """Whether a function needs more than its first argument and what is on offer."""
    further = _parameters_of(function)[1:]
    needs_more = any(each.default is each.empty and each.name not in offered for each in further)
    return needs_more or _request_of(function, offered) is not None


def _request_of(function: Callable[..., Any], offered: Collection[str]) -> Any:
    """Return the class of a function's first argument, if it has a field for the prompt."""
    first = next((each.name for each in _parameters_of(function)), "")
    kind: Any = None if first in offered else types_in(function).get(first)
    has_fields = isinstance(kind, type) and (is_dataclass(kind) or hasattr(kind, "model_validate"))
    has_room = has_fields and any(each.name not in offered for each in _parameters_of(kind))
    return kind if has_room else None


def caution_of_defaults(function: Function, offered: Collection[str], case: Case) -> None:
    """Warn of optional arguments that are named as a case's columns, and do not get them."""
    columns = set(map(fold_key, case.vars))
    names = (each.name for each in _parameters_of(function.call)[1:] if each.name not in offered)
    if passed_over := [f"`{name}`" for name in names if fold_key(name) in columns]:
        cure = "Remove one default, and it gets all its columns."
        caution("defaults", f"`{function.name}` is not given {listing(passed_over)}. {cure}", None)


def _parameters_of(function: Callable[..., Any]) -> list[inspect.Parameter]:
    with suppress(ValueError):  # a built-in has no signature
        parameters = inspect.signature(function).parameters.values()
        return [e for e in parameters if e.kind in (e.POSITIONAL_OR_KEYWORD, e.KEYWORD_ONLY)]
    return []


def types_in(declared: Any) -> dict[str, Any]:
    """Return the types of a function's arguments or of a class's fields, if they can be known."""
    with suppress(NameError, TypeError):  # some are imported only for a type checker
        return get_type_hints(declared)
    return {}


def as_declared(value: Any, kind: Any, name: str) -> Any:
    """Return a column's value as a type, such as a number, a dataclass or a pydantic model."""
    problem = None
    for form in _forms_of(value) if kind else ():
        try:
            return msgspec.convert(form, kind, strict=False, dec_hook=_validated)
        except TypeError:  # no plain data could be of this type
            return value
        except ValueError as error:
            problem = problem or shorten(str(error), 300)
    if problem:
        raise TrialError(f"`{name}` is {quote(value)}, which is not of its type: {problem}.")
    return value


def _forms_of(value: Any) -> Iterator[Any]:
    """Yield a value, and then what it may stand for as a table's cell."""
    yield value
    if not isinstance(value, str):
        return
    if not value or structure_of(value) is not None:
        yield structure_of(value)
    yield FLAGS.get(value.lower(), value)
    yield [each.strip() for each in value.split("|") if each.strip()]


def _validated(kind: type, value: Any) -> Any:
    return kind.model_validate(value) if hasattr(kind, "model_validate") else value
