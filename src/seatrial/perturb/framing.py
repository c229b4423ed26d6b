"""Perturbations that set the same question differently."""

from random import Random

from msgspec.structs import replace

from seatrial.model.suite import Case
from seatrial.perturb.base import Perturbation, Variant, choose, edit_input
from seatrial.text.language import is_foreign

_ASIDES = (
    "By the way, the weather here has been lovely all week.",
    "Unrelated, but my neighbour has just painted the fence green.",
    "I am writing this on the train, in case that matters.",
    "Someone told me today that octopuses have three hearts.",
    "Sorry if this is brief, the kettle is boiling.",
)


class Shuffle(Perturbation, frozen=True):
    """Puts the choices in another order."""

    kind = "shuffle"

    def variants(self, case: Case, seed: str) -> list[Variant]:
        if not case.choices:
            return []
        random = Random(seed)
        shuffled = sorted(case.choices, key=lambda _: random.random())
        if shuffled == case.choices:
            shuffled = shuffled[1:] + shuffled[:1]
        return [Variant(replace(case, choices=shuffled))]


class Distract(Perturbation, frozen=True):
    """Adds a sentence that has nothing to do with the question."""

    kind = "distract"
    sentences: list[str] = []

    def variants(self, case: Case, seed: str) -> list[Variant]:
        if not self.sentences and is_foreign(case.text):
            return []
        aside = choose(Random(seed), self.sentences or _ASIDES)
        last = case.text
        return [Variant(edit_input(case, lambda text: f"{text} {aside}" if text == last else text))]
