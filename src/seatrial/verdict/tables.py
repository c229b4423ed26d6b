"""Sets the readings of a baseline and of a run side by side, on the cases that they share."""

from collections.abc import Mapping
from typing import NamedTuple

from seatrial.masking import alias
from seatrial.metrics import keys
from seatrial.metrics.endings import for_comparing
from seatrial.metrics.keys import UNKNOWN_WORST
from seatrial.metrics.table import Roster, Table
from seatrial.model.run import ByCase, CaseKey, Conditions, Readings, Run, Snapshot
from seatrial.verdict.pairing import Pairing


class Paired(NamedTuple):
    """One scenario's readings in the baseline and in the candidate, on the same cases."""

    before: Table
    after: Table


def pair_tables(
    pairing: Pairing,
    candidate: Snapshot,
    reruns: Mapping[CaseKey, list[Readings]] | None = None,
    control_reruns: Mapping[CaseKey, list[Readings]] | None = None,
) -> dict[str, Paired]:
    """Return each scenario's tables. Given `reruns`, only of their cases, with them as repeats."""
    baseline = pairing.baseline.run
    more = 0 if reruns is None else max(map(len, reruns.values()))
    tables = {}
    for name, new in candidate.run.scenarios.items():
        if old := baseline.scenarios.get(name):
            roster = Roster(new)
            tables[name] = Paired(
                Table(roster, old.repeats + (more if control_reruns else 0)),
                Table(roster, new.repeats + more),
            )
    places = ByCase[int]()
    places.update((key, -1) for key in pairing.comparable() if reruns is None or key in reruns)
    unclustered = candidate.run.set_aside.clusters if candidate.run.set_aside else ()
    for record in candidate.records():
        if record.scenario in tables and (key := record.key) in places:
            if record.scenario in unclustered:
                record.cluster = None
            after = tables[record.scenario].after
            places[key] = after.roster.add(record)
            own = for_comparing(record, candidate.run)
            after.add(places[key], [*own, *reruns[key]] if reruns else own)
    for match, record in pairing.olds():
        if match and places.get(match, -1) >= 0:
            readings = record.readings or []
            is_renamed = record.case not in (match[1], alias(match[1]))  # an id seeds the variants
            if is_renamed or has_other_variants(baseline, candidate.run, record.scenario):
                readings = list(map(_without_variants, readings))
            if control_reruns:
                readings = [*readings, *control_reruns[record.key]]
            tables[record.scenario].before.add(places[match], readings)
    for name, paired in tables.items():
        _discard_incomparable(paired, baseline.scenarios[name], candidate.run.scenarios[name])
        if reruns:  # each set of repeats was compared only with itself
            paired.after.discard(keys.AGREEMENT.__eq__)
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
    if paired.before.repeats != paired.after.repeats or any(keys.CONFIDENCE in t for t in paired):
        unlike.add(keys.AGREEMENT)
    if old.favourable != new.favourable:
        unlike.add(keys.FAVOURABLE)

    def is_incomparable(key: str) -> bool:
        return key in unlike or (
            keys.declared(key).by_perturbation and key.rpartition(":")[2] in unshared
        )

    for table in paired:
        table.discard(is_incomparable)
