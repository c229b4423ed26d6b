"""Runs a coroutine from ordinary code, also where an event loop is running, as in a notebook."""

import asyncio
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

Outcome = TypeVar("Outcome")


def wait_for(work: Coroutine[Any, Any, Outcome]) -> Outcome:
    if not _is_loop_running():
        return asyncio.run(work)
    tasks: list[asyncio.Task[Any] | None] = []

    async def cancellable() -> Outcome:
        tasks.append(asyncio.current_task())
        return await work

    with ThreadPoolExecutor(1) as thread:
        try:
            return thread.submit(asyncio.run, cancellable()).result()
        except KeyboardInterrupt:
            for task in filter(None, tasks):
                task.get_loop().call_soon_threadsafe(task.cancel)
            raise


def _is_loop_running() -> bool:
    try:
        return asyncio.get_running_loop().is_running()
    except RuntimeError:
        return False
