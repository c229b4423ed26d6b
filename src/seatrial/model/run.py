"""A run: what was measured, on which cases, in which configuration."""

from collections.abc import Collection, Iterator, MutableMapping
from itertools import accumulate
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol, TypeVar

from msgspec import Struct, field

from seatrial.errors import MeasurementError
from seatrial.model.calls import Traffic
from seatrial.model.suite import Gate, Message, Provenance
from seatrial.model.talk import Talk
from seatrial.model.trial import PASS_MARK, Trial
from seatrial.util.files import beside
from seatrial.util.wording import listing, plural, shorten

DIMENSIONS = ("accuracy", "calibration", "robustness", "fairness", "bias", "toxicity", "efficiency")

RETURNED = "returned"
NO_ANSWER_IN_TIME = "token limit reached before any answer"

State = Literal["unfinished", "stopped", "complete"]
Audience = Literal["model", "application", "classifier"]  # each is sent another prompt
CaseKey = tuple[str, str]  # scenario, id
Readings = dict[str, int | float]  # the few numbers that metrics need from one repeat of a case

Value = TypeVar("Value")


class Measurement(Struct, frozen=True):
    """A metric's value with its 95% interval, over `n` cases."""

    scenario: str | None  # None: pooled over all
    dimension: str
    metric: str
    slice: dict[str, str] | None
    value: float
    low: float | None
    high: float | None
    n: int
    se: float | None = None


class Unmeasured(Struct, frozen=True):
    """A metric that a scenario could not measure, and how to get it."""

    scenario: str
    dimension: str
    metric: str
    reason: str


class Source(Struct, frozen=True, omit_defaults=True):
    """A run that a baseline has cases from, and how it was accepted."""

    run: str
    target: str
    accepted: str
    by: str | None = None
    reason: str | None = None
    added: bool = False  # the case is one more than the header counts
    disputed: bool = False  # two merged sides differed on the case, so it must be run again


class Record(Struct, omit_defaults=True, gc=False):
    """One case of a run, reduced to what a comparison needs. A baseline has one on each line."""

    scenario: str
    case: str
    fingerprint: str  # of the input, the choices and the expected values
    scoring: str  # of the checks and `extract`
    vars: dict[str, str] | None = None  # a hash for each, so that a new column is no edit
    labels: dict[str, str] | None = None
    tags: list[str] | None = None
    must_pass: float | None = None
    readings: list[Readings] | None = None  # for each repeat
    outputs: list[dict[str, str]] | None = None  # for each repeat, by variant
    risk: str | None = None  # the case's own
    label: str | None = None  # the right choice, or its letter
    cluster: str | None = None  # a hash of its value in `cluster_by`
    columns: dict[str, str] | None = None  # its short variables. A baseline leaves them out
    talks: list[dict[str, Talk]] | None = None  # beside `outputs`, where there was more to them
    first: float | None = None  # its score when first accepted, if a baseline's has moved since
    source: Source | None = None  # in a baseline, if it is not from the header's run
    given: dict[str, str] | None = None  # `Trial.given` of each variant. A baseline leaves it out
    stand_ins: list[str] | None = None  # those of its trials. A baseline leaves them out too
    masks: list[dict[str, list[tuple[int, int]]]] | None = None  # each mask's place in `given`
    code: str | None = None  # as `scoring`, with each Python check taken by all the code it runs

    @property
    def key(self) -> CaseKey:
        return self.scenario, self.case

    @property
    def score(self) -> float | None:
        """Its mean over the repeats that have one."""
        scores = [each["score"] for each in self.readings or () if "score" in each]
        return sum(scores) / len(scores) if scores else None

    @property
    def has_passed(self) -> bool:
        """Whether it passed on average. A case with no score has not."""
        return (self.score or 0) >= PASS_MARK

    @property
    def first_score(self) -> float | None:
        return self.score if self.first is None else self.first

    @property
    def kind(self) -> str:
        return (self.labels or {}).get("kind", "normal")

    def said_to(self, trial: Trial) -> tuple[str | None, Talk | None]:
        """Return its output and its talk for a later trial's variant and repeat, if it has them."""
        outputs, talks = self.outputs or [{}], self.talks or [{}]
        return (
            outputs[min(trial.repeat, len(outputs) - 1)].get(trial.variant),
            talks[min(trial.repeat, len(talks) - 1)].get(trial.variant),
        )


class Depth(NamedTuple):
    """How often a case is asked. The first `varied` of its repeats take its variants too."""

    repeats: int
    varied: int = 0

    def joined(self, other: "Depth") -> "Depth":
        """Return the least depth that holds both."""
        return Depth(max(self.repeats, other.repeats), max(self.varied, other.varied))


