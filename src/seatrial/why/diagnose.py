"""Puts the patterns and the explanations together, for a verdict or for a run on its own."""

from collections.abc import Iterable, Iterator, Mapping

from msgspec.structs import replace

from seatrial.api.comparing import compare_stored
from seatrial.metrics import metric_named
from seatrial.metrics.keys import HARMS
from seatrial.metrics.table import tables_of
from seatrial.model.diagnosis import Diagnosis, Explanation
from seatrial.model.verdict import Verdict
from seatrial.report.material import Material
from seatrial.store import StoredRun
from seatrial.verdict.pairing import Pairing
from seatrial.verdict.tables import Paired
from seatrial.why.explanations import explanation_of
from seatrial.why.groups import Cases, Sides, groups_in
from seatrial.why.patterns import patterns_in

MOST_EXPLAINED = 30
# What a run can say of itself, beside the patterns in its failures.
_TELLING = (
    *("overconfidence", "robust_accuracy", "fair_accuracy", "stereotype_bias"),
    *(*HARMS.values(), "cost", "tokens"),
)


def of_verdict(
    verdict: Verdict, stored: StoredRun, pairing: Pairing | None, paired: Mapping[str, Paired]
) -> Diagnosis:
    """Say what the broken cases share, and explain each metric that got worse."""
    if pairing is None:
        return Diagnosis(is_compared=False) if verdict.status == "pass" else of_run(stored)
    tables = {name: Sides(*each) for name, each in paired.items()}
    cases = Cases(stored, pairing)
    breaks = {(each.scenario, each.case) for each in verdict.breaks}
    is_any_broken = any(flip.broke for flip in verdict.flips)
    patterns, searches = patterns_in(
        list(groups_in(tables, breaks)) if is_any_broken else [], cases
    )
    worse = (
        (name, change.metric)
        for status in ("regressed", "inconclusive")
        for change in verdict.changes
        if change.status == status
        for name in ([change.scenario] if change.scenario else tables)
    )
    # What blocks the merge comes first, as only the first few reach most readers.
    blocking = {c.dimension for c in verdict.changes if c.status in ("regressed", "inconclusive")}
    if verdict.break_test and verdict.break_test.outcome == "regressed":
        blocking.add("accuracy")
    patterns.sort(key=lambda pattern: pattern.dimension not in blocking)
    ruled = ((rule.scenario, rule.metric) for rule in verdict.broken_rules if rule.metric)
    return Diagnosis(patterns, searches, list(_explained([*worse, *ruled], tables, cases)))


def of_run(stored: StoredRun) -> Diagnosis:
    """Say what the failing cases share, and what lies behind the other dimensions' figures."""
    run = stored.run
    tables = {name: Sides(None, each) for name, each in tables_of(run, stored.records()).items()}
    cases = Cases(stored, None)
    patterns, searches = patterns_in(list(groups_in(tables, set())), cases)
    return Diagnosis(patterns, searches, _of_itself(tables, cases), is_compared=False)


def explanations_of(stored: StoredRun) -> list[Explanation]:
    """Say what lies behind a run's own figures, whatever they were before."""
    tables = tables_of(stored.run, stored.records())
    return _of_itself(
        {name: Sides(None, each) for name, each in tables.items()}, Cases(stored, None)
    )


def _of_itself(tables: Mapping[str, Sides], cases: Cases) -> list[Explanation]:
    rows = (row for row in cases.run.metrics if row.metric in _TELLING and not row.slice)
    return list(_explained(((row.scenario, row.metric) for row in rows), tables, cases))


def _explained(
    wanted: Iterable[tuple[str | None, str]], tables: Mapping[str, Sides], cases: Cases
) -> Iterator[Explanation]:
    known = [(scenario, name) for scenario, name in dict.fromkeys(wanted) if scenario in tables]
    for scenario, name in known[:MOST_EXPLAINED]:
        metric = metric_named(name, cases.run)
        if found := explanation_of(str(scenario), metric, tables[str(scenario)], cases):
            yield found


def diagnosis_of(material: Material) -> Diagnosis:
    """Return why cases broke or, if none did, why they fail, with every dimension explained."""
    stored, verdict, _ = material
    if verdict is not None and verdict.baseline and verdict.diagnosis is None:
        verdict = compare_stored(verdict.baseline_source, stored)  # an earlier release's gate
    found = verdict.diagnosis if verdict is not None else None
    if found is None or not found.is_compared or not (found.searches or found.explanations):
        return of_run(stored)
    known = {(each.scenario, each.metric) for each in found.explanations}
    more = [e for e in explanations_of(stored) if (e.scenario, e.metric) not in known]
    return replace(found, explanations=found.explanations + more)
