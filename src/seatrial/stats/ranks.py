"""Setting several systems in order."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

Key = TypeVar("Key")


def holm(p_values: Mapping[Key, float], alpha: float) -> set[Key]:
    """Those that are significant, with a chance of at most `alpha` that any is so by luck."""
    found = set()
    for place, key in enumerate(sorted(p_values, key=p_values.__getitem__)):
        if p_values[key] > alpha / (len(p_values) - place):
            break
        found.add(key)
    return found


def mean_win_rates(columns: Sequence[Sequence[float | None]]) -> list[float | None]:
    """HELM's: the share of the others that each beats, averaged over columns. Higher wins."""
    rates: list[list[float]] = [[] for _ in columns[0]] if columns else []
    for column in columns:
        known = [value for value in column if value is not None]
        for its_rates, value in zip(rates, column, strict=True):
            if value is not None and len(known) > 1:
                wins = sum(other < value for other in known) + (known.count(value) - 1) / 2
                its_rates.append(wins / (len(known) - 1))
    return [sum(each) / len(each) if each else None for each in rates]


def pareto_front(points: Mapping[Key, tuple[float, float]]) -> list[Key]:
    """Of (price, quality): those that no other beats on one and equals on the other."""
    front: list[Key] = []
    for key in sorted(points, key=lambda key: (points[key][0], -points[key][1])):
        if not front or points[key][1] > points[front[-1]][1] or points[key] == points[front[-1]]:
            front.append(key)
    return front
