"""The command that says what the broken cases have in common."""

from pathlib import Path

import click
from click import option

from seatrial.cli import options
from seatrial.report import data


@click.command(epilog=options.examples("why", "why --minimise"))
@options.run_id
@options.suite
@option("--baseline", metavar="FILE|RUN|git:REF", help="Compare with this, not the accepted run.")
@option("--no-baseline", is_flag=True, help="Explain the cases that fail, broken or not.")
@option(
    "--minimise",
    "--minimize",
    is_flag=True,
    help="Call the target, to find the smallest edit that breaks a mistyped case.",
)
@option("--case", "cases", multiple=True, metavar="ID", help="Minimise this case.")
@option(
    "--max-calls",
    type=click.IntRange(3),
    default=30,
    show_default=True,
    metavar="N",
    help="For each case that is minimised.",
)
@option("--target", "-t", metavar="NAME|SPEC", help="Call this, and not the run's own target.")
@options.as_json
def why(
    run: str | None,
    suite: Path | None,
    baseline: str | None,
    no_baseline: bool,
    minimise: bool,
    cases: list[str],
    max_calls: int,
    target: str | None,
    as_json: bool,
) -> None:
    """Say what the broken cases have in common or, if none broke, the failing ones.

    RUN is by default the latest. Only --minimise calls anything.
    """
    from seatrial.api.comparing import open_material
    from seatrial.cli.output import reporting
    from seatrial.errors import InputError
    from seatrial.usercode.threads import wait_for
    from seatrial.util.wording import plural
    from seatrial.why.diagnose import diagnosis_of
    from seatrial.why.minimising import smallest_edits, to_minimise
    from seatrial.why.words import edits_screen, why_screen

    with reporting(as_json) as output:
        if (cases or target) and not minimise:
            raise InputError("--case and --target are for --minimise. Add that.")
        with open_material(run, suite, baseline or not no_baseline) as material:
            stored = material.stored
            diagnosis = diagnosis_of(material)
            found = data.of_runs([stored.run]) | data.of_diagnosis(diagnosis)
            if minimise:
                failures = to_minimise(stored, diagnosis, cases)
                most = plural(max_calls * len(failures), "call")
                output.say(f"To minimise {plural(len(failures), 'case')} takes at most {most}.")
                edits = wait_for(smallest_edits(stored, failures, target, max_calls))
                found["smallest_edits"] = edits
                output.show(edits_screen(edits))
            else:
                output.show(why_screen(stored.run, diagnosis))
            output.emit(found)
