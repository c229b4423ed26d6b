"""Reads text however it was saved, and writes it without ever leaving half a file."""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO

from seatrial.errors import InputError, MeasurementError
from seatrial.util.digest import digest
from seatrial.util.encodings import FileEntry, decode, warn_of_guess

MAX_FILE_BYTES = 1024**3
LOCK_SECONDS = 120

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


def read_text(path: Path, entry: FileEntry | None = None) -> str:
    """Return a file's text, with plain line ends. If its encoding is a guess, log a warning.

    `entry` is given for a case file, whose encoding a suite can name.
    """
    data = _read_bytes(path)
    text, encoding = decode(data, shown(path), entry)
    if not encoding.startswith("utf") and not (entry and entry.encoding):
        warn_of_guess(text, encoding, shown(path), entry)
    return text


def code_page_of(path: Path) -> str | None:
    """Return the encoding that `read_text` guesses for a file, or None if the file is Unicode."""
    _, encoding = decode(_read_bytes(path), shown(path), None)
    return None if encoding.startswith("utf") else encoding


def _read_bytes(path: Path) -> bytes:
    """Read a file that is meant to be text, refusing one that is too large or an archive."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES or path.is_char_device():
            raise InputError(f"{shown(path)} is over the limit of 1 GB. Split it.")
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {shown(path)}: {error.strerror}.") from None
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(
            f"{shown(path)} is a workbook or an archive. Name it .xlsx, or save it as CSV."
        )
    return data


def write_new(files: dict[Path, str]) -> list[Path]:
    """Write all of these files or, if one of them exists, none."""
    if taken := next(filter(Path.exists, files), None):
        raise InputError(f"{shown(taken)} already exists. Move it away, or name another folder.")
    try:
        for path, text in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8", newline="\n")
    except OSError as error:
        raise InputError(f"cannot write {error.filename}: {error.strerror}.") from None
    return list(files)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write a file that takes the old one's place only once it is whole."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        _clear_old_drafts(path)
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    except OSError as error:
        message = f"cannot write {shown(path)}: {error.strerror}."
        if isinstance(error, PermissionError):
            message += " If a program has it open, close it."
        raise MeasurementError(message) from None
    finally:
        with suppress(OSError):
            draft.unlink()


def _clear_old_drafts(path: Path) -> None:
    """Delete the drafts of a file that were left by a process which was killed."""
    pattern = re.compile(rf"\.{re.escape(path.name)}\.(\d{{1,9}})\.tmp")
    with suppress(OSError):
        for each in path.parent.glob(".*.tmp"):
            if (match := pattern.fullmatch(each.name)) and not _may_be_writing(int(match[1])):
                each.unlink()


def _may_be_writing(process: int) -> bool:
    if sys.platform == "win32":
        return False  # there, a file that is still open cannot be deleted
    try:
        os.kill(process, 0)
    except ProcessLookupError:
        return False
    except PermissionError:  # it is another user's
        pass
    return True


@contextmanager
def editing(folder: Path) -> Iterator[None]:
    """Wait until no other command is editing the files of this folder, and keep them out."""
    import tempfile

    from filelock import FileLock

    name = f"seatrial-{digest([str(folder.resolve()), os.environ.get('USER')])}.lock"
    with ExitStack() as held:
        try:
            held.enter_context(FileLock(Path(tempfile.gettempdir(), name), LOCK_SECONDS))
        except OSError as error:
            reason = error.strerror or "another command is still editing it"
            raise MeasurementError(f"cannot edit {shown(folder)}: {reason}.") from None
        yield
