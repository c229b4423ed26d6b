"""The commands that write pages."""

from pathlib import Path

import click
from click import argument, option

from seatrial.cli import options

_DIMENSIONS = "accuracy calibration robustness fairness bias toxicity efficiency"

no_text = option("--no-text", is_flag=True, help="Leave out the cases' prompts and outputs.")


@click.command()
@options.run_id
@options.suite
@option("--baseline", metavar="FILE|RUN|git:REF", help="Compare with this.")
@option("--no-baseline", is_flag=True, help="Show the run alone.")
@option(
    "--format",
    "form",
    type=click.Choice(["html", "card"]),
    default="html",
    help="A page, or the record for a review: Markdown, or to print if FILE is .html.",
)
@option("--output", "-o", "file", type=options.PATH, metavar="FILE", help="Where to write it.")
@no_text
def report(
    run: str | None,
    suite: Path | None,
    baseline: str | None,
    no_baseline: bool,
    form: str,
    file: Path | None,
    no_text: bool,
) -> None:
    """Write a run and its verdict as one page, or as an evaluation record."""
    from seatrial.api.reporting import open_evidence
    from seatrial.cli.destinations import require_writable, write
    from seatrial.cli.output import reporting
    from seatrial.errors import InputError
    from seatrial.report.pages import record_page, run_page
    from seatrial.report.record import as_markdown, record_of

    file = file or Path("seatrial-report.html" if form == "html" else "seatrial-record.md")
    with reporting() as output:
        if baseline and no_baseline:
            raise InputError("give --baseline or --no-baseline, not both.")
        is_page = file.suffix.lower() in (".html", ".htm")
        if file.suffix.lower() == ".pdf" or (form == "html" and file.suffix.lower() == ".md"):
            cure = "Name a .html file, which prints well, or use --format card for Markdown."
            raise InputError(f"cannot write this report as {file.suffix}. {cure}")
        require_writable(file)
        with open_evidence(run, suite, baseline or not no_baseline) as evidence:
            if form == "html":
                text = run_page(evidence, with_text=not no_text)
            else:
                record = record_of(evidence, with_text=not no_text)
                text = record_page(record) if is_page else as_markdown(record)
        write(file, [text.encode()])
        output.say(f"Wrote {file}")


@click.command()
@argument("runs", nargs=-1, metavar="[RUN]...")
@options.suite
@option("--sort", type=click.Choice(_DIMENSIONS.split()), default="accuracy", help="The order.")
@option("--output", "-o", "folder", type=options.PATH, metavar="FOLDER", help="Write a site.")
@no_text
@options.as_json
def leaderboard(
    runs: tuple[str, ...],
    suite: Path | None,
    sort: str,
    folder: Path | None,
    no_text: bool,
    as_json: bool,
) -> None:
    """Set targets side by side, a dimension at a time.

    By default it takes each target's latest run of the suite.
    """
    from seatrial.api.leaderboard import open_board
    from seatrial.cli.output import reporting
    from seatrial.report import document
    from seatrial.report.board import board_screen
    from seatrial.report.pages.site import write_site

    if suite is None and len(runs) == 1 and (":" in runs[0] or Path(runs[0]).exists()):
        suite = Path(runs[0])  # named as it is for `run`
        runs = ()
    with reporting(as_json) as output, open_board(suite, runs, sort) as (board, stored):
        output.show(board_screen(board))
        output.emit(document.of_board(board))
        if folder:
            output.say(f"Wrote {write_site(folder, board, stored, with_text=not no_text)}")
