"""What sequences of tokens or words have in common."""

from collections.abc import Sequence
from typing import Any


def shared_length(sequences: Sequence[list[Any]]) -> int:
    """How many items they all start with."""
    first, last = min(sequences), max(sequences)
    low, high = 0, min(len(first), len(last))
    while low < high:  # comparing slices is many times quicker than a loop over the items
        middle = (low + high + 1) // 2
        low, high = (middle, high) if first[low:middle] == last[low:middle] else (low, middle - 1)
    return low
