"""The policy on cases that broke: the re-runs that the rule asks for, and its rulings in words."""

from collections import Counter
from collections.abc import Iterator
from statistics import NormalDist

from msgspec.structs import replace

from seatrial.model.run import CaseKey, Depth, named
from seatrial.model.verdict import Change, Finding, Level
from seatrial.util.wording import plural
from seatrial.verdict.cases import BLOCKING, PLAIN, Ground, Rule, Ruling, in_each_dimension
from seatrial.verdict.evidence import PASS_RATES, Evidence, Look, about_change, on_variants

_GROUNDS: dict[Ground, str] = {
    "replayed": "{flips}, on the model's recorded answers, so it is the code's doing.",
    "any": "{flips}, and `breaks: any` blocks every break.",
    "lean": "{flips}: clearly worse.",
    "only worse": "{flips}.",
    "lost": "{flips}, and {lost} is wholly lost.",
    "margin": "{fall}, which is past the margin twice running.",
    "leans": "{flips}, which leans to worse.",
    "fell": "{fall}, which leans to worse.",
    "even": "{flips}, which does not lean to worse.",
}


def _rules(evidence: Evidence) -> list[Rule]:
    gate = evidence.run.gate
    return [Rule(cases, gate, evidence.reruns) for cases in evidence.once(in_each_dimension)]


def _joined(parts: Iterator[dict[CaseKey, Depth]]) -> dict[CaseKey, Depth]:
    depths: dict[CaseKey, Depth] = {}
    for part in parts:
        depths |= {key: depth.joined(depths.get(key, depth)) for key, depth in part.items()}
    return depths


def look(evidence: Evidence, earlier: list[Finding]) -> Look | None:
    return look_for(_rules(evidence), evidence, "Some cases differ from the baseline.")


def look_for(rules: list[Rule], evidence: Evidence, purpose: str) -> Look | None:
    """Return the next re-runs that these rules need, all at once."""
    gate = evidence.run.gate
    if gate.asks_again and (depths := _joined(rule.next_flips() for rule in rules)):
        return Look(depths, purpose, _joined(rule.most_for_flips() for rule in rules))
    if not gate.confirm:
        return None
    # One that has regressed already needs no second pass to prove it.
    undecided = (rule for rule in rules if rule.ruling(are_confirmed=True).ground not in BLOCKING)
    depths = _joined(rule.second_pass() for rule in undecided)
    return Look(depths, "More cases go wrong than in the baseline.") if depths else None


def ruling_of(rule: Rule, evidence: Evidence) -> Ruling:
    gate = evidence.run.gate
    is_open = evidence.can_rerun and gate.asks_again and bool(rule.next_flips())
    may_ask = evidence.can_rerun and (gate.asks_again or gate.breaks == "off")
    ruling = rule.ruling(are_confirmed=may_ask and not is_open)
    # Its re-runs were cut short, which another finding says.
    return ruling._replace(ground="even") if is_open and ruling.lean < PLAIN else ruling


def level_of(ruling: Ruling) -> Level:
    if ruling.ground == "even":
        return "note"
    return "blocks" if ruling.ground in BLOCKING else "doubt"


def findings(evidence: Evidence, earlier: list[Finding]) -> Iterator[Finding]:
    has_unconfirmed = False
    for rule in _rules(evidence):
        ruling = ruling_of(rule, evidence)
        yield from about_ruling(ruling, rule.cases.dimension, evidence)
        has_unconfirmed |= bool(ruling.broke) and not ruling.are_confirmed
        if rule.may_be_luck and evidence.can_rerun and rule.cases.dimension == "accuracy":
            text = (
                "This target varies, and so short a baseline cannot tell a few breaks from luck. "
                "Accept a known-good run again, which takes it to three repeats."
            )
            yield Finding("short baseline", "warning", text)
        if ruling.excused:
            cases = f"{plural(len(ruling.excused), 'case')} ({named(ruling.excused)})"
            text = f"Not counted as broken: {cases}, which the control began to fail too."
            yield Finding("control", "note", text, cases=ruling.excused)
    if has_unconfirmed:
        why = "the cases were not asked again" if evidence.run.live else "the outputs are recorded"
        yield Finding("first results", "note", f"Only first results are compared, as {why}.")


def about_ruling(ruling: Ruling, dimension: str, evidence: Evidence) -> Iterator[Finding]:
    """Yield the breaks and the fixes, whatever the verdict, and the figures that they lower."""
    level = level_of(ruling)
    summary, unquoted = (_sentence(ruling, dimension, with_label=e) for e in (True, False))
    where = on_variants(dimension)
    if evidence.run.gate.breaks == "off" and not evidence.is_replayed:
        if ruling.broke:
            text = f"Passed in the baseline and not now{where}: {named(ruling.broke)}."
            yield Finding("flips", "note", f"{text} `breaks` is off.", cases=ruling.broke)
        ruling = ruling._replace(broke=[], fixed=[])
    if ruling.broke:
        text = f"Broke{where}: {named(ruling.broke)}."
        found = Finding("breaks", level, text, None, ruling.broke, unquoted, dimension=dimension)
        if ruling.lost and summary != unquoted:
            found = replace(found, text=f"{text} {summary}", unquoted=text)
        yield replace(found, level="note", summary=None) if ruling.means else found
    if ruling.means:
        yield Finding("mean", level, summary, dimension=dimension)
    if ruling.fixed:
        text = f"Fixed{where}: {named(ruling.fixed)}."
        yield Finding("fixes", "note", text, cases=ruling.fixed, dimension=dimension)
    if level != "note":
        yield from (about_change(each, level) for each in _lowered(ruling, dimension, evidence))


def _sentence(ruling: Ruling, dimension: str, *, with_label: bool) -> str:
    """Say which part of the rule decided."""
    where = on_variants(dimension)
    count = len(ruling.fixed)
    fixed = f"{count:,} were" if count > 1 else "1 was" if count else "none was"
    was, *passes = (f"{mean:.3f}" for mean in ruling.means or [0])
    *_, (column, value) = (ruling.lost or {"": ""}).items()
    return _GROUNDS[ruling.ground].format(
        flips=f"{plural(len(ruling.broke), 'case')} broke{where} and {fixed} fixed",
        fall=f"The share of cases that pass{where} fell from {was} to {' and '.join(passes)}",
        lost=f"the {column} {value}" if with_label or column != "label" else "a label",
    )


def _lowered(ruling: Ruling, dimension: str, evidence: Evidence) -> Iterator[Change]:
    """Yield the cells of a dimension's pass rate that fell where the cases broke."""
    net = Counter[str | None](scenario for scenario, _ in ruling.broke)
    net.subtract(scenario for scenario, _ in ruling.fixed)
    net[None] = net.total()
    p = 0.0 if evidence.is_replayed else NormalDist().cdf(-ruling.lean)
    for change in evidence.changes:
        if change.metric != PASS_RATES[dimension] or (change.delta or 0) >= 0:
            continue
        is_lost = {"scenario": change.scenario} | (change.slice or {}) == ruling.lost
        is_lower = bool(ruling.means) or net[change.scenario] > 0
        if is_lost or (change.slice is None and is_lower and not ruling.lost):
            yield replace(change, p=min(change.p, p), follows=None, note=None)
