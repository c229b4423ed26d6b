"""Judges against people, and a judge's choice between two runs."""

from collections.abc import Iterator

from seatrial.cli.advice import command
from seatrial.metrics.figures import label
from seatrial.model.run import Run, baseline_path
from seatrial.report import words
from seatrial.report.document import Document
from seatrial.report.runs import add_rows, measured
from seatrial.review.reviewing import Review
from seatrial.util.files import shown
from seatrial.util.wording import listing, plural


def validation_screen(run: Run) -> Document:
    """Show how far a run's judges agree with people, and the pass rates corrected for that."""
    document = Document()
    document.line((words.caption(run), "bold"))
    if not any(each.judges for each in run.scenarios.values()):
        document.line("No check in this run has a judge.")
    rows = [
        measured(row, label(row.metric, None, row.slice))._replace(dimension=str(row.scenario)[:11])
        for row in run.metrics
        if row.metric == "corrected_pass_rate" or "judge" in (row.slice or ())
    ]
    if rows:
        add_rows(document, sorted(rows, key=lambda row: row.dimension))
    document.gap()
    for caution in words.about_judges(run):
        document.line((caution, "yellow"))
    return document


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
