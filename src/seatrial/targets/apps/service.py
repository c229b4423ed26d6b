"""The user's own HTTP service as a target."""

import re
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack
from functools import partial
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from seatrial.errors import (
    FatalError,
    InputError,
    SuspectError,
    TransientError,
    UnreachableError,
)
from seatrial.model.suite import Case
from seatrial.model.trial import Reply, Request
from seatrial.settings.build import FLAGS, build_short, convert, typed
from seatrial.targets.apps.app_reply import KEYS, reply_from
from seatrial.targets.apps.application import Application, ApplicationOptions
from seatrial.targets.apps.service_request import CONVERSATION, RequestTemplate
from seatrial.targets.apps.service_stream import Stream, StreamedAnswers, gathered_at
from seatrial.targets.apps.started import PORT, Start, Started
from seatrial.targets.base import Spec, TargetContext
from seatrial.targets.endpoint import CommandToken, Credential, Endpoint, Response
from seatrial.targets.failures import BadRequestError, error_within
from seatrial.targets.streams import is_a_stream
from seatrial.text.objects import follow
from seatrial.util.wording import quote, suggest

_USUAL_BODY = {"input": "{{ prompt }}"}
# Flask and Express send bare text as HTML too. The last is what an unstated type is read as.
_PAGES = ("text/html", "application/xhtml+xml", "application/octet-stream")
_START_OF_A_PAGE = re.compile(
    r"(?i)\s*<(!--|\?xml|(!doctype|html|head|body|title|meta|script)[\s>])"
)


