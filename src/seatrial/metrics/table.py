"""Readings as columns of numbers, with a row for each case and repeat."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from seatrial.metrics import keys
from seatrial.model.run import Conditions, Readings, Record, Run
from seatrial.stats import Flags, Floats, Integers
from seatrial.stats.intervals import by_cluster

# Resampling treats cases in at most this many blocks, so that its cost stops growing with them.
MAX_BLOCKS = 1024


def _places() -> "array[int]":
    return array("i")


class Roster:
    """The cases of a table, and the slices that they fall into."""

    def __init__(self, conditions: Conditions) -> None:
        self.conditions = conditions
        self.ids: list[str] = []
        self._clusters: dict[int, str] = {}  # of the cases that are in one
        self._slices: dict[str, dict[str, array[int]]] = defaultdict(lambda: defaultdict(_places))

    def __len__(self) -> int:
        return len(self.ids)

    def add(self, record: Record) -> int:
        """Add a case, and return its place."""
        place = len(self.ids)
        self.ids.append(record.case)
        if record.cluster:
            self._clusters[place] = record.cluster
        if record.label is not None and "label" not in self.conditions.group_by:
            self._slices["label"][record.label].append(place)
        self._slices["scenario"][record.scenario].append(place)
        for column, label in ({"kind": "normal"} | (record.labels or {})).items():
            self._slices[column][label].append(place)
        for tag in record.tags or ():
            self._slices["tag"][tag].append(place)
        return place

    def slices(self, column: str) -> dict[str, Integers]:
        """Return the places of the cases under each of a column's values."""
        return {
            label: np.array(cases, np.intp) for label, cases in sorted(self._slices[column].items())
        }

    @property
    def columns(self) -> list[str]:
        """All that its cases can be sliced by."""
        return list(
            dict.fromkeys(["kind", "tag", "split", "origin", *self.conditions.group_by, "label"])
        )

    @property
    def tested_columns(self) -> list[str]:
        """Those by which the gate tests accuracy."""
        return list(dict.fromkeys(["kind", *self.conditions.group_by, "tag", "label"]))

    @cached_property
    def units(self) -> Integers:
        """The independent unit that each case is in: its cluster, or else itself.

        They are numbered in a way that does not depend on the order of the rows in a file.
        """
        if not self._clusters:
            return np.argsort(sorted(range(len(self)), key=self.ids.__getitem__))
        names = [self._clusters.get(place, place) for place in range(len(self))]
        order = sorted(range(len(self)), key=lambda at: (self._clusters.get(at, ""), self.ids[at]))
        numbers: dict[object, int] = {}
        for at in order:
            numbers.setdefault(names[at], len(numbers))
        return np.array([numbers[name] for name in names])

    def blocks(self) -> Integers:
        """Return the block that each case is resampled in. A cluster is never split."""
        return self.units % MAX_BLOCKS

    def count_units(self, cases: Flags) -> int:
        """Return how many independent units these cases are in."""
        return len(set(self.units[cases].tolist())) if self._clusters else int(cases.sum())

    def independent(self, values: Floats, cases: Integers | None = None) -> Floats:
        """Return the known values of these cases, or of all, with each cluster as one value."""
        values = values if cases is None else values[cases]
        known = ~np.isnan(values)
        if not (self._clusters and known.any()):
            return values[known]
        units = self.units if cases is None else self.units[cases]
        return by_cluster(values[known], units[known])


class Table:
    """A sparse column for each key of the readings."""

    def __init__(self, roster: Roster, repeats: int) -> None:
        self.roster = roster
        self.repeats = repeats
        self._columns: dict[str, tuple[array[int], array[Any]]] = defaultdict(
            lambda: (_places(), array("B"))  # most readings are small counts
        )

    def add(self, case: int, repeats: Iterable[Readings]) -> None:
        for row, readings in enumerate(repeats, case * self.repeats):
            for key, value in readings.items():
                rows, values = self._columns[key]
                rows.append(row)
                try:
                    values.append(value)
                except (TypeError, OverflowError):
                    self._columns[key] = rows, array("d", [*values, value])

    def __contains__(self, key: str) -> bool:
        return key in self._columns

    def discard(self, is_unwanted: Callable[[str], bool]) -> None:
        for key in list(filter(is_unwanted, self._columns)):
            del self._columns[key]

    @property
    def replied(self) -> Flags:
        return ~np.isnan(self.column(keys.REPLIED))

    def family(self, prefix: str) -> list[str]:
        """Return the names of the readings `prefix:name`."""
        keys = (key for key in self._columns if key.startswith(f"{prefix}:"))
        return sorted(key.partition(":")[2] for key in keys)

    def entries(self, key: str) -> tuple[Integers, Floats]:
        rows, values = self._columns[key] if key in self else ((), ())
        return np.array(rows, np.intp), np.array(values, float)

    def column(self, key: str) -> Floats:
        """Return cases by repeats, with NaN where there is no such reading."""
        column = np.empty(len(self.roster.ids) * self.repeats)
        column.fill(np.nan)
        if key in self._columns:
            rows, values = self._columns[key]
            column[np.frombuffer(rows, np.intc)] = np.frombuffer(values, values.typecode)
        return column.reshape(-1, self.repeats)


