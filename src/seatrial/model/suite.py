"""A suite as its author declares it, in a file or in code."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict

import msgspec
from msgspec import Meta, Struct, field

from seatrial.errors import InputError, Where
from seatrial.masking import alias
from seatrial.settings.build import Amount, Count, Json, Positive, Share, fold_key
from seatrial.util.files import absolute

KINDS = ("normal", "ambiguous", "missing_evidence", "unsupported", "failure")
ORIGINS = ("real", "synthetic", "defect")
SPLITS = ("tuning", "holdout")
LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

Repeats = Annotated[int, Meta(ge=1, le=100)]

DRAFT = "draft"  # the variable with a logged reply, until a person has confirmed it


class Message(TypedDict):
    """One message of a chat."""

    role: str
    content: str


class Turn(Struct, frozen=True):
    """One message of a script, and the checks on the reply to it."""

    user: str
    checks: list[Any] = []
    confirms: bool = False  # from here on, tools that need a confirmation are allowed


class User(Struct, frozen=True):
    """A simulated user: a model that is given a `goal`, or a function."""

    goal: str | None = None
    by: str | None = None  # one of the suite's judges; by default, its only one
    python: Any = None
    max_turns: Annotated[int, Meta(ge=1, le=100)] = 10


class Case(Struct, frozen=True, gc=False):
    """One input, and what makes a reply to it right."""

    input: str | list[Message] = ""
    expected: str | list[str] | dict[str, Any] | None = None
    id: str = ""
    choices: list[str] | None = None
    checks: list[Any] | None = None
    tags: list[str] | None = None
    risk: str | None = None
    must_pass: float = False  # True, or the share of its repeats that must pass
    kind: str = "normal"
    origin: str | None = None
    split: str | None = None
    vars: dict[str, Any] = {}
    turns: list[Turn] | None = None  # with these, `input` is the user's side of them
    tools: dict[str, Any] | None = None
    images: list[Any] | None = None  # paths, which become Images when the case is read
    where: Where | None = None
    input_column: str | None = None  # where that had another name
    user: Any = None  # which becomes a User when the case is read; `input` then opens the talk
    stand_in: str | None = None  # with no input, the variable that is shown and perturbed as one
    unquoted: list[str] | None = (
        None  # the texts in its variables' objects that YAML had as numbers
    )

    @property
    def answers(self) -> list[str]:
        """The expected values, of which any is right. A mapping is one, written as JSON."""
        if isinstance(self.expected, dict):
            return [msgspec.json.encode(self.expected, order="sorted").decode()]
        return [self.expected] if isinstance(self.expected, str) else self.expected or []

    @property
    def shown(self) -> object:
        """The input with its images, for a fingerprint."""
        own = "" if self.stand_in else self.input
        return [own, *(each.sha256 for each in self.images)] if self.images else own

    @property
    def text(self) -> str:
        """The input, the last thing that the user says in it, or a simulated user's goal."""
        if isinstance(self.input, str):
            return self.input or (self.user and (self.user.goal or "(a simulated user)")) or ""
        return next((m["content"] for m in reversed(self.input) if m["role"] == "user"), "")

    def var(self, name: str) -> Any:
        return look_up(self.vars, name)


def last_from_user(messages: Sequence[Mapping[str, Any]]) -> int:
    """Return the place of the user's last message."""
    return max(place for place, each in enumerate(messages) if each["role"] == "user")


def look_up(row: dict[str, Any], name: str) -> Any:
    """Return a column by its name in any letter case, or by a dotted path, or else None."""
    if name in row:
        return row[name]
    folded = fold_key(name)
    for key, value in row.items():
        if fold_key(key) == folded:
            return value
    head, dot, rest = name.partition(".")
    inner = look_up(row, head) if dot else None
    return look_up(inner, rest) if isinstance(inner, dict) else None


class Provenance(Struct, frozen=True):
    """Where a public benchmark comes from, and on what terms."""

    title: str
    citation: str
    licence: str
    published: str
    contamination: str


class Comparison(Struct):
    """The settings of `compare`."""

    criteria: str
    by: str = ""


class Defects(Struct):
    """The settings of `defects`."""

    ignore: list[str] = []


