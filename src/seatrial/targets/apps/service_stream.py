"""Reads the answer out of a user's own streaming service."""

import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from seatrial.errors import FatalError, SuspectError, TransientError
from seatrial.targets.apps.stream_formats import FORMATS, Piece, Streamed, not_withdrawn
from seatrial.targets.failures import error_within
from seatrial.targets.streams import DONE, JSON_LINES, Event, EventReader
from seatrial.targets.wire.base import ending_for, text_in
from seatrial.text.objects import follow
from seatrial.util.wording import listing, quote

_LAST = re.compile(
    r"(?i)((message|response|stream|run)[._-])?(done|end|stop|completed?|finish(ed)?)"
)
MOST_UNENDED = 12  # streams without the stated `end`, before any has had it
_FAILED = ("error", "abort", "RUN_ERROR", "response.failed")
# Where the usual formats say why the model stopped.
_REASONS = (
    *("choices[0].finish_reason", "finish_reason", "finishReason", "done_reason"),
    *("stop_reason", "delta.stop_reason", "response.incomplete_details.reason"),
)


class Stream(Struct, omit_defaults=True):
    """How a service streams."""

    format: Literal["vercel", "langgraph", "events", "lines", "text"] | None = None
    event: str | None = None  # the one that has the answer's text; by default, any
    text: str | None = None  # a path into its data; by default, the data is the text
    end: str | None = None  # the last event, which must then come: its name, its data or a flag


class Answer(NamedTuple):
    """What a whole stream comes to."""

    text: str
    first_token: float | None
    tool_calls: list[Any] | None
    cut_short: str | None


