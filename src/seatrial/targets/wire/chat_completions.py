"""OpenAI's chat completions, which most servers speak."""

import math
from typing import Any

import msgspec
from msgspec import Struct

from seatrial.errors import TrialError
from seatrial.model.tools import ToolCall, as_json
from seatrial.model.trial import Reply, Request
from seatrial.targets.failures import BadRequestError, error_within
from seatrial.targets.streams import DONE, Event
from seatrial.targets.wire.base import (
    Body,
    Wire,
    ending_for,
    explained,
    figure,
    parsed,
    renamed,
    text_in,
    tier_of,
    token_logprobs,
    tool_call,
    with_images,
    with_reasoning,
)
from seatrial.targets.wire.chunks import completion_from, first_choice

# What a server wants back with a tool's result, if it sent them.
_REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details", "extra_content")


class _Message(Struct):
    """What the model wrote: text, a refusal, reasoning or tool calls."""

    content: str | list[dict[str, Any]] | None = None
    refusal: str | None = None
    tool_calls: list[dict[str, Any]] | None = None
    reasoning_content: Any = None
    reasoning: Any = None
    reasoning_details: Any = None
    extra_content: Any = None


class _Choice(Struct):
    """One completion, and why it ended."""

    message: _Message | None = None
    finish_reason: str | None = None
    logprobs: Any = None
    error: Any = None


class _Completion(Struct):
    """The body of a response, as far as it is read. What is optional may have any shape."""

    choices: list[_Choice] | None = None
    model: Any = None
    service_tier: Any = None
    usage: Any = None
    error: Any = None


_DECODER = msgspec.json.Decoder(_Completion)


class ChatCompletions(Wire):
    """The chat completions format.

    It asks for log-probabilities where there are choices, and gives way where a server objects.
    """

    path = "/chat/completions"
    may_echo = True
    optional = ("logprobs", "v1/responses", "Responses API")

    def __init__(self, model: str, base_url: str) -> None:
        super().__init__(model, base_url)
        self._gives_logprobs = True
        self._takes_max_tokens = True
        self._streams_usage = True

    def body(self, request: Request) -> Body:
        body = request.params | {"model": self.model, "messages": with_images(request, _image)}
        if request.tools:
            body["tools"] = [{"type": "function", "function": tool} for tool in request.tools]
        if request.has_choices and self._gives_logprobs and "logprobs" not in body:
            body["logprobs"] = True
        if not self._takes_max_tokens:
            body = renamed(body, "max_tokens", "max_completion_tokens")
        return body

    def parse(self, content: str, request: Request) -> Reply:
        return _reply(content)

    def streamed(self, body: Body) -> Body:
        usage = {"stream_options": {"include_usage": True}} if self._streams_usage else {}
        return usage | super().streamed(body)

    def closes(self, event: Event) -> bool:
        return event.text.strip() == DONE or bool(event.fields.get("error"))

    def is_whole(self, events: list[Event]) -> bool:
        # Not every server sends [DONE].
        reasons = (first_choice(event.fields).get("finish_reason") for event in events)
        return super().is_whole(events) or any(reasons)

    def has_tokens(self, event: Event) -> bool:
        delta = first_choice(event.fields).get("delta") or {}
        return any(value for key, value in delta.items() if key != "role")

    def gathered(self, events: list[Event]) -> Any:
        return completion_from(
            [event.data for event in events if event.text.strip() not in (DONE, "")]
        )

    def amended(self, body: Body, request: Request, error: BadRequestError) -> Body | None:
        said = str(error)
        if "stream_options" in body.keys() - request.params and "stream_options" in said:
            self._streams_usage = False
            self.adaptations.add("the server refuses to count a stream's tokens")
            return {key: value for key, value in body.items() if key != "stream_options"}
        if "max_tokens" in body and "max_completion_tokens" in said and "support" in said:
            self._takes_max_tokens = False
            self.adaptations.add("max_tokens is sent as max_completion_tokens")
            return renamed(body, "max_tokens", "max_completion_tokens")
        # Not every server says what it objects to, so this is tried unless the fault is clear.
        is_ours = "logprobs" in body and "logprobs" not in request.params
        if is_ours and explained(error, body, request) is error:
            return {key: value for key, value in body.items() if key != "logprobs"}
        return None

    def learn(self, refused: Body, accepted: Body) -> None:
        if "logprobs" in refused and "logprobs" not in accepted:
            self._gives_logprobs = False
            self.adaptations.add("the server refuses log-probabilities")

    def with_results(self, reply: Reply, calls: list[ToolCall]) -> list[Any]:
        results = (
            {"role": "tool", "tool_call_id": c.id, "content": as_json(c.result)} for c in calls
        )
        return [reply.echo, *results]


