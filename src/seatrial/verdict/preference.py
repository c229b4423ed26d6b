"""The policy on `compare`: a judge says which way the changed replies went, and the lean decides.

Where replies vary, some are better and some worse by luck. So a lean is tried a second time, with
new replies against another of the baseline's, and counts only as far as both go.
"""

from collections.abc import Iterator
from statistics import NormalDist

import numpy as np
from msgspec.structs import replace

from seatrial.metrics import keys
from seatrial.model.run import CaseKey, Depth, named
from seatrial.model.verdict import Change, Contest, Finding, Level, Preference
from seatrial.stats.permutation import lean
from seatrial.util.wording import plural, quote
from seatrial.verdict.cases import HOLD, blocking_lean
from seatrial.verdict.evidence import Evidence, Look, about_change
from seatrial.verdict.replies import Replies, replies_of, said_in

METRIC = "preference"


def _compared(evidence: Evidence) -> list[Replies]:
    return [
        e for e in evidence.once(replies_of) if e.scenario in evidence.run.compared and e.changed
    ]


def _lean(choices: list[Preference], evidence: Evidence) -> float:
    """Return how far the judge leans to the baseline, with each cluster's losses summed first."""
    roster = evidence.tables[choices[0].scenario].after.roster
    units = dict(zip(roster.ids, roster.units.tolist(), strict=True))
    losses = np.bincount([units[each.case] for each in choices], [each.loss for each in choices])
    return lean(losses.astype(float))


def _to_try_again(replies: Replies, evidence: Evidence) -> list[CaseKey]:
    """Return the cases that the judge decided, if they lean to worse and luck could do that."""
    first = evidence.reruns.choices.get((replies.scenario, 0))
    if not (first and evidence.can_rerun and evidence.run.gate.asks_again):
        return []
    is_steady = all(len(case.olds) > 1 and len({*case.olds}) == 1 for case in replies.cases)
    if is_steady or _lean(first, evidence) < HOLD:
        return []
    return [
        (each.scenario, each.case)
        for each in first
        if each.loss and (each.scenario, each.case) not in evidence.replayed
    ]


def look(evidence: Evidence, earlier: list[Finding]) -> Look | None:
    reruns = evidence.reruns
    for replies in _compared(evidence):
        name = replies.scenario
        cases = {case.id: case for case in replies.cases}
        if (name, 0) not in reruns.choices:
            own = (cases[id] for id in sorted(replies.changed))
            contests = [Contest((name, c.id), c.request, str(c.old), str(c.new)) for c in own]
            return Look({}, "Some replies have changed.", contests=((name, 0), contests))
        again = _to_try_again(replies, evidence)
        if depths := {key: Depth(1) for key in again if not reruns.has(key, Depth(1))}:
            return Look(depths, "The judge prefers the baseline's replies.", with_control=False)
        if again and reruns.stored and (name, 1) not in reruns.choices:
            contests = [
                Contest(
                    each.key,
                    (case := cases[each.case]).request,
                    str(case.olds[-1] or case.old),
                    str(new),
                )
                for each in reruns.stored.with_outputs(set(again))
                if (new := said_in(each, evidence.run)[0])
            ]
            return Look({}, "The new replies are judged too.", contests=((name, 1), contests))
    return None


def findings(evidence: Evidence, earlier: list[Finding]) -> Iterator[Finding]:
    changed = {each.scenario for each in _compared(evidence)}
    for name in (name for name in evidence.run.compared if name in evidence.tables):
        if choices := evidence.reruns.choices.get((name, 0)):
            yield from _about(name, choices, evidence)
        elif keys.REPLY not in evidence.tables[name].before:
            text = f"`compare` in {name} needs the baseline's replies. Accept one with --outputs."
            yield Finding("comparison", "unmeasured", text, name)
        elif name in changed:
            text = f"The preference in {name} is unmeasured: only `seatrial gate` asks the judge."
            yield Finding("replies", "note", text, name)


def _about(name: str, choices: list[Preference], evidence: Evidence) -> Iterator[Finding]:
    second = evidence.reruns.choices.get((name, 1), [])
    errors = [each.error for each in (*choices, *second) if each.error]
    if len(errors) > evidence.run.gate.max_error_rate * len(choices):
        said = f"In {name}, the judge gave no preference for {plural(len(errors), 'case')}"
        yield Finding("judge", "unmeasured", f"{said}: {errors[0]}", name, unquoted=f"{said}.")
    leaning = min(_lean(each, evidence) for each in (choices, second) if each)
    level: Level = "doubt" if leaning >= HOLD else "note"
    level = "blocks" if leaning >= blocking_lean(evidence.run.gate) else level
    lost = [each for each in choices if each.loss > 0]
    won = sum(each.loss < 0 for each in choices)
    summary = (
        f"The judge prefers the old reply in {plural(len(lost), 'case')} of {name}, and the new "
        f"in {won:,}, of {len(choices):,} that changed."
    )
    cases = [(name, each.case) for each in lost]
    said = f"Judged worse: {named(cases)}." if level != "note" else summary
    reason = f" It says: {quote(lost[0].reason or '', 120)}" if level != "note" else ""
    yield Finding("preference", level, said + reason, name, cases, summary, said)
    count = len(evidence.tables[name].after.roster)
    delta = (won - len(lost)) / count / 2  # a tie, or the same reply, is half a win
    change = Change(
        scenario=name,
        dimension="accuracy",
        metric=METRIC,
        slice=None,
        baseline=0.5,
        value=0.5 + delta,
        delta=delta,
        low=None,
        high=None,
        p=NormalDist().cdf(-abs(leaning)),
        status="improved" if -leaning >= blocking_lean(evidence.run.gate) else "steady",
        n=count,
    )
    yield replace(about_change(change, level), cases=cases)
