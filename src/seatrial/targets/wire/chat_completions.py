"""Any server that speaks OpenAI's chat completions."""

from contextlib import suppress
from functools import partial
from typing import Any

import msgspec
from msgspec import Struct, field

from seatrial.model.tools import ToolCall, as_json
from seatrial.model.trial import Reply, Request
from seatrial.targets.base import TargetContext
from seatrial.targets.endpoint import BadRequestError, FilteredError, error_within
from seatrial.targets.scoring import Ranker
from seatrial.targets.served import ChatOptions, ChatTarget, explained, parsed, renamed, with_images
from seatrial.targets.wire.prompt_logprobs import echoed

_CUT_SHORT = {"length": "token limit", "content_filter": "content filter"}


class _Token(Struct, gc=False):
    token: str
    logprob: float | None = None


class _Logprobs(Struct):
    content: list[_Token] | None = None


class _Message(Struct):
    content: str | list[dict[str, Any]] | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[dict[str, Any]] | None = None


class _Choice(Struct):
    message: _Message = field(default_factory=_Message)
    finish_reason: str | None = None
    logprobs: _Logprobs | None = None
    error: Any = None


class _Cached(Struct):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None


class _Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    prompt_tokens_details: _Cached | None = None
    cost: float | None = None


class _Completion(Struct):
    choices: list[_Choice] | None = None
    model: str | None = None
    usage: _Usage | None = None
    error: Any = None


_DECODER = msgspec.json.Decoder(_Completion)


class OpenAITarget(ChatTarget):
    usual_url = "https://api.openai.com/v1"
    path = "/chat/completions"
    url_variable = "OPENAI_BASE_URL"
    key_variable = "OPENAI_API_KEY"

    def __init__(
        self, name: str, subject: str, options: ChatOptions, context: TargetContext
    ) -> None:
        super().__init__(name, subject, options, context)
        base_url = options.base_url or self.environment.get(self.url_variable) or self.usual_url
        is_hosted = base_url == self.usual_url and base_url.startswith("https")
        key = self.find_key(self.key_variable, required=is_hosted)
        self.connect(self.api_url(base_url), self.path)
        self._auth = self.authorise(key) if key and "@" not in base_url else {}
        self._gives_logprobs = self._takes_max_tokens = True
        self.can_score = self.is_model and not is_hosted  # if it echoes, which only a call can tell
        self._completions = self.endpoint_at("/completions")
        self._rank = Ranker(partial(echoed, self._completions, self._auth, self.model))

    def api_url(self, base_url: str) -> str:
        return base_url

    def authorise(self, key: str) -> dict[str, str]:
        return {"Authorization": f"Bearer {key}"}

    async def complete(self, request: Request) -> Reply:
        if request.scoring:
            return await self._rank(request)
        body = request.params | {"model": self.model, "messages": with_images(request, _image)}
        if request.tools:
            body["tools"] = [{"type": "function", "function": tool} for tool in request.tools]
        if not request.has_choices or not self._gives_logprobs or "logprobs" in body:
            return await self._complete(body)
        try:
            return await self._complete(body | {"logprobs": True})
        except BadRequestError:
            reply = await self._complete(body)  # not every server says what it objects to
        self._gives_logprobs = False
        self.adaptations.add("the server refuses log-probabilities")
        return reply

    def with_results(self, reply: Reply, calls: list[ToolCall]) -> list[Any]:
        results = (
            {"role": "tool", "tool_call_id": c.id, "content": as_json(c.result)} for c in calls
        )
        return [reply.echo, *results]

    async def close(self) -> None:
        await self._completions.close()
        await super().close()

    async def _complete(self, body: dict[str, Any]) -> Reply:
        if not self._takes_max_tokens:
            body = renamed(body, "max_tokens", "max_completion_tokens")
        try:
            return _reply(await self.endpoint.post(body, self._auth))
        except FilteredError:
            return Reply("", cut_short="content filter", input_tokens=0, output_tokens=0)
        except BadRequestError as error:
            said = str(error)
            if (
                "max_tokens" not in body
                or "max_completion_tokens" not in said
                or "support" not in said
            ):
                raise explained(error, body) from None
        self._takes_max_tokens = False
        self.adaptations.add("max_tokens is sent as max_completion_tokens")
        return await self._complete(body)


def _image(kind: str, data: str) -> object:
    return {"type": "image_url", "image_url": {"url": f"data:{kind};base64,{data}"}}


def _tool_call(written: dict[str, Any]) -> ToolCall:
    function = written.get("function") or {}
    arguments = function.get("arguments") or "{}"
    with suppress(msgspec.DecodeError, RecursionError, TypeError):
        arguments = msgspec.json.decode(arguments)
    return ToolCall(str(function.get("name")), arguments, str(written.get("id", "")))


def _reply(content: bytes) -> Reply:
    completion = parsed(_DECODER, content)
    choice = completion.choices[0] if completion.choices else None
    if choice is None or completion.error or choice.error or choice.finish_reason == "error":
        raise error_within(completion.error or (choice and choice.error) or "no completion")
    message, usage = choice.message, completion.usage or _Usage()
    text = message.content or message.refusal or ""
    if isinstance(text, list):
        text = "".join(str(part.get("text", "")) for part in text if part.get("type") == "text")
    if message.reasoning_content:
        text = f"<think>{message.reasoning_content}</think>{text}"
    tokens = choice.logprobs.content if choice.logprobs else None
    cached = usage.prompt_tokens_details or _Cached()
    # Gemini may leave a model's thoughts out of completion_tokens, though it bills for them.
    unlisted = (usage.total_tokens or 0) - (usage.prompt_tokens or 0)
    return Reply(
        text,
        tool_calls=[_tool_call(each) for each in message.tool_calls or ()] or None,
        # Whole, because Gemini signs its calls and wants the signatures back.
        echo=message.tool_calls
        and {"role": "assistant", "content": message.content, "tool_calls": message.tool_calls},
        logprobs=[(each.token, each.logprob or 0.0) for each in tokens] if tokens else None,
        input_tokens=usage.prompt_tokens,
        output_tokens=None
        if usage.completion_tokens is None
        else max(usage.completion_tokens, unlisted),
        cache_read_tokens=cached.cached_tokens or 0,
        cache_write_tokens=cached.cache_write_tokens or 0,
        cost=usage.cost,
        model=completion.model,
        cut_short="refusal" if message.refusal else _CUT_SHORT.get(choice.finish_reason or ""),
    )