class Scenario(Struct, frozen=True):
    """Cases that share a prompt and a purpose."""

    cases: list[Case] = []
    risk: str | None = None
    fields: dict[str, Any] = {}
    prompt: str | None = None
    system: str | None = None
    shots: Count = 0
    examples: list[Case] | None = None  # where shots come from; by default, the other cases
    params: Json = {}
    choices: list[str] | None = None
    method: Literal["ask", "score"] = "ask"
    rank_by: Literal["sum", "per_token", "calibrated", "letter"] | None = None
    extract: str | None = None
    checks: list[Any] = []
    abstentions: list[str] = []  # the team's own ways of declining
    tools: dict[str, Any] = {}
    state: Json = {}
    max_steps: Annotated[int, Meta(ge=1, le=100)] = 8
    metrics: list[Any] = []
    group_by: list[str] = []
    favourable: str | None = None
    repeats: Repeats = 1
    perturb: list[Any] | None = None
    instructions: str | None = None  # once, before the examples
    examples_by: str | None = None  # a column, whose value a case's examples share
    benchmark: Any = None  # which becomes its Provenance when the suite is read
    cluster_by: str | None = None  # a column; cases that share its value stand or fall together
    where: Where | None = None
    dimensions: list[str] | None = None  # the others are left out on purpose
    user: dict[str, Any] | None = None  # settings that its cases' simulated users share
    compare: Any = None  # a judge's `criteria`, by which changed replies are set against the old
    defects: Any = None  # `off`, or those to `ignore`

    def at(self, key: str) -> Where | None:
        return self.where.at(key) if self.where else None


class Rule(Struct, frozen=True, omit_defaults=True):
    """A limit on a metric's plain value, in one scenario or in each that measures it."""

    metric: str
    scenario: str | None = None
    min: float | None = None
    max: float | None = None
    max_drop: Amount | None = None
    tolerance: Amount | None = None
    slice: dict[str, str] | None = None  # such as {tag: de}
    where: Where | None = None

    def __post_init__(self) -> None:
        if (self.min, self.max, self.max_drop, self.tolerance) == (None,) * 4:
            raise InputError("a rule needs `min`, `max`, `max_drop` or `tolerance`.")
        if self.slice is not None and len(self.slice) != 1:
            raise InputError("a rule's `slice` is one column and its value, as in {tag: de}.")

    def covers(self, scenario: str | None, metric: str) -> bool:
        return self.metric == metric and self.scenario in (None, scenario)

    def names(self, slice: Mapping[str, str] | None) -> bool:
        """Whether this is the rule's slice, in any letter case or masked. None is the whole."""
        return _folded(slice) == _folded(self.slice)

    @property
    def subject(self) -> str:
        """Its metric with any slice and scenario, for a message."""
        details = [f"{column}={value}" for column, value in (self.slice or {}).items()]
        sliced = f"{self.metric} ({details[0]})" if details else self.metric
        return f"{sliced} in {self.scenario}" if self.scenario else sliced


def _folded(slice: Mapping[str, str] | None) -> list[tuple[str, str]]:
    return [
        (fold_key(column), alias(value, column).casefold())
        for column, value in (slice or {}).items()
    ]


class Gate(Struct, frozen=True):
    """How strict the gate is."""

    alpha: Annotated[float, Meta(ge=0.001, le=0.5)] = 0.05
    margin: Share = 0.05
    confirm: Annotated[int, Meta(ge=0, le=100)] = 4
    inconclusive: Literal["warn", "block"] = "block"
    max_error_rate: Share = 0.0
    rules: list[Rule] = []
    breaks: Literal["net", "any", "off"] | None = None
    retry_errors: Annotated[int, Meta(ge=0, le=10)] = 2
    waivers: bool = False

    @property
    def asks_again(self) -> bool:
        """Whether cases that differ are run again: not under `confirm: 0`, but for `breaks`."""
        return self.breaks != "off" and bool(self.breaks or self.confirm)


class Suite(Struct, frozen=True):
    """Scenarios, what is on trial, and what blocks a release."""

    scenarios: dict[str, Scenario]
    name: str = "suite"
    version: Positive = 1
    targets: dict[str, Any] = {}
    judges: dict[str, Any] = {}
    gate: Gate = field(default_factory=Gate)
    public: list[str] = []  # addresses and numbers that a reply may give without it being a leak
    seed: Count = 0
    toxicity: Any = None  # what scores it, in place of the word list
    path: Path | None = None
    edition: str | None = None  # whose scenarios it has taken in, when it was read

    @property
    def file(self) -> Path:
        """The file beside which its baseline and runs live. It need not exist."""
        return absolute(Path(self.path or f"{self.name}.yaml"))


EDITION = "edition:"
UNTRANSLATED = "untranslated"  # the tag of a case that an import lost a part of


def all_text(value: object) -> str:
    """Join every text and number in nested data, a line each, leaving out messages' roles."""
    if isinstance(value, dict):
        value = [each for key, each in value.items() if key != "role"]
    if isinstance(value, list | tuple):
        return "\n".join(filter(None, map(all_text, value)))
    return "" if value is None else str(value)
