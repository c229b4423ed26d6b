"""Two runs' readings side by side, on the cases that they share."""

from collections.abc import Mapping
from typing import NamedTuple

from seatrial.metrics.readings import UNKNOWN_WORST
from seatrial.metrics.table import Roster, Table
from seatrial.model.run import CaseKey, Conditions, Readings, Snapshot
from seatrial.verdict.pairing import Pairing


class Paired(NamedTuple):
    before: Table
    after: Table


def pair_tables(
    baseline: Snapshot,
    candidate: Snapshot,
    pairing: Pairing,
    rescored: Mapping[CaseKey, list[Readings]],
    rerun: Snapshot | None = None,
) -> dict[str, Paired]:
    """By scenario. A re-run's repeats count as more of the candidate's."""
    comparable = {
        new
        for old, new in pairing.matches.items()
        if old in rescored or old not in pairing.rescored
    }
    tables = {}
    for name, new in candidate.run.scenarios.items():
        old = baseline.run.scenarios.get(name)
        if old and (rerun is None or name in rerun.run.scenarios):
            repeats = new.repeats + (rerun.run.scenarios[name].repeats if rerun else 0)
            roster = Roster(new)
            tables[name] = Paired(Table(roster, old.repeats), Table(roster, repeats))

    places = {}
    for record in candidate.records():
        if record.scenario in tables and (key := record.key) in comparable:
            after = tables[record.scenario].after
            places[key] = after.roster.add(record)
            after.add(places[key], record.readings or ())
    for record in rerun.records() if rerun else ():
        if record.key in places:
            first = candidate.run.scenarios[record.scenario].repeats
            tables[record.scenario].after.add(places[record.key], record.readings or (), first)
    for record in baseline.records():
        if (match := pairing.matches.get(record.key)) and match in places:
            readings = rescored.get(record.key, record.readings or ())
            if match != record.key:  # another id means other variants
                readings = [each | dict.fromkeys(UNKNOWN_WORST.values(), 1) for each in readings]
            tables[record.scenario].before.add(places[match], readings)
    for name, paired in tables.items():
        _discard_incomparable(paired, baseline.run.scenarios[name], candidate.run.scenarios[name])
    return {name: each for name, each in tables.items() if len(each.after.roster)}


def _discard_incomparable(paired: Paired, old: Conditions, new: Conditions) -> None:
    """Readings that the two sides did not take in the same way."""
    unshared = {p for p in old.perturb | new.perturb if old.perturb.get(p) != new.perturb.get(p)}
    keys = {f"custom:{name}" for name, each in old.metrics.items() if new.metrics.get(name) != each}
    # Two repeats agree more often than five, and neither is the target's own confidence.
    if paired.before.repeats != paired.after.repeats or any("confidence" in t for t in paired):
        keys.add("agreement")
    if old.favourable != new.favourable:
        keys.add("favourable")

    def is_incomparable(key: str) -> bool:
        is_of_variant = key.startswith(
            ("robustness:", "fairness:", "toxic:", "leak:", "unauthorized:")
        )
        return key in keys or (is_of_variant and key.rpartition(":")[2] in unshared)

    for table in paired:
        table.discard(is_incomparable)
