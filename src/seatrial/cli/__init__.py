"""The command line. It parses, calls the API and prints; heavy imports wait for a command."""

import sys
from typing import Annotated

import typer

from seatrial.cli import inspect, measure, start
from seatrial.core.version import VERSION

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
    *(inspect.diff, inspect.show, inspect.export, inspect.history),
):
    app.command()(command)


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
    except Exception:
        # Python's own exit code for a crash is 1, which would read as "regressed".
        sys.excepthook(*sys.exc_info())
        sys.exit(3)
