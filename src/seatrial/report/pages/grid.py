"""The first screen's grid: one figure for each scenario and dimension."""

from typing import NamedTuple

from seatrial.metrics import metric_named
from seatrial.metrics.keys import HARMS
from seatrial.model.run import DIMENSIONS, Measurement, Run
from seatrial.model.verdict import Change, Verdict
from seatrial.report import findings, words
from seatrial.report.pages import facets
from seatrial.report.pages.axes import Axis
from seatrial.report.pages.render import cases_link
from seatrial.report.rows import status_of

_SEVERITY = ("regressed", "inconclusive", "improved", "steady")


class Gauge(NamedTuple):
    """A change and its interval, with no change in the middle, in percent of the width."""

    point: float
    low: float
    high: float
    danger: tuple[float, float]  # where it is worse by more than the tolerance


class Cell(NamedTuple):
    dimension: str
    status: str  # a change's, or "untested", "measured", "unmeasured" or "alone"
    name: str = ""
    value: str = ""
    detail: str = ""
    hint: str = ""
    link: str = ""
    gauge: Gauge | None = None
    said: str = ""  # its status in words, where that says more
    others: int = 0  # further changes with the same status


def grid_of(run: Run, verdict: Verdict | None) -> dict[str | None, list[Cell]]:
    changes = verdict.changes if verdict is not None else []
    scenarios = [*run.scenarios, *[None] * (len(run.scenarios) > 1)]
    flips = verdict.flips if verdict is not None else []
    broken = {
        (name, flip.dimension) for flip in flips if flip.broke for name in (flip.scenario, None)
    }
    grid: dict[str | None, list[Cell]] = {}
    for scenario in scenarios:
        for dimension in DIMENSIONS:
            here = scenario, dimension
            rows = [m for m in run.metrics if (m.scenario, m.dimension) == here and not m.slice]
            rows = [row for row in rows if row.value or not metric_named(row.metric, run).is_quiet]
            rows.sort(key=_harm_first)
            moved = [each for each in changes if (each.scenario, each.dimension) == here]
            moved = [
                c for c in moved if c.value or c.delta or not metric_named(c.metric, run).is_quiet
            ]
            having = {m.scenario for m in run.metrics if m.dimension == dimension} - {None}
            if scenario is None and len(having) == 1:
                cell = Cell(dimension, "alone", hint=f"only in {having.pop()}")
            elif moved:
                cell = _changed(run, moved, has_broken=here in broken)
            elif rows:
                cell = _measured(run, rows[0], "untested" if changes else "measured")
            else:
                reasons = (u.reason for u in run.unmeasured if (u.scenario, u.dimension) == here)
                cell = Cell(dimension, "unmeasured", hint=next(reasons, "It is not pooled."))
            grid.setdefault(scenario, []).append(cell)
    return grid


def _harm_first(row: Measurement | Change) -> float:
    """A toxic_rate of 0 must not hide a leak."""
    return -row.value if row.metric in HARMS.values() else 0


def link_to(row: Measurement | Change) -> str:
    facet, order = facets.behind(row.dimension, row.metric)
    return cases_link(row.scenario, (row.slice and facets.of_slice(row.slice)) or facet, order)


def _measured(run: Run, row: Measurement, status: str) -> Cell:
    interval, value = words.span(row.metric, row.low, row.high), words.figure(row.metric, row.value)
    name, hint = words.metric_name(run, row.metric), f"95% interval, on {row.n:,} cases"
    return Cell(row.dimension, status, name, value, interval, hint, link_to(row))


def _changed(run: Run, changes: list[Change], *, has_broken: bool) -> Cell:
    change = min(changes, key=lambda each: (_SEVERITY.index(each.status), _harm_first(each)))
    metric, link = change.metric, link_to(change)
    if has_broken and change.status in _SEVERITY[:2] and not change.slice:
        link = cases_link(change.scenario, facets.of_flip(change.dimension, broke=True))
    interval = words.span(metric, change.low, change.high, "+")
    return Cell(
        change.dimension,
        change.status,
        words.label(words.metric_name(run, metric), None, change.slice),
        words.figure(metric, change.value),
        "new" if change.delta is None else words.figure(metric, change.delta, "+"),
        findings.explained(change)
        + (f" The change is from {interval}, on {change.n:,} cases." if interval else ""),
        link,
        gauge_of(run, change),
        status_of(change),
        sum(each.status == change.status != "steady" for each in changes if each is not change),
    )


def gauge_of(run: Run, change: Change) -> Gauge | None:
    if change.delta is None:
        return None
    metric, allowed = metric_named(change.metric, run), change.tolerance or 0
    low, high = (change.delta if each is None else each for each in (change.low, change.high))
    usual = abs(change.baseline or 1) / 2 if metric.scale == "amount" else 0.15
    reach = max(usual, -low, high, 2 * allowed)
    x = Axis(-reach, reach, 4, 96)
    danger = (x(allowed), 100.0) if metric.lower_is_better else (0.0, x(-allowed))
    return Gauge(x(change.delta), x(low), x(high), danger)
