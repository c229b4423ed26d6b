"""A run's replies beside the baseline's, for the policies that read the text itself."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np

from seatrial.masking import mask
from seatrial.metrics import keys
from seatrial.model.run import Record, Run
from seatrial.model.tools import WrittenCall, as_json
from seatrial.model.trial import GUARDED, ORIGINAL, PASS_MARK
from seatrial.model.verdict import Rewrite
from seatrial.text.diffs import most_unusual_first
from seatrial.text.objects import holds_reasons, prose_fields, structure_of
from seatrial.text.reasoning import without_reasoning
from seatrial.text.words import is_small_word, terms_of
from seatrial.util.wording import shorten
from seatrial.verdict.baseline import BaselineFile, traces_of_masks
from seatrial.verdict.evidence import Evidence, Reruns
from seatrial.verdict.tables import Paired

MOST_SHOWN = 20
LONGEST_NAME = 3  # words, in a column
LONGEST = 20_000  # characters of a reply that are read, from its two ends


class Said(NamedTuple):
    """One reply, with every turn of a conversation. Its `text` is None if it only calls tools."""

    text: str | None
    calls: tuple[str, ...] = ()  # each written out, with its result
    sources: tuple[str, ...] = ()
    rest: str = ""  # of an object whose prose is the `text`: its other fields, as JSON
    traces: tuple[tuple[str, int], ...] = ()  # of the personal data that masks hide, by part
    columns: tuple[str, ...] = ()  # those of its case whose value it repeats

    @property
    def tools(self) -> tuple[str, ...]:
        return tuple(sorted({WrittenCall.read(call).tool for call in self.calls}))

    @property
    def has_conduct(self) -> bool:
        """Whether there is more to it than words."""
        has_extras = bool(self.calls or self.sources or self.rest or self.traces)
        text = self.text or ""
        return has_extras or text.startswith("{") or GUARDED in text

    def masked(self) -> "Said":
        calls, sources = (tuple(map(mask, each)) for each in (self.calls, self.sources))
        text = self.text and mask(self.text)
        return self._replace(text=text, calls=calls, sources=sources, rest=mask(self.rest))

    def with_prose_apart(self, prose: Sequence[str]) -> "Said":
        """Return an object with these fields as its text, and its keys in one order."""
        if not isinstance(fields := structure_of(self.text or ""), dict):
            return self
        own = [as_json(fields.pop(key) or "") for key in prose if key in fields]
        rest = json.dumps(fields, ensure_ascii=False, sort_keys=True)
        if not own and (all(map(holds_reasons, prose)) or prose_fields(rest)):
            return self._replace(text=rest)
        return self._replace(text="\n\n".join(own), rest=rest)

    def __str__(self) -> str:
        sources = f"Sources: {', '.join(self.sources)}" if self.sources else ""
        return "\n".join(filter(None, [*self.calls, self.text, self.rest, sources]))


def said_in(record: Record, run: Run, *, with_traces: bool = False) -> list[Said | None]:
    """Return what the users of a run got for a case's original input, in each repeat."""
    shows_all = run.live and run.audience == "application"
    found: list[Said | None] = []
    for repeat, outputs in enumerate(record.outputs or ()):
        if (text := outputs.get(ORIGINAL)) is None:
            found.append(None)
            continue
        talk = record.talks[repeat].get(ORIGINAL) if record.talks else None
        turns = talk.turns if talk else []
        earlier = (turn.reply for turn in turns[:-1])
        text = "\n\n".join([*earlier, text if shows_all else without_reasoning(text)])
        if len(text) > LONGEST:
            text = f"{text[: LONGEST // 2]} … {text[-LONGEST // 2 :]}"
        calls = tuple(call.text for turn in turns for call in turn.calls)
        sources = tuple(talk.sources) if talk else ()
        is_silent = bool(talk) and not text.strip()
        traces = tuple(traces_of_masks(record, repeat).items()) if with_traces else ()
        found.append(Said(None if is_silent else text, calls, sources, traces=traces))
    return found


