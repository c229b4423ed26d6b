"""Keeps a suite useful: finds its weaknesses, and adds defects. This file is the commands."""

import sys
from pathlib import Path
from typing import Any

import click
from click import argument, option

from seatrial.cli import options
from seatrial.logs import names_option


@click.command(epilog=options.examples("lint", "lint --strict"))
@options.suite_file
@option("--strict", is_flag=True, help="Exit 1 if there is any finding.")
@options.as_json
def lint(suite: Path, strict: bool, as_json: bool) -> None:
    """Find what makes a suite weaker than it looks. Nothing is called."""
    from seatrial.cli.output import reporting
    from seatrial.report.data import FORMAT
    from seatrial.upkeep.linting import lint_document, lint_suite

    with reporting(as_json) as output:
        weaknesses, notes = lint_suite(suite)
        output.show(lint_document(weaknesses, notes))
        output.emit({"format": FORMAT, "findings": weaknesses, "notes": notes})
        sys.exit(1 if strict and weaknesses else 0)


@click.command(
    epilog=options.examples(
        'add "Can I return this after 45 days?" --check "facts: [30 days]" --must-pass',
        "add --from traces.json --pick 5b8efff7 --expected billing",
    )
)
@argument("text", required=False, metavar="[INPUT]")
@options.suite
@option("--scenario", metavar="NAME", help="If the suite has several.")
@option("--expected", metavar="TEXT", help="The right answer.")
@option(
    "--check", "checks", multiple=True, metavar="CHECK", help="As in a suite: 'facts: [30 days]'."
)
@option(
    "--from",
    "log",
    type=options.PATH,
    metavar="FILE",
    help="Take the input from a table, JSON or a trace.",
)
@option("--pick", metavar="ID|TEXT", help="Which one: its id or line, or words that it holds.")
@names_option
@option(
    "--var", "variables", multiple=True, metavar="NAME=VALUE", help="One of the case's variables."
)
@option("--id", metavar="ID", help="Such as the ticket's.")
@option("--must-pass", is_flag=True, help="Block any release that fails it.")
@option("--dry-run", is_flag=True, help="Show the case, and write nothing.")
def add(**given: Any) -> None:
    """Add a defect from production as a case, with its personal data replaced."""
    from seatrial.cli.output import reporting
    from seatrial.upkeep.adding import AddOptions, add_defect

    with reporting() as output:
        add_defect(output, AddOptions(**given))
