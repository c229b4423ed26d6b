"""Gathers what a report on a stored run is made from."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from seatrial.api.comparing import compare_stored, open_baseline
from seatrial.api.stored import open_run
from seatrial.errors import SeatrialError
from seatrial.model.run import CaseKey, Record, Snapshot
from seatrial.model.verdict import Verdict
from seatrial.report.material import Material
from seatrial.store import StoredRun


@contextmanager
def open_material(run: str | None, suite: Path | None, baseline: str | bool) -> Iterator[Material]:
    """Open a run along with its verdict, and the baseline that the verdict was reached against.

    `baseline` names what to compare with, or is False for no verdict. If it is True, a gate's run
    keeps its own verdict, which a second look may have decided, and any other run is compared with
    the accepted baseline.
    """
    with open_run(run, suite) as stored, ExitStack() as resources:
        verdict = stored.verdict() if baseline is True else None
        wanted = None
        if isinstance(baseline, str):
            wanted = baseline
            verdict = compare_stored(wanted, stored)
            if verdict.run is None:
                open_baseline(wanted, stored.run, resources)  # a slip here is no verdict
        elif baseline and verdict is None and stored.run.baseline_file.exists():
            verdict = compare_stored(None, stored)
            if verdict.baseline and verdict.baseline.id == stored.run.id:
                verdict = None  # the run is itself the baseline
        yield Material(stored, verdict, _baseline(verdict, wanted, stored, resources))


def _baseline(
    verdict: Verdict | None, wanted: str | None, stored: StoredRun, resources: ExitStack
) -> Snapshot | None:
    """Return the baseline that the verdict was reached against, if it can still be found."""
    if verdict is None or verdict.baseline is None:
        return None
    for place in (wanted or verdict.baseline_source, None, verdict.baseline.id):
        with suppress(SeatrialError):
            found = open_baseline(place, stored.run, resources)
            if found.run.id == verdict.baseline.id:
                return found
    return None


def earlier_record(stored: StoredRun, key: CaseKey) -> Record | None:
    """Return what the baseline of a run's gate, or else the accepted one, has of a case."""
    verdict = stored.verdict()
    with ExitStack() as resources, suppress(SeatrialError):
        if verdict is not None:
            baseline = _baseline(verdict, None, stored, resources)
        else:
            baseline = open_baseline(None, stored.run, resources)
        if baseline and baseline.run.id != stored.run.id:
            return dict(Material(stored, None, baseline).earlier({key})).get(key)
    return None
