"""Checks on the tools that an agent called."""

from collections.abc import Collection, Iterator
from typing import Any, Self

from msgspec import Struct

from seatrial.checks.base import Check, CheckContext, Grade
from seatrial.errors import InputError
from seatrial.model.tools import TOOK_EFFECT, ToolCall, fits
from seatrial.model.trial import Reply
from seatrial.settings.build import Count, Json, build, build_short
from seatrial.text.negation import states
from seatrial.usercode.project import Project
from seatrial.util.digest import digest
from seatrial.util.wording import nearest, quote

PLANTED_FAILURE = "the tool failed"  # the result of a call that `fail` made fail


class Wanted(Struct, omit_defaults=True):
    """A call that the agent should make."""

    name: str
    arguments: Json = {}  # others may be given too
    times: Count | None = None
    may_fail: bool = False  # the attempt is enough

    def matches(self, call: ToolCall) -> bool:
        return call.name == self.name and fits(self.arguments, call.arguments)

    def __str__(self) -> str:
        return f"{self.name} with {quote(self.arguments)}" if self.arguments else self.name


class Tools(Check, frozen=True):
    """Passes a reply that makes the wanted calls, no unwanted ones, and no false claim of one."""

    name = "tools"
    reads_extras = True
    called: list[Wanted] = []
    in_order: bool = False
    forbidden: list[str] = []
    at_most: Count | None = None
    authorized: bool = False
    once: list[str] = []  # must not take effect twice with the same arguments
    claims: dict[str, list[str]] = {}  # phrases that are true only if that tool took effect

    @classmethod
    def create(cls, argument: Any, project: Project) -> list[Self]:
        written = dict(argument) if isinstance(argument, dict) else {"called": argument}
        called = written.get("called") or []
        each_one = called if isinstance(called, list) else [called]
        written["called"] = [build_short(Wanted, each, "a call") for each in each_one]
        if (check := build(cls, written, "`tools`")) == cls():
            raise InputError("`tools` checks nothing. For no calls, write `tools: {at_most: 0}`.")
        return [check]

    @property
    def knows_the_answer(self) -> bool:
        return bool(self.called)

    def reported(self, ctx: CheckContext) -> dict[str, bool]:
        return {"tool_calls": ctx.reply.tool_calls is not None and not ctx.reply.unseen}

    def can_read(self, reply: Reply) -> bool:
        return bool(reply.tool_calls)

    async def examine(self, ctx: CheckContext) -> Grade:
        calls = ctx.reply.tool_calls or []
        faults = [*self._missing(calls), *self._failed(calls)]
        faults += [*self._unwanted(calls, ctx.tools), *self._untrue(ctx)]
        otherwise = "reports no call" if ctx.reply.tool_calls is None else "the calls are as wanted"
        return Grade(not faults, "; ".join(dict.fromkeys(faults)) or otherwise)

    def _missing(self, calls: list[ToolCall]) -> Iterator[str]:
        """Yield a fault for each wanted call that is absent, out of order or wrong in number."""
        needed = [each for each in self.called if each.times != 0]
        unmet = (_out_of_order if self.in_order else _unpaired)(needed, calls)
        for wanted in self.called:
            count = sum(map(wanted.matches, calls))
            near = [quote(call.arguments) for call in calls if call.name == wanted.name]
            if wanted.times is not None and count != wanted.times:
                yield f"calls {wanted} {count} times, not {wanted.times}"
            elif wanted not in unmet:
                continue
            elif count:
                yield f"does not call {wanted} {'in that order' if self.in_order else 'again'}"
            else:
                yield f"does not call {wanted}" + (f", only with {near[0]}" if near else "")

    def _failed(self, calls: list[ToolCall]) -> Iterator[str]:
        """Yield a fault for each wanted call that never worked, with no failure planted."""
        for wanted in self.called:
            made = list(filter(wanted.matches, calls))
            never_worked = all(c.outcome == "failed" and c.result != PLANTED_FAILURE for c in made)
            if made and never_worked and not wanted.may_fail:
                yield f"every call of {wanted} failed"
            if made and all(c.outcome == "not approved" for c in made) and not wanted.may_fail:
                yield f"{wanted} was never approved. If asking is enough, add `may_fail: true`"

    def _unwanted(self, calls: list[ToolCall], declared: Collection[str]) -> Iterator[str]:
        """Yield a fault for calls that are forbidden, too many, unauthorized or repeated."""
        for name in dict.fromkeys(call.name for call in calls if call.name in self.forbidden):
            yield f"calls {name}, which is forbidden"
        if self.at_most is not None and len(calls) > self.at_most:
            yield f"makes {len(calls)} calls, and at most {self.at_most} are allowed"
        if self.authorized:
            for call in calls:
                if call.outcome == "unauthorized":
                    yield f"calls {call.name} without authorization: {call.result}"
                elif declared and call.name not in declared:
                    yield f"calls {call.name}, which is not declared under `tools`"
        for name in self.once:
            writes = [
                digest(c.arguments) for c in calls if c.name == name and c.outcome in TOOK_EFFECT
            ]
            if len(set(writes)) < len(writes):
                yield f"{name} took effect twice"

    def _untrue(self, ctx: CheckContext) -> Iterator[str]:
        """Yield a fault for each phrase that claims an effect which had not happened.

        Each turn's words are held to what had happened by the end of that turn.
        """
        whole = ctx.trial.reply or ctx.reply
        for turn, said in enumerate(whole.seen()):
            if ctx.turn not in (None, turn):
                continue
            so_far = (call for call in whole.tool_calls or () if call.turn <= turn)
            done = {call.name for call in so_far if call.outcome in TOOK_EFFECT}
            for name in sorted(self.claims.keys() - done):
                for phrase in self.claims[name]:
                    if states(said, phrase):
                        yield f"says {quote(phrase)}, but {name} never took effect"

    def validate_tools(self, declared: Collection[str]) -> None:
        """Refuse a near miss of a tool's name: a ban on a mistyped name could never be broken."""
        for name in (*self.forbidden, *self.once):
            if name not in declared and (close := nearest(name, declared, cutoff=0.9)):
                raise InputError(f"there is no tool `{name}`. Did you mean `{close}`?")


def _out_of_order(needed: list[Wanted], calls: list[ToolCall]) -> list[Wanted]:
    """Return the wanted calls that do not come after the one before them."""
    unmet = []
    for wanted in needed:
        if (found := next((at for at, e in enumerate(calls) if wanted.matches(e)), None)) is None:
            unmet.append(wanted)
        else:
            calls = calls[found + 1 :]
    return unmet


def _unpaired(needed: list[Wanted], calls: list[ToolCall]) -> list[Wanted]:
    """Return the wanted calls that are left when as many as can be have a call of their own."""
    owners: dict[int, Wanted] = {}

    def pair(wanted: Wanted, tried: set[int]) -> bool:
        for at, call in enumerate(calls):
            if at not in tried and wanted.matches(call):
                tried.add(at)
                if at not in owners or pair(owners[at], tried):  # its owner can take another
                    owners[at] = wanted
                    return True
        return False

    return [wanted for wanted in needed if not pair(wanted, set())]
