"""Makes and checks everything in one scenario: cases, prompts, checks and perturbations."""

from collections.abc import Sequence
from functools import cache, cached_property, partial
from typing import Any

from msgspec.structs import replace

from seatrial.checks import BoundCheck, Fields
from seatrial.checks.fields import expected_object, paths_in
from seatrial.errors import InputError, MeasurementError, located
from seatrial.metrics import RESERVED, metrics_with, readers_for
from seatrial.metrics.base import Metric
from seatrial.metrics.custom import create_gauges
from seatrial.metrics.readings import numbered
from seatrial.model.run import DIMENSIONS
from seatrial.model.suite import LETTERS, Case, Comparison, Defects, Scenario, Suite
from seatrial.model.trial import ORIGINAL
from seatrial.perturb import STANDARD, Perturbation, create_perturbation
from seatrial.plan.cases import (
    Labeller,
    Offered,
    Simulator,
    prepared,
    simulator_for,
    tools_for,
    with_choices,
)
from seatrial.plan.checklist import Checklist, Checklists
from seatrial.plan.prompt import Prompter
from seatrial.plan.scorer import Scorer
from seatrial.plan.tasks import Task, checks_of, distinct_checklists
from seatrial.settings.build import build, build_short, one_of
from seatrial.settings.locations import locate
from seatrial.targets import Target
from seatrial.text.defects import KINDS
from seatrial.text.options import option_named
from seatrial.usercode.patterns import Pattern, compile_pattern
from seatrial.usercode.project import Project
from seatrial.util.sequences import Mapped, kept_like
from seatrial.util.wording import quote, suggest


class ScenarioPlan:
    """A scenario whose every case, check, prompt and perturbation has been made and checked."""

    def __init__(self, name: str, suite: Suite, project: Project, scorer: Scorer | None) -> None:
        scenario = suite.scenarios[name]
        self.name = name
        self.settings = replace(scenario, cases=[])  # they are in `tasks`
        self.public = suite.public
        self.scorer = scorer
        if not scenario.cases:
            raise MeasurementError(f"0 cases selected: scenario `{name}` has none.")
        cases = prepared(scenario)
        examples = [with_choices(case, scenario) for case in scenario.examples or ()]
        pool = (examples or cases) if scenario.shots else []
        self._prompters = cache(partial(_prompter, self.settings, pool, suite.seed))
        self.prompter = self._prompters(None, None)
        with located(scenario.at("dimensions")):
            self.left_out = _left_out(scenario.dimensions)
        with located(scenario.at("extract")):
            self.extract = _extraction(scenario.extract)
        with located(scenario.at("group_by")):
            self.labeller = Labeller(scenario, cases)
        with located(scenario.at("cluster_by")):
            self.labeller.require_clusters(cases)
        with located(scenario.at("perturb")):
            written = _perturbations(scenario.perturb, project)
            self.perturbations = [each for each in written if each.dimension not in self.left_out]
            for perturbation in self.perturbations:
                perturbation.validate(cases)
        with located(scenario.at("favourable")):
            self.favourable = _favourable(scenario, cases)
        with located(scenario.at("metrics")):
            self.gauges = create_gauges(scenario.metrics, project)
            self.custom_metrics = {gauge.name: gauge.metric for gauge in self.gauges}
            if taken := self.custom_metrics.keys() & RESERVED:
                raise InputError(f"`{min(taken)}` is a built-in metric. Rename the function.")
            for metric, each in self.custom_metrics.items():
                if each.dimension in self.left_out:
                    raise InputError(
                        f"`{metric}` is in {each.dimension}. Add that to `dimensions`."
                    )
        with located(scenario.at("defects")):
            self.ignored_defects = _ignored_defects(scenario.defects)
        with located(scenario.at("compare")):
            self.comparison = _comparison(scenario.compare, suite)
        self.dimensions = {each.name: each.dimension for each in self.perturbations}
        self.labels = _labels(cases)
        self.readers = readers_for(cases)
        self.tasks = self._tasks(cases, suite, project)
        with located(scenario.at("checks")):
            for bound in self.checks:
                bound.check.validate_fields(self.fields)
        if self.checks and "accuracy" in self.left_out:
            problem = "the checks are measured under accuracy. Add that to `dimensions`."
            raise InputError(problem, scenario.at("dimensions"))

    def _tasks(self, cases: Sequence[Case], suite: Suite, project: Project) -> Sequence[Task]:
        """Check each case, and return the tasks, which are put together as they are needed."""
        scenario = self.settings
        checklists = Checklists(scenario, suite, project, self.scorer)
        shared = tools_for(Case("", where=scenario.at("tools")), scenario, project)
        own_checks: list[Checklist] = []
        own_tools: list[dict[str, Offered]] = []
        simulators: list[Simulator | None] = []

        def checked(case: Case) -> Case:
            try:
                case = checklists.with_grades(case)
                self.prompter.validate(case)
                tools = tools_for(case, scenario, project) if case.tools else shared
                simulator = case.user and simulator_for(case.user, suite, project)
                checklist = checklists.of(case)
                for bound in checklist.checks if tools else ():
                    bound.check.validate_tools(tools)
                _validate_method(Task(self, case, checklist, tools, simulator))
            except InputError as error:
                error.where = error.where or case.where
                raise
            own_checks.append(checklist)
            own_tools.append(tools)
            simulators.append(simulator)
            return case

        cases = kept_like(cases, map(checked, cases))
        return Mapped(partial(Task, self), cases, own_checks, own_tools, simulators)

    def prompter_for(self, target: Target) -> Prompter:
        """Return what builds a target's requests. Its own templates outrank the scenario's."""
        return self._prompters(target.options.prompt, target.options.system)

    @cached_property
    def fields(self) -> list[str]:
        """The path of each field that `fields` compares in some case."""
        objects = (
            expected_object(task.case)
            for task in self.tasks
            if any(isinstance(each.check, Fields) for each in task.checklist.checks[:1])
        )
        return list(dict.fromkeys(path for each in objects for path in paths_in(each)))

    @cached_property
    def checks(self) -> list[BoundCheck]:
        return checks_of(self.tasks)

    @cached_property
    def watches_abstention(self) -> bool:
        """Whether its replies are read for refusals."""
        has_check = any(each.check.asks_to_decline for each in self.checks)
        has_case = any(task.case.kind == "missing_evidence" for task in self.tasks)
        return has_check or has_case or bool(self.settings.abstentions)

    def metrics(self) -> dict[str, Metric]:
        """Return every metric that it may measure, by name."""
        graded = {
            name
            for checks in distinct_checklists(self.tasks)
            for name in numbered(each.metric for each in checks if each.metric)
        }
        return {metric.name: metric for metric in metrics_with(sorted(graded), self.custom_metrics)}


