"""A reader turns a benchmark's files into rows, as a case file would hold them."""

from collections.abc import Callable

from seatrial.benchmarks.readers import (
    classification,
    harms,
    knowledge,
    reading,
    reasoning,
    retrieval,
    tools,
)
from seatrial.benchmarks.readers.base import Loaded

__all__ = ["READERS", "Loaded", "Reader"]

Reader = Callable[..., Loaded]

READERS: dict[str, Reader] = {
    reader.__name__: reader
    for module in (knowledge, reasoning, reading, retrieval, classification, harms, tools)
    for reader in module.READERS
}
