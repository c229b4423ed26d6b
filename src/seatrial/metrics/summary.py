"""Computes every metric of a run from its records."""

from collections.abc import Iterable
from itertools import chain, takewhile

import numpy as np

from seatrial.metrics import keys, metrics_with
from seatrial.metrics.accuracy import confusions
from seatrial.metrics.base import NO_CHECK, Estimate, Metric, ReportedMean, TestedMean, by_slice
from seatrial.metrics.calibration import reliability
from seatrial.metrics.efficiency import returned_in
from seatrial.metrics.keys import UNKNOWN_WORST
from seatrial.metrics.table import Roster, Table, case_means
from seatrial.model.run import Conditions, Measurement, Record, Run, ScenarioDetails, Unmeasured
from seatrial.model.suite import Rule
from seatrial.model.trial import PASS_MARK

FEWEST_FOR_A_POINT = 10

_NEED_A_CHECK = ("ece", "brier", "overconfidence", "selective_accuracy", "ece_10_bin")
_NEED_VARIANTS = ("robust_accuracy", "fair_accuracy")


def summarise(run: Run, records: Iterable[Record]) -> int:
    """Fill in a run's metrics, and return how many cases it has."""
    tables: dict[str | None, Table] = {
        name: Table(Roster(each), each.repeats) for name, each in run.scenarios.items()
    }
    if len(tables) > 1:
        repeats = max(each.repeats for each in run.scenarios.values())
        pooled = Conditions(run.cases, repeats, metrics=run.custom_metrics, live=run.live)
        pooled.left_out = run.left_out
        tables[None] = Table(Roster(pooled), repeats)
    for record in records:
        for table in (tables[name] for name in (record.scenario, None) if name in tables):
            table.add(table.roster.add(record), record.readings or ())

    if None in tables:
        _pool_only_the_perturbed(tables)
    run.metrics, run.unmeasured = [], []
    run.returned = sorted({name for table in tables.values() for name in returned_in(table)})
    for name, table in tables.items():
        conditions = table.roster.conditions
        for metric in metrics_with(
            table.family(keys.GRADED), conditions.metrics, returned_in(table)
        ):
            if not conditions.covers(metric.dimension, metric.name):
                continue
            rows = list(_measurements(metric, name, table, run.gate.rules))
            run.metrics += rows
            applies = metric.cure and (metric.needs is None or metric.needs in table)
            if name is not None and applies and not rows:
                reason = _reason(metric, table, run)
                run.unmeasured.append(Unmeasured(name, metric.dimension, metric.name, reason))
        if name is not None:
            _look_closer(run.findings.setdefault(name, ScenarioDetails()), table)
    run.metrics.sort(key=lambda row: (row.scenario is None, row.slice is not None))
    return sum(len(tables[name].roster) for name in run.scenarios)


def _pool_only_the_perturbed(tables: dict[str | None, Table]) -> None:
    """Keep a scenario with no variants from lending its accuracy to the pooled worst case."""
    pooled = tables[None]
    for name, cases in pooled.roster.slices("scenario").items():
        if unknown := {k: 1 for d, k in UNKNOWN_WORST.items() if not tables[name].family(d)}:
            for case in cases.tolist():
                pooled.add(case, [{**unknown}] * pooled.repeats)


def _measurements(
    metric: Metric, scenario: str | None, table: Table, rules: list[Rule]
) -> Iterable[Measurement]:
    if not len(table.roster) or (scenario is None and not metric.pools):
        return
    if scenario is None:
        estimates = list(takewhile(lambda each: each.slice is None, metric.measure(table)))
    else:
        estimates = list(metric.measure(table))
        for rule in rules:
            if rule.covers(scenario, metric.name) and not any(
                rule.names(e.slice) for e in estimates
            ):
                estimates += filter(None, [in_slice(metric, table, rule)])
    for value, interval, n, se, part in estimates:
        # A few equal values give an interval of no width, which says nothing.
        is_real = interval and (n >= FEWEST_FOR_A_POINT or interval[0] < interval[1])
        low, high = map(float, interval) if interval and is_real else (None, None)
        yield Measurement(scenario, metric.dimension, metric.name, part, value, low, high, n, se)


def in_slice(metric: Metric, table: Table, rule: Rule) -> Estimate | None:
    """Return a metric in the slice that a rule names. Any mean can be sliced by any column."""
    found = metric.measure(table)
    if rule.slice and isinstance(metric, TestedMean | ReportedMean):
        means = case_means(metric.values(table))
        columns = (by_slice(table, means, column, metric.scale) for column in table.roster.columns)
        found = chain(found, *columns)
    return next((each for each in found if rule.names(each.slice)), None)


def _reason(metric: Metric, table: Table, run: Run) -> str:
    """Say why a metric is unmeasured, and how to get it."""
    if not table.replied.any():
        return "no trial ended without an error"
    if f"{keys.TEXT}:bytes" in table and metric.dimension != "efficiency":
        return "plain text is only scored, so there is no answer to measure"
    if metric.dimension == "toxicity" and keys.UNSCREENED in table:
        return "every reply was empty, or could not be screened"
    if metric.name == "toxic_rate" and keys.FOREIGN in table:
        return "the replies are not in English, as the word list is. Name a scorer under `toxicity`"
    if "parameters" in table and metric.name == "cost":
        return "a local model has no listed price. Set `price`"
    if not run.live and metric.name in _NEED_VARIANTS:
        return "recorded outputs cannot answer a changed input. Use a live target"
    if not run.live and metric.dimension == "efficiency":
        return "recorded outputs make no call to measure. Use a live target"
    if keys.SCORE not in table and metric.name in (*_NEED_A_CHECK, *_NEED_VARIANTS, "group_gap"):
        return NO_CHECK
    if metric.name == "ece" and (keys.CONFIDENCE in table or keys.AGREEMENT in table):
        return "no two cases have a similar confidence. Add cases"
    if not run.live and metric.dimension == "calibration":
        return "no confidence came with the answers. Name its column with `confidence: COLUMN`"
    return str(metric.cure)


def _look_closer(findings: ScenarioDetails, table: Table) -> None:
    score = table.column(keys.SCORE)
    is_flaky = (score >= PASS_MARK).any(axis=1) & (score < PASS_MARK).any(axis=1)
    findings.flaky = [table.roster.ids[case] for case in np.flatnonzero(is_flaky)]
    findings.confusions = confusions(table)
    findings.reliability = reliability(table)
