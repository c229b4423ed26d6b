"""Keeps the user's code from ending the process with an exit code that reads as a verdict."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

from seatrial.errors import MeasurementError

NO_VERDICT = 3

exit_now = os._exit
_guards: list[tuple[int, int | None]] = []  # the process, and its exit code if that is known


@contextmanager
def guarding_the_exit() -> Iterator[None]:
    """Turn `sys.exit` into a MeasurementError, and `os._exit` into exit code 3."""
    guard = (os.getpid(), None)
    _guards.append(guard)
    os._exit = _exit
    try:
        yield
    except SystemExit as error:
        raise MeasurementError(f"the code on trial called sys.exit({error.code!r}).") from error
    finally:
        _guards.remove(guard)
        if not _guards:
            os._exit = exit_now


def hold_exit_code(code: int) -> None:
    """Have the process end with this code, even if an exit handler calls `os._exit`."""
    _guards.append((os.getpid(), code))
    os._exit = _exit


def _exit(status: int) -> NoReturn:
    """Stand in for `os._exit`. A forked child ends as it asks to."""
    process, code = _guards[-1] if _guards else (None, None)
    if process != os.getpid():
        exit_now(status)
    if code is None:
        with suppress(OSError, ValueError):
            message = f"error: the code on trial called os._exit({status}), so there is no verdict."
            print(message, file=sys.stderr, flush=True)
    exit_now(NO_VERDICT if code is None else code)
