"""The data for the charts and tables that a run's page draws for each scenario."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from math import isnan
from typing import Any, NamedTuple

from seatrial.metrics import keys
from seatrial.metrics.base import estimate
from seatrial.metrics.figures import figure
from seatrial.metrics.table import Table, case_means, tables_of
from seatrial.model.run import Measurement, Run
from seatrial.model.verdict import Change, Difference
from seatrial.report.material import Material
from seatrial.report.pages.grid import Axis, fitted, gauge_of
from seatrial.report.pages.render import cases_link
from seatrial.report.pages.sets import UNREADABLE, CaseSets, of_confidence, of_confusion

MOST_ROWS = 12  # of one chart; the lowest are shown
MOST_LABELS = 12  # in a confusion matrix
BINS = 20


class Line(NamedTuple):
    """One row of a chart. Its places are shares of the width."""

    name: str
    text: str
    link: str | None
    value: float
    low: float | None = None
    high: float | None = None
    was: float | None = None
    status: str = ""


class Scenario(NamedTuple):
    """One scenario's readings and figures, with its changes if it was compared."""

    name: str
    table: Table
    rows: list[Measurement]
    changes: list[Change]
    untested: list[Difference]
    before: Table | None  # the baseline's readings, if they are of the very same cases
    stated: list[Measurement]  # and its own figures


def scenarios_of(material: Material, tables: Mapping[str, Table]) -> list[Scenario]:
    run, verdict = material.stored.run, material.verdict
    baseline = verdict.baseline if verdict is not None else None
    # The baseline's own figures are not paired, so they stand only beside the same cases.
    is_alike = baseline and not (run.partial or baseline.partial)
    is_alike = is_alike and baseline and (baseline.suite, baseline.seed) == (run.suite, run.seed)
    before = {}
    if is_alike and material.baseline and material.baseline.run.reading == run.reading:
        before = tables_of(material.baseline.run, material.baseline.records())
    rows, changes, untested, stated = (
        _by_scenario(each)
        for each in (
            run.metrics,
            verdict.changes if verdict is not None else [],
            verdict.untested if verdict is not None else [],
            baseline.metrics if baseline and is_alike else [],
        )
    )
    return [
        Scenario(
            name, table, rows[name], changes[name], untested[name], before.get(name), stated[name]
        )
        for name, table in tables.items()
    ]


def _by_scenario(rows: Iterable[Any]) -> dict[str | None, list[Any]]:
    found = defaultdict(list)
    for row in rows:
        found[row.scenario].append(row)
    return found


def figures_of(run: Run, scenario: Scenario, sets: CaseSets, *, with_text: bool) -> dict[str, Any]:
    """Return everything that the page's template needs to draw one scenario."""
    name, table, rows, changes, untested, _, stated = scenario
    if not with_text:  # a label is the text of a choice
        rows = [row for row in rows if "label" not in (row.slice or ())]
    whole = [row for row in rows if not row.slice]
    findings = run.findings[name]
    was = {each.metric: each.baseline for each in untested if not each.slice}
    tested = {_key(change): change for change in changes}
    earlier = {_key(row): row.value for row in stated}

    def lines(chosen: list[Measurement]) -> tuple[list[Line], int]:
        """Return a chart's lines, and how many higher ones were left out."""
        left_out = max(len(chosen) - MOST_ROWS, 0)
        shown = sorted(chosen, key=lambda row: row.value)[:MOST_ROWS] if left_out else chosen
        drawn = [
            _line(row, tested.get(_key(row)), earlier.get(_key(row)), sets.link_to(row))
            for row in shown
        ]
        return drawn, left_out

    original = [row for row in whole if row.metric == "accuracy"]
    perturbed = list(_by_perturbation(scenario))
    fields = [row for row in rows if "field" in (row.slice or ())]
    groups = [row for row in rows if row.metric == "accuracy" and row.n < original[0].n]
    if "label" not in run.scenarios[name].group_by:  # the confusion matrix has the rest
        moved = {_key(change) for change in changes if change.status != "steady"}
        groups = [row for row in groups if "label" not in (row.slice or ()) or _key(row) in moved]
    return {
        "name": name,
        "risk": findings.risk,
        "about": run.scenarios[name].benchmark,
        "cases": run.scenarios[name].cases,
        "status": next(
            (s for s in ("regressed", "inconclusive") if s in (c.status for c in changes)), ""
        ),
        "perturbations": (lines(original)[0] + perturbed, 0) if perturbed else None,
        "groups": lines(groups),
        "fields": lines(fields),
        "reliability": _reliability(name, findings.reliability),
        "confusion": _confusion(name, run.scenarios[name].labels, _picks(table))
        if with_text
        else None,
        "latency": _histogram(table.entries("latency")[1].tolist()),
        "efficiency": [(row, sets.link_to(row)) for row in whole if row.dimension == "efficiency"],
        "failures": _counts(name, "failure", findings.failures),
        "risks": _counts(name, "risk", findings.failures_by_risk),
        "metrics": [
            (
                row,
                sets.link_to(row),
                change := tested.get(_key(row)),
                change and gauge_of(run, change),
                was.get(row.metric),
            )
            for row in whole
        ],
    }


