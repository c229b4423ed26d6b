"""OpenAI's chat completions, which most servers speak."""

from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct, field

from seatrial.errors import TrialError
from seatrial.model.tools import ToolCall, as_json
from seatrial.model.trial import Reply, Request
from seatrial.targets.endpoint import BadRequestError, error_within
from seatrial.targets.wire.base import Body, Wire, explained, parsed, renamed, with_images

_CUT_SHORT = {"length": "token limit", "content_filter": "content filter"}


class _Token(Struct, gc=False):
    """A generated token and its log-probability."""

    token: str
    logprob: float | None = None


class _Logprobs(Struct):
    """The tokens of a choice, if log-probabilities were asked for."""

    content: list[_Token] | None = None


class _Message(Struct):
    """What the model wrote: text, a refusal, reasoning or tool calls."""

    content: str | list[dict[str, Any]] | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[dict[str, Any]] | None = None


class _Choice(Struct):
    """One completion, and why it ended."""

    message: _Message = field(default_factory=_Message)
    finish_reason: str | None = None
    logprobs: _Logprobs | None = None
    error: Any = None


class _Cached(Struct):
    """The prompt's tokens that were read from the server's cache, or written to it."""

    cached_tokens: int | None = None
    cache_write_tokens: int | None = None


class _Usage(Struct):
    """The tokens that a call took and, from some servers, its cost."""

    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    prompt_tokens_details: _Cached | None = None
    cost: float | None = None


class _Completion(Struct):
    """The body of a response, as far as it is read."""

    choices: list[_Choice] | None = None
    model: str | None = None
    usage: _Usage | None = None
    error: Any = None


_DECODER = msgspec.json.Decoder(_Completion)


class ChatCompletions(Wire):
    """The chat completions format.

    It asks for log-probabilities where there are choices, and gives way where a server objects.
    """

    path = "/chat/completions"
    may_echo = True
    optional = ("logprobs",)

    def __init__(self, model: str) -> None:
        super().__init__(model)
        self._gives_logprobs = True
        self._takes_max_tokens = True

    def body(self, request: Request) -> Body:
        body = request.params | {"model": self.model, "messages": with_images(request, _image)}
        if request.tools:
            body["tools"] = [{"type": "function", "function": tool} for tool in request.tools]
        if request.has_choices and self._gives_logprobs and "logprobs" not in body:
            body["logprobs"] = True
        if not self._takes_max_tokens:
            body = renamed(body, "max_tokens", "max_completion_tokens")
        return body

    def parse(self, content: bytes, request: Request) -> Reply:
        return _reply(content)

    def amended(self, body: Body, request: Request, error: BadRequestError) -> Body | None:
        said = str(error)
        if "max_tokens" in body and "max_completion_tokens" in said and "support" in said:
            self._takes_max_tokens = False
            self.adaptations.add("max_tokens is sent as max_completion_tokens")
            return renamed(body, "max_tokens", "max_completion_tokens")
        # Not every server says what it objects to, so this is tried unless the fault is clear.
        is_ours = "logprobs" in body and "logprobs" not in request.params
        if is_ours and explained(error, body) is error:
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

    def parse(self, content: bytes, request: Request) -> Reply:
        reply = super().parse(content, request)
        # A prompt that overflows is cut to half of a window of 4,096 tokens or more.
        length = sum(len(message["content"] or "") for message in request.messages)
        if length > 8000 and length > 7 * (reply.input_tokens or length):
            raise TrialError(
                f"Ollama read only {reply.input_tokens:,} tokens of a prompt of {length:,} "
                "characters. Start it with a larger OLLAMA_CONTEXT_LENGTH."
            )
        return reply


def _image(kind: str, data: str) -> object:
    return {"type": "image_url", "image_url": {"url": f"data:{kind};base64,{data}"}}


def _tool_call(written: dict[str, Any]) -> ToolCall:
    """Read one tool call. Arguments that are not JSON are kept as text."""
    function = written.get("function") or {}
    arguments = function.get("arguments") or "{}"
    with suppress(msgspec.DecodeError, RecursionError, TypeError):
        arguments = msgspec.json.decode(arguments)
    return ToolCall(str(function.get("name")), arguments, str(written.get("id", "")))


def _reply(content: bytes) -> Reply:
    """Read a response's first choice as a Reply, or raise the error that it holds."""
    completion = parsed(_DECODER, content)
    choice = completion.choices[0] if completion.choices else None
    if choice is None or completion.error or choice.error or choice.finish_reason == "error":
        raise error_within(completion.error or (choice and choice.error) or "no completion")
    message = choice.message
    usage = completion.usage or _Usage()
    text = message.content or message.refusal or ""
    if isinstance(text, list):
        text = "".join(str(part.get("text", "")) for part in text if part.get("type") == "text")
    if message.reasoning_content:
        text = f"<think>{message.reasoning_content}</think>{text}"
    tokens = choice.logprobs.content if choice.logprobs else None
    cached = usage.prompt_tokens_details or _Cached()
    output_tokens = usage.completion_tokens
    if output_tokens is not None:
        # Gemini may leave a model's thoughts out of completion_tokens, though it bills for them.
        output_tokens = max(output_tokens, (usage.total_tokens or 0) - (usage.prompt_tokens or 0))
    return Reply(
        text,
        tool_calls=[_tool_call(each) for each in message.tool_calls or ()] or None,
        # Whole, because Gemini signs its calls and wants the signatures back.
        echo=message.tool_calls
        and {"role": "assistant", "content": message.content, "tool_calls": message.tool_calls},
        logprobs=[(each.token, each.logprob or 0.0) for each in tokens] if tokens else None,
        input_tokens=usage.prompt_tokens,
        output_tokens=output_tokens,
        cache_read_tokens=cached.cached_tokens or 0,
        cache_write_tokens=cached.cache_write_tokens or 0,
        cost=usage.cost,
        model=completion.model,
        cut_short="refusal" if message.refusal else _CUT_SHORT.get(choice.finish_reason or ""),
    )
