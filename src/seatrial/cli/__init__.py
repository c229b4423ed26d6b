"""The command line. It parses, calls the API and prints; heavy imports wait for a command."""

import gc
import os
import signal
import sys
import threading
from types import FrameType

import click

from seatrial.cli import editors, inspect, measure, people, reports, start, upkeep
from seatrial.cli.examples import epilog
from seatrial.util.version import VERSION


class _InOrderOfUse(click.Group):
    """A group whose help lists its commands as they were given, and not by name."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


_COMMANDS = [
    *(start.demo, start.init, upkeep.import_, start.editions),
    *(measure.run, inspect.accept, measure.gate, inspect.diff, inspect.show),
    *(reports.report, reports.leaderboard, inspect.history, inspect.export),
    *(upkeep.lint, upkeep.add, people.review, people.judges, people.pairwise),
    *(inspect.prune, editors.schema, editors.completion),
]
for _command in _COMMANDS:
    _command.epilog = epilog(str(_command.name))


@click.group(
    cls=_InOrderOfUse,
    commands=_COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(VERSION, message="seatrial %(version)s")
def app() -> None:
    """Is this change to your LLM product safe to ship? Start with `seatrial demo`."""


def main() -> None:
    """Run the command line, so that no crash or interruption exits as "regressed" does."""
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="backslashreplace")
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), _interrupt)
    gc.set_threshold(50_000)  # by default it walks every case again and again, and finds nothing
    try:
        app(prog_name="seatrial")
    except SystemExit as end:
        # Click turns a Ctrl-C during start-up into 1, which would read as "regressed".
        if isinstance(end.__context__, click.Abort):
            end.code = 130
        _leave_hung_calls_behind(end.code if isinstance(end.code, int) else 0)
        gc.freeze()  # nothing needs collecting on the way out
        raise
    except Exception:
        # Python's own exit code for a crash is 1, which would read as "regressed".
        sys.excepthook(*sys.exc_info())
        sys.exit(3)


def _interrupt(number: int, frame: FrameType | None) -> None:
    """Handle a signal as Ctrl-C, so that a cancelled CI job saves trials and ends programs."""
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler):
        handler = signal.default_int_handler
    handler(number, frame)


def _leave_hung_calls_behind(code: int) -> None:
    """Force the exit after two seconds, if a call was left running.

    Python waits at exit for threads that the user's code started, and those may never end.
    """
    if (aside := sys.modules.get("seatrial.usercode.threads")) and aside.abandoned.is_set():
        sys.stdout.flush()
        timer = threading.Timer(2, os._exit, [code])
        timer.daemon = True
        timer.start()
