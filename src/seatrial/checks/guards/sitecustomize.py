"""Python loads this before a `program` check's command, so that a reply cannot pass by exiting.

An exit that the reply's code asks for, and that no test catches, fails whatever its code.
"""

import builtins
import os
import sys
from types import FrameType
from typing import Any, NoReturn

EARLY = 70
MESSAGE = "the reply's code exits before the tests finish"

_REPLY = os.environ.get("SEATRIAL_REPLY", "")
_exit = os._exit


def _is_from_the_reply(frame: FrameType | None) -> bool:
    if os.path.realpath(sys.argv[0]) == _REPLY:
        return False  # it is itself the program
    while frame:
        name = frame.f_code.co_filename
        is_executed = name == "<string>" and frame.f_back is not None
        if is_executed or os.path.realpath(name) == _REPLY:
            return True
        frame = frame.f_back
    return False


class _Exit(SystemExit):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._is_early = _is_from_the_reply(sys._getframe())

    def __getattribute__(self, name: str) -> Any:
        # Only the interpreter, as it ends, asks from no frame at all.
        if name == "code" and sys._getframe().f_back is None and self._is_early:
            return MESSAGE
        return super().__getattribute__(name)


def _raise(*code: Any) -> NoReturn:
    raise _Exit(*code)


def _end(code: int, /, *, process: int = os.getpid()) -> NoReturn:
    if process == os.getpid() and _is_from_the_reply(sys._getframe()):
        print(MESSAGE, file=sys.stderr, flush=True)
        _exit(EARLY)
    _exit(code)


vars(builtins)["SystemExit"] = _Exit
vars(sys)["exit"] = _raise
vars(os)["_exit"] = _end
