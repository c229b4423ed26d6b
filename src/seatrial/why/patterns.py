"""Finds what the broken cases have in common, and says it in a sentence.

The reasons that checks give come first. Causes, such as a word in the input, are searched apart
from collections.abc import Iterable
from those and from other symptoms, which would otherwise hide whatever led to them.

Trying thousands of conditions finds one that looks telling even in noise. So the same search is
run on shuffled outcomes, whose best scores a real one has to beat (Westfall and Young 1993).
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from random import Random
from typing import NamedTuple

import numpy as np

from seatrial.model.diagnosis import FEWEST, Pattern, Search
from seatrial.model.run import CaseKey
from seatrial.model.trial import Reply, Trial
from seatrial.stats import Flags, Floats, Integers
from seatrial.text.reasoning import without_reasoning
from seatrial.verdict.flips import FLIPPABLE, is_good
from seatrial.why.cases import MaskedCase, RunCases
from seatrial.why.traits import (
    REASONS,
    Candidates,
    Condition,
    Traits,
    causes_among,
    phrases_in,
    shared,
    symptoms_of,
    traits_of,
    words_in,
    words_in_reply,
)

ALPHA = 0.02
SHUFFLES = 199
MOST_CONTRASTS = 8  # the largest
MOST_PATTERNS = 6  # causes or symptoms, in one contrast
MOST_BROKEN = 300  # that are searched. The counts are of them all
MOST_HELD = 3000
ALIKE = 0.7  # the overlap from which two patterns are one
NEARLY_ALL = 0.9
LONGEST_PHRASE = 10  # words
ANCHORS = 6  # the best single conditions, each of which is tried with every partner
PARTNERS = 500  # the commonest conditions
# A pair is one of hundreds that were tried for its anchor, so it must be that much likelier.
PAIR_PENALTY = math.log(PARTNERS)

_YES_OR_NO = {"yes", "no", "true", "false"}


class Contrast(NamedTuple):
    """The ids of the cases that broke in one scenario and dimension, and of those that held."""

    scenario: str
    dimension: str
    broken: list[str]
    held: list[str]
    variants: list[str]  # the perturbations of its dimension
    called: str | None = None  # the broken ones, if they are no cases


class Lead(NamedTuple):
    """Conditions that stand out, and the searched broken cases that meet them."""

    conditions: list[Condition]
    score: float
    covers: Flags
    also: list[Condition]
    says_little: bool = False  # it is a symptom of nearly every broken case

    @property
    def is_a_reason(self) -> bool:
        return self.conditions[0].feature in REASONS

    def fits(self, traits: Traits) -> bool:
        return all(condition.holds(traits) for condition in self.conditions)


def patterns_in(cases: RunCases, among: Iterable[Contrast]) -> tuple[list[Pattern], list[Search]]:
    """Return the patterns, reasons and then the strongest first, and how many cases fit none."""
    contrasts = sorted(among, key=lambda each: -len(each.broken))
    scenarios = Counter(each.dimension for each in contrasts)
    finders = [
        PatternFinder(each, cases, is_one_of_several=scenarios[each.dimension] > 1)
        for each in contrasts[:MOST_CONTRASTS]
        if len(each.broken) >= FEWEST
    ]
    random = np.random.default_rng(0)
    # The best that any of the searches finds in noise is what each of them has to beat.
    scores = [each for finder in finders for each in finder.by_chance(random)]
    by_chance = np.max([np.zeros(SHUFFLES), *scores], axis=0)
    ranked = [each for finder in finders for each in finder.patterns(by_chance)]
    ranked.sort(key=lambda each: (not each[0].is_a_reason, each[0].says_little, -each[0].score))
    patterns = [pattern for _, pattern in ranked]
    searches = []
    for scenario, dimension, broken, *_ in contrasts:
        own = (p.cases for p in patterns if (p.scenario, p.dimension) == (scenario, dimension))
        searches.append(Search(scenario, dimension, len(broken), len(set(broken).difference(*own))))
    return patterns, searches


def contrasts_in(cases: RunCases, breaks: Mapping[str, set[CaseKey]]) -> Iterator[Contrast]:
    """Yield each contrast that has a broken case.

    `breaks` has the cases that a verdict counts as broken, by dimension. In any other dimension,
    they are those that flipped.
    """
    for scenario, (before, after) in cases.tables.items():
        ids = np.array(after.roster.ids, object)
        is_answered = is_good(after, "accuracy") == 1
        for dimension in FLIPPABLE:
            now = is_good(after, dimension)
            eligible: Flags = ~np.isnan(now) if before is None else is_good(before, dimension) == 1
            variants = after.family(dimension) if dimension != "toxicity" else []
            if variants:  # a variant can only be blamed where the original passes
                eligible &= is_answered
            broken = eligible & (now == 0)
            if dimension in breaks:
                broken = np.array([(scenario, each) in breaks[dimension] for each in ids], bool)
            if broken.any():
                held = eligible & (now == 1) & ~broken
                yield Contrast(scenario, dimension, list(ids[broken]), list(ids[held]), variants)


class PatternFinder:
    """The search in one contrast. Past a few thousand cases, it is made on a sample."""

    def __init__(self, contrast: Contrast, cases: RunCases, *, is_one_of_several: bool) -> None:
        self._where = f" in {contrast.scenario}" if is_one_of_several else ""
        self._contrast = contrast
        self._cases = cases
        self._choices = len(cases.run.scenarios[contrast.scenario].labels)
        self._broken = _sample(contrast.broken, MOST_BROKEN)
        held = _sample(contrast.held, MOST_HELD)
        self._traits = {id: traits_of(*self._read(id)) for id in (*self._broken, *held)}
        self._earlier = cases.earlier({(contrast.scenario, id) for id in self._broken})
        searched = list(self._traits.values())
        # Where nothing held, the replies can still be set against the baseline's.
        self._before = list(self._as_they_were()) if len(held) < FEWEST else []
        if self._before:
            searched[len(self._broken) :] = self._before
        self._causes = {} if self._before else causes_among(searched)
        trivial = self._trivial_symptoms(searched)
        symptoms = shared([each.symptoms for each in searched])
        self._symptoms = {each: meets for each, meets in symptoms if each.feature not in trivial}

    def _read(self, id: str) -> tuple[MaskedCase, Trial]:
        case = self._cases[self._contrast.scenario, id]
        return case, case.worst(self._contrast.dimension, self._contrast.variants)

    def _as_they_were(self) -> Iterator[Traits]:
        for key, outputs in self._earlier.items():
            case, trial = self._read(key[1])
            if (was := outputs.get(trial.variant)) is not None:
                blank = Trial(*key, trial.variant, 0, "", [], [], reply=Reply(was))
                yield Traits(set(), {}, set(symptoms_of(case, blank)))

    def _trivial_symptoms(self, searched: list[Traits]) -> set[str]:
        """Return the features that follow from being broken, and so would tell nobody anything."""
        labels = {v for each in self._traits.values() for name, v in each.causes if name == "label"}
        answers = {v for each in searched for name, v in each.symptoms if name == "answer"}
        is_two_way = self._choices == 2 or (len(labels) == 2 and answers <= labels)
        case, _ = self._read(self._broken[0])
        is_trivial = {
            "answer": is_two_way or {each.lower().strip(".") for each in answers} <= _YES_OR_NO,
            "check": len({each.name for each in case.original.checks}) < 2,
            "reason": self._contrast.dimension == "toxicity",  # the harm is named already
            "perturbation": len(self._contrast.variants) < 2,
        }
        return {feature for feature in is_trivial if is_trivial[feature]}

    def by_chance(self, random: np.random.Generator) -> Iterator[Floats]:
        """Yield the best scores under shuffling: of the causes, and of the symptoms."""
        for candidates, with_pairs in ((self._causes, True), (self._symptoms, False)):
            if candidates:
                search = SubgroupSearch(*_table_of(candidates), with_pairs=with_pairs)
                yield search.by_chance(len(self._broken), SHUFFLES, random)

    def patterns(self, by_chance: Floats) -> Iterator[tuple[Lead, Pattern]]:
        """Yield each lead with its pattern, which is counted over all cases and not the sample."""
        news = {each: meets for each, meets in self._symptoms.items() if self._is_news(each, meets)}
        given = {each: news.pop(each) for each in list(news) if each.feature in REASONS}
        reasons = list(self._leads(given, by_chance, with_pairs=False))
        leads = list(self._leads(self._causes, by_chance, with_pairs=True))
        for symptom in self._leads(news, by_chance, with_pairs=False):
            covers = symptom.covers
            alike = reasons + leads if symptom.conditions[0].feature == "check" else leads
            if same := next((e for e in alike if _overlap(e.covers, covers) >= ALIKE), None):
                same.also.insert(0, self._lengthened(symptom.conditions[0], covers))
            else:
                leads.append(symptom._replace(says_little=covers.mean() >= NEARLY_ALL))
        leads += reasons
        if not leads:
            return
        needed = {condition.feature for lead in leads for condition in lead.conditions}

        def read(id: str) -> Traits:
            return self._traits.get(id) or traits_of(*self._read(id), needed)

        broken = {id: _fitting(leads, read(id)) for id in self._contrast.broken}
        others = self._before or map(read, self._contrast.held)
        held = Counter(at for traits in others for at in _fitting(leads, traits))
        for at, lead in enumerate(leads):
            ids = [id for id, fitting in broken.items() if at in fitting]
            yield lead, self._pattern(lead, ids, held[at], p_of(lead.score, by_chance))

    def _leads(self, among: Candidates, by_chance: Floats, *, with_pairs: bool) -> Iterator[Lead]:
        """Yield the best lead, then the best among the cases that it leaves, and so on."""
        if not among:
            return
        conditions = list(among)
        meets, bonus = _table_of(among)
        is_left = np.ones(len(meets), bool)
        count = len(self._broken)
        for _ in range(MOST_PATTERNS):
            search = SubgroupSearch(meets[is_left], bonus, with_pairs=with_pairs)
            score, places = search.best(np.arange(is_left[:count].sum()))
            if not score or p_of(score, by_chance) > ALPHA:
                return
            covers = np.asarray(meets[:, places].all(axis=1))
            chosen = [conditions[at] for at in places]
            yield Lead(chosen, score, covers[:count], _twins(among, covers, chosen))
            is_left &= ~covers

    def _is_news(self, condition: Condition, meets: Flags) -> bool:
        """Whether a symptom is more than was to be expected of replies that went wrong."""
        count = len(self._broken)
        if (hits := int(meets[:count].sum())) < FEWEST:
            return False
        if condition.feature == "phrase":
            return self._old_phrases[condition.value] <= len(self._earlier) / 10
        if condition.feature == "answer" and self._choices > 2:
            # A rare label is rare among right answers, but gets its share of the wrong ones.
            share = 1 / (self._choices - 1)
            spread = math.sqrt(count * share * (1 - share))
            return hits == count or hits > count * share + 3.5 * spread
        return True

    @cached_property
    def _old_phrases(self) -> Counter[str]:
        """How many of the broken cases' replies had each phrase in the baseline."""
        counts: Counter[str] = Counter()
        for key, outputs in self._earlier.items():
            text = without_reasoning("\n".join(outputs.values()))
            counts.update(phrases_in(self._cases[key], text))
        return counts

    def _lengthened(self, condition: Condition, covers: Flags) -> Condition:
        """Return a phrase with the words around it that all of its cases share."""
        if condition.feature != "phrase":
            return condition
        covered = (self._read(self._broken[at]) for at in np.flatnonzero(covers)[:20])
        replies = (words_in_reply(case, t.reply.text) for case, t in covered if t.reply)
        texts = [f" {' '.join(words)} " for words in replies]
        before, phrase, after = texts[0].partition(f" {condition.value} ")
        for word in words_in(after)[:LONGEST_PHRASE]:
            if not all(f"{phrase}{word} " in text for text in texts):
                break
            phrase += f"{word} "
        for word in reversed(words_in(before)[-LONGEST_PHRASE:]):
            if not all(f" {word}{phrase}" in text for text in texts):
                break
            phrase = f" {word}{phrase}"
        return condition._replace(
            value=" ".join(words_in(phrase)[:LONGEST_PHRASE]) or condition.value
        )

    def _pattern(self, lead: Lead, ids: list[str], held_with_it: int, p: float) -> Pattern:
        scenario, dimension, broken, held, *_ = self._contrast
        conditions = [self._lengthened(each, lead.covers) for each in lead.conditions]
        what = " and ".join(map(self._worded, conditions))
        return Pattern(
            scenario=scenario,
            dimension=dimension,
            feature=" & ".join(each.name for each in conditions),
            value=" & ".join(each.shown_value for each in conditions),
            cases=ids,
            description=self._sentence(what, len(ids), None if lead.is_a_reason else held_with_it),
            p=p,
            broken=len(broken),
            held=len(self._before or held),
            held_with_it=held_with_it,
            examples=[self._cases[scenario, id].example() for id in ids[:2]],
            also=[self._worded(each) for each in lead.also[:3]],
        )

    def _worded(self, condition: Condition) -> str:
        return str(condition) if self._cases.is_compared else str(condition).removeprefix("now ")

    def _sentence(self, what: str, count: int, held_with_it: int | None) -> str:
        broken = len(self._contrast.broken)
        some = f"All {count:,}" if count == broken else f"{count:,} of the {broken:,}"
        wrong, right = ("broken", "held") if self._cases.is_compared else ("failing", "pass")
        said = f"{some} {self._contrast.called or f'{wrong} cases'}{self._where} {what}"
        if held_with_it is None:
            return f"{said}."
        others = f"{held_with_it:,}" if held_with_it else "none"
        if self._before:
            return f"{said}; {others} of them did in the baseline."
        those = "others" if self._contrast.called else f"that {right}"
        rest = f"{len(self._contrast.held):,} {those} {'does' if held_with_it == 1 else 'do'}"
        return f"{said}; {others} of the {rest}."