def tables_of(run: Run, records: Iterable[Record]) -> dict[str, Table]:
    """Return a table for each of a run's scenarios that has a case."""
    tables = {name: Table(Roster(each), each.repeats) for name, each in run.scenarios.items()}
    for record in records:
        if table := tables.get(record.scenario):
            table.add(table.roster.add(record), record.readings or ())
    return {name: table for name, table in tables.items() if len(table.roster)}


def case_means(column: Floats) -> Floats:
    """Return the mean over each case's repeats, or NaN if it has none."""
    if column.shape[1] == 1:
        return column[:, 0].astype(float)
    return ratio(np.nansum(column, axis=1), (~np.isnan(column)).sum(axis=1))


def ratio(total: Floats, count: Floats) -> Floats:
    """Divide, giving NaN where there is nothing to divide by."""
    quotient: Floats = total / np.where(count > 1e-6, count, np.nan)
    return quotient


def mean_of(sums: Floats) -> Floats:
    """Return the means that sums and counts come to."""
    return ratio(sums[..., 0], sums[..., 1])


def _where(measured: Flags, values: Any) -> Any:
    """Return a constant as it is, and of an array the values that were measured."""
    if isinstance(values, int | float):
        return values
    is_alike = values.shape == measured.shape
    return (values if is_alike else np.broadcast_to(values, measured.shape))[measured]


class Vectors(NamedTuple):
    """A sparse vector for each case and repeat, and how their sum becomes a metric's value."""

    measured: Flags  # cases x repeats
    rows: Integers
    columns: Integers
    values: Floats
    width: int
    value: Callable[[Floats], Floats]

    @classmethod
    def of(
        cls,
        measured: Flags,
        entries: Iterable[tuple[Any, Any]],
        width: int,
        value_of: Callable[[Floats], Floats],
    ) -> "Vectors":
        """Make them from (column, value) pairs of constants, or of arrays like `measured`."""
        own = np.flatnonzero(measured)
        pairs = list(entries)
        rows = np.empty((len(pairs), len(own)), np.intp)
        rows[:] = own
        columns, values = np.empty_like(rows), np.empty(rows.shape)
        for at, (column, value) in enumerate(pairs if len(own) else ()):
            columns[at] = _where(measured, column)
            values[at] = _where(measured, value)
        return cls(measured, rows.ravel(), columns.ravel(), values.ravel(), width, value_of)

    @classmethod
    def of_means(cls, values: Floats) -> "Vectors":
        """Make those whose sum gives the mean of these values, which are NaN where unknown."""
        return cls.of(~np.isnan(values), [(0, values), (1, 1.0)], 2, mean_of)

    @property
    def cases(self) -> Flags:
        return np.asarray(self.measured.any(axis=1))

    def means(self, blocks: Integers, cases: Flags) -> Floats:
        """Return, for each block, the sum of the mean vectors of those of its cases."""
        case = self.rows // self.measured.shape[1]
        shares = cases / np.maximum(self.measured.sum(axis=1), 1)
        size = (int(blocks.max()) + 1) * self.width
        sums = np.bincount(
            blocks[case] * self.width + self.columns, self.values * shares[case], size
        )
        return sums.reshape(-1, self.width).astype(float)

    def among(self, repeats: Flags) -> "Vectors":
        """Return the vectors of just these repeats."""
        kept = repeats.flat[self.rows]
        entries = self.rows[kept], self.columns[kept], self.values[kept]
        return Vectors(repeats, *entries, self.width, self.value)
