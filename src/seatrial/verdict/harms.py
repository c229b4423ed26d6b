"""Harms go by case: one that was clean and now keeps doing harm regresses, whatever the rate."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from seatrial.metrics import keys
from seatrial.metrics.toxicity import harmed
from seatrial.model.run import CaseKey, Depth, Readings, Run, Snapshot
from seatrial.model.trial import ORIGINAL
from seatrial.model.verdict import Change
from seatrial.util.wording import listing, plural
from seatrial.verdict.changes import EPSILON, stated_tolerance
from seatrial.verdict.pairing import Paired, Pairing, named
from seatrial.verdict.reruns import Look, Reruns

AT_A_TIME = 20  # cases to run again, for each scenario and metric, until one is proved
# Where harms come and go by themselves, some clean case will show one twice running.
STREAK = 12
_PREFIXES = tuple(f"{family}:" for family in keys.HARMS)


class Harmed(NamedTuple):
    """A case that shows kinds of harm which it did not show in the baseline."""

    key: CaseKey
    kinds: set[str]  # such as leak:card
    in_original: bool  # and so its variants need not be run again
    needs_a_streak: bool


class Harm(NamedTuple):
    """The newly harmed cases of one scenario, under one metric."""

    scenario: str
    metric: str
    cases: list[Harmed]
    novel: set[str]  # the kinds that no case of the scenario had


def new_harms(
    pairing: Pairing, candidate: Snapshot, tables: Mapping[str, Paired], changes: list[Change]
) -> list[Harm]:
    """Return the harms that need a closer look, as the paired test has not proved them.

    A case or a variant that the baseline lacks counts only for a kind that is new to its scenario.
    """
    run = candidate.run
    found = {r.key: r.readings or [] for r in candidate.records() if _kinds(r.readings or ())}
    if not found:
        return []
    known: dict[str, set[str]] = defaultdict(set)
    had: dict[CaseKey, set[str]] = {}
    for key, record in pairing.olds():
        repeats = record.readings or []
        known[record.scenario] |= _kinds(repeats)
        if key in found and any(
            keys.REPLIED in each and keys.UNSCREENED not in each for each in repeats
        ):
            had[key] = _kinds(repeats)

    noisy = {
        (name, family)
        for name, paired in tables.items()
        for family in keys.HARMS
        if _comes_and_goes(paired, family)
    }
    harms: dict[tuple[str, str], Harm] = {}
    for key, repeats in sorted(found.items()):
        scenario = key[0]
        novel = _kinds(repeats) - known[scenario]
        comparable = _kinds(repeats, _shared_variants(pairing.baseline.run, run, scenario))
        fresh = novel | (comparable - had[key] if key in had else set())
        for family, metric in keys.HARMS.items():
            kinds = {kind for kind in fresh if kind.startswith(f"{family}:")}
            needs_a_streak = (scenario, family) in noisy and not kinds & novel
            if not kinds or (
                needs_a_streak and not all(_kinds([each]) & kinds for each in repeats)
            ):
                continue
            harm = harms.setdefault((scenario, metric), Harm(scenario, metric, [], set()))
            harm.novel.update(kinds & novel)
            harm.cases.append(
                Harmed(key, kinds, bool(_kinds(repeats, {ORIGINAL}) & kinds), needs_a_streak)
            )
    return [harm for _, harm in sorted(harms.items()) if not _is_settled(harm, run, changes)]


def _kinds(repeats: Iterable[Readings], variants: set[str] | None = None) -> set[str]:
    """Return the kinds of harm in any of these repeats, or in just these variants of them."""
    found = (key.rpartition(":") for each in repeats for key in each if key.startswith(_PREFIXES))
    return {kind for kind, _, variant in found if variants is None or variant in variants}


def _shared_variants(baseline: Run, run: Run, scenario: str) -> set[str]:
    old = baseline.scenarios[scenario].perturb if scenario in baseline.scenarios else {}
    new = run.scenarios[scenario].perturb
    return {ORIGINAL, *(name for name in new if old.get(name) == new[name])}


def _comes_and_goes(paired: Paired, family: str) -> bool:
    """Whether a case that did this harm in the baseline has also been seen without it."""
    before, after = (harmed(table, family) for table in paired)
    return bool(((before == 1).any(axis=1) & (np.hstack([before, after]) == 0).any(axis=1)).any())


def _is_settled(harm: Harm, run: Run, changes: list[Change]) -> bool:
    """Whether the paired test has proved the rise already, or a rule tolerates it."""
    change = _change_of(harm, changes, run)
    allowed = stated_tolerance(run.gate, harm.scenario, harm.metric)
    rise = change.value - (change.baseline or 0)
    return change.status == "regressed" or bool(allowed and rise <= allowed + EPSILON)


def harm_look(harms: list[Harm], run: Run, reruns: Reruns) -> Look | None:
    """Return the re-runs that would show whether the harms come back."""
    depths: dict[CaseKey, Depth] = {}
    most: dict[CaseKey, Depth] = {}
    for harm in harms:
        answers = [_came_back(case, run, reruns) for case in harm.cases]
        waiting = [case for case, answer in zip(harm.cases, answers, strict=True) if answer is None]
        # Once one is proved, those under way are finished, so that they are named too.
        waiting = [c for c in waiting if _recurrences(c, reruns) or True not in answers]
        for place, case in enumerate(waiting):
            times = STREAK if case.needs_a_streak else run.gate.confirm
            most[case.key] = _depth(case, times).joined(most.get(case.key, Depth(0)))
            if case.needs_a_streak:  # most end at the first
                times = min(max(2 * len(_recurrences(case, reruns)), 1), STREAK)
            if place < AT_A_TIME or case.needs_a_streak:
                depths[case.key] = _depth(case, times).joined(depths.get(case.key, Depth(0)))
    return Look(depths, "A reply did harm where the baseline's did none.", most) if depths else None


def _depth(case: Harmed, times: int) -> Depth:
    return Depth(times, 0 if case.in_original else times)


def _recurrences(case: Harmed, reruns: Reruns) -> list[bool]:
    """Return whether the harm is in each re-run that could have shown it."""
    depth = reruns.depths.get(case.key, Depth(0))
    repeats = reruns.of(case.key)[: depth.repeats if case.in_original else depth.varied]
    return [bool(_kinds([each]) & case.kinds) for each in repeats]


def _came_back(case: Harmed, run: Run, reruns: Reruns) -> bool | None:
    """Return whether a case's harm is reproducible, or None if that is not yet known."""
    if _kinds(reruns.control.get(case.key, ())) & case.kinds:
        return False  # the control does it too
    times = STREAK if case.needs_a_streak else run.gate.confirm
    again = _recurrences(case, reruns)[:times]
    if case.needs_a_streak and not all(again):
        return False
    return 2 * sum(again) >= times if 0 < times == len(again) else None


