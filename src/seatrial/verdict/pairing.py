"""Matches a run's cases with the baseline's, and sets their readings side by side."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from seatrial.metrics.readings import UNKNOWN_WORST
from seatrial.metrics.table import Roster, Table
from seatrial.model.run import CaseKey, Conditions, Readings, Record, Run, Snapshot
from seatrial.settings.build import fold_key
from seatrial.util.wording import listing, plural


class Pairing:
    """`current` is every case that the suite has now or, for a partial run, some of them."""

    def __init__(
        self, baseline: Snapshot, run: Run, current: Iterable[Record], *, is_whole: bool
    ) -> None:
        self._baseline, self._old, self._new = baseline, baseline.run, run
        columns = (*baseline.run.replayed, *run.replayed)
        self._replayed = {fold_key(name) for c in columns for name in (c, c.partition(".")[0])}
        self.matches: dict[CaseKey, CaseKey] = {}  # from the baseline's key to the current one
        self.rescored: set[CaseKey] = set()  # the baseline's keys of those with other checks
        self.edited: list[CaseKey] = []
        self.removed: list[CaseKey] = []
        self.relaxed: list[CaseKey] = []  # must_pass was lowered

        waiting = {record.key: _identity(record) for record in current}
        unmatched = []
        for old in baseline.records():
            if old.key in waiting and self._is_same(old, waiting[old.key]):
                self._match(old, waiting.pop(old.key))
            else:
                unmatched.append(_identity(old))
        for old in self._without_twins(unmatched, waiting):
            if waiting.pop(old.key, None):
                self.edited.append(old.key)
            elif is_whole:
                self.removed.append(old.key)
        self.added = list(waiting)

    def _without_twins(self, olds: list[Record], waiting: dict[CaseKey, Record]) -> list[Record]:
        """Match what is left by content: one more case with the same input renumbers the rest."""
        twins: dict[tuple[str, ...], dict[object, list[Record]]] = {}
        left = []
        for old in olds:
            names = tuple(name for name in old.vars or () if name not in self._replayed)
            if names not in twins:
                twins[names] = defaultdict(list)
                for new in waiting.values():
                    twins[names][_content(new, names)].append(new)
            same = twins[names][_content(old, names)]
            while same and same[-1].key not in waiting:
                same.pop()
            if same:
                self._match(old, waiting.pop(same.pop().key))
            else:
                left.append(old)
        return left

    def _is_same(self, old: Record, new: Record) -> bool:
        variables = new.vars or {}
        return old.fingerprint == new.fingerprint and all(
            variables.get(name) == value or name in self._replayed
            for name, value in (old.vars or {}).items()
        )

    def _match(self, old: Record, new: Record) -> None:
        key = new.key
        self.matches[old.key] = key
        if old.scoring != new.scoring:
            self.rescored.add(old.key)
        if (new.must_pass or 0) < (old.must_pass or 0):
            self.relaxed.append(key)

    def earlier(self, keys: Collection[CaseKey]) -> Iterator[tuple[CaseKey, Record]]:
        """The baseline's records for these current cases, with any outputs that it kept."""
        olds = {old: new for old, new in self.matches.items() if new in keys}
        return ((olds[each.key], each) for each in self._baseline.with_outputs(olds))

    @property
    def suite_changes(self) -> list[str]:
        """What is no longer as the baseline froze it."""
        changed = [
            f"{plural(len(keys), 'case')} {what} ({named(keys)})"
            for what, keys in (
                ("removed", self.removed),
                ("edited", self.edited),
                ("scored by other checks", sorted(self.rescored)),
            )
            if keys
        ]
        was, now = (
            run.configuration.get("toxicity", "the word list") for run in (self._old, self._new)
        )
        if was != now:
            scorers = f"toxicity was scored by {was} and now by {now}"
            changed.insert(0, f"{scorers}, so the two runs' scores are not comparable")
        for name, new in self._new.scenarios.items():
            old = self._old.scenarios.get(name, new)
            lost = [
                f"perturbation `{p}`" for p, how in old.perturb.items() if new.perturb.get(p) != how
            ]
            lost += [
                f"group_by `{column}`" for column in old.group_by if column not in new.group_by
            ]
            lost += [f"metric `{k}`" for k, how in old.metrics.items() if new.metrics.get(k) != how]
            lost += ["`favourable`"] if old.favourable not in (None, new.favourable) else []
            changed += [f"{listing(lost)} changed or dropped in {name}"] if lost else []
        return changed

    @property
    def problem(self) -> str | None:
        old, new = self._old, self._new
        if old.versions != new.versions:
            if any(number > new.versions.get(name, 0) for name, number in old.versions.items()):
                return "The baseline was measured in a way that this seatrial lacks. Upgrade it."
            return "The baseline was measured in an older way. Run it again, and accept that."
        if old.live and not new.live:
            return (
                "The baseline has metrics that recorded outputs cannot give (robustness, "
                "fairness, efficiency). Use a live target, or accept a replayed run."
            )
        if new.suite.version <= old.suite.version and (changed := self.suite_changes):
            return (
                f"The suite is frozen at version {old.suite.version}, but has changed: "
                f"{'; '.join(changed)}. If intended, set `version: {old.suite.version + 1}`."
            )
        return None


def _content(record: Record, variables: tuple[str, ...]) -> object:
    return record.scenario, record.fingerprint, *map((record.vars or {}).get, variables)


def _identity(record: Record) -> Record:
    record.labels = record.tags = record.readings = record.outputs = None
    return record


def named(keys: list[CaseKey]) -> str:
    return listing([f"{scenario}/{case}" for scenario, case in keys], 3)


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
