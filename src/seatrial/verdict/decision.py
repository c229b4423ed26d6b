"""The steps of a verdict that need no comparison of metrics."""

from seatrial.errors import MeasurementError
from seatrial.model.run import Run, Snapshot
from seatrial.model.verdict import Change, Verdict
from seatrial.util.wording import plural
from seatrial.verdict.explain import alterations, loosened
from seatrial.verdict.pairing import Pairing, named
from seatrial.verdict.rules import apply_must_pass, apply_rules

_NOTHING_COULD_FAIL = (
    "Nothing could fail this gate: no case with a check was compared with a baseline, and no "
    "rule applies. Add `expected`, `checks` or a rule; or, if the cases are new, accept a run."
)


def introduce(baseline: Run, run: Run, pairing: Pairing) -> Verdict:
    """What can be said before any metric is compared."""
    verdict = Verdict(status="unmeasured", run=run, baseline=baseline)
    verdict.configuration = alterations(baseline, run)
    verdict.warnings = [f"Gate loosened: {way}." for way in loosened(baseline, run)]
    if pairing.relaxed:
        verdict.warnings.append(f"Gate loosened: `must_pass` on {named(pairing.relaxed)}.")
    if pairing.problem:
        verdict.problems.append(pairing.problem)
    else:
        verdict.warnings += [f"Suite changed: {change}." for change in pairing.suite_changes]
    return verdict


def conclude(verdict: Verdict, candidate: Snapshot, *, is_guarded: bool = False) -> Verdict:
    """Apply the rules, and decide. `is_guarded` says that accuracy was compared."""
    run = verdict.run = candidate.run
    verdict.problems = [run.problem, *verdict.problems] if run.problem else verdict.problems
    if run.state == "complete" and run.errors < run.trials:
        limits = apply_rules(verdict, run) + apply_must_pass(verdict, candidate.records())
        if not (limits or is_guarded or verdict.problems):
            verdict.problems.append(_NOTHING_COULD_FAIL)
    return decided(verdict)


def decided(verdict: Verdict) -> Verdict:
    statuses = {change.status for change in verdict.changes}
    if "regressed" in statuses and _NOTHING_COULD_FAIL in verdict.problems:
        verdict.problems.remove(_NOTHING_COULD_FAIL)  # something did
    if verdict.problems:
        verdict.status = "unmeasured"
    elif verdict.broken_rules or "regressed" in statuses:
        verdict.status = "regressed"
    else:
        verdict.status = "inconclusive" if "inconclusive" in statuses else "pass"
    return verdict


def stopped_early(verdict: Verdict, run: Run, proof: Change) -> Verdict:
    verdict.changes = [proof]
    verdict.notes.append(f"Stopped early: {run.stopped_by} The rest were not run or compared.")
    if run.errors > run.trials * run.gate.max_error_rate:
        verdict.problems.append(f"{plural(run.errors, 'trial')} ended in an error.")
    return decided(verdict)


def require_a_limit(run: Run, has_must_pass: bool) -> None:
    """For a gate without a baseline, before it makes any call."""
    for rule in (rule for rule in run.gate.rules if rule.max_drop is not None):
        raise MeasurementError(
            f"the rule on `{rule.metric}` has `max_drop`, which needs a baseline."
        )
    if not has_must_pass and all((rule.min, rule.max) == (None, None) for rule in run.gate.rules):
        raise MeasurementError(
            "nothing could fail this gate. Without a baseline it needs a `min` or `max` rule, "
            "or a `must_pass` case."
        )
