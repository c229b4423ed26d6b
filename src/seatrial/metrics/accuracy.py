"""How often the answer is right: overall, by slice, and by label."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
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
    by_slice,
    clipped,
    estimate,
    reading,
)
from seatrial.metrics.keys import UNREADABLE
from seatrial.metrics.table import Table, Vectors, case_means, ratio
from seatrial.model.trial import ALL_FIELDS, PASS_MARK
from seatrial.stats import Floats
from seatrial.stats.intervals import bootstrap_interval, share_interval, standard_error, wilson

MOST_FIELDS = 200


class Accuracy(TestedMean):
    """The mean score, overall and in every slice."""

    def measure(self, table: Table) -> Iterator[Estimate]:
        means = case_means(self.values(table))
        yield from estimate(table, means)
        for column in table.roster.columns:
            if column != "kind" or list(table.roster.slices(column)) != ["normal"]:
                yield from by_slice(table, means, column)


class FieldAccuracy(TestedMean):
    """The share of an object's fields that are right, and how often each one is."""

    def measure(self, table: Table) -> Iterator[Estimate]:
        yield from super().measure(table)
        for slice, one in self.by_field(table):
            yield from estimate(table, case_means(one.values(table)), slice=slice)

    def by_field(self, table: Table) -> Iterator[tuple[dict[str, str], TestedMean]]:
        """Yield each field's slice, with this metric as it is for that field alone."""
        for path in [each for each in table.family(keys.FIELD) if each != ALL_FIELDS][:MOST_FIELDS]:
            yield {"field": path}, replace(self, values=reading(f"{keys.FIELD}:{path}"))


def groups_of(table: Table, column: str, means: Floats) -> tuple[list[Floats], int]:
    """Return the independent values of each group in a column, and how many cases they cover."""
    slices = table.roster.slices(column).values()
    groups = (table.roster.independent(means, cases) for cases in slices)
    count = sum(int((~np.isnan(means[cases])).sum()) for cases in slices)
    return [group for group in groups if len(group)], count


class MacroAccuracy(Metric):
    """The mean over groups, whatever their size. Pooled, the groups are the scenarios."""

    def measure(self, table: Table) -> Iterator[Estimate]:
        means = case_means(table.column(keys.SCORE))
        for place, column in enumerate(table.roster.conditions.group_by or ["scenario"]):
            groups, count = groups_of(table, column, means)
            if len(groups) > 1:
                yield _macro(groups)._replace(
                    n=count, slice={"group_by": column} if place else None
                )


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
    """F1, averaged over the labels."""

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
        plain = wilson(value, table.roster.count_units(vectors.cases))
        yield Estimate(value, clipped((min(low, plain[0]), max(high, plain[1]))), n)


def _macro_f1(sums: Floats) -> Floats:
    seen, hits = np.split(sums, 2, axis=-1)
    return ratio(np.nansum(ratio(hits, seen), axis=-1), (seen > 0).sum(axis=-1))


class Recall(Metric):
    """The share of each label's cases that picked it."""

    def measure(self, table: Table) -> Iterator[Estimate]:
        right, picked = table.column(keys.RIGHT), table.column(keys.PICKED)
        means = np.zeros(len(right))
        for index, label in enumerate(table.roster.conditions.labels):
            cases = np.flatnonzero((right == index).any(axis=1))
            hits = np.where(right[cases] == index, picked[cases] == index, np.nan)
            means[cases] = case_means(hits)
            yield from estimate(table, means, cases=cases, slice={"label": label})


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
    """Return the commonest pairs of a right label and a wrong pick."""
    labels = table.roster.conditions.labels
    right, picked = table.column(keys.RIGHT), table.column(keys.PICKED)
    wrong = (right != picked) & (picked >= 0) & bool(labels)  # a baseline keeps no names
    pairs = Counter(zip(right[wrong].astype(int), picked[wrong].astype(int), strict=True))
    return [
        {"expected": labels[expected], "picked": labels[got], "count": count}
        for (expected, got), count in pairs.most_common(most)
    ]


def graded(name: str, check: str) -> TestedMean:
    """Return the metric of a graded check, to which no answer counts as zero."""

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
FIELD_ACCURACY = FieldAccuracy(
    name="field_accuracy", dimension="accuracy", values=reading(f"{keys.FIELD}:{ALL_FIELDS}")
)
METRICS = [
    ACCURACY,
    FIELD_ACCURACY,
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
        name="unreadable_rate",
        is_quiet=True,
        dimension="accuracy",
        lower_is_better=True,
        values=_unreadable,
    ),
    ReportedMean(
        name="pass_every_time", dimension="accuracy", values=partial(_passes, combine=np.fmin)
    ),
    ReportedMean(
        name="pass_at_least_once", dimension="accuracy", values=partial(_passes, combine=np.fmax)
    ),
]
