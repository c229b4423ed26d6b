"""The commands that write a baseline."""

from pathlib import Path
from typing import Any

import click
from click import argument, option

from seatrial.cli import options


@click.command(
    epilog=options.examples(
        'accept --reason "The new prompt is better on refunds."',
        "accept --extend",
        "accept -t cheap --case refund-window",
    )
)
@options.run_id
@options.suite
@option("--target", "-t", metavar="NAME", help="Take this target's latest run.")
@option("--case", "cases", multiple=True, metavar="ID", help="Only this case; the rest stay.")
@option("--only", multiple=True, metavar="SCENARIO", help="Only this scenario; the rest stay.")
@option("--reason", metavar="TEXT", help="Why. It is kept in the baseline.")
@option("--by", metavar="NAME", help="Who accepts it. By default, your name in git.")
@option(
    "--outputs/--no-outputs",
    default=None,
    help="Keep the replies' text in the baseline, or not. The choice is remembered.",
)
@option("--extend", is_flag=True, help="Add it to the baseline, as more repeats.")
def accept(run: str | None, suite: Path | None, target: str | None, **options: Any) -> None:
    """Make a complete run the known-good baseline.

    RUN is an id or the start of one, and by default the latest.
    """
    from seatrial.api.accepting import accept_run
    from seatrial.api.stored import open_run
    from seatrial.cli.advice import on_accepting
    from seatrial.cli.output import reporting

    with reporting() as output, open_run(run, suite, unambiguous=True, target=target) as stored:
        output.show(on_accepting(accept_run(stored, compares=True, **options)))


@click.command(epilog=options.examples("resolve"))
@argument("files", nargs=-1, type=options.PATH, metavar="[FILE]...")
@options.suite
def resolve(files: tuple[Path, ...], suite: Path | None) -> None:
    """Merge the two sides of a baseline that git left in conflict. Nothing is called.

    FILE is by default each baseline of the suite.
    """
    from seatrial.api import resolving
    from seatrial.cli.advice import on_resolving
    from seatrial.cli.output import reporting

    if len(files) == 1 and files[0].suffix.lower() != ".jsonl":  # named as it is for `run`
        suite, files = files[0], ()
    with reporting() as output:
        paths = files or resolving.baselines_of(suite)
        resolutions = list(filter(None, map(resolving.resolve, paths)))
        for resolution in resolutions:
            for line in on_resolving(*resolution, suite):
                output.say(line)
        if not resolutions:
            output.say("No baseline has a conflict.")
