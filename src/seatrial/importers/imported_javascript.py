"""Reads and applies the short JavaScript of imported assertions, without a JavaScript engine.

It knows expressions, constants, `if`, `try` and `return`, and the usual methods of texts and
lists. It has no loops or assignments, and nothing in it can reach a file or the network.
"""

import decimal
import json
import math
import operator
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

Node = tuple[Any, ...]  # its kind, and then its parts
Scope = dict[str, Any]

UNDEFINED: Any = type("Undefined", (), {"__bool__": lambda _: False})()
LONGEST = 20_000  # characters of code

_TOKEN = re.compile(
    r"""\d+\.?\d*(?:e[-+]?\d+)?|\.\d+|[A-Za-z_$][\w$]*|'(?:\\.|[^'\\\n])*'|"(?:\\.|[^"\\\n])*"
    |`(?:\\.|[^`\\])*`|===|!==|=>|[=!<>]=|&&|\|\||\?\?|\?\.(?!\d)|\+\+|--|\*\*|\S""",
    re.VERBOSE,
)
_SPACE = re.compile(r"(?:\s|//.*|/\*[\s\S]*?\*/)*")
_REGEX = re.compile(r"/((?:\\.|\[(?:\\.|[^\]\\])*\]|[^/\\\n\[])+)/([gimsu]*)")
_NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_ESCAPE = re.compile(r"\\(u[\dA-Fa-f]{4}|x[\dA-Fa-f]{2}|[\s\S])")
_CONSTANTS = {"true": True, "false": False, "null": None, "undefined": UNDEFINED, "NaN": math.nan}
_LEVELS = (
    *(("??", "||"), ("&&",), ("===", "!==", "==", "!=")),
    *(("<", "<=", ">", ">=", "in"), ("+", "-"), ("*", "/", "%")),
)


class UnsupportedError(Exception):
    """The code uses something that is not known here."""


class ThrownError(Exception):
    """JavaScript would have thrown."""


