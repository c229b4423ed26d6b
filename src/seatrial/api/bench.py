"""A checked suite, its store and the options of one command: all that measuring needs."""

import secrets
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self, TypedDict, cast

from seatrial.errors import InputError, MeasurementError
from seatrial.metrics.summary import summarise
from seatrial.model.run import CaseKey, Record, Run, Selection
from seatrial.model.suite import Repeats, Suite
from seatrial.model.trial import Trial
from seatrial.plan.plan import Plan, Task
from seatrial.runner.calls import Budget, Calls, Pricing, ReplySource
from seatrial.runner.execute import Execution
from seatrial.runner.judge_agreement import validate_judges
from seatrial.runner.judges import JudgePanel, create_judges
from seatrial.runner.rescore import RecordedTarget
from seatrial.runner.setup import obstacle_to_resuming, set_up
from seatrial.settings.build import Amount, Count, convert
from seatrial.settings.environment import Environment
from seatrial.store import Labels, Store, StoredRun
from seatrial.suite import checked, read_suite
from seatrial.targets import Caller, Target, TargetContext, create_target
from seatrial.targets.base import Concurrency
from seatrial.targets.ray import Cluster, Spreadable, require_spreadable
from seatrial.util.wording import suggest

SuiteLike = Suite | str | Path

_KINDS = {"limit": Count, "repeats": Repeats, "concurrency": Concurrency, "max_cost": Amount}


class Options(TypedDict, total=False):
    only: str | Sequence[str]
    tags: str | Sequence[str]
    split: str | None
    limit: int | None
    repeats: int | None
    concurrency: int | None
    cache: bool
    resume: bool
    max_cost: float | None
    ray: str | bool | None


class Listener:
    """Hears how a run is going. This one keeps quiet."""

    def start(self, run: Run) -> None:
        pass

    def advance(self, cases: int) -> None:
        pass

    def tell(self, message: str) -> None:
        pass


class Setup(NamedTuple):
    """A run that is ready to start."""

    run: Run
    target: Target
    tasks: list[Task]
    judges: dict[str, Target]
    earlier: Callable[[int, Task], Iterable[Trial]] | None = None