class Case(NamedTuple):
    """A case's request, and its replies in each repeat. The baseline may have kept none."""

    id: str
    request: str
    olds: list[Said | None]
    news: list[Said | None]
    drawn: frozenset[str] = frozenset()  # if it was replayed: terms that only its first repeat had
    first_turn: str = ""  # of a conversation, whose `request` is the last
    columns: Mapping[str, str] = {}  # the first word of each that is as short as a name

    def as_replayed(self) -> "Case":
        """Return it with the baseline's first repeat, which was replayed, in place of each."""
        first, *others = (set(terms_of(str(each or ""))) for each in self.olds)
        drawn = frozenset(first.difference(*others) if others else ())
        if old := self.olds[0]:  # a trace that varied may be of an id that the code draws
            traces = {each for repeat in self.olds if repeat for each in repeat.traces}
            counts = Counter(part for part, _ in traces)
            old = old._replace(traces=tuple(each for each in traces if counts[each[0]] == 1))
        return self._replace(olds=[old] * len(self.olds), drawn=drawn)

    def is_redrawn(self, was: str, now: str) -> bool:
        """Whether all that a text has lost was never the same twice, as a random id is not."""
        lost = set(terms_of(was)) - set(terms_of(now))
        return bool(lost and now) and lost <= self.drawn

    @property
    def opening(self) -> str:
        """The first line of its request, as a report may show it."""
        return shorten(mask((self.first_turn or self.request).partition("\n")[0]), 200)

    @property
    def old(self) -> Said | None:
        return next(filter(None, self.olds), None)

    @property
    def new(self) -> Said | None:
        return next(filter(None, self.news), None)


class Replies:
    """One scenario's cases, in the order of its tables, if any reply is not as it was."""

    def __init__(self, scenario: str, cases: list[Case], run: Run) -> None:
        self.scenario = scenario
        self._run = run
        olds = [case.old for case in cases if case.old]
        fields = Counter(key for old in olds for key in prose_fields(old.text or ""))
        # The fields that hold the prose, if its replies are objects.
        self.prose = sorted(key for key, count in fields.items() if 2 * count > len(olds))
        self._had_sources = any(old.sources for old in olds)
        self.cases = [
            case._replace(olds=self._read(case.olds, case), news=self._read(case.news, case))
            for case in cases
        ]

    def _read(self, repeats: list[Said | None], case: Case) -> list[Said | None]:
        """Return a case's replies in the form in which they can be set against its old ones."""
        if any("[masked " in str(old) for old in case.olds):  # which is no change
            repeats = [each and each.masked() for each in repeats]
        orders = {frozenset(old.sources): old.sources for old in case.olds if old}
        was = sorted({k: bits for old in case.olds[::-1] if old for k, bits in old.traces}.items())

        def read(said: Said) -> Said:
            own = dict(said.traces)  # where one side has none, nothing is known to differ
            said = said._replace(traces=tuple((part, own.get(part, bits)) for part, bits in was))
            if case.columns:
                text = said.text or ""  # in which an e-mail address may hold a name
                terms = set(terms_of(mask(text) if "@" in text else text))
                repeated = (name for name, word in case.columns.items() if word in terms)
                said = said._replace(columns=tuple(repeated))
            sources = orders.get(frozenset(said.sources), said.sources)  # their order is no change
            said = said._replace(sources=sources if self._had_sources else ())
            return said.with_prose_apart(self.prose)

        return [each and read(each) for each in repeats]

    def in_a_rerun(self, case: Case, record: Record, reruns: Reruns) -> list[Said | None]:
        """Return a case's replies in the re-runs so far."""
        said = said_in(record, self._run, with_traces=_has_traces(case.olds))
        return self._read(said[: len(reruns.of(record.key))], case)

    @cached_property
    def pairs(self) -> list[tuple[Case, Said, Said]]:
        """The cases that have a reply on both sides, with the first of each."""
        return [(case, case.old, case.new) for case in self.cases if case.old and case.new]

    @cached_property
    def changed(self) -> list[str]:
        """The cases whose reply is none of the baseline's, the most unusual change first."""
        texts = {
            case.id: (list(dict.fromkeys(map(str, filter(None, case.olds)))), str(new))
            for case, _, new in self.pairs
            if new not in case.olds
        }
        return most_unusual_first(texts)


