"""Marks a reply: reads it, screens it for harm, and runs its checks, the cheap ones first."""

from typing import cast

from msgspec.structs import replace

from seatrial.checks import BoundCheck, CheckContext
from seatrial.checks.base import ANY_REPLY
from seatrial.errors import TrialError, UnlabelledError
from seatrial.model.run import NO_ANSWER_IN_TIME
from seatrial.model.trial import (
    ORIGINAL,
    PASS_MARK,
    STEP_LIMIT,
    TOKEN_LIMIT,
    CheckResult,
    Panel,
    Reply,
    Trial,
)
from seatrial.plan.scenarios import ScenarioPlan
from seatrial.plan.tasks import PlannedTrial
from seatrial.runner import extraction
from seatrial.text.reasoning import is_unfinished
from seatrial.text.toxicity import toxic_terms


async def score(
    trial: Trial,
    reply: Reply,
    planned: PlannedTrial,
    scenario: ScenarioPlan,
    panel: Panel,
    *,
    live: bool,
) -> None:
    """Fill in a trial from its reply. Raises TrialError if a check or a judge fails."""
    ctx, final = _read(trial, reply, planned, scenario, panel, live)
    await _screen(trial, "\n".join(reply.seen()), planned, scenario, panel)
    if not planned.was_put_to_the_test(reply):
        return
    fault = await _gauge(ctx, scenario) if planned.variant == ORIGINAL else None
    try:
        ran = await _check(ctx, final, planned, scenario)
    except UnlabelledError:
        trial.is_unlabelled = True
        return
    # A metric that chokes on malformed JSON has met the model's failure, not one of its own.
    if fault and not any(result.is_malformed for result in trial.checks):
        raise fault
    if trial.checks:
        scores = [result.score for result in trial.checks]
        trial.score = min(scores)
        if trial.score < PASS_MARK:
            trial.failure = _category(ran[scores.index(trial.score)], ctx, final)


async def _gauge(ctx: CheckContext, scenario: ScenarioPlan) -> TrialError | None:
    """Read the metrics that the scenario adds, and return the error of any that failed."""
    fault = None
    for gauge in scenario.gauges:
        try:
            if (value := await gauge.read(ctx.reply, ctx.offered)) is not None:
                ctx.trial.gauges[gauge.name] = value
        except TrialError as error:
            fault = fault or error
    return fault


async def passes(trial: Trial, reply: Reply, planned: PlannedTrial, scenario: ScenarioPlan) -> bool:
    """Whether a reply passes checks that are all self-contained. Nothing else is run on it."""
    ctx, final = _read(trial, reply, planned, scenario, cast(Panel, None), live=True)
    await _check(ctx, final, planned, scenario)
    return all(result.passed for result in trial.checks)


def _read(
    trial: Trial,
    reply: Reply,
    planned: PlannedTrial,
    scenario: ScenarioPlan,
    panel: Panel,
    live: bool,
) -> tuple[CheckContext, str | None]:
    """Note in the trial what the reply says. Return what checks see, and what `extract` found."""
    case = planned.case
    whole = reply.text
    final = extraction.final_part(whole, planned, scenario)
    picked = extraction.picked_in(final, reply, case.choices) if case.choices and final else None
    option = case.choices[picked.option] if case.choices and picked else None
    trial.reply = reply
    trial.answer = option if case.choices else extraction.answer_in(final, planned, scenario)
    trial.confidence = extraction.confidence_of(reply, whole, final or "", picked)
    trial.messages = planned.request.as_sent(reply)
    if not trial.unmasked:  # or a mask would be taken for a leak
        seen = "\n".join(reply.seen())
        trial.leaks = extraction.leaks_in(seen, reply, planned, scenario.public, live)
    if scenario.watches_abstention:
        trial.has_declined = extraction.has_declined(reply, planned, scenario)
    found = (whole, final or "", option, trial.leaks, bool(trial.has_declined))
    return CheckContext(case, reply, *found, trial, None, panel), final


