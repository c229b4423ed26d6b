"""The cases that each figure on a page stands for, and the links that open them."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from seatrial.metrics import metric_named
from seatrial.metrics.behind import weights_behind
from seatrial.metrics.table import Table
from seatrial.model.run import CaseKey, Measurement, Run
from seatrial.model.verdict import Change, Verdict
from seatrial.report.pages import facets
from seatrial.report.pages.render import cases_link
from seatrial.report.verdicts import TOP_PATTERNS, facet_of

# For these, a case is worse if it flipped.
_BY_FLIPS = ("accuracy", "robust_accuracy", "fair_accuracy")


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
        metrics = {name: metric_named(name, run) for name in {row.metric for row in run.metrics}}
        for scenario, name in dict.fromkeys((row.scenario, row.metric) for row in run.metrics):
            if scenario is not None and scenario in tables:
                weights = weights_behind(metrics[name], tables[scenario])
                self._weights[scenario][name] = weights
                if not np.isnan(weights).all():
                    self._fill(scenario, facets.behind(name))
        for finding in verdict.findings:
            for scenario, case in finding.cases:
                self._name(scenario, [case], facet_of(finding))
        for flip in verdict.flips:
            self._name(flip.scenario, [flip.case], facets.of_flip(flip.dimension, flip.broke))
        for each in verdict.diagnosis.explanations if verdict.diagnosis else ():
            self._name(each.scenario, each.cases, facets.worse_in(each.metric))
        for place, pattern in enumerate(verdict.patterns[:TOP_PATTERNS]):
            self._name(pattern.scenario, pattern.cases, facets.of_pattern(place))

    def _name(self, scenario: str, cases: list[str], facet: str) -> None:
        self._fill(scenario, facet)
        for case in cases:
            self._named[scenario, case].append(facet)

    def _fill(self, scenario: str, facet: str) -> None:
        self._filled |= {(scenario, facet), (None, facet)}

    def facets_of(self, key: CaseKey) -> list[str]:
        return [*self._named.get(key, ()), *map(facets.behind, self.weights_of(key))]

    def weights_of(self, key: CaseKey) -> dict[str, float]:
        """Return how much a case tells of each figure that it lies behind."""
        place = self._places[key[0]][key[1]]
        weights = ((name, float(each[place])) for name, each in self._weights[key[0]].items())
        return {name: float(f"{weight:.4g}") for name, weight in weights if not np.isnan(weight)}

    def link_to(self, row: Measurement | Change) -> str | None:
        """Return a link to the cases behind a figure, or None if there are none."""
        part = row.slice and facets.of_slice(row.slice)
        if part and row.metric == "field_accuracy":
            return cases_link(row.scenario, part, row.metric) if row.value < 1 else None
        if (row.scenario, facet := facets.behind(row.metric)) not in self._filled:
            return None
        return cases_link(row.scenario, part or facet, row.metric, facet if part else None)

    def link_to_worse(self, change: Change) -> str | None:
        """Return a link to the cases that made a change, or else to those behind its figure."""
        part = facets.of_slice(change.slice) if change.slice else None
        wanted = [facets.worse_in(change.metric)]
        if change.metric in _BY_FLIPS:
            wanted.insert(0, facets.of_flip(change.dimension, broke=True))
        for facet in wanted:
            if (change.scenario, facet) in self._filled:
                return cases_link(change.scenario, facet, change.metric, part)
        return self.link_to(change)
