"""Finds what the broken cases have in common, and says it in a sentence.

Causes, such as a word in the input, are searched apart from symptoms, such as an empty reply. A
symptom that every broken case shows would otherwise hide whatever led to it.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from random import Random
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from seatrial.model.diagnosis import Pattern, Search
from seatrial.model.trial import Reply, Trial
from seatrial.stats import Flags, Floats
from seatrial.stats.subgroups import FEWEST, SubgroupSearch, p_of
from seatrial.text.reasoning import without_reasoning
from seatrial.why.conditions import Candidates, Condition, causes_among, symptoms_among
from seatrial.why.groups import Cases, Group
from seatrial.why.traits import Traits, phrases_in, symptoms_of, traits_of, words_in_reply

ALPHA = 0.02
SHUFFLES = 199
MOST_GROUPS = 8  # the largest
MOST_PATTERNS = 6  # causes or symptoms, in one group
MOST_BROKEN = 300  # that are searched. The counts are of them all
MOST_HELD = 3000
ALIKE = 0.7  # the overlap from which two patterns are one
NEARLY_ALL = 0.9
LONGEST_PHRASE = 10  # words


class Finding(NamedTuple):
    """Conditions that stand out, and the searched cases that meet them."""

    conditions: tuple[Condition, ...]
    score: float
    covers: Flags
    also: list[Condition]
    says_little: bool = False  # it is a symptom of nearly every broken case


def patterns_in(groups: Sequence[Group], cases: Cases) -> tuple[list[Pattern], list[Search]]:
    """Return the patterns, the strongest first, and what each group is left with."""
    largest = sorted(groups, key=lambda group: -len(group.broken))[:MOST_GROUPS]
    inquiries = [Inquiry(group, cases) for group in largest if len(group.broken) >= FEWEST]
    random = np.random.default_rng(0)
    # The best that any of the searches finds in noise is what each of them has to beat.
    by_chance = np.zeros(SHUFFLES)
    for inquiry in inquiries:
        by_chance = np.maximum(by_chance, inquiry.by_chance(random))
    ranked: list[tuple[Finding, Pattern]] = []
    for inquiry in inquiries:
        findings = inquiry.findings(by_chance)
        ranked += zip(findings, inquiry.counted(findings, by_chance), strict=True)
    ranked.sort(key=lambda each: (each[0].says_little, -each[0].score))
    patterns = [pattern for _, pattern in ranked]
    return patterns, [_search_of(group, patterns) for group in largest]


def _search_of(group: Group, patterns: list[Pattern]) -> Search:
    own = (p for p in patterns if (p.scenario, p.dimension) == (group.scenario, group.dimension))
    explained = {case for pattern in own for case in pattern.cases}
    broken = len(group.broken)
    return Search(group.scenario, group.dimension, broken, broken - len(explained))


class Inquiry:
    """The search in one group. Past a few thousand cases, it is made on a sample."""

    def __init__(self, group: Group, cases: Cases) -> None:
        self._group = group
        self._cases = cases
        broken = _sample(group.broken, MOST_BROKEN)
        held = _sample(group.held, MOST_HELD)
        self._traits = {id: self._read(id) for id in (*broken, *held)}
        self._broken = broken
        self._marked = np.arange(len(broken))
        self._earlier = cases.earlier({(group.scenario, id) for id in broken})
        searched = list(self._traits.values())
        self._causes = causes_among(searched)
        # Where nothing held, the replies can still be set against the baseline's.
        self._before = self._as_they_were() if len(held) < FEWEST else []
        if self._before:
            searched = [*searched[: len(broken)], *self._before]
            self._causes = causes_among([])
        self._searched = searched
        self._symptoms = symptoms_among(searched, self._mute())

    def _read(self, id: str, features: set[str] | None = None) -> Traits:
        key = self._group.scenario, id
        trials = self._cases.trials(key)
        return traits_of(self._cases.record(key), self._group.telling(trials), trials[0], features)

    def _as_they_were(self) -> list[Traits]:
        traits = []
        for key, outputs in self._earlier.items():
            trial = self._group.telling(self._cases.trials(key))
            if (was := outputs.get(trial.variant)) is not None:
                blank = Trial(*key, trial.variant, 0, "", [], [], reply=Reply(was))
                traits.append(Traits(set(), {}, set(symptoms_of(blank))))
        return traits

    def _mute(self) -> set[str]:
        """Return the symptoms that follow from being broken, and so would tell nobody anything."""
        group = self._group
        labels = {
            value for t in self._traits.values() for name, value in t.causes if name == "label"
        }
        answers = {value for t in self._searched for name, value in t.symptoms if name == "answer"}
        choices = self._cases.run.scenarios[group.scenario].labels
        is_two_way = len(choices) == 2 or (len(labels) == 2 and answers <= labels)
        is_two_way |= {each.lower().strip(".") for each in answers} <= {
            "yes",
            "no",
            "true",
            "false",
        }
        checks = self._cases.trials((group.scenario, self._broken[0]))[0].checks
        return {
            feature
            for feature, follows in (
                ("answer", is_two_way),
                ("check", len({each.name for each in checks}) < 2),
                ("perturbation", len(group.variants) < 2),
            )
            if follows
        }

    def by_chance(self, random: np.random.Generator) -> Floats:
        scores = [
            _search(each, is_pairable).by_chance(len(self._marked), SHUFFLES, random)
            for each, is_pairable in ((self._causes, True), (self._symptoms, False))
            if each.conditions
        ]
        return np.asarray(np.max([np.zeros(SHUFFLES), *scores], axis=0))

    def findings(self, by_chance: Floats) -> list[Finding]:
        """Return the causes, each with any symptom of the same cases, and the other symptoms."""
        found = list(self._greedily(self._causes, by_chance, is_pairable=True))
        count = len(self._marked)
        news = [each for each in _columns(self._symptoms) if self._is_news(*each)]
        symptoms = Candidates.of(news, len(self._searched))
        for symptom in self._greedily(symptoms, by_chance, is_pairable=False):
            (condition,) = symptom.conditions
            covers = symptom.covers[:count]
            same = next((f for f in found if _overlap(f.covers[:count], covers) >= ALIKE), None)
            if same:
                same.also.insert(0, self._lengthened(condition, covers))
                continue
            found.append(symptom._replace(says_little=covers.mean() >= NEARLY_ALL))
        return found

    def _greedily(
        self, candidates: Candidates, by_chance: Floats, *, is_pairable: bool
    ) -> Iterator[Finding]:
        """Yield the best finding, then the best among the cases that it leaves, and so on."""
        conditions, meets = candidates
        if not conditions:
            return
        is_left = np.ones(len(meets), bool)
        count = len(self._marked)
        for _ in range(MOST_PATTERNS):
            search = _search(Candidates(conditions, meets[is_left]), is_pairable)
            best = search.best(np.arange(is_left[:count].sum()))
            if not best.score or p_of(best.score, by_chance) > ALPHA:
                return
            covers = np.asarray(meets[:, list(best.conditions)].all(axis=1))
            chosen = tuple(conditions[at] for at in best.conditions)
            also = _twins(conditions, meets, covers, chosen)
            yield Finding(chosen, best.score, covers, also)
            is_left &= ~covers

    def _is_news(self, condition: Condition, meets: Flags) -> bool:
        """Whether a symptom is more than was to be expected of replies that went wrong."""
        hits = int(meets[: len(self._marked)].sum())
        if hits < FEWEST:
            return False
        if condition.feature == "phrase":
            return self._old_phrases[condition.value] <= len(self._earlier) / 10
        choices = len(self._cases.run.scenarios[self._group.scenario].labels)
        if condition.feature == "answer" and choices > 2:
            # A rare label is rare among right answers, but gets its share of the wrong ones.
            share = len(self._marked) / (choices - 1)
            return hits > share + 3.5 * (share * (1 - 1 / (choices - 1))) ** 0.5 or (
                hits == len(self._marked)
            )
        return True

    @cached_property
    def _old_phrases(self) -> Counter[str]:
        """How many of the broken cases' replies had each phrase in the baseline."""
        texts = ("\n".join(outputs.values()) for outputs in self._earlier.values())
        return Counter(phrase for text in texts for phrase in phrases_in(without_reasoning(text)))

    def _lengthened(self, condition: Condition, covers: Flags) -> Condition:
        """Return a phrase with the words around it that all of its cases share."""
        if condition.feature != "phrase":
            return condition
        ids = [id for id, is_covered in zip(self._broken, covers, strict=False) if is_covered][:20]
        trials = (self._group.telling(self._cases.trials((self._group.scenario, id))) for id in ids)
        texts = [f" {' '.join(words_in_reply(t.reply.text if t.reply else ''))} " for t in trials]
        before, phrase, after = texts[0].partition(f" {condition.value} ")
        for word in after.split()[:LONGEST_PHRASE]:
            if not all(f"{phrase}{word} " in text for text in texts):
                break
            phrase += f"{word} "
        for word in reversed(before.split()[-LONGEST_PHRASE:]):
            if not all(f" {word}{phrase}" in text for text in texts):
                break
            phrase = f" {word}{phrase}"
        return condition._replace(
            value=" ".join(phrase.split()[:LONGEST_PHRASE]) or condition.value
        )

    def counted(self, findings: list[Finding], by_chance: Floats) -> list[Pattern]:
        """Return the findings as patterns, counted over every case and not only the sample."""
        if not findings:
            return []
        group = self._group
        broken: list[list[str]] = [[] for _ in findings]
        held = [0] * len(findings)
        needed = {each.feature for finding in findings for each in finding.conditions}
        for id in group.broken:
            for at in _met(findings, self._traits.get(id) or self._read(id, needed)):
                broken[at].append(id)
        others = self._before or (
            self._traits.get(id) or self._read(id, needed) for id in group.held
        )
        for traits in others:
            for at in _met(findings, traits):
                held[at] += 1
        return [
            self._pattern(finding, ids, count, p_of(finding.score, by_chance))
            for finding, ids, count in zip(findings, broken, held, strict=True)
        ]

    def _pattern(self, finding: Finding, ids: list[str], held: int, p: float) -> Pattern:
        group = self._group
        conditions = [self._lengthened(each, finding.covers) for each in finding.conditions]
        pattern = Pattern(
            scenario=group.scenario,
            dimension=group.dimension,
            feature=" & ".join(each.name for each in conditions),
            value=" & ".join(each.shown_value for each in conditions),
            cases=ids,
            description="",
            p=p,
            broken=len(group.broken),
            held=len(self._before or group.held),
            held_with_it=held,
            examples=[self._cases.example((group.scenario, id)) for id in ids[:2]],
            also=[self._worded(each) for each in finding.also[:3]],
        )
        what = " and ".join(map(self._worded, conditions))
        return replace(pattern, description=self._sentence(pattern, what))

    def _worded(self, condition: Condition) -> str:
        return str(condition) if self._cases.is_compared else str(condition).removeprefix("now ")

    def _sentence(self, pattern: Pattern, what: str) -> str:
        count = len(pattern.cases)
        some = (
            f"All {count:,}" if count == pattern.broken else f"{count:,} of the {pattern.broken:,}"
        )
        others = f"{pattern.held_with_it:,}" if pattern.held_with_it else "none"
        verb = "does" if pattern.held_with_it == 1 else "do"
        if self._before:
            return f"{some} broken cases {what}; {others} of them did in the baseline."
        wrong, right = ("broken", "held") if self._cases.is_compared else ("failing", "pass")
        return f"{some} {wrong} cases {what}; {others} of the {pattern.held:,} that {right} {verb}."


