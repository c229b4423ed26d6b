"""Holds one command's calls to `--max-cost`."""

import asyncio


class Budget:
    """A call starts only if it and those in flight still fit, going by the dearest so far."""

    def __init__(self, limit: float) -> None:
        self._limit, self._spent, self._in_flight = limit, 0.0, 0
        self._dearest: float | None = None
        self._settled = asyncio.Event()
        self.refusal: str | None = None

    async def admit(self, least: float) -> bool:
        while not self.refusal:
            # The first call goes alone, since nothing is known about its cost.
            is_blind = self._dearest is None and self._in_flight > 0
            expected = self._spent + (self._in_flight + 1) * max(self._dearest or 0, least)
            if not is_blind and self._limit > 0 and expected <= self._limit * (1 + 1e-9):
                self._in_flight += 1
                return True
            if self._in_flight:
                self._settled.clear()
                await self._settled.wait()
            else:
                self.refusal = (
                    f"${self._spent:.4g} may be spent, and --max-cost is ${self._limit:g}."
                )
        return False

    def settle(self, cost: float | None, *, was_answered: bool) -> None:
        self._in_flight -= 1
        if not was_answered:
            self._spent += self._dearest or cost or 0
        elif cost is not None:
            self._spent, self._dearest = self._spent + cost, max(cost, self._dearest or 0)
        else:
            self.refusal = "a reply came with no cost, so --max-cost cannot hold. Set `price`."
        self._settled.set()
