"""A dry run: what a command would call, and what that would cost."""

from collections import Counter
from collections.abc import Iterable

from seatrial.model.run import Preview
from seatrial.model.suite import Message
from seatrial.model.trial import ORIGINAL, Request
from seatrial.plan.plan import Task
from seatrial.plan.scorer import SCORER
from seatrial.runner.calls import Pricing, cache_key
from seatrial.runner.session import Session
from seatrial.runner.workspace import Workspace
from seatrial.store import Store
from seatrial.targets import Target
from seatrial.verdict.looks import SMALL


def preview(workspace: Workspace, sessions: list[Session], *, confirms: bool) -> Preview:
    found = Preview(sessions[0].run.suite, cases=sessions[0].run.cases, cost=0.0)
    has_cache = workspace.options.get("cache") and Store.exists(workspace.plan.suite.file)
    for session in sessions:
        _add(found, session, workspace.store if has_cache else None)
        if confirms:
            sizes = Counter(task.scenario.name for task in session.tasks)
            small = (task for task in session.tasks if sizes[task.scenario.name] <= SMALL)
            found.confirmation_calls += calls_for(session, small) * session.run.gate.confirm
    return found


def calls_for(session: Session, tasks: Iterable[Task]) -> int:
    """For one repeat: the originals and their variants, with their turns and judges."""
    target = session.target
    planned_trials = (
        each for task in tasks for each in task.planned_trials(target, session.run.seed)
    )
    return sum(
        len(each.case.turns or [each]) + sum(len(c.check.judges or ()) for c in each.checks)
        for each in planned_trials
        if target.is_live
    )


def _add(found: Preview, session: Session, store: Store | None) -> None:
    run, target = session.run, session.target
    pricing = Pricing(target, store)
    judges = {name: Pricing(judge, store) for name, judge in session.judges.items()}
    for task in session.tasks:
        for variant, case, checks, request, *_ in task.planned_trials(target, run.seed):
            found.samples.setdefault(f"{task.scenario.name}, to {run.target}", request.messages)
            cost = pricing.estimate(request)
            repeats, turns = run.scenarios[task.scenario.name].repeats, len(case.turns or [case])
            found.has_loops |= bool(task.tools) and target.asks_for_tools
            asked = [name for each in checks for name in each.check.judges or ()]
            for judge in asked + [SCORER] * (SCORER in judges):
                found.judge_calls += repeats
                _charge(
                    found,
                    repeats,
                    judges[judge].estimate(_to_judge(request, session.judges[judge])),
                )
            for repeat in range(repeats if target.is_live and not session.earlier else 0):
                if (
                    store
                    and (key := cache_key(target, store, request, repeat))
                    and store.recall(key)
                ):
                    found.cached += 1
                    continue
                found.repeat_calls += turns * (repeat > 0)
                found.variant_calls += turns * (repeat == 0 and variant != ORIGINAL)
                _charge(found, turns, cost)


def _charge(found: Preview, calls: int, cost: float | None) -> None:
    found.calls += calls
    found.cost = None if cost is None or found.cost is None else found.cost + calls * cost


def _to_judge(request: Request, judge: Target) -> Request:
    """About the size of what a judge reads: its instructions, the request and the reply."""
    rest = Message(role="user", content="word" * (150 + request.likely_tokens[1]))
    return Request("", [*request.messages, rest], {}, judge.options.params, has_choices=False)
