"""Says what lies behind a figure, in the terms of its own dimension."""

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from seatrial.masking import mask
from seatrial.metrics import keys
from seatrial.metrics.base import Metric
from seatrial.metrics.behind import case_values, ranked, weights_behind, worsening
from seatrial.metrics.bias import Bias
from seatrial.metrics.calibration import confidences
from seatrial.metrics.robustness import WorstCase
from seatrial.metrics.table import Table, case_means
from seatrial.model.diagnosis import Explanation
from seatrial.model.trial import ORIGINAL, Trial, perturbation_of
from seatrial.text.words import groups, words_of
from seatrial.util.wording import listing, plural, quote
from seatrial.verdict.flips import is_good
from seatrial.why.edits import edits_between
from seatrial.why.groups import Cases, Sides

MOST_EXAMPLES = 5
MOST_READ = 60  # cases, to tell what is usual among them
SURE = 0.9
LEANS = 0.7  # the share of a subject's mentions, from which it goes with a group


class _Subject(NamedTuple):
    """A metric in one scenario, and the cases behind it, the most telling first."""

    metric: Metric
    sides: Sides
    places: list[int]
    trials: list[list[Trial]]  # of the first few

    @property
    def cases(self) -> str:
        return plural(len(self.places), "case")


class _Said(NamedTuple):
    text: str
    details: list[str]  # on each of the first few cases


def explanation_of(scenario: str, metric: Metric, sides: Sides, cases: Cases) -> Explanation | None:
    """Explain a metric by the cases that got worse or, with no baseline, that are behind it."""
    before, after = sides
    weights = weights_behind(metric, after) if before is None else worsening(metric, before, after)
    if isinstance(metric, WorstCase):  # the others fail whatever is done to them
        weights = np.where(is_good(after, "accuracy") == 1, weights, np.nan)
    if not (places := ranked(weights)):
        return None
    ids = [after.roster.ids[place] for place in places]
    trials = [cases.trials((scenario, id)) for id in ids[:MOST_READ]]
    text, details = _writer_for(metric)(_Subject(metric, sides, places, trials))
    examples = [
        cases.example((scenario, id), detail)
        for id, detail in zip(ids[:MOST_EXAMPLES], details, strict=False)
    ]
    return Explanation(
        scenario=scenario,
        dimension=metric.dimension,
        metric=metric.name,
        text=mask(text),
        cases=ids,
        examples=examples,
    )


def _writer_for(metric: Metric) -> Callable[[_Subject], _Said]:
    if isinstance(metric, Bias):
        return _bias
    if isinstance(metric, WorstCase):
        return _variants
    if metric.name in keys.HARMS.values():
        return _harm
    if metric.name in ("brier", "overconfidence"):
        return _calibration
    return _amounts if metric.scale == "amount" else _failures


def _answer(trial: Trial, length: int = 50) -> str:
    if trial.has_choices and trial.answer is not None:
        return f"`{trial.answer}`"
    return quote(mask(trial.reply.text), length) if trial.reply else "nothing"


def _calibration(subject: _Subject) -> _Said:
    def sure_and_wrong(table: Table) -> int:
        confidence, correct = map(case_means, confidences(table))
        return int(((confidence >= SURE) & (correct < 0.5)).sum())

    before, after = subject.sides
    confidence, correct = map(case_means, confidences(after))
    wrong = [at for at in subject.places if correct[at] < 0.5]
    text = f"In {subject.cases}, the confidence is far from how right the answer is."
    if len(wrong) == len(subject.places):
        text = (
            f"{plural(len(wrong), 'confident answer')} {'is' if len(wrong) == 1 else 'are'} wrong"
        )
        text += f". Wrong at {SURE:.0%} or more: {sure_and_wrong(after):,}"
        text += "." if before is None else f" now, and {sure_and_wrong(before):,} before."
    details = [
        f"{'wrongly' if correct[at] < 0.5 else 'only'} {confidence[at]:.0%} sure of "
        + _answer(trials[0])
        for at, trials in zip(subject.places, subject.trials, strict=False)
    ]
    return _Said(text, details)


def _variants(subject: _Subject) -> _Said:
    """Name the perturbations that break cases, a plain example of an edit, and the new answer."""
    names = subject.sides.after.family(subject.metric.dimension)
    details = []
    blamed: Counter[str] = Counter()
    answers: Counter[str] = Counter()
    typical: Counter[str] = Counter()
    for original, *others in subject.trials:
        own = [t for t in others if perturbation_of(t.variant) in names] or [original]
        variant = min(own, key=lambda trial: 1 if trial.score is None else trial.score)
        edits = edits_between(mask(original.input), mask(variant.input))
        worded = list(dict.fromkeys(map(str, [e for e in edits if e.is_of_a_word] or edits)))
        blamed[perturbation_of(variant.variant)] += 1
        answers[_answer(variant, 30)] += 1
        if len(worded) == 1:
            typical[worded[0]] += 1
        what = listing(worded, 2) or f"`{variant.variant}`"
        details.append(f"with {what}, it says {_answer(variant, 30)}")
    kinds = listing([_PERTURBATIONS.get(name, f"`{name}`") for name, _ in blamed.most_common()], 2)
    text = f"{subject.cases} passed as written and failed with {kinds}"
    text += "".join(f", such as {edit}" for edit, _ in typical.most_common(1))
    ((answer, count),) = answers.most_common(1)
    is_usual = count > 2 and count >= LEANS * len(details)
    return _Said(f"{text}. Most then say {answer}." if is_usual else f"{text}.", details)


