"""Says why cases broke, from what a run has stored. This file is the command, `why`."""

from pathlib import Path

import click
from click import option

from seatrial.cli import options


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
    from seatrial.report import data
    from seatrial.why.diagnose import diagnosis_of, why_screen
    from seatrial.why.minimising import minimise_cases

    with reporting(as_json) as output:
        if (cases or target) and not minimise:
            raise InputError("--case and --target are for --minimise. Add that.")
        with open_material(run, suite, baseline or not no_baseline) as material:
            stored = material.stored
            diagnosis = diagnosis_of(material)
            found = data.of_runs([stored.run]) | data.of_diagnosis(diagnosis)
            if minimise:
                edits = minimise_cases(output, stored, diagnosis, cases, target, max_calls)
                found["smallest_edits"] = edits
            else:
                output.show(why_screen(stored.run, diagnosis))
            output.emit(found)
