"""Posts JSON to one address, and sorts the failures into those worth another try and the rest."""

import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urlsplit

import msgspec

from seatrial.errors import (
    FatalError,
    InputError,
    SuspectError,
    TransientError,
    TrialError,
    UnreachableError,
)
from seatrial.model.trial import MAX_REPLY_BYTES
from seatrial.util.wording import shorten

if TYPE_CHECKING:
    import aiohttp

CONNECT_SECONDS = 5

_SPENT = ("insufficient_quota", "credit_balance", "usage_limit_exceeded", "spend_limit")
_CURES = {401: "Check the API key.", 402: "The account is out of credit."}


class BadRequestError(TrialError):
    """The server will not take this request as it is."""


class FilteredError(TrialError):
    """The provider's filter stopped the prompt."""


class ForbiddenError(BadRequestError, SuspectError):
    """HTTP 403, which may be about one prompt or about the key."""


class Response(NamedTuple):
    """The body of a server's answer, and what the server says that it is."""

    content: bytes
    media_type: str


class Endpoint:
    """One address. A refusal that names an `optional` field is never taken for a wrong address."""

    def __init__(
        self, url: str, headers: dict[str, str], what_to_check: str, optional: Sequence[str] = ()
    ) -> None:
        try:
            parts = urlsplit(url)
            self.host = f"{parts.hostname}:{parts.port}" if parts.port else str(parts.hostname)
        except ValueError as error:
            raise InputError(f"the address is invalid: {error}.") from None
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise InputError("the address must start with http:// or https:// and name a host.")
        self._url = url
        self._headers = _checked(headers)
        self._what_to_check = what_to_check
        self._optional = optional
        self._own = {name.lower() for name in headers}
        self._has_worked = False
        self._session: aiohttp.ClientSession | None = None

    async def post(self, body: Any, headers: dict[str, str] | None = None) -> Response:
        """Post a body as JSON. The user's own headers outrank these."""
        import aiohttp

        session = self._session or self._open()
        if headers and self._own:
            headers = {
                name: value for name, value in headers.items() if name.lower() not in self._own
            }
        try:
            # A redirect could carry the key to another host.
            async with session.post(
                self._url, data=msgspec.json.encode(body), headers=headers, allow_redirects=False
            ) as response:
                content = await _read(response)
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            reason = getattr(error, "os_error", None) or "no answer"
            cure = "Check the address, and that the server is up."
            raise UnreachableError(f"cannot reach {self.host}: {reason}. {cure}") from None
        except (aiohttp.ClientError, OSError) as error:  # their text may hold the request's headers
            raise TransientError(f"lost {self.host}: {type(error).__name__}.") from None
        if response.status < 300:
            self._has_worked = True
            return Response(content, response.content_type)
        found = _failure(response.status, content, response.headers)
        # Before any call has worked, these are about the settings and not about one prompt.
        is_early = not self._has_worked and not any(name in str(found) for name in self._optional)
        if is_early and response.status in (403, 404, 405) and isinstance(found, BadRequestError):
            raise FatalError(f"{found} Check {self._what_to_check}, and that the key may use it.")
        raise found

    def _open(self) -> "aiohttp.ClientSession":
        from urllib.request import getproxies, proxy_bypass

        import aiohttp

        # Looked up once: aiohttp's own `trust_env` does it in a thread on every request.
        is_direct = proxy_bypass(self.host) or self.host.startswith(("localhost", "127.", "::1"))
        self._session = aiohttp.ClientSession(
            headers={"content-type": "application/json"} | self._headers,
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS),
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


def _checked(headers: dict[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if not (name + value).isascii() or not (name + value).isprintable():
            raise InputError(f"the header `{name}` holds a line break or a special character.")
    return {name.lower(): value for name, value in headers.items()}


def error_within(error: Any) -> TrialError:
    """Return the failure that a gateway put in the body, having answered 200 too soon."""
    code = error.get("code") if isinstance(error, dict) else None
    status = code if isinstance(code, int) and code >= 400 else 500
    found = _failure(status, msgspec.json.encode({"error": error}), {})
    found.args = (str(found).replace(f"HTTP {status}", "an error inside HTTP 200", 1),)
    return found


def _failure(status: int, content: bytes, headers: Mapping[str, str]) -> TrialError:
    """Return the error for a status, whose type says whether to try again, go on or stop."""
    text = content[:20_000].decode(errors="replace")
    message = f"HTTP {status}: {_explanation(text)}"
    if status in (429, 500) and any(code in text for code in _SPENT):
        return FatalError(f"{message} The quota is spent, so waiting will not help.")
    may_pass = status in (408, 409, 429) or status >= 500
    if {"true": True, "false": False}.get(headers.get("x-should-retry", ""), may_pass):
        return TransientError(message, _wait_asked_for(headers), is_throttled=status in (429, 529))
    if status < 400:
        return FatalError(f"{message} Redirects are not followed: give the final address.")
    if status in _CURES:
        return FatalError(f"{message} {_CURES[status]}")
    is_moderated = status == 403 and re.search(r"(?i)\bflagged\b|requires moderation", message)
    if is_moderated or (status == 400 and "(content_filter" in message):
        return FilteredError(message)
    return (ForbiddenError if status == 403 else BadRequestError)(message)


def _explanation(text: str) -> str:
    """Return the server's own words, from any of the usual shapes of an error."""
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
