"""Gives each case its id, its choices, its labels, its tools and its simulated user."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from seatrial.errors import InputError, Where, located
from seatrial.model.suite import Case, Scenario, Suite, User
from seatrial.model.tools import Tool
from seatrial.settings.build import as_text, build, fold_key, typed
from seatrial.settings.locations import locate
from seatrial.targets import written_identity
from seatrial.text.options import option_named
from seatrial.usercode.functions import Function
from seatrial.usercode.project import Project
from seatrial.util.digest import digest, further
from seatrial.util.sequences import kept_like
from seatrial.util.wording import quote, suggest

MAX_GROUPS = 500

OFFERED = ("messages", "vars", "goal")
CONFIRM = "[CONFIRM]"
DONE = "[DONE]"
# Baselines hold what came of these words, so they are part of each such case's identity.
BRIEF = f"""\
You are playing a person who is talking to an assistant. You are never the assistant.

Your goal: {{goal}}

Write only that person's next message, and keep it short. Give details when you are asked for \
them, and invent none that your goal does not have.
If the assistant asks you to confirm an action, and you agree to it, start your message with \
{CONFIRM}.
When your goal is met, or clearly cannot be, write only {DONE}."""


def prepared(scenario: Scenario) -> Sequence[Case]:
    """Return a scenario's cases, each with its id and its choices."""
    cases = scenario.cases
    named = (
        case if case.id else replace(case, id=id)
        for case, id in zip(cases, _ids(cases), strict=True)
    )
    return kept_like(cases, (with_choices(case, scenario) for case in named))


def _ids(cases: Sequence[Case]) -> list[str]:
    """Return an id for each case that has none, from its input.

    Twins are numbered by what else they have.
    """
    seen: dict[str, Where | None] = {}
    ids = []
    for case in cases:
        if case.id in seen:
            taken = f"at {seen[case.id]}" if seen[case.id] else "twice"
            raise InputError(f"the id `{case.id}` is already used {taken}. Change one.", case.where)
        if case.id:
            seen[case.id] = case.where
        ids.append(
            "" if case.id else digest(case.text if case.stand_in or case.user else case.shown, 12)
        )
    counts = Counter(ids)
    twins: dict[str, list[tuple[str, int]]] = defaultdict(list)
    for place, stem in enumerate(ids):
        if stem and (counts[stem] > 1 or stem in seen):
            case = cases[place]
            twins[stem].append((digest([case.answers, case.choices, case.vars]), place))
    for stem, alike in twins.items():
        for number, (_, place) in enumerate(sorted(alike), 1 + (stem in seen)):
            ids[place] = stem if number == 1 else f"{stem}-{number}"
    return ids


def with_choices(case: Case, scenario: Scenario) -> Case:
    """Return the case with its choices, and with what it expects as their own text."""
    if not (choices := case.choices or scenario.choices):
        return case
    expected = []
    for answer in case.answers:
        if (option := option_named(answer, choices)) is None:
            problem = f"the expected {quote(answer)} is not a choice. {suggest(answer, choices)}"
            raise InputError(problem, case.where)
        expected.append(choices[option])
    return replace(case, choices=choices, expected=expected)


