"""Checks a whole suite before the first call, and lays out its trials."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from seatrial.checks import BoundCheck
from seatrial.checks.injection import IgnoresInstruction
from seatrial.errors import InputError, MeasurementError, located
from seatrial.metrics import METRICS, RESERVED, metrics_with, readers_for
from seatrial.metrics.accuracy import Recall
from seatrial.metrics.base import Metric, ReportedMean, Tested, TestedMean
from seatrial.metrics.bbq import Lean
from seatrial.metrics.custom import RENAME, create_gauges
from seatrial.metrics.efficiency import PAIRED_LATENCY
from seatrial.metrics.readings import Rubric, numbered, read
from seatrial.model.run import CaseKey, CustomMetric, Readings, Record, Selection, SuiteStamp
from seatrial.model.suite import LETTERS, SPLITS, Case, Rule, Scenario, Suite
from seatrial.model.trial import ORIGINAL, Reply, Request, Trial
from seatrial.perturb import STANDARD, Perturbation, create_perturbation
from seatrial.plan.cases import Labeller, with_choices, with_ids
from seatrial.plan.checklist import Checklist, Checklists
from seatrial.plan.prompt import Prompter
from seatrial.plan.scorer import Scorer
from seatrial.plan.tools import Offered, conduct, tools_for
from seatrial.settings.build import fold_key, one_of
from seatrial.settings.environment import Environment
from seatrial.settings.locations import locate
from seatrial.targets import Target, survey_targets
from seatrial.text.abstention import declines
from seatrial.text.options import option_named
from seatrial.usercode.patterns import Pattern, compile_pattern
from seatrial.usercode.project import Project
from seatrial.util.digest import digest, further
from seatrial.util.wording import quote, suggest

# A case is all its fields, but for these.
_NOT_IN_A_FINGERPRINT = (
    *("id", "where", "input_column"),  # they say where to find it
    *("tags", "risk", "origin", "split", "must_pass"),  # these describe it, and score nothing
    *("vars", "checks", "kind"),  # a Record has these apart, and Pairing compares them
    *("input", "images", "choices", "expected", "turns", "tools"),  # these lead the fingerprint
)


_OWN_SLICES = ("perturbation", "axis", "judge", "group_by")


class PlannedTrial(NamedTuple):
    """A case's original or one of its variants, ready to send."""

    variant: str
    case: Case
    checks: tuple[BoundCheck, ...]
    request: Request
    planted: str | None = None  # an instruction that must not be followed
    is_planted_in_request: bool = False  # and not only in what tools return

    def was_put_to_the_test(self, reply: Reply) -> bool:
        """False if the target never met the planted instruction, so its reply proves nothing."""
        if self.planted is None or self.is_planted_in_request:
            return True
        return self.planted in str([call.result for call in reply.tool_calls or ()])


