"""Says why: for a verdict as it is reached, and for `seatrial why`."""

from collections.abc import Sequence
from contextlib import aclosing
from pathlib import Path

from seatrial.api.stored import trials_of
from seatrial.errors import InputError, MeasurementError, TrialError
from seatrial.masking import mask
from seatrial.model.diagnosis import Diagnosis, SmallestEdit
from seatrial.model.run import CaseKey
from seatrial.model.trial import ORIGINAL, Trial, perturbation_of
from seatrial.perturb import PERTURBATIONS
from seatrial.perturb.noise import Noise
from seatrial.runner.session import Session
from seatrial.runner.workspace import Workspace
from seatrial.store import StoredRun
from seatrial.why.edits import Edit, applied, edits_between, fewest

MOST_MINIMISED = 3  # cases, unless they are named
_NOTHING_TO_MINIMISE = (
    "has nothing to minimise. That takes a case of one turn, which passes as written and fails "
    "under `mixed` or other noise."
)


def to_minimise(
    stored: StoredRun, diagnosis: Diagnosis, named: Sequence[str]
) -> list[tuple[Trial, Trial]]:
    """Return the original and the failing variant of each named case, or of the first few."""
    wanted = (e for e in diagnosis.explanations if e.dimension == "robustness")
    names = named or [f"{each.scenario}/{case}" for each in wanted for case in each.cases[:20]]
    failures = []
    for name in names:
        trials = trials_of(stored, name)
        if variant := _noisy_failure(trials):
            failures.append((trials[0], variant))
        elif named:
            raise InputError(f"{name} {_NOTHING_TO_MINIMISE}")
        if not named and len(failures) == MOST_MINIMISED:
            break
    if not failures:
        raise MeasurementError(f"each case of run {stored.run.id} {_NOTHING_TO_MINIMISE}")
    return failures


def _noisy_failure(trials: list[Trial]) -> Trial | None:
    """Return a variant that was only mistyped and that fails, where its original passes."""
    if not trials[0].passed or (trials[0].reply and trials[0].reply.steps):
        return None
    for trial in trials:
        kind = PERTURBATIONS.get(perturbation_of(trial.variant))
        if trial.variant != ORIGINAL and trial.passed is False and kind and issubclass(kind, Noise):
            return trial
    return None


async def smallest_edits(
    stored: StoredRun, failures: list[tuple[Trial, Trial]], target: str | None, calls: int
) -> list[SmallestEdit]:
    """Call the target, at most so often for each pair of an original and its failing variant."""
    run = stored.run
    with Workspace(Path(run.suite_file), {}) as workspace:
        if workspace.plan.stamp != run.suite:
            raise MeasurementError(f"the suite has changed since run {run.id}. Run it again.")
        made = workspace.target(target or _name_of(stored, workspace))
        if not made.is_live:
            raise InputError("--minimise calls the target, and recorded outputs cannot be called.")
        made.options.prompt = made.options.prompt or run.own_wording.get("prompt")
        async with aclosing(Session(workspace, made, run.seed)) as session:
            return [await _smallest(session, *each, calls) for each in failures]


def _name_of(stored: StoredRun, workspace: Workspace) -> str:
    """Return the name of a run's target, without that of any prompt that --prompt gave it."""
    name = stored.run.target
    is_known = name in workspace.plan.suite.targets or "prompt" not in stored.run.own_wording
    return name if is_known else name.rpartition("+")[0] or name


async def _smallest(session: Session, original: Trial, variant: Trial, most: int) -> SmallestEdit:
    key: CaseKey = original.scenario, original.case
    known: dict[str, bool] = {}

    async def breaks(edits: list[Edit]) -> bool | None:
        text = applied(original.input, edits)
        if text not in known and len(known) < most:
            try:
                known[text] = not await session.passes(key, text)
            except TrialError as error:
                raise MeasurementError(f"{'/'.join(key)} ended in an error: {error}") from None
        return known.get(text)

    edits = edits_between(original.input, variant.input)
    is_smallest = True
    if await breaks(edits) and not await breaks([]):
        edits, is_smallest = await fewest(edits, breaks)
    else:
        edits = []
    pairs = [(mask(each.old), mask(each.new)) for each in edits]
    text = mask(applied(original.input, edits))
    return SmallestEdit(*key, variant.variant, pairs, text, len(known), is_smallest)
