"""What can be said of a case and of its reply, and the conditions that a pattern is made of."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence, Set
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

from seatrial.characters import plain
from seatrial.model.diagnosis import FEWEST
from seatrial.model.talk import documents_of
from seatrial.model.trial import ALL_FIELDS, ORIGINAL, REFUSALS, Reply, Trial, perturbation_of
from seatrial.stats import Flags
from seatrial.text.abstention import declines
from seatrial.text.normal import UNSPACED
from seatrial.text.words import is_foreign
from seatrial.util.wording import shorten
from seatrial.why.cases import LONGEST_INPUT, MASK, MaskedCase, asked_in

Trait = tuple[str, str]  # a feature, and its value

LONGEST_REPLY = 600  # characters that phrases are taken from
LONGEST_ERROR = 80
SHORT_ANSWER = 40
PHRASE = 3  # words
LENGTH = "input_length"
COLUMN = "column:"
MOST_CONDITIONS = 10_000  # the commonest
COMMON = 0.1  # a trait that this share of the cases has is also tried by its absence
_QUANTILES = np.concatenate(
    [np.arange(1, 20) / 20, tail := np.geomspace(0.003, 0.05, 24), 1 - tail]
)

_CAUSES = {
    "label": "expect {}",
    "tag": "have the tag {}",
    "kind": "are of the kind {}",
    "word": "have {} in their input",
    "edited_word": "had {} edited",
    "input_form": "have inputs with {}",
    "script": "have {} characters in their input",
    "tool": "call {}",
    "document": "retrieved {}",
}
# Absences that can be a cause, as can a column's other values. Any input lacks most words.
_ABSENCES = {
    "tag": "lack the tag {}",
    "kind": "are not of the kind {}",
    "tool": "do not call {}",
    "document": "did not retrieve {}",
}
_SYMPTOMS = {
    "perturbation": "fail under {}",
    "check": "fail the check {}",
    "field": "get the field {} wrong",
    "answer": "now say {}",
    "phrase": "now say {}",
    "form": "have a reply that is {}",
    "error": "end in the error {}",
    "reason": "fail with {}",
}
REASONS = ("reason", "error")  # the symptoms that say outright what went wrong
_UNQUOTED = ("input_form", "script", "form")
# Where several fit the same cases, the one that a person would think of first is named.
_BONUS = {"word": 0.0, "edited_word": -0.5, "phrase": 0.0, "answer": 1.0, "check": -0.5}
_USUAL_BONUS = 1.5

_WORD = re.compile(rf"{MASK}|\w+(?:'\w+)?|[^\w\s]")
words_in = re.compile(rf"{MASK}|\w+(?:'\w+)?").findall  # of which a mask is one
_NUMBER = re.compile(r"-?\d{1,15}(?:\.\d+)?")
_PARTICULARS = re.compile(r"""(?<!\w)(?:"[^"]*"|'[^']*'|`[^`]*`|-?\d+(?:[.,]\d+)*)""")
# Reasons that say only that a check failed, or what the label and the answer already do.
_OF_THE_ANSWER = re.compile(r"expected …( or …)*, got …|… picks no one option")
_EMPTY_REASON = re.compile(r"|does (not )?[a-z …]+…|\S+ is [\d.…]+|.*returned (False|[\d.…]+)")


class Traits(NamedTuple):
    """A case's traits. Causes were there before it was marked, and symptoms describe its reply."""

    causes: set[Trait]
    amounts: dict[str, float]  # causes too, by feature
    symptoms: set[Trait]


