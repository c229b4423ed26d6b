"""A verdict: whether a run is safe to ship, and why."""

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple, get_args

from msgspec import Struct
from msgspec.structs import replace

from seatrial.model.diagnosis import Diagnosis, Pattern
from seatrial.model.run import CaseKey, Run
from seatrial.util.wording import listing

Status = Literal["regressed", "inconclusive", "steady", "improved"]
Level = Literal["unmeasured", "blocks", "doubt", "warning", "note"]
LEVELS: tuple[Level, ...] = get_args(Level)  # the worst first
STATUS_OF: dict[str, Status] = {"blocks": "regressed", "doubt": "inconclusive"}

SHIFT = "input_shift"  # the change that `monitor` finds in the inputs themselves
UNFINISHED_GATE = "The gate did not finish. Continue it with --resume."
_NOT_AMONG_NOTES = (
    "change",
    "breaks",
    "fixes",
    "drift",
    "reruns",
    "sensitivity",
    "shift",
    "unchecked",
)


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

    @property
    def cell(self) -> tuple[object, ...]:
        return self.scenario, self.metric, *(self.slice or {}).items()

    @property
    def is_worse(self) -> bool:
        return self.status in STATUS_OF.values()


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


class Shift(Struct):
    """A way in which a scenario's replies are not as they were, for better or worse."""

    scenario: str
    trait: str
    description: str
    baseline: float  # the share of the replies that have it or, for length, the median
    value: float
    p: float  # for all traits together
    cases: list[str]  # in which it came or went


class Rewrite(Struct):
    """A case's reply in the baseline, and the one that has taken its place."""

    scenario: str
    case: str
    old: str
    new: str
    request: str = ""


class Contest(NamedTuple):
    """Two replies to one case's request, for a judge to choose between."""

    key: CaseKey
    request: str
    a: str
    b: str


class Preference(Struct):
    """A judge's choice on one case, asked in both orders.

    `a_first` and `b_first` are each "a", "b" or "tie": what it chose with that reply shown first.
    """

    scenario: str
    case: str
    a_first: str | None = None
    b_first: str | None = None
    reason: str | None = None
    error: str | None = None

    @property
    def loss(self) -> int:
        """1 if `a` won in both orders, -1 if `b` did, and otherwise 0."""
        return (self.a_first == self.b_first == "a") - (self.a_first == self.b_first == "b")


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


class Finding(Struct, frozen=True, omit_defaults=True):
    """One thing that a gate has to say. The verdict is the worst level among them."""

    kind: str
    level: Level
    text: str
    scenario: str | None = None
    cases: list[CaseKey] = []
    summary: str | None = None  # a shorter sentence, for the verdict's first line
    unquoted: str | None = None  # the text without the words of a case, if it has any
    change: Change | None = None  # the figures of the cell that it is about
    rule: BrokenRule | None = None
    dimension: str | None = None  # in which its cases got worse, or better


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda each: LEVELS.index(each.level))


class Verdict(Struct, kw_only=True):
    """A gate's findings, and the figures behind them. It is true when the change may ship."""

    findings: list[Finding] = []  # the worst first
    waiver: Waiver | None = None
    is_on_logs: bool = False  # so it is about production, and not about a change
    run: Run | None = None
    baseline: Run | None = None
    baseline_source: str | None = None  # a file, a run or git:REF, if not the accepted one
    changes: list[Change] = []
    untested: list[Difference] = []
    shifts: list[Shift] = []  # the clearest first
    changed: dict[str, list[str]] = {}  # by scenario: the cases with a new reply, oddest first
    rewrites: list[Rewrite] = []  # the text of the first of those
    flips: list[Flip] = []
    flips_p: float | None = None  # exact and two-sided, on the original inputs
    detectable: dict[str, float] = {}  # by scenario: the least spread loss that it would block
    detectable_breaks: dict[str, int] = {}  # by scenario: the fewest that it would block
    configuration: list[Alteration] = []
    drift: Drift | None = None
    reruns: RerunSummary | None = None
    spent: float | None = None  # by the whole gate: its re-runs and its judges too
    diagnosis: Diagnosis | None = None

    @classmethod
    def unmeasured(cls, error: Exception | str) -> "Verdict":
        """Return the verdict of a gate that this error stopped."""
        message = str(error)
        if message.partition(" ")[0].isalpha():  # it does not start with a file's name
            message = message[:1].upper() + message[1:]
        return cls(findings=[Finding("error", "unmeasured", message)])

    def adding(self, findings: Iterable[Finding]) -> "Verdict":
        return replace(self, findings=worst_first([*self.findings, *findings]))

    def at(self, *levels: Level) -> list[Finding]:
        return [each for each in self.findings if each.level in levels]

    @property
    def status(self) -> Literal["pass", "regressed", "inconclusive", "unmeasured", "waived"]:
        if self.waiver:
            return "waived"
        if self.at("unmeasured"):
            return "unmeasured"
        if self.at("blocks"):
            return "regressed"
        return "inconclusive" if self.at("doubt") else "pass"

    @property
    def exit_code(self) -> int:
        if self.status == "unmeasured":
            return 3
        return int(self.status == "regressed" or (self.status == "inconclusive" and self.is_strict))

    @property
    def is_strict(self) -> bool:
        """Whether a doubt stops the merge. Production has no merge, and nothing to accept."""
        return bool(self.run and self.run.gate.inconclusive == "block" and not self.is_on_logs)

    @property
    def problems(self) -> list[str]:
        """Why it is unmeasured."""
        return [] if self.waiver else [each.text for each in self.at("unmeasured")]

    @property
    def warnings(self) -> list[str]:
        """What makes it easier to pass, such as a comparison that a waiver stands in for."""
        waived = self.at("unmeasured") if self.waiver else []
        return [each.text for each in (*self.at("warning"), *waived)]

    @property
    def notes(self) -> list[str]:
        """What else there is to know, apart from what has an attribute of its own."""
        return [each.text for each in self.at("note") if each.kind not in _NOT_AMONG_NOTES]

    @property
    def broken_rules(self) -> list[BrokenRule]:
        return [each.rule for each in self.findings if each.rule]

    @property
    def breaks(self) -> list[CaseName]:
        """The cases that passed every time in the baseline, and never since."""
        return self._cases_in("breaks", "defect")

    @property
    def fixes(self) -> list[CaseName]:
        return self._cases_in("fixes")

    def _cases_in(self, *kinds: str) -> list[CaseName]:
        keys = (key for each in self.findings if each.kind in kinds for key in each.cases)
        return [CaseName(*key) for key in dict.fromkeys(keys)]

    @property
    def patterns(self) -> list[Pattern]:
        """What the broken cases share, the strongest first."""
        return self.diagnosis.patterns if self.diagnosis else []

    @property
    def can_resume(self) -> bool:
        """Whether it is unmeasured for want of calls that --resume would make."""
        lacks_calls = any(run and run.lacks_calls for run in (self.run, self.baseline))
        return self.status == "unmeasured" and bool(
            lacks_calls or (self.reruns and self.reruns.problem)
        )

    def __repr__(self) -> str:
        worst = self.at("unmeasured", "blocks", "doubt")
        causes = list(
            dict.fromkeys(each.change.metric if each.change else each.text for each in worst)
        )
        return (
            f"<Verdict {self.status}: {listing(causes)}>" if causes else f"<Verdict {self.status}>"
        )

    def __bool__(self) -> bool:
        return self.exit_code == 0
