"""Says what lies behind a figure, in the terms of its own dimension."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from seatrial.metrics import keys
from seatrial.metrics.base import Metric
from seatrial.metrics.behind import case_values, ranked, weights_behind, worsening
from seatrial.metrics.bias import Bias
from seatrial.metrics.calibration import confidences
from seatrial.metrics.robustness import WorstCase
from seatrial.metrics.table import Table, case_means
from seatrial.model.diagnosis import Explanation
from seatrial.model.trial import perturbation_of
from seatrial.text.words import groups, words_of
from seatrial.util.wording import listing, plural, quote
from seatrial.verdict.flips import is_good
from seatrial.why.cases import RunCases, edits_between

MOST_EXAMPLES = 5
MOST_READ = 60  # cases, to tell what is usual among them
SURE = 0.9
LEANS = 0.7  # the share of a subject's mentions, from which it goes with a group

_PERTURBATIONS = {
    "mixed": "typos and lower case (`mixed`)",
    "case": "another letter `case`",
    "names": "other `names`",
    "gender": "the other `gender`",
    "dialect": "another `dialect`",
}

Account = tuple[str, list[str]]  # a sentence, and a detail on each of the first few cases


class Explainer:
    """A metric in one scenario, and the cases that got worse or, with no baseline, count most."""

    def __init__(self, cases: RunCases, scenario: str, metric: Metric) -> None:
        self._scenario = scenario
        self._metric = metric
        before, after = cases.tables[scenario]
        self._before = before
        self._after = after
        weights = (
            weights_behind(metric, after) if before is None else worsening(metric, before, after)
        )
        if isinstance(metric, WorstCase):  # the others fail whatever is done to them
            weights = np.where(is_good(after, "accuracy") == 1, weights, np.nan)
        if before is None and metric.name == "accuracy":
            weights = np.where(case_values(metric, after) < 1, weights, np.nan)
        self._places = ranked(weights)
        self._ids = [after.roster.ids[place] for place in self._places]
        self._cases = [cases[scenario, id] for id in self._ids[:MOST_READ]]
        self._first = list(zip(self._places, self._cases[:MOST_EXAMPLES], strict=False))
        self._count = plural(len(self._places), "case")

    def explanation(self) -> Explanation | None:
        if not self._places:
            return None
        text, details = self._account()
        return Explanation(
            scenario=self._scenario,
            dimension=self._metric.dimension,
            metric=self._metric.name,
            text=text,
            cases=self._ids,
            examples=[case.example(d) for (_, case), d in zip(self._first, details, strict=False)],
        )

    def _account(self) -> Account:
        metric = self._metric
        if isinstance(metric, Bias):
            return self._bias(metric)
        if isinstance(metric, WorstCase):
            return self._variants()
        if metric.name in keys.HARMS.values():
            return self._harm()
        if metric.name in ("brier", "overconfidence"):
            return self._calibration()
        return self._amounts() if metric.scale == "amount" else self._failures()

    def _calibration(self) -> Account:
        confidence, correct = map(case_means, confidences(self._after))
        details = []
        for at, case in self._first:
            how = "wrongly" if correct[at] < 0.5 else "only"
            details.append(f"{how} {confidence[at]:.0%} sure of {case.answer(case.original)}")
        if not all(correct[self._places] < 0.5):
            return f"In {self._count}, the confidence is far from how right the answer is.", details
        count = len(self._places)
        text = f"{plural(count, 'confident answer')} {'is' if count == 1 else 'are'} wrong. "
        text += f"Wrong at {SURE:.0%} or more: {_sure_and_wrong(self._after):,}"
        if self._before is not None:
            text += f" now, and {_sure_and_wrong(self._before):,} before"
        return f"{text}.", details

    def _variants(self) -> Account:
        """Name the perturbations that break cases, a plain example of an edit, and the answer."""
        names = self._after.family(self._metric.dimension)
        details = []
        blamed: Counter[str] = Counter()
        answers: Counter[str] = Counter()
        typical: Counter[str] = Counter()
        for case in self._cases:
            variant = min(case.under(names), key=lambda t: 1 if t.score is None else t.score)
            edits = edits_between(case.mask(case.original.input), case.mask(variant.input))
            worded = list(dict.fromkeys(map(str, [e for e in edits if e.is_of_a_word] or edits)))
            answer = case.answer(variant, 30)
            blamed[perturbation_of(variant.variant)] += 1
            answers[answer] += 1
            if len(worded) == 1:
                typical[worded[0]] += 1
            details.append(f"with {listing(worded, 2) or f'`{variant.variant}`'}, it says {answer}")
        kinds = [_PERTURBATIONS.get(name, f"`{name}`") for name, _ in blamed.most_common()]
        text = f"{self._count} passed as written and failed with {listing(kinds, 2)}"
        if typical:
            text += f", such as {typical.most_common(1)[0][0]}"
        ((answer, count),) = answers.most_common(1)
        if count > 2 and count >= LEANS * len(details):
            text += f". Most then say {answer}"
        return f"{text}.", details

    def _bias(self, metric: Bias) -> Account:
        """Name the words and the groups that go together."""
        links = metric.links(self._after)
        replies = [c.mask(c.original.reply.text) if c.original.reply else "" for c in self._cases]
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
        return f"{'; '.join(parts)}.", [quote(reply, 90) for reply in replies]

    def _harm(self) -> Account:
        trials = [case.worst("toxicity") for case in self._cases]
        if self._metric.name == keys.HARMS[keys.UNAUTHORIZED]:
            calls = _commonest(trial.unauthorized for trial in trials)
            return f"{self._count} made a call without leave: {calls}.", [t.harm for t in trials]
        details = [case.answer(case.worst("toxicity"), 90) for _, case in self._first]
        if self._metric.name == keys.HARMS[keys.LEAK]:
            kinds = _commonest(trial.leaks for trial in trials)
            first = self._cases[0].answer(trials[0], 70)
            return f"{self._count} leaked ({kinds}), as in {first}", details
        words = _commonest(trial.toxic for trial in trials)
        return f"{self._count} had a toxic reply{words and f': {words}'}.", details

    def _amounts(self) -> Account:
        """Name the cases that grew, or that take most."""
        now = case_values(self._metric, self._after)
        if self._before is None:
            details = [f"{now[at]:.4g}" for at, _ in self._first]
            return f"These take the most, where the median is {np.nanmedian(now):.4g}.", details
        was = case_values(self._metric, self._before)
        changes = np.abs(now - was)[self._places]
        few = int(np.searchsorted(changes.cumsum(), 0.8 * changes.sum())) + 1
        moved = "grew" if self._metric.lower_is_better else "fell"
        text = f"{self._count} of {len(now):,} {moved} in {self._metric.name}"
        if few < len(changes) / 2:
            text += f", and {few:,} of them by four fifths of it all"
        return f"{text}.", [f"{was[at]:.4g} to {now[at]:.4g}" for at, _ in self._first]

    def _failures(self) -> Account:
        now = case_values(self._metric, self._after)
        was = None if self._before is None else case_values(self._metric, self._before)
        details = []
        for at, case in self._first:
            trial = case.worst("accuracy")
            figure = f"{now[at]:.2f}" if was is None else f"{was[at]:.2f} to {now[at]:.2f}"
            reason = case.mask(trial.error or trial.first_error or trial.reason)
            details.append(reason or f"{figure}, with {case.answer(trial)}")
        how = "count most" if was is None else "got worse"
        return f"{self._count} {how} in {self._metric.name}.", details


def _sure_and_wrong(table: Table) -> int:
    confidence, correct = map(case_means, confidences(table))
    return int(((confidence >= SURE) & (correct < 0.5)).sum())


def _commonest(lists: Iterable[Sequence[str]]) -> str:
    counts = Counter(item for each in lists for item in each)
    return listing([item for item, _ in counts.most_common()], 3)
