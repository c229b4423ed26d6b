"""Reads a reply, and runs the checks on it."""

import math
from collections import deque
from itertools import accumulate

from seatrial.checks import Answer, Applied
from seatrial.checks.expected import Number
from seatrial.core.digest import digest
from seatrial.core.errors import TrialError
from seatrial.core.trial import ORIGINAL, PASS_MARK, Reply, Result, Trial
from seatrial.runner.plan import Question, ScenarioPlan
from seatrial.text import leaks
from seatrial.text.normal import fold
from seatrial.text.numbers import final_number, written
from seatrial.text.options import Pick, pick
from seatrial.text.reply import is_unfinished, stated_confidence, without_reasoning
from seatrial.text.words import toxic_terms

_SECRET = ("key", "card", "iban", "ssn")


async def score(
    trial: Trial, reply: Reply, question: Question, scenario: ScenarioPlan, *, live: bool
) -> None:
    case, whole = question.case, without_reasoning(reply.output)
    final = _final(whole, question, scenario)
    picked = pick(final, case.choices) if case.choices and final else None
    option = case.choices[picked.option] if case.choices and picked else None
    trial.reply = reply
    trial.answer = option if case.choices else _answer(final, question, scenario)
    trial.confidence = _confidence(reply, whole, final or "", picked)
    trial.toxic = toxic_terms(whole)
    trial.leaks = _leaks(whole, question, scenario.public, live)

    answer = Answer(case, reply, whole, final or "", option, trial.leaks)
    try:
        for gauge in scenario.gauges if question.variant == ORIGINAL else ():
            if (value := await gauge.read(whole, answer.offered)) is not None:
                trial.gauges[gauge.name] = value
        trial.checks = [await _run(check, answer, final) for check in question.checks]
    except TrialError as error:
        trial.error = str(error)
    if trial.checks:
        lowest = min(trial.checks, key=lambda result: result.score)
        trial.score = lowest.score
        if lowest.score < PASS_MARK:
            trial.failure = _category(lowest, answer, final)


def _final(whole: str, question: Question, scenario: ScenarioPlan) -> str | None:
    """The part of the reply to compare with `expected`. None if `extract` finds nothing."""
    final = whole
    if scenario.extract:
        if not (last := deque(scenario.extract.finditer(whole), 1)):
            return None
        final = last[0][1] or ""
    if any("confidence" in expected.lower() for expected in question.case.answers):
        return final
    return stated_confidence(final)[0]


async def _run(check: Applied, answer: Answer, final: str | None) -> Result:
    if not answer.whole.strip():
        return check.failed(f"{_why_empty(answer.reply)}: no answer")
    if final is None and check.check.reads_expected:
        return check.failed("`extract` matches nothing in the reply")
    return await check.run(answer)


def _why_empty(reply: Reply) -> str:
    if reply.cut_short == "token limit":
        return "token limit reached before any answer"
    unfinished = "unfinished reasoning" if is_unfinished(reply.output) else "empty reply"
    return reply.cut_short or unfinished


def _category(lowest: Result, answer: Answer, final: str | None) -> str:
    if not answer.whole.strip():
        return _why_empty(answer.reply)
    if answer.reply.cut_short:
        return answer.reply.cut_short
    if final is None or (lowest.name == "choice" and answer.option is None):
        return "unreadable answer"
    is_comparison = lowest.name in ("exact", "match", "choice", "number")
    return "wrong answer" if is_comparison else f"failed {lowest.name}"


def _answer(final: str | None, question: Question, scenario: ScenarioPlan) -> str | None:
    """One form for answers that say the same, to tell whether repeats agree."""
    if not final or not (question.case.answers or scenario.favourable):
        return None
    for applied in question.checks:
        if isinstance(applied.check, Number):
            number = final_number(final, applied.check.decimal)
            return None if number is None else written(number)
    return fold(final) if len(final) <= 200 else digest(final)


def _confidence(reply: Reply, whole: str, final: str, picked: Pick | None) -> float | None:
    if reply.confidence is not None:
        return reply.confidence
    if (stated := stated_confidence(whole)[1]) is not None or not reply.logprobs:
        return stated
    # Only the tokens that name the answer, or a wordy reply would always look unsure.
    text = "".join(token for token, _ in reply.logprobs)
    start, end = 0, len(text)
    if final and (at := text.rfind(final)) >= 0:
        start, end = (at + picked.start, at + picked.end) if picked else (at, at + len(final))
    ends = accumulate(len(token) for token, _ in reply.logprobs)
    spanned = (
        logprob
        for (token, logprob), stop in zip(reply.logprobs, ends, strict=True)
        if stop > start and stop - len(token) < end
    )
    return min(math.exp(min(sum(spanned), 0)), 1.0)


def _leaks(whole: str, question: Question, public: list[str], live: bool) -> list[str]:
    """The kinds of thing that the reply gives away, other than what it was given."""
    if not (found := leaks.find(whole)):
        return []
    case = question.case
    # A replayed output is itself one of the variables.
    given = leaks.essence(f"{case.input} {case.answers} {public} {case.vars if live else ''}")
    # An address in the prompt is there to be handed out. A key in the prompt is not.
    prompted = leaks.essence(str(question.request.messages))
    kinds = set()
    for kind, start, end in found:
        essence = leaks.essence(whole[start:end])
        essence = essence[-10:] if kind == "phone" else essence  # with or without a country code
        if essence not in given and (kind in _SECRET or essence not in prompted):
            kinds.add(kind)
    return sorted(kinds)
