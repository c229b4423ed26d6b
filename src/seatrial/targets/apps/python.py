"""A Python function as a target: the user's own, or one that a plugin makes."""

from collections.abc import Iterator
from contextlib import AsyncExitStack
from itertools import islice
from pathlib import Path
from typing import Any

from seatrial.errors import FatalError, TransientError, TrialError
from seatrial.model.suite import Case
from seatrial.model.trial import GUARDED, Reply, Request
from seatrial.settings.build import Json
from seatrial.settings.locations import map_text
from seatrial.targets.apps.agents import Agent, adapter_for
from seatrial.targets.apps.app_reply import KEYS, reply_from, text_of_a_message
from seatrial.targets.apps.application import Application, ApplicationOptions
from seatrial.targets.base import Spec, TargetContext, conversation_of
from seatrial.targets.recorder import Settings
from seatrial.usercode.columns import ColumnFunction, caution_of_defaults, takes_columns
from seatrial.usercode.contexts import entered
from seatrial.usercode.functions import Function, Yielded, blamed_on
from seatrial.usercode.project import Project, plugin
from seatrial.util.files import here
from seatrial.util.wording import quote

OFFERED = ("messages", "vars", "params", "tools", "images", "conversation_id")

# By name, as each HTTP library and SDK has its own.
_OF_THE_NETWORK = (
    *("ConnectionError", "TimeoutError", "Timeout", "APIConnectionError", "URLError"),
    *("NetworkError", "TimeoutException", "RemoteProtocolError", "ClientConnectionError"),
)


class PythonTarget(Application):
    """The `python:` target, which calls a function with the prompt and what else it asks for."""

    function: Function
    is_another_process = False
    _agent: Agent | None = None
    _has_seen_columns = False

    def __init__(
        self, name: str, spec: Spec, options: ApplicationOptions, context: TargetContext
    ) -> None:
        super().__init__(name, spec, options, context)
        self.function = self._find(context.project)
        self.reads_vars = "vars" in self.function.wants or bool(
            self._agent and self._agent.deps_type
        )
        self.takes_images = "images" in self.function.wants
        self.keeps_sessions = "conversation_id" in self.function.wants or bool(self._agent)
        if self._agent and options.record is None:  # nothing else could tell what it does
            options.record = True
            self.record_with(Settings())
        self.may_return = KEYS

    def _find(self, project: Project) -> Function:
        if self.name == self.spec.use and isinstance(self.spec.subject, str):
            self.spec = self.spec._replace(subject=_as_typed(self.spec.subject, project.folder))
        found = project.find(self.spec.subject, adapter_for)
        if adapter := adapter_for(found):
            self._agent = adapter(found)
            return Function(self._agent.answer, ["request"], project.code(self.spec.subject))
        kind = ColumnFunction if takes_columns(found, OFFERED) else Function
        return kind(found, OFFERED, project.code(self.spec.subject))

    def validate(self, case: Case) -> None:
        if not isinstance(self.function, ColumnFunction):
            if case.vars and not self._has_seen_columns:
                self._has_seen_columns = True
                caution_of_defaults(self.function, OFFERED, case)
        elif not self.has_setup:
            self.function.validate(case)

    @property
    def substance(self) -> object:
        return self.function.code.whole if self._agent else self.function.source_fingerprint

    @property
    def uses_tools(self) -> bool:
        return "tools" in self.function.wants

    def cache_key(self, request: Request) -> object | None:
        # A stored reply would not call the tools again.
        return None if self.uses_tools else super().cache_key(request)

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"code": self.function.code.whole}

    async def open(self, held: AsyncExitStack) -> None:
        await super().open(held)
        if self._agent:
            name = "the agent's MCP server"
            await held.enter_async_context(
                entered(self._agent.connected, name, self.options.timeout)
            )

    async def answer(self, request: Request) -> Reply:
        offered = {name: _offered(name, request) for name in self.function.wants}
        try:
            returned, seconds = await self.function.timed(request.prompt, offered)
            if isinstance(returned, Yielded):
                returned = _gathered(returned)
            reply = reply_from(returned, is_structured=request.is_structured)
        except TrialError as error:
            if type(error.__cause__).__name__.endswith("GuardrailTripwireTriggered"):
                return Reply(GUARDED, tool_calls=[], cut_short="content filter")
            raise _sorted(error) from None
        reply.latency = seconds
        return reply


