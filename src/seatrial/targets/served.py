"""A model behind a server: any provider, in any wire format."""

import re
from functools import cached_property, partial
from typing import Any, NamedTuple

from msgspec.structs import replace

from seatrial.errors import FatalError, InputError, TransientError
from seatrial.masking.secrets import NO_KEY
from seatrial.model.tools import ToolCall, as_json
from seatrial.model.trial import TOKEN_LIMIT, Reply, Request
from seatrial.recording.keys import variables_behind
from seatrial.recording.tape import MODEL, Asked
from seatrial.settings.recording import concealed, concealed_text
from seatrial.targets.base import INCIDENTAL, Spec, Target, TargetContext
from seatrial.targets.endpoint import BEARER, CommandToken, Credential, Endpoint
from seatrial.targets.failures import BadRequestError, CutShortError
from seatrial.targets.pinned import PinnedDecoding
from seatrial.targets.providers import PROVIDERS, ServedOptions, obstacle_to_replay
from seatrial.targets.scoring import Ranker
from seatrial.targets.streams import EventReader, is_a_stream
from seatrial.targets.wire.base import Body, ParameterError, Wire, explained
from seatrial.targets.wire.chat_completions import ChatCompletions
from seatrial.targets.wire.prompt_logprobs import echoed
from seatrial.targets.wire.responses import Responses
from seatrial.util.digest import further

# The address stands for the first three, and the cache's key has the others by name.
_KEYED_ALREADY = ("use", "base_url", "api_version", "headers", "version", "params", *INCIDENTAL)
_MOVED = "the server does not take this on chat completions, so the Responses API is used"
_UNEXPECTED_STREAM = "the reply is a stream. Set `stream: true` on the target, not in `params`."
_RESPONSES_CURE = "Set `api: responses` on the target, with a server that has that API."


class _Route(NamedTuple):
    """A format, and the address that speaks it."""

    wire: Wire
    endpoint: Endpoint


class _NeedsResponsesError(FatalError):
    """The server takes this request only on its Responses API."""


