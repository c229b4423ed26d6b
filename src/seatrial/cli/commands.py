"""The core's commands. Each imports what it needs only when it is run."""

import codecs
import json
import re
import sys
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, cast

import click
from click import argument, option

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
@option("--replay", is_flag=True, help="Send only the requests that the baseline did not record.")
@option("--early-stop", is_flag=True, help="Stop as soon as a drop in accuracy is proved.")
@options.reports
@options.measuring(cache=False)
@options.dry_run
@options.verbose
@options.as_json
def gate(suite: Path, targets: list[str], as_json: bool, **rest: Any) -> None:
    """Measure a target afresh, and block it if it got worse.

    Exits 0 on a pass, 1 if it regressed or a person must look, 2 on invalid input, and 3 if it
    could not measure.
    """
    from seatrial.cli.actions import GateFlags, gate_target
    from seatrial.cli.output import reporting
    from seatrial.runner.workspace import Options

    flags = GateFlags(*map(rest.pop, GateFlags._fields))
    with reporting(as_json) as output:
        sys.exit(gate_target(output, suite, targets, cast(Options, rest), flags))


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
@option("--repeats", type=int, default=3, metavar="N", help="Top it up to N (3); 1 makes no call.")
@option("--max-cost", type=float, metavar="DOLLARS", help="Stop topping up before this is passed.")
def accept(
    run: str | None, suite: Path | None, target: str | None, max_cost: float | None, **options: Any
) -> None:
    """Make a complete run the known-good baseline.

    RUN is an id or the start of one, and by default the latest. Its cases are first asked again,
    so that a gate can tell a break from luck.
    """
    from seatrial.api.accepting import accept_run
    from seatrial.api.stored import open_run
    from seatrial.api.topping_up import Means
    from seatrial.cli.advice import on_accepting
    from seatrial.cli.output import reporting
    from seatrial.cli.progress import Progress

    with reporting() as output, open_run(run, suite, unambiguous=True, target=target) as stored:
        with Progress(
            output, "Interrupted, and nothing is accepted. Accept again to go on."
        ) as bar:
            means = Means(max_cost=max_cost, listener=bar)
            done = accept_run(stored, means, compares=True, is_target_named=bool(target), **options)
        output.show(on_accepting(done))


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
            for line in on_resolving(resolution, suite):
                output.say(line)
        if not resolutions:
            output.say("No baseline has a conflict.")


@click.command(epilog=options.examples("diff", "diff 3f2a 9c41"))
@argument("baseline", required=False)
@options.run_id
@options.suite
@options.verbose
@options.as_json
def diff(
    baseline: str | None, run: str | None, suite: Path | None, verbose: bool, as_json: bool
) -> None:
    """Compare two runs, and their configurations.

    BASELINE is a run, a file or git:REF, and by default the accepted one. RUN is by default the
    latest.
    """
    from seatrial.api.comparing import compare_stored
    from seatrial.api.stored import open_run
    from seatrial.cli.output import reporting
    from seatrial.report.data import of_verdict
    from seatrial.report.verdicts import verdict_document

    with reporting(as_json) as output, open_run(run, suite) as stored:
        verdict = compare_stored(baseline, stored)
        output.show(verdict_document(verdict, is_brief=not verbose, most_changes=20))
        output.emit(of_verdict(verdict, stored.run.suite))
        sys.exit(3 if verdict.status == "unmeasured" else 0)


@click.command(epilog=options.examples("show", "show --case refund-window"))
@options.run_id
@argument("case", required=False)
@option("--case", "case_option", metavar="CASE", help="A case, without naming a run.")
@options.suite
@options.as_json
def show(
    run: str | None, case: str | None, case_option: str | None, suite: Path | None, as_json: bool
) -> None:
    """Open a run, or one case with every prompt, output and reason.

    RUN is by default the latest. CASE is an id, scenario/id, or the start of either.
    """
    from seatrial.api.comparing import earlier_record
    from seatrial.api.stored import open_run, trials_of
    from seatrial.cli.output import reporting
    from seatrial.report.data import line_of, of_runs
    from seatrial.report.detail import case_detail, run_detail

    with reporting(as_json) as output, open_run(run, suite) as stored:
        case = case or case_option
        trials = trials_of(stored, case) if case else []
        if as_json:
            found = of_runs([stored.run])
            if case:
                found["trials"] = [line_of(trial) for trial in trials]
            output.emit(found, is_local=bool(case))
        elif case:
            earlier = earlier_record(stored, (trials[0].scenario, trials[0].case))
            output.show(case_detail(stored.run, trials, earlier))
        else:
            output.show(run_detail(stored.run, stored.trials))