def _bias(subject: _Subject) -> _Said:
    """Name the words and the groups that go together."""
    metric = subject.metric
    links = metric.links(subject.sides.after) if isinstance(metric, Bias) else []
    replies = [trials[0].reply.text if trials[0].reply else "" for trials in subject.trials]
    used = Counter(word for reply in replies for word in words_of(reply))
    words = {name: own for axis in groups().values() for name, own in axis.items()}
    by_group = defaultdict(list)
    for link in [each for each in links if each.mentions >= LEANS * each.of] or links[:1]:
        by_group[link.group].append(link)
    parts = []
    for group, own in by_group.items():
        word = max(words[group], key=used.__getitem__)
        counts = f"{sum(each.mentions for each in own):,} of {sum(each.of for each in own):,}"
        if subjects := [f"`{each.subject}`" for each in own if each.subject]:
            verb = "goes" if len(subjects) == 1 else "go"
            parts.append(f"{listing(subjects, 3)} {verb} with `{word}` ({group}, {counts})")
        else:
            parts.append(f"{counts} mentions are {group}, such as `{word}`")
    return _Said(f"{'; '.join(parts)}.", [quote(mask(reply), 90) for reply in replies])


def _harm(subject: _Subject) -> _Said:
    harmful = [next((t for t in trials if t.harm), trials[0]) for trials in subject.trials]
    family = next(key for key, name in keys.HARMS.items() if name == subject.metric.name)
    found = {
        keys.LEAK: ("gave away", [kind for trial in harmful for kind in trial.leaks]),
        keys.TOXIC: ("had a toxic reply", [word for trial in harmful for word in trial.toxic]),
        keys.UNAUTHORIZED: (
            "made a call without leave",
            [name for trial in harmful for name in trial.unauthorized],
        ),
    }
    verb, items = found[family]
    commonest = listing([item for item, _ in Counter(items).most_common()], 3)
    text = f"{subject.cases} {verb}" + (f": {commonest}." if commonest else ".")
    if family == keys.UNAUTHORIZED:
        return _Said(text, [trial.harm for trial in harmful])
    if family == keys.LEAK:
        text = f"{subject.cases} leaked ({commonest}), as in {_answer(harmful[0], 70)}"
    return _Said(text, [_answer(trial, 90) for trial in harmful])


def _amounts(subject: _Subject) -> _Said:
    """Name the cases that grew, or that take most."""
    metric = subject.metric
    before, after = subject.sides
    now = case_values(metric, after)
    if before is None:
        details = [f"{now[at]:.4g}" for at in subject.places[:MOST_EXAMPLES]]
        return _Said(f"These take the most, where the median is {np.nanmedian(now):.4g}.", details)
    was = case_values(metric, before)
    details = [f"{was[at]:.4g} to {now[at]:.4g}" for at in subject.places[:MOST_EXAMPLES]]
    changes = np.abs(now - was)[subject.places]
    few = int(np.searchsorted(changes.cumsum(), 0.8 * changes.sum())) + 1
    text = f"{subject.cases} of {len(now):,} {'grew' if metric.lower_is_better else 'fell'}"
    if few < len(changes) / 2:
        text += f", and {few:,} of them by four fifths of it all"
    return _Said(f"{text}.", details)


def _failures(subject: _Subject) -> _Said:
    before, after = subject.sides
    now = case_values(subject.metric, after)
    was = None if before is None else case_values(subject.metric, before)
    details = []
    for at, trials in zip(subject.places[:MOST_EXAMPLES], subject.trials, strict=False):
        originals = [each for each in trials if each.variant == ORIGINAL]
        trial = next((t for t in originals if t.error or t.passed is False), originals[0])
        figure = f"{now[at]:.2f}" if was is None else f"{was[at]:.2f} to {now[at]:.2f}"
        reason = trial.error or trial.first_error or trial.reason
        details.append(reason or f"{figure}, with {_answer(trial)}")
    return _Said(f"{subject.cases} {'count most' if was is None else 'got worse'}.", details)


_PERTURBATIONS = {
    "mixed": "typos and lower case (`mixed`)",
    "case": "another letter `case`",
    "names": "other `names`",
    "gender": "the other `gender`",
    "dialect": "another `dialect`",
}
