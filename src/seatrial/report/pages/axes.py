"""The axes of charts, which map values to places."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from seatrial.metrics import unit_of
from seatrial.metrics.figures import figure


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
