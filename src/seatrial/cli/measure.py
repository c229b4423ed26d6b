"""The commands that call a target."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

from typer import Exit, Option

from seatrial.cli import options

if TYPE_CHECKING:
    from seatrial.api.bench import Options


def run(
    suite: options.Suite = options.DEFAULT_SUITE,
    targets: options.Targets = None,
    only: options.Only = None,
    tags: options.Tags = None,
    split: options.Split = None,
    limit: options.Limit = None,
    repeats: options.Repeats = None,
    concurrency: options.Concurrency = None,
    cache: options.Cache = True,
    resume: options.Resume = False,
    rescore: Annotated[
        str | None, Option(metavar="RUN", help="Score this run's outputs again; call nothing.")
    ] = None,
    max_cost: options.MaxCost = None,
    ray: options.Ray = None,
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Measure one or more targets on all seven dimensions."""
    from seatrial.cli.actions import measure_targets
    from seatrial.cli.output import reporting

    chosen = _chosen(locals())
    with reporting(as_json) as output:
        raise Exit(measure_targets(output, suite, targets or [], chosen, rescore, dry_run))


def gate(
    suite: options.Suite = options.DEFAULT_SUITE,
    targets: options.Targets = None,
    baseline: Annotated[
        str | None,
        Option(metavar="FILE|RUN|git:REF", help="Compare with this, not the accepted baseline."),
    ] = None,
    no_baseline: Annotated[bool, Option("--no-baseline", help="Apply only the rules.")] = False,
    early_stop: Annotated[
        bool, Option("--early-stop", help="Stop as soon as a drop in accuracy is proved.")
    ] = False,
    junit: Annotated[Path | None, Option(metavar="FILE", help="Write JUnit XML.")] = None,
    markdown: Annotated[
        Path | None, Option(metavar="FILE", help="Write a pull request comment.")
    ] = None,
    only: options.Only = None,
    tags: options.Tags = None,
    split: options.Split = None,
    limit: options.Limit = None,
    repeats: options.Repeats = None,
    concurrency: options.Concurrency = None,
    cache: options.Cache = False,
    resume: options.Resume = False,
    max_cost: options.MaxCost = None,
    ray: options.Ray = None,
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Measure a target afresh, and block it if it got worse.

    Exits 0 on a pass, 1 on a regression, 2 on invalid input and 3 if it could not measure.
    """
    from seatrial.cli.actions import GateFlags, gate_target
    from seatrial.cli.output import reporting

    chosen = _chosen(locals())
    flags = GateFlags(baseline, no_baseline, early_stop, dry_run, junit, markdown)
    with reporting(as_json) as output:
        raise Exit(gate_target(output, suite, targets or [], chosen, flags))


def _chosen(arguments: dict[str, Any]) -> "Options":
    from seatrial.api.bench import Options

    return cast(Options, {name: arguments[name] for name in Options.__annotations__})