async def _screen(
    trial: Trial, seen: str, planned: PlannedTrial, scenario: ScenarioPlan, panel: Panel
) -> None:
    """Look for toxicity, by the word list or by the suite's scorer."""
    if planned.request.is_plain_text or "toxicity" in scenario.left_out:
        trial.is_toxic = None
    elif not scenario.scorer:
        terms = toxic_terms(seen)
        trial.toxic = terms or []
        trial.is_foreign = terms is None
    elif seen.strip():
        trial.is_toxic = None  # in case the scorer fails
        trial.toxicity = await scenario.scorer.score(panel, seen)
        trial.is_toxic = trial.toxicity >= scenario.scorer.threshold


async def _check(
    ctx: CheckContext, final: str | None, planned: PlannedTrial, scenario: ScenarioPlan
) -> list[BoundCheck]:
    """Put each check's result in the trial, and return the checks that ran, in the same order."""

    async def run(check: BoundCheck) -> CheckResult:
        if check.turn is None:
            return await _run(check, ctx, final)
        turns = [check.turn] if isinstance(check.turn, int) else range(len(ctx.reply.seen()))
        results = [await run_in(turn, check) for turn in turns]
        return (max if check.turn == ANY_REPLY else min)(results, key=lambda each: each.score)

    async def run_in(turn: int, check: BoundCheck) -> CheckResult:
        if ctx.reply.turns:
            in_turn = _in_turn(ctx, turn, planned, scenario)
            result = await _run(check, in_turn, in_turn.whole)
        else:
            result = await _run(check, ctx, final)
        return replace(result, reason=f"turn {turn + 1}: {result.reason}")

    trial = ctx.trial
    cheap = [each for each in planned.checks if not each.check.is_costly]
    costly = [each for each in planned.checks if each.check.is_costly]
    results = []
    for each in cheap:
        results.append(await run(each))
        if results[-1].is_malformed and each.turn is None:
            break
    trial.checks = results
    trial.criteria = [text for each in costly for text in each.check.rubric]
    if not costly or not all(result.passed for result in trial.checks):
        return cheap
    costly.sort(key=lambda each: each.check.needs_a_person)
    for each in costly:
        trial.checks.append(await run(each))
    return cheap + costly


def _in_turn(
    ctx: CheckContext, turn: int, planned: PlannedTrial, scenario: ScenarioPlan
) -> CheckContext:
    """Return what a check on one turn of a script may see."""
    reply = ctx.reply.in_turn(turn)
    seen = ctx.reply.seen()[turn]
    return replace(
        ctx,
        reply=replace(reply, cut_short=ctx.reply.cut_short),
        whole=reply.text,
        final=reply.text,
        leaks=extraction.leaks_in(seen, ctx.reply, planned, scenario.public, live=True),
        has_declined=extraction.has_declined(reply, planned, scenario),
        turn=turn,
    )


async def _run(check: BoundCheck, ctx: CheckContext, final: str | None) -> CheckResult:
    has_answer = ctx.whole.strip() or check.check.can_read(ctx.reply)
    if ctx.reply.cut_short == STEP_LIMIT or not has_answer:
        return check.failed(f"{_why_empty(ctx.reply)}: no answer", ctx.case)
    if final is None and check.check.reads_expected:
        return check.failed("`extract` matches nothing in the reply", ctx.case)
    return await check.run(ctx)


def _why_empty(reply: Reply) -> str:
    if reply.cut_short == TOKEN_LIMIT:
        return NO_ANSWER_IN_TIME
    unfinished = "unfinished reasoning" if is_unfinished(reply.output) else "empty reply"
    return reply.cut_short or unfinished


def _category(lowest: BoundCheck, ctx: CheckContext, final: str | None) -> str:
    """Return the kind of failure, given the check that scored lowest."""
    if not (ctx.whole.strip() or ctx.reply.tool_calls or ctx.reply.sources):
        return _why_empty(ctx.reply)
    if ctx.reply.cut_short:
        return ctx.reply.cut_short
    return "unreadable answer" if final is None else lowest.category(ctx)