class _Parser:
    """Turns code into nodes, and refuses any name or method that could not be applied."""

    def __init__(self, code: str, names: set[str]) -> None:
        self._code, self._at, self._names = code, 0, names

    def _peek(self) -> str:
        self._at = space.end() if (space := _SPACE.match(self._code, self._at)) else self._at
        return token[0] if (token := _TOKEN.match(self._code, self._at)) else ""

    def _take(self, wanted: str | None = None) -> str:
        if not (token := self._peek()) or wanted not in (None, token):
            raise UnsupportedError(f"`{token}`" if token else "an end that comes too soon")
        self._at += len(token)
        return token

    def _accept(self, *tokens: str) -> str:
        return self._take() if self._peek() in tokens else ""

    def _list(self, read: Callable[[], Any], end: str) -> list[Any]:
        items = []
        while not self._accept(end):
            items.append(read())
            if self._peek() != end:
                self._take(",")
        return items

    def _word(self) -> str:
        if not re.fullmatch(r"[A-Za-z_$][\w$]*", word := self._take()):
            raise UnsupportedError(f"`{word}`")
        return word

    def _declared(self) -> str:
        self._names.add(name := self._word())
        return name

    def block(self, end: str) -> Node:
        statements = []
        while self._peek() != end:
            statements.append(self._statement())
        self._at += len(end)
        return ("block", statements)

    def _statement(self) -> Node:
        if self._accept("{"):
            return self.block("}")
        if self._accept("if"):
            self._take("(")
            test, _, then = self._expression(), self._take(")"), self._statement()
            return ("if", test, then, self._statement() if self._accept("else") else ("block", []))
        if self._accept("try"):
            tried, _ = self._statement(), self._take("catch")
            names = self._list(self._declared, ")") if self._accept("(") else []
            return ("try", tried, names, self._statement())
        found: Node
        if self._accept("const", "let", "var"):
            named = self._list(self._declared, "}") if self._accept("{") else self._declared()
            self._take("=")
            found = ("declare", named, self._expression())
        else:
            found = ("return" if self._accept("return") else "drop", self._expression())
        self._accept(";")
        return found

    def _expression(self) -> Node:
        test = self._binary(0)
        if not self._accept("?"):
            return test
        then, _ = self._expression(), self._take(":")
        return ("choose", test, then, self._expression())

    def _binary(self, level: int) -> Node:
        if level == len(_LEVELS):
            sign = self._accept("!", "-", "+", "typeof")
            return ("unary", sign, self._binary(level)) if sign else self._chain(self._primary())
        left = self._binary(level + 1)
        while sign := self._accept(*_LEVELS[level]):
            left = ("binary", sign, left, self._binary(level + 1))
        return left

    def _chain(self, node: Node) -> Node:
        """Read the members and calls that follow a value."""
        is_optional = False
        while token := self._accept(".", "?.", "[", "("):
            is_optional |= token == "?."
            if token == "(":
                if node[0] != "function" and node[:1] != ("name",):
                    raise UnsupportedError("a call of a computed value")
                node = ("call", node, self._list(self._expression, ")"))
            elif token == "[" or self._accept("["):
                node, _ = ("member", node, self._expression(), is_optional), self._take("]")
            else:
                node = self._member(node, self._word(), is_optional)
        return node

    def _member(self, owner: Node, name: str, is_optional: bool) -> Node:
        is_call = bool(self._accept("("))
        is_a_context = owner == ("name", "context") and name != "vars"
        if is_a_context or (is_call and not any(name in each for each in _METHODS.values())):
            raise UnsupportedError(f"`{name}`")
        if is_call:
            return ("method", owner, name, self._list(self._expression, ")"), is_optional)
        return ("member", owner, ("value", name), is_optional)

    def _primary(self) -> Node:
        if self._peek() == "/" and (found := _REGEX.match(self._code, self._at)):
            self._at = found.end()
            return ("value", Pattern(found[1], found[2]))
        ahead = self._code[self._at :]
        if re.match(r"(?:\([\w$, ]*\)|[\w$]+)\s*=>|function\s*\(", ahead):
            return self._function()
        token = self._take()
        if token == "(":
            node, _ = self._expression(), self._take(")")
            return node
        if token == "[":
            return ("array", self._list(self._expression, "]"))
        if token == "{":
            return ("object", self._list(self._entry, "}"))
        if token[0] == "`":
            parts = re.split(r"\$\{([^{}]*)\}", token[1:-1])
            return ("template", [self._part(at, part) for at, part in enumerate(parts)])
        if token[0] in "'\"" and token[1:]:
            return ("value", _unescaped(token[1:-1]))
        if token[-1].isdigit() and not token[0].isalpha() and token[0] not in "_$":
            return ("value", float(token))
        return self._name(self._take("RegExp") if token == "new" else token)

    def _part(self, place: int, part: str) -> Node:
        if place % 2 == 0:
            return ("value", _unescaped(part))
        return _Parser(f"({part})", self._names)._primary()

    def _name(self, name: str) -> Node:
        if name in _CONSTANTS:
            return ("value", _CONSTANTS[name])
        if name in self._names:
            return ("name", name)
        if self._accept("."):
            name += f".{self._word()}"
        if name not in _GLOBALS:
            raise UnsupportedError(f"`{name}`")
        return ("name", name)

    def _entry(self) -> tuple[str, Node]:
        key = self._take()
        return key.strip("'\""), self._expression() if self._accept(":") else self._name(key)

    def _function(self) -> Node:
        is_arrow = not self._accept("function")
        names = self._list(self._declared, ")") if self._accept("(") else [self._declared()]
        if is_arrow:
            self._take("=>")
        body = self.block("}") if self._accept("{") else ("return", self._expression())
        return ("function", names, body)


