"""Chooses the runs that can share a leaderboard, and ranks them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from seatrial.api.stored import open_runs
from seatrial.board.standings import Board, SetApart, difference, standings_of
from seatrial.errors import InputError, MeasurementError
from seatrial.store import StoredRun


@contextmanager
def open_board(
    suite: Path | None, named: Sequence[str], order: str
) -> Iterator[tuple[Board, list[StoredRun]]]:
    """Open a leaderboard of the named runs, or else of each target's latest.

    Gives the board and its stored runs. The best run in the dimension `order` comes first.
    """
    with open_runs(suite) as (store, found):
        apart: list[SetApart] = []
        if named:
            chosen = list({each.run.id: each for each in map(store.find, named)}.values())
            _refuse_strangers(chosen)
        else:
            chosen, apart = _latest(list(found))
        names = [each.run.target for each in chosen]
        for each in chosen:
            if names.count(each.run.target) > 1:
                each.run.target += f" ({each.run.id})"
        standings = standings_of(chosen)
        badness = {
            s.run: s.badness for s in standings if (s.scenario, s.dimension) == (None, order)
        }
        chosen.sort(key=lambda each: (badness[each.run.id] is None, badness[each.run.id]))
        yield Board([each.run for each in chosen], standings, apart), chosen


def _refuse_strangers(chosen: list[StoredRun]) -> None:
    """Raise if a chosen run has a problem, or cannot be compared with one of the others."""
    for place, run in enumerate(each.run for each in chosen):
        if run.problem:
            raise MeasurementError(f"run {run.id} cannot be ranked. {run.problem}")
        for other in (each.run for each in chosen[:place]):
            if how := difference(run, other):
                cure = "Run both on the same suite, with the same options."
                raise InputError(f"run {run.id} cannot be set beside {other.id}: {how}. {cure}")


def _latest(runs: list[StoredRun]) -> tuple[list[StoredRun], list[SetApart]]:
    """Return each target's latest comparable run, and the runs that were set apart.

    The board is on the suite as it was last run, in the way that the most targets have run it. A
    target's latest run is set apart if it is not the one on the board.
    """
    sound = [each for each in runs if not each.run.problem]
    if not sound:
        raise MeasurementError("there is no complete run to rank. Use `seatrial run -t A -t B`.")
    targets = {each.run.target for each in sound}

    def field(first: StoredRun) -> list[StoredRun]:
        """Return this run, and each other target's latest that is comparable with the rest."""
        found: dict[str, StoredRun] = {first.run.target: first}
        for each in sound:
            if each.run.target in found:
                continue
            if not any(difference(each.run, other.run) for other in found.values()):
                found[each.run.target] = each
        return list(found.values())

    fields: list[list[StoredRun]] = []
    for each in sound:
        # One that is on a board with every target could not lead to a better.
        is_placed = any(each in found and len(found) == len(targets) for found in fields)
        if each.run.suite == sound[0].run.suite and not is_placed:
            fields.append(field(each))
    chosen = max(fields, key=lambda each: (len(each), each[0].run.cases))
    apart: dict[str, SetApart] = {}
    reached: set[str] = set()  # targets whose run on the board is later than the one in hand
    for stored in runs:
        run = stored.run
        if any(stored is each for each in chosen):
            reached.add(run.target)
        if run.target in reached:
            continue
        reasons = filter(None, [run.problem, *(difference(run, each.run) for each in chosen)])
        apart.setdefault(run.target, SetApart(run.id, run.target, next(reasons, "it differs")))
    return chosen, list(apart.values())
