"""Calls a target within its limits, and again when the failure may pass."""

import asyncio
import random
import time
from collections import deque

from seatrial.errors import (
    FatalError,
    LostSessionError,
    SuspectError,
    TransientError,
    TrialError,
    UnreachableError,
)
from seatrial.model.trial import Reply, Request
from seatrial.targets.base import Options, Target
from seatrial.util.wording import plural

FIRST_WAIT = 0.25
LONGEST_WAIT = 120.0
HOPELESS = 16  # calls in a row that timed out or spent all their retries
TRIES_TO_CONNECT = 3  # to a server that has never answered
LARGEST_COUNT = 10**9

_COUNTS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens", "cost")


class Caller:
    """Wraps a target's calls in its timeout, its pace and its retries."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._options = target.options
        self._throttle = Throttle()
        self._rates = Rates(target.options)
        self._jitter = random.Random()
        self._given_up = 0
        self._has_answered = False
        self._has_failed: set[int] = set()
        self.retries = 0

    async def __call__(self, request: Request) -> Reply:
        attempts = 0
        bare_throttles = 0
        while True:
            attempts += 1
            try:
                reply = await self._attempt(request)
            except TransientError as error:
                self._give_up_if_due(request, error, attempts)
                self.retries += 1
                backoff = min(FIRST_WAIT * 2 ** (attempts - 1), 8) * self._jitter.uniform(0.5, 1)
                if error.is_throttled and error.wait is None:
                    # Such limits are by the minute, which five of these waits outlast.
                    steep = FIRST_WAIT * 4 ** min(bare_throttles, 4)
                    backoff = max(backoff, steep * self._jitter.uniform(0.75, 1))
                    bare_throttles += 1
                await asyncio.sleep(max(backoff, error.wait or 0))
                was_turned_away = error.is_throttled or isinstance(error, UnreachableError)
                if request.conversation_id and self._target.keeps_sessions and not was_turned_away:
                    raise LostSessionError(str(error)) from None
            else:
                self._given_up = 0
                self._has_answered = True
                return reply

    async def _attempt(self, request: Request) -> Reply:
        sent_in_round, was_throttled = await self._throttle.enter(), False
        try:
            await self._rates.wait(request)
            await self._target.prepare()
            started = time.perf_counter()
            async with asyncio.timeout(self._options.timeout):
                reply = await self._target.call(request)
            _require_possible_counts(reply)
        except TimeoutError:  # not retried: it may still be running, and being paid for
            message = f"timed out after {self._options.timeout:g} s. The limit is `timeout`."
            raise self._failure(request, message, counts=True) from None
        except SuspectError as error:
            raise self._failure(request, str(error), counts=True) from None
        except TransientError as error:
            was_throttled = error.is_throttled
            raise
        finally:
            self._throttle.leave(sent_in_round, was_throttled=was_throttled)
        if self._target.is_live and reply.latency is None:
            reply.latency = time.perf_counter() - started
        self._rates.settle(request, reply)
        return reply

    def _give_up_if_due(self, request: Request, error: TransientError, attempts: int) -> None:
        if (error.wait or 0) > LONGEST_WAIT:
            raise FatalError(f"{error} The server asks to wait {error.wait:.0f} s.")
        message = f"{error} Gave up after {plural(attempts, 'attempt')}."
        is_last = attempts > self._options.retries
        is_dead = is_last or (attempts >= TRIES_TO_CONNECT and not self._has_answered)
        if isinstance(error, UnreachableError) and is_dead:
            raise FatalError(message)
        if is_last:
            raise self._failure(request, message, counts=attempts > 1)

    def _failure(self, request: Request, message: str, *, counts: bool) -> TrialError:
        """Return the error for a call that is given up. Many in a row stop the run."""
        # A gate asks the cases that failed one after another, and that is no sign of an outage.
        asked = hash(str([request.messages, request.vars, request.images]))
        if counts and asked not in self._has_failed:
            self._has_failed.add(asked)
            self._given_up += 1
        return FatalError(message) if self._given_up >= HOPELESS else TrialError(message)

    async def close(self) -> None:
        await self._target.close()


def _require_possible_counts(reply: Reply) -> None:
    """Refuse a count of tokens or a cost that no call could have, before it enters any figure."""
    for name in _COUNTS:
        if not 0 <= (getattr(reply, name) or 0) <= LARGEST_COUNT:
            raise SuspectError(f"the reply's `{name}` is not between 0 and {LARGEST_COUNT:,}.")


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
