"""A dry run: what a command would call, and what that would cost."""

from collections.abc import Mapping

from seatrial.model.run import CaseKey, Depth, Preview
from seatrial.model.suite import Case, Message
from seatrial.model.trial import ORIGINAL, Request
from seatrial.plan.scorer import SCORER
from seatrial.plan.tasks import PlannedTrial
from seatrial.runner.calls import cache_key
from seatrial.runner.pricing import Pricing
from seatrial.runner.session import Session
from seatrial.runner.workspace import Workspace
from seatrial.store import Store
from seatrial.targets import Target
from seatrial.verdict.means import SMALL


def preview(workspace: Workspace, sessions: list[Session], *, confirms: bool) -> Preview:
    """Count the calls of these sessions. `confirms` says that a gate may go on to re-runs."""
    found = Preview(sessions[0].run.suite, cases=sessions[0].run.cases, cost=0.0)
    has_cache = workspace.options.get("cache") and Store.exists(workspace.plan.suite.file)
    for session in sessions:
        _add(found, session, workspace.store if has_cache else None)
        if confirms:
            run = session.run
            small = [t.key for t in session.tasks if run.scenarios[t.scenario.name].cases <= SMALL]
            depth = Depth(run.gate.confirm, run.gate.confirm)
            found.confirmation_calls += calls_for(session, dict.fromkeys(small, depth))
    first = sessions[0]
    found.tests_breaks = confirms and first.run.live and first.run.gate.break_test != "off"
    return found


def calls_for(session: Session, depths: Mapping[CaseKey, Depth]) -> int:
    """Count the calls that would take these cases so deep, with their turns and their judges."""
    if not session.target.is_live:
        return 0
    total = 0
    for task in session.tasks:
        if (depth := depths.get(task.key)) is None:
            continue
        done = session.depths.get(task.key, Depth(0))
        original, *variants = map(_calls, task.planned_trials(session.target, session.run.seed))
        total += max(depth.repeats - done.repeats, 0) * original
        total += max(depth.varied - done.varied, 0) * sum(variants)
    return total


def _calls(planned: PlannedTrial) -> int:
    judges = sum(len(each.check.judges or ()) for each in planned.checks)
    return _turns(planned.case) + judges


def _turns(case: Case) -> int:
    """Return how many turns a case takes, at most."""
    return int(case.user.max_turns) if case.user else len(case.turns or [case])


def _add(found: Preview, session: Session, store: Store | None) -> None:
    """Add one session's calls and their cost."""
    run = session.run
    target = session.target
    pricing = Pricing(target, store)
    judges = {name: Pricing(judge, store) for name, judge in session.judges.items()}
    for task in session.tasks:
        for variant, case, checks, request, *_ in task.planned_trials(target, run.seed):
            found.samples.setdefault(f"{task.scenario.name}, to {run.target}", request.messages)
            cost = pricing.estimate(request)
            repeats, turns = run.scenarios[task.scenario.name].repeats, _turns(case)
            found.has_loops |= bool(task.tools) and target.asks_for_tools
            asked = [name for each in checks for name in each.check.judges or ()]
            for judge in asked + [SCORER] * (SCORER in judges):
                found.judge_calls += repeats
                _charge(
                    found,
                    repeats,
                    judges[judge].estimate(_to_judge(request, session.judges[judge])),
                )
            if task.simulator and (by := task.simulator.by) and not session.earlier:
                found.user_calls += repeats * turns
                a_turn = judges[by].estimate(_to_judge(request, session.judges[by]))
                _charge(found, repeats * turns, a_turn)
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
    """Return a request of about the size that a judge reads: instructions, request and reply."""
    rest = Message(role="user", content="word" * (150 + request.likely_tokens[1]))
    return Request("", [*request.messages, rest], {}, judge.options.params, has_choices=False)
