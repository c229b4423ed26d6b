"""Calls a target within its limits, and again when the failure may pass."""

import asyncio
import random
import time

from seatrial.errors import (
    FatalError,
    SuspectError,
    TransientError,
    TrialError,
    UnreachableError,
)
from seatrial.model.trial import Reply, Request
from seatrial.targets.base import Target
from seatrial.targets.pacing import Rates, Throttle
from seatrial.util.wording import plural

FIRST_WAIT = 0.25
LONGEST_WAIT = 120.0
HOPELESS = 16  # calls in a row that timed out or spent all their retries
TRIES_TO_CONNECT = 3  # to a server that has never answered


class Caller:
    def __init__(self, target: Target) -> None:
        self._target, self._options = target, target.options
        self._throttle, self._rates = Throttle(), Rates(target.options)
        self._jitter = random.Random()
        self._given_up, self._has_answered = 0, False
        self.retries = 0

    async def __call__(self, request: Request) -> Reply:
        attempts = 0
        while True:
            attempts += 1
            try:
                reply = await self._attempt(request)
            except TransientError as error:
                self._give_up_if_due(error, attempts)
                self.retries += 1
                backoff = min(FIRST_WAIT * 2 ** (attempts - 1), 8) * self._jitter.uniform(0.5, 1)
                await asyncio.sleep(max(backoff, error.wait or 0))
            else:
                self._given_up, self._has_answered = 0, True
                return reply

    async def _attempt(self, request: Request) -> Reply:
        sent_in_round, was_throttled = await self._throttle.enter(), False
        try:
            await self._rates.wait(request)
            started = time.perf_counter()
            async with asyncio.timeout(self._options.timeout):
                reply = await self._target.call(request)
        except TimeoutError:  # not retried: it may still be running, and being paid for
            message = f"timed out after {self._options.timeout:g} s. The limit is `timeout`."
            raise self._failure(message, counts=True) from None
        except SuspectError as error:
            raise (self._failure(str(error), counts=True)) from None
        except TransientError as error:
            was_throttled = error.is_throttled
            raise
        finally:
            self._throttle.leave(sent_in_round, was_throttled=was_throttled)
        if self._target.is_live and reply.latency is None:
            reply.latency = time.perf_counter() - started
        self._rates.settle(request, reply)
        return reply

    def _give_up_if_due(self, error: TransientError, attempts: int) -> None:
        if (error.wait or 0) > LONGEST_WAIT:
            raise FatalError(f"{error} The server asks to wait {error.wait:.0f} s.")
        message = f"{error} Gave up after {plural(attempts, 'attempt')}."
        is_last = attempts > self._options.retries
        is_dead = is_last or (attempts >= TRIES_TO_CONNECT and not self._has_answered)
        if isinstance(error, UnreachableError) and is_dead:
            raise FatalError(message)
        if is_last:
            raise self._failure(message, counts=attempts > 1)

    def _failure(self, message: str, *, counts: bool) -> TrialError:
        self._given_up += counts
        return FatalError(message) if self._given_up >= HOPELESS else TrialError(message)

    async def close(self) -> None:
        await self._target.close()