class Selection(Struct, frozen=True, omit_defaults=True):
    """The part of a suite that a run covers."""

    only: list[str] = []
    tags: list[str] = []
    split: str | None = None
    limit: int | None = None
    cases: list[str] = []  # ids

    @property
    def arguments(self) -> list[str]:
        """The options that select it on the command line."""
        options = [("--only", name) for name in self.only] + [("--tag", t) for t in self.tags]
        options += [("--case", case) for case in self.cases]
        if self.split:
            options.append(("--split", self.split))
        if self.limit is not None:
            options.append(("--limit", str(self.limit)))
        return [word for option in options for word in option]

    def __str__(self) -> str:
        return shorten(" ".join(self.arguments), 200)


class CustomMetric(Struct, frozen=True):
    """How to read a metric that a scenario adds."""

    dimension: str
    lower_is_better: bool
    scale: Literal["share", "amount"]
    fingerprint: str
    tested: bool = True

    @property
    def is_returned(self) -> bool:
        """Whether the target gives it, and no function."""
        return self.fingerprint == RETURNED


class Conditions(Struct, omit_defaults=True):
    """How one scenario was run."""

    cases: int
    repeats: int
    perturb: dict[str, str] = {}  # a hash of each perturbation's settings
    group_by: list[str] = []
    favourable: str | None = None
    labels: list[str] = []  # the choices or, if the cases each have their own, their letters
    metrics: dict[str, CustomMetric] = {}
    judges: list[str] = []
    benchmark: Provenance | None = None
    # A hash of each judge, and of the toxicity scorer, as it was called: with ${NAME} filled in.
    graders: dict[str, str] = {}
    cluster_by: str | None = None
    live: bool = True  # False if the outputs were recorded beforehand
    schema: int = 1  # of its readings
    reading: int = 1  # the version of the rules by which its replies were read
    left_out: list[str] = []  # dimensions, on purpose
    variants: int = 0  # the version of the perturbations that made them
    ignored_defects: list[str] = []

    def covers(self, dimension: str, metric: str) -> bool:
        """Whether a metric applies. What a tool's own settings forbid is never left out."""
        return dimension not in self.left_out or metric == "unauthorized_rate"

    def graders_changed_since(self, old: "Conditions") -> list[str]:
        """Return the graders that both runs had, and that are no longer the same."""
        return [name for name, now in self.graders.items() if old.graders.get(name, now) != now]


class ScenarioDetails(Struct):
    """What lies behind one scenario's numbers."""

    risk: str | None = None
    unchecked: int = 0  # cases that no check applies to
    unanswered: int = 0  # cases whose every repeat ended in an error
    failures: dict[str, int] = {}  # failed cases, by category
    failures_by_risk: dict[str, int] = {}
    flaky: list[str] = []  # cases that pass on some repeats only
    disagreements: list[str] = []  # cases on which the judges of a panel differ
    unvalidated: list[str] = []  # judges that no person has checked
    confusions: list[dict[str, Any]] = []
    reliability: list[dict[str, int | float]] = []
    without_context: int = 0  # cases for which the target said that it retrieved nothing
    ended_too_soon: int = 0  # cases whose replies mostly ended before any answer


class SuiteStamp(Struct, frozen=True):
    """Says which suite a run was on."""

    name: str
    version: int
    fingerprint: str


class Origin(Struct, frozen=True):
    """The first baseline of a suite's version, which each later one carries along."""

    run: str
    accepted: str
    fingerprint: str  # the suite's, which changes as cases are added
    steps: int  # baselines accepted since
    values: dict[str, dict[str, float]]  # by scenario and metric


class SetAside(Struct, frozen=True):
    """A branch's own settings, in a run that was held to its base's too."""

    gate: Gate
    clusters: list[str]  # the scenarios whose `cluster_by` the base lacks


