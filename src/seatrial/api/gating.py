"""A gate that calls its target: it measures a run, and makes the re-runs that policies ask for."""

from collections.abc import Iterable, Mapping
from contextlib import aclosing
from operator import sub
from pathlib import Path
from typing import Any, Literal

from msgspec.structs import replace

from seatrial.api.branches import Base
from seatrial.api.comparing import (
    BaselineLike,
    Sampler,
    against,
    against_a_base,
    diagnosed,
    names_a_base,
    open_snapshot,
    require_the_same_part,
)
from seatrial.api.previewing import calls_for, cost_of
from seatrial.errors import InputError, MeasurementError
from seatrial.model.run import CaseKey, Depth, Readings, Run, Snapshot, baseline_path
from seatrial.model.verdict import Verdict
from seatrial.recording.file import Recording, Replay
from seatrial.runner.session import Session
from seatrial.runner.setup import own_baseline
from seatrial.runner.workspace import Workspace
from seatrial.store import StoredRun
from seatrial.targets import Target
from seatrial.util.wording import plural
from seatrial.verdict.baseline import Baseline
from seatrial.verdict.early import EarlyStop
from seatrial.verdict.evidence import Evidence, Look, Reruns
from seatrial.verdict.pairing import Pairing
from seatrial.verdict.policies import refused, stopped_early
from seatrial.verdict.rules import require_a_limit


class Gating(Sampler):
    """One gate. Creating it refuses whatever can be refused without a call."""

    may_call = True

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
        self.early_stop = early_stop and not workspace.replays  # which has few calls to save
        self._source = str(baseline) if isinstance(baseline, str | Path) else None
        self._baseline: Snapshot | None = None
        self.in_turn = control is not None
        self._pairing: Pairing | None = None
        self._base: Base | None = None
        self._announced: set[str] = set()
        target = workspace.target(target)
        _require_one_comparison(baseline, control, early_stop=early_stop, replay=workspace.replays)
        if control is None and baseline is not False:
            try:
                self._open(baseline, target)
            except MeasurementError:
                Session(workspace, target)  # invalid input outranks a missing baseline
                raise
        seed = self._baseline.run.seed if self._baseline else None
        self._session = session = Session(workspace, target, seed, is_gate=True)
        session.run.traffic.is_a_replay = workspace.replays
        if self._baseline:
            target.recall(self._baseline.run.configuration)
        if self._base:
            session.run = self._base.held(session.run)
            if session.run.gate.waivers and self._base.offer:
                self.early_stop = False  # a waiver needs every case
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
            if self._workspace.replays and not isinstance(self._baseline, Baseline):
                raise InputError(
                    "--replay needs an accepted baseline: a file or git:REF, not a run."
                )

    async def decide(self) -> Verdict:
        """Make the gate's calls, and return its verdict, which is also stored with the run."""
        session = self._session
        async with aclosing(session):
            if self._baseline:
                self._pairing = await self._pair_tasks(self._baseline, session.run)
                if self._pairing.problem:
                    return refused(session.run, self._pairing)
            if self._workspace.replays:
                session.replay = self._replay()
            verdict = await self._measure()
        verdict = replace(verdict, baseline_source=self._source, spent=self._spent())
        session.stored.put_verdict(verdict)
        return verdict

    def _replay(self) -> Replay:
        if not (self._pairing and isinstance(self._baseline, Baseline)):
            return Replay(Recording(""), iter(()))
        lines = self._pairing.earlier({task.key for task in self._session.tasks})
        return Replay(self._baseline.recording, lines)

    async def _measure(self) -> Verdict:
        session = self._session
        early = None
        if self._pairing and self.early_stop:
            cases = [(task.key, task.cluster) for task in session.tasks]
            early = EarlyStop(session.run, cases, self._pairing)
        stored = await session.measure(early.order if early else None, early)
        if early and early.change and session.run.state == "stopped":
            evidence = Evidence(stored, self._pairing, may_call=False)
            verdict = diagnosed(stopped_early(evidence, early.change), stored, evidence)
            return self._base.conclude(session.run, verdict, None) if self._base else verdict
        if self._base:
            return await against_a_base(self._base, stored, self)
        return await against(
            session.control.stored if session.control else self._baseline, stored, self
        )

    async def pair(self, baseline: Snapshot, stored: StoredRun) -> Pairing:
        if self.in_turn:
            return Pairing(baseline, stored.run, stored.records(), is_whole=False)
        if self._pairing and self._pairing.baseline is baseline:
            return self._pairing
        return await self._pair_tasks(baseline, stored.run)

    async def _pair_tasks(self, baseline: Snapshot, run: Run) -> Pairing:
        """Pair the whole suite with a baseline, which can be done before any case is asked."""
        cases = (task.record() for task in self._workspace.plan.tasks())
        pairing = Pairing(baseline, run, cases, is_whole=True)
        if pairing.problem:
            return pairing
        return pairing.with_scores(await self._session.rescore(baseline, pairing.to_rescore()))

    async def take(self, look: Look, evidence: Evidence) -> Reruns:
        session = self._session
        if look.contests:
            (scenario, _), contests = look.contests
            cases, calls = plural(len(contests), "case"), plural(2 * len(contests), "call")
            self._workspace.listener.tell(f"{look.purpose} A judge will compare {cases}: {calls}.")
            choices = {look.contests[0]: await session.prefer(scenario, contests)}
            return evidence.reruns._replace(choices={**evidence.reruns.choices, **choices})
        self._announce(look)
        await session.take(look.depths, with_control=look.with_control, hopeless=evidence.hopeless)
        depths = dict(evidence.reruns.depths)
        for key, depth in look.depths.items():
            depths[key] = depth.joined(depths.get(key, depth))
        readings = {**evidence.reruns.readings, **_reruns_in(session, look.depths, depths)}
        control = dict(evidence.reruns.control)
        if session.control:
            control |= _reruns_in(session.control, look.depths, depths)
        return Reruns(readings, session.rerun, control, depths, evidence.reruns.choices)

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
        price = sum(cost_of(side.run) or 0 for side in sides) / made * calls
        up_to = "" if most == look.depths else "up to "
        done = {key: session.depths.get(key, Depth(0)) for key in most}
        left = [max(map(sub, most[key], done[key])) for key in most]
        self._workspace.listener.tell(
            f"{look.purpose} To find out, {plural(sum(each > 0 for each in left), 'case')} will "
            f"run {'up to ' if len(set(left)) > 1 else up_to}{plural(max(left), 'more time')}: "
            f"{up_to}{plural(calls, 'call')}" + (f", about ${price:.2g}." if price else ".")
        )

    def _spent(self) -> float | None:
        sessions = filter(None, [self._session, self._session.control])
        costs = [cost for each in sessions if (cost := cost_of(each.run)) is not None]
        return sum(costs) if costs else None


