"""Says which re-runs a verdict still waits for. Each policy is a function of what has been seen."""

from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from seatrial.metrics import keys
from seatrial.model.run import CaseKey, Depth
from seatrial.model.verdict import Change
from seatrial.util.wording import plural
from seatrial.verdict import freshness
from seatrial.verdict.breaks import Breaks, break_test, first_flips
from seatrial.verdict.cells import whole_cells
from seatrial.verdict.changes import SECOND_LOOK, changes_in
from seatrial.verdict.comparison import Comparison
from seatrial.verdict.following import with_what_follows
from seatrial.verdict.harms import LONG_TRIAL, harm_look, with_harms
from seatrial.verdict.pairing import pair_tables
from seatrial.verdict.reruns import Look, Reruns

SMALL = 200  # cases in a scenario, up to which it gets a second look
MUST_PASS_RESULTS = 10  # of a must-pass case that failed, to tell always from sometimes
MOST_MUST_PASS = 20


def next_look(comparison: Comparison, reruns: Reruns) -> Look | None:
    """Return the re-runs to make next, or None once the verdict can be given."""
    if not can_rerun(comparison, reruns) or comparison.problems or problem_in(comparison, reruns):
        return None
    return next(filter(None, _looks(comparison, reruns)), None)


def _looks(comparison: Comparison, reruns: Reruns) -> Iterator[Look | None]:
    """Yield each policy's request in order. None is consulted before those above it are content."""
    run = comparison.run
    if run.gate.confirm:
        yield _must_pass_look(comparison, reruns)
        yield harm_look(comparison.harms, run, reruns)
    breaks = breaks_in(comparison, reruns)
    yield breaks.look
    doubted = in_doubt(comparison, reruns, breaks)
    times = run.gate.confirm
    if doubted and not all(reruns.has(key, Depth(times, times)) for key in doubted):
        yield Look(dict.fromkeys(doubted, Depth(times, times)), "Something may have got worse.")
    long_trials = (case for harm in comparison.harms for case in harm.cases if case.is_long)
    has_come_back = any(len(reruns.of(case.key)) >= LONG_TRIAL for case in long_trials)
    if breaks.outcome == "regressed" or doubted or has_come_back:
        yield freshness.probe(comparison.tables, reruns)


def can_rerun(comparison: Comparison, reruns: Reruns) -> bool:
    # Reading a recorded output again would prove nothing about the system that wrote it.
    return reruns.are_possible and comparison.run.live


def problem_in(comparison: Comparison, reruns: Reruns) -> str | None:
    """Return why the re-runs cannot be relied on, if they cannot."""
    if reruns.run is None:
        return None
    if reruns.run.state != "complete":
        return reruns.run.problem
    hopeless = comparison.cases.hopeless
    failed = (
        sum(
            any(key.startswith(f"{keys.ERRORS}:") for key in each)
            for case, repeats in reruns.readings.items()
            if case not in hopeless
            for each in repeats
        )
        if reruns.run.errors
        else 0
    )
    allowed = comparison.run.gate.max_error_rate
    if failed > allowed * (comparison.run.trials + reruns.run.trials):
        return f"{plural(failed, 'trial')} ended in an error, and `max_error_rate` is {allowed:g}."
    return None


def _must_pass_look(comparison: Comparison, reruns: Reruns) -> Look | None:
    depths = {
        key: Depth(MUST_PASS_RESULTS - comparison.run.scenarios[key[0]].repeats)
        for key in comparison.ruling.failed_cases[:MOST_MUST_PASS]
    }
    depths = {key: depth for key, depth in depths.items() if not reruns.has(key, depth)}
    purpose = "A must-pass case failed, which blocks. It may fail always or only sometimes."
    return Look(depths, purpose, with_control=False) if depths else None


def breaks_in(comparison: Comparison, reruns: Reruns) -> Breaks:
    """Return where the break test stands. It is spared once a fall in accuracy has blocked."""
    cases = comparison.cases
    gate = comparison.run.gate
    if gate.break_test == "off":
        return Breaks()
    fell = comparison.falls
    if any(change.slice is None for change in fell):
        return named_breaks(comparison)
    found = break_test(cases, reruns, gate, is_blocked=comparison.is_blocked)
    if found.look or found.outcome in ("regressed", "trade") or not fell:
        return found
    return named_breaks(comparison)


def named_breaks(comparison: Comparison) -> Breaks:
    """Return the cases that flipped within the scenarios and slices whose accuracy fell."""
    cases = comparison.cases
    fell = comparison.falls
    scopes = [{"scenario": change.scenario} | (change.slice or {}) for change in fell]
    among = np.full(len(cases.keys), {"scenario": None} in scopes)
    if fell:
        for name, members in cases.slices():
            among[members] |= name in scopes
    return first_flips(cases, among)


def in_doubt(comparison: Comparison, reruns: Reruns, breaks: Breaks) -> list[CaseKey]:
    """Return the cases of every small scenario, if one is in doubt and nothing has blocked.

    Testing only that one again would overspend alpha.
    """
    run = comparison.run
    if not (can_rerun(comparison, reruns) and run.gate.confirm):
        return []
    rosters = {name: paired.after.roster for name, paired in comparison.tables.items()}
    small = {name: roster for name, roster in rosters.items() if len(roster) <= SMALL}
    if not any(c.status == "inconclusive" and c.scenario in small for c in comparison.changes):
        return []
    if comparison.is_blocked or breaks.outcome == "regressed":
        return []
    by_case = with_harms([], comparison.harms, run, reruns, are_fresh=True)
    if any(change.status == "regressed" for change in by_case):
        return []
    return [(name, case) for name, roster in small.items() for case in roster.ids]


def with_second_look(comparison: Comparison, reruns: Reruns, cases: list[CaseKey]) -> list[Change]:
    """Return the changes, with each doubt confirmed, cleared or left by the re-runs as repeats."""
    run = comparison.run
    times = run.gate.confirm
    if not (
        comparison.pairing and cases and all(reruns.has(key, Depth(times, times)) for key in cases)
    ):
        return comparison.changes
    again = {key: reruns.readings[key][:times] for key in cases}
    control = {key: reruns.control[key][:times] for key in cases} if comparison.in_turn else None
    tables = pair_tables(comparison.pairing, comparison.candidate, again, control)
    cells = [
        cell
        for cell in whole_cells(tables, dealt=True)
        if cell.scenario is not None and cell.metric.scale != "amount"
    ]
    seconds = changes_in(cells, tables, run, SECOND_LOOK, floor=run.gate.margin)
    by_cell = {(each.scenario, each.metric): each for each in with_what_follows(seconds, tables)}

    def revised(first: Change) -> Change:
        second = None if first.slice else by_cell.get((first.scenario, first.metric))
        if second is None or (second.status != "regressed" and first.status != "inconclusive"):
            return first
        outcome = {"regressed": "confirmed by", "inconclusive": "unproven after"}.get(
            second.status, "cleared by"
        )
        if second.tolerated:
            outcome = "real, but within the margin after"
        return (
            second
            if second.follows
            else replace(second, note=f"{outcome} {plural(times, 're-run')}")
        )

    return list(map(revised, comparison.changes))
