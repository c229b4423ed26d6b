"""Keeps calls within what a server will take."""

import asyncio
import time
from collections import deque

from seatrial.model.trial import Reply, Request
from seatrial.targets.base import Options


class Throttle:
    """Halves the calls in flight when the server says 429, and lets them grow back."""

    def __init__(self) -> None:
        self._limit, self._in_flight = float("inf"), 0
        self._round = 0  # calls that were sent before the last cut say nothing about it
        self._waiting: deque[asyncio.Future[None]] = deque()

    async def enter(self) -> int:
        if self._waiting or self._in_flight + 1 > self._limit:
            self._waiting.append(turn := asyncio.get_running_loop().create_future())
            await turn  # in order, or a worker that has just finished would always go first
        else:
            self._in_flight += 1
        return self._round

    def leave(self, sent_in_round: int, *, was_throttled: bool) -> None:
        if not was_throttled:
            self._limit += max(1 / self._limit, 0.1)
        elif sent_in_round == self._round:
            self._limit = max(min(self._in_flight, self._limit) / 2, 1)
            self._round += 1
        self._in_flight -= 1
        while self._waiting and self._in_flight + 1 <= self._limit:
            if not (turn := self._waiting.popleft()).done():
                self._in_flight += 1
                turn.set_result(None)


class Rates:
    """Spreads calls evenly, under the limits a minute that the user has set."""

    def __init__(self, options: Options) -> None:
        self._per_request = 60 / (options.requests_per_minute or float("inf"))
        self._per_token = 60 / (options.tokens_per_minute or float("inf"))
        self._next_request = self._next_token = 0.0
        self._line = asyncio.Lock()

    async def wait(self, request: Request) -> None:
        if not (self._per_request or self._per_token):
            return
        async with self._line:
            while (delay := max(self._next_request, self._next_token) - time.monotonic()) > 0:
                await asyncio.sleep(min(delay, 0.1))  # a reply may free some tokens meanwhile
            now = time.monotonic()
            self._next_request = now + self._per_request
            self._next_token = now + self._per_token * sum(request.likely_tokens)

    def settle(self, request: Request, reply: Reply) -> None:
        """Put the real count in place of the guess."""
        if self._per_token and reply.output_tokens is not None:
            used = (reply.input_tokens or 0) + reply.output_tokens
            self._next_token += self._per_token * (used - sum(request.likely_tokens))
