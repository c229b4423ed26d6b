"""A model behind a server: any provider, in any wire format."""

from functools import partial
from typing import Any

from msgspec.structs import replace

from seatrial.errors import InputError
from seatrial.model.tools import ToolCall
from seatrial.model.trial import Reply, Request
from seatrial.targets.base import INCIDENTAL, Target, TargetContext
from seatrial.targets.endpoint import BadRequestError, Endpoint, FilteredError
from seatrial.targets.providers import PROVIDERS, ServedOptions
from seatrial.targets.scoring import Ranker
from seatrial.targets.spec import Spec
from seatrial.targets.wire.base import Body, ParameterError, explained, stops_in
from seatrial.targets.wire.prompt_logprobs import echoed
from seatrial.util.digest import further

REASONING_TOKENS = 4000
# What a benchmark can do without, and what the report then says.
_OPTIONAL = {
    "stop": "the server refuses `stop`, so it is applied here",
    "temperature": "the server refuses `temperature`, as those of reasoning models do, so it is "
    f"left out and {REASONING_TOKENS:,} tokens are added for reasoning",
}
# The address stands for the first three, and the cache's key has the others by name.
_KEYED_ALREADY = ("use", "base_url", "api_version", "headers", "version", "params", *INCIDENTAL)


class ServedTarget(Target):
    """Joins a provider's address and key to its format."""

    options: ServedOptions

    def __init__(
        self, name: str, spec: Spec, options: ServedOptions, context: TargetContext
    ) -> None:
        super().__init__(name, spec, options, context)
        self._provider = provider = PROVIDERS[spec.kind]
        self.model: str = spec.subject
        self._wire = provider.wire(self.model)
        self._refused: set[str] = set()
        self.adaptations = self._wire.adaptations
        self.labels = self._wire.labels
        self.is_model = self.asks_for_tools = self.takes_images = not self.labels
        self.may_report_cost = provider.reports_cost

        address = options.base_url or self.environment.get(provider.url_variable) or provider.url
        is_hosted = address == provider.url and address.startswith("https")
        self._base_url = provider.base_url(address, self.model, options)
        key = self._find_key(required=is_hosted or not (provider.url or options.headers))
        self._key = None if "@" in address else key  # the address has a password of its own
        self.url = self._url_of(self._wire.path)
        self._endpoint = self._endpoint_at(self._wire.path)

        self.can_score = self._wire.may_echo and not is_hosted  # only a call can tell for sure
        self._completions = self._endpoint_at("/completions")
        self._rank = Ranker(partial(echoed, self._completions, self._headers({}), self.model))

    def _find_key(self, *, required: bool) -> str | None:
        variable = self.options.api_key_env or self._provider.key_variable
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

    def _url_of(self, path: str) -> str:
        base, mark, query = self._base_url.partition("?")
        return base.rstrip("/").removesuffix(self._wire.path) + path + mark + query

    def _endpoint_at(self, path: str) -> Endpoint:
        what_to_check = "the model's name and `base_url`"
        return Endpoint(
            self._url_of(path), self.options.headers, what_to_check, self._wire.optional
        )

    def _headers(self, body: Body) -> dict[str, str]:
        if self._key and (name := self._provider.key_header):
            return self._wire.headers(None, body) | {name: self._key}
        return self._wire.headers(self._key, body)

    async def call(self, request: Request) -> Reply:
        """Ask once. A benchmark's decoding is not the user's to mend, so it gives way."""
        refused = self._refused & request.params.keys() if request.is_pinned else set()
        try:
            ask = self._rank if request.scoring else self._exchange
            reply = await ask(_without(refused, request))
        except ParameterError as error:
            if not request.is_pinned or error.parameter not in _OPTIONAL.keys() - refused:
                raise
            self._refused.add(error.parameter)
            return await self.call(request)
        if "stop" in refused:
            reply.stop_at(stops_in(request.params["stop"]))
        reply.adapted = [_OPTIONAL[name] for name in sorted(refused)] or None
        return reply

    async def _exchange(self, request: Request) -> Reply:
        """Send a request, and again for as long as the format has another way to put it."""
        first = body = self._wire.body(request)
        while True:
            try:
                response = await self._endpoint.post(body, self._headers(body))
                reply = self._wire.parse(response.content, request)
            except FilteredError:
                if self.labels:
                    raise
                return Reply("", cut_short="content filter", input_tokens=0, output_tokens=0)
            except BadRequestError as error:
                if (amended := self._wire.amended(body, request, error)) is None:
                    raise explained(error, body) from None
                body = amended
            else:
                self._wire.learn(first, body)
                return reply

    def with_results(self, reply: Reply, calls: list[ToolCall]) -> list[Any]:
        return self._wire.with_results(reply, calls)

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"base_url": self._base_url}

    def cache_key(self, request: Request) -> object:
        identity: list[object] = [self.url, self.options.headers, self.model, self.options.version]
        identity += further(self.options, _KEYED_ALREADY)
        extras = [*request.tools, *filter(None, [request.scoring])]
        return [identity, request.messages, request.params, request.has_choices, *extras]

    async def close(self) -> None:
        await self._completions.close()
        await self._endpoint.close()


def _without(refused: set[str], request: Request) -> Request:
    """Return the request without the parameters that the server refuses."""
    if not refused:
        return request
    params = {name: value for name, value in request.params.items() if name not in refused}
    if "temperature" in refused and "max_tokens" in params:
        params["max_tokens"] += REASONING_TOKENS
    return replace(request, params=params)
