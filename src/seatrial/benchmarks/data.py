"""Fetches public data: downloaded on first use, checked against its SHA-256, and cached."""

import hashlib
import os
import sys
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from seatrial.errors import InputError, MeasurementError
from seatrial.settings.environment import Environment
from seatrial.util.files import here, replacing
from seatrial.util.network import CERTIFICATE_CURE, proxy_for, trusting
from seatrial.util.wording import shorten

if TYPE_CHECKING:
    from urllib.request import OpenerDirector

TIMEOUT = 60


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
        if (content := _checked(_start(file, source), source)) is None:
            cure = f"Replace it with {source.urls[0]}."
            raise InputError(f"{file} does not match its SHA-256, so scores would differ. {cure}")
    else:
        file = _cache() / source.sha256[:16] / Path(name).name
        if not file.is_file() or (content := _checked(_start(file, source), source)) is None:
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


def _checked(content: bytes, source: Source) -> bytes | None:
    hashes = [form.sha256 for form in (source, *source.other_forms.values())]
    return content if hashlib.sha256(content).hexdigest() in hashes else None


def _download(name: str, source: Source) -> bytes:
    """Download a file from the mirror, or from the first address that has the right bytes."""
    from http.client import HTTPException
    from urllib.parse import urlsplit

    mirror = os.environ.get("SEATRIAL_MIRROR")
    faults = []
    urls = [f"{mirror.rstrip('/')}/{name}"] if mirror else source.urls
    for url in urls:
        try:
            if content := _checked(_read(url, name, source), source):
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
    content = bytearray()
    label = f"Downloading {name}, {source.bytes / 1000:,.0f} kB"
    print(label, end="", file=sys.stderr, flush=True)
    try:
        with _opener_for(url).open(url, timeout=TIMEOUT) as response:
            while chunk := response.read(min(2**16, source.most_bytes - len(content))):
                content += chunk
                if sys.stderr.isatty():
                    done = f"\r{label}: {len(content) / source.bytes:.0%}"
                    print(done, end="", file=sys.stderr, flush=True)
    finally:
        print(file=sys.stderr)
    return bytes(content)


def _opener_for(url: str) -> "OpenerDirector":
    """Return a client with the proxy and the certificates that a target would use."""
    from urllib.request import HTTPSHandler, ProxyHandler, build_opener

    environment = Environment(here())
    proxy = proxy_for(url, environment.get)
    return build_opener(
        ProxyHandler({"http": proxy, "https": proxy} if proxy else {}),
        HTTPSHandler(context=trusting(environment.get, environment.folder)),
    )


def _keep(file: Path, content: bytes) -> None:
    """Write a download into the cache."""
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        cure = "Point SEATRIAL_CACHE at a folder that can be written."
        raise MeasurementError(f"cannot write {file.parent}: {error.strerror}. {cure}") from None
    with replacing(file) as written:
        written.write(content)
