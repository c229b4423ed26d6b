"""What a suite could have seen, by simulating its gate on the baseline at hand."""

import math
from collections.abc import Container, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from seatrial.metrics import keys
from seatrial.metrics.accuracy import ACCURACY
from seatrial.model.run import CaseKey, Run
from seatrial.model.trial import PASS_MARK
from seatrial.model.verdict import Finding, Verdict
from seatrial.stats import Floats
from seatrial.stats.power import Scene, expected_suspects, fewest_breaks, least_spread_loss
from seatrial.util.wording import plural
from seatrial.verdict.changes import BREAKS, tolerance
from seatrial.verdict.evidence import Evidence
from seatrial.verdict.tables import Paired

_MOST_REPEATS = 10  # simulated on either side; more would only add to the power


class Detectable(NamedTuple):
    """What each scenario would block, about four times in five."""

    losses: dict[str, float]  # spread over all its cases; above 1 if none is enough
    breaks: dict[str, int]  # of its reliable cases, if any number is enough

    @property
    def is_nothing(self) -> bool:
        return not self.breaks and min(self.losses.values(), default=0) > 1


def findings(evidence: Evidence, earlier: list[Finding]) -> Iterator[Finding]:
    """Say what the suite could not have seen, and on a pass what it rules out."""
    seen = detectable(evidence, earlier)
    if not seen.losses:
        return
    if seen.is_nothing and (evidence.may_call or not evidence.run.live):
        cure = "Add more, or `must_pass`."
        text = f"These cases are too few to prove any drop, or too few pass. {cure}"
        yield Finding("sensitivity", "warning", text)
    weakest = sorted(seen.losses, key=lambda name: -seen.losses[name])
    limits = [f"{_limit(seen, evidence.run, name)} in {name}" for name in weakest[:3]]
    if weakest[3:]:
        limits.append(f"less in {len(weakest) - 3:,} more")
    text = f"The smallest drop in accuracy that this suite can detect: {'; '.join(limits)}."
    accuracy = [c for c in evidence.changes if c.metric == "accuracy" and c.slice is None]
    if (
        Verdict(findings=earlier).status == "pass"
        and accuracy
        and (low := accuracy[-1].low) is not None
    ):
        text += f" An overall drop of more than {max(-low, 0):.3f} is ruled out."
    yield Finding("sensitivity", "note", text)


def _limit(seen: Detectable, run: Run, scenario: str) -> str:
    limits = []
    if count := seen.breaks.get(scenario):
        has_clusters = run.scenarios[scenario].cluster_by
        limits.append(plural(count, "broken cluster" if has_clusters else "broken case"))
    if (loss := seen.losses[scenario]) <= 1:
        points = math.ceil(loss * 100) if loss >= 0.1 else round(loss * 100, 1)
        limits.append(f"a spread loss of {points:g} points")
    return ", or ".join(limits) or "none (too few cases)"


def detectable(evidence: Evidence, earlier: list[Finding]) -> Detectable:
    """Simulate each scenario. The cases that are proved to have moved are no sign of noise."""
    is_proved = any(each.test and each.test.outcome in ("regressed", "trade") for each in earlier)
    moved = {
        key
        for each in earlier
        if is_proved and each.kind in ("breaks", "fixes")
        for key in each.cases
    }
    tests_breaks = evidence.can_rerun and evidence.run.gate.break_test != "off"
    scenes = _scenes(evidence, moved, tests_breaks)
    suspects = {
        name: expected_suspects(scene) if tests_breaks else 0 for name, scene in scenes.items()
    }
    total = sum(suspects.values())
    found = Detectable({}, {})
    for name, scene in scenes.items():
        scene = scene._replace(other_suspects=float(f"{total - suspects[name]:.2g}"))
        count = sum(scene.cases)
        breaks = fewest_breaks(scene)
        in_units = _in_units(scene, evidence.tables[name])
        loss = least_spread_loss(in_units)
        if breaks and breaks <= in_units.cases[-1]:
            found.breaks[name] = breaks
        if loss is None:
            found.losses[name] = 1 + 1 / count
        else:
            found.losses[name] = math.ceil(max(loss, (breaks or 0) / count) * 1000) / 1000
    return found


def _scenes(
    evidence: Evidence, moved: Container[CaseKey], tests_breaks: bool
) -> Mapping[str, Scene]:
    gate = evidence.run.gate
    # Only the cells that moved compete for alpha, and those of one dimension move together.
    rivals = {
        (c.scenario, c.dimension)
        for c in evidence.changes
        if c.scenario and not c.slice and c.delta
    }
    level = gate.alpha * evidence.paired_share / max(len(rivals), 1)
    scenes = {}
    for name, paired in evidence.tables.items():
        before, after = (_passes(table.column(keys.SCORE)) for table in paired)
        known = ~np.isnan(before).all(axis=1) & ~np.isnan(after).all(axis=1)
        if not known.any():
            continue
        is_real = np.array([(name, case) in moved for case in paired.after.roster.ids])
        after[is_real] = before[is_real, :1]
        repeats = min(paired.before.repeats, _MOST_REPEATS)
        passes = np.rint(np.nanmean(before[known], axis=1) * repeats).astype(np.intp)
        scenes[name] = Scene(
            cases=tuple(np.bincount(passes, minlength=repeats + 1).tolist()),
            repeats=min(paired.after.repeats, _MOST_REPEATS),
            noise=_noise(before[known], after[known]),
            paired_level=level,
            tolerance=tolerance(gate, name, ACCURACY, 0),
            break_level=gate.alpha * BREAKS if tests_breaks else 0,
        )
    return scenes


def _passes(scores: Floats) -> Floats:
    return np.where(np.isnan(scores), np.nan, scores >= PASS_MARK)


def _noise(before: Floats, after: Floats) -> float:
    """Return the chance that two results of a case differ, erring on the high side."""
    if before.shape[1] > 1:
        share = np.nanmean(before, axis=1)
        differing = float((2 * share * (1 - share)).sum()) * before.shape[1] / (before.shape[1] - 1)
    else:  # noise goes both ways and a real change only one, so the rarer direction shows it
        moves = np.nanmean(after, axis=1) - before[:, 0]
        rarer = min(np.maximum(moves, 0).sum(), np.maximum(-moves, 0).sum())
        differing = float(min(np.abs(moves).sum(), 2 * rarer + 2))
    return round(float(differing + math.sqrt(differing)) / len(before), 4)


def _in_units(scene: Scene, paired: Paired) -> Scene:
    """Return a scene with one case for each cluster."""
    roster = paired.after.roster
    share = roster.count_units(np.ones(len(roster), bool)) / len(roster)
    return scene._replace(cases=tuple(math.ceil(count * share) for count in scene.cases))
