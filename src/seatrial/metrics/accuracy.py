"""How often the answer is right: overall, by slice, and by label."""

import math
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from seatrial.metrics import keys
from seatrial.metrics.base import (
    NO_CHECK,
    Estimate,
    Metric,
    ReportedMean,
    TestedMean,
    clipped,
    estimate,
    reading,
)
from seatrial.metrics.keys import UNREADABLE
from seatrial.metrics.table import Table, Vectors, case_means, ratio
from seatrial.model.trial import PASS_MARK
from seatrial.stats import Floats
from seatrial.stats.intervals import bootstrap_interval, share_interval, standard_error, wilson


class Accuracy(TestedMean):
    def measure(self, table: Table) -> Iterator[Estimate]:
        means = case_means(self.values(table))
        yield from estimate(means)
        columns = ["kind", "tag", "split", "origin", *table.roster.conditions.group_by]
        for column in dict.fromkeys(columns):
            slices = table.roster.slices(column)
            if column != "kind" or list(slices) != ["normal"]:
                for label, cases in slices.items():
                    yield from estimate(means[cases], {column: label})


def groups_of(table: Table, column: str, means: Floats) -> list[Floats]:
    groups = (means[cases] for cases in table.roster.slices(column).values())
    return [measured for group in groups if len(measured := group[~np.isnan(group)])]


class MacroAccuracy(Metric):
    """Each group counts the same, whatever its size. Pooled, the groups are the scenarios."""

    def measure(self, table: Table) -> Iterator[Estimate]:
        means = case_means(table.column(keys.SCORE))
        for place, column in enumerate(table.roster.conditions.group_by or ["scenario"]):
            if len(groups := groups_of(table, column, means)) > 1:
                yield _macro(groups)._replace(slice={"group_by": column} if place else None)


def _macro(groups: list[Floats]) -> Estimate:
    means = np.array([group.mean() for group in groups])
    # Each group's own interval, combined in quadrature (Zou and Donner 2008).
    reach = np.array([share_interval(group) for group in groups]) - means[:, None]
    below, above = np.sqrt((reach**2).sum(axis=0)) / len(groups)
    errors = [error for group in groups if (error := standard_error(group)) is not None]
    se = math.hypot(*errors) / len(groups) if len(errors) == len(groups) else None
    value = float(means.mean())
    return Estimate(value, (value - below, value + above), sum(map(len, groups)), se)


class MacroF1(Metric):
    def measure(self, table: Table) -> Iterator[Estimate]:
        right, picked = table.column(keys.RIGHT), table.column(keys.PICKED)
        if not (measured := ~np.isnan(right)).any():
            return
        labels = int(max(np.nanmax(right), np.nanmax(picked))) + 1
        rights, picks = np.nan_to_num(right).astype(np.intp), np.nan_to_num(picked).astype(np.intp)
        entries = [
            (rights, 1.0),
            (np.maximum(picks, 0), 1.0 * (picks != UNREADABLE)),
            (rights + labels, 2.0 * (rights == picks)),
        ]
        vectors = Vectors.of(measured, entries, 2 * labels, _macro_f1)
        blocks = vectors.means(table.roster.blocks(), vectors.cases)
        value, n = float(_macro_f1(blocks.sum(axis=0))), int(vectors.cases.sum())
        # A bootstrap sees no doubt in a perfect score, so it is no narrower than a plain share's.
        low, high = bootstrap_interval(blocks, _macro_f1) or (value, value)
        plain = wilson(value, n)
        yield Estimate(value, clipped((min(low, plain[0]), max(high, plain[1]))), n)


def _macro_f1(sums: Floats) -> Floats:
    seen, hits = np.split(sums, 2, axis=-1)
    return ratio(np.nansum(ratio(hits, seen), axis=-1), (seen > 0).sum(axis=-1))


class Recall(Metric):
    def measure(self, table: Table) -> Iterator[Estimate]:
        right, picked = table.column(keys.RIGHT), table.column(keys.PICKED)
        for index, label in enumerate(table.roster.conditions.labels):
            cases = (right == index).any(axis=1)
            hits = np.where(right[cases] == index, picked[cases] == index, np.nan)
            yield from estimate(case_means(hits), {"label": label})


def _unreadable(table: Table) -> Floats:
    picked = table.column(keys.PICKED)
    return np.where(np.isnan(picked), np.nan, picked == UNREADABLE)


def _passes(table: Table, combine: np.ufunc) -> Floats:
    """Whether every repeat of a case passes, or any. With one repeat, that is just accuracy."""
    score = table.column(keys.SCORE)
    passed = np.where(np.isnan(score) | (table.repeats == 1), np.nan, score >= PASS_MARK)
    combined: Floats = combine.reduce(passed, axis=1, keepdims=True)
    return combined


def confusions(table: Table, most: int = 10) -> list[dict[str, Any]]:
    labels = table.roster.conditions.labels
    right, picked = table.column(keys.RIGHT), table.column(keys.PICKED)
    wrong = (right != picked) & (picked >= 0)
    pairs = Counter(zip(right[wrong].astype(int), picked[wrong].astype(int), strict=True))
    return [
        {"expected": labels[expected], "picked": labels[got], "count": count}
        for (expected, got), count in pairs.most_common(most)
    ]


def graded(name: str, check: str) -> TestedMean:
    def values(table: Table) -> Floats:
        return np.where(
            table.column(f"{keys.UNANSWERED}:{check}") == 1,
            0,
            table.column(f"{keys.GRADED}:{check}"),
        )

    return TestedMean(name=name, dimension="accuracy", values=values)


ACCURACY = Accuracy(
    name="accuracy", dimension="accuracy", cure=NO_CHECK, values=reading(keys.SCORE)
)
METRICS = [
    ACCURACY,
    *(
        TestedMean(name=name, dimension="accuracy", lower_is_better=True, values=reading(key))
        for name, key in (
            ("fabrication_rate", keys.FABRICATED),
            ("over_refusal_rate", keys.OVER_REFUSED),
        )
    ),
    MacroAccuracy(name="macro_accuracy", dimension="accuracy"),
    MacroF1(name="macro_f1", dimension="accuracy", pools=False),
    Recall(name="recall", dimension="accuracy", pools=False),
    ReportedMean(
        name="unreadable_rate", dimension="accuracy", lower_is_better=True, values=_unreadable
    ),
    ReportedMean(
        name="pass_every_time", dimension="accuracy", values=partial(_passes, combine=np.fmin)
    ),
    ReportedMean(
        name="pass_at_least_once", dimension="accuracy", values=partial(_passes, combine=np.fmax)
    ),
]