class Labeller:
    """Reads the values that a scenario is sliced by."""

    def __init__(self, scenario: Scenario, cases: Sequence[Case]) -> None:
        self._aliases = {fold_key(str(column)): field for field, column in scenario.fields.items()}
        self._cluster_by = scenario.cluster_by
        self._spellings = {}
        for column in scenario.group_by:
            counts = Counter(filter(None, (self._value(case, column) for case in cases)))
            if not counts:
                cure = suggest(column, dict.fromkeys(name for case in cases for name in case.vars))
                raise InputError(f"no case has a `{column}` to group by. {cure}")
            if len(counts) > MAX_GROUPS:
                problem = f"`{column}` has {len(counts):,} values, and the limit is {MAX_GROUPS}."
                raise InputError(f"{problem} Group by a coarser column.")
            # "DE" and "de" are one group, under its commoner spelling.
            commonest_last = sorted(counts, key=lambda label: (counts[label], label))
            self._spellings[column] = {label.casefold(): label for label in commonest_last}

    def require_clusters(self, cases: Sequence[Case]) -> None:
        """Refuse a `cluster_by` that leaves nothing to test."""
        if not (column := self._cluster_by):
            return
        values = {self._value(case, column).casefold() for case in cases}
        if values == {""}:
            cure = suggest(column, dict.fromkeys(name for case in cases for name in case.vars))
            raise InputError(f"no case has a `{column}` to cluster by. {cure}")
        if len(values) == 1 and len(cases) > 1:
            raise InputError(
                f"every case has the same `{column}`, so all would count as one. "
                "Cluster by a finer column."
            )

    def cluster(self, case: Case) -> str | None:
        """Return the value that a case shares with its cluster. With none, it stands alone."""
        return (self._cluster_by and self._value(case, self._cluster_by).casefold()) or None

    def labels(self, case: Case) -> dict[str, str] | None:
        """Return a case's value in each column that it can be sliced by."""
        kind = case.kind if case.kind != "normal" else None
        labels = {"kind": kind, "split": case.split, "origin": case.origin}
        for column, spellings in self._spellings.items():
            labels[column] = spellings.get(self._value(case, column).casefold())
        return {column: label for column, label in labels.items() if label} or None

    def _value(self, case: Case, column: str) -> str:
        value: Any = case.var(column)
        if value is None:
            field = self._aliases.get(fold_key(column), fold_key(column))
            if field in ("kind", "origin", "split", "risk"):
                value = getattr(case, field)
            elif field == "expected" and case.answers:
                value = case.answers[0]
        return "" if value is None else as_text(value, f"`{column}`").strip()


class Offered(NamedTuple):
    """A tool, with the user's function behind it if there is one."""

    tool: Tool
    function: Callable[..., Any] | None


def tools_for(case: Case, scenario: Scenario, project: Project) -> dict[str, Offered]:
    """Return a case's tools. It can add to the scenario's, and change any of their settings."""
    offered, own = {}, case.tools or {}
    for name in scenario.tools | own:
        with located(locate(scenario.tools, name, case.where) if name not in own else case.where):
            parts = [each.get(name) or {} for each in (scenario.tools, own)]
            if not all(isinstance(part, dict) for part in parts):
                raise InputError(f"tool `{name}` must be a mapping, with `description` and so on.")
            tool = build(Tool, parts[0] | parts[1], f"tool `{name}`")
            tool.result = typed(tool.result)
            offered[name] = Offered(tool, tool.python and project.find(tool.python))
    return offered


def conduct(offered: dict[str, Offered]) -> object:
    """Return what the tools do, which is frozen with the suite."""
    return {name: _conduct(tool) for name, (tool, _) in offered.items()}


def _conduct(tool: Tool) -> object:
    on_trial = ("description", "parameters")
    rest = further(tool, (*on_trial, "result", "allow", "confirm", "fail", "python"))
    return [tool.result, tool.allow, tool.confirm, tool.fail, bool(tool.python), *rest]


class Simulator(NamedTuple):
    """A case's simulated user, with the function or the name of the model that plays it."""

    user: User
    function: Function | None
    by: str | None
    fingerprint: str


def simulator_for(user: User, suite: Suite, project: Project) -> Simulator:
    settings = [user.goal, user.max_turns]
    if user.python:
        function = project.function(user.python, OFFERED)
        return Simulator(user, function, None, digest([settings, function.fingerprint], 12))
    by = user.by or _only_judge(suite)
    if by not in suite.judges:
        raise InputError(f"the suite has no judge `{by}`. {suggest(by, suite.judges)}")
    player = written_identity(suite.judges[by], project)
    return Simulator(user, None, by, digest([settings, player, BRIEF], 12))


def _only_judge(suite: Suite) -> str:
    if len(suite.judges) == 1:
        return next(iter(suite.judges))
    cure = f"Name one with `by`: {', '.join(suite.judges)}." if suite.judges else ""
    raise InputError(f"a `goal` needs a model to play it. {cure or 'Add one under `judges`.'}")
