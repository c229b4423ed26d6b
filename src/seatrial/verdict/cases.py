"""The rule for cases, which tells a change that is worse from one that is merely different.

A case *broke* if it passed every time in the baseline and fails every time now, and *fixed* is the
reverse. Any new prompt does some of both, so what counts is which way they lean. A case is asked
again only until one result agrees with the baseline, and repeats never count as more cases.
"""

from collections.abc import Iterator, Mapping
from functools import cached_property, partial, reduce
from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np

from seatrial.metrics import keys
from seatrial.metrics.table import Roster, Table, case_means
from seatrial.model.run import CaseKey, Depth, Readings
from seatrial.model.suite import Gate
from seatrial.model.trial import PASS_MARK
from seatrial.stats import Flags, Floats, Integers
from seatrial.stats.permutation import lean
from seatrial.util.sequences import Joined, Mapped
from seatrial.verdict.changes import EPSILON, stated_tolerance
from seatrial.verdict.evidence import PASS_RATES, Evidence, Reruns

HOLD = 1.0  # the lean from which a person looks
PLAIN = 4.0  # and from which deeper re-runs could change nothing
SMALL_FALL = 0.02  # of the mean, from which it gets a second pass
FEW_RESULTS = 5  # settle a case where the target never varies
MOST_BLANKS = 3  # re-runs of a case that give no result
RELIABLE = 3  # repeats of a baseline, on a target that varies

Ground = Literal["replayed", "any", "lean", "only worse", "lost", "margin", "leans", "fell", "even"]
BLOCKING: tuple[Ground, ...] = ("replayed", "any", "lean", "only worse", "lost", "margin")


def blocking_lean(gate: Gate) -> float:
    """Return the lean from which a change has regressed: 1.7 at the usual `alpha`."""
    return max(round(NormalDist().inv_cdf(1 - 0.9 * gate.alpha), 1), HOLD)


def many_results(cases: int) -> int:
    """Return how many results settle a case where the target varies. More cases bring more luck."""
    return 12 if cases <= 100 else 20


def passes_in(table: Table, dimension: str) -> Floats:
    """Return 1, 0 or NaN for each case and repeat. Variants count where the original passed."""
    score = table.column(keys.SCORE)
    if dimension != "accuracy":
        variants = (table.column(f"{dimension}:{name}") for name in table.family(dimension))
        worst = reduce(np.fmin, variants, np.full(score.shape, np.nan))
        score = np.where(score >= PASS_MARK, worst, np.nan)
    return np.where(np.isnan(score), np.nan, score >= PASS_MARK)


class Cases:
    """Whether each compared case passed in some respect, in each repeat before any re-run."""

    counts_only_the_steady = False  # even where nothing varies now
    dimension = "accuracy"

    def __init__(
        self, evidence: Evidence, metric: str, sides: Mapping[str, tuple[Floats, Floats]]
    ) -> None:
        """`sides` has each scenario's results in the baseline and now."""
        self.metric = metric
        self.are_replayed = evidence.is_replayed
        self.tables = {name: evidence.tables[name] for name in sides}
        self.keys = Joined(
            Mapped(partial(_key, name), each.after.roster.ids) for name, each in self.tables.items()
        )
        self.before, self.after = (_stacked([e[side] for e in sides.values()]) for side in (0, 1))
        self.share = case_means(self.before)
        self.is_steady: Flags = (self.share == 0) | (self.share == 1)
        self.is_known: Flags = ~np.isnan(self.share)
        self.has_varied = bool((self.is_known & ~self.is_steady).any())
        # Two repeats are enough where they agree throughout, as `accept` then stops too.
        repeats = min((each.before.repeats for each in self.tables.values()), default=RELIABLE)
        self.is_short = repeats < (RELIABLE if self.has_varied else 2) and not evidence.in_turn

    @cached_property
    def places(self) -> dict[CaseKey, int]:
        return {key: at for at, key in enumerate(self.keys)}

    @cached_property
    def _units(self) -> Integers:
        own = [first + roster.units for _, first, roster in self._rosters()]
        return np.concatenate([np.zeros(0, np.intp), *own])

    def by_unit(self, losses: Floats) -> Floats:
        """Return each case's loss or, where cases are in clusters, each cluster's."""
        return np.bincount(self._units, np.nan_to_num(losses)).astype(float)

    def count_units(self, cases: Flags | Integers) -> int:
        return len(np.unique(self._units[cases]))

    def named(self, cases: Flags) -> list[CaseKey]:
        return sorted(self.keys[at] for at in np.flatnonzero(cases))

    def scenarios(self) -> Iterator[tuple[str, slice]]:
        return ((name, slice(at, at + len(roster))) for name, at, roster in self._rosters())

    @cached_property
    def slices(self) -> list[tuple[dict[str, str], Integers]]:
        """Each scenario, and each kind, group, tag and label in it, with its cases."""
        found = []
        for name, first, roster in self._rosters():
            found.append(({"scenario": name}, first + np.arange(len(roster))))
            for column in roster.tested_columns:
                parts = (
                    each for each in roster.slices(column).items() if len(each[1]) < len(roster)
                )
                found += [({"scenario": name, column: label}, first + own) for label, own in parts]
        return found

    def results_in(self, reruns: Reruns, *, of_the_control: bool = False) -> dict[int, list[float]]:
        """Return the results among some re-runs, by the place of their case."""
        raise NotImplementedError

    def _rosters(self) -> Iterator[tuple[str, int, Roster]]:
        first = 0
        for name, paired in self.tables.items():
            yield name, first, paired.after.roster
            first += len(paired.after.roster)


