"""A suite's runs over time, and the changes that no single gate would notice."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from msgspec import Struct

from seatrial.api.comparing import compare_stored
from seatrial.api.stored import open_runs
from seatrial.errors import MeasurementError, SeatrialError
from seatrial.model.run import Run
from seatrial.model.verdict import Verdict
from seatrial.store import StoredRun
from seatrial.util.git import blob, commits_of
from seatrial.verdict.baseline import Baseline


class History(Struct):
    """A suite's runs over time."""

    runs: list[Run]  # the oldest first
    drift: Verdict | None = None  # the latest complete run against the oldest comparable baseline
    model_changes: list[tuple[str, str, str, str]] = []  # run, alias, old model, new model
    verdicts: dict[str, str] = {}  # of the gates' runs, by id
    earlier: int = 0  # runs that the limit left out


def history(suite: Path | None, target: str | None, limit: int) -> History:
    """Return a suite's latest runs, oldest first, with their verdicts and any slow change.

    Drift is that of the latest complete run, against the oldest baseline that it can be compared
    with.
    """
    with open_runs(suite) as (_, found):
        runs = [each for each in found if target in (None, each.run.target)]
        if not runs:
            whose = f" of {target}" if target else ""
            raise MeasurementError(f"this suite has no runs{whose}. Start with `seatrial run`.")
        result = History([each.run for each in reversed(runs[:limit])], earlier=len(runs[limit:]))
        verdicts = ((each.run.id, each.verdict()) for each in runs[:limit])
        result.verdicts = {id: verdict.status for id, verdict in verdicts if verdict is not None}
        result.model_changes = list(_model_changes([each.run for each in reversed(runs)]))
        latest = next((each for each in runs if not (each.run.problem or each.run.partial)), None)
        if latest:
            drifts = (compare_stored(old, latest) for old in _baselines(latest.run, runs))
            result.drift = next((each for each in drifts if each.status != "unmeasured"), None)
        return result


def _baselines(latest: Run, runs: list[StoredRun]) -> list[Run | Baseline]:
    """Return the earlier baselines of this suite version, oldest first.

    They are the accepted runs in the store, and the oldest in git, since a CI machine has only
    git's.
    """

    def is_comparable(run: Run) -> bool:
        is_earlier = run.id != latest.id and run.started <= latest.started
        return bool(run.accepted) and is_earlier and run.suite.version == latest.suite.version

    runs = [each for each in runs if each.run.own_baseline == latest.own_baseline]
    found: list[Run | Baseline] = [e.run for e in reversed(runs) if is_comparable(e.run)]
    found += islice((each for each in _committed(latest) if is_comparable(each.run)), 1)
    return sorted(
        found, key=lambda each: (each.run if isinstance(each, Baseline) else each).started
    )


def _committed(run: Run) -> Iterator[Baseline]:
    """Yield each readable version of the baseline file in git, and then the one on disk."""
    path = run.baseline_file
    for commit in commits_of(path):
        with suppress(SeatrialError):
            yield Baseline(path, blob(commit, path, path.parent) or b"", f"git:{commit}")
    with suppress(SeatrialError):
        yield Baseline(path)


def _model_changes(runs: list[Run]) -> Iterator[tuple[str, str, str, str]]:
    """Yield (run, alias, old model, new model) wherever the model behind an alias changed."""
    served: dict[tuple[str, str], str] = {}
    for run in runs:
        if model := run.configuration.get("model"):
            alias = run.configuration["use"]
            if (before := served.get((run.target, alias), model)) != model:
                yield run.id, alias, before, model
            served[run.target, alias] = model
