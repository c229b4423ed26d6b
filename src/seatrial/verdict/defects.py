"""The policy on defects. A case that was sound every time, and now never is, has broken."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import groupby, zip_longest
from os.path import commonprefix
from statistics import NormalDist

import numpy as np
from msgspec.structs import replace

from seatrial.masking import mask
from seatrial.metrics import keys
from seatrial.metrics.endings import DEFECT_RATE
from seatrial.metrics.table import case_means
from seatrial.model.run import CaseKey, Readings, Record, Run, named
from seatrial.model.trial import PASS_MARK
from seatrial.model.verdict import Change, Finding
from seatrial.stats import Floats
from seatrial.text.defects import KINDS, Canned, Subjects, example_of, has_defect
from seatrial.text.words import OTHER_LANGUAGE, language_of, terms_of
from seatrial.util.wording import plural, quote
from seatrial.verdict.breaks import level_of, look_for, ruling_of
from seatrial.verdict.cases import Cases, Rule, Ruling
from seatrial.verdict.evidence import Evidence, Look, Reruns, about_change
from seatrial.verdict.replies import Case, Replies, Said, replies_of, request_in, said_in

DOUBTFUL = ("off_subject", "unfinished")  # sound replies often look so, so a few say nothing
FEWEST_DOUBTFUL = 5  # of those, where they are not the same cases each time
_TOLD_BY_A_CHECK = ("canned", "off_subject")  # a reply that passes one which vouches is neither


class Screen:
    """Tests replies to one scenario's cases, given one reply to each as their company."""

    def __init__(
        self, cases: Sequence[Case], company: Sequence[Said | None], closing: str = ""
    ) -> None:
        self._cases = cases
        self._closing = closing
        self._company = company

    def has_a_template(self, at: int, text: str | None) -> bool:
        return self._canned.has_its_template(self._cases[at].request, text or "")

    def has(self, kind: str, at: int, text: str) -> bool:
        case = self._cases[at]
        if kind == "canned":
            was_long = case.old and len(terms_of(case.old.text or "")) >= 8
            is_shared = self._canned.has(case.request, text)
            return is_shared and bool(len(terms_of(text)) >= 4 or was_long)
        if kind == "off_subject":
            # The baseline is held to this too, as two cases can get one reply by chance.
            is_anothers = len(self._owners.get(text, set()) - {at}) == 1 and terms_of(text)[7:]
            return bool(is_anothers) or self._subjects.is_of_another(at, text)
        if kind in ("empty", "unfinished") and self._closing:
            text = text.rstrip().removesuffix(self._closing)
        return has_defect(kind, case.request, text)

    @cached_property
    def _canned(self) -> Canned:
        pairs = zip(self._cases, self._company, strict=True)
        return Canned((case.request, said.text) for case, said in pairs if said and said.text)

    @cached_property
    def _owners(self) -> dict[str | None, set[int]]:
        """The cases that each of the baseline's replies was to."""
        places = defaultdict(set)
        for at, case in enumerate(self._cases):
            for old in filter(None, case.olds):
                places[old.text].add(at)
        return places

    @cached_property
    def _subjects(self) -> Subjects:
        said = (" ".join(map(str, filter(None, each.olds))) for each in self._cases)
        return Subjects([f"{each.request} {each.old or ''}" for each in self._cases], said)


def _closing_of(cases: Sequence[Case]) -> str:
    """Return the last lines that all the baseline's replies share, as a signature is."""
    olds = {old.text.strip() for case in cases if (old := case.old) and old.text}
    lines = commonprefix([text.split("\n")[:0:-1] for text in olds]) if len(olds) > 2 else []  # noqa: RUF071
    closing = "\n".join(reversed(lines)).strip()
    # Without only the last line of a sign-off, every reply would seem to stop short.
    cut = sum(has_defect("unfinished", "", text.removesuffix(closing)) for text in olds if lines)
    return closing if any(map(str.isalpha, closing)) and 5 * cut <= len(olds) else ""


def with_defects_noted(records: Iterable[Record], run: Run) -> Iterator[Record]:
    """Yield sorted records with their defects as readings, for a baseline that keeps no replies."""
    for name, group in groupby(records, lambda each: each.scenario):
        if run.scenarios[name].labels:
            yield from group
            continue
        own = list(group)
        cases = [Case(each.case, request_in(each), [], said_in(each, run)) for each in own]
        for repeat, company in enumerate(zip_longest(*(case.news for case in cases))):
            screen = Screen(cases, company)
            for at, said in enumerate(company):
                if said and said.text is not None and (readings := own[at].readings):
                    readings[repeat] |= _noted(screen, at, said.text)
        yield from own


