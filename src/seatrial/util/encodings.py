"""Turns a file's bytes into text and back. Only for what is not UTF-8 is chardet asked."""

import codecs
import json
import logging
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from seatrial.errors import InputError, Where

# What chardet may choose from. With the DOS, Mac and rarer ISO pages too, it misreads Western text.
_WIDE = ("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
_CODE_PAGES = (
    *("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874"),
    *("cp932", "gb18030", "cp949", "big5hkscs", "iso8859-2", "koi8-r", "euc_jis_2004"),
)
_OPENING_LINES = 5  # with fewer, one accent misleads chardet; with more, English rows do
_TIE = 0.02  # in confidence. A lone accent fits many pages, and cp1252 is by far the commonest
_CONTROLS = bytes([*range(9), *range(14, 32)])  # with these, chardet takes a text for binary
_NOT_FOR_FILES = ("idna", "punycode", "raw-unicode-escape", "unicode-escape")
_LINE_END = re.compile(r"\r\n|\r|\n")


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


def saved_like(old: bytes, text: str, entry: FileEntry | None = None) -> bytes:
    """Encode a text with the encoding, the mark and the line ends of the file that it replaces.

    Raises InputError if the result would not be read back as that text.
    """
    _, encoding = decode(old, "the file", entry)
    if encoding == "utf-8-sig":
        encoding = "utf-8"
    elif encoding in ("utf-16", "utf-32"):
        encoding += "-be" if old.startswith("\ufeff".encode(f"{encoding}-be")) else "-le"
    before = old.decode(encoding)
    mark = "\ufeff" if before.startswith("\ufeff") else ""
    # Line by line, since a spreadsheet ends its rows in one way and a cell's lines in another.
    ends = _LINE_END.findall(before) or ["\n"]
    remaining = iter(ends)
    with suppress(UnicodeError, InputError):
        new = (mark + re.sub("\n", lambda _: next(remaining, ends[0]), text)).encode(encoding)
        if decode(new, "the file", entry)[0] == text:
            return new
    raise InputError(f"its encoding, {encoding}, cannot keep this text. Save the file as UTF-8.")


def decode(data: bytes, file: str, entry: FileEntry | None) -> tuple[str, str]:
    """Return the text, and the encoding that it was read in."""
    named = codecs.lookup(entry.encoding).name if entry and entry.encoding else None
    is_wide = _is_wide(data)
    if not is_wide and _is_utf8(data) and not (named and data.isascii()):
        return _plain(data.decode()), "utf-8"
    encoding = named or _guess(data, is_wide)
    if not encoding:
        raise InputError(f"cannot tell this file's encoding. {_cure(entry)}", Where(file, 1))
    line = 1
    if is_wide == (encoding in _WIDE) or (encoding in _WIDE and b"\0" in data):
        try:
            text = _plain(data.decode(encoding))
        except UnicodeDecodeError as error:
            line += _plain(data[: error.start].decode(encoding, "replace")).count("\n")
        else:
            # Outside the Latin alphabet a short line can be UTF-8 by chance, so a name is trusted.
            if not is_wide and (not named or len("é".encode(named, "ignore")) == 1):
                _refuse_a_mix(data, file, entry)
            return text, encoding
    raise InputError(f"this line is not {encoding} text. {_cure(entry)}", Where(file, line))


def _is_wide(data: bytes) -> bool:
    """Tell whether this is UTF-16 or UTF-32, in which English is valid UTF-8 but half NULs."""
    start = data[:200]
    return start[:2] in (codecs.BOM_LE, codecs.BOM_BE) or start.count(0) > len(start) / 4


def _is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def _guess(data: bytes, is_wide: bool) -> str | None:
    """Ask chardet for the encoding. It weighs only 16 KB, so it is spared most ASCII lines."""
    import chardet

    if not is_wide:
        lines = data.translate(None, _CONTROLS).splitlines(keepends=True)
        telling = (line for line in lines[_OPENING_LINES:] if not line.isascii())
        data = b"".join([*lines[:_OPENING_LINES], *telling])
    ranked = chardet.detect_all(
        data,
        ignore_threshold=True,
        max_bytes=len(data),
        include_encodings=_WIDE if is_wide else _CODE_PAGES,
        no_match_encoding=None,
        compat_names=False,
    )
    close = [
        each["encoding"] for each in ranked if each["confidence"] > ranked[0]["confidence"] - _TIE
    ]
    return "cp1252" if "cp1252" in close else close[0]


def _plain(text: str) -> str:
    """Return a text with plain line ends, and no byte-order or end-of-file mark."""
    return text.replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff").removesuffix("\x1a")


def _refuse_a_mix(data: bytes, file: str, entry: FileEntry | None) -> None:
    """Refuse a file that is only partly UTF-8, since any one encoding garbles some of it."""
    # Other pairs of bytes, such as those of `ß…`, are valid UTF-8 by chance.
    telltale = re.compile(rb"[\xc2-\xc5][\x80-\xbf]|[\x80-\xff]{3}")
    lines = list(enumerate(data.splitlines(), 1))
    in_utf8 = next((n for n, line in lines if telltale.search(line) and _is_utf8(line)), None)
    if in_utf8:
        other = next(number for number, line in lines if not _is_utf8(line))
        cure = "Type this line again, and save the file as UTF-8."
        if entry and not entry.encoding:
            cure += f" If it is all in one encoding, name that: {_naming(entry)}."
        raise InputError(
            f"this line is not UTF-8, but line {in_utf8} is. {cure}", Where(file, other)
        )


def warn_of_guess(text: str, encoding: str, file: str, entry: FileEntry | None) -> None:
    """Log the encoding that was taken, with the first line by which to judge it."""
    found = re.search(r"[A-Za-z]{0,20}[^\0-\x7f]", text)
    if not found:
        return
    start = text.rfind("\n", 0, found.start()) + 1
    sample = text[start : start + 201].partition("\n")[0]
    if len(sample) > 200:
        # What is left of a key or a number that was cut in two would escape masking.
        part = text[found.start() : found.start() + 80].partition("\n")[0]
        sample = "..." + re.sub(r"[\d ]*[!-~]*$", "", part) + "..."
    number = text.count("\n", 0, start) + 1
    holds_secrets = Path(file).name == ".env"
    evidence = f"See line {number}." if holds_secrets else f"Line {number} reads {sample!r}."
    logging.getLogger("seatrial").warning(
        "%s is not Unicode, and was read as %s. %s Is that wrong? %s",
        *(file, encoding, evidence, _cure(entry, encoding)),
        extra={"about": file},
    )


def _cure(entry: FileEntry | None, taken: str | None = None) -> str:
    if entry is None:
        return "Save it as UTF-8."
    return f"Name its encoding in the suite, as in {_naming(entry, taken)}, or save it as UTF-8."


def _naming(entry: FileEntry, taken: str | None = None) -> str:
    """Return an example of how to name an encoding, other than the one that was taken."""
    file = entry.file
    if not re.fullmatch(r"[\w./-]+", file):
        file = json.dumps(file, ensure_ascii=False)
    example = "cp1252" if "cp1250" in (taken, entry.encoding) else "cp1250"
    return f"`{{file: {file}, encoding: {example}}}`"
