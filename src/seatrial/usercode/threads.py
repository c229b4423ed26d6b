"""Keeps the user's code from hanging the process, or from choosing its exit code."""

import asyncio
import contextvars
import inspect
import os
import sys
import threading
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from queue import SimpleQueue
from typing import Any, NoReturn, TypeVar

from seatrial.errors import MeasurementError

Outcome = tuple[Any, BaseException | None]

abandoned = threading.Event()  # set once a call has been left running

_stays = contextvars.ContextVar("stays", default=False)
_idle_threads: deque[SimpleQueue[Callable[[], None]]] = deque()

Result = TypeVar("Result")
NO_VERDICT = 3
exit_now = os._exit
_guards: list[tuple[int, int | None]] = []  # the process, and its exit code if that is known


@contextmanager
def staying_on_this_loop() -> Iterator[None]:
    """Await the user's async functions on the running loop, and not on the side loop.

    An async caller's functions may hold clients that work only on the caller's own loop.
    """
    token = _stays.set(True)
    try:
        yield
    finally:
        _stays.reset(token)


async def call_aside(call: Callable[[], Any], *, is_async: bool) -> Outcome:
    """Make a call off the running loop, and return its result and its error.

    A plain function runs on a thread. An awaitable runs on the side loop, except within
    `staying_on_this_loop`.
    """
    try:
        if is_async:
            result, error = _attempt(call)
        else:
            result, error = await _in_thread(call)
        if not inspect.isawaitable(result):
            return result, error
        if _stays.get():
            return await _awaited(result)
        # A blocking call inside an async function would otherwise stop the clock of its timeout.
        return await asyncio.wrap_future(
            asyncio.run_coroutine_threadsafe(_awaited(result), _side.loop())
        )
    except asyncio.CancelledError:
        abandoned.set()
        _side.is_suspect = True
        raise


def _attempt(call: Callable[[], Any]) -> Outcome:
    try:
        return call(), None
    except BaseException as error:
        return None, error


async def _awaited(result: Awaitable[Any]) -> Outcome:
    """Await a result, and return it with its error. Only this task's cancellation is raised."""
    try:
        return await result, None
    except asyncio.CancelledError as error:
        if (task := asyncio.current_task()) and task.cancelling():
            raise
        return None, error  # its own doing, not a timeout or an interruption
    except BaseException as error:
        return None, error


class _SideLoop:
    """The event loop, on a daemon thread, that runs the user's async functions."""

    def __init__(self) -> None:
        self._loop: asyncio.AbstractEventLoop | None = None
        self.is_suspect = False

    def loop(self) -> asyncio.AbstractEventLoop:
        """Return the loop, or a new one if a call that timed out is still blocking the last."""
        if self._loop and self.is_suspect:
            answered = threading.Event()
            self._loop.call_soon_threadsafe(answered.set)
            if not answered.wait(0.5):
                self._loop = None
            self.is_suspect = False
        if self._loop is None:
            self._loop = _new_loop()
            threading.Thread(target=_keep_running, args=[self._loop], daemon=True).start()
        return self._loop


def _keep_running(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        with suppress(SystemExit, KeyboardInterrupt):  # from a task that the user's code started
            loop.run_forever()


_side = _SideLoop()


async def _in_thread(call: Callable[[], Any]) -> Outcome:
    """Run a call as asyncio.to_thread does, but on a daemon thread, which cannot block the exit."""
    loop = asyncio.get_running_loop()
    future: asyncio.Future[Outcome] = loop.create_future()
    context = contextvars.copy_context()
    try:
        inbox = _idle_threads.pop()
    except IndexError:
        inbox = SimpleQueue()
        threading.Thread(target=_serve, args=[inbox], daemon=True).start()

    def deliver(outcome: Outcome) -> None:
        if not future.done():
            future.set_result(outcome)

    def job() -> None:
        outcome = context.run(_attempt, call)
        _idle_threads.append(inbox)
        with suppress(RuntimeError):  # the run is over, and its loop closed
            loop.call_soon_threadsafe(deliver, outcome)

    inbox.put(job)
    return await future


def _serve(inbox: SimpleQueue[Callable[[], None]]) -> None:
    while True:
        inbox.get()()


def wait_for(work: Coroutine[Any, Any, Result]) -> Result:
    """Run a coroutine to its end from plain code, even on a thread whose loop is running."""
    if not _is_loop_running():
        return _run(work)
    tasks: list[asyncio.Task[Any] | None] = []

    async def cancellable() -> Result:
        tasks.append(asyncio.current_task())
        return await work

    with ThreadPoolExecutor(1) as thread:
        try:
            return thread.submit(contextvars.copy_context().run, _run, cancellable()).result()
        except KeyboardInterrupt:
            for task in filter(None, tasks):
                task.get_loop().call_soon_threadsafe(task.cancel)
            raise


def _run(work: Coroutine[Any, Any, Result]) -> Result:
    with asyncio.Runner(loop_factory=_new_loop) as runner:
        return runner.run(work)


def _new_loop() -> asyncio.AbstractEventLoop:
    """Return a loop that can start programs, as a notebook's kind on Windows cannot."""
    loop: asyncio.AbstractEventLoop = getattr(
        asyncio, "ProactorEventLoop", asyncio.new_event_loop
    )()
    return loop


def _is_loop_running() -> bool:
    try:
        return asyncio.get_running_loop().is_running()
    except RuntimeError:
        return False


@contextmanager
def guarding_the_exit() -> Iterator[None]:
    """Turn `sys.exit` into a MeasurementError, and `os._exit` into exit code 3."""
    guard = (os.getpid(), None)
    _guards.append(guard)
    os._exit = _exit
    try:
        yield
    except SystemExit as error:
        raise MeasurementError(f"the code on trial called sys.exit({error.code!r}).") from error
    finally:
        _guards.remove(guard)
        if not _guards:
            os._exit = exit_now


def hold_exit_code(code: int) -> None:
    """Have the process end with this code, even if an exit handler calls `os._exit`."""
    _guards.append((os.getpid(), code))
    os._exit = _exit


def _exit(status: int) -> NoReturn:
    """Stand in for `os._exit`. A forked child ends as it asks to."""
    process, code = _guards[-1] if _guards else (None, None)
    if process != os.getpid():
        exit_now(status)
    if code is None:
        with suppress(OSError, ValueError):
            message = f"error: the code on trial called os._exit({status}), so there is no verdict."
            print(message, file=sys.stderr, flush=True)
    exit_now(NO_VERDICT if code is None else code)
