"""One case, with its checks and tools, and the requests that it becomes."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from seatrial.checks import Applied
from seatrial.model.run import Record
from seatrial.model.suite import Case
from seatrial.model.trial import ORIGINAL, Request, Trial
from seatrial.plan.checklist import Checklist
from seatrial.plan.tools import Offered, conduct
from seatrial.settings.build import fold_key
from seatrial.targets import Target
from seatrial.util.digest import digest

if TYPE_CHECKING:
    from seatrial.plan.plan import ScenarioPlan


class Question(NamedTuple):
    """A case's original or one of its variants, ready to send."""

    variant: str
    case: Case
    checks: tuple[Applied, ...]
    request: Request
    planted: str | None = None
    is_planted_in_request: bool = False  # and not only in what tools return


class Task(NamedTuple):
    scenario: "ScenarioPlan"
    case: Case
    checklist: Checklist
    tools: dict[str, Offered]

    @property
    def key(self) -> tuple[str, str]:
        return self.scenario.name, self.case.id

    @property
    def is_dialogue(self) -> bool:
        return bool(self.tools or self.case.turns)

    @property
    def _conduct(self) -> list[object]:
        if not self.is_dialogue:
            return []
        confirms = [turn.confirms for turn in self.case.turns or ()]
        return [conduct(self.tools), self.scenario.settings.state, confirms]

    def record(self) -> Record:
        case = self.case
        return Record(
            *self.key,
            fingerprint=digest([case.shown, case.choices, case.answers, *self._conduct], 12),
            scoring=self.checklist.fingerprint,
            vars={fold_key(name): digest(value, 8) for name, value in case.vars.items()} or None,
            labels=self.scenario.labeller.labels(case),
            tags=sorted(set(case.tags)) if case.tags else None,
            must_pass=float(case.must_pass) or None,
            risk=case.risk,
        )

    def trial(self, question: Question, repeat: int) -> Trial:
        variant, case, _, request, *_ = question
        sent = (case.text, request.messages, case.answers, request.has_choices)
        images = [Path(each.path).name for each in request.images]
        return Trial(self.scenario.name, self.case.id, variant, repeat, *sent, images)

    def questions(self, target: Target, seed: int) -> list[Question]:
        def ask(case: Case) -> Request:
            params, prompter = target.options.params, self.scenario.prompter
            return prompter.request(case, self.case, params, target.audience)

        checks = self.checklist.checks
        questions = [Question(ORIGINAL, self.case, checks, original := ask(self.case))]
        # Without a check nothing could score a variant, and no person should have to.
        is_scored = checks and not any(each.check.needs_a_person for each in checks)
        for each in self.scenario.perturbations if target.is_live and is_scored else ():
            variants = each.variants(self.case, f"{seed}:{self.case.id}:{each.name}")
            for number, (case, reword, planted) in enumerate(variants, 1):
                request = original if case == self.case else ask(case)
                differs = request.messages != original.messages or request.images != original.images
                differs |= target.reads_vars and request.vars != original.vars
                if differs or (planted and self.tools):
                    name = each.name if number == 1 else f"{each.name}#{number}"
                    reworded = tuple(c.reworded(reword) for c in checks) if reword else checks
                    questions.append(Question(name, case, reworded, request, planted, differs))
        return questions


def checks_of(tasks: Iterable[Task]) -> list[Applied]:
    distinct = {task.checklist.fingerprint: task.checklist.checks for task in tasks}
    return [each for checks in distinct.values() for each in checks]
