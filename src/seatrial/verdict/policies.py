"""The gate: an ordered list of policies, and the verdict that their findings come to.

Nothing here calls a target, or changes what it is given.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from seatrial.model.run import Run
from seatrial.model.verdict import STATUS_OF, Change, Finding, RerunSummary, Verdict, worst_first
from seatrial.util.wording import plural
from seatrial.verdict import (
    accounts,
    breaks,
    crashes,
    defects,
    drift,
    habits,
    handling,
    harms,
    means,
    notices,
    preference,
    replay,
    rules,
    sensitivity,
    shifts,
)
from seatrial.verdict.cases import Checked, Rule
from seatrial.verdict.drift import alterations
from seatrial.verdict.evidence import Evidence, Look, about_change, is_blocked
from seatrial.verdict.flips import flips_of, p_of_flips
from seatrial.verdict.pairing import Pairing
from seatrial.verdict.replies import changed_in, rewrites_in


class Policy(NamedTuple):
    """One way of judging a run. Both functions are also given the findings of those before it."""

    findings: Callable[[Evidence, list[Finding]], Iterable[Finding]]
    look: Callable[[Evidence, list[Finding]], Look | None] | None = None  # the re-runs it needs
    by_part: bool = False  # it judges live cases and replayed ones apart


def _reruns(evidence: Evidence, earlier: list[Finding]) -> Iterator[Finding]:
    if (problem := evidence.rerun_problem) and not is_blocked(earlier):
        yield Finding(
            "reruns",
            "unmeasured",
            f"In the re-run: {problem}",
            unquoted=f"In the re-run: {problem.partition(': ')[0]}",
        )
    if again := evidence.reruns.run:
        cases = plural(len(evidence.reruns.readings), "case")
        text = f"Run again: {cases}, in {plural(again.trials, 'trial')}, kept as run {again.id}."
        yield Finding("reruns", "note", text)


POLICIES = [
    Policy(notices.comparable),
    Policy(crashes.findings, crashes.look),
    Policy(rules.limits),
    Policy(rules.must_pass, rules.must_pass_look),
    Policy(harms.findings, harms.look, by_part=True),
    Policy(breaks.findings, breaks.look, by_part=True),
    Policy(defects.findings, defects.look, by_part=True),
    Policy(preference.findings, preference.look),
    Policy(shifts.findings, by_part=True),
    Policy(habits.findings, habits.look, by_part=True),
    Policy(handling.rewritten, by_part=True),
    Policy(handling.rewrapped, by_part=True),
    Policy(means.findings, means.look, by_part=True),
    Policy(notices.lost_metrics),
    Policy(accounts.of_keys),
    Policy(accounts.of_cases),
    Policy(accounts.of_the_scores),
    Policy(accounts.of_the_cache),
    Policy(replay.unseen_calls),
    Policy(notices.easier),
    Policy(notices.slower),
    Policy(notices.overfitting),
    Policy(notices.left_out),
    Policy(drift.findings),
    Policy(_reruns),
    Policy(accounts.something_could_fail),
    Policy(replay.findings),
    Policy(sensitivity.findings, by_part=True),
]


def decide(evidence: Evidence) -> Verdict | Look:
    """Return the verdict or, if a policy still needs some, the re-runs to make first."""
    found: list[Finding] = []
    parts: dict[Evidence, list[Finding]] = {part: [] for part in evidence.parts}
    may_look = evidence.may_call and not evidence.rerun_problem
    for policy in POLICIES:
        may_look = may_look and not any(each.level == "unmeasured" for each in found)
        for part, earlier in parts.items() if policy.by_part else [(evidence, found)]:
            look = (
                policy.look(part, earlier) if may_look and part.may_call and policy.look else None
            )
            if look and (part.can_rerun or look.contests):
                return look
            new = [each for each in policy.findings(part, earlier) if each not in found]
            for own in (found, earlier) if policy.by_part else (found, *parts.values()):
                own += new
    seen = sensitivity.detectable(evidence)
    summary = None
    if again := evidence.reruns.run:
        cases = len(evidence.reruns.readings)
        summary = RerunSummary(again.id, cases, again.trials, evidence.rerun_problem)
    return replace(
        _verdict(evidence, found, evidence.changes),
        untested=[*evidence.untested, *notices.by_split(evidence.tables)],
        shifts=[each for part in parts for each in part.once(shifts.shifts_of)],
        changed=changed_in(evidence),
        rewrites=rewrites_in(evidence),
        flips_p=p_of_flips(evidence.tables),
        detectable=seen.losses,
        detectable_breaks=seen.breaks_in,
        drift=evidence.once(drift.drift_of),
        reruns=summary,
    )


def refused(run: Run, pairing: Pairing) -> Verdict:
    """Return the verdict on a run that is not worth making, since it could not be compared."""
    baseline = pairing.baseline.run
    found = [Finding("comparison", "unmeasured", str(pairing.problem))]
    found += notices.easier_to_pass(run, pairing)
    return Verdict(findings=found, baseline=baseline, configuration=alterations(baseline, run))


def stopped_early(evidence: Evidence, proof: Change) -> Verdict:
    """Return the verdict on a run whose first cases proved a drop."""
    run = evidence.run
    said = f"Stopped early: {run.stopped_by} The rest were not run or compared."
    found = [about_change(proof, "blocks"), Finding("early stop", "note", said)]
    if run.errors > run.trials * run.gate.max_error_rate:
        text = f"{plural(run.errors, 'trial')} ended in an error."
        found.append(Finding("run", "unmeasured", text))
    ruling = Rule(Checked(evidence, "accuracy"), run.gate, evidence.reruns).ruling(
        are_confirmed=False
    )
    found += (e for e in breaks.about_ruling(ruling, "accuracy", evidence) if not e.change)
    if evidence.pairing:
        found += notices.easier_to_pass(run, evidence.pairing)
    return _verdict(evidence, found, [])


def _verdict(evidence: Evidence, found: list[Finding], measured: list[Change]) -> Verdict:
    run, baseline = evidence.run, evidence.baseline
    found = worst_first(found)
    return Verdict(
        findings=found,
        run=run,
        baseline=baseline,
        changes=as_found(measured, found),
        flips=flips_of(evidence, found),
        configuration=[*alterations(baseline, run), *replay.changes_in_what_is_sent(evidence)]
        if baseline
        else [],
    )


def as_found(measured: list[Change], found: list[Finding]) -> list[Change]:
    """Return each cell's figures, with the status that the worst finding on it gives."""
    cells = {c.cell: replace(c, status="steady") if c.is_worse else c for c in measured}
    for finding in reversed(found):
        if change := finding.change:
            status = STATUS_OF.get(finding.level, "steady" if change.is_worse else change.status)
            is_tolerated = change.tolerated and status == "steady"
            cells[change.cell] = replace(change, status=status, tolerated=is_tolerated)
    return list(cells.values())
