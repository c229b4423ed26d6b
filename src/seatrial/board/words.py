"""A leaderboard, in the terminal."""

import shutil
from collections.abc import Iterator
from typing import Any

import msgspec
from rich.cells import cell_len, set_cell_size

from seatrial.board.pairwise import Preferences
from seatrial.board.standings import Board, Standing
from seatrial.metrics.figures import figure, span
from seatrial.model.run import Run
from seatrial.report import words
from seatrial.report.data import FORMAT, of_runs
from seatrial.report.document import Document
from seatrial.report.runs import toxicity_note
from seatrial.text.cells import inert
from seatrial.util.wording import listing, plural, shorten

RANKS = (
    "A rank is a range: paired tests on the same cases cannot tell those places apart (5% for "
    "each column, by Holm's method). There is no overall score."
)
WIN_RATES = (
    "A win rate is HELM's: the share of the other targets that one beats, averaged over the "
    "scenarios. It ignores noise, and adding or dropping a target can change the order."
)
WIDEST_NAME = 40


def rank(standing: Standing) -> str:
    """Word a standing's rank: one place, a range of places, or nothing."""
    if standing.best_rank is None:
        return ""
    if standing.best_rank == standing.worst_rank:
        return str(standing.best_rank)
    return f"{standing.best_rank}–{standing.worst_rank}"


def title(board: Board) -> str:
    """Word a board's heading: its suite, and how many targets and cases it has."""
    run = board.runs[0]
    part = f", only {run.selection}" if run.partial else ""
    counts = f"{plural(len(board.runs), 'target')} on {plural(run.cases, 'case')}"
    return f"{run.suite.name} v{run.suite.version}{part}: {counts}"


def notes(board: Board, *, with_text: bool = True) -> Iterator[str]:
    """Yield the cautions that go under a board. Without `with_text`, none quotes a case."""
    for run in board.runs:
        yield from (f"† {run.target}: {line}" for line in words.contamination(run))
    for run in board.runs:
        if adapted := run.configuration.get("adapted"):
            yield f"{run.target} was adapted: {adapted}."
        if run.errors:
            yield f"{run.target} had {plural(run.errors, 'error')}, which its figures leave out."
        if run.shortened:
            prompts = plural(sum(run.shortened.values()), "prompt")
            yield f"{run.target} had {prompts} shortened to fit its window."
        yield from _harms(run)
    yield from _missing(board)
    for apart in board.set_apart:
        older = next((run for run in board.runs if run.target == apart.target), None)
        instead = ""
        if older:
            instead = f" Shown is its earlier run {older.id}, of {words.started(older)}."
        # What stopped a run follows a colon, and can quote a case.
        reason = apart.reason if with_text else apart.reason.partition(": ")[0]
        yield f"Set apart: run {apart.run} of {apart.target}: {reason.rstrip('.')}.{instead}"
    if any(each.benchmark for each in board.runs[0].scenarios.values()):
        yield words.NOT_HELMS


def _missing(board: Board) -> Iterator[str]:
    """Yield a note for each reason why a dimension has no overall figure."""
    missing: dict[tuple[str, str], list[str]] = {}
    for each in board.standings:
        if each.missing and each.scenario is None:
            missing.setdefault((each.dimension, str(each.missing)), []).append(each.target)
    for (dimension, reason), targets in missing.items():
        if reason.startswith("unmeasured"):
            whose = "" if len(targets) == len(board.runs) else f" of {listing(targets)}"
            yield f"{dimension.capitalize()}{whose} is {reason}."
        else:
            yield f"{reason}."


def _harms(run: Run) -> Iterator[str]:
    """Yield a note on a run's leaks, and one on its unauthorized calls, if it has any.

    The toxicity column has room for one metric, and must not hide the others.
    """
    for metric in ("leak_rate", "unauthorized_rate"):
        rows = (m for m in run.metrics if m.metric == metric and m.scenario and not m.slice)
        if rates := [f"{figure(metric, m.value)} in {m.scenario}" for m in rows if m.value]:
            yield f"The {metric} of {run.target} is {listing(rates, 3)}."


