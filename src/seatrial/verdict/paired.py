"""Two runs' readings side by side, on the cases that they share."""

from collections.abc import Mapping
from itertools import chain
from typing import NamedTuple

from seatrial.core.run import CaseKey, Conditions, Readings, Snapshot
from seatrial.metrics.table import Roster, Table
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
            roster, ignore = Roster(new), _incomparable(old, new, repeats)
            tables[name] = Paired(
                Table(roster, old.repeats, ignore), Table(roster, repeats, ignore)
            )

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
            tables[record.scenario].before.add(places[match], readings)
    return {name: each for name, each in tables.items() if len(each.after.roster)}


def _incomparable(old: Conditions, new: Conditions, repeats: int) -> set[str]:
    """Readings that the two sides did not take in the same way."""
    unshared = [
        p for p in chain(old.perturb, new.perturb) if old.perturb.get(p) != new.perturb.get(p)
    ]
    ignore = {
        f"{dimension}:{name}" for dimension in ("robustness", "fairness") for name in unshared
    }
    if old.repeats != repeats:
        ignore.add("agreement")  # two repeats agree more often than five
    if old.favourable != new.favourable:
        ignore.add("favourable")
    return ignore
