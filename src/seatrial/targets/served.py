"""What the hosted models' targets share."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec

from seatrial.errors import FatalError, InputError, TransientError
from seatrial.model.suite import last_from_user
from seatrial.model.trial import Reply, Request
from seatrial.targets.base import Options, Target, TargetContext
from seatrial.targets.endpoint import BadRequestError, Endpoint
from seatrial.util.wording import quote

Parsed = TypeVar("Parsed")

_NOT_PARAMS = ("model", "messages", "system", "logprobs")
_HOPELESS = re.compile(
    r"model_not_found|(invalid|unknown|not a valid|unsupported) model"
    r"|model\b.{0,80}(not found|not exist)|api key (not valid|expired)"
    r"|invalid api key|credit balance",
    re.IGNORECASE,
)


REASONING_TOKENS = 4000
_OPTIONAL = {
    "stop": "the server refuses `stop`, so it is applied here",
    "temperature": "the server refuses `temperature`, as those of reasoning models do, so it is "
    f"left out and {REASONING_TOKENS:,} tokens are added for reasoning",
}


class ParameterError(FatalError):
    def __init__(self, said: str, parameter: str) -> None:
        super().__init__(f"{said} Remove or change `{parameter}` under `params`.")
        self.parameter = parameter


class ChatOptions(Options, kw_only=True):
    base_url: str | None = None
    api_key_env: str | None = None
    api_key: str | None = None
    headers: dict[str, str] = {}


class ChatTarget(Target):
    options_type: type[ChatOptions] = ChatOptions
    options: ChatOptions
    is_model = asks_for_tools = takes_images = True
    may_report_cost = False

    def __init__(
        self, name: str, subject: str, options: ChatOptions, context: TargetContext
    ) -> None:
        super().__init__(name, subject, options, context)
        self.model = subject
        self._refused: set[str] = set()

    async def complete(self, request: Request) -> Reply:
        raise NotImplementedError

    async def call(self, request: Request) -> Reply:
        """A benchmark's decoding is not the user's to mend, so what is refused is left out."""
        refused = self._refused & request.params.keys() if request.is_pinned else set()
        try:
            reply = await self.complete(_without(refused, request))
        except ParameterError as error:
            if not request.is_pinned or error.parameter not in _OPTIONAL.keys() - refused:
                raise
            self._refused.add(error.parameter)
            return await ChatTarget.call(self, request)
        for stop in stops_in(request.params["stop"]) if "stop" in refused else ():
            reply.output = reply.output.lstrip().partition(stop)[0]
        reply.adapted = [_OPTIONAL[name] for name in sorted(refused)] or None
        return reply

    def find_key(self, usual_variable: str, *, required: bool) -> str | None:
        variable = self.options.api_key_env or usual_variable
        key = self.options.api_key or self.environment.get(variable)
        if not key and self.environment.needs_keys and (required or self.options.api_key_env):
            # Someone may have put the key itself there.
            name = variable if variable.isupper() else "the variable that `api_key_env` names"
            raise InputError(f"{name} is not set. Export it, or add it to .env.")
        if key and not (key.isascii() and key.isprintable()):
            raise InputError(
                "the API key holds a line break or a special character. Copy it again."
            )
        self.environment.keep_secret(key or "")
        return key

    def connect(self, base_url: str, path: str) -> None:
        base, mark, query = base_url.partition("?")
        self._base_url, self._around = base_url, (base.rstrip("/").removesuffix(path), mark + query)
        self.url, self.endpoint = path.join(self._around), self.endpoint_at(path)

    def endpoint_at(self, path: str) -> Endpoint:
        what_to_check = "the model's name and `base_url`"
        return Endpoint(path.join(self._around), self.options.headers, what_to_check)

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"base_url": self._base_url}

    def cache_key(self, request: Request) -> object:
        identity = [self.url, self.options.headers, self.model, self.options.version]
        extras = [*request.tools, *filter(None, [request.scoring])]
        return [identity, request.messages, request.params, request.has_choices, *extras]

    async def close(self) -> None:
        await self.endpoint.close()


def _without(refused: set[str], request: Request) -> Request:
    if not refused:
        return request
    params = {name: value for name, value in request.params.items() if name not in refused}
    if "temperature" in refused and "max_tokens" in params:
        params["max_tokens"] += REASONING_TOKENS
    return msgspec.structs.replace(request, params=params)


def stops_in(given: Any) -> list[str]:
    return [str(stop) for stop in (given if isinstance(given, list) else [given]) if stop]


def with_images(request: Request, part: Callable[[str, str], object]) -> list[Any]:
    """The messages, with the images before the user's last words. `part` makes each one's."""
    messages: list[Any] = list(request.messages)
    if request.images:
        last = last_from_user(messages)
        parts = [part(*image.encoded()) for image in request.images]
        messages[last] = {
            "role": "user",
            "content": [*parts, {"type": "text", "text": request.prompt}],
        }
    return messages


def explained(error: BadRequestError, body: dict[str, Any]) -> Exception:
    """A fault in the settings stops the run. One in a single prompt is that trial's alone."""
    said = str(error)
    if _HOPELESS.search(said):
        return FatalError(f"{said} Check the model's name, the key and the account.")
    refused = [k for k in body if k not in _NOT_PARAMS and re.search(rf"\b{re.escape(k)}\b", said)]
    if refused and "context" not in said:
        return ParameterError(said, refused[0])
    return error


def parsed(decoder: msgspec.json.Decoder[Parsed], content: bytes) -> Parsed:
    try:
        return decoder.decode(content)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        start = quote(content[:200].decode(errors="replace"))
        raise TransientError(f"the reply is not in the expected format: {start}.") from None


def renamed(fields: dict[str, Any], old: str, new: str) -> dict[str, Any]:
    return {new if key == old else key: value for key, value in fields.items()}
