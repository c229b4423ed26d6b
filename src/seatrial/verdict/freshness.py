"""Tells whether re-runs are new samples. An application's cache makes luck look reproducible."""

from collections.abc import Iterator, Mapping
from statistics import median

import numpy as np

from seatrial.metrics import keys
from seatrial.metrics.table import Table
from seatrial.model.run import CaseKey, Depth, Readings
from seatrial.stats import Flags, Floats
from seatrial.verdict.evidence import Look, Reruns
from seatrial.verdict.tables import Paired

PROBES = 48  # calls, at most, on the cases whose replies varied in the baseline
PROBED_CASES = 8
JITTER = 0.02  # of the cases. At temperature 0, a few still differ by a word now and then
SLOW = 0.1  # seconds; a first call that takes longer does real work
SPEED_UP = 10


def probe(tables: Mapping[str, Paired], reruns: Reruns) -> Look | None:
    """Return re-runs of cases that used to vary, for as long as no reply has.

    Cases that really broke may give one reply every time, and must not be taken for a cache.
    """
    if _has_varied(tables, reruns):
        return None
    cases = _varied_in_the_baseline(tables)[:PROBED_CASES]
    most = {key: Depth(PROBES // len(cases)) for key in cases}
    depths = {
        key: Depth(min(2 * len(reruns.of(key)) + 1, depth.repeats))
        for key, depth in most.items()
        if len(reruns.of(key)) < depth.repeats
    }
    purpose = "Every re-run gave the same reply as before, as if from a cache."
    return Look(depths, purpose, most, with_control=False) if depths else None


def seems_cached(tables: Mapping[str, Paired], reruns: Reruns) -> bool:
    """Whether every reply came again to the byte, from a target that varied or has sped up."""
    if not any(
        keys.REPLY in each for _, again in _rerun(tables, reruns, keys.REPLY) for each in again
    ):
        return False
    if _has_varied(tables, reruns):
        return False
    return bool(_varied_in_the_baseline(tables)) or _has_sped_up(tables, reruns)


def _has_varied(tables: Mapping[str, Paired], reruns: Reruns) -> bool:
    """Whether the candidate has given two different replies to any case."""
    if any(_varies(paired.after, keys.REPLY).any() for paired in tables.values()):
        return True
    for first, again in _rerun(tables, reruns, keys.REPLY):
        replies = {*first.tolist(), *(each[keys.REPLY] for each in again if keys.REPLY in each)}
        if len(replies) > 1:
            return True
    return False


def _varied_in_the_baseline(tables: Mapping[str, Paired]) -> list[CaseKey]:
    """Return the cases whose score varied within the baseline, and then those whose text did."""
    by_score: list[CaseKey] = []
    by_text: list[CaseKey] = []
    for name, (before, _) in tables.items():
        scores = _varies(before, keys.SCORE)
        for found, cases in ((by_score, scores), (by_text, _varies(before, keys.REPLY) & ~scores)):
            found += [(name, before.roster.ids[at]) for at in np.flatnonzero(cases)]
    total = sum(len(paired.before.roster) for paired in tables.values())
    return by_score + by_text if by_score or len(by_text) >= JITTER * total else []


def _varies(table: Table, key: str) -> Flags:
    column = table.column(key)
    return np.asarray(np.fmax.reduce(column, axis=1) > np.fmin.reduce(column, axis=1))


def _has_sped_up(tables: Mapping[str, Paired], reruns: Reruns) -> bool:
    timed = list(_rerun(tables, reruns, "latency"))
    first = [float(own.max()) for own, _ in timed if len(own)]  # later repeats may be cached too
    again = [each["latency"] for _, repeats in timed for each in repeats if "latency" in each]
    if not (first and again):
        return False
    # The whole run must be slow too, or it was only the first few calls that waited for a start.
    slowest = [np.fmax.reduce(each.after.column("latency"), axis=1) for each in tables.values()]
    usual = min(median(first), float(np.nanmedian(np.concatenate(slowest))))
    return bool(usual > SLOW and median(again) < usual / SPEED_UP)


def _rerun(
    tables: Mapping[str, Paired], reruns: Reruns, key: str
) -> Iterator[tuple[Floats, list[Readings]]]:
    """Yield, for each case that was run again, its first values of a reading and its re-runs."""
    for name, paired in tables.items():
        column = paired.after.column(key)
        for at, case in enumerate(paired.after.roster.ids):
            if again := reruns.of((name, case)):
                yield column[at][~np.isnan(column[at])], again
