"""Identifies the user's code by its syntax trees, so that only an edit that matters is an edit.

The files are read and not run, so an import within a function counts before it is ever made.
"""

import ast
import inspect
import os
import sys
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from seatrial.util.digest import digest

_SEATRIAL = Path(__file__).parents[1]
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


def is_installed(file: str | Path) -> bool:
    """Whether a file is a library's or Python's, and not the user's own."""
    path = Path(file)
    is_packaged = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return is_packaged or any(map(path.is_relative_to, (Path(inspect.__file__).parent, _SEATRIAL)))


class _Import(NamedTuple):
    """One name that an import statement binds."""

    bound: str
    module: str  # with the dots of a relative import
    member: str | None


class Code:
    """The code behind one name in a file, or behind the function that starts on one line of it."""

    def __init__(self, file: Path | None, start: str | int, folder: Path) -> None:
        self._file = file if file and file.is_file() and not is_installed(file) else None
        self._start = start
        # The same file must be found on a machine where the project is installed, and not linked.
        top = next((each for each in folder.parents if (each / ".git").exists()), folder)
        near = [*([file.parent] if file else []), folder, folder / "src", top, top / "src"]
        own = (Path(each) for each in sys.path if each and not is_installed(each))
        self._folders = list(dict.fromkeys([*near, *own]))
        self._homes: dict[str, Path | None] = {}  # the folder of each top-level name

    @property
    def is_known(self) -> bool:
        """Whether it is in a file of the user's own."""
        return self._file is not None

    @cached_property
    def files(self) -> list[Path]:
        """Its file, and all the project's files that importing it or calling into it can load."""
        found = [self._file] if self._file else []
        seen = set(found)
        for file in found:
            loaded = (f for each in _all_imports(_tree(file)) for f in self._loaded_by(each, file))
            found += (new := [each for each in dict.fromkeys(loaded) if each not in seen])
            seen.update(new)
        return found

    @cached_property
    def whole(self) -> str | None:
        """A hash of all those files."""
        hashes = sorted(_hashed(_tree(file)) for file in self.files)
        return digest(hashes, 8) if hashes else None

    @cached_property
    def top_level(self) -> dict[str, Path]:
        """The first file behind each top-level name that they import."""
        found = ((e, file) for file in self.files for e in _all_imports(_tree(file)))
        loaded = ((e.module.partition(".")[0], self._loaded_by(e, file)) for e, file in found)
        return {name: files[0] for name, files in loaded if name and files}

    @cached_property
    def late_imports(self) -> set[str]:
        """The top-level modules that are imported only once a function is called."""
        trees = (node for file in self.files for node in ast.walk(_tree(file)))
        inside = (e for node in trees if isinstance(node, _FUNCTIONS) for e in ast.walk(node))
        return {each.module.partition(".")[0] for each in _imports(inside)}

    @cached_property
    def reached(self) -> str:
        """A hash of just the statements that it can depend on, as a check may share its file."""
        found: set[ast.AST] = set()
        wanted = list(self._first_nodes())
        for node, file in wanted:
            if node not in found:
                found.add(node)
                wanted += self._needed_by(node, file)
        return digest(sorted(map(_hashed, found)), 8)

    def _first_nodes(self) -> Iterator[tuple[ast.AST, Path]]:
        if self._file and isinstance(self._start, str):
            yield from self._behind(self._start, self._file, set())
        elif self._file:
            for node in ast.walk(_tree(self._file)):
                heads: list[Any] = [node, *getattr(node, "decorator_list", ())]
                if isinstance(node, _FUNCTIONS) and self._start in (e.lineno for e in heads):
                    yield node, self._file

    def _needed_by(self, node: ast.AST, file: Path) -> Iterator[tuple[ast.AST, Path]]:
        inside = list(ast.walk(node))
        attributes = {each.attr for each in inside if isinstance(each, ast.Attribute)}
        for name in _free_names(node):
            yield from self._behind(name, file, attributes)
        for each in _imports(inside):
            if not each.bound:  # it is imported by name, so any of it may be used
                yield from ((_tree(other), other) for other in self._loaded_by(each, file))
            elif isinstance(node, (*_FUNCTIONS, ast.ClassDef)):
                yield from self._imported(each, file, attributes, ())

    def _behind(
        self, name: str, file: Path, attributes: set[str], trail: tuple[object, ...] = ()
    ) -> Iterator[tuple[ast.AST, Path]]:
        """Yield the statements that give a name its value. Of a module, only `attributes` count."""
        if (name, file) in trail:
            return
        for statement, names, imports in _bindings(_tree(file)):
            if name in names:
                yield statement, file
            for each in imports:
                if each.bound in (name, "*"):
                    named = each._replace(member=name) if each.bound == "*" else each
                    yield from self._imported(named, file, attributes, (*trail, (name, file)))

    def _imported(
        self, each: _Import, file: Path, attributes: set[str], trail: tuple[object, ...]
    ) -> Iterator[tuple[ast.AST, Path]]:
        for other in self._loaded_by(each, file):
            is_member = each.member and other.stem != each.member != other.parent.name
            for name in [str(each.member)] if is_member else attributes:
                yield from self._behind(name, other, attributes, trail)

    def _loaded_by(self, each: _Import, file: Path) -> list[Path]:
        """Return the project's files that an import runs: each package, and then the module."""
        dots = len(each.module) - len(each.module.lstrip("."))
        parts = tuple(part for part in (*each.module.split("."), each.member) if part)
        if dots:
            return [f for folder in file.parents[dots - 1 : dots] for f in _files(folder, parts, 0)]
        if parts[0] not in self._homes:
            is_standard = parts[0] in sys.stdlib_module_names
            paths = (folder / parts[0] for folder in self._folders if not is_standard)
            homes = (
                p.parent for p in paths if p.with_suffix(".py").is_file() or any(p.glob("*.py"))
            )
            self._homes[parts[0]] = next(homes, None)
        home = self._homes[parts[0]]
        return _files(home, parts, 1) if home and not is_installed(home / parts[0]) else []


