"""Gets a trial's reply from the cache or from a call, and keeps count of what it costs."""

import asyncio
import ipaddress
import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, Literal, Protocol
from urllib.parse import urlsplit

import msgspec
from msgspec.structs import replace

from seatrial.errors import InputError
from seatrial.masking import masked
from seatrial.model.trial import Reply, Request
from seatrial.settings.locations import map_text
from seatrial.store import Store
from seatrial.targets import Spec, Target
from seatrial.targets.base import Price
from seatrial.targets.served import ServedTarget
from seatrial.util.digest import digest

# Beyond this, a listed price may step up, so the remembered rates are not used.
FLAT_UP_TO_TOKENS = 30_000

CacheUse = Literal["read", "write", "off"]  # one that is read is written too


class Pricing:
    """What a target's replies cost: by the user's price, or a listed one. Unknown is not 0."""

    def __init__(self, target: Target, store: Store | None) -> None:
        self._own = target.options.price
        self._store = store
        self._listing: dict[str, str] | None = None
        if self._own and self._own.like:
            like = Spec.parse(self._own.like)
            self._listing = {"provider_id": like.kind, "model_ref": like.subject}
            if not self.price:
                raise InputError(
                    f"no price is listed for {self._own.like}. Give `input` and `output`."
                )
        elif not self._own and isinstance(target, ServedTarget) and not _is_local(target.url):
            self._listing = {"provider_api_url": target.url, "model_ref": target.model}

    @cached_property
    def price(self) -> Price | None:
        if self._listing is None:
            return self._own
        # The price list takes most of a second to load, so its answer is kept for the day.
        key = digest(["price", self._listing, str(datetime.now(UTC).date())], 32)
        if self._store and (remembered := self._store.recall(key)):
            return msgspec.json.decode(remembered[1], type=Price | None)
        price = self._rates()
        if self._store:
            self._store.remember(key, price)
        return price

    @property
    def per_call(self) -> float:
        return (self.price.call if self.price else None) or 0.0

    def estimate(self, request: Request) -> float | None:
        sent, received = request.likely_tokens
        return self.cost(Reply("", input_tokens=sent, output_tokens=received))

    def cost(self, reply: Reply) -> float | None:
        """Return a reply's cost: by the user's price, or else as reported, or else as listed."""
        if (reply.cost is not None and not self._own) or not (price := self.price):
            return reply.cost
        if reply.input_tokens is None or reply.output_tokens is None:
            return reply.cost if price.input or price.output else price.call
        if self._listing and reply.input_tokens > FLAT_UP_TO_TOKENS:
            return self._listed(reply)
        read, written = reply.cache_read_tokens, reply.cache_write_tokens
        millionths = (
            (reply.input_tokens - read - written) * (price.input or 0)
            + read * ((price.input or 0) if price.cache_read is None else price.cache_read)
            + written * ((price.input or 0) if price.cache_write is None else price.cache_write)
            + reply.output_tokens * (price.output or 0)
        )
        return round(millionths / 1e6 + (price.call or 0), 12)

    def _rates(self) -> Price | None:
        """Work out the listed rates, by pricing a few made-up replies."""
        if (call := self._listed(Reply("", input_tokens=0, output_tokens=0))) is None:
            return None

        def per_million(sent: int, received: int = 0, **cached: Any) -> float:
            cost = self._listed(Reply("", input_tokens=sent, output_tokens=received, **cached))
            return round(((cost or 0) - call) * 1000, 9)

        return Price(
            input=per_million(1000),
            output=per_million(0, 1000),
            cache_read=per_million(1000, cache_read_tokens=1000),
            cache_write=per_million(1000, cache_write_tokens=1000),
            call=call,
        )

    def _listed(self, reply: Reply) -> float | None:
        from genai_prices import Usage, calc_price

        usage = Usage(
            input_tokens=reply.input_tokens,
            output_tokens=reply.output_tokens,
            cache_read_tokens=reply.cache_read_tokens,
            cache_write_tokens=reply.cache_write_tokens,
        )
        try:
            return float(calc_price(usage, **self._listing).total_price)  # type: ignore
        except (LookupError, ValueError):
            return None


def _is_local(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith((".local", ".localhost", ".internal"))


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
    """Gives one target's replies: from the cache, or from a call that is priced and budgeted."""

    def __init__(
        self, target: Target, caller: Calls, store: Store, budget: Budget | None, cache: CacheUse
    ) -> None:
        self.target = target
        self.caller = caller
        self.budget = budget
        self.pricing = Pricing(target, store)
        self._store = store
        self._cache = cache
        self._started = time.time()

    async def reply(
        self, request: Request, repeat: int, vet: Callable[[Reply], object] | None = None
    ) -> Reply | None:
        """Return a reply, or None if the budget forbids the call.

        A fresh reply is cached unless `vet` raises.
        """
        key = None if self._cache == "off" else cache_key(self.target, self._store, request, repeat)
        cached = self._store.cached(key) if key and self._cache == "read" else None
        # Two cases with one input are two samples, so a run does not read its own replies.
        if cached and (cached.cached_at or 0) < self._started:
            cached.cost = self.pricing.cost(cached)
            return cached
        if self.budget and not await self.budget.admit(self.pricing.per_call):
            return None
        # A call that fails may be billed all the same.
        cost = self.pricing.estimate(request) if self.budget else None
        was_answered = False
        try:
            reply = await self.caller(replace(request, repeat=repeat) if repeat else request)
            reply = self.scrubbed(reply)
            if vet:
                vet(reply)
            if key and masked(reply) is reply:  # with a secret masked, it might score otherwise
                self._store.remember(key, reply)  # before it is priced: the price may change
            cost = self.pricing.cost(reply)
            was_answered = True
            return replace(reply, cost=cost)
        finally:
            if self.budget:
                self.budget.settle(cost, was_answered=was_answered)

    def scrubbed(self, reply: Reply) -> Reply:
        """Return the reply with the keys in use masked, before a check or a judge sees it."""
        scrub = self.target.environment.keys.mask
        if (output := scrub(reply.output)) != reply.output:
            reply.output = output
            reply.logprobs = None  # the tokens would spell it out
        reply.model = reply.model and scrub(reply.model)
        if reply.sources or reply.tool_calls or reply.state:
            return msgspec.convert(map_text(msgspec.to_builtins(reply), scrub), Reply)
        return reply
