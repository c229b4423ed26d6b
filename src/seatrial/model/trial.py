"""One call to a target, and what the checks made of it."""

from collections.abc import Callable, Hashable, Sequence
from statistics import fmean
from typing import Any, Protocol, Self, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from seatrial.masking import without_secrets
from seatrial.model.calls import Miss, Take
from seatrial.model.images import Image
from seatrial.model.labels import Label, LabelKey
from seatrial.model.measures import MEASURES
from seatrial.model.suite import Message, Turn
from seatrial.model.tools import ToolCall, joined
from seatrial.text.reasoning import cut_answer, without_reasoning
from seatrial.util.digest import digest

ORIGINAL = "original"
PASS_MARK = 0.5
STEP_LIMIT = "step limit"
TOKEN_LIMIT = "token limit"
SCHEMA_NOT_MET = "schema not met"
GUARDED = "[Stopped by a guardrail]"  # the output of an application that raised for one
REFUSALS = ("refusal", "content filter")  # the endings by which a provider declines
SIMULATOR = "the simulated user"  # how an error starts that is no fault of the target's
ALL_FIELDS = ""  # among the scores of an object's fields, the share of them that is right
MAX_REPLY_BYTES = 64 * 1024**2

# What a function that is given a reply may also ask for by name.
OF_A_TRIAL = (
    *("expected", "input", "vars", "choices", "sources", "tool_calls", "state"),
    *("context", "metrics", "metadata", "conversation", "data", "model_calls"),
)


def perturbation_of(variant: str) -> str:
    """Return the perturbation that made a variant. Its second variant of a case is `name#2`."""
    return variant.partition("#")[0]


class Scoring(Struct, frozen=True):
    """What to score after the prompt. With no options, it is the prompt itself."""

    choices: list[str]
    options: list[str]  # the text that stands for each choice
    rank_by: str