class StreamedAnswers:
    """Turns one service's streams into answers, and learns whether it marks their end."""

    def __init__(self, stream: Stream, *, may_retry: bool) -> None:
        self._stream = stream
        self.marks_its_end = True if stream.end is not None else None  # None: not yet known
        self._may_retry = may_retry
        self._has_answered = False
        self._unended = 0

    def reader(self) -> EventReader:
        stream = self._stream
        framing = (
            None if stream.format == "vercel" or stream.format == "langgraph" else stream.format
        )
        has_paths = bool(stream.format or stream.event or stream.text or stream.end)
        return EventReader(self._closes, framing, wants_objects=has_paths)

    def read(self, reader: EventReader) -> Answer:
        events = reader.events
        for event in events:
            if event.name in _FAILED or event.fields.get("error"):
                said = event.fields.get("error") or event.fields.get("errorText")
                raise error_within(said or event.data)
        known = FORMATS.get("vercel" if reader.framing == "parts" else self._stream.format or "")
        streamed = known(events) if known else self._by_paths(reader)
        self._require_an_end(streamed.has_end)
        if not (
            streamed.pieces or streamed.tool_calls or (self._has_answered and streamed.has_end)
        ):
            raise SuspectError(self._nothing_in(events))
        self._has_answered = True
        first = next((each.seconds for each in streamed.pieces if each.text.strip()), None)
        text = "".join(each.text for each in streamed.pieces)
        return Answer(text, first, streamed.tool_calls, ending_for(streamed.reason))

    def _require_an_end(self, has_end: bool) -> None:
        # The very first stream may lack its end because it was dropped, so another is asked for.
        is_in_doubt = self.marks_its_end is None and self._may_retry
        self.marks_its_end = self.marks_its_end or has_end
        self._unended = 0 if has_end or self._has_answered else self._unended + 1
        if self._stream.end is not None and self._unended > MOST_UNENDED:
            raise FatalError(
                f"no stream has had the closing event {quote(self._stream.end)}. "
                "Check `stream.end`, and that the service sends it."
            )
        if not has_end and (self.marks_its_end or is_in_doubt):
            raise TransientError("the stream broke off: its closing event never came.")

    def _by_paths(self, reader: EventReader) -> Streamed:
        events = reader.events
        if reader.framing in (None, "text"):
            pieces = [Piece(each.text, each.seconds) for each in events if each.text]
            if not self._stream.format and JSON_LINES.match("".join(e.text for e in pieces)):
                raise SuspectError(
                    "the stream is JSON lines. Set `stream: {text: PATH}`, or `stream: text` if "
                    "those are the answer."
                )
            self.marks_its_end = self.marks_its_end or False  # bare text has no closing event
            is_wanted = not (self._stream.text or self._stream.event)
            return Streamed(pieces if is_wanted else [], False)
        has_end = any(map(self._is_end, events))
        if events and events[-1].text.strip() == self._stream.end and not self._is_text(events[-1]):
            has_end = True
            events = events[:-1]
        return Streamed(list(self._pieces(events)), has_end, None, reason_in(events))

    def _closes(self, event: Event) -> bool:
        # What only looks like the end may still be followed by the sources or the usage.
        return event.text.strip() == DONE or (bool(self._stream.end) and self._is_end(event))

    def _is_end(self, event: Event) -> bool:
        if (end := self._stream.end) is None:
            is_marked = event.text.strip() == DONE or event.fields.get("done") is True
            return is_marked or bool(_LAST.fullmatch(event.name or ""))
        # A plain word may be one of the answer's, and so ends a stream only if nothing follows it.
        is_a_sign = event.text.strip() == end and not end.isalpha()
        return is_a_sign or event.name == end or event.fields.get(end) is True

    def _is_text(self, event: Event) -> bool:
        return self._stream.event is not None and self._stream.event == event.name

    def _pieces(self, events: list[Event]) -> Iterator[Piece]:
        own = [each for each in not_withdrawn(events) if self._may_hold_text(each)]
        if path := self._stream.text:
            texts = [_text_at(path, each) for each in own]
        elif len(own) > 0 and all(each.fields for each in own):
            texts = [None for _ in own]  # no path leads into them
        else:
            # A token may happen to be JSON, so data is decoded only if all of it is.
            tokens = [each for each in own if not each.fields]
            are_quoted = all(isinstance(e.data, str) and e.data != e.text for e in tokens)
            texts = [None if e.fields else e.data if are_quoted else e.text for e in own]
        return (Piece(t, e.seconds) for t, e in zip(texts, own, strict=True) if t is not None)

    def _may_hold_text(self, event: Event) -> bool:
        if event.text.strip() == DONE:
            return False
        if (wanted := self._stream.event) is not None:
            return wanted == (event.name or "message")
        # A closing event often has the whole answer again.
        return not (self._is_end(event) and (event.name or not event.fields))

    def _nothing_in(self, events: list[Event]) -> str:
        if not events:
            return "the stream was empty."
        names = list(dict.fromkeys(event.name for event in events if event.name))
        cure = "Set `stream: {event: NAME, text: PATH}`."
        if any("choices" in event.fields for event in events):
            cure = 'For chunks like these, set `stream: {text: "choices[0].delta.content"}`.'
        elif "text-delta" in names:
            cure = "Set `stream: vercel`."
        elif any(name.startswith(("messages", "values", "updates")) for name in names):
            cure = "Set `stream: langgraph`, with `messages-tuple` or `values` as its mode."
        named = f" Its events are called {listing(names)}." if names else ""
        example = quote(events[len(events) // 2].text)
        return f"the stream has no text where `stream` says.{named} One is {example}. {cure}"


def _text_at(path: str, event: Event) -> str | None:
    if isinstance(event.data, str) and event.text.lstrip().startswith("{"):
        raise TransientError(f"the stream has an event that is not JSON: {quote(event.text)}.")
    found = follow(event.data, path)
    if isinstance(found, dict):
        raise SuspectError(f"`stream.text` leads to {quote(found)}, which is not text.")
    return None if found is None else text_in(found)


def reason_in(events: list[Event]) -> Any:
    """Return the last word on why the model stopped, if the service passes that on."""
    found = (follow(event.data, path) for event in reversed(events) for path in _REASONS)
    return next((each for each in found if isinstance(each, str)), None)


def gathered_at(key: str, path: str, events: list[Event]) -> Any:
    """Return the value at a path in the last event that has it, or the tool calls of them all."""
    found = [value for event in events if (value := follow(event.data, path)) is not None]
    is_one_by_one = key == "sources" and not any(isinstance(each, list) for each in found)
    if not (found and (key == "tool_calls" or is_one_by_one)):
        return found[-1] if found else None
    items: list[Any] = []
    for value in found:
        own = value if isinstance(value, list) else [value]
        # A service may send all that it has so far, again with each event.
        is_a_total = isinstance(value, list) and own[: len(items)] == items
        items = own if is_a_total else items + own
    return items
