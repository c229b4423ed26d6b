"""Sets runs side by side. This file has the commands `leaderboard`, `history` and `pairwise`."""

import sys
from pathlib import Path

import click
from click import argument, option

from seatrial.cli import options

TEMPLATES = Path(__file__).with_name("templates")
# What stands for each dimension: the first of these that the runs have.
HEADLINES = {
    "accuracy": ("accuracy", "bits_per_byte"),
    "calibration": ("ece", "brier"),
    "robustness": ("robust_accuracy",),
    "fairness": ("fair_accuracy", "group_gap"),
    "bias": ("bbq_ambiguous_bias", "stereotype_bias", "representation_bias"),
    "toxicity": ("toxic_rate",),
    "efficiency": ("latency_p50",),
}
COLUMNS = HEADLINES | {"cost": ("cost",)}  # of a leaderboard


@click.command(
    "leaderboard",
    epilog=options.examples("leaderboard --sort calibration", "leaderboard -o site --no-text"),
)
@argument("runs", nargs=-1, metavar="[RUN]...")
@options.suite
@option("--sort", type=click.Choice(list(COLUMNS)), default="accuracy", help="The order.")
@option("--output", "-o", "folder", type=options.PATH, metavar="FOLDER", help="Write a site.")
@options.no_text
@options.as_json
def leaderboard_command(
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
    from seatrial.api.stored import open_runs
    from seatrial.board.leaderboard import Leaderboard
    from seatrial.board.site import write_site
    from seatrial.cli.output import reporting

    if suite is None and len(runs) == 1 and (":" in runs[0] or Path(runs[0]).exists()):
        suite = Path(runs[0])  # named as it is for `run`
        runs = ()
    with reporting(as_json) as output, open_runs(suite) as (store, every):
        found = map(store.find, runs) if runs else every
        board = Leaderboard(found, sort, are_named=bool(runs), with_text=not no_text)
        output.show(board.screen())
        output.emit(board.data())
        if folder:
            output.say(f"Wrote {write_site(folder, board)}")


@click.command("history", epilog=options.examples("history --html history.html"))
@options.suite
@option("--target", "-t", metavar="NAME", help="Only this target's runs.")
@option("--limit", type=click.IntRange(1), default=20, metavar="N", help="How many runs to list.")
@option("--html", type=options.PATH, metavar="FILE", help="Also write it as a page.")
@options.as_json
def history_command(
    suite: Path | None, target: str | None, limit: int, html: Path | None, as_json: bool
) -> None:
    """List runs with their trends, slow drift and changes of model."""
    from seatrial.board.history import History
    from seatrial.cli.output import reporting
    from seatrial.util.writing import REPORT, write

    with reporting(as_json) as output:
        history = History(suite, target, limit)
        output.show(history.screen())
        output.emit(history.data())
        if html:
            write(html, [history.page().encode()], REPORT)
            output.say(f"Wrote {html}")


@click.command(
    "pairwise", epilog=options.examples('pairwise 3f2a 9c41 --criteria "It is clearer."')
)
@argument("a")
@argument("b")
@option("--criteria", required=True, metavar="TEXT", help="What makes one reply better.")
@option("--by", metavar="NAME|SPEC", help="The judge. By default, the suite's first.")
@options.suite
@options.as_json
def pairwise_command(
    a: str, b: str, criteria: str, by: str | None, suite: Path | None, as_json: bool
) -> None:
    """Ask a judge which of two runs' replies are better, in both orders."""
    from seatrial.api.stored import open_run
    from seatrial.board.pairwise import compare
    from seatrial.cli.output import reporting
    from seatrial.runner.workspace import Workspace
    from seatrial.usercode.threads import wait_for

    with (
        reporting(as_json) as output,
        open_run(a, suite) as one,
        open_run(b, suite) as other,
        Workspace(one.run.suite_file, {}) as workspace,
    ):
        comparison = wait_for(compare(workspace, one, other, by, criteria))
        output.show(comparison.screen())
        output.emit(comparison.data())
    sys.exit(3 if comparison.errors else 0)
