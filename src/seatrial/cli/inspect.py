"""The commands that work on stored runs."""

import codecs
import sys
from itertools import chain
from pathlib import Path

import click
from click import argument, option

from seatrial.cli import options
from seatrial.report.export import EXPORT
from seatrial.util.writing import REPORT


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
    from seatrial.report import data
    from seatrial.report.verdicts import verdict_document

    with reporting(as_json) as output, open_run(run, suite) as stored:
        verdict = compare_stored(baseline, stored)
        output.show(verdict_document(verdict, is_brief=not verbose))
        output.emit(data.of_verdict(verdict, stored.run.suite))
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
    from seatrial.api.reporting import earlier_record
    from seatrial.api.stored import open_run, trials_of
    from seatrial.cli.output import reporting
    from seatrial.report import data
    from seatrial.report.detail import case_detail, run_detail
    from seatrial.report.export import line_of

    with reporting(as_json) as output, open_run(run, suite) as stored:
        case = case or case_option
        trials = trials_of(stored, case) if case else []
        if as_json:
            found = data.of_runs([stored.run])
            if case:
                found["trials"] = [line_of(trial) for trial in trials]
            output.emit(found, is_local=bool(case))
        elif case:
            earlier = earlier_record(stored, (trials[0].scenario, trials[0].case))
            output.show(case_detail(stored.run, trials, earlier))
        else:
            output.show(run_detail(stored.run, stored.trials()))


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
    from seatrial.report.export import as_csv, as_json_lines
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
    from seatrial.api.reporting import open_material
    from seatrial.cli.output import reporting
    from seatrial.errors import InputError
    from seatrial.report.markdown import as_markdown
    from seatrial.report.pages import record_page, run_page
    from seatrial.report.record import record_of
    from seatrial.util.writing import require_writable, write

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
