"""The commands that call a target."""

import re
import sys
from itertools import pairwise
from pathlib import Path
from typing import Any, cast

import click
from click import option

from seatrial.cli import options

_REPORTS = ("--junit", "--markdown", "--html")


class _Measuring(click.Command):
    """A command whose --ray may be given with no address."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Read a bare --ray as --ray=local, so that it does not take the suite for an address."""
        for place, word in enumerate(args):
            if word != "--ray":
                continue
            following = "".join(args[place + 1 : place + 2])
            if not re.fullmatch(r"auto|local|(ray://)?[\w.\[\]:-]+:\d+", following):
                args[place] = "--ray=local"
        return super().parse_args(ctx, args)


class Deciding(_Measuring):
    """A command that first withdraws the reports of the last, even if its own options are wrong."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing and {"-h", "--help", "--dry-run"}.isdisjoint(args):
            from seatrial.util.writing import withdraw

            words = [part for word in args for part in _split_at_equals(word)]
            named = (value for flag, value in pairwise(words) if flag in _REPORTS)
            for name in named:
                withdraw(Path(name))
        return super().parse_args(ctx, args)


def _split_at_equals(word: str) -> list[str]:
    return word.split("=", 1) if word.startswith("--") else [word]


@click.command(
    cls=_Measuring,
    epilog=options.examples(
        "run --dry-run", "run -t old -t new --limit 50", "run edition:lite -t hf:gpt2"
    ),
)
@options.suite_file
@options.targets
@option(
    "--prompt",
    "prompts",
    multiple=True,
    metavar="FILE",
    help="Try this prompt, or a glob of them, with each target.",
)
@options.measuring(cache=True)
@option("--rescore", metavar="RUN", help="Score this run's outputs again; call nothing.")
@options.dry_run
@options.as_json
def run(
    suite: Path,
    targets: list[str],
    prompts: list[str],
    rescore: str | None,
    dry_run: bool,
    as_json: bool,
    **rest: Any,
) -> None:
    """Measure one or more targets on all seven dimensions."""
    from seatrial.cli.actions import measure_targets
    from seatrial.cli.output import reporting
    from seatrial.runner.workspace import Options

    with reporting(as_json) as output:
        sys.exit(
            measure_targets(output, suite, targets, cast(Options, rest), rescore, dry_run, prompts)
        )


@click.command(
    cls=Deciding,
    epilog=options.examples(
        "gate", "gate --baseline git:origin/main --html report.html", "gate -t new --control old"
    ),
)
@options.suite_file
@options.targets
@option("--baseline", metavar="FILE|RUN|git:REF", help="Compare with this, not the accepted run.")
@option("--no-baseline", is_flag=True, help="Apply only the rules.")
@option("--control", metavar="NAME|SPEC", help="Compare with this target, called in turn.")
@option("--early-stop", is_flag=True, help="Stop as soon as a drop in accuracy is proved.")
@options.reports
@options.measuring(cache=False)
@options.dry_run
@options.verbose
@options.as_json
def gate(suite: Path, targets: list[str], as_json: bool, **rest: Any) -> None:
    """Measure a target afresh, and block it if it got worse.

    Exits 0 on a pass, 1 on a regression, 2 on invalid input and 3 if it could not measure.
    """
    from seatrial.cli.actions import GateFlags, gate_target
    from seatrial.cli.output import reporting
    from seatrial.runner.workspace import Options

    flags = GateFlags(*map(rest.pop, GateFlags._fields))
    with reporting(as_json) as output:
        sys.exit(gate_target(output, suite, targets, cast(Options, rest), flags))
