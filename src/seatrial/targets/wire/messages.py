"""Anthropic's Messages API."""

import re
from itertools import dropwhile
from typing import Any
from urllib.parse import quote

import msgspec
from msgspec import Struct

from seatrial.model.tools import ToolCall, as_json
from seatrial.model.trial import Reply, Request
from seatrial.targets.failures import BadRequestError, error_within
from seatrial.targets.streams import Event
from seatrial.targets.wire.base import (
    Body,
    Wire,
    ending_for,
    figure,
    parsed,
    renamed,
    stops_in,
    text_in,
    tier_of,
    with_images,
    with_reasoning,
)
from seatrial.targets.wire.chunks import message_from
from seatrial.text.objects import follow

MAX_TOKENS = 16_384  # the API has no default, and counts thinking in it
SMALL_MAX_TOKENS = 4096  # for a model that refuses so many
VERSION = "2026-10-21"
SAMPLING_VERSION = "2023-06-01"  # the last to take these:
SAMPLING = ("temperature", "top_p", "top_k")

_SYSTEM = ("system", "developer")
_STOPS = ("stop", "stop_sequences")


class _Message(Struct):
    """The body of a response, as far as it is read."""

    content: list[dict[str, Any]] | None = None
    model: str | None = None
    stop_reason: str | None = None
    usage: Any = None  # its `input_tokens` leaves out those of the cache
    error: Any = None


_DECODER = msgspec.json.Decoder(_Message)


class Messages(Wire):
    """The Messages format.

    It picks the API's version by the parameters, and itself applies the stops that the API would
    refuse.
    """

    path = "/v1/messages"
    _max_tokens = MAX_TOKENS

    def body(self, request: Request) -> Body:
        budget = figure(request.params, "thinking", "budget_tokens") or 0
        limit = max(self._max_tokens, budget + SMALL_MAX_TOKENS)
        body = {"max_tokens": limit} | request.params | {"model": self.model}
        if _has_a_late_system_message(request):
            self.adaptations.add("a system message within a conversation is moved to its start")
        system = [m["content"] for m in request.messages if m["role"] in _SYSTEM]
        body["messages"] = [
            m for m in with_images(request, _image) if m["role"] in ("user", "assistant")
        ]
        if system:
            body["system"] = "\n\n".join(system)
        if request.tools:
            body["tools"] = [renamed(tool, "parameters", "input_schema") for tool in request.tools]
        body = {key: value for key, value in body.items() if key not in _STOPS}
        if sent := [stop for stop in _stops(request) if stop.strip()]:
            body["stop_sequences"] = sent
        return body

    def headers(self, body: Body) -> dict[str, str]:
        return {"anthropic-version": SAMPLING_VERSION if _samples(body) else VERSION}

    def closes(self, event: Event) -> bool:
        return event.name in ("message_stop", "error")

    def has_tokens(self, event: Event) -> bool:
        delta = event.fields["delta"] if event.name == "content_block_delta" else {}
        return any(value for key, value in delta.items() if key != "type")

    def gathered(self, events: list[Event]) -> Any:
        return message_from([{"type": each.name} | each.data for each in events if each.text])

    def amended(self, body: Body, request: Request, error: BadRequestError) -> Body | None:
        is_ours = "max_tokens" not in request.params and body["max_tokens"] == MAX_TOKENS
        if is_ours and re.search("max_(completion_)?tokens|maximum context", str(error)):
            return body | {"max_tokens": SMALL_MAX_TOKENS}
        return None

    def learn(self, refused: Body, accepted: Body) -> None:
        if accepted["max_tokens"] < refused["max_tokens"]:
            self._max_tokens = SMALL_MAX_TOKENS

    def parse(self, content: str, request: Request) -> Reply:
        reply = _reply(parsed(_DECODER, content))
        # The API refuses a stop that is only white space.
        reply.stop_at([stop for stop in _stops(request) if not stop.strip()])
        return reply

    def with_results(self, reply: Reply, calls: list[ToolCall]) -> list[Any]:
        results = [
            {"type": "tool_result", "tool_use_id": call.id, "content": as_json(call.result)}
            | {"is_error": call.outcome != "done"}
            for call in calls
        ]
        return [reply.echo, {"role": "user", "content": results}]


class BedrockMessages(Messages):
    """Messages on Bedrock, whose runtime host has only the older version."""

    def headers(self, body: Body) -> dict[str, str]:
        if "bedrock-mantle" in self.base_url:
            return super().headers(body)
        return {"anthropic-version": SAMPLING_VERSION}


class VertexMessages(Messages):
    """Messages on Vertex, which takes the model in the address and the version in the body."""

    def __init__(self, model: str, base_url: str) -> None:
        super().__init__(model, base_url)
        name = quote(model.removeprefix("anthropic/"), safe="@")
        self.path = f"/publishers/anthropic/models/{name}:rawPredict"
        self.stream_path = f"/publishers/anthropic/models/{name}:streamRawPredict"

    def body(self, request: Request) -> Body:
        body = super().body(request)
        del body["model"]
        return {"anthropic_version": "vertex-2023-10-16" if _samples(body) else VERSION} | body

    def headers(self, body: Body) -> dict[str, str]:
        return {}


def _samples(body: Body) -> bool:
    return any(name in body for name in SAMPLING)


def _has_a_late_system_message(request: Request) -> bool:
    roles = (message["role"] for message in request.messages)
    return any(role in _SYSTEM for role in dropwhile(_SYSTEM.__contains__, roles))


def _stops(request: Request) -> list[str]:
    """Return a request's stop sequences, under either of their names."""
    return [stop for name in _STOPS for stop in stops_in(request.params.get(name))]


def _image(kind: str, data: str) -> object:
    return {"type": "image", "source": {"type": "base64", "media_type": kind, "data": data}}


def _reply(message: _Message) -> Reply:
    """Turn a response into a Reply, with any thinking in <think> tags, or raise its error."""
    if message.error or message.content is None:
        raise error_within(message.error or "no content")
    text = text_in(message.content)
    thinking = "".join(str(block.get("thinking", "")) for block in message.content)
    uses = [block for block in message.content if block.get("type") == "tool_use"]
    uncached = figure(message.usage, "input_tokens")
    read = figure(message.usage, "cache_read_input_tokens") or 0
    written = figure(message.usage, "cache_creation_input_tokens") or 0
    calls = [ToolCall(str(b.get("name")), b.get("input"), str(b.get("id"))) for b in uses]
    return Reply(
        with_reasoning(text, thinking),
        tool_calls=calls or None,
        echo={"role": "assistant", "content": message.content} if uses else None,
        input_tokens=None if uncached is None else uncached + read + written,
        output_tokens=figure(message.usage, "output_tokens"),
        cache_read_tokens=read,
        cache_write_tokens=written,
        model=message.model,
        cut_short=ending_for(message.stop_reason),
        tier=tier_of(follow(message.usage, "speed"), follow(message.usage, "service_tier")),
        hour_cache_tokens=figure(message.usage, "cache_creation", "ephemeral_1h_input_tokens") or 0,
    )
