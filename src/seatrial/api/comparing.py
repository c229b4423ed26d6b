"""Compares a stored run with a baseline. No target is called."""

import re
from contextlib import ExitStack
from pathlib import Path

from seatrial.api.accepting import require_acceptable
from seatrial.api.explaining import explained
from seatrial.api.rescoring import paired_with
from seatrial.api.stored import open_run
from seatrial.errors import MeasurementError, SeatrialError
from seatrial.model.run import Run, Snapshot
from seatrial.model.verdict import Verdict
from seatrial.store import StoredRun
from seatrial.util.files import absolute
from seatrial.util.git import file_at
from seatrial.verdict.baseline import Baseline, baseline_path
from seatrial.verdict.comparison import Comparison
from seatrial.verdict.decide import decide
from seatrial.verdict.reruns import Reruns

BaselineLike = Run | str | Path


def open_baseline(
    wanted: BaselineLike | Baseline | None, suite_file: Path, resources: ExitStack
) -> Snapshot:
    """Open a run, a file or git:REF. None stands for the suite's accepted baseline."""
    accepted = baseline_path(suite_file)
    if isinstance(wanted, Baseline):
        return wanted
    if isinstance(wanted, str) and wanted.startswith("git:"):
        return Baseline(accepted, file_at(wanted.removeprefix("git:"), accepted), wanted)
    if isinstance(wanted, Run):
        suite_file, wanted = wanted.suite_file, wanted.id
    if isinstance(wanted, str) and re.fullmatch("[0-9a-f]+|latest", wanted):
        stored = resources.enter_context(open_run(wanted, suite_file))
        if stored.run.problem:
            raise MeasurementError(f"run {stored.run.id} is no baseline. {stored.run.problem}")
        return stored
    return Baseline(accepted if wanted is None else absolute(Path(wanted)))


def require_the_same_part(baseline: Run, run: Run) -> None:
    if baseline.partial and baseline.selection != run.selection:
        part = baseline.selection
        raise MeasurementError(f"run {baseline.id} is no baseline: it is partial ({part}).")


def compare_stored(baseline: BaselineLike | Baseline | None, stored: StoredRun) -> Verdict:
    """Give the verdict that the run supports as it stands, with no re-runs."""
    run = stored.run
    with ExitStack() as resources:
        try:
            old = open_baseline(baseline, run.suite_file, resources)
            require_the_same_part(old.run, run)
        except MeasurementError as error:
            return Verdict.unmeasured(error)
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
    require_acceptable(stored)
    try:
        verdict = compare_stored(None, stored)
    except SeatrialError:
        return None
    return verdict if verdict.baseline else None
