"""Posts JSON to one address, and sorts the failures into those worth another try and the rest."""

import time
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import msgspec

from seatrial.core.errors import (
    FatalError,
    InputError,
    TransientError,
    TrialError,
    UnreachableError,
    shorten,
)

if TYPE_CHECKING:
    import aiohttp

MAX_REPLY_BYTES = 64 * 1024**2

_SPENT = ("insufficient_quota", "credit_balance", "usage_limit_exceeded", "spend_limit")
_CURES = {
    401: "Check the API key.",
    402: "The account is out of credit.",
    403: "Check that the API key may use this model.",
    404: "Check the model's name and `base_url`.",
    405: "Check `base_url`.",
}


class RejectedError(TrialError):
    """The server will not take this request as it is."""


class Endpoint:
    def __init__(self, url: str, headers: dict[str, str]) -> None:
        try:
            parts = urlsplit(url)
            self.host = f"{parts.hostname}:{parts.port}" if parts.port else str(parts.hostname)
        except ValueError as error:
            raise InputError(f"the address is invalid: {error}.") from None
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise InputError("the address must start with http:// or https:// and name a host.")
        for name, value in headers.items():
            if not (name + value).isascii() or not (name + value).isprintable():
                raise InputError(f"the header `{name}` holds a line break or a special character.")
        self._url = url
        self._headers = {"Content-Type": "application/json"} | headers
        self._session: aiohttp.ClientSession | None = None

    async def post(self, body: dict[str, Any]) -> bytes:
        import aiohttp

        session = self._session or self._open()
        try:
            # A redirect could carry the key to another host.
            async with session.post(
                self._url, data=msgspec.json.encode(body), allow_redirects=False
            ) as response:
                content = await _read(response)
        except aiohttp.ClientConnectorError as error:
            cure = "Check the address, and that the server is up."
            raise UnreachableError(f"cannot reach {self.host}: {error.strerror}. {cure}") from None
        except (aiohttp.ClientError, OSError) as error:  # their text may hold the request's headers
            raise TransientError(f"lost {self.host}: {type(error).__name__}.") from None
        if response.status >= 300:
            raise failure(response.status, content, response.headers)
        return content

    def _open(self) -> "aiohttp.ClientSession":
        from urllib.request import getproxies, proxy_bypass

        import aiohttp

        # Looked up once: aiohttp's own `trust_env` does it in a thread on every request.
        is_direct = proxy_bypass(self.host) or self.host.startswith(("localhost", "127.", "::1"))
        self._session = aiohttp.ClientSession(
            headers=self._headers,
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),
            proxy=None if is_direct else getproxies().get(urlsplit(self._url).scheme),
        )
        return self._session

    async def close(self) -> None:
        if self._session:
            await self._session.close()
            self._session = None


async def _read(response: "aiohttp.ClientResponse") -> bytes:
    chunks, size = [], 0
    while chunk := await response.content.readany():
        chunks.append(chunk)
        if (size := size + len(chunk)) > MAX_REPLY_BYTES:
            raise TrialError("the reply is over the limit of 64 MB.")
    return b"".join(chunks)


def failure(status: int, content: bytes, headers: Mapping[str, str]) -> TrialError:
    text = content[:20_000].decode(errors="replace")
    message = f"HTTP {status}: {_explanation(text)}"
    if status == 429 and any(code in text for code in _SPENT):
        return FatalError(f"{message} The quota is spent, so waiting will not help.")
    if status in (408, 409, 429) or status >= 500:
        return TransientError(message, _wait_asked_for(headers))
    if status < 400:
        return FatalError(f"{message} Redirects are not followed: give the final address.")
    if status in _CURES and not any(word in text for word in ("moderation", "logprobs")):
        return FatalError(f"{message} {_CURES[status]}")
    return RejectedError(message)


def _explanation(text: str) -> str:
    found: Any = text
    with suppress(msgspec.DecodeError, RecursionError):
        found = msgspec.json.decode(text)
    if isinstance(found, list) and found:
        found = found[0]
    if isinstance(found, dict):
        found = found.get("error") or found.get("detail") or found
    if isinstance(found, dict):
        details = [found[key] for key in ("code", "param") if isinstance(found.get(key), str)]
        found = f"{found.get('message') or found}" + (f" ({', '.join(details)})" if details else "")
    return (shorten(str(found), 2000) or "no explanation").removesuffix(".") + "."


def _wait_asked_for(headers: Mapping[str, str]) -> float | None:
    from email.utils import parsedate_to_datetime

    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return None
