"""The break test: did more cases go from always passing to always failing than chance allows?

A case has r results in the baseline, and is given up to k more. It is a *suspect* if exactly r of
them all are passes, and a *break* if those r were the baseline's. If nothing changed, a suspect is
a break with a chance of 1 / C(r + k, k), however hard it is. So a case is run again only until it
is *settled*, and only while that could change the answer.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

import numpy as np

from seatrial.metrics import keys
from seatrial.metrics.table import Table
from seatrial.model.run import CaseKey, Depth, Readings
from seatrial.model.suite import Gate
from seatrial.model.trial import PASS_MARK
from seatrial.model.verdict import BreakOutcome
from seatrial.stats import Flags, Floats, Integers
from seatrial.stats.breaks import chance_of_seeming_broken, depth_for, most_gathered, tail
from seatrial.util.sequences import Joined, Mapped
from seatrial.verdict.changes import BREAKS
from seatrial.verdict.evidence import Evidence, Look, Reruns, has_passed
from seatrial.verdict.tables import Paired

FIXES_LEVEL = 0.05
GATHERING_LEVEL = 0.01
BREAKS_A_FIX = 3  # the most that a trade may have
MOST_BLANKS = 3  # re-runs of a case with no result, after which it is left unsettled


class Cases:
    """Every compared case's passes and results on its original input, before any re-run."""

    def __init__(self, evidence: Evidence) -> None:
        self._tables = tables = evidence.tables
        self.keys = Joined(
            Mapped(partial(_key, name), each.after.roster.ids) for name, each in tables.items()
        )
        self.passes_before, self.results_before = _counted(
            [each.before for each in tables.values()]
        )
        self.passes, self.results = _counted([each.after for each in tables.values()])
        # A case that only ends in errors has no score, but it has not passed either.
        errors = _joined(
            [(each.after.column(keys.NO_RESULT) == 1).sum(axis=1) for each in tables.values()]
        )
        self.only_errs: Flags = (self.results == 0) & (errors > 0)
        self.results = np.where(self.only_errs, errors, self.results)
        self.are_tested: Flags = (self.results_before > 0) & (self.results > 0)

        # Few cases differ in these two counts, so each pair of them is worked out once.
        counts = np.stack([np.maximum(self.results_before, 1), self.results], axis=1)
        shape = counts.max(axis=0, initial=0) + 1
        depths, chances = np.zeros(shape, np.intp), np.zeros(shape)
        depths[*counts.T] = 1
        for before, after in np.argwhere(depths).tolist():
            depths[before, after] = depth = depth_for(before, after)
            chances[before, after] = chance_of_seeming_broken(before, depth)
        self.depths: Integers = depths[*counts.T]
        self.chances: Floats = chances[*counts.T]

    def places(self, keys: Collection[CaseKey]) -> dict[CaseKey, int]:
        """Return the places of those of these cases that were compared."""
        return {key: at for at, key in enumerate(self.keys) if key in keys} if keys else {}

    @cached_property
    def units(self) -> Integers:
        """The independent unit that each case is in, numbered over the whole suite."""
        return _joined([first + each.after.roster.units for first, each in self._with_firsts()])

    def named(self, cases: Flags) -> list[CaseKey]:
        return sorted(self.keys[at] for at in np.flatnonzero(cases))

    def slices(self) -> Iterator[tuple[dict[str, str], Integers]]:
        """Yield each scenario, and each kind, group, tag and label in it, with its cases."""
        for name, (first, paired) in zip(self._tables, self._with_firsts(), strict=True):
            roster = paired.after.roster
            yield {"scenario": name}, first + np.arange(len(roster))
            for column in roster.tested_columns:
                for label, cases in roster.slices(column).items():
                    if len(cases) < len(roster):
                        yield {"scenario": name, column: label}, first + cases

    def _with_firsts(self) -> Iterator[tuple[int, Paired]]:
        first = 0
        for paired in self._tables.values():
            yield first, paired
            first += len(paired.after.roster)


def _key(scenario: str, case: str) -> CaseKey:
    return scenario, case


def _counted(tables: list[Table]) -> tuple[Integers, Integers]:
    scores = [table.column(keys.SCORE) for table in tables]
    passes = _joined([(each >= PASS_MARK).sum(axis=1) for each in scores])
    return passes, _joined([(~np.isnan(each)).sum(axis=1) for each in scores])


def _joined(parts: list[Integers]) -> Integers:
    return np.concatenate([np.zeros(0, np.intp), *parts])


