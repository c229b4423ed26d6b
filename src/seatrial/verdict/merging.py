"""Merges two sides of a baseline, case by case, as git could not."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from seatrial.metrics.readings import outcome_of
from seatrial.model.run import CaseKey, Conditions, Record, Run, Source
from seatrial.verdict.baseline import BaselineFile


class Side(NamedTuple):
    """One version of a baseline, in which each case names its source."""

    run: Run
    header: dict[str, Any]
    lines: dict[CaseKey, Record]

    @classmethod
    def of(cls, file: BaselineFile) -> "Side":
        own = file.run.source
        lines = {each.key: replace(each, source=each.source or own) for each in file.lines()}
        return cls(file.run, file.header, lines)


class Merge(NamedTuple):
    """A merged baseline, and the cases in it that neither side can speak for."""

    header: dict[str, Any]
    lines: list[Record]
    disputed: list[CaseKey]


def measured_alike(one: Run, other: Run, scenario: str) -> bool:
    """Whether a case of one run can stand among those of another."""
    if scenario not in one.scenarios or scenario not in other.scenarios:
        return False
    first, second = (_manner(run.scenarios[scenario]) for run in (one, other))
    return first == second and (one.seed, one.live) == (other.seed, other.live)


def _manner(conditions: Conditions) -> Conditions:
    return replace(conditions, cases=0, labels=[], ignored_defects=[])


def merge(ours: Side, theirs: Side, base: Side | None) -> Merge:
    """Take each case from the side that changed it. `base` is what both began from, if known."""
    other, lead = sorted((ours, theirs), key=lambda e: (e.run.suite.version, e.run.accepted or ""))
    scenarios = dict(lead.run.scenarios)
    for name, conditions in other.run.scenarios.items():
        if name not in scenarios and not (base and name in base.run.scenarios):
            scenarios[name] = conditions
    run = replace(lead.run, scenarios=scenarios)
    fits = {name for name in scenarios if measured_alike(run, other.run, name)}
    lines, disputed = [], []
    for key in sorted(lead.lines.keys() | other.lines.keys()):
        first, second = lead.lines.get(key), other.lines.get(key)
        old = base.lines.get(key) if base else None
        if key[0] not in scenarios or (old and not (first and second)):
            continue  # one side removed it
        line, is_disputed = _chosen(first, second, old)
        if second and line is second and key[0] not in fits:
            line, is_disputed = first, first is None or _outcome(first) != _outcome(second)
        if line and line.source:
            is_disputed |= line.source.disputed
            lines.append(replace(line, source=replace(line.source, disputed=is_disputed)))
        if is_disputed:
            disputed.append(key)
    return Merge(*_under_one_header(lead, other.run, scenarios, lines), disputed)


def _chosen(
    lead: Record | None, other: Record | None, base: Record | None
) -> tuple[Record | None, bool]:
    """Return the line to keep, and whether the two sides are at odds over it."""
    if not (lead and other):
        return lead or other, False
    if _content(lead) == _content(other):
        return (other if base and lead.source == base.source else lead), False
    if base and _content(base) in (_content(lead), _content(other)):
        return (other if _content(base) == _content(lead) else lead), False
    was, ours, theirs = (each and (_outcome(each), _said(each)) for each in (base, lead, other))
    if ours == theirs or was in (ours, theirs):  # however many repeats each has
        return (other if was == ours != theirs else lead), False
    # Other words to the same effect are what any model that samples gives.
    if len({_outcome(each) for each in (lead, other, base) if each}) == 1:
        return lead, False
    only_other_was_edited = base and _identity(base) == _identity(lead) != _identity(other)
    return (other if only_other_was_edited else lead), True


def _content(record: Record) -> Record:
    return replace(record, source=None, first=None)


def _said(record: Record) -> set[tuple[str, str]]:
    return {reply for repeat in record.outputs or () for reply in repeat.items()}


def _identity(record: Record) -> object:
    return record.fingerprint, record.scoring, record.must_pass, *(record.vars or {}).items()


def _outcome(record: Record) -> object:
    """Return what a case is, and what passed, failed or did harm in it."""
    return _identity(record), frozenset().union(*map(outcome_of, record.readings or ()))


def _under_one_header(
    lead: Side, other: Run, scenarios: Mapping[str, Conditions], lines: list[Record]
) -> tuple[dict[str, Any], list[Record]]:
    """Return the header, which names the other side's run, and the lines as it counts them."""
    mixed = _distinct([*lead.run.mixed, *other.mixed, other.source], but=lead.run.source)
    for line in lines:
        if line.source == lead.run.source:
            line.source = None
    cases = sum(not (line.source and line.source.added) for line in lines)
    header = lead.header | msgspec.to_builtins({"cases": cases, "scenarios": scenarios})
    return header | ({"mixed": msgspec.to_builtins(mixed)} if mixed else {}), lines


def _distinct(sources: Iterable[Source], *, but: Source) -> list[Source]:
    return [each for each in dict.fromkeys(sources) if each != but]
