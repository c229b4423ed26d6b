"""Turns a row, from any kind of file, into a Case."""

import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from seatrial.errors import InputError, Where
from seatrial.model.images import Image
from seatrial.model.suite import (
    DRAFT,
    KINDS,
    ORIGINS,
    SPLITS,
    Case,
    Message,
    Scenario,
    Turn,
    User,
    look_up,
)
from seatrial.model.tools import as_json
from seatrial.settings.build import (
    FLAGS,
    Share,
    as_text,
    build,
    build_short,
    convert,
    fold_key,
    listed,
    one_of,
    typed,
)
from seatrial.settings.locations import Bare, Block, Items, locate, map_text
from seatrial.suite.formats.json import Decimal
from seatrial.suite.formats.yaml import MAX_DEPTH, parse_yaml
from seatrial.suite.layout import Layout
from seatrial.text.cells import from_cell
from seatrial.usercode.templates import with_variables
from seatrial.util.digest import settings_but
from seatrial.util.wording import listing, quote

ROLES = ("system", "developer", "user", "assistant")

_PADDED = re.compile(r"[+0]\d")  # a code or a phone number, and no amount
_MARKS = FLAGS | {"x": True, "y": True, "n": False}


class CaseReader:
    """Reads the rows of one scenario as cases."""

    def __init__(
        self,
        scenario: Scenario,
        folder: Path,
        replayed: Sequence[str] = (),
        prompts: Sequence[str] = (),
    ) -> None:
        self._readers = _READERS | {"images": partial(_images, folder)}
        self.layout = Layout(scenario, replayed, prompts)
        self._user = scenario.user

    def read(self, row: dict[str, Any], where: Where | None, *, from_table: bool = False) -> Case:
        """Turn a row into a case. In a row `from_table`, every value is text."""
        if from_table and DRAFT in row:  # `sample` wrote it, for a spreadsheet to open
            row = {key: from_cell(cell) for key, cell in row.items()}
        columns, variables = self.layout.of(row, where)
        input_column = columns["input"][0] if "input" in columns else "input"
        values: dict[str, Any] = {}
        key = ""
        try:
            for field, names in columns.items():
                key = names[0]
                value = self._value(row, field, names)
                if not _is_blank(value):
                    values[field] = self._readers[field](value, where, from_table)
            if "turns" in values:
                _script(values)
            own = values.setdefault("vars", {})
            for key in variables:
                if _is_a_user(key, row[key], self._user):
                    values["user"] = row[key]
                else:
                    own[key] = row[key] if from_table else _variable(row[key], key)
            key = "user"
            if "user" in values or (self._user and "turns" not in values):
                values["user"] = _user(self._user or {}, values)
            elif "input" not in values:
                key = input_column
                values |= self._stand_in(row, own, columns)
        except InputError as error:
            error.where = error.where or locate(row, key, where)
            raise
        if not from_table:
            values["unquoted"] = _unquoted([row.get(key) for key in (*variables, "vars")])
        if input_column != "input":
            values["input_column"] = fold_key(input_column)
        return Case(**values, where=where and Where(where.file, where.line))

    def _value(self, row: dict[str, Any], field: str, names: list[str]) -> Any:
        """Return what a row has for a field, from one column or from several."""
        if columns := self.layout.objects.get(field):
            return {name: _parsed(look_up(row, column)) for name, column in columns.items()}
        return look_up(row, names[0]) if len(names) == 1 else _gathered(row, names)

    def _stand_in(
        self, row: dict[str, Any], variables: dict[str, Any], columns: dict[str, list[str]]
    ) -> dict[str, str]:
        """Return, for a case with no input, the longest text that its prompt takes from it."""
        used = [key for key in variables if fold_key(key) in self.layout.prompt_variables]
        has_a_column = any(name in row for name in columns.get("input", ()))
        if has_a_column or all(_is_blank(variables[key]) for key in used):
            filled = listing([name for name in row if not _is_blank(row[name])], 12)
            raise InputError(
                f"this case has no `{columns.get('input', ['input'])[0]}`, only "
                f"{filled or 'empty values'}. Fill it in, or name the right column with "
                "`fields: {input: COLUMN}`."
            )
        key = max(used, key=lambda k: (isinstance(variables[k], str), len(str(variables[k]))))
        return {"input": as_json(variables[key]), "stand_in": key}


