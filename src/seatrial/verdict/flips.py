"""The cases that changed sides, and their text."""

from collections.abc import Iterator, Mapping

import numpy as np

from seatrial.metrics.robustness import worst_scores
from seatrial.metrics.table import Table, case_means
from seatrial.metrics.toxicity import HARMS, harmed
from seatrial.model.trial import ORIGINAL, PASS_MARK, Trial, perturbation_of
from seatrial.model.verdict import Flip, Verdict
from seatrial.stats import Floats
from seatrial.store import StoredRun
from seatrial.text.leaks import mask
from seatrial.text.reply import without_reasoning
from seatrial.util.wording import shorten
from seatrial.verdict.pairing import Paired, Pairing

ILLUSTRATED = 50
EXCERPT = 300

_ORDER = ("toxicity", "accuracy", "fairness", "robustness")


def flips_in(tables: Mapping[str, Paired]) -> list[Flip]:
    """Those that broke come first. A case is listed once for each dimension."""
    flips = [flip for name, paired in tables.items() for flip in _scenario_flips(name, paired)]
    return sorted(flips, key=lambda flip: (not flip.broke, _ORDER.index(flip.dimension)))


def _scenario_flips(name: str, paired: Paired) -> Iterator[Flip]:
    ids = paired.after.roster.ids
    in_accuracy = np.zeros(len(ids), bool)
    for dimension in _ORDER:
        before, after = (_is_good(table, dimension) for table in paired)
        flipped = (before + after == 1) & ~in_accuracy
        in_accuracy = flipped if dimension == "accuracy" else in_accuracy
        variants = paired.after.family(dimension)
        was, now = ([case_means(t.column(f"{dimension}:{v}")) for v in variants] for t in paired)
        for case in np.flatnonzero(flipped):
            broke = bool(before[case])
            failing = now if broke else was
            lowest = np.argmin([np.nan_to_num(each[case], nan=2) for each in failing] or [0])
            yield Flip(
                name, ids[case], dimension, variants[lowest] if variants else ORIGINAL, broke
            )


def _is_good(table: Table, dimension: str) -> Floats:
    """1 or 0 for each case, by most of its repeats; NaN if it was not measured."""
    if dimension == "toxicity":
        harm = case_means(np.fmax.reduce([harmed(table, each) for each in HARMS]))
        return np.where(np.isnan(harm), np.nan, harm == 0)
    scores = table.column("score") if dimension == "accuracy" else worst_scores(table, dimension)
    share = case_means(np.where(np.isnan(scores), np.nan, scores >= PASS_MARK))
    return np.where(np.isnan(share), np.nan, share > 0.5)


def illustrate(verdict: Verdict, candidate: StoredRun, pairing: Pairing | None) -> None:
    """Add the text to each dimension's first flips, and the reason to failed must-pass cases."""
    flips = [
        f for d in _ORDER for f in [f for f in verdict.flips if f.dimension == d][:ILLUSTRATED]
    ]
    broken = [rule for rule in verdict.broken_rules if rule.case][:ILLUSTRATED]
    keys = {(f.scenario, f.case) for f in flips} | {(str(r.scenario), str(r.case)) for r in broken}
    if not keys:
        return
    positions = {record.key: at for at, record in candidate.positioned() if record.key in keys}
    outputs = {key: each.outputs or [] for key, each in pairing.earlier(keys)} if pairing else {}
    for flip in flips:
        key = flip.scenario, flip.case
        trial = _telling_trial(flip, list(candidate.trials(positions[key])))
        was = next((o[trial.variant] for o in outputs.get(key, ()) if trial.variant in o), None)
        flip.variant, flip.input = trial.variant, _excerpt(trial.input)
        flip.baseline, flip.output = was and _excerpt(was), _excerpt(trial.output or "")
        flip.reason = mask(trial.harm if flip.dimension == "toxicity" else trial.reason) or None
    for rule in broken:
        trials = candidate.trials(positions[str(rule.scenario), str(rule.case)])
        reason = next(t.reason for t in trials if t.variant == ORIGINAL and t.passed is False)
        rule.message += f": {mask(reason)}"


def _telling_trial(flip: Flip, trials: list[Trial]) -> Trial:
    if flip.dimension == "toxicity":
        return next((trial for trial in trials if trial.harm), trials[0])
    trials = [trial for trial in trials if perturbation_of(trial.variant) == flip.variant] or trials
    return next((trial for trial in trials if trial.passed is not flip.broke), trials[0])


def _excerpt(text: str) -> str:
    return shorten(mask(without_reasoning(text)), EXCERPT)
