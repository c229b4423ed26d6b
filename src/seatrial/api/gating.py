"""The gate: measure, look, ask for more for as long as the verdict needs it, and decide."""

from contextlib import aclosing
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from seatrial.api.comparing import BaselineLike, open_baseline, require_the_same_part
from seatrial.api.preview import calls_for
from seatrial.errors import InputError, MeasurementError
from seatrial.model.run import Snapshot
from seatrial.model.verdict import Verdict
from seatrial.runner.session import Session
from seatrial.runner.workspace import Workspace
from seatrial.store import StoredRun
from seatrial.util.wording import plural
from seatrial.verdict.comparison import Comparison, Reruns
from seatrial.verdict.decide import decide, refused, stopped_early
from seatrial.verdict.flips import illustrated
from seatrial.verdict.looks import EarlyStop, Look, next_look
from seatrial.verdict.pairing import Pairing
from seatrial.verdict.rules import require_a_limit


class Gating:
    """One gate. Creating it refuses whatever can be refused without a call."""

    def __init__(
        self, workspace: Workspace, target: Any, baseline: BaselineLike | bool, *, early_stop: bool
    ) -> None:
        if baseline is None:  # which could mean the accepted one, or none
            raise InputError("`baseline` is True for the accepted one, or False for none.")
        self._workspace = workspace
        self._early_stop = early_stop
        self._source = str(baseline) if isinstance(baseline, str | Path) else None
        self._baseline: Snapshot | None = None
        target = workspace.target(target)
        if baseline is not False:
            try:
                wanted = None if baseline is True else baseline
                self._baseline = open_baseline(
                    wanted, workspace.plan.suite.file, workspace.resources
                )
            except MeasurementError:
                Session(workspace, target)  # invalid input outranks a missing baseline
                raise
        seed = self._baseline.run.seed if self._baseline else None
        self._session = session = Session(workspace, target, seed, is_gate=True)
        if self._baseline:
            require_the_same_part(self._baseline.run, session.run)
        else:
            require_a_limit(session.run, any(task.case.must_pass for task in session.tasks))

    async def decide(self) -> Verdict:
        """Make the gate's calls, and return its verdict, which is also stored with the run."""
        run = self._session.run
        pairing = None
        if self._baseline:
            cases = (task.record() for task in self._workspace.plan.tasks())
            pairing = Pairing(self._baseline, run, cases, is_whole=True)
            if pairing.problem:
                return refused(run, pairing)
        async with aclosing(self._session):
            stored, verdict = await self._measure(pairing)
        costs = [cost for cost in (run.spent, run.judge_spent) if cost is not None]
        verdict = replace(
            verdict, baseline_source=self._source, spent=sum(costs) if costs else None
        )
        verdict = illustrated(verdict, stored, pairing)
        stored.put_verdict(verdict)
        return verdict

    async def _measure(self, pairing: Pairing | None) -> tuple[StoredRun, Verdict]:
        session = self._session
        early = None
        if pairing:
            pairing.rescored = await session.rescore(pairing.baseline, pairing.to_rescore)
            if self._early_stop:
                early = EarlyStop(session.run, [task.key for task in session.tasks], pairing)
        stored = await session.measure(early.order if early else None, early)
        if pairing and early and early.change and session.run.state == "stopped":
            return stored, stopped_early(stored, pairing, early.change)

        comparison = Comparison(stored, pairing, early_stop=early is not None)
        reruns = Reruns()
        while look := next_look(comparison, reruns):
            self._announce(look)
            await session.take(look)
            reruns = Reruns(session.reruns, session.rerun)
        return stored, decide(comparison, reruns)

    def _announce(self, look: Look) -> None:
        session = self._session
        times = session.run.gate.confirm
        calls = times * calls_for(session, (task for task in session.tasks if task.key in look))
        price = (session.run.spent or 0) / session.run.trials * calls
        self._workspace.listener.tell(
            f"Something may have got worse. To confirm it, {plural(len(look), 'case')} will run "
            f"{plural(times, 'more time')}: {plural(calls, 'call')}"
            + (f", about ${price:.2g}." if price else ".")
        )
