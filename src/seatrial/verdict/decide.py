"""Gives the verdict, from what has been seen. Nothing here calls a target or changes its input."""

from itertools import groupby
from operator import itemgetter

import numpy as np
from msgspec.structs import replace

from seatrial.model.run import CaseKey, Run, Snapshot
from seatrial.model.verdict import BreakTest, BrokenRule, CaseName, Change, RerunSummary, Verdict
from seatrial.util.wording import plural
from seatrial.verdict import explain, freshness, looks
from seatrial.verdict.breaks import Breaks, Cases, first_flips
from seatrial.verdict.comparison import Comparison
from seatrial.verdict.drift import drift_of
from seatrial.verdict.flips import flips_in, led_by, p_of_flips
from seatrial.verdict.following import without_echoes
from seatrial.verdict.harms import leading_cases, with_harms
from seatrial.verdict.pairing import Pairing, named, pair_tables
from seatrial.verdict.reruns import Reruns, has_passed
from seatrial.verdict.sensitivity import detectable

_NOTHING_COULD_FAIL = (
    "Nothing could fail this gate: no case with a check was compared with a baseline, and no "
    "rule applies. Add `expected`, `checks` or a rule; or, if the cases are new, accept a run."
)
_TOO_FEW = "These cases are too few to prove any drop, or too few pass. Add more, or `must_pass`."
_NOT_FRESH = "every re-run gave the same reply, so the application probably has a cache"


def decide(comparison: Comparison, reruns: Reruns) -> Verdict:
    """Return the verdict on a run, and on whatever re-runs followed it."""
    run = comparison.run
    changes, breaks = _findings(comparison, reruns)
    problems = list(comparison.problems)
    is_blocked = comparison.ruling.broken or "regressed" in (
        breaks.outcome,
        *(each.status for each in changes),
    )
    rerun_problem = looks.problem_in(comparison, reruns)
    if rerun_problem and not is_blocked:
        problems.append(f"In the re-run: {rerun_problem}")
    if not (problems or comparison.ruling.limits or any(map(_could_block, changes))):
        problems.append(_NOTHING_COULD_FAIL)

    harmed = list(leading_cases(comparison.harms, run, reruns))
    tests_breaks = looks.can_rerun(comparison, reruns) and run.gate.break_test != "off"
    moved = {*breaks.broken, *breaks.fixed} if breaks.outcome in ("regressed", "trade") else set()
    seen = detectable(comparison, moved, tests_breaks=tests_breaks)
    splits = list(explain.by_split(comparison.tables))
    verdict = _with_breaks(_new_verdict(run, comparison.pairing), breaks)
    if reruns.run:
        summary = RerunSummary(
            reruns.run.id, len(reruns.readings), reruns.run.trials, rerun_problem
        )
        is_a_test = bool(reruns.readings.keys() - comparison.ruling.failed_cases)
        verdict = replace(verdict, reruns=summary, confirmation=summary.run if is_a_test else None)
    verdict = replace(
        verdict,
        changes=changes,
        untested=comparison.untested + splits,
        broken_rules=[_with_reruns(rule, reruns) for rule in comparison.ruling.broken],
        flips=led_by(flips_in(comparison.tables), breaks.broken, harmed),
        flips_p=p_of_flips(comparison.tables),
        detectable=seen.losses,
        detectable_breaks=seen.breaks,
        drift=drift_of(comparison),
        problems=problems,
        warnings=[
            *verdict.warnings,
            *explain.unguarded(comparison),
            *explain.thin_evidence(run, comparison.tables),
            *([_TOO_FEW] if seen.is_nothing and (reruns.are_possible or not run.live) else []),
            *explain.overfitting(splits, run.gate.margin),
        ],
        notes=[
            *comparison.ruling.notes,
            *explain.left_out(comparison),
            *_excuses(breaks),
            *_untested_flips(comparison, reruns, breaks),
        ],
    )
    return _with_status(verdict)


def refused(run: Run, pairing: Pairing) -> Verdict:
    """Return the verdict on a run that is not worth making, since it could not be compared."""
    return replace(_new_verdict(run, pairing), run=None, problems=[str(pairing.problem)])


def stopped_early(candidate: Snapshot, pairing: Pairing, proof: Change) -> Verdict:
    """Return the verdict on a run whose first cases proved a drop."""
    run = candidate.run
    tables = pair_tables(pairing, candidate)
    verdict = replace(
        _new_verdict(run, pairing),
        changes=[proof],
        flips=flips_in(tables),
        notes=[f"Stopped early: {run.stopped_by} The rest were not run or compared."],
    )
    if run.errors > run.trials * run.gate.max_error_rate:
        verdict = replace(verdict, problems=[f"{plural(run.errors, 'trial')} ended in an error."])
    if run.gate.break_test != "off":
        cases = Cases(tables)
        verdict = _with_breaks(verdict, first_flips(cases, np.ones(len(cases.keys), bool)))
    return _with_status(verdict)


