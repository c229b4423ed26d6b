"""Sends trials to a target, several at a time, and stores each as it comes back."""

import asyncio
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from random import Random
from typing import Any, NamedTuple

from msgspec.structs import replace

from seatrial.errors import CheckError, FatalError, TrialError
from seatrial.masking import mask_secrets, without_secrets
from seatrial.metrics import keys
from seatrial.metrics.readings import outcome_of, repeated
from seatrial.model.calls import NEEDS_A_KEY, Miss, Take
from seatrial.model.run import Depth, Readings, Record
from seatrial.model.trial import SIMULATOR, Reply, Trial
from seatrial.plan.tasks import PlannedTrial, Task
from seatrial.recording.file import Recorded, Replay, stamp_of, whole_take
from seatrial.recording.tape import Tape
from seatrial.runner.calls import ReplySource
from seatrial.runner.dialogue import converse
from seatrial.runner.panel import JudgePanel
from seatrial.runner.score import score
from seatrial.runner.tally import Tally
from seatrial.store import StoredRun

COMMIT_SECONDS = 0.1

Watcher = Callable[[Record], str | None]  # is shown each case, and may give a reason to stop


class Assignment(NamedTuple):
    """A case, and how often it is to have been asked."""

    position: int
    task: Task
    depth: Depth
    done: Depth = Depth(0, 0)  # the part that this command has already stored
    is_retried: bool = True  # False for a case that is known to end in an error


class Earlier(NamedTuple):
    """Trials from before this command, whose replies save a call."""

    trials: Callable[[Assignment], Iterable[Trial]]
    keeps_scores: bool = False  # their checks are the same, so no judge need be asked again
    keeps_errors: bool = False  # the target is the same, so its errors still count as first ones


@dataclass
class _OpenCase:
    assignment: Assignment
    earlier: dict[tuple[str, int], Trial]
    awaited: int = 0
    trials: dict[int, Trial] = field(default_factory=dict)  # by slot
    recorded: Recorded | None = None
    later: list["Job"] = field(default_factory=list)  # repeats, unless the first is replayed


class Job(NamedTuple):
    """One trial that is to be made."""

    execution: "Execution"
    case: _OpenCase
    slot: int
    repeat: int
    planned: PlannedTrial
    failed: Trial | None = None  # its last attempt in this command
    attempts: int = 0
    miss: Miss | None = None  # for which it is made again with nothing replayed


class _Stop(Exception):  # noqa: N818
    """Ends the run, for the reason that it carries."""


