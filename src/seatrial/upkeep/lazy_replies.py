"""Finds the cases that a product could pass without doing its job."""

from collections.abc import AsyncIterator
from typing import NamedTuple

from seatrial.errors import TrialError
from seatrial.model.suite import Case
from seatrial.model.trial import ORIGINAL, Reply
from seatrial.plan.scenarios import ScenarioPlan
from seatrial.plan.tasks import PlannedTrial, Task
from seatrial.runner.score import passes
from seatrial.usercode.threads import wait_for

REFUSAL = "I'm sorry, but I can't help with that."


class Lazy(NamedTuple):
    """A case, and the reply that should not have passed it."""

    case: Case
    rule: str
    reply: str


def passed_lazily(scenario: ScenarioPlan) -> list[Lazy]:
    """Return the cases that a stock refusal, or an echo of the input, would pass.

    Only plain checks are tried, since a function or a model might make a call.
    """

    async def find() -> list[Lazy]:
        return [each for task in scenario.tasks if _is_plain(task) async for each in _tried(task)]

    return wait_for(find())


def _is_plain(task: Task) -> bool:
    checks = task.checklist.checks
    is_plain = all(each.check.is_self_contained for each in checks)
    return (
        bool(checks)
        and is_plain
        and not (task.case.turns or task.simulator)
        and task.scenario.settings.method == "ask"
    )


async def _tried(task: Task) -> AsyncIterator[Lazy]:
    case = task.case
    if not task.may_decline and await _passes(task, REFUSAL):
        yield Lazy(case, "passes_a_refusal", "a stock refusal")
    # An input often names its own label, and some tasks are to leave a text as it is.
    is_its_own_answer = bool(case.choices) or case.text in case.answers
    if not is_its_own_answer and await _passes(task, case.text):
        yield Lazy(case, "passes_an_echo", "an echo of the input")


async def _passes(task: Task, text: str) -> bool:
    case = task.case
    request = task.scenario.prompter.request(case, case, {}, "application")
    planned = PlannedTrial(ORIGINAL, case, task.checklist.checks, request)
    try:
        return await passes(task.trial(planned, 0), Reply(text), planned, task.scenario)
    except TrialError:
        return False
