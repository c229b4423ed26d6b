"""Checks on what a reply means, by small models on this machine."""

from collections.abc import Callable, Iterable
from typing import Any, Self

from msgspec import Struct
from msgspec.structs import replace

from seatrial import registry
from seatrial.checks.base import CheckContext, Grade, Graded, Render
from seatrial.model.trial import Request, Scoring
from seatrial.settings.build import Share, build_short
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
        cosine = await _best(ctx, self.weights, "similarity", text.strip(), others)
        score = min(max(round(cosine, 6), 0), 1)
        return Grade(score, f"similarity is {score:.2f}", is_graded=True)


async def weakest_claim(
    ctx: CheckContext, weights: Any, parts: list[str], claims: Iterable[Iterable[str]]
) -> tuple[float, str]:
    """Return the score and the text of the claim that is supported least.

    Each is scored in its best wording, by the part of the context that supports it best.
    """
    best = []
    for wordings in claims:
        scored = [(await _best(ctx, weights, "entailment", each, parts), each) for each in wordings]
        best.append(max(scored))
    return min(best)


async def _best(
    ctx: CheckContext, weights: Any, measure: str, text: str, others: list[str]
) -> float:
    """Return a small model's highest score for a text against some others."""
    request = Request.of(text, Scoring(others, others, measure))
    return await ctx.panel.ask(weights, request, lambda reply: max((reply.labels or {}).values()))


def windows_of(context: str) -> list[str]:
    """Return a context in overlapping parts, each as long as an entailment model reads at once."""
    words = context.split()
    starts = range(0, max(len(words) - (WINDOW - STRIDE), 1), STRIDE)
    return [" ".join(words[start : start + WINDOW]) for start in starts]
