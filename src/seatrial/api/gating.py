"""The gate is run, compare, confirm."""

from pathlib import Path
from typing import Any

from seatrial.api.bench import Bench
from seatrial.api.comparing import BaselineLike, open_baseline, require_the_same_part, rescored_by
from seatrial.api.preview import calls_for
from seatrial.errors import InputError, MeasurementError
from seatrial.model.run import CaseKey, Snapshot
from seatrial.model.verdict import Verdict
from seatrial.store import StoredRun
from seatrial.util.wording import plural
from seatrial.verdict.comparison import Comparison
from seatrial.verdict.decision import conclude, decided, introduce, require_a_limit, stopped_early
from seatrial.verdict.flips import flips_in, illustrate
from seatrial.verdict.looks import EarlyStop
from seatrial.verdict.pairing import Pairing, pair_tables


class Gating:
    """Whatever can be refused without a call is refused before the first."""

    def __init__(
        self, bench: Bench, target: Any, baseline: BaselineLike | bool, *, early_stop: bool
    ) -> None:
        if baseline is None:  # which could mean the accepted one, or none
            raise InputError("`baseline` is True for the accepted one, or False for none.")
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
        if old:
            require_the_same_part(old, self.setup.run)
        else:
            require_a_limit(self.setup.run, any(task.case.must_pass for task in self.setup.tasks))

    async def decide(self) -> Verdict:
        if self._baseline is None:
            stored = await self._bench.measure(self.setup, is_gate=True)
            verdict = conclude(Verdict(status="unmeasured"), stored)
            illustrate(verdict, stored, None)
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
        rescored = await rescored_by(baseline, pairing, setup, bench)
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
        illustrate(verdict, stored, pairing)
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
