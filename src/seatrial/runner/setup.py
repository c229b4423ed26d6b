"""Checks that a target can take the selected cases, and describes the run that it will make."""

import secrets
from collections import defaultdict
from datetime import UTC, datetime
from typing import Any

from msgspec.structs import replace

from seatrial import perturb
from seatrial.errors import InputError, located
from seatrial.metrics import readings
from seatrial.model.run import Conditions, Run, Selection
from seatrial.model.suite import Case
from seatrial.plan.plan import Plan, ScenarioPlan, Task
from seatrial.settings.build import as_text, convert
from seatrial.targets import Target
from seatrial.util.digest import digest
from seatrial.util.git import current_commit
from seatrial.util.version import VERSION
from seatrial.util.wording import suggest

_OF_THE_CODE = {"code", "git_commit", "git_dirty"}
_HARMLESS = {"model", "adapted", "runs_on", "energy", "price", "seatrial"}


def set_up(
    plan: Plan,
    tasks: list[Task],
    target: Target,
    selection: Selection,
    repeats: int | None,
    seed: int,
) -> Run:
    cases: dict[ScenarioPlan, list[Case]] = defaultdict(list)
    for task in tasks:
        cases[task.scenario].append(task.case)
    for scenario, selected in cases.items():
        _prepare(scenario, selected, target, seed)
    conditions = {
        scenario.name: _conditions(scenario, len(selected), repeats, target)
        for scenario, selected in cases.items()
    }
    gate = plan.suite.gate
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
        scorer=target.environment.scrub(plan.scorer.name) if plan.scorer else None,
        live=target.is_live,
        agenda=digest([[task.case.id for task in tasks], conditions, seed]),
        replayed=sorted({*plan.replayed, *target.replayed}),
        seed=seed,
        versions={"perturbations": perturb.VERSION} | readings.VERSIONS,
        gate=replace(gate, rules=[replace(rule, where=None) for rule in gate.rules]),
        scenarios=conditions,
    )
    run._file = str(plan.suite.file)
    return run


def _prepare(scenario: ScenarioPlan, cases: list[Case], target: Target, seed: int) -> None:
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
    with located(scenario.settings.at("perturb")):
        for perturbation in scenario.perturbations if target.is_live else ():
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
    )


def _contaminated(plan: Plan, target: Target) -> dict[str, str]:
    written = target.options.contaminated or {}
    if not isinstance(written, dict):
        written = dict.fromkeys(convert(written, list[str], "`contaminated`"))
    for name in (name for name in written if name not in plan.scenarios):
        cure = suggest(name, plan.scenarios)
        raise InputError(
            f"{target.name} is `contaminated` on `{name}`, which is no scenario. {cure}"
        )
    return {name: as_text(reason or "", "a reason") for name, reason in written.items()}


def _described(scenario: ScenarioPlan) -> object:
    tools = scenario.tasks[0].tools.items()
    return {name: [tool.description, tool.parameters] for name, (tool, _) in tools}


def _configuration(plan: Plan, scenarios: list[ScenarioPlan], target: Target) -> dict[str, Any]:
    configuration = target.describe()
    configuration["prompt"] = {s.name: s.prompter.fingerprint(target.audience) for s in scenarios}
    if tools := {each.name: digest(_described(each)) for each in scenarios if each.settings.tools}:
        configuration["tools"] = tools
    if params := {each.name: each.settings.params for each in scenarios if each.settings.params}:
        configuration["scenario_params"] = params
    if plan.scorer:
        configuration["toxicity"] = f"{plan.scorer.name} ({plan.scorer.fingerprint})"
    commit, is_dirty = current_commit(plan.project.folder)
    configuration |= {"git_commit": commit, "git_dirty": is_dirty, "seatrial": VERSION}
    return target.environment.conceal(configuration)


def obstacle_to_resuming(old: Run | None, new: Run, is_gate: bool, is_awaited: bool) -> str | None:
    """Why a new run has to start instead. A gate never judges new code by old code's replies."""
    if (
        old is None
        or old.accepted
        or not (old.problem or (not is_gate and (old.errors or is_awaited)))
    ):
        return f"{new.target} has no unfinished run"
    changed = {
        k
        for k in old.configuration | new.configuration
        if old.configuration.get(k) != new.configuration.get(k)
    }
    if old.agenda != new.agenda or changed - {*_OF_THE_CODE, *_HARMLESS}:
        raise InputError(
            f"run {old.id} had other cases, options or settings, so it cannot be continued. "
            "Repeat its command, or start afresh without --resume."
        )
    return (
        f"The code has changed since run {old.id}" if is_gate and changed & _OF_THE_CODE else None
    )