class ServedTarget(Target):
    """Joins a provider's address and key to its format."""

    options: ServedOptions

    def __init__(
        self, name: str, spec: Spec, options: ServedOptions, context: TargetContext
    ) -> None:
        super().__init__(name, spec, options, context)
        self.model: str = spec.subject
        self._provider = provider = PROVIDERS[spec.kind].for_model(self.model)
        for option, variables in provider.defaults.items():
            values = (getattr(options, option), *map(self.environment.get, variables))
            setattr(options, option, next(filter(None, values), None))
        self._address = (
            options.base_url or self.environment.get(provider.url_variable) or provider.url
        )
        self._base_url = provider.base_url(self._address, self.model, options)
        concealed_text(self._address, found=self.environment.keep_secret)  # to learn its keys
        is_hosted = self._address == provider.url and self._base_url.startswith("https")
        self._credential = self._find_credential(
            required=is_hosted or not (provider.url or options.headers)
        )
        self._endpoints: list[Endpoint] = []
        self._route = self._route_of(self._wire_type(), self._base_url)
        self._moved: set[bool] = set()  # to Responses: requests with tools, or those without

        proofs = [*self._credential.headers.values(), *options.headers.values(), self._address]
        self.lacks_key = any(NO_KEY in each for each in proofs)
        self.key_variables = variables_behind(proofs, self.environment)

        wire = self._route.wire
        self.url = self._route.endpoint.url
        self.labels = wire.labels
        if options.stream and self.labels:
            raise InputError(f"{spec.use} writes no text, so it has no stream. Leave out `stream`.")
        self.is_model = self.asks_for_tools = self.takes_images = not self.labels
        self.may_report_cost = provider.reports_cost
        self.can_score = wire.may_echo and not is_hosted  # only a call can tell for sure
        completions = self._endpoint_at(self._base_url, "/completions", wire)
        self._rank = Ranker(partial(echoed, completions, self.model))
        self._ask = PinnedDecoding(self._ask_once, options.params)

    def _wire_type(self) -> type[Wire]:
        own = self._provider.wire
        if self.options.api is None or (own is Responses and self.options.api == "responses"):
            return own
        if not issubclass(own, ChatCompletions):
            raise InputError(f"{self.spec.use} is served in one format only. Leave out `api`.")
        return Responses if self.options.api == "responses" else own

    def _find_credential(self, *, required: bool) -> Credential:
        """Return what the options give, or else the provider's key, or else its token."""
        options = self.options
        provider = self._provider
        for_a_key = provider.headers_for_a_key(self._base_url)
        for_a_token = for_a_key if provider.tokens_are_keys else (BEARER,)
        if options.auth:
            for_a_key = for_a_token = (_header_named(options.auth),)
        if "@" in self._address.partition("://")[2].partition("/")[0]:
            return Credential()  # the address has a password of its own
        if options.token_command and self.environment.needs_keys:
            return CommandToken(options.token_command, self.environment, for_a_token)
        variable = options.api_key_env or provider.key_variable
        token_variable = None if options.api_key_env else provider.token_variable
        for value, headers in (
            (options.api_key or self.environment.get(variable), for_a_key),
            (token_variable and self.environment.get(token_variable), for_a_token),
        ):
            if value:
                self.environment.keep_secret(value)
                return Credential(value, headers)
        if self.environment.may_lack_keys and (required or options.api_key_env):
            return Credential(NO_KEY)
        if self.environment.needs_keys and (required or options.api_key_env):
            # Someone may have put the key itself there.
            name = variable if variable.isupper() else "the variable that `api_key_env` names"
            cure = "Export it, or add it to .env"
            cure += "." if provider.url else ", or set `token_command`."
            raise InputError(f"{name} is not set. {cure}")
        return Credential()

    def _route_of(self, wire_type: type[Wire], base_url: str) -> _Route:
        wire = wire_type(self.model, base_url)
        wire.adaptations = self.adaptations
        path = wire.stream_path if self.options.stream and wire.stream_path else wire.path
        return _Route(wire, self._endpoint_at(base_url, path, wire))

    def _endpoint_at(self, base_url: str, path: str, wire: Wire) -> Endpoint:
        base, mark, query = base_url.partition("?")
        for ending in (wire.path, ChatCompletions.path, Responses.path):
            base = base.rstrip("/").removesuffix(ending)
        self._endpoints.append(
            Endpoint(
                base + path + mark + query,
                self.options.headers,
                self._credential,
                self.environment,
                "the model's name and `base_url`",
                wire.optional,
            )
        )
        return self._endpoints[-1]

    @cached_property
    def _responses(self) -> _Route:
        """The route that a request moves to, if the server says that it needs to."""
        options = replace(self.options, api="responses")
        base_url = self._provider.base_url(self._address, self.model, options)
        return self._route_of(Responses, base_url)

    async def prepare(self) -> None:
        await self._route.endpoint.prepare()

    async def call(self, request: Request) -> Reply:
        reply = await self._ask(request)
        reply.host = self._route.endpoint.host.partition(":")[0]
        return reply

    async def _ask_once(self, request: Request) -> Reply:
        if request.scoring:
            return await self._rank(request)
        if not self._has_moved(request):
            try:
                return await self._exchange(self._route, request)
            except _NeedsResponsesError as error:
                if self.options.api == "chat":
                    raise FatalError(f"{error} {_RESPONSES_CURE}") from None
                return await self._move(request, error)
        return replace(await self._exchange(self._responses, request), adapted=[_MOVED])

    def _has_moved(self, request: Request) -> bool:
        """Whether its like needs Responses, or it goes on from a stored reply that did."""
        if request.tools and isinstance(self._route.wire, ChatCompletions):
            return True in self._moved or any("type" in each for each in request.messages)
        return bool(request.tools) in self._moved

    async def _move(self, request: Request, refusal: FatalError) -> Reply:
        try:
            reply = await self._exchange(self._responses, request)
        except ParameterError:
            raise
        except FatalError as error:
            raise FatalError(f"{refusal} The Responses API was tried too: {error}") from None
        self._moved.add(bool(request.tools))
        return replace(reply, adapted=[_MOVED])

    async def _exchange(self, route: _Route, request: Request) -> Reply:
        """Send a request, and again for as long as the format has another way to put it."""
        wire = route.wire
        body = wire.body(request)
        first = body = wire.streamed(body) if self.options.stream else body
        while True:
            try:
                reply = await (_stream if self.options.stream else _post)(route, body, request)
            except CutShortError as error:
                if self.labels:
                    raise
                tokens = None if error.ending == TOKEN_LIMIT else 0
                return Reply("", cut_short=error.ending, input_tokens=tokens, output_tokens=tokens)
            except BadRequestError as error:
                if isinstance(wire, ChatCompletions) and _asks_for_responses(str(error), request):
                    raise _NeedsResponsesError(str(error)) from None
                if (amended := wire.amended(body, request, error)) is None:
                    raise explained(error, body, request) from None
                body = amended
            else:
                wire.learn(first, body)
                return reply

    def with_results(self, reply: Reply, calls: list[ToolCall]) -> list[Any]:
        has_moved = _MOVED in (reply.adapted or ())
        return (self._responses if has_moved else self._route).wire.with_results(reply, calls)

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"base_url": self._base_url}

    def cache_key(self, request: Request) -> object:
        extras = [*request.tools, *filter(None, [request.scoring])]
        return [self._identity, request.messages, request.params, request.has_choices, *extras]

    @cached_property
    def _identity(self) -> list[object]:
        options = self.options
        rest = further(options, _KEYED_ALREADY)
        return [self.url, options.headers, self.model, options.version, *rest]

    @cached_property
    def replay_identity(self) -> Asked:
        options = self.options
        headers = concealed({"headers": options.headers})["headers"]
        settings = {"address": concealed_text(self.url), "`version`": options.version}
        settings |= {MODEL: self.model, "headers": headers or None}
        return Asked(settings, [], obstacle=obstacle_to_replay(self.url, options.version))

    async def close(self) -> None:
        for endpoint in self._endpoints:
            await endpoint.close()


