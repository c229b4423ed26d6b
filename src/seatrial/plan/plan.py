"""Checks a whole suite and its rules before the first call, and lays out its tasks."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, islice

from msgspec.structs import astuple, replace

from seatrial.errors import InputError, MeasurementError, located
from seatrial.metrics import METRICS
from seatrial.metrics.accuracy import FIELD_ACCURACY, Recall
from seatrial.metrics.base import Metric, ReportedMean, Tested, TestedMean
from seatrial.metrics.bias import Lean
from seatrial.metrics.custom import RENAME
from seatrial.metrics.efficiency import PAIRED_LATENCY
from seatrial.model.run import CustomMetric, Selection, SuiteStamp
from seatrial.model.suite import SPLITS, Rule, Suite
from seatrial.plan.scenarios import ScenarioPlan
from seatrial.plan.scorer import Scorer
from seatrial.plan.tasks import Task
from seatrial.settings.build import fold_key, one_of
from seatrial.settings.environment import Environment
from seatrial.targets import survey_targets
from seatrial.usercode.project import Project
from seatrial.util.digest import digest
from seatrial.util.sequences import Mapped
from seatrial.util.wording import nearest, suggest

_OWN_SLICES = ("perturbation", "axis", "judge", "group_by")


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


def is_known(rule: Rule, scenarios: Mapping[str, ScenarioPlan]) -> bool:
    """Refuse a rule that cannot hold, and tell whether the suite alone has its metric."""
    with located(rule.where):
        if rule.scenario is not None and rule.scenario not in scenarios:
            cure = suggest(rule.scenario, scenarios)
            raise InputError(f"this rule matches nothing: no scenario `{rule.scenario}`. {cure}")
        covered = [each for each in scenarios.values() if rule.scenario in (None, each.name)]
        metrics = _metrics_in(covered)
        if (metric := metrics.get(rule.metric)) is not None:
            _validate(rule, metric, covered)
        elif nearest(rule.metric, metrics, cutoff=0.85):
            raise no_such_metric(rule, covered)
        return metric is not None


def no_such_metric(rule: Rule, scenarios: Iterable[ScenarioPlan]) -> InputError:
    cure = suggest(rule.metric, _metrics_in(scenarios))
    return InputError(f"this rule matches nothing: no metric `{rule.metric}`. {cure}", rule.where)


def _metrics_in(scenarios: Iterable[ScenarioPlan]) -> dict[str, Metric]:
    return METRICS | {name: m for each in scenarios for name, m in each.metrics().items()}


def _validate(rule: Rule, metric: Metric, scenarios: list[ScenarioPlan]) -> None:
    if (
        all(metric.dimension in each.left_out for each in scenarios)
        and metric.name != "unauthorized_rate"
    ):
        raise InputError(f"this rule matches nothing: `dimensions` leaves out {metric.dimension}.")
    if rule.slice:
        _validate_slice(rule, metric, scenarios)
    is_tested = isinstance(metric, Tested) or rule.metric == PAIRED_LATENCY.name
    if rule.tolerance is not None and not is_tested:
        raise InputError(f"`{rule.metric}` is not tested, so use `max_drop`, not `tolerance`.")
    if rule.max_drop is not None and rule.metric == "recall" and not rule.slice:
        raise InputError("`recall` takes `min`. For a drop, put `max_drop` on `macro_f1`.")
    limits = [limit for limit in (rule.min, rule.max, rule.max_drop) if limit is not None]
    if metric.scale != "amount" and not all(abs(limit) <= 1 for limit in limits):
        raise InputError(f"`{rule.metric}` runs from 0 to 1: write 90% as 0.9.")


def _validate_slice(rule: Rule, metric: Metric, scenarios: list[ScenarioPlan]) -> None:
    """Refuse a slice that no case is in, or that the metric cannot be taken over."""
    ((column, value),) = (rule.slice or {}).items()
    is_a_field = metric is FIELD_ACCURACY and fold_key(column) == "field"
    if rule.tolerance is not None and not (rule.metric == "accuracy" or is_a_field):
        raise InputError("only `accuracy` is tested by slice. Use `max_drop`, not `tolerance`.")
    if column in _OWN_SLICES:  # only the run can tell which of these a metric has
        return
    if not isinstance(metric, TestedMean | ReportedMean | Recall | Lean):
        raise InputError(f"`{rule.metric}` is no mean over cases, so it takes no `slice`.")
    known = _slices_in(scenarios)
    if is_a_field:
        known["field"] = {path for each in scenarios for path in each.fields}
    if not (values := known.get(fold_key(column))):
        cure = suggest(column, [name for name in known if known[name]])
        problem = f"no case has a `{column}` that is a tag, a label or under `group_by`."
        raise InputError(f"this rule matches nothing: {problem} {cure}")
    if not any(rule.names({column: each}) for each in values):
        cure = suggest(value, sorted(values))
        raise InputError(f"this rule matches nothing: no {column} is `{value}`. {cure}")


def _slices_in(scenarios: list[ScenarioPlan]) -> dict[str, set[str]]:
    known: dict[str, set[str]] = defaultdict(set)
    for task in (task for each in scenarios for task in each.tasks):
        labels = {"kind": task.case.kind, "label": task.label}
        for name, label in (labels | (task.scenario.labeller.labels(task.case) or {})).items():
            known[fold_key(name)].update(filter(None, [label]))
        known["tag"].update(task.case.tags or ())
    return known
