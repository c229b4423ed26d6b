"""Checks that a target can take the selected cases, and describes the run that it will make."""

import os
import platform
import secrets
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from operator import attrgetter
from typing import Any

from msgspec.structs import replace

from seatrial import perturb
from seatrial.checks.python import Python
from seatrial.errors import InputError, located
from seatrial.metrics import keys
from seatrial.model.run import Conditions, Run, Selection
from seatrial.plan.plan import Plan, no_such_metric
from seatrial.plan.scenarios import ScenarioPlan
from seatrial.plan.scorer import SCORER
from seatrial.plan.tasks import Task, players_in
from seatrial.settings.build import as_text, convert
from seatrial.settings.recording import committable, committable_name, concealed_params, differences
from seatrial.targets import Target
from seatrial.util.digest import digest
from seatrial.util.git import current_commit
from seatrial.util.sequences import Joined, Mapped
from seatrial.util.version import VERSION
from seatrial.util.wording import suggest

# These are noted as a run goes, or are about the bill.
_OBSERVED = {"model", "adapted", "runs_on", "energy", "price", "seatrial", "stream_ends"}


def set_up(
    plan: Plan,
    cases: Mapping[ScenarioPlan, Sequence[Task]],
    target: Target,
    judges: Mapping[str, Target],
    selection: Selection,
    repeats: int | None,
    seed: int | None,
) -> Run:
    """Return the run that these tasks will make, with no trials yet."""
    seed = plan.suite.seed if seed is None else seed
    tasks = Joined(cases.values())
    _require_metrics(plan, target)
    for scenario, selected in cases.items():
        _prepare(scenario, selected, target, seed)
    conditions = {
        scenario.name: _conditions(scenario, len(selected), repeats, target)
        for scenario, selected in cases.items()
    }
    # What scores a reply is left out of this, as a resumed run can score its replies again.
    layout = {
        name: replace(each, schema=1, reading=1, variants=0, live=True)
        for name, each in conditions.items()
    }
    gate = plan.suite.gate
    graders = {name: judge.fingerprint() for name, judge in judges.items()}
    for scenario, selected in cases.items():
        own = conditions[scenario.name]
        names = (*own.judges, *sorted(players_in(selected)), SCORER)
        own.ignored_defects = scenario.ignored_defects
        own.graders = {name: graders[name] for name in names if name in graders}
        functions = [judges[name].function for name in own.graders]
        functions += {task.simulator.function for task in selected if task.simulator}
        own.graders |= {f"{each.name}()": each.code.reached for each in functions if each}
    prompters = {each.name: each.prompter_for(target) for each in cases}
    prompts = {name: each.fingerprint(target.audience) for name, each in prompters.items()}
    run = Run(
        id=secrets.token_hex(4),
        target=target.name,
        suite=plan.stamp,
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        selection=selection,
        partial=len(tasks) < sum(len(scenario.tasks) for scenario in plan.scenarios.values()),
        cases=len(tasks),
        configuration=_configuration(plan, list(cases), target, prompts),
        edition=plan.suite.edition,
        wording={prompts[name]: each.wording for name, each in prompters.items()},
        own_wording={
            key: text for key in ("prompt", "system") if (text := getattr(target.options, key))
        },
        audience=target.audience,
        contaminated=_contaminated(plan, target),
        scorer=committable_name(plan.scorer.name) if plan.scorer else None,
        live=target.is_live,
        reads_vars=target.reads_vars,
        agenda=digest([[task.case.id for task in tasks], layout, seed]),
        replayed=sorted({*plan.replayed, *target.replayed}),
        compared=[scenario.name for scenario in cases if scenario.comparison],
        machine=digest([platform.node(), os.cpu_count()], 8),
        seed=seed,
        versions={"perturbations": perturb.VERSION} | keys.VERSIONS,
        gate=replace(gate, rules=[replace(rule, where=None) for rule in gate.rules]),
        own_baseline=own_baseline(target),
        scenarios=conditions,
    )
    run._file = str(plan.suite.file)
    return run


def own_baseline(target: Target) -> str | None:
    name = target.options.baseline
    if name is not None and not name.endswith(".jsonl"):
        example = f"`baseline: {target.name}.baseline.jsonl`"
        raise InputError(f"the `baseline` of {target.name} is a .jsonl file, as in {example}.")
    return name


def blank_like(run: Run, id: str) -> Run:
    """Return a run with no trials, for asking some of this one's cases again."""
    blank = Run(
        id=id,
        target=run.target,
        suite=run.suite,
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        partial=True,
        configuration=dict(run.configuration),
        audience=run.audience,
        machine=run.machine,
        scorer=run.scorer,
        seed=run.seed,
        versions=run.versions,
        gate=run.gate,
        scenarios=run.scenarios,
    )
    blank._file = run._file
    return blank


