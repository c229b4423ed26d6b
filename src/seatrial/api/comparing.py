"""Compares a stored run with a baseline. No target is called."""

import re
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from msgspec.structs import replace

from seatrial import registry
from seatrial.api.branches import PREFIX, Base, as_accepted, on_its_own_terms
from seatrial.api.rescoring import paired_with
from seatrial.api.stored import open_run
from seatrial.errors import MeasurementError, SeatrialError
from seatrial.model.run import Run, Snapshot
from seatrial.model.verdict import Verdict
from seatrial.store import StoredRun
from seatrial.util.files import absolute
from seatrial.verdict.baseline import Baseline
from seatrial.verdict.comparison import Comparison
from seatrial.verdict.decide import decide
from seatrial.verdict.flips import illustrated
from seatrial.verdict.pairing import Paired, Pairing
from seatrial.verdict.reruns import Reruns

BaselineLike = Run | str | Path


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


def compare_stored(baseline: BaselineLike | Baseline | None, stored: StoredRun) -> Verdict:
    """Give the verdict that the run supports as it stands, with no re-runs."""
    with ExitStack() as resources:
        try:
            if names_a_base(baseline):
                return _against_a_base(Base.of(str(baseline), stored.run), stored)
            with on_its_own_terms(stored.run):
                verdict = _against(open_baseline(baseline, stored.run, resources), stored)
                return replace(verdict, run=replace(stored.run))
        except MeasurementError as error:
            return Verdict.unmeasured(error)


def _against_a_base(base: Base, stored: StoredRun) -> Verdict:
    run = stored.run
    base.hold(run)
    verdict = _against(base.baseline, stored) if base.baseline else Verdict.unmeasured(base.lack)
    own = None
    if not verdict and (offer := base.offer(run)):
        with as_accepted(run):
            own = _against(offer, stored)
    return base.conclude(run, verdict, own)


def _against(old: Snapshot, stored: StoredRun) -> Verdict:
    require_the_same_part(old.run, stored.run)
    pairing = paired_with(old, stored)
    comparison = Comparison(stored, pairing)
    verdict = decide(comparison, Reruns.impossible())
    verdict.notes += _what_its_gate_found(stored, old.run)
    return explained(verdict, stored, pairing, comparison.tables)


def _what_its_gate_found(stored: StoredRun, baseline: Run) -> list[str]:
    gated = stored.verdict()
    if gated is None or not (gated.reruns and gated.baseline and gated.baseline.id == baseline.id):
        return []
    return [f"This run's gate also ran cases again, and its verdict was: {gated.status}."]


def change_of_baseline(stored: StoredRun) -> Verdict | None:
    """Return what accepting this run would change. None if no old baseline can be read."""
    try:
        verdict = compare_stored(None, stored)
    except SeatrialError:
        return None
    return verdict if verdict.baseline else None


def explained(
    verdict: Verdict, stored: StoredRun, pairing: Pairing | None, tables: Mapping[str, Paired]
) -> Verdict:
    """Return a verdict with the text of its first flips, and with its diagnosis."""
    verdict = illustrated(verdict, stored, pairing)
    if verdict.status == "unmeasured":
        return verdict
    return replace(
        verdict, diagnosis=registry.part("diagnosis of a verdict")(verdict, stored, pairing, tables)
    )
