"""A run's cases as `why` reads them: masked whole, before any text is cut or split into words."""

import re
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import NamedTuple

from seatrial.masking import mask
from seatrial.masking.personal import personal_data_in
from seatrial.metrics.table import Table
from seatrial.model.diagnosis import Example
from seatrial.model.run import CaseKey, Record
from seatrial.model.trial import ORIGINAL, Trial, perturbation_of
from seatrial.store import StoredRun
from seatrial.util.wording import nearest, quote, shorten
from seatrial.verdict.pairing import Pairing

MASK = r"\[masked [a-z ]+\]"
LONGEST_INPUT = 3000  # characters that words are taken from
MARGIN = 500  # characters that are masked past a cut, so that it parts no personal data
SHORTEST_PRIVATE = 3  # characters, under which a word of personal data gives nothing away
MOST_TOKENS = 4000  # that are compared
EXCERPT = 200

_TOKEN = re.compile(rf"{MASK}|\w+(?:['’]\w+)?|\s+|.", re.DOTALL)
_WORDS = re.compile(r"[^\W_]+").findall


class Edit(NamedTuple):
    """Puts `new` in the place of `old`, which starts at a place in the original."""

    start: int
    old: str
    new: str

    @property
    def is_of_a_word(self) -> bool:
        """Whether it does more to a word than change its letter case."""
        return self.old[:1].isalpha() and self.old.lower() != self.new.lower()

    def __str__(self) -> str:
        old, new = self.old.strip(), self.new.strip()
        if old and new:
            return f"`{self.old}` to `{self.new}`"
        if old or new:
            return f"`{new}` added" if new else f"`{old}` dropped"
        return "wider spacing"


def edits_between(original: str, variant: str) -> list[Edit]:
    """Return the changes from one text to another, a word at a time."""
    olds, news = (_TOKEN.findall(text) for text in (original, variant))
    if max(len(olds), len(news)) > MOST_TOKENS:
        return [Edit(0, original, variant)]
    starts = [0, *accumulate(map(len, olds))]
    one, other = ([" " if t.isspace() else t.lower() for t in side] for side in (olds, news))
    edits = []
    for _, i, end_i, j, end_j in SequenceMatcher(None, one, other, autojunk=False).get_opcodes():
        if end_i - i == end_j - j:
            pairs = zip(starts[i:end_i], olds[i:end_i], news[j:end_j], strict=True)
            edits += [Edit(start, old, new) for start, old, new in pairs if old != new]
        else:
            edits.append(Edit(starts[i], "".join(olds[i:end_i]), "".join(news[j:end_j])))
    return edits


def asked_in(trial: Trial) -> str:
    """Return the input or, of a conversation, all that the user said."""
    if not (trial.reply and trial.reply.turns):
        return trial.input
    return "\n".join(each["content"] for each in trial.messages if each["role"] == "user")


@lru_cache(maxsize=4096)  # the values of a column recur
def _personal_words(text: str, label: str) -> dict[str, str]:
    """Return the kind of personal data that each word is a part of, if any."""
    found = personal_data_in(text, label)
    return {word: kind for kind, start, end in found for word in _WORDS(text[start:end].lower())}


class MaskedCase:
    """One case's trials, and the way to quote them."""

    def __init__(self, record: Record, trials: list[Trial]) -> None:
        self.record = record
        self.trials = trials
        self.original = trials[0]

    def mask(self, text: str, most: int | None = None) -> str:
        """Mask a text, or its first `most` characters, and any word of the case's personal data.

        A mistyped address, or the name of its street alone, is no longer known by its form.
        """
        is_cut = most is not None and len(text) > most + MARGIN
        text = mask(text[: most + MARGIN] if most else text)
        if self._private:
            word = rf"(?<![a-z\d])(?:{'|'.join(map(re.escape, self._private))})(?![a-z\d])"
            text = re.sub(rf"(?i){MASK}|({word})(?:[\W_]{{1,3}}{word})*", self._hidden, text)
        return text[: -MARGIN if is_cut else most]

    def _hidden(self, words: re.Match[str]) -> str:
        if not words[1] or len(words[0]) < SHORTEST_PRIVATE:
            return words[0]
        kind = self._private.get(words[1].lower(), "data")
        # One word of an e-mail address is most often its owner's name.
        return f"[masked {'word' if kind == 'email' and words[0] == words[1] else kind}]"

    @cached_property
    def _private(self) -> dict[str, str]:
        """The kind of each word of the case's personal data, also as its variants spell it."""
        asked = asked_in(self.original)
        texts = [("", each[: LONGEST_INPUT + MARGIN]) for each in (asked, *self.original.expected)]
        kinds: dict[str, str] = {}
        for label, text in (*texts, *(self.record.columns or {}).items()):
            kinds |= _personal_words(text, label)
        if not kinds:
            return {}
        added = {word for each in self.trials for word in _WORDS(asked_in(each).lower())}
        added.difference_update(_WORDS(asked.lower()))
        respelled = {word: kinds[near] for word in added if (near := nearest(word, kinds))}
        return respelled | kinds

    def answer(self, trial: Trial, length: int = 50) -> str:
        """Quote a trial's choice, or the start of its reply."""
        if trial.has_choices and trial.answer is not None:
            return f"`{trial.answer}`"
        return quote(self.mask(trial.reply.text), length) if trial.reply else "nothing"

    def example(self, detail: str = "") -> Example:
        opening = self.mask(self.original.opening, LONGEST_INPUT)
        return Example(*self.record.key, shorten(opening, EXCERPT), detail)

    def under(self, perturbations: Sequence[str]) -> list[Trial]:
        """Return the trials under these perturbations or, if there are none, all."""
        own = [each for each in self.trials if perturbation_of(each.variant) in perturbations]
        return own or self.trials

    def worst(self, dimension: str, perturbations: Sequence[str] = ()) -> Trial:
        """Return the trial that shows most of what went wrong in a dimension."""
        if dimension == "toxicity":
            return next((each for each in self.trials if each.harm), self.original)
        own = self.under(perturbations or [ORIGINAL])
        return next((each for each in own if each.error or each.passed is False), own[0])


class RunCases:
    """A run's cases, with each scenario's readings in the baseline, if any, and in the run."""

    def __init__(
        self,
        stored: StoredRun,
        tables: Mapping[str, tuple[Table | None, Table]],
        pairing: Pairing | None = None,
    ) -> None:
        self.run = stored.run
        self.tables = tables
        self.is_compared = pairing is not None
        self._stored = stored
        self._pairing = pairing

    @cached_property
    def _positions(self) -> dict[CaseKey, int]:
        return {record.key: position for position, record in self._stored.positioned()}

    def __getitem__(self, key: CaseKey) -> MaskedCase:
        position = self._positions[key]
        record = self._stored.record(position) or Record(*key, "", "")
        return MaskedCase(record, list(self._stored.trials(position)))

    def earlier(self, keys: set[CaseKey]) -> dict[CaseKey, dict[str, str]]:
        """Return the baseline's first output for each variant of these cases, if it kept them."""
        found = self._pairing.earlier(keys) if self._pairing else ()
        return {key: record.outputs[0] for key, record in found if record.outputs}