def _require_metrics(plan: Plan, target: Target) -> None:
    """Refuse a rule on a metric that neither the target nor a Python check could give."""
    for rule in plan.open_rules:
        scenarios = plan.scenarios.values()
        if any(isinstance(each.check, Python) for s in scenarios for each in s.checks):
            continue
        if "metrics" not in target.may_return:
            raise no_such_metric(rule, scenarios)
        if rule.tolerance is not None:
            cure = f"Add `metrics: [{rule.metric}: {{lower_is_better: true}}]` to its scenario."
            problem = f"`{rule.metric}` is not tested until the suite says which way is worse."
            raise InputError(f"{problem} {cure}", rule.where)


def _prepare(scenario: ScenarioPlan, tasks: Sequence[Task], target: Target, seed: int) -> None:
    """Refuse what the target could not run, and make now the variants that might fail."""
    target.admit(scenario.settings)
    prompter = scenario.prompter_for(target)
    for task in tasks:
        case = task.case
        try:
            if case.stand_in and "prompt" not in prompter.wording and target.can_be_called:
                raise InputError(f"this case has no `input`, and {target.name} has no `prompt`.")
            if prompter is not scenario.prompter:
                prompter.validate(case)
            for each in task.checklist.checks:
                each.check.validate_target(case, target.may_return)
            if case.images and not target.takes_images:
                cure = "Use a served model, an image classifier, or a function that asks for them."
                raise InputError(f"this case has `images`, which {target.name} cannot take. {cure}")
            target.validate(case)
        except InputError as error:
            error.where = case.where
            raise
    if target.is_live:
        with located(scenario.settings.at("perturb")):
            for perturbation in scenario.perturbations:
                perturbation.prepare(Mapped(attrgetter("case"), tasks), seed)


def _conditions(
    scenario: ScenarioPlan, cases: int, repeats: int | None, target: Target
) -> Conditions:
    perturbations = scenario.perturbations if target.is_live else []
    return Conditions(
        cases,
        repeats or scenario.settings.repeats,
        {each.name: digest([each.dimension, each.identity], 8) for each in perturbations},
        scenario.settings.group_by,
        scenario.favourable,
        scenario.labels,
        scenario.custom_metrics,
        sorted({judge for each in scenario.checks for judge in each.check.judges or ()}),
        scenario.settings.benchmark,
        cluster_by=scenario.settings.cluster_by,
        live=target.is_live,
        schema=keys.SCHEMA,
        reading=keys.READING,
        variants=perturb.VERSION,
        left_out=scenario.left_out,
    )


def _contaminated(plan: Plan, target: Target) -> dict[str, str]:
    """Return the scenarios that the user says the target was trained on, with the reasons."""
    written = target.options.contaminated or {}
    if not isinstance(written, dict):
        written = dict.fromkeys(convert(written, list[str], "`contaminated`"))
    for name in written:
        if name not in plan.scenarios:
            problem = f"{target.name} is `contaminated` on `{name}`, which is no scenario."
            raise InputError(f"{problem} {suggest(name, plan.scenarios)}")
    return {name: as_text(why or "", "a reason") for name, why in written.items()}


def _described(scenario: ScenarioPlan) -> object:
    tools = scenario.tasks[0].tools.items()
    return {name: [tool.description, tool.parameters] for name, (tool, _) in tools}


def _configuration(
    plan: Plan, scenarios: list[ScenarioPlan], target: Target, prompts: dict[str, str]
) -> dict[str, Any]:
    """Return what is on trial, in a form that is safe to commit."""
    configuration = target.record()
    configuration["prompt"] = prompts
    if tools := {each.name: digest(_described(each)) for each in scenarios if each.settings.tools}:
        configuration["tools"] = tools
    if params := {each.name: each.settings.params for each in scenarios if each.settings.params}:
        configuration["scenario_params"] = committable(concealed_params(params))
    if plan.scorer:
        name = committable_name(plan.scorer.name)
        configuration["toxicity"] = f"{name} ({plan.scorer.fingerprint})"
    commit, is_dirty = current_commit(plan.project.folder)
    configuration |= {"git_commit": commit, "git_dirty": is_dirty, "seatrial": VERSION}
    return configuration


def changed_settings(old: Run, new: Run) -> set[str]:
    """Return the keys of the configuration that differ, and that could change a reply."""
    changed = differences(old.configuration, new.configuration, with_keys=False)
    names = {name.partition(".")[0] for name, _, _ in changed} - _OBSERVED
    is_same_code = old.configuration.get("code") == new.configuration.get("code")
    return names if is_same_code else names | {"code"}  # even if only one of them is known
