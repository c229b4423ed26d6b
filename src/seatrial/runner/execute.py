"""Sends trials to a target, several at a time, and stores each as it comes back."""

import asyncio
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from seatrial.errors import FatalError, TrialError
from seatrial.metrics.readings import read
from seatrial.model.run import Record, State
from seatrial.model.trial import Reply, Trial
from seatrial.plan.plan import PlannedTrial, Task
from seatrial.runner.calls import ReplySource
from seatrial.runner.dialogue import Dialogue
from seatrial.runner.judges import JudgePanel
from seatrial.runner.score import score
from seatrial.runner.tally import Tally
from seatrial.store import StoredRun

COMMIT_SECONDS = 0.1


@dataclass
class _OpenCase:
    position: int
    task: Task
    earlier: dict[tuple[str, int], Trial]
    size: int
    trials: dict[int, Trial] = field(default_factory=dict)


class _Job(NamedTuple):
    case: _OpenCase
    slot: int
    repeat: int
    planned: PlannedTrial


class _Stop(Exception):  # noqa: N818
    pass


@dataclass
class Execution:
    source: ReplySource
    panel: JudgePanel
    stored: StoredRun
    concurrency: int
    earlier: Callable[[int, Task], Iterable[Trial]] | None = None  # replies to use again
    progress: Callable[[int], None] | None = None  # is told how many cases are done
    stop_after: Callable[[Record], str | None] | None = None  # gives a reason to stop

    def __post_init__(self) -> None:
        self._run = self.stored.run
        self._target = self.source.target
        self._tally = Tally(self._run)
        self._is_over_budget = False
        self._committed = time.time()

    async def run(self, tasks: Sequence[Task], order: Iterable[int] | None) -> State:
        """On an interruption or a failure too, what has come back is kept."""
        jobs = self._jobs(tasks, range(len(tasks)) if order is None else order)
        workers = [asyncio.create_task(self._work(jobs)) for _ in range(self.concurrency)]
        clock = asyncio.create_task(self._commit_regularly())
        everything: asyncio.Future[Any] = asyncio.gather(*workers)
        try:
            done, _ = await asyncio.wait([everything, clock], return_when=asyncio.FIRST_COMPLETED)
            await done.pop()
            if self._is_over_budget and self.source.budget:
                raise _Stop(self.source.budget.refusal)
            return "complete"
        except _Stop as stop:
            self._run.stopped_by = str(stop)
            return "stopped"
        finally:
            for each in (*workers, clock):
                each.cancel()
            self._run.retries = self.source.caller.retries
            self._run.judge_calls, self._run.judge_spent = self.panel.calls, self.panel.spent
            self._tally.finish(self._target)
            try:
                self.stored.save()
            finally:
                await asyncio.gather(everything, *workers, clock, return_exceptions=True)
                await self.source.caller.close()
                await self.panel.aclose()

    def _jobs(self, tasks: Sequence[Task], order: Iterable[int]) -> Iterator[_Job]:
        for position in order:
            task = tasks[position]
            planned_trials = task.planned_trials(self._target, self._run.seed)
            repeats = self._run.scenarios[task.scenario.name].repeats
            earlier = self.earlier(position, task) if self.earlier else ()
            known = {(trial.variant, trial.repeat): trial for trial in earlier}
            case = _OpenCase(position, task, known, repeats * len(planned_trials))
            for slot, planned in enumerate(planned_trials * repeats):
                yield _Job(case, slot, slot // len(planned_trials), planned)

    async def _work(self, jobs: Iterator[_Job]) -> None:
        for job in jobs:
            await self._try(job)
            if self._is_over_budget:  # the calls in flight are paid for, so they may finish
                return
            if time.time() - self._committed > COMMIT_SECONDS:
                # A cached or replayed trial never waits, so nothing else would get a turn.
                self._commit()
                await asyncio.sleep(0)

    async def _try(self, job: _Job) -> None:
        task, planned = job.case.task, job.planned
        trial, fatal = task.trial(planned, job.repeat), False
        try:
            if (reply := await self._reply(job)) is None:
                self._is_over_budget = True
                return
            await score(trial, reply, planned, task.scenario, self.panel, live=self._target.is_live)
        except TrialError as error:
            trial.error, fatal = str(error), isinstance(error, FatalError)
        if trial.error:
            trial.error = self._target.environment.scrub(trial.error)
        self._keep(job, trial)
        if fatal:
            raise _Stop(trial.error)

    async def _reply(self, job: _Job) -> Reply | None:
        request = job.planned.request
        earlier = job.case.earlier.get((job.planned.variant, job.repeat))
        if earlier and (reply := earlier.reply):
            is_scored = bool(reply.choice_logprobs or reply.likelihood)
            sent = request.without_examples(reply.examples_dropped).messages
            if earlier.messages == sent and is_scored == bool(request.scoring):
                return reply
        if job.case.task.is_dialogue:
            return await Dialogue(self.source, job.case.task, job.planned, job.repeat).play()
        return await self.source.reply(request, job.repeat)

    def _keep(self, job: _Job, trial: Trial) -> None:
        case = job.case
        case.trials[job.slot] = trial
        self.stored.put_trial(case.position, job.slot, trial)
        self._tally.trial(trial)
        if len(case.trials) < case.size:
            return
        scenario, repeats = case.task.scenario, list[list[Trial]]()
        for slot in range(case.size):
            if (each := case.trials[slot]).repeat == len(repeats):
                repeats.append([])
            repeats[-1].append(each)
        record = case.task.record()
        record.readings = read(case.task.case, repeats, scenario.dimensions, scenario.favourable)
        self.stored.put_record(case.position, record)
        self._tally.case(case.task, [trials[0] for trials in repeats])
        if self.stop_after and (reason := self.stop_after(record)):
            raise _Stop(reason)

    async def _commit_regularly(self) -> None:
        while True:
            await asyncio.sleep(COMMIT_SECONDS)
            self._commit()

    def _commit(self) -> None:
        self.source.store.commit()
        self._run.retries = self.source.caller.retries
        self._committed = time.time()
        if self.progress:
            self.progress(self._tally.cases)
