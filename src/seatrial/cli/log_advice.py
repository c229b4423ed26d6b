"""Says what came of sampling, reviewing and monitoring, and what to do next."""

from collections.abc import Iterator
from pathlib import Path

from seatrial.api.reviewing import Review
from seatrial.api.sampling import Sample
from seatrial.cli.advice import command
from seatrial.importing.logs import Log
from seatrial.model.run import baseline_path
from seatrial.model.verdict import Verdict
from seatrial.text.cells import as_cell
from seatrial.util.files import shown
from seatrial.util.wording import listing, plural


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


def after_review(review: Review) -> Iterator[str]:
    suite, run = review.suite_file, review.run
    if review.labelled or not review.answered:
        labels = plural(review.labelled, "label")
        yield f"Saved {labels} in {shown(review.labels.path)}. Commit the file."
    if review.answered:
        files = listing(list(map(shown, review.files)))
        yield f"Wrote `expected` for {plural(len(review.answered), 'case')} in {files}."
    drafts = (e for e in review.items if e.draft is not None and e.takes_an_answer)
    if left := sum(each.blank.key[:2] not in review.answered for each in drafts):
        yield f"Still without an answer: {plural(left, 'draft')}."
    if review.answered or run is None:
        frozen = ", after raising `version` if the baseline has these cases"
        has_baseline = baseline_path(suite).exists()
        yield f"Next: {command('run', suite=suite, option=False)}{frozen * has_baseline}."
    elif run.unlabelled:
        yield f"Next: {command('run', '--rescore', run.id, suite=suite, option=False)}"
    else:
        yield f"Next: {command('judges', run.id, suite=suite)}"
