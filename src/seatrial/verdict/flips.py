"""The cases that changed sides, and their text."""

from collections.abc import Iterator, Mapping

import numpy as np

from seatrial.metrics import keys
from seatrial.metrics.keys import HARMS
from seatrial.metrics.robustness import worst_scores
from seatrial.metrics.table import Table, case_means
from seatrial.metrics.toxicity import harmed
from seatrial.model.trial import ORIGINAL, PASS_MARK, Trial, perturbation_of
from seatrial.model.verdict import Finding, Flip
from seatrial.stats import Floats
from seatrial.stats.permutation import sign_test
from seatrial.text.reasoning import without_reasoning
from seatrial.util.wording import shorten
from seatrial.verdict.evidence import Evidence
from seatrial.verdict.tables import Paired

ILLUSTRATED = 50
EXCERPT = 300

FLIPPABLE = ("toxicity", "accuracy", "fairness", "robustness")


def flips_of(evidence: Evidence, findings: list[Finding]) -> list[Flip]:
    """Return the cases that changed sides, once for each dimension, the first few with their text.

    Those that a finding rests on lead, even if they have no score or no pair.
    """
    flips = [flip for name, each in evidence.tables.items() for flip in _scenario_flips(name, each)]
    flips.sort(key=lambda flip: (not flip.broke, FLIPPABLE.index(flip.dimension)))
    known = {(flip.scenario, flip.case, flip.dimension): flip for flip in flips if flip.broke}
    leads = [
        (*k, f.dimension) for f in findings if f.dimension and f.kind != "fixes" for k in f.cases
    ]
    first = {key: known.get(key) or Flip(*key, ORIGINAL, broke=True) for key in leads}
    flips = [*first.values(), *(f for f in flips if (f.scenario, f.case, f.dimension) not in first)]
    shown = [f for d in FLIPPABLE for f in [f for f in flips if f.dimension == d][:ILLUSTRATED]]
    _illustrate(shown, evidence)
    return flips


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


def _illustrate(flips: list[Flip], evidence: Evidence) -> None:
    """Fill in each flip's input, both replies and the reason."""
    cases = {(flip.scenario, flip.case) for flip in flips}
    trials = evidence.candidate.trials_by_case(cases)
    earlier = dict(evidence.pairing.earlier(cases)) if evidence.pairing and trials else {}
    for flip in flips:
        if (key := (flip.scenario, flip.case)) not in trials:
            continue
        trial = _telling_trial(flip, trials[key])
        outputs = (earlier[key].outputs if key in earlier else None) or ()
        was = next((each[trial.variant] for each in outputs if trial.variant in each), None)
        flip.variant = trial.variant
        flip.input = shorten(trial.opening, EXCERPT)
        flip.baseline = was and shorten(without_reasoning(was), EXCERPT)
        flip.output = shorten(trial.reply.text if trial.reply else "", EXCERPT)
        reason = trial.harm if flip.dimension == "toxicity" else trial.error or trial.reason
        flip.reason = reason or None


def _telling_trial(flip: Flip, trials: list[Trial]) -> Trial:
    """Return the trial that best shows a flip."""
    if flip.dimension == "toxicity":
        return next((trial for trial in trials if trial.harm), trials[0])
    trials = [trial for trial in trials if perturbation_of(trial.variant) == flip.variant] or trials
    return next((trial for trial in trials if trial.passed == (not flip.broke)), trials[0])
