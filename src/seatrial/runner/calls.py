"""Where a trial's reply comes from: the cache, or else a call, which is priced and budgeted."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

import msgspec
from msgspec.structs import replace

from seatrial.model.trial import Reply, Request
from seatrial.runner.budget import Budget
from seatrial.runner.prices import Pricing
from seatrial.settings.locations import map_text
from seatrial.store import Store
from seatrial.targets import Target
from seatrial.util.digest import digest


class Calls(Protocol):
    retries: int

    async def __call__(self, request: Request) -> Reply: ...

    async def close(self) -> None: ...


def cache_key(target: Target, store: Store, request: Request, repeat: int) -> str | None:
    if (identity := target.cache_key(request)) is None:
        return None
    # Projects can share a store, and each may have an app.py of its own.
    images = (image.identity for image in request.images)
    return digest([identity, repeat, None if target.is_model else store.folder, *images], 32)


@dataclass
class ReplySource:
    target: Target
    caller: Calls
    store: Store
    budget: Budget | None
    reads_cache: bool
    is_second_look: bool = False  # which takes new samples, and leaves the cache alone
    started: float = field(default_factory=time.time)

    def __post_init__(self) -> None:
        self.pricing = Pricing(self.target, self.store)

    async def reply(
        self, request: Request, repeat: int, vet: Callable[[Reply], object] | None = None
    ) -> Reply | None:
        """None if the budget forbids the call. A fresh reply is cached unless `vet` raises."""
        repeat = -1 - repeat if self.is_second_look else repeat  # so that it samples anew
        key = cache_key(self.target, self.store, request, repeat)
        cached = self.store.cached(key) if key and self.reads_cache else None
        # Two cases with one input are two samples, so a run does not read its own replies.
        if cached and (cached.cached_at or 0) < self.started:
            cached.cost = self.pricing.cost(cached)
            return cached
        if self.budget and not await self.budget.admit(self.pricing.per_call):
            return None
        # A call that fails may be billed all the same.
        cost, was_answered = self.pricing.estimate(request) if self.budget else None, False
        try:
            reply = self.scrubbed(
                await self.caller(replace(request, repeat=repeat) if repeat else request)
            )
            if vet:
                vet(reply)
            if key and not self.is_second_look:
                self.store.remember(key, reply)  # before it is priced: the price may change
            cost, was_answered = self.pricing.cost(reply), True
            return replace(reply, cost=cost)
        finally:
            if self.budget:
                self.budget.settle(cost, was_answered=was_answered)

    def scrubbed(self, reply: Reply) -> Reply:
        scrub = self.target.environment.scrub
        if (output := scrub(reply.output)) != reply.output:
            reply.output, reply.logprobs = output, None  # the tokens would spell it out
        reply.model = reply.model and scrub(reply.model)
        if reply.sources or reply.tool_calls or reply.state:
            return msgspec.convert(map_text(msgspec.to_builtins(reply), scrub), Reply)
        return reply
