"""Matches a run's cases with the baseline's, and says what has changed in the suite."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from copy import copy
from itertools import chain
from typing import Self

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from seatrial.masking import alias
from seatrial.metrics import keys
from seatrial.metrics.endings import for_comparing
from seatrial.metrics.readings import repeated
from seatrial.model.run import ByCase, CaseKey, Readings, Record, Run, Selection, Snapshot, named
from seatrial.recording.file import stamp_of
from seatrial.settings.build import fold_key
from seatrial.util.wording import listing, plural


class _Identity(Struct, array_like=True, gc=False):
    """All of a case that matching needs, but for its key."""

    fingerprint: str
    scoring: str
    kind: str
    vars: dict[str, str]
    tags: list[str]
    must_pass: float
    code: str | None

    @classmethod
    def of(cls, case: Record) -> Self:
        own = (case.vars or {}, case.tags or [], case.must_pass or 0, case.code)
        return cls(case.fingerprint, case.scoring, case.kind, *own)

    def packed(self) -> bytes:
        return msgspec.msgpack.encode(self)

    def content(self, variables: tuple[str, ...]) -> object:
        return self.fingerprint, self.kind, *map(self.vars.get, variables)


_unpacked = msgspec.msgpack.Decoder(_Identity).decode


def _had_extras(record: Record) -> bool:
    return bool(record.talks) or any(keys.EXTRAS in each for each in record.readings or ())


def _without_marks(readings: Readings) -> Readings:
    kept = {key: n for key, n in readings.items() if key.partition(":")[0] not in keys.MARKS}
    return kept | dict.fromkeys(keys.UNKNOWN_WORST.values(), 1)


class Pairing:
    """Says which of the baseline's cases are still the same, and holds the suite frozen.

    `current` is every case that the suite has now or, unless `is_whole`, some of them.
    """

    def __init__(
        self, baseline: Snapshot, run: Run, current: Iterable[Record], *, is_whole: bool
    ) -> None:
        self.baseline = baseline
        self._old = baseline.run
        self._new = run
        columns = (*baseline.run.replayed, *run.replayed)
        self._replayed = {fold_key(name) for c in columns for name in (c, c.partition(".")[0])}
        self._regraded = {
            name: changed
            for name, each in run.scenarios.items()
            if (changed := each.graders_changed_since(baseline.run.scenarios.get(name, each)))
        }
        self._matches = ByCase[str]()  # from the baseline's key to the current id
        self.rechecked: set[CaseKey] = set()  # the baseline's keys of those with other checks
        self.rescored: Mapping[CaseKey, list[Readings]] = {}  # their readings under the new checks
        self._too_rich: set[CaseKey] = set()  # of the rechecked, with more than a baseline keeps
        self.replayed: set[CaseKey] = set()  # current keys, set against the recorded repeat alone
        self.has_renamed = False  # some case has another id than in the baseline
        self.edited: list[CaseKey] = []
        self._edited_columns: set[str] = set()
        self.removed: list[CaseKey] = []
        self.disputed: set[CaseKey] = set()  # by two baselines that were merged
        self.relaxed: dict[CaseKey, float] = {}  # what must_pass was, before it was lowered
        self.untagged: list[CaseKey] = []  # they lost a tag, and so left its slice

        waiting = ByCase[bytes]()
        waiting.update((record.key, _Identity.of(record).packed()) for record in current)
        unmatched = []
        for record in baseline.records():
            key, old = record.key, _Identity.of(record)
            if (new := waiting.get(key)) and self._is_same(old, same := _unpacked(new)):
                self._match(key, old, key, same)
                del waiting[key]
            else:
                unmatched.append((key, old))
                self._edited_columns.update(self._edits(old, same) if new else ())
            if key in self.rechecked and record.outputs and _had_extras(record):
                self._too_rich.add(key)
            if record.source and record.source.disputed:
                self.disputed.add(key)
        for key in self._without_twins(unmatched, waiting):
            if waiting.pop(key, None):
                self.edited.append(key)
            elif is_whole:
                self.removed.append(key)
        self.disputed = {key for key in self.disputed if key in self._matches}
        self.added = list(waiting)

    def _without_twins(
        self, olds: list[tuple[CaseKey, _Identity]], waiting: ByCase[bytes]
    ) -> list[CaseKey]:
        """Match what is left by content: one more case with the same input renumbers the rest."""
        twins: dict[tuple[str, ...], dict[object, list[CaseKey]]] = {}
        left = []
        for key, old in olds:
            names = tuple(name for name in old.vars if name not in self._replayed)
            if names not in twins:
                twins[names] = defaultdict(list)
                for new, packed in waiting.items():
                    twins[names][new[0], _unpacked(packed).content(names)].append(new)
            same = twins[names][key[0], old.content(names)]
            while same and same[-1] not in waiting:
                same.pop()
            if same:
                self._match(key, old, same[-1], _unpacked(waiting.pop(same[-1])))
            else:
                left.append(key)
        return left

    def _is_same(self, old: _Identity, new: _Identity) -> bool:
        is_alike = (old.fingerprint, old.kind) == (new.fingerprint, new.kind)
        return is_alike and not self._edits(old, new)

    def _edits(self, old: _Identity, new: _Identity) -> list[str]:
        """Return the variables that were edited. A new one is no edit, nor is a replayed one."""
        names = (name for name, value in old.vars.items() if new.vars.get(name) != value)
        return [name for name in names if name not in self._replayed]

    def _match(self, was: CaseKey, old: _Identity, key: CaseKey, new: _Identity) -> None:
        self._matches[was] = key[1]
        self.has_renamed |= was != key and was[1] != alias(key[1])
        is_same = old.code == new.code if old.code and new.code else old.scoring == new.scoring
        if not is_same or key[0] in self._regraded:
            self.rechecked.add(was)
        if new.must_pass < old.must_pass:
            self.relaxed[key] = old.must_pass
        if old.tags and not set(old.tags) <= {*new.tags, *map(alias, new.tags)}:
            self.untagged.append(key)

    def _pairs(self) -> Iterator[tuple[CaseKey, CaseKey]]:
        """Yield each matched case's key in the baseline, and its current one."""
        return ((old, (old[0], case)) for old, case in self._matches.items())

    @property
    def is_outdated(self) -> bool:
        """Whether the baseline's replies were read by earlier rules."""
        return self._old.reading < self._new.reading

    @property
    def unmarked(self) -> set[CaseKey]:
        """The baseline's cases that are compared in all but their checks, which they must pass."""
        return self._too_rich - self.rescored.keys()

    def to_rescore(self) -> dict[CaseKey, CaseKey]:
        """Return the baseline's cases that would be scored otherwise, with their current keys."""
        olds = self._matches if self.is_outdated else self.rechecked
        return {old: (old[0], self._matches[old]) for old in olds}

    def with_scores(self, rescored: Mapping[CaseKey, list[Readings]]) -> Self:
        """Return this pairing with new readings for some of the baseline's cases."""
        paired = copy(self)
        paired.rescored = rescored
        return paired

    def with_replayed(self, candidate: Snapshot) -> Self:
        """Return this pairing, knowing which of a run's cases were replayed from this baseline."""
        if not candidate.run.traffic.cases_replayed:
            return self
        stamps = {
            e.key: e.readings[0].get(keys.REPLAYED) for e in candidate.records() if e.readings
        }
        paired = copy(self)
        paired.replayed = {key for key, old in self.earlier(stamps) if stamp_of(old) == stamps[key]}
        return paired

    def without_replayed(self) -> Self:
        paired = copy(self)
        paired.replayed = set()
        return paired

    def as_compared(self, key: CaseKey | None, record: Record) -> Record:
        """Return either side's record, with only its first repeat if the case was replayed."""
        if key not in self.replayed or not (repeats := len(record.readings or ())):
            return record
        outputs, talks = (each and each[:1] * repeats for each in (record.outputs, record.talks))
        readings = repeated((record.readings or [])[0], repeats)
        return replace(record, readings=readings, outputs=outputs, talks=talks)

    def olds(self) -> Iterator[tuple[CaseKey | None, Record]]:
        """Yield each of the baseline's records as today's checks score it, after its current key.

        The key is None if the case cannot be compared.
        """
        for record in self.baseline.records():
            was = record.key
            key = (was[0], case) if (case := self._matches.get(was)) else None
            if was in self.disputed:
                key = None
            elif was in self.rescored:
                record.readings = self.rescored[was]
            elif was in self._too_rich:
                record.readings = list(map(_without_marks, record.readings or ()))
            elif was in self.rechecked:
                key = None
            record = self.as_compared(key, record)
            record.readings = for_comparing(record)
            yield key, record

    def count_selected(self, run: Run, cases: Collection[CaseKey]) -> int:
        """Return how many of the baseline's cases a run of these is answerable for."""
        if not run.partial:
            return self._old.cases
        kept = sum(key in cases for key in chain((new for _, new in self._pairs()), self.edited))
        if run.selection != Selection(only=run.selection.only):
            return kept  # which of the removed ones it would have had is not known
        return kept + sum(scenario in run.scenarios for scenario, _ in self.removed)

    def unsettled(self) -> dict[CaseKey, CaseKey]:
        """Return the baseline's cases that are not compared as they stood, with today's keys."""
        matched = {old: (old[0], self._matches[old]) for old in self.rechecked | self.disputed}
        return matched | {key: key for key in (*self.edited, *self.removed)}

    def comparable(self) -> Iterator[CaseKey]:
        """Yield the current keys of the cases that can be set against the baseline's."""
        stale = (self.rechecked - self.rescored.keys() - self._too_rich) | self.disputed
        return (new for old, new in self._pairs() if old not in stale)

    def earlier(self, keys: Collection[CaseKey]) -> Iterator[tuple[CaseKey, Record]]:
        """Yield the baseline's records for these current cases, with any outputs that it kept."""
        olds = {old: new for old, new in self._pairs() if new in keys} if keys else {}
        found = ((olds[each.key], each) for each in self.baseline.with_outputs(olds))
        return ((key, self.as_compared(key, each)) for key, each in found)

    @property
    def suite_changes(self) -> list[str]:
        """What is no longer as the baseline froze it."""
        changed = [
            f"{plural(len(keys), 'case')} {what} ({named(keys)})"
            for what, keys in (
                ("removed", self.removed),
                ("edited", self.edited),
                ("scored by other checks", sorted(self.rechecked)),
            )
            if keys
        ]
        was, now = (
            run.configuration.get("toxicity", "the word list") for run in (self._old, self._new)
        )
        if was != now:
            scorers = f"toxicity was scored by {was} and now by {now}"
            changed.insert(0, f"{scorers}, so the two runs' scores are not comparable")
        elif graders := sorted({each for names in self._regraded.values() for each in names}):
            changed.insert(0, f"the model, code or settings of {listing(graders)} changed")
        for name, new in self._new.scenarios.items():
            old = self._old.scenarios.get(name, new)
            lost = [
                f"perturbation `{p}`" for p, how in old.perturb.items() if new.perturb.get(p) != how
            ]
            lost += [
                f"group_by `{column}`" for column in old.group_by if column not in new.group_by
            ]
            lost += [f"metric `{k}`" for k, how in old.metrics.items() if new.metrics.get(k) != how]
            lost += [f"dimension `{each}`" for each in new.left_out if each not in old.left_out]
            if old.favourable not in (None, new.favourable):
                lost.append("`favourable`")
            if lost:
                changed.append(f"{listing(lost)} changed or dropped in {name}")
        return changed

    @property
    def problem(self) -> str | None:
        """Why the two runs cannot be compared, if they cannot."""
        old, new = self._old, self._new
        versions = (
            number > keys.VERSIONS.get(name, number) for name, number in old.versions.items()
        )
        if old.reading > keys.READING or any(versions):
            return "The baseline was measured in a way that this seatrial lacks. Upgrade it."
        if old.reading > new.reading:
            return (
                f"Run {new.id} was scored in an older way. Use `seatrial run --rescore {new.id}`."
            )
        if any(old.versions.get(name) != new.versions.get(name) for name in keys.VERSIONS):
            return "The baseline was measured in an older way. Run it again, and accept that."
        if old.live and not new.live:
            return (
                "The baseline has metrics that recorded outputs cannot give (robustness, "
                "fairness, efficiency). Use a live target, or accept a replayed run."
            )
        if new.suite.version <= old.suite.version and (changed := self.suite_changes):
            if self.edited and (columns := sorted(self._edited_columns)):
                changed.append(f"other values in {listing(columns, 3)}")
            return (
                f"The suite is frozen at version {old.suite.version}, but has changed: "
                f"{'; '.join(changed)}. If intended, set `version: {old.suite.version + 1}`."
            )
        return None
