"""Gives each case its id, its choices and its labels."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from seatrial.errors import InputError, Where
from seatrial.model.suite import Case, Scenario
from seatrial.settings.build import as_text, fold_key
from seatrial.text.options import option_named
from seatrial.util.digest import digest
from seatrial.util.sequences import kept_like
from seatrial.util.wording import quote, suggest

MAX_GROUPS = 500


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