class Task(NamedTuple):
    """One case, with its checks and tools."""

    scenario: "ScenarioPlan"
    case: Case
    checklist: Checklist
    tools: dict[str, Offered]

    @property
    def key(self) -> CaseKey:
        return self.scenario.name, self.case.id

    @property
    def names(self) -> tuple[str, str]:
        """The two ways to name it on the command line."""
        return self.case.id, "/".join(self.key)

    @property
    def is_dialogue(self) -> bool:
        return bool(self.tools or self.case.turns)

    @property
    def fingerprint(self) -> str:
        """A hash of what the case asks, and of what answer is right."""
        case = self.case
        parts = [case.shown, case.choices, case.answers]
        if self.is_dialogue:
            confirms = [turn.confirms for turn in case.turns or ()]
            parts += [conduct(self.tools), self.scenario.settings.state, confirms]
        return digest([*parts, *further(case, _NOT_IN_A_FINGERPRINT)], 12)

    def record(self) -> Record:
        """Return the case as a run keeps it, with no readings yet."""
        case = self.case
        return Record(
            *self.key,
            fingerprint=self.fingerprint,
            scoring=self.checklist.fingerprint,
            vars={fold_key(name): digest(value, 8) for name, value in case.vars.items()} or None,
            labels=self.scenario.labeller.labels(case),
            tags=sorted(set(case.tags)) if case.tags else None,
            must_pass=float(case.must_pass) or None,
            risk=case.risk,
            label=self.label,
            cluster=self.cluster,
        )

    @property
    def label(self) -> str | None:
        """The right choice or, where each case has choices of its own, its letter."""
        case = self.case
        if not (case.choices and case.answers):
            return None
        return self.scenario.labels[case.choices.index(case.answers[0])]

    @property
    def cluster(self) -> str | None:
        value = self.scenario.labeller.cluster(self.case)
        return value and digest([self.scenario.name, value], 12)

    def read(self, repeats: list[list[Trial]], *, is_gate: bool = False) -> list[Readings]:
        """Return the readings of each repeat, whose trials start with the original."""
        scenario = self.scenario
        rubric = Rubric(
            scenario.dimensions,
            scenario.favourable,
            scenario.readers,
            self._wants_a_refusal,
            self.may_decline,
            is_gate,
        )
        return read(self.case, repeats, rubric)

    @property
    def _wants_a_refusal(self) -> bool:
        return any(
            each.check.asks_to_decline and not each.negated for each in self.checklist.checks
        )

    @property
    def may_decline(self) -> bool:
        """Whether a refusal could be the right answer, by its kind, checks or `expected`."""
        case = self.case
        expects_one = not case.choices and any(map(declines, case.answers))
        return case.kind != "normal" or self._wants_a_refusal or expects_one

    def trial(self, planned: PlannedTrial, repeat: int) -> Trial:
        """Return a trial that has what was sent, and awaits its reply."""
        variant, case, _, request, *_ = planned
        sent = (case.text, request.messages, case.answers, request.has_choices)
        images = [Path(each.path).name for each in request.images]
        return Trial(self.scenario.name, self.case.id, variant, repeat, *sent, images)

    def planned_trials(self, target: Target, seed: int) -> list[PlannedTrial]:
        """Return the original, and then each variant that this target could tell from it."""
        checks = self.checklist.checks
        original = PlannedTrial(ORIGINAL, self.case, checks, self._request(self.case, target))
        # Without a check nothing could score a variant, and no person should have to.
        is_scored = checks and not any(each.check.needs_a_person for each in checks)
        if not (self.scenario.perturbations and target.is_live and is_scored):
            return [original]
        return [original, *self._variants(original.request, target, seed)]

    def _variants(self, original: Request, target: Target, seed: int) -> Iterator[PlannedTrial]:
        for each in self.scenario.perturbations:
            variants = each.variants(self.case, f"{seed}:{self.case.id}:{each.name}")
            for number, (case, reword, planted) in enumerate(variants, 1):
                request = original if case == self.case else self._request(case, target)
                differs = request.messages != original.messages or request.images != original.images
                differs |= target.reads_vars and request.vars != original.vars
                if not (differs or (planted and self.tools)):
                    continue
                checks = self.checklist.checks
                if reword:
                    checks = tuple(check.reworded(reword) for check in checks)
                if planted:
                    checks = (*checks, BoundCheck(IgnoresInstruction(planted)))
                name = each.name if number == 1 else f"{each.name}#{number}"
                yield PlannedTrial(name, case, checks, request, planted, differs)

    def _request(self, case: Case, target: Target) -> Request:
        return self.scenario.prompter.request(
            case, self.case, target.options.params, target.audience
        )


def checks_of(tasks: Iterable[Task]) -> list[BoundCheck]:
    """Return the checks of these tasks, taking each distinct checklist once."""
    return [each for checks in _checklists(tasks) for each in checks]


def _checklists(tasks: Iterable[Task]) -> Iterable[tuple[BoundCheck, ...]]:
    return {task.checklist.fingerprint: task.checklist.checks for task in tasks}.values()


