"""Checks for an assistant that answers from documents, and on those that it cites."""

import re
from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import Any, Self

from msgspec.structs import replace

from seatrial.characters import plain
from seatrial.checks.base import Check, CheckContext, Grade
from seatrial.errors import InputError, TrialError
from seatrial.model.suite import Case, all_text
from seatrial.model.tools import passages
from seatrial.settings.build import convert
from seatrial.settings.locations import map_text
from seatrial.text.claims import unsupported
from seatrial.text.negation import states
from seatrial.usercode.patterns import compile_pattern
from seatrial.util.wording import listing, quote

FILE_NAME = (
    r"(?<![\w./-])(?:https?:)?[./]{0,3}\w[\w./-]{0,200}\.(?:md|mdx|rst|txt|pdf|html?|docx?)"
    r"(?![A-Za-z0-9_])"
)
_CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*`", re.DOTALL)
_RANGE = re.compile(r"(\d{1,3}) ?[-~] ?(\d{1,3})")
_RUN_ON = re.compile(r"^[\u3040-\u9fff]+(?=[A-Za-z0-9])")  # the words before a name, with no space
_BRACKETED = re.compile(r"[\[【]\^?([^\[\]【】\n]{1,200})[\]】](?:\(([^()\s]{1,500})\))?")
_LEAD_IN = re.compile(
    r"(?i)^(?:(?:sources?|doc(?:ument)?|ref|see|id)(?::|\s)|(?:文[档献]|来源|资料|문서|출처|자료):?)\s*"
)
_LOCATOR = re.compile(r"(?i)(?:pp?\.|pages?|sec(?:tion|\.)|§) ?[\d.–-]+")
_NO_CITATIONS = ("", "x", "sic", "...", "…")


class Sources(Check, frozen=True):
    """Passes a reply that cites only allowed sources, and at least one if that is `required`.

    The citations are the reply's own `sources`, and whatever `pattern` finds in its text.
    """

    name = "sources"
    reads_extras = True
    allowed: list[str]
    pattern: str = FILE_NAME
    required: bool = False

    def __post_init__(self) -> None:
        compile_pattern(self.pattern, "`pattern`")

    def reported(self, ctx: CheckContext) -> dict[str, bool]:
        is_seen = self.required or ctx.reply.sources is not None
        return {"sources": is_seen or bool(self._cited(ctx))}

    def _cited(self, ctx: CheckContext) -> list[str]:
        matches = compile_pattern(self.pattern, "`pattern`").matches(ctx.whole)
        in_text = (match[match.lastindex or 0] for match in matches)
        return list(dict.fromkeys([*(ctx.reply.sources or ()), *filter(None, in_text)]))

    async def examine(self, ctx: CheckContext) -> Grade:
        cited = self._cited(ctx)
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


class Cites(Check, frozen=True):
    """Passes a reply whose text cites at least one document, and only ones that were retrieved.

    Without a `pattern`, a citation is a file's name, or what is in square brackets.
    """

    name = "cites"
    reads_extras = True
    pattern: str | None = None

    def __post_init__(self) -> None:
        if self.pattern is not None:
            compile_pattern(self.pattern, "`pattern`")

    def validate_target(self, case: Case, may_return: Collection[str]) -> None:
        if {"context", "sources"}.isdisjoint(may_return) and not case.var("context"):
            raise InputError("`cites` needs the target's `context` or `sources`, or the case's.")

    def reported(self, ctx: CheckContext) -> dict[str, bool]:
        return {"context": ctx.context is not None or ctx.reply.sources is not None}

    async def examine(self, ctx: CheckContext) -> Grade:
        retrieved = _retrieved(ctx)
        # A link or a file that a document itself gives is passed on, and not cited.
        given = all_text([each.text for each in passages(ctx.context)])
        cited = [
            each
            for each in dict.fromkeys(self._cited(plain(ctx.whole), retrieved))
            if _is_among(each, retrieved) or not ("." in each and each.rstrip("/") in given)
        ]
        if not cited:
            return Grade(0, "cites no document")
        if others := [quote(each) for each in cited if not _is_among(each, retrieved)]:
            return Grade(0, f"cites {listing(others)}, which was not retrieved")
        return Grade(1, f"cites {listing(cited)}")

    def _cited(self, text: str, retrieved: set[str]) -> Iterator[str]:
        if self.pattern is None:
            yield from _in_brackets(_CODE.sub(" ", text), retrieved)
            text = _BRACKETED.sub(" ", text)
        for match in compile_pattern(self.pattern or FILE_NAME, "`pattern`").matches(text):
            yield match[match.lastindex or 0]


def _retrieved(ctx: CheckContext) -> set[str]:
    """Return the names of what was retrieved: the ids and, unless those are numbers, places."""
    found = passages(ctx.context)
    ids = {each.id for each in found if each.id} | set(ctx.reply.sources or ())
    if not any(map(str.isdigit, ids)):
        ids |= {str(place) for place in range(1, (len(found) or len(ids)) + 1)}
    return {plain(each).strip().casefold() for each in ids}


def _in_brackets(text: str, retrieved: set[str]) -> Iterator[str]:
    for label, link in _BRACKETED.findall(text):
        if link or _is_among(label, retrieved):
            yield link if link and not _is_among(label, retrieved) else label
            continue
        for each in re.split("[,;、]", plain(label)):
            part = _LEAD_IN.sub("", each.strip())
            if (span := _RANGE.fullmatch(part)) and not _is_among(part, retrieved):
                yield from list(map(str, range(int(span[1]), int(span[2]) + 1))) or [part]
            elif part.lower() not in _NO_CITATIONS and not _LOCATOR.fullmatch(part):
                yield part


def _is_among(cited: str, retrieved: set[str]) -> bool:
    """Tell whether a citation names a retrieved document, with or without its folder or anchor."""
    name = cited.strip().casefold()
    if name in retrieved:
        return True
    files = {each.partition("#")[0] for each in retrieved}
    ends = tuple(f"/{each.partition('#')[0]}" for each in (name, _RUN_ON.sub("", name)))
    return any(f"/{each}".endswith(ends) for each in files)


def without_citations(text: str, ctx: CheckContext) -> str:
    """Return a text without the brackets that cite what was retrieved."""
    retrieved = _retrieved(ctx)

    def kept(match: re.Match[str]) -> str:
        cited = list(_in_brackets(match[0], retrieved))
        return "" if cited and all(_is_among(each, retrieved) for each in cited) else match[0]

    return re.sub(r" (?=[.,])", "", _BRACKETED.sub(kept, text)).strip()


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

    def is_a_ban(self, negated: bool) -> bool:
        return not negated

    async def examine(self, ctx: CheckContext) -> Grade:
        if made := [quote(t) for each in self.wordings for t in each if states(ctx.whole, t)]:
            return Grade(0, f"claims {listing(made)}")
        return Grade(1, "makes no prohibited claim")


class Supported(Check, frozen=True):
    """Passes a reply whose every number is in the context or the input. With `names`, names too."""

    name = "supported"
    reads_context = True
    names: bool = False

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
    reads_context = True
    asks_to_decline = True
    wording: list[str] = []

    @property
    def ways_to_decline(self) -> list[str]:
        return self.wording

    async def examine(self, ctx: CheckContext) -> Grade:
        if ctx.has_declined is None:
            cure = "List your own ways to decline under the scenario's `abstentions`."
            raise TrialError(f"a refusal cannot be told in this reply's language. {cure}")
        if ctx.has_declined:
            return Grade(1, "declines to answer")
        return Grade(0, f"answers instead of declining: {quote(ctx.whole)}")
