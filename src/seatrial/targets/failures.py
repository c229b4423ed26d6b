"""Sorts a server's refusals: into those to try again, to score, to pass over and to stop on."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec

from seatrial.errors import FatalError, SuspectError, TransientError, TrialError
from seatrial.util.wording import shorten

_SPENT = re.compile(
    r"insufficient_quota|credit_balance|usage_limit_exceeded|spend_limit|billing_not_active"
    r'|"quotaId\W{1,8}\w*PerDay'  # Gemini's
)
_CAPPED = re.compile(r"reached your specified (workspace )?API usage limit")
_FILTER_CODES = re.compile(r"content_filter|invalid_prompt|\w+_policy(_violation)?")
_FILTER_WORDS = re.compile(r"blocked by content filtering policy|content management policy")
_MODERATED = re.compile(r"(?i)\bflagged\b|requires moderation")
_OUT_OF_TOKENS = "max_tokens or model output limit was reached"
_RETRY_DELAY = re.compile(r"retryDelay\W{1,8}(\d{1,6}(?:\.\d+)?)s")
# What an error would have come as, by its `code` or its `type`, had the server not begun to answer.
_STATUS_OF = {
    **dict.fromkeys(("rate_limit_exceeded", "rate_limit_error"), 429),
    **dict.fromkeys(("invalid_request_error", "context_length_exceeded"), 400),
    "data_residency_mismatch": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "overloaded_error": 529,
}


class BadRequestError(TrialError):
    """The server will not take this request as it is."""


class ForbiddenError(BadRequestError, SuspectError):
    """HTTP 403, which may be about one prompt or about the key."""


class CutShortError(TrialError):
    """An error that is really how a model's reply ended: filtered, or at the token limit."""

    def __init__(self, message: str, ending: str = "content filter") -> None:
        super().__init__(message)
        self.ending = ending


def failure(status: int, content: bytes, headers: Mapping[str, str]) -> TrialError:
    """Return the error for a status, whose type says whether to try again, go on or stop."""
    text = content[:20_000].decode(errors="replace")
    error = _error_in(text)
    message = f"HTTP {status}: {_explanation(error)}"
    if (status in (429, 500) and _SPENT.search(text)) or (status == 400 and _CAPPED.search(text)):
        return FatalError(f"{message} The quota is spent, so waiting will not help.")
    is_throttled = status in (429, 529) or (status == 402 and "in_flight_budget" in text)
    may_pass = is_throttled or status in (408, 409) or status >= 500
    if {"true": True, "false": False}.get(headers.get("x-should-retry", ""), may_pass):
        return TransientError(message, _wait_asked_for(headers, text), is_throttled=is_throttled)
    if status < 400:
        return FatalError(f"{message} Redirects are not followed: give the final address.")
    if status == 402:
        return FatalError(f"{message} The account is out of credit.")
    if status in (401, 407):
        return FatalError(message)
    if _is_filtered(status, error, message):
        return CutShortError(message)
    if status == 400 and _OUT_OF_TOKENS in message:
        return CutShortError(message, "token limit")
    return (ForbiddenError if status == 403 else BadRequestError)(message)


def error_within(error: Any) -> TrialError:
    """Return the failure that a server put in the body, having answered 200 too soon."""
    fields = error if isinstance(error, dict) else {}
    code = fields.get("code")
    if isinstance(code, int) and code >= 400:
        status = code
    elif _is_filtered(400, error, str(error)) or "image" in str(code):
        status = 400
    else:
        status = _STATUS_OF.get(str(code)) or _STATUS_OF.get(str(fields.get("type")), 500)
    found = failure(status, msgspec.json.encode({"error": error}), {})
    found.args = (str(found).replace(f"HTTP {status}", "an error inside HTTP 200", 1),)
    return found


def _is_filtered(status: int, error: Any, message: str) -> bool:
    codes = [each.get("code") for each in _layers(error)]
    if any(isinstance(code, str) and _FILTER_CODES.fullmatch(code) for code in codes):
        return status in (400, 403)
    return bool((_MODERATED if status == 403 else _FILTER_WORDS).search(message))


def _error_in(text: str) -> Any:
    """Return the error in a body of any of the usual shapes, or else the text."""
    found: Any = text
    with suppress(msgspec.DecodeError, RecursionError):
        found = msgspec.json.decode(text)
    if isinstance(found, list) and found:
        found = found[0]
    if isinstance(found, dict):
        found = found.get("error") or found.get("detail") or found
    return found


def _layers(error: Any) -> list[dict[str, Any]]:
    """Return an error and, if a gateway has wrapped it around a provider's, that one too."""
    if not isinstance(error, dict):
        return []
    metadata = error.get("metadata")
    if not (isinstance(metadata, dict) and (raw := metadata.get("raw"))):
        return [error]
    inner = _error_in(raw if isinstance(raw, str) else msgspec.json.encode(raw).decode())
    return [error, inner if isinstance(inner, dict) else {"message": inner}]


def _explanation(error: Any) -> str:
    """Return the server's own words."""
    parts = []
    for each in _layers(error):
        details = [each[key] for key in ("code", "param") if isinstance(each.get(key), str)]
        said = str(each.get("message") or each)
        parts.append(f"{said} ({', '.join(details)})" if details else said)
    words = shorten(": ".join(parts) or str(error), 2000) or "no explanation"
    return words.removesuffix(".") + "."


def _wait_asked_for(headers: Mapping[str, str], text: str) -> float | None:
    from email.utils import parsedate_to_datetime

    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return float(match[1]) if (match := _RETRY_DELAY.search(text)) else None
