"""The commands for editors and shells."""

import json

import click

from seatrial.cli import options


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