class Run(Struct, kw_only=True):
    """One target, measured on one suite."""

    id: str
    target: str
    suite: SuiteStamp
    started: str
    state: State = "unfinished"
    stopped_by: str | None = None
    selection: Selection = field(default_factory=Selection)
    partial: bool = False
    cases: int = 0
    trials: int = 0
    errors: int = 0
    retries: int = 0
    cached: int = 0
    oldest_cached: float | None = None
    spent: float | None = None  # on this run's own calls, where the target reports a cost
    judge_calls: int = 0
    judge_spent: float | None = None
    user_calls: int = 0  # of models that simulate users
    user_spent: float | None = None
    traffic: Traffic = field(default_factory=Traffic)
    unlabelled: int = 0  # replies that wait for a person
    unvouched: list[str] = []  # the scenarios whose checks would pass nearly any reply
    compared: list[str] = []  # and those in which a judge compares replies with the baseline's
    unseen: list[str] = []  # what checks read, and no reply had, such as tool_calls
    error_messages: dict[str, int] = {}
    recovered: dict[str, int] = {}  # first errors of the trials that had a result when tried again
    cut_short: dict[str, int] = {}
    shortened: dict[str, int] = {}  # trials that did not fit a local model's window, by the cure
    configuration: dict[str, Any] = {}
    edition: str | None = None  # that the suite is, or takes in
    wording: dict[str, dict[str, str]] = {}  # the templates behind each hash of a prompt in that
    own_wording: dict[str, Any] = {}  # those of them that are the target's, for --rescore
    reads_vars: bool = False  # a variant that changes only a variable reached the target
    returned: list[str] = []  # the metrics that the target gave
    audience: Audience | None = None
    contaminated: dict[str, str] = {}  # the user's reason, by scenario
    scorer: str | None = None  # of toxicity; None is the word list
    live: bool = True  # False if the outputs were recorded beforehand
    agenda: str = ""  # a hash of the trials in their order, which --resume has to match
    replayed: list[str] = []  # columns that hold outputs, and so are no part of a case
    machine: str | None = None  # a hash of its name. Only there can latency be compared
    concurrency: int | None = None  # if the command set it
    seed: int = 0
    versions: dict[str, int] = {}  # of the perturbations, and of each dimension's readings
    gate: Gate = field(default_factory=Gate)
    set_aside: SetAside | None = None
    own_baseline: str | None = None  # the target's file, from the suite's folder
    scenarios: dict[str, Conditions] = {}
    metrics: list[Measurement] = []
    unmeasured: list[Unmeasured] = []
    findings: dict[str, ScenarioDetails] = {}
    accepted: str | None = None  # when it was made the baseline, by whom and why
    accepted_by: str | None = None
    reason: str | None = None
    origin: Origin | None = None  # these three are only in a baseline
    pooled: list[str] = []  # the earlier runs whose repeats it holds too
    mixed: list[Source] = []  # the other runs that some of its cases are from
    _file: str = field(default="", name="file")  # the suite's, which also locates the store

    def __repr__(self) -> str:
        return f"<Run {self.id} of {self.target}: {plural(self.cases, 'case')}, {self.state}>"

    def metric(self, name: str, scenario: str | None = None) -> Measurement:
        """Return a metric of one scenario, or of all together. Raises if it was not measured."""
        if scenario is None and len(self.scenarios) == 1:
            (scenario,) = self.scenarios
        for row in self.metrics:
            if (row.metric, row.scenario, row.slice) == (name, scenario, None):
                return row
        reasons = (
            u.reason for u in self.unmeasured if u.metric == name and scenario in (u.scenario, None)
        )
        raise MeasurementError(f"`{name}` was not measured: {next(reasons, 'no such metric')}.")

    def record_setting(self, name: str) -> list[str]:
        """Return one of the lists under its target's `record`."""
        record = self.configuration.get("record")
        return record.get(name, []) if isinstance(record, dict) else []

    @property
    def live_calls(self) -> int:
        return self.traffic.live

    @property
    def replayed_calls(self) -> int:
        return self.traffic.replayed

    @property
    def own_gate(self) -> Gate:
        """Its suite's own settings, even if it was held to a base's too."""
        return self.set_aside.gate if self.set_aside else self.gate

    @property
    def reading(self) -> int:
        return min((each.reading for each in self.scenarios.values()), default=1)

    @property
    def suite_file(self) -> Path:
        """The suite's file, beside which its baseline, labels and store are."""
        return Path(self._file)

    @property
    def baseline_file(self) -> Path:
        """Where its target's baseline is, or would be."""
        return baseline_path(self.suite_file, self.own_baseline)

    @property
    def source(self) -> Source:
        return Source(self.id, self.target, self.accepted or "", self.accepted_by, self.reason)

    @property
    def custom_metrics(self) -> dict[str, CustomMetric]:
        return {name: m for each in self.scenarios.values() for name, m in each.metrics.items()}

    @property
    def left_out(self) -> list[str]:
        """The dimensions that every scenario leaves out on purpose."""
        everywhere = self.scenarios.values()
        return [d for d in DIMENSIONS if everywhere and all(d in e.left_out for e in everywhere)]

    @property
    def starved(self) -> list[str]:
        """The scenarios in which most replies ended before any answer."""
        return [
            name
            for name, found in self.findings.items()
            if 2 * found.ended_too_soon > self.scenarios[name].cases
        ]

    @property
    def problem(self) -> str | None:
        """Why this run cannot be relied on, if it cannot."""
        if self.lacks_calls or not self.unseen:
            return self.lacks_calls
        name = self.unseen[0]
        cures = ["Set `record: true` on it."] if name.endswith("_calls") else []
        if name != "model_calls":
            cures.append(f"Have it return `{name}`, as an empty list if there are none.")
        return (
            f"A check reads `{name}`, which {self.target} never reported, so that is unmeasured. "
            + " Or else: ".join(cures)
        )

    @property
    def lacks_calls(self) -> str | None:
        """What it lacks that --resume could make up for."""
        if self.state == "unfinished":
            return f"Run {self.id} did not finish. Continue it with --resume."
        if self.state == "stopped":
            return f"The run stopped early: {self.stopped_by}"
        if keyless := self.traffic.keyless:
            return (
                f"{plural(keyless, 'trial')} missed the baseline's recording, and there is no key "
                "to ask the model with."
            )
        if self.errors == self.trials or self.errors / self.trials > self.gate.max_error_rate:
            return (
                f"{self.errors:,} of {plural(self.trials, 'trial')} ended in an error, and "
                f"`max_error_rate` is {self.gate.max_error_rate:g}."
            )
        for name, findings in self.findings.items():
            share = findings.unanswered / self.scenarios[name].cases
            if share == 1 or share > max(self.gate.max_error_rate, 0.5):
                return f"Most cases of {name} ended in an error, so it is unmeasured."
        if self.unlabelled:
            return (
                f"No person has labelled {self.unlabelled:,} of the replies. Use `seatrial review`."
            )
        return None


