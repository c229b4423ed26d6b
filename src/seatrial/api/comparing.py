"""The gate's flow, which `diff` and reports share: pair, look, re-run while asked, and decide."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, aclosing, contextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from seatrial import registry
from seatrial.api.branches import PREFIX, Base, as_accepted, can_be_waived
from seatrial.api.stored import open_run
from seatrial.errors import MeasurementError, SeatrialError
from seatrial.model.run import CaseKey, Record, Run, Snapshot
from seatrial.model.verdict import Finding, Verdict
from seatrial.report.material import Material
from seatrial.runner.judge_agreement import validate_judges
from seatrial.runner.rescore import RecordedTarget
from seatrial.runner.session import Session
from seatrial.runner.workspace import Workspace
from seatrial.store import Labels, StoredRun
from seatrial.usercode.threads import wait_for
from seatrial.util.files import absolute
from seatrial.verdict.baseline import Baseline
from seatrial.verdict.evidence import Evidence, Look, Reruns
from seatrial.verdict.pairing import Pairing
from seatrial.verdict.policies import decide

BaselineLike = Run | str | Path


class Sampler:
    """Gives a gate what it needs beyond its run. The base class calls nothing, as `diff` does."""

    may_call = False
    early_stop = False
    in_turn = False

    async def pair(self, baseline: Snapshot, stored: StoredRun) -> Pairing:
        """Pair a run with a baseline, whose replies are scored again where they need to be."""
        run = stored.run
        require_the_same_part(baseline.run, run)
        is_whole = not (run.partial or run.problem)
        pairing = Pairing(baseline, run, stored.records(), is_whole=is_whole)
        if not (stale := pairing.to_rescore()):
            return pairing
        # A run does not keep its checks, so the suite's file must still have them.
        with suppress(SeatrialError), Workspace(run.suite_file, {}) as workspace:
            if workspace.plan.stamp == run.suite:
                target = RecordedTarget(run, workspace.context)
                session = Session(workspace, target, run.seed, with_judges=False)
                async with aclosing(session):
                    return pairing.with_scores(await session.rescore(baseline, stale))
        return pairing

    async def take(self, look: Look, evidence: Evidence) -> Reruns:
        """Make these re-runs, and return all that there have been for this evidence."""
        raise NotImplementedError


async def against(baseline: Snapshot | None, stored: StoredRun, sampler: Sampler) -> Verdict:
    """Return the verdict on a run against one baseline or, with none, by its rules alone."""
    pairing = (await sampler.pair(baseline, stored)).with_replayed(stored) if baseline else None
    evidence = Evidence(
        stored,
        pairing,
        may_call=sampler.may_call,
        early_stop=sampler.early_stop,
        in_turn=sampler.in_turn,
    )
    while isinstance(outcome := decide(evidence), Look):
        evidence = evidence.with_reruns(await sampler.take(outcome, evidence))
    return diagnosed(outcome, stored, evidence)


async def against_a_base(base: Base, stored: StoredRun, sampler: Sampler) -> Verdict:
    """Decide against a base branch and, if that does not pass, against what the branch accepted."""
    run = stored.run
    verdict = Verdict.unmeasured(base.lack)
    if base.baseline:
        verdict = await against(base.baseline, stored, sampler)
    own = None
    if verdict.exit_code and can_be_waived(run, verdict) and (offer := base.offer):
        own = await against(offer, stored.under(as_accepted(run)), sampler)
    return base.conclude(run, verdict, own)


def diagnosed(verdict: Verdict, stored: StoredRun, evidence: Evidence) -> Verdict:
    """Return a verdict with what its broken cases share."""
    if verdict.status == "unmeasured":
        return verdict
    diagnose = registry.part("diagnosis of a verdict")
    return replace(verdict, diagnosis=diagnose(verdict, stored, evidence.pairing, evidence.tables))


def compare_stored(baseline: BaselineLike | Baseline | None, stored: StoredRun) -> Verdict:
    """Give the verdict that a run supports as it stands. None stands for the accepted baseline."""
    run = replace(stored.run, gate=stored.run.own_gate, set_aside=None)
    with ExitStack() as resources:
        try:
            if names_a_base(baseline):
                base = Base.of(str(baseline), run)
                verdict = wait_for(against_a_base(base, stored.under(base.held(run)), Sampler()))
            else:
                old = open_baseline(baseline, run, resources)
                verdict = wait_for(against(old, stored.under(run), Sampler()))
        except MeasurementError as error:
            return Verdict.unmeasured(error)
    gated = stored.verdict()
    if gated is None or not (gated.reruns and gated.baseline and verdict.baseline):
        return verdict
    if gated.baseline.id != verdict.baseline.id:
        return verdict
    text = f"This run's gate also ran cases again, and its verdict was: {gated.status}."
    return verdict.adding([Finding("gate", "note", text)])


def names_a_base(wanted: object) -> bool:
    return isinstance(wanted, str) and wanted.startswith(PREFIX)


def open_baseline(
    wanted: BaselineLike | Baseline | None, run: Run, resources: ExitStack
) -> Snapshot:
    """Open a run, a file or git:REF. None stands for the accepted baseline of a run's target."""
    if not names_a_base(wanted):
        return open_snapshot(
            run.baseline_file if wanted is None else wanted, run.suite_file, resources
        )
    base = Base.of(str(wanted), run)
    if base.baseline is None:
        raise base.lack
    return base.baseline


