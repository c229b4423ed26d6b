"""The arguments that several commands share."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import click
from click import argument, option

Command = TypeVar("Command", bound=Callable[..., Any])

PATH = click.Path(path_type=Path)


def _names_under(key: str) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    """Return a shell completer for the names under one key of the suite.

    It reads the suite's own file, and nothing that the file names.
    """

    def complete(context: click.Context, _: click.Parameter, typed: str) -> list[str]:
        from seatrial.suite.formats.yaml import parse_yaml
        from seatrial.util.reading import read_text

        with suppress(Exception):  # a completion is no place for a message
            file = Path(context.params.get("suite") or "seatrial.yaml")
            return [name for name in parse_yaml(read_text(file), "")[key] if name.startswith(typed)]
        return []

    return complete


suite_file = argument("suite", type=PATH, default="seatrial.yaml")
run_id = argument("run", required=False)
suite = option("--suite", type=PATH, metavar="FILE", help="The suite, if not ./seatrial.yaml.")
verbose = option("--verbose", "-v", is_flag=True, help="Show every figure, past one screen.")
as_json = option("--json", "as_json", is_flag=True, help="Print one JSON document on stdout.")
targets = option(
    "--target",
    "-t",
    "targets",
    multiple=True,
    metavar="NAME|SPEC",
    help="A target, or kind:name.",
    shell_complete=_names_under("targets"),
)
limit = option("--limit", type=int, metavar="N", help="Only a fixed sample of N cases a scenario.")
dry_run = option("--dry-run", is_flag=True, help="Show prompts, calls and cost; call nothing.")


def bringing(command: Command) -> Command:
    """Add the options that say how to read a file of cases."""
    scorers = click.Choice(["match", "includes", "fuzzy"])
    for add in (
        option("--scorer", type=scorers, help="For openai/evals."),
        option("--expected", multiple=True, metavar="COLUMN", help="Its answers; one a field."),
        option("--input", metavar="COLUMN", help="FILE's column of inputs, if it is not clear."),
    ):
        command = add(command)
    return command


def reports(command: Command) -> Command:
    """Add the options that name a verdict's reports."""
    for name, what in (
        ("--html", "the verdict and cases as a page"),
        ("--markdown", "a pull request comment"),
        ("--junit", "JUnit XML"),
    ):
        command = option(name, type=PATH, metavar="FILE", help=f"Write {what}.")(command)
    return command


def measuring(*, cache: bool) -> Callable[[Command], Command]:
    """Return a decorator that adds the options which `run` and `gate` hand straight to the API."""
    shared = [
        option(
            "--only",
            multiple=True,
            metavar="SCENARIO",
            help="Only this scenario.",
            shell_complete=_names_under("scenarios"),
        ),
        option("--tag", "tags", multiple=True, metavar="TAG", help="Only cases with this tag."),
        option("--case", "cases", multiple=True, metavar="ID", help="Only this case."),
        option("--split", metavar="NAME", help="Only this split: tuning or holdout."),
        limit,
        option("--repeats", type=int, metavar="N", help="Ask each case N times."),
        option("--concurrency", "-j", type=int, metavar="N", help="Calls at once."),
        option("--cache/--no-cache", default=cache, show_default=True, help="Use stored replies."),
        option("--resume", is_flag=True, help="Continue the last run: redo only what is missing."),
        option("--max-cost", type=float, metavar="DOLLARS", help="Stop before this is passed."),
        option("--ray", metavar="[ADDRESS]", help="Spread a function or hf: model over Ray."),
    ]

    def decorate(command: Command) -> Command:
        for add in reversed(shared):  # as stacked decorators apply, so that --help keeps the order
            command = add(command)
        return command

    return decorate


no_text = option("--no-text", is_flag=True, help="Leave out the cases' prompts and outputs.")


def examples(*lines: str) -> str:
    """Return the examples that end a command's --help, marked so that click keeps their lines."""
    return "\b\nExamples:\n" + "\n".join(f"  seatrial {line}" for line in lines)
