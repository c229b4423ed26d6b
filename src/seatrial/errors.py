"""The errors that seatrial raises, and the place in a file that one points to."""

from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct

from seatrial.masking import mask_secrets


class Where(Struct, frozen=True, gc=False):
    """A place in one of the user's files. Line 0 stands for the file as a whole."""

    file: str
    line: int = 0
    lines: dict[str | int, int] | None = None  # of the keys or items within

    def at(self, key: str | int) -> "Where":
        """Return the place of a key or an item within, or this place if that is not known."""
        return Where(self.file, (self.lines or {}).get(key, self.line))

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


class SeatrialError(Exception):
    """A problem that the user can cure. The message says how."""

    def __str__(self) -> str:
        return mask_secrets(super().__str__())


class InputError(SeatrialError):
    """The command, the suite or a case file is invalid. Nothing was called."""

    def __init__(self, message: str, where: Where | None = None) -> None:
        super().__init__(message)
        self.where = where

    def __str__(self) -> str:
        return f"{self.where}: {super().__str__()}" if self.where else super().__str__()


class MeasurementError(SeatrialError):
    """The input is valid, but there is nothing to measure or to decide on."""


class TrialError(Exception):
    """One trial has no result. It is recorded, and is neither a pass nor a zero."""


class CheckError(TrialError):
    """A check raised on a reply, in a way that the reply may account for."""


class UnlabelledError(Exception):
    """No person has labelled this reply yet, so it has no score."""


class SuspectError(TrialError):
    """A failure that may be about one case alone.

    Many in a row are about the settings, and stop the run.
    """


class TransientError(TrialError):
    """A failure after which the same call may work in a moment."""

    def __init__(
        self, message: str, wait: float | None = None, *, is_throttled: bool = False
    ) -> None:
        super().__init__(message)
        self.wait = wait
        self.is_throttled = is_throttled


class UnreachableError(TransientError):
    """A failure to reach the target at all. Once the retries are spent, the run stops."""


class LostSessionError(TrialError):
    """A turn that failed may still have changed the application's session, which is now spoilt."""


class FatalError(TrialError):
    """A failure that every other call would share, so the run stops."""


@contextmanager
def located(where: Where | None) -> Iterator[None]:
    """Give a place to any InputError that has none."""
    try:
        yield
    except InputError as error:
        error.where = error.where or where
        raise
