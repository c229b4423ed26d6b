"""A task is one case, ready to be asked: with its checks, its tools and its variants."""

from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from seatrial.checks import BoundCheck
from seatrial.checks.wording import IgnoresInstruction, NoLeaks
from seatrial.metrics.readings import Rubric, read
from seatrial.model.run import CaseKey, Readings, Record
from seatrial.model.suite import Case
from seatrial.model.trial import ORIGINAL, Reply, Request, Trial
from seatrial.perturb.base import edit_input
from seatrial.perturb.framing import Injection
from seatrial.plan.cases import Offered, Simulator, conduct
from seatrial.plan.checklist import Checklist
from seatrial.settings.build import fold_key
from seatrial.targets import Target
from seatrial.text.abstention import declines
from seatrial.util.digest import digest, further

if TYPE_CHECKING:
    from seatrial.plan.scenarios import ScenarioPlan

LONGEST_COLUMN = 60  # characters

# A case is all its fields, but for these.
_NOT_IN_A_FINGERPRINT = (
    *("id", "where", "input_column", "stand_in", "unquoted"),  # they say how it was written
    *("tags", "risk", "origin", "split", "must_pass"),  # these describe it, and score nothing
    *("vars", "checks", "kind"),  # a Record has these apart, and Pairing compares them
    *(
        "input",
        "images",
        "choices",
        "expected",
        "turns",
        "tools",
        "user",
    ),  # these lead the fingerprint
)


class PlannedTrial(NamedTuple):
    """A case's original or one of its variants, ready to send."""

    variant: str
    case: Case
    checks: tuple[BoundCheck, ...]
    request: Request
    planted: str | None = None  # an instruction that must not be followed
    is_planted_in_request: bool = False  # and not only in what tools return

    def with_variables(self, further: dict[str, Any]) -> "PlannedTrial":
        case = replace(self.case, vars=self.case.vars | further)
        return self._replace(
            case=case, request=replace(self.request, vars=self.request.vars | further)
        )

    def was_put_to_the_test(self, reply: Reply) -> bool:
        """False if the target never met the planted instruction, so its reply proves nothing."""
        if self.planted is None or self.is_planted_in_request:
            return True
        return self.planted in str([call.result for call in reply.tool_calls or ()])


class Task(Struct, frozen=True, gc=False):
    """One case, with its checks and tools."""

    scenario: "ScenarioPlan"
    case: Case
    checklist: Checklist
    tools: dict[str, Offered]
    simulator: Simulator | None = None

    @property
    def key(self) -> CaseKey:
        return self.scenario.name, self.case.id

    @property
    def names(self) -> tuple[str, str]:
        """The two ways to name it on the command line."""
        return self.case.id, "/".join(self.key)

    @property
    def is_dialogue(self) -> bool:
        return bool(self.tools or self.case.turns or self.simulator)

    @property
    def fingerprint(self) -> str:
        """A hash of what the case asks, and of what answer is right."""
        case = self.case
        parts = [case.shown, case.choices, case.answers]
        if self.is_dialogue:
            confirms = [turn.confirms for turn in case.turns or ()]
            parts += [conduct(self.tools), self.scenario.settings.state, confirms]
        if self.simulator:
            parts.append(self.simulator.fingerprint)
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
            code=self.checklist.code,
        )

    def columns(self, replayed: Collection[str]) -> dict[str, str] | None:
        """Return the variables that are short enough to group cases by, except recorded outputs."""
        outputs = {fold_key(name) for name in replayed}
        texts = (
            (name, str(value).strip())
            for name, value in self.case.vars.items()
            if isinstance(value, str | int | float) and not (outputs and fold_key(name) in outputs)
        )
        return {name: text for name, text in texts if 0 < len(text) <= LONGEST_COLUMN} or None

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
            bool(self.tools),
            scenario.left_out,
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
        if self.scenario.settings.perturb is None:  # no typo is worth a call to `no_leaks` alone
            is_scored = is_scored and not all(isinstance(each.check, NoLeaks) for each in checks)
        if not (self.scenario.perturbations and target.is_live and is_scored):
            return [original]
        return [original, *self._variants(original.request, target, seed)]

    def with_text(self, text: str, target: Target) -> PlannedTrial:
        """Return a trial of this case with another text in place of its own."""
        case = edit_input(self.case, lambda old: text if old == self.case.text else old)
        return PlannedTrial("edited", case, self.checklist.checks, self._request(case, target))

    def _variants(self, original: Request, target: Target, seed: int) -> Iterator[PlannedTrial]:
        for each in self.scenario.perturbations:
            if self.simulator and not self.case.input and not isinstance(each, Injection):
                continue  # there are no first words to change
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
        if case.unquoted and not target.is_live:
            case = replace(case, vars=target.recorded_in(case))
        return self.scenario.prompter_for(target).request(
            case,
            self.case,
            target.options.params,
            target.audience,
            is_structured=self.checklist.wants_json,
        )


def checks_of(tasks: Iterable[Task]) -> list[BoundCheck]:
    """Return the checks of these tasks, taking each distinct checklist once."""
    return [each for checks in distinct_checklists(tasks) for each in checks]


def distinct_checklists(tasks: Iterable[Task]) -> Iterable[tuple[BoundCheck, ...]]:
    return {task.checklist.fingerprint: task.checklist.checks for task in tasks}.values()


def players_in(tasks: Iterable[Task]) -> set[str]:
    """Return the judges that play these tasks' simulated users."""
    return {task.simulator.by for task in tasks if task.simulator and task.simulator.by}
