"""Reads a file's text, however it was saved."""

import codecs
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from seatrial.errors import InputError, Where
from seatrial.masking import mask
from seatrial.util.files import shown
from seatrial.util.wording import caution, shorten

MAX_FILE_BYTES = 1024**3
HEAD_BYTES = 8 * 1024**2  # from which a file's encoding is told

# Half of all short Western files are taken for one of these. Without them, they get Windows' own.
_LIKE_WESTERN = [
    *(f"{name}{number}" for name in ("cp", "windows-") for number in (1250, 1257, 1258)),
    *(f"{name}{number}" for name in ("cp", "ibm") for number in (437, 720, 775, *range(850, 866))),
    *(f"{name}{n}" for name in ("iso8859_", "iso-8859-") for n in (1, 2, 3, 4, 10, 13, 14, 15, 16)),
    *("mac_iceland", "mac_latin2", "mac_roman", "mac_turkish", "macroman", "hp_roman8"),
    *(
        "macintosh",
        "mac-roman",
        "maciceland",
        "maclatin2",
        "cp874",
        "cp932",
        "tis-620",
        "iso-8859-11",
    ),
]
_NOT_FOR_FILES = ("idna", "punycode", "raw-unicode-escape", "unicode-escape")


class FileEntry(NamedTuple):
    """A case file as a suite names it: `{file: cases.csv, encoding: cp1250}`."""

    file: str
    encoding: str | None = None


def check_encoding(name: str) -> None:
    """Refuse a name that is not that of an encoding of text files."""
    with suppress(LookupError, ValueError):
        if "a".encode(name) and codecs.lookup(name).name not in _NOT_FOR_FILES:
            return
    raise InputError(
        f"`{name}` is no encoding of text. Name one such as utf-8, cp1252, cp1250, gbk or cp932."
    )


def encoding_of(content: bytes, entry: FileEntry | None = None) -> str:
    """Return the encoding of a text. One that a suite names holds unless it is Unicode."""
    from bs4 import UnicodeDammit

    found = UnicodeDammit(content, user_encodings=["utf-8"], exclude_encodings=_LIKE_WESTERN)
    name = codecs.lookup(found.original_encoding or "utf-8").name
    if entry and entry.encoding and (content.isascii() or not name.startswith("utf")):
        return codecs.lookup(entry.encoding).name
    return name


def text_of(content: bytes) -> str:
    """Return the text of a file that is already in hand, as one from git is."""
    return (
        content.decode(encoding_of(content), "replace").removeprefix("\ufeff").replace("\r\n", "\n")
    )


def read_text(path: Path) -> str:
    """Return a file's text, with plain line ends."""
    require_size(path)
    return "".join(lines_of(path))


def require_size(path: Path) -> None:
    """Refuse a file that is too large to be held in memory."""
    with _explained(path):
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{shown(path)} is over the limit of 1 GB. Split it.")


def head_of(path: Path) -> bytes:
    """Return the first lines of a file that is meant to be text."""
    with _explained(path):
        if not path.is_file() and not path.is_dir() and path.exists():
            raise InputError(f"{shown(path)} is a device or a pipe. Name a file.")
        with path.open("rb") as file:
            head = b"".join(file.readlines(HEAD_BYTES))
            if file.peek(1):
                head = head[: len(head) // 2 * 2]  # a line end in UTF-16 is two bytes
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(
            f"{shown(path)} is a workbook or an archive. Name it .xlsx, or save it as CSV."
        )
    return head


def lines_of(path: Path, entry: FileEntry | None = None) -> Iterator[str]:
    """Yield a file's lines, with plain ends. `entry` is how a suite names a file of cases."""
    encoding = encoding_of(head_of(path), entry)
    is_a_guess = not encoding.startswith("utf") and not (entry and entry.encoding)
    with _explained(path), path.open(encoding=encoding, errors="seatrial.mark") as file:
        for number, line in enumerate(file, 1):
            if _UNREADABLE in line or (number == 1 and line.count("\0") > len(line) / 4):
                problem = f"this line is not {encoding} text. {_cure(entry, encoding)}"
                raise InputError(problem, Where(shown(path), number))
            if is_a_guess and not line.isascii():
                is_a_guess = False
                _tell_of_guess(path, encoding, number, line, entry)
            yield (line.lstrip("\ufeff") if number == 1 else line).removesuffix("\x1a")


# A decoder reads ahead, so its error would name the wrong line.
_UNREADABLE = "\ud800"
codecs.register_error("seatrial.mark", lambda error: (_UNREADABLE, getattr(error, "end", 0)))


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot read {shown(path)}: {error.strerror}.") from None
    except UnicodeError as error:
        problem = f"{error}. Name its encoding rightly, or save it as UTF-8."
        raise InputError(problem, Where(shown(path), 1)) from None


def _tell_of_guess(
    path: Path, encoding: str, number: int, line: str, entry: FileEntry | None
) -> None:
    """Log the encoding that was taken, with the first line by which to judge it."""
    line = mask(line[:10_000].rstrip())
    telling = re.search(r"[ -~]{0,40}[^\0-\x7f].*", line)
    sample = shorten(telling[0] if telling and len(line) > 120 else line, 120)
    evidence = f"See line {number}." if path.name == ".env" else f"Line {number} reads {sample!r}."
    said = f"{shown(path)} is not Unicode, and was read as {encoding}. {evidence} Is that wrong?"
    caution(shown(path), f"{said} {_cure(entry, encoding)}", None)


def _cure(entry: FileEntry | None, taken: str) -> str:
    if entry is None:
        return "Save it as UTF-8."
    file = entry.file
    if not re.fullmatch(r"[\w./-]+", file):
        file = json.dumps(file, ensure_ascii=False)
    example = f"`{{file: {file}, encoding: {'cp1252' if taken == 'cp1250' else 'cp1250'}}}`"
    return f"Name its encoding in the suite, as in {example}, or save it as UTF-8."
