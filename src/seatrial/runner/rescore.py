"""Applies today's checks to outputs that were stored earlier."""

from collections.abc import Mapping
from typing import Any

from seatrial.errors import TrialError
from seatrial.masking import unmasked
from seatrial.metrics import keys
from seatrial.metrics.readings import ending_of
from seatrial.model.run import Audience, CaseKey, Readings, Record, Run, Snapshot
from seatrial.model.trial import ORIGINAL, Panel, Reply, Request, Trial
from seatrial.plan.tasks import Task
from seatrial.runner.score import score
from seatrial.targets import Spec, Target, TargetContext, is_a_model
from seatrial.targets.apps.app_reply import KEYS
from seatrial.targets.base import Options


class RecordedTarget(Target):
    """Stands in for the target of an earlier run, without its code or its keys."""

    can_be_called = False
    can_score = takes_images = True

    def __init__(self, run: Run, context: TargetContext) -> None:
        spec = Spec.parse(str(run.configuration.get("use")))
        options = Options(use=spec.use, baseline=run.own_baseline, **run.own_wording)
        super().__init__(run.target, spec, options, context)
        self._recorded = run
        self.is_model = is_a_model(spec.kind)
        self.is_live = run.live
        self.reads_vars = run.reads_vars
        self.may_return = KEYS

    @property
    def audience(self) -> Audience:
        return self._recorded.audience or super().audience

    @property
    def replayed(self) -> list[str]:
        return self._recorded.replayed

    def record(self) -> dict[str, Any]:
        recorded = {k: v for k, v in self._recorded.configuration.items() if k != "toxicity"}
        return recorded | {"rescored_from": self._recorded.id}

    async def call(self, request: Request) -> Reply:
        raise TrialError(
            f"run {self._recorded.id} has no reply to this prompt. After a change to the cases "
            "or the prompt, run without --rescore."
        )


class Rescorer:
    """Scores a baseline's outputs as the checks would score them now."""

    def __init__(self, baseline: Snapshot, target: Target, panel: Panel) -> None:
        self._baseline = baseline
        self._target = target
        self._panel = panel

    async def readings(self, tasks: Mapping[CaseKey, Task]) -> dict[CaseKey, list[Readings]]:
        """Return new readings for each of these cases whose outputs were kept whole."""
        rescored: dict[CaseKey, list[Readings]] = {}
        for record in self._baseline.with_outputs(tasks):
            task = tasks[record.key]
            if _can_be_rescored(record, task) and (readings := await self._rescore(record, task)):
                rescored[record.key] = readings
        return rescored

    async def _rescore(self, record: Record, task: Task) -> list[Readings] | None:
        planned = task.planned_trials(self._target, self._baseline.run.seed)
        olds = record.readings or []
        repeats: list[list[Trial]] = [[] for _ in olds]
        for repeat, (texts, old) in enumerate(zip(record.outputs or (), olds, strict=True)):
            masks = record.masks[repeat] if record.masks else {}
            for each in (each for each in planned if each.variant in texts):
                trial = task.trial(each, repeat)
                text = unmasked(texts[each.variant], masks.get(each.variant, []), trial.given)
                if text is None:
                    return None
                reply = Reply(
                    text, old.get(keys.CONFIDENCE), cut_short=ending_of(old, each.variant)
                )
                reply.shows_reasoning = self._target.is_an_application
                try:
                    await score(
                        trial, reply, each, task.scenario, self._panel, live=self._target.is_live
                    )
                except TrialError:
                    return None
                repeats[repeat].append(trial)
        if any(trial.is_unlabelled for trials in repeats for trial in trials):
            return None
        return [new | _surviving(old) for new, old in zip(task.read(repeats), olds, strict=True)]


def _can_be_rescored(record: Record, task: Task) -> bool:
    """Whether the baseline has all of a case's replies that its checks would read."""
    outputs = record.outputs or []
    if task.is_dialogue or not outputs or not all(ORIGINAL in each for each in outputs):
        return False
    had = {key for each in record.readings or () for key in each}
    if f"{keys.UNKNOWN}:refusal_rate" in had:  # it does not say which a provider refused
        return False
    return not any(
        (keys.EXTRAS in had and each.check.reads_extras)
        or (keys.RETRIEVED in had and each.check.reads_context)
        for each in task.checklist.checks
    )


def _surviving(old: Readings) -> Readings:
    """Return the readings that came from the call itself."""
    kept = {key: value for key, value in old.items() if keys.declared(key).survives_rescoring}
    if keys.SCORE not in old:  # a case with no check was sent no variants
        kept |= dict.fromkeys(keys.UNKNOWN_WORST.values(), 1)
    return kept
