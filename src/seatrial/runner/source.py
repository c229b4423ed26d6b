"""Where a trial's reply comes from: the cache, or else a call, which is priced and budgeted."""

import time
from dataclasses import dataclass, field
from typing import Protocol

from msgspec.structs import replace

from seatrial.core.digest import digest
from seatrial.core.source import map_text
from seatrial.core.trial import Reply, Request
from seatrial.runner.budget import Budget
from seatrial.runner.prices import Pricing
from seatrial.store import Store
from seatrial.targets import Target


class Calls(Protocol):
    retries: int

    async def __call__(self, request: Request) -> Reply: ...

    async def close(self) -> None: ...


def cache_key(target: Target, store: Store, request: Request, repeat: int) -> str | None:
    if (identity := target.cache_key(request)) is None:
        return None
    # Projects can share a store, and each may have an app.py of its own.
    return digest([identity, repeat, None if target.is_model else store.folder], 32)


@dataclass
class Source:
    target: Target
    caller: Calls
    store: Store
    budget: Budget | None
    reads_cache: bool
    writes_cache: bool = True
    started: float = field(default_factory=time.time)

    def __post_init__(self) -> None:
        self._pricing = Pricing(self.target, self.store)

    async def reply(self, request: Request, repeat: int) -> Reply | None:
        """None if the budget does not allow the call."""
        key = cache_key(self.target, self.store, request, repeat)
        cached = self.store.cached(key) if key and self.reads_cache else None
        # Two cases with one input are two samples, so a run does not read its own replies.
        if cached and (cached.cached_at or 0) < self.started:
            cached.cost = self._pricing.cost(cached)
            return cached
        if self.budget and not await self.budget.admit(self._pricing.per_call):
            return None
        # A call that fails may be billed all the same.
        cost, was_answered = self._pricing.estimate(request) if self.budget else None, False
        try:
            reply = await self._call(request, key)
            cost, was_answered = self._pricing.cost(reply), True
            return replace(reply, cost=cost)
        finally:
            if self.budget:
                self.budget.settle(cost, was_answered=was_answered)

    async def _call(self, request: Request, key: str | None) -> Reply:
        reply = await self.caller(request)
        scrub = self.target.environment.scrub
        if (output := scrub(reply.output)) != reply.output:
            reply.output, reply.logprobs = output, None  # the tokens would spell it out
        reply.model = reply.model and scrub(reply.model)
        if reply.sources or reply.tool_calls:
            reply.sources, reply.tool_calls = map_text([reply.sources, reply.tool_calls], scrub)
        if key and self.writes_cache:
            self.store.remember(key, reply)  # before it is priced: the price may change
        return reply
