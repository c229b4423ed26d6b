"""Finds the user's functions: in files and modules beside the suite, and in installed plugins."""

import importlib
import os
import sys
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from importlib.util import cache_from_source
from itertools import takewhile
from pathlib import Path
from types import ModuleType
from typing import Any, cast

from seatrial.errors import InputError
from seatrial.masking.secrets import learn_variables
from seatrial.usercode.code import Code, is_installed
from seatrial.usercode.functions import Function, blamed_on, code_of
from seatrial.util.wording import quote, suggest

_executed: set[str] = set()  # files, which each suite runs afresh
_imported: dict[str, tuple[Path, Path, bytes]] = {}  # modules: the suite's folder, file and source


class Project:
    """The folder that a suite's paths are relative to. Each file is imported once, afresh."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._modules: dict[str, ModuleType] = {}
        self._code: dict[str, Code] = {}  # by reference
        _forget_what_is_stale(folder)

    def function(self, reference: Any, offered: Collection[str]) -> Function:
        """Find a function, and wrap it to be given whichever of the `offered` it asks for."""
        return Function(self.find(reference), offered, self.code(reference))

    def code(self, reference: Any) -> Code:
        """Return the code behind what has been found."""
        if isinstance(reference, str):
            return self._code[reference]
        return code_of(reference, self.folder)

    def find(
        self, reference: Any, will_do: Callable[[Any], object] = callable
    ) -> Callable[..., Any]:
        """Return the function that FILE:FUNCTION or MODULE:FUNCTION names, or a callable as is.

        Anything else is refused, unless it `will_do`.
        """
        if callable(reference) or will_do(reference):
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
        if not (callable(found) or will_do(found)):
            raise InputError(f"`{name}` in {source} is not a function.")
        if reference not in self._code:
            file = getattr(self._modules[source], "__file__", None)
            code = Code(file and Path(file), name.partition(".")[0], self.folder)
            self._require_modules_of_its_own(reference, code)
            self._code[reference] = code
        return cast(Callable[..., Any], found)

    def _require_modules_of_its_own(self, reference: str, code: Code) -> None:
        """Refuse two functions that each mean another file by one name, and would share one."""
        for other, theirs in self._code.items():
            if other.rpartition(":")[0] == reference.rpartition(":")[0]:
                continue
            own, their = (each.top_level for each in (code, theirs))
            for name in (name for name in own.keys() & their.keys() if own[name] != their[name]):
                loaded = getattr(sys.modules.get(name), "__file__", None)
                is_stale = loaded and Path(loaded).resolve() != own[name].resolve()
                if is_stale or name in code.late_imports | theirs.late_imports:
                    raise InputError(
                        f"{other} and {reference} each have a module `{name}`, and would share "
                        "one. Run one of them with `exec:`."
                    )

    def _import(self, source: str) -> ModuleType:
        """Import a file or a module, and note which of the user's modules came in with it."""
        file = self.folder / source if source.endswith(".py") else None
        if file and not file.is_file():
            raise InputError(f"there is no file {file}. Paths are relative to the suite.")
        root = file.parent if file else self.folder
        packages = list(takewhile(_is_a_package, file.parents)) if file else []
        outer = packages[-1].parent if packages else self.folder / "src"
        roots = [outer, root] if outer.is_dir() else [root]
        for each in map(str, roots):
            with suppress(ValueError):
                sys.path.remove(each)
            sys.path.insert(0, each)
        importlib.invalidate_caches()
        _forget_namesakes(root)
        before = set(sys.modules)
        try:
            with blamed_on(f"importing {source} failed"):
                return _execute(file, packages) if file else importlib.import_module(source)
        finally:
            learn_variables(os.environ)  # it may have loaded its own
            for name in set(sys.modules) - before - _executed:
                if own := _own_file(name, root) or _own_file(name, outer):
                    _imported[name] = self.folder, own, _source(own)


def _forget_what_is_stale(folder: Path) -> None:
    """Unload the user's files, and their modules too if any was edited or is another suite's.

    Otherwise the modules stay, since the caller may have patched them.
    """
    edited = [file for _, file, was in _imported.values() if _source(file) != was]
    for file in edited:
        with suppress(OSError):  # its bytecode misses an edit made within the same second
            Path(cache_from_source(str(file))).unlink()
    stale = list(_executed)
    if edited or any(at != folder for at, _, _ in _imported.values()):
        stale.extend(_imported)
    for name in stale:
        sys.modules.pop(name, None)
        _imported.pop(name, None)
    _executed.clear()


def _forget_namesakes(root: Path) -> None:
    """Unload the user's modules that would stand in for those of this folder."""
    for name in [*_imported, *_executed]:
        own = root / name.partition(".")[0]
        paths = [path for path in (own, own.with_suffix(".py")) if path.exists()]
        file = Path(getattr(sys.modules.get(name), "__file__", None) or own)
        if paths and not any(map(file.is_relative_to, paths)):
            for each in [each for each in sys.modules if each.partition(".")[0] == own.name]:
                del sys.modules[each]
            _imported.pop(name, None)


def _source(file: Path) -> bytes:
    return file.read_bytes() if file.is_file() else b""


def _is_a_package(folder: Path) -> bool:
    return (folder / "__init__.py").is_file()


def _execute(file: Path, packages: list[Path]) -> ModuleType:
    """Run a file as a new module, under a name that displaces no other module."""
    # From source: cached bytecode misses an edit made within the same second.
    name = file.stem if file.stem not in sys.modules else f"_seatrial_{file.stem}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(file)
    module.__package__ = ".".join(each.name for each in reversed(packages))  # for `from . import`
    _executed.add(name)
    exec(compile(file.read_bytes(), file, "exec"), module.__dict__)
    return module


def _own_file(name: str, root: Path) -> Path | None:
    """Return a loaded module's file, if it is the user's own source under `root`."""
    file = getattr(sys.modules[name], "__dict__", {}).get("__file__") or ""
    is_own = file.endswith(".py") and Path(file).is_relative_to(root) and not is_installed(file)
    return Path(file) if is_own else None


def plugin(noun: str, name: str, built_in: Iterable[str]) -> Callable[..., Any]:
    """Load the function that an installed package offers under this name.

    Call this only for a name that is not built in, since it searches the installed packages.
    """
    from importlib.metadata import entry_points

    offered = entry_points(group=f"seatrial.{noun}s")
    if name not in offered.names:
        raise InputError(f"unknown {noun} `{name}`. {suggest(name, [*built_in, *offered.names])}")
    with blamed_on(f"the plugin for `{name}` failed to load"):
        function: Callable[..., Any] = offered[name].load()
    return function
