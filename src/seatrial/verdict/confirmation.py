"""The second look at a drop that a small suite cannot prove."""

from collections.abc import Mapping

from seatrial.model.run import Run
from seatrial.model.verdict import Change
from seatrial.util.wording import plural
from seatrial.verdict.cells import cells_of
from seatrial.verdict.changes import CONFIRMATION, changes_in
from seatrial.verdict.paired import Paired

SMALL = 200  # cases in a scenario


def small_scenarios(changes: list[Change], tables: Mapping[str, Paired]) -> list[str]:
    """All of them if one is in doubt: testing only that one would overspend alpha."""
    small = [name for name, paired in tables.items() if len(paired.after.roster) <= SMALL]
    in_doubt = any(each.status == "inconclusive" and each.scenario in small for each in changes)
    return small if in_doubt else []


def confirm_drops(changes: list[Change], tables: Mapping[str, Paired], run: Run) -> None:
    """`tables` hold the re-runs as more repeats."""
    cells = [
        cell
        for cell in cells_of(tables)
        if cell.scenario is not None and cell.slice is None and cell.metric.scale != "amount"
    ]
    seconds = changes_in(cells, tables, run, CONFIRMATION, floor=run.gate.margin)
    by_cell = {(second.scenario, second.metric): second for second in seconds}
    reruns = plural(run.gate.confirm, "re-run")
    for place, first in enumerate(changes):
        second = None if first.slice else by_cell.get((first.scenario, first.metric))
        if second and second.status == "regressed":
            second.note = f"confirmed by {reruns}"
        elif second and first.status == "inconclusive":
            outcome = "unproven after" if second.status == "inconclusive" else "cleared by"
            second.note = f"{outcome} {reruns}"
        else:
            continue
        changes[place] = second