class _Search:
    """The test in one direction, as far as the re-runs so far take it.

    For fixes, a failure takes the place of a pass.
    """

    def __init__(self, cases: Cases, reruns: Reruns, level: float, *, for_fixes: bool) -> None:
        self._cases = cases
        self._reruns = reruns
        self._places = cases.places({*reruns.readings, *reruns.control})
        self._level = level
        self._for_fixes = for_fixes
        before = cases.results_before
        goods_before = before - cases.passes_before if for_fixes else cases.passes_before
        self._first_goods = goods_before + (
            cases.results - cases.passes if for_fixes else cases.passes
        )
        goods, results, is_given_up = self._with_reruns()

        # The fewest further results that could settle each case.
        bads = before + results - goods
        self._wanted = np.minimum.reduce(
            [before + 1 - goods, cases.depths + 1 - bads, cases.depths - results]
        )
        is_open = cases.are_tested & (self._wanted > 0)
        is_suspect = cases.are_tested & (results == cases.depths) & (goods == before)
        self.was_stable: Flags = cases.are_tested & (goods_before == before)
        self.excused = self._moved_in_the_control(is_suspect & self.was_stable)
        self.found: Flags = is_suspect & self.was_stable & ~self.excused
        self.given_up: Flags = is_open & is_given_up & self.was_stable
        self._open = is_open & ~is_given_up

        # A cluster's breaks count as one. A case that cannot be settled counts against them.
        _, firsts = np.unique(cases.units[self.found], return_index=True)
        self.count = len(firsts)
        others = (is_suspect & ~self.found) | (is_open & is_given_up)
        self._suspects = Counter(
            cases.chances[self.found][firsts].tolist() + cases.chances[others].tolist()
        )

    def _with_reruns(self) -> tuple[Integers, Integers, Flags]:
        """Return each case's good results, its results since the baseline, and the given up."""
        cases = self._cases
        goods = self._first_goods.copy()
        results = cases.results.copy()
        is_given_up = np.zeros(len(goods), bool)
        for key, repeats in self._reruns.readings.items():
            if (at := self._places.get(key)) is None:
                continue
            outcomes = self._outcomes(repeats, bool(cases.only_errs[at]))
            is_given_up[at] = len(repeats) - len(outcomes) >= MOST_BLANKS
            outcomes = outcomes[: cases.depths[at] - results[at]]
            goods[at] += sum(outcomes)
            results[at] += len(outcomes)
        return goods, results, is_given_up

    def _outcomes(self, repeats: list[Readings], errors_fail: bool) -> list[bool]:
        passes = (bool(each) if errors_fail else each for each in map(has_passed, repeats))
        return [each != self._for_fixes for each in passes if each is not None]

    def _moved_in_the_control(self, is_suspect: Flags) -> Flags:
        """Return the suspects that the control no longer gets as it did, in most of its re-runs."""
        moved = np.zeros(len(is_suspect), bool)
        for key, repeats in self._reruns.control.items():
            if (at := self._places.get(key)) is not None and is_suspect[at]:
                outcomes = self._outcomes(repeats, bool(self._cases.only_errs[at]))
                moved[at] = bool(outcomes) and 2 * sum(outcomes) <= len(outcomes)
        return moved

    def p(self, more: Integers | None = None) -> float:
        """Return the p-value, if these open cases too turn out to be suspects."""
        added = Counter(self._cases.chances[more].tolist() if more is not None else ())
        return tail(self._suspects + added, self.count)

    @property
    def is_proved(self) -> bool:
        return self.worst_p <= self._level

    @property
    def worst_p(self) -> float:
        """The p-value if every open case were a suspect."""
        return self.p(np.flatnonzero(self._open))

    def look_at_the_stable(self, purpose: str) -> Look | None:
        """Return the next re-runs of the cases that never varied in the baseline, and now have."""
        cases = np.flatnonzero(self._open & self.was_stable)
        return self._look(cases, cases, purpose, with_control=True)

    def look_at_the_rest(self, purpose: str) -> Look | None:
        """Return the next re-runs of the other cases, while they could change the answer."""
        if self.p() > self._level or self.is_proved:
            return None
        queue = np.flatnonzero(self._open)
        queue = queue[np.argsort(-self._first_goods[queue], kind="stable")]

        def fewest(settles_it: Callable[[int], bool]) -> int:
            return bisect_left(range(len(queue)), True, key=settles_it)

        to_refute = fewest(lambda count: self.p(queue[:count]) > self._level)
        to_prove = fewest(lambda count: self.p(queue[count:]) <= self._level)
        # Fewer could decide nothing. More are taken as it drags on, so that calls go side by side.
        asked = sum(
            not self.was_stable[self._places[key]]
            for key in self._reruns.readings
            if key in self._places
        )
        count = min(to_prove, max(to_refute, asked // 4))
        return self._look(queue[:count], queue, purpose, with_control=False)

    def _look(
        self, now: Integers, at_most: Integers, purpose: str, *, with_control: bool
    ) -> Look | None:
        if not len(now):
            return None
        cases = self._cases
        depths = {
            cases.keys[at]: Depth(len(self._reruns.of(cases.keys[at])) + int(self._wanted[at]))
            for at in now.tolist()
        }
        left = (cases.depths - cases.results)[at_most].tolist()
        most = {
            cases.keys[at]: Depth(count) for at, count in zip(at_most.tolist(), left, strict=True)
        }
        return Look(depths, purpose, most, with_control)


class Breaks(NamedTuple):
    """Where the break test stands. While it has a `look` to ask for, the rest is provisional."""

    outcome: BreakOutcome | None = None
    broken: list[CaseKey] = []
    fixed: list[CaseKey] = []
    p: float | None = None
    gathered: dict[str, str] | None = None
    excused: list[CaseKey] = []  # they kept failing, but so did the control
    look: Look | None = None


def break_test(cases: Cases, reruns: Reruns, gate: Gate, *, is_blocked: bool) -> Breaks:
    """Run the break test and, if it proves breaks, tell a trade from a regression.

    If the gate `is_blocked` anyway, that is done without the many calls that prove fixes.
    """
    breaks = _Search(cases, reruns, gate.alpha * BREAKS, for_fixes=False)
    look = breaks.look_at_the_stable("Some cases passed in the baseline and failed now.")
    look = look or breaks.look_at_the_rest(
        "Some cases keep failing. Others will show whether chance explains it."
    )
    if look:
        return Breaks(look=look)
    found = Breaks(broken=cases.named(breaks.found), excused=cases.named(breaks.excused))
    if not breaks.is_proved:
        found = found._replace(p=min(breaks.p() / BREAKS, 1))
        if breaks.given_up.any():
            return found._replace(
                outcome="unsettled", broken=cases.named(breaks.found | breaks.given_up)
            )
        return found._replace(outcome="chance" if found.broken else None)

    fixes = _Search(cases, reruns, FIXES_LEVEL, for_fixes=True)
    if look := fixes.look_at_the_stable("Some cases broke. Others may have been fixed."):
        return Breaks(look=look)
    proved = found._replace(
        outcome="regressed",
        fixed=cases.named(fixes.found),
        p=breaks.worst_p / BREAKS,
        gathered=_gathering(cases, tuple(np.flatnonzero(breaks.found).tolist())),
    )
    may_be_a_trade = gate.break_test == "net" and breaks.count <= BREAKS_A_FIX * fixes.count
    has_crashes = (breaks.found & cases.only_errs).any()  # no better model trades for those
    if proved.gathered or has_crashes or not may_be_a_trade:
        return proved
    if is_blocked and fixes.p() <= FIXES_LEVEL:
        return proved._replace(outcome="trade")
    if look := fixes.look_at_the_rest(
        "Some cases broke, and some were fixed. Others will show whether it is a trade."
    ):
        return Breaks(look=look)
    return proved._replace(outcome="trade") if fixes.is_proved else proved


def first_flips(cases: Cases, among: Flags | bool = True) -> Breaks:
    """Name the cases behind a fall that the paired test has proved, without running them."""
    among = cases.are_tested & among
    broken = among & (cases.passes_before == cases.results_before) & (cases.passes == 0)
    fixed = among & (cases.passes_before == 0) & (cases.passes == cases.results)
    return (
        Breaks("not needed", cases.named(broken), cases.named(fixed)) if broken.any() else Breaks()
    )


@lru_cache(maxsize=1)  # it is asked again after every look for fixes
def _gathering(cases: Cases, broken: tuple[int, ...]) -> dict[str, str] | None:
    """Return the scenario or slice that has more of the breaks than chance would give it."""
    was_stable = cases.are_tested & (cases.passes_before == cases.results_before)
    stable = np.unique(cases.units[was_stable])

    def units_of(members: Integers) -> list[int]:
        own = np.unique(cases.units[members[was_stable[members]]])
        return list(np.searchsorted(stable, own).tolist())

    slices = [(name, units) for name, members in cases.slices() if (units := units_of(members))]
    held = [units for _, units in slices]
    place = most_gathered(held, units_of(np.array(broken)), len(stable), GATHERING_LEVEL)
    return None if place is None else slices[place][0]
