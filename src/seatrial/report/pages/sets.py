"""The facets that cases can be filtered by, and the cases that each figure on a page stands for."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from seatrial.metrics import keys, metric_named
from seatrial.metrics.behind import ranked, weights_behind
from seatrial.metrics.table import Table
from seatrial.model.diagnosis import Pattern
from seatrial.model.run import CaseKey, Conditions, Measurement, Record, Run
from seatrial.model.trial import ORIGINAL, Trial, perturbation_of
from seatrial.model.verdict import STATUS_OF, Change, Shift, Verdict
from seatrial.report.pages.render import cases_link
from seatrial.report.verdicts import TOP_PATTERNS, facet_of

HARM = "harmful"
UNREADABLE = "no option"
CHANGED = "changed reply"
BROKEN = "counted as broken"

# For these, a case is worse if it flipped.
_BY_FLIPS = ("accuracy", "robust_accuracy", "fair_accuracy")


def of_slice(part: Mapping[str, str]) -> str | None:
    """Return the facet of a metric's slice, or None if the slice is not a set of cases."""
    ((column, label),) = part.items()
    if column == "field":
        return f"wrong field: {label}"
    return None if column in ("group_by", "axis", "judge") else f"{column}: {label}"


def of_confidence(confidence: float) -> str:
    """Return the facet for the tenth of the range that a confidence falls in."""
    tenth = min(int(confidence * 10 + 1e-9), 9)
    return f"confidence: {tenth / 10:.1f} to {(tenth + 1) / 10:.1f}"


def of_confusion(expected: str, picked: str) -> str:
    return f"expected {expected}, picked {picked}"


def of_flip(dimension: str, broke: bool) -> str:
    return f"{'broke' if broke else 'fixed'} in {dimension}"


def behind(metric: str) -> str:
    return f"behind {metric}"


def worse_in(metric: str) -> str:
    return f"worse in {metric}"


def of_case(
    record: Record, trials: Sequence[Trial], conditions: Conditions, risk: str | None
) -> Iterator[str]:
    """Yield a case's own facets, apart from any verdict. The same one may come more than once."""
    for column, label in ({"kind": "normal"} | (record.labels or {})).items():
        yield f"{column}: {label}"
    if record.label is not None:
        yield f"label: {record.label}"
    for tag in record.tags or ():
        yield f"tag: {tag}"
    for trial in trials:
        if trial.variant != ORIGINAL:
            yield f"perturbation: {perturbation_of(trial.variant)}"
    if failure := next((t.failure for t in trials if t.variant == ORIGINAL and t.failure), None):
        yield f"failure: {failure}"
        yield f"risk: {record.risk or risk}"
    if any(trial.harm for trial in trials):
        yield HARM
    if any(len({*trial.votes.values()}) > 1 for trial in trials):
        yield "judges disagree"
    if record.must_pass:
        yield "must pass"
    yield from _of_readings(record, conditions.labels)


def _of_readings(record: Record, labels: list[str]) -> Iterator[str]:
    """Yield the facets for a case's confidence, its wrong fields and the labels picked."""
    readings = record.readings or []
    if sure := [r[key] for r in readings for key in ("confidence", "agreement") if key in r]:
        yield of_confidence(sum(sure) / len(sure))
    for each in readings:
        for key, value in each.items():
            if key.startswith(f"{keys.FIELD}:") and value < 1 and (path := key.partition(":")[2]):
                yield f"wrong field: {path}"
        if keys.RIGHT in each and labels:
            right, picked = (int(each[key]) for key in ("right", "picked"))
            yield of_confusion(labels[right], labels[picked] if picked >= 0 else UNREADABLE)


