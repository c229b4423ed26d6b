"""The user's own HTTP service as a target."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import msgspec

from seatrial.errors import FatalError, InputError, SuspectError, TransientError
from seatrial.model.suite import Case
from seatrial.model.trial import Reply, Request
from seatrial.settings.build import build, convert, typed
from seatrial.targets.apps.app_reply import KEYS, reply_from
from seatrial.targets.apps.service_request import CONVERSATION, RequestTemplate
from seatrial.targets.apps.service_stream import Stream, StreamedAnswers, last_at
from seatrial.targets.base import Application, Options, TargetContext
from seatrial.targets.credentials import CommandToken, Credential
from seatrial.targets.endpoint import Endpoint, Response
from seatrial.targets.failures import error_within
from seatrial.targets.spec import Spec
from seatrial.targets.streams import is_a_stream
from seatrial.util.paths import follow
from seatrial.util.wording import quote, suggest

# Flask and Express send bare text as HTML too. The last is what an unstated type is read as.
_PAGES = ("text/html", "application/xhtml+xml", "application/octet-stream")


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
    if response.media_type.endswith("json"):
        return start not in ("[", '"', "<")
    return start != "<" or response.media_type not in _PAGES
