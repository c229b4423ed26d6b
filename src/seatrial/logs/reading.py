"""Reads a production log, be it a table, JSON or a trace, as inputs with their replies."""

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from seatrial.errors import InputError, Where
from seatrial.importers.result import UntranslatableError, as_text
from seatrial.logs.chats import Messages, messages_of, simplest, text_of
from seatrial.logs.traces import calls_in, is_a_trace
from seatrial.model.suite import Message, last_from_user, look_up
from seatrial.settings.build import fold_key
from seatrial.suite.formats.rows import rows_of
from seatrial.suite.formats.tables import Row
from seatrial.suite.layout import ANY_HEADER, columns_for, snake
from seatrial.util.paths import follow
from seatrial.util.wording import listing, suggest

BLANKS = ("", "-", "none", "null", "nan", "n/a", "\\n")  # as exports write a missing value
_NOT_AS_EXPECTED = (UntranslatableError, KeyError, IndexError, TypeError, AttributeError)


class Entry(NamedTuple):
    """One request in a log. Its input is a text or, if there was more before it, messages."""

    id: str
    input: str | list[Message]
    output: str | None
    columns: dict[str, Any]
    where: Where

    def plain(self) -> "Entry":
        """Return this entry without the types that remember how a value was written."""
        values = json.loads(
            json.dumps([self.id, self.input, self.output, self.columns], default=str)
        )
        return Entry._make([*values, self.where])


class Log:
    """Goes through a log's entries, and counts the rows that hold none.

    `input` and `reply` name their columns. `with_failures` keeps a row that has an `error`, even
    if its input was not logged.
    """

    def __init__(
        self,
        path: Path,
        input: str | None = None,
        reply: str | None = None,
        with_failures: bool = False,
    ) -> None:
        self.path = path
        self.has_replies = False  # or at least a column for them
        self.skipped = 0
        self.columns: dict[str, None] = {}
        self._input = input
        self._reply = reply
        self._with_failures = with_failures
        self._layouts: dict[tuple[str, ...], tuple[str | None, str | None]] = {}

    def __iter__(self) -> Iterator[Entry]:
        own = [fold_key(name) for name in (self._input, self._reply) if name]
        header = ANY_HEADER._replace(inputs=[*own, *ANY_HEADER.inputs])
        rows = rows_of(self.path, header)
        if (first := next(rows, None)) is None:
            raise InputError("this log is empty.", Where(str(self.path)))
        rows = chain([first], rows)
        is_plain = self._layout_of(first[0])[0] or not is_a_trace(set(map(snake, first[0])))
        count = 0
        for entry in self._from_rows(rows) if is_plain else self._from_traces(rows):
            count += 1
            yield entry
        if not count:
            found = listing(list(self.columns), 12)
            cure = "Name its column with --input."
            raise InputError(f"no input can be read from {found or 'this log'}. {cure}", first[1])
        if (name := self._reply) and not self.has_replies:
            raise InputError(f"no row has `{name}`. {suggest(name, self.columns)}", first[1])

    def _from_rows(self, rows: Iterator[Row]) -> Iterator[Entry]:
        for row, where in rows:
            keys = self._layout_of(row)
            asked, output = (key and _at(row, key) for key in keys)
            try:
                if not (isinstance(asked, str) and isinstance(output, str)):
                    asked, output = _exchange(asked, output)
            except _NOT_AS_EXPECTED:
                asked = None
            self.has_replies |= output is not None or keys[1] in row
            if asked and not (isinstance(asked, str) and asked.isspace()):
                yield Entry(str(row.get("id") or where.line), asked, output, row, where)
            elif self._with_failures and has_error(row):
                yield Entry(str(where.line), "(not logged)", None, row, where)
            else:
                self.skipped += 1

    def _layout_of(self, row: dict[str, Any]) -> tuple[str | None, str | None]:
        """Return the keys of a row's input and of its output."""
        if (layout := self._layouts.get(keys := tuple(row))) is None:
            self.columns |= dict.fromkeys(keys)
            asked = self._input or _column_for("input", row)
            if asked is None and len(keys) == 1 and isinstance(row[keys[0]], str):
                asked = keys[0]
            layout = asked, self._reply or _column_for("output", row)
            if len(self._layouts) < 1000:
                self._layouts[keys] = layout
        return layout

    def _from_traces(self, rows: Iterator[Row]) -> Iterator[Entry]:
        try:
            calls = calls_in(rows)
        except (*_NOT_AS_EXPECTED, ValueError) as error:
            raise InputError(f"this is not a trace: {error}.", Where(str(self.path))) from None
        for number, call in enumerate(calls, 1):
            output = None
            try:
                asked, answered = call.exchange()
                said = _said(messages_of(asked))
            except _NOT_AS_EXPECTED:
                self.skipped += 1
                continue
            with suppress(*_NOT_AS_EXPECTED):
                output = text_of(answered[0])
                self.has_replies = True
            columns = call.attributes | ({} if call.seconds is None else {"latency": call.seconds})
            self.columns |= dict.fromkeys(columns)
            yield Entry(str(call.id or number), said, output, columns, call.where)


def has_error(row: dict[str, Any]) -> bool:
    """Whether a row has a column `error` that says something."""
    return str(look_up(row, "error") or "").strip().lower() not in (*BLANKS, "0", "false", "no")


def _at(row: dict[str, Any], name: str) -> Any:
    """Return a column, or what a path such as `choices[0].text` leads to."""
    if name in row:
        return row[name]
    return follow(row, name) if (found := look_up(row, name)) is None else found


def _column_for(role: str, row: dict[str, Any]) -> str | None:
    return next(iter(columns_for(role, row)), None)


def _exchange(asked: Any, output: Any) -> tuple[Any, str | None]:
    """Return an input and a reply, from objects that hold them or from a conversation."""
    asked, output = _unwrapped(asked, "input"), _unwrapped(output, "output")
    reply = None if output is None else as_text(output)
    if not isinstance(asked, list):
        return None if asked is None else as_text(asked), reply
    messages = messages_of(asked)
    if reply is None and messages[-1]["role"] == "assistant":
        reply = messages[-1]["content"]
    return _said(messages), reply


def _unwrapped(value: Any, field: str) -> Any:
    """Return the text in an object such as {"question": ...}. Any other object is as it was."""
    if not isinstance(value, dict):
        return value
    if field == "output" and isinstance(value.get("choices"), list):
        return text_of(value["choices"][0]["message"])
    key = _column_for(field, value)
    if field == "output" and key is None:
        key = next((name for name in ("content", "text", "result") if name in value), None)
    return value[key] if key and (field == "input" or isinstance(value[key], str)) else value


def _said(messages: Messages) -> Any:
    """Return a conversation up to the user's last words.

    The system prompt is the product's, and so is on trial and no part of a case.
    """
    before = messages[: last_from_user(messages) + 1]
    return simplest([each for each in before if each["role"] in ("user", "assistant")])