class OllamaChat(ChatCompletions):
    """Ollama's dialect, which ignores one parameter, and cuts a long prompt in silence."""

    def body(self, request: Request) -> Body:
        params = renamed(request.params, "max_completion_tokens", "max_tokens")
        return super().body(msgspec.structs.replace(request, params=params))

    def parse(self, content: str, request: Request) -> Reply:
        reply = super().parse(content, request)
        length = sum(len(as_json(message["content"] or "")) for message in request.messages)
        if reply.input_tokens and _was_cut(length, reply.input_tokens):
            raise TrialError(
                f"Ollama read only {reply.input_tokens:,} tokens of a prompt of {length:,} "
                "characters. Start it with a larger OLLAMA_CONTEXT_LENGTH."
            )
        return reply


class VertexChat(ChatCompletions):
    """Vertex's dialect, in which a model goes by its publisher, who is by default Google."""

    may_echo = False

    def __init__(self, model: str, base_url: str) -> None:
        super().__init__(model if "/" in model else f"google/{model}", base_url)


def _was_cut(characters: int, tokens: int) -> bool:
    """Whether Ollama's count is far too low, or is that of a full window or of half of one."""
    window = 2 ** round(math.log2(max(tokens, 2048)))
    is_full = tokens in (window - 1, window) and characters > tokens
    is_nearly_full = abs(tokens - window) <= 16 and characters > 5 * tokens
    return is_full or is_nearly_full or characters > max(8000, 7 * tokens)


def _image(kind: str, data: str) -> object:
    return {"type": "image_url", "image_url": {"url": f"data:{kind};base64,{data}"}}


def _reply(content: str) -> Reply:
    """Read a response's first choice as a Reply, or raise the error that it holds."""
    completion = parsed(_DECODER, content)
    choice = completion.choices[0] if completion.choices else None
    if choice is None or completion.error or choice.error or choice.finish_reason == "error":
        raise error_within(completion.error or (choice and choice.error) or "no completion")
    message = choice.message or _Message()
    usage = completion.usage
    input_tokens = figure(usage, "prompt_tokens")
    if (output_tokens := figure(usage, "completion_tokens")) is not None and output_tokens >= 0:
        # Gemini may leave a model's thoughts out of completion_tokens, though it bills for them.
        total = figure(usage, "total_tokens") or 0
        output_tokens = max(output_tokens, total - (input_tokens or 0))
    tokens = choice.logprobs.get("content") if isinstance(choice.logprobs, dict) else None
    return Reply(
        _output(message),
        tool_calls=[_tool_call(each) for each in message.tool_calls or ()] or None,
        echo=_echo(message) if message.tool_calls else None,
        logprobs=token_logprobs(tokens) or None,
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        cache_read_tokens=figure(usage, "prompt_tokens_details", "cached_tokens") or 0,
        cache_write_tokens=figure(usage, "prompt_tokens_details", "cache_write_tokens") or 0,
        cost=figure(usage, "cost", "total_cost") or figure(usage, "cost"),
        model=completion.model if isinstance(completion.model, str) else None,
        cut_short="refusal" if message.refusal else ending_for(choice.finish_reason),
        tier=tier_of(completion.service_tier),
    )


def _output(message: _Message) -> str:
    text = text_in(message.content or message.refusal)
    reasoning = message.reasoning_content or message.reasoning
    return with_reasoning(text, reasoning if isinstance(reasoning, str) else "")


def _tool_call(written: dict[str, Any]) -> ToolCall:
    function = written.get("function") or {}
    return tool_call(function.get("name"), function.get("arguments"), written.get("id"))


def _echo(message: _Message) -> dict[str, Any]:
    """Return the message to send back. The calls go whole, because Gemini signs them."""
    reasoning = {name: getattr(message, name) for name in _REASONING_FIELDS}
    echo = {"role": "assistant", "content": message.content, "tool_calls": message.tool_calls}
    return echo | {name: value for name, value in reasoning.items() if value is not None}
