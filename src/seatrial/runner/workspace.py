"""What the runs of one command share: a checked suite, its store, the options and the budget."""

import secrets
from collections.abc import Hashable, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypedDict, cast

from seatrial import registry
from seatrial.errors import InputError
from seatrial.model.run import Run, Selection, baseline_path
from seatrial.model.suite import Repeats, Suite
from seatrial.plan.plan import Plan
from seatrial.plan.tasks import Task
from seatrial.recording.file import key_variables_in, recording_beside
from seatrial.recording.keys import placeholders
from seatrial.runner.calls import Budget, CacheUse, Calls, ReplySource
from seatrial.runner.panel import JudgePanel, create_judges
from seatrial.runner.pricing import Pricing
from seatrial.settings.build import Amount, Count, as_options, convert
from seatrial.settings.environment import Environment
from seatrial.store import Labels, Store
from seatrial.suite import checked, read_suite
from seatrial.targets import Caller, Target, TargetContext, create_target
from seatrial.targets.base import Concurrency
from seatrial.targets.recorder import clients
from seatrial.usercode.threads import guarding_the_exit
from seatrial.util.files import fixing_the_folder
from seatrial.util.sequences import packed_if_many
from seatrial.util.wording import suggest

SuiteLike = Suite | str | Path
_NUMBERS = {"limit": Count, "repeats": Repeats, "concurrency": Concurrency, "max_cost": Amount}


class Options(TypedDict, total=False):
    """The options that `run` and `gate` share."""

    only: str | Sequence[str]
    tags: str | Sequence[str]
    cases: str | Sequence[str]
    split: str | None
    limit: int | None
    repeats: int | None
    concurrency: int | None
    cache: bool
    resume: bool
    max_cost: float | None
    ray: str | bool | None


class Listener:
    """Receives a run's progress. The base class ignores it."""

    def start(self, run: Run, cases: int) -> None:
        """So many of the run's cases are about to be asked."""

    def advance(self, cases: int) -> None:
        """So many of them are done."""

    def tell(self, message: str) -> None:
        """Something has happened that the user should know of now."""


class Workspace:
    """Makes a command's targets and judges, and holds what must be closed after it."""

    def __init__(
        self,
        suite: SuiteLike,
        options: Options,
        listener: Listener | None = None,
        prompts: Sequence[str] = (),
        *,
        replay: bool = False,
    ) -> None:
        self.options = _checked(options)
        self.listener = listener or Listener()
        with ExitStack() as resources:  # the user's code starts to run here
            resources.enter_context(fixing_the_folder())
            resources.enter_context(guarding_the_exit())
            if isinstance(suite, Suite):
                suite = checked(suite)
            else:
                suite = read_suite(Path(suite), prompts, packed_if_many)
            if replay:  # before any of the user's code is imported
                _stand_in_for_keys(suite, resources)
            self.plan = Plan(suite)
            self.plan.environment.may_lack_keys = self.replays = replay
            self.plan.forget_written_cases()
            self.resources = resources.pop_all()
        self.context = TargetContext(self.plan.project, self.plan.environment)
        self.selection = Selection(
            only=names_in(self.options.get("only")),
            tags=names_in(self.options.get("tags")),
            split=self.options.get("split"),
            limit=self.options.get("limit"),
            cases=names_in(self.options.get("cases")),
        )
        self.batch = secrets.token_hex(4)  # marks the runs that were asked for together
        limit = self.options.get("max_cost")
        self.budget = None if limit is None else Budget(limit)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: Any) -> None:
        self.resources.__exit__(*failure)

    @cached_property
    def store(self) -> Store:
        return self.resources.enter_context(Store(self.plan.suite.file))

    @cached_property
    def labels(self) -> Labels:
        return Labels(self.plan.suite.file)

    def target(self, wanted: Any) -> Target:
        """Make a target, and check that the command's options can hold for it."""
        target = create_target(self.plan.suite, wanted, self.context)
        self._require_a_price(target)
        if self.options.get("ray"):
            registry.part("require spreadable")(
                target, has_tools=any(task.tools for task in self.plan.tasks())
            )
        return target

    def judges(self, on_trial: Target, tasks: Sequence[Task]) -> dict[str, Target]:
        """Make the judges that these tasks need, and the toxicity scorer."""
        judges = create_judges(self.plan, tasks, on_trial, self.context)
        for judge in judges.values():
            self._require_a_price(judge)
        return judges

    def _require_a_price(self, target: Target) -> None:
        store = self.store if Store.exists(self.plan.suite.file) else None  # a dry run makes none
        pricing = Pricing(target, store)  # which also refuses a `like` that is not listed
        if self.budget and not target.may_report_cost and not pricing.price:
            raise InputError(
                f"--max-cost needs a price, and none is known for {target.name}. Set `price`."
            )

    def panel(self, judges: dict[str, Target], cache: CacheUse) -> JudgePanel:
        def source_of(who: Hashable) -> ReplySource | None:
            if not isinstance(who, str):
                model = registry.part("meaning target")(who, self.context)
                return ReplySource(model, Caller(model), self.store, None, "off", by=None)
            if (judge := judges.get(who)) is None:
                return None
            return ReplySource(judge, Caller(judge), self.store, self.budget, cache, who)

        return JudgePanel(source_of, self.labels)

    def caller(self, target: Target) -> tuple[Calls, int]:
        """Return what makes a target's calls, and how many it should be given at once."""
        concurrency = self.options.get("concurrency")
        if self.options.get("ray"):
            spread: tuple[Calls, int] = self._cluster.caller(target, concurrency)
            return spread
        count = min(concurrency or target.options.concurrency, target.most_at_once)
        if target.recorder:
            target.recorder.is_serial = count == 1
        return Caller(target), count

    @cached_property
    def _cluster(self) -> Any:
        address = "local" if self.options.get("ray") is True else str(self.options.get("ray"))
        return self.resources.enter_context(
            registry.part("cluster")(address, self.plan.project.folder)
        )


def _stand_in_for_keys(suite: Suite, resources: ExitStack) -> None:
    """Give a placeholder for each missing key that the suite's recordings were made with."""
    own = (as_options(each).get("baseline") for each in suite.targets.values())
    baselines = (baseline_path(suite.file, name and str(name)) for name in (None, *own))
    names = {name for each in baselines for name in key_variables_in(recording_beside(each))}
    if resources.enter_context(placeholders(names, Environment(suite.file.parent))):
        clients.install()  # which see to it that none is sent


def _checked(options: Options) -> Options:
    """Return the options with their numbers converted. One that is unknown is a TypeError."""
    known = Options.__annotations__
    if unknown := sorted(options.keys() - known.keys()):
        raise TypeError(f"unknown option `{unknown[0]}`. {suggest(unknown[0], known)}")
    numbers = {
        name: convert(value, _NUMBERS[name], f"--{name.replace('_', '-')}")
        for name, value in options.items()
        if name in _NUMBERS and value is not None
    }
    return cast(Options, {**options, **numbers})


def names_in(given: str | Sequence[str] | None) -> list[str]:
    return [given] if isinstance(given, str) else list(given or ())
