"""The commands that write files to start from."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from seatrial.cli import options


class Service(StrEnum):
    github = "github"
    gitlab = "gitlab"


def demo(
    folder: Annotated[Path, Argument(metavar="[FOLDER]", help="Where to write it.")] = Path(
        "seatrial-demo"
    ),
    targets: options.Targets = None,
    limit: options.Limit = None,
) -> None:
    """See a release blocked, in seconds, with no key or download.

    With -t, run the same suite on a model of your own.
    """
    from seatrial import api
    from seatrial.cli.actions import GateFlags, gate_target, measure_targets
    from seatrial.cli.output import reporting
    from seatrial.scaffold import write_demo

    with reporting() as output:
        suite = write_demo(folder)
        output.say(f"{folder} holds a small ticket router and a suite of synthetic tickets.")
        if targets:
            raise Exit(measure_targets(output, suite, targets, {"limit": limit}))
        first = api.run(suite, "release-1")
        api.accept(first, reason="The first release.")
        accuracy = first.metric("accuracy").value
        output.say(f"Release 1 has an accuracy of {accuracy:.3f}, and is accepted as the baseline.")
        output.say(
            "Release 2 is a tidy-up: simpler features, and friendlier replies. The gate says:"
        )
        output.say("")
        code = gate_target(output, suite, ["release-2"], {"limit": limit}, GateFlags())
        output.say("")
        output.say(
            f"In CI, that is exit code {code}. The folder is yours: its README says what to try."
        )
        raise Exit(0 if code == 1 else code)


def init(
    folder: Annotated[Path, Argument(metavar="[FOLDER]", help="Where to write it.")] = Path(),
    ci: Annotated[
        Service | None, Option(help="Also write the job that gates pull requests.")
    ] = None,
) -> None:
    """Write a working starter suite. No file is overwritten."""
    from seatrial.cli.output import command, reporting
    from seatrial.core.files import shown
    from seatrial.scaffold import write_ci, write_starter

    suite = folder / "seatrial.yaml"
    with reporting() as output:
        is_new = not (ci and suite.exists())
        written = (write_starter(folder) if is_new else []) + (write_ci(folder, ci) if ci else [])
        for path in written:
            output.say(f"Wrote {shown(path)}")
        if is_new:
            run = command("run", suite=suite, option=False)
            output.say(f"Next: {run}, then put in your own cases and target.")
        if ci:
            output.say("In the job, fill in the step that installs your application and seatrial.")
        if any(path.name == "seatrial.gitlab-ci.yml" for path in written):
            output.say("Add it to .gitlab-ci.yml with `include: [seatrial.gitlab-ci.yml]`.")
