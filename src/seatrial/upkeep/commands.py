"""The commands that bring cases in, and keep them useful."""

import sys
from pathlib import Path
from typing import Any

import click
from click import argument, option

from seatrial.cli import options

MOST_SHOWN = 10


@click.command(epilog=options.examples("lint", "lint --strict"))
@options.suite_file
@option("--strict", is_flag=True, help="Exit 1 if there is any finding.")
@options.as_json
def lint(suite: Path, strict: bool, as_json: bool) -> None:
    """Find what makes a suite weaker than it looks. Nothing is called."""
    from itertools import groupby

    from seatrial.cli.output import reporting
    from seatrial.report.data import FORMAT
    from seatrial.report.document import Document
    from seatrial.upkeep.lint import CURES, lint_suite
    from seatrial.util.wording import plural

    with reporting(as_json) as output:
        found = lint_suite(suite)
        document = Document()
        for rule, same in groupby(found.findings, key=lambda each: each.rule):
            lines = [
                ": ".join(filter(None, [f.where, None if f.case else f.scenario, f.message]))
                for f in same
            ]
            document.section(
                f"{rule.replace('_', ' ').capitalize()}: {len(lines):,}", lines, MOST_SHOWN
            )
            document.line((f"  {CURES[rule]}", "dim"))
        document.gap()
        for note in found.notes:
            document.line(note)
        document.line((f"{plural(len(found.findings), 'finding')}.", "bold"))
        output.show(document)
        output.emit({"format": FORMAT, "findings": found.findings, "notes": found.notes})
        sys.exit(1 if strict and found.findings else 0)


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
@option("--name", "names", multiple=True, metavar="NAME", help="A person's name to replace.")
@option(
    "--var", "variables", multiple=True, metavar="NAME=VALUE", help="One of the case's variables."
)
@option("--id", metavar="ID", help="Such as the ticket's.")
@option("--must-pass", is_flag=True, help="Block any release that fails it.")
@option("--dry-run", is_flag=True, help="Show the case, and write nothing.")
def add(
    text: str | None, suite: Path | None, log: Path | None, pick: str | None, **given: Any
) -> None:
    """Add a defect from production as a case, with its personal data replaced."""
    from seatrial.cli.output import reporting
    from seatrial.errors import InputError
    from seatrial.suite.formats.yaml import parse_yaml
    from seatrial.suite.writing import as_yaml
    from seatrial.upkeep.adding import add_defect, input_from
    from seatrial.util.files import shown

    with reporting() as output:
        if (text is None) == (log is None) or not all("=" in each for each in given["variables"]):
            raise InputError("give the input or --from FILE, and write each --var as NAME=VALUE.")
        asked: object
        if log:
            asked = input_from(log, pick)
        elif text == "-":
            asked = sys.stdin.read().strip()
        else:
            asked = text
        case = {
            "id": given["id"],
            "input": asked,
            "expected": given["expected"],
            "checks": [parse_yaml(each, "--check") for each in given["checks"]],
            "must_pass": given["must_pass"],
            "vars": dict(e.split("=", 1) for e in given["variables"]),
        }
        file = suite or Path("seatrial.yaml")
        added = add_defect(file, given["scenario"], case, given["names"], dry_run=given["dry_run"])
        for line in as_yaml([added.case], flow=False).splitlines():
            output.say(line)
        counts = ", ".join(f"{kind} {count}" for kind, count in added.replaced.items()) or "nothing"
        output.say(
            f"Replaced: {counts}. Read it once: other names and street addresses are not found."
        )
        if not (case["expected"] or case["checks"]):
            output.say("It has only the scenario's checks. Be sure that one catches the defect.")
        output.say(f"Added to {shown(added.file)}." if added.file else "Nothing was written.")
