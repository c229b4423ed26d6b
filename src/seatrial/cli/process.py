"""Runs the command line as a whole process, whose exit code is always the command's own."""

import atexit
import gc
import os
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

import click

from seatrial.util import signals

GRACE_SECONDS = 5  # for threads that the user's code started
HUNG_SECONDS = 2  # if a call is known to hang
OPEN_FILES = 10_240  # the most that macOS grants. Its default is 256

is_own = False  # nothing else will run in this process once the command has


def run(command: Callable[[], object]) -> NoReturn:
    """Run a command and exit, so that no crash or interruption reads as a verdict."""
    global is_own
    is_own = True
    signals.put_off()
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="backslashreplace")
    _allow_many_open_files()
    gc.set_threshold(50_000)  # by default it walks every case again and again, and finds nothing
    code = _exit_code_of(command)
    _silence_stdout()
    if threads := sys.modules.get("seatrial.usercode.threads"):  # the user's code may have run
        threads.hold_exit_code(code)
        threading.Thread(target=_leave_threads_behind, args=[code], daemon=True).start()
    gc.freeze()  # nothing needs collecting on the way out
    sys.exit(code)


def _exit_code_of(command: Callable[[], object]) -> int:
    """Run a command. Click's code for Ctrl-C and Python's for a crash would read as "regressed"."""
    try:
        command()
    except SystemExit as end:
        if isinstance(end.__context__, click.Abort):
            return 130
        return end.code if isinstance(end.code, int) else 0
    except KeyboardInterrupt:
        return 130
    except OSError as error:
        place = f" {error.filename}" if error.filename else ""
        _say(f"error: cannot read or write{place}: {error.strerror or error}.")
    except BaseException:
        _say(traceback.format_exc().rstrip())
    return 3


def _say(message: str) -> None:
    from seatrial.masking import mask_secrets

    with suppress(OSError, ValueError):
        print(mask_secrets(message), file=sys.stderr, flush=True)


def _silence_stdout() -> None:
    """Send what exit handlers print to stderr. A stream that failed is not tried again at exit."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        except (AttributeError, ValueError):  # there is none, or it is closed
            return
    with suppress(OSError):
        os.dup2(2, 1)


def _leave_threads_behind(code: int) -> None:
    """Force the exit if Python is still waiting for threads, which may never end."""
    threads = sys.modules.get("seatrial.usercode.threads")
    has_hung = threads is not None and threads.abandoned.is_set()
    time.sleep(HUNG_SECONDS if has_hung else GRACE_SECONDS)
    main = threading.main_thread()
    awaited = [each for each in threading.enumerate() if not each.daemon and each is not main]
    if not (awaited or has_hung):
        return
    if not has_hung:
        _say(f"The thread {awaited[0].name} is still running, and is left behind.")
    with suppress(RuntimeError):  # Python 3.12 starts no thread this late
        threading.Timer(HUNG_SECONDS, os._exit, [code]).start()
    atexit._run_exitfuncs()  # which end the daemon processes that the user's code started
    os._exit(code)


def _allow_many_open_files() -> None:
    """Raise the soft limit, since each program or connection in flight takes some files."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, OPEN_FILES)
        if 0 <= soft < wanted:
            with suppress(OSError, ValueError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
