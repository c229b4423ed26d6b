"""The judges and the people that checks can turn to."""

from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from seatrial.errors import FatalError, InputError, TrialError
from seatrial.model.labels import Label, LabelKey
from seatrial.model.suite import Suite
from seatrial.model.trial import Read, Reply, Request
from seatrial.plan.plan import Plan
from seatrial.plan.scorer import SCORER
from seatrial.plan.tasks import Task, checks_of, players_in
from seatrial.runner.calls import ReplySource
from seatrial.store import Labels
from seatrial.targets import Spec, Target, TargetContext, create_target
from seatrial.util.wording import quote


@dataclass
class Usage:
    """The calls that were made for one purpose, and their cost if it is known."""

    calls: int = 0
    spent: float | None = None

    def add(self, calls: int, cost: float | None) -> None:
        self.calls += calls
        if cost is not None:
            self.spent = (self.spent or 0) + cost


class JudgePanel:
    """The one route to any model that is not on trial: judges, scorers and simulated users."""

    def __init__(self, source_of: Callable[[Hashable], ReplySource | None], labels: Labels) -> None:
        self._source_of = source_of
        self._sources: dict[Hashable, ReplySource] = {}
        self.labels = labels
        self.judging = Usage()
        self.playing = Usage()

    async def ask(
        self,
        who: Hashable,
        request: Request,
        read: Callable[[Reply], Read],
        *,
        as_user: int | None = None,
    ) -> Read:
        """Send a request, and return what `read` makes of the reply.

        `as_user` is the sample, if the model plays a user. A reply that is cut short or unreadable
        is a TrialError, and a spent budget a FatalError.
        """
        source = self._source(who)
        usage = self.judging if as_user is None else self.playing

        def usable(reply: Reply) -> Read:
            try:
                is_answered = request.has_choices and reply.logprobs  # in its first word
                if reply.cut_short and not is_answered:
                    raise ValueError(f"it ended on: {reply.cut_short}")
                return read(reply)
            except ValueError as error:
                what = "verdict" if as_user is None else "message"
                raise TrialError(
                    f"unreadable {what}, as {error}: {quote(reply.output, 300)}"
                ) from None

        def vet(reply: Reply) -> None:
            if isinstance(who, str):  # a small local model is no call to pay for
                usage.add(1, source.pricing.priced(reply).paid)
            usable(reply)

        try:
            request = replace(request, params=source.target.options.params)
            reply = await source.reply(request, as_user or 0, vet)
        except TrialError as error:
            is_a_judge = isinstance(who, str) and who != SCORER and as_user is None
            name = source.target.name
            error.args = (f"judge {name}: {error}" if is_a_judge else f"{name}: {error}",)
            raise
        if reply is None:
            raise FatalError(str(source.budget and source.budget.refusal))
        return usable(reply)

    def _source(self, who: Hashable) -> ReplySource:
        if who not in self._sources:
            if (source := self._source_of(who)) is None:
                raise TrialError(f"{who} cannot be called here.")
            self._sources[who] = source
        return self._sources[who]

    def labels_of(self, key: LabelKey) -> list[Label]:
        return self.labels.of(key)

    async def aclose(self) -> None:
        for source in self._sources.values():
            await source.caller.close()


def create_judges(
    plan: Plan, tasks: Sequence[Task], on_trial: Target, context: TargetContext
) -> dict[str, Target]:
    """Make the judges that the tasks' checks and users name, and the toxicity scorer."""
    panels = {tuple(each.check.judges) for each in checks_of(tasks) if each.check.judges}
    compared = (each.comparison for each in plan.scenarios.values() if each.comparison)
    panels |= {(comparison.by,) for comparison in compared}
    names = sorted({*(name for panel in panels for name in panel), *players_in(tasks)})
    judges = {name: create_judge(plan.suite, name, context) for name in names}
    for panel in panels:
        require_independence([on_trial.options.use], [judges[name] for name in panel])
    if plan.scorer:
        judges[SCORER] = plan.scorer.create(plan.suite, context)
    return judges


def create_judge(suite: Suite, wanted: Any, context: TargetContext) -> Target:
    """Make a judge from its name in the suite or from `kind:name`. It must be a live target."""
    judge = create_target(replace(suite, targets=suite.judges), wanted, context)
    if not judge.is_live:
        raise InputError(f"{judge.name} replays recorded outputs, so it cannot judge new ones.")
    if judge.options.prompt or judge.options.system:
        raise InputError(
            f"judge {judge.name} takes no `prompt` or `system`. Use `criteria` or a `goal`."
        )
    return judge


def require_independence(on_trial: Collection[str], panel: Collection[Target]) -> None:
    """Refuse a panel made only of a target's own model, which tends to like its own answers."""
    for use in on_trial:
        if all(judge.spec.model == Spec.parse(use).model for judge in panel):
            names = ", ".join(judge.name for judge in panel)
            raise InputError(
                f"{names} is the model on trial, and may not be its only judge. Add another."
            )