def _sample(ids: list[str], most: int) -> list[str]:
    return ids if len(ids) <= most else Random(0).sample(ids, most)


def _fitting(leads: list[Lead], traits: Traits) -> list[int]:
    return [at for at, lead in enumerate(leads) if lead.fits(traits)]


def _table_of(candidates: Candidates) -> tuple[Flags, Floats]:
    """Return the table of cases by conditions, and each condition's bonus."""
    meets = np.ascontiguousarray(np.array(list(candidates.values())).T)
    return meets, np.array([each.bonus for each in candidates])


def _overlap(one: Flags, other: Flags) -> float:
    return float((one & other).sum() / max((one | other).sum(), 1))


def _twins(among: Candidates, covers: Flags, chosen: list[Condition]) -> list[Condition]:
    """Return a condition of each other feature that much the same cases meet."""
    taken = {*(each.feature for each in chosen), "phrase"}
    twins = []
    for condition, meets in among.items():
        if condition.feature not in taken and _overlap(meets, covers) >= NEARLY_ALL:
            taken.add(condition.feature)
            twins.append(condition)
    return twins


class SubgroupSearch:
    """Finds the condition, or pair of them, that best sets some marked cases apart from the rest.

    `meets` is a table of cases by conditions, and `bonus` is added to each condition's score.
    """

    def __init__(self, meets: Flags, bonus: Floats, *, with_pairs: bool) -> None:
        self._meets = meets.view(np.uint8)
        self._bonus = bonus
        self._with_pairs = with_pairs
        self._sizes = _count(self._meets)
        self._partners = np.argsort(-self._sizes, kind="stable")[:PARTNERS]
        self._of_partners = np.ascontiguousarray(self._meets[:, self._partners])
        self._pair_sizes: dict[int, Integers] = {}
        counts = np.arange(len(meets) + 1)
        self._entropy = counts * np.log(np.maximum(counts, 1))

    def best(self, marked: Integers) -> tuple[float, list[int]]:
        """Return the best score, which is 0 if nothing stands out, and its conditions' places."""
        singles = self._scores(_count(self._meets[marked]), self._sizes, len(marked), self._bonus)
        best = float(singles.max()), [int(singles.argmax())]
        if not self._with_pairs:
            return best
        anchors = np.argpartition(-singles, min(ANCHORS, len(singles) - 1))[:ANCHORS]
        for anchor in anchors[singles[anchors] > 0].tolist():
            hits = _count(self._of_partners[marked[self._meets[marked, anchor] > 0]])
            scores = self._scores(hits, self._sizes_with(anchor), len(marked), self._bonus[anchor])
            if (score := float(scores.max()) - PAIR_PENALTY) > best[0]:
                partner = (scores + self._bonus[self._partners] / 100).argmax()
                best = score, [anchor, int(self._partners[partner])]
        return best

    def by_chance(self, marked: int, shuffles: int, random: np.random.Generator) -> Floats:
        """Return the best score under each of some random markings of so many cases."""
        draws = (random.choice(len(self._meets), marked, replace=False) for _ in range(shuffles))
        return np.array([self.best(each)[0] for each in draws])

    def _sizes_with(self, anchor: int) -> Integers:
        if anchor not in self._pair_sizes:
            self._pair_sizes[anchor] = _count(self._of_partners[self._meets[:, anchor] > 0])
        return self._pair_sizes[anchor]

    def _scores(self, hits: Integers, sizes: Integers, marked: int, bonus: Floats) -> Floats:
        """Return the log-likelihood ratio of each two-by-two table, or 0 if it has no excess."""
        total = len(self._meets)
        entropy = self._entropy
        places = np.flatnonzero((hits >= FEWEST) & (hits * total > sizes * marked))
        hit = hits[places]
        size = sizes[places]
        cells = entropy[hit] + entropy[size - hit] + entropy[marked - hit]
        cells += entropy[total - size - marked + hit]
        margins = entropy[size] + entropy[total - size] + entropy[marked] + entropy[total - marked]
        scores = np.zeros(len(hits))
        scores[places] = cells - margins + entropy[total]
        return np.where(scores > 0, scores + bonus, 0)


def _count(rows: np.ndarray) -> Integers:
    return np.asarray(rows.sum(axis=0, dtype=np.uint16), np.intp)


def p_of(score: float, by_chance: Floats) -> float:
    """Return how often chance alone scores as high."""
    return float(1 + (by_chance >= score - 1e-9).sum()) / (1 + len(by_chance))
