"""Reads text however it was saved, and writes it without ever leaving half a file."""

import codecs
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from seatrial.errors import InputError, MeasurementError, Where

MAX_FILE_BYTES = 1024**3

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
# Western text has its accents in ones and twos. Longer runs are another script, and a valid
# UTF-8 sequence means that the file mixes encodings.
_NOT_WESTERN = re.compile(rb"[\xa1-\xff]{3}|[\xc2-\xc5][\x80-\xbf]|\xe2\x80|[\x81\x8d\x8f\x90\x9d]")


def shown(path: Path) -> str:
    """The path as the user would type it from here."""
    path = Path(os.path.normpath(path.absolute()))
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def beside(suite_file: Path, ending: str) -> Path:
    """An edition's name has a colon, which not every file system allows."""
    return suite_file.with_name(suite_file.stem.replace("edition:", "edition-") + ending)


def read_text(path: Path) -> str:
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
    try:
        text = _decode(data)
    except UnicodeDecodeError as error:
        where = Where(shown(path), data.count(b"\n", 0, error.start) + 1)
        raise InputError("cannot tell this file's encoding. Save it as UTF-8.", where) from None
    return text.replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff").removesuffix("\x1a")


def _decode(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return data.decode(encoding)
    if data[:200].count(0) > len(data[:200]) / 4:
        return data.decode("utf-16-be" if data[0] == 0 else "utf-16-le")
    try:
        return data.decode()
    except UnicodeDecodeError:
        is_old_mac = b"\r" in data and b"\n" not in data
        if is_old_mac or _NOT_WESTERN.search(data):
            raise
        return data.decode("cp1252")


def saved_like(old: bytes, text: str) -> bytes:
    """With the encoding, the mark and the line ends of the file that it replaces."""
    before = _decode(old)
    text = text.replace("\n", "\r\n") if "\r\n" in before else text
    for encoding in ("utf-8", "utf-16-le", "utf-16-be", "cp1252"):
        for mark in ("", "\ufeff"):
            with suppress(UnicodeEncodeError):
                if (mark + before).encode(encoding) == old:
                    return (mark + text).encode(encoding)
    return text.encode("utf-8-sig")  # its own encoding has no place for the new text


def write_new(files: dict[Path, str]) -> list[Path]:
    """All of them or, if one exists, none."""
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
        cure = " If a program has it open, close it." * isinstance(error, PermissionError)
        raise MeasurementError(f"cannot write {shown(path)}: {error.strerror}.{cure}") from None
    finally:
        draft.unlink(missing_ok=True)