def _unescaped(text: str) -> str:
    def character(escape: re.Match[str]) -> str:
        named = {"n": "\n", "t": "\t", "r": "\r"}
        return chr(int(escape[1][1:], 16)) if escape[1][1:] else named.get(escape[1], escape[1])

    return (
        _ESCAPE.sub(character, text).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    )


@lru_cache(maxsize=1024)
def parse(code: str, *names: str) -> Node:
    """Parse the body of a function of these names. One line returns its last expression."""
    try:
        if len(code) > LONGEST:
            raise RecursionError
        _, statements = _Parser(code, set(names)).block("")
    except RecursionError:
        raise UnsupportedError("so much, or nests so deeply") from None
    if statements and statements[-1][0] == "drop" and "\n" not in code.strip():
        statements[-1] = ("return", statements[-1][1])
    return ("block", statements)


def evaluate(code: str, **values: Any) -> Any:
    """Return what the code gives for these values, or raise ThrownError."""
    try:
        return _called(parse(code, *values), _GLOBALS | values)
    except (TypeError, ValueError, ArithmeticError, RecursionError, UnsupportedError) as error:
        raise ThrownError(str(error)) from None


def _called(body: Node, scope: Scope) -> Any:
    return next(iter(_run(body, scope)), UNDEFINED)


def _run(statement: Node, scope: Scope) -> list[Any]:
    """Carry out a statement. Return a list of what it returns, which is empty if it does not."""
    match statement:
        case ("block", statements):
            return next(filter(None, (_run(each, scope) for each in statements)), [])
        case ("if", test, then, otherwise):
            return _run(then if truthy(_value(test, scope)) else otherwise, scope)
        case ("try", tried, names, caught):
            try:
                return _run(tried, scope)
            except (ThrownError, ValueError) as error:
                return _run(caught, scope | {name: {"message": str(error)} for name in names})
        case ("declare", str(name), value):
            scope[name] = _value(value, scope)
        case ("declare", names, value):
            whole = _value(value, scope)
            scope |= {name: _member(whole, name) for name in names}
        case (kind, value):
            found = _value(value, scope)
            return [found] if kind == "return" else []
    return []


def _value(node: Node, scope: Scope) -> Any:
    def each(nodes: list[Node]) -> list[Any]:
        return [_value(one, scope) for one in nodes]

    match node:
        case ("value" | "name" as kind, value):
            return value if kind == "value" else scope.get(value, UNDEFINED)
        case ("array", items):
            return each(items)
        case ("object", entries):
            return {key: _value(value, scope) for key, value in entries}
        case ("template", parts):
            return "".join(map(text_of, each(parts)))
        case ("function", names, body):
            blank = dict.fromkeys(names, UNDEFINED)
            return lambda *given: _called(
                body, scope | blank | dict(zip(names, given, strict=False))
            )
        case ("choose", test, then, otherwise):
            return _value(then if truthy(_value(test, scope)) else otherwise, scope)
        case ("unary", sign, operand):
            return _UNARY[sign](_value(operand, scope))
        case ("binary", sign, left, right):
            return _joined(sign, _value(left, scope), right, scope)
        case ("call", function, given):
            return _value(function, scope)(*each(given))
    return _reached(node, scope)


def _joined(sign: str, first: Any, right: Node, scope: Scope) -> Any:
    if sign not in ("&&", "||", "??"):
        return _binary(sign, first, _value(right, scope))
    goes_on = _is_nothing(first) if sign == "??" else truthy(first) == (sign == "&&")
    return _value(right, scope) if goes_on else first


def _reached(node: Node, scope: Scope) -> Any:
    """Return a member of a value, or what a method of it gives."""
    kind, owner, key, *given, is_optional = node
    if _is_nothing(whole := _value(owner, scope)) and is_optional:
        return UNDEFINED
    if kind == "member":
        return _member(whole, _value(key, scope))
    if not (method := _METHODS.get(_kind(whole), {}).get(key)):
        raise ThrownError(f"{key} is not a function")
    return method(whole, *(_value(each, scope) for each in given[0]))


