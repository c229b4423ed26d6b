"""A verdict: whether a run is safe to ship, and why."""

from typing import Any, Literal

from msgspec import Struct

from seatrial.model.diagnosis import Diagnosis, Pattern
from seatrial.model.run import Run
from seatrial.util.wording import listing

Status = Literal["regressed", "inconclusive", "steady", "improved"]

SHIFT = "input_shift"  # the change that `monitor` finds in the inputs themselves
UNFINISHED_GATE = "The gate did not finish. Continue it with --resume."


class Change(Struct, kw_only=True):
    """One metric on the cases that two runs share. `low` and `high` bound `delta`."""

    scenario: str | None
    dimension: str
    metric: str
    slice: dict[str, str] | None
    baseline: float | None
    value: float
    delta: float | None
    low: float | None
    high: float | None
    p: float  # adjusted for every other test, so it can be set against `alpha`
    status: Status
    n: int
    note: str | None = None
    tolerance: float | None = None  # how much worse it may get, in its own unit
    tolerated: bool = False  # it is worse beyond noise, but by no more than its tolerance
    follows: str | None = None  # the metric whose fall accounts for this one's


class Difference(Struct, frozen=True):
    """A metric that is shown beside the baseline's but not tested."""

    scenario: str | None
    metric: str
    baseline: float
    value: float
    slice: dict[str, str] | None = None


class BrokenRule(Struct):
    """A limit of the team's own that the run is past, or a must-pass case that failed."""

    rule: str
    scenario: str | None
    case: str | None
    message: str
    passes: int | None = None  # of a must-pass case, with any re-runs
    results: int | None = None
    metric: str | None = None  # of a limit


class Flip(Struct):
    """A case that passed and now fails, or the reverse. Only the first few carry their text."""

    scenario: str
    case: str
    dimension: str
    variant: str
    broke: bool
    input: str | None = None
    baseline: str | None = None
    output: str | None = None
    reason: str | None = None


class Alteration(Struct, frozen=True):
    """Something in the configuration that is not as it was."""

    name: str
    baseline: Any
    value: Any
    diff: list[str] | None = None  # of a prompt: its lines that went (-) and came (+)


class CaseName(Struct, frozen=True):
    """Names one case."""

    scenario: str
    case: str

    def __str__(self) -> str:
        return f"{self.scenario}/{self.case}"


BreakOutcome = Literal[
    "regressed",  # more cases broke than chance allows
    "trade",  # so they did, but others were fixed
    "cached",  # so it seems, but the re-runs may not be fresh
    "unsettled",  # some gave no result when run again
    "chance",  # no more broke than chance allows
    "not needed",  # the paired test had already blocked
]


class BreakTest(Struct):
    """What the test on the cases that broke came to."""

    outcome: BreakOutcome
    p: float | None = None  # adjusted, so that it can be set against `alpha`
    gathered: dict[str, str] | None = None  # a scenario or slice with more than its share of them


class Drift(Struct):
    """How far a run is from the first baseline of its suite's version."""

    baseline: str
    accepted: str
    steps: int  # baselines accepted since
    changes: list[Difference]  # the metrics that are worse than they were then
    lost: int  # cases that passed then, and fail now


class RerunSummary(Struct):
    """The trials that a gate went on to make after its run, which are a run of their own."""

    run: str
    cases: int
    trials: int
    problem: str | None = None  # why they were not enough


class Waiver(Struct, frozen=True):
    """Why a branch may ship what its base's gate would block, and who says so."""

    reason: str
    by: str | None


class Verdict(Struct, kw_only=True):
    """True when the change may ship."""

    status: Literal["pass", "regressed", "inconclusive", "unmeasured", "waived"]
    waiver: Waiver | None = None
    waived: Literal["regressed", "inconclusive", "unmeasured"] | None = None  # what it would be
    is_on_logs: bool = False  # so it is about production, and not about a change
    run: Run | None = None
    baseline: Run | None = None
    baseline_source: str | None = None  # a file, a run or git:REF, if not the accepted one
    changes: list[Change] = []
    untested: list[Difference] = []
    broken_rules: list[BrokenRule] = []
    flips: list[Flip] = []
    detectable: dict[str, float] = {}  # by scenario: the least spread loss that it would block
    confirmation: str | None = None  # the id of the run that took a second look
    flips_p: float | None = None  # exact and two-sided, on the original inputs
    configuration: list[Alteration] = []
    problems: list[str] = []  # why it is unmeasured
    warnings: list[str] = []  # what makes this gate easier to pass than the baseline's
    notes: list[str] = []
    breaks: list[CaseName] = []  # passed every time in the baseline, and never since
    fixes: list[CaseName] = []
    break_test: BreakTest | None = None  # None if no case broke, or if it was not run
    detectable_breaks: dict[str, int] = {}  # by scenario: the fewest that it would block
    drift: Drift | None = None
    reruns: RerunSummary | None = None
    spent: float | None = None  # by the whole gate: its re-runs and its judges too
    diagnosis: Diagnosis | None = None

    @classmethod
    def unmeasured(cls, error: Exception) -> "Verdict":
        """Return the verdict of a gate that this error stopped."""
        message = str(error)
        starts_with_word = message.partition(" ")[0].isalpha()  # and not with a file's name
        return cls(
            status="unmeasured",
            problems=[message[:1].upper() + message[1:] if starts_with_word else message],
        )

    @property
    def patterns(self) -> list[Pattern]:
        """What the broken cases share, the strongest first."""
        return self.diagnosis.patterns if self.diagnosis else []

    @property
    def exit_code(self) -> int:
        if self.status == "unmeasured":
            return 3
        strict = self.run is not None and self.run.gate.inconclusive == "block"
        return int(self.status == "regressed" or (self.status == "inconclusive" and strict))

    @property
    def can_resume(self) -> bool:
        """Whether it is unmeasured for want of calls that --resume would make."""
        parts = (self.run, self.baseline, self.reruns)
        return self.status == "unmeasured" and any(each and each.problem for each in parts)

    def __repr__(self) -> str:
        worse = (c.metric for c in self.changes if c.status in ("regressed", "inconclusive"))
        causes = [
            *self.problems,
            *(rule.message for rule in self.broken_rules),
            *dict.fromkeys(worse),
        ]
        return (
            f"<Verdict {self.status}: {listing(causes)}>" if causes else f"<Verdict {self.status}>"
        )

    def __bool__(self) -> bool:
        return self.exit_code == 0
