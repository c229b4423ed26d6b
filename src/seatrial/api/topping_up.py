"""Takes a run that is being accepted to more repeats, so that a gate can tell a break from luck."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, aclosing, suppress
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from seatrial.api.previewing import calls_for, cost_of
from seatrial.errors import InputError, MeasurementError, SeatrialError
from seatrial.metrics import keys
from seatrial.model.run import ByCase, CaseKey, Depth, Readings, Record
from seatrial.model.trial import PASS_MARK
from seatrial.recording.file import stamp_of
from seatrial.runner.session import Session
from seatrial.runner.workspace import Listener, Options, SuiteLike, Workspace
from seatrial.stats.permutation import lean
from seatrial.store import StoredRun
from seatrial.usercode.threads import wait_for
from seatrial.util.wording import plural
from seatrial.verdict.baseline import BaselineFile, as_line

MOST_ERRORS = 0.02  # of the further trials, whatever `max_error_rate` is
HAS_MOVED = 2.6  # standard errors, by which a target is no longer that of the run
_BY_REPEAT = ("readings", "outputs", "talks", "masks")


class Means(NamedTuple):
    """What further calls are made with. By default, the suite's file and the run's target."""

    suite: SuiteLike | None = None
    target: Any = None
    max_cost: float | None = None
    listener: Listener | None = None


class ToppedUp:
    """A run with further repeats of its cases, as many as `wanted` has for each scenario.

    Given `cases`, it is only those, and has just so many repeats: blank ones, if need be.
    A replayed case has one repeat of its own. If that is as it was, it keeps the baseline's others.
    """

    def __init__(
        self,
        stored: StoredRun,
        wanted: Mapping[str, int],
        cases: Collection[CaseKey] | None,
        means: Means,
        resources: ExitStack,
        *,
        may_call: bool,
    ) -> None:
        run = stored.run
        self.obstacle: str | None = None  # why it has fewer than were wanted
        self.never_varies = False
        self._stored = stored
        self._cases = cases
        self.more: StoredRun | None = None  # holds the further repeats
        self._passes = 0
        self._wanted = {
            name: max(e.repeats, wanted.get(name, 0)) for name, e in run.scenarios.items()
        }
        self._replayed, self._carried = _replayed_in(stored)
        self._lacking = ByCase[int]()
        self._lacking.update(
            (record.key, self._wanted[record.scenario] - self._own_repeats(record))
            for record in (stored.records() if may_call else ())
            if record.key not in self._carried and (cases is None or record.key in cases)
            if self._wanted[record.scenario] > self._own_repeats(record)
        )
        self._most_lacking = max(self._lacking.values(), default=0)
        try:
            if may_call and not self._is_deep_enough(None):
                session = self._session(means, resources)
                wait_for(self._take(session, means.listener or Listener()))
        except SeatrialError as error:
            self.obstacle = str(error)
        depths = {name: each.repeats + self._passes for name, each in run.scenarios.items()}
        for old in self._carried.values():
            depths[old.scenario] = max(depths[old.scenario], len(old.readings or ()))
        depths = {name: min(depth, self._wanted[name]) for name, depth in depths.items()}
        depths |= {} if cases is None else wanted
        scenarios = {name: replace(e, repeats=depths[name]) for name, e in run.scenarios.items()}
        trials = self.more.run.trials if self.more and self._passes else 0
        self.run = replace(run, scenarios=scenarios, trials=run.trials + trials)

    def _own_repeats(self, record: Record) -> int:
        return 1 if record.key in self._replayed else len(record.readings or ())

    def _session(self, means: Means, resources: ExitStack) -> Session:
        run = self._stored.run
        if not run.live:
            raise MeasurementError("recorded outputs cannot be asked again.")
        options = Options(max_cost=means.max_cost, concurrency=run.concurrency)
        workspace = resources.enter_context(
            Workspace(means.suite or run.suite_file, options, means.listener)
        )
        try:
            target = workspace.target(means.target or run.target)
        except InputError as error:
            raise MeasurementError(f"its target cannot be made again: {error}") from None
        return Session.continuing(workspace, target, self._stored)

    async def _take(self, session: Session, listener: Listener) -> None:
        async with aclosing(session):
            calls = calls_for(session, self._depths(self._most_lacking))
            price = (cost_of(self._stored.run) or 0) / max(self._paid_calls(), 1) * calls
            listener.tell(
                f"To tell a break from luck, {plural(len(self._lacking), 'case')} will run up to "
                f"{plural(self._most_lacking, 'more time')}: up to "
                f"{plural(calls, 'call')}{f', about ${price:.2g}' if price else ''}. "
                "With --repeats 1, none is made."
            )
            while not self._is_deep_enough(session):
                await session.take(self._depths(self._passes + 1))
                self.more = session.rerun
                self._require_sound(session)
                self._passes += 1
            if _has_moved(self._results(session)):
                self._passes = 0
                raise MeasurementError("the target no longer answers as it did in the run.")

    def _paid_calls(self) -> int:
        run = self._stored.run
        return run.trials - run.cached + run.judge_calls

    def _depths(self, passes: int) -> ByCase[Depth]:
        shared = [Depth(count, count) for count in range(passes + 1)]
        depths = ByCase[Depth]()
        depths.update((key, shared[min(passes, count)]) for key, count in self._lacking.items())
        return depths

    def _require_sound(self, session: Session) -> None:
        run = session.rerun.run if session.rerun else session.run
        if run.state != "complete":
            raise MeasurementError(str(run.stopped_by))
        if run.unlabelled:
            raise MeasurementError("no person has labelled the further replies.")
        if run.errors > max(run.gate.max_error_rate, MOST_ERRORS) * run.trials:
            first = next(iter(run.error_messages))
            raise MeasurementError(f"{plural(run.errors, 'trial')} ended in an error: {first}")

    def _results(self, session: Session | None) -> Iterator[list[Readings]]:
        for each in (e for e in self._stored.records() if e.key not in self._carried):
            again = session.reruns_of(each.key) if session else None
            yield [*(each.readings or [])[: self._own_repeats(each)], *(again or ())]

    def _is_deep_enough(self, session: Session | None) -> bool:
        if self._passes >= self._most_lacking:
            return True
        # A part must match the baseline's depth, however little it varies.
        self.never_varies = self._cases is None and all(map(is_constant, self._results(session)))
        return self.never_varies

    def with_outputs(self, keys: Collection[CaseKey] | None = None) -> Iterator[Record]:
        """Yield the cases in order, each with its further repeats."""
        keys = self._cases if keys is None else keys
        further = self.more.with_outputs(keys) if self.more and self._passes else iter(())
        waiting = next(further, None)
        for record in self._stored.with_outputs(keys):
            kept = self._own_repeats(record)
            if old := self._carried.get(record.key):
                own = {name: getattr(old, name) for name in _BY_REPEAT}
                record, kept = replace(record, given=None, **own), len(old.readings or ())
            elif waiting and waiting.key == record.key:
                record = joined(_fitted(record, kept, kept), waiting)
                kept += self._passes
                waiting = next(further, None)
            yield _fitted(record, kept, self.run.scenarios[record.scenario].repeats)


def _fitted(record: Record, kept: int, depth: int) -> Record:
    """Return a case with its first so many repeats, cut or padded with blank ones to a depth."""
    for name in _BY_REPEAT:
        if repeats := getattr(record, name):
            setattr(record, name, [*repeats[:kept], *({} for _ in range(depth))][:depth])
    return record


def _replayed_in(stored: StoredRun) -> tuple[set[CaseKey], dict[CaseKey, Record]]:
    """Return a run's replayed cases, and the baseline's lines for those that are as they were."""
    if not stored.run.traffic.cases_replayed:
        return set(), {}
    replayed = {e.key for e in stored.records() if e.readings and keys.REPLAYED in e.readings[0]}
    olds = {}
    with suppress(SeatrialError):
        olds = {each.key: each for each in BaselineFile(stored.run.baseline_file).records()}
    carried: dict[CaseKey, Record] = {}
    for record in stored.with_outputs(replayed):
        line = as_line(record, outputs=True)
        if old := olds.get(line.key):
            was, now = ((stamp_of(each), each.scoring, each.code) for each in (old, line))
            carried |= {record.key: old} if was == now else {}
    return replayed, carried


def joined(first: Record, more: Record) -> Record:
    """Return a case with the repeats of two runs, and all else as the second has it."""
    # Agreement was counted within each run, and is not that of all the repeats.
    further = [
        {k: n for k, n in each.items() if k != keys.AGREEMENT} for each in more.readings or ()
    ]
    outputs = first.outputs + more.outputs if first.outputs and more.outputs else None
    talks = None
    if outputs and (first.talks or more.talks):
        talks = [t for e in (first, more) for t in e.talks or [{}] * len(e.outputs or ())]
    readings = [*(first.readings or ()), *further]
    return replace(more, readings=readings, outputs=outputs, talks=talks, stand_ins=first.stand_ins)


def is_constant(repeats: list[Readings]) -> bool:
    """Whether a case has been asked twice, and has the same reply and scores each time."""
    telling = (keys.REPLY, keys.SCORE, *keys.UNKNOWN_WORST, *keys.HARMS)
    said = [{k: n for k, n in e.items() if k.partition(":")[0] in telling} for e in repeats]
    return len(said) > 1 and all(each == said[0] for each in said)


def _has_moved(cases: Iterable[list[Readings]]) -> bool:
    """Whether the first repeat stands apart from the later ones, by more than noise would do."""
    mixed = []
    is_steady_since = True
    for repeats in cases:
        passes = [each[keys.SCORE] >= PASS_MARK for each in repeats if keys.SCORE in each]
        mixed += [passes] if len({*passes}) > 1 else []
        is_steady_since = is_steady_since and (not repeats[2:] or is_constant(repeats[1:]))
    losses = np.array([own[0] - np.mean(own[1:]) for own in mixed], float)
    for_good = sum(len(own) > 2 and len({*own[1:]}) == 1 for own in mixed)
    if for_good > 1 and is_steady_since:
        return True
    # Where one result of three differs, it is as likely to be any of them.
    excess = (for_good - len(mixed) / 3) / math.sqrt(max(len(mixed), 1) * 2 / 9)
    return max(excess, abs(lean(losses))) >= HAS_MOVED
