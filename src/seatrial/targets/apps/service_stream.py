"""Reads the answer out of a user's own streaming service."""

import re
from typing import Any

from msgspec import Struct

from seatrial.errors import SuspectError, TransientError
from seatrial.targets.failures import error_within
from seatrial.targets.streams import DONE, Event, EventReader
from seatrial.util.paths import follow
from seatrial.util.wording import listing, quote

_LAST = re.compile(r"(?i)((message|response|stream)[._-])?(done|end|stop|completed?|finish(ed)?)")


class Stream(Struct, omit_defaults=True):
    """How a service streams."""

    event: str | None = None  # the one that has the answer's text; by default, any
    text: str | None = None  # a path into its data; by default, the data is the text
    end: str | None = None  # the last event, which must then come: its name, its data or a flag


class StreamedAnswers:
    """Turns one service's streams into answers, and learns whether it marks their end."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._marks_its_end = stream.end is not None
        self._has_answered = False

    def reader(self) -> EventReader:
        # What only looks like the end may still be followed by the sources or the usage.
        return EventReader(lambda event: self._is_named_end(event) or event.text.strip() == DONE)

    def read(self, reader: EventReader) -> tuple[str, float | None]:
        """Return the answer, and the seconds until the first of it came."""
        events = reader.events
        for event in events:
            if event.name == "error" or event.fields.get("error"):
                raise error_within(event.fields.get("error") or event.data)
        has_end = any(map(self._is_end, events))
        if self._marks_its_end and not has_end:
            raise TransientError("the stream broke off: its closing event never came.")
        self._marks_its_end = has_end
        pieces = [(text, each) for each in events if (text := self._text(each)) is not None]
        if not pieces and not (self._has_answered and has_end):
            raise SuspectError(self._nothing_in(events))
        self._has_answered = True
        first = next((event.seconds for text, event in pieces if text.strip()), None)
        return "".join(text for text, _ in pieces), first

    def _is_named_end(self, event: Event) -> bool:
        if (end := self._stream.end) is None:
            return False
        return end in (event.name, event.text.strip()) or event.fields.get(end) is True

    def _is_end(self, event: Event) -> bool:
        if self._stream.end is not None:
            return self._is_named_end(event)
        is_marked = event.text.strip() == DONE or event.fields.get("done") is True
        return is_marked or bool(_LAST.fullmatch(event.name or ""))

    def _text(self, event: Event) -> str | None:
        """Return the piece of the answer that an event holds, if it holds one."""
        wanted = self._stream.event
        if event.text.strip() == DONE:
            return None
        if wanted is not None and wanted != (event.name or "message"):
            return None
        # A closing event often has the whole answer again.
        if wanted is None and event.name and self._is_end(event):
            return None
        if self._stream.text is None:
            return _bare_text(event)
        if isinstance(event.data, str) and event.text.lstrip().startswith("{"):
            raise TransientError(f"the stream has an event that is not JSON: {quote(event.text)}.")
        found = follow(event.data, self._stream.text)
        if isinstance(found, dict | list):
            raise SuspectError(f"`stream.text` leads to {quote(found)}, which is not text.")
        return None if found is None else str(found)

    def _nothing_in(self, events: list[Event]) -> str:
        if not events:
            return "the stream was empty."
        names = list(dict.fromkeys(event.name for event in events if event.name))
        named = f" Its events are called {listing(names)}." if names else ""
        if any("choices" in event.fields for event in events):
            cure = 'For chunks like these, set `stream: {text: "choices[0].delta.content"}`.'
            return f"the stream has no text where `stream` says. {cure}"
        return (
            f"the stream has no text where `stream` says.{named} One is "
            f"{quote(events[len(events) // 2].text)}. Set `stream: {{event: NAME, text: PATH}}`."
        )


def _bare_text(event: Event) -> str | None:
    """Return an event's data as text. An object has none, since no path leads into it."""
    if event.fields:
        return None
    return event.data if isinstance(event.data, str) else event.text


def last_at(path: str, events: list[Event]) -> Any:
    """Return the value at a path in the last event that has it."""
    found = (follow(event.data, path) for event in reversed(events))
    return next((each for each in found if each is not None), None)