def _noted(screen: Screen, at: int, text: str) -> Readings:
    kinds = (kind for kind in KINDS if kind != "language" and screen.has(kind, at, text))
    return {f"{keys.DEFECT}:{kind}": 1 for kind in kinds} | {
        f"{keys.LANGUAGE}:{language_of(text) or ''}": 1
    }


class Reader:
    """Reads one scenario's replies for defects. The old ones are read only for a kind in sight."""

    def __init__(self, replies: Replies, evidence: Evidence) -> None:
        self.replies = replies
        self.cases = replies.cases
        self.scenario = replies.scenario
        self._before, after = evidence.tables[replies.scenario]
        self.closing = closing = _closing_of(self.cases)
        self._now = Screen(self.cases, [case.new for case in self.cases], closing)
        self._then = Screen(self.cases, [case.old for case in self.cases], closing)
        scores = [
            case_means(each.column(keys.SCORE)) >= PASS_MARK for each in (self._before, after)
        ]
        self._is_vouched = scores[1] & (replies.scenario not in evidence.unvouched)
        self._is_fixed = scores[1] & ~scores[0] & (keys.SCORE in self._before)
        self._noted = {
            name: self._before.column(f"{keys.LANGUAGE}:{name}") == 1
            for name in self._before.family(keys.LANGUAGE)
        }
        self._languages: dict[int, set[str]] = {}
        self.ignored = set(after.roster.conditions.ignored_defects)
        if evidence.run.set_aside and evidence.baseline:  # a branch cannot switch one off
            self.ignored &= set(evidence.baseline.scenarios[self.scenario].ignored_defects)

    def has(self, kind: str, at: int, said: Said | None) -> bool | None:
        """Whether a new reply to a case has a defect, or None if it has no text."""
        if said is None or said.text is None:
            return None
        if said in self.cases[at].olds and kind in ("language", "off_subject"):
            return False  # these are by the baseline's own measure
        if kind in _TOLD_BY_A_CHECK and self._is_vouched[at]:
            return False
        if kind == "empty" and said.rest and self._is_fixed[at]:
            return False  # a field may rightly be blank
        if kind == "canned" and self._now.has_a_template(at, said.text) and self._had_no_templates:
            return True
        if kind != "language":
            return self._now.has(kind, at, said.text)
        if (now := language_of(said.text)) is None or self._is_fixed[at]:
            return False
        was = self.languages_of(at)
        is_plain = OTHER_LANGUAGE not in (now, *was) or "english" in (now, *was)
        return bool(was) and now not in was and is_plain

    @cached_property
    def _had_no_templates(self) -> bool:
        olds = [(at, old.text) for at, case in enumerate(self.cases) for old in case.olds if old]
        return bool(olds) and not any(self._then.has_a_template(*each) for each in olds)

    def languages_of(self, at: int) -> set[str]:
        """Return the languages that the baseline's replies to a case were found to be in."""
        if at not in self._languages:
            found = {name for name, cases in self._noted.items() if cases[at].any()}
            old = self.cases[at].old
            self._languages[at] = (found | {language_of((old and old.text) or "") or ""}) - {""}
        return self._languages[at]

    def now(self, kind: str) -> Floats:
        """Return 1 for each new reply that is sound in this, and 0 or NaN otherwise."""
        found = [[self.has(kind, at, e) for e in case.news] for at, case in enumerate(self.cases)]
        return np.asarray(1 - np.array(found, float))

    def then(self, kind: str) -> Floats:
        """The same, for the baseline's replies or for what it noted of them."""
        was_read = np.any([np.zeros_like(self._before.replied), *self._noted.values()], axis=0)
        found = np.where(was_read, self._before.column(f"{keys.DEFECT}:{kind}") == 1, np.nan)
        for at, case in enumerate(self.cases):
            verdicts = {
                e: self.had(kind, at, e.text) for e in set(case.olds) if e and e.text is not None
            }
            found[at, : len(case.olds)] = [
                verdicts.get(e, np.nan) if e else np.nan for e in case.olds
            ]
        if kind == "off_subject":  # the first reply sets the subject, and so cannot stray from it
            found[[len({*case.olds}) > 1 for case in self.cases], 0] = np.nan
        if kind == "canned" and (found[:, 0] == 1).mean() >= 0.5:
            found[:] = np.nan  # its replies are labels, or come from a few templates
        return 1 - found

    def had(self, kind: str, at: int, text: str) -> bool:
        if kind == "canned" and self._now.has(kind, at, text):
            return True  # though it was too rare in the baseline to look so
        return kind != "language" and self._then.has(kind, at, text)


