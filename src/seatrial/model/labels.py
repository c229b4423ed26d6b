"""The labels that people give to replies, and the panel that a check can consult."""

from collections.abc import Sequence

from msgspec import Struct

from seatrial.util.digest import digest

LabelKey = tuple[str, str, str]  # scenario, case, and a hash of the input, the reply and its calls


class Label(Struct, kw_only=True):
    """One reviewer's pass or fail for one reply, as a line of the labels file."""

    format: int = 1
    scenario: str
    case: str
    reply: str
    reviewer: str
    passed: bool
    note: str = ""
    sampled: bool = False  # drawn at random, and not for being doubtful
    criteria: str = ""  # a hash of what the reviewer was asked
    scoring: str = ""  # the case's checks at the time, and how their judges had voted
    votes: dict[str, bool] = {}
    at: str = ""

    @property
    def key(self) -> LabelKey:
        return self.scenario, self.case, self.reply


class Item(Struct):
    """A reply that is waiting for a label. The reviewer is shown `visible`, and nothing else."""

    blank: Label
    visible: dict[str, object]
    draft: str | None = None  # a logged reply, which a pass makes the case's `expected`
    is_judged: bool = False  # so an `expected` would add an exact match to its checks

    @property
    def takes_an_answer(self) -> bool:
        return not (self.visible["expected"] or self.is_judged)


def criteria_key(criteria: list[str]) -> str:
    """Return a short hash of what a reviewer is asked, which is empty if there are no criteria."""
    return digest(criteria, 8) if criteria else ""


def consensus(labels: Sequence[Label]) -> bool:
    """Tell whether more than half of the labels are passes. A tie is no pass."""
    return 2 * sum(label.passed for label in labels) > len(labels)
