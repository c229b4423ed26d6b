"""Applies today's checks to outputs that were stored earlier."""

from collections.abc import Iterable, Mapping
from typing import Any

from seatrial.errors import TrialError
from seatrial.metrics.readings import TRANSIENT, UNKNOWN_WORST, read
from seatrial.model.labels import Panel
from seatrial.model.run import Audience, CaseKey, Readings, Record, Run
from seatrial.model.trial import ORIGINAL, Reply, Request
from seatrial.plan.plan import Task
from seatrial.runner.score import score
from seatrial.targets import TARGETS, Target, TargetContext
from seatrial.targets.base import Options

_FROM_THE_CALL = ("tokens", "cost", "errors", "custom", "text:", *TRANSIENT)


class RecordedTarget(Target):
    """Stands in for the target of an earlier run, without its code or its keys."""

    def __init__(self, run: Run, context: TargetContext) -> None:
        self._recorded, use = run, str(run.configuration.get("use"))
        super().__init__(run.target, use, Options(use=use), context)
        self.is_model = TARGETS.get(use.partition(":")[0], Target).is_model
        self.is_live, self.can_score, self.takes_images = run.live, True, True

    @property
    def audience(self) -> Audience:
        return self._recorded.audience or super().audience

    @property
    def replayed(self) -> list[str]:
        return self._recorded.replayed

    def describe(self) -> dict[str, Any]:
        recorded = {k: v for k, v in self._recorded.configuration.items() if k != "toxicity"}
        return recorded | {"rescored_from": self._recorded.id}

    async def call(self, request: Request) -> Reply:
        raise TrialError(
            f"run {self._recorded.id} has no reply to this prompt. After a change to the cases "
            "or the prompt, run without --rescore."
        )


async def rescore_records(
    records: Iterable[Record],
    tasks: Mapping[CaseKey, Task],
    target: Target,
    panel: Panel,
    seed: int,
) -> dict[CaseKey, list[Readings]]:
    """New readings for each record whose outputs were kept whole. `tasks` has its key."""
    rescored = {}
    for record in records:
        task, outputs = tasks[record.key], record.outputs or []
        is_masked = any("[masked " in text for each in outputs for text in each.values())
        lacks_extras = any("extras" in each for each in record.readings or ()) and any(
            each.check.reads_extras for each in task.checklist.checks
        )
        if (
            is_masked
            or task.is_dialogue
            or lacks_extras
            or not outputs
            or not all(ORIGINAL in each for each in outputs)
        ):
            continue
        planned_trials, repeats = task.planned_trials(target, seed), []
        for repeat, (texts, old) in enumerate(zip(outputs, record.readings or (), strict=True)):
            asked = [planned for planned in planned_trials if planned.variant in texts]
            repeats.append([task.trial(planned, repeat) for planned in asked])
            for planned, trial in zip(asked, repeats[-1], strict=True):
                reply = Reply(texts[planned.variant], old.get("confidence"))
                try:
                    await score(trial, reply, planned, task.scenario, panel, live=target.is_live)
                except TrialError as error:
                    trial.error = str(error)
        if any(trial.error or trial.is_unlabelled for trials in repeats for trial in trials):
            continue
        fresh = read(task.case, repeats, task.scenario.dimensions, task.scenario.favourable)
        rescored[record.key] = [
            new
            | {key: value for key, value in old.items() if key.startswith(_FROM_THE_CALL)}
            | dict.fromkeys(UNKNOWN_WORST.values() if "score" not in old else (), 1)  # no variants
            for new, old in zip(fresh, record.readings or (), strict=True)
        ]
    return rescored
