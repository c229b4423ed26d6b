"""Makes a run the baseline, or puts it into the baseline: a part of it, or as more repeats."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from seatrial.api.rescoring import paired_with
from seatrial.api.stored import trials_of
from seatrial.errors import InputError, MeasurementError, SeatrialError
from seatrial.masking import masked
from seatrial.metrics import keys
from seatrial.metrics.summary import summarise
from seatrial.model.run import CaseKey, Record, Run, Selection
from seatrial.model.verdict import Verdict
from seatrial.runner.setup import changed_settings
from seatrial.runner.workspace import names_in
from seatrial.store import StoredRun
from seatrial.util.files import shown
from seatrial.util.git import user_name
from seatrial.util.wording import listing, plural, suggest
from seatrial.verdict.baseline import (
    MARKERS,
    Baseline,
    BaselineFile,
    as_line,
    header_of,
    write_baseline,
    write_lines,
)
from seatrial.verdict.comparison import Comparison
from seatrial.verdict.drift import origin_after
from seatrial.verdict.merging import measured_alike
from seatrial.verdict.pairing import Pairing

MOST_REPEATS = 100


class Part(NamedTuple):
    """What was put into a baseline."""

    path: Path
    cases: int
    worse: list[CaseKey]  # than the baseline had them
    target: str  # the baseline's


def require_acceptable(stored: StoredRun, *, whole: bool = True) -> None:
    run = stored.run
    if run.problem:
        raise MeasurementError(f"run {run.id} cannot be the baseline. {run.problem}")
    if run.starved:
        raise MeasurementError(f"run {run.id} cannot be the baseline: {starvation(run)}")
    if run.partial and whole:
        raise MeasurementError(
            f"run {run.id} cannot be the baseline: it is partial ({run.selection}). "
            "Run the whole suite, or accept a part of it with --case or --only."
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
    path = run.baseline_file
    _require_no_other_file(path, run)
    _sign(run, reason, by)
    source = _Extended(Baseline(path), stored) if extend else _Replacing(path, stored)
    write_baseline(path, source, outputs=outputs)
    stored.save()
    return path, source.run


def part_named(
    only: str | Sequence[str], cases: str | Sequence[str], *, extend: bool
) -> Selection | None:
    """Return the part that is to be accepted, or None for the whole."""
    if (only or cases) and extend:
        raise InputError("--extend adds a whole run, so it goes with neither --case nor --only.")
    return Selection(only=names_in(only), cases=names_in(cases)) if only or cases else None


def accept_part(
    stored: StoredRun, part: Selection, *, outputs: bool, reason: str | None, by: str | None
) -> Part:
    """Put some of a run's cases into the baseline.

    The header changes only for a scenario that is new or is measured in a new way, so that two
    branches can each accept a part, and merge.
    """
    require_acceptable(stored, whole=False)
    run = replace(stored.run)
    old = BaselineFile(run.baseline_file)
    _sign(run, reason, by)
    chosen = {each.key: each for each in _selected(stored, part)}
    renewed = {name for name, _ in chosen if not measured_alike(old.run, run, name)}
    if obstacle := _obstacle_to_a_part(old, stored, chosen, renewed):
        raise MeasurementError(f"no part of run {run.id} can be accepted: {obstacle}")
    lines = {each.key: each for each in old.records()}
    worse = [
        k for k, new in chosen.items() if k in lines and (new.score or 0) < (lines[k].score or 0)
    ]
    for key, record in chosen.items():
        was = lines.get(key)
        line = lines[key] = as_line(record, outputs=outputs)
        line.source = replace(
            run.source, added=was is None or bool(was.source and was.source.added)
        )
        line.first = _if_moved(was.first_score if was else None, line)
    header = old.header
    if renewed:
        own = header_of(run)["scenarios"]
        header = header | {"scenarios": header["scenarios"] | {n: own[n] for n in sorted(renewed)}}
    write_lines(run.baseline_file, header, (lines[key] for key in sorted(lines)))
    return Part(run.baseline_file, len(chosen), worse, old.run.target)


def _selected(stored: StoredRun, part: Selection) -> Iterator[Record]:
    run = stored.run
    for name in part.only:
        if name not in run.scenarios:
            raise InputError(
                f"run {run.id} has no scenario `{name}`. {suggest(name, run.scenarios)}"
            )
    named = {(t[0].scenario, t[0].case) for t in (trials_of(stored, case) for case in part.cases)}
    return (e for e in stored.with_outputs() if e.key in named or e.scenario in part.only)


def _obstacle_to_a_part(
    old: BaselineFile, stored: StoredRun, chosen: Collection[CaseKey], renewed: set[str]
) -> str | None:
    """Return why these cases could not stand among the baseline's."""
    run = stored.run
    whole = "Accept a whole run."
    if "metrics" in old.header or old.run.reading != run.reading:
        return f"the baseline is from an earlier seatrial. {whole}"
    if (old.run.pin, old.run.live) != (run.pin, run.live):
        return f"it has another seed than the baseline, or only one of them is a replay. {whole}"
    pairing = Pairing(old, run, stored.records(), is_whole=not run.partial)
    if old.run.suite.version != run.suite.version or pairing.problem or pairing.has_renamed:
        return f"the suite has changed since the baseline. {whole}"
    for record in old.records():
        if (name := record.scenario) in renewed and record.key not in chosen:
            repeats = old.run.scenarios[name].repeats
            if repeats != run.scenarios[name].repeats:
                return (
                    f"the baseline has {plural(repeats, 'repeat')}. Run with --repeats {repeats}."
                )
            return f"{name} is measured in a new way. Run all of it, and use `--only {name}`."
    return None


def _if_moved(first: float | None, record: Record) -> float | None:
    return None if first is None or first == record.score else round(first, 6)


def _sign(run: Run, reason: str | None, by: str | None) -> None:
    run.accepted = datetime.now(UTC).isoformat(timespec="seconds")
    run.accepted_by = masked(by) if by else user_name(run.suite_file.parent)
    run.reason = masked(reason) if reason else reason


def _require_no_other_file(path: Path, run: Run) -> None:
    """Refuse to write over a file that a target names as its baseline, and that is none."""
    if run.own_baseline and path.is_file() and not path.name.endswith(".baseline.jsonl"):
        with path.open("rb") as file:
            if not file.readline().startswith((b'{"format":', *MARKERS)):
                raise InputError(f"{shown(path)} is no baseline. Give `baseline` another file.")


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
                self._firsts = {key: r.first_score for key, r in olds}
                self.run = replace(stored.run, origin=origin)

    def records(self) -> Iterator[Record]:
        return self.with_outputs()

    def with_outputs(self, keys: Collection[CaseKey] | None = None) -> Iterator[Record]:
        for record in self._stored.with_outputs(keys):
            record.first = _if_moved(self._firsts.get(record.key), record)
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
    if old.mixed:
        return "that is mixed, from several runs. Accept it without --extend."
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
    if not is_same_suite or pairing.problem or pairing.added or pairing.has_renamed:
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
