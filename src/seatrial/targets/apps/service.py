"""The user's own HTTP service as a target."""

import re
from functools import partial
from typing import Any

import msgspec

from seatrial.errors import InputError, SuspectError, TransientError
from seatrial.model.suite import Case, look_up
from seatrial.model.trial import Reply, Request
from seatrial.settings.build import typed
from seatrial.settings.locations import map_text
from seatrial.targets.apps.app_reply import KEYS, reply_from
from seatrial.targets.base import Application, Options, TargetContext
from seatrial.targets.credentials import CommandToken, Credential
from seatrial.targets.endpoint import Endpoint, Response
from seatrial.targets.failures import error_within
from seatrial.targets.spec import Spec
from seatrial.util.wording import quote, suggest

_PLACEHOLDER = re.compile(r"\{\{\s*(?:vars\.)?([\w.-]+)\s*\}\}")
_OF_THE_REQUEST = {"input": "prompt"} | {n: n for n in ("prompt", "messages", "vars", "params")}
# Flask and Express send bare text as HTML too. The last is what an unstated type is read as.
_PAGES = ("text/html", "application/xhtml+xml", "application/octet-stream")


class ServiceOptions(Options, kw_only=True):
    """The options of a service: what to send it, and where in its reply to find each value."""

    body: Any = None
    headers: dict[str, str] = {}
    token_command: str | None = None
    output: str | None = None  # this and the rest are paths into the reply
    sources: str | None = None
    confidence: str | None = None
    tool_calls: str | None = None
    input_tokens: str | None = None
    output_tokens: str | None = None
    cost: str | None = None
    model: str | None = None


class ServiceTarget(Application):
    """Posts each request to a URL as JSON, and reads the answer from JSON or from plain text."""

    options_type = ServiceOptions
    options: ServiceOptions

    def __init__(
        self, name: str, spec: Spec, options: ServiceOptions, context: TargetContext
    ) -> None:
        super().__init__(name, spec, options, context)
        options.body = {"input": "{{ prompt }}"} if options.body is None else typed(options.body)
        if not isinstance(options.body, dict | list):
            raise InputError("`body` must be a mapping, as in {question: '{{ input }}'}.")
        names: set[str] = set()
        map_text(options.body, lambda text: names.update(_names_in(text)))
        if not names:
            raise InputError("`body` is the same for every case. Put '{{ input }}' in it.")
        self._variables = sorted(names - _OF_THE_REQUEST.keys())
        self.reads_vars = bool(self._variables) or "vars" in names
        self._paths = {key: path for key in KEYS if (path := getattr(options, key))}
        credential = Credential()
        if options.token_command and self.environment.needs_keys:
            credential = CommandToken(options.token_command, self.environment)
        self._endpoint = Endpoint(
            options.use, options.headers, credential, self.environment, "the address"
        )

    def validate(self, case: Case) -> None:
        for name in self._variables:
            if case.var(name) is None:
                cure = suggest(name, ["input", *case.vars])
                raise InputError(
                    f"`body` uses `{name}`, which case {case.id} does not have. {cure}"
                )

    async def prepare(self) -> None:
        await self._endpoint.prepare()

    async def call(self, request: Request) -> Reply:
        # Values go into the parsed body, never into JSON text, so they need no escaping.
        body = map_text(self.options.body, partial(_filled, request))
        response = await self._endpoint.post(body)
        try:
            document = msgspec.json.decode(response.text)
        except (ValueError, RecursionError) as error:
            if self._paths or not _is_an_answer(response, is_cut_off="truncated" in str(error)):
                raise TransientError(f"the reply is not JSON: {quote(response.text)}.") from None
            return Reply(response.text)
        if isinstance(document, dict | list):
            return reply_from(self._read(document))
        return Reply(document if isinstance(document, str) else response.text)

    def _read(self, document: Any) -> dict[str, Any]:
        """Return the values at the options' paths in a JSON reply, or raise if it has no answer."""
        paths = {"output": "output"} | self._paths
        found = {key: _follow(document, re.findall(r"[^.\[\]$]+", p)) for key, p in paths.items()}
        if isinstance(document, dict) and document.get("error") and not found["output"]:
            raise error_within(document["error"])
        if found["output"] is None:
            raise SuspectError(
                f"the reply has nothing at `{paths['output']}`: {quote(document)}. "
                "Set `output` to the path of the answer."
            )
        if isinstance(found["output"], dict | list):
            found["output"] = msgspec.json.encode(found["output"]).decode()
        return found

    async def close(self) -> None:
        await self._endpoint.close()


def _is_an_answer(response: Response, *, is_cut_off: bool) -> bool:
    """Tell whether a body that is not JSON is plain text, not a gateway's page or broken JSON."""
    start = response.text.lstrip()[:1]
    if start == "{" or (start == "[" and is_cut_off):
        return False
    if response.media_type.endswith("json"):
        return start not in ("[", '"', "<")
    return start != "<" or response.media_type not in _PAGES


def _names_in(text: str) -> list[str]:
    """Return the names in a text's {{ placeholders }}, and refuse anything but plain names."""
    if "{{" in _PLACEHOLDER.sub("", text):
        raise InputError(f"`body` takes plain names such as {{{{ input }}}}, not {quote(text)}.")
    return _PLACEHOLDER.findall(text)


def _filled(request: Request, text: str) -> Any:
    """Return a text of the body with the request's values in place of its placeholders."""

    def value(match: re.Match[str]) -> Any:
        field = _OF_THE_REQUEST.get(match[1])
        return getattr(request, field) if field else look_up(request.vars, match[1])

    if alone := _PLACEHOLDER.fullmatch(text):
        return value(alone)  # on its own, a value keeps its type
    return _PLACEHOLDER.sub(lambda match: str(value(match)), text)


def _follow(value: Any, steps: list[str]) -> Any:
    """Return the value at a path of keys and indices, or None. `*` takes every item of a list."""
    if not steps:
        return value
    step, *rest = steps
    if isinstance(value, dict):
        return _follow(value.get(step), rest)
    if isinstance(value, list) and step == "*":
        return [_follow(item, rest) for item in value]
    if isinstance(value, list) and re.fullmatch(r"-?[0-9]+", step):
        return _follow(value[int(step)], rest) if -len(value) <= int(step) < len(value) else None
    return None
