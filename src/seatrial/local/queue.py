"""Gathers the calls that are in flight into batches, and runs them on the models' one thread."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from typing import Any, Generic, NamedTuple, TypeVar

from seatrial.errors import FatalError, TrialError
from seatrial.local.meter import Meter, give_back_memory
from seatrial.model.trial import Reply, Request
from seatrial.usercode.functions import describe
from seatrial.usercode.threads import abandoned

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")
Answer = Reply | TrialError

# One model at a time has every core, so that the time and energy of a batch are its own.
_thread = ThreadPoolExecutor(1, "seatrial-model")


class Running(NamedTuple):
    """How to run a model."""

    device: str
    dtype: str
    batch_size: int
    window: int | None
    chat: bool
    share: bool
    watts: float | None


class Model(Generic[Job]):
    """A loaded model, which turns requests into jobs and answers them in batches."""

    network: Any

    def prepare(self, request: Request) -> Job:
        """Turn a request into a job. A TrialError fails that request alone."""
        raise NotImplementedError

    def arrange(self, jobs: Sequence[Job]) -> Iterator[list[int]]:
        """Yield the indices of jobs that can share a batch, the most alike side by side."""
        raise NotImplementedError

    def answer(self, jobs: Sequence[Job]) -> list[Answer]:
        """Run one batch, and return a reply or an error for each job, in order."""
        raise NotImplementedError

    def economise(self) -> bool:
        """Take less memory from now on, and return whether that was possible."""
        return False


async def on_model_thread(work: Callable[..., Outcome], *arguments: Any) -> Outcome:
    """Run `work` on the thread that all models share, with gradients off."""

    def without_gradients() -> Outcome:
        import torch

        with torch.inference_mode():
            return work(*arguments)

    return await asyncio.wrap_future(_thread.submit(without_gradients))


class _Ticket(NamedTuple):
    """A request that waits for its answer."""

    request: Request
    answer: asyncio.Future[Answer]


class Queue:
    """Batches the calls to one model.

    It loads the model for the first call, and lets it go when it is closed.
    """

    def __init__(self, load: Callable[[Event], Model[Any]], running: Running) -> None:
        self._load = load
        self._watts = running.watts
        self._stop = Event()
        self._loaded: tuple[Model[Any], Meter] | None = None
        self._waiting: list[_Ticket] = []
        self._feeder: asyncio.Task[None] | None = None
        self._size = running.batch_size
        self.adaptations: set[str] = set()

    async def __call__(self, request: Request) -> Reply:
        ticket = _Ticket(request, asyncio.Future())
        self._waiting.append(ticket)
        if self._feeder is None or self._feeder.done():
            self._feeder = asyncio.create_task(self._feed())
        answer = await ticket.answer
        if isinstance(answer, TrialError):
            raise answer
        return answer

    async def _feed(self) -> None:
        """Serve the waiting calls until none is left. A crash is fatal to all that it hit."""
        while self._waiting:
            count = 0
            while count < len(self._waiting):  # until no more come
                count = len(self._waiting)
                await asyncio.sleep(0.002)
            tickets = self._waiting
            self._waiting = []
            try:
                await self._serve(tickets)
            except Exception as error:
                if isinstance(error, FatalError):
                    reason = str(error)
                else:
                    reason = f"the model failed: {describe(error)}"
                _deliver(tickets, [FatalError(reason) for _ in tickets])

    async def _serve(self, tickets: list[_Ticket]) -> None:
        """Answer these calls in batches, and retry with smaller ones if memory runs out."""
        model, meter = await on_model_thread(self._ready)
        prepared = await on_model_thread(lambda: [_prepared(model, t.request) for t in tickets])
        jobs = []
        owners = []
        for ticket, job in zip(tickets, prepared, strict=True):
            if isinstance(job, TrialError):
                _deliver([ticket], [job])
            else:
                jobs.append(job)
                owners.append(ticket)
        for alike in model.arrange(jobs):
            while batch := alike[: self._size]:
                answers = await on_model_thread(_answers, model, meter, [jobs[at] for at in batch])
                if not answers:
                    if self._economise(model, len(batch)):
                        continue
                    cure = "Use a smaller model, `dtype` or `window`."
                    answers = [TrialError(f"one case alone runs out of memory. {cure}")]
                _deliver([owners[at] for at in batch], answers)
                alike = alike[len(batch) :]

    def _ready(self) -> tuple[Model[Any], Meter]:
        if self._loaded is None:
            model = self._load(self._stop)
            self._loaded = model, Meter(model.network, self._watts)
        return self._loaded

    def _economise(self, model: Model[Any], size: int) -> bool:
        """Halve the batches after one of `size` ran out of memory, and say whether to retry."""
        self._size = max(size // 2, 1)
        self.adaptations.add("memory ran out, so batches were halved")
        return model.economise() or size > 1

    async def close(self) -> None:
        """Stop the work in progress, and unload the model."""
        if self._feeder is None:
            return
        is_loading = self._loaded is None and not self._feeder.done()
        self._stop.set()
        self._feeder.cancel()
        if is_loading:  # a download cannot be cut short, and is not worth waiting for
            abandoned.set()
            return
        await asyncio.gather(self._feeder, return_exceptions=True)
        await on_model_thread(self._unload)
        self._feeder = None
        self._waiting = []
        self._stop.clear()

    def _unload(self) -> None:
        self._loaded = None
        give_back_memory()


def _prepared(model: Model[Job], request: Request) -> Job | TrialError:
    try:
        return model.prepare(request)
    except TrialError as error:
        return error


def _answers(model: Model[Job], meter: Meter, jobs: list[Job]) -> list[Answer] | None:
    """Answer and measure one batch. Return None if memory ran out."""
    try:
        meter.start()
        answers = model.answer(jobs)
        meter.share_out([each for each in answers if isinstance(each, Reply)])
        return answers
    except (MemoryError, RuntimeError) as error:
        said = str(error).lower()
        if not (isinstance(error, MemoryError) or "out of memory" in said or "allocate" in said):
            raise
    give_back_memory()
    return None


def _deliver(tickets: Sequence[_Ticket], answers: Sequence[Answer]) -> None:
    for ticket, answer in zip(tickets, answers, strict=True):
        if not ticket.answer.done():  # it timed out, or the run was stopped
            ticket.answer.set_result(answer)
