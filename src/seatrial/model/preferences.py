"""A judge's choices between two runs."""

from msgspec import Struct

from seatrial.model.run import Run


class Preference(Struct):
    """A judge's choice on one case, asked in both orders.

    `a_first` and `b_first` are each "a", "b" or "tie": what it chose with that run shown first.
    """

    scenario: str
    case: str
    a_first: str | None = None
    b_first: str | None = None
    reason: str | None = None
    error: str | None = None


class Preferences(Struct):
    """A judge's comparison of two runs, in total and case by case.

    A win or a tie has to hold in both orders. `order_decided` counts the cases where it did not.
    """

    a: Run
    b: Run
    judge: str
    a_wins: int = 0
    b_wins: int = 0
    ties: int = 0
    order_decided: int = 0
    errors: int = 0
    p: float = 1.0
    first_position: float | None = None
    first_position_interval: tuple[float, float] | None = None
    spent: float | None = None
    cases: list[Preference] = []
