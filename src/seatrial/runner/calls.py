"""Gets a trial's reply from the recording, the cache or a call, and counts what it costs."""

import asyncio
import time
from collections.abc import Callable
from typing import Literal, Protocol

import msgspec
from msgspec.structs import replace

from seatrial.errors import TrialError
from seatrial.masking import secrets, without_secrets
from seatrial.metrics.efficiency import is_a_time
from seatrial.model.calls import NEEDS_A_KEY
from seatrial.model.trial import Reply, Request
from seatrial.recording.file import as_answer
from seatrial.recording.tape import TAPE
from seatrial.runner.pricing import Pricing
from seatrial.settings.locations import map_text
from seatrial.store import Store
from seatrial.targets import Target
from seatrial.util.digest import digest

CacheUse = Literal["read", "write", "off"]  # one that is read is written too


class Budget:
    """Holds one command's calls to `--max-cost`.

    A call starts only if it and those in flight still fit, going by the dearest so far.
    """

    def __init__(self, limit: float) -> None:
        self._limit = limit
        self._spent = 0.0
        self._in_flight = 0
        self._dearest: float | None = None
        self._settled = asyncio.Event()
        self.refusal: str | None = None

    async def admit(self, least: float) -> bool:
        """Wait until a call that costs at least so much may start. False if it never may."""
        while not self.refusal:
            # The first call goes alone, since nothing is known about its cost.
            is_blind = self._dearest is None and self._in_flight > 0
            expected = self._spent + (self._in_flight + 1) * max(self._dearest or 0, least)
            if not is_blind and self._limit > 0 and expected <= self._limit * (1 + 1e-9):
                self._in_flight += 1
                return True
            if self._in_flight:
                self._settled.clear()
                await self._settled.wait()
            else:
                self.refusal = (
                    f"${self._spent:.4g} may be spent, and --max-cost is ${self._limit:g}."
                )
        return False

    def settle(self, cost: float | None, *, was_answered: bool) -> None:
        """Count what an admitted call came to."""
        self._in_flight -= 1
        if not was_answered:
            self._spent += self._dearest or cost or 0
        elif cost is not None:
            self._spent += cost
            self._dearest = max(cost, self._dearest or 0)
        else:
            self.refusal = "a reply came with no cost, so --max-cost cannot hold. Set `price`."
        self._settled.set()


class Calls(Protocol):
    """Makes a target's calls, here or on a cluster."""

    retries: int

    async def __call__(self, request: Request) -> Reply: ...

    async def close(self) -> None: ...


def cache_key(target: Target, store: Store, request: Request, repeat: int) -> str | None:
    """Return the key of one sample of a request, or None if the target cannot be cached."""
    if (identity := target.cache_key(request)) is None:
        return None
    # Projects can share a store, and each may have an app.py of its own.
    images = (image.identity for image in request.images)
    return digest([identity, repeat, None if target.is_model else store.folder, *images], 32)


class ReplySource:
    """Gives one target's replies: replayed, cached, or from a call that is priced and budgeted.

    `by` is its name in a recording, which is empty for what is on trial, and None to stay out.
    """

    def __init__(
        self,
        target: Target,
        caller: Calls,
        store: Store,
        budget: Budget | None,
        cache: CacheUse,
        by: str | None = "",
    ) -> None:
        self.target = target
        self.caller = caller
        self.budget = budget
        self.pricing = Pricing(target, store)
        self._least_cost = self.pricing.per_call  # now, as loading the list would slow a call
        self._store = store
        self._cache = "write" if cache == "read" and not store.has_a_cache() else cache
        self._started = time.time()
        self._by = by
        if target.recorder:
            target.recorder.by = by or ""

    async def reply(
        self, request: Request, repeat: int, vet: Callable[[Reply], object] | None = None
    ) -> Reply | None:
        """Return a reply, or None if the budget forbids the call.

        A fresh reply is cached unless `vet` raises.
        """
        target = self.target
        tape = None if self._by is None or target.recorder else TAPE.get()
        entry = None
        if tape and tape.is_kept and (asked := target.asked(request)):
            entry = tape.begin(asked._replace(by=self._by) if self._by else asked)
        elif tape:
            tape.is_live = True
        if entry and entry.is_replayed:
            target.counts["replayed"] += 1
            replayed = msgspec.convert(entry.answer, Reply)
            return self.scrubbed(replace(self.pricing.priced(replayed), is_replayed=True))
        if target.lacks_key:
            if tape:
                tape.lacks_key = True
            raise TrialError(NEEDS_A_KEY)
        reply = await self._stored_or_fresh(request, repeat, vet)
        if entry and reply:
            entry.answer = as_answer(reply)
        return reply

    async def _stored_or_fresh(
        self, request: Request, repeat: int, vet: Callable[[Reply], object] | None
    ) -> Reply | None:
        key = None if self._cache == "off" else cache_key(self.target, self._store, request, repeat)
        cached = self._store.cached(key) if key and self._cache == "read" else None
        # Two cases with one input are two samples, so a run does not read its own replies.
        if cached and (cached.cached_at or 0) < self._started:
            cached.cost = self.pricing.cost(cached)
            return cached
        if self.budget and not await self.budget.admit(self._least_cost):
            return None
        # A call that fails may be billed all the same.
        cost = self.pricing.estimate(request) if self.budget else None
        was_answered = False
        if self.target.is_live and not self.target.recorder:
            self.target.counts["live"] += 1
        try:
            reply = await self.caller(replace(request, repeat=repeat) if repeat else request)
            reply = self.scrubbed(reply)
            if self.target.is_an_application:
                reply = _as_its_user_had_it(reply)
            if vet:
                vet(reply)
            if (
                key and without_secrets(reply) is reply
            ):  # with a secret masked, it might score otherwise
                self._store.remember(key, reply)  # before it is priced: the price may change
            reply = self.pricing.priced(reply)
            cost = 0.0 if reply.model_calls == [] and reply.cost is None else reply.paid
            was_answered = True
            return reply
        finally:
            if self.budget:
                self.budget.settle(cost, was_answered=was_answered)

    def scrubbed(self, reply: Reply) -> Reply:
        """Return the reply with the keys in use masked, before a check or a judge sees it."""
        scrub = self.target.environment.keys.mask
        arguments = [call.arguments for call in reply.tool_calls or ()]
        extras = [arguments, reply.sources, reply.context, reply.metadata]
        sent = [*reply.said(), *map(str, filter(None, extras))]
        reply.holds_a_key |= any(map(secrets.in_use.are_in, sent))
        reply.shows_reasoning = self.target.is_an_application and reply.seen() != reply.said()
        if (output := scrub(reply.output)) != reply.output:
            reply.output = output
            reply.logprobs = None  # the tokens would spell it out
        reply.model = reply.model and scrub(reply.model)
        if reply.has_extras or reply.model_calls:
            return msgspec.convert(map_text(msgspec.to_builtins(reply), scrub), Reply)
        return reply


def _as_its_user_had_it(reply: Reply) -> Reply:
    """Return an application's reply with its steps and, if a call was replayed, with no times."""
    if reply.tool_calls is not None:
        reply.steps = 1 + len(reply.tool_calls)
    if not (reply.model_calls and (reply := reply.with_totals()).is_replayed):
        return reply
    own = {name: n for name, n in (reply.metrics or {}).items() if not is_a_time(name)}
    return replace(reply, latency=None, measures=None, metrics=own or None)
