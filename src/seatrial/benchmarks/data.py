"""Benchmarks' files: fetches the public ones, and parses those and the user's for the readers.

A public file is downloaded on first use, checked against its SHA-256, and cached.
"""

import csv
import hashlib
import json
import os
import sys
from functools import cache
from http.client import HTTPException
from io import StringIO
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit
from urllib.request import HTTPSHandler, ProxyHandler, build_opener

import msgspec
from msgspec import Struct

from seatrial.errors import InputError, MeasurementError, Where
from seatrial.settings.environment import Environment
from seatrial.util.files import here, shown
from seatrial.util.network import CERTIFICATE_CURE, proxy_for, trusting
from seatrial.util.reading import read_text
from seatrial.util.wording import shorten
from seatrial.util.writing import EDITED, write

TIMEOUT = 60

Row = dict[str, Any]
File = str | Path  # the name of a public file, or one of the user's


class Form(Struct):
    """The size and the hash of a file's bytes."""

    bytes: int
    sha256: str


class Source(Form):
    """A public file, and where it can be downloaded."""

    urls: list[str]  # the best first
    is_start: bool = False  # of a longer file, of which no more is needed
    other_forms: dict[str, Form] = {}  # by address: the same text, saved in another way

    @property
    def most_bytes(self) -> int:
        """How much to read: enough for any form and, unless it may be longer, a byte more."""
        return max(form.bytes for form in (self, *self.other_forms.values())) + (not self.is_start)

    def matches(self, content: bytes) -> bool:
        hashes = [form.sha256 for form in (self, *self.other_forms.values())]
        return hashlib.sha256(content).hexdigest() in hashes


@cache
def sources() -> dict[str, Source]:
    listed = Path(__file__).with_name("sources.json").read_bytes()
    return msgspec.json.decode(listed, type=dict[str, Source])


def fetch(name: str) -> str:
    """Return a public file's text: from SEATRIAL_DATA, from the cache, or downloaded."""
    source = sources()[name]
    if folder := os.environ.get("SEATRIAL_DATA"):
        file = Path(folder, name)
        if not file.is_file():
            cure = f"Save {source.urls[0]} there, or unset the variable to have it downloaded."
            raise InputError(f"SEATRIAL_DATA has no {name}. {cure}")
        if not source.matches(content := _start(file, source)):
            cure = f"Replace it with {source.urls[0]}."
            raise InputError(f"{file} does not match its SHA-256, so scores would differ. {cure}")
    else:
        file = _cache() / source.sha256[:16] / Path(name).name
        if not file.is_file() or not source.matches(content := _start(file, source)):
            content = _download(name, source)
            _keep(file, content)
    text = content.decode("utf-8-sig").replace("\r\n", "\n")
    return text.rstrip("\n") if source.other_forms else text


def _cache() -> Path:
    if own := os.environ.get("SEATRIAL_CACHE"):
        return Path(own)
    usual = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA")
    return Path(usual or Path.home() / ".cache", "seatrial")


def _start(file: Path, source: Source) -> bytes:
    with file.open("rb") as content:
        return content.read(source.most_bytes)


def _download(name: str, source: Source) -> bytes:
    """Download a file from the mirror, or from the first address that has the right bytes."""
    mirror = os.environ.get("SEATRIAL_MIRROR")
    faults = []
    urls = [f"{mirror.rstrip('/')}/{name}"] if mirror else source.urls
    for url in urls:
        try:
            if source.matches(content := _read(url, name, source)):
                return content
            fault = "it does not match its SHA-256"
        except (OSError, ValueError, HTTPException) as error:
            fault = shorten(str(getattr(error, "reason", error)), 100)
            if close := getattr(error, "close", None):  # an HTTP error holds its response open
                close()
        faults.append(f"{urlsplit(url).hostname}: {fault}")
    is_untrusted = any("CERTIFICATE_VERIFY_FAILED" in fault for fault in faults)
    raise MeasurementError(
        f"cannot download {name} ({'; '.join(faults)}). Try again, or save {source.urls[0]} as "
        f"{name} in a folder, and point SEATRIAL_DATA at that."
        + (f" {CERTIFICATE_CURE}" if is_untrusted else "")
    )


def _read(url: str, name: str, source: Source) -> bytes:
    """Download one address, but never more than the stated size, whatever the server sends."""
    environment = Environment(here())  # for the proxy and certificates that a target would use
    proxy = proxy_for(url, environment.get)
    opener = build_opener(
        ProxyHandler({"http": proxy, "https": proxy} if proxy else {}),
        HTTPSHandler(context=trusting(environment.get, environment.folder)),
    )
    content = bytearray()
    label = f"Downloading {name}, {source.bytes / 1000:,.0f} kB"
    print(label, end="", file=sys.stderr, flush=True)
    try:
        with opener.open(url, timeout=TIMEOUT) as response:
            while chunk := response.read(min(2**16, source.most_bytes - len(content))):
                content += chunk
                if sys.stderr.isatty():
                    done = f"\r{label}: {len(content) / source.bytes:.0%}"
                    print(done, end="", file=sys.stderr, flush=True)
    finally:
        print(file=sys.stderr)
    return bytes(content)


def _keep(file: Path, content: bytes) -> None:
    """Write a download into the cache."""
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        cure = "Point SEATRIAL_CACHE at a folder that can be written."
        raise MeasurementError(f"cannot write {file.parent}: {error.strerror}. {cure}") from None
    write(file, [content], EDITED)


class Loaded(NamedTuple):
    """What a reader gives: a benchmark's cases, its examples and any settings."""

    cases: list[Row]
    examples: list[Row] = []
    settings: dict[str, Any] = {}  # of the scenario, where they come from the data


def text_of(file: File) -> str:
    return fetch(file) if isinstance(file, str) else read_text(file)


def place(file: File, line: int) -> Where:
    return Where(file if isinstance(file, str) else shown(file), line)


def document(file: File) -> Any:
    """Parse a file as one JSON value."""
    return _parsed(text_of(file), file, 0)


def lines(file: File) -> list[Any]:
    """Parse a file as JSON Lines."""
    numbered = enumerate(text_of(file).split("\n"))
    return [_parsed(line, file, above) for above, line in numbered if line.strip()]


def _parsed(text: str, file: File, above: int) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        where = place(file, above + getattr(error, "lineno", 1))
        raise InputError("invalid JSON. Check its quotes, commas and brackets.", where) from None


def cells(file: File, separator: str = ",") -> list[list[str]]:
    """Parse a table into its filled rows."""
    reader = csv.reader(StringIO(text_of(file)), delimiter=separator)
    try:
        return [row for row in reader if "".join(row).strip()]
    except csv.Error:
        raise InputError("a quote is not closed.", place(file, reader.line_num)) from None


def table(file: File, separator: str = ",") -> list[dict[str, str]]:
    """Parse a table into a mapping for each row under its header."""
    header, *rows = cells(file, separator)
    return [dict(zip(header, row, strict=True)) for row in rows]
