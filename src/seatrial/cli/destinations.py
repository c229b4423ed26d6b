"""The files that the user names for a command to write."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from seatrial.errors import InputError, MeasurementError
from seatrial.util.files import absolute, replacing, shown

_NEVER_WRITTEN = (".baseline.jsonl", ".labels.jsonl", ".yaml", ".yml")


def require_writable(*paths: Path | None) -> None:
    """Refuse a path that cannot take a report, before the run whose report would be lost."""
    for path in filter(None, paths):
        try:
            absolute(path).parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}.") from None
        if path.name.endswith(_NEVER_WRITTEN):
            raise InputError(
                f"{path} looks like a suite or a baseline. Name another file to write."
            )
        if absolute(path).is_dir():
            raise InputError(f"{path} is a folder. Name a file to write.")


def require_an_export(path: Path) -> None:
    """Refuse to overwrite a file that is no export. Case files have the same endings."""
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            if not re.match(rb'.{0,3}scenario(,case,variant|":".*","case":")', file.read(2000)):
                raise InputError(f"{path} exists, and is no export. Name another file to write.")


def is_a_stream(path: Path) -> bool:
    """Whether a path is a pipe or a device such as /dev/stdout, which can be written only once."""
    path = absolute(path)
    is_a_descriptor = path.parent.as_posix() in ("/dev", "/dev/fd", "/proc/self/fd")
    return is_a_descriptor or (path.exists() and not path.is_file())


def withdraw(*paths: Path | None) -> None:
    """Empty the reports that an earlier command left, which works even on a full disk."""
    for path in filter(None, paths):
        with suppress(OSError):
            if not path.name.endswith(_NEVER_WRITTEN) and not is_a_stream(path):
                os.truncate(absolute(path), 0)


def write(path: Path, chunks: Iterable[bytes]) -> None:
    """Write a file whole or not at all, unless it is a link, a pipe or a device."""
    path = absolute(path)
    if not (path.is_symlink() or is_a_stream(path)):
        with replacing(path) as draft:
            draft.writelines(chunks)
        return
    try:
        with path.open("wb") as file:
            file.writelines(chunks)
    except OSError as error:
        raise MeasurementError(f"cannot write {shown(path)}: {error.strerror}.") from None