class Execution:
    """Fills one stored run with trials. To the target, its first repeat is `first_sample`."""

    def __init__(
        self,
        source: ReplySource,
        panel: JudgePanel,
        stored: StoredRun,
        earlier: Earlier | None = None,
        *,
        first_sample: int = 0,
        is_gate: bool = False,
        watcher: Watcher | None = None,
        replay: Replay | None = None,
    ) -> None:
        self.stored = stored
        self.cases_done = 0
        self.refusal: str | None = None  # the budget's
        self.retried = 0
        self._put_off: list[Job] = []
        self._is_gate = is_gate
        self._retries = stored.run.gate.retry_errors if is_gate else 0
        self._source = source
        self._target = source.target
        self._panel = panel
        self._earlier = earlier
        self._first_sample = first_sample
        self._watcher = watcher
        self._replay = replay
        self._tally = Tally(stored.run)

    def jobs(self, assignment: Assignment) -> list[Job]:
        """Return the trials that a case still needs."""
        position, task, depth, done, _ = assignment
        earlier: Iterable[Trial] = ()
        if self._earlier:
            earlier = self._earlier.trials(assignment)
        elif done.repeats:
            earlier = self.stored.trials(position)
        case = _OpenCase(assignment, {(each.variant, each.repeat): each for each in earlier})
        planned = task.planned_trials(self._target, self.stored.run.seed)
        jobs = []
        for repeat in range(depth.repeats):
            for place, each in enumerate(planned if repeat < depth.varied else planned[:1]):
                slot = repeat * len(planned) + place
                if repeat < (done.varied if place else done.repeats):
                    case.trials[slot] = case.earlier[each.variant, repeat]
                else:
                    jobs.append(Job(self, case, slot, repeat, each))
        if self._replay and (recorded := self._replay.of(task.key)):
            case.recorded = recorded
            jobs, case.later = jobs[: len(planned)], jobs[len(planned) :]
        case.awaited = len(jobs)
        return jobs

    def retries(self) -> list[Job]:
        """Return the jobs that were put off, such as those that are due another try."""
        jobs, self._put_off = self._put_off, []
        self.retried += sum(job.attempts > 0 for job in jobs)
        return jobs

    async def attempt(self, job: Job) -> None:
        """Make one trial and keep it, unless it is to be tried again or the budget forbids it."""
        task = job.case.assignment.task
        earlier = job.failed or job.case.earlier.get((job.planned.variant, job.repeat))
        reply = _reusable(earlier, job.planned, task)
        if earlier and reply and self._keeps(earlier):
            self._keep(job, earlier, earlier.for_storing())
            return
        trial = task.trial(job.planned, job.repeat)
        if earlier and reply and earlier.unmasked:  # what was stored is not quite what was said
            if self._target.can_be_called:
                reply = None
            else:
                trial.unmasked = earlier.unmasked
                trial.leaks = earlier.leaks
                trial.leak_counts = earlier.leak_counts
        if earlier and (job.failed or (self._earlier and self._earlier.keeps_errors)):
            trial.first_error = earlier.first_error or earlier.error
        tape = self._tape_for(job)
        tape.is_live = reply is not None
        fatal = None
        try:
            with tape.in_use():
                if not await self._make(job, trial, reply, tape):
                    self.refusal = self._source.budget.refusal if self._source.budget else None
                    return
        except TrialError as error:
            trial.error = NEEDS_A_KEY if tape.lacks_key else str(error)
            is_the_targets = trial.reply is None and not trial.error.startswith(SIMULATOR)
            trial.has_crashed = (
                is_the_targets or isinstance(error, CheckError)
            ) and not tape.lacks_key
            fatal = trial.error if isinstance(error, FatalError) and not tape.lacks_key else None
        tape.settle(trial, task.checklist.fingerprint)
        if tape.is_spoiled and not tape.lacks_key:
            await self.attempt(job._replace(miss=tape.miss))
            return
        may_retry = job.attempts < self._retries and job.case.assignment.is_retried
        if trial.error and may_retry and not (fatal or tape.lacks_key):
            self._try_later(job, trial)
            return
        self._keep(job, trial, _for_storing(trial, tape, task, earlier if reply else None))
        if fatal:
            raise _Stop(mask_secrets(fatal))

    def _tape_for(self, job: Job) -> Tape:
        if job.repeat or self._first_sample:
            return Tape()
        if self._replay is None or job.miss:
            tape = Tape(is_kept=True)
            tape.miss = job.miss and Miss(
                f"after a masked value, {job.miss.what}", is_for_good=True
            )
            return tape
        takes = job.case.recorded.takes if job.case.recorded else {}
        return Tape(takes.get(job.planned.variant, Take([])), self._replay, is_kept=True)

    async def _make(self, job: Job, trial: Trial, reply: Reply | None, tape: Tape) -> bool:
        """Fill in a trial, with this reply or a new one. False means that the budget ran out."""
        task, planned = job.case.assignment.task, job.planned
        async with self._target.around_a_trial(planned.case.vars) as variables:
            if variables:
                planned = planned.with_variables(variables)
            sample = self._first_sample + job.repeat
            if reply is None and task.is_dialogue:
                reply = await converse(self._source, self._panel, task, planned, sample)
            elif reply is None:
                reply = await self._source.reply(planned.request, sample)
            if reply is None:
                return False
            # Other replies are read before this one is marked, which keeps their latency true.
            # Doing one kind of work at a stretch also takes a tenth less CPU.
            await asyncio.sleep(0)
            await score(
                trial, reply, planned, task.scenario, self._panel, live=self._target.is_live
            )
        if tape.lacks_key:  # even if a check has made up for it
            raise TrialError(NEEDS_A_KEY)
        return True

    def _try_later(self, job: Job, trial: Trial) -> None:
        assignment = job.case.assignment
        # Stored now, in case it never is.
        self.stored.put_trial(assignment.position, job.slot, trial.for_storing())
        self._put_off.append(job._replace(failed=trial, attempts=job.attempts + 1))
        self._show(assignment.task.record())  # or the watcher would wait for it to the end

    def _keeps(self, earlier: Trial) -> bool:
        is_scored = not (earlier.error or earlier.is_unlabelled)
        return is_scored and self._earlier is not None and self._earlier.keeps_scores

    def _keep(self, job: Job, trial: Trial, safe: Trial) -> None:
        case = job.case
        case.trials[job.slot] = trial
        case.awaited -= 1
        self.stored.put_trial(case.assignment.position, job.slot, safe)
        self._tally.trial(safe)
        if case.awaited:
            return
        if case.later and not all(each.is_replayed for each in case.trials.values()):
            self._put_off += case.later
            case.awaited, case.later = len(case.later), []
        else:
            self._close(case)

    def _close(self, case: _OpenCase) -> None:
        """Reduce a case whose last trial has come back to its record."""
        position, task, depth, done, _ = case.assignment
        repeats: list[list[Trial]] = [[] for _ in range(depth.repeats)]
        for _, trial in sorted(case.trials.items()):
            repeats[trial.repeat].append(trial)
        record = task.record()
        repeats = list(filter(None, repeats))
        record.readings = task.read(repeats, is_gate=self._is_gate)
        if case.recorded and all(each.is_replayed for each in case.trials.values()):
            record.readings = _as_replayed(record.readings[0], case.recorded.record, depth.repeats)
            self.stored.run.traffic.cases_replayed += 1
        record.columns = (
            without_secrets(task.columns(self.stored.run.replayed)) if task.case.vars else None
        )
        self.stored.put_record(position, record)
        self.cases_done += 1
        if not done.repeats:
            self._tally.case(task, [trials[0] for trials in repeats])
        self._show(record)

    def _show(self, record: Record) -> None:
        if self._watcher and (reason := self._watcher(record)):
            raise _Stop(reason)

    def save(self) -> None:
        """Store the run's counts as they stand."""
        self._tally.finish(self._target)
        self.stored.save()