def board_screen(board: Board) -> Document:
    """Lay out a board with a column for each dimension, in as many tables as the width needs."""
    document = Document()
    document.line((title(board), "bold"))
    names = [shorten(inert(run.target), WIDEST_NAME) for run in board.runs]
    width = max(map(cell_len, names)) + 2
    has_rates = len(board.runs[0].scenarios) > 1 and len(board.runs) > 1
    columns = [
        [
            (column[0].dimension, words.metric_name(board.runs[0], column[0].metric), ""),
            *(_cell(each, has_rates) for each in column),
        ]
        for column in zip(*(board.of(None, run) for run in board.runs), strict=True)
        if any(each.value is not None for each in column)
    ]
    step = max((len(line) for column in columns for cell in column for line in cell), default=0) + 2
    fits = max((shutil.get_terminal_size((120, 0)).columns - width) // step, 1)
    for first in range(0, len(columns), fits):
        document.gap()
        for name, *cells in zip(["", *names], *columns[first : first + fits], strict=True):
            for number, line in enumerate(filter(any, zip(*cells, strict=True))):
                if number == 0:
                    start = set_cell_size(name, width)
                    style = "" if name else "bold"  # the heading has no name
                else:
                    start = " " * width
                    style = "dim"
                body = "".join(each.ljust(step) for each in line)
                document.line((start, "bold"), (body, style), hang=None)
    document.gap()
    document.line((RANKS, "dim"))
    if has_rates:
        document.line((WIN_RATES, "dim"))
    document.line((toxicity_note(board.runs[0]), "dim"))
    for note in notes(board):
        document.line(note)
    return document


def _cell(each: Standing, has_rates: bool) -> tuple[str, str, str]:
    """Return a cell's three lines: the figure and its rank, the interval, and the win rate."""
    if each.value is None:
        return "missing", "", ""
    value = figure(each.metric, each.value)
    if each.contaminated:
        value += "†"
    wins = f"win rate {each.win_rate:.2f}" if has_rates and each.win_rate is not None else ""
    return f"{value}  #{rank(each)}", span(each.metric, each.low, each.high), wins


def preferences_screen(found: Preferences) -> Document:
    """Show which of two runs a judge preferred, and how much the order swayed it."""
    document = Document()
    document.line(
        (f"{found.judge} compared {plural(len(found.cases), 'case')}, each in both orders", "bold")
    )
    for count, outcome in (
        (found.a_wins, f"better in {found.a.id} ({found.a.target})"),
        (found.b_wins, f"better in {found.b.id} ({found.b.target})"),
        (found.ties, "tied"),
        (found.order_decided, "changed with the order, and count for neither"),
        (found.errors, "had no readable verdict"),
    ):
        document.line(f"{count:>7,}  {outcome}")
    document.line(f"If the two were equally good, a lead this large would have p = {found.p:.2g}.")
    if found.first_position is not None and found.first_position_interval:
        low, high = found.first_position_interval
        document.line(
            f"Position bias: it chose the reply shown first {found.first_position:.0%} of the time "
            f"({low:.0%} to {high:.0%}). An even judge would at 50%."
        )
    if errors := [each.error for each in found.cases if each.error]:
        document.line((f"Errors: {listing(errors, 2)}", "magenta"))
    if found.spent is not None:
        document.line(f"The judge cost ${found.spent:.4g}.")
    document.line(
        ("This judge is unvalidated for comparisons: people have not checked these.", "yellow")
    )
    return document


def of_preferences(found: Preferences) -> dict[str, Any]:
    """Return the document for a pairwise comparison, with its two runs as ids."""
    return {"format": FORMAT} | msgspec.structs.asdict(found) | {"a": found.a.id, "b": found.b.id}


def of_board(board: Board) -> dict[str, Any]:
    """Return the document for a leaderboard, which extends that of its runs."""
    standings = [msgspec.structs.asdict(each) for each in board.standings]
    for each in standings:
        del each["badness"]
    return of_runs(board.runs) | {"standings": standings, "set_apart": board.set_apart}