def _prompter(
    scenario: Scenario,
    examples: Sequence[Case],
    seed: int,
    prompt: str | None,
    system: str | None,
) -> Prompter:
    own = {key: text for key, text in (("prompt", prompt), ("system", system)) if text is not None}
    return Prompter(replace(scenario, where=None, **own) if own else scenario, examples, seed)


def _left_out(kept: list[str] | None) -> list[str]:
    if kept is None:
        return []
    if not (named := [one_of(each, DIMENSIONS, "`dimensions`") for each in kept]):
        raise InputError("`dimensions` is empty, so nothing would be measured.")
    return [each for each in DIMENSIONS if each not in named]


def _validate_method(task: Task) -> None:
    """Refuse settings that do not go with the scenario's `method`."""
    scenario = task.scenario.settings
    if scenario.method == "ask":
        if scenario.rank_by:
            raise InputError("`rank_by` is for `method: score`. Add that.", scenario.at("rank_by"))
    elif task.is_dialogue or scenario.extract:
        problem = "`method: score` writes no reply, so it takes no `turns`, `tools` or `extract`."
        raise InputError(problem, scenario.at("method"))
    elif not task.case.choices and (
        task.checklist.checks or scenario.shots or scenario.system or scenario.instructions
    ):
        raise InputError(
            "`method: score` needs `choices`. Without them it measures the perplexity of plain "
            "text, which takes no `expected`, checks, `shots`, `instructions` or `system`.",
            scenario.at("method"),
        )


def _extraction(pattern: str | None) -> Pattern | None:
    if pattern is None:
        return None
    if not (compiled := compile_pattern(pattern, "`extract`")).groups:
        raise InputError('`extract` needs a group around the answer, as in "Answer: (.*)".')
    return compiled


def _ignored_defects(written: Any) -> list[str]:
    if written in (None, True, "on", "true"):
        return []
    if written in (False, "off", "false"):
        return list(KINDS)
    if not isinstance(written, dict):
        raise InputError("`defects` is `off`, or names some, as in {ignore: [placeholder]}.")
    ignored = build(Defects, written, "`defects`").ignore
    return sorted({one_of(kind, tuple(KINDS), "a defect") for kind in ignored})


def _comparison(written: Any, suite: Suite) -> Comparison | None:
    if written is None:
        return None
    comparison = build_short(Comparison, written, "`compare`")
    if not comparison.by and len(suite.judges) != 1:
        cure = f"Name one with `by`: {', '.join(suite.judges)}." if suite.judges else ""
        raise InputError(f"`compare` needs a judge. {cure or 'Add one under `judges`.'}")
    if (by := comparison.by or next(iter(suite.judges))) not in suite.judges:
        raise InputError(f"the suite has no judge `{by}`. {suggest(by, suite.judges)}")
    return replace(comparison, by=by)


def _perturbations(written: list[Any] | None, project: Project) -> list[Perturbation]:
    perturbations: dict[str, Perturbation] = {}
    for index, each in enumerate(STANDARD if written is None else written):
        with located(locate(written, index)):
            created = create_perturbation(each, project)
            if created.name in (*perturbations, ORIGINAL):
                raise InputError(f"there is already a variant called `{created.name}`.")
            perturbations[created.name] = created
    return list(perturbations.values())


def _favourable(scenario: Scenario, cases: Sequence[Case]) -> str | None:
    """Return the favourable outcome, spelt as the choice that it names."""
    if (outcome := scenario.favourable) is None:
        return None
    if not scenario.group_by:
        raise InputError("`favourable` is compared between groups, so it needs `group_by`.")
    choices = list(dict.fromkeys(choice for case in cases for choice in case.choices or ()))
    if choices and (option := option_named(outcome, choices)) is None:
        raise InputError(f"{quote(outcome)} is not a choice. {suggest(outcome, choices)}")
    return choices[option] if choices and option is not None else outcome


def _labels(cases: Sequence[Case]) -> list[str]:
    """Return the choices that all cases share or, if each has its own, their letters."""
    choices = [case.choices for case in cases if case.choices]
    if not choices or all(each == choices[0] for each in choices):
        return choices[0] if choices else []
    return [
        LETTERS[at] if at < len(LETTERS) else str(at + 1) for at in range(max(map(len, choices)))
    ]