def traits_of(case: MaskedCase, trial: Trial, features: Set[str] | None = None) -> Traits:
    """Return a case's traits in one trial. Given `features`, it may leave out the others."""

    def wants(*names: str) -> bool:
        return features is None or not features.isdisjoint(names)

    record = case.record
    asked = asked_in(case.original)
    causes = {("tag", tag) for tag in record.tags or ()}
    amounts: dict[str, float] = {LENGTH: len(asked)}
    if wants("word", "edited_word"):
        words = _words(case, asked)
        causes.update(("word", word) for word in words)
        if trial.variant != ORIGINAL:
            causes.update(("edited_word", word) for word in words - _words(case, asked_in(trial)))
    if wants("input_form", "script"):
        causes.update(_of_the_input(asked))
    expected = case.original.expected
    if record.label is not None:
        causes.add(("label", record.label))
    elif wants("label") and len(expected) == 1 and len(expected[0]) <= SHORT_ANSWER:
        causes.add(("label", case.mask(expected[0])))
    for name, value in ((record.columns or {}) | (record.labels or {})).items():
        if wants(feature := name if name == "kind" else COLUMN + name):
            causes.add((feature, safe := case.mask(value)))
            if _NUMBER.fullmatch(safe):
                amounts[feature] = float(safe)
    if reply := trial.reply:
        causes.update(("tool", call.name) for call in reply.tool_calls or ())
        causes.update(("document", each) for each in documents_of(reply))
    return Traits(causes, amounts, set(symptoms_of(case, trial) if wants(*_SYMPTOMS) else ()))


def _words(case: MaskedCase, text: str) -> set[str]:
    text = plain(case.mask(text, LONGEST_INPUT)).lower()
    return set(_WORD.findall(text if text.isascii() else UNSPACED.sub(r" \1 ", text)))


def _of_the_input(text: str) -> Iterator[Trait]:
    if re.search(r"\d", text):
        yield "input_form", "a digit"
    if "\n" in text:
        yield "input_form", "several lines"
    if text.isupper():
        yield "input_form", "only capitals"
    if is_foreign(text):
        yield "input_form", "another language than English"
    if not text.isascii():
        for script in set(map(_script_of, set(text[:LONGEST_INPUT]))) - {None}:
            yield "script", str(script)


@lru_cache(maxsize=4096)
def _script_of(character: str) -> str | None:
    if character.isascii():
        return None
    if unicodedata.category(character) == "So":
        return "emoji"
    if not character.isalpha():
        return None
    name = unicodedata.name(character, "unknown").split()[0]
    return {"LATIN": "accented", "CJK": "Chinese"}.get(name, name.title())


def symptoms_of(case: MaskedCase, trial: Trial) -> Iterator[Trait]:
    """Yield what is wrong with a trial, or unusual in its reply."""
    if trial.error:
        yield "error", case.mask(trial.error, LONGEST_ERROR)
    if trial.passed is False:
        if trial.variant != ORIGINAL:
            yield "perturbation", perturbation_of(trial.variant)
        for check in trial.checks:
            wrong = {path for path, n in (check.fields or {}).items() if n < 1} - {ALL_FIELDS}
            if wrong and not check.is_malformed:
                yield from (("field", path) for path in wrong)
            elif not check.passed:
                yield "check", check.name
                if trial.reply and trial.reply.text.strip():  # if not, its form says so
                    yield from (("reason", each) for each in _forms_of(case.mask(check.reason)))
    if trial.reply:
        yield from _of_the_reply(case, trial, trial.reply)


def _forms_of(reason: str) -> list[str]:
    """Return a check's reason as it is, and without the quotes and numbers of its own case."""
    forms = [reason, _PARTICULARS.sub("…", reason)]
    if _OF_THE_ANSWER.fullmatch(forms[1]):
        return []
    return [shorten(each, LONGEST_ERROR) for each in forms if not _EMPTY_REASON.fullmatch(each)]


def _of_the_reply(case: MaskedCase, trial: Trial, reply: Reply) -> Iterator[Trait]:
    text = reply.text.strip()
    if trial.has_choices and trial.answer is not None:
        yield "answer", trial.answer
    elif text:
        if len(text) <= SHORT_ANSWER:
            yield "answer", case.mask(text)
        yield from (("phrase", each) for each in phrases_in(case, text))
        if declines(text):
            yield "form", "refused"
    if not (text or reply.tool_calls or trial.answer):
        yield "form", "empty"
    if reply.cut_short and reply.cut_short != "empty":
        yield "form", "refused" if reply.cut_short in REFUSALS else "cut off"
    if "```" in text:
        yield "form", "fenced"
    if text and trial.failure == "unreadable answer":
        yield "form", "unreadable"


