"""The commands to start from, `demo` and `init`."""

import sys
from pathlib import Path
from typing import Any

import click

from seatrial.cli import options


@click.command(epilog=options.examples("demo", "demo -t openai:gpt-6-luna --limit 20"))
@click.argument("folder", type=options.PATH, default="seatrial-demo")
@options.targets
@options.limit
def demo(folder: Path, targets: list[str], limit: int | None) -> None:
    """See a release blocked, in seconds, with no key or download.

    With -t, run the same suite on a model of your own.
    """
    from seatrial import api
    from seatrial.cli.actions import GateFlags, gate_target, measure_targets
    from seatrial.cli.output import reporting
    from seatrial.scaffold.files import write_demo
    from seatrial.util.files import shown

    with reporting() as output:
        suite = write_demo(folder)
        output.say(f"{folder} holds a small ticket router and a suite of synthetic tickets.")
        if targets:
            sys.exit(measure_targets(output, suite, targets, {"limit": limit}))
        first = api.run(suite, "release-1")
        api.accept(first, reason="The first release.", by="the demo")
        accuracy = first.metric("accuracy").value
        output.say(f"Release 1 has an accuracy of {accuracy:.3f}, and is accepted as the baseline.")
        change = "simpler features, and friendlier replies"
        output.say(f"Release 2 is a tidy-up: {change}. The gate says:")
        output.say("")
        page = folder / "report.html"
        code = gate_target(output, suite, ["release-2"], {"limit": limit}, GateFlags(html=page))
        output.say("")
        output.say(f"In CI, that is exit code {code}. The same as a page: {shown(page)}")
        output.say("The folder is yours: its README says what to try.")
        sys.exit(0 if code == 1 else code)


@click.command(
    epilog=options.examples(
        "init", "init cases.xlsx", "init --from edition:lite", "init --ci github"
    )
)
@click.argument("place", default=".", metavar="[FOLDER|FILE]")
@click.option("--ci", type=click.Choice(["github", "gitlab"]), help="Add a job for pull requests.")
@click.option(
    "--from", "source", metavar="edition:NAME|FORMAT", help="An edition to edit, or FILE's format."
)
@options.bringing
def init(
    place: str, ci: str | None, source: str | None, scorer: str | None, **columns: Any
) -> None:
    """Write a starter suite, or one around your FILE of cases. No file is overwritten."""
    from seatrial.cli.advice import command
    from seatrial.cli.output import reporting
    from seatrial.importers.new_suite import write_suite
    from seatrial.scaffold.files import edition_text, job_files, write_starter
    from seatrial.suite.formats.rows import split_sheet
    from seatrial.util.files import shown
    from seatrial.util.writing import write_new

    has_ending = Path(split_sheet(place)[0]).suffix[1:].isalpha()
    is_file = Path(place).is_file() or (has_ending and not Path(place).is_dir())
    suite = Path("." if is_file else place, "seatrial.yaml")
    with reporting() as output:
        words = ["run", "-t", "TARGET", "--dry-run"]
        written = []
        then = ""
        notes: list[str] = []
        if is_file:
            write_suite(output, place, Path(), source, scorer, columns, keeps_the_file=True)
        elif source:
            written = write_new({suite: edition_text(source)})
        elif not (ci and suite.exists()):
            written = write_starter(suite.parent)
            words = ["run"]
            then = ", then put in your own cases and target"
        is_new = bool(written)
        if ci:
            files, notes = job_files(suite.parent, ci)
            written = written + write_new(files)
        for path in written:
            output.say(f"Wrote {shown(path)}")
        if is_new:
            output.say(f"Next: {command(*words, suite=suite, option=False)}{then}.")
        for note in notes:
            output.say(note)
