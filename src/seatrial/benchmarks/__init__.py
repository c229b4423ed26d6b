"""Public benchmarks and their editions. This file is the command that lists the editions."""

import click

from seatrial.cli import options


@click.command(epilog=options.examples("editions", "editions safety"))
@click.argument("name", required=False)
@options.as_json
def editions(name: str | None, as_json: bool) -> None:
    """List the editions of public benchmarks, with size, licence and citation.

    With NAME, show that one, with its notes on contamination.
    """
    from seatrial.benchmarks.catalogue import described, editions_screen
    from seatrial.cli.output import reporting
    from seatrial.report.data import FORMAT

    with reporting(as_json) as output:
        found = described(name)
        output.show(editions_screen(found))
        output.emit({"format": FORMAT, "editions": found})
