"""One HTTP call from an application to a model, which is answered from the recording or read."""

import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import msgspec
from msgspec.structs import replace

from seatrial.errors import TrialError
from seatrial.model.calls import NEEDS_A_KEY
from seatrial.model.tools import as_json
from seatrial.model.trial import MAX_REPLY_BYTES, Reply, Request
from seatrial.recording.tape import MODEL, SYSTEM, TOOLS, Asked, Entry, Tape
from seatrial.settings.recording import concealed_text
from seatrial.targets.failures import failure
from seatrial.targets.providers import obstacle_to_replay
from seatrial.targets.recorder import formats
from seatrial.targets.recorder.formats import CHAT, RESPONSES, Format
from seatrial.targets.streams import EventReader
from seatrial.targets.wire.base import Body, figure

JSON = "application/json"
EVENTS = "text/event-stream"

# The model sees none of these, and some differ from one process to the next.
_UNSEEN = (
    *("stream", "stream_options", "prompt_cache_key", "user", "safety_identifier", "metadata"),
    *("store", "model", "tools", "system", "instructions"),  # the last four are parts of their own
)
_ROUTING_HEADER = re.compile(r"(?i).*(-beta|-model|-deployment|-provider)")
_EVENT_END = re.compile(rb"(?<=\n\n)|(?<=\r\n\r\n)")
_ONLY_USAGE = re.compile(rb'"choices": ?\[\].*"usage": ?\{|"usage": ?\{.*"choices": ?\[\]')


class Answer(NamedTuple):
    """A whole response, to be given to the application in a server's place."""

    status: int
    media_type: str
    content: bytes


REFUSAL = Answer(401, JSON, msgspec.json.encode({"error": {"message": f"seatrial: {NEEDS_A_KEY}"}}))


class Sent(NamedTuple):
    """A request as an application made it."""

    url: str
    headers: Mapping[str, str]
    body: Body
    format: Format

    def asked(self, version: str | None, ignoring: Callable[[str], str] | None, by: str) -> Asked:
        body = self.body
        messages = formats.messages_in(body, self.format)
        rest = {f"setting `{k}`": as_json(v) for k, v in body.items() if v is not None}
        settings = {
            "address": concealed_text(self.url),
            "`version`": version,
            MODEL: as_json(body.get("model") or ""),
            SYSTEM: formats.system_prompt_in(body, messages),
            TOOLS: "\n".join(map(as_json, body.get("tools") or ())),
            "setting `system`": body["system"] if isinstance(body.get("system"), list) else None,
            **{k: rest[k] for k in sorted(rest) if k[9:-1] not in (*_UNSEEN, self.format.messages)},
            **{
                f"header `{name.lower()}`": value
                for name, value in self.headers.items()
                if _ROUTING_HEADER.fullmatch(name)
            },
        }
        asked = Asked(settings, messages, by, obstacle_to_replay(self.url, version), shows=True)
        if ignoring is None:
            return asked
        # A pattern for dates would also hide a move from one dated model to another.
        spared = {name: settings[name] for name in ("address", "`version`", MODEL)}
        asked = asked.edited(ignoring)
        return asked._replace(settings=asked.settings | spared)


