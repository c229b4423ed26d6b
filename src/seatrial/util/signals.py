"""Interruptions of the command line: Ctrl-C, and a CI job that is cancelled.

One that comes during start-up waits, so that it never lands inside an import, and a gate can
first withdraw its last reports.
"""

import os
import signal
from types import FrameType

_ENDINGS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]

_taken: list[int] = []  # the signals that were at their defaults, and are now handled here
_waiting: list[int] = []
_blocked_before: list[set[int]] = []


def put_off() -> None:
    """Note interruptions without acting on them, until `allow` is called."""
    if _taken:
        return
    for number in (signal.SIGINT, *_ENDINGS):
        if signal.getsignal(number) in (signal.SIG_DFL, signal.default_int_handler):
            _taken.append(number)
            signal.signal(number, _note)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=_block, after_in_parent=_unblock, after_in_child=_hand_back)


def allow() -> None:
    """Handle each interruption as Ctrl-C from now on, and raise one that was put off."""
    for number in _taken:
        signal.signal(number, signal.default_int_handler if number == signal.SIGINT else _interrupt)
    if _waiting:
        _waiting.clear()
        raise KeyboardInterrupt


def _note(number: int, frame: FrameType | None) -> None:
    _waiting.append(number)


def _interrupt(number: int, frame: FrameType | None) -> None:
    """Handle a signal as Ctrl-C, so that a cancelled CI job saves trials and ends programs."""
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler):
        handler = signal.default_int_handler
    handler(number, frame)


def _block() -> None:
    """Hold signals back during a fork, or one that is sent to the child at once would be lost."""
    _blocked_before.append(set(signal.pthread_sigmask(signal.SIG_BLOCK, _taken)))


def _unblock() -> None:
    signal.pthread_sigmask(signal.SIG_UNBLOCK, set(_taken) - _blocked_before.pop())


def _hand_back() -> None:
    """Give a child that the user's code forks the handlers of plain Python."""
    for number in _taken:
        if number == signal.SIGINT:
            signal.signal(number, signal.default_int_handler)
        elif signal.getsignal(number) is _interrupt:
            signal.signal(number, signal.SIG_DFL)
    _unblock()
