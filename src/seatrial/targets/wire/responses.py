"""OpenAI's Responses API, without storage on the server."""

from typing import Any

import msgspec
from msgspec import Struct

from seatrial.errors import TransientError
from seatrial.model.tools import ToolCall, as_json
from seatrial.model.trial import TOKEN_LIMIT, Reply, Request
from seatrial.targets.failures import BadRequestError, error_within
from seatrial.targets.streams import Event
from seatrial.targets.wire.base import (
    Body,
    Wire,
    ending_for,
    figure,
    names_logprobs,
    parsed,
    stops_in,
    tier_of,
    token_logprobs,
    tool_call,
    with_images,
    with_reasoning,
)

LEAST_TOKENS = 16

_LOGPROBS = "message.output_text.logprobs"
_REASONING = "reasoning.encrypted_content"
_ABSENT = ("seed", "n", "frequency_penalty", "presence_penalty", "logit_bias")
_NESTED = {"reasoning_effort": ("reasoning", "effort"), "verbosity": ("text", "verbosity")}
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed", "error")


class _Item(Struct):
    """One item of the output: reasoning, a message or a call."""

    type: str = ""
    phase: str | None = None
    content: list[dict[str, Any]] | None = None
    summary: list[dict[str, Any]] | None = None
    name: str | None = None
    arguments: Any = None
    call_id: str | None = None


class _Response(Struct):
    """The body of a response, as far as it is read."""

    status: str | None = None
    output: list[_Item] | None = None
    incomplete_details: dict[str, Any] | None = None
    model: str | None = None
    service_tier: Any = None
    usage: Any = None
    error: Any = None


_DECODER = msgspec.json.Decoder(_Response)


class Responses(Wire):
    """The Responses format. It takes `params` under chat's names too, so that suites carry over."""

    path = "/responses"
    optional = ("logprobs",)
    _gives_logprobs = True

    def body(self, request: Request) -> Body:
        body: Body = {"store": False} | self._translated(request.params)
        # OpenAI takes a message without its type, and llama-server does not.
        items = [{"type": "message"} | each for each in with_images(request, _image, "input_text")]
        body |= {"model": self.model, "input": items}
        include = list(body.pop("include", ()))
        if request.tools:
            # Left out, `strict` would make every optional argument a required one.
            body["tools"] = [{"type": "function", "strict": False} | t for t in request.tools]
            include.append(_REASONING)
        if body.pop("logprobs", request.has_choices and self._gives_logprobs):
            include.append(_LOGPROBS)
        return body | {"include": list(dict.fromkeys(include))} if include else body

    def _translated(self, params: dict[str, Any]) -> Body:
        body: Body = {}
        for name, value in params.items():
            if name in _ABSENT:
                self.adaptations.add(f"the Responses API has no `{name}`, so it is left out")
            elif name in ("max_tokens", "max_completion_tokens"):
                body["max_output_tokens"] = self._limit(value)
            elif name in _NESTED:
                outer, inner = _NESTED[name]
                body[outer] = body.get(outer, {}) | {inner: value}
            elif name == "response_format":
                body["text"] = body.get("text", {}) | {"format": _flat(value, "json_schema")}
            elif name in ("reasoning", "text") and isinstance(value, dict):
                body[name] = body.get(name, {}) | value
            elif name == "tools" and isinstance(value, list):
                body[name] = [_flat(tool, "function") for tool in value]
            elif name != "stop":  # which `parse` applies
                body[name] = _flat(value, "function") if name == "tool_choice" else value
        return body

    def _limit(self, given: Any) -> Any:
        if isinstance(given, int) and given < LEAST_TOKENS:
            self.adaptations.add(f"the token limit is raised to {LEAST_TOKENS}, the API's least")
            return LEAST_TOKENS
        return given

    def parse(self, content: str, request: Request) -> Reply:
        reply = _reply(parsed(_DECODER, content))
        if reply.tool_calls:  # the server wants every item back as it was, reasoning included
            reply.echo = msgspec.json.decode(content)["output"]
        limit = self._translated(request.params).get("max_output_tokens")
        if isinstance(limit, int) and (reply.output_tokens or 0) >= limit:
            reply.cut_short = reply.cut_short or TOKEN_LIMIT  # llama-server calls that completed
        reply.stop_at(stops_in(request.params.get("stop")))
        return reply

    def closes(self, event: Event) -> bool:
        return event.name in _LAST_EVENTS or bool(event.fields.get("error"))

    def has_tokens(self, event: Event) -> bool:
        return str(event.name).endswith(".delta") and bool(event.fields.get("delta"))

    def gathered(self, events: list[Event]) -> Any:
        last = events[-1].fields
        if "response" not in last:
            return {"error": last.get("error") or last}
        items = [e.fields["item"] for e in events if e.name == "response.output_item.done"]
        return last["response"] | {"output": items or last["response"].get("output") or []}

    def amended(self, body: Body, request: Request, error: BadRequestError) -> Body | None:
        include = body.get("include", [])
        said = str(error)
        is_ours = _LOGPROBS in include and "logprobs" not in request.params
        if is_ours and (names_logprobs(said) or "include" in said):
            return body | {"include": [each for each in include if each != _LOGPROBS]}
        if _REASONING in include and ("ncrypted" in said or "include" in said):
            return body | {"include": [each for each in include if each != _REASONING]}
        return None

    def learn(self, refused: Body, accepted: Body) -> None:
        if _LOGPROBS in refused.get("include", ()) and _LOGPROBS not in accepted["include"]:
            self._gives_logprobs = False
            self.adaptations.add("the server refuses log-probabilities")

    def with_results(self, reply: Reply, calls: list[ToolCall]) -> list[Any]:
        results = (
            {"type": "function_call_output", "call_id": call.id, "output": as_json(call.result)}
            for call in calls
        )
        return [*reply.echo, *results]


