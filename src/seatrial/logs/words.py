"""Says what came of sampling, reviewing and monitoring, and what to do next."""

from collections.abc import Iterator
from pathlib import Path

from seatrial.cli.advice import command
from seatrial.logs.reading import Log
from seatrial.logs.sampling import Sample
from seatrial.model.verdict import Verdict
from seatrial.text.cells import as_cell
from seatrial.util.files import shown
from seatrial.util.wording import plural


def after_monitoring(verdict: Verdict) -> str | None:
    if verdict.run is None or verdict.status in ("pass", "unmeasured"):
        return None
    export = command(
        "export", verdict.run.id, suite=verdict.run.suite_file.parent / "seatrial.yaml"
    )
    return f"{export} has each reply's scores, and `seatrial add --from LOG` makes a case of one."


def after_sampling(
    found: Sample, log: Log, wanted: int, file: Path, suite: Path | None
) -> Iterator[str]:
    cases = plural(len(found.cases), "case")
    yield f"Wrote {cases} to {shown(file)}, from {plural(found.lines, 'request')}."
    if len(found.cases) < wanted:
        yield "The others are duplicates, or nearly, of these or of the suite's."
    for count, what in (
        (log.skipped, "Rows with no input that can be read"),
        (found.known, "Requests that the suite has already"),
        (found.marked, "Cases that were marked"),
    ):
        if count:
            yield f"{what}: {count:,}."
    counts = ", ".join(f"{kind} {count}" for kind, count in found.replaced.items()) or "nothing"
    yield f"Replaced: {counts}. Read them once: other names and street addresses are not found."
    texts = (value for case in found.cases for value in case.values())
    if file.suffix.lower() in (".csv", ".tsv") and any(
        as_cell(each) != each for each in texts if isinstance(each, str)
    ):
        yield "Text that starts like a formula got an apostrophe. In .jsonl it would not."
    has_suite = suite or Path("seatrial.yaml").exists()
    first = "add the file to a scenario's `cases`" if has_suite else command("init", shown(file))
    yield f"Next: {first}, then {command('review', suite=suite)} to confirm each draft."
