"""Gives the verdict, from what has been seen. Nothing here calls a target or changes its input."""

from msgspec.structs import replace

from seatrial.model.run import Run, Snapshot
from seatrial.model.verdict import Change, RerunSummary, Verdict
from seatrial.stats.permutation import sign_test
from seatrial.util.wording import plural
from seatrial.verdict import explain, sensitivity
from seatrial.verdict.comparison import Comparison, Reruns
from seatrial.verdict.flips import flips_in
from seatrial.verdict.harms import harm_flips, with_harms
from seatrial.verdict.looks import can_confirm, with_second_look
from seatrial.verdict.pairing import Pairing, pair_tables

_NOTHING_COULD_FAIL = (
    "Nothing could fail this gate: no case with a check was compared with a baseline, and no "
    "rule applies. Add `expected`, `checks` or a rule; or, if the cases are new, accept a run."
)


def decide(comparison: Comparison, reruns: Reruns) -> Verdict:
    """Return the verdict on a run, and on whatever re-runs followed it."""
    run = comparison.run
    tables = comparison.tables
    confirms = can_confirm(comparison, reruns)
    problems = list(comparison.problems)
    changes = comparison.changes
    is_blocked = comparison.ruling.broken or any(each.status == "regressed" for each in changes)
    if reruns.problem and not is_blocked:
        problems.append(f"In the re-run: {reruns.problem}")
    else:
        changes = with_second_look(comparison, reruns)
    changes = sensitivity.advised(changes, tables, run, confirms=confirms)
    changes = with_harms(changes, run, comparison.harms, reruns.readings)
    if not (problems or comparison.ruling.limits or any(map(_could_block, changes))):
        problems.append(_NOTHING_COULD_FAIL)

    flips = flips_in(tables)
    flips = harm_flips(comparison.harms, flips) + flips
    originals = [flip.broke for flip in flips if flip.dimension == "accuracy"]
    detectable = sensitivity.detectable(tables, changes, run, confirms=confirms)
    splits = list(explain.by_split(tables))
    verdict = _new_verdict(run, comparison.pairing)
    again = reruns.run
    return _with_status(
        replace(
            verdict,
            changes=changes,
            untested=comparison.untested + splits,
            broken_rules=comparison.ruling.broken,
            flips=flips,
            flips_p=sign_test(originals.count(True), originals.count(False)) if originals else None,
            detectable=detectable,
            confirmation=again and again.id,
            reruns=again
            and RerunSummary(again.id, len(reruns.readings), again.trials, reruns.problem),
            problems=problems,
            warnings=[
                *verdict.warnings,
                *explain.thin_evidence(run, tables, detectable),
                *explain.overfitting(splits, run.gate.margin),
            ],
            notes=[*comparison.ruling.notes, *explain.left_out(comparison)],
        )
    )


def refused(run: Run, pairing: Pairing) -> Verdict:
    """Return the verdict on a run that is not worth making, since it could not be compared."""
    return replace(_new_verdict(run, pairing), run=None, problems=[str(pairing.problem)])


def stopped_early(candidate: Snapshot, pairing: Pairing, proof: Change) -> Verdict:
    """Return the verdict on a run whose first cases proved a drop."""
    run = candidate.run
    has_too_many_errors = run.errors > run.trials * run.gate.max_error_rate
    verdict = replace(
        _new_verdict(run, pairing),
        changes=[proof],
        flips=flips_in(pair_tables(pairing, candidate)),
        notes=[f"Stopped early: {run.stopped_by} The rest were not run or compared."],
        problems=[f"{plural(run.errors, 'trial')} ended in an error."]
        if has_too_many_errors
        else [],
    )
    return _with_status(verdict)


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
    if verdict.problems:
        return replace(verdict, status="unmeasured")
    if verdict.broken_rules or "regressed" in statuses:
        return replace(verdict, status="regressed")
    return replace(verdict, status="inconclusive" if "inconclusive" in statuses else "pass")
