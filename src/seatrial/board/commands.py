"""The commands that set runs side by side."""

import sys
from pathlib import Path

import click
from click import argument, option

from seatrial.cli import options
from seatrial.util.writing import REPORT

_DIMENSIONS = "accuracy calibration robustness fairness bias toxicity efficiency"


@click.command(
    epilog=options.examples("leaderboard --sort calibration", "leaderboard -o site --no-text")
)
@argument("runs", nargs=-1, metavar="[RUN]...")
@options.suite
@option("--sort", type=click.Choice(_DIMENSIONS.split()), default="accuracy", help="The order.")
@option("--output", "-o", "folder", type=options.PATH, metavar="FOLDER", help="Write a site.")
@options.no_text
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
    from seatrial.board.leaderboard import open_board
    from seatrial.board.site import write_site
    from seatrial.board.words import board_screen, of_board
    from seatrial.cli.output import reporting

    if suite is None and len(runs) == 1 and (":" in runs[0] or Path(runs[0]).exists()):
        suite = Path(runs[0])  # named as it is for `run`
        runs = ()
    with reporting(as_json) as output, open_board(suite, runs, sort) as (board, stored):
        output.show(board_screen(board))
        output.emit(of_board(board))
        if folder:
            output.say(f"Wrote {write_site(folder, board, stored, with_text=not no_text)}")


@click.command(epilog=options.examples("history --html history.html"))
@options.suite
@option("--target", "-t", metavar="NAME", help="Only this target's runs.")
@option("--limit", type=click.IntRange(1), default=20, metavar="N", help="How many runs to list.")
@option("--html", type=options.PATH, metavar="FILE", help="Also write it as a page.")
@options.as_json
def history(
    suite: Path | None, target: str | None, limit: int, html: Path | None, as_json: bool
) -> None:
    """List runs with their trends, slow drift and changes of model."""
    from seatrial.board.history import history as find_history
    from seatrial.board.history_words import history_screen, of_history
    from seatrial.cli.output import reporting
    from seatrial.util.writing import write

    with reporting(as_json) as output:
        found = find_history(suite, target, limit)
        output.show(history_screen(found))
        output.emit(of_history(found))
        if html:
            from seatrial.board.trends import history_page

            write(html, [history_page(found).encode()], REPORT)
            output.say(f"Wrote {html}")


@click.command(epilog=options.examples('pairwise 3f2a 9c41 --criteria "It is clearer."'))
@argument("a")
@argument("b")
@option("--criteria", required=True, metavar="TEXT", help="What makes one reply better.")
@option("--by", metavar="NAME|SPEC", help="The judge. By default, the suite's first.")
@options.suite
@options.as_json
def pairwise(
    a: str, b: str, criteria: str, by: str | None, suite: Path | None, as_json: bool
) -> None:
    """Ask a judge which of two runs' replies are better, in both orders."""
    from seatrial.api.stored import open_run
    from seatrial.board.pairwise import prefer
    from seatrial.board.words import of_preferences, preferences_screen
    from seatrial.cli.output import reporting
    from seatrial.runner.workspace import Workspace
    from seatrial.usercode.threads import wait_for

    with (
        reporting(as_json) as output,
        open_run(a, suite) as one,
        open_run(b, suite) as other,
        Workspace(one.run.suite_file, {}) as workspace,
    ):
        found = wait_for(prefer(workspace, one, other, by, criteria))
        output.show(preferences_screen(found))
        output.emit(of_preferences(found))
    sys.exit(3 if found.errors else 0)
