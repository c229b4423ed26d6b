"""Sends results to stdout or a named file, and everything else to stderr."""

import errno
import logging
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import IO, Any, NoReturn

from rich.console import Console

from seatrial.errors import InputError, SeatrialError
from seatrial.model.run import SuiteStamp
from seatrial.model.verdict import Verdict
from seatrial.report import document
from seatrial.report.screen import Screen
from seatrial.text.leaks import mask
from seatrial.util.files import replacing


class Output:
    """One command's output. With `--json`, stdout has only the JSON, and text goes to stderr."""

    def __init__(self, as_json: bool) -> None:
        self.as_json = as_json
        self.suite: SuiteStamp | None = None
        self.on_interrupt = "Interrupted."
        self._stdout = sys.stdout
        self.stderr = Console(file=sys.stderr, highlight=False)

    @contextmanager
    def guarding(self) -> Iterator[None]:
        """Point stdout's descriptor at stderr while JSON is being written.

        A target's child processes and C code write to the descriptor, past `sys.stdout`.
        """
        if not self.as_json or (original := self._stdout) is not sys.__stdout__:
            yield
            return
        with os.fdopen(os.dup(1), "w", encoding="utf-8") as self._stdout:
            os.dup2(2, 1)
            try:
                yield
            finally:
                os.dup2(self._stdout.fileno(), 1)
                self._stdout = original

    def show(self, screen: Screen) -> None:
        console = self.stderr if self.as_json else Console(file=self._stdout, highlight=False)
        with console.capture() as captured:
            screen.print(console)
        with _while_read(console.file):
            console.file.write(captured.get())

    def say(self, message: str, style: str = "") -> None:
        screen = Screen()
        screen.line((message, style))
        self.show(screen)

    def emit(self, data: dict[str, Any]) -> None:
        """Write data to stdout, if JSON was asked for."""
        if self.as_json:
            self.stream([document.encode(data)])

    def stream(self, chunks: Iterable[bytes]) -> None:
        with _while_read(self._stdout):
            self._stdout.flush()
            self._stdout.buffer.writelines(chunks)

    def fail(self, message: str, code: int) -> NoReturn:
        """Print an error on stderr, and exit with this code."""
        screen = Screen()
        screen.line(("error: " if code != 130 else "", "bold red"), message, hang=None)
        screen.print(self.stderr)
        sys.exit(code)


class _Warnings(logging.Handler):
    """Prints the library's warnings as inert, masked text, once for each file that they concern."""

    def __init__(self, console: Console) -> None:
        super().__init__(logging.WARNING)
        self._console = console
        self._seen: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        about = getattr(record, "about", record.getMessage())
        if about not in self._seen:
            self._seen.add(about)
            screen = Screen()
            screen.line(("warning: ", "bold yellow"), mask(record.getMessage()), hang=None)
            screen.print(self._console)


@contextmanager
def _showing_warnings(console: Console) -> Iterator[None]:
    """Send the library's warnings to a console, and to no handler that a target has set up."""
    logger = logging.getLogger("seatrial")
    handler = _Warnings(console)
    did_propagate = logger.propagate
    logger.addHandler(handler)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.propagate = did_propagate


@contextmanager
def _while_read(stream: IO[str]) -> Iterator[None]:
    """Ignore a reader that leaves early, as `head` does, so that the exit code stands."""
    try:
        yield
        stream.flush()
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.EINVAL):  # the second is Windows' word for it
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


@contextmanager
def reporting(as_json: bool = False) -> Iterator[Output]:
    """Turn errors into one message and an exit code, and keep a target's prints off stdout."""
    output = Output(as_json)
    try:
        with redirect_stdout(sys.stderr), output.guarding(), _showing_warnings(output.stderr):
            yield output
    except InputError as error:
        output.fail(str(error), 2)
    except SeatrialError as error:
        output.emit(document.of_verdict(Verdict.unmeasured(error), output.suite))
        output.fail(str(error), 3)
    except KeyboardInterrupt:
        output.fail(output.on_interrupt, 130)


def require_writable(*paths: Path | None) -> None:
    """Refuse a path that cannot take a report, before the run whose report would be lost."""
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
    """Refuse to overwrite a file that is no export. Case files have the same endings."""
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            if not re.match(rb'.{0,3}scenario(,case,variant|":".*","case":")', file.read(2000)):
                raise InputError(f"{path} exists, and is no export. Name another file to write.")


def write(path: Path, chunks: Iterable[bytes]) -> None:
    """Write a file whole or not at all, unless it is a link, a pipe or a device."""
    # A pipe or a device such as /dev/stdout must be written to, not replaced.
    if path.is_symlink() or (path.exists() and not path.is_file()):
        with path.open("wb") as file:
            file.writelines(chunks)
    else:
        with replacing(path) as draft:
            draft.writelines(chunks)
