"""The commands that read production logs."""

import sys
from pathlib import Path
from typing import Any

import click
from click import argument, option

from seatrial.cli import options
from seatrial.cli.commands import Deciding

input_column = option("--input", metavar="COLUMN", help="The inputs' column, if it is not clear.")
reply_column = option("--reply", metavar="COLUMN", help="The replies' column, likewise.")


@click.command(epilog=options.examples("sample log.jsonl -n 60 -o cases.csv --prefer thumbs_down"))
@argument("log", type=options.PATH)
@option("-n", "--size", type=click.IntRange(1, 4000), default=60, metavar="N", help="Cases (60).")
@option(
    "--output", "-o", "file", type=options.PATH, required=True, metavar="FILE", help="A new file."
)
@option("--prefer", metavar="COLUMN[=VALUE]", help="Take half of the cases from what this marks.")
@option("--keep", multiple=True, metavar="COLUMN", help="Keep this column, as a variable.")
@option("--name", "names", multiple=True, metavar="NAME", help="A person's name to replace.")
@option("--seed", type=int, default=0, metavar="N", help="Another gives other cases.")
@input_column
@reply_column
@options.suite
def sample(
    log: Path, file: Path, input: str | None, reply: str | None, suite: Path | None, **wishes: Any
) -> None:
    """Pick cases that cover a log's traffic. Personal data is replaced, and nothing is called."""
    from seatrial.cli.output import reporting
    from seatrial.errors import InputError
    from seatrial.logs import sampling
    from seatrial.logs.reading import Log
    from seatrial.logs.words import after_sampling
    from seatrial.suite.writing import as_case_file
    from seatrial.util.writing import write_new

    with reporting() as output:
        if file.exists():
            raise InputError(f"{file} already exists, and may hold answers. Name another.")
        as_case_file([], file.name)
        source = Log(log, {"input": input, "output": reply})
        found = sampling.sample(source, sampling.Wishes(**wishes), suite)
        write_new({file: as_case_file(found.cases, file.name)})
        for line in after_sampling(found, source, wishes["size"], file, suite):
            output.say(line)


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
def monitor(log: Path, against: Path, suite: Path | None, as_json: bool, **given: Any) -> None:
    """Compare two logs of production replies, whose inputs differ.

    Exits as `gate` does.
    """
    from seatrial.cli.actions import GateFlags, deliver
    from seatrial.cli.output import reporting
    from seatrial.cli.progress import Progress
    from seatrial.logs import monitoring
    from seatrial.logs.words import after_monitoring
    from seatrial.model.verdict import Verdict

    columns = {key: given[key] for key in ("input", "latency", "cost")} | {"output": given["reply"]}
    watch = monitoring.Watch(given["scenario"], columns, given["limit"], given["judged"])
    flags = GateFlags(**{key: given[key] for key in GateFlags._fields if key in given})
    words = ["monitor", str(log), "--against", str(against)]
    named = {key: given[key] for key in ("scenario", "input", "reply", "latency", "cost")}
    for key, value in (named | {"suite": suite}).items():
        words += [f"--{key}", str(value)] if value else []

    def decide() -> Verdict:
        with Progress(output) as progress:
            budget = given["max_cost"]
            return monitoring.monitor(log, against, suite, watch, {"max_cost": budget}, progress)

    with reporting(as_json) as output:
        sys.exit(deliver(output, decide, flags, words, after_monitoring))
