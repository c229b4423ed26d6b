"""The cases that broke in one scenario and dimension, beside those that held."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from seatrial.masking import mask
from seatrial.metrics.table import Table
from seatrial.model.diagnosis import Example
from seatrial.model.run import CaseKey, Record
from seatrial.model.trial import ORIGINAL, Trial, perturbation_of
from seatrial.stats import Flags
from seatrial.store import StoredRun
from seatrial.util.wording import shorten
from seatrial.verdict.flips import FLIPPABLE, is_good
from seatrial.verdict.pairing import Pairing

EXCERPT = 200


class Sides(NamedTuple):
    """One scenario's readings, and the baseline's on the same cases if there is one."""

    before: Table | None
    after: Table


class Cases:
    """Looks up a run's cases, and what its baseline said to them."""

    def __init__(self, stored: StoredRun, pairing: Pairing | None) -> None:
        self.run = stored.run
        self.is_compared = pairing is not None
        self._stored = stored
        self._pairing = pairing

    @cached_property
    def _positions(self) -> dict[CaseKey, int]:
        return {record.key: position for position, record in self._stored.positioned()}

    def record(self, key: CaseKey) -> Record:
        return self._stored.record(self._positions[key]) or Record(*key, "", "")

    def trials(self, key: CaseKey) -> list[Trial]:
        return list(self._stored.trials(self._positions[key]))

    def earlier(self, keys: set[CaseKey]) -> dict[CaseKey, dict[str, str]]:
        """Return the baseline's first output for each variant of these cases, if it kept them."""
        found = self._pairing.earlier(keys) if self._pairing else ()
        return {key: record.outputs[0] for key, record in found if record.outputs}

    def example(self, key: CaseKey, detail: str = "") -> Example:
        return Example(*key, shorten(mask(self.trials(key)[0].opening), EXCERPT), mask(detail))


class Group(NamedTuple):
    """The ids of the cases that went wrong in one way, and of those that did not."""

    scenario: str
    dimension: str
    broken: list[str]
    held: list[str]
    variants: list[str]  # the perturbations of its dimension

    def telling(self, trials: list[Trial]) -> Trial:
        """Return the one of a case's trials that shows most of how it did in this dimension."""
        if self.dimension == "toxicity":
            return next((each for each in trials if each.harm), trials[0])
        wanted = self.variants or [ORIGINAL]
        own = [each for each in trials if perturbation_of(each.variant) in wanted] or trials
        return next((each for each in own if each.error or each.passed is False), own[0])


def groups_in(tables: Mapping[str, Sides], breaks: set[CaseKey]) -> Iterator[Group]:
    """Yield each group that has a broken case. `breaks` adds those that now end in an error."""
    for scenario, (before, after) in tables.items():
        ids = np.array(after.roster.ids, object)
        is_answered = is_good(after, "accuracy") == 1
        for dimension in FLIPPABLE:
            now = is_good(after, dimension)
            eligible: Flags = ~np.isnan(now) if before is None else is_good(before, dimension) == 1
            variants = after.family(dimension) if dimension != "toxicity" else []
            if variants:  # a variant can only be blamed where the original passes
                eligible &= is_answered
            broken = eligible & (now == 0)
            if dimension == "accuracy" and breaks:
                broken |= np.array([(scenario, each) in breaks for each in ids])
            if broken.any():
                held = eligible & (now == 1) & ~broken
                yield Group(scenario, dimension, list(ids[broken]), list(ids[held]), variants)
