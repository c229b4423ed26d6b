"""Reads text however it was saved, and writes it without ever leaving half a file."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from seatrial.errors import InputError, MeasurementError
from seatrial.util.encodings import FileEntry, decode, warn_of_guess

MAX_FILE_BYTES = 1024**3


def shown(path: Path) -> str:
    """Return the path as the user would type it from here."""
    path = Path(os.path.normpath(path.absolute()))
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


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
        draft.unlink(missing_ok=True)
