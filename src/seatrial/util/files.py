"""Paths as the user means them, wherever the user's code has moved the working folder."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from seatrial.errors import InputError

_start: ContextVar[Path | None] = ContextVar("start", default=None)


def here() -> Path:
    """Return the folder that the command started in, wherever the user's code has gone since."""
    return _start.get() or Path.cwd()


@contextmanager
def fixing_the_folder() -> Iterator[None]:
    """Have `here` stay what it is now, and go back there at the end."""
    try:
        folder = here()
    except OSError:
        raise InputError("the working folder no longer exists. Change to another.") from None
    token = _start.set(folder)
    try:
        yield
    finally:
        _start.reset(token)
        with suppress(OSError):
            os.chdir(folder)


def absolute(path: Path) -> Path:
    """Return a path that the user gave, from the root."""
    return path if path.is_absolute() else here() / path


def shown(path: Path) -> str:
    """Return the path as the user would type it from here."""
    path = Path(os.path.normpath(absolute(path)))
    return str(path.relative_to(here()) if path.is_relative_to(here()) else path)


def beside(suite_file: Path, ending: str) -> Path:
    """Return the path of a file that belongs beside a suite, such as its baseline.

    An edition's name has a colon, which not every file system allows.
    """
    return suite_file.with_name(suite_file.stem.replace("edition:", "edition-") + ending)
