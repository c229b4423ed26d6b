"""Collects people's labels, on a local page or in a spreadsheet. This file is the commands."""

from pathlib import Path

import click
from click import option

from seatrial.cli import options


@click.command(epilog=options.examples("review", "review --export labels.csv"))
@options.run_id
@options.suite
@option("--reviewer", metavar="NAME", help="Who is labelling. On the page, you by default.")
@option("--sample", type=click.IntRange(0), default=30, metavar="N", help="Of each scenario (30).")
@option("--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="By default, any.")
@option("--open/--no-open", "opens", default=True, help="Open the page in a browser.")
@option("--export", type=options.PATH, metavar="FILE", help="Write a CSV to fill in, and stop.")
@option(
    "--import", "filled", type=options.PATH, metavar="FILE", help="Read a filled CSV, and stop."
)
def review(
    run: str | None,
    suite: Path | None,
    reviewer: str | None,
    sample: int,
    port: int,
    opens: bool,
    export: Path | None,
    filled: Path | None,
) -> None:
    """Confirm drafts and label replies on a local page, by keyboard."""
    from seatrial.cli.output import reporting
    from seatrial.review.server import serve
    from seatrial.review.sheets import read_sheet, write_sheet
    from seatrial.review.sitting import Sitting
    from seatrial.util.git import user_name

    with reporting() as output:
        sitting = Sitting(
            run, suite, sample, everything=bool(filled), on_a_page=not (export or filled)
        )
        if export:
            write_sheet(export, sitting.items, reviewer)
            cure = "Fill in `verdict` or `expected`, then --import."
            output.say(f"Wrote {len(sitting.items):,} to {export}. {cure}")
            return
        if filled:
            sitting.save(read_sheet(filled, sitting.items, reviewer))
        else:
            reviewer = reviewer or user_name(sitting.suite_file.parent) or "someone"
            serve(output, sitting, reviewer, port, opens)
        for line in sitting.summary():
            output.say(line)


@click.command(epilog=options.examples("judges"))
@options.run_id
@options.suite
@options.as_json
def judges(run: str | None, suite: Path | None, as_json: bool) -> None:
    """Say how well a run's judges agree with people's labels."""
    from seatrial.api.stored import open_run
    from seatrial.cli.output import reporting
    from seatrial.report import data
    from seatrial.review.sitting import judges_document
    from seatrial.runner.judge_agreement import validate_judges
    from seatrial.store import Labels

    with reporting(as_json) as output, open_run(run, suite) as stored:
        validate_judges(stored, Labels(stored.run.suite_file))
        stored.save()
        output.show(judges_document(stored.run))
        output.emit(data.of_runs([stored.run]))