@click.command(epilog=options.examples("export -o trials.csv"))
@options.run_id
@options.suite
@option(
    "--format", "form", type=click.Choice(["jsonl", "csv"]), help="By default jsonl, or FILE's."
)
@option("--output", "-o", "file", type=options.PATH, metavar="FILE", help="Instead of stdout.")
def export(run: str | None, suite: Path | None, form: str | None, file: Path | None) -> None:
    """Write one line for each trial."""
    from seatrial.api.stored import open_run
    from seatrial.cli.output import reporting
    from seatrial.report.data import EXPORT, as_csv, as_json_lines
    from seatrial.util.writing import write

    is_csv = form == "csv" or (form is None and str(file).lower().endswith(".csv"))
    with reporting() as output, open_run(run, suite) as stored:
        encode = as_csv if is_csv else as_json_lines
        chunks = encode(stored.trials())
        if file:
            if is_csv:
                chunks = chain([codecs.BOM_UTF8], chunks)  # by which Excel knows UTF-8
            write(file, chunks, EXPORT)
        else:
            output.stream(chunks)


@click.command(epilog=options.examples("prune --keep 5 --cache"))
@options.suite
@option("--keep", type=click.IntRange(0), default=20, metavar="N", help="Keep the latest N (20).")
@option("--older-than", type=click.IntRange(0, 9999), default=0, metavar="DAYS", help="Keep newer.")
@option("--cache", is_flag=True, help="Also delete cached replies.")
def prune(suite: Path | None, keep: int, older_than: int, cache: bool) -> None:
    """Delete old runs, and with --cache stored replies. Accepted runs and baselines stay."""
    from seatrial.api.stored import prune as prune_store
    from seatrial.cli.output import reporting

    with reporting() as output:
        runs, replies, size = prune_store(suite, keep, older_than, cache=cache)
        output.say(
            f"Deleted runs: {runs:,}. Cached replies: {replies:,}. Freed {size / 1e6:.1f} MB."
        )


@click.command(epilog=options.examples("report", "report --format card -o record.html"))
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
@options.no_text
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
    from seatrial.api.comparing import open_material
    from seatrial.cli.output import reporting
    from seatrial.errors import InputError
    from seatrial.report.markdown import as_markdown
    from seatrial.report.pages import record_page, run_page
    from seatrial.report.record import record_of
    from seatrial.util.writing import REPORT, require_writable, write

    file = file or Path("seatrial-report.html" if form == "html" else "seatrial-record.md")
    with reporting() as output:
        if baseline and no_baseline:
            raise InputError("give --baseline or --no-baseline, not both.")
        is_page = file.suffix.lower() in (".html", ".htm")
        if file.suffix.lower() == ".pdf" or (form == "html" and file.suffix.lower() == ".md"):
            cure = "Name a .html file, which prints well, or use --format card for Markdown."
            raise InputError(f"cannot write this report as {file.suffix}. {cure}")
        require_writable(file, REPORT)
        with open_material(run, suite, baseline or not no_baseline) as material:
            if form == "html":
                text = run_page(material, with_text=not no_text)
            else:
                record = record_of(material, with_text=not no_text)
                text = record_page(*record) if is_page else as_markdown(*record)
        write(file, [text.encode()], REPORT)
        output.say(f"Wrote {file}")


@click.command(epilog=options.examples("schema > seatrial.schema.json"))
def schema() -> None:
    """Print the suite's JSON Schema, for completion in an editor."""
    from seatrial.suite.schema import suite_schema

    click.echo(json.dumps(suite_schema(), indent=1))


@click.command(epilog=options.examples("completion bash >> ~/.bashrc"))
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print the script that completes commands, targets and scenarios in a shell."""
    from click.shell_completion import get_completion_class

    root = click.get_current_context().find_root().command
    kind = get_completion_class(shell)
    click.echo(kind(root, {}, "seatrial", "_SEATRIAL_COMPLETE").source() if kind else "")
