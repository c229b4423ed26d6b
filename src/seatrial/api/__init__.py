"""The public functions that load a suite, and run, gate, accept and compare a target."""

import logging
from collections import deque
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Unpack

from seatrial.api.accepting import accept_run
from seatrial.api.comparing import BaselineLike, compare_stored
from seatrial.api.gating import Gating
from seatrial.api.stored import open_run
from seatrial.api.topping_up import Means
from seatrial.errors import InputError, MeasurementError
from seatrial.model.run import Run
from seatrial.model.suite import Suite
from seatrial.model.verdict import Verdict
from seatrial.plan.plan import Plan
from seatrial.runner.session import Session
from seatrial.runner.workspace import Options, SuiteLike, Workspace
from seatrial.store import StoredRun
from seatrial.suite import read_suite
from seatrial.usercode.threads import staying_on_this_loop, wait_for

__all__ = ["accept", "agate", "arun", "compare", "gate", "load", "run"]

# The suites and targets of the latest runs, which may be in no file, for `accept` to call again.
_made_with = deque[tuple[str, Means]](maxlen=8)


def load(path: str | Path = "seatrial.yaml") -> Suite:
    """Read a suite and its case files, and check all of it."""
    return Plan(read_suite(Path(path))).suite


def run(suite: SuiteLike, target: Any = None, **options: Unpack[Options]) -> Run:
    """Measure a target: a name in the suite, `kind:name`, a mapping of options, or a function."""
    with Workspace(suite, options) as workspace:
        done = wait_for(Session(workspace, workspace.target(target)).complete())
    _remember(done, suite, target)
    return done


async def arun(suite: SuiteLike, target: Any = None, **options: Unpack[Options]) -> Run:
    """`run`, on the caller's event loop."""
    with Workspace(suite, options) as workspace, staying_on_this_loop():
        return await Session(workspace, workspace.target(target)).complete()


def gate(
    suite: SuiteLike,
    target: Any = None,
    *,
    baseline: BaselineLike | bool = True,
    early_stop: bool = False,
    control: Any = None,
    replay: bool = False,
    **options: Unpack[Options],
) -> Verdict:
    """Measure a target afresh and decide. `baseline` is a file, a run, "git:REF" or False.

    With `replay`, each request that the baseline recorded is answered from that recording.
    """
    try:
        with Workspace(suite, options, replay=replay) as workspace:
            verdict = wait_for(
                Gating(workspace, target, baseline, early_stop=early_stop, control=control).decide()
            )
    except MeasurementError as error:
        return Verdict.unmeasured(error)
    _remember(verdict.run, suite, target)
    return verdict


async def agate(
    suite: SuiteLike,
    target: Any = None,
    *,
    baseline: BaselineLike | bool = True,
    early_stop: bool = False,
    control: Any = None,
    replay: bool = False,
    **options: Unpack[Options],
) -> Verdict:
    """`gate`, on the caller's event loop."""
    try:
        with Workspace(suite, options, replay=replay) as workspace, staying_on_this_loop():
            return await Gating(
                workspace, target, baseline, early_stop=early_stop, control=control
            ).decide()
    except MeasurementError as error:
        return Verdict.unmeasured(error)


def accept(
    run: Run,
    *,
    repeats: int = 3,
    max_cost: float | None = None,
    outputs: bool | None = None,
    reason: str | None = None,
    by: str | None = None,
    extend: bool = False,
    only: str | Sequence[str] = (),
    cases: str | Sequence[str] = (),
) -> Path:
    """Make a complete run the baseline, and return the file to commit.

    The run is first topped up to so many `repeats`, within `max_cost`. With 1, no call is made.
    `only` and `cases` name the scenarios and cases to accept, and leave the rest as they were.
    `outputs` says whether replies are kept. By default, that stays as it was.
    """
    with _stored(run) as stored:
        accepted = accept_run(
            stored,
            dict(_made_with).get(run.id, Means())._replace(max_cost=max_cost),
            repeats=repeats,
            outputs=outputs,
            reason=reason,
            by=by,
            extend=extend,
            only=only,
            cases=cases,
        )
    if accepted.obstacle:
        logging.getLogger("seatrial").warning(accepted.shortfall)
    return accepted.path


def compare(baseline: BaselineLike, run: Run) -> Verdict:
    """Compare a run with another, a baseline file or "git:REF". No target is called."""
    with _stored(run) as stored:
        return compare_stored(baseline, stored)


def _remember(run: Run | None, suite: SuiteLike, target: Any) -> None:
    if run:
        _made_with.append((run.id, Means(suite if isinstance(suite, Suite) else None, target)))


def _stored(run: Run) -> AbstractContextManager[StoredRun]:
    """Open the stored copy of a run, and refuse anything that is not a Run."""
    if not isinstance(run, Run):
        raise InputError(f"expected a Run, such as `verdict.run`, not a {type(run).__name__}.")
    return open_run(run.id, run.suite_file)