def _member(whole: Any, key: Any) -> Any:
    if _is_nothing(whole):
        raise ThrownError(f"cannot read {text_of(key)} of {text_of(whole)}")
    if isinstance(whole, dict):
        return whole.get(text_of(key), UNDEFINED)
    if not isinstance(whole, str | list):
        return UNDEFINED
    if key == "length":  # a text's is in UTF-16
        return len(whole if isinstance(whole, list) else whole.encode("utf-16-le", "replace")[::2])
    place = text_of(key)
    return whole[int(place)] if place.isdecimal() and int(place) < len(whole) else UNDEFINED


def _binary(sign: str, left: Any, right: Any) -> Any:
    if sign == "in":
        return _member(right, left) is not UNDEFINED
    if sign in ("===", "!=="):
        return _is_same(left, right) == (sign == "===")
    if sign in ("==", "!="):
        return _is_alike(left, right) == (sign == "==")
    left, right = (text_of(e) if isinstance(e, list | dict) else e for e in (left, right))
    texts = [isinstance(each, str) for each in (left, right)]
    if any(texts) if sign == "+" else all(texts) and sign[0] in "<>":
        return _SIGNS[sign](text_of(left), text_of(right))
    left, right = number_of(left), number_of(right)
    if sign in "/%" and right == 0:
        return math.inf * left if sign == "/" else math.nan
    return _SIGNS[sign](left, right)


def _kind(value: Any) -> str:
    kinds = {bool: "boolean", int: "number", float: "number", str: "string", list: "array"}
    found = (
        name for kind, name in (kinds | {Pattern: "pattern"}).items() if isinstance(value, kind)
    )
    return next(found, "undefined" if value is UNDEFINED else "object")


def _is_nothing(value: Any) -> bool:
    return value is None or value is UNDEFINED


def _is_same(one: Any, other: Any) -> bool:
    is_plain = _kind(one) in ("boolean", "number", "string")
    return _kind(one) == _kind(other) and bool(one == other if is_plain else one is other)


def _is_alike(one: Any, other: Any) -> bool:
    if _is_nothing(one) or _is_nothing(other):
        return _is_nothing(one) and _is_nothing(other)
    if _kind(one) == _kind(other):
        return _is_same(one, other)
    if {_kind(one), _kind(other)} == {"string", "array"}:
        return text_of(one) == text_of(other)
    return number_of(one) == number_of(other)


def truthy(value: Any) -> bool:
    is_nan = isinstance(value, float) and math.isnan(value)
    return isinstance(value, list | dict) or (bool(value) and not is_nan)


def text_of(value: Any) -> str:
    """Return a value as JavaScript's String gives it."""
    if isinstance(value, list):
        return _join(value)
    if isinstance(value, str | dict):
        return value if isinstance(value, str) else "[object Object]"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return json.dumps(value) if value is None or isinstance(value, int | float) else "undefined"


def number_of(value: Any, pattern: str = r"(.*)$") -> float:
    """Return a value as JavaScript's Number gives it, from the part that `pattern` takes."""
    if isinstance(value, int | float) or value is None:
        return float(value or 0)
    found = re.match(pattern, text_of(value).strip() or "0")
    is_a_number = found and re.fullmatch(_NUMBER, found[1])
    return float(found[1]) if found and is_a_number else math.nan


def as_json(value: Any) -> str:
    """Return a value as JSON.stringify gives it."""

    def plain(each: Any) -> Any:
        if isinstance(each, dict):
            return {key: plain(item) for key, item in each.items() if item is not UNDEFINED}
        if isinstance(each, float) and (each.is_integer() or not math.isfinite(each)):
            return int(each) if each.is_integer() else None
        return list(map(plain, each)) if isinstance(each, list) else each

    return json.dumps(
        plain(value), ensure_ascii=False, separators=(",", ":"), default=lambda _: None
    )


