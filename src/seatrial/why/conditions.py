"""The conditions that a pattern is made of, and the words for them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from seatrial.stats import Flags
from seatrial.stats.subgroups import FEWEST
from seatrial.why.traits import COLUMN, LENGTH, Traits

MOST_CONDITIONS = 10_000  # the commonest
COMMON = 0.1  # a trait that this share of the cases has is also tried by its absence
_QUANTILES = np.concatenate(
    [np.arange(1, 20) / 20, tail := np.geomspace(0.003, 0.05, 24), 1 - tail]
)

# What the cases do, and what they do not.
_PREDICATES = {
    "label": ("expect {}", "do not expect {}"),
    "tag": ("have the tag {}", "lack the tag {}"),
    "kind": ("are of the kind {}", "are not of the kind {}"),
    "word": ("have {} in their input", "lack {} in their input"),
    "edited_word": ("had {} edited", "did not have {} edited"),
    "input_form": ("have inputs with {}", "have inputs without {}"),
    "script": ("have {} characters in their input", "have no {} characters in their input"),
    "tool": ("call {}", "do not call {}"),
    "document": ("retrieved {}", "did not retrieve {}"),
    "perturbation": ("fail under {}",),
    "check": ("fail the check {}",),
    "field": ("get the field {} wrong",),
    "answer": ("now say {}",),
    "phrase": ("now say {}",),
    "form": ("have a reply that is {}",),
    "error": ("end in the error {}",),
}
_UNQUOTED = ("input_form", "script", "form")
# Where several fit the same cases, the one that a person would think of first is named.
_BONUS = {"word": 0.0, "edited_word": -0.5, "phrase": 0.0, "answer": 1.0, "check": -0.5}
_USUAL_BONUS = 1.5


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
        if self.test != "has":
            return 0.0
        return _BONUS.get(self.feature, _USUAL_BONUS)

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
        predicate = _PREDICATES[self.feature][self.test == "lacks"]
        return predicate.format(value if self.feature in _UNQUOTED else f"`{value}`")


class Candidates(NamedTuple):
    """Conditions, and which cases meet each."""

    conditions: list[Condition]
    meets: Flags  # cases by conditions

    @classmethod
    def of(cls, columns: Sequence[tuple[Condition, Flags]], cases: int) -> "Candidates":
        meets = np.zeros((len(columns), cases), bool)
        for place, (_, column) in enumerate(columns):
            meets[place] = column
        return cls([condition for condition, _ in columns], np.ascontiguousarray(meets.T))


def causes_among(cases: Sequence[Traits]) -> Candidates:
    """Return the conditions worth trying as causes. Which cases broke plays no part in that."""
    columns = []
    for condition, column in _shared([each.causes for each in cases]):
        columns.append((condition, column))
        if column.mean() >= COMMON and condition.feature != "edited_word":
            columns.append((condition._replace(test="lacks"), ~column))
    return Candidates.of([*columns, *_thresholds(cases)], len(cases))


def symptoms_among(cases: Sequence[Traits], mute: set[str]) -> Candidates:
    """Return the conditions worth trying as symptoms, except those of the features in `mute`."""
    columns = _shared([each.symptoms for each in cases])
    return Candidates.of([each for each in columns if each[0].feature not in mute], len(cases))


def _shared(cases: Sequence[set[tuple[str, str]]]) -> Iterator[tuple[Condition, Flags]]:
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
