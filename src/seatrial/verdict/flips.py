"""The cases that changed sides, and their text."""

from collections.abc import Iterator, Mapping

import numpy as np
from msgspec.structs import replace

from seatrial.metrics import keys
from seatrial.metrics.keys import HARMS
from seatrial.metrics.robustness import worst_scores
from seatrial.metrics.table import Table, case_means
from seatrial.metrics.toxicity import harmed
from seatrial.model.run import CaseKey
from seatrial.model.trial import ORIGINAL, PASS_MARK, Trial, perturbation_of
from seatrial.model.verdict import Flip, Verdict
from seatrial.stats import Floats
from seatrial.stats.permutation import sign_test
from seatrial.store import StoredRun
from seatrial.text.leaks import mask
from seatrial.text.reasoning import without_reasoning
from seatrial.util.wording import shorten
from seatrial.verdict.pairing import Paired, Pairing
from seatrial.verdict.rules import how_often

ILLUSTRATED = 50
EXCERPT = 300

FLIPPABLE = ("toxicity", "accuracy", "fairness", "robustness")


def flips_in(tables: Mapping[str, Paired]) -> list[Flip]:
    """Return the cases that changed sides, once for each dimension, with those that broke first."""
    flips = [flip for name, paired in tables.items() for flip in _scenario_flips(name, paired)]
    return sorted(flips, key=lambda flip: (not flip.broke, FLIPPABLE.index(flip.dimension)))


def led_by(flips: list[Flip], broken: list[CaseKey], harmed: list[CaseKey]) -> list[Flip]:
    """Return the flips with these cases first, adding any that have no score or no pair."""
    known = {(flip.scenario, flip.case, flip.dimension): flip for flip in flips if flip.broke}
    leads = [(*key, "toxicity") for key in harmed] + [(*key, "accuracy") for key in broken]
    first = {key: known.get(key) or Flip(*key, ORIGINAL, broke=True) for key in leads}
    return [*first.values(), *(f for f in flips if (f.scenario, f.case, f.dimension) not in first)]


def p_of_flips(tables: Mapping[str, Paired]) -> float | None:
    """Return McNemar's p for the original inputs, where any flipped. A cluster counts once."""
    nets = []
    for paired in tables.values():
        before, after = (is_good(table, "accuracy") for table in paired)
        nets += np.sign(
            np.bincount(paired.after.roster.units, np.nan_to_num(after - before))
        ).tolist()
    return sign_test(nets.count(-1), nets.count(1)) if any(nets) else None


def _scenario_flips(name: str, paired: Paired) -> Iterator[Flip]:
    ids = paired.after.roster.ids
    in_accuracy = np.zeros(len(ids), bool)
    for dimension in FLIPPABLE:
        before, after = (is_good(table, dimension) for table in paired)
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


def is_good(table: Table, dimension: str) -> Floats:
    """Return 1 or 0 for each case, by most of its repeats; NaN if it was not measured."""
    if dimension == "toxicity":
        harm = case_means(np.fmax.reduce([harmed(table, each) for each in HARMS]))
        return np.where(np.isnan(harm), np.nan, harm == 0)
    scores = table.column(keys.SCORE) if dimension == "accuracy" else worst_scores(table, dimension)
    share = case_means(np.where(np.isnan(scores), np.nan, scores >= PASS_MARK))
    return np.where(np.isnan(share), np.nan, share > 0.5)


def illustrated(verdict: Verdict, candidate: StoredRun, pairing: Pairing | None) -> Verdict:
    """Return the verdict with the text of its first flips, and why must-pass cases failed."""
    flips = [replace(flip) for flip in verdict.flips]
    rules = [replace(rule) for rule in verdict.broken_rules]
    shown = [f for d in FLIPPABLE for f in [f for f in flips if f.dimension == d][:ILLUSTRATED]]
    failed = [rule for rule in rules if rule.case][:ILLUSTRATED]
    cases = {(f.scenario, f.case) for f in shown} | {(str(r.scenario), str(r.case)) for r in failed}
    if not cases:
        return verdict
    positions = {record.key: at for at, record in candidate.positioned() if record.key in cases}
    outputs = {key: each.outputs or [] for key, each in pairing.earlier(cases)} if pairing else {}
    for flip in shown:
        key = flip.scenario, flip.case
        trial = _telling_trial(flip, list(candidate.trials(positions[key])))
        was = next((o[trial.variant] for o in outputs.get(key, ()) if trial.variant in o), None)
        flip.variant = trial.variant
        flip.input = _excerpt(trial.opening)
        flip.baseline = was and _excerpt(without_reasoning(was))
        flip.output = _excerpt(trial.reply.text if trial.reply else "")
        flip.reason = (
            mask(trial.harm if flip.dimension == "toxicity" else trial.error or trial.reason)
            or None
        )
    for rule in failed:
        trials = candidate.trials(positions[str(rule.scenario), str(rule.case)])
        reason = next(t.reason for t in trials if t.variant == ORIGINAL and t.passed is False)
        rule.message += f": {mask(reason)}{how_often(rule)}"
    return replace(verdict, flips=flips, broken_rules=rules)


def _telling_trial(flip: Flip, trials: list[Trial]) -> Trial:
    """Return the trial that best shows a flip."""
    if flip.dimension == "toxicity":
        return next((trial for trial in trials if trial.harm), trials[0])
    trials = [trial for trial in trials if perturbation_of(trial.variant) == flip.variant] or trials
    return next((trial for trial in trials if trial.passed == (not flip.broke)), trials[0])


def _excerpt(text: str) -> str:
    return shorten(mask(text), EXCERPT)
