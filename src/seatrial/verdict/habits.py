"""The policies on habits: what a case did in every repeat of the baseline, and now never does.

That is no noise, even in too few cases for a shift. So where no check vouches, a person looks.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from seatrial.metrics import keys
from seatrial.model.run import CaseKey, Depth, named
from seatrial.model.verdict import Finding, Level
from seatrial.text.abstention import declines
from seatrial.util.wording import plural, quote
from seatrial.verdict.cases import FEW_RESULTS, MOST_BLANKS, many_results
from seatrial.verdict.conduct import (
    RESULTS,
    Aspect,
    Conduct,
    conduct_of,
    departures,
    has_varied,
    showing,
)
from seatrial.verdict.evidence import Evidence, Look, is_blocked
from seatrial.verdict.replies import Case, Replies, Said, passing_in, replies_of

MOST_HABITS = 5  # that are asked about at once, and reported
_PAST_CHECKS = ("failure", "pause", "guardrail")  # a right reply does not make up for these
_OF_CODE = (*_PAST_CHECKS, "result")  # no model decides these, so one case is enough


class Departure(NamedTuple):
    """A case whose first reply is not as its baseline's always were, in one aspect."""

    case: Case
    aspect: Aspect
    was: str | None
    now: str | None

    @property
    def is_another_figure(self) -> bool:
        return self.aspect.is_another_figure(self.was, self.now)


class Habit(NamedTuple):
    """The cases of a scenario that have departed in the same thing, such as one argument."""

    replies: Replies
    departures: list[Departure]
    varies: bool  # in some case, from one repeat to the next
    is_checked: bool  # by checks that vouch, or it cannot be the branch's doing

    @property
    def kind(self) -> str:
        return self.departures[0].aspect.kind

    @property
    def keys(self) -> list[CaseKey]:
        return [(self.replies.scenario, each.case.id) for each in self.departures]


def _conduct(case: Case, repeats: Iterable[Said | None], evidence: Evidence) -> list[Conduct]:
    return [conduct_of(each, case.request, evidence.ignored) for each in repeats if each]


def _in_sight(evidence: Evidence) -> list[Habit]:
    """Return the habits that the first replies depart from, the gravest first."""
    habits = [each for own in evidence.once(replies_of) for each in _habits_in(own, evidence)]
    return sorted(habits, key=lambda each: (each.kind not in _PAST_CHECKS, -len(each.keys)))


def _habits_in(replies: Replies, evidence: Evidence) -> Iterator[Habit]:
    found: dict[tuple[str, str], dict[str, Departure]] = defaultdict(dict)
    varying = Counter[tuple[str, str]]()  # cases, by the kind and name of an aspect
    passing = passing_in(keys.SCORE, replies, evidence, did_before=True)
    saw_calls = any(old.calls for _, old, _ in replies.pairs)
    for case, old, new in replies.pairs:
        if not (old.has_conduct or new.has_conduct or (old != new and declines(old.text or ""))):
            continue
        *olds, now = _conduct(case, [*case.olds, new], evidence)
        varying.update({each[:2] for each in set().union(*olds) if has_varied(each, olds)})
        for aspect, was in departures(olds, now):
            if aspect.kind == "field" and case.is_redrawn(was or "", now.get(aspect, "")):
                continue
            if saw_calls or aspect.kind != "call":
                found[aspect[:2]].setdefault(case.id, Departure(case, aspect, was, now.get(aspect)))
    for (kind, name), own in found.items():
        if kind in ("field", "masked") and 2 * varying[kind, name] > len(replies.pairs):
            continue  # it is drawn afresh, and the repeats of these cases agreed by luck
        if kind in ("field", "guardrail"):  # a check may say that this very thing was put right
            key = f"{keys.FIELD}:{name.replace('[]', '')}" if name else keys.SCORE
            fixed = passing_in(key, replies, evidence, did_before=False)
            if not (own := {id: each for id, each in own.items() if id not in fixed}):
                continue
        is_checked = replies.scenario not in evidence.unvouched and kind not in _PAST_CHECKS
        is_read_apart = kind in ("argument", *RESULTS) or (kind == "field" and bool(replies.prose))
        # Checks that pass with either figure, or with and without an action, do not read it.
        unread = {
            id: each
            for id, each in own.items()
            if id in passing
            and (each.aspect.is_an_action or (is_read_apart and each.is_another_figure))
        }
        if is_checked and unread:
            own, is_checked = unread, False
        is_checked |= kind in RESULTS and evidence.has_the_same_code
        yield Habit(replies, list(own.values()), (kind, name) in varying, is_checked)