class Exchange:
    """Has an `answer` at once if the call is replayed. Otherwise it is fed the server's."""

    def __init__(self, sent: Sent, content: bytes, tape: Tape, entry: Entry | None) -> None:
        self.sent = sent
        self.answer: Answer | None = None
        self.reply: Reply | None = None
        self.is_done = False
        self.has_failed = False  # the server refused it, so there is nothing to count
        self._entry = entry
        self._tape = tape
        self._wire = sent.format.wire("", "") if sent.format.wire else None
        self._started = time.perf_counter()
        self.status = 0
        self._reader: EventReader | None = None
        self._received = bytearray()
        self._held = b""
        body = sent.body
        self._adds_usage = (
            sent.format is CHAT and bool(body.get("stream")) and not formats.asks_for_usage(body)
        )
        if entry and entry.is_replayed:
            self._replay(entry)
        elif self._adds_usage:
            body = body | {"stream_options": {"include_usage": True}}
        elif sent.format is RESPONSES and tape.stored_responses:
            body = formats.without_references(body, tape.stored_responses)
        self.content = content if body is sent.body else msgspec.json.encode(body)  # to send on

    def _replay(self, entry: Entry) -> None:
        body, format, document = self.sent.body, self.sent.format, entry.answer
        self.status = entry.call.status
        self._read(document)
        if self.reply:
            self.reply.is_replayed = True
        if format is RESPONSES and self.reply:
            earlier = {"previous_response_id": body.get("previous_response_id")}
            items = {"input": formats.messages_in(body, format), "output": document["output"]}
            self._tape.stored_responses[str(document.get("id"))] = earlier | items
            repeated = {
                "tools": [],
                "tool_choice": "auto",
                "parallel_tool_calls": True,
                "error": None,
            }
            document = {key: body.get(key, usual) for key, usual in repeated.items()} | document
        if not (body.get("stream") and format.events and self.reply):
            self.answer = Answer(self.status, JSON, msgspec.json.encode(document))
            return
        events = (
            f"event: {each['type']}\n" * (format is not CHAT) + f"data: {as_json(each)}\n\n"
            if isinstance(each, dict) and "type" in each
            else f"data: {as_json(each)}\n\n"
            for each in format.events(document, body)
        )
        self.answer = Answer(200, EVENTS, "".join(events).encode())

    def must_go_as_it_came(self, status: int) -> bool:
        """Whether the server may have refused only what was added, to count a stream's tokens."""
        is_refused = self._adds_usage and status in (400, 403, 422)
        self._adds_usage &= not is_refused
        return is_refused

    def begin(self, status: int, media_type: str) -> None:
        self.status = status
        is_a_stream = self.sent.body.get("stream") and JSON not in media_type
        if self._wire and status == 200 and is_a_stream:
            self._reader = EventReader(self._wire.closes)
            self._reader.begin(EVENTS, self._started)

    def feed(self, chunk: bytes) -> bytes:
        """Read a piece of the response, and return what the application is to get of it."""
        if self._reader is None:
            self._received += chunk[: MAX_REPLY_BYTES - len(self._received)]
            return chunk
        self._reader.feed(chunk)
        if self._reader.is_closed:  # now, since the application may be done once it has this
            self.end()
        if not self._adds_usage:
            return chunk
        *events, self._held = _EVENT_END.split(self._held + chunk)
        return b"".join(each for each in events if not _ONLY_USAGE.search(each))

    def end(self) -> bytes:
        """Take the response as it stands, and return what the application has yet to get."""
        if not self.is_done:
            self.is_done = True
            with suppress(AttributeError, LookupError, TypeError, ValueError, TrialError):
                self._keep(self._document())
            self.has_failed = self.status != 200
        return b"" if self._reader is None or not self._adds_usage else self._held

    @property
    def complaint(self) -> str | None:
        """What the server said, if it refused the call."""
        content = self.answer.content if self.answer else bytes(self._received)
        return str(failure(self.status, content, {})) if self.status >= 400 else None

    def _document(self) -> Any:
        if not (self._reader and self._wire):
            return msgspec.json.decode(self._received)
        if not self._wire.is_whole(self._reader.events):
            raise ValueError("it broke off")
        return self._wire.gathered(self._reader.events)

    def _keep(self, document: Any) -> None:
        format = self.sent.format
        if self.status == 200 and format.kept:
            document = {key: document[key] for key in format.kept if key in document}
        self._read(document)
        if self.reply:
            self.reply.latency = time.perf_counter() - self._started
        has_lost_choices = self._reader and (self.sent.body.get("n") or 1) > 1
        # A refusal of this very request, as by a filter, is part of what the application handles.
        if self._entry and self.status in (200, 400) and not has_lost_choices:
            self._entry.call.status = self.status
            self._entry.answer = document

    def _read(self, document: Any) -> None:
        self.is_done = True
        self.has_failed = self.status != 200
        if self.has_failed:
            return
        if self._wire:
            reply = self._wire.parse(as_json(document), Request.of(""))
        else:
            tokens = figure(document, "usage", "total_tokens") or 0
            reply = Reply("", input_tokens=tokens, output_tokens=0)
        model = reply.model or self.sent.body.get("model")
        host = urlsplit(self.sent.url).hostname
        self.reply = replace(reply, model=model and str(model), host=host, echo=None, logprobs=None)