def _for_storing(trial: Trial, tape: Tape, task: Task, reused: Trial | None) -> Trial:
    """Note a trial's calls in it, after those of one whose reply it has `reused`, and mask it."""
    checks = task.checklist.fingerprint
    trial.take = tape.take(trial, checks, is_lazy=True) if tape.is_kept else None
    if reused and (before := whole_take(reused, checks)):
        trial.take = replace(before, calls=before.calls + (trial.take.calls if trial.take else []))
    safe = trial.for_storing()
    if safe is not trial and trial.take and trial.take.is_lazy:  # the store has lost its secret
        safe.take = tape.take(trial, checks)
    return safe


def _as_replayed(first: Readings, baseline: Record, repeats: int) -> list[Readings]:
    """Return a replayed case's repeats. If the first is as it was, the others are too."""
    was, *further = baseline.readings or [{}]
    if outcome_of(first) != outcome_of(was):
        further = []
    elif keys.AGREEMENT in was:
        first[keys.AGREEMENT] = was[keys.AGREEMENT]
    further += repeated(first, repeats)[1:]
    return [first | {keys.REPLAYED: stamp_of(baseline)}, *further][:repeats]


def _reusable(earlier: Trial | None, planned: PlannedTrial, task: Task) -> Reply | None:
    """Return an earlier trial's reply, if it was to the very same request."""
    if earlier is None or (reply := earlier.reply) is None:
        return None
    players = (each and each.fingerprint for each in (reply.simulation, task.simulator))
    if len(set(players)) > 1:
        return None
    sent = planned.request.as_sent(reply)
    is_scored = bool(reply.choice_logprobs or reply.likelihood)
    is_the_same = earlier.messages == sent or earlier.messages == without_secrets(sent)
    return reply if is_the_same and is_scored == bool(planned.request.scoring) else None


def in_turn(
    executions: Sequence[Execution], assignments: Iterable[Sequence[Assignment]], seed: int
) -> Iterator[Job]:
    """Yield each case's jobs. Two targets take turns, and chance decides which goes first."""
    random = Random(seed)
    for case in assignments:
        if len(executions) == 1:
            yield from executions[0].jobs(case[0])
            continue
        for jobs in zip_longest(*map(Execution.jobs, executions, case)):
            yield from filter(None, jobs if random.random() < 0.5 else jobs[::-1])


class Workers:
    """Works through jobs, so many at a time, and calls `tick` ten times a second."""

    def __init__(self, count: int, tick: Callable[[], None]) -> None:
        self._count = count
        self._tick = tick
        self._ticked = time.time()

    async def finish(self, jobs: Iterator[Job]) -> str | None:
        """Do every job, or else return why the rest were left."""
        workers = [asyncio.create_task(self._work(jobs)) for _ in range(self._count)]
        clock = asyncio.create_task(self._tick_regularly())
        everything: asyncio.Future[Any] = asyncio.gather(*workers)
        try:
            done, _ = await asyncio.wait([everything, clock], return_when=asyncio.FIRST_COMPLETED)
            return next(filter(None, await done.pop()), None)
        except _Stop as stop:
            return str(stop)
        finally:
            for each in (*workers, clock):
                each.cancel()
            await asyncio.gather(everything, *workers, clock, return_exceptions=True)

    async def _work(self, jobs: Iterator[Job]) -> str | None:
        for job in jobs:
            await job.execution.attempt(job)
            if job.execution.refusal:  # the calls in flight are paid for, so they may finish
                return job.execution.refusal
            if time.time() - self._ticked > COMMIT_SECONDS:
                # The next call may block the loop, and the clock with it.
                self._ticked = time.time()
                self._tick()
            await asyncio.sleep(0)  # other replies are marked before more calls are sent
        return None

    async def _tick_regularly(self) -> None:
        while True:
            await asyncio.sleep(COMMIT_SECONDS)
            self._ticked = time.time()
            self._tick()
