"""Makes a run the baseline, or puts it into the baseline: a part of it, or as more repeats."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from seatrial.api.comparing import Sampler, compare_stored
from seatrial.api.stored import trials_of
from seatrial.api.topping_up import Means, ToppedUp, joined
from seatrial.errors import InputError, MeasurementError, SeatrialError
from seatrial.masking import alias
from seatrial.metrics.efficiency import is_a_time
from seatrial.metrics.summary import summarise
from seatrial.model.calls import Take
from seatrial.model.run import ByCase, CaseKey, Record, Run, Selection, named
from seatrial.model.suite import Repeats
from seatrial.model.verdict import Verdict
from seatrial.recording.file import RECORDING, Recording, recording_beside, whole_take
from seatrial.runner.setup import changed_settings
from seatrial.runner.workspace import names_in
from seatrial.settings.build import Amount, convert
from seatrial.store import StoredRun
from seatrial.usercode.threads import wait_for
from seatrial.util.git import user_name
from seatrial.util.wording import listing, suggest
from seatrial.util.writing import editing, require_writable
from seatrial.verdict.accounts import holds_a_key
from seatrial.verdict.baseline import (
    Baseline,
    BaselineFile,
    as_line,
    header_of,
    withheld,
    write_lines,
)
from seatrial.verdict.defects import with_defects_noted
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
    obstacle: str | None = None  # to more repeats
    never_varies: bool = False
    recording: Path | None = None

    @property
    def shortfall(self) -> str:
        return f"Run {self.run.id} is accepted without more repeats, as {self.obstacle}"


def accept_run(
    stored: StoredRun,
    means: Means,
    *,
    repeats: int,
    outputs: bool | None,
    reason: str | None,
    by: str | None,
    extend: bool,
    only: str | Sequence[str],
    cases: str | Sequence[str],
    compares: bool = False,
    is_target_named: bool = True,
) -> Acceptance:
    """Make a run the baseline, or put some of its cases or all its repeats into that.

    With `outputs` as None, a case keeps its replies unless it was accepted without them.
    """
    if (only or cases) and extend:
        raise InputError("--extend adds a whole run, so it goes with neither --case nor --only.")
    repeats = convert(repeats, Repeats, "--repeats")
    reason, by = (None if each is None else str(each) for each in (reason, by))
    convert(means.max_cost or 0, Amount, "--max-cost")
    require_acceptable(stored, whole=not (only or cases))
    path = stored.run.baseline_file
    change = _change_of_baseline(stored) if compares and not (only or cases) else None
    stored = stored.under(_signed(stored.run, reason, by))
    chosen = None
    wanted = dict.fromkeys(stored.run.scenarios, 1 if extend else repeats)
    if only or cases:
        chosen = _selected(stored, Selection(only=names_in(only), cases=names_in(cases)))
        wanted = _depths_for_a_part(stored, chosen, repeats, is_target_named=is_target_named)
    with ExitStack() as resources:
        source = ToppedUp(stored, wanted, chosen, means, resources, may_call=repeats > 1)
        if source.more:
            _require_no_key(stored.run, source.more)
        resources.enter_context(editing(stored.run.suite_file.parent))
        is_withheld = withheld(path) if outputs is None else lambda _: not outputs

        def lines_of(records: Iterable[Record]) -> Iterator[Record]:
            if any(is_withheld(each.key) for each in stored.records()):
                records = with_defects_noted(records, stored.run)
            return (as_line(each, outputs=not is_withheld(each.key)) for each in records)

        done = Acceptance(path, source.run, change, None, (), source.obstacle, source.never_varies)
        if stored.run.traffic.can_be_recorded:
            require_writable(recording_beside(path), RECORDING)
        if chosen is not None:
            worse = _accept_part(source.run, lines_of(source.with_outputs()))
            done = done._replace(cases=len(chosen), worse=worse)
        else:
            whole = (
                _Extended(Baseline(path), stored) if extend else _Replacing(path, stored, source)
            )
            write_lines(path, header_of(whole.run), lines_of(whole.with_outputs()))
            stored.save()
            done = done._replace(run=whole.run)
        new = () if extend else chosen
        return done._replace(recording=_write_recording(stored, new))


def _write_recording(stored: StoredRun, new: Collection[CaseKey] | None) -> Path | None:
    """Write the baseline's calls: a run's own for the `new` cases or for all, and else the old."""
    baseline = stored.run.baseline_file
    path = recording_beside(baseline)
    recording = Recording(path.name) if new is None else Recording.at(path)
    recording.key_variables += stored.run.traffic.key_variables
    positions = ByCase[int]()
    if stored.run.traffic.can_be_recorded:
        own = (each for each in stored.positioned() if new is None or each[1].key in new)
        positions.update(((record.scenario, alias(record.case)), at) for at, record in own)

    def takes(line: Record) -> dict[str, Take]:
        firsts = (
            t for t in stored.trials(positions.get(line.key, -1)) if not (t.repeat or t.error)
        )
        return {t.variant: take for t in firsts if (take := whole_take(t, line.scoring))}

    lines = BaselineFile(baseline).lines() if positions or recording else ()
    return path if recording.write(path, lines, takes) else None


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
    _require_no_key(run, stored)
    if run.starved:
        raise MeasurementError(f"run {run.id} cannot be the baseline: {starvation(run)}")
    if run.partial and whole:
        raise MeasurementError(
            f"run {run.id} cannot be the baseline: it is partial ({run.selection}). "
            "Run the whole suite, or accept a part of it with --case or --only."
        )


def _require_no_key(run: Run, source: StoredRun) -> None:
    if cases := [record.key for record in source.records() if holds_a_key(record.readings)]:
        raise MeasurementError(
            f"run {run.id} cannot be the baseline: a key in use is in the reply to "
            f"{named(cases)}. Mend that, and replace the key."
        )


def starvation(run: Run) -> str:
    """Say that a run's replies had no room to answer in, and what to do about it."""
    return (
        f"most replies in {listing(run.starved)} ended before any answer, so its scores mean "
        "nothing. Raise `max_tokens`, lower the model's reasoning effort, or leave out `stop`."
    )


