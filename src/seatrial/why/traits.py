"""What can be said of one case: of what it asked, and of how it was answered."""

import re
import unicodedata
from collections.abc import Iterator, Set
from functools import lru_cache
from typing import NamedTuple

from seatrial.characters import plain
from seatrial.masking import mask
from seatrial.model.run import Record
from seatrial.model.talk import documents_of
from seatrial.model.trial import ALL_FIELDS, ORIGINAL, REFUSALS, Reply, Trial, perturbation_of
from seatrial.text.abstention import declines
from seatrial.text.normal import UNSPACED
from seatrial.text.words import is_foreign

Trait = tuple[str, str]  # a feature, and its value

LONGEST_INPUT = 3000  # characters that words are taken from
LONGEST_REPLY = 600
PHRASE = 3  # words
SHORT_ANSWER = 40  # characters

LENGTH = "input_length"
COLUMN = "column:"
_SYMPTOMS = {"error", "perturbation", "field", "check", "answer", "phrase", "form"}

_WORD = re.compile(r"\w+(?:'\w+)?|[^\w\s]")
_REPLY_WORD = re.compile(r"\[masked \w+\]|\w+(?:'\w+)?")
_NUMBER = re.compile(r"-?\d{1,15}(?:\.\d+)?")
_HAS_DIGIT = re.compile(r"\d").search


class Traits(NamedTuple):
    """A case's traits. Causes were there before it was marked, and symptoms describe its reply."""

    causes: set[Trait]
    amounts: dict[str, float]  # causes too, by feature
    symptoms: set[Trait]


def traits_of(
    record: Record, trial: Trial, original: Trial, features: Set[str] | None = None
) -> Traits:
    """Return the traits of a case, given the trial that tells most about it.

    Given `features`, it may leave out the others.
    """
    text = _asked(original)
    traits = Traits(set(), {LENGTH: len(text)}, set())
    if features is None or "word" in features:
        traits.causes.update(("word", word) for word in _words(text))
    if features is None or features & {"input_form", "script"}:
        traits.causes.update(_of_the_input(text))
    if features is None or features & _SYMPTOMS:
        traits.symptoms.update(symptoms_of(trial))
    if record.label is not None:
        traits.causes.add(("label", record.label))
    elif len(original.expected) == 1 and len(original.expected[0]) <= SHORT_ANSWER:
        traits.causes.add(("label", original.expected[0]))
    traits.causes.update(("tag", tag) for tag in record.tags or ())
    for name, value in ((record.columns or {}) | (record.labels or {})).items():
        feature = name if name == "kind" else COLUMN + name
        if features is not None and feature not in features:
            continue
        traits.causes.add((feature, _safe(value)))
        if _NUMBER.fullmatch(value):
            traits.amounts[feature] = float(value)
    if reply := trial.reply:
        traits.causes.update(("tool", call.name) for call in reply.tool_calls or ())
        traits.causes.update(("document", each) for each in documents_of(reply))
    if trial.variant != ORIGINAL:
        kept = _words(_asked(trial))
        traits.causes.update(("edited_word", word) for word in _words(text) - kept)
    return traits


def _asked(trial: Trial) -> str:
    if not (trial.reply and trial.reply.turns):
        return trial.input
    return "\n".join(each["content"] for each in trial.messages if each["role"] == "user")


def _safe(text: str) -> str:
    return mask(text) if "@" in text or _HAS_DIGIT(text) else text


@lru_cache(maxsize=2)
def _words(text: str) -> frozenset[str]:
    text = plain(_safe(text[:LONGEST_INPUT])).lower()
    return frozenset(_WORD.findall(text if text.isascii() else UNSPACED.sub(r" \1 ", text)))


def _of_the_input(text: str) -> Iterator[Trait]:
    if _HAS_DIGIT(text):
        yield "input_form", "a digit"
    if "\n" in text:
        yield "input_form", "several lines"
    if text.isupper():
        yield "input_form", "only capitals"
    elif text[:1].islower():
        yield "input_form", "a lower-case start"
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


def symptoms_of(trial: Trial) -> Iterator[Trait]:
    """Yield what is wrong with a trial, or unusual in its reply."""
    if trial.error:
        yield "error", trial.error[:80]
    if trial.passed is False:
        if trial.variant != ORIGINAL:
            yield "perturbation", perturbation_of(trial.variant)
        for check in trial.checks:
            wrong = [
                path for path, n in (check.fields or {}).items() if n < 1 and path != ALL_FIELDS
            ]
            if wrong and not check.is_malformed:
                yield from (("field", path) for path in wrong)
            elif not check.passed:
                yield "check", check.name
    if trial.reply:
        yield from _of_the_reply(trial, trial.reply)


def _of_the_reply(trial: Trial, reply: Reply) -> Iterator[Trait]:
    text = reply.text.strip()
    if trial.has_choices and trial.answer is not None:
        yield "answer", trial.answer
    elif text:
        if len(text) <= SHORT_ANSWER:
            yield "answer", _safe(text)
        yield from (("phrase", each) for each in phrases_in(text))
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


def words_in_reply(text: str) -> list[str]:
    return _REPLY_WORD.findall(plain(_safe(text[:LONGEST_REPLY])).lower())


def phrases_in(text: str) -> set[str]:
    words = words_in_reply(text)
    return {" ".join(words[at : at + PHRASE]) for at in range(len(words) - PHRASE + 1)}
