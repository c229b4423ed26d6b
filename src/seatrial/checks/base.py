"""The base class of the checks, with what a check is given and what it gives back."""

from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any, ClassVar, NamedTuple, Self

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from seatrial.errors import InputError
from seatrial.model.suite import Case
from seatrial.model.trial import PASS_MARK, CheckResult, Panel, Reply, Trial, summary_of
from seatrial.settings.build import build_short
from seatrial.text.objects import json_in
from seatrial.usercode.project import Project

Render = Callable[[str, Callable[[str], str]], str]  # a template, and how to escape its values

ANY_REPLY = "any_reply"
EACH_TURN = ("every_reply", ANY_REPLY)


class CheckContext(Struct):
    """Everything that a check may read about one reply."""

    case: Case
    reply: Reply
    whole: str  # the reply without its reasoning
    final: str  # the part to compare with `expected`
    option: str | None  # the choice that it picks
    leaks: list[str]
    has_declined: bool | None  # None: that cannot be told
    trial: Trial
    turn: int | None
    panel: Panel
    tools: Collection[str] = ()  # the names of those that the case declares
    is_negated: bool = False

    @property
    def conversation(self) -> str:
        return self.trial.conversation(self.turn)

    @property
    def context(self) -> Any:
        """What the target retrieved or, if it does not say, the case's own `context`."""
        return self.case.var("context") if self.reply.context is None else self.reply.context

    def offered(self, names: Collection[str]) -> dict[str, Any]:
        """Return those of the values on offer that a user's function asks for by name."""
        return {name: _OFFERS[name](self) for name in names if name in _OFFERS}


def _expected(ctx: CheckContext) -> Any:
    case = ctx.case
    if isinstance(case.expected, dict):
        return case.expected
    return case.answers[0] if len(case.answers) == 1 else case.answers


def _messages(ctx: CheckContext) -> list[dict[str, str]]:
    lines = [*ctx.trial.transcript(ctx.turn), ("assistant", ctx.whole)]
    return [{"role": role, "content": text} for role, text in lines]


def _data(ctx: CheckContext) -> Any:
    with suppress(ValueError):
        return json_in(ctx.final)
    return None


_OFFERS: dict[str, Callable[[CheckContext], Any]] = {
    "expected": _expected,
    "input": lambda ctx: ctx.case.input,
    "vars": lambda ctx: ctx.case.vars,
    "choices": lambda ctx: ctx.case.choices,
    "sources": lambda ctx: ctx.reply.sources,
    "tool_calls": lambda ctx: list(map(msgspec.structs.asdict, ctx.reply.tool_calls or ())),
    "model_calls": lambda ctx: list(map(summary_of, ctx.reply.calls_to_models or ())),
    "state": lambda ctx: ctx.reply.state,
    "context": lambda ctx: ctx.context,
    "metrics": lambda ctx: (ctx.reply.metrics or {}) | (ctx.reply.measures or {}),
    "metadata": lambda ctx: ctx.reply.metadata,
    "conversation": _messages,
    "data": _data,
}


class Grade(NamedTuple):
    """A check's score from 0 to 1 and its reason, before any pass mark or negation."""

    score: float
    reason: str
    is_graded: bool = False
    readable: bool = True  # if not, the check fails even when negated
    votes: dict[str, bool] | None = None
    scores: dict[str, float] | None = None
    fields: dict[str, float] | None = None
    is_malformed: bool = False  # the reply is no JSON, so the checks after this one do not run


