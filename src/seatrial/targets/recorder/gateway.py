"""The server on loopback through which a program or a started service reaches its models."""

import os
import secrets
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress

import aiohttp
from aiohttp import web

from seatrial.errors import FatalError
from seatrial.model.trial import MAX_REPLY_BYTES
from seatrial.settings.environment import Environment, read_dotenv
from seatrial.targets.endpoint import CONNECT_SECONDS
from seatrial.targets.recorder import Watch, intercept
from seatrial.targets.recorder.clients import OF_THE_BYTES
from seatrial.targets.recorder.exchange import Answer, Exchange
from seatrial.util.network import proxy_for, trusting

# The variables from which libraries take an address, by where they go if none is set.
_VARIABLES = {
    "https://api.openai.com/v1": ("OPENAI_BASE_URL", "OPENAI_API_BASE"),
    "https://api.anthropic.com": ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE"),
    "": ("AZURE_OPENAI_ENDPOINT",),
}
_OF_THE_HOP = (*OF_THE_BYTES, "host", "connection", "keep-alive", "upgrade", "accept-encoding")
_FILES = (
    ".env.development.local",
    ".env.local",
    ".env.development",
)  # which Node's frameworks load


class Gateway:
    """Passes each call on to the address that the application had, and lets the recorder see it.

    Each process is given a path that cannot be guessed, and no other is served.
    """

    def __init__(self, environment: Environment, variables: Sequence[str]) -> None:
        self._environment = environment
        self._addresses = _addresses_in(environment, variables)
        self._watches: dict[str, Callable[[], Watch | None]] = {}

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        server = web.Server(self._answer, access_log=None)
        runner = web.ServerRunner(server, shutdown_timeout=0.1)
        await runner.setup()
        has_tls = any(each.startswith("https") for each in self._addresses.values())
        trusted = has_tls and trusting(self._environment.get, self._environment.folder)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=trusted or True),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS),
        )
        self._proxies = {k: proxy_for(v, self._environment.get) for k, v in self._addresses.items()}
        try:
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            self._root = f"http://127.0.0.1:{runner.addresses[0][1]}"
            yield
        finally:
            await runner.cleanup()
            await self._session.close()

    @contextmanager
    def admitting(self, watch: Callable[[], Watch | None]) -> Iterator[dict[str, str]]:
        """Serve one process, whose calls belong to this watch. Give the variables that it needs."""
        token = secrets.token_hex(16)
        self._watches[token] = watch
        exempt = self._environment.get("no_proxy") or self._environment.get("NO_PROXY")
        direct = dict.fromkeys(
            ("no_proxy", "NO_PROXY"), ",".join(filter(None, [exempt, "127.0.0.1"]))
        )
        try:
            yield direct | {name: f"{self._root}/{token}/{name}" for name in self._addresses}
        finally:
            del self._watches[token]

    async def _answer(self, request: web.BaseRequest) -> web.StreamResponse:
        _, token, variable, rest = (request.raw_path.split("/", 3) + [""] * 3)[:4]
        if token not in self._watches or variable not in self._addresses:
            return web.Response(status=403)
        url = f"{self._addresses[variable]}/{rest}".removesuffix("" if rest else "/")
        if url.startswith("https://api.anthropic.com/messages"):  # some add /v1, and some do not
            url = url.replace("/messages", "/v1/messages", 1)
        content = await request.clone(client_max_size=MAX_REPLY_BYTES).read()
        headers = {k: v for k, v in request.headers.items() if k.lower() not in _OF_THE_HOP}
        found = intercept(self._watches[token](), request.method, url, headers, content)
        if isinstance(found, Answer):
            return web.Response(
                status=found.status, content_type=found.media_type, body=found.content
            )

        async def send(body: bytes) -> aiohttp.ClientResponse:
            # A redirect could carry the key to another host, so the application decides on it.
            return await self._session.request(
                request.method,
                url,
                data=body or None,
                headers=headers,
                allow_redirects=False,
                proxy=self._proxies[variable],
            )

        try:
            live = await send(found.content if found else content)
            if found and found.must_go_as_it_came(live.status):
                live.close()
                live = await send(content)
        except (aiohttp.ClientError, OSError) as error:
            message = f"seatrial cannot reach the model at {variable}: {type(error).__name__}."
            return web.json_response({"error": {"message": message}}, status=502)
        async with live:
            return await _relay(request, live, found)


async def _relay(
    request: web.BaseRequest, live: aiohttp.ClientResponse, exchange: Exchange | None
) -> web.StreamResponse:
    headers = [(k, v) for k, v in live.headers.items() if k.lower() not in _OF_THE_HOP]
    response = web.StreamResponse(status=live.status, headers=headers)
    if exchange:
        exchange.begin(live.status, live.content_type)
    try:
        # An application may act on a refusal's status alone, so its reason is read first.
        reason = exchange.feed(await live.content.readany()) if exchange and not live.ok else b""
        await response.prepare(request)
        await response.write(reason)
        async for chunk in live.content.iter_any():
            await response.write(exchange.feed(chunk) if exchange else chunk)
        await response.write_eof(exchange.end() if exchange else b"")
    except (aiohttp.ClientError, OSError):
        with suppress(AttributeError):  # so that the application, too, sees it break off
            request.transport.abort()  # type: ignore[union-attr]
    return response


def _addresses_in(environment: Environment, own_variables: Sequence[str]) -> dict[str, str]:
    """Return where each variable leads the application.

    If it has set one of a provider's, the others are left alone: libraries rank them differently.
    """
    files = [read_dotenv(environment.folder / name) for name in _FILES]

    def stated(name: str) -> str:
        values = [os.environ.get(name), *(each.get(name) for each in files), environment.get(name)]
        return next(filter(None, values), "").rstrip("/")

    found = {name: stated(name) for name in own_variables}
    if unset := [name for name, address in found.items() if not address.startswith("http")]:
        raise FatalError(f"`record.variables` has {unset[0]}. Set that to the model's address.")
    for usual, names in _VARIABLES.items():
        own = {name: address for name in names if (address := stated(name))}
        found |= own or dict.fromkeys(names if usual else (), usual)
    return found
