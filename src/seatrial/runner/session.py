"""One target, being measured: its run, and any re-runs that a gate goes on to ask for."""

from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import aclosing
from dataclasses import astuple
from itertools import islice
from typing import Self

from msgspec.structs import replace

from seatrial.errors import MeasurementError
from seatrial.metrics.summary import summarise
from seatrial.model.run import ByCase, CaseKey, Depth, Readings, Run, Selection, Snapshot
from seatrial.model.suite import Comparison
from seatrial.model.verdict import UNFINISHED_GATE, Contest, Preference, Verdict
from seatrial.recording.file import Replay
from seatrial.runner.calls import CacheUse, Calls, ReplySource
from seatrial.runner.execute import Assignment, Earlier, Execution, Watcher, Workers, in_turn
from seatrial.runner.judge_agreement import validate_judges
from seatrial.runner.panel import JudgePanel, Usage
from seatrial.runner.preferring import preferences
from seatrial.runner.rescore import RecordedTarget, Rescorer
from seatrial.runner.resume import earlier_in, run_to_resume
from seatrial.runner.score import MOST_TRIED, score, vouch
from seatrial.runner.setup import blank_like, changed_settings, set_up
from seatrial.runner.workspace import Workspace
from seatrial.store import StoredRun
from seatrial.targets import Target
from seatrial.util.digest import digest
from seatrial.util.sequences import Joined
from seatrial.util.wording import listing