def _is_a_user(key: str, value: Any, shared: dict[str, Any] | None) -> bool:
    """Tell a simulated user from a variable that happens to be called `user`."""
    if key != "user" or not isinstance(value, dict | User):
        return False
    return (
        isinstance(value, User) or bool(shared) or not value.keys().isdisjoint(("goal", "python"))
    )


def _user(shared: dict[str, Any], values: dict[str, Any]) -> User:
    """Read a case's simulated user, over the settings that its scenario's share."""
    own = values.get("user", {})
    if isinstance(own, User):
        own = settings_but(own, ())
    user = build(User, shared | own if shared else own, "`user`")
    if "turns" in values or not isinstance(values.get("input", ""), str):
        raise InputError(
            "a simulated `user` takes no `turns`, and as `input` only its first words."
        )
    if not (user.python or (user.goal or "").strip()):
        raise InputError("a simulated `user` needs a `goal`, or a function under `python`.")
    if user.python and user.by:
        raise InputError("a simulated `user` is played `by` a model or by `python`, not both.")
    goal = user.goal and with_variables(Case(vars=values["vars"]), user.goal)
    if goal and "{{" in goal:
        raise InputError(f"this case lacks a variable of its `goal`, {quote(goal)}.")
    return replace(user, goal=goal)


def _parsed(cell: Any) -> Any:
    """Return the list or the object that a cell has as JSON, or else the cell."""
    if isinstance(cell, str) and cell.lstrip().startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return msgspec.json.decode(cell)
    return cell


def _is_blank(value: Any) -> bool:
    return value is None or value == [] or (isinstance(value, str) and not value.strip())


def _gathered(row: dict[str, Any], names: list[str]) -> list[Any]:
    """Return the values of several columns, without the blank ones."""
    return [value for name in names if not _is_blank(value := look_up(row, name))]


def _variable(value: Any, key: str, depth: int = 0) -> Any:
    """Return a variable as plain data, without the types that remember how it was written."""
    if depth > MAX_DEPTH:
        raise InputError(f"`{key}` is nested over the limit of {MAX_DEPTH} levels.")
    if isinstance(value, dict):
        if depth == 0 and "checks" in value:
            message = f"`checks` is indented under `{key}`. Move it left, level with `input`."
            raise InputError(message, locate(value, "checks"))
        return {name: _variable(item, key, depth + 1) for name, item in value.items()}
    if isinstance(value, list):
        return [_variable(item, key, depth + 1) for item in value]
    if isinstance(value, Decimal):
        return float(value)
    return str(value) if isinstance(value, str) else value


def _unquoted(variables: list[Any]) -> list[str] | None:
    """Return the numbers, flags and nulls that a YAML file has within these variables."""
    found: set[str] = set()

    def note(text: str) -> None:
        if isinstance(text, Bare) and not isinstance(typed(text), str) and not _PADDED.match(text):
            found.add(str(text))

    for value in variables:
        if isinstance(value, Block | Items):
            map_text(value, note)
    return sorted(found) or None


def _vars(value: Any, *_: object) -> dict[str, Any]:
    """Read a case's `vars`, refusing an `expected` that was indented under it."""
    if "expected" in (variables := convert(value, dict[str, Any], "`vars`")):
        message = "`expected` is indented under `vars`. Move it left, level with `input`."
        raise InputError(message, locate(value, "expected"))
    return dict(_variable(variables, "vars"))


