"""The commands for judges and for people."""

from pathlib import Path

import click
from click import option

from seatrial.cli import options
from seatrial.report import data
from seatrial.util.writing import NEW


@click.command(epilog=options.examples("review", "review --export labels.csv"))
@options.run_id
@options.suite
@option("--reviewer", metavar="NAME", help="Who is labelling. By default, your user name.")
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
    import webbrowser
    from contextlib import suppress

    from seatrial.cli.output import reporting
    from seatrial.errors import InputError
    from seatrial.review.reviewing import Review
    from seatrial.review.server import ReviewServer
    from seatrial.review.sheets import from_sheet, to_sheet
    from seatrial.review.words import after_review
    from seatrial.util.git import user_name
    from seatrial.util.writing import write

    with reporting() as output:
        sitting = Review(run, suite, sample, everything=bool(filled))
        items = sitting.items
        reviewer = reviewer or user_name(sitting.suite_file.parent) or "someone"
        if export:
            if export.exists():
                raise InputError(f"{export} already exists, and may hold labels. Name another.")
            write(export, [to_sheet(items)], NEW)
            output.say(
                f"Wrote {len(items):,} to {export}. Fill in `verdict` or `expected`, then --import."
            )
            return
        if filled:
            sitting.save(from_sheet(filled, items, reviewer))
        else:
            with ReviewServer(sitting, reviewer, port) as server, suppress(KeyboardInterrupt):
                output.say(
                    f"Reviewing at {server.url} (Ctrl-C to stop). Each label is saved at once."
                )
                if opens and output.stderr.is_terminal:
                    webbrowser.open(server.url)
                server.serve_forever()
        for line in after_review(sitting):
            output.say(line)


@click.command(epilog=options.examples("judges"))
@options.run_id
@options.suite
@options.as_json
def judges(run: str | None, suite: Path | None, as_json: bool) -> None:
    """Say how well a run's judges agree with people's labels."""
    from seatrial.api.stored import open_run
    from seatrial.cli.output import reporting
    from seatrial.review.reviewing import revalidate
    from seatrial.review.words import validation_screen

    with reporting(as_json) as output, open_run(run, suite) as stored:
        revalidate(stored)
        output.show(validation_screen(stored.run))
        output.emit(data.of_runs([stored.run]))
