"""What a suite could have seen: the least that the rule would block, four times in five."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from seatrial.model.suite import Gate
from seatrial.model.verdict import Finding
from seatrial.util.wording import plural
from seatrial.verdict.cases import HOLD, Cases, Rule, blocking_lean, in_each_dimension
from seatrial.verdict.evidence import Evidence

ONE_PASS = 0.85  # standard errors, by which a result is past a mark four times in five
BOTH_PASSES = 1.25  # and two of them are


class Detectable(NamedTuple):
    """What would be blocked: in the whole suite, and if it all fell on one scenario."""

    loss: float = 0  # spread over all the cases; above 1 if none is enough
    breaks: int | None = None  # of reliable cases, if any number is enough
    losses: dict[str, float] = {}
    breaks_in: dict[str, int] = {}


def findings(evidence: Evidence, earlier: list[Finding]) -> Iterator[Finding]:
    seen = Detectable() if evidence.is_replayed else detectable(evidence)
    limits = []
    if seen.breaks:
        has_clusters = any(each.cluster_by for each in evidence.run.scenarios.values())
        limits.append(plural(seen.breaks, "broken cluster" if has_clusters else "broken case"))
    if 0 < seen.loss <= 1:
        limits.append(f"a loss of {math.ceil(seen.loss * 100)} points spread over its cases")
    if limits:
        yield Finding("sensitivity", "note", f"This suite would block {', or '.join(limits)}.")
    elif seen.losses:
        cases = "live cases" if evidence.run.traffic.cases_replayed else "cases"
        text = f"Too few {cases} pass for any drop to be proved. Add more, or `must_pass`."
        yield Finding("sensitivity", "warning", text)


def detectable(evidence: Evidence) -> Detectable:
    cases = next(iter(evidence.once(in_each_dimension)), None)
    if cases is None:
        return Detectable()
    gate = evidence.run.gate
    rule = Rule(cases, gate, evidence.reruns)
    is_confirmed = evidence.can_rerun and gate.asks_again
    noise = _noise(cases) if rule.varies or cases.has_varied else 0.0
    block = blocking_lean(gate)
    breaks = 1 if gate.breaks == "any" else 2
    if not is_confirmed:
        breaks = _cases_for(block + ONE_PASS * bool(noise), noise)
    elif rule.may_be_luck:
        breaks = max(_cases_for(block, 0), _cases_for(HOLD + ONE_PASS, noise))
    count = int(cases.is_known.sum())
    size = count / cases.count_units(cases.is_known)  # of a cluster
    lost = size * _cases_lost(gate, noise, count / size, is_confirmed)
    reliable = cases.share == 1
    losses, breaks_in = {}, {}
    for name, own in cases.scenarios():
        if known := int(cases.is_known[own].sum()):
            losses[name] = math.ceil(1000 * lost / known) / 1000
        if gate.breaks != "off" and breaks * size <= reliable[own].sum():
            breaks_in[name] = breaks
    can_break = gate.breaks != "off" and breaks <= cases.count_units(reliable)
    loss = lost / count if lost <= np.nansum(cases.share) else math.inf
    return Detectable(loss, breaks if can_break else None, losses, breaks_in)


def _noise(cases: Cases) -> float:
    """Return the sum of the squared losses that a pass has when nothing has changed."""
    results = (~np.isnan(cases.before)).sum(axis=1)
    if results.max() > 1:
        spread = cases.share * (1 - cases.share) * (results + 1) / np.maximum(results - 1, 1)
        return float(np.nansum(spread))
    # Noise goes both ways and a real change only one, so the rarer direction shows it.
    moves = cases.after[:, 0] - cases.before[:, 0]
    return 2.0 * min(int((moves > 0).sum()), int((moves < 0).sum())) + 1


def _cases_for(lean: float, noise: float) -> int:
    """Return how many cases must be lost to reach a lean, among so much noise."""
    return math.ceil(lean**2 / 2 + lean * math.sqrt(lean**2 / 4 + noise))


def _cases_lost(gate: Gate, noise: float, count: float, is_confirmed: bool) -> float:
    """Return how many passes must be lost, on average, where no case fails every time."""
    if not is_confirmed:
        return _cases_for(blocking_lean(gate) + ONE_PASS, noise)
    at_the_margin = gate.margin * count
    past_it = at_the_margin + BOTH_PASSES * math.sqrt(noise + at_the_margin)
    return max(past_it, _cases_for(blocking_lean(gate) + BOTH_PASSES, noise))
