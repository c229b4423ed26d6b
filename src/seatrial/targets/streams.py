"""Splits a streamed response into timed events: server-sent events, lines or bare text."""

import codecs
import re
import time
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import msgspec

Framing = Literal["events", "lines", "parts", "text"]  # parts are lines such as 0:"Hi"

DONE = "[DONE]"
LONGEST_OPENING = 20_000  # characters before the first data of an event

_FRAMINGS: dict[str, Framing] = {
    "text/event-stream": "events",
    **dict.fromkeys(
        (f"application/{name}" for name in ("x-ndjson", "ndjson", "jsonl", "x-jsonlines")), "lines"
    ),
}
_BEFORE_DATA = re.compile(r"\s*(?:(?:event|id|retry)?:.*[\r\n]\s*)*")
_PART = re.compile(r'(?:0|3|g):"|[f9b]:\{"|[28]:\[[{"\]]')
_LINE_END = re.compile(r"\r\n|\n|\r")  # str.splitlines would also split inside a JSON string
_EVENTS = re.compile(r"\s*(?:(?:event|id|retry)?:.*\s+){0,20}data:.*\r?\n\r?\n")
JSON_LINES = re.compile(r'\s*\{.*\}[ \r]*\n\s*\{"')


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
    return media_type in _FRAMINGS or any(e.match(text) for e in (_EVENTS, JSON_LINES, _PART))


class EventReader:
    """Is fed a response as it arrives, until an event that `closes` it.

    Its `framing` is by default told from the response. Unless it `wants_objects`, what opens with
    a brace is an answer in JSON.
    """

    def __init__(
        self,
        closes: Callable[[Event], bool],
        framing: Framing | None = None,
        *,
        wants_objects: bool = True,
    ) -> None:
        self._closes = closes
        self._stated = framing
        self._wants_objects = wants_objects
        self.begin("", 0.0)

    def begin(self, media_type: str, started: float) -> None:
        """Start on a response to a request that was sent at this time."""
        self.events: list[Event] = []
        self.is_closed = False
        self.is_torn = False  # it ended in the middle of an event
        self.framing = self._stated or _FRAMINGS.get(media_type)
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
            if (framing := self._framing_of(text)) is None:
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
        elif self.framing == "parts":
            if line.strip():
                self._add(*line.partition(":")[::2])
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

    def _framing_of(self, start: str) -> Framing | None:
        """Tell how a stream of no stated type is framed, or None if too little of it has come."""
        if self._wants_objects and start.lstrip().startswith("{"):
            return "lines"
        if _PART.match(start):
            return "parts"
        rest = _BEFORE_DATA.sub("", start, count=1)
        if rest.startswith("data:"):
            return "events"
        fields = ("data:", "event:", "id:", "retry:", ":")
        is_open = rest.startswith(fields) or any(each.startswith(rest) for each in fields)
        is_too_short = re.fullmatch(r"\w(:[{\[]?)?", start)
        return None if (is_open or is_too_short) and len(start) < LONGEST_OPENING else "text"
