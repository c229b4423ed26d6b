"""The gate is run, compare, confirm. A diff is the middle step alone."""

import re
from contextlib import ExitStack, aclosing
from pathlib import Path
from typing import Any

from seatrial.api.bench import Bench, Setup
from seatrial.api.preview import calls_for
from seatrial.api.stored import open_run, require_acceptable
from seatrial.core.errors import MeasurementError, SeatrialError, plural
from seatrial.core.git import file_at
from seatrial.core.run import CaseKey, Readings, Run, Snapshot
from seatrial.core.verdict import Verdict
from seatrial.core.waiting import wait_for
from seatrial.runner.rescore import Absent, rescore_records
from seatrial.store import StoredRun
from seatrial.verdict.baseline import Baseline, baseline_path
from seatrial.verdict.comparison import Comparison
from seatrial.verdict.decision import conclude, decided, introduce, require_a_limit, stopped_early
from seatrial.verdict.early import EarlyStop
from seatrial.verdict.flips import flips_in, illustrate
from seatrial.verdict.paired import pair_tables
from seatrial.verdict.pairing import Pairing

BaselineLike = Run | str | Path
Rescored = dict[CaseKey, list[Readings]]


class Gating:
    """Whatever can be refused without a call is refused before the first."""

    def __init__(
        self, bench: Bench, target: Any, baseline: BaselineLike | bool, *, early_stop: bool
    ) -> None:
        self._bench, self._early_stop = bench, early_stop
        self._source = str(baseline) if isinstance(baseline, str | Path) else None
        target, self._baseline = bench.target(target), None
        try:
            if baseline is not False:
                wanted = None if baseline is True else baseline
                self._baseline = open_baseline(wanted, bench.plan.suite.file, bench.resources)
        except MeasurementError:
            bench.set_up(target)  # invalid input outranks a missing baseline
            raise
        self.setup = bench.set_up(target, self._baseline.run.seed if self._baseline else None)
        old = self._baseline.run if self._baseline else None
        if old and old.partial and old.selection != bench.selection:
            raise MeasurementError(f"run {old.id} is no baseline: it is partial ({old.selection}).")
        if old is None:
            require_a_limit(self.setup.run, any(task.case.must_pass for task in self.setup.tasks))

    async def decide(self) -> Verdict:
        if self._baseline is None:
            stored = await self._bench.measure(self.setup, is_gate=True)
            verdict = conclude(Verdict(status="unmeasured"), stored)
            illustrate(verdict, stored, None, None)
            stored.put_verdict(verdict)
            return verdict
        return await self._against(self._baseline)

    async def _against(self, baseline: Snapshot) -> Verdict:
        bench, setup, run = self._bench, self.setup, self.setup.run
        pairing = Pairing(baseline, run, (t.record() for t in bench.plan.tasks()), is_whole=True)
        if pairing.problem:
            verdict = decided(introduce(baseline.run, run, pairing))
            verdict.run = None
            return verdict
        rescored = await _rescore(baseline, pairing, setup, bench)
        early = None
        if self._early_stop:
            early = EarlyStop(baseline, run, [task.key for task in setup.tasks], pairing, rescored)
        order = early.order if early else None
        stored = await bench.measure(setup, is_gate=True, order=order, stop_after=early)
        if early and early.change and run.state == "stopped":
            verdict = stopped_early(introduce(baseline.run, run, pairing), run, early.change)
            verdict.flips = flips_in(pair_tables(baseline, stored, pairing, rescored))
        else:
            comparison = Comparison(baseline, stored, pairing, rescored, early_stop=bool(early))
            verdict = comparison.verdict(await self._second_look(comparison.to_rerun()))
        illustrate(verdict, stored, baseline, pairing)
        verdict.baseline_source = self._source
        stored.put_verdict(verdict)
        return verdict

    async def _second_look(self, keys: set[CaseKey]) -> StoredRun | None:
        if not keys:
            return None
        setup, times = self.setup, self.setup.run.gate.confirm
        tasks = (task for task in setup.tasks if task.key in keys)
        calls = times * calls_for(setup, tasks)
        price = (setup.run.spent or 0) / setup.run.trials * calls
        self._bench.listener.tell(
            f"Something may have got worse. To confirm it, {plural(len(keys), 'case')} will run "
            f"{plural(times, 'more time')}: {plural(calls, 'call')}"
            + (f", about ${price:.2g}." if price else ".")
        )
        return await self._bench.rerun(setup, keys, times)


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


def compare_stored(baseline: BaselineLike | Baseline | None, stored: StoredRun) -> Verdict:
    run = stored.run
    with ExitStack() as resources:
        try:
            old = open_baseline(baseline, Path(run._file), resources)
        except MeasurementError as error:
            return Verdict.unmeasured(error)
        pairing = Pairing(old, run, stored.records(), is_whole=not (run.partial or run.problem))
        rescored = _rescore_by_suite_file(old, pairing, run) if pairing.rescored else {}
        verdict = Comparison(old, stored, pairing, rescored).verdict(can_rerun=False)
        illustrate(verdict, stored, old, pairing)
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
        setup = bench.set_up(Absent(run, bench.surroundings), run.seed, with_judges=False)
        return wait_for(_rescore(baseline, pairing, setup, bench))


async def _rescore(baseline: Snapshot, pairing: Pairing, setup: Setup, bench: Bench) -> Rescored:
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
