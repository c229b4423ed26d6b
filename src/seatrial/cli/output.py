"""Sends results to stdout, and everything else to stderr."""

import errno
import logging
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import IO, Any, NoReturn, cast

from rich.console import Console

from seatrial.cli import process
from seatrial.errors import InputError, MeasurementError, SeatrialError
from seatrial.masking import secrets
from seatrial.model.run import SuiteStamp
from seatrial.model.verdict import Verdict
from seatrial.report import data, terminal
from seatrial.report.document import Document
from seatrial.util import signals
from seatrial.util.files import fixing_the_folder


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
                if not process.is_own:  # or the user's threads may yet print
                    os.dup2(self._stdout.fileno(), 1)
                self._stdout = original

    def show(self, document: Document) -> None:
        console = self.stderr if self.as_json else Console(file=self._stdout, highlight=False)
        if console.legacy_windows and console.is_terminal:  # it takes calls, and no escape codes
            terminal.show(document, console)
            return
        with console.capture() as captured:
            terminal.show(document, console)
        with _while_read(console.file):
            console.file.write(captured.get())

    def say(self, message: str, style: str = "") -> None:
        document = Document(is_local=True)
        document.line((message, style))
        self.show(document)

    def emit(self, content: dict[str, Any], *, is_local: bool = False) -> None:
        """Write content to stdout, if JSON was asked for."""
        if self.as_json:
            self.stream([data.encode(content, is_local=is_local)])

    def stream(self, chunks: Iterable[bytes]) -> None:
        with _while_read(self._stdout):
            self._stdout.flush()
            self._stdout.buffer.writelines(chunks)

    def fail(self, message: str, code: int) -> NoReturn:
        """Print an error on stderr, and exit with this code."""
        document = Document()
        document.message(("error: " if code != 130 else "", "bold red"), text=message, hang=None)
        terminal.show(document, self.stderr)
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
            document = Document()
            document.line(("warning: ", "bold yellow"), record.getMessage(), hang=None)
            terminal.show(document, self._console)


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
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if error.errno not in (errno.EPIPE, errno.EINVAL):  # the second is Windows' word for it
            raise MeasurementError(f"cannot write the output: {error.strerror}.") from None


class _MaskedStream:
    """A stream for what the user's code prints or logs, which masks the secrets in it."""

    def __init__(self, stream: IO[str]) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(secrets.mask_secrets(text))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def reporting(as_json: bool = False) -> Iterator[Output]:
    """Turn errors into one message and an exit code, and keep a target's prints off stdout."""
    secrets.known.clear()
    secrets.in_use.clear()
    secrets.suspected.clear()
    secrets.learn_variables(os.environ)
    output = Output(as_json)
    theirs = cast(IO[str], _MaskedStream(sys.stderr))
    with redirect_stdout(theirs), redirect_stderr(theirs), output.guarding():
        try:
            signals.allow()
            with fixing_the_folder(), _showing_warnings(output.stderr):
                yield output
        except InputError as error:
            output.fail(str(error), 2)
        except SeatrialError as error:
            with suppress(SeatrialError):
                output.emit(data.of_verdict(Verdict.unmeasured(error), output.suite))
            output.fail(str(error), 3)
        except KeyboardInterrupt:
            output.fail(output.on_interrupt, 130)
