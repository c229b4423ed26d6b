"""Chooses what is most worth a person's time, and keeps what they say of it."""

from contextlib import suppress
from itertools import chain, zip_longest
from pathlib import Path

import msgspec

from seatrial.api.comparing import compare_stored
from seatrial.api.stored import open_run, suite_file_of
from seatrial.errors import InputError, MeasurementError, SeatrialError
from seatrial.masking import without_secrets
from seatrial.model.labels import Item, Label, LabelKey, criteria_key
from seatrial.model.run import CaseKey, Run
from seatrial.model.suite import DRAFT
from seatrial.model.tools import as_json, written_out
from seatrial.model.trial import ORIGINAL, Trial
from seatrial.plan.plan import Plan
from seatrial.review.answers import set_answers
from seatrial.runner.judge_agreement import validate_judges
from seatrial.store import Labels, Store, StoredRun
from seatrial.suite import read_suite
from seatrial.util.digest import digest

LOW_CONFIDENCE = 0.6
MOST_DOUBTFUL = 500
_OF_A_DRAFT = "This logged reply is the right answer. If it is not, give that as `expected`."


class Review:
    """One sitting: the suite's drafts, then a run's replies, and what becomes of the answers."""

    def __init__(
        self, run: str | None, suite: Path | None, sample: int, *, everything: bool
    ) -> None:
        self.run: Run | None = None
        self.suite_file = suite_file_of(suite)
        drafts = [] if run else _drafts(self.suite_file, with_answered=everything)
        self.labels = Labels(self.suite_file)
        self.items = drafts
        try:
            with open_run(run, suite) as stored:
                self.run, self.suite_file = stored.run, stored.run.suite_file
                self.labels = Labels(self.suite_file)
                replies = review_queue(stored, self.labels, sample, everything=everything)
        except MeasurementError:
            if not drafts:
                raise
        else:
            waiting = set() if everything else {each.blank.key[:2] for each in drafts}
            self.items = drafts + [each for each in replies if each.blank.key[:2] not in waiting]
            if not self.items:
                raise MeasurementError(f"run {stored.run.id} has no reply to review.")
        self.labelled = 0
        self.answered: dict[CaseKey, str] = {}
        self.files: dict[Path, None] = {}

    def save(self, given: list[tuple[Item, Label, str]]) -> None:
        """Keep each label, and each right answer, be it typed or a draft that passed."""
        answers = {}
        for item, label, typed in given:
            confirmed = item.draft if label.passed else None
            if item.takes_an_answer and (answer := (typed or confirmed or "").strip()):
                answers[label.key[:2]] = answer
            elif item.draft is not None and label.key[:2] in self.answered:
                raise InputError("this case has its answer already. Type the right one.")
        if answers:
            self.files |= dict.fromkeys(set_answers(self.suite_file, answers))
            self.answered |= answers
        if labels := [label for item, label, _ in given if item.draft is None]:
            self.labels.add(*labels)
            self.labelled += len(labels)


def _drafts(suite_file: Path, *, with_answered: bool) -> list[Item]:
    """Return the cases with a logged reply that nobody has confirmed."""
    try:
        plan = Plan(read_suite(suite_file))
    except SeatrialError:
        if Store.exists(suite_file):  # its runs can still be reviewed
            return []
        raise
    items = []
    for task in plan.tasks():
        case = task.case
        if (draft := case.var(DRAFT)) is None or (case.answers and not with_answered):
            continue
        said = (
            [{"role": "user", "content": case.input}] if isinstance(case.input, str) else case.input
        )
        visible = {
            "id": digest([*task.key, DRAFT]),
            "sampled": False,
            "conversation": "\n".join(f"{each['role']}: {each['content']}" for each in said),
            "reply": as_json(draft),
            "expected": case.answers,
            "criteria": [_OF_A_DRAFT],
            "choices": case.choices or [],
        }
        blank = Label(scenario=task.key[0], case=task.key[1], reply="", reviewer="", passed=False)
        items.append(Item(blank, without_secrets(msgspec.to_builtins(visible)), as_json(draft)))
    return items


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
    return Item(blank, without_secrets(msgspec.to_builtins(visible)))


def _with_context(trial: Trial) -> str:
    """Return the conversation with what was retrieved, which a judge is shown too."""
    if trial.reply is None or trial.reply.context is None:
        return trial.conversation()
    return f"{trial.conversation()}\n\nretrieved: {written_out(trial.reply.context)}"


def revalidate(stored: StoredRun) -> None:
    """Bring a run's figures on its judges up to date with the labels."""
    validate_judges(stored, Labels(stored.run.suite_file))
    stored.save()
