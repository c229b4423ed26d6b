"""The command line. It parses, calls the API and prints; heavy imports wait for a command."""

import os
import re
import sys
import threading
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from seatrial.cli import inspect, measure, start
from seatrial.core.version import VERSION


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Typer has no option whose value may be left out, as --ray's may."""
        for place in (place for place, word in enumerate(args) if word == "--ray"):
            following = "".join(args[place + 1 : place + 2])
            if following != "auto" and not re.fullmatch(
                r"local|(ray://)?[\w.\[\]:-]+:\d+", following
            ):
                args[place] = "--ray=local"
        return super().parse_args(ctx, args)


app = typer.Typer(
    help="Is this change to your LLM product safe to ship? Start with `seatrial demo`.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # they would print local variables, keys among them
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (
    *(start.demo, start.init),
    *(measure.run, inspect.accept, measure.gate),
    *(inspect.diff, inspect.show, inspect.export, inspect.history, inspect.prune),
):
    app.command(cls=_Command)(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"seatrial {VERSION}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="backslashreplace")
    try:
        app(prog_name="seatrial")
    except SystemExit as end:
        _leave_hung_calls_behind(end.code if isinstance(end.code, int) else 0)
        raise
    except Exception:
        # Python's own exit code for a crash is 1, which would read as "regressed".
        sys.excepthook(*sys.exc_info())
        sys.exit(3)


def _leave_hung_calls_behind(code: int) -> None:
    """Python waits at exit for threads that the user's code started, and those may never end."""
    if (aside := sys.modules.get("seatrial.core.aside")) and aside.abandoned.is_set():
        sys.stdout.flush()
        timer = threading.Timer(2, os._exit, [code])
        timer.daemon = True
        timer.start()
