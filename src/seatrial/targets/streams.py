"""Splits a streamed response into timed events: server-sent events, JSON lines or bare text."""

import codecs
import re
import time
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import msgspec

Framing = Literal["events", "lines", "text"]

DONE = "[DONE]"

_FRAMINGS: dict[str, Framing] = {
    "text/event-stream": "events",
    **dict.fromkeys(
        (f"application/{name}" for name in ("x-ndjson", "ndjson", "jsonl", "x-jsonlines")), "lines"
    ),
}
_FIELD = re.compile(r"(data|event|id|retry)?:")
_LINE_END = re.compile(r"\r\n|\n|\r")  # str.splitlines would also split inside a JSON string
_EVENTS = re.compile(r"\s*(?:(?:event|id|retry)?:.*\s+){0,20}data:.*\r?\n\r?\n")
_JSON_LINES = re.compile(r'\s*\{.*\}[ \r]*\n\s*\{"')


class Event(NamedTuple):
    """One piece of a stream, and the seconds from the request until it came."""

    name: str | None  # the stream's own word, or else the `type` or `event` in its data
    data: Any  # decoded, if it is JSON
    text: str
    seconds: float

    @property
    def fields(self) -> dict[str, Any]:
        return self.data if isinstance(self.data, dict) else {}


def is_a_stream(text: str, media_type: str) -> bool:
    """Tell whether a body that is not one JSON value is a stream, by its type or its form."""
    return media_type in _FRAMINGS or bool(_EVENTS.match(text) or _JSON_LINES.match(text))


class EventReader:
    """Is fed a response as it arrives, until an event that `closes` it."""

    def __init__(self, closes: Callable[[Event], bool]) -> None:
        self._closes = closes
        self.begin("", 0.0)

    def begin(self, media_type: str, started: float) -> None:
        """Start on a response to a request that was sent at this time."""
        self.events: list[Event] = []
        self.is_closed = False
        self.is_torn = False  # it ended in the middle of an event
        self.framing = _FRAMINGS.get(media_type)
        self._started = started
        self._decoder = codecs.getincrementaldecoder("utf-8-sig")("replace")
        self._pending: list[str] = []  # of a line
        self._name: str | None = None
        self._data: list[str] = []
        self._is_after_return = False

    def feed(self, chunk: bytes) -> None:
        text = self._decoder.decode(chunk)
        if self.framing is None:
            text = "".join([*self._pending, text])
            self._pending = [text]
            if (framing := _framing_of(text)) is None:
                return
            self.framing = framing
            self._pending = []
        if self.framing == "text":
            self.events.append(Event(None, text, text, self._seconds))
        elif text:
            self._split(text)

    def end(self) -> None:
        """Take what is left when the response has ended."""
        rest = "".join(self._pending)
        self._pending = []
        if self.framing is None:
            self.events.append(Event(None, rest, rest, self._seconds))
            return
        count = len(self.events)
        is_unfinished = bool(self._data or self._name or rest.strip()[:1] not in ("", ":"))
        self._line(rest)
        self._dispatch()
        # Without its end, only a closing event or a whole object is known to be complete.
        is_whole = self.is_closed or any(event.fields for event in self.events[count:])
        self.is_torn = is_unfinished and not is_whole

    @property
    def _seconds(self) -> float:
        return time.perf_counter() - self._started

    def _split(self, text: str) -> None:
        if self._is_after_return:  # a chunk may end between \r and \n
            text = text.removeprefix("\n")
        self._is_after_return = text.endswith("\r")
        *whole, rest = _LINE_END.split(text)
        if whole:
            whole[0] = "".join([*self._pending, whole[0]])
            self._pending = []
        for line in whole:
            self._line(line)
        if rest:
            self._pending.append(rest)

    def _line(self, line: str) -> None:
        if self.framing == "lines":
            if line.strip():
                self._add(None, line)
        elif not line:
            self._dispatch()
        else:
            field, _, value = line.partition(":")
            if field == "data":
                self._data.append(value.removeprefix(" "))
            elif field == "event":
                self._name = value.strip()

    def _dispatch(self) -> None:
        if self._data or self._name:
            self._add(self._name, "\n".join(self._data))
        self._name = None
        self._data = []

    def _add(self, name: str | None, text: str) -> None:
        if self.is_closed:
            return
        try:
            data = msgspec.json.decode(text)
        except (msgspec.DecodeError, RecursionError):
            data = text
        if name in (None, "message") and isinstance(data, dict):
            stated = data.get("type", data.get("event"))
            name = stated if isinstance(stated, str) else name
        self.events.append(Event(name, data, text, self._seconds))
        self.is_closed = self._closes(self.events[-1])


def _framing_of(start: str) -> Framing | None:
    """Tell how a stream of no stated type is framed, or None if too little of it has come."""
    start = start.lstrip()
    if _FIELD.match(start):
        return "events"
    if start.startswith("{"):
        return "lines"
    may_be_a_field = any(each.startswith(start) for each in ("data", "event", "id", "retry"))
    return None if may_be_a_field else "text"
