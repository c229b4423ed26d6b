"""Calls a target within its time limit, and again when the failure may pass."""

import asyncio
import random
import time

from seatrial.core.errors import FatalError, TransientError, TrialError, UnreachableError, plural
from seatrial.core.trial import Reply, Request
from seatrial.targets.base import Target

FIRST_WAIT = 0.25
LONGEST_WAIT = 120.0
HOPELESS = 16  # calls in a row that spent all their retries


class Caller:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._given_up = 0
        self._jitter = random.Random()

    async def __call__(self, request: Request) -> Reply:
        attempts = 0
        while True:
            attempts += 1
            try:
                reply = await self._attempt(request)
            except TransientError as error:
                if attempts > self._target.options.retries or (error.wait or 0) > LONGEST_WAIT:
                    raise self._final(error, attempts) from None
                backoff = min(FIRST_WAIT * 2 ** (attempts - 1), 8) * self._jitter.uniform(0.5, 1)
                await asyncio.sleep(max(backoff, error.wait or 0))
            else:
                self._given_up = 0
                return reply

    async def _attempt(self, request: Request) -> Reply:
        limit, started = self._target.options.timeout, time.perf_counter()
        try:
            async with asyncio.timeout(limit):
                reply = await self._target.call(request)
        except TimeoutError:
            # Not retried: it may still be running, and being paid for.
            raise TrialError(f"timed out after {limit:g} s. The limit is `timeout`.") from None
        if self._target.is_live:
            reply.latency = time.perf_counter() - started
        return reply

    def _final(self, error: TransientError, attempts: int) -> TrialError:
        self._given_up += attempts > 1
        message = f"{error} Gave up after {plural(attempts, 'attempt')}."
        if (error.wait or 0) > LONGEST_WAIT:
            return FatalError(f"{error} The server asks to wait {error.wait:.0f} s.")
        is_hopeless = isinstance(error, UnreachableError) or self._given_up >= HOPELESS
        return FatalError(message) if is_hopeless else TrialError(message)
