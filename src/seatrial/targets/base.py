"""What every target has in common, and how one is named."""

from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, Self
from uuid import uuid4

import msgspec
from msgspec import Meta, Struct

from seatrial.errors import InputError
from seatrial.model.run import Audience
from seatrial.model.suite import Case, Scenario, look_up
from seatrial.model.tools import ToolCall, as_json
from seatrial.model.trial import Reply, Request
from seatrial.recording.tape import TOOLS, Asked
from seatrial.settings.build import Amount, Json, Positive
from seatrial.settings.environment import Environment
from seatrial.settings.recording import committable, recorded
from seatrial.usercode.functions import Function
from seatrial.usercode.project import Project
from seatrial.util.digest import digest, settings_but

if TYPE_CHECKING:
    from seatrial.targets.recorder import Recorder

Concurrency = Annotated[int, Meta(ge=1, le=4096)]
Seconds = Annotated[float, Meta(ge=0.001)]
# Every option decides what a target replies, but for those that are named here.
_UNRECORDED = (
    "timeout",
    "retries",
    "concurrency",
    "requests_per_minute",
    "tokens_per_minute",
    "contaminated",
    "token_command",
    "baseline",
    "prompt",  # these two are in each request, and are recorded with the scenario's
    "system",
)
INCIDENTAL = (*_UNRECORDED, "price", "api_key", "api_key_env", "auth", "batch_size", "watts")
_ADDRESS = ("base_url", "headers")  # they key the cache, but a judge may move and stay the same


class Spec(NamedTuple):
    """A target's `use`, parsed."""

    kind: str
    subject: Any  # what follows `kind:`, which is empty if nothing does; or a function
    use: str  # the whole, as it is recorded

    @classmethod
    def parse(cls, use: Any) -> Self:
        if callable(use) or not isinstance(use, str | int | float | list | dict | None):
            module = getattr(use, "__module__", "builtins")
            name = getattr(use, "__qualname__", type(use).__name__)
            return cls("python", use, f"python:{module}:{name}")
        kind, _, subject = str(use).partition(":")
        return cls(kind, subject, str(use))

    @property
    def model(self) -> str:
        """What is behind it: one name for a model, whichever service it is reached through."""
        if self.kind in ("python", "exec", "http", "https"):
            return self.use
        return str(self.subject).rpartition("/")[2]

    @property
    def local_model(self) -> str | None:
        """The `hf:` model that it names, unless a variable has yet to say which."""
        is_known = self.kind == "hf" and "${" not in self.subject
        return self.subject if is_known else None


class Price(Struct, omit_defaults=True):
    """Dollars for a million tokens and for each call, or those listed for `provider:model`."""

    like: str | None = None
    input: Amount | None = None
    output: Amount | None = None
    cache_read: Amount | None = None
    cache_write: Amount | None = None
    call: Amount | None = None

    def __post_init__(self) -> None:
        is_half_given = (self.input is None) != (self.output is None)
        if is_half_given or (self.input is None and self.call is None and not self.like):
            raise InputError("`price` needs both `input` and `output`, or `call`, or `like`.")


class Options(Struct, kw_only=True, omit_defaults=True):
    """The options that every kind of target takes."""

    use: Any
    params: Json = {}
    config: dict[str, Any] = {}
    version: str | None = None
    timeout: Seconds = 120.0
    retries: Annotated[int, Meta(ge=0, le=100)] = 5
    concurrency: Concurrency = 8
    requests_per_minute: Positive | None = None
    tokens_per_minute: Positive | None = None
    price: Price | None = None
    contaminated: Any = None  # scenarios, each with or without a reason
    prompt: str | None = None  # these two outrank a scenario's
    system: str | None = None
    baseline: str | None = None  # its own file, in place of the suite's


class TargetContext(NamedTuple):
    """Where a target finds the user's code and variables."""

    project: Project
    environment: Environment


