"""The user's own HTTP service as a target, and the request that it is sent."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any, Literal, NamedTuple
from urllib.parse import quote as quote_for_a_path
from urllib.parse import urlencode

import msgspec

from seatrial.errors import FatalError, InputError, SuspectError, TransientError, TrialError
from seatrial.model.suite import Case, look_up
from seatrial.model.tools import as_json
from seatrial.model.trial import Reply, Request
from seatrial.settings.build import build, convert, typed
from seatrial.settings.locations import map_text
from seatrial.targets.apps.app_reply import KEYS, reply_from
from seatrial.targets.apps.service_stream import Stream, StreamedAnswers, last_at
from seatrial.targets.base import Application, Options, Spec, TargetContext, conversation_of
from seatrial.targets.endpoint import CommandToken, Credential, Endpoint, Response, checked_headers
from seatrial.targets.failures import error_within
from seatrial.targets.streams import is_a_stream
from seatrial.usercode.templates import to_json
from seatrial.util.paths import follow
from seatrial.util.wording import quote, suggest

CONVERSATION = "conversation_id"

_PLACEHOLDER = re.compile(r"\{\{\s*(?:vars\.)?([\w.-]+)\s*\}\}")
_SESSION = re.compile(r"\{\{\s*conversation_id\s*\}\}")
_OF_THE_REQUEST = {"input": "prompt"} | {n: n for n in ("prompt", "messages", "vars", "params")}

# Flask and Express send bare text as HTML too. The last is what an unstated type is read as.
_PAGES = ("text/html", "application/xhtml+xml", "application/octet-stream")
_START_OF_A_PAGE = re.compile(
    r"(?i)\s*<(!--|\?xml|(!doctype|html|head|body|title|meta|script)[\s>])"
)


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


class ServiceOptions(Options, kw_only=True):
    """The options of a service: what to send it, and where in its reply to find each value."""

    method: Literal["post", "get", "put", "patch"] = "post"
    body: Any = None
    headers: dict[str, str] = {}
    token_command: str | None = None
    stream: Any = None  # true, or the settings of a Stream
    output: str | None = None  # this and the rest are paths into the reply
    sources: str | None = None
    confidence: str | None = None
    tool_calls: str | None = None
    input_tokens: str | None = None
    output_tokens: str | None = None
    cost: str | None = None
    model: str | None = None
    context: str | None = None
    state: str | None = None
    metrics: Any = None  # or a path for each name
    metadata: Any = None


class ServiceTarget(Application):
    """Sends each request to a URL, and reads the answer from JSON, plain text or a stream."""

    options_type = ServiceOptions
    options: ServiceOptions

    def __init__(
        self, name: str, spec: Spec, options: ServiceOptions, context: TargetContext
    ) -> None:
        super().__init__(name, spec, options, context)
        options.body = {"input": "{{ prompt }}"} if options.body is None else typed(options.body)
        options.stream = _stream(options.stream)
        options.metrics = _path_or_paths(options.metrics, "`metrics`")
        options.metadata = _path_or_paths(options.metadata, "`metadata`")
        template = RequestTemplate(options.use, options.method, options.headers, options.body)
        self._template = template
        self._streamed = StreamedAnswers(options.stream) if options.stream else None
        self._paths = {key: path for key in KEYS if (path := getattr(options, key))}
        self.may_return = tuple(self._paths)
        self.reads_vars = bool(template.variables) or "vars" in template.names
        self.keeps_sessions = template.has_session
        credential = Credential()
        if options.token_command and self.environment.needs_keys:
            credential = CommandToken(options.token_command, self.environment)
        self._endpoint = Endpoint(
            options.use, template.fixed_headers, credential, self.environment, "the address"
        )

    def validate(self, case: Case) -> None:
        self.reads_vars |= self.keeps_sessions and case.var(CONVERSATION) is not None
        for name in self._template.variables:
            if case.var(name) is None:
                cure = suggest(name, ["input", CONVERSATION, *case.vars])
                raise InputError(
                    f"`body` uses `{name}`, which case {case.id} does not have. {cure}"
                )

    async def prepare(self) -> None:
        await self._endpoint.prepare()

    async def call(self, request: Request) -> Reply:
        url, headers, body = self._template.filled_in(request)
        send = partial(self._endpoint.send, body, headers, method=self.options.method, url=url)
        if self._streamed is None:
            return self._read_whole(await send(), request)
        await send(reader := self._streamed.reader())
        text, first_token = self._streamed.read(reader)
        found = self._at_paths(partial(last_at, events=reader.events))
        if found.get("output") is None:
            found["output"] = text
        reply = reply_from(found)
        if first_token is not None:  # what a user waits outranks the service's own word
            reply.measures = {"ttft": first_token}
        return reply

    def _read_whole(self, response: Response, request: Request) -> Reply:
        try:
            document = msgspec.json.decode(response.text)
        except (ValueError, RecursionError) as error:
            if is_a_stream(*response):
                raise FatalError(
                    f"the reply is a stream: {quote(response.text)}. Say where its text is with "
                    "`stream: {event: NAME, text: PATH}`, or `stream: true` if it is bare text."
                ) from None
            wants_json = any(path != "$" for path in self._paths.values())
            if wants_json or not _is_an_answer(response, is_cut_off="truncated" in str(error)):
                raise TransientError(f"the reply is not JSON: {quote(response.text)}.") from None
            return Reply(response.text)
        if isinstance(document, dict | list):
            return reply_from(self._read(document, request))
        return Reply(document if isinstance(document, str) else response.text)

    def _read(self, document: Any, request: Request) -> dict[str, Any]:
        """Return the values at the options' paths in a JSON reply, or raise if it has no answer."""
        path = self.options.output or "output"
        output = follow(document, path)
        if isinstance(document, dict) and document.get("error") and not output:
            raise error_within(document["error"])
        if output is None and request.is_structured and not self.options.output:
            output = document
        if output is None:
            raise SuspectError(
                f"the reply has nothing at `{path}`: {quote(document)}. "
                "Set `output` to the path of the answer."
            )
        return self._at_paths(partial(follow, document)) | {"output": output}

    def _at_paths(self, find: Callable[[str], Any]) -> dict[str, Any]:
        found = {
            key: {k: find(p) for k, p in path.items()} if isinstance(path, dict) else find(path)
            for key, path in self._paths.items()
        }
        if found.get("context", "") is None:  # or the case's own would stand in for it
            found["context"] = []
        return found

    async def close(self) -> None:
        await self._endpoint.close()


def _stream(written: Any) -> Stream | None:
    if isinstance(written, dict):
        return build(Stream, written, "`stream`")
    return Stream() if written is not None and convert(written, bool, "`stream`") else None


def _path_or_paths(written: Any, name: str) -> Any:
    return written and convert(written, dict[str, str] if isinstance(written, dict) else str, name)


def _is_an_answer(response: Response, *, is_cut_off: bool) -> bool:
    """Tell whether a body that is not JSON is plain text, not a gateway's page or broken JSON."""
    start = response.text.lstrip()[:1]
    if start == "{" or (start == "[" and is_cut_off):
        return False
    is_a_page = _START_OF_A_PAGE.match(response.text)
    if response.media_type.endswith("json"):
        return not (is_a_page or start in ("[", '"'))
    return not (is_a_page and response.media_type in _PAGES)
