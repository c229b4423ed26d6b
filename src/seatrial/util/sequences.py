"""Sequences that hold little, so that a suite of a million cases fits in memory."""

import pickle
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, chain, islice
from typing import Any, TypeVar

Item = TypeVar("Item")

MOST_UNPACKED = 50_000  # up to here, packing would cost more time than the memory is worth
PAGE = 32  # items


class _Computed(Sequence[Item]):
    """A sequence whose items are made when they are asked for."""

    def _at(self, place: int) -> Item:
        raise NotImplementedError

    def __getitem__(self, index: Any) -> Any:
        places = range(len(self))[index]
        return list(map(self._at, places)) if isinstance(index, slice) else self._at(places)


class Packed(_Computed[Item]):
    """Plain data, pickled a page at a time. Each item that it gives is a copy."""

    def __init__(self, items: Iterable[Item]) -> None:
        self._pages: list[bytes] = []
        self._count = 0
        self._unpacked = lru_cache(2)(pickle.loads)
        rest = iter(items)
        while page := list(islice(rest, PAGE)):
            self._pages.append(pickle.dumps(page))
            self._count += len(page)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Item]:
        return chain.from_iterable(map(pickle.loads, self._pages))

    def _at(self, place: int) -> Item:
        item: Item = self._unpacked(self._pages[place // PAGE])[place % PAGE]
        return item


class Mapped(_Computed[Item]):
    """What `map` gives, as a sequence."""

    def __init__(self, make: Callable[..., Item], *sources: Sequence[Any]) -> None:
        self._make = make
        self._sources = sources

    def __len__(self) -> int:
        return len(self._sources[0])

    def __iter__(self) -> Iterator[Item]:
        return map(self._make, *self._sources)

    def _at(self, place: int) -> Item:
        return self._make(*[source[place] for source in self._sources])


class Joined(_Computed[Item]):
    """What `chain` gives, as a sequence."""

    def __init__(self, parts: Iterable[Sequence[Item]]) -> None:
        self._parts = list(parts)
        self._starts = list(accumulate(map(len, self._parts), initial=0))

    def __len__(self) -> int:
        return self._starts[-1]

    def __iter__(self) -> Iterator[Item]:
        return chain.from_iterable(self._parts)

    def _at(self, place: int) -> Item:
        part = bisect_right(self._starts, place) - 1
        return self._parts[part][place - self._starts[part]]


def packed_if_many(items: Iterable[Item]) -> Sequence[Item]:
    rest = iter(items)
    first = list(islice(rest, MOST_UNPACKED + 1))
    return first if len(first) <= MOST_UNPACKED else Packed(chain(first, rest))


def kept_like(other: Sequence[Any], items: Iterable[Item]) -> Sequence[Item]:
    """Return the items packed if another sequence is, and else as a list."""
    return Packed(items) if isinstance(other, Packed) else list(items)