def words_in_reply(case: MaskedCase, text: str) -> list[str]:
    return words_in(plain(case.mask(text, LONGEST_REPLY)).lower())


def phrases_in(case: MaskedCase, text: str) -> set[str]:
    words = words_in_reply(case, text)
    return {" ".join(words[at : at + PHRASE]) for at in range(len(words) - PHRASE + 1)}


class Condition(NamedTuple):
    """Something that a case meets or does not."""

    feature: str
    value: str
    test: Literal["has", "lacks", "over", "under"] = "has"

    def holds(self, traits: Traits) -> bool:
        if self.test in ("has", "lacks"):
            trait = self.feature, self.value
            return (trait in traits.causes or trait in traits.symptoms) == (self.test == "has")
        if (amount := traits.amounts.get(self.feature)) is None:
            return False
        return amount > float(self.value) if self.test == "over" else amount < float(self.value)

    @property
    def bonus(self) -> float:
        if self.feature == "reason" and "…" in self.value:  # the exact one says more
            return 0.0
        return _BONUS.get(self.feature, _USUAL_BONUS) if self.test == "has" else 0.0

    @property
    def name(self) -> str:
        return self.feature.removeprefix(COLUMN)

    @property
    def shown_value(self) -> str:
        return {"has": "", "lacks": "not ", "over": ">", "under": "<"}[self.test] + self.value

    def __str__(self) -> str:
        """Say what the cases do, as in "have inputs over 200 characters"."""
        if self.feature == LENGTH:
            return f"have inputs {self.test} {int(float(self.value)):,} characters"
        value = self.value.replace("`", "'")
        if self.feature.startswith(COLUMN):
            relation = {"has": "", "lacks": "other than "}.get(self.test, f"{self.test} ")
            return f"have {self.name} {relation}`{value}`"
        predicate = (_ABSENCES if self.test == "lacks" else _CAUSES | _SYMPTOMS)[self.feature]
        return predicate.format(value if self.feature in _UNQUOTED else f"`{value}`")


Candidates = dict[Condition, Flags]  # and which of the cases meet each


def causes_among(cases: Sequence[Traits]) -> Candidates:
    """Return the conditions worth trying as causes. Which cases broke plays no part in that."""
    found = {}
    for condition, meets in shared([each.causes for each in cases]):
        found[condition] = meets
        may_lack = condition.feature in _ABSENCES or condition.feature.startswith(COLUMN)
        if may_lack and meets.mean() >= COMMON:
            found[condition._replace(test="lacks")] = ~meets
    return found | dict(_thresholds(cases))


def shared(cases: Sequence[set[Trait]]) -> Iterator[tuple[Condition, Flags]]:
    """Yield each trait that some cases share and others lack."""
    places = defaultdict(list)
    for place, traits in enumerate(cases):
        for trait in traits:
            places[trait].append(place)
    counts = Counter({t: len(own) for t, own in sorted(places.items()) if len(own) >= FEWEST})
    for trait, count in counts.most_common(MOST_CONDITIONS):
        if count < len(cases):
            column = np.zeros(len(cases), bool)
            column[places[trait]] = True
            yield Condition(*trait), column


def _thresholds(cases: Sequence[Traits]) -> Iterator[tuple[Condition, Flags]]:
    """Yield "over" and "under" at round values of each amount."""
    for feature in sorted({feature for each in cases for feature in each.amounts}):
        amounts = np.array([each.amounts.get(feature, np.nan) for each in cases])
        known = amounts[~np.isnan(amounts)]
        if len(np.unique(known)) <= FEWEST and feature != LENGTH:
            continue
        edges = {float(f"{each:.2g}") for each in np.quantile(known, _QUANTILES, method="lower")}
        # The roundest first, so that it is the one named where two part the cases alike.
        for edge in sorted(edges, key=lambda each: (len(f"{each:f}".strip("0.")), each)):
            value = f"{edge:f}".rstrip("0").rstrip(".")
            yield Condition(feature, value, "over"), amounts > edge
            yield Condition(feature, value, "under"), amounts < edge