def as_python(pattern: str) -> str:
    r"""Translate a pattern. There, $ is the very end, and \d, \w and \b know only ASCII."""
    changes = {"$": r"\Z", "(?<": "(?P<", "[^]": r"[\s\S]", r"\s": r"(?u:\s)", r"\S": r"(?u:\S)"}
    pieces = r"\\.|\[\^\]|\[(?:\\.|[^\]\\])*\]|\$|\(\?<(?![=!])"
    pattern = re.sub(pieces, lambda piece: changes.get(piece[0], piece[0]), pattern)
    return f"(?a){pattern}" if re.search(r"\\[dwbDWB]", pattern) else pattern


class Pattern:
    """A regular expression, with a limit on its time."""

    def __init__(self, source: str, flags: str = "") -> None:
        import regex

        pattern = as_python(source)
        if "m" in flags:
            pattern = pattern.replace(r"\Z", "$")
        self.is_global = "g" in flags
        options = set(flags.upper()) & set("IMS")
        try:
            self._compiled = regex.compile(pattern, sum(getattr(regex, each) for each in options))
        except regex.error:
            raise UnsupportedError(f"the pattern /{source}/") from None

    def matches(self, text: str) -> list[Any]:
        return list(self._compiled.finditer(text, timeout=2))


def _pattern(given: Any, *, is_literal: bool) -> Pattern:
    if isinstance(given, Pattern):
        return given
    return Pattern(re.escape(text_of(given)) if is_literal else text_of(given))


def _match(text: str, given: Any) -> Any:
    pattern = _pattern(given, is_literal=False)
    if not (found := pattern.matches(text)):
        return None
    if pattern.is_global:
        return [each[0] for each in found]
    return [found[0][0], *found[0].groups(UNDEFINED)]


def _replace(text: str, given: Any, new: Any, everywhere: bool = False) -> str:
    pattern = _pattern(given, is_literal=True)
    for found in reversed(pattern.matches(text)[: None if everywhere or pattern.is_global else 1]):
        groups = {f"${n}": group for n, group in enumerate(found.groups(""), 1)} | {"$&": found[0]}
        parts = re.split(r"(\$[\d&])", text_of(new(found[0]) if callable(new) else new))
        text = (
            text[: found.start()]
            + "".join(str(groups.get(p, p)) for p in parts)
            + text[found.end() :]
        )
    return text


def _split(text: str, given: Any, most: Any = UNDEFINED) -> list[Any]:
    parts, start = [], 0
    for found in _pattern(given, is_literal=True).matches(text):
        if found[0] or 0 < found.start() < len(text):
            parts += [text[start : found.start()], *found.groups(UNDEFINED)]
            start = found.end()
    return [*parts, text[start:]][: None if most is UNDEFINED else int(most)]


def _slice(whole: Any, start: float = 0, end: float | None = None) -> Any:
    return whole[int(start) : None if end is None else int(end)]


def _substring(text: str, start: float, end: float = 1e9) -> Any:
    return _slice(text, *sorted([max(start, 0), max(end, 0)]))


def _fixed(value: float, digits: float = 0) -> str:
    with decimal.localcontext(rounding=decimal.ROUND_HALF_UP):
        return f"{decimal.Decimal(value):.{min(int(digits), 100)}f}"


def _join(items: list[Any], between: str = ",") -> str:
    return between.join("" if _is_nothing(each) else text_of(each) for each in items)


def _mapped(items: list[Any], function: Callable[..., Any]) -> list[Any]:
    return [function(each, place, items) for place, each in enumerate(items)]


def _filtered(items: list[Any], function: Callable[..., Any]) -> list[Any]:
    return [
        each for each, kept in zip(items, _mapped(items, function), strict=True) if truthy(kept)
    ]


def _place(items: list[Any], wanted: Any) -> int:
    return next((place for place, each in enumerate(items) if _is_same(each, wanted)), -1)


