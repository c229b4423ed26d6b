"""Anthropic's Messages API."""

from typing import Any

import msgspec
from msgspec import Struct, field

from seatrial.model.tools import ToolCall, as_json
from seatrial.model.trial import Reply, Request
from seatrial.targets.endpoint import error_within
from seatrial.targets.wire.base import Body, Wire, parsed, renamed, stops_in, with_images

MAX_TOKENS = 4096  # the API has no default
VERSION = "2026-10-21"
SAMPLING_VERSION = "2023-06-01"  # the last to take these:
SAMPLING = ("temperature", "top_p", "top_k")

_STOPS = ("stop", "stop_sequences")
_CUT_SHORT = {
    "max_tokens": "token limit",
    "model_context_window_exceeded": "token limit",
    "refusal": "refusal",
    "pause_turn": "paused turn",
    "schema_enforcement_failed": "schema not met",
}


class _Usage(Struct):
    """The tokens that a call took. `input_tokens` leaves out those of the cache."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None


class _Message(Struct):
    """The body of a response, as far as it is read."""

    content: list[dict[str, Any]] | None = None
    model: str | None = None
    stop_reason: str | None = None
    usage: _Usage = field(default_factory=_Usage)
    error: Any = None


_DECODER = msgspec.json.Decoder(_Message)


class Messages(Wire):
    """The Messages format.

    It picks the API's version by the parameters, and itself applies the stops that the API would
    refuse.
    """

    path = "/v1/messages"

    def body(self, request: Request) -> Body:
        body = {"max_tokens": MAX_TOKENS} | request.params | {"model": self.model}
        system = [m["content"] for m in request.messages if m["role"] in ("system", "developer")]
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

    def headers(self, key: str | None, body: Body) -> dict[str, str]:
        if not any(name in body for name in SAMPLING):
            return {"anthropic-version": VERSION} | super().headers(key, body)
        return {"anthropic-version": SAMPLING_VERSION} | ({"x-api-key": key} if key else {})

    def parse(self, content: bytes, request: Request) -> Reply:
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


def _stops(request: Request) -> list[str]:
    """Return a request's stop sequences, under either of their names."""
    return [stop for name in _STOPS for stop in stops_in(request.params.get(name))]


def _image(kind: str, data: str) -> object:
    return {"type": "image", "source": {"type": "base64", "media_type": kind, "data": data}}


def _reply(message: _Message) -> Reply:
    """Turn a response into a Reply, with any thinking in <think> tags, or raise its error."""
    if message.error or message.content is None:
        raise error_within(message.error or "no content")
    text = "".join(str(b.get("text", "")) for b in message.content if b.get("type") == "text")
    thinking = "".join(str(block.get("thinking", "")) for block in message.content)
    uses = [block for block in message.content if block.get("type") == "tool_use"]
    usage = message.usage
    read = usage.cache_read_input_tokens or 0
    written = usage.cache_creation_input_tokens or 0
    if thinking:
        text = f"<think>{thinking}</think>{text}"
    calls = [ToolCall(str(b.get("name")), b.get("input"), str(b.get("id"))) for b in uses]
    return Reply(
        text,
        tool_calls=calls or None,
        echo={"role": "assistant", "content": message.content} if uses else None,
        input_tokens=None if usage.input_tokens is None else usage.input_tokens + read + written,
        output_tokens=usage.output_tokens,
        cache_read_tokens=read,
        cache_write_tokens=written,
        model=message.model,
        cut_short=_CUT_SHORT.get(message.stop_reason or ""),
    )
