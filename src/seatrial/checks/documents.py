"""Checks for an assistant that answers from documents."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

from msgspec.structs import replace

from seatrial.checks.base import Check, CheckContext, Grade, Render
from seatrial.errors import InputError
from seatrial.settings.build import convert
from seatrial.settings.locations import map_text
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
