"""Opens the runs in the store, finds their cases, and prunes old ones."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path

from seatrial.errors import InputError, MeasurementError
from seatrial.model.run import Run
from seatrial.model.trial import Trial
from seatrial.settings.recording import committable_name
from seatrial.store import Store, StoredRun
from seatrial.util.files import absolute, shown
from seatrial.util.wording import listing, suggest
from seatrial.verdict.baseline import runs_in

MOST_TARGETS = 50  # of one command


def suite_file_of(suite: Path | None) -> Path:
    """Return the file that is meant by a suite's file, by its folder, or by neither."""
    file = absolute(suite or Path("seatrial.yaml"))
    return file / "seatrial.yaml" if file.is_dir() else file


@contextmanager
def open_runs(suite: Path | None) -> Iterator[tuple[Store, Iterator[StoredRun]]]:
    """Open the store, and give it with a suite's runs, the latest first.

    If no suite is named and there is none in this folder, the runs are those of any suite.
    """
    file = suite_file_of(suite)
    with Store(file, create=False) as store:
        yield store, store.runs(of_any_suite=suite is None and not file.exists())


@contextmanager
def open_run(
    wanted: str | None, suite: Path | None, *, unambiguous: bool = False, target: str | None = None
) -> Iterator[StoredRun]:
    """Open the run with this id, or by default the latest, of any target or of one.

    `unambiguous` refuses the latest run if other targets were run along with it.
    """
    with open_runs(suite) as (store, runs):
        if wanted not in (None, "latest"):
            yield store.find(str(wanted))
            return
        runs = (each for each in runs if not target or committable_name(target) == each.run.target)
        if (latest := next(runs, None)) is None:
            name = shown(suite or Path("seatrial.yaml"))
            whose = f" of {target}" if target else ""
            raise MeasurementError(
                f"{name} has no runs{whose}. Use `seatrial run`, or name another with --suite."
            )
        together = [latest]
        if unambiguous:
            together += [each for each in islice(runs, MOST_TARGETS) if each.batch == latest.batch]
        if len(together) > 1:
            ids = listing([f"{each.run.id} ({each.run.target})" for each in reversed(together)], 8)
            raise InputError(f"the last command ran several targets. Name the run you mean: {ids}.")
        yield latest


def trials_of(stored: StoredRun, case: str) -> list[Trial]:
    """Return the trials of one case, named by its id, `scenario/id`, or the start of either."""
    names = {f"{r.scenario}/{r.case}": (r.case, position) for position, r in stored.positioned()}
    found = [name for name, (own, _) in names.items() if case in (name, own)]
    if not found:
        found = [
            name
            for name, (own, _) in names.items()
            if name.startswith(case) or own.startswith(case)
        ]
    if len(found) > 1:
        raise InputError(f"`{case}` could be any of these cases: {listing(found)}.")
    if not found:
        ids = [own for own, _ in islice(names.values(), 5000)]
        raise InputError(f"run {stored.run.id} has no case `{case}`. {suggest(case, ids)}")
    return list(stored.trials(names[found[0]][1]))


def prune(suite: Path | None, keep: int, days: float, *, cache: bool) -> tuple[int, int, int]:
    """Delete old runs, and return how many runs, cached replies and bytes that freed.

    A run stays if it is among the latest `keep`, is newer than `days`, was accepted in whole or
    in part, or may still be running. So do the runs that were made along with it.
    """
    cutoff = datetime.now(UTC) - timedelta(days=days)
    with open_runs(suite) as (store, found):
        runs = list(found)
        files = {each.run.baseline_file for each in runs}
        accepted = {id for file in files if file.is_file() for id in runs_in(file)}
        kept = {
            each.batch
            for place, each in enumerate(runs)
            if place < keep or each.run.id in accepted or _is_wanted(each.run, cutoff)
        }
        doomed = [each.batch for each in runs if each.batch not in kept]
        return len(doomed), *store.prune(set(doomed), cutoff.timestamp() if cache else 0)


def _is_wanted(run: Run, cutoff: datetime) -> bool:
    started = datetime.fromisoformat(run.started)
    may_be_running = run.state == "unfinished" and datetime.now(UTC) - started < timedelta(days=1)
    return bool(run.accepted) or may_be_running or started > cutoff
