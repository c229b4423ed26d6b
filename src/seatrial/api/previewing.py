"""What `run` lays out before any call: each prompt with each target, and what that would cost."""

import glob
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from seatrial.errors import InputError
from seatrial.model.run import CaseKey, Depth, Preview, Run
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
from seatrial.usercode.templates import read_template
from seatrial.util.files import shown
from seatrial.util.wording import quote
from seatrial.verdict.cases import many_results
from seatrial.verdict.harms import LONG_TRIAL


def read_prompts(patterns: Sequence[str], suite: Path) -> dict[str, str]:
    """Return the text of each prompt that these paths or globs name, by its file's stem."""
    files: dict[str, Path] = {}
    for file in (file for pattern in patterns for file in _files(pattern, suite)):
        if (other := files.setdefault(file.stem, file)).resolve() != file.resolve():
            both = f"{shown(other)} and {shown(file)}"
            raise InputError(f"{both} would give their runs the same name. Rename one.")
    return {stem: read_template(file, "prompt") for stem, file in files.items()}


def _files(pattern: str, suite: Path) -> list[Path]:
    """Return the files that a pattern names from the working folder, or else from the suite's."""
    for folder in (Path(), suite if suite.is_dir() else suite.parent):
        if (folder / pattern).is_file():
            return [folder / pattern]
        names = sorted(glob.glob(pattern, root_dir=folder, recursive=True))  # noqa: PTH207
        if files := [folder / name for name in names if (folder / name).is_file()]:
            return files
    raise InputError(f"--prompt {quote(pattern)} matches no file.")


def matrix(
    workspace: Workspace, wanted: Sequence[Any], prompts: dict[str, str]
) -> Iterator[Target]:
    """Yield each target as it is or, given prompts, once with each and named TARGET+STEM."""
    for each in wanted:
        if not prompts:
            yield workspace.target(each)
        for stem, text in prompts.items():
            target = workspace.target(each)
            if not target.is_live or target.labels:
                raise InputError(
                    f"{target.name} reads no prompt, so --prompt would change nothing."
                )
            target.name += f"+{stem}"
            target.options.prompt = text
            yield target


def preview(workspace: Workspace, sessions: list[Session], *, confirms: bool) -> Preview:
    """Count the calls of these sessions. `confirms` says that a gate may go on to re-runs."""
    found = Preview(sessions[0].run.suite, cases=sessions[0].run.cases, cost=0.0)
    has_cache = workspace.options.get("cache") and Store.exists(workspace.plan.suite.file)
    most_cost = 0.0
    for session in sessions:
        _add(found, session, workspace.store if has_cache else None)
        if confirms and (most := _most_reruns(session)):
            further = Preview(found.suite, found.cases, cost=0.0)
            _add(further, session, None, most)
            found.confirmation_calls += further.calls
            most_cost += further.cost or 0
    found.most_cost = None if found.cost is None else found.cost + most_cost
    return found


def _most_reruns(session: Session) -> int:
    """Return how often a gate can run one case again."""
    run = session.run
    depth = many_results(run.cases) if run.gate.asks_again else 0
    depth = max(depth - 1, run.gate.confirm and max(run.gate.confirm, LONG_TRIAL))
    return depth if run.live else 0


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


def cost_of(run: Run) -> float | None:
    """Return what a run spent on its target, its judges and its simulated users, if known."""
    costs = [cost for cost in (run.spent, run.judge_spent, run.user_spent) if cost is not None]
    return sum(costs) if costs else None


def _calls(planned: PlannedTrial) -> int:
    judges = sum(len(each.check.judges or ()) for each in planned.checks)
    return _turns(planned.case) + judges


def _turns(case: Case) -> int:
    """Return how many turns a case takes, at most."""
    return int(case.user.max_turns) if case.user else len(case.turns or [case])


def _add(found: Preview, session: Session, store: Store | None, times: int | None = None) -> None:
    """Add one session's calls and their cost, with each case asked so many `times`, or as usual."""
    run = session.run
    target = session.target
    pricing = Pricing(target, store)
    judges = {name: Pricing(judge, store) for name, judge in session.judges.items()}
    for task in session.tasks:
        for variant, case, checks, request, *_ in task.planned_trials(target, run.seed):
            found.samples.setdefault(f"{task.scenario.name}, to {run.target}", request.messages)
            cost = pricing.estimate(request)
            repeats, turns = times or run.scenarios[task.scenario.name].repeats, _turns(case)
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