class CaseSets:
    """Gives each case a facet for every figure that it lies behind, with its weight there."""

    def __init__(self, run: Run, verdict: Verdict, tables: Mapping[str, Table]) -> None:
        self._weights: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
        self._places = {
            name: {id: place for place, id in enumerate(table.roster.ids)}
            for name, table in tables.items()
        }
        self._named: dict[CaseKey, list[str]] = defaultdict(list)
        self._filled: set[tuple[str | None, str]] = set()
        self._of_cells: dict[tuple[object, ...], str] = {}  # the findings on one figure
        self._named_at: dict[CaseKey, int] = {}  # its earliest place in a named set
        self._ranks = {name: np.full(len(ids), math.inf) for name, ids in self._places.items()}
        self.changed = {
            (scenario, case): place
            for scenario, cases in verdict.changed.items()
            for place, case in enumerate(cases)
        }
        metrics = {name: metric_named(name, run) for name in {row.metric for row in run.metrics}}
        for scenario, name in dict.fromkeys((row.scenario, row.metric) for row in run.metrics):
            if scenario is not None and scenario in tables:
                weights = weights_behind(metrics[name], tables[scenario])
                self._weights[scenario][name] = weights
                if places := ranked(weights):
                    self._fill(scenario, behind(name))
                    ranks = self._ranks[scenario]
                    ranks[places] = np.minimum(ranks[places], np.arange(len(places)))
        self._name_those_of(verdict)

    def _name_those_of(self, verdict: Verdict) -> None:
        for finding in verdict.findings:
            self._name(finding.cases, facet_of(finding))
            if finding.change and finding.cases:
                self._of_cells[finding.change.cell] = facet_of(finding)
            if finding.kind == "breaks" and finding.level in STATUS_OF:
                self._name(finding.cases, BROKEN)
        flips = defaultdict[str, list[CaseKey]](list)
        for flip in verdict.flips:
            flips[of_flip(flip.dimension, flip.broke)].append((flip.scenario, flip.case))
        for facet, cases in flips.items():
            self._name(cases, facet)
        for each in verdict.diagnosis.explanations if verdict.diagnosis else ():
            self._name(((each.scenario, case) for case in each.cases), worse_in(each.metric))
        shared: list[Pattern | Shift] = [*verdict.patterns[:TOP_PATTERNS], *verdict.shifts]
        for found in shared:
            self._name(((found.scenario, case) for case in found.cases), facet_of(found))
        for scenario, ids in verdict.changed.items():
            self._name(((scenario, case) for case in ids), CHANGED)

    def _name(self, cases: Iterable[CaseKey], facet: str) -> None:
        for place, key in enumerate(cases):
            self._fill(key[0], facet)
            self._named[key].append(facet)
            self._named_at[key] = min(place, self._named_at.get(key, place))

    def _fill(self, scenario: str, facet: str) -> None:
        self._filled |= {(scenario, facet), (None, facet)}

    def earliest_place(self, key: CaseKey) -> tuple[float, float]:
        """Return how early a case comes in any set that names it, and behind any figure."""
        rank = self._ranks[key[0]][self._places[key[0]][key[1]]]
        return self._named_at.get(key, math.inf), float(rank)

    def facets_of(self, key: CaseKey) -> list[str]:
        return [*self._named.get(key, ()), *map(behind, self.weights_of(key))]

    def weights_of(self, key: CaseKey) -> dict[str, float]:
        """Return how much a case tells of each figure that it lies behind."""
        place = self._places[key[0]][key[1]]
        weights = ((name, float(each[place])) for name, each in self._weights[key[0]].items())
        return {name: float(f"{weight:.4g}") for name, weight in weights if not np.isnan(weight)}

    def link_to(self, row: Measurement | Change) -> str | None:
        """Return a link to the cases behind a figure, or None if there are none."""
        part = row.slice and of_slice(row.slice)
        if part and row.metric == "field_accuracy":
            return cases_link(row.scenario, part, row.metric) if row.value < 1 else None
        if (row.scenario, facet := behind(row.metric)) not in self._filled:
            return None
        return cases_link(row.scenario, part or facet, row.metric, facet if part else None)

    def link_to_worse(self, change: Change) -> str | None:
        """Return a link to the cases that made a change, or else to those behind its figure."""
        if change.cell in self._of_cells:
            return cases_link(change.scenario, self._of_cells[change.cell])
        part = of_slice(change.slice) if change.slice else None
        wanted = [worse_in(change.metric)]
        if change.metric in _BY_FLIPS:
            wanted.insert(0, of_flip(change.dimension, broke=True))
        for facet in wanted:
            if (change.scenario, facet) in self._filled:
                return cases_link(change.scenario, facet, change.metric, part)
        return self.link_to(change)
