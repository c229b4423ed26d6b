"""The user's own Python functions: finding them, and giving them what they ask for."""

import asyncio
import importlib
import inspect
import sys
import traceback
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from types import ModuleType
from typing import Any, cast

from seatrial.core.aside import call_aside
from seatrial.core.digest import digest
from seatrial.core.errors import InputError, TrialError, quote, shorten, suggest

SCORING_TIMEOUT = 120

_imported: set[str] = set()  # the user's modules, forgotten before the next suite loads its own


class Function:
    """Takes one value first, and asks by name for whichever of the `offered` it needs."""

    def __init__(self, function: Callable[..., Any], offered: Collection[str]) -> None:
        self.call = function
        self.name: str = getattr(function, "__name__", type(function).__name__)
        self._is_async = inspect.iscoroutinefunction(function)
        try:
            parameters = list(inspect.signature(function).parameters.values())
        except ValueError:  # a built-in, such as str
            self.takes_first, self.wants = True, []
            return
        if not parameters:
            raise InputError(f"`{self.name}` must take the text as its first argument.")
        self.takes_first = parameters[0].name not in offered
        named = parameters[self.takes_first :]
        self.wants = [each.name for each in named if each.name in offered]
        for each in named:
            gathers = each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
            if each.name not in offered and each.default is each.empty and not gathers:
                cure = f"After the first, it may ask for: {', '.join(offered) or 'nothing'}."
                raise InputError(f"`{self.name}` has an argument `{each.name}`. {cure}")

    @cached_property
    def fingerprint(self) -> str:
        """Follows the function's own source and the data it closes over, not what it calls."""
        cells = (cell.cell_contents for cell in getattr(self.call, "__closure__", None) or ())
        data = [repr(each) for each in cells if isinstance(each, str | int | float | list | dict)]
        try:
            return digest(
                [inspect.getsource(self.call).split(), [d for d in data if " at 0x" not in d]]
            )
        except (OSError, TypeError):
            return self.name

    @property
    def file_fingerprint(self) -> str | None:
        try:
            return digest(Path(inspect.getfile(self.call)).read_bytes().split(), 8)
        except (OSError, TypeError):
            return None

    def bind(self, first: object, offered: dict[str, Any]) -> Callable[[], Any]:
        arguments = [first] if self.takes_first else []
        return partial(self.call, *arguments, **{name: offered[name] for name in self.wants})

    async def __call__(self, first: object, offered: dict[str, Any]) -> Any:
        """Whatever the function raises becomes the cause of a TrialError."""
        result, error = await call_aside(self.bind(first, offered), is_async=self._is_async)
        if error is None:
            return result
        if isinstance(error, KeyboardInterrupt):
            raise error
        raise TrialError(describe(error)) from error

    async def on_reply(self, role: str, reply: str, offered: dict[str, Any]) -> Any:
        """As a check or a metric, which have a fixed time limit."""
        try:
            async with asyncio.timeout(SCORING_TIMEOUT):
                return await self(reply, offered)
        except TrialError as error:
            raise TrialError(f"{role} failed: {error}") from None
        except TimeoutError:
            raise TrialError(f"{role} timed out after {SCORING_TIMEOUT} s.") from None


class Project:
    """The folder that a suite's paths are relative to. Each file is imported once, afresh."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._modules: dict[str, ModuleType] = {}
        while _imported:
            sys.modules.pop(_imported.pop(), None)

    def function(self, reference: Any, offered: Collection[str]) -> Function:
        return Function(self.find(reference), offered)

    def find(self, reference: Any) -> Callable[..., Any]:
        if callable(reference):
            return cast(Callable[..., Any], reference)
        source, _, name = str(reference).rpartition(":")
        if not source or not name:
            raise InputError(f"{quote(reference)} must be FILE:FUNCTION, as in app.py:answer.")
        if source not in self._modules:
            self._modules[source] = self._import(source)
        found: Any = self._modules[source]
        for part in name.split("."):
            public = [k for k in dir(found) if k[0] != "_" and callable(getattr(found, k, None))]
            if not hasattr(found, part):
                raise InputError(f"{source} has no `{name}`. {suggest(part, public)}")
            found = getattr(found, part)
        if not callable(found):
            raise InputError(f"`{name}` in {source} is not a function.")
        return cast(Callable[..., Any], found)

    def _import(self, source: str) -> ModuleType:
        file = self.folder / source if source.endswith(".py") else None
        if file and not file.is_file():
            raise InputError(f"there is no file {file}. Paths are relative to the suite.")
        root = file.parent if file else self.folder
        with suppress(ValueError):
            sys.path.remove(str(root))
        sys.path.insert(0, str(root))
        importlib.invalidate_caches()
        before = set(sys.modules)
        try:
            return _execute(file) if file else importlib.import_module(source)
        except (Exception, SystemExit) as error:
            raise InputError(f"importing {source} failed: {describe(error)}") from error
        finally:
            _imported.update(name for name in set(sys.modules) - before if _is_own(name, root))


def describe(error: BaseException) -> str:
    """An exception in one line, with the place in the user's code that raised it."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith(("<", str(Path(__file__).parents[1])))
    ]
    own = [frame for frame in frames if not _is_installed(frame.filename)] or frames
    place = f" ({Path(own[-1].filename).name}:{own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {shorten(str(error), 2000)}".removesuffix(": ") + place


def _execute(file: Path) -> ModuleType:
    # From source: cached bytecode misses an edit made within the same second.
    name = file.stem if file.stem not in sys.modules else f"_seatrial_{file.stem}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(file)
    exec(compile(file.read_bytes(), file, "exec"), module.__dict__)
    return module


def _is_own(name: str, root: Path) -> bool:
    file = getattr(sys.modules[name], "__dict__", {}).get("__file__") or ""
    return file.endswith(".py") and Path(file).is_relative_to(root) and not _is_installed(file)


def _is_installed(file: str) -> bool:
    return "-packages" in file or file.startswith(str(Path(inspect.__file__).parent))