class Bench:
    def __init__(
        self, suite: SuiteLike, options: Options, listener: Listener | None = None
    ) -> None:
        for name in options.keys() - Options.__annotations__.keys():
            raise TypeError(f"unknown option `{name}`. {suggest(name, Options.__annotations__)}")
        numbers = {
            name: convert(value, _KINDS[name], f"--{name.replace('_', '-')}")
            for name, value in options.items()
            if name in _KINDS and value is not None
        }
        options = cast(Options, {**options, **numbers})
        self.options, self.listener = options, listener or Listener()
        self.plan = Plan(checked(suite) if isinstance(suite, Suite) else read_suite(Path(suite)))
        self.context = TargetContext(self.plan.project, Environment(self.plan.project.folder))
        only, tags = (_names(options.get("only")), _names(options.get("tags")))
        self.selection = Selection(only, tags, options.get("split"), options.get("limit"))
        self.resources = ExitStack()
        limit = options.get("max_cost")
        self._budget = None if limit is None else Budget(limit)
        self._batch = secrets.token_hex(4)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.resources.close()

    @cached_property
    def store(self) -> Store:
        return self.resources.enter_context(Store(self.plan.suite.file))

    def target(self, wanted: Any) -> Target:
        if isinstance(wanted, Target):
            return wanted
        target = create_target(self.plan.suite, wanted, self.context)
        self._require_a_price(target)
        if self.options.get("ray"):
            require_spreadable(target, has_tools=any(task.tools for task in self.plan.tasks()))
        return target

    def _require_a_price(self, target: Target) -> None:
        store = self.store if Store.exists(self.plan.suite.file) else None  # a dry run makes none
        pricing = Pricing(target, store)  # which also refuses a `like` that is not listed
        if self._budget and not target.may_report_cost and not pricing.price:
            raise InputError(
                f"--max-cost needs a price, and none is known for {target.name}. Set `price`."
            )

    def _judges(self, target: Target, tasks: list[Task]) -> dict[str, Target]:
        judges = create_judges(self.plan, tasks, target, self.context)
        for judge in judges.values():
            self._require_a_price(judge)
        return judges

    @cached_property
    def labels(self) -> Labels:
        return Labels(self.plan.suite.file)

    def panel(self, judges: dict[str, Target], *, reads_cache: bool) -> JudgePanel:
        sources = {
            name: ReplySource(judge, Caller(judge), self.store, self._budget, reads_cache)
            for name, judge in judges.items()
        }
        return JudgePanel(sources, self.labels, self.plan.scorer)

    @cached_property
    def _cluster(self) -> Cluster:
        address = "local" if self.options.get("ray") is True else str(self.options.get("ray"))
        return self.resources.enter_context(Cluster(address, self.plan.project.folder))

    def set_up(self, wanted: Any, seed: int | None = None, *, with_judges: bool = True) -> Setup:
        target, tasks = self.target(wanted), self.plan.select(self.selection)
        seed = self.plan.suite.seed if seed is None else seed
        # A recorded output is one sample, however often it is read.
        repeats = self.options.get("repeats") if target.is_live else 1
        run = set_up(self.plan, tasks, target, self.selection, repeats, seed)
        return Setup(run, target, tasks, self._judges(target, tasks) if with_judges else {})

    def set_up_rescoring(self, old: StoredRun) -> Setup:
        """A run whose replies all come from an earlier one."""
        if self.selection == Selection():
            self.selection = old.run.selection
        run, target, tasks, judges, _ = self.set_up(
            RecordedTarget(old.run, self.context), old.run.seed
        )
        for name in run.scenarios.keys() & old.run.scenarios.keys():
            run.scenarios[name].repeats = old.run.scenarios[name].repeats
        run.configuration |= target.describe()
        run.contaminated = old.run.contaminated
        positions = {record.key: position for position, record in old.positioned()}
        return Setup(
            run, target, tasks, judges, lambda _, task: old.trials(positions.get(task.key, -1))
        )

    async def measure(
        self,
        setup: Setup,
        *,
        is_gate: bool = False,
        order: Iterable[int] | None = None,
        stop_after: Callable[[Record], str | None] | None = None,
    ) -> StoredRun:
        resumed = self._resumable(setup.run, is_gate) if self.options.get("resume") else None
        stored = resumed or self.store.add(setup.run, self._batch)
        execution = self._execution(
            setup, stored, reads_cache=self.options.get("cache", not is_gate)
        )
        execution.earlier = (lambda at, _: stored.trials(at)) if resumed else setup.earlier
        execution.stop_after = stop_after
        return await self._finish(execution, setup, order)

    async def rerun(self, setup: Setup, keys: set[CaseKey], repeats: int) -> StoredRun:
        """Run these cases again, apart from the cache and from the list of runs."""
        tasks = [task for task in setup.tasks if task.key in keys]
        run = set_up(self.plan, tasks, setup.target, self.selection, repeats, setup.run.seed)
        stored = self.store.add(run, self._batch, listed=False)
        again = setup._replace(run=run, tasks=tasks)
        execution = self._execution(again, stored, reads_cache=False)
        execution.source.is_second_look = True
        return await self._finish(execution, again, None)

    def _execution(self, setup: Setup, stored: StoredRun, *, reads_cache: bool) -> Execution:
        target, concurrency = setup.target, self.options.get("concurrency")
        caller: Calls = Caller(target)
        if self.options.get("ray") and isinstance(target, Spreadable):
            caller, concurrency = self._cluster.caller(target, concurrency)
        source = ReplySource(target, caller, self.store, self._budget, reads_cache)
        concurrency = concurrency or target.options.concurrency
        panel = self.panel(setup.judges, reads_cache=reads_cache)
        return Execution(source, panel, stored, concurrency, progress=self.listener.advance)

    async def _finish(
        self, execution: Execution, setup: Setup, order: Iterable[int] | None
    ) -> StoredRun:
        stored = execution.stored
        self.listener.start(stored.run)
        state = await execution.run(setup.tasks, order)
        if summarise(stored.run, stored.records()) < stored.run.cases and state == "complete":
            raise MeasurementError(f"run {stored.run.id} was deleted from the store while it ran.")
        validate_judges(stored, self.labels)
        stored.run.state = state
        stored.save()
        return stored

    def _resumable(self, run: Run, is_gate: bool) -> StoredRun | None:
        old, later = None, []
        for each in self.store.runs():
            if each.run.target == run.target:
                old = each
                break
            later.append(each)
        # Of several targets, the first may be done while a later one is not.
        is_awaited = any(old and each.batch == old.batch and each.run.problem for each in later)
        obstacle = obstacle_to_resuming(old.run if old else None, run, is_gate, is_awaited)
        if old is None or obstacle:
            self.listener.tell(f"{obstacle}, so a new run starts.")
            return None
        self.listener.tell(
            f"Continuing run {old.run.id}, with the replies that it got since {old.run.started}."
        )
        self._batch = old.batch
        run.id, run.started, old.run = old.run.id, old.run.started, run
        return old


def _names(given: str | Sequence[str] | None) -> list[str]:
    return [given] if isinstance(given, str) else list(given or ())