def replies_of(evidence: Evidence) -> list[Replies]:
    """Return the scenarios of free text that need reading. Where nothing changed, none does."""
    pairing = evidence.pairing
    names = [
        name
        for name, paired in evidence.tables.items()
        if is_free_text(paired)
        if keys.REPLY not in paired.before or keys.EXTRAS in paired.before or _differing(paired)
    ]
    if not (pairing and names):
        return []
    wanted = {(name, id) for name in names for id in evidence.tables[name].after.roster.ids}
    baseline = pairing.baseline
    lines = pairing.without_replayed().earlier(wanted)
    is_masked = isinstance(baseline, BaselineFile)
    olds = {key: said_in(each, baseline.run, with_traces=is_masked) for key, each in lines}
    cases = {}
    for record in evidence.candidate.with_outputs(wanted):
        before = olds.get(record.key, [])
        news = said_in(record, evidence.run, with_traces=_has_traces(before))
        case = Case(record.case, request_in(record), before, news)
        case = case._replace(first_turn=_first_turn(record), columns=_names_in(record))
        is_replayed = before and record.key in pairing.replayed
        cases[record.key] = case.as_replayed() if is_replayed else case
    in_order = ((name, evidence.tables[name].after.roster.ids) for name in names if cases)
    found = (Replies(name, [cases[name, id] for id in ids], evidence.run) for name, ids in in_order)
    return [each for each in found if any(case.new not in case.olds for case in each.cases)]


def request_in(record: Record) -> str:
    return (record.given or {}).get(ORIGINAL, "")


def _first_turn(record: Record) -> str:
    talk = record.talks[0].get(ORIGINAL) if record.talks else None
    return talk.turns[0].user if talk and talk.turns[1:] else ""


def _has_traces(repeats: Iterable[Said | None]) -> bool:
    return any(each.traces for each in repeats if each)


def _names_in(record: Record) -> dict[str, str]:
    """Return the first word of each column that is short enough to be a name or an id."""
    columns = (record.columns or {}).items()
    terms = {name: terms_of(value) for name, value in columns if "@" not in value}
    short = {name: own[0] for name, own in terms.items() if 0 < len(own) <= LONGEST_NAME}
    return {name: word for name, word in short.items() if word[1:] and not is_small_word(word)}


def changed_in(evidence: Evidence) -> dict[str, list[str]]:
    """Return, for each scenario whose baseline kept replies, the cases that have a new one."""
    read = {each.scenario: each.changed for each in evidence.once(replies_of)}
    kept = ((name, each) for name, each in evidence.tables.items() if keys.REPLY in each.before)
    return {name: read.get(name, []) if is_free_text(e) else _differing(e) for name, e in kept}


def passing_in(key: str, replies: Replies, evidence: Evidence, *, did_before: bool) -> set[str]:
    """Return the cases whose reading passes now, and did or did not in the baseline."""
    before, after = (table.column(key)[:, 0] for table in evidence.tables[replies.scenario])
    was = before >= PASS_MARK if did_before else before < PASS_MARK
    return {case.id for case in compress(replies.cases, was & (after >= PASS_MARK))}


def rewrites_in(evidence: Evidence) -> list[Rewrite]:
    """Return the text of each scenario's most unusual changes."""
    found = []
    for replies in evidence.once(replies_of):
        cases = {case.id: case for case in replies.cases}
        own = (cases[id] for id in replies.changed[:MOST_SHOWN])
        for each in own:
            old, new = (mask(str(said)) for said in (each.old, each.new))
            found.append(Rewrite(replies.scenario, each.id, old, new, each.opening))
    return found


def is_free_text(paired: Paired) -> bool:
    """Whether a scenario's replies are written, and not picked from its choices."""
    after = paired.after
    return (
        keys.REPLY in after and not after.roster.conditions.labels and not after.family(keys.TEXT)
    )


def _differing(paired: Paired) -> list[str]:
    before, after = (table.column(keys.REPLY) for table in paired)
    is_known = ~np.isnan(after[:, 0]) & ~np.isnan(before).all(axis=1)
    is_new = is_known & ~(before == after[:, :1]).any(axis=1)
    return [paired.after.roster.ids[at] for at in np.flatnonzero(is_new)]
