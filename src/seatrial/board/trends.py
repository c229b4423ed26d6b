"""Runs over time: each dimension's trend, with what changed on the way."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from seatrial.board.history import History
from seatrial.board.history_words import drift_of
from seatrial.metrics import metric_named
from seatrial.metrics.keys import HARMS
from seatrial.model.run import DIMENSIONS, Measurement, Run
from seatrial.report import words
from seatrial.report.pages.grid import Axis, fitted
from seatrial.report.pages.render import render
from seatrial.verdict.drift import alterations


def history_page(history: History) -> str:
    """Render each target's runs as a page. Only whole runs with no problem are charted."""
    targets = []
    for target in dict.fromkeys(run.target for run in reversed(history.runs)):
        runs = [run for run in history.runs if run.target == target]
        whole = [run for run in runs if not (run.partial or run.problem)]
        changes = {new.id: _changes(old, new) for old, new in pairwise(whole)}
        charts = [_chart(dimension, name, whole) for dimension, name in _charted(whole)]
        numbers = {run.id: number for number, run in enumerate(whole, 1)}
        targets.append(
            {"name": target, "runs": runs, "numbers": numbers, "changes": changes, "charts": charts}
        )
    return render("history.html", history=history, targets=targets, drift=drift_of(history))


def _changes(old: Run, new: Run) -> list[str]:
    """List what changed from one run to the next.

    A new commit alone is no change: there is one with nearly every run.
    """
    changed = words.alterations(
        [each for each in alterations(old, new) if each.name != "git_commit"]
    )
    if old.suite.fingerprint != new.suite.fingerprint:
        return [*changed, "the cases or the checks"]
    return changed


def _charted(runs: list[Run]) -> Iterator[tuple[str, str | None]]:
    """Yield each dimension with its first metric or None, and every harm that was measured."""
    for dimension in DIMENSIONS:
        known = [
            m.metric for run in reversed(runs) for m in run.metrics if m.dimension == dimension
        ]
        harms = [name for name in HARMS.values() if name in known]
        yield from ((dimension, name) for name in harms or known[:1])
        if not known:
            yield dimension, None


def _chart(dimension: str, metric: str | None, runs: list[Run]) -> dict[str, Any]:
    """Lay out the trend of a metric. `metric` is None if there is none to draw."""
    if metric is None:
        return {"dimension": dimension, "metric": None}
    rows = [_overall(run, metric) for run in runs]
    values = [each for row in rows if row for each in (row.low, row.value, row.high)]
    if not values:
        return {"dimension": dimension, "metric": None}
    is_amount = metric_named(metric, runs[-1]).scale == "amount"
    x = Axis(0.5, len(runs) + 0.5, 52, 352)
    y = fitted(metric, values, 132, 22, 0 if is_amount else 0.1)
    stretches: list[list[tuple[float, Run, Measurement]]] = [[]]  # a gap stays a gap
    for number, (run, row) in enumerate(zip(runs, rows, strict=True), 1):
        if row:
            stretches[-1].append((x(number), run, row))
        else:
            stretches.append([])
    return {
        "dimension": dimension,
        "metric": metric,
        "x": x,
        "y": y,
        "stretches": list(filter(None, stretches)),
    }


def _overall(run: Run, metric: str) -> Measurement | None:
    """Return a metric's row for the whole run, or for its only scenario, or else None."""
    rows = [row for row in run.metrics if row.metric == metric and not row.slice]
    if len(rows) == 1 or (rows and rows[-1].scenario is None):
        return rows[-1]
    return None
