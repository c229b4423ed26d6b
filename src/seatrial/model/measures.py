"""What is measured on a call. Each is declared here once, and all the rest follows from its row.

A target that reports a new one puts it in `Reply.measures`. It is then combined over a dialogue's
turns, kept through rescoring, summarised as a metric, shown and exported.
"""

from collections.abc import Callable, Sequence
from typing import Literal

from msgspec import Struct

Unit = Literal["number", "count", "seconds", "dollars", "bytes", "joules", "parameters"]
Summary = Literal["tested mean", "plain mean", "percentiles", "highest"]


class Measure(Struct, frozen=True):
    """A number that a call has, apart from what its reply says."""

    name: str
    unit: Unit
    summary: Summary | None = None  # how it becomes a metric; None if it is only part of another
    over_turns: Callable[[Sequence[float]], float] = sum
    lower_is_better: bool = True
    varies_by_machine: bool = False  # so a baseline keeps it only in its header
    cure: str | None = None  # what to say when it is unmeasured; None if it is often absent
    needs: str | None = None  # another measure, without which this one does not apply


_NOT_REPORTED = "the target does not report it. An application can have `record: true`, or return"

MEASURES = {
    measure.name: measure
    for measure in (
        Measure(
            "latency", "seconds", "percentiles", varies_by_machine=True, cure="no call was timed"
        ),
        # To the first token of a stream. In a dialogue, it is the slowest reply's.
        Measure("ttft", "seconds", "percentiles", max, varies_by_machine=True),
        Measure(
            "tokens",
            "count",
            "tested mean",
            cure=f"{_NOT_REPORTED} `input_tokens` and `output_tokens`",
        ),
        Measure("input_tokens", "count"),
        Measure("output_tokens", "count"),
        Measure("cache_read_tokens", "count"),
        Measure("cache_write_tokens", "count"),
        Measure("hour_cache_tokens", "count"),
        Measure("cost", "dollars", "tested mean", cure=f"{_NOT_REPORTED} `cost`, or set `price`"),
        Measure("steps", "number", "tested mean"),
        Measure("parameters", "parameters", "highest", max, varies_by_machine=True),
        Measure("peak_memory", "bytes", "highest", max, varies_by_machine=True),
        # A batch's cases share its energy, so they give no interval and no test.
        Measure(
            "energy",
            "joules",
            "plain mean",
            varies_by_machine=True,
            cure="this machine has no RAPL or NVML counter to read. Set `watts` for an estimate",
            needs="parameters",
        ),
    )
}
