"""Statistics for setting several systems in order."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

Key = TypeVar("Key")


def holm(p_values: Mapping[Key, float], alpha: float) -> set[Key]:
    """Return the keys that are significant by Holm's method.

    The chance that any is so by luck is at most `alpha`.
    """
    found = set()
    for place, key in enumerate(sorted(p_values, key=p_values.__getitem__)):
        if p_values[key] > alpha / (len(p_values) - place):
            break
        found.add(key)
    return found


def mean_win_rates(columns: Sequence[Sequence[float | None]]) -> list[float | None]:
    """Return each system's mean win rate, as HELM defines it.

    That is the share of the others that it beats, averaged over columns. The higher value wins, and
    a tie counts as half.
    """
    if not columns:
        return []
    rates: list[list[float]] = [[] for _ in columns[0]]
    for column in columns:
        known = [value for value in column if value is not None]
        for its_rates, value in zip(rates, column, strict=True):
            if value is not None and len(known) > 1:
                wins = sum(other < value for other in known) + (known.count(value) - 1) / 2
                its_rates.append(wins / (len(known) - 1))
    return [sum(each) / len(each) if each else None for each in rates]


def pareto_front(points: Mapping[Key, tuple[float, float]]) -> list[Key]:
    """Return the keys of the (price, quality) points on the front, the cheapest first.

    A point is on it unless another beats it on one and at least equals it on the other.
    """
    front: list[Key] = []
    for key in sorted(points, key=lambda key: (points[key][0], -points[key][1])):
        if not front or points[key][1] > points[front[-1]][1] or points[key] == points[front[-1]]:
            front.append(key)
    return front
