"""The data for the charts and tables that a run's page draws for each scenario."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from seatrial.metrics import keys
from seatrial.model.run import Measurement, Record, Run
from seatrial.model.verdict import Change, Verdict
from seatrial.report import words
from seatrial.report.pages import facets
from seatrial.report.pages.axes import Axis, fitted
from seatrial.report.pages.grid import gauge_of, link_to
from seatrial.report.pages.render import cases_link

MOST_ROWS = 12  # of one chart; the lowest are shown
MOST_LABELS = 12  # in a confusion matrix
BINS = 20


class Line(NamedTuple):
    """One row of a chart. Its places are shares of the width."""

    name: str
    text: str
    link: str
    value: float
    low: float | None = None
    high: float | None = None
    was: float | None = None
    status: str = ""


class Tallies:
    """What the charts need of one scenario's records."""

    def __init__(self) -> None:
        self.picks: Counter[tuple[int, int]] = Counter()
        self.latencies: list[float] = []


def tallied(records: Iterable[Record]) -> dict[str, Tallies]:
    """Gather each scenario's picks and latencies, in one pass over the records."""
    found: dict[str, Tallies] = defaultdict(Tallies)
    for record in records:
        for each in record.readings or ():
            if keys.RIGHT in each:
                found[record.scenario].picks[int(each[keys.RIGHT]), int(each[keys.PICKED])] += 1
            if "latency" in each:
                found[record.scenario].latencies.append(each["latency"])
    return found


def figures_of(run: Run, verdict: Verdict | None, name: str, tallies: Tallies) -> dict[str, Any]:
    """Return everything that the page's template needs to draw one scenario."""
    rows = [row for row in run.metrics if row.scenario == name]
    whole = [row for row in rows if not row.slice]
    findings = run.findings[name]
    changes = []
    was = {}
    if verdict is not None:
        changes = [change for change in verdict.changes if change.scenario == name]
        was = {
            each.metric: each.baseline
            for each in verdict.untested
            if each.scenario == name and not each.slice
        }
    tested = {_key(change): change for change in changes}
    earlier = _stated_by_baseline(run, verdict, name)

    def lines(chosen: list[Measurement]) -> tuple[list[Line], int]:
        """Return a chart's lines, and how many higher ones were left out."""
        left_out = max(len(chosen) - MOST_ROWS, 0)
        shown = sorted(chosen, key=lambda row: row.value)[:MOST_ROWS] if left_out else chosen
        drawn = [_line(row, tested.get(_key(row)), earlier.get(_key(row))) for row in shown]
        return drawn, left_out

    original = [row for row in whole if row.metric == "accuracy"]
    perturbed = [row for row in rows if "perturbation" in (row.slice or ())]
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
        "perturbations": lines(original + perturbed) if perturbed else None,
        "groups": lines(groups),
        "reliability": _reliability(name, findings.reliability),
        "confusion": _confusion(name, run.scenarios[name].labels, tallies.picks),
        "latency": _histogram(tallies.latencies),
        "efficiency": [(row, link_to(row)) for row in whole if row.dimension == "efficiency"],
        "failures": _counts(name, "failure", findings.failures),
        "risks": _counts(name, "risk", findings.failures_by_risk),
        "metrics": [
            (
                row,
                link_to(row),
                change := tested.get(_key(row)),
                change and gauge_of(run, change),
                was.get(row.metric),
            )
            for row in whole
        ],
    }


def _key(row: Measurement | Change) -> tuple[str, str]:
    return row.metric, str(row.slice)


def _stated_by_baseline(
    run: Run, verdict: Verdict | None, name: str
) -> dict[tuple[str, str], float]:
    """Return the baseline's own values for a scenario, by metric and slice.

    They are not paired, so there are none unless it had the very same cases.
    """
    baseline = verdict.baseline if verdict is not None else None
    if not baseline or run.partial or baseline.partial or baseline.suite != run.suite:
        return {}
    return {_key(row): row.value for row in baseline.metrics if row.scenario == name}


def _line(row: Measurement, change: Change | None, stated: float | None) -> Line:
    """Return a measurement as a chart's row, with the baseline's value, tested or as stated."""
    ((column, label),) = (row.slice or {"perturbation": "original"}).items()
    name = label if column == "perturbation" else f"{column}: {label}"
    text = f"{words.figure(row.metric, row.value)} of {row.n:,}"
    was = change.baseline if change else stated
    status = change.status if change else ""
    return Line(name, text, link_to(row), row.value, row.low, row.high, was, status)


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
    links = [cases_link(scenario, facets.of_confidence(each[keys.CONFIDENCE])) for each in points]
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
    names = [*labels, facets.UNREADABLE]  # which is where -1 leads

    def link(right: int, picked: int) -> str:
        return cases_link(scenario, facets.of_confusion(names[right], names[picked]))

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
