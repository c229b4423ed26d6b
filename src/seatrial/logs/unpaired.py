"""Compares two samples of production replies, whose inputs differ."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from seatrial.logs.reading import Entry
from seatrial.metrics import metric_named
from seatrial.metrics.base import Estimate, Metric, Tested, mean_of
from seatrial.model.run import CaseKey, Run, named
from seatrial.model.trial import PASS_MARK
from seatrial.model.verdict import Change, Finding, Level, Status, Verdict, worst_first
from seatrial.stats import Floats
from seatrial.stats.intervals import quantile, quantile_interval
from seatrial.stats.permutation import step_down
from seatrial.text.defects import KINDS
from seatrial.util.wording import plural
from seatrial.verdict.changes import EPSILON, stated_tolerance, tolerance
from seatrial.verdict.evidence import about_change, is_blocked

SHARE = 0.8  # of alpha, which leaves room for the luck of the deal
HEAVY = 0.95  # the share of the old rows that one must be above, to be behind a rise
_AT_ONCE = 2_000_000  # rows times deals
_QUANTILES = {"latency_p50": 0.5, "latency_p95": 0.95}


class Series(NamedTuple):
    """Names what is measured of each reply."""

    scenario: str
    metric: str
    defect: str | None = None


class Replies(NamedTuple):
    """One sample: its run, its rows, and a value for each row, or NaN, in each series."""

    run: Run
    entries: list[Entry]
    values: dict[Series, Floats]


def compare_samples(old: Replies, new: Replies) -> Verdict:
    """Test every series that both samples have, with one correction for all."""
    run = new.run
    shared = [each for each in new.values if each in old.values]
    columns = [
        _tested(each, np.concatenate([old.values[each], new.values[each]])) for each in shared
    ]
    sides = np.split(np.column_stack(columns), [len(old.entries)])
    found = differences(sides[0], sides[1], max(4000, math.ceil(200 / run.gate.alpha)), run.seed)
    worse = found * [1 if metric_named(e.metric, run).lower_is_better else -1 for e in shared]
    p_worse, p_better = (
        np.minimum(step_down(each) / SHARE, 1).tolist() for each in (worse, -worse)
    )
    changes = {
        series: _change(series, old, new, down, up)
        for series, down, up in zip(shared, p_worse, p_better, strict=True)
    }
    changes = {
        series: each for series, each in changes.items() if each.is_worse or not series.defect
    }
    said = [
        replace(about_change(each, "blocks"), cases=_rows_behind(series, old, new))
        if each.is_worse
        else about_change(each, "note")
        for series, each in changes.items()
        if each.is_worse or each.note
    ]
    said += [
        _defect(series, each, _rows_behind(series, old, new))
        for series, each in changes.items()
        if series.defect
    ]
    lacking = [each for each in old.values if each not in shared and not each.defect]
    lacking += [e for e in shared if not e.defect and 2 * _known(new, e) < _known(old, e)]
    findings = worst_first([*said, *_limits_of(list(changes.values()), lacking, said)])
    return Verdict(
        findings=findings, is_on_logs=True, run=run, baseline=old.run, changes=[*changes.values()]
    )


def _defect(series: Series, change: Change, rows: list[CaseKey]) -> Finding:
    shares = f"{change.value:.1%} of the replies, from {change.baseline:.1%}"
    text = f"Defect, `{series.defect}`: {shares}, as in {named(rows, 2)}."
    summary = f"The reply in {plural(len(rows), 'row')} {KINDS[str(series.defect)]}."
    return Finding("defect", "blocks", text, None, rows, summary)


def _known(side: Replies, series: Series) -> float:
    return float(np.mean(~np.isnan(side.values[series])))


def _rows_behind(series: Series, old: Replies, new: Replies) -> list[CaseKey]:
    """Return the rows that a rate counts or, for an amount, that are beyond most of the old."""
    metric, values = metric_named(series.metric, new.run), new.values[series]
    if metric.scale == "amount":
        is_behind = values > np.nanquantile(old.values[series], HEAVY)
    else:
        is_behind = values > 0 if metric.lower_is_better else values < PASS_MARK
    return [(series.scenario, new.entries[at].id) for at in np.flatnonzero(is_behind)]


def _limits_of(
    changes: list[Change], lacking: list[Series], said: list[Finding]
) -> Iterator[Finding]:
    """Yield what only the reference has, and how large a fall the logs rule out."""
    level: Level = "warning" if is_blocked(said) else "unmeasured"  # an outage leaves no reply
    for each in lacking:
        text = f"The reference has {each.metric}, and this log lacks it for most rows."
        yield Finding("comparison", level, f"{text} Name its column, or leave it out.")
    for change in changes:
        if (change.metric, change.status) == ("accuracy", "steady") and change.low is not None:
            fall = f"{max(-change.low, 0):.3f} in the checks of {change.scenario}"
            yield Finding("ruled out", "note", f"A fall of more than {fall} is ruled out.")


def _estimate(metric: Metric, values: Floats) -> Estimate:
    known = values[~np.isnan(values)]
    if share := _QUANTILES.get(metric.name):
        interval = quantile_interval(known, share, len(known))
        return Estimate(quantile(known, share), interval, len(known))
    return mean_of(known, metric.scale)


def _tested(series: Series, values: Floats) -> Floats:
    """Return the values whose mean is tested: ranks for a median, and marks for a tail."""
    if series.metric == "latency_p95":
        edge = np.nanquantile(values, 0.95)
        is_slow = values > edge if np.nanmax(values) > edge else values == edge  # as timeouts tie
        return np.where(np.isnan(values), np.nan, is_slow)
    return ranks(values) if series.metric in _QUANTILES else values


def _change(series: Series, old: Replies, new: Replies, p_worse: float, p_better: float) -> Change:
    gate = new.run.gate
    metric = metric_named(series.metric, new.run)
    before, after = (_estimate(metric, side.values[series]) for side in (old, new))
    delta = after.value - before.value
    worse = delta if metric.lower_is_better else -delta
    allowed = tolerance(gate, series.scenario, metric, before.value)
    if metric.name in _QUANTILES and stated_tolerance(gate, series.scenario, series.metric) is None:
        allowed = before.value * Tested.relative_tolerance
    is_real = worse > EPSILON and p_worse <= gate.alpha
    status: Status = "steady"
    note = None
    if is_real and worse > allowed + EPSILON:
        status = "regressed"
    elif -worse > allowed + EPSILON and p_better <= gate.alpha:
        status = "improved"
    elif metric.scale == "share" and worse > max(gate.margin, allowed) + EPSILON:
        note = "that may be noise, and longer logs would tell"
    low, high = _interval(before, after)
    return Change(
        scenario=series.scenario,
        dimension=metric.dimension,
        metric=metric.name,
        slice={"defect": series.defect} if series.defect else None,
        baseline=before.value,
        value=after.value,
        delta=delta,
        low=low,
        high=high,
        p=p_better if status == "improved" else p_worse,
        status=status,
        n=after.n,
        note=note,
        tolerance=allowed,
        tolerated=status == "steady" and is_real,
    )


def _interval(before: Estimate, after: Estimate) -> tuple[float | None, float | None]:
    """Return the interval of a difference, from those of its two sides (Newcombe 1998)."""
    if not (before.interval and after.interval):
        return None, None
    delta = after.value - before.value
    down = math.hypot(after.value - after.interval[0], before.interval[1] - before.value)
    up = math.hypot(after.interval[1] - after.value, before.value - before.interval[0])
    return delta - down, delta + up


def differences(old: Floats, new: Floats, deals: int, seed: int) -> Floats:
    """Return the new mean less the old, in each column: as observed, and then for each deal.

    Whole rows are dealt, so columns that go together still do. A NaN counts for neither side.
    """
    values = np.concatenate([old, new])
    is_known = ~np.isnan(values)
    centred = np.where(is_known, values - np.nanmean(values, axis=0), 0)
    both = np.hstack([centred, is_known]).astype(np.float32)
    sums = np.concatenate([sides @ both for sides in _sides(len(old), len(new), deals, seed)])
    total, count = np.hsplit(sums.astype(float), 2)
    rest = is_known.sum(axis=0) - count
    found: Floats = total * (1 / np.maximum(count, 1) + 1 / np.maximum(rest, 1))
    # Equal counts must give equal figures, however their sums were rounded.
    unit = np.maximum(found.std(axis=0), 1e-12) / 1000
    return np.asarray(np.round(found / unit) * unit)


def _sides(old: int, new: int, deals: int, seed: int) -> Iterator[NDArray[np.float32]]:
    """Yield rows that mark the new side: first as it is, then at random."""
    observed = np.repeat(np.array([0, 1], np.float32), [old, new])
    yield observed[None]
    random = np.random.default_rng(seed)
    step = max(_AT_ONCE // len(observed), 1)
    for done in range(0, deals, step):
        yield random.permuted(np.tile(observed, (min(step, deals - done), 1)), axis=1)


def ranks(values: Floats) -> Floats:
    """Return the share of the known values that each is above, with ties counted as half."""
    known = np.sort(values[~np.isnan(values)])
    places = np.searchsorted(known, values, "left") + np.searchsorted(known, values, "right")
    return np.where(np.isnan(values), np.nan, places / (2 * max(len(known), 1)))
