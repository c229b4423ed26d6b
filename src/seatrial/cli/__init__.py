"""The command line. It parses, calls the API and prints; heavy imports wait for a command."""

import click

from seatrial.cli import (
    baselines,
    editors,
    inspect,
    measure,
    people,
    process,
    production,
    reports,
    start,
    upkeep,
    why,
)
from seatrial.cli.examples import epilog
from seatrial.util.version import VERSION


class _InOrderOfUse(click.Group):
    """A group whose help lists its commands as they were given, and not by name."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


_COMMANDS = [
    *(start.demo, start.init, upkeep.import_, start.editions),
    *(measure.run, baselines.accept, measure.gate, why.why, inspect.diff, inspect.show),
    *(reports.report, reports.leaderboard, inspect.history, inspect.export),
    *(production.sample, production.monitor),
    *(upkeep.lint, upkeep.add, people.review, people.judges, people.pairwise),
    *(baselines.resolve, inspect.prune, editors.schema, editors.completion),
]
for _command in _COMMANDS:
    _command.epilog = epilog(str(_command.name))


@click.group(
    cls=_InOrderOfUse,
    commands=_COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(VERSION, message="seatrial %(version)s")
def app() -> None:
    """Is this change to your LLM product safe to ship? Start with `seatrial demo`."""


def main() -> None:
    """Run the command line as a process of its own, and exit."""
    process.run(lambda: app(prog_name="seatrial"))
