"""Makes a run the baseline, or puts it into the baseline: a part of it, or as more repeats."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from seatrial.api.comparing import Sampler, compare_stored
from seatrial.api.stored import trials_of
from seatrial.errors import InputError, MeasurementError, SeatrialError
from seatrial.metrics import keys
from seatrial.metrics.summary import summarise
from seatrial.model.run import CaseKey, Record, Run, Selection
from seatrial.model.verdict import Verdict
from seatrial.runner.setup import changed_settings
from seatrial.runner.workspace import names_in
from seatrial.store import StoredRun
from seatrial.usercode.threads import wait_for
from seatrial.util.git import user_name
from seatrial.util.wording import listing, plural, suggest
from seatrial.util.writing import editing
from seatrial.verdict.baseline import (
    Baseline,
    BaselineFile,
    as_line,
    header_of,
    withheld,
    write_lines,
)
from seatrial.verdict.drift import origin_after
from seatrial.verdict.evidence import Evidence
from seatrial.verdict.merging import measured_alike
from seatrial.verdict.pairing import Pairing
from seatrial.verdict.tables import has_other_variants

MOST_REPEATS = 100


class Acceptance(NamedTuple):
    """What was accepted."""

    path: Path
    run: Run  # as the baseline's header has it or, for a part, the run that the part is from
    change: Verdict | None = None  # against the baseline that it replaced
    cases: int | None = None  # of a part
    worse: Sequence[CaseKey] = ()  # of those, than the baseline had them
    target: str | None = None  # of the rest of the baseline


def accept_run(
    stored: StoredRun,
    *,
    outputs: bool | None,
    reason: str | None,
    by: str | None,
    extend: bool,
    only: str | Sequence[str],
    cases: str | Sequence[str],
    compares: bool = False,
) -> Acceptance:
    """Make a run the baseline, or put some of its cases or all its repeats into that.

    With `outputs` as None, a case keeps its replies unless it was accepted without them.
    """
    if (only or cases) and extend:
        raise InputError("--extend adds a whole run, so it goes with neither --case nor --only.")
    require_acceptable(stored, whole=not (only or cases))
    run = stored.run
    path = run.baseline_file
    with editing(run.suite_file.parent):
        is_withheld = withheld(path) if outputs is None else lambda _: not outputs

        def line_of(record: Record) -> Record:
            return as_line(record, outputs=not is_withheld(record.key))

        if only or cases:
            part = Selection(only=names_in(only), cases=names_in(cases))
            return _accept_part(stored.under(_signed(run, reason, by)), part, line_of)
        change = _change_of_baseline(stored) if compares else None
        stored.run = _signed(run, reason, by)
        source = _Extended(Baseline(path), stored) if extend else _Replacing(path, stored)
        write_lines(path, header_of(source.run), map(line_of, source.with_outputs()))
        stored.save()
    return Acceptance(path, source.run, change)


def _change_of_baseline(stored: StoredRun) -> Verdict | None:
    """Return what accepting this run would change. None if no old baseline can be read."""
    try:
        verdict = compare_stored(None, stored)
    except SeatrialError:
        return None
    return verdict if verdict.baseline else None


def require_acceptable(stored: StoredRun, *, whole: bool) -> None:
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


def _accept_part(
    stored: StoredRun, part: Selection, line_of: Callable[[Record], Record]
) -> Acceptance:
    """Put some of a run's cases into the baseline.

    The header changes only for a scenario that is new or is measured in a new way, so that two
    branches can each accept a part, and merge.
    """
    run = stored.run
    old = BaselineFile(run.baseline_file)
    chosen = {line.key: line for line in map(line_of, _selected(stored, part))}
    renewed = {name for name, _ in chosen if not measured_alike(old.run, run, name)}
    if obstacle := _obstacle_to_a_part(old, stored, chosen, renewed):
        raise MeasurementError(f"no part of run {run.id} can be accepted: {obstacle}")
    lines = {each.key: each for each in old.records()}
    worse = [
        k for k, new in chosen.items() if k in lines and (new.score or 0) < (lines[k].score or 0)
    ]
    for key, line in chosen.items():
        was = lines.get(key)
        lines[key] = line
        line.source = replace(
            run.source, added=was is None or bool(was.source and was.source.added)
        )
        line.first = _if_moved(was.first_score if was else None, line)
    header = old.header
    if renewed:
        own = header_of(run)["scenarios"]
        header = header | {"scenarios": header["scenarios"] | {n: own[n] for n in sorted(renewed)}}
    write_lines(run.baseline_file, header, (lines[key] for key in sorted(lines)))
    return Acceptance(run.baseline_file, run, None, len(chosen), worse, old.run.target)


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
    if old.run.reading != run.reading:
        return f"the baseline is from an earlier seatrial. {whole}"
    if (old.run.seed, old.run.live) != (run.seed, run.live):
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


def _signed(run: Run, reason: str | None, by: str | None) -> Run:
    now = datetime.now(UTC).isoformat(timespec="seconds")
    return replace(
        run, accepted=now, accepted_by=by or user_name(run.suite_file.parent), reason=reason
    )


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
        pairing = wait_for(Sampler().pair(old, stored))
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
        masks = old.masks or [{} for _ in old.outputs or ()]
        masks += as_line(new, outputs=True).masks or [{} for _ in new.outputs or ()]
        joined = replace(new, readings=readings, outputs=outputs, talks=talks, first=old.first)
        return replace(joined, given=None, masks=masks if outputs and any(masks) else None)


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
    if pairing.is_outdated or any(has_other_variants(old, new, name) for name in new.scenarios):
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
    statuses = {change.status for change in Evidence(stored, pairing, may_call=False).changes}
    if statuses & {"regressed", "improved"} or _has_proved_a_change(stored.verdict()):
        return "it differs from it by more than noise. Accept it without --extend, if at all."
    return None


def _has_proved_a_change(verdict: Verdict | None) -> bool:
    """Whether a gate's re-runs showed that its target is not the baseline's."""
    if verdict is None:
        return False
    has_breaks = verdict.break_test and verdict.break_test.outcome in ("regressed", "trade")
    return bool(has_breaks) or any(change.status == "regressed" for change in verdict.changes)