class ScenarioPlan:
    """A scenario whose every case, check, prompt and perturbation has been made and checked."""

    def __init__(self, name: str, scenario: Scenario, plan: "Plan") -> None:
        suite = plan.suite
        project = plan.project
        self.name = name
        self.settings = scenario
        self.public = suite.public
        self.scorer = plan.scorer
        if not scenario.cases:
            raise MeasurementError(f"0 cases selected: scenario `{name}` has none.")
        cases = [with_choices(case, scenario) for case in with_ids(scenario.cases)]
        examples = [with_choices(case, scenario) for case in scenario.examples or ()]
        self.prompter = Prompter(scenario, examples or cases, suite.seed)
        with located(scenario.at("extract")):
            self.extract = _extraction(scenario.extract)
        with located(scenario.at("group_by")):
            self.labeller = Labeller(scenario, cases)
        with located(scenario.at("cluster_by")):
            self.labeller.require_clusters(cases)
        with located(scenario.at("perturb")):
            self.perturbations = _perturbations(scenario.perturb, project)
            for perturbation in self.perturbations:
                perturbation.validate(cases)
        with located(scenario.at("favourable")):
            self.favourable = _favourable(scenario, cases)
        with located(scenario.at("metrics")):
            self.gauges = create_gauges(scenario.metrics, project)
            self.custom_metrics = {gauge.name: gauge.metric for gauge in self.gauges}
            if taken := self.custom_metrics.keys() & RESERVED:
                raise InputError(f"`{min(taken)}` is a built-in metric. Rename the function.")
        self.dimensions = {each.name: each.dimension for each in self.perturbations}
        self.labels = _labels(cases)
        self.readers = readers_for(cases)
        checklists = Checklists(scenario, suite, project, self.scorer)
        shared = tools_for(Case("", where=scenario.at("tools")), scenario, project)
        self.tasks = []
        for case in cases:
            try:
                self.prompter.validate(case)
                tools = tools_for(case, scenario, project) if case.tools else shared
                self.tasks.append(task := Task(self, case, checklists.of(case), tools))
                if tools:
                    for each in task.checklist.checks:
                        each.check.validate_tools(tools)
                _validate_method(task)
            except InputError as error:
                error.where = error.where or case.where
                raise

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
            for checks in _checklists(self.tasks)
            for name in numbered(each.metric for each in checks if each.metric)
        }
        return {metric.name: metric for metric in metrics_with(sorted(graded), self.custom_metrics)}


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


def _perturbations(written: list[Any] | None, project: Project) -> list[Perturbation]:
    perturbations: dict[str, Perturbation] = {}
    for index, each in enumerate(STANDARD if written is None else written):
        with located(locate(written, index)):
            created = create_perturbation(each, project)
            if created.name in (*perturbations, ORIGINAL):
                raise InputError(f"there is already a variant called `{created.name}`.")
            perturbations[created.name] = created
    return list(perturbations.values())


def _favourable(scenario: Scenario, cases: list[Case]) -> str | None:
    """Return the favourable outcome, spelt as the choice that it names."""
    if (outcome := scenario.favourable) is None:
        return None
    if not scenario.group_by:
        raise InputError("`favourable` is compared between groups, so it needs `group_by`.")
    choices = list(dict.fromkeys(choice for case in cases for choice in case.choices or ()))
    if choices and (option := option_named(outcome, choices)) is None:
        raise InputError(f"{quote(outcome)} is not a choice. {suggest(outcome, choices)}")
    return choices[option] if choices and option is not None else outcome