class Checked(Cases):
    """Whether each case passes its checks: as written, or on one dimension's variants."""

    def __init__(self, evidence: Evidence, dimension: str) -> None:
        self.dimension = dimension
        sides = {
            name: (passes_in(before, dimension), passes_in(after, dimension))
            for name, (before, after) in evidence.tables.items()
            if dimension == "accuracy" or before.family(dimension)
        }
        super().__init__(evidence, PASS_RATES[dimension], sides)

    def results_in(self, reruns: Reruns, *, of_the_control: bool = False) -> dict[int, list[float]]:
        found = {}
        for key, repeats in (reruns.control if of_the_control else reruns.readings).items():
            if (at := self.places.get(key)) is not None:
                results = (self._result(each, self.tables[key[0]].before) for each in repeats)
                found[at] = [each for each in results if each is not None]
        return found

    def _result(self, readings: Readings, shared: Table) -> float | None:
        if (score := readings.get(keys.SCORE)) is None or self.dimension == "accuracy":
            return None if score is None else float(score >= PASS_MARK)
        own = [n for k, n in readings.items() if k.startswith(f"{self.dimension}:") and k in shared]
        return float(min(own) >= PASS_MARK) if own and score >= PASS_MARK else None


def in_each_dimension(evidence: Evidence) -> list[Cases]:
    """Return the original inputs, and the variants of each dimension that has any."""
    found = (Checked(evidence, dimension) for dimension in PASS_RATES)
    return [cases for cases in found if cases.is_known.any()]


def _key(scenario: str, case: str) -> CaseKey:
    return scenario, case


def _stacked(parts: list[Floats]) -> Floats:
    """Return several scenarios' results as one table, with each case's blanks at its end."""
    width = max((part.shape[1] for part in parts), default=1)
    padded = (np.pad(e, [(0, 0), (0, width - e.shape[1])], constant_values=np.nan) for e in parts)
    rows = np.concatenate([np.zeros((0, width)), *padded])
    return np.take_along_axis(rows, np.argsort(np.isnan(rows), axis=1, kind="stable"), 1)


def _extended(results: Floats, more: dict[int, list[float]]) -> Floats:
    """Return each case's results with its further ones after them, and room for a second."""
    width = results.shape[1] + max(map(len, more.values()), default=0) + 1
    joined = np.full((len(results), width), np.nan)
    joined[:, : results.shape[1]] = results
    counts = (~np.isnan(results)).sum(axis=1)
    for at, own in more.items():
        joined[at, counts[at] : counts[at] + len(own)] = own
    return joined


class Ruling(NamedTuple):
    """What the rule comes to in one dimension, and the part of it that decided."""

    ground: Ground
    broke: list[CaseKey]
    fixed: list[CaseKey]
    lean: float
    are_confirmed: bool  # they were asked again, and so are more than first results
    lost: dict[str, str] | None = None  # the scenario or slice
    means: tuple[float, ...] = ()  # the baseline's, and each pass's
    excused: list[CaseKey] = []  # they kept failing, but so did the control