def open_snapshot(
    wanted: BaselineLike | Baseline, suite_file: Path, resources: ExitStack
) -> Snapshot:
    """Open a run or a file."""
    if isinstance(wanted, Baseline):
        return wanted
    if isinstance(wanted, Run):
        suite_file, wanted = wanted.suite_file, wanted.id
    if isinstance(wanted, str) and re.fullmatch("[0-9a-f]+|latest", wanted):
        stored = resources.enter_context(open_run(wanted, suite_file))
        if stored.run.problem:
            raise MeasurementError(f"run {stored.run.id} is no baseline. {stored.run.problem}")
        return stored
    return Baseline(absolute(Path(wanted)))


def require_the_same_part(baseline: Run, run: Run) -> None:
    if baseline.partial and baseline.selection != run.selection:
        part = baseline.selection
        raise MeasurementError(f"run {baseline.id} is no baseline: it is partial ({part}).")


@contextmanager
def open_material(run: str | None, suite: Path | None, baseline: str | bool) -> Iterator[Material]:
    """Open a run along with its verdict, and the baseline that the verdict was reached against.

    `baseline` names what to compare with, or is False for no verdict. If it is True, a gate's run
    keeps its own verdict, which a second look may have decided, and any other run is compared with
    the accepted baseline.
    """
    with open_run(run, suite) as stored, ExitStack() as resources:
        if any(each.judges for each in stored.run.scenarios.values()):  # labels may be newer
            validate_judges(stored, Labels(stored.run.suite_file))
        verdict = stored.verdict() if baseline is True else None
        wanted = None
        if isinstance(baseline, str):
            wanted = baseline
            verdict = compare_stored(wanted, stored)
            if verdict.run is None:
                open_baseline(wanted, stored.run, resources)  # a slip here is no verdict
        elif baseline and verdict is None and stored.run.baseline_file.exists():
            verdict = compare_stored(None, stored)
            if verdict.baseline and verdict.baseline.id == stored.run.id:
                verdict = None  # the run is itself the baseline
        yield Material(stored, verdict, _baseline(verdict, wanted, stored, resources))


def _baseline(
    verdict: Verdict | None, wanted: str | None, stored: StoredRun, resources: ExitStack
) -> Snapshot | None:
    """Return the baseline that the verdict was reached against, if it can still be found."""
    if verdict is None or verdict.baseline is None:
        return None
    for place in (wanted or verdict.baseline_source, None, verdict.baseline.id):
        with suppress(SeatrialError):
            found = open_baseline(place, stored.run, resources)
            if found.run.id == verdict.baseline.id:
                return found
    return None


def earlier_record(stored: StoredRun, key: CaseKey) -> Record | None:
    """Return what the baseline of a run's gate, or else the accepted one, has of a case."""
    verdict = stored.verdict()
    with ExitStack() as resources, suppress(SeatrialError):
        if verdict is not None:
            baseline = _baseline(verdict, None, stored, resources)
        else:
            baseline = open_baseline(None, stored.run, resources)
        if baseline and baseline.run.id != stored.run.id:
            return dict(Material(stored, None, baseline).earlier({key})).get(key)
    return None
