"""Judges against people, and a judge's choice between two runs."""

from seatrial.model.preferences import Preferences
from seatrial.model.run import Run
from seatrial.report import words
from seatrial.report.rows import RUN_COLUMNS, measured
from seatrial.report.screen import Screen
from seatrial.util.wording import listing, plural


def validation_screen(run: Run) -> Screen:
    """Show how far a run's judges agree with people, and the pass rates corrected for that."""
    screen = Screen()
    screen.line((words.caption(run), "bold"))
    if not any(each.judges for each in run.scenarios.values()):
        screen.line("No check in this run has a judge.")
    rows = [
        measured(row, words.label(row.metric, None, row.slice))._replace(
            dimension=str(row.scenario)[:11]
        )
        for row in run.metrics
        if row.metric == "corrected_pass_rate" or "judge" in (row.slice or ())
    ]
    if rows:
        screen.table(RUN_COLUMNS, sorted(rows, key=lambda row: row.dimension))
    screen.gap()
    for caution in words.about_judges(run):
        screen.line((caution, "yellow"))
    return screen


def preferences_screen(found: Preferences) -> Screen:
    """Show which of two runs a judge preferred, and how much the order swayed it."""
    screen = Screen()
    screen.line(
        (f"{found.judge} compared {plural(len(found.cases), 'case')}, each in both orders", "bold")
    )
    for count, outcome in (
        (found.a_wins, f"better in {found.a.id} ({found.a.target})"),
        (found.b_wins, f"better in {found.b.id} ({found.b.target})"),
        (found.ties, "tied"),
        (found.order_decided, "changed with the order, and count for neither"),
        (found.errors, "had no readable verdict"),
    ):
        screen.line(f"{count:>7,}  {outcome}")
    screen.line(f"If the two were equally good, a lead this large would have p = {found.p:.2g}.")
    if found.first_position is not None and found.first_position_interval:
        low, high = found.first_position_interval
        screen.line(
            f"Position bias: it chose the reply shown first {found.first_position:.0%} of the time "
            f"({low:.0%} to {high:.0%}). An even judge would at 50%."
        )
    if errors := [each.error for each in found.cases if each.error]:
        screen.line((f"Errors: {listing(errors, 2)}", "magenta"))
    if found.spent is not None:
        screen.line(f"The judge cost ${found.spent:.4g}.")
    screen.line(
        ("This judge is unvalidated for comparisons: people have not checked these.", "yellow")
    )
    return screen
