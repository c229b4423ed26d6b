"""Makes a suite from cases or from another tool's suite. This file is the command, `import`."""

from pathlib import Path
from typing import Any

import click
from click import argument, option

from seatrial.cli import options

_FORMATS = "promptfoo openai-evals deepeval inspect pydantic-evals ragas fine-tuning otel"


@click.command(
    "import",
    epilog=options.examples(
        "import promptfooconfig.yaml -o evals", "import samples.jsonl --scorer includes"
    ),
)
@argument("file", type=options.PATH)
@option(
    "--output",
    "-o",
    "folder",
    type=options.PATH,
    default=".",
    metavar="DIR",
    help="By default, here.",
)
@option("--from", "form", type=click.Choice(_FORMATS.split()), help="If it cannot be told.")
@options.bringing
def import_(file: Path, folder: Path, form: str | None, scorer: str | None, **columns: Any) -> None:
    """Turn another tool's suite, or any cases, into a suite. None of its code is run."""
    from seatrial.cli.output import reporting
    from seatrial.importers.new_suite import write_suite

    with reporting() as output:
        write_suite(output, str(file), folder, form, scorer, columns, keeps_the_file=False)
