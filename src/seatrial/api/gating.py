"""The gate: measure, look, ask for more for as long as the verdict needs it, and decide."""

from contextlib import aclosing
from pathlib import Path
from typing import Any, Literal

from msgspec.structs import replace

from seatrial.api.branches import Base, as_accepted
from seatrial.api.comparing import (
    BaselineLike,
    explained,
    names_a_base,
    open_snapshot,
    require_the_same_part,
)
from seatrial.api.preview import calls_for
from seatrial.api.rescoring import rescore_baseline, settle_doubts
from seatrial.errors import InputError, MeasurementError
from seatrial.model.run import CaseKey, Depth, Run, Snapshot, baseline_path
from seatrial.model.verdict import Verdict
from seatrial.runner.session import Session
from seatrial.runner.setup import own_baseline
from seatrial.runner.workspace import Workspace
from seatrial.targets import Target
from seatrial.util.wording import plural
from seatrial.verdict.comparison import Comparison
from seatrial.verdict.decide import decide, refused, stopped_early
from seatrial.verdict.early import EarlyStop
from seatrial.verdict.looks import next_look
from seatrial.verdict.pairing import Pairing, pair_tables
from seatrial.verdict.reruns import Look, Reruns
from seatrial.verdict.rules import require_a_limit


class Gating:
    """One gate. Creating it refuses whatever can be refused without a call."""

    def __init__(
        self,
        workspace: Workspace,
        target: Any,
        baseline: BaselineLike | bool,
        *,
        early_stop: bool,
        control: Any = None,
    ) -> None:
        if baseline is None:  # which could mean the accepted one, or none
            raise InputError("`baseline` is True for the accepted one, or False for none.")
        self._workspace = workspace
        self._early_stop = early_stop
        self._source = str(baseline) if isinstance(baseline, str | Path) else None
        self._baseline: Snapshot | None = None
        self._base: Base | None = None
        self._announced: set[str] = set()
        target = workspace.target(target)
        if control is not None and (baseline is not True or early_stop):
            raise InputError(
                "--control takes the place of a stored baseline, so it goes with none of "
                "--baseline, --no-baseline and --early-stop."
            )
        if control is None and baseline is not False:
            try:
                self._open(baseline, target)
            except MeasurementError:
                Session(workspace, target)  # invalid input outranks a missing baseline
                raise
        pin = self._baseline.run.pin if self._baseline else None
        self._session = session = Session(workspace, target, pin, is_gate=True)
        if self._base:
            self._base.hold(session.run)
            if self._base.offer(session.run):
                self._early_stop = False  # a waiver needs every case
            elif self._baseline is None:
                raise self._base.lack
        if control is not None:
            session.control = _control(workspace, session, control)
        elif self._baseline:
            require_the_same_part(self._baseline.run, session.run)
        elif self._base is None:
            require_a_limit(session.run, any(task.case.must_pass for task in session.tasks))

    def _open(self, wanted: BaselineLike | Literal[True], target: Target) -> None:
        suite_file = self._workspace.plan.suite.file
        own = own_baseline(target)
        if names_a_base(wanted):
            self._base = Base(str(wanted), suite_file, target.name, own)
            self._baseline = self._base.baseline
        else:
            place = baseline_path(suite_file, own) if wanted is True else wanted
            self._baseline = open_snapshot(place, suite_file, self._workspace.resources)

    async def decide(self) -> Verdict:
        """Make the gate's calls, and return its verdict, which is also stored with the run."""
        session = self._session
        pairing = self._paired_with(self._baseline) if self._baseline else None
        if pairing and pairing.problem:
            return refused(session.run, pairing)
        async with aclosing(session):
            if self._base:
                verdict = await self._against_the_base(self._base, pairing)
            else:
                verdict = await self._measure(pairing)
        verdict = replace(verdict, baseline_source=self._source, spent=self._spent())
        session.stored.put_verdict(verdict)
        return verdict

    def _paired_with(self, baseline: Snapshot) -> Pairing:
        cases = (task.record() for task in self._workspace.plan.tasks())
        return Pairing(baseline, self._session.run, cases, is_whole=True)

    async def _against_the_base(self, base: Base, pairing: Pairing | None) -> Verdict:
        """Decide against a base branch and, if that blocks, against what the branch accepted."""
        session = self._session
        if pairing:
            verdict = await self._measure(pairing)
        else:
            await session.measure()
            verdict = Verdict.unmeasured(base.lack)
        own = None
        if not verdict and (offer := base.offer(session.run)):
            with as_accepted(session.run):
                pairing = self._paired_with(offer)
                await rescore_baseline(pairing, session)
                own = await self._look(pairing, early_stop=False)
        return base.conclude(session.run, verdict, own)

    async def _measure(self, pairing: Pairing | None) -> Verdict:
        session = self._session
        early = None
        if pairing:
            await rescore_baseline(pairing, session)
            if self._early_stop:
                cases = [(task.key, task.cluster) for task in session.tasks]
                early = EarlyStop(session.run, cases, pairing)
        stored = await session.measure(early.order if early else None, early)
        if pairing and early and early.change and session.run.state == "stopped":
            verdict = stopped_early(stored, pairing, early.change)
            return explained(verdict, stored, pairing, pair_tables(pairing, stored))
        return await self._look(pairing, early_stop=bool(early))

    async def _look(self, pairing: Pairing | None, *, early_stop: bool) -> Verdict:
        """Compare the measured run, and ask again for as long as the verdict needs it."""
        session = self._session
        stored, control = session.stored, session.control
        if pairing:
            await settle_doubts(pairing, session, stored)
        if control:
            pairing = Pairing(control.stored, session.run, stored.records(), is_whole=False)
        comparison = Comparison(stored, pairing, early_stop=early_stop, in_turn=bool(control))
        reruns = Reruns()
        asked: dict[CaseKey, Depth] = {}  # an earlier comparison may have asked for more
        while look := next_look(comparison, reruns):
            self._announce(look)
            await session.take(
                look.depths, with_control=look.with_control, hopeless=comparison.cases.hopeless
            )
            asked |= {key: d.joined(asked.get(key, d)) for key, d in look.depths.items()}
            seen = {k: each[: asked[k].repeats] for k, each in session.reruns.items() if k in asked}
            reruns = Reruns(seen, session.rerun, control.reruns if control else {}, asked)
        return explained(decide(comparison, reruns), stored, pairing, comparison.tables)

    def _announce(self, look: Look) -> None:
        """Say what a kind of re-run is for and what it may cost, before the first of its kind."""
        if look.purpose in self._announced:
            return
        self._announced.add(look.purpose)
        session = self._session
        most = look.most or look.depths
        sides = [session, session.control] if session.control and look.with_control else [session]
        calls = sum(calls_for(side, most) for side in sides)
        if not calls:
            return
        made = sum(side.run.trials + side.run.judge_calls for side in sides)
        price = sum(_cost(side.run) or 0 for side in sides) / made * calls
        up_to = "" if most == look.depths else "up to "
        times = max(depth.repeats for depth in most.values())
        self._workspace.listener.tell(
            f"{look.purpose} To find out, {plural(len(most), 'case')} will run "
            f"{up_to}{plural(times, 'more time')}: {up_to}{plural(calls, 'call')}"
            + (f", about ${price:.2g}." if price else ".")
        )

    def _spent(self) -> float | None:
        sessions = filter(None, [self._session, self._session.control])
        costs = [cost for each in sessions if (cost := _cost(each.run)) is not None]
        return sum(costs) if costs else None


def _control(workspace: Workspace, candidate: Session, wanted: Any) -> Session:
    if workspace.options.get("ray"):
        raise InputError("--control calls two targets in turn, which --ray cannot. Leave one out.")
    control = Session(workspace, workspace.target(wanted), is_gate=True)
    if not (control.target.is_live and candidate.target.is_live):
        raise InputError(
            "--control needs two live targets. To compare recorded outputs, use `run` and `diff`."
        )
    return control


def _cost(run: Run) -> float | None:
    costs = [cost for cost in (run.spent, run.judge_spent, run.user_spent) if cost is not None]
    return sum(costs) if costs else None
