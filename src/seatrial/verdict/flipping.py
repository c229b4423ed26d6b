"""The policy on cases that broke: what the break test asks for, and what it finds."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

import numpy as np
from msgspec.structs import replace

from seatrial.model.run import CaseKey, named
from seatrial.model.verdict import BreakTest, Change, Finding, Level
from seatrial.util.wording import plural
from seatrial.verdict import freshness
from seatrial.verdict.breaks import Breaks, Cases, break_test, first_flips
from seatrial.verdict.evidence import Evidence, Look, about_change, is_blocked

MOST_NAMED = 6

_OUTCOMES: dict[str, tuple[Level, str, str]] = {  # the level, the summary and the advice
    "regressed": ("blocks", "{broken} broke, every time.", ""),
    "not needed": (
        "blocks",
        "{broken} broke.",
        " They passed in the baseline and fail now. The fall is proved without running them again.",
    ),
    "trade": (
        "doubt",
        "A trade: {broken} broke, every time, and {fixed:,} got fixed.",
        " Read both lists. To block every trade, set `breaks: any`.",
    ),
    "cached": (
        "doubt",
        "{broken} may have broken, or the application has a cache.",
        " Each re-run gave the first reply again, to the byte, so it proves nothing. If the "
        "application has a cache, turn it off for the gate. If not, read these cases.",
    ),
    "unsettled": (
        "doubt",
        "{broken} may have broken.",
        " They failed, and some then gave no result when they were run again.",
    ),
}


def look(evidence: Evidence, earlier: list[Finding]) -> Look | None:
    breaks = _tested(evidence, earlier)
    if breaks.outcome == "regressed":
        return freshness.probe(evidence.tables, evidence.reruns)
    return breaks.look


def findings(evidence: Evidence, earlier: list[Finding]) -> Iterator[Finding]:
    breaks = _tested(evidence, earlier)
    if breaks.look:  # its re-runs were not made
        breaks = _behind_the_falls(evidence)
    is_proved = breaks.outcome in ("regressed", "trade")
    if is_proved and freshness.seems_cached(evidence.tables, evidence.reruns):
        breaks = breaks._replace(outcome="cached")
    yield from about_breaks(breaks, evidence)
    if breaks.outcome == "regressed":
        yield from _cells_with(breaks, evidence.changes)
    if breaks.excused:
        cases = f"{plural(len(breaks.excused), 'case')} ({named(breaks.excused)})"
        text = f"Not counted as broken: {cases}, which the control began to fail too."
        yield Finding("control", "note", text, cases=breaks.excused)
    if not (breaks.outcome or _is_blocked(evidence, earlier)):
        yield from _untested_flips(evidence)


def about_breaks(breaks: Breaks, evidence: Evidence) -> Iterator[Finding]:
    if breaks.outcome is None:
        return
    test = BreakTest(breaks.outcome, breaks.p, breaks.gathered)
    broken = plural(len(breaks.broken), "case")
    names = named(breaks.broken, MOST_NAMED)
    if breaks.outcome == "chance":
        text = f"{broken} passed in the baseline and now failed every time ({names}). "
        yield Finding("breaks", "note", text + _on_luck(evidence), cases=breaks.broken, test=test)
        return
    level, summary, advice = _OUTCOMES[breaks.outcome]
    summary = summary.format(broken=broken, fixed=len(breaks.fixed))
    text = unquoted = f"Broke: {names}.{advice}"
    if breaks.gathered and breaks.outcome == "regressed":
        *_, (column, value) = breaks.gathered.items()
        text += f" More of them are in {column} {value} than chance would put there."
    yield Finding("breaks", level, text, None, breaks.broken, summary, unquoted, test=test)
    if breaks.fixed:
        yield Finding(
            "fixes", "note", f"Fixed: {named(breaks.fixed, MOST_NAMED)}.", cases=breaks.fixed
        )


def _on_luck(evidence: Evidence) -> str:
    said = "A lucky baseline gives that too, so it does not block."
    if any(each.cluster_by for each in evidence.run.scenarios.values()):
        said += " The cases of one cluster count as one."
    if any(paired.before.repeats < 3 for paired in evidence.tables.values()):
        said += " A longer baseline proves more: accept one of 3 repeats, or use `accept --extend`."
    return said


def _is_blocked(evidence: Evidence, earlier: list[Finding]) -> bool:
    return is_blocked(earlier) or any(each.status == "regressed" for each in evidence.changes)


def _falls(evidence: Evidence) -> list[Change]:
    return [c for c in evidence.changes if (c.metric, c.status) == ("accuracy", "regressed")]


def _tested(evidence: Evidence, earlier: list[Finding]) -> Breaks:
    """Return where the break test stands. It is spared once a fall in accuracy has blocked."""
    gate = evidence.run.gate
    if gate.break_test == "off":
        return Breaks()
    falls = _falls(evidence)
    if any(change.slice is None for change in falls):
        return _behind_the_falls(evidence)
    blocked = _is_blocked(evidence, earlier)
    found = break_test(evidence.once(Cases), evidence.reruns, gate, is_blocked=blocked)
    if found.look or found.outcome in ("regressed", "trade") or not falls:
        return found
    return _behind_the_falls(evidence)


def _behind_the_falls(evidence: Evidence) -> Breaks:
    """Return the cases that flipped within the scenarios and slices whose accuracy fell."""
    cases = evidence.once(Cases)
    scopes = [{"scenario": each.scenario} | (each.slice or {}) for each in _falls(evidence)]
    among = np.full(len(cases.keys), {"scenario": None} in scopes)
    if scopes:
        for name, members in cases.slices():
            among[members] |= name in scopes
    return first_flips(cases, among)


def _cells_with(breaks: Breaks, changes: list[Change]) -> Iterator[Finding]:
    """Yield accuracy as regressed where proved breaks are: in their scenarios, and their slice."""
    by_scenario: dict[str | None, list[CaseKey]] = {None: breaks.broken}
    by_scenario |= {name: list(own) for name, own in groupby(breaks.broken, itemgetter(0))}
    for change in changes:
        own = by_scenario.get(change.scenario)
        if change.metric != "accuracy" or not own or (change.delta or 0) >= 0:
            continue
        if change.slice is None:
            note = f"{plural(len(own), 'case')} broke, every time ({named(own)})"
        elif {"scenario": change.scenario} | change.slice == breaks.gathered:
            note = "the cases that broke gather here"
        else:
            continue
        yield about_change(replace(change, note=note, p=min(change.p, breaks.p or 0.0)), "blocks")


def _untested_flips(evidence: Evidence) -> Iterator[Finding]:
    """Yield a note on the cases that may have broken, where the break test could not say."""
    if evidence.run.gate.break_test == "off":
        why = "the break test is off"
    elif not evidence.run.live:
        why = "recorded outputs cannot be run again"
    elif not evidence.may_call:
        why = "only `seatrial gate` runs them again"
    else:
        return
    if failing := first_flips(evidence.once(Cases)).broken:
        cases = f"{plural(len(failing), 'case')} passed in the baseline and not now"
        text = f"{cases} ({named(failing)}). Whether that is luck is unmeasured: {why}."
        yield Finding("flips", "note", text, cases=failing)
