"""The summary of a run, and of what a dry run would do."""

from seatrial.model.run import Preview, Run
from seatrial.model.verdict import Verdict
from seatrial.report import words
from seatrial.report.document import Document
from seatrial.report.rows import add_rows, rows_for, toxicity_note
from seatrial.util.wording import plural

_GUESS = "A reply is taken to use `max_tokens`, or else 250 tokens, or 10 for a choice."


def run_document(run: Run, next_step: str | None = None) -> Document:
    document = Document()
    if run.problem:
        document.banner("unmeasured", run.problem)
    document.line((words.caption(run), "bold"))
    if notice := words.partial_notice(run):
        document.line((notice, "yellow"))
    add_measurements(document, run, None)
    for caution in words.cautions(run):
        document.line(caution)
    if errors := words.errors(run):
        document.section("Errors", errors, most=3)
    document.gap()
    add_next(document, next_step)
    return document


def add_measurements(document: Document, run: Run, verdict: Verdict | None) -> None:
    if run.metrics:
        is_compared = verdict is not None and bool(verdict.changes)
        add_rows(document, rows_for(run, verdict), is_compared=is_compared)
        if note := toxicity_note(run):
            document.line((note, "dim"))
    document.gap()
    if failures := words.failures(run):
        document.line(("Failed cases: ", "bold"), failures)


def add_next(document: Document, step: str | None) -> None:
    if step:
        document.line(("Next: ", "bold"), step, hang=None)


def preview_document(preview: Preview) -> Document:
    document = Document(is_local=True)
    for name, messages in preview.samples.items():
        document.section(f"A prompt from {name}")
        for message in messages:
            document.excerpt(message["role"], message["content"][:2000])
    document.gap()
    counts = f"{plural(preview.cases, 'case')} would take {plural(preview.calls, 'call')}"
    parts = f"{preview.variant_calls:,} for variants, {preview.repeat_calls:,} for repeats"
    parts += f" and at most {preview.judge_calls:,} for judges"
    document.line((counts, "bold"), f", of which {parts}.")
    if preview.user_calls:
        document.line(f"At most {preview.user_calls:,} are for simulated users.")
    if preview.has_loops:
        document.line("Each round of tool calls takes one more, which cannot be foreseen.")
    if preview.cached:
        document.line(f"The cache has {preview.cached:,} more.")
    if preview.cost is None:
        document.line("The cost is unknown. Set the target's `price` for an estimate.")
    else:
        document.line(f"That is roughly ${preview.cost:.3g}. ", _GUESS)
    if preview.confirmation_calls:
        calls = plural(preview.confirmation_calls, "more call")
        document.line(f"If a drop needs confirmation, that takes {calls}.")
    if preview.tests_breaks:
        document.line(
            "A case that passed in the baseline and fails is run up to 8 more times, and if some "
            "keep failing, so are others. The gate states that cost first, and --max-cost holds."
        )
    document.line("Nothing was called.")
    return document