def _sample(ids: list[str], most: int) -> list[str]:
    return ids if len(ids) <= most else Random(0).sample(ids, most)


def _search(candidates: Candidates, is_pairable: bool) -> SubgroupSearch:
    bonus = np.array([each.bonus for each in candidates.conditions])
    return SubgroupSearch(candidates.meets, bonus, np.full(len(bonus), is_pairable))


def _columns(candidates: Candidates) -> Iterator[tuple[Condition, Flags]]:
    return zip(candidates.conditions, candidates.meets.T, strict=True)


def _overlap(one: Flags, other: Flags) -> float:
    return float((one & other).sum() / max((one | other).sum(), 1))


def _twins(
    conditions: list[Condition], meets: Flags, covers: Flags, chosen: tuple[Condition, ...]
) -> list[Condition]:
    """Return a condition of each other feature that much the same cases meet."""
    shared = meets[covers].sum(axis=0)
    overlaps = shared / (meets.sum(axis=0) + covers.sum() - shared)
    twins: dict[str, Condition] = {}
    for at in np.flatnonzero(overlaps >= NEARLY_ALL).tolist():
        twins.setdefault(conditions[at].feature, conditions[at])
    features = {*(each.feature for each in chosen), "phrase"}
    return [each for feature, each in twins.items() if feature not in features]


def _met(findings: list[Finding], traits: Traits) -> Iterator[int]:
    for at, finding in enumerate(findings):
        if all(condition.holds(traits) for condition in finding.conditions):
            yield at