def _depths_for_a_part(
    stored: StoredRun, chosen: Collection[CaseKey], repeats: int, *, is_target_named: bool
) -> dict[str, int]:
    """Return the repeats that each scenario of a part needs, if the baseline can take the part."""
    run = stored.run
    old = BaselineFile(run.baseline_file)
    depths = {name: max(run.scenarios[name].repeats, repeats) for name, _ in chosen}
    staying = {record.scenario for record in old.records() if record.key not in chosen}
    for name in depths.keys() & old.run.scenarios.keys():
        least = 0 if name in staying else run.scenarios[name].repeats
        depths[name] = max(old.run.scenarios[name].repeats, least)
    deep = {name: replace(run.scenarios[name], repeats=count) for name, count in depths.items()}
    renewed = {n for n in depths if not measured_alike(old.run, replace(run, scenarios=deep), n)}
    obstacle = _obstacle_to_a_part(old, stored, renewed & staying)
    if run.target != old.run.target and not is_target_named:
        obstacle = (
            f"it is of {run.target}, and the baseline is of {old.run.target}. If that is meant, "
            f"add `-t {run.target}`."
        )
    if obstacle:
        raise MeasurementError(f"no part of run {run.id} can be accepted: {obstacle}")
    return depths


def _accept_part(run: Run, part: Iterable[Record]) -> list[CaseKey]:
    """Put some of a run's cases into the baseline, and return those that score lower than they did.

    The header changes only for a scenario that is new or is measured in a new way, so that two
    branches can each accept a part, and merge.
    """
    old = BaselineFile(run.baseline_file)
    chosen = {line.key: line for line in part}
    renewed = {name for name, _ in chosen if not measured_alike(old.run, run, name)}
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
    return worse