class PluginOptions(ApplicationOptions, kw_only=True):
    """The options of a plugin's target. `options` is passed to the plugin as keywords."""

    options: Json = {}


class PluginTarget(PythonTarget):
    """A function that a plugin makes, from what follows `kind:` and from `options`."""

    options_type = PluginOptions
    options: PluginOptions

    def _find(self, project: Project) -> Function:
        kind = self.spec.kind
        with blamed_on(f"the plugin for `{kind}` failed"):
            function = plugin("target", kind, ())(self.spec.subject, **self.options.options)
        self.is_model = bool(getattr(function, "is_model", False))
        return project.function(function, OFFERED)

    @property
    def substance(self) -> object:
        return None  # one function serves many models


def _offered(name: str, request: Request) -> object:
    """Return the value for an argument that the function asks for by name."""
    if name == "request":
        return request
    if name == "images":
        return [image.content() for image in request.images]
    if name == "tools":
        return request.functions
    if name == "conversation_id":
        return conversation_of(request)
    # A copy, so that a function which edits its arguments changes no other trial.
    return map_text(getattr(request, name), lambda text: text)


def _gathered(yielded: Yielded) -> dict[str, Any]:
    """Return a generator's pieces as one result: its text joined, and its mappings merged."""
    texts = []
    result: dict[str, Any] = {"metrics": {"ttft": yielded.first_text}}
    for piece in yielded.pieces:
        parts = piece if isinstance(piece, dict) else {"output": text_of_a_message(piece)}
        if not isinstance(text := parts.get("output") or "", str):
            raise TrialError(
                f"the target yielded {quote(text)}. It may yield text, and mappings such as "
                "{'context': documents}."
            )
        texts.append(text)
        for key, value in parts.items():
            if isinstance(value, dict) and isinstance(result.get(key), dict):
                result[key] = result[key] | value
            elif isinstance(value, list) and isinstance(result.get(key), list):
                result[key] = result[key] + value
            elif value is not None:
                result[key] = value
    return result | {"output": "".join(texts)}


def _as_typed(reference: str, folder: Path) -> str:
    """Return a `file:function` reference, made absolute if the file is only where the user is.

    A file named on the command line may be relative to the working folder, and not to the suite.
    """
    file = reference.rpartition(":")[0]
    is_here = (here() / file).is_file() and not (folder / file).is_file()
    return str(here() / reference) if is_here else reference


def _sorted(error: TrialError) -> TrialError:
    """Return a function's error as transient, as fatal or as it is, by its cause.

    What looks like the network's fault is retried. A bug is not, or it would go unseen.
    """
    causes = list(islice(_causes(error), 10))
    statuses = (
        getattr(holder, name, None)
        for each in causes
        for holder in (each, getattr(each, "response", None))
        for name in ("status_code", "status")
    )
    status = next((each for each in statuses if isinstance(each, int)), 0)
    kinds = {kind.__name__ for each in causes for kind in type(each).__mro__}
    is_lost = not status and not kinds.isdisjoint(_OF_THE_NETWORK)
    if is_lost or status in (408, 429) or 500 <= status < 600:
        return TransientError(str(error), is_throttled=status == 429)
    if status in (401, 402):
        return FatalError(f"{error} Check the key and the account.")
    return error


def _causes(error: BaseException) -> Iterator[BaseException]:
    """Yield what an error was raised from, and what that was, and so on."""
    while cause := error.__cause__:
        yield (error := cause)
