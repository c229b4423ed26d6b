"""Feeds Ray's workers with batches of trials, and gives a dead worker's to the others."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from seatrial.errors import FatalError, TrialError
from seatrial.model.trial import Reply, Request
from seatrial.targets.base import Target
from seatrial.targets.caller import Caller

BATCH_SECONDS = 0.1
LARGEST_BATCH = 64
MODELS_BATCH = 32
MOST_DEATHS = 3  # of workers that held one trial, before that trial is blamed


class _Worker:
    """Lives in a Ray actor, and loads the target once."""

    def __init__(self, load: Callable[[], Target]) -> None:
        self._load, self._runner = load, asyncio.Runner()

    @cached_property
    def _caller(self) -> Caller:
        return Caller(self._load())

    def answer(self, requests: list[Request], together: bool = False) -> list[Reply | TrialError]:
        async def answers() -> list[Reply | TrialError]:
            calls = (_answer(self._caller, request) for request in requests)
            return await asyncio.gather(*calls) if together else [await call for call in calls]

        return self._runner.run(answers())


async def _answer(call: Caller, request: Request) -> Reply | TrialError:
    try:
        return await call(request)
    except TrialError as error:
        return error


class _Ticket(NamedTuple):
    request: Request
    reply: asyncio.Future[Reply]
    deaths: int = 0


class ClusterCaller:
    """Takes a Caller's place. Each worker is fed batches of about a tenth of a second."""

    retries = 0

    def __init__(
        self, load: Callable[[], Target], workers: int, *, on_gpus: bool, in_batches: bool
    ) -> None:
        import ray

        actor = ray.remote(num_cpus=1, num_gpus=int(on_gpus), max_restarts=-1)(_Worker)
        self._workers = [actor.remote(load) for _ in range(workers)]
        self._in_batches = in_batches  # a local model is quicker on many trials at once
        self._queue: deque[_Ticket] = deque()
        self._has_work = asyncio.Event()
        self._feeders: list[asyncio.Task[None]] = []

    async def __call__(self, request: Request) -> Reply:
        self._feeders = self._feeders or [asyncio.create_task(self._feed(w)) for w in self._workers]
        self._queue.append(ticket := _Ticket(request, asyncio.get_running_loop().create_future()))
        self._has_work.set()
        return await ticket.reply

    async def _feed(self, worker: Any) -> None:
        from ray.exceptions import RayActorError, RayError

        size = 1
        while True:
            batch = await self._take(MODELS_BATCH if self._in_batches else size)
            started = time.perf_counter()
            try:
                requests = [ticket.request for ticket in batch]
                answers = await worker.answer.remote(requests, self._in_batches)
            except RayActorError:
                await self._put_back(batch, worker)
                continue
            except RayError as error:
                answers = [FatalError(f"a Ray worker failed: {str(error).strip()[-500:]}")] * len(
                    batch
                )
            for ticket, answer in zip(batch, answers, strict=True):
                _deliver(ticket, answer)
            fits = BATCH_SECONDS * len(batch) / (time.perf_counter() - started)
            size = max(1, min(int(fits), LARGEST_BATCH))

    async def _take(self, size: int) -> list[_Ticket]:
        while not self._queue:
            self._has_work.clear()
            await self._has_work.wait()
        batch = [self._queue.popleft()]
        # A trial that was on a worker when it died goes alone, in case it was the cause.
        while len(batch) < size and self._queue and not (batch[0].deaths or self._queue[0].deaths):
            batch.append(self._queue.popleft())
        return batch

    async def _put_back(self, batch: list[_Ticket], worker: Any) -> None:
        from ray.exceptions import RayError

        self.retries += len(batch)
        for ticket in batch:
            if ticket.deaths + 1 < MOST_DEATHS:
                self._queue.appendleft(ticket._replace(deaths=ticket.deaths + 1))
            else:
                _deliver(ticket, TrialError(f"its Ray worker died {MOST_DEATHS} times."))
        self._has_work.set()
        with suppress(RayError):  # wait for the restart, so that no trial is blamed for it
            await worker.answer.options(max_task_retries=MOST_DEATHS).remote([])

    async def close(self) -> None:
        for feeder in self._feeders:
            feeder.cancel()
        await asyncio.gather(*self._feeders, return_exceptions=True)
        self._feeders = []
        self._queue.clear()


def _deliver(ticket: _Ticket, answer: Reply | TrialError) -> None:
    if ticket.reply.done():  # the run was stopped
        return
    if isinstance(answer, TrialError):
        ticket.reply.set_exception(answer)
    else:
        ticket.reply.set_result(answer)