class Check(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The base class of the checks. A subclass sets `name` and implements `examine`.

    A check's fields are its settings, and the first may be given on its own.
    """

    name: ClassVar[str]
    is_costly: ClassVar[bool] = False  # it runs only if all the others pass
    needs_a_person: ClassVar[bool] = False  # so it runs last, and the case gets no variants

    is_self_contained: ClassVar[bool] = True  # it runs no model, and none of the user's code
    asks_to_decline: ClassVar[bool] = False

    @classmethod
    def create(cls, argument: Any, project: Project) -> list[Self]:
        """Make one or more checks from what the suite wrote after the name."""
        return [build_short(cls, argument, f"`{cls.name}`")]

    @property
    def label(self) -> str:
        """The name that its results are shown under."""
        return self.name

    @property
    def reads_expected(self) -> bool:
        return False

    @property
    def judges(self) -> list[str] | None:
        """The judges that it names: None if it takes none, and empty to leave it to the suite."""
        return None

    @property
    def rubric(self) -> list[str]:
        """The criteria that it puts to a judge or a person."""
        return []

    @property
    def reads_extras(self) -> bool:
        """Whether it needs more of a reply than its text."""
        return False

    @property
    def reads_context(self) -> bool:
        """Whether it takes account of what the target retrieved."""
        return False

    @property
    def context_column(self) -> str:
        """The case's variable that stands in for what was retrieved."""
        return "context"

    @property
    def metric(self) -> str | None:
        """The name under which it may report a graded score."""
        return None

    @property
    def pass_mark(self) -> float | None:
        """The least score that passes, or None to keep the score as it is."""
        return None

    @property
    def identity(self) -> object:
        """What decides its results, as it enters a case's fingerprint."""
        return msgspec.to_builtins(self)

    @property
    def ways_to_decline(self) -> list[str]:
        """The team's own phrases that make a reply a refusal."""
        return []

    def is_a_ban(self, negated: bool) -> bool:
        """Tell whether it forbids some wording, and so holds for every reply of a dialogue."""
        return False

    def canonical(self, final: str) -> str | None:
        """Return one form for all answers that it reads alike, which is empty for no answer.

        None leaves that to the usual folding of case and punctuation.
        """
        return None

    def category(self, ctx: CheckContext) -> str | None:
        """Return the kind of failure that it found, if there is a better name than its own."""
        return None

    def validate(self, case: Case) -> None:
        """Fail before the first call on a case that it could not score."""
        if self.reads_expected and not case.answers:
            raise InputError(f"`{self.name}` compares with `expected`, and this case has none.")

    def validate_target(self, case: Case, may_return: Collection[str]) -> None:
        """Fail before the first call if neither the case nor the target has what it needs."""

    def fields_of_nothing(self, case: Case) -> dict[str, float] | None:
        """Return the scores of the fields of a reply that has no answer."""
        return None

    @property
    def knows_the_answer(self) -> bool:
        """Whether it can surely tell a case's right reply from another case's."""
        return self.reads_expected or self.is_costly or self.asks_to_decline

    def reported(self, ctx: CheckContext) -> dict[str, bool]:
        """Return whether the reply has each thing that this check reads beside its text."""
        return {}

    def can_read(self, reply: Reply) -> bool:
        """Tell whether a reply with no text still holds an answer."""
        return False

    def validate_tools(self, declared: Collection[str]) -> None:
        """Refuse a slip in the name of one of the case's tools."""

    def validate_fields(self, expected: Collection[str]) -> None:
        """Refuse a slip in the name of a field, given those that the scenario's cases expect."""

    def filled_in(self, render: Render) -> Self:
        """Return a scenario's check with one case's variables in place of its {{ names }}."""
        return self.reworded(lambda text: render(text, str))

    def reworded(self, reword: Callable[[str], str]) -> Self:
        """Return the same check for a variant in which names or pronouns were swapped."""
        return self

    async def examine(self, ctx: CheckContext) -> Grade:
        """Score one reply, and say why."""
        raise NotImplementedError


class Graded(Check, frozen=True):
    """A check that compares with `expected`, and reports its score as a metric.

    A subclass must have a setting `min`, which is its pass mark.
    """

    @property
    def reads_expected(self) -> bool:
        return True

    @property
    def metric(self) -> str:
        return self.label

    @property
    def pass_mark(self) -> float | None:
        mark: float | None = getattr(self, "min")  # noqa: B009
        return mark


class BoundCheck(NamedTuple):
    """A check as a case uses it: as it is, or negated."""

    check: Check
    negated: bool = False
    # A turn of a script, or one of EACH_TURN. None is the last reply, with all the calls.
    turn: int | str | None = None

    @property
    def name(self) -> str:
        return f"not_{self.check.label}" if self.negated else self.check.label

    @property
    def metric(self) -> str | None:
        name = self.check.metric
        return f"not_{name}" if name and self.negated else name

    def reworded(self, reword: Callable[[str], str]) -> "BoundCheck":
        return self._replace(check=self.check.reworded(reword))

    def category(self, ctx: CheckContext) -> str:
        """Return the kind of failure under which a run counts this reply."""
        if not self.negated and (category := self.check.category(ctx)):
            return category
        return f"failed {self.name}"

    def failed(self, reason: str, case: Case) -> CheckResult:
        """Return the result for a reply that has no answer to examine."""
        graded = (self.metric, None) if self.metric else None
        fields = None if self.negated else self.check.fields_of_nothing(case)
        return CheckResult(self.name, False, 0.0, reason, graded, fields=fields)

    async def run(self, ctx: CheckContext) -> CheckResult:
        """Examine a reply, and apply the pass mark and any negation to its grade."""
        found = await self.check.examine(replace(ctx, is_negated=True) if self.negated else ctx)
        score = whole = float(found.score)
        if self.check.pass_mark is not None:
            score = score >= self.check.pass_mark
        if self.negated and found.readable:
            score = 1 - score
        graded = None
        if self.metric and found.is_graded:
            value = 1 - whole if self.negated else whole
            graded = (self.metric, value)
        votes = found.votes and {judge: vote != self.negated for judge, vote in found.votes.items()}
        return CheckResult(
            self.name,
            score >= PASS_MARK,
            float(score),
            found.reason,
            graded,
            votes,
            found.scores,
            None if self.negated else found.fields,
            found.is_malformed and not self.negated,
        )