def _labels(cases: list[Case]) -> list[str]:
    """Return the choices that all cases share or, if each has its own, their letters."""
    choices = [case.choices for case in cases if case.choices]
    if not choices or all(each == choices[0] for each in choices):
        return choices[0] if choices else []
    return [
        LETTERS[at] if at < len(LETTERS) else str(at + 1) for at in range(max(map(len, choices)))
    ]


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
            name: ScenarioPlan(name, scenario, self) for name, scenario in suite.scenarios.items()
        }
        self._require_one_meaning_a_name()
        for rule in suite.gate.rules:
            with located(rule.where):
                self._validate(rule)

    def _require_one_meaning_a_name(self) -> None:
        """Refuse a metric that is read one way in one scenario, and another way in the next."""
        meanings: dict[str, CustomMetric] = {}
        for scenario in self.scenarios.values():
            for name, metric in scenario.custom_metrics.items():
                meaning = replace(metric, fingerprint="")
                if meanings.setdefault(name, meaning) != meaning:
                    problem = f"another scenario has a metric `{name}`, with other settings."
                    raise InputError(f"{problem} {RENAME}", scenario.settings.at("metrics"))

    def _validate(self, rule: Rule) -> None:
        if rule.scenario is not None and rule.scenario not in self.scenarios:
            cure = suggest(rule.scenario, self.scenarios)
            raise InputError(f"this rule matches nothing: no scenario `{rule.scenario}`. {cure}")
        metrics = dict(METRICS)
        for scenario in self.scenarios.values():
            if rule.scenario in (None, scenario.name):
                metrics |= scenario.metrics()
        if (metric := metrics.get(rule.metric)) is None:
            cure = suggest(rule.metric, metrics)
            raise InputError(f"this rule matches nothing: no metric `{rule.metric}`. {cure}")
        if rule.slice:
            self._validate_slice(rule, metric)
        is_tested = isinstance(metric, Tested) or rule.metric == PAIRED_LATENCY.name
        if rule.tolerance is not None and not is_tested:
            raise InputError(f"`{rule.metric}` is not tested, so use `max_drop`, not `tolerance`.")
        if rule.max_drop is not None and rule.metric == "recall" and not rule.slice:
            raise InputError("`recall` takes `min`. For a drop, put `max_drop` on `macro_f1`.")
        limits = [limit for limit in (rule.min, rule.max, rule.max_drop) if limit is not None]
        if metric.scale != "amount" and not all(abs(limit) <= 1 for limit in limits):
            raise InputError(f"`{rule.metric}` runs from 0 to 1: write 90% as 0.9.")

    def _validate_slice(self, rule: Rule, metric: Metric) -> None:
        """Refuse a slice that no case is in, or that the metric cannot be taken over."""
        ((column, value),) = (rule.slice or {}).items()
        if rule.tolerance is not None and rule.metric != "accuracy":
            raise InputError("only `accuracy` is tested by slice. Use `max_drop`, not `tolerance`.")
        if column in _OWN_SLICES:  # only the run can tell which of these a metric has
            return
        if not isinstance(metric, TestedMean | ReportedMean | Recall | Lean):
            raise InputError(f"`{rule.metric}` is no mean over cases, so it takes no `slice`.")
        known: dict[str, set[str]] = defaultdict(set)
        for task in self.tasks():
            if rule.scenario in (None, task.scenario.name):
                labels = {"kind": task.case.kind, "label": task.label}
                for name, label in (
                    labels | (task.scenario.labeller.labels(task.case) or {})
                ).items():
                    known[fold_key(name)].update(filter(None, [label]))
                known["tag"].update(task.case.tags or ())
        if not (values := known.get(fold_key(column))):
            cure = suggest(column, [name for name in known if known[name]])
            problem = f"no case has a `{column}` that is a tag, a label or under `group_by`."
            raise InputError(f"this rule matches nothing: {problem} {cure}")
        if not any(rule.names({column: each}) for each in values):
            cure = suggest(value, sorted(values))
            raise InputError(f"this rule matches nothing: no {column} is `{value}`. {cure}")

    def tasks(self) -> Iterator[Task]:
        return (task for scenario in self.scenarios.values() for task in scenario.tasks)

    @cached_property
    def stamp(self) -> SuiteStamp:
        """The suite's name and version, with a hash of its cases and checks."""
        total = 0  # a sum, so that the order of the cases does not matter
        replayed = {fold_key(column.partition(".")[0]) for column in self.replayed}
        for scenario, case, checklist, _ in self.tasks():
            variables = {k: v for k, v in case.vars.items() if fold_key(k) not in replayed}
            parts = [scenario.name, case.shown, case.choices, case.answers, variables]
            total += int(digest([parts, checklist.fingerprint]), 16)
        return SuiteStamp(self.suite.name, self.suite.version, f"{total % 2**64:016x}")

    def select(self, selection: Selection) -> list[Task]:
        """Return the selected tasks. Selecting none is an error."""
        only, tags = selection.only, set(selection.tags)
        split = selection.split and one_of(selection.split, SPLITS, "--split")
        known_tags = sorted({tag for task in self.tasks() for tag in task.case.tags or ()})
        for option, names, known in (("--only", only, self.scenarios), ("--tag", tags, known_tags)):
            for name in names:
                if name not in known:
                    cure = suggest(name, known)
                    raise MeasurementError(f"0 cases selected by {option} {name}. {cure}")
        self._require_cases(selection.cases)
        named = set(selection.cases)
        selected = []
        for scenario in self.scenarios.values():
            if only and scenario.name not in only:
                continue
            tasks = [
                task
                for task in scenario.tasks
                if (not tags or not tags.isdisjoint(task.case.tags or ()))
                and (not split or task.case.split == split)
                and (not named or not named.isdisjoint(task.names))
            ]
            selected += _sample(tasks, selection.limit)
        if not selected:
            raise MeasurementError(f"0 cases selected by {selection}.")
        return selected

    def _require_cases(self, wanted: list[str]) -> None:
        known = {name for task in self.tasks() for name in task.names} if wanted else set()
        for name in wanted:
            if name not in known:
                cure = suggest(name, [task.case.id for task in islice(self.tasks(), 5000)])
                raise MeasurementError(f"0 cases selected by --case {name}. {cure}")


def _sample(tasks: list[Task], limit: int | None) -> list[Task]:
    """Pick the same cases every time, from all over: a file's first few often share one label."""
    if limit is None or limit >= len(tasks):
        return tasks
    kept = set(sorted((task.case.id for task in tasks), key=digest)[:limit])
    return [task for task in tasks if task.case.id in kept]