def _reruns_in(
    session: Session, cases: Iterable[CaseKey], depths: Mapping[CaseKey, Depth]
) -> dict[CaseKey, list[Readings]]:
    """Return these cases' re-runs. The session may hold more, made for another comparison."""
    found = ((key, session.reruns_of(key)) for key in cases)
    return {key: own[: depths[key].repeats] for key, own in found if own is not None}


def _require_one_comparison(
    baseline: object, control: Any, *, early_stop: bool, replay: bool
) -> None:
    if control is not None and (baseline is not True or early_stop or replay):
        raise InputError(
            "--control takes the place of a stored baseline, so it goes with none of "
            "--baseline, --no-baseline, --early-stop and --replay."
        )
    if replay and baseline is False:
        raise InputError("--replay answers from a baseline's recording. Leave out --no-baseline.")


def _control(workspace: Workspace, candidate: Session, wanted: Any) -> Session:
    if workspace.options.get("ray"):
        raise InputError("--control calls two targets in turn, which --ray cannot. Leave one out.")
    control = Session(workspace, workspace.target(wanted), is_gate=True)
    if not (control.target.is_live and candidate.target.is_live):
        raise InputError(
            "--control needs two live targets. To compare recorded outputs, use `run` and `diff`."
        )
    sides = [(each.run.configuration, each.target.function) for each in (control, candidate)]
    (ours, one), (theirs, other) = sides
    if ours == theirs and not (one and other and one.call != other.call):
        raise InputError(
            f"the control is the candidate itself, {candidate.target.name}, so nothing could "
            "differ. Give --control the known-good target, and -t the changed one."
        )
    return control