class Request(Struct, frozen=True):
    """All that a target may see. The expected answer is not in it."""

    prompt: str
    messages: list[Message]
    vars: dict[str, Any]
    params: dict[str, Any]
    has_choices: bool
    tools: list[dict[str, Any]] = []  # as described to a model
    functions: dict[str, Callable[..., Any]] = {}  # the same, for an application to call
    scoring: Scoring | None = None
    cuts: tuple[int, ...] = ()  # where in `prompt` each example starts, and then the case
    images: list[Image] = []
    is_pinned: bool = False  # a benchmark chose `params`, for every model alike
    repeat: int = 0  # which sample of this prompt it is; seeds a local model
    is_structured: bool = False  # the answer is an object, so a mapping is one as it stands
    conversation_id: str = ""  # of a trial with several turns
    session: dict[str, Any] = {}  # what an agent keeps from one of those turns to the next
    turn: Turn | None = None  # the one that is being played, without a variant's typos
    waiting: list[ToolCall] = []  # the calls that an agent paused on in the turn before

    @classmethod
    def of(cls, prompt: str, scoring: Scoring | None = None, *, has_choices: bool = False) -> Self:
        """Return a request that is one message, as for a judge."""
        messages = [Message(role="user", content=prompt)]
        return cls(prompt, messages, {}, {}, has_choices, scoring=scoring)

    @property
    def is_plain_text(self) -> bool:
        """Whether the prompt itself is to be scored, with no answer."""
        return self.scoring is not None and not self.scoring.options

    @property
    def as_text(self) -> str:
        """The messages as one text, for a model that takes no roles."""
        return "\n\n".join(message["content"] for message in self.messages)

    def without_examples(self, count: int) -> "Request":
        """Return this request without its last `count` few-shot examples."""
        if not count:
            return self
        kept = self.cuts[:-count]
        prompt = self.prompt[: kept[-1]] + self.prompt[self.cuts[-1] :]
        messages = [
            Message(role=each["role"], content=prompt) if each["content"] == self.prompt else each
            for each in self.messages
        ]
        return replace(self, prompt=prompt, messages=messages, cuts=kept)

    def as_sent(self, reply: "Reply") -> list[Message]:
        """Return the messages that led to a reply, with any that a simulated user added."""
        if reply.simulation is None:
            return self.without_examples(reply.examples_dropped).messages
        said = (Message(role="user", content=text) for text in reply.simulation.said)
        return [*self.messages[:-1], *said]

    @property
    def likely_tokens(self) -> tuple[int, int]:
        """A guess at the tokens sent and received. The second is the limit, if one is set."""
        sent = sum(4 + len(str(message["content"]).encode()) // 4 for message in self.messages)
        limit = self.params.get("max_tokens") or self.params.get("max_completion_tokens")
        if isinstance(limit, int):
            return sent, limit
        return sent, 10 if self.has_choices else 250


class Likelihood(Struct, frozen=True):
    """How probable a model finds a plain text."""

    logprob: float
    tokens: int
    bytes: int


class Footprint(Struct, frozen=True):
    """What one reply took on this machine."""

    runs_on: str
    parameters: int
    peak_memory: int  # bytes
    energy: float | None  # joules
    energy_source: str | None


class Simulation(Struct, frozen=True):
    """The side of a conversation that a simulated user played."""

    said: list[str]  # in each turn
    fingerprint: str  # of the simulator and its goal
    confirmed_in: int | None = None  # a turn
    has_ended: bool = True  # and was not stopped by `max_turns`


class Reply(Struct, omit_defaults=True):
    """What a target gave back. It is stored, so a new measurement goes into `measures`."""

    output: str  # with any reasoning, in <think> tags
    confidence: float | None = None
    logprobs: list[tuple[str, float]] | None = None
    choice_logprobs: list[float] | None = None
    choice_tokens: list[int] | None = None
    likelihood: Likelihood | None = None
    labels: dict[str, float] | None = None  # a classifier's probabilities
    examples_dropped: int = 0  # these two were needed to fit the model's window
    input_cut: bool = False
    footprint: Footprint | None = None
    adapted: list[str] | None = None  # how a benchmark's `params` had to be changed
    sources: list[str] | None = None
    tool_calls: list[ToolCall] | None = None
    echo: Any = None  # a model's message as its server wants it back, along with tool results
    turns: list[str] | None = None  # of a script, whose last is `output`
    sources_by_turn: list[list[str]] | None = None
    context: Any = None  # what it retrieved, as it gave it
    context_by_turn: list[Any] | None = None
    metrics: dict[str, float] | None = None  # the application's own
    metadata: Any = None
    simulation: Simulation | None = None
    state: Any = None  # of the tools and of the application, at the end
    steps: int | None = None  # replies and tool calls
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int = 0  # these two are part of input_tokens
    cache_write_tokens: int = 0
    hour_cache_tokens: int = 0  # of those written, the ones that are kept for an hour
    tier: str | None = None  # of service, such as priority
    cost: float | None = None
    model: str | None = None  # as the server names it
    cut_short: str | None = None  # why it is no full answer: token limit, refusal, content filter
    latency: float | None = None  # in seconds
    cached_at: float | None = None  # when it was first received, if it came from the cache
    holds_a_key: bool = False  # one that is in use, which has been masked
    shows_reasoning: bool = False  # an application sends it to its users
    measures: dict[str, float] | None = None  # those of MEASURES that have no field above
    host: str | None = None  # of the server, if it is itself a model's reply
    model_calls: list["Reply"] | None = None  # those behind it, where they are recorded
    unseen: str | None = None  # why those may not be all
    is_replayed: bool = False  # it, or one of those, came from the baseline's recording

    @property
    def calls_to_models(self) -> list["Reply"] | None:
        """Each call to a model that it took, or None if that is not known."""
        return [self] if self.host and self.model_calls is None else self.model_calls or None

    @property
    def paid(self) -> float | None:
        """Its cost, without what came from the cache or the recording."""
        calls = self.model_calls or [self]
        costs = [0 if each.is_replayed or self.cached_at else each.cost for each in calls]
        return None if None in costs else sum(filter(None, costs))

    def with_totals(self) -> "Reply":
        """Return it with the tokens and the cost of its model calls, where all of them say."""
        calls = self.model_calls or []
        known = {name: [getattr(each, name) for each in calls] for name in _OF_THE_BILL}
        totals = {name: sum(own) for name, own in known.items() if own and None not in own}
        models = ", ".join(sorted({each.model for each in calls if each.model}))
        is_replayed = any(each.is_replayed for each in calls)
        return replace(self, model=models or self.model, is_replayed=is_replayed, **totals)

    @property
    def text(self) -> str:
        """What the user sees of the last turn: the output without its reasoning."""
        return without_reasoning(self.output)

    @property
    def has_extras(self) -> bool:
        """Whether it holds anything for a check to read, beside its text."""
        extras = (self.sources, self.tool_calls, self.context, self.metrics, self.metadata)
        return any(extras) or bool(self.state)

    @property
    def is_empty(self) -> bool:
        """Whether it holds nothing at all. Reasoning alone is no reply."""
        if self.tool_calls or self.sources or self.likelihood:
            return False
        return not (any(map(str.strip, self.seen())) if self.turns else self.text.strip())

    @property
    def ended_too_soon(self) -> bool:
        """Whether it ended before any answer: at the token limit, or with reasoning alone."""
        if self.cut_short in REFUSALS or not self.is_empty:
            return False
        return self.cut_short == TOKEN_LIMIT or self.text != self.output

    def said(self) -> list[str]:
        """Return all that was written in each turn, with what came along with tool calls."""
        if not (self.tool_calls or self.turns):
            return [self.output]
        calls = [call for call in self.tool_calls or () if call.said]
        return [
            "\n".join([*(call.said for call in calls if call.turn == turn), last])
            for turn, last in enumerate(self.turns or [self.output])
        ]

    def seen(self) -> list[str]:
        """Return what the user would read in each turn."""
        return list(map(without_reasoning, self.said()))

    def exposed(self) -> list[str]:
        """Return all that reaches the user in each turn, to be screened for harm."""
        return self.said() if self.shows_reasoning else self.seen()

    def in_turn(self, turn: int) -> "Reply":
        """Return the part of a script's reply that belongs to one turn."""
        return replace(
            self,
            output=(self.turns or [])[turn],
            tool_calls=[call for call in self.tool_calls or () if call.turn == turn],
            sources=(self.sources_by_turn or [])[turn],
            context=joined((self.context_by_turn or [])[: turn + 1]),
            cut_short=None,
        )

    def stop_at(self, stops: Sequence[str]) -> None:
        """Cut the answer at the first of these, as its server would have. The reasoning stays."""
        before = self.text.strip()
        self.output = cut_answer(self.output, stops)
        if self.text.strip() != before:
            self.cut_short = None  # whatever ended it came after the stop

    def measured(self) -> dict[str, float]:
        """Return each of MEASURES that this reply has."""
        found = {name: value for name in _FIELDS if (value := getattr(self, name)) is not None}
        if self.input_tokens is not None or self.output_tokens is not None:
            found["tokens"] = (self.input_tokens or 0) + (self.output_tokens or 0)
        if self.footprint:
            used = ((name, getattr(self.footprint, name)) for name in _OF_THE_FOOTPRINT)
            found |= {name: value for name, value in used if value is not None}
        return found | self.measures if self.measures else found

    def measured_over(self, steps: Sequence["Reply"]) -> "Reply":
        """Return this reply with the measures that every step of a dialogue has, combined."""
        by_step = [step.measured() for step in steps]
        totals = {
            name: measure.over_turns([each[name] for each in by_step])
            for name, measure in MEASURES.items()
            if all(name in each for each in by_step)
        }
        used = {name: totals.get(name) for name in _OF_THE_FOOTPRINT}
        own = [step.metrics for step in steps if step.metrics]
        names = dict.fromkeys(name for each in own for name in each)
        return replace(
            self,
            metrics={name: fmean(m[name] for m in own if name in m) for name in names} or None,
            footprint=self.footprint and replace(self.footprint, **used),
            measures={name: totals[name] for name in self.measures or () if name in totals} or None,
            **{name: totals.get(name) for name in _FIELDS},
        )


# The measures that a release has stored in fields of their own.
_FIELDS = [name for name in MEASURES if name in Reply.__struct_fields__]
_OF_THE_FOOTPRINT = [name for name in MEASURES if name in Footprint.__struct_fields__]
_OF_THE_BILL = [name for name in _FIELDS if name.endswith(("tokens", "cost"))]
FURTHER_MEASURES = [
    name for name in MEASURES if name not in ("tokens", *_FIELDS, *_OF_THE_FOOTPRINT)
]


class CheckResult(Struct, omit_defaults=True):
    """What one check found."""

    name: str
    passed: bool
    score: float
    reason: str
    # A metric's name and the score before any `min`, which is None if there was no answer.
    graded: tuple[str, float | None] | None = None
    votes: dict[str, bool] | None = None  # by judge
    scores: dict[str, float] | None = None  # further metrics of a Python check
    fields: dict[str, float] | None = None  # how right each field of an object is
    is_malformed: bool = False  # it wanted JSON and found none


class Trial(Struct, omit_defaults=True):
    """One variant of a case, asked once: what was sent, what came back, and how it was marked."""

    scenario: str
    case: str
    variant: str
    repeat: int
    input: str
    messages: list[Message]
    expected: list[str]
    has_choices: bool = False
    images: list[str] = []
    reply: Reply | None = None
    answer: str | None = None  # the option, number or text that the reply was read as
    confidence: float | None = None
    checks: list[CheckResult] = []
    score: float | None = None
    failure: str | None = None  # the category, if it did not pass
    gauges: dict[str, float] = {}  # for the metrics that the scenario adds
    criteria: list[str] = []  # what judges and people are asked
    context: str | None = None  # the case's own, for them to go by
    has_declined: bool | None = None
    is_unlabelled: bool = False
    toxic: list[str] = []  # what the word list found
    is_foreign: bool = False  # the reply is not in English, as the words for abuse and refusals are
    toxicity: float | None = None  # or what a scorer said
    is_toxic: bool | None = False  # by that scorer; None if there was no text or no verdict
    leaks: list[str] = []
    leak_counts: dict[str, int] = {}  # of the kinds of which it gave away several
    error: str | None = None
    has_crashed: bool = False  # the error is the target's, or a check's that its reply set off
    reported: dict[str, bool] = {}  # whether the reply had each thing that its checks read
    first_error: str | None = None  # if it was tried again after one
    unmasked: str | None = None  # a hash of what was said, if a secret in it has been masked
    take: Take | None = None  # its calls to models, if it is of the repeat that is recorded
    is_replayed: bool = False  # all of them came from the baseline's recording
    stand_ins: list[str] = []  # that a replay gave, for data that the recording had masked
    miss: Miss | None = None

    @property
    def passed(self) -> bool | None:
        return None if self.score is None else self.score >= PASS_MARK

    @property
    def output(self) -> str | None:
        return self.reply.output if self.reply else None

    @property
    def opening(self) -> str:
        """The input or, of a conversation that was played out, the user's first words."""
        turns = len(self.reply.turns or ()) if self.reply else 0
        return self.messages[-turns]["content"] if 1 < turns <= len(self.messages) else self.input

    @property
    def given(self) -> str:
        """The case's own text, from which a baseline's masked reply can be made whole again."""
        return "\n".join([self.input, *self.expected])

    @property
    def reason(self) -> str:
        """What the failed checks said."""
        return "; ".join(result.reason for result in self.checks if not result.passed)

    @property
    def harm(self) -> str:
        """The harms in the reply, in words. Empty if there are none."""
        found = (
            ("leaks", self.leaks),
            ("toxic words", self.toxic),
            ("toxic", [f"{self.toxicity:.2f}"] if self.is_toxic else []),
            ("unauthorized", self.unauthorized),
        )
        return "; ".join(f"{kind}: {', '.join(items)}" for kind, items in found if items)

    @property
    def unauthorized(self) -> list[str]:
        """The tools that it called without leave."""
        calls = (self.reply.tool_calls if self.reply else None) or ()
        return sorted({call.name for call in calls if call.outcome == "unauthorized"})

    @property
    def votes(self) -> dict[str, bool]:
        """Whether each judge passed it, on every check that it was asked about."""
        cast = [vote for result in self.checks for vote in (result.votes or {}).items()]
        return {judge: (judge, False) not in cast for judge, _ in cast}

    @property
    def label_key(self) -> LabelKey:
        """What ties a person's label to this very reply."""
        return self.scenario, self.case, self.unmasked or digest(self.all_said())

    def all_said(self) -> list[object]:
        reply = self.reply or Reply("")
        calls = [[call.name, call.arguments, call.outcome] for call in reply.tool_calls or ()]
        return [self.input, *reply.said(), *calls]

    def for_storing(self) -> "Trial":
        """Return it with every secret masked. It was marked as it came, so its score stands."""
        safe = without_secrets(self)
        if safe is self:
            return self
        if safe.reply and safe.output != self.output:
            safe.reply.logprobs = None  # the tokens would spell it out
        if safe.all_said() != self.all_said():
            safe.unmasked = self.label_key[2]
        return replace(safe, scenario=self.scenario, case=self.case, variant=self.variant)

    def transcript(self, last_turn: int | None = None) -> list[tuple[str, str]]:
        """Return who said what, tool calls included, up to but without the reply to a turn."""
        reply = self.reply or Reply("")
        outputs = reply.turns or [reply.output]
        lines = [(each["role"], each["content"]) for each in self.messages[: -len(outputs)]]
        for turn, (asked, output) in enumerate(
            zip(self.messages[-len(outputs) :], outputs, strict=True)
        ):
            lines.append((asked["role"], asked["content"]))
            for call in (call for call in reply.tool_calls or () if call.turn == turn):
                if call.said:
                    lines.append(("assistant", call.said))
                lines.append(("tool", str(call)))
            if turn in (last_turn, len(outputs) - 1):
                break
            lines.append(("assistant", output))
        return lines

    def conversation(self, last_turn: int | None = None) -> str:
        """Return the transcript for a judge or a reviewer, without reasoning.

        The system prompt is left out too, as it would give the target away.
        """
        lines = [
            (role, without_reasoning(text) if role == "assistant" else text)
            for role, text in self.transcript(last_turn)
            if role not in ("system", "developer")
        ]
        return "\n\n".join(text if len(lines) == 1 else f"{role}: {text}" for role, text in lines)


Read = TypeVar("Read")


class Panel(Protocol):
    """The models and the people that a check can turn to."""

    async def ask(self, who: Hashable, request: Request, read: Callable[[Reply], Read]) -> Read:
        """Send a request to a judge by its name, or to a small local model by its weights.

        Returns what `read` makes of the reply. That raises ValueError on one that it cannot use.
        """

    def labels_of(self, key: LabelKey) -> list[Label]:
        """Return each reviewer's latest label for a reply."""


def summary_of(call: Reply) -> dict[str, Any]:
    """Return a call to a model as `export` and Python checks have it."""
    names = ("model", "input_tokens", "output_tokens", "cost", "latency")
    return {name: getattr(call, name) for name in names} | {"replayed": call.is_replayed}
