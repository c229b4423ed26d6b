"""The metrics that an application reports about itself."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from seatrial.metrics import keys
from seatrial.metrics.base import Metric, ReportedMean, reading
from seatrial.metrics.efficiency import percentiles
from seatrial.metrics.table import Table
from seatrial.model.measures import Unit

MOST_RETURNED = 100

_TIME = re.compile(
    r"(?i)(?:^|[_. -])(?:(?P<seconds>s|secs?|seconds)|(?P<ms>ms|millis|milliseconds)"
    r"|time|latency|duration|elapsed)(?:_p50|_p95)?$"
)


def key_of(name: str) -> str:
    """Return the key of a returned metric's reading. Its name tells whether it is a time."""
    return f"{keys.TIMED if _TIME.search(name) else keys.RETURNED}:{name}"


def unit_in(name: str) -> Unit:
    """Return the unit that a metric's name states."""
    stated = (match := _TIME.search(name)) and match.lastgroup
    return "number" if not stated else "seconds" if stated == "seconds" else "count"


def returned_in(table: Table) -> list[str]:
    """Return the names of the metrics that came with a table's replies."""
    return sorted({*table.family(keys.RETURNED), *table.family(keys.TIMED)})[:MOST_RETURNED]


def metrics_of(
    names: Iterable[str], declared: Collection[str], taken: Collection[str]
) -> Iterator[Metric]:
    """Yield the mean of each that is not `declared`, and the percentiles of each time.

    One whose name is `taken` by another metric is called returned_NAME.
    """
    for name in names:
        key = key_of(name)
        is_a_time = key.startswith(keys.TIMED)
        own = list(percentiles(name, key, unit_in(name))) if is_a_time else []
        if name not in declared:
            mean = ReportedMean(
                name=name,
                dimension="efficiency",
                scale="amount",
                unit=unit_in(name),
                lower_is_better=is_a_time,
                values=reading(key),
            )
            own.insert(0, mean)
        for each in own:
            yield replace(each, name=f"returned_{each.name}") if each.name in taken else each
