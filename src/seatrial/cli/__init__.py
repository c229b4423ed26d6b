"""The command line. It parses, calls the API and prints; heavy imports wait for a command."""

import click

from seatrial import registry
from seatrial.cli import process
from seatrial.util.version import VERSION


class _Commands(click.Group):
    """The registry's commands, each imported when it is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(registry.COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in registry.COMMANDS:
            self.add_command(registry.command(cmd_name))
        else:  # click suggests the nearest of those that it has
            for name in registry.COMMANDS:
                self.add_command(registry.command(name))
        return super().get_command(ctx, cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        widest = max(map(len, registry.COMMANDS))
        room = formatter.width - widest - 6
        for title, names in registry.GROUPS.items():
            summaries = (registry.command(name).get_short_help_str(room) for name in names)
            with formatter.section(title):
                formatter.write_dl(zip((e.ljust(widest) for e in names), summaries, strict=True))


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(VERSION, message="seatrial %(version)s")
def app() -> None:
    """Is this change to your LLM product safe to ship? Start with `seatrial demo`."""


def main() -> None:
    """Run the command line as a process of its own, and exit."""
    process.run(lambda: app(prog_name="seatrial"))
