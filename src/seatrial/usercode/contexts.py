"""Holds the user's context managers open: sync or async, each on one thread or task throughout."""

import asyncio
import contextvars
import inspect
from collections.abc import AsyncIterator, Callable, Mapping
from concurrent.futures import Future
from contextlib import ExitStack, asynccontextmanager, contextmanager, nullcontext
from typing import Any

from seatrial.errors import TrialError
from seatrial.usercode.functions import describe
from seatrial.usercode.threads import call_aside
from seatrial.util.wording import caution


@asynccontextmanager
async def entered(make: Callable[[], Any], name: str, seconds: float) -> AsyncIterator[Any]:
    """Give what a function's context manager yields, along with the context variables that it set.

    A bare generator will do for one, and so will a plain result.
    """
    opened: Future[tuple[Any, contextvars.Context]] = Future()
    released: Future[None] = Future()

    async def hold_async(manager: Any) -> None:
        if inspect.isawaitable(manager):
            manager = nullcontext(await manager)
        async with manager as value:
            opened.set_result((value, contextvars.copy_context()))
            await asyncio.wrap_future(released)

    def hold() -> Any:
        manager = made = make()
        if inspect.isasyncgen(made) or inspect.isgenerator(made):
            wrap: Any = contextmanager if inspect.isgenerator(made) else asynccontextmanager
            manager = wrap(lambda: made)()
        if hasattr(manager, "__aenter__") or inspect.isawaitable(manager):
            return hold_async(manager)
        with manager if hasattr(manager, "__enter__") else nullcontext(manager) as value:
            opened.set_result((value, contextvars.copy_context()))
            return released.result()

    holder = asyncio.create_task(call_aside(hold, is_async=False))
    try:
        awaited: list[asyncio.Future[Any]] = [holder, asyncio.wrap_future(opened)]
        await asyncio.wait(awaited, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        if not opened.done():
            error = holder.result()[1] if holder.done() else TimeoutError(f"after {seconds:g} s")
            raise TrialError(f"{name} failed: {describe(error) if error else 'it yields nothing'}")
        value, context = opened.result()
        with ExitStack() as undo:
            for variable, own in context.items():
                if variable.get(None) is not own:
                    undo.callback(variable.reset, variable.set(own))
            yield value
    finally:
        released.set_result(None)
        await asyncio.wait([holder], timeout=seconds if opened.done() else 0)
        if not holder.done():
            holder.cancel()
        elif opened.done() and (error := holder.result()[1]):
            caution(name, f"{name} failed as it ended: {describe(error)}", None)


def given(function: Callable[..., Any], variables: Mapping[str, Any]) -> Callable[[], Any]:
    """Return the call of a function with the variables that it names, or with all as `vars`."""
    wanted = {
        name: variables[name] if name in variables and name != "vars" else dict(variables)
        for name, each in inspect.signature(function).parameters.items()
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        if name in (*variables, "vars") or each.default is each.empty
    }
    return lambda: function(**wanted)
