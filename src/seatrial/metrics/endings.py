"""The ways in which a call gives no proper answer, even where no check fails it."""

from zlib import crc32

import numpy as np

from seatrial.metrics import keys
from seatrial.metrics.base import TestedMean
from seatrial.metrics.table import Table
from seatrial.model.run import Readings, Record, Run
from seatrial.model.trial import ORIGINAL, REFUSALS
from seatrial.stats import Flags, Floats
from seatrial.text.abstention import declines
from seatrial.text.reasoning import without_reasoning

ERROR_RATE = "error_rate"
REFUSAL_RATE = "refusal_rate"
CUT_OFF_RATE = "cut_off_rate"


def counts_of(run: Run) -> dict[str, int]:
    """Return how many of a run's trials ended in each way, by its providers' word alone."""
    refused = sum(count for why, count in run.cut_short.items() if why in REFUSALS)
    cut_off = sum(run.cut_short.values()) - refused - run.cut_short.get("empty", 0)
    return {ERROR_RATE: run.errors, REFUSAL_RATE: refused, CUT_OFF_RATE: cut_off}


def reads_as_a_refusal(text: str, readings: Readings) -> bool:
    """Whether a reply declines in words. One that picks a choice has answered all the same."""
    return readings.get(keys.PICKED, keys.UNREADABLE) == keys.UNREADABLE and declines(text)


def checksum(text: str) -> int:
    return crc32(text.encode(errors="replace"))


def completed(record: Record, run: Run) -> list[Readings]:
    """Return a stored record's readings, with those that its outputs and its run can still give.

    The first schema has none for these three metrics. Where its run counted no such trial they are
    zero, and otherwise they are unknown.
    """
    repeats = record.readings or []
    texts = [each.get(ORIGINAL) for each in record.outputs or ()] or [None] * len(repeats)
    is_old = run.scenarios[record.scenario].schema < 2
    unknown = (
        {f"{keys.UNKNOWN}:{name}": 1 for name, n in counts_of(run).items() if n} if is_old else {}
    )
    for readings, text in zip(repeats, texts, strict=False):
        # A resumed run reports the errors that remain. A gate sets first attempts against first.
        if redone := readings.pop(keys.REDONE, 0):
            readings[keys.ERRED] = readings.get(keys.ERRED, 0) + redone
        if text is not None and len(repeats) > 1 and not run.pooled:  # days apart, texts may differ
            readings[keys.REPLY] = checksum(text)
        if not is_old:
            continue
        readings |= unknown
        if text is None:
            readings[f"{keys.UNKNOWN}:{REFUSAL_RATE}"] = 1
        elif reads_as_a_refusal(without_reasoning(text), readings):
            readings[keys.DECLINED] = 1
    return repeats


def _rate(table: Table, name: str, applies: Flags, found: Floats) -> Floats:
    is_known = table.column(f"{keys.UNKNOWN}:{name}") != 1
    return np.where(applies & is_known, np.nan_to_num(found), np.nan)


def _errors(table: Table) -> Floats:
    erred = table.column(keys.ERRED)
    # A scenario with no reply at all is unmeasured, and not a scenario with a high rate.
    is_measured = table.roster.conditions.live and table.replied.any()
    return _rate(table, ERROR_RATE, (table.replied | (erred > 0)) & is_measured, erred)


def _answered(table: Table) -> Flags:
    answered: Flags = table.replied & (table.column(keys.NO_RESULT) != 1)
    return answered


def _refusals(table: Table) -> Floats:
    applies = _answered(table) & (table.column(keys.MAY_DECLINE) != 1)
    if not table.roster.conditions.live:  # a recorded text with no check may be no reply at all
        applies &= ~np.isnan(table.column(keys.SCORE))
    return _rate(table, REFUSAL_RATE, applies, table.column(keys.DECLINED))


def _cut_offs(table: Table) -> Floats:
    answered = _answered(table)
    found = np.zeros(answered.shape)
    for name in table.family(keys.ENDING):
        why, _, variant = name.partition(":")
        if variant == ORIGINAL and why not in REFUSALS:
            found = np.fmax(found, table.column(f"{keys.ENDING}:{name}"))
    return _rate(table, CUT_OFF_RATE, answered & table.roster.conditions.live, found)


METRICS = [
    TestedMean(
        name=name,
        dimension="accuracy",
        lower_is_better=True,
        may_be_absent=True,
        is_quiet=True,
        values=values,
    )
    for name, values in (
        (ERROR_RATE, _errors),
        (REFUSAL_RATE, _refusals),
        (CUT_OFF_RATE, _cut_offs),
    )
]
