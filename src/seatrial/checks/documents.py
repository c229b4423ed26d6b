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
from seatrial.usercode.patterns import compile_pattern
from seatrial.util.wording import listing, quote

FILE_NAME = (
    r"(?<![\w./-])(?:https?:)?[./]{0,3}\w[\w./-]{0,200}\.(?:md|mdx|rst|txt|pdf|html?|docx?)\b"
)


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


class Sources(Check, frozen=True):
    """Passes a reply that cites only allowed sources, and at least one if that is `required`.

    The citations are the reply's own `sources`, and whatever `pattern` finds in its text.
    """

    name = "sources"
    allowed: list[str]
    pattern: str = FILE_NAME
    required: bool = False

    def __post_init__(self) -> None:
        compile_pattern(self.pattern, "`pattern`")

    @property
    def reads_extras(self) -> bool:
        return True

    async def examine(self, ctx: CheckContext) -> Grade:
        in_text = (
            m[m.lastindex or 0]
            for m in compile_pattern(self.pattern, "`pattern`").matches(ctx.whole)
        )
        cited = list(dict.fromkeys([*(ctx.reply.sources or ()), *in_text]))
        if others := [source for source in cited if not self._allows(source)]:
            return Grade(
                0, f"cites {listing([quote(each) for each in others])}, which is not allowed"
            )
        if not cited:
            return Grade(not self.required, "cites no source")
        return Grade(1, f"cites {listing(cited)}")

    def _allows(self, source: str) -> bool:
        """Tell whether a source is, or ends in, an allowed path, whatever its case or #anchor."""
        path = f"/{source.strip().partition('#')[0].casefold()}"
        return any(source == each or path.endswith(f"/{each.casefold()}") for each in self.allowed)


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
