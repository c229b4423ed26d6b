"""A leaderboard: several targets on one suite, a dimension at a time."""

from msgspec import Struct

from seatrial.model.run import Run


class Standing(Struct, kw_only=True):
    """One target in one dimension. With no `value`, `missing` says why."""

    scenario: str | None  # None: over all of them
    dimension: str
    metric: str
    run: str
    target: str
    value: float | None = None
    low: float | None = None
    high: float | None = None
    n: int = 0
    badness: float | None = None  # the value, turned so that lower is better
    best_rank: int | None = None  # the paired tests cannot tell the ranks between these apart
    worst_rank: int | None = None
    win_rate: float | None = None  # over the scenarios
    contaminated: bool = False
    missing: str | None = None


class SetApart(Struct):
    run: str
    target: str
    reason: str


class Board(Struct):
    runs: list[Run]
    standings: list[Standing]
    set_apart: list[SetApart]

    def of(self, scenario: str | None, run: Run) -> list[Standing]:
        return [each for each in self.standings if (each.scenario, each.run) == (scenario, run.id)]

    def has(self, scenario: str | None, dimension: str) -> bool:
        here = (s for s in self.standings if (s.scenario, s.dimension) == (scenario, dimension))
        return any(each.value is not None for each in here)
