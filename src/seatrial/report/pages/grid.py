"""The first screen's grid: one figure for each scenario and dimension."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple, TypeVar

from seatrial.metrics import metric_named
from seatrial.metrics.figures import explained, figure, label, span
from seatrial.metrics.keys import HARMS
from seatrial.model.run import DIMENSIONS, Measurement, Run, Unmeasured
from seatrial.model.verdict import SHIFT, Change, Verdict
from seatrial.report import words
from seatrial.report.pages.axes import Axis
from seatrial.report.pages.sets import CaseSets
from seatrial.report.rows import status_of

_SEVERITY = ("regressed", "inconclusive", "improved", "steady")

Placed = TypeVar("Placed", Measurement, Change, Unmeasured)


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
    link: str | None = None
    gauge: Gauge | None = None
    said: str = ""  # its status in words, where that says more
    others: int = 0  # further changes with the same status


def grid_of(run: Run, verdict: Verdict | None, sets: CaseSets) -> dict[str | None, list[Cell]]:
    changes = verdict.changes if verdict is not None else []
    is_quiet = cache(lambda name: metric_named(name, run).is_quiet)
    rows = _by_place(m for m in run.metrics if not m.slice and (m.value or not is_quiet(m.metric)))
    moved = _by_place(c for c in changes if c.value or c.delta or not is_quiet(c.metric))
    reasons = _by_place(run.unmeasured)
    grid: dict[str | None, list[Cell]] = {}
    for scenario in [*run.scenarios, *[None] * (len(run.scenarios) > 1)]:
        for dimension in DIMENSIONS:
            here = scenario, dimension
            having = [] if scenario else [name for name, of in rows if name and of == dimension]
            if len(having) == 1:
                cell = Cell(dimension, "alone", hint=f"only in {having[0]}")
            elif here in moved:
                cell = _changed(run, moved[here], sets)
            elif here in rows:
                row = min(rows[here], key=_harm_first)
                cell = _measured(run, row, "untested" if changes else "measured", sets)
            elif dimension in (run.scenarios[scenario].left_out if scenario else run.left_out):
                cell = Cell(dimension, "alone", hint="left out")
            else:
                hint = reasons[here][0].reason if here in reasons else "It is not pooled."
                cell = Cell(dimension, "unmeasured", hint=hint)
            grid.setdefault(scenario, []).append(cell)
    return grid


def _by_place(rows: Iterable[Placed]) -> dict[tuple[str | None, str], list[Placed]]:
    found: dict[tuple[str | None, str], list[Placed]] = defaultdict(list)
    for row in rows:
        found[row.scenario, row.dimension].append(row)
    return dict(found)


def _harm_first(row: Measurement | Change) -> float:
    """A toxic_rate of 0 must not hide a leak."""
    return -row.value if row.metric in HARMS.values() else 0


def _measured(run: Run, row: Measurement, status: str, sets: CaseSets) -> Cell:
    interval, value = span(row.metric, row.low, row.high), figure(row.metric, row.value)
    name, hint = words.metric_name(run, row.metric), f"95% interval, on {row.n:,} cases"
    return Cell(row.dimension, status, name, value, interval, hint, sets.link_to(row))


def _changed(run: Run, changes: list[Change], sets: CaseSets) -> Cell:
    change = min(changes, key=lambda each: (_SEVERITY.index(each.status), _harm_first(each)))
    metric = change.metric
    link = sets.link_to_worse(change) if change.status in _SEVERITY[:2] else sets.link_to(change)
    interval = span(metric, change.low, change.high, "+")
    return Cell(
        change.dimension,
        change.status,
        label(words.metric_name(run, metric), None, change.slice),
        figure(metric, change.value),
        "new" if change.delta is None else figure(metric, change.delta, "+"),
        explained(change)
        + (f" The change is from {interval}, on {change.n:,} cases." if interval else ""),
        link,
        gauge_of(run, change),
        status_of(change),
        sum(each.status == change.status != "steady" for each in changes if each is not change),
    )


def gauge_of(run: Run, change: Change) -> Gauge | None:
    if change.delta is None or change.metric == SHIFT:  # which has no better side
        return None
    metric, allowed = metric_named(change.metric, run), change.tolerance or 0
    low, high = (change.delta if each is None else each for each in (change.low, change.high))
    usual = abs(change.baseline or 1) / 2 if metric.scale == "amount" else 0.15
    reach = max(usual, -low, high, 2 * allowed)
    x = Axis(-reach, reach, 4, 96)
    danger = (x(allowed), 100.0) if metric.lower_is_better else (0.0, x(-allowed))
    return Gauge(x(change.delta), x(low), x(high), danger)
