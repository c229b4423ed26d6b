"""Chooses what is most worth a person's time, and keeps what they say of it."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, zip_longest
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from seatrial.api.comparing import compare_stored
from seatrial.api.stored import open_run, suite_file_of
from seatrial.cli.advice import command
from seatrial.errors import InputError, MeasurementError, SeatrialError
from seatrial.masking import without_secrets
from seatrial.metrics.figures import label as metric_label
from seatrial.model.labels import Item, Label, LabelKey, criteria_key
from seatrial.model.run import CaseKey, Run, baseline_path
from seatrial.model.suite import DRAFT, Case
from seatrial.model.tools import as_json, written_out
from seatrial.model.trial import ORIGINAL, Reply, Trial
from seatrial.plan.plan import Plan
from seatrial.plan.tasks import Task
from seatrial.report import words
from seatrial.report.document import Document
from seatrial.report.runs import add_rows, measured
from seatrial.store import Labels, Store, StoredRun
from seatrial.suite import read_suite
from seatrial.suite.layout import Layout
from seatrial.suite.load import last_file_entry
from seatrial.upkeep.editing import CaseFile, restoring
from seatrial.util.digest import digest
from seatrial.util.files import absolute, shown
from seatrial.util.wording import listing, plural, quote
from seatrial.util.writing import editing

LOW_CONFIDENCE = 0.6
MOST_DOUBTFUL = 500
_OF_A_DRAFT = "This logged reply is the right answer. If it is not, give that as `expected`."


class Answer(NamedTuple):
    """What a reviewer said of an item: a label, and any right answer that they typed."""

    item: Item
    label: Label
    typed: str


class Sitting:
    """One sitting: the suite's drafts, then a run's replies, and what becomes of the answers."""

    def __init__(
        self, run: str | None, suite: Path | None, sample: int, *, everything: bool, on_a_page: bool
    ) -> None:
        self.run: Run | None = None
        self.suite_file = suite_file_of(suite)
        tasks = _tasks_of(self.suite_file, is_needed=not run)
        # On a page a person sees the answers that were given before, and so may replace them.
        self.earlier = {
            e.key: e.case.answers[0] for e in tasks if on_a_page and len(e.case.answers) == 1
        }
        drafts = [
            _draft(each, [] if each.key in self.earlier else each.case.answers)
            for each in tasks
            if not run and _has_a_draft(each)
            if everything or each.key in self.earlier or not each.case.answers
        ]
        self.labels = Labels(self.suite_file)
        self.items = drafts
        try:
            with open_run(run, suite) as stored:
                self.run, self.suite_file = stored.run, stored.run.suite_file
                self.labels = Labels(self.suite_file)
                replies = _queue(stored, self.labels, sample, everything=everything)
        except MeasurementError:
            if not drafts:
                raise
        else:
            waiting = set() if everything else {e.blank.key[:2] for e in drafts} - {*self.earlier}
            self.items = drafts + [each for each in replies if each.blank.key[:2] not in waiting]
            if not self.items:
                raise MeasurementError(f"run {stored.run.id} has no reply to review.")
        self._labelled = 0
        self.answered: dict[CaseKey, str] = {}
        self._files: dict[Path, None] = {}

    def save(self, given: list[Answer]) -> None:
        """Keep each label, and each right answer, be it typed or a draft that passed."""
        answers = {}
        for item, label, typed in given:
            confirmed = item.draft if label.passed else None
            if item.takes_an_answer and (answer := (typed or confirmed or "").strip()):
                answers[label.key[:2]] = answer
            elif item.draft is not None and label.key[:2] in self.answered:
                raise InputError("this case has its answer already. Type the right one.")
        if answers:
            self._write_answers(answers)
        if labels := [_with_a_better_reply(*each) for each in given if each.item.draft is None]:
            self.labels.add(*labels)
            self._labelled += len(labels)

    def summary(self) -> Iterator[str]:
        """Say what was saved, and what to do next."""
        suite = self.suite_file
        if self._labelled or not self.answered:
            labels = plural(self._labelled, "label")
            yield f"Saved {labels} in {shown(self.labels.path)}. Commit the file."
        if self.answered:
            files = listing(list(map(shown, self._files)))
            yield f"Wrote `expected` for {plural(len(self.answered), 'case')} in {files}."
        drafts = (each for each in self.items if each.draft is not None and each.takes_an_answer)
        if left := sum(each.blank.key[:2] not in self.earlier | self.answered for each in drafts):
            yield f"Still without an answer: {plural(left, 'draft')}."
        if self.answered or self.run is None:
            step = command("run", suite=suite, option=False)
            if baseline_path(suite).exists():
                step += ", after raising `version` if the baseline has these cases"
            yield f"Next: {step}."
        elif self.run.unlabelled:
            yield f"Next: {command('run', '--rescore', self.run.id, suite=suite, option=False)}"
        else:
            yield f"Next: {command('judges', self.run.id, suite=suite)}"

    def _write_answers(self, answers: dict[CaseKey, str]) -> None:
        """Make answers their cases' `expected`. Unless the suite then has them, nothing changes."""
        with editing(self.suite_file.parent):
            plan = Plan(read_suite(self.suite_file))
            cases = {task.key: task.case for task in plan.tasks()}
            places = dict.fromkeys(self._place_of(key, cases, answers[key]) for key in answers)
            with restoring(path for _, path in places):
                for scenario, path in places:
                    _answer_in(path, plan, scenario, answers)
                    plan = Plan(read_suite(self.suite_file))
                _require_answers(cases, plan, answers)
        self.answered |= answers
        self._files |= {path: None for _, path in places}

    def _place_of(self, key: CaseKey, cases: dict[CaseKey, Case], answer: str) -> tuple[str, Path]:
        """Return a case's scenario and file, unless someone else has given it another answer."""
        if key not in cases or not (where := cases[key].where):
            raise InputError(f"the suite no longer has the case {'/'.join(key)}.")
        seen = self.answered.get(key, self.earlier.get(key))
        if (given := cases[key].answers) not in ([], [answer], [seen]):
            raise InputError(already_answered(given), where)
        return key[0], absolute(Path(where.file))


