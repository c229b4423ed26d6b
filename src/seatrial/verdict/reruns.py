"""What a gate asks for after its first look, and what it gets back."""

from collections.abc import Mapping
from typing import NamedTuple, Self

from seatrial.metrics import keys
from seatrial.model.run import CaseKey, Depth, Readings, Run
from seatrial.model.trial import PASS_MARK


class Look(NamedTuple):
    """A request for re-runs: the depth that each of some cases is to reach."""

    depths: dict[CaseKey, Depth]
    purpose: str  # a sentence for the user. Looks with the same one are announced once
    most: Mapping[CaseKey, Depth] | None = None  # what that purpose may come to in all
    with_control: bool = True


class Reruns(NamedTuple):
    """The results that a gate has asked for since its first look."""

    readings: Mapping[CaseKey, list[Readings]] = {}
    run: Run | None = None  # which holds them
    control: Mapping[CaseKey, list[Readings]] = {}  # a control's, taken in turn with them
    depths: Mapping[CaseKey, Depth] = {}  # that have been reached
    are_possible: bool = True

    @classmethod
    def impossible(cls) -> Self:
        """Return the re-runs of a comparison that may call nothing."""
        return cls(are_possible=False)

    def has(self, key: CaseKey, depth: Depth) -> bool:
        """Whether a case has been run again at least so deeply."""
        reached = self.depths.get(key, Depth(0))
        return reached.joined(depth) == reached

    def of(self, key: CaseKey) -> list[Readings]:
        return self.readings.get(key, [])


def has_passed(readings: Readings) -> bool | None:
    """Return whether a repeat's original input passed, or None if it has no score."""
    return readings[keys.SCORE] >= PASS_MARK if keys.SCORE in readings else None