class Rule:
    """The rule in one dimension, as far as the re-runs so far take it."""

    def __init__(self, cases: Cases, gate: Gate, reruns: Reruns) -> None:
        self.cases = cases
        self._gate = gate
        self._reruns = reruns
        self._block = blocking_lean(gate)
        self._first = cases.before[:, 0]
        self._again = cases.results_in(reruns)
        self._control = cases.results_in(reruns, of_the_control=True)
        self._results = results = _extended(cases.after, self._again)
        self._differing = (results == 1 - self._first[:, None]).sum(axis=1)
        has_agreed = (results == self._first[:, None]).any(axis=1)
        self.varies = bool((has_agreed & (self._differing > 0)).any())
        # If nothing varies, first result is set against first result, which is fair to a cache.
        is_eligible = cases.is_steady | (not (self.varies or cases.counts_only_the_steady))
        self._moved: Flags = (self._differing > 0) & ~has_agreed & is_eligible
        self.may_be_luck = self.varies and cases.is_short

    def _lean(self, losses: Floats) -> float:
        return lean(self.cases.by_unit(losses))

    @cached_property
    def _losses(self) -> Floats:
        return np.where(self._moved, 2 * self._first - 1, 0)

    @cached_property
    def _first_lean(self) -> float:
        return self._lean(self.cases.share - self._results[:, 0])

    @cached_property
    def _needed(self) -> int:
        is_plain = min(self._first_lean, self._lean(self._losses)) >= PLAIN
        is_noisy = self.varies or self.cases.has_varied
        return many_results(len(self._first)) if is_noisy and not is_plain else FEW_RESULTS

    def _asked(self, at: int) -> int:
        depth = self._reruns.depths.get(self.cases.keys[at], Depth(0))
        return depth.repeats if self.cases.dimension == "accuracy" else depth.varied

    def _depth(self, times: int) -> Depth:
        return Depth(times, 0 if self.cases.dimension == "accuracy" else times)

    def next_flips(self) -> dict[CaseKey, Depth]:
        """Return the next re-run of each case that has differed from the baseline every time."""
        waiting = np.flatnonzero(self._moved & (self._differing < self._needed)).tolist()
        is_open = {
            at: self._asked(at) - len(self._again.get(at, ())) < MOST_BLANKS for at in waiting
        }
        waiting = [at for at in waiting if is_open[at]]
        # The steady ones go first: they may show that the target varies, and spare the others.
        early = [at for at in waiting if self._differing[at] < FEW_RESULTS]
        waiting = [at for at in early if self.cases.is_steady[at]] or early or waiting
        return {self.cases.keys[at]: self._depth(self._asked(at) + 1) for at in waiting}

    def most_for_flips(self) -> dict[CaseKey, Depth]:
        """Return how deep the cases that differ could be taken, whatever their results."""
        most = many_results(len(self._first))
        return {
            self.cases.keys[at]: self._depth(self._asked(at) + most - int(self._differing[at]))
            for at in np.flatnonzero(self._moved & (self._differing < most)).tolist()
        }

    def second_pass(self) -> dict[CaseKey, Depth]:
        """Return the re-runs that a fall of the mean calls for."""
        if not self._wants_a_second_pass:
            return {}
        lacking = np.flatnonzero(self.cases.is_known & np.isnan(self._results[:, 1])).tolist()
        return {self.cases.keys[at]: self._depth(1) for at in lacking if not self._asked(at)}

    @property
    def _wants_a_second_pass(self) -> bool:
        return (self.varies or self._gate.breaks == "off") and self._fell(0, SMALL_FALL)

    def _reference(self, which: int) -> Floats:
        """Return what a pass is set against: a control's own pass, or else the baseline's means."""
        if not self._control:
            return self.cases.share
        own = _extended(self.cases.before, self._control)[:, which]
        return np.where(np.isnan(own), self.cases.share, own)

    def _fell(self, which: int, by: float) -> bool:
        losses = self._reference(which) - self._results[:, which]
        known = losses[~np.isnan(losses)]
        allowed = stated_tolerance(self._gate, None, self.cases.metric) or 0
        is_large = known.sum() > (max(by, allowed) + EPSILON) * len(known)
        return bool(is_large) and self._lean(losses) >= self._block

    def ruling(self, *, are_confirmed: bool) -> Ruling:
        """Decide. Unless the cases that differ `are_confirmed`, only first results are compared."""
        cases = self.cases
        excused = np.zeros(len(self._first), bool)
        if are_confirmed:
            for at, own in self._control.items():
                excused[at] = bool(own) and 2 * own.count(self._first[at]) <= len(own)
            # An original that failed, and then gave no result, has not shown that it still passes.
            is_sure = (self._differing >= self._needed) | (
                (cases.dimension == "accuracy") & (self._first == 1)
            )
            losses = self._losses * (is_sure & ~excused)
        else:
            losses = np.nan_to_num(self._first - self._results[:, 0])
            losses *= cases.is_steady | (not cases.counts_only_the_steady)
        found = Ruling(
            "even",
            cases.named(losses > 0),
            cases.named(losses < 0),
            self._lean(losses),
            are_confirmed,
            excused=cases.named(excused & (self._losses > 0)),
        )
        if cases.are_replayed:
            return found._replace(ground="replayed" if found.broke else "even", are_confirmed=True)
        if self._gate.breaks != "off":
            is_tolerable = not are_confirmed or cases.metric != "accuracy"
            found = self._by_flips(found, self._untolerated(losses) if is_tolerable else losses)
        if found.ground in BLOCKING or not (are_confirmed and self._wants_a_second_pass):
            return found
        return self._by_means(found)

    def _untolerated(self, losses: Floats) -> Floats:
        """Return the losses without those of each scenario that is within a stated tolerance."""
        losses = losses.copy()
        for name, own in self.cases.scenarios():
            allowed = stated_tolerance(self._gate, name, self.cases.metric)
            if allowed and 0 < losses[own].mean() <= allowed + EPSILON:
                losses[own] = 0
        return losses

    def _by_flips(self, found: Ruling, losses: Floats) -> Ruling:
        units = self.cases.by_unit(losses)
        leaning = lean(units)
        may_be_luck = self.may_be_luck and found.are_confirmed
        may_be_cached = self.cases.has_varied and not (
            self.varies or self.cases.counts_only_the_steady
        )
        is_sure = not (may_be_luck or may_be_cached) and (self._differing[losses > 0] > 1).all()
        if self._gate.breaks == "any" and (losses > 0).any():
            return found._replace(ground="any")
        # One result says little of a case, so there the first results must lean too.
        if leaning >= self._block and not (may_be_luck and self._first_lean < HOLD):
            return found._replace(ground="lean")
        if (units > 0).sum() >= 2 and losses.min() >= 0 and found.are_confirmed and is_sure:
            return found._replace(ground="only worse")
        if lost := self._wholly_lost(losses > 0):
            return found._replace(ground="lost", lost=lost)
        is_in_doubt = leaning >= (self._block if may_be_luck else HOLD) - EPSILON
        # A whole cluster counts once, but no one fix makes up for it.
        is_large = lean(losses) >= self._block and losses.mean() > self._gate.margin
        return found._replace(ground="leans") if is_in_doubt or is_large else found

    def _wholly_lost(self, broke: Flags) -> dict[str, str] | None:
        """Return a scenario or a slice in which nothing passes now, if luck would not do that."""
        if broke.sum() < 2 or self.cases.metric != "accuracy":
            return None
        passed = self.cases.share == 1
        for name, own in self.cases.slices:
            count = int(broke[own].sum())
            if count < 2 or (self._results[own, 0] == 1).any():
                continue
            elsewhere = (broke.sum() - count) / max(passed.sum() - passed[own].sum(), 1)
            units = self.cases.count_units(own[broke[own]])
            if units > 1 and elsewhere**units * len(self.cases.slices) <= self._gate.alpha / 10:
                return name
        return None

    def _by_means(self, found: Ruling) -> Ruling:
        passes = [e for e in self._results[self.cases.is_known, :2].T if not np.isnan(e).all()]
        has_second = not self.second_pass()
        means = [np.nanmean(self.cases.share), *map(np.nanmean, passes[: 1 + has_second])]
        fell = found._replace(means=tuple(map(float, means)))
        if has_second and all(self._fell(which, self._gate.margin) for which in (0, 1)):
            return fell._replace(ground="margin")
        is_in_doubt = self._fell(1, SMALL_FALL) if has_second else self._fell(0, self._gate.margin)
        return fell._replace(ground="fell") if is_in_doubt and found.ground == "even" else found