def _input(value: Any, *_: object) -> str | list[Message]:
    """Read an input: text, or a list of messages with at least one from the user."""
    if not isinstance(value, list):
        return as_text(value, "`input`")
    messages = []
    for message in value:
        if not isinstance(message, dict) or set(map(fold_key, message)) != {"role", "content"}:
            raise InputError(
                f"`input` is text or a list of {{role, content}} messages, not {quote(value)}. "
                "If it is text, put it in quotes."
            )
        role = one_of(as_text(look_up(message, "role"), "`role`"), ROLES, "`role`")
        messages.append(
            Message(role=role, content=as_text(look_up(message, "content"), "`content`"))
        )
    if not any(message["role"] == "user" for message in messages):
        raise InputError("`input` has no message from the user.")
    return messages


def _script(values: dict[str, Any]) -> None:
    """Set the input of a case that has `turns` to the user's side of them."""
    script = [Message(role="user", content=turn.user) for turn in values["turns"]]
    if values.setdefault("input", script) != script:
        raise InputError("a case has `input` or `turns`, not both. Make the input the first turn.")


def _turns(value: Any, where: Where | None, from_table: bool) -> list[Turn]:
    written = _checks(value, where, from_table)
    return [
        each if isinstance(each, Turn) else build_short(Turn, each, "a turn") for each in written
    ]


def _tools(value: Any, where: Where | None, from_table: bool) -> Any:
    return convert(_checks(value, where, from_table)[0], dict[str, Any], "`tools`")


def _images(folder: Path, value: Any, *_: object) -> list[Image]:
    named = convert(listed(value), list[Any], "`images`")
    return [e if isinstance(e, Image) else Image.at(folder / _path(e)) for e in named]


def _path(value: Any) -> Path:
    return value if isinstance(value, Path) else Path(as_text(value, "each of `images`"))


def _expected(value: Any, *_: object) -> str | list[str] | dict[str, Any]:
    """Read `expected`: a text, a list of texts, or a mapping of fields or of documents' grades."""
    if isinstance(value, dict):
        try:
            return dict(msgspec.to_builtins(_variable(typed(value), "expected"), str_keys=True))
        except (TypeError, RecursionError):
            raise InputError(f"`expected` must be plain data, not {quote(value)}.") from None
    if isinstance(value, list):
        return [as_text(each, "each of `expected`") for each in value]
    return sys.intern(str(as_text(value, "`expected`")))  # many cases share a few labels


def _checks(value: Any, where: Where | None, from_table: bool) -> list[Any]:
    """Read one item or several as a list. In a table's cell they are written as YAML."""
    if from_table and where:
        value = parse_yaml(value, where.file, where.line)
    return value if isinstance(value, list) else [value]


def _must_pass(value: Any, *_: object) -> float:
    """Read `must_pass`: a mark such as `yes` or `x`, or a share of the repeats."""
    word = str(value).strip().lower()
    if word in _MARKS:
        return _MARKS[word]
    try:
        return float(convert(word.replace(",", "."), Share, "`must_pass`"))
    except InputError:
        cure = "true, false, or the share of repeats that must pass, from 0 to 1"
        raise InputError(f"`must_pass` must be {cure}, not {quote(value)}.") from None


def _label(field: str, allowed: tuple[str, ...]) -> Any:
    """Return a reader for a field whose value is one of a few words."""

    def read(value: Any, *_: object) -> str:
        try:
            return one_of(as_text(value, f"`{field}`"), allowed, f"`{field}`")
        except InputError as error:
            cure = f"If the column means something else, add `fields: {{{field}: []}}`."
            raise InputError(f"{error} {cure}") from None

    return read


_READERS: dict[str, Any] = {
    "input": _input,
    "expected": _expected,
    "id": lambda value, *_: as_text(value, "`id`").strip(),
    "choices": lambda value, *_: convert(listed(value, "|\n;,"), list[str], "`choices`"),
    "checks": _checks,
    "tags": lambda value, *_: convert(listed(value, "|\n;,"), list[str], "`tags`"),
    "risk": lambda value, *_: as_text(value, "`risk`"),
    "must_pass": _must_pass,
    "kind": _label("kind", KINDS),
    "origin": _label("origin", ORIGINS),
    "split": _label("split", SPLITS),
    "vars": _vars,
    "turns": _turns,
    "tools": _tools,
}