class _Inquiry:
    """One habit, as far as the re-runs so far take it. Only enough cases to prove it are asked."""

    def __init__(self, habit: Habit, evidence: Evidence) -> None:
        self._evidence = evidence
        self._results: dict[CaseKey, int] = {}
        standing = []
        for key, each, again in zip(habit.keys, habit.departures, self._again(habit), strict=True):
            later = _conduct(each.case, each.case.news, evidence) + again
            values = [one.get(each.aspect) for one in showing(each.aspect, later)]
            if all(each.aspect.has_changed(each.was, value) for value in values):
                standing.append(each)
                self._results[key] = len(values)
        varies = habit.varies or len(standing) < len(habit.departures)
        self.habit = habit._replace(departures=standing, varies=varies)
        is_code = evidence.is_replayed or habit.kind in _OF_CODE
        if habit.kind == "effect":
            is_code |= any(each.is_another_figure for each in habit.departures)
        self._fewest = 1 if is_code else 2
        self._needed = many_results(len(habit.replies.cases)) if varies else FEW_RESULTS
        may_ask = evidence.can_rerun and evidence.run.gate.asks_again and not habit.is_checked
        if not (may_ask or varies):
            self._needed = 1

    def _again(self, habit: Habit) -> list[list[Conduct]]:
        """Return the conduct of each case in its re-runs."""
        reruns = self._evidence.reruns
        cases = {key: each.case for key, each in zip(habit.keys, habit.departures, strict=True)}
        found: dict[CaseKey, list[Conduct]] = {key: [] for key in cases}
        asked = cases.keys() & reruns.depths.keys()
        if reruns.stored and asked:
            for record in reruns.stored.with_outputs(asked):
                said = habit.replies.in_a_rerun(cases[record.key], record, reruns)
                found[record.key] = _conduct(cases[record.key], said, self._evidence)
        return list(found.values())

    @property
    def is_proved(self) -> bool:
        return sum(count >= self._needed for count in self._results.values()) >= self._fewest

    def next_reruns(self) -> dict[CaseKey, Depth]:
        if self.habit.is_checked or self.is_proved:
            return {}
        depths = self._evidence.reruns.depths
        asked = {key: depths[key].repeats if key in depths else 0 for key in self._results}
        hopeful = [key for key, count in self._results.items() if asked[key] < count + MOST_BLANKS]
        if len(hopeful) < self._fewest:
            return {}
        waiting = (key for key in hopeful[: self._fewest] if self._results[key] < self._needed)
        return {key: Depth(asked[key] + 1) for key in waiting}


def look(evidence: Evidence, earlier: list[Finding]) -> Look | None:
    if is_blocked(earlier) or not evidence.run.gate.asks_again:
        return None
    inquiries = [_Inquiry(each, evidence) for each in evidence.once(_in_sight)]
    room = MOST_HABITS - sum(each.is_proved and not each.habit.is_checked for each in inquiries)
    wanted = list(filter(None, (each.next_reruns() for each in inquiries)))[: max(room, 0)]
    depths = {key: depth for each in wanted for key, depth in each.items()}
    most = dict.fromkeys(depths, Depth(many_results(evidence.run.cases)))
    purpose = "Some cases no longer do what they always did."
    return Look(depths, purpose, most, with_control=False) if depths else None


def findings(evidence: Evidence, earlier: list[Finding]) -> Iterator[Finding]:
    """Yield each habit that is proved lost, unless one that was yielded has the same cases."""
    if is_blocked(earlier):
        return
    inquiries = (_Inquiry(each, evidence) for each in evidence.once(_in_sight))
    proved = sorted((e.habit for e in inquiries if e.is_proved), key=lambda each: each.is_checked)
    told: set[object] = set()
    for habit in proved[:MOST_HABITS]:
        first, cases = habit.departures[0], habit.keys
        if (subject := (first.aspect.name, *cases)) in told:
            continue
        told.add(subject)
        summary = "Some cases no longer do what they always did, and no check can say which way."
        said = f"Changed in every try: {plural(len(cases), 'case')} ({named(cases, 3)})."
        change = first.aspect.describe(first.was, first.now)
        text = f"{change}, in {named(cases[:1])} {quote(first.case.opening, 60)}."
        text += f" So too in {plural(len(cases) - 1, 'other case')}." if cases[1:] else ""
        level: Level = "note" if habit.is_checked else "doubt"
        yield Finding("habit", level, text, habit.replies.scenario, cases, summary, said)