def _with_a_better_reply(item: Item, label: Label, typed: str) -> Label:
    """Return a label with what was typed as its note, if that cannot be the case's answer."""
    if item.takes_an_answer or not typed:
        return label
    return replace(label, note=f"{label.note} A better reply: {typed}".strip())


def already_answered(answers: list[str]) -> str:
    """Tell a reviewer that their answer did not replace a case's own."""
    given = listing(list(map(quote, answers)))
    return f"this case has its `expected` already: {given}. To change that, edit its file."


def _answer_in(path: Path, plan: Plan, scenario: str, answers: dict[CaseKey, str]) -> None:
    """Write the answers of those cases of a scenario that are in one file."""
    entry = last_file_entry(plan.suite, scenario)
    is_last = entry is not None and path.match(Path(entry.file).name)
    file = CaseFile(path, Layout(plan.suite.scenarios[scenario]), entry if is_last else None)
    lines = [
        (where.line, answers.get(task.key))
        for task in plan.scenarios[scenario].tasks
        if (where := task.case.where) and absolute(Path(where.file)) == path
    ]
    file.set_expected(lines)
    file.save()


def _require_answers(old: dict[CaseKey, Case], plan: Plan, answers: dict[CaseKey, str]) -> None:
    """Refuse an edit that has missed its case, or has touched another."""
    for (key, was), task in zip(old.items(), plan.tasks(), strict=False):
        is_right = task.case.answers if key in answers else task.case.expected == was.expected
        if not is_right or task.case.input != was.input:
            problem = "an answer cannot be written here, as the file is laid out. Type it there."
            raise InputError(problem, was.where)


def _tasks_of(suite_file: Path, *, is_needed: bool) -> list[Task]:
    try:
        return list(Plan(read_suite(suite_file)).tasks())
    except SeatrialError:
        if is_needed and not Store.exists(suite_file):
            raise
        return []  # its runs can still be reviewed


def _has_a_draft(task: Task) -> bool:
    """Whether a case has a logged reply to confirm. One that is judged needs no answer."""
    is_judged = any(e.check.judges or e.check.needs_a_person for e in task.checklist.checks)
    return task.case.var(DRAFT) is not None and not is_judged


def _draft(task: Task, expected: list[str]) -> Item:
    case = task.case
    said = [{"role": "user", "content": case.input}] if isinstance(case.input, str) else case.input
    draft = as_json(case.var(DRAFT))
    visible = {
        "id": digest([*task.key, DRAFT]),
        "sampled": False,
        "conversation": "\n".join(f"{each['role']}: {each['content']}" for each in said),
        "reply": draft,
        "expected": expected,
        "criteria": [_OF_A_DRAFT],
        "choices": case.choices or [],
    }
    blank = Label(scenario=task.key[0], case=task.key[1], reply="", reviewer="", passed=False)
    return Item(blank, without_secrets(msgspec.to_builtins(visible)), draft)


def _queue(stored: StoredRun, labels: Labels, sample_size: int, *, everything: bool) -> list[Item]:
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
    items = {}
    for trial in stored.trials():
        key = trial.label_key
        if trial.variant == ORIGINAL and trial.reply and (everything or key in order):
            items[key] = _item(trial, key in sample, scoring.get(key[:2], ""))
    return list(items.values()) if everything else [items[key] for key in order]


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
    is_for_people = trial.is_unlabelled or any(each.name == "human" for each in trial.checks)
    safe = without_secrets(msgspec.to_builtins(visible))
    return Item(blank, safe, is_judged=bool(trial.criteria) or is_for_people)


def _with_context(trial: Trial) -> str:
    """Return the conversation with all else that a judge may be shown."""
    reply = trial.reply or Reply("")
    parts = {
        "retrieved": reply.context is not None and written_out(reply.context),
        "context": trial.context,
        "sources": ", ".join(reply.sources or ()),
    }
    beside = (f"{name}: {text}" for name, text in parts.items() if text)
    return "\n\n".join([trial.conversation(), *beside])


def judges_document(run: Run) -> Document:
    """Return how far a run's judges agree with people, and the pass rates corrected for that."""
    document = Document()
    document.line((words.caption(run), "bold"))
    if not any(each.judges for each in run.scenarios.values()):
        document.line("No check in this run has a judge.")
    rows = []
    for each in run.metrics:
        if each.metric == "corrected_pass_rate" or "judge" in (each.slice or ()):
            row = measured(each, metric_label(each.metric, None, each.slice))
            rows.append(row._replace(dimension=str(each.scenario)[:11]))
    if rows:
        add_rows(document, sorted(rows, key=lambda row: row.dimension))
    document.gap()
    for caution in words.about_judges(run):
        document.line((caution, "yellow"))
    return document