def _files(folder: Path, parts: tuple[str, ...], first: int) -> list[Path]:
    """Return the file of each package and module on the way to a dotted name."""
    stems = (os.path.join(folder, *parts[:n]) for n in range(first, len(parts) + 1))  # noqa: PTH118
    names = (name for stem in stems for name in (f"{stem}/__init__.py", f"{stem}.py"))
    return list(map(Path, filter(os.path.isfile, names)))


def _tree(file: Path) -> ast.Module:
    return _parsed(file.read_bytes())


@lru_cache(maxsize=4096)
def _parsed(source: bytes) -> ast.Module:
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError):  # which may never be imported
        return ast.Module([ast.Expr(ast.Constant(source))], [])


@lru_cache(maxsize=4096)
def _all_imports(tree: ast.Module) -> list[_Import]:
    return list(_imports(ast.walk(tree)))


def _imports(nodes: Iterable[ast.AST]) -> Iterator[_Import]:
    for node in nodes:
        if isinstance(node, ast.Import):
            for each in node.names:
                yield _Import(each.asname or each.name.partition(".")[0], each.name, None)
        elif isinstance(node, ast.Call) and _last_name(node.func) in (
            "import_module",
            "__import__",
        ):
            names = (each.value for each in node.args[:1] if isinstance(each, ast.Constant))
            yield from (_Import("", name, None) for name in names if name and isinstance(name, str))
        elif isinstance(node, ast.ImportFrom):
            module = "." * node.level + (node.module or "")
            yield from (_Import(e.asname or e.name, module, e.name) for e in node.names)


@lru_cache(maxsize=4096)
def _bindings(tree: ast.Module) -> list[tuple[ast.stmt, set[str], list[_Import]]]:
    """Return each top-level statement, with the names that it sets or changes, and its imports."""
    functions = {each.name: each for each in tree.body if isinstance(each, ast.FunctionDef)}
    assigned = (e for e in tree.body if isinstance(e, ast.Assign | ast.AnnAssign))
    data = {name for each in assigned for node in ast.walk(each) if (name := _changed_by(node))}
    found: list[tuple[ast.stmt, set[str], list[_Import]]] = []
    for statement in tree.body:
        imports = []
        if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            names = {statement.name}
            run = {name for each in statement.decorator_list for name in _free_names(each)}
        elif isinstance(statement, ast.If) and "__main__" in ast.dump(statement.test):
            continue
        else:
            inside = list(ast.walk(statement))
            names = {name for node in inside if (name := _changed_by(node))}
            imports = list(_imports(inside))
            run = _free_names(statement) if isinstance(statement, ast.Expr) else set()
        # A decorator, or a call that is made for its effect, may add to the file's own data.
        touched = run.union(*(_free_names(functions[name]) for name in run & functions.keys()))
        is_a_call = isinstance(statement, ast.Expr)
        found.append((statement, names | (touched - run if is_a_call else touched) & data, imports))
    return found


def _free_names(node: ast.AST) -> set[str]:
    """Return the names that some code takes from outside itself."""
    if isinstance(node, ast.Name):
        return {node.id}
    if not isinstance(node, _FUNCTIONS):
        return set[str]().union(*map(_free_names, ast.iter_child_nodes(node)))
    inside = list(ast.walk(node))
    local = {each.arg for each in inside if isinstance(each, ast.arg)}
    local |= {e.id for e in inside if isinstance(e, ast.Name) and isinstance(e.ctx, ast.Store)}
    local -= {name for each in inside if isinstance(each, ast.Global) for name in each.names}
    body = node.body if isinstance(node.body, list) else [node.body]
    around = [node.args, *getattr(node, "decorator_list", ())]
    return set[str]().union(
        *(_free_names(each) - local for each in body), *map(_free_names, around)
    )


def _last_name(node: ast.expr) -> str | None:
    return getattr(node, "attr", None) or getattr(node, "id", None)


def _changed_by(node: ast.AST) -> str | None:
    """Return the name that a node defines, assigns to or into, or calls a method of for effect."""
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return node.name
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        node = node.value.func if isinstance(node.value.func, ast.Attribute) else node
    elif not isinstance(getattr(node, "ctx", None), ast.Store):
        return None
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else None


@lru_cache(maxsize=4096)
def _hashed(node: ast.AST) -> str:
    return digest(_shape(node))


def _shape(node: object) -> object:
    """Return a tree as plain data. Unlike `ast.dump`, it is the same in each version of Python."""
    if isinstance(node, list):
        return list(map(_shape, node))
    if not isinstance(node, ast.AST):
        return ascii(node)
    fields = {
        name: _shape(value) for name, value in ast.iter_fields(node) if value not in (None, [])
    }
    return [type(node).__name__, fields]
