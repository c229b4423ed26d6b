"""A mapping from cases that is small enough for a million of them."""

from collections.abc import Iterator, MutableMapping
from typing import TypeVar

from seatrial.model.run import CaseKey

Value = TypeVar("Value")


class ByCase(MutableMapping[CaseKey, Value]):
    """Keeps a dict of ids for each scenario, which spares a pair for each key."""

    def __init__(self) -> None:
        self._scenarios: dict[str, dict[str, Value]] = {}

    def __getitem__(self, key: CaseKey) -> Value:
        return self._scenarios[key[0]][key[1]]

    def __setitem__(self, key: CaseKey, value: Value) -> None:
        self._scenarios.setdefault(key[0], {})[key[1]] = value

    def __delitem__(self, key: CaseKey) -> None:
        del self._scenarios[key[0]][key[1]]

    def __iter__(self) -> Iterator[CaseKey]:
        return ((name, case) for name, cases in self._scenarios.items() for case in cases)

    def __len__(self) -> int:
        return sum(map(len, self._scenarios.values()))
