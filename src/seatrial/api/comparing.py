"""Compares a stored run with a baseline. No target is called."""

import re
from contextlib import ExitStack, aclosing
from pathlib import Path

from seatrial.api.bench import Bench, Setup
from seatrial.api.stored import open_run, require_acceptable
from seatrial.errors import MeasurementError, SeatrialError
from seatrial.model.run import CaseKey, Readings, Run, Snapshot
from seatrial.model.verdict import Verdict
from seatrial.runner.rescore import RecordedTarget, rescore_records
from seatrial.store import StoredRun
from seatrial.usercode.threads import wait_for
from seatrial.util.git import file_at
from seatrial.verdict.baseline import Baseline, baseline_path
from seatrial.verdict.comparison import Comparison
from seatrial.verdict.flips import illustrate
from seatrial.verdict.pairing import Pairing

BaselineLike = Run | str | Path


Rescored = dict[CaseKey, list[Readings]]


def open_baseline(
    wanted: BaselineLike | Baseline | None, suite_file: Path, resources: ExitStack
) -> Snapshot:
    accepted = baseline_path(suite_file)
    if isinstance(wanted, Baseline):
        return wanted
    if isinstance(wanted, str) and wanted.startswith("git:"):
        return Baseline(accepted, file_at(wanted.removeprefix("git:"), accepted), wanted)
    if isinstance(wanted, Run):
        suite_file, wanted = Path(wanted._file), wanted.id
    if isinstance(wanted, str) and re.fullmatch("[0-9a-f]+|latest", wanted):
        stored = resources.enter_context(open_run(wanted, suite_file))
        if stored.run.problem:
            raise MeasurementError(f"run {stored.run.id} is no baseline. {stored.run.problem}")
        return stored
    return Baseline(accepted if wanted is None else Path(wanted))


def require_the_same_part(baseline: Run, run: Run) -> None:
    if baseline.partial and baseline.selection != run.selection:
        part = baseline.selection
        raise MeasurementError(f"run {baseline.id} is no baseline: it is partial ({part}).")


def compare_stored(baseline: BaselineLike | Baseline | None, stored: StoredRun) -> Verdict:
    run = stored.run
    with ExitStack() as resources:
        try:
            old = open_baseline(baseline, Path(run._file), resources)
            require_the_same_part(old.run, run)
        except MeasurementError as error:
            return Verdict.unmeasured(error)
        pairing = Pairing(old, run, stored.records(), is_whole=not (run.partial or run.problem))
        rescored = _rescore_by_suite_file(old, pairing, run) if pairing.rescored else {}
        verdict = Comparison(old, stored, pairing, rescored).verdict(can_rerun=False)
        illustrate(verdict, stored, pairing)
        return verdict


def _rescore_by_suite_file(baseline: Snapshot, pairing: Pairing, run: Run) -> Rescored:
    """A run does not keep its checks, so this works only while the file still has them."""
    try:
        bench = Bench(run._file, {})
    except SeatrialError:
        return {}
    if bench.plan.stamp != run.suite:
        return {}
    with bench:
        setup = bench.set_up(RecordedTarget(run, bench.context), run.seed, with_judges=False)
        return wait_for(rescored_by(baseline, pairing, setup, bench))


async def rescored_by(baseline: Snapshot, pairing: Pairing, setup: Setup, bench: Bench) -> Rescored:
    if not pairing.rescored:
        return {}
    by_key = {task.key: task for task in setup.tasks}
    tasks = {
        old: by_key[new] for old in pairing.rescored if (new := pairing.matches[old]) in by_key
    }
    async with aclosing(bench.panel(setup.judges, reads_cache=True)) as panel:
        records = baseline.with_outputs(tasks)
        return await rescore_records(records, tasks, setup.target, panel, setup.run.seed)


def change_of_baseline(stored: StoredRun) -> Verdict | None:
    """What accepting this run would change. None if there is no old baseline that can be read."""
    require_acceptable(stored)
    try:
        verdict = compare_stored(None, stored)
    except SeatrialError:
        return None
    return verdict if verdict.baseline else None
