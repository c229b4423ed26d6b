"""Jinja that reaches nothing outside its values, and cannot run long or grow large."""

import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from functools import wraps
from typing import Any

from jinja2 import Template, nodes
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

SECONDS = 2
MOST_CHARACTERS = 20_000_000
LARGEST_ARGUMENT = 1_000_000

_MULTIPLYING = ("replace", "join", "indent", "wordwrap", "expandtabs", "translate", "tojson")
_JOINED = (nodes.Concat, nodes.List, nodes.Tuple, nodes.Dict)
_WIDE_FIELD = re.compile(r"[%:][-+ #0<>^=.,]{0,5}(\d{7}|\*|\{)")
_deadline: ContextVar[float] = ContextVar("deadline", default=float("inf"))


class TooMuchError(Exception):
    """A template went past a limit on its time or its size."""


class Sandbox(ImmutableSandboxedEnvironment):
    """Jinja's immutable sandbox, with limits on each call, filter and operator that can grow."""

    intercepted_binops = frozenset(["+", "*", "**", "%"])

    def __init__(self, filters: dict[str, Any] | None = None, **options: Any) -> None:
        super().__init__(optimized=False, **options)
        del self.globals["lipsum"]
        self.filters = {
            k: _guarded(k, each) for k, each in (self.filters | (filters or {})).items()
        }
        self.filters |= {"_paced": _paced, "_small": _small, "_method": super().getattr}

    def compiled(self, parsed: nodes.Template) -> Template:
        """Compile a parsed template, with guards on its loops and on what it joins."""
        return self.from_string(_Guards().visit(parsed).set_environment(self))

    def getattr(self, obj: Any, attribute: str) -> Any:
        """Take `order.items` for the key, if there is one, and not for the mapping's method."""
        if isinstance(obj, dict) and attribute in obj:
            return obj[attribute]
        return super().getattr(obj, attribute)

    def call(self, context: Context, function: Any, /, *given: Any, **named: Any) -> Any:
        inner = getattr(function, "__wrapped__", function)  # the sandbox wraps str.format
        owner = getattr(inner, "__self__", None)
        _admit(getattr(inner, "__name__", ""), [owner, *given, *named.values()])
        return _small(super().call(context, function, *given, **named))

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "**" and isinstance(left, int) and isinstance(right, int):
            _within(left.bit_length() * right, 10_000)
        elif operator == "*" and isinstance(left, int) and isinstance(right, int):
            _within(left.bit_length() + right.bit_length(), 10_000)
        elif operator == "*":
            _within(_size(left, counting=True) * _size(right, counting=True))
        elif operator == "%" and isinstance(left, str):
            _admit("format", [left])
        return _small(super().call_binop(context, operator, left, right))


def rendered(template: Template, values: dict[str, Any]) -> str:
    """Render a template, or raise TooMuchError if it takes too long or grows too large."""
    token = _deadline.set(time.monotonic() + SECONDS)
    parts = []
    size = 0
    try:
        for part in template.generate(values):
            size += len(part)
            _within(size)
            parts.append(part)
    finally:
        _deadline.reset(token)
    return "".join(parts)


class _Guards(NodeTransformer):
    """Rewrites a template so that each loop watches the clock, and each join is measured."""

    def generic_visit(self, node: nodes.Node, *given: Any, **named: Any) -> nodes.Node:
        node = super().generic_visit(node, *given, **named)
        if isinstance(node, nodes.Call) and isinstance(method := node.node, nodes.Getattr):
            # A key cannot be called, so `order.items()` is the method.
            node.node = nodes.Filter(
                method.node,
                "_method",
                [nodes.Const(method.attr)],
                [],
                None,
                None,
                lineno=node.lineno,
            )
        elif isinstance(node, nodes.For):
            node.iter = _filtered(node.iter, "_paced")
        elif isinstance(node, nodes.AssignBlock):
            node.filter = _filtered(node.filter, "_small")
        elif isinstance(node, _JOINED) and getattr(node, "ctx", "load") == "load":
            return _filtered(node, "_small")
        return node


def _filtered(node: Any, name: str) -> nodes.Filter:
    """Wrap a node in the filter of this name."""
    return nodes.Filter(node, name, [], [], None, None, lineno=getattr(node, "lineno", 1))


def _paced(items: Iterable[Any]) -> Iterator[Any]:
    """Yield the items, checking the deadline before each."""
    for item in items:
        _within(0)
        yield item


def _small(value: Any) -> Any:
    """Return the value, unless it is too large."""
    _within(_size(value))
    return value


def _guarded(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a filter so that its arguments and its result are checked."""

    @wraps(function)
    def guarded(*given: Any, **named: Any) -> Any:
        _admit(name, [*given, *named.values()])
        return _small(function(*given, **named))

    return guarded


def _admit(name: str, given: list[Any]) -> None:
    """Refuse beforehand what would be too large to measure afterwards."""
    if name in ("center", "ljust", "rjust", "zfill", "batch", "slice", "round", "to_bytes"):
        _within(max((each for each in given if isinstance(each, int)), default=0), LARGEST_ARGUMENT)
    if name in _MULTIPLYING:
        *_, second, first = sorted([1, 1, *(_size(each, counting=True) for each in given)])
        _within(first * second, 20 * MOST_CHARACTERS)
    if name.startswith("format") and any(
        isinstance(e, str) and _WIDE_FIELD.search(e) for e in given
    ):
        raise TooMuchError("a field's width must be a number of up to six digits")
    _within(0)


def _size(value: Any, *, counting: bool = False) -> int:
    """Return about how many characters and items a value holds.

    With `counting`, a number stands for that many of something.
    """
    if isinstance(value, list | tuple | dict):
        _within(0)
        return len(value) + sum(map(_size, value.values() if isinstance(value, dict) else value))
    if isinstance(value, str | range):
        return len(value)
    return abs(value) if counting and isinstance(value, int) else 1


def _within(size: int, most: int = MOST_CHARACTERS) -> None:
    """Raise TooMuchError if `size` is over `most`, or if the deadline has passed."""
    if size > most:
        raise TooMuchError(f"it would grow past the limit of {most:,} characters")
    if time.monotonic() > _deadline.get():
        raise TooMuchError(f"it takes over the limit of {SECONDS} s")
