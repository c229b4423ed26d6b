"""Spreads a target's calls over a Ray cluster. Replies come back here to be scored and stored."""

import asyncio
import logging
import os
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple, Self

from seatrial.errors import FatalError, InputError, MeasurementError, TrialError
from seatrial.local.target import LocalTarget
from seatrial.model.trial import Reply, Request
from seatrial.settings.environment import Environment
from seatrial.targets.apps.python import PythonTarget
from seatrial.targets.base import Options, Spec, Target, TargetContext
from seatrial.targets.caller import Caller
from seatrial.usercode.project import Project
from seatrial.util.extras import require_extra
from seatrial.util.wording import shorten

BATCH_SECONDS = 0.1
LARGEST_BATCH = 64
MODELS_BATCH = 32
MOST_DEATHS = 3  # of workers that held one trial, before that trial is blamed

_UNSENT = [".git", ".venv", "venv", ".seatrial", ".env*", "node_modules"]

Spreadable = PythonTarget | LocalTarget


def require_spreadable(target: Target, *, has_tools: bool) -> None:
    """Refuse a target that --ray cannot spread over workers, and say why."""
    if has_tools:
        raise InputError("--ray cannot share the state of `tools` with its workers. Leave it out.")
    if target.recorder or target.has_setup:
        raise InputError("--ray cannot take an agent, `record` or `setup` to its workers. Use -j.")
    require_extra("ray", "--ray")
    if not isinstance(target, Spreadable):
        raise InputError(f"--ray spreads functions and `hf:` models, not {target.name}. Use -j.")
    if target.options.requests_per_minute or target.options.tokens_per_minute:
        raise InputError("limits a minute cannot be kept across Ray's workers. Leave one out.")


class Cluster:
    """A connection to Ray, for the length of a `with` block.

    The address "local" starts a cluster on this machine. Any other is sent the suite's folder.
    """

    def __init__(self, address: str, folder: Path) -> None:
        self._address = address
        self._folder = folder
        self._callers: dict[Target, ClusterCaller] = {}
        self._home = tempfile.TemporaryDirectory()

    def __enter__(self) -> Self:
        settings: dict[str, Any]
        if self._address == "local":
            settings = {"include_dashboard": False, "_node_ip_address": "127.0.0.1"}
        else:
            settings = {"runtime_env": {"working_dir": str(self._folder), "excludes": _UNSENT}}
        with _quiet(self._address, Path(self._home.name)):
            import ray

            self._was_running = ray.is_initialized()
            try:
                if not self._was_running:
                    ray.init(self._address, logging_level=logging.ERROR, **settings)
            except (ConnectionError, RuntimeError, ValueError) as error:
                reason = shorten(str(error), 300)
                raise MeasurementError(f"cannot use Ray at {self._address}: {reason}") from None
        return self

    def __exit__(self, *_: object) -> None:
        import ray

        if not self._was_running:
            ray.shutdown()
        self._home.cleanup()

    def caller(self, target: Spreadable, workers: int | None) -> tuple["ClusterCaller", int]:
        """Return a caller for the target, and how many calls at once keep its workers busy.

        It has a worker for each CPU, or for each GPU if a model can use them, up to `workers`.
        """
        import ray

        resources = ray.cluster_resources()
        is_model = isinstance(target, LocalTarget)
        wants_gpu = isinstance(target, LocalTarget) and target.options.device != "cpu"
        gpus = int(resources.get("GPU", 0)) if wants_gpu else 0
        most = gpus or int(resources.get("CPU", 1))
        workers = max(min(workers or most, most), 1)
        if target not in self._callers:
            here = (self._folder, str(Path.home())) if self._address == "local" else None
            load = partial(_load, type(target), target.spec, target.options, here)
            caller = ClusterCaller(load, workers, on_gpus=bool(gpus), in_batches=is_model)
            self._callers = {target: caller}  # the last one's CPUs come free
        return self._callers[target], 2 * workers * LARGEST_BATCH


def _load(
    kind: type[Target], spec: Spec, options: Options, here: tuple[Path, str] | None
) -> Target:
    """Make the target in a worker. On a local cluster, `here` is the suite's folder and HOME."""
    folder = Path.cwd()
    if here:
        folder, os.environ["HOME"] = here  # Ray was started with another HOME
    return kind("", spec, options, TargetContext(Project(folder), Environment(folder)))


@contextmanager
def _quiet(address: str, home: Path) -> Iterator[None]:
    """Set the environment variables that keep Ray quiet as it starts, and a local one's config.

    Left to itself, Ray reports usage, probes cloud metadata, and listens beyond loopback.
    """
    values = {"RAY_USAGE_STATS_ENABLED": "0"}
    if address == "local":
        (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        values |= {"HOME": str(home), "USERPROFILE": str(home)}
        values["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            del os.environ[name]
        os.environ.update(before)


class _Worker:
    """The body of a Ray actor, which loads the target once and answers batches of requests."""

    def __init__(self, load: Callable[[], Target]) -> None:
        self._load = load
        self._runner = asyncio.Runner()

    @cached_property
    def _caller(self) -> Caller:
        return Caller(self._load())

    def answer(self, requests: list[Request], together: bool = False) -> list[Reply | TrialError]:
        """Return each request's reply or error. They run in turn, or at once if `together`."""

        async def answers() -> list[Reply | TrialError]:
            calls = (_answer(self._caller, request) for request in requests)
            if together:
                return await asyncio.gather(*calls)
            return [await call for call in calls]

        return self._runner.run(answers())


async def _answer(call: Caller, request: Request) -> Reply | TrialError:
    try:
        return await call(request)
    except TrialError as error:
        return error


class _Ticket(NamedTuple):
    """A queued request, the future for its reply, and how many workers died holding it."""

    request: Request
    reply: asyncio.Future[Reply]
    deaths: int = 0


class ClusterCaller:
    """Sends requests to Ray's workers, in place of a Caller.

    A function's worker is fed batches of about a tenth of a second, and a model's batches of a
    fixed size.
    """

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
        if not self._feeders:
            self._feeders = [asyncio.create_task(self._feed(worker)) for worker in self._workers]
        ticket = _Ticket(request, asyncio.get_running_loop().create_future())
        self._queue.append(ticket)
        self._has_work.set()
        return await ticket.reply

    async def _feed(self, worker: Any) -> None:
        """Keep one worker supplied with batches, and deliver its answers, until cancelled."""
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
                failure = FatalError(f"a Ray worker failed: {str(error).strip()[-500:]}")
                answers = [failure] * len(batch)
            for ticket, answer in zip(batch, answers, strict=True):
                _deliver(ticket, answer)
            fits = BATCH_SECONDS * len(batch) / (time.perf_counter() - started)
            size = max(1, min(int(fits), LARGEST_BATCH))

    async def _take(self, size: int) -> list[_Ticket]:
        """Wait for work, and take up to `size` tickets from the queue."""
        while not self._queue:
            self._has_work.clear()
            await self._has_work.wait()
        batch = [self._queue.popleft()]
        # A trial that was on a worker when it died goes alone, in case it was the cause.
        while len(batch) < size and self._queue and not (batch[0].deaths or self._queue[0].deaths):
            batch.append(self._queue.popleft())
        return batch

    async def _put_back(self, batch: list[_Ticket], worker: Any) -> None:
        """Queue a dead worker's batch again, but fail any trial that has seen too many deaths."""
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