class ServiceOptions(ApplicationOptions, kw_only=True):
    """The options of a service: what to send it, and where in its reply to find each value."""

    method: Literal["post", "get", "put", "patch"] = "post"
    body: Any = None
    headers: dict[str, str] = {}
    token_command: str | None = None
    start: Any = None  # a command, or the settings of a Start
    stream: Any = None  # true, a format, or the settings of a Stream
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
        options.body = dict(_USUAL_BODY) if options.body is None else typed(options.body)
        options.stream = _stream(options.stream)
        options.metrics = _path_or_paths(options.metrics, "`metrics`")
        options.metadata = _path_or_paths(options.metadata, "`metadata`")
        address = options.use
        self._started = None
        if options.start is not None:
            options.start = build_short(Start, options.start, "`start`")
            self._started = Started(options.start, address, context.project.folder)
            self.variables["port"] = self._started.port
            address = PORT.sub(str(self._started.port), address)
        if self.recorder:
            if not self._started:
                raise InputError("`record` sees only a service that seatrial starts. Add `start`.")
            self.most_at_once = 1  # a service does not say which request a call is for
            self.recorder.is_serial = True
        template = RequestTemplate(address, options.method, options.headers, options.body)
        self._template = template
        self._streamed = options.stream and StreamedAnswers(
            options.stream, may_retry=options.retries > 0
        )
        self._paths = {key: path for key in KEYS if (path := getattr(options, key))}
        self.may_return = tuple(self._paths)
        self.reads_vars = bool(template.variables) or "vars" in template.names
        self.keeps_sessions = CONVERSATION in template.names
        credential = Credential()
        if options.token_command and self.environment.needs_keys:
            credential = CommandToken(options.token_command, self.environment)
        self._endpoint = Endpoint(
            address, template.fixed_headers, credential, self.environment, "the address"
        )

    def validate(self, case: Case) -> None:
        self.reads_vars |= self.keeps_sessions and case.var(CONVERSATION) is not None
        is_linked = self.keeps_sessions or "messages" in self._template.names or self.has_setup
        if (len(case.turns or ()) > 1 or case.user) and not is_linked:
            raise InputError(
                f"{self.name} could not tell that these turns are one conversation. Put "
                "'{{ messages }}' or '{{ conversation_id }}' in its request."
            )
        for name in self._template.variables if not self.has_setup else ():
            if case.var(name) is None and name not in self.variables:
                cure = suggest(name, ["input", CONVERSATION, *case.vars])
                raise InputError(
                    f"the address, `headers` or `body` uses `{name}`, which case {case.id} "
                    f"does not have. {cure}"
                )

    def observed(self) -> dict[str, Any]:
        is_known = self._streamed and self._streamed.marks_its_end is not None
        return {"stream_ends": self._streamed.marks_its_end} if is_known else {}

    def recall(self, configuration: dict[str, Any]) -> None:
        if self._streamed and self._streamed.marks_its_end is None:
            self._streamed.marks_its_end = configuration.get("stream_ends")

    async def open(self, held: AsyncExitStack) -> None:
        await super().open(held)
        held.push_async_callback(self._endpoint.close)
        if self._started:
            variables = held.enter_context(self.through_the_gateway())
            await held.enter_async_context(self._started.running(variables))

    async def prepare(self) -> None:
        await super().prepare()
        await self._endpoint.prepare()

    async def answer(self, request: Request) -> Reply:
        try:
            return await self._ask(replace(request, vars=self.variables | request.vars))
        except BadRequestError as error:
            if self.options.body != _USUAL_BODY:
                raise
            cure = "It was sent `input` alone. Set `body` if it takes something else."
            raise BadRequestError(f"{error} {cure}") from None
        except UnreachableError:
            if self._started and (death := self._started.death()):
                raise FatalError(death) from None
            raise

    async def _ask(self, request: Request) -> Reply:
        url, headers, body = self._template.filled_in(request)
        send = partial(self._endpoint.send, body, headers, method=self.options.method, url=url)
        if not self._streamed:
            return self._read_whole(await send(), request)
        await send(reader := self._streamed.reader())
        answer = self._streamed.read(reader)
        found = self._at_paths(partial(gathered_at, events=reader.events))
        own = {"output": answer.text, "tool_calls": answer.tool_calls}
        reply = reply_from(own | {key: each for key, each in found.items() if each is not None})
        reply.cut_short = answer.cut_short
        if answer.first_token is not None:  # what a user waits outranks the service's own word
            reply.measures = {"ttft": answer.first_token}
        return reply

    def _read_whole(self, response: Response, request: Request) -> Reply:
        try:
            document = msgspec.json.decode(response.text)
        except (ValueError, RecursionError) as error:
            if is_a_stream(*response):
                raise FatalError(
                    f"the reply is a stream: {quote(response.text)}. Say where its text is with "
                    "`stream: {event: NAME, text: PATH}`, "
                    "`stream: vercel`, `stream: langgraph`, or `stream: true` for bare text."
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
                f"Set `output` to the path of the answer{_likeliest_path(document)}, "
                'or to "$" for all its fields. What is left out is not gated.'
            )
        return self._at_paths(lambda _, path: follow(document, path)) | {"output": output}

    def _at_paths(self, find: Callable[[str, str], Any]) -> dict[str, Any]:
        found = {
            key: {k: find("", p) for k, p in path.items()}
            if isinstance(path, dict)
            else find(key, path)
            for key, path in self._paths.items()
        }
        if found.get("context", "") is None:  # or the case's own would stand in for it
            found["context"] = []
        return found


def _likeliest_path(document: Any) -> str:
    """Suggest the path of a reply's longest text that is in no list."""

    def texts(value: Any, *path: str) -> Iterator[tuple[int, str]]:
        if isinstance(value, str):
            yield len(value), ".".join(path)
        elif isinstance(value, dict) and len(path) < 5:
            for key, each in value.items():
                yield from texts(each, *path, key)

    _, path = max(texts(document), default=(0, ""))
    return f", such as {quote(path)}" if path else ""


def _stream(written: Any) -> Stream | None:
    if written is None or (flag := FLAGS.get(str(written).lower())) is False:
        return None
    return build_short(Stream, None if flag else written, "`stream`")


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