def baseline_path(suite_file: Path, own: str | None = None) -> Path:
    """Return the file of a target's own baseline, or else the suite's."""
    return suite_file.parent / own if own else beside(suite_file, ".baseline.jsonl")


class Preview(Struct):
    """What a run would do."""

    suite: SuiteStamp
    cases: int
    calls: int = 0
    variant_calls: int = 0  # these two are part of `calls`
    repeat_calls: int = 0
    judge_calls: int = 0  # at most; part of `calls` too
    user_calls: int = 0  # the same
    has_loops: bool = False  # a model that calls tools makes more calls than can be foreseen
    cached: int = 0  # trials that need no call
    cost: float | None = None  # None: not known
    confirmation_calls: int = 0  # the most that a gate's re-runs can add
    most_cost: float | None = None  # with all of those
    samples: dict[str, list[Message]] = {}


class Snapshot(Protocol):
    """A run with its cases, be it in the store or in a baseline file."""

    @property
    def run(self) -> Run: ...

    def records(self) -> Iterator[Record]:
        """Yield every case, with or without its outputs."""

    def with_outputs(self, keys: Collection[CaseKey] | None = None) -> Iterator[Record]:
        """Yield these cases, or all, with their outputs where those were kept."""


class Candidate(Snapshot, Protocol):
    """A run that is being decided on, whose trials are at hand."""

    def trials_by_case(self, keys: Collection[CaseKey]) -> dict[CaseKey, list[Trial]]: ...


def named(keys: list[CaseKey], most: int | None = None) -> str:
    """Name the first few cases, as scenario/id: by default, as many as fit on most of a line."""
    names = [f"{scenario}/{case}" for scenario, case in keys]
    widths = accumulate(len(name) + 2 for name in names[:10])
    return listing(names, most or max(sum(width <= 56 for width in widths), 3))


class ByCase(MutableMapping[CaseKey, Value]):
    """Keeps a dict of ids for each scenario, which spares a pair for each key."""

    def __init__(self) -> None:
        self._scenarios: dict[str, dict[str, Value]] = {}

    def __getitem__(self, key: CaseKey) -> Value:
        return self._scenarios[key[0]][key[1]]

    def __setitem__(self, key: CaseKey, value: Value) -> None:
        self._scenarios.setdefault(key[0], {})[key[1]] = value

    def __delitem__(self, key: CaseKey) -> None:
        del self._scenarios[key[0]][key[1]]

    def __iter__(self) -> Iterator[CaseKey]:
        return ((name, case) for name, cases in self._scenarios.items() for case in cases)

    def __len__(self) -> int:
        return sum(map(len, self._scenarios.values()))
