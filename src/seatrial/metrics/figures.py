"""Writes a metric's name and its values for a reader."""

import math
from decimal import Decimal
from typing import TypeVar

from msgspec.structs import replace

from seatrial.metrics import unit_of
from seatrial.model.run import Measurement
from seatrial.model.verdict import Change, Difference

Sliced = TypeVar("Sliced", Change, Difference, Measurement)

_SYMBOLS = {"parameters": "", "bytes": "B", "joules": "J"}


def figure(metric: str, value: float | None, sign: str = "") -> str:
    """Write a value in its metric's unit. With the `sign` "+", write it as a change."""
    if value is None:
        return "none"
    unit = unit_of(metric)
    if unit == "seconds":
        digits = 3 if 0 < abs(value) < 1e-4 else int(abs(value) < 0.1)
        short = f"{value * 1000:{sign}.{digits}f}ms"
        return f"{value:{sign}.2f}s" if abs(value) >= 1 else short
    if unit == "dollars":
        return f"{value:{sign}.2g}" if sign else f"${Decimal(f'{value:.2g}'):f}"
    if unit in _SYMBOLS:
        steps = min(int(math.log10(max(abs(value) * 1.0005, 1)) // 3), 3)
        prefix = ("", "k", "M", "B" if unit == "parameters" else "G")[steps]
        return f"{value / 1000**steps:{sign}.3g}{prefix}{_SYMBOLS[unit]}"
    digits = int(abs(value) < 100) if unit == "count" else 3
    return f"{round(value, digits) + 0.0:{sign}.{digits}f}"


def span(metric: str, low: float | None, high: float | None, sign: str = "") -> str:
    if low is None or high is None:
        return ""
    return f"{figure(metric, low, sign)} to {figure(metric, high, sign)}"


def label(metric: str, scenario: str | None, part: dict[str, str] | None) -> str:
    details = [*filter(None, [scenario]), *(f"{k}={v}" for k, v in (part or {}).items())]
    return f"{metric} ({', '.join(details)})" if details else metric


def went(change: Change | Difference) -> str:
    was, now = (figure(change.metric, value) for value in (change.baseline, change.value))
    return f"{label(change.metric, change.scenario, change.slice)} went from {was} to {now}"


def explained(change: Change) -> str:
    """Say how a metric moved, with any note on it."""
    return f"{went(change)}: {change.note}." if change.note else f"{went(change)}."


def without_label(row: Sliced) -> Sliced:
    """Return a figure whose slice names no label, since a label is the text of a choice."""
    if not row.slice or "label" not in row.slice:
        return row
    return replace(row, slice=row.slice | {"label": "left out"})
