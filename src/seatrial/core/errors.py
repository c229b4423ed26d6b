"""What can go wrong, and the words to say it with."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from seatrial.core.source import Where


class SeatrialError(Exception):
    """A problem that the user can cure. The message says how."""


class InputError(SeatrialError):
    """The command, the suite or a case file is invalid. Nothing was called."""

    def __init__(self, message: str, where: Where | None = None) -> None:
        super().__init__(message)
        self.where = where

    def __str__(self) -> str:
        return f"{self.where}: {self.args[0]}" if self.where else str(self.args[0])


class MeasurementError(SeatrialError):
    """The input is valid, but there is nothing to measure or to decide on."""


class TrialError(Exception):
    """One trial has no result. It is recorded, and is neither a pass nor a zero."""


class UnlabelledError(Exception):
    """No person has labelled this reply yet, so it has no score."""


class SuspectError(TrialError):
    """This may be about one case. Many in a row are about the settings, and stop the run."""


class TransientError(TrialError):
    """The same call may work in a moment."""

    def __init__(
        self, message: str, wait: float | None = None, *, is_throttled: bool = False
    ) -> None:
        super().__init__(message)
        self.wait, self.is_throttled = wait, is_throttled


class UnreachableError(TransientError):
    """Nothing answers. Once the retries are spent, the run stops."""


class FatalError(TrialError):
    """Every other call would fail in the same way, so the run stops."""


@contextmanager
def located(where: Where | None) -> Iterator[None]:
    """Give a place to any InputError that has none."""
    try:
        yield
    except InputError as error:
        error.where = error.where or where
        raise


def nearest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    from difflib import get_close_matches

    by_lower = {name.lower(): name for name in known}
    close = get_close_matches(word.lower()[:100], by_lower, n=1, cutoff=cutoff)
    return by_lower[close[0]] if close else None


def suggest(word: str, known: Iterable[str]) -> str:
    """The cure for a mistyped name: the nearest valid one, or else all of them."""
    names = list(known)
    if close := nearest(word, names):
        return f"Did you mean `{close}`?"
    return f"Choose from: {listing(names, 24)}." if names else "There are none."


def listing(names: Sequence[str], most: int = 5) -> str:
    shown = ", ".join(names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def shorten(text: str, length: int = 60) -> str:
    line = " ".join(text[: length * 4].split())
    return line if len(line) <= length and len(text) <= length * 4 else line[: length - 1] + "…"


def quote(value: object, length: int = 60) -> str:
    return f'"{shorten(value, length)}"' if isinstance(value, str) else shorten(repr(value), length)