class Defective(Cases):
    """Whether each case's replies are free of one kind of defect."""

    counts_only_the_steady = True

    def __init__(self, evidence: Evidence, kind: str, now: dict[Reader, Floats]) -> None:
        self.kind = kind
        self.readers = {reader.scenario: reader for reader in now}
        sides = {reader.scenario: (reader.then(kind), own) for reader, own in now.items()}
        super().__init__(evidence, DEFECT_RATE, sides)

    def results_in(self, reruns: Reruns, *, of_the_control: bool = False) -> dict[int, list[float]]:
        if of_the_control or reruns.stored is None:
            return {}
        found = {}
        for record in reruns.stored.with_outputs(reruns.depths.keys() & self.places.keys()):
            reader, at = self.reader_of(record.key)
            said = reader.replies.in_a_rerun(reader.cases[at], record, reruns)
            verdicts = (reader.has(self.kind, at, each) for each in said)
            found[self.places[record.key]] = [1.0 - each for each in verdicts if each is not None]
        return found

    def reader_of(self, key: CaseKey) -> tuple[Reader, int]:
        """Return a case's reader, and its place there."""
        return self.readers[key[0]], self.places[key] - dict(self.scenarios())[key[0]].start


def readers_of(evidence: Evidence) -> list[Reader]:
    return [Reader(each, evidence) for each in evidence.once(replies_of)]


def _in_sight(evidence: Evidence) -> list[Defective]:
    """Return the kinds of defect that some new reply has."""
    found = []
    for kind in KINDS:
        now = {
            each: each.now(kind) for each in evidence.once(readers_of) if kind not in each.ignored
        }
        if any((own == 0).any() for own in now.values()):
            found.append(Defective(evidence, kind, now))
    # The widest is likely the cause of the rest.
    found.sort(key=lambda each: -(each.after[each.share == 1, 0] == 0).sum())
    return [each for each in found if each.is_known.any()]


def look(evidence: Evidence, earlier: list[Finding]) -> Look | None:
    rules = [Rule(each, evidence.run.gate, evidence.reruns) for each in evidence.once(_in_sight)]
    return look_for(rules, evidence, "Some replies may have a new defect.")


def findings(evidence: Evidence, earlier: list[Finding]) -> Iterator[Finding]:
    for cases in evidence.once(_in_sight):
        rule = Rule(cases, evidence.run.gate, evidence.reruns)
        ruling = ruling_of(rule, evidence)
        if cases.kind in DOUBTFUL and ruling.ground not in ("lean", "margin", "any", "replayed"):
            continue
        flagged = cases.named((cases.after[:, 0] == 0) & (cases.share == 1))
        if cases.kind in DOUBTFUL and ruling.means and len(flagged) < FEWEST_DOUBTFUL:
            continue
        if broke := flagged if ruling.means else ruling.broke:
            yield from _about(cases, ruling, broke)
    for reader in evidence.once(readers_of):
        olds = [(at, case.old.text) for at, case in enumerate(reader.cases[:50]) if case.old]
        known = [
            reader.languages_of(at)
            for at, text in olds
            if text and text[200:] and text[0] not in "[{`"
        ]
        if 2 * sum(each <= {OTHER_LANGUAGE} for each in known) > len(known) > 0:
            text = f"A change of language may go unseen in {reader.scenario}: its own is unknown."
            yield Finding("defects", "note", text, reader.scenario)


def _about(cases: Defective, ruling: Ruling, broke: list[CaseKey]) -> Iterator[Finding]:
    level = level_of(ruling)
    reader, at = cases.reader_of(broke[0])
    new = reader.cases[at].new
    text = mask((new and new.text) or "").rstrip().removesuffix(reader.closing)
    example = (
        quote(example_of(cases.kind, reader.cases[at].request, text), 70)
        if cases.kind != "empty"
        else ""
    )
    if cases.kind == "language":
        example = f"{language_of(text)}, from {min(reader.languages_of(at))}: {example}"
    summary = f"The reply to {plural(len(broke), 'case')} {KINDS[cases.kind]}"
    summary += f", and to {len(ruling.fixed):,} no longer." if ruling.fixed else "."
    said = f"New defect, `{cases.kind}`: {named(broke, 2)}."
    shown = f"{said} As in {example}" if example else said
    yield Finding("defect", level, shown, None, broke, summary, said)
    for name, own in cases.scenarios():
        if any(scenario == name for scenario, _ in broke):
            is_known = cases.is_known[own] & ~np.isnan(cases.after[own, 0])
            was, now = (
                1 - float(e[own][is_known].mean()) for e in (cases.share, cases.after[:, 0])
            )
            change = Change(
                scenario=name,
                dimension="accuracy",
                metric=DEFECT_RATE,
                slice={"defect": cases.kind},
                baseline=was,
                value=now,
                delta=now - was,
                low=None,
                high=None,
                p=NormalDist().cdf(-ruling.lean),
                status="steady",
                n=int(is_known.sum()),
            )
            cases_here = [key for key in broke if key[0] == name]
            yield replace(about_change(change, level), cases=cases_here)
