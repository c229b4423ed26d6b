"""Any server that speaks OpenAI's chat completions."""

import re
from typing import Any

import msgspec
from msgspec import Struct, field

from seatrial.core.errors import FatalError, InputError, TransientError, TrialError, quote
from seatrial.core.trial import Reply, Request
from seatrial.targets.base import Options, Surroundings, Target
from seatrial.targets.http import Endpoint, RejectedError, failure

OFFICIAL_URL = "https://api.openai.com/v1"

_CUT_SHORT = {"length": "token limit", "content_filter": "content filter"}
_NOT_PARAMS = ("model", "messages", "stream")


class OpenAIOptions(Options, kw_only=True):
    base_url: str | None = None
    api_key_env: str | None = None
    api_key: str | None = None
    headers: dict[str, str] = {}


class _Token(Struct):
    token: str
    logprob: float | None = None


class _Logprobs(Struct):
    content: list[_Token] | None = None


class _Message(Struct):
    content: str | list[dict[str, Any]] | None = None
    refusal: str | None = None
    reasoning_content: str | None = None


class _Choice(Struct):
    message: _Message = field(default_factory=_Message)
    finish_reason: str | None = None
    logprobs: _Logprobs | None = None
    error: Any = None


class _Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    cost: float | None = None


class _Completion(Struct):
    choices: list[_Choice] | None = None
    model: str | None = None
    usage: _Usage | None = None
    error: Any = None


_decode = msgspec.json.Decoder(_Completion).decode


class OpenAITarget(Target):
    options_type = OpenAIOptions
    is_model = True

    def __init__(
        self, name: str, subject: str, options: OpenAIOptions, surroundings: Surroundings
    ) -> None:
        super().__init__(name, subject, options, surroundings)
        environment = surroundings.environment
        self._model = subject
        self._base_url = options.base_url or environment.get("OPENAI_BASE_URL") or OFFICIAL_URL
        variable = options.api_key_env or "OPENAI_API_KEY"
        key = options.api_key or environment.get(variable)
        if not key and (options.api_key_env or self._base_url == OFFICIAL_URL):
            name = variable if variable.isupper() else "the variable that `api_key_env` names"
            raise InputError(f"{name} is not set. Export it, or add it to .env.")
        environment.keep_secret(key or "")
        path, mark, query = self._base_url.partition("?")
        url = (
            path.rstrip("/").removesuffix("/chat/completions") + "/chat/completions" + mark + query
        )
        is_keyed = key and "@" not in path
        self._endpoint = Endpoint(
            url, ({"Authorization": f"Bearer {key}"} if is_keyed else {}) | options.headers
        )
        self._identity = [url, options.headers, subject, options.version]
        self._gives_logprobs = True
        self._takes_max_tokens = True

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"base_url": self._base_url}

    def cache_key(self, request: Request) -> object:
        return [self._identity, request.messages, request.params, request.has_choices]

    async def call(self, request: Request) -> Reply:
        body = request.params | {"model": self._model, "messages": request.messages}
        if not request.has_choices or not self._gives_logprobs or "logprobs" in body:
            return await self._complete(body)
        try:
            return await self._complete(body | {"logprobs": True})
        except RejectedError:
            reply = await self._complete(body)  # not every server says what it objects to
        if self._gives_logprobs:
            self._gives_logprobs = False
            self.adaptations.append("the server refuses log-probabilities")
        return reply

    async def _complete(self, body: dict[str, Any]) -> Reply:
        if not self._takes_max_tokens and "max_tokens" in body:
            body = dict(body)
            body["max_completion_tokens"] = body.pop("max_tokens")
        try:
            return _reply(await self._endpoint.post(body))
        except RejectedError as error:
            said = str(error)
            if "max_tokens" in body and "max_completion_tokens" in said and "support" in said:
                if self._takes_max_tokens:
                    self._takes_max_tokens = False
                    self.adaptations.append("max_tokens is sent as max_completion_tokens")
                return await self._complete(body)
            own = [key for key in body if key not in (*_NOT_PARAMS, "logprobs")]
            refused = [key for key in own if re.search(rf"\b{re.escape(key)}\b", said)]
            if refused and "context" not in said:
                raise FatalError(
                    f"{said} Remove or change `{refused[0]}` under `params`."
                ) from None
            raise

    async def close(self) -> None:
        await self._endpoint.close()


def _reply(content: bytes) -> Reply:
    try:
        completion = _decode(content)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        start = quote(content[:200].decode(errors="replace"))
        raise TransientError(f"the reply is not a chat completion: {start}.") from None
    choice = completion.choices[0] if completion.choices else None
    if choice is None or completion.error or choice.error or choice.finish_reason == "error":
        raise _error_within(completion.error or (choice and choice.error) or "no completion")
    message, usage = choice.message, completion.usage or _Usage()
    text = message.content or message.refusal or ""
    if isinstance(text, list):
        text = "".join(str(part.get("text", "")) for part in text if part.get("type") == "text")
    if message.reasoning_content:
        text = f"<think>{message.reasoning_content}</think>{text}"
    tokens = choice.logprobs.content if choice.logprobs else None
    return Reply(
        text,
        logprobs=[(each.token, each.logprob or 0.0) for each in tokens] if tokens else None,
        input_tokens=usage.prompt_tokens,
        output_tokens=usage.completion_tokens,
        cost=usage.cost,
        model=completion.model,
        cut_short="refusal" if message.refusal else _CUT_SHORT.get(choice.finish_reason or ""),
    )


def _error_within(error: Any) -> TrialError:
    """Some gateways answer 200 before the model has, and put its failure in the body."""
    code = error.get("code") if isinstance(error, dict) else None
    status = code if isinstance(code, int) and code >= 400 else 500
    found = failure(status, msgspec.json.encode({"error": error}), {})
    found.args = (str(found).replace(f"HTTP {status}", "an error inside HTTP 200", 1),)
    return found
