"""Anthropic's Messages API."""

from typing import Any

import msgspec
from msgspec import Struct, field

from seatrial.model.tools import ToolCall, as_json
from seatrial.model.trial import Reply, Request
from seatrial.targets.base import TargetContext
from seatrial.targets.endpoint import BadRequestError, error_within
from seatrial.targets.served import (
    ChatOptions,
    ChatTarget,
    explained,
    parsed,
    renamed,
    stops_in,
    with_images,
)

USUAL_URL = "https://api.anthropic.com"
MAX_TOKENS = 4096  # the API has no default
VERSION = "2026-10-21"
SAMPLING_VERSION = "2023-06-01"  # the last to take these:
SAMPLING = ("temperature", "top_p", "top_k")

_CUT_SHORT = {
    "max_tokens": "token limit",
    "model_context_window_exceeded": "token limit",
    "refusal": "refusal",
    "pause_turn": "paused turn",
    "schema_enforcement_failed": "schema not met",
}


class _Usage(Struct):
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None


class _Message(Struct):
    content: list[dict[str, Any]] | None = None
    model: str | None = None
    stop_reason: str | None = None
    usage: _Usage = field(default_factory=_Usage)
    error: Any = None


_DECODER = msgspec.json.Decoder(_Message)


class AnthropicTarget(ChatTarget):
    def __init__(
        self, name: str, subject: str, options: ChatOptions, context: TargetContext
    ) -> None:
        super().__init__(name, subject, options, context)
        base_url = options.base_url or self.environment.get("ANTHROPIC_BASE_URL") or USUAL_URL
        self._key = self.find_key("ANTHROPIC_API_KEY", required=base_url == USUAL_URL)
        self.connect(base_url.rstrip("/").removesuffix("/v1"), "/v1/messages")

    async def complete(self, request: Request) -> Reply:
        body = {"max_tokens": MAX_TOKENS} | request.params | {"model": self.model}
        system = [m["content"] for m in request.messages if m["role"] in ("system", "developer")]
        body["messages"] = [
            m for m in with_images(request, _image) if m["role"] in ("user", "assistant")
        ]
        if system:
            body["system"] = "\n\n".join(system)
        if request.tools:
            body["tools"] = [renamed(tool, "parameters", "input_schema") for tool in request.tools]
        stops = [*stops_in(body.pop("stop", None)), *stops_in(body.pop("stop_sequences", None))]
        if sent := [stop for stop in stops if stop.strip()]:
            body["stop_sequences"] = sent
        try:
            content = await self.endpoint.post(body, self._headers(body))
        except BadRequestError as error:
            raise explained(error, body) from None
        # The API refuses a stop that is only white space, so those are applied here.
        return _reply(parsed(_DECODER, content), [stop for stop in stops if not stop.strip()])

    def with_results(self, reply: Reply, calls: list[ToolCall]) -> list[Any]:
        results = [
            {"type": "tool_result", "tool_use_id": call.id, "content": as_json(call.result)}
            | {"is_error": call.outcome != "done"}
            for call in calls
        ]
        return [reply.echo, {"role": "user", "content": results}]

    def _headers(self, body: dict[str, Any]) -> dict[str, str]:
        if any(name in body for name in SAMPLING):
            version, auth = SAMPLING_VERSION, {"x-api-key": f"{self._key}"}
        else:
            version, auth = VERSION, {"Authorization": f"Bearer {self._key}"}
        return {"anthropic-version": version} | (auth if self._key else {})


def _image(kind: str, data: str) -> object:
    return {"type": "image", "source": {"type": "base64", "media_type": kind, "data": data}}


def _reply(message: _Message, local_stops: list[str]) -> Reply:
    if message.error or message.content is None:
        raise error_within(message.error or "no content")
    whole = text = "".join(
        str(b.get("text", "")) for b in message.content if b.get("type") == "text"
    )
    for stop in local_stops:
        text = text.lstrip().partition(stop)[0]
    thinking = "".join(str(block.get("thinking", "")) for block in message.content)
    uses = [block for block in message.content if block.get("type") == "tool_use"]
    usage = message.usage
    read, written = usage.cache_read_input_tokens or 0, usage.cache_creation_input_tokens or 0
    return Reply(
        f"<think>{thinking}</think>{text}" if thinking else text,
        tool_calls=[ToolCall(str(b.get("name")), b.get("input"), str(b.get("id"))) for b in uses]
        or None,
        echo={"role": "assistant", "content": message.content} if uses else None,
        input_tokens=None if usage.input_tokens is None else usage.input_tokens + read + written,
        output_tokens=usage.output_tokens,
        cache_read_tokens=read,
        cache_write_tokens=written,
        model=message.model,
        cut_short=_CUT_SHORT.get(message.stop_reason or "")
        if text.strip() == whole.strip()
        else None,
    )
