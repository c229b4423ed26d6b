"""The files that a command is asked to write."""

import re
from collections.abc import Iterable
from pathlib import Path

from seatrial.errors import InputError
from seatrial.util.files import replacing


def require_writable(*paths: Path | None) -> None:
    """Before a run, so that its report is not lost after it."""
    for path in filter(None, paths):
        try:
            path.absolute().parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}.") from None
        if path.name.endswith((".baseline.jsonl", ".labels.jsonl", ".yaml", ".yml")):
            raise InputError(
                f"{path} looks like a suite or a baseline. Name another file to write."
            )
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a file to write.")


def require_an_export(path: Path) -> None:
    """Case files have the same endings as exports, and must not be overwritten by one."""
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            if not re.match(rb'.{0,3}scenario(,case,variant|":".*","case":")', file.read(2000)):
                raise InputError(f"{path} exists, and is no export. Name another file to write.")


def write(path: Path, chunks: Iterable[bytes]) -> None:
    # A pipe or a device such as /dev/stdout must be written to, not replaced.
    is_special = path.is_symlink() or (path.exists() and not path.is_file())
    with path.open("wb") if is_special else replacing(path) as file:
        file.writelines(chunks)
