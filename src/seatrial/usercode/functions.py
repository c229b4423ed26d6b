"""Calls the user's own Python functions and generators, and gives them what they ask for."""

import asyncio
import inspect
import os
import time
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from seatrial.errors import CheckError, InputError, TrialError, Where
from seatrial.masking import mask_secrets
from seatrial.masking.secrets import learn_variables
from seatrial.usercode.code import Code, is_installed
from seatrial.usercode.threads import call_aside
from seatrial.util.digest import digest
from seatrial.util.wording import shorten

MOST_PIECES = 1_000_000

SCORING_TIMEOUT = 120
# A function written for 0.1.0 may have these for its text, or with a default of its own.
_LATER = ("context", "metrics", "metadata", "conversation", "data", "model_calls")


class Yielded:
    """All that a generator gave, and the seconds until the first of it that was text."""

    def __init__(self, started: float) -> None:
        self._started = started
        self.pieces: list[Any] = []
        self.first_text: float | None = None

    def add(self, piece: Any) -> None:
        if len(self.pieces) >= MOST_PIECES:
            raise OverflowError(f"it yielded over the limit of {MOST_PIECES:,} pieces")
        self.pieces.append(piece)
        text = piece.get("output") if isinstance(piece, dict) else piece
        if self.first_text is None and isinstance(text, str) and text.strip():
            self.first_text = time.perf_counter() - self._started


def drained(result: Any, started: float) -> Any:
    """Return a function's result, with a generator as what it yielded. Async stays awaitable."""
    if isinstance(result, str):
        return result
    if isinstance(result, AsyncIterator) or inspect.isawaitable(result):
        return _drained_later(result, started)
    if not isinstance(result, Iterator):
        return result
    yielded = Yielded(started)
    while True:
        try:
            yielded.add(next(result))
        except StopIteration as end:
            yielded.add(end.value)
            return yielded


async def _drained_later(result: AsyncIterator[Any] | Awaitable[Any], started: float) -> Any:
    if not isinstance(result, AsyncIterator):
        found = drained(await result, started)
        return await found if inspect.isawaitable(found) else found
    yielded = Yielded(started)
    async for piece in result:
        yielded.add(piece)
    return yielded


class Function:
    """A function of the user's, which takes one value and may ask for any of `offered` by name."""

    def __init__(
        self, function: Callable[..., Any], offered: Collection[str], code: Code | None = None
    ) -> None:
        self.call = function
        self.code = code or code_of(function, Path())
        self.name: str = getattr(function, "__name__", type(function).__name__)
        self._is_async = inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(
            function
        )
        try:
            parameters = list(inspect.signature(function).parameters.values())
        except ValueError:  # a built-in, such as str
            self.takes_first, self.wants = True, []
            return
        if not parameters:
            raise InputError(f"`{self.name}` must take the text as its first argument.")
        self.takes_first = parameters[0].name not in offered or parameters[0].name in _LATER
        named = parameters[self.takes_first :]
        self.wants = [
            each.name for each in named if each.name in offered and not _keeps_its_own(each)
        ]
        for each in named:
            gathers = each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
            if each.name not in offered and each.default is each.empty and not gathers:
                cure = f"After the first, it may ask for: {', '.join(offered) or 'nothing'}."
                raise InputError(f"`{self.name}` has an argument `{each.name}`. {cure}")

    @cached_property
    def closed_over(self) -> list[str]:
        """The plain data that it closes over."""
        cells = (cell.cell_contents for cell in getattr(self.call, "__closure__", None) or ())
        data = [repr(each) for each in cells if isinstance(each, str | int | float | list | dict)]
        return [each for each in data if " at 0x" not in each]

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the function's own text and of that data. `code` covers what it calls."""
        words = self._words()
        return digest([words, self.closed_over]) if words else self.name

    @property
    def source_fingerprint(self) -> str:
        """A hash of its text alone, for a function that may keep state in what it closes over."""
        return digest(words) if (words := self._words()) else self.name

    def _words(self) -> list[str]:
        try:
            return inspect.getsource(self.call).split()
        except (OSError, TypeError):
            return []

    def bind(self, first: object, offered: dict[str, Any]) -> Callable[[], Any]:
        """Return the call, with just the arguments that it asks for."""
        arguments = [first] if self.takes_first else []
        return partial(self.call, *arguments, **{name: offered[name] for name in self.wants})

    async def __call__(self, first: object, offered: dict[str, Any]) -> Any:
        """Call it aside. Whatever it raises becomes the cause of a TrialError."""
        return await self._aside(self.bind(first, offered))

    async def timed(self, first: object, offered: dict[str, Any]) -> tuple[Any, float | None]:
        """Call it aside, and return its result with the seconds that it ran, unless it was async.

        Timed from outside, it would also be charged for the wait while other replies are marked.
        A generator is run to its end.
        """
        call = self.bind(first, offered)
        seconds = None

        def run() -> Any:
            nonlocal seconds
            started = time.perf_counter()
            result = drained(call(), started)
            if not inspect.isawaitable(result):
                seconds = time.perf_counter() - started
            return result

        return await self._aside(run), seconds

    async def _aside(self, run: Callable[[], Any]) -> Any:
        result, error = await call_aside(run, is_async=self._is_async)
        if error is None:
            return result
        if isinstance(error, KeyboardInterrupt):
            raise error
        raise TrialError(describe(error)) from error

    async def on_reply(self, role: str, reply: str, offered: dict[str, Any]) -> Any:
        """Call it as a check or a metric, which have a fixed time limit."""
        try:
            async with asyncio.timeout(SCORING_TIMEOUT):
                return await self(reply, offered)
        except TrialError as error:
            is_outside = isinstance(error.__cause__, OSError | ImportError | MemoryError)
            kind = TrialError if is_outside else CheckError
            raise kind(f"{role} failed: {error}") from None
        except TimeoutError:
            raise TrialError(f"{role} timed out after {SCORING_TIMEOUT} s.") from None


def code_of(function: Callable[..., Any], folder: Path) -> Code:
    """Return the code behind a function that was given as an object, and not by its name."""
    inner = inspect.unwrap(function.func if isinstance(function, partial) else function)
    code = getattr(inner, "__code__", None) or getattr(type(inner).__call__, "__code__", None)
    return Code(code and Path(code.co_filename), code.co_firstlineno if code else 0, folder)


def _keeps_its_own(parameter: inspect.Parameter) -> bool:
    has_default = parameter.default is not parameter.empty and parameter.default is not None
    return has_default and parameter.name in (*_LATER, "conversation_id")


def describe(error: BaseException) -> str:
    """Return an exception in one line, with the place in the user's code that raised it."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith(("<", str(Path(__file__).parents[1])))
    ]
    own = [frame for frame in frames if not is_installed(frame.filename)] or frames
    place = f" ({Path(own[-1].filename).name}:{own[-1].lineno})" if own else ""
    learn_variables(os.environ)  # the user's code may have loaded more since the start
    try:
        said = mask_secrets(shorten(str(error), 2000)).encode(errors="replace").decode()
    except Exception:
        said = "its message cannot be shown"
    return f"{type(error).__name__}: {said}".removesuffix(": ") + place


@contextmanager
def blamed_on(what: str, where: Where | None = None) -> Iterator[None]:
    """Turn whatever the user's code raises before a run, but for Ctrl-C, into an InputError."""
    try:
        yield
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        raise InputError(f"{what}: {describe(error)}", where) from error
