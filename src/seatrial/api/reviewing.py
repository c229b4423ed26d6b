"""Chooses the replies that are most worth a person's time."""

from contextlib import suppress
from itertools import chain, zip_longest

import msgspec

from seatrial.api.comparing import compare_stored
from seatrial.errors import SeatrialError
from seatrial.masking import masked
from seatrial.model.context import written_out
from seatrial.model.labels import Item, Label, LabelKey, criteria_key
from seatrial.model.run import CaseKey
from seatrial.model.trial import ORIGINAL, Trial
from seatrial.runner.judge_agreement import validate_judges
from seatrial.store import Labels, StoredRun
from seatrial.util.digest import digest

LOW_CONFIDENCE = 0.6
MOST_DOUBTFUL = 500


def review_queue(
    stored: StoredRun, labels: Labels, sample_size: int, *, everything: bool = False
) -> list[Item]:
    """Return the replies to review, in the order in which to show them.

    The doubtful ones, in order of doubt, take turns with a random sample of each scenario. With
    `everything`, it is every reply to an original case, in the run's order.
    """
    flipped = _flipped(stored)
    scoring = {record.key: record.scoring for record in stored.records()}
    doubts: dict[LabelKey, tuple[int, float]] = {}
    pools: dict[str, list[LabelKey]] = {name: [] for name in stored.run.scenarios}
    for trial in stored.trials():
        if trial.variant != ORIGINAL or not trial.reply:
            continue
        if doubt := _doubt(trial, flipped, labels):
            doubts[trial.label_key] = doubt
        if trial.repeat == 0 and (trial.votes or not stored.run.scenarios[trial.scenario].judges):
            pools[trial.scenario].append(trial.label_key)
    drawn = (sorted(pool, key=lambda key: digest(key[:2]))[:sample_size] for pool in pools.values())
    sample = dict.fromkeys(chain(*drawn))
    waiting = [key for key, (rank, _) in doubts.items() if rank == 0]
    doubtful = sorted(doubts, key=doubts.__getitem__)[: len(waiting) + MOST_DOUBTFUL]
    order = dict.fromkeys(key for pair in zip_longest(doubtful, sample) for key in pair if key)
    items = {
        trial.label_key: _item(
            trial, trial.label_key in sample, scoring.get(trial.label_key[:2], "")
        )
        for trial in stored.trials()
        if trial.variant == ORIGINAL and trial.reply and (everything or trial.label_key in order)
    }
    if everything:
        return list(items.values())
    return [items[key] for key in order]


def _flipped(stored: StoredRun) -> set[CaseKey]:
    """Return the cases whose accuracy flipped since the baseline, if there is one."""
    with suppress(SeatrialError):
        flips = compare_stored(None, stored).flips
        return {(flip.scenario, flip.case) for flip in flips if flip.dimension == "accuracy"}
    return set()


def _doubt(trial: Trial, flipped: set[CaseKey], labels: Labels) -> tuple[int, float] | None:
    """Return a sort key for a doubtful reply, lowest first, or None if it is not doubtful.

    A reply that waits for a label comes first, then one on which judges or people disagree, one
    that flipped, and one with low confidence.
    """
    said = {*trial.votes.values(), *(label.passed for label in labels.of(trial.label_key))}
    is_unsure = trial.confidence is not None and trial.confidence < LOW_CONFIDENCE
    reasons = (trial.is_unlabelled, len(said) > 1, trial.label_key[:2] in flipped, is_unsure)
    if not any(reasons):
        return None
    return reasons.index(True), trial.confidence or 0


def _item(trial: Trial, is_sampled: bool, scoring: str) -> Item:
    """Return a trial as a blank label, and what the reviewer may see of it."""
    scenario, case, reply = trial.label_key
    blank = Label(
        scenario=scenario,
        case=case,
        reply=reply,
        reviewer="",
        passed=False,
        sampled=is_sampled,
        criteria=criteria_key(trial.criteria),
        scoring=scoring,
        votes=trial.votes,
    )
    visible: dict[str, object] = {
        "id": digest(trial.label_key),
        "sampled": is_sampled,
        "conversation": _with_context(trial),
        "reply": trial.reply.text.strip() if trial.reply else "",
        "expected": trial.expected,
        "criteria": trial.criteria,
    }
    return Item(blank, masked(msgspec.to_builtins(visible)))


def _with_context(trial: Trial) -> str:
    """Return the conversation with what was retrieved, which a judge is shown too."""
    if trial.reply is None or trial.reply.context is None:
        return trial.conversation()
    return f"{trial.conversation()}\n\nretrieved: {written_out(trial.reply.context)}"


def revalidate(stored: StoredRun) -> None:
    """Bring a run's figures on its judges up to date with the labels."""
    validate_judges(stored, Labels(stored.run.suite_file))
    stored.save()