async def _post(route: _Route, body: Body, request: Request) -> Reply:
    response = await route.endpoint.send(body, route.wire.headers(body))
    try:
        return route.wire.parse(response.text, request)
    except TransientError:
        if is_a_stream(*response):
            raise FatalError(_UNEXPECTED_STREAM) from None
        raise


async def _stream(route: _Route, body: Body, request: Request) -> Reply:
    wire, endpoint = route
    reader = EventReader(wire.closes)
    response = await endpoint.send(body, wire.headers(body), reader)
    if reader.framing != "events":
        wire.adaptations.add("the server does not stream, so the first token is not timed")
        text = reader.events[-1].text if reader.is_closed else response.text
        return wire.parse(text, request)
    try:
        if not wire.is_whole(reader.events):
            raise TransientError(f"lost {endpoint.host}: the stream broke off.")
        document = wire.gathered(reader.events)
        first = next(filter(wire.has_tokens, reader.events), None)
    except (AttributeError, KeyError, TypeError, ValueError):
        raise TransientError("the stream is not in the expected format.") from None
    reply = wire.parse(as_json(document), request)
    return replace(reply, measures={"ttft": first.seconds}) if first else reply


def _asks_for_responses(said: str, request: Request) -> bool:
    """Whether a refusal on chat completions says that the other API would take the request."""
    if re.search(r"(?i)v1/responses|responses API", said):
        return True
    is_not_the_users = "reasoning_effort" not in request.params or "tool" in said.lower()
    return bool(request.tools) and "reasoning_effort" in said and is_not_the_users


def _header_named(auth: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z-]{0,39}", auth):
        raise InputError("`auth` is `bearer`, or the name of the key's header, such as x-api-key.")
    return BEARER if auth.lower() == "bearer" else auth.lower()
