"""Sets the readings of a baseline and of a run side by side, on the cases that they share."""

from typing import NamedTuple

from seatrial.masking import alias
from seatrial.metrics import keys
from seatrial.metrics.endings import for_comparing
from seatrial.metrics.keys import UNKNOWN_WORST
from seatrial.metrics.table import Roster, Table
from seatrial.model.run import ByCase, Conditions, Readings, Run, Snapshot
from seatrial.verdict.pairing import Pairing


class Paired(NamedTuple):
    """One scenario's readings in the baseline and in the candidate, on the same cases."""

    before: Table
    after: Table


def pair_tables(pairing: Pairing, candidate: Snapshot) -> dict[str, Paired]:
    """Return each scenario's tables."""
    baseline = pairing.baseline.run
    tables = {}
    for name, new in candidate.run.scenarios.items():
        if old := baseline.scenarios.get(name):
            roster = Roster(new)
            tables[name] = Paired(Table(roster, old.repeats), Table(roster, new.repeats))
    places = ByCase[int | str]()  # each case's id, until it has a place
    places.update((key, key[1]) for key in pairing.comparable())
    unclustered = candidate.run.set_aside.clusters if candidate.run.set_aside else ()
    for record in candidate.records():
        if record.scenario in tables and (key := record.key) in places:
            if record.scenario in unclustered:
                record.cluster = None
            record.case = str(places[key])  # one copy of a million ids is enough
            after = tables[record.scenario].after
            places[key] = place = after.roster.add(record)
            after.add(place, for_comparing(pairing.as_compared(key, record)))
    for match, record in pairing.olds():
        if match and isinstance(known := places.get(match), int):
            readings = record.readings or []
            # An id seeds the variants.
            is_renamed = record.case != match[1] and record.case != alias(match[1])
            if is_renamed or has_other_variants(baseline, candidate.run, record.scenario):
                readings = list(map(_without_variants, readings))
            tables[record.scenario].before.add(known, readings)
    for name, paired in tables.items():
        _discard_incomparable(paired, baseline.scenarios[name], candidate.run.scenarios[name])
    return {name: each for name, each in tables.items() if len(each.after.roster)}


def has_other_variants(baseline: Run, run: Run, scenario: str) -> bool:
    """Whether two runs' variants were made by different versions of the perturbations."""
    old, new = baseline.scenarios[scenario], run.scenarios[scenario]
    return bool(old.perturb and new.perturb) and old.variants != new.variants


def _without_variants(readings: Readings) -> Readings:
    kept = {key: n for key, n in readings.items() if key.partition(":")[0] not in UNKNOWN_WORST}
    return kept | dict.fromkeys(UNKNOWN_WORST.values(), 1)


def _discard_incomparable(paired: Paired, old: Conditions, new: Conditions) -> None:
    """Drop the readings that the two sides did not take in the same way."""
    unshared = {p for p in old.perturb | new.perturb if old.perturb.get(p) != new.perturb.get(p)}
    unlike = {
        f"{keys.CUSTOM}:{name}"
        for name, each in old.metrics.items()
        if new.metrics.get(name) != each
    }
    # Two repeats agree more often than five, and neither is the target's own confidence.
    counted = {int((table.column(keys.AGREEMENT) >= 0).any(axis=0).sum()) for table in paired}
    if len(counted) > 1 or any(keys.CONFIDENCE in table for table in paired):
        unlike.add(keys.AGREEMENT)
    if old.favourable != new.favourable:
        unlike.add(keys.FAVOURABLE)

    def is_incomparable(key: str) -> bool:
        return key in unlike or (
            keys.declared(key).by_perturbation and key.rpartition(":")[2] in unshared
        )

    for table in paired:
        table.discard(is_incomparable)
