"""The one way in which a file is written: whole or not at all, and only over seatrial's own."""

import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from seatrial.errors import InputError, MeasurementError, SeatrialError
from seatrial.util.files import absolute, shown

LOCK_SECONDS = 120
OPENING_BYTES = 4000  # of a file, by which its kind is told


class Kind(NamedTuple):
    """A kind of file that seatrial writes. One may take the place of another of its kind."""

    name: str
    opening: bytes  # a pattern that only such a file starts with


NEW = Kind("", rb"(?!)")  # which replaces nothing
EDITED = Kind("", rb"")  # the file as it was just read, within `editing`
REPORT = Kind(
    "report of seatrial's",
    rb'<!doctype html>.*<meta name="generator" content="seatrial'
    rb'|<\?xml[^>]*>\s*<testsuites [^>]*name="seatrial"'
    rb"|### \S+ seatrial: |# Evaluation record: ",
)


def write(path: Path, chunks: Iterable[bytes], kind: Kind) -> None:
    """Write a file, which takes the place of any old one only once it is whole."""
    require_writable(path, kind)
    path = absolute(path)
    with _explained(path):
        if is_a_stream(path):
            with path.open("wb") as stream:
                stream.writelines(chunks)
            return
        real = path.resolve()  # so that a link stays one
        draft = real.with_name(f".{real.name[:200]}.{os.getpid()}.tmp")
        _clear_old_drafts(real)
        try:
            with draft.open("wb") as file:
                file.writelines(chunks)
                file.flush()
                os.fsync(file.fileno())
            if real.exists():
                shutil.copymode(real, draft)
            draft.replace(real)
        finally:
            with suppress(OSError):
                draft.unlink()


def write_new(files: dict[Path, str]) -> list[Path]:
    """Write all of these files or, if one exists or cannot be written, none."""
    if taken := next(filter(Path.exists, files), None):
        require_writable(taken, NEW)
    with ExitStack() as undo:
        for path, text in files.items():
            write(path, [text.encode()], NEW)
            undo.callback(absolute(path).unlink)
        undo.pop_all()
    return list(files)


def require_writable(path: Path, kind: Kind) -> None:
    """Refuse a path that cannot take a file of this kind. Ask before the work that makes it."""
    place = absolute(path)
    try:
        place.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {shown(path)}: {error.strerror}.") from None
    if place.is_dir():
        raise InputError(f"{shown(path)} is a folder. Name a file to write.")
    if kind is NEW and place.exists() and not is_a_stream(place):
        raise InputError(f"{shown(path)} already exists. Move it away, or name another.")
    if place.is_file() and not is_a_stream(place) and not is_own(place, kind):
        raise InputError(
            f"{shown(path)} exists, and is no {kind.name}. Name another file to write."
        )


def is_own(path: Path, kind: Kind) -> bool:
    """Whether a file is empty, or is one of this kind."""
    with _explained(path), absolute(path).open("rb") as file:
        opening = file.read(OPENING_BYTES).removeprefix(b"\xef\xbb\xbf")
    return not opening.strip() or re.match(kind.opening, opening, re.DOTALL) is not None


def is_a_stream(path: Path) -> bool:
    """Whether a path is a pipe or a device such as /dev/stdout, which can be written only once."""
    path = absolute(path)
    is_a_descriptor = path.parent.as_posix() in ("/dev", "/dev/fd", "/proc/self/fd")
    return is_a_descriptor or (path.exists() and not path.is_file() and not path.is_dir())


def withdraw(path: Path) -> None:
    """Empty a report that an earlier command left, which works even on a full disk."""
    with suppress(OSError, SeatrialError):
        if not is_a_stream(path) and is_own(path, REPORT):
            os.truncate(absolute(path), 0)


def home_of(folder: Path) -> Path:
    """Return where seatrial keeps its own files for the suites in a folder."""
    return absolute(Path(os.environ.get("SEATRIAL_HOME") or folder / ".seatrial"))


def make_own_folder(folder: Path) -> None:
    """Make the folder of a store or a lock. Git is told to ignore the usual one."""
    folder.mkdir(parents=True, exist_ok=True)
    if folder.name == ".seatrial" and not (folder / ".gitignore").exists():
        write(folder / ".gitignore", [b"*\n"], EDITED)


@contextmanager
def editing(folder: Path) -> Iterator[None]:
    """Wait until no other command is editing the files of a suite's folder, and keep them out."""
    from filelock import FileLock

    own = home_of(folder)
    with ExitStack() as held:
        try:
            make_own_folder(own)
            held.enter_context(FileLock(own / "edit.lock", LOCK_SECONDS, mode=0o666))
        except OSError as error:
            reason = error.strerror or "another command is still editing it"
            raise MeasurementError(f"cannot edit {shown(folder)}: {reason}.") from None
        yield


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cure = " If a program has it open, close it." if isinstance(error, PermissionError) else ""
        raise MeasurementError(f"cannot write {shown(path)}: {error.strerror}.{cure}") from None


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
