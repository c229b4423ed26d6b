"""Checks on what a reply means, by small models on this machine."""

from collections.abc import Callable
from typing import Any, Self

from msgspec import Struct
from msgspec.structs import replace

from seatrial import registry
from seatrial.checks.base import CheckContext, Grade, Graded, Render
from seatrial.settings.build import Share, build_short
from seatrial.text.claims import claims_in
from seatrial.usercode.project import Project
from seatrial.util.digest import further

WINDOW = 250  # words of context that an entailment model reads at once
STRIDE = 200  # words from the start of one window to the next


class _Settings(Struct):
    """The settings of `similar`, as a suite writes them."""

    min: Share | None = None
    to: list[str] = []
    model: str = "sentence-transformers/all-MiniLM-L6-v2"


class Similar(Graded, frozen=True):
    """Scores the cosine of two sentence embeddings: the answer's, and `expected`'s or `to`'s."""

    name = "similar"
    is_self_contained = False
    weights: Any
    min: float | None
    to: list[str]

    @classmethod
    def create(cls, argument: Any, project: Project) -> list[Self]:
        settings = build_short(_Settings, argument, "`similar`")
        return [
            cls(
                registry.part("local weights")(settings.model, project.folder),
                settings.min,
                settings.to,
            )
        ]

    @property
    def reads_expected(self) -> bool:
        return not self.to

    @property
    def identity(self) -> object:
        return [
            self.weights.fingerprint,
            self.min,
            self.to,
            *further(self, ("weights", "min", "to")),
        ]

    def filled_in(self, render: Render) -> Self:
        return self.reworded(lambda text: render(text, str))

    def reworded(self, reword: Callable[[str], str]) -> Self:
        return replace(self, to=list(map(reword, self.to)))

    async def examine(self, ctx: CheckContext) -> Grade:
        if self.to:
            text = ctx.whole
            others = self.to
        else:
            text = ctx.final
            others = ctx.case.answers
        cosine = await registry.part("model thread")(
            registry.part("similarity"), self.weights, text.strip(), others
        )
        score = min(max(round(cosine, 6), 0), 1)
        return Grade(score, f"similarity is {score:.2f}", is_graded=True)


def weakest_claim(weights: Any, parts: list[str], question: str, reply: str) -> tuple[float, str]:
    """Return the score and the text of the reply's sentence that is supported least.

    Each sentence is scored by the part of the context that supports it best.
    """
    return min(
        max(
            (max(registry.part("entailment")(weights, parts, wording)), wording)
            for wording in claim
        )
        for claim in claims_in(reply, question)
    )


def windows_of(context: str) -> list[str]:
    """Return a context in overlapping parts, each as long as an entailment model reads at once."""
    words = context.split()
    starts = range(0, max(len(words) - (WINDOW - STRIDE), 1), STRIDE)
    return [" ".join(words[start : start + WINDOW]) for start in starts]
