"""The judges and the people that checks can turn to."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from msgspec.structs import replace

from seatrial.errors import FatalError, InputError, TrialError
from seatrial.model.labels import Label, LabelKey, Read
from seatrial.model.suite import Message, Suite
from seatrial.model.trial import Reply, Request
from seatrial.plan.plan import Plan
from seatrial.plan.scorer import SCORER, Scorer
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
    """Asks a run's judges, toxicity scorer and simulated users, and counts what that takes."""

    def __init__(
        self, sources: dict[str, ReplySource], labels: Labels, scorer: Scorer | None
    ) -> None:
        self.sources = sources
        self.labels = labels
        self._scorer = scorer
        self.judging = Usage()
        self.playing = Usage()

    async def play(self, name: str, messages: list[Message], sample: int) -> str:
        """Return what a model says next as a simulated user."""
        if (source := self.sources.get(name)) is None:
            raise TrialError(f"{name} cannot be called here.")
        request = Request("", messages, {}, source.target.options.params, has_choices=False)

        def vet(reply: Reply) -> None:
            self.playing.add(1, source.pricing.cost(reply))
            if reply.cut_short:
                raise TrialError(f"{name} ended on: {reply.cut_short}.")

        reply = await source.reply(replace(request, prompt=request.as_text), sample, vet)
        if reply is None:
            raise FatalError(str(source.budget and source.budget.refusal))
        return reply.text

    async def ask(self, judge: str, prompt: str, read: Callable[[str], Read]) -> Read:
        if (source := self.sources.get(judge)) is None:
            raise TrialError(f"judge {judge} cannot be called here.")
        messages = [Message(role="user", content=prompt)]
        request = Request(prompt, messages, {}, source.target.options.params, has_choices=False)
        return await self._consult(judge, request, lambda reply: read(reply.output))

    async def toxicity(self, text: str) -> float:
        if self._scorer is None or SCORER not in self.sources:
            raise TrialError("the toxicity scorer cannot be called here.")
        target = self.sources[SCORER].target
        request = self._scorer.request(target, text)
        return await self._consult(SCORER, request, partial(self._scorer.read, target))

    async def _consult(self, judge: str, request: Request, read: Callable[[Reply], Read]) -> Read:
        """Send a request to a judge or the scorer, and return what `read` makes of the reply.

        A reply that is cut short or unreadable is a TrialError, and a spent budget a FatalError.
        """
        source = self.sources[judge]

        def usable(reply: Reply) -> Read:
            try:
                is_answered = request.has_choices and reply.logprobs  # in its first word
                if reply.cut_short and not is_answered:
                    raise ValueError(f"it ended on: {reply.cut_short}")
                return read(reply)
            except ValueError as error:
                raise TrialError(
                    f"unreadable verdict, as {error}: {quote(reply.output, 300)}"
                ) from None

        try:
            reply = await source.reply(
                request, 0, vet=lambda each: usable(self._counted(source, each))
            )
        except TrialError as error:
            who = judge if judge == SCORER else f"judge {judge}"
            error.args = (f"{who}: {error}",)
            raise
        if reply is None:
            raise FatalError(str(source.budget and source.budget.refusal))
        return usable(reply)

    def _counted(self, source: ReplySource, reply: Reply) -> Reply:
        """Add a reply to the count of calls and to the cost, and return it."""
        self.judging.add(1, source.pricing.cost(reply))
        return reply

    def labels_of(self, key: LabelKey) -> list[Label]:
        return self.labels.of(key)

    async def aclose(self) -> None:
        for source in self.sources.values():
            await source.caller.close()


def create_judges(
    plan: Plan, tasks: Sequence[Task], on_trial: Target, context: TargetContext
) -> dict[str, Target]:
    """Make the judges that the tasks' checks and users name, and the toxicity scorer."""
    panels = {tuple(each.check.judges) for each in checks_of(tasks) if each.check.judges}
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
