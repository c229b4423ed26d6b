"""The ways in which a call gives no proper answer, even where no check fails it."""

from zlib import crc32

import numpy as np

from seatrial.metrics import keys
from seatrial.metrics.base import TestedMean
from seatrial.metrics.table import Table
from seatrial.model.run import Readings, Record
from seatrial.model.trial import ORIGINAL, REFUSALS
from seatrial.stats import Flags, Floats
from seatrial.text.abstention import declines

ERROR_RATE = "error_rate"
REFUSAL_RATE = "refusal_rate"
CUT_OFF_RATE = "cut_off_rate"
DEFECT_RATE = "defect_rate"


def reads_as_a_refusal(text: str, readings: Readings) -> bool:
    """Whether a reply declines in words. One that picks a choice has answered all the same."""
    return readings.get(keys.PICKED, keys.UNREADABLE) == keys.UNREADABLE and declines(text)


def checksum(text: str) -> int:
    return crc32(text.encode(errors="replace"))


def for_comparing(record: Record) -> list[Readings]:
    """Return a record's readings, with first errors as errors, and its replies' checksums."""
    repeats = record.readings or []
    for repeat, readings in enumerate(repeats):
        # A resumed run reports the errors that remain. A gate sets first attempts against first.
        if redone := readings.pop(keys.REDONE, 0):
            readings[keys.ERRED] = readings.get(keys.ERRED, 0) + redone
        if record.outputs and (text := record.outputs[repeat].get(ORIGINAL)) is not None:
            readings[keys.REPLY] = checksum(text)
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
    if keys.DECLINED not in table:  # in another language, none would be seen
        applies &= table.column(keys.UNTOLD) != 1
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
        needs=keys.UNTOLD,
        cure="refusals are told only in English" if name == REFUSAL_RATE else None,
    )
    for name, values in (
        (ERROR_RATE, _errors),
        (REFUSAL_RATE, _refusals),
        (CUT_OFF_RATE, _cut_offs),
    )
]
