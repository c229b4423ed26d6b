"""The first screen's grid, with one figure for each scenario and dimension, and its axes."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, TypeVar

from seatrial.metrics import metric_named, unit_of
from seatrial.metrics.figures import explained, figure, label, span
from seatrial.metrics.keys import HARMS
from seatrial.model.run import DIMENSIONS, Measurement, Run, Unmeasured
from seatrial.model.verdict import SHIFT, Change, Verdict
from seatrial.report import words
from seatrial.report.pages.sets import CaseSets
from seatrial.report.runs import status_of

_SEVERITY = ("regressed", "inconclusive", "improved", "steady")
Placed = TypeVar("Placed", Measurement, Change, Unmeasured)


@dataclass(frozen=True)
class Axis:
    """A linear or logarithmic scale. Called with a value, it gives the place to draw it."""

    low: float
    high: float
    start: float  # where `low` is drawn
    end: float
    ticks: tuple[tuple[float, str], ...] = ()
    is_log: bool = False

    def __call__(self, value: float) -> float:
        low = self.low
        high = self.high
        value = min(max(value, low), high)
        if self.is_log:
            value, low, high = map(math.log, (value, low, high))
        return self.start + (self.end - self.start) * (value - low) / (high - low)


def fitted(
    metric: str, values: Iterable[float | None], start: float, end: float, least: float = 0
) -> Axis:
    """Return an axis with round ticks that holds all the values.

    It spans at least `least`, so that noise does not look like a cliff. Without `least` it starts
    at zero, or is logarithmic if the values are far apart.
    """
    known = [value for value in values if value is not None]
    low = min(known)
    high = max(known)
    if low > 0 and high > 50 * low and not least:
        powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
        ticks = [10.0**power for power in powers]
        return Axis(ticks[0], ticks[-1], start, end, _named(metric, ticks), is_log=True)
    spare = max(least - (high - low), 0) / 2
    high += spare
    if least:
        low = low - spare if low < 0 else max(low - spare, 0)
        if max(known) <= 1:
            high = min(high, 1)
    else:
        low = 0
        high = high * 1.05 or 1
    unit = 10.0 ** math.floor(math.log10((high - low) / 4))
    step = next(unit * times for times in (1, 2, 5, 10) if (high - low) / (unit * times) <= 4)
    steps = range(math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9) + 1)
    ticks = [count * step for count in steps]
    return Axis(ticks[0], ticks[-1], start, end, _named(metric, ticks))


def _named(metric: str, ticks: list[float]) -> tuple[tuple[float, str], ...]:
    """Pair each tick with its label, in the metric's unit."""

    def name(tick: float) -> str:
        if unit_of(metric) == "seconds" and tick:
            return f"{tick:.3g}s" if tick >= 1 else f"{tick * 1000:.3g}ms"
        if unit_of(metric) == "dollars" and tick:
            return figure(metric, tick)
        return f"{round(tick, 10):g}"

    return tuple((tick, name(tick)) for tick in ticks)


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