def _flat(value: Any, inner: str) -> Any:
    """Return what chat nests under a key of its own with its fields one level up."""
    if not (isinstance(value, dict) and isinstance(value.get(inner), dict)):
        return value
    return {key: each for key, each in value.items() if key != inner} | value[inner]


def _image(kind: str, data: str) -> object:
    return {"type": "input_image", "image_url": f"data:{kind};base64,{data}", "detail": "auto"}


def _reply(response: _Response) -> Reply:
    """Turn a response into a Reply, or raise its error. HTTP 200 alone proves nothing."""
    if response.error or response.output is None:
        raise error_within(response.error or "no output")
    if response.status not in (None, "completed", "incomplete"):
        raise TransientError(f"the server ended the reply as {response.status}.")
    messages = [item for item in response.output if item.type == "message"]
    final = [item for item in messages if item.phase != "commentary"] or messages
    parts = [part for item in final for part in item.content or ()]
    calls = [item for item in response.output if item.type == "function_call"]
    thoughts = [item for item in response.output if item.type == "reasoning"]
    thoughts += [item for item in messages if item not in final]
    reasoning = (p.get("text") for item in thoughts for p in item.content or item.summary or ())
    text = "".join(str(part.get("text") or part.get("refusal") or "") for part in parts)
    usage = response.usage
    return Reply(
        with_reasoning(text, "\n".join(map(str, filter(None, reasoning)))),
        tool_calls=[tool_call(each.name, each.arguments, each.call_id) for each in calls] or None,
        logprobs=[each for part in parts for each in token_logprobs(part.get("logprobs"))] or None,
        input_tokens=figure(usage, "input_tokens"),
        output_tokens=figure(usage, "output_tokens"),
        cache_read_tokens=figure(usage, "input_tokens_details", "cached_tokens") or 0,
        cache_write_tokens=figure(usage, "input_tokens_details", "cache_write_tokens") or 0,
        cost=figure(usage, "cost"),
        model=response.model,
        tier=tier_of(response.service_tier),
        cut_short="refusal" if any(part.get("refusal") for part in parts) else _ending(response),
    )


def _ending(response: _Response) -> str | None:
    if response.status != "incomplete":
        return None
    return ending_for((response.incomplete_details or {}).get("reason")) or "incomplete"