def _selected(stored: StoredRun, part: Selection) -> set[CaseKey]:
    run = stored.run
    for name in part.only:
        if name not in run.scenarios:
            raise InputError(
                f"run {run.id} has no scenario `{name}`. {suggest(name, run.scenarios)}"
            )
    by_name = {(t[0].scenario, t[0].case) for t in (trials_of(stored, case) for case in part.cases)}
    return by_name | {record.key for record in stored.records() if record.scenario in part.only}


def _obstacle_to_a_part(old: BaselineFile, stored: StoredRun, unlike: set[str]) -> str | None:
    """Return why a run's cases could not stand among the baseline's, as in `unlike` scenarios."""
    run = stored.run
    whole = "Accept a whole run."
    if old.run.reading != run.reading:
        return f"the baseline is from an earlier seatrial. {whole}"
    if (old.run.seed, old.run.live) != (run.seed, run.live):
        return f"it has another seed than the baseline, or only one of them is a replay. {whole}"
    pairing = Pairing(old, run, stored.records(), is_whole=not run.partial)
    if old.run.suite.version != run.suite.version or pairing.problem or pairing.has_renamed:
        return f"the suite has changed since the baseline. {whole}"
    if name := min(unlike, default=None):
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

    def __init__(self, path: Path, stored: StoredRun, source: ToppedUp) -> None:
        self._source = source
        self._firsts: dict[CaseKey | None, float | None] = {}
        self.run = replace(source.run, metrics=[]) if stored.run.traffic.untimed else source.run
        with suppress(SeatrialError):  # with no baseline, or a damaged one, this is the first
            old = Baseline(path)
            if stored.run.traffic.untimed:  # a replayed call takes no time, so the old times stay
                times = [row for row in old.run.metrics if is_a_time(row.metric)]
                self.run = replace(self.run, metrics=times, machine=old.run.machine)
            if origin := origin_after(old.run, stored.run):
                olds = Pairing(old, stored.run, stored.records(), is_whole=True).olds()
                self._firsts = {key: r.first_score for key, r in olds}
                self.run = replace(self.run, origin=origin)

    def with_outputs(self) -> Iterator[Record]:
        for record in self._source.with_outputs():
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
        summarise(self.run, map(self._joined, stored.records()))

    def with_outputs(self) -> Iterator[Record]:
        return map(self._joined, self._stored.with_outputs())

    def _joined(self, new: Record) -> Record:
        old = self._olds[new.key]
        both = joined(old, new)
        masks = old.masks or [{} for _ in old.outputs or ()]
        masks += as_line(new, outputs=True).masks or [{} for _ in new.outputs or ()]
        is_masked = both.outputs and any(masks)
        return replace(both, first=old.first, given=None, masks=masks if is_masked else None)


def _obstacle_to_extending(old: Run, stored: StoredRun, pairing: Pairing) -> str | None:
    """Return why a run is not a fresh sample of the baseline's own target on its own suite."""
    new = stored.run
    if old.mixed:
        return "that is mixed, from several runs. Accept it without --extend."
    if new.id in (old.id, *old.pooled):
        return "it is part of it already. Make another with `seatrial run --no-cache`."
    if new.cached or new.replayed_calls or not new.live or "rescored_from" in new.configuration:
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
    if changed := _changed_in_the_target(old, new):
        return f"the target has changed ({listing(sorted(changed))}). Accept it without --extend."
    if any(
        old.scenarios[name].repeats + each.repeats > MOST_REPEATS
        for name, each in new.scenarios.items()
    ):
        return f"a baseline holds at most {MOST_REPEATS} repeats."
    statuses = {change.status for change in Evidence(stored, pairing, may_call=False).changes}
    gated = stored.verdict()
    if statuses & {"regressed", "improved"} or (gated is not None and gated.at("blocks")):
        return "it differs from it by more than noise. Accept it without --extend, if at all."
    return None


def _changed_in_the_target(old: Run, new: Run) -> set[str]:
    changed = changed_settings(old, new) - {"git_commit", "git_dirty", "rescored_from"}
    if "code" not in old.configuration:
        changed.discard("code")
    is_same_model = old.configuration.get("model") == new.configuration.get("model")
    return changed if is_same_model else changed | {"model"}