class Target:
    """Something that answers: what is on trial, or a judge."""

    options_type: type[Options] = Options
    is_model = False  # a model gets the standard prompt, an application the input
    asks_for_tools = False  # and so needs seatrial to run its tool loop
    reads_vars = False
    keeps_sessions = False  # it remembers a conversation by its id
    may_return: Sequence[str] = ()  # the keys of a result, such as `context`
    may_report_cost = True
    is_live = True  # it can answer an input that is not in the case file
    can_be_called = True  # False if it only stands in for the target of an earlier run
    can_score = takes_images = False
    labels: Sequence[str] = ()  # a classifier's
    function: Function | None = None  # if it is one of the user's
    recorder: "Recorder | None" = None  # if it is an application whose calls to models are seen
    has_setup = False
    lacks_key = False  # so it can only be replayed
    most_at_once = 4096  # trials

    def __init__(self, name: str, spec: Spec, options: Options, context: TargetContext) -> None:
        self.name = name
        self.spec = spec
        self.options = options
        self.environment = context.environment
        self.written: dict[str, Any] = {}  # its options, before each ${NAME} was filled in
        self.adaptations: set[str] = set()  # what had to change for the server to answer
        self.counts: Counter[str] = Counter()  # of its calls: live, replayed and unplaced
        self.key_variables: set[str] = set()  # the names of those that it has used

    @property
    def audience(self) -> Audience:
        """Which kind of prompt it is sent."""
        if self.labels:
            return "classifier"
        return "model" if self.is_model else "application"

    @property
    def is_an_application(self) -> bool:
        """Whether all that it returns is what its users get."""
        return self.is_live and not self.is_model

    @property
    def uses_tools(self) -> bool:
        """Whether its tool calls pass through seatrial, so that it need not report them."""
        return self.asks_for_tools

    @property
    def replayed(self) -> list[str]:
        """The columns that hold its outputs."""
        return []

    def admit(self, scenario: Scenario) -> None:
        """Fail before the first call on a scenario that it could not run."""
        if scenario.method == "score" and not self.can_score:
            raise InputError(
                f"`method: score` needs each choice's probability, which {self.name} does not "
                "give. Use an `hf:` language model or `vllm:`, or else `method: ask`.",
                scenario.at("method"),
            )

    def recorded_in(self, case: Case) -> dict[str, Any]:
        """Return a case's variables as a target that replays them reads them."""
        return case.vars

    def validate(self, case: Case) -> None:
        """Fail before the first call on a case that it could not answer."""

    def describe(self) -> dict[str, Any]:
        """Return what decides its replies, secrets included."""
        settings = msgspec.to_builtins(self.options, enc_hook=str)
        return {key: value for key, value in settings.items() if key not in _UNRECORDED}

    def record(self) -> dict[str, Any]:
        """Return that description in a form that is safe to commit."""
        return committable(recorded(self.describe(), self.written, self.environment))

    @property
    def substance(self) -> object:
        """What is behind its name, if that can be known: its weights, or its code."""
        return None

    def fingerprint(self) -> str:
        """Return a hash of what decides its verdicts, as a judge. Keys are no part of it."""
        settings = msgspec.to_builtins(
            settings_but(self.options, (*INCIDENTAL, *_ADDRESS)), enc_hook=str
        )
        if self.substance is not None:
            del settings["use"]  # a file or a folder may move
        safe = recorded(settings, self.written, self.environment)
        safe.pop("keys", None)
        return digest([safe, self.substance], 8)

    def cache_key(self, request: Request) -> object | None:
        """Return everything that decides the reply, or None if that cannot be known."""
        return None

    def asked(self, request: Request) -> Asked | None:
        """Return a request as a recording knows it, if this is a model that can be replayed."""
        if (identity := self.replay_identity) is None:
            return None
        rest = [request.scoring, request.has_choices, *(each.identity for each in request.images)]
        own = {TOOLS: as_json(request.tools), "`params`": as_json(request.params), "method": rest}
        return identity._replace(settings=identity.settings | own, messages=request.messages)

    @cached_property
    def replay_identity(self) -> Asked | None:
        """What all its requests share."""
        return None

    def observed(self) -> dict[str, Any]:
        """Return what it has learnt of its server, to record with the run."""
        return {}

    def recall(self, configuration: dict[str, Any]) -> None:
        """Take note of what the baseline's run had learnt."""

    def around_a_trial(
        self, variables: dict[str, Any]
    ) -> AbstractAsyncContextManager[dict[str, Any]]:
        """Hold what a trial of a case with these variables needs, and give further variables."""
        return nullcontext({})

    async def prepare(self) -> None:
        """Do what the next call needs, and should not be timed for."""

    async def call(self, request: Request) -> Reply:
        """Ask once. Retries, timeouts, pacing and the cache are done around this."""
        raise NotImplementedError

    def with_results(self, reply: Reply, calls: list[ToolCall]) -> list[Any]:
        """Return the messages that hand a model its own calls, and what came of them."""
        raise NotImplementedError

    async def close(self) -> None:
        """Let go of connections and memory. A later call may take them up again."""


def new_conversation() -> str:
    """Return an id that no conversation has had. It is a UUID, which most services take."""
    return str(uuid4())


def conversation_of(request: Request) -> Any:
    """Return a request's `conversation_id`: the case's own, its dialogue's, or a new one."""
    own = look_up(request.vars, "conversation_id")
    return (request.conversation_id or new_conversation()) if own in (None, "") else own
