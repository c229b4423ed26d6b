"""Sets a scenario's synthetic cases against its real ones."""

import math
from statistics import median
from typing import NamedTuple

import numpy as np

from seatrial.model.run import CaseKey
from seatrial.plan.scenarios import ScenarioPlan
from seatrial.stats.intervals import share_interval
from seatrial.text.normal import tokens

ONE_SIDED_Z = 1.645


class Compared(NamedTuple):
    """A summary of the comparison, and a warning if the synthetic cases are easier."""

    summary: str
    easier: str | None


def compare_origins(scenario: ScenarioPlan, scores: dict[CaseKey, float]) -> Compared | None:
    """Compare the length, words and pass rate of synthetic cases with those of real ones.

    Return None unless there are both. Defects are left out: they were chosen for failing.
    """
    sides = [[t for t in scenario.tasks if t.case.origin == each] for each in ("synthetic", "real")]
    if not all(sides):
        return None
    made, real = ([tokens(task.case.text) for task in side] for side in sides)
    vocabulary = {word for each in made for word in each}
    used = [w for each in real for w in each]
    covered = sum(word in vocabulary for word in used) / max(len(used), 1)
    summary = (
        f"In {scenario.name}, {len(made):,} synthetic cases against {len(real):,} real: "
        f"a median of {median(map(len, made)):g} words against {median(map(len, real)):g}, "
        f"and a vocabulary that covers {covered:.0%} of the real words."
    )
    ours, theirs = (np.array([scores[t.key] for t in side if t.key in scores]) for side in sides)
    if not (len(ours) and len(theirs)):
        return Compared(f"{summary} Their pass rates are unmeasured: use `seatrial run`.", None)
    rates = f"{ours.mean():.0%} against {theirs.mean():.0%}"
    # Newcombe's interval for a difference of two shares.
    below = ours.mean() - share_interval(ours, ONE_SIDED_Z)[0]
    above = share_interval(theirs, ONE_SIDED_Z)[1] - theirs.mean()
    is_easier = ours.mean() - theirs.mean() > math.hypot(below, above)
    easier = f"synthetic cases pass more often than real ones, beyond noise: {rates}"
    return Compared(f"{summary} They pass {rates}.", easier if is_easier else None)