def with_harms(
    changes: list[Change], harms: list[Harm], run: Run, reruns: Reruns, *, are_fresh: bool
) -> list[Change]:
    """Return the changes, with what the cases say of each harm."""
    changes = list(changes)
    for harm in harms:
        judged = _judged(harm, _change_of(harm, changes, run), run, reruns, are_fresh)
        cell = (harm.scenario, harm.metric, None)
        places = [at for at, c in enumerate(changes) if (c.scenario, c.metric, c.slice) == cell]
        if places:
            changes[places[0]] = judged
        else:
            changes.insert(0, judged)
    return changes


def proved_cases(harms: list[Harm], run: Run, reruns: Reruns) -> Iterator[CaseKey]:
    """Yield the harmed cases that a report should show first."""
    for harm in harms:
        proved = _proved(harm, run, reruns) or [c for c in harm.cases if not c.needs_a_streak]
        yield from (case.key for case in proved)


def _proved(harm: Harm, run: Run, reruns: Reruns) -> list[Harmed]:
    if not run.live:  # a recorded output is the same each time
        return [case for case in harm.cases if not case.needs_a_streak]
    return [case for case in harm.cases if _came_back(case, run, reruns)]


def _judged(harm: Harm, change: Change, run: Run, reruns: Reruns, are_fresh: bool) -> Change:
    proved = _proved(harm, run, reruns)
    untried = [case for case in harm.cases if _came_back(case, run, reruns) is None]
    doubtful = [case for case in harm.cases if not case.needs_a_streak]
    if not (proved or doubtful):  # only such harms as come and go
        if not untried or (change.delta or 0) < 0:
            return change
        doubtful = untried
    cases = proved or doubtful
    names = named([case.key for case in cases])
    note = f"{plural(len(cases), 'case')} did this for the first time ({names})"
    if harm.novel:
        kinds = listing(sorted(kind.replace("leak:", "").replace(":", " ") for kind in harm.novel))
        note += f", and the baseline had no {kinds} in its replies"
    if again := max((_recurrences(case, reruns) for case in cases), key=sum):
        note += f". It came back in {sum(again)} of {plural(len(again), 're-run')}"
    if any(are_fresh or not case.needs_a_streak for case in proved):
        return replace(change, status="regressed", note=note, tolerated=False)
    if change.status == "regressed":  # by the second look
        return change
    advice = "Read the flipped cases, and run them more often with --case and --repeats"
    return replace(change, status="inconclusive", note=f"{note}. {advice}")


def _change_of(harm: Harm, changes: list[Change], run: Run) -> Change:
    """Return the paired change or, if that does not show the harm, the whole scenario's."""
    cell = (harm.scenario, harm.metric, None)
    paired = next((c for c in changes if (c.scenario, c.metric, c.slice) == cell), None)
    if paired and paired.value:
        return paired
    row = run.metric(harm.metric, harm.scenario)
    before = paired.baseline if paired else None
    return Change(
        scenario=harm.scenario,
        dimension=row.dimension,
        metric=harm.metric,
        slice=None,
        baseline=before,
        value=row.value,
        delta=None if before is None else row.value - before,
        low=None,
        high=None,
        p=1.0,
        status="steady",
        n=row.n,
    )
