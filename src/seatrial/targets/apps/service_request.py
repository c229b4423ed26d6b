"""What to send to a user's service: its address, headers and body, with each case filled in."""

import re
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import quote as quote_for_a_path
from urllib.parse import urlencode

from seatrial.errors import InputError, TrialError
from seatrial.model.suite import look_up
from seatrial.model.tools import as_json
from seatrial.model.trial import Request
from seatrial.settings.locations import map_text
from seatrial.targets.base import conversation_of
from seatrial.targets.endpoint import checked_headers
from seatrial.usercode.templates import to_json
from seatrial.util.wording import quote

CONVERSATION = "conversation_id"

_PLACEHOLDER = re.compile(r"\{\{\s*(?:vars\.)?([\w.-]+)\s*\}\}")
_SESSION = re.compile(r"\{\{\s*conversation_id\s*\}\}")
_OF_THE_REQUEST = {"input": "prompt"} | {n: n for n in ("prompt", "messages", "vars", "params")}


class Outgoing(NamedTuple):
    """One call to a service."""

    url: str
    headers: dict[str, str]  # only those that differ from call to call
    body: Any


class RequestTemplate:
    """A body with {{ names }} in it, and an address and headers that may name the conversation."""

    def __init__(self, url: str, method: str, headers: dict[str, str], body: Any) -> None:
        if not isinstance(body, dict if method == "get" else dict | list):
            raise InputError("`body` must be a mapping, as in {question: '{{ input }}'}.")
        names: set[str] = set()
        map_text(body, lambda text: names.update(_names_in(text)))
        if not names:
            raise InputError("`body` is the same for every case. Put '{{ input }}' in it.")
        self._url = url
        self._is_a_query = method == "get"
        self._headers = {name: value for name, value in headers.items() if _SESSION.search(value)}
        self._body = body
        self.names = names
        self.variables = sorted(names - {*_OF_THE_REQUEST, CONVERSATION})
        self.fixed_headers = {k: v for k, v in headers.items() if k not in self._headers}
        self.has_session = CONVERSATION in names or bool(self._headers or _SESSION.search(url))

    def filled_in(self, request: Request) -> Outgoing:
        session = conversation_of(request) if self.has_session else None
        # Values go into the parsed body, never into JSON text, so they need no escaping.
        body = map_text(self._body, partial(_filled, request, session))
        url = _SESSION.sub(lambda _: quote_for_a_path(str(session), safe=""), self._url)
        headers = {k: _SESSION.sub(lambda _: str(session), v) for k, v in self._headers.items()}
        try:
            headers = checked_headers(headers)
        except InputError as error:
            raise TrialError(str(error)) from None
        if not self._is_a_query:
            return Outgoing(url, headers, body)
        query = urlencode({name: as_json(value) for name, value in body.items()})
        return Outgoing(f"{url}{'&' if '?' in url else '?'}{query}", headers, None)


def _names_in(text: str) -> list[str]:
    """Return the names in a text's {{ placeholders }}, and refuse anything but plain names."""
    if "{{" in _PLACEHOLDER.sub("", text):
        raise InputError(f"`body` takes plain names such as {{{{ input }}}}, not {quote(text)}.")
    return _PLACEHOLDER.findall(text)


def _filled(request: Request, session: Any, text: str) -> Any:
    """Return a text of the body with the request's values in place of its placeholders."""

    def value(match: re.Match[str]) -> Any:
        if match[1] == CONVERSATION:
            return session
        field = _OF_THE_REQUEST.get(match[1])
        return getattr(request, field) if field else look_up(request.vars, match[1])

    if alone := _PLACEHOLDER.fullmatch(text):
        return value(alone)  # on its own, a value keeps its type
    return _PLACEHOLDER.sub(lambda match: _in_text(value(match)), text)


def _in_text(value: Any) -> str:
    return to_json(value) if isinstance(value, dict | list) else str(value)
