"""Runs a user's generator to its end, and times its first text."""

import inspect
import time
from collections.abc import AsyncIterator, Awaitable, Iterator
from typing import Any

MOST_PIECES = 1_000_000


class Yielded:
    """All that a generator gave, and the seconds until the first of it that was text."""

    def __init__(self, started: float) -> None:
        self._started = started
        self.pieces: list[Any] = []
        self.first_text: float | None = None

    def add(self, piece: Any) -> None:
        if len(self.pieces) >= MOST_PIECES:
            raise OverflowError(f"it yielded over the limit of {MOST_PIECES:,} pieces")
        self.pieces.append(piece)
        text = piece.get("output") if isinstance(piece, dict) else piece
        if self.first_text is None and isinstance(text, str) and text.strip():
            self.first_text = time.perf_counter() - self._started


def drained(result: Any, started: float) -> Any:
    """Return a function's result, with a generator as what it yielded. Async stays awaitable."""
    if isinstance(result, str):
        return result
    if isinstance(result, AsyncIterator) or inspect.isawaitable(result):
        return _drained_later(result, started)
    if not isinstance(result, Iterator):
        return result
    yielded = Yielded(started)
    while True:
        try:
            yielded.add(next(result))
        except StopIteration as end:
            yielded.add(end.value)
            return yielded


async def _drained_later(result: AsyncIterator[Any] | Awaitable[Any], started: float) -> Any:
    if not isinstance(result, AsyncIterator):
        found = drained(await result, started)
        return await found if inspect.isawaitable(found) else found
    yielded = Yielded(started)
    async for piece in result:
        yielded.add(piece)
    return yielded
