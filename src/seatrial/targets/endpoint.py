"""Sends JSON to one address, with its key or token, and through the network's proxy."""

import asyncio
import base64
import math
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import unquote, urlsplit

import msgspec

from seatrial.errors import FatalError, InputError, TransientError, TrialError, UnreachableError
from seatrial.model.trial import MAX_REPLY_BYTES
from seatrial.settings.environment import Environment
from seatrial.targets.failures import BadRequestError, failure
from seatrial.targets.streams import EventReader
from seatrial.usercode.programs import Program
from seatrial.util.network import CERTIFICATE_CURE, proxy_for, trusting

BEARER = "authorization"
COMMAND_SECONDS = 60
# A command may print a token that it has had for a while, so this is far less than their life.
OPAQUE_SECONDS = 180
MARGIN_SECONDS = 300

CONNECT_SECONDS = 5
LINGER_SECONDS = 0.02  # for a stream to end after its last event, which saves its connection
_PROXY_CURE = "Check HTTPS_PROXY, HTTP_PROXY or ALL_PROXY, or list the host in NO_PROXY."


class Credential:
    """A key that stays as it is, or none, and the headers that carry it."""

    cure = "Check the API key."

    def __init__(self, key: str | None = None, headers: Sequence[str] = (BEARER,)) -> None:
        if key and not (key.isascii() and key.isprintable()):
            raise InputError(
                "the API key holds a line break or a special character. Copy it again."
            )
        self._names = headers
        self.headers = self._carrying(key) if key else {}

    async def keep_fresh(self) -> None:
        """Get a new token, if one is due."""

    async def renew(self, refused: dict[str, str]) -> bool:
        """Replace the token that these `headers` had, and return whether that can be done."""
        return False

    def _carrying(self, key: str) -> dict[str, str]:
        return {name: f"Bearer {key}" if name == BEARER else key for name in self._names}


class CommandToken(Credential):
    """The token that `token_command` prints. The command runs when a call first needs it."""

    cure = "Check the token that `token_command` prints."

    def __init__(
        self, command: str, environment: Environment, headers: Sequence[str] = (BEARER,)
    ) -> None:
        super().__init__(None, headers)
        self._program = Program(command, environment.folder, "token_command")
        self._environment = environment
        self._due = -math.inf
        self._lock = asyncio.Lock()

    async def keep_fresh(self) -> None:
        if time.time() >= self._due:
            await self.renew(self.headers)

    async def renew(self, refused: dict[str, str]) -> bool:
        async with self._lock:
            if self.headers is refused:  # or else another call has seen to it
                token = await self._run()
                self._environment.keep_secret(token)
                self.headers = self._carrying(token)
                self._due = time.time() + _seconds_to_use(token)
        return True

    async def _run(self) -> str:
        try:
            async with asyncio.timeout(COMMAND_SECONDS):
                token = (await self._program.run()).strip().removeprefix("Bearer ")
        except TimeoutError:
            raise FatalError(f"`token_command` did not end within {COMMAND_SECONDS} s.") from None
        except TrialError as error:
            raise FatalError(f"`token_command` failed: {error}") from None
        if len(token.split()) != 1 or not (token.isascii() and token.isprintable()):
            raise FatalError("`token_command` must print a token, and nothing else.")
        return token