class Session:
    """Makes a target's calls for one command. Creating it checks all that needs no call."""

    stored: StoredRun  # once it has begun to measure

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
        selected = plan.select(workspace.selection)
        self.tasks = Joined(selected.values())
        self.judges = workspace.judges(target, self.tasks) if with_judges else {}
        # A recorded output is one sample, however often it is read.
        repeats = workspace.options.get("repeats") if target.is_live else 1
        self.run = set_up(plan, selected, target, self.judges, workspace.selection, repeats, seed)
        self.run.concurrency = workspace.options.get("concurrency")
        self.control: Session | None = None  # a known-good target, to be called in turn with this
        self.earlier: Earlier | None = None
        self.replay: Replay | None = None  # answers its first run, and never its re-runs

        self._workspace = workspace
        self._is_gate = is_gate
        self._panels: list[JudgePanel] = []
        self._calls: tuple[Calls, int] | None = None
        self._executions: list[Execution] = []
        self._again: Execution | None = None
        self._found = ByCase[int]()
        self.depths = ByCase[Depth]()

    @classmethod
    def rescoring(cls, workspace: Workspace, old: StoredRun) -> Self:
        """Return a session whose replies all come from an earlier run."""
        if workspace.selection == Selection():
            workspace.selection = old.run.selection
        session = cls(workspace, RecordedTarget(old.run, workspace.context), old.run.seed)
        run = session.run
        for name in run.scenarios.keys() & old.run.scenarios.keys():
            run.scenarios[name].repeats = old.run.scenarios[name].repeats
            if run.scenarios[name].variants != old.run.scenarios[name].variants:
                run.scenarios[name].perturb = {}  # it has no replies to today's variants
        run.configuration |= session.target.record()
        run.wording = old.run.wording
        run.contaminated = old.run.contaminated
        positions = {record.key: position for position, record in old.positioned()}
        session.earlier = Earlier(lambda each: old.trials(positions.get(each.task.key, -1)))
        return session

    @classmethod
    def continuing(cls, workspace: Workspace, target: Target, old: StoredRun) -> Self:
        """Return a session that takes more repeats of an earlier run, or say why it cannot."""
        workspace.selection = old.run.selection
        workspace.batch = old.batch
        session = cls(workspace, target, old.run.seed, is_gate=True)
        run = session.run
        for name in run.scenarios.keys() & old.run.scenarios.keys():
            run.scenarios[name].repeats = old.run.scenarios[name].repeats
        if (run.suite, run.scenarios) != (old.run.suite, old.run.scenarios):
            raise MeasurementError("the suite has changed since the run.")
        if changed := changed_settings(old.run, run) - {"git_commit", "git_dirty", "rescored_from"}:
            raise MeasurementError(f"the target has changed since ({listing(sorted(changed))}).")
        first_try = digest([old.run.id, "more repeats"], 8)
        kept = workspace.store.get(digest([first_try, "re-runs"], 8))
        if kept is None or kept.run.state != "complete":  # what was cut short can go on
            run.id = first_try
        return session

    async def complete(self) -> Run:
        """Measure every selected case, and close."""
        async with aclosing(self):
            return (await self.measure()).run

    async def measure(
        self, order: Iterable[int] | None = None, watcher: Watcher | None = None
    ) -> StoredRun:
        """Ask every selected case, as often as its scenario says, and work out the metrics."""
        self._open()
        sides = {self: self._first_execution(watcher)}
        if self.control:
            self.control._open_beside(self.run)
            sides[self.control] = self.control._first_execution(None)
        depths = {
            name: Depth(e.repeats, e.repeats if e.perturb else 0)
            for name, e in self.run.scenarios.items()
        }
        placed = enumerate(self.tasks) if order is None else ((at, self.tasks[at]) for at in order)
        assignments = (
            [Assignment(at, task, depths[task.scenario.name])] * len(sides) for at, task in placed
        )
        stopped_by = await self._execute(sides, assignments, len(self.tasks))
        for side in sides:
            side.run.unvouched = await side._unvouched()
            side._conclude(stopped_by)
        return self.stored

    async def take(
        self,
        depths: Mapping[CaseKey, Depth],
        *,
        with_control: bool = True,
        hopeless: Container[CaseKey] = (),
    ) -> None:
        """Run these cases again, apart from the cache, until each has so many re-runs.

        An error is tried again, unless its case is `hopeless`.
        """
        sessions = [self, self.control] if self.control and with_control else [self]
        assignments = {session: session._assign(depths, hopeless) for session in sessions}
        sides = {session: session._rerun_execution() for session in sessions}
        stopped_by = await self._execute(
            sides, zip(*assignments.values(), strict=True), len(depths)
        )
        for execution in sides.values():
            execution.stored.run.state = "stopped" if stopped_by else "complete"

    def reruns_of(self, key: CaseKey) -> list[Readings] | None:
        """Return a case's repeats after the run's own, if it was run again."""
        depth = self.depths.get(key)
        record = self.rerun.record(self._found[key]) if self.rerun and depth else None
        return (record.readings or [])[: depth.repeats] if record and depth else None

    @property
    def rerun(self) -> StoredRun | None:
        """The run that holds the re-runs, if there were any."""
        return self._again.stored if self._again else None

    async def rescore(
        self, baseline: Snapshot, keys: Mapping[CaseKey, CaseKey]
    ) -> dict[CaseKey, list[Readings]]:
        """Score a baseline's outputs by today's checks. The keys lead from its cases to these."""
        positions = self._positions(set(keys.values()))
        tasks = {old: self.tasks[positions[new]] for old, new in keys.items() if new in positions}
        if not tasks:
            return {}
        return await Rescorer(baseline, self.target, self._panel("read")).readings(tasks)

    async def prefer(self, scenario: str, contests: list[Contest]) -> list[Preference]:
        """Have a scenario's judge choose between replies."""
        wanted = self._workspace.plan.scenarios[scenario].comparison or Comparison("")
        judge = self.judges[wanted.by]
        try:
            return await preferences(self._panel("read"), judge, wanted.criteria, contests)
        finally:
            self._count_calls()
            self.stored.save()

    async def _unvouched(self) -> list[str]:
        places: dict[str, list[int]] = defaultdict(list)
        for at, task in enumerate(self.tasks):
            if len(places[task.scenario.name]) < MOST_TRIED:
                places[task.scenario.name].append(at)
        found = []
        for name, own in places.items():
            cases = [(self.tasks[at], next(self.stored.trials(at), None)) for at in own]
            found += [] if await vouch(cases, self.target, self.run.seed) else [name]
        return found

    async def passes(self, key: CaseKey, text: str) -> bool:
        """Ask a case afresh with another text as its input. Nothing of that is stored."""
        workspace = self._workspace
        task = self.tasks[self._positions([key])[key]]
        planned = task.with_text(text, self.target)
        source = ReplySource(self.target, self._caller()[0], workspace.store, None, "off")
        trial = task.trial(planned, 0)
        async with self.target.around_a_trial(planned.case.vars) as variables:
            planned = planned.with_variables(variables)
            if reply := await source.reply(planned.request, 0):
                panel = self._panels[0] if self._panels else self._panel("read")
                await score(trial, reply, planned, task.scenario, panel, live=True)
        return bool(trial.passed)

    async def aclose(self) -> None:
        """Let go of the target and the judges, and add what the re-runs took to the run's cost."""
        if self._calls:
            await self._calls[0].close()
        for panel in self._panels:
            await panel.aclose()
        if self._again:
            self._found, self.depths = ByCase(), ByCase()  # which makes room for their metrics
            self._file_reruns(self._again.stored)
        if self.control:
            await self.control.aclose()

    def _open(self) -> None:
        """Put the run in the store, in place of an unfinished one if that is to be resumed."""
        workspace = self._workspace
        wants_resume = workspace.options.get("resume")
        old = run_to_resume(workspace, self.run, is_gate=self._is_gate) if wants_resume else None
        if old and self.control and not workspace.store.get(self.control._id_beside(old.run)):
            workspace.listener.tell("That run did not have this control, so a new one starts.")
            old = None
        if old is None:
            self.stored = workspace.store.add(self.run, workspace.batch)
        else:
            self.earlier = earlier_in(old, self.run, is_gate=self._is_gate)
            workspace.batch = old.batch
            self.run.id = old.run.id
            self.run.versions = old.run.versions
            self.run.started = old.run.started
            old.run = self.run
            self.stored = old
        if self._is_gate:
            self.stored.put_verdict(Verdict.unmeasured(UNFINISHED_GATE))

    def _open_beside(self, candidate: Run) -> None:
        """Put a control's run in the store."""
        self.run.id = self._id_beside(candidate)
        self.stored, self.earlier = self._unlisted(self.run)

    def _id_beside(self, candidate: Run) -> str:
        """Return the id of a control's run, by which a resumed gate finds it again."""
        return digest([candidate.id, self.run.configuration], 8)

    def _unlisted(self, run: Run) -> tuple[StoredRun, Earlier | None]:
        """Store a run that is never the latest. If its id is there already, it is continued."""
        store = self._workspace.store
        if (old := store.get(run.id)) is None:
            return store.add(run, self._workspace.batch, listed=False), None
        earlier = earlier_in(old, run, is_gate=True)
        old.run = run
        return old, earlier

    def _first_execution(self, watcher: Watcher | None) -> Execution:
        reads_cache = self._workspace.options.get("cache", not self._is_gate)
        return self._execution(
            self.stored, "read" if reads_cache else "write", self.earlier, watcher=watcher
        )

    def _rerun_execution(self) -> Execution:
        if self._again is None:
            stored, earlier = self._unlisted(
                blank_like(self.run, digest([self.run.id, "re-runs"], 8))
            )
            if earlier and self.earlier:  # its scenarios were cut down to the cases that it held
                earlier = earlier._replace(keeps_scores=self.earlier.keeps_scores)
            first_sample = max(each.repeats for each in self.run.scenarios.values())
            self._again = self._execution(stored, "off", earlier, first_sample=first_sample)
        return self._again

    def _execution(
        self,
        stored: StoredRun,
        cache: CacheUse,
        earlier: Earlier | None,
        *,
        first_sample: int = 0,
        watcher: Watcher | None = None,
    ) -> Execution:
        workspace = self._workspace
        source = ReplySource(
            self.target, self._caller()[0], workspace.store, workspace.budget, cache
        )
        self._executions.append(
            Execution(
                source,
                self._panel(cache),
                stored,
                earlier,
                first_sample=first_sample,
                is_gate=self._is_gate,
                watcher=watcher,
                replay=None if first_sample else self.replay,
            )
        )
        return self._executions[-1]

    def _assign(
        self, depths: Mapping[CaseKey, Depth], hopeless: Container[CaseKey]
    ) -> Iterator[Assignment]:
        positions = self._positions(depths)
        for key, depth in depths.items():
            done = self.depths.get(key)
            self.depths[key] = whole = depth.joined(done) if done else depth
            at = positions[key]
            yield Assignment(at, self.tasks[at], whole, done or Depth(0), key not in hopeless)

    async def _execute(
        self,
        sides: Mapping["Session", Execution],
        assignments: Iterable[Sequence[Assignment]],
        count: int,
    ) -> str | None:
        """Make the calls, and return why they stopped if they did. What has come back is kept."""
        workspace = self._workspace
        own = sides[self]
        done_before = own.cases_done

        def tick() -> None:
            workspace.store.commit()
            self._count_calls()
            workspace.listener.advance(own.cases_done - done_before)

        workspace.listener.start(own.stored.run, count)
        workers = Workers(min(session._caller()[1] for session in sides), tick)
        executions = list(sides.values())
        stopped_by = None
        try:
            stopped_by = await workers.finish(in_turn(executions, assignments, self.run.seed))
            while not stopped_by and (
                jobs := [job for each in executions for job in each.retries()]
            ):
                stopped_by = await workers.finish(iter(jobs))
        finally:
            for session, execution in sides.items():
                execution.stored.run.stopped_by = stopped_by
                session._count_calls()
                execution.save()
        return stopped_by

    def _conclude(self, stopped_by: str | None) -> None:
        """Work out the run's metrics, and mark it as ended."""
        if summarise(self.run, self.stored.records()) < self.run.cases and not stopped_by:
            raise MeasurementError(f"run {self.run.id} was deleted from the store while it ran.")
        validate_judges(self.stored, self._workspace.labels)
        self.run.state = "stopped" if stopped_by else "complete"
        self.stored.save()

    def _file_reruns(self, stored: StoredRun) -> None:
        """Describe the re-runs as a run of their own, which `show` and `export` can open."""
        run = stored.run
        run.selection = Selection(cases=[record.case for record in islice(stored.records(), 100)])
        repeats = defaultdict(list)
        for record in stored.records():
            repeats[record.scenario].append(len(record.readings or ()))
        run.cases = sum(map(len, repeats.values()))
        run.scenarios = {
            name: replace(run.scenarios[name], cases=len(counts), repeats=max(counts))
            for name, counts in repeats.items()
        }
        run.findings = {name: run.findings[name] for name in run.scenarios}
        summarise(run, stored.records())
        stored.save()
        if run.spent is not None:
            self.run.spent = (self.run.spent or 0) + run.spent
        if self.run.state != "unfinished":
            self.stored.save()

    def _count_calls(self) -> None:
        self.run.retries = self._caller()[0].retries + sum(
            each.retried for each in self._executions
        )
        judging, playing = Usage(), Usage()
        for panel in self._panels:
            judging.add(panel.judging.calls, panel.judging.spent)
            playing.add(panel.playing.calls, panel.playing.spent)
        self.run.judge_calls, self.run.judge_spent = astuple(judging)
        self.run.user_calls, self.run.user_spent = astuple(playing)
        called = [self.target, *self.judges.values()]
        traffic = self.run.traffic
        traffic.live, traffic.replayed, traffic.unplaced = (
            sum(each.counts[kind] for each in called) for kind in ("live", "replayed", "unplaced")
        )
        traffic.refusals = dict(self.target.recorder.refusals) if self.target.recorder else {}
        traffic.key_variables = sorted({name for each in called for name in each.key_variables})

    def _caller(self) -> tuple[Calls, int]:
        self._calls = self._calls or self._workspace.caller(self.target)
        return self._calls

    def _panel(self, cache: CacheUse) -> JudgePanel:
        self._panels.append(self._workspace.panel(self.judges, cache))
        return self._panels[-1]

    def _positions(self, keys: Collection[CaseKey]) -> Mapping[CaseKey, int]:
        """Return the positions of at least these cases, where they are selected."""
        if any(key not in self._found for key in keys):
            self._found.update(
                (task.key, at) for at, task in enumerate(self.tasks) if task.key in keys
            )
        return self._found
