"""The request that a service is sent: its address, headers and body, filled in from a case."""

import re
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import quote as quote_for_a_path
from urllib.parse import urlencode

from seatrial.errors import FatalError, InputError, TrialError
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
_OF_THE_REQUEST = {"input": "prompt"} | {n: n for n in ("prompt", "messages", "vars", "params")}
_UP_TO_THE_PATH = re.compile(r"\w+://[^/?#]*")


class Outgoing(NamedTuple):
    """One call to a service."""

    url: str
    headers: dict[str, str]  # only those that differ from call to call
    body: Any


class RequestTemplate:
    """An address, headers and a body, with {{ names }} in them."""

    def __init__(self, url: str, method: str, headers: dict[str, str], body: Any) -> None:
        if not isinstance(body, dict if method == "get" else dict | list):
            raise InputError("`body` must be a mapping, as in {question: '{{ input }}'}.")
        if (host := _UP_TO_THE_PATH.match(url)) and "{{" in host[0]:
            raise InputError(
                "a case cannot choose an address's host or port. `{{ port }}` needs `start`."
            )
        self.names: set[str] = set()
        map_text([url, headers, body], lambda text: self.names.update(_names_in(text)))
        if not self.names:
            raise InputError("`body` is the same for every case. Put '{{ input }}' in it.")
        self._url = url
        self._is_a_query = method == "get"
        self._headers = {name: value for name, value in headers.items() if "{{" in value}
        self._body = body
        self.variables = sorted(self.names - {*_OF_THE_REQUEST, CONVERSATION})
        self.fixed_headers = {k: v for k, v in headers.items() if k not in self._headers}

    def filled_in(self, request: Request) -> Outgoing:
        value = partial(
            _value, request, conversation_of(request) if CONVERSATION in self.names else None
        )

        def in_the_body(text: str) -> Any:
            if alone := _PLACEHOLDER.fullmatch(text):
                return value(alone)  # on its own, a value keeps its type
            return _PLACEHOLDER.sub(lambda match: _in_text(value(match)), text)

        # Values go into the parsed body, never into JSON text, so they need no escaping.
        body = map_text(self._body, in_the_body)
        url = _PLACEHOLDER.sub(lambda match: _in_an_address(value(match)), self._url)
        headers = {
            name: _PLACEHOLDER.sub(lambda match: _in_a_header(value(match)), text)
            for name, text in self._headers.items()
        }
        if not self._is_a_query:
            return Outgoing(url, checked_headers(headers), body)
        query = urlencode({name: as_json(each) for name, each in body.items()})
        return Outgoing(f"{url}{'&' if '?' in url else '?'}{query}", checked_headers(headers), None)


def _names_in(text: str) -> list[str]:
    """Return the names in a text's {{ placeholders }}, and refuse anything but plain names."""
    if "{{" in _PLACEHOLDER.sub("", text):
        raise InputError(
            f"an address, `headers` and `body` take plain names such as {{{{ input }}}}, "
            f"not {quote(text)}."
        )
    return _PLACEHOLDER.findall(text)


def _value(request: Request, session: Any, match: re.Match[str]) -> Any:
    if match[1] == CONVERSATION:
        return session
    field = _OF_THE_REQUEST.get(match[1])
    if (found := getattr(request, field) if field else look_up(request.vars, match[1])) is None:
        raise FatalError(f"the request uses `{match[1]}`, which neither a case nor `setup` gives.")
    return found


def _in_text(value: Any) -> str:
    return to_json(value) if isinstance(value, dict | list) else str(value)


def _in_an_address(value: Any) -> str:
    if (text := _in_text(value)) in (".", ".."):  # however it is spelt, it would change the path
        raise TrialError(f"{quote(text)} cannot be a part of the address.")
    return quote_for_a_path(text, safe="")


def _in_a_header(value: Any) -> str:
    """Return a value with what a header cannot hold, such as a line break, percent-encoded."""
    return re.sub(r"[^ -~]+", lambda match: quote_for_a_path(match[0]), _in_text(value))