def _entries(whole: Any) -> dict[str, Any]:
    return whole if isinstance(whole, dict) else {str(at): each for at, each in enumerate(whole)}


_SIGNS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "%": math.fmod,
}
_UNARY: dict[str, Callable[[Any], Any]] = {
    "!": lambda value: not truthy(value),
    "-": lambda value: -number_of(value),
    "+": number_of,
    "typeof": lambda value: re.sub("array|pattern", "object", _kind(value)),
}
_GLOBALS: Scope = {
    "JSON.parse": lambda text, *_: json.loads(text_of(text), parse_constant=int),  # no NaN
    "JSON.stringify": as_json,
    "Array.isArray": lambda value: isinstance(value, list),
    "Object.keys": lambda whole: list(_entries(whole)),
    "Object.values": lambda whole: list(_entries(whole).values()),
    "Object.entries": lambda whole: list(map(list, _entries(whole).items())),
    "Number.isInteger": lambda value: _kind(value) == "number" and float(value).is_integer(),
    "Math.abs": lambda value: abs(number_of(value)),
    "Math.min": lambda *values: min(map(number_of, values)),
    "Math.max": lambda *values: max(map(number_of, values)),
    "Math.floor": lambda value: math.floor(number_of(value)),
    "Math.ceil": lambda value: math.ceil(number_of(value)),
    "Math.round": lambda value: math.floor(number_of(value) + 0.5),
    "Math.log": lambda value: math.log(number_of(value)),
    "Number": lambda value, *_: number_of(value),
    "String": lambda value, *_: text_of(value),
    "Boolean": lambda value, *_: truthy(value),
    "RegExp": Pattern,
    "parseFloat": lambda value, *_: number_of(text_of(value).strip() or "x", f"({_NUMBER})"),
    "parseInt": lambda value, *_: number_of(text_of(value).strip() or "x", r"([-+]?[0-9]+)"),
    "isNaN": lambda value: math.isnan(number_of(value)),
}
_METHODS: dict[str, dict[str, Callable[..., Any]]] = {
    "string": {
        "includes": lambda text, part, start=0: text_of(part) in text[int(start) :],
        "startsWith": lambda text, part, start=0: text.startswith(text_of(part), int(start)),
        "endsWith": lambda text, part: text.endswith(text_of(part)),
        "indexOf": lambda text, part, start=0: text.find(text_of(part), int(start)),
        "lastIndexOf": lambda text, part: text.rfind(text_of(part)),
        "toLowerCase": str.lower,
        "toUpperCase": str.upper,
        "trim": str.strip,
        "trimStart": str.lstrip,
        "trimEnd": str.rstrip,
        "charAt": lambda text, place=0: text[int(place) : int(place) + 1],
        "slice": _slice,
        "substring": _substring,
        "split": _split,
        "match": _match,
        "replace": _replace,
        "replaceAll": lambda text, old, new: _replace(text, old, new, everywhere=True),
        "toString": text_of,
    },
    "array": {
        "includes": lambda items, wanted: _place(items, wanted) >= 0,
        "indexOf": _place,
        "slice": _slice,
        "join": _join,
        "map": _mapped,
        "filter": _filtered,
        "find": lambda items, test: next(iter(_filtered(items, test)), UNDEFINED),
        "some": lambda items, test: any(truthy(test(e, at)) for at, e in enumerate(items)),
        "every": lambda items, test: all(truthy(test(e, at)) for at, e in enumerate(items)),
        "toString": text_of,
    },
    "number": {"toFixed": _fixed, "toString": text_of},
    "boolean": {"toString": text_of},
    "object": {"hasOwnProperty": lambda whole, key: text_of(key) in whole},
    "pattern": {"test": lambda pattern, text: bool(pattern.matches(text_of(text)))},
}


def is_of_a_text(member: str) -> bool:
    """Whether a text has this member, so that reading it does not ask for an object."""
    return member == "length" or member in _METHODS["string"]
