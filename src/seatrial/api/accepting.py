"""Makes a run the baseline, or adds it to the baseline as more repeats."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from seatrial.api.rescoring import paired_with
from seatrial.errors import MeasurementError, SeatrialError
from seatrial.masking import masked
from seatrial.metrics import keys
from seatrial.metrics.summary import summarise
from seatrial.model.run import CaseKey, Record, Run
from seatrial.model.verdict import Verdict
from seatrial.runner.setup import changed_settings
from seatrial.store import StoredRun
from seatrial.util.git import user_name
from seatrial.util.wording import listing
from seatrial.verdict.baseline import Baseline, baseline_path, write_baseline
from seatrial.verdict.comparison import Comparison
from seatrial.verdict.drift import origin_after
from seatrial.verdict.pairing import Pairing

MOST_REPEATS = 100


def require_acceptable(stored: StoredRun) -> None:
    run = stored.run
    if run.problem:
        raise MeasurementError(f"run {run.id} cannot be the baseline. {run.problem}")
    if run.starved:
        raise MeasurementError(f"run {run.id} cannot be the baseline: {starvation(run)}")
    if run.partial:
        raise MeasurementError(
            f"run {run.id} cannot be the baseline: it is partial ({run.selection}). "
            "Run the whole suite."
        )


def starvation(run: Run) -> str:
    """Say that a run's replies had no room to answer in, and what to do about it."""
    return (
        f"most replies in {listing(run.starved)} ended before any answer, so its scores mean "
        "nothing. Raise `max_tokens`, lower the model's reasoning effort, or leave out `stop`."
    )


def accept_stored(
    stored: StoredRun, *, outputs: bool, reason: str | None, by: str | None, extend: bool = False
) -> tuple[Path, Run]:
    """Write the baseline, and return its file and its header."""
    require_acceptable(stored)
    run = stored.run
    path = baseline_path(run.suite_file)
    run.accepted = datetime.now(UTC).isoformat(timespec="seconds")
    run.accepted_by = masked(by) if by else user_name(path.parent)
    run.reason = masked(reason) if reason else reason
    source = _Extended(Baseline(path), stored) if extend else _Replacing(path, stored)
    write_baseline(path, source, outputs=outputs)
    stored.save()
    return path, source.run


class _Replacing:
    """A run as the next baseline, which remembers the first of its suite's version."""

    def __init__(self, path: Path, stored: StoredRun) -> None:
        self._stored = stored
        self._firsts: dict[CaseKey | None, float | None] = {}
        self.run = stored.run
        with suppress(SeatrialError):  # with no baseline, or a damaged one, this is the first
            old = Baseline(path)
            if origin := origin_after(old.run, stored.run):
                olds = Pairing(old, stored.run, stored.records(), is_whole=True).olds()
                self._firsts = {key: r.score if r.first is None else r.first for key, r in olds}
                self.run = replace(stored.run, origin=origin)

    def records(self) -> Iterator[Record]:
        return self.with_outputs()

    def with_outputs(self, keys: Collection[CaseKey] | None = None) -> Iterator[Record]:
        for record in self._stored.with_outputs(keys):
            first = self._firsts.get(record.key)
            record.first = None if first is None or first == record.score else round(first, 6)
            yield record


class _Extended:
    """A baseline, with a further run of the same target as more repeats of each case."""

    def __init__(self, old: Baseline, stored: StoredRun) -> None:
        new = stored.run
        pairing = paired_with(old, stored)
        if obstacle := _obstacle_to_extending(old.run, stored, pairing):
            raise MeasurementError(f"run {new.id} cannot extend the baseline: {obstacle}")
        self._stored = stored
        self._olds = {key: record for key, record in pairing.olds() if key}
        was = old.run.scenarios
        self.run = replace(
            new,
            scenarios={
                name: replace(each, repeats=was[name].repeats + each.repeats)
                for name, each in new.scenarios.items()
            },
            trials=old.run.trials + new.trials,
            errors=old.run.errors + new.errors,
            reason=new.reason or old.run.reason,
            origin=old.run.origin,
            pooled=[*old.run.pooled, old.run.id],
            findings={},
        )
        summarise(self.run, self.records())

    def records(self) -> Iterator[Record]:
        return map(self._joined, self._stored.records())

    def with_outputs(self, keys: Collection[CaseKey] | None = None) -> Iterator[Record]:
        return map(self._joined, self._stored.with_outputs(keys))

    def _joined(self, new: Record) -> Record:
        old = self._olds[new.key]
        # Agreement was counted within each run, and is not that of all the repeats.
        readings = [
            {key: value for key, value in each.items() if key != keys.AGREEMENT}
            for each in (*(old.readings or ()), *(new.readings or ()))
        ]
        outputs = old.outputs + new.outputs if old.outputs and new.outputs else None
        talks = None
        if outputs and (old.talks or new.talks):
            talks = [t for e in (old, new) for t in e.talks or [{}] * len(e.outputs or ())]
        return replace(new, readings=readings, outputs=outputs, talks=talks, first=old.first)


def _obstacle_to_extending(old: Run, stored: StoredRun, pairing: Pairing) -> str | None:
    """Return why a run is not a fresh sample of the baseline's own target on its own suite."""
    new = stored.run
    if new.id in (old.id, *old.pooled):
        return "it is part of it already. Make another with `seatrial run --no-cache`."
    if new.cached or not new.live or "rescored_from" in new.configuration:
        return "it holds stored replies, which are no new samples. Use `seatrial run --no-cache`."
    if old.cached and new.started <= old.started:
        return "the baseline may hold its replies, from the cache. Use `seatrial run --no-cache`."
    if "weights" in new.configuration:
        return "a local model draws the same samples in every run. Accept one with more --repeats."
    perturbations = [{name: each.perturb for name, each in r.scenarios.items()} for r in (old, new)]
    is_same_suite = (old.suite.version, old.seed) == (
        new.suite.version,
        new.seed,
    ) and perturbations[0] == perturbations[1]
    if (
        not is_same_suite
        or pairing.problem
        or pairing.added
        or any(a != b for a, b in pairing.matches.items())
    ):
        return "the suite has changed since. Accept it without --extend."
    if pairing.unread or pairing.other_variants:
        return "an earlier seatrial measured that in another way. Accept it without --extend."
    changed = changed_settings(old, new) - {"git_commit", "git_dirty", "rescored_from"}
    if old.configuration.get("model") != new.configuration.get("model"):
        changed.add("model")
    if changed:
        return f"the target has changed ({listing(sorted(changed))}). Accept it without --extend."
    if any(
        old.scenarios[name].repeats + each.repeats > MOST_REPEATS
        for name, each in new.scenarios.items()
    ):
        return f"a baseline holds at most {MOST_REPEATS} repeats."
    statuses = {change.status for change in Comparison(stored, pairing).changes}
    if statuses & {"regressed", "improved"} or _has_proved_a_change(stored.verdict()):
        return "it differs from it by more than noise. Accept it without --extend, if at all."
    return None


def _has_proved_a_change(verdict: Verdict | None) -> bool:
    """Whether a gate's re-runs showed that its target is not the baseline's."""
    if verdict is None:
        return False
    has_breaks = verdict.break_test and verdict.break_test.outcome in ("regressed", "trade")
    return bool(has_breaks) or any(change.status == "regressed" for change in verdict.changes)
