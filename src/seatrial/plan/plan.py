"""Checks a whole suite before the first call, and lays out its trials."""

from array import array
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import chain, islice

from msgspec.structs import astuple, replace

from seatrial.errors import InputError, MeasurementError
from seatrial.metrics.custom import RENAME
from seatrial.model.run import CustomMetric, Selection, SuiteStamp
from seatrial.model.suite import SPLITS, Suite
from seatrial.plan.rules import is_known
from seatrial.plan.scenarios import ScenarioPlan
from seatrial.plan.scorer import Scorer
from seatrial.plan.tasks import Task
from seatrial.settings.build import fold_key, one_of
from seatrial.settings.environment import Environment
from seatrial.targets import survey_targets
from seatrial.usercode.project import Project
from seatrial.util.digest import digest
from seatrial.util.sequences import Mapped
from seatrial.util.wording import suggest


class Plan:
    """A suite that is known to be valid. Making one calls no target."""

    def __init__(self, suite: Suite) -> None:
        self.suite = suite
        # First, so that its keys are known by the time that the user's code can fail.
        self.environment = Environment(suite.file.parent)
        self.project = Project(suite.file.parent)
        self.replayed = survey_targets(suite)
        self.scorer = Scorer(suite, self.project) if suite.toxicity else None
        self.scenarios = {
            name: ScenarioPlan(name, suite, self.project, self.scorer) for name in suite.scenarios
        }
        self._require_one_meaning_a_name()
        # On metrics that only a run can bring: the target's own, and Python checks' `scores`.
        self.open_rules = [rule for rule in suite.gate.rules if not is_known(rule, self.scenarios)]

    def _require_one_meaning_a_name(self) -> None:
        """Refuse a metric that is read one way in one scenario, and another way in the next."""
        meanings: dict[str, CustomMetric] = {}
        for scenario in self.scenarios.values():
            for name, metric in scenario.custom_metrics.items():
                meaning = replace(metric, fingerprint="")
                if meanings.setdefault(name, meaning) != meaning:
                    problem = f"another scenario has a metric `{name}`, with other settings."
                    raise InputError(f"{problem} {RENAME}", scenario.settings.at("metrics"))

    def forget_written_cases(self) -> None:
        """Keep each case only as its task has it, and not in the suite as well."""
        settings = {name: each.settings for name, each in self.scenarios.items()}
        self.suite.scenarios.update(settings)

    def tasks(self) -> Iterator[Task]:
        return chain.from_iterable(scenario.tasks for scenario in self.scenarios.values())

    @cached_property
    def stamp(self) -> SuiteStamp:
        """The suite's name and version, with a hash of its cases and checks."""
        total = 0  # a sum, so that the order of the cases does not matter
        replayed = {fold_key(column.partition(".")[0]) for column in self.replayed}
        for task in self.tasks():
            scenario, case, checklist, _, simulator = astuple(task)
            variables = {k: v for k, v in case.vars.items() if fold_key(k) not in replayed}
            parts = [scenario.name, case.shown, case.choices, case.answers, variables]
            if simulator:
                parts.append(simulator.fingerprint)
            total += int(digest([parts, checklist.fingerprint]), 16)
        return SuiteStamp(self.suite.name, self.suite.version, f"{total % 2**64:016x}")

    def select(self, selection: Selection) -> dict[ScenarioPlan, Sequence[Task]]:
        """Return each scenario's selected tasks. Selecting none is an error."""
        only, tags = selection.only, set(selection.tags)
        split = selection.split and one_of(selection.split, SPLITS, "--split")
        known_tags = self._tags() if tags else []
        for option, names, known in (("--only", only, self.scenarios), ("--tag", tags, known_tags)):
            for name in names:
                if name not in known:
                    cure = suggest(name, known)
                    raise MeasurementError(f"0 cases selected by {option} {name}. {cure}")
        self._require_cases(selection.cases)
        named = set(selection.cases)

        def is_wanted(task: Task) -> bool:
            return (
                (not tags or not tags.isdisjoint(task.case.tags or ()))
                and (not split or task.case.split == split)
                and (not named or not named.isdisjoint(task.names))
            )

        selected = {}
        for scenario in self.scenarios.values():
            if only and scenario.name not in only:
                continue
            tasks = _those(scenario.tasks, is_wanted) if tags or split or named else scenario.tasks
            if tasks := _sample(tasks, selection.limit):
                selected[scenario] = tasks
        if not selected:
            raise MeasurementError(f"0 cases selected by {selection}.")
        return selected

    def _tags(self) -> list[str]:
        return sorted({tag for task in self.tasks() for tag in task.case.tags or ()})

    def _require_cases(self, wanted: list[str]) -> None:
        known = {name for task in self.tasks() for name in task.names} if wanted else set()
        for name in wanted:
            if name not in known:
                cure = suggest(name, [task.case.id for task in islice(self.tasks(), 5000)])
                raise MeasurementError(f"0 cases selected by --case {name}. {cure}")


def _those(tasks: Sequence[Task], is_wanted: Callable[[Task], bool]) -> Sequence[Task]:
    places = array("i", (at for at, task in enumerate(tasks) if is_wanted(task)))
    return Mapped(tasks.__getitem__, places)


def _sample(tasks: Sequence[Task], limit: int | None) -> Sequence[Task]:
    """Pick the same cases every time, from all over: a file's first few often share one label."""
    if limit is None or limit >= len(tasks):
        return tasks
    kept = set(sorted((task.case.id for task in tasks), key=digest)[:limit])
    return _those(tasks, lambda task: task.case.id in kept)
