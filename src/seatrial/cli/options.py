"""The arguments that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

DEFAULT_SUITE = Path("seatrial.yaml")

Suite = Annotated[Path, Argument(metavar="[SUITE]", help="The suite file.")]
SuiteOption = Annotated[
    Path | None, Option("--suite", metavar="FILE", help="The suite, if not ./seatrial.yaml.")
]
RunId = Annotated[
    str | None, Argument(metavar="[RUN]", help="A run's id, or its start. By default the latest.")
]
Targets = Annotated[
    list[str] | None,
    Option("--target", "-t", metavar="NAME|SPEC", help="A target of the suite, or kind:name."),
]
Only = Annotated[list[str] | None, Option("--only", metavar="SCENARIO", help="Only this scenario.")]
Tags = Annotated[list[str] | None, Option("--tag", metavar="TAG", help="Only cases with this tag.")]
Split = Annotated[str | None, Option(metavar="NAME", help="Only this split: tuning or holdout.")]
Limit = Annotated[
    int | None, Option(metavar="N", help="Only a fixed sample of N cases a scenario.")
]
Repeats = Annotated[int | None, Option(metavar="N", help="Ask each case N times.")]
Concurrency = Annotated[
    int | None, Option("--concurrency", "-j", metavar="N", help="Calls at once.")
]
Cache = Annotated[bool, Option(help="Use stored replies where nothing has changed.")]
Resume = Annotated[
    bool, Option("--resume", help="Continue the last run: redo only what is missing.")
]
MaxCost = Annotated[
    float | None, Option(metavar="DOLLARS", help="Stop before this is passed; --resume goes on.")
]
Ray = Annotated[
    str | None,
    Option(metavar="[ADDRESS]", help="Spread a Python target over Ray; by default, a local one."),
]
DryRun = Annotated[bool, Option("--dry-run", help="Show prompts, calls and cost; call nothing.")]
Json = Annotated[bool, Option("--json", help="Print one JSON document on stdout.")]
