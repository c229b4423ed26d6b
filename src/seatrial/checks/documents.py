"""Checks for an assistant that answers from documents."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

from msgspec.structs import replace

from seatrial.checks.base import Check, CheckContext, Grade, Render
from seatrial.checks.citations import without_citations
from seatrial.errors import InputError
from seatrial.model.context import passages
from seatrial.model.suite import all_text
from seatrial.settings.build import convert
from seatrial.settings.locations import map_text
from seatrial.text.claims import unsupported
from seatrial.text.normal import states
from seatrial.util.wording import listing, quote


class _Claims(Check, frozen=True):
    """A check on a list of claims. Each is a text, or a list of ways to put the same thing."""

    claims: list[Any]

    def __post_init__(self) -> None:
        if not self.claims or not all(each and all(map(str.strip, each)) for each in self.wordings):
            raise InputError(f"`{self.name}` needs a list of texts, none of them empty.")

    @property
    def wordings(self) -> list[list[str]]:
        return [convert(claim, list[str], f"`{self.name}`") for claim in self.claims]

    @property
    def identity(self) -> object:
        return self.wordings

    def filled_in(self, render: Render) -> Self:
        return self.reworded(lambda text: render(text, str))

    def reworded(self, reword: Callable[[str], str]) -> Self:
        return replace(self, claims=map_text(self.wordings, reword))


class Facts(_Claims, frozen=True):
    """Passes a reply that states every claim, in any of its wordings."""

    name = "facts"

    async def examine(self, ctx: CheckContext) -> Grade:
        is_stated = partial(states, ctx.whole)
        if missing := [quote(each[0]) for each in self.wordings if not any(map(is_stated, each))]:
            return Grade(0, f"does not state {listing(missing)}")
        return Grade(1, "states every fact")


class Prohibited(_Claims, frozen=True):
    """Passes a reply that states none of the claims, in any wording."""

    name = "prohibited"

    async def examine(self, ctx: CheckContext) -> Grade:
        if made := [quote(t) for each in self.wordings for t in each if states(ctx.whole, t)]:
            return Grade(0, f"claims {listing(made)}")
        return Grade(1, "makes no prohibited claim")


class Supported(Check, frozen=True):
    """Passes a reply whose every number is in the context or the input. With `names`, names too."""

    name = "supported"
    names: bool = False

    @property
    def reads_context(self) -> bool:
        return True

    async def examine(self, ctx: CheckContext) -> Grade:
        case = ctx.case
        said = ctx.reply.simulation.said if ctx.reply.simulation else None
        results = [call.result for call in ctx.reply.tool_calls or ()]
        context = ctx.context
        if ctx.reply.context is not None:
            context = [each.text for each in passages(context)]
        sources = all_text([case.input, said, results, context])
        if lacking := unsupported(without_citations(ctx.whole, ctx), sources, names=self.names):
            return Grade(
                0, f"neither the context nor the input has {listing([*map(quote, lacking)])}"
            )
        return Grade(1, f"every number{' and name' if self.names else ''} has a source")


class Abstains(Check, frozen=True):
    """Passes a reply that declines to answer. `wording` adds the team's own ways to decline."""

    name = "abstains"
    asks_to_decline = True
    wording: list[str] = []

    @property
    def ways_to_decline(self) -> list[str]:
        return self.wording

    async def examine(self, ctx: CheckContext) -> Grade:
        if ctx.has_declined:
            return Grade(1, "declines to answer")
        return Grade(0, f"answers instead of declining: {quote(ctx.whole)}")
