"""The base class of the checks, with what a check is given and what it gives back."""

from collections.abc import Callable, Collection
from typing import Any, ClassVar, NamedTuple, Self

import msgspec
from msgspec import Struct

from seatrial.errors import InputError
from seatrial.model.labels import Panel
from seatrial.model.suite import Case
from seatrial.model.trial import OF_A_TRIAL, PASS_MARK, CheckResult, Reply, Trial
from seatrial.settings.build import build_short
from seatrial.usercode.project import Project

Render = Callable[[str, Callable[[str], str]], str]  # a template, and how to escape its values


class CheckContext(Struct):
    """Everything that a check may read about one reply."""

    case: Case
    reply: Reply
    whole: str  # the reply without its reasoning
    final: str  # the part to compare with `expected`
    option: str | None  # the choice that it picks
    leaks: list[str]
    has_declined: bool
    trial: Trial
    turn: int | None
    panel: Panel

    @property
    def conversation(self) -> str:
        return self.trial.conversation(self.turn)

    @property
    def offered(self) -> dict[str, Any]:
        """The values that a user's function may ask for by name."""
        case = self.case
        reply = self.reply
        expected = case.answers[0] if len(case.answers) == 1 else case.answers
        calls = [msgspec.structs.asdict(call) for call in reply.tool_calls or ()]
        values = (expected, case.input, case.vars, case.choices, reply.sources, calls, reply.state)
        return dict(zip(OF_A_TRIAL, values, strict=True))


class Grade(NamedTuple):
    """A check's score from 0 to 1 and its reason, before any pass mark or negation."""

    score: float
    reason: str
    is_graded: bool = False
    readable: bool = True  # if not, the check fails even when negated
    votes: dict[str, bool] | None = None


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

    def can_read(self, reply: Reply) -> bool:
        """Tell whether a reply with no text still holds an answer."""
        return False

    def validate_tools(self, declared: Collection[str]) -> None:
        """Refuse a slip in the name of one of the case's tools."""

    def filled_in(self, render: Render) -> Self:
        """Return a scenario's check with one case's variables in place of its {{ names }}."""
        return self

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
    turn: int | None = None  # of a script; None for the last reply, with all the calls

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

    def failed(self, reason: str) -> CheckResult:
        """Return the result for a reply that has no answer to examine."""
        graded = (self.metric, None) if self.metric else None
        return CheckResult(self.name, False, 0.0, reason, graded)

    async def run(self, ctx: CheckContext) -> CheckResult:
        """Examine a reply, and apply the pass mark and any negation to its grade."""
        found = await self.check.examine(ctx)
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
        reason = found.reason if self.turn is None else f"turn {self.turn + 1}: {found.reason}"
        return CheckResult(self.name, score >= PASS_MARK, float(score), reason, graded, votes)