def _key(row: Measurement | Change) -> tuple[str, str]:
    return row.metric, str(row.slice)


def _by_perturbation(scenario: Scenario) -> Iterator[Line]:
    """Yield the accuracy of each perturbation's own variants, whatever their originals scored."""
    table = scenario.table
    for dimension in keys.UNKNOWN_WORST:
        for name in table.family(dimension):
            now, was = (
                each and next(estimate(each, case_means(each.column(f"{dimension}:{name}"))), None)
                for each in (table, scenario.before)
            )
            if now:
                text = f"{figure('accuracy', now.value)} of {now.n:,}"
                link = cases_link(scenario.name, f"perturbation: {name}", "worst")
                low, high = now.interval or (None, None)
                yield Line(name, text, link, now.value, low, high, was.value if was else None)


def _picks(table: Table) -> Counter[tuple[int, int]]:
    """Count the cases that gave each pick for each right label, in any of their repeats."""
    pairs = zip(table.column(keys.RIGHT).tolist(), table.column(keys.PICKED).tolist(), strict=True)
    return Counter(
        pair
        for rights, picks in pairs
        for pair in {(int(r), int(p)) for r, p in zip(rights, picks, strict=True) if not isnan(r)}
    )


def _line(row: Measurement, change: Change | None, stated: float | None, link: str | None) -> Line:
    """Return a measurement as a chart's row, with the baseline's value, tested or as stated."""
    ((column, label),) = (row.slice or {"perturbation": "original"}).items()
    name = label if column in ("perturbation", "field") else f"{column}: {label}"
    text = f"{figure(row.metric, row.value)} of {row.n:,}"
    was = change.baseline if change else stated
    status = change.status if change else ""
    return Line(name, text, link, row.value, row.low, row.high, was, status)


def _counts(scenario: str, kind: str, counts: dict[str, int]) -> list[Line]:
    """Return a bar for each of the commonest names, scaled to the longest."""
    most = max(counts.values(), default=1)
    return [
        Line(name, f"{count:,}", cases_link(scenario, f"{kind}: {name}"), count / most)
        for name, count in Counter(counts).most_common(MOST_ROWS)
    ]


def _reliability(scenario: str, points: list[dict[str, float]]) -> dict[str, Any] | None:
    """Return the axes and points of the chart of accuracy against confidence, if it has any."""
    if not points:
        return None
    ticks = tuple((each, f"{each:g}") for each in (0, 0.25, 0.5, 0.75, 1))
    links = [cases_link(scenario, of_confidence(each[keys.CONFIDENCE])) for each in points]
    most = max(each["n"] for each in points)
    sizes = [3 + 4 * (each["n"] / most) ** 0.5 for each in points]
    axes = {"x": Axis(0, 1, 52, 348, ticks), "y": Axis(0, 1, 172, 10, ticks)}
    return axes | {"points": list(zip(points, links, sizes, strict=True))}


def _confusion(
    scenario: str, labels: list[str], picks: Counter[tuple[int, int]]
) -> dict[str, Any] | None:
    """Return the confusion matrix or, with too many labels, bars for the commonest mistakes."""
    if not (picks and labels):
        return None
    names = [*labels, UNREADABLE]  # which is where -1 leads

    def link(right: int, picked: int) -> str:
        return cases_link(scenario, of_confusion(names[right], names[picked]))

    if len(labels) > MOST_LABELS:
        wrong = [(pair, count) for pair, count in picks.most_common() if pair[0] != pair[1]]
        lines = [
            Line(f"{names[r]} → {names[p]}", f"{n:,}", link(r, p), n / wrong[0][1])
            for (r, p), n in wrong[:MOST_ROWS]
        ]
        return {"lines": lines} if lines else None
    columns = list(range(len(labels)))
    if any(picked < 0 for _, picked in picks):
        columns.append(-1)
    rows = []
    for right in sorted({right for right, _ in picks}):
        total = sum(picks[right, picked] for picked in columns)
        cells = [
            (picks[right, p], picks[right, p] / total, link(right, p), p == right) for p in columns
        ]
        rows.append((names[right], cells))
    return {"columns": [names[each] for each in columns], "rows": rows}


def _histogram(latencies: list[float]) -> dict[str, Any] | None:
    """Return the axis and bars of a histogram of latencies, or None if there are under two."""
    if len(latencies) < 2:
        return None
    x = fitted("latency", [max(each, 1e-6) for each in latencies], 24, 336)
    width = (x.end - x.start) / BINS
    counts = Counter(min(int((x(each) - x.start) / width), BINS - 1) for each in latencies)
    most = max(counts.values())
    bars = [
        (x.start + at * width, max(80 * count / most, 1.0), count) for at, count in counts.items()
    ]
    return {"x": x, "width": width - 1, "bars": bars}
