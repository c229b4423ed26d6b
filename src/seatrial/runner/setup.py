"""Checks that a target can take the selected cases, and describes the run that it will make."""

import secrets
from collections import defaultdict
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from msgspec.structs import replace

from seatrial import perturb
from seatrial.errors import InputError, located
from seatrial.masking import mask_secrets
from seatrial.metrics import keys
from seatrial.model.run import Conditions, Run, Selection
from seatrial.model.suite import Case
from seatrial.plan.plan import Plan, ScenarioPlan, Task
from seatrial.plan.scorer import SCORER
from seatrial.settings.build import as_text, convert
from seatrial.settings.recording import concealed_params, concealed_text, differences
from seatrial.targets import Target
from seatrial.util.digest import digest
from seatrial.util.git import current_commit
from seatrial.util.version import VERSION
from seatrial.util.wording import suggest

# These are noted as a run goes, or are about the bill.
_OBSERVED = {"model", "adapted", "runs_on", "energy", "price", "seatrial"}


def set_up(
    plan: Plan,
    tasks: list[Task],
    target: Target,
    judges: Mapping[str, Target],
    selection: Selection,
    repeats: int | None,
    seed: int,
) -> Run:
    """Return the run that these tasks will make, with no trials yet."""
    cases: dict[ScenarioPlan, list[Case]] = defaultdict(list)
    for task in tasks:
        cases[task.scenario].append(task.case)
    for scenario, selected in cases.items():
        _prepare(scenario, selected, target, seed)
    conditions = {
        scenario.name: _conditions(scenario, len(selected), repeats, target)
        for scenario, selected in cases.items()
    }
    # What scores a reply is left out of this, as a resumed run can score its replies again.
    layout = {name: replace(each, schema=1, live=True) for name, each in conditions.items()}
    gate = plan.suite.gate
    graders = {name: judge.fingerprint() for name, judge in judges.items()}
    for each in conditions.values():
        each.graders = {name: graders[name] for name in (*each.judges, SCORER) if name in graders}
    run = Run(
        id=secrets.token_hex(4),
        target=target.name,
        suite=plan.stamp,
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        selection=selection,
        partial=len(tasks) < sum(len(scenario.tasks) for scenario in plan.scenarios.values()),
        cases=len(tasks),
        configuration=_configuration(plan, list(cases), target),
        audience=target.audience,
        contaminated=_contaminated(plan, target),
        scorer=concealed_text(plan.scorer.name) if plan.scorer else None,
        live=target.is_live,
        agenda=digest([[task.case.id for task in tasks], layout, seed]),
        replayed=sorted({*plan.replayed, *target.replayed}),
        seed=seed,
        versions={"perturbations": perturb.VERSION} | keys.VERSIONS,
        gate=replace(gate, rules=[replace(rule, where=None) for rule in gate.rules]),
        scenarios=conditions,
    )
    run._file = str(plan.suite.file)
    return run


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
        scorer=run.scorer,
        seed=run.seed,
        versions=run.versions,
        gate=run.gate,
        scenarios=run.scenarios,
    )
    blank._file = run._file
    return blank


def _prepare(scenario: ScenarioPlan, cases: list[Case], target: Target, seed: int) -> None:
    """Refuse what the target could not run, and make now the variants that might fail."""
    target.admit(scenario.settings)
    for case in cases:
        try:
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
                perturbation.prepare(cases, seed)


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
    return {name: mask_secrets(as_text(why or "", "a reason")) for name, why in written.items()}


def _described(scenario: ScenarioPlan) -> object:
    tools = scenario.tasks[0].tools.items()
    return {name: [tool.description, tool.parameters] for name, (tool, _) in tools}


def _configuration(plan: Plan, scenarios: list[ScenarioPlan], target: Target) -> dict[str, Any]:
    """Return what is on trial, in a form that is safe to commit."""
    configuration = target.record()
    configuration["prompt"] = {s.name: s.prompter.fingerprint(target.audience) for s in scenarios}
    if tools := {each.name: digest(_described(each)) for each in scenarios if each.settings.tools}:
        configuration["tools"] = tools
    if params := {each.name: each.settings.params for each in scenarios if each.settings.params}:
        configuration["scenario_params"] = concealed_params(params)
    if plan.scorer:
        configuration["toxicity"] = concealed_text(
            f"{plan.scorer.name} ({plan.scorer.fingerprint})"
        )
    commit, is_dirty = current_commit(plan.project.folder)
    configuration |= {"git_commit": commit, "git_dirty": is_dirty, "seatrial": VERSION}
    return configuration


def changed_settings(old: Run, new: Run) -> set[str]:
    """Return the keys of the configuration that differ, and that could change a reply."""
    changed = differences(old.configuration, new.configuration, with_keys=False)
    return {name.partition(".")[0] for name, _, _ in changed} - _OBSERVED
