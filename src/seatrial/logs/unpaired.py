"""Compares two samples of production replies, whose inputs differ."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seatrial.masking import mask
from seatrial.metrics import metric_named
from seatrial.metrics.base import Estimate, Metric, Tested, mean_of
from seatrial.model.run import Measurement, Run
from seatrial.model.verdict import SHIFT, Change, Finding, Level, Status, Verdict, worst_first
from seatrial.stats import Floats
from seatrial.stats.intervals import quantile, quantile_interval
from seatrial.stats.permutation import step_down
from seatrial.text.normal import UNSPACED
from seatrial.util.wording import listing
from seatrial.verdict.changes import EPSILON, stated_tolerance, tolerance
from seatrial.verdict.evidence import about_change, is_blocked

SHARE = 0.8  # of alpha, which leaves room for the luck of the deal
MOST_WORDS = 200
_AT_ONCE = 2_000_000  # rows times deals
_QUANTILES = {"latency_p50": 0.5, "latency_p95": 0.95}
_WORD = re.compile(r"[^\W\d_]+")


class Series(NamedTuple):
    """Names what is measured of each reply."""

    scenario: str
    metric: str


class Replies(NamedTuple):
    """One sample: its run, its inputs, and a value for each reply, or NaN, in each series."""

    run: Run
    inputs: list[str]
    values: dict[Series, Floats]


def compare_samples(old: Replies, new: Replies) -> Verdict:
    """Test every series that both samples have, and their inputs, with one correction for all."""
    run = new.run
    shared = [each for each in new.values if each in old.values]
    words, pooled = _features([*old.inputs, *new.inputs])
    columns = [
        _tested(each, np.concatenate([old.values[each], new.values[each]])) for each in shared
    ]
    matrix = np.column_stack([*columns, pooled])
    deals = max(4000, math.ceil(200 / run.gate.alpha))
    found = differences(matrix[: len(old.inputs)], matrix[len(old.inputs) :], deals, run.seed)
    signs = [1 if metric_named(each.metric, run).lower_is_better else -1 for each in shared]
    worse = found[:, : len(shared)] * signs
    scores = found[:, len(shared) :] / np.maximum(found[:, len(shared) :].std(axis=0), EPSILON)
    shift = np.sqrt(np.square(scores).sum(axis=1))
    *p_worse, p_shift = np.minimum(step_down(np.column_stack([worse, shift])) / SHARE, 1).tolist()
    p_better = np.minimum(step_down(-worse) / SHARE, 1).tolist()
    changes = [
        _change(series, old, new, down, up)
        for series, down, up in zip(shared, p_worse, p_better, strict=True)
    ]
    changes.append(_shift(old, new, pooled, p_shift, list(_moved(words, scores[0]))))
    findings = worst_first(_findings(changes, [each for each in old.values if each not in shared]))
    return Verdict(findings=findings, is_on_logs=True, run=run, baseline=old.run, changes=changes)


def _findings(changes: list[Change], lacking: list[Series]) -> list[Finding]:
    """Return what there is to say of the changes, the last of which is that of the inputs."""
    levels: dict[str, Level] = {"regressed": "blocks", "inconclusive": "doubt"}
    said = [about_change(c, levels.get(c.status, "note")) for c in changes if c.is_worse or c.note]
    level: Level = "warning" if is_blocked(said) else "unmeasured"  # an outage leaves no reply
    for each in lacking:
        text = f"The reference has {each.metric}, and this log lacks it."
        said.append(Finding("comparison", level, f"{text} Name its column, or leave it out."))
    if changes[-1].status == "inconclusive":
        text = "The inputs have shifted, which can move any figure by itself."
        said.append(Finding("inputs", "warning", text))
    for change in changes:
        if (change.metric, change.status) == ("accuracy", "steady") and change.low is not None:
            fall = (
                f"A fall of more than {max(-change.low, 0):.3f} in the checks of {change.scenario}"
            )
            said.append(Finding("ruled out", "note", f"{fall} is ruled out."))
    return said


def measurement_of(series: Series, values: Floats, run: Run) -> Measurement:
    """Return a series as one of a run's metrics."""
    metric = metric_named(series.metric, run)
    value, interval, n, se, _ = _estimate(metric, values)
    low, high = map(float, interval) if interval else (None, None)
    return Measurement(
        series.scenario, metric.dimension, metric.name, None, value, low, high, n, se
    )


def _estimate(metric: Metric, values: Floats) -> Estimate:
    known = values[~np.isnan(values)]
    if share := _QUANTILES.get(metric.name):
        interval = quantile_interval(known, share, len(known))
        return Estimate(quantile(known, share), interval, len(known))
    return mean_of(known, metric.scale)


def _tested(series: Series, values: Floats) -> Floats:
    """Return the values whose mean is tested: ranks for a median, and marks for a tail."""
    if series.metric == "latency_p95":
        return np.where(np.isnan(values), np.nan, ranks(values) > 0.95)
    return ranks(values) if series.metric in _QUANTILES else values


def _change(series: Series, old: Replies, new: Replies, p_worse: float, p_better: float) -> Change:
    gate = new.run.gate
    metric = metric_named(series.metric, new.run)
    before, after = (_estimate(metric, side.values[series]) for side in (old, new))
    delta = after.value - before.value
    worse = delta if metric.lower_is_better else -delta
    allowed = tolerance(gate, series.scenario, metric, before.value)
    if metric.name in _QUANTILES and stated_tolerance(gate, *series) is None:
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
        slice=None,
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


def _features(inputs: list[str]) -> tuple[list[str], Floats]:
    """Return the commonest words, and for each input whether it has them, then its length."""
    texts = (UNSPACED.sub(r" \1 ", mask(text[:2000])).casefold() for text in inputs)
    own = [dict.fromkeys(_WORD.findall(text)) for text in texts]
    counts = Counter(word for each in own for word in each)
    words = [word for word, count in counts.most_common(MOST_WORDS) if 5 <= count < len(inputs)]
    has = np.array([[word in each for word in words] for each in own], float)
    return words, np.column_stack([has, ranks(np.array(list(map(len, inputs)), float))])


def _moved(words: list[str], scores: Floats) -> Iterator[str]:
    """Yield what stands out in the new inputs."""
    *of_words, of_length = scores.tolist()
    if abs(of_length) > 3:
        yield f"are {'longer' if of_length > 0 else 'shorter'}"
    for sign, how in ((1, "more"), (-1, "less")):
        ranked = sorted(zip(of_words, words, strict=True), key=lambda each: -sign * each[0])
        if telling := [f"`{word}`" for score, word in ranked[:4] if sign * score > 3]:
            yield f"have {listing(telling)} {how} often"


def _shift(old: Replies, new: Replies, pooled: Floats, p: float, moved: list[str]) -> Change:
    """Return the shift in the inputs, as the share of their common words that has moved."""
    sides = (each[:, :-1].sum(axis=0) for each in np.split(pooled, [len(old.inputs)]))
    before, after = (each / max(each.sum(), 1) for each in sides)
    distance = float(np.abs(after - before).sum() / 2)
    has_shifted = p <= new.run.gate.alpha
    return Change(
        scenario=next(iter(new.run.scenarios)),
        dimension="robustness",
        metric=SHIFT,
        slice=None,
        baseline=0.0,
        value=distance,
        delta=distance,
        low=None,
        high=None,
        p=p,
        status="inconclusive" if has_shifted else "steady",
        n=len(new.inputs),
        note=f"the inputs now {'; '.join(moved) or 'differ'}" if has_shifted else None,
    )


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