def _seconds_to_use(token: str) -> float:
    """Return how long to use a token. A JSON Web Token says when it expires."""
    with suppress(IndexError, KeyError, TypeError, ValueError, OverflowError):
        claims = msgspec.json.decode(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
        left = float(claims["exp"]) - time.time()
        return max(left - MARGIN_SECONDS, left / 2, 1)
    return OPAQUE_SECONDS


if TYPE_CHECKING:
    import aiohttp


class Response(NamedTuple):
    """The text of a server's answer, and what the server says that it is."""

    text: str
    media_type: str


class Endpoint:
    """One address. A refusal that names an `optional` word is never taken for a wrong address."""

    def __init__(
        self,
        url: str,
        headers: dict[str, str],
        credential: Credential,
        environment: Environment,
        what_to_check: str,
        optional: Sequence[str] = (),
    ) -> None:
        try:
            parts = urlsplit(url)
            self.host = f"{parts.hostname}:{parts.port}" if parts.port else str(parts.hostname)
        except ValueError as error:
            raise InputError(f"the address is invalid: {error}.") from None
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise InputError("the address must start with http:// or https:// and name a host.")
        if parts.password:  # as a server that echoes the header would show it
            basic = unquote(f"{parts.username}:{parts.password}")
            environment.keep_secret(base64.b64encode(basic.encode()).decode())
        self.url = url
        self._headers = checked_headers(headers)
        self._credential = credential
        self._environment = environment
        self._proxy = proxy_for(url, environment.get)
        self._what_to_check = what_to_check
        self._optional = optional
        self._has_worked = False
        self._session: aiohttp.ClientSession | None = None

    async def prepare(self) -> None:
        """Load the client and get a token, which are no part of any call's latency."""
        self._session = self._session or self._open()
        await self._credential.keep_fresh()

    async def send(
        self,
        body: Any,
        headers: dict[str, str] | None = None,
        reader: EventReader | None = None,
        *,
        method: str = "POST",
        url: str | None = None,
    ) -> Response:
        """Send a body as JSON. The user's own headers outrank these.

        A `reader` is fed the response as it comes. A `url` is this address, with a query or a
        part of its path filled in.
        """
        data = None if body is None else msgspec.json.encode(body, enc_hook=str)
        attempt = partial(self._attempt, method, url or self.url, data, reader)
        proof = self._credential.headers
        response, content = await attempt((headers or {}) | proof)
        if response.status == 401 and await self._credential.renew(proof):
            response, content = await attempt((headers or {}) | self._credential.headers)
        if response.status >= 300:
            raise self._failure(response, content)
        self._has_worked = True
        if reader and reader.is_torn:
            raise TransientError(f"lost {self.host}: the stream broke off.")
        return Response(_decoded(content, response), response.content_type)

    async def _attempt(
        self,
        method: str,
        url: str,
        data: bytes | None,
        reader: EventReader | None,
        headers: dict[str, str],
    ) -> tuple["aiohttp.ClientResponse", bytes]:
        import aiohttp

        self._session = self._session or self._open()
        if self._headers:
            headers = {name: value for name, value in headers.items() if name not in self._headers}
        started = time.perf_counter()
        try:
            # A redirect could carry the key to another host.
            async with self._session.request(
                method, url, data=data, headers=headers, allow_redirects=False
            ) as response:
                if reader is None or response.status >= 300:
                    return response, await _read(response)
                reader.begin(response.content_type, started)
                return response, await _read(response, reader)
        except (aiohttp.ClientError, OSError) as error:
            raise self._no_response(error) from None

    def _no_response(self, error: Exception) -> TrialError:
        """Return what a failed connection means. Its own text may hold the request's headers."""
        import aiohttp

        if isinstance(error, aiohttp.ClientConnectorCertificateError):
            reason = getattr(error.certificate_error, "verify_message", error.certificate_error)
            problem = f"the certificate of {self.host} is not trusted: {reason}"
            return FatalError(f"{problem.removesuffix('.')}. {CERTIFICATE_CURE}")
        if isinstance(error, aiohttp.ClientHttpProxyError):
            message = f"the proxy answered HTTP {error.status} for {self.host}. {_PROXY_CURE}"
            return (UnreachableError if error.status >= 500 else FatalError)(message)
        if not isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
            return TransientError(f"lost {self.host}: {type(error).__name__}.")
        reason = getattr(error, "os_error", None) or "no answer"
        if self._proxy:
            way = f"through the proxy {urlsplit(self._proxy).hostname}"
            return UnreachableError(f"cannot reach {self.host} {way}: {reason}. {_PROXY_CURE}")
        cure = "Check the address, and that the server is up."
        return UnreachableError(f"cannot reach {self.host}: {reason}. {cure}")

    def _failure(self, response: "aiohttp.ClientResponse", content: bytes) -> TrialError:
        found = failure(response.status, content, response.headers)
        if cure := {401: self._credential.cure, 407: _PROXY_CURE}.get(response.status):
            return FatalError(f"{found} {cure}") if isinstance(found, FatalError) else found
        # Before any call has worked, these are about the settings and not about one prompt.
        is_early = not self._has_worked and not any(name in str(found) for name in self._optional)
        if is_early and response.status in (403, 404, 405) and isinstance(found, BadRequestError):
            return FatalError(f"{found} Check {self._what_to_check}, and that the key may use it.")
        return found

    def _open(self) -> "aiohttp.ClientSession":
        import aiohttp

        is_secure = any(each.startswith("https:") for each in (self.url, self._proxy or ""))
        trusted = is_secure and trusting(self._environment.get, self._environment.folder)
        # The proxy is looked up once: aiohttp's `trust_env` does it in a thread on every request.
        return aiohttp.ClientSession(
            headers={"content-type": "application/json"} | self._headers,
            connector=aiohttp.TCPConnector(limit=0, ssl=trusted or True),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS),
            proxy=self._proxy,
        )

    async def close(self) -> None:
        if self._session:
            await self._session.close()
            self._session = None


async def _read(response: "aiohttp.ClientResponse", reader: EventReader | None = None) -> bytes:
    chunks = []
    size = 0
    while chunk := await response.content.readany():
        chunks.append(chunk)
        if (size := size + len(chunk)) > MAX_REPLY_BYTES:
            raise TrialError("the reply is over the limit of 64 MB.")
        if reader:
            reader.feed(chunk)
            if reader.is_closed:
                if not response.content.at_eof():
                    await _linger(response)
                return b""
    if reader:
        reader.end()
    return b"".join(chunks)


async def _linger(response: "aiohttp.ClientResponse") -> None:
    import aiohttp

    with suppress(aiohttp.ClientError, OSError):  # a timeout too: the answer is whole
        async with asyncio.timeout(LINGER_SECONDS):
            await response.content.readany()


def _decoded(content: bytes, response: "aiohttp.ClientResponse") -> str:
    """Return a body's text. Servers often mislabel UTF-8, so what is valid as that is that."""
    stated = response.charset or "utf-8"
    for encoding in [stated] if stated.lower().startswith("utf-16") else ["utf-8", stated]:
        try:
            return content.decode(encoding).removeprefix("\ufeff")
        except (UnicodeError, LookupError):
            continue
    raise TransientError(f"the reply is not text in {stated}. Have the server name its charset.")


def checked_headers(headers: dict[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if not (name + value).isascii() or not (name + value).isprintable():
            raise InputError(f"the header `{name}` holds a line break or a special character.")
    return {name.lower(): value for name, value in headers.items()}