def _findings(comparison: Comparison, reruns: Reruns) -> tuple[list[Change], Breaks]:
    """Return the changes as the re-runs leave them, and the outcome of the break test."""
    breaks = looks.breaks_in(comparison, reruns)
    if breaks.look:  # its re-runs were not made
        breaks = looks.named_breaks(comparison)
    changes = comparison.changes
    if not looks.problem_in(comparison, reruns):
        doubted = looks.in_doubt(comparison, reruns, breaks)
        changes = looks.with_second_look(comparison, reruns, doubted)
    are_fresh = not freshness.seems_cached(comparison.tables, reruns)
    if not are_fresh:
        changes = list(map(_unconfirmed, comparison.changes, changes))
        if breaks.outcome in ("regressed", "trade"):
            breaks = breaks._replace(outcome="cached")
    if breaks.outcome == "regressed":
        by_scenario: dict[str | None, list[CaseKey]] = {None: breaks.broken}
        by_scenario |= {name: list(own) for name, own in groupby(breaks.broken, itemgetter(0))}
        changes = [_by_breaks(c, breaks, by_scenario.get(c.scenario)) for c in changes]
    elif not (comparison.is_blocked or looks.problem_in(comparison, reruns)):
        changes = [_advised(change, comparison, reruns) for change in changes]
    changes = with_harms(changes, comparison.harms, comparison.run, reruns, are_fresh=are_fresh)
    return without_echoes(changes), breaks


def _unconfirmed(first: Change, second: Change) -> Change:
    """Take back what the second look confirmed."""
    if first.status == "regressed" or second.status != "regressed":
        return second
    return replace(first, status="inconclusive", note=_NOT_FRESH)


def _advised(change: Change, comparison: Comparison, reruns: Reruns) -> Change:
    """Add to an inconclusive change what could settle it."""
    if change.status != "inconclusive" or change.follows or change.note == _NOT_FRESH:
        return change
    run = comparison.run
    advice = "if it is real, more cases would settle it"
    if run.live and not (looks.can_rerun(comparison, reruns) and run.gate.confirm):
        advice += ", or a `seatrial gate` with `confirm` above 0"
    elif run.live and comparison.tables[str(change.scenario)].before.repeats < 3:
        advice += ", or a baseline from `--repeats 3`"
    return replace(change, note=f"{change.note}, and {advice}" if change.note else advice)


def _by_breaks(change: Change, breaks: Breaks, own: list[CaseKey] | None) -> Change:
    """Mark accuracy as regressed where proved breaks are: in their scenarios, and their slice."""
    if change.metric != "accuracy" or not own or (change.delta or 0) >= 0:
        return change
    if change.slice is None:
        note = f"{plural(len(own), 'case')} broke, every time ({named(own)})"
    elif {"scenario": change.scenario} | change.slice == breaks.gathered:
        note = "the cases that broke gather here"
    else:
        return change
    p = breaks.p or 0.0
    if change.status != "improved":
        p = min(change.p, p)
    return replace(change, status="regressed", note=note, p=p, tolerated=False)


def _with_breaks(verdict: Verdict, breaks: Breaks) -> Verdict:
    if breaks.outcome is None:
        return verdict
    return replace(
        verdict,
        breaks=[CaseName(*key) for key in breaks.broken],
        fixes=[CaseName(*key) for key in breaks.fixed],
        break_test=BreakTest(breaks.outcome, breaks.p, breaks.gathered),
    )


def _excuses(breaks: Breaks) -> list[str]:
    if not breaks.excused:
        return []
    cases = f"{plural(len(breaks.excused), 'case')} ({named(breaks.excused)})"
    return [f"Not counted as broken: {cases}, which the control began to fail too."]


def _untested_flips(comparison: Comparison, reruns: Reruns, breaks: Breaks) -> list[str]:
    """Return a note on the cases that may have broken, where the break test could not say."""
    if comparison.run.gate.break_test == "off":
        why = "the break test is off"
    elif not comparison.run.live:
        why = "recorded outputs cannot be run again"
    elif not reruns.are_possible:
        why = "only `seatrial gate` runs them again"
    else:
        return []
    cases = comparison.cases
    failing = first_flips(cases, np.ones(len(cases.keys), bool)).broken
    if breaks.outcome or not failing or comparison.is_blocked:
        return []
    flipped = (
        f"{plural(len(failing), 'case')} passed in the baseline and not now ({named(failing)})"
    )
    return [f"{flipped}. Whether that is luck is unmeasured: {why}."]


def _with_reruns(rule: BrokenRule, reruns: Reruns) -> BrokenRule:
    """Add the re-runs of a must-pass case to its count of passes."""
    if rule.case is None:
        return rule
    again = map(has_passed, reruns.of((str(rule.scenario), rule.case)))
    outcomes = [each for each in again if each is not None]
    return replace(
        rule, passes=(rule.passes or 0) + sum(outcomes), results=(rule.results or 0) + len(outcomes)
    )


def _could_block(change: Change) -> bool:
    return change.metric in ("accuracy", "bits_per_byte") or change.status == "regressed"


def _new_verdict(run: Run, pairing: Pairing | None) -> Verdict:
    """Return what can be said before any metric is compared."""
    if pairing is None:
        return Verdict(status="unmeasured", run=run)
    baseline = pairing.baseline.run
    return Verdict(
        status="unmeasured",
        run=run,
        baseline=baseline,
        configuration=explain.alterations(baseline, run),
        warnings=list(explain.easier_to_pass(run, pairing)),
    )


def _with_status(verdict: Verdict) -> Verdict:
    statuses = {change.status for change in verdict.changes}
    outcome = verdict.break_test.outcome if verdict.break_test else None
    if verdict.problems:
        return replace(verdict, status="unmeasured")
    if verdict.broken_rules or "regressed" in (*statuses, outcome):
        return replace(verdict, status="regressed")
    if "inconclusive" in statuses or outcome in ("trade", "cached", "unsettled"):
        return replace(verdict, status="inconclusive")
    return replace(verdict, status="pass")
