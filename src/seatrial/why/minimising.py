"""Calls the target to find the fewest of a variant's edits that still break its case."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing

from seatrial.api.stored import trials_of
from seatrial.cli.output import Output
from seatrial.errors import InputError, MeasurementError, TrialError
from seatrial.model.diagnosis import Diagnosis, SmallestEdit
from seatrial.model.run import Run
from seatrial.model.trial import Trial, perturbation_of
from seatrial.perturb import PERTURBATIONS
from seatrial.perturb.noise import Noise
from seatrial.report.document import Document
from seatrial.runner.session import Session
from seatrial.runner.workspace import Workspace
from seatrial.store import StoredRun
from seatrial.usercode.threads import wait_for
from seatrial.util.wording import listing, plural, quote
from seatrial.why.cases import Edit, MaskedCase, RunCases, edits_between

MOST_MINIMISED = 3  # cases, unless they are named
_NOTHING_TO_MINIMISE = (
    "has nothing to minimise. That takes a case of one turn, which passes as written and fails "
    "under `mixed` or other noise."
)

Failure = tuple[MaskedCase, Trial]  # a case, and its variant that fails


def minimise_cases(
    output: Output,
    stored: StoredRun,
    diagnosis: Diagnosis,
    named: Sequence[str],
    target: str | None,
    calls: int,
) -> list[SmallestEdit]:
    """Minimise the named cases, or else the first few, in at most so many `calls` each."""
    wanted = (e for e in diagnosis.explanations if e.dimension == "robustness")
    names = named or [f"{each.scenario}/{case}" for each in wanted for case in each.cases[:20]]
    cases = RunCases(stored, {})
    failures = []
    for name in names:
        first, *_ = trials_of(stored, name)
        case = cases[first.scenario, first.case]
        if variant := _noisy_failure(case):
            failures.append((case, variant))
        elif named:
            raise InputError(f"{name} {_NOTHING_TO_MINIMISE}")
        if not named and len(failures) == MOST_MINIMISED:
            break
    if not failures:
        raise MeasurementError(f"each case of run {stored.run.id} {_NOTHING_TO_MINIMISE}")
    most = plural(calls * len(failures), "call")
    output.say(f"To minimise {plural(len(failures), 'case')} takes at most {most}.")
    found = wait_for(_smallest_edits(stored.run, failures, target, calls))
    output.show(_screen(found))
    return found


def _noisy_failure(case: MaskedCase) -> Trial | None:
    """Return a variant that was only mistyped and that fails, where its original passes."""
    if not case.original.passed or (case.original.reply and case.original.reply.steps):
        return None
    noises = [name for name, kind in PERTURBATIONS.items() if issubclass(kind, Noise)]
    failed = (each for each in case.trials if each.passed is False)
    return next((each for each in failed if perturbation_of(each.variant) in noises), None)


async def _smallest_edits(
    run: Run, failures: list[Failure], target: str | None, calls: int
) -> list[SmallestEdit]:
    with Workspace(run.suite_file, {}) as workspace:
        if workspace.plan.stamp != run.suite:
            raise MeasurementError(f"the suite has changed since run {run.id}. Run it again.")
        name = run.target
        if name not in workspace.plan.suite.targets and "prompt" in run.own_wording:
            name = name.rpartition("+")[0] or name  # without the name that --prompt added
        made = workspace.target(target or name)
        if not made.is_live:
            raise InputError("--minimise calls the target, and recorded outputs cannot be called.")
        made.options.prompt = made.options.prompt or run.own_wording.get("prompt")
        async with aclosing(Session(workspace, made, run.seed)) as session:
            return [await _smallest(session, *each, calls) for each in failures]


async def _smallest(session: Session, case: MaskedCase, variant: Trial, most: int) -> SmallestEdit:
    key = case.record.key
    original = case.original.input
    known: dict[str, bool] = {}

    async def breaks(edits: list[Edit]) -> bool | None:
        text = _applied(original, edits)
        if text not in known and len(known) < most:
            try:
                known[text] = not await session.passes(key, text)
            except TrialError as error:
                raise MeasurementError(f"{'/'.join(key)} ended in an error: {error}") from None
        return known.get(text)

    edits = edits_between(original, variant.input)
    is_smallest = True
    if await breaks(edits) and not await breaks([]):
        edits, is_smallest = await _fewest(edits, breaks)
    else:
        edits = []
    pairs = [(case.mask(each.old), case.mask(each.new)) for each in edits]
    text = case.mask(_applied(original, edits))
    return SmallestEdit(*key, variant.variant, pairs, text, len(known), is_smallest)


def _applied(text: str, edits: Sequence[Edit]) -> str:
    for start, old, new in sorted(edits, key=lambda e: (e.start, len(e.old)), reverse=True):
        text = text[:start] + new + text[start + len(old) :]
    return text


async def _fewest(
    edits: list[Edit], breaks: Callable[[list[Edit]], Awaitable[bool | None]]
) -> tuple[list[Edit], bool]:
    """Return edits that still break a case, and whether none of them can be left out.

    This is Zeller's delta debugging. `breaks` gives None once it may not be asked again.
    """
    parts = 2
    while len(edits) > 1:
        size = -(-len(edits) // parts)
        chunks = [edits[at : at + size] for at in range(0, len(edits), size)]
        rests = [[each for each in edits if each not in chunk] for chunk in chunks]
        for tried in chunks + (rests if len(chunks) > 2 else []):
            if (is_broken := await breaks(tried)) is None:
                return edits, False
            if is_broken:
                edits, parts = tried, 2
                break
        else:
            if size == 1:
                break
            parts = min(2 * parts, len(edits))
    return edits, True


def _screen(found: list[SmallestEdit]) -> Document:
    document = Document()
    document.section("The smallest edit that still breaks it")
    for each in found:
        calls = plural(each.calls, "call")
        if not each.edits:
            what = f"it did not pass as written and fail as edited this time ({calls})"
        else:
            what = f"{listing([str(Edit(0, *edit)) for edit in each.edits])} ({calls}"
            what += ")" if each.is_smallest else ", which ran out, so fewer edits may do)"
        document.line((f"  {each.scenario}/{each.case}: ", "bold"), what, hang=4)
        document.line((f"    {quote(each.input, 200)}", "dim"), hang=4)
    return document
