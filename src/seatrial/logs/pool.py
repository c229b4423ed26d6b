"""Keeps a bounded, random part of the distinct items in a stream, with how often each came."""

import heapq
from collections import Counter
from hashlib import blake2b
from typing import Generic, TypeVar

Item = TypeVar("Item")


def key_of(text: str, seed: int) -> int:
    """Return a random number that is the same for texts that differ only in case or spacing."""
    words = " ".join([str(seed), *text.casefold().split()])
    return int.from_bytes(blake2b(words.encode(errors="replace"), digest_size=8).digest())


class Pool(Generic[Item]):
    """The items with the lowest keys. One that is kept to the end was counted from its first."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._highest: list[int] = []  # a heap, negated
        self.items: dict[int, Item] = {}
        self.counts = Counter[int]()

    def add(self, key: int, item: Item) -> None:
        if key not in self.items:
            if len(self.items) < self._size:
                heapq.heappush(self._highest, -key)
            elif key < -self._highest[0]:
                dropped = -heapq.heapreplace(self._highest, -key)
                del self.items[dropped], self.counts[dropped]
            else:
                return
            self.items[key] = item
        self.counts[key] += 1

    @property
    def share(self) -> float:
        """About what share of the distinct items it holds."""
        return -self._highest[0] / 2**64 if len(self.items) == self._size else 1.0
