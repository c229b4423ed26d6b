"""Production logs: takes cases from one, and compares two. This file is the commands."""

import sys
from pathlib import Path
from typing import Any

import click
from click import argument, option

from seatrial.cli import options
from seatrial.cli.commands import Deciding

input_column = option("--input", metavar="COLUMN", help="The inputs' column, if it is not clear.")
reply_column = option("--reply", metavar="COLUMN", help="The replies' column, likewise.")
names_option = option(
    "--name", "names", multiple=True, metavar="NAME", help="A person's name to replace."
)


@click.command(epilog=options.examples("sample log.jsonl -n 60 -o cases.csv --prefer thumbs_down"))
@argument("log", type=options.PATH)
@option("-n", "--size", type=click.IntRange(1, 4000), default=60, metavar="N", help="Cases (60).")
@option(
    "--output", "-o", "file", type=options.PATH, required=True, metavar="FILE", help="A new file."
)
@option("--prefer", metavar="COLUMN[=VALUE]", help="Take half of the cases from what this marks.")
@option("--keep", multiple=True, metavar="COLUMN", help="Keep this column, as a variable.")
@names_option
@option("--seed", type=int, default=0, metavar="N", help="Another gives other cases.")
@input_column
@reply_column
@options.suite
def sample(log: Path, file: Path, input: str | None, reply: str | None, **given: Any) -> None:
    """Pick cases that cover a log's traffic. Personal data is replaced, and nothing is called."""
    from seatrial.cli.output import reporting
    from seatrial.logs.reading import Log
    from seatrial.logs.sampling import SampleOptions, write_sample

    with reporting() as output:
        write_sample(output, Log(log, input, reply), file, SampleOptions(**given))


@click.command(
    cls=Deciding, epilog=options.examples("monitor today.jsonl --against last-week.jsonl")
)
@argument("log", type=options.PATH)
@option("--against", type=options.PATH, required=True, metavar="LOG", help="One from a good time.")
@options.suite
@option("--scenario", metavar="NAME", help="Whose checks apply, if the suite has several.")
@input_column
@reply_column
@option("--latency", metavar="COLUMN", help="Seconds, or milliseconds if it ends in _ms.")
@option("--cost", metavar="COLUMN", help="Dollars.")
@option("--limit", type=click.IntRange(20), default=5000, metavar="N", help="Of each log (5,000).")
@option(
    "--judged", type=click.IntRange(0), default=100, metavar="N", help="Of those, judged (100)."
)
@option("--max-cost", type=float, metavar="DOLLARS", help="Stop before the judges pass this.")
@options.reports
@options.verbose
@options.as_json
def monitor(as_json: bool, **given: Any) -> None:
    """Compare two logs of production replies, whose inputs differ.

    Exits as `gate` does.
    """
    from seatrial.cli.actions import GateFlags, deliver
    from seatrial.cli.output import reporting
    from seatrial.logs.monitoring import MonitorOptions, compare_logs, next_step

    flags = GateFlags(**{key: given.pop(key) for key in ("junit", "markdown", "html", "verbose")})
    asked = MonitorOptions(**given)
    with reporting(as_json) as output:
        code = deliver(output, lambda: compare_logs(output, asked), flags, asked.words, next_step)
        sys.exit(code)
