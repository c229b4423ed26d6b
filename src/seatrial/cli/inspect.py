"""The commands that work on stored runs."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from seatrial.cli import options


class Format(StrEnum):
    jsonl = "jsonl"
    csv = "csv"


def accept(
    run: options.RunId = None,
    suite: options.SuiteOption = None,
    reason: Annotated[str | None, Option(metavar="TEXT", help="Why; kept in the baseline.")] = None,
    no_outputs: Annotated[
        bool, Option("--no-outputs", help="Leave the replies' text out of the baseline.")
    ] = False,
) -> None:
    """Make a complete run the known-good baseline."""
    from seatrial.api.gating import change_of_baseline
    from seatrial.api.stored import accept_stored, open_run
    from seatrial.cli.advice import on_accepting
    from seatrial.cli.output import reporting
    from seatrial.report.terminal import replacement_screen

    with reporting() as output, open_run(run, suite, unambiguous=True) as stored:
        change = change_of_baseline(stored)
        path = accept_stored(stored, outputs=not no_outputs, reason=reason)
        if change is not None:
            output.show(replacement_screen(change))
        for line in on_accepting(stored.run, path):
            output.say(line)


def diff(
    baseline: Annotated[
        str | None,
        Argument(
            metavar="[BASELINE]", help="A run, a file or git:REF. By default the accepted one."
        ),
    ] = None,
    run: options.RunId = None,
    suite: options.SuiteOption = None,
    as_json: options.Json = False,
) -> None:
    """Compare two runs, and say what changed in their configuration."""
    from seatrial.api.gating import compare_stored
    from seatrial.api.stored import open_run
    from seatrial.cli.output import reporting
    from seatrial.report import document
    from seatrial.report.terminal import verdict_screen

    with reporting(as_json) as output, open_run(run, suite) as stored:
        verdict = compare_stored(baseline, stored)
        output.show(verdict_screen(verdict))
        output.emit(document.of_verdict(verdict, stored.run.suite))
        raise Exit(3 if verdict.status == "unmeasured" else 0)


def show(
    run: options.RunId = None,
    case: Annotated[
        str | None, Argument(metavar="[CASE]", help="A case's id, or scenario/id.")
    ] = None,
    case_option: Annotated[
        str | None, Option("--case", metavar="CASE", help="The same, without naming a run.")
    ] = None,
    suite: options.SuiteOption = None,
    as_json: options.Json = False,
) -> None:
    """Open a run, or one case with every prompt, output and reason."""
    from seatrial.api.stored import open_run, trials_of
    from seatrial.cli.output import reporting
    from seatrial.report import document
    from seatrial.report.detail import case_detail, run_detail
    from seatrial.report.export import line_of

    with reporting(as_json) as output, open_run(run, suite) as stored:
        case = case or case_option
        trials = trials_of(stored, case) if case else []
        if as_json:
            extra = {"trials": [line_of(trial) for trial in trials]} if case else {}
            output.emit(document.of_runs([stored.run]) | extra)
        elif case:
            output.show(case_detail(stored.run, trials))
        else:
            output.show(run_detail(stored.run, stored.trials()))


def export(
    run: options.RunId = None,
    suite: options.SuiteOption = None,
    form: Annotated[Format | None, Option("--format", help="By default jsonl, or FILE's.")] = None,
    file: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Write here, not to stdout.")
    ] = None,
) -> None:
    """Write one line for each trial."""
    from seatrial.api.stored import open_run
    from seatrial.cli.output import reporting, require_writable, write
    from seatrial.report.export import as_csv, as_json_lines

    is_csv = form == Format.csv or (form is None and str(file).lower().endswith(".csv"))
    with reporting() as output, open_run(run, suite) as stored:
        require_writable(file)
        chunks = (as_csv if is_csv else as_json_lines)(stored.trials())
        if file:
            write(file, chunks)
        else:
            output.stream(chunks)


def history(
    suite: options.SuiteOption = None,
    target: Annotated[
        str | None, Option("--target", "-t", metavar="NAME", help="Only this target's runs.")
    ] = None,
    limit: Annotated[int, Option(metavar="N", min=1, help="How many runs to list.")] = 20,
    as_json: options.Json = False,
) -> None:
    """List runs with their trends, slow drift and changes of model."""
    from seatrial.api.history import history as find_history
    from seatrial.cli.output import reporting
    from seatrial.report import document
    from seatrial.report.history import history_screen

    with reporting(as_json) as output:
        found = find_history(suite, target, limit)
        output.show(history_screen(found))
        output.emit(document.of_history(found))


def prune(
    suite: options.SuiteOption = None,
    keep: Annotated[int, Option(metavar="N", min=0, help="Keep the latest N runs.")] = 20,
    older_than: Annotated[
        float, Option(metavar="DAYS", min=0, max=36_500, help="Keep whatever is newer than this.")
    ] = 0,
    cache: Annotated[bool, Option("--cache", help="Also delete cached replies.")] = False,
) -> None:
    """Delete old runs, and with --cache stored replies. Accepted runs and baselines stay."""
    from seatrial.api.stored import prune as prune_store
    from seatrial.cli.output import reporting

    with reporting() as output:
        runs, replies, size = prune_store(suite, keep, older_than, cache=cache)
        output.say(
            f"Deleted runs: {runs:,}. Cached replies: {replies:,}. Freed {size / 1e6:.1f} MB."
        )
