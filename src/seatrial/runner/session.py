"""One target, being measured: its run, and any re-runs that a gate goes on to ask for."""

from collections.abc import Iterable, Mapping
from contextlib import aclosing
from functools import cached_property
from typing import Self

from msgspec.structs import replace

from seatrial.errors import MeasurementError
from seatrial.metrics.summary import summarise
from seatrial.model.run import CaseKey, Depth, Readings, Run, Selection, Snapshot
from seatrial.model.verdict import UNFINISHED_GATE, Verdict
from seatrial.runner.calls import CacheUse, Calls, ReplySource
from seatrial.runner.execute import Assignment, Earlier, Execution, Watcher, Workers
from seatrial.runner.judge_agreement import validate_judges
from seatrial.runner.judges import JudgePanel
from seatrial.runner.rescore import RecordedTarget, Rescorer
from seatrial.runner.resume import run_to_resume
from seatrial.runner.setup import blank_like, set_up
from seatrial.runner.workspace import Workspace
from seatrial.store import StoredRun
from seatrial.targets import Target
from seatrial.util.digest import digest


class Session:
    """Makes a target's calls for one command. Creating it checks all that needs no call."""

    def __init__(
        self,
        workspace: Workspace,
        target: Target,
        seed: int | None = None,
        *,
        is_gate: bool = False,
        with_judges: bool = True,
    ) -> None:
        plan = workspace.plan
        self.target = target
        self.tasks = plan.select(workspace.selection)
        self.judges = workspace.judges(target, self.tasks) if with_judges else {}
        # A recorded output is one sample, however often it is read.
        repeats = workspace.options.get("repeats") if target.is_live else 1
        seed = plan.suite.seed if seed is None else seed
        self.run = set_up(plan, self.tasks, target, self.judges, workspace.selection, repeats, seed)
        self.earlier: Earlier | None = None
        self.reruns: dict[CaseKey, list[Readings]] = {}  # of each case, after the run's own

        self._workspace = workspace
        self._is_gate = is_gate
        self._panels: list[JudgePanel] = []
        self._calls: tuple[Calls, int] | None = None
        self._again: Execution | None = None
        self._depths: dict[CaseKey, Depth] = {}

    @classmethod
    def rescoring(cls, workspace: Workspace, old: StoredRun) -> Self:
        """Return a session whose replies all come from an earlier run."""
        if workspace.selection == Selection():
            workspace.selection = old.run.selection
        session = cls(workspace, RecordedTarget(old.run, workspace.context), old.run.seed)
        run = session.run
        for name in run.scenarios.keys() & old.run.scenarios.keys():
            run.scenarios[name].repeats = old.run.scenarios[name].repeats
        run.configuration |= session.target.describe()
        run.contaminated = old.run.contaminated
        positions = {record.key: position for position, record in old.positioned()}
        session.earlier = Earlier(lambda each: old.trials(positions.get(each.task.key, -1)))
        return session

    async def complete(self) -> Run:
        """Measure every selected case, and close."""
        async with aclosing(self):
            return (await self.measure()).run

    async def measure(
        self, order: Iterable[int] | None = None, watcher: Watcher | None = None
    ) -> StoredRun:
        """Ask every selected case, as often as its scenario says, and work out the metrics."""
        stored = self._open()
        cache: CacheUse = (
            "read" if self._workspace.options.get("cache", not self._is_gate) else "write"
        )
        execution = Execution(
            self._source(cache), self._panel(cache), stored, self.earlier, watcher=watcher
        )
        depths = {name: Depth(e.repeats, e.repeats) for name, e in self.run.scenarios.items()}
        assignments = (
            Assignment(at, self.tasks[at], depths[self.tasks[at].scenario.name])
            for at in (range(len(self.tasks)) if order is None else order)
        )
        stopped_by = await self._execute(execution, assignments, len(self.tasks))
        if summarise(self.run, stored.records()) < self.run.cases and not stopped_by:
            raise MeasurementError(f"run {self.run.id} was deleted from the store while it ran.")
        validate_judges(stored, self._workspace.labels)
        self.run.state = "stopped" if stopped_by else "complete"
        stored.save()
        return stored

    async def take(self, depths: Mapping[CaseKey, Depth]) -> None:
        """Run these cases again, apart from the cache, until each has so many re-runs."""
        again = self._again = self._again or self._open_reruns()
        assignments = []
        for key, depth in depths.items():
            done = self._depths.get(key, Depth(0))
            self._depths[key] = depth.joined(done)
            at = self._positions[key]
            assignments.append(Assignment(at, self.tasks[at], self._depths[key], done))
        stopped_by = await self._execute(again, assignments, len(assignments))
        again.stored.run.state = "stopped" if stopped_by else "complete"
        for each in assignments:
            if record := again.stored.record(each.position):
                self.reruns[record.key] = (record.readings or [])[: each.depth.repeats]

    @property
    def rerun(self) -> Run | None:
        """The run that holds the re-runs, if there were any."""
        return self._again.stored.run if self._again else None

    async def rescore(
        self, baseline: Snapshot, keys: Mapping[CaseKey, CaseKey]
    ) -> dict[CaseKey, list[Readings]]:
        """Score a baseline's outputs by today's checks. `keys` leads from its cases to these."""
        if not keys:
            return {}
        tasks = {
            old: self.tasks[self._positions[new]]
            for old, new in keys.items()
            if new in self._positions
        }
        return await Rescorer(baseline, self.target, self._panel("read"), self.run.seed).readings(
            tasks
        )

    async def aclose(self) -> None:
        """Let go of the target and the judges, and add what the re-runs took to the run's cost."""
        if self._calls:
            await self._calls[0].close()
        for panel in self._panels:
            await panel.aclose()
        if self._again:
            self._file_reruns(self._again.stored)

    def _open(self) -> StoredRun:
        """Put the run in the store, in place of an unfinished one if that is to be resumed."""
        workspace = self._workspace
        wants_resume = workspace.options.get("resume")
        old = run_to_resume(workspace, self.run, is_gate=self._is_gate) if wants_resume else None
        if old is None:
            self._stored = workspace.store.add(self.run, workspace.batch)
        else:
            is_alike = (old.run.suite, old.run.scenarios) == (self.run.suite, self.run.scenarios)
            self.earlier = _resuming(old, keeps_scores=self._is_gate and is_alike)
            workspace.batch = old.batch
            self.run.id = old.run.id
            self.run.started = old.run.started
            old.run = self.run
            self._stored = old
        if self._is_gate:
            self._stored.put_verdict(Verdict(status="unmeasured", problems=[UNFINISHED_GATE]))
        return self._stored

    def _open_reruns(self) -> Execution:
        workspace = self._workspace
        run = blank_like(self.run, digest([self.run.id, "re-runs"], 8))
        earlier = None
        if stored := workspace.store.get(run.id):
            stored.run = run
            earlier = _resuming(
                stored, keeps_scores=bool(self.earlier and self.earlier.keeps_scores)
            )
        else:
            stored = workspace.store.add(run, workspace.batch, listed=False)
        first_sample = max(each.repeats for each in self.run.scenarios.values())
        return Execution(
            self._source("off"), self._panel("off"), stored, earlier, first_sample=first_sample
        )

    def _file_reruns(self, stored: StoredRun) -> None:
        """Describe the re-runs as a run of their own, which `show` and `export` can open."""
        run = stored.run
        records = list(stored.records())
        run.cases = len(records)
        run.selection = Selection(cases=[record.case for record in records[:100]])
        run.scenarios = {
            name: replace(each, cases=len(counts), repeats=max(counts))
            for name, each in run.scenarios.items()
            if (counts := [len(r.readings or ()) for r in records if r.scenario == name])
        }
        run.findings = {name: run.findings[name] for name in run.scenarios}
        summarise(run, records)
        stored.save()
        if run.spent is not None:
            self.run.spent = (self.run.spent or 0) + run.spent
        self._stored.save()

    async def _execute(
        self, execution: Execution, assignments: Iterable[Assignment], count: int
    ) -> str | None:
        """Return why it stopped, if it did. Whatever happens, what has come back is kept."""
        workspace = self._workspace
        run = execution.stored.run
        done_before = execution.cases_done

        def tick() -> None:
            workspace.store.commit()
            self._count_calls()
            workspace.listener.advance(execution.cases_done - done_before)

        workspace.listener.start(run, count)
        jobs = (job for each in assignments for job in execution.jobs(each))
        try:
            run.stopped_by = await Workers(self._caller()[1], tick).finish(jobs)
        finally:
            self._count_calls()
            execution.save()
        return run.stopped_by

    def _count_calls(self) -> None:
        self.run.retries = self._caller()[0].retries
        self.run.judge_calls = sum(panel.calls for panel in self._panels)
        costs = [panel.spent for panel in self._panels if panel.spent is not None]
        self.run.judge_spent = sum(costs) if costs else None

    def _caller(self) -> tuple[Calls, int]:
        self._calls = self._calls or self._workspace.caller(self.target)
        return self._calls

    def _source(self, cache: CacheUse) -> ReplySource:
        workspace = self._workspace
        return ReplySource(self.target, self._caller()[0], workspace.store, workspace.budget, cache)

    def _panel(self, cache: CacheUse) -> JudgePanel:
        self._panels.append(self._workspace.panel(self.judges, cache))
        return self._panels[-1]

    @cached_property
    def _positions(self) -> dict[CaseKey, int]:
        return {task.key: position for position, task in enumerate(self.tasks)}


def _resuming(stored: StoredRun, *, keeps_scores: bool) -> Earlier:
    return Earlier(lambda assignment: stored.trials(assignment.position), keeps_scores)
