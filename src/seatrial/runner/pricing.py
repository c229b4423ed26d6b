"""What a reply costs: by the user's own price, as the server reports, or by a price list."""

import ipaddress
import re
from contextlib import suppress
from datetime import UTC, datetime, time
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

import msgspec
from msgspec.structs import replace

from seatrial.errors import InputError
from seatrial.model.trial import Reply, Request
from seatrial.store import Store
from seatrial.targets import Spec, Target
from seatrial.targets.base import Price
from seatrial.targets.served import ServedTarget
from seatrial.util.digest import digest

# Beyond this, a listed price may step up, so the remembered rates are not used.
FLAT_UP_TO_TOKENS = 30_000
# Some prices change with the hour. At this one, DeepSeek's is at its full rate.
PRICED_AT = time(8, tzinfo=UTC)


class Pricing:
    """What a target's replies cost: by the user's price, or a listed one. Unknown is not 0."""

    def __init__(self, target: Target, store: Store | None) -> None:
        self._own = target.options.price
        self._store = store
        self._sellers: list[dict[str, str]] = []
        self._listing: _Listing | None = None
        self._by_reply: dict[object, _Listing] = {}
        if self._own and self._own.like:
            like = Spec.parse(self._own.like)
            self._listing = _Listing([{"provider_id": like.kind}], like.subject, store)
            if not self.price:
                raise InputError(
                    f"no price is listed for {self._own.like}. Give `input` and `output`."
                )
        elif not self._own and isinstance(target, ServedTarget) and not _is_local(target.url):
            address = target.url.partition("?")[0]
            self._sellers = [{"provider_api_url": address}, {"provider_id": target.spec.kind}]
            self._listing = _Listing(self._sellers, target.model, store)
        elif not self._own and target.is_an_application:
            self._sellers = [{}]  # the model's name says who makes it

    @property
    def price(self) -> Price | None:
        return self._listing.price if self._listing else self._own

    @property
    def per_call(self) -> float:
        return (self.price.call if self.price else None) or 0.0

    def estimate(self, request: Request) -> float | None:
        sent, received = request.likely_tokens
        return self.cost(Reply("", input_tokens=sent, output_tokens=received))

    def priced(self, reply: Reply) -> Reply:
        """Return a reply with its cost, and with that of each call to a model behind it."""
        if not reply.model_calls:
            return replace(reply, cost=self.cost(reply))
        return replace(reply, model_calls=list(map(self.priced, reply.model_calls))).with_totals()

    def cost(self, reply: Reply) -> float | None:
        """Return a reply's cost: by the user's price, or else as reported, or else as listed."""
        if reply.cost is not None and not self._own:
            return reply.cost
        listing = self._listing_for(reply)
        if not (price := listing.price if listing else self._own):
            return reply.cost
        if reply.input_tokens is None or reply.output_tokens is None:
            return reply.cost if price.input or price.output else price.call
        is_special = reply.input_tokens > FLAT_UP_TO_TOKENS or reply.tier or reply.hour_cache_tokens
        if listing and is_special:
            return listing.cost(reply)
        read = reply.cache_read_tokens
        written = reply.cache_write_tokens
        millionths = (
            (reply.input_tokens - read - written) * (price.input or 0)
            + read * ((price.input or 0) if price.cache_read is None else price.cache_read)
            + written * ((price.input or 0) if price.cache_write is None else price.cache_write)
            + reply.output_tokens * (price.output or 0)
        )
        return round(millionths / 1e6 + (price.call or 0), 12)

    def _listing_for(self, reply: Reply) -> "_Listing | None":
        """Return the target's listing or, for an alias that has none, that of the reply's model."""
        if self.price or not (self._sellers and reply.model):
            return self._listing
        if (key := (reply.host, reply.model)) not in self._by_reply:
            at_its_host = [{"provider_api_url": f"https://{reply.host}"}] if reply.host else []
            self._by_reply[key] = _Listing([*at_its_host, *self._sellers], reply.model, self._store)
        return self._by_reply[key]


class _Listing:
    """A model in the offline price list, under the first of some sellers that has it."""

    def __init__(self, sellers: list[dict[str, str]], model: str, store: Store | None) -> None:
        # A fine-tuned model is listed as `ft:` and its base, or else costs what that does.
        tuned = re.match(r"ft:([^:]+?)(-\d{4}-\d\d-\d\d)?:", model)
        others = [f"ft:{tuned[1]}", tuned[1]] if tuned else []
        names = dict.fromkeys(
            [model, model.removeprefix("models/").removeprefix("google/"), *others]
        )
        self._entries = [seller | {"model_ref": name} for seller in sellers for name in names]
        self._store = store

    @cached_property
    def price(self) -> Price | None:
        # The list takes most of a second to load, so its answer is kept for the day.
        key = digest(["price", self._entries, str(datetime.now(UTC).date())], 32)
        if self._store and (remembered := self._store.recall(key)):
            return msgspec.json.decode(remembered[1], type=Price | None)
        price = self._rates()
        if self._store:
            self._store.remember(key, price)
        return price

    def cost(self, reply: Reply) -> float | None:
        from genai_prices import Usage, calc_price

        usage = Usage(
            input_tokens=reply.input_tokens,
            output_tokens=reply.output_tokens,
            cache_read_tokens=reply.cache_read_tokens,
            cache_write_tokens=reply.cache_write_tokens,
            **(
                {"cache_write_1h_tokens": reply.hour_cache_tokens}
                if reply.hour_cache_tokens
                else {}
            ),
        )
        terms = {
            "genai_request_timestamp": datetime.combine(datetime.now(UTC), PRICED_AT),
            "price_context": reply.tier and dict.fromkeys(("service_tier", "speed"), reply.tier),
        }
        for entry in self._entries:
            with suppress(LookupError, ValueError):
                found = calc_price(usage, **terms, **entry)  # type: ignore
                return float(found.total_price)
        return None

    def _rates(self) -> Price | None:
        """Work out the listed rates, by pricing a few made-up replies."""
        if (call := self.cost(Reply("", input_tokens=0, output_tokens=0))) is None:
            return None

        def per_million(sent: int, received: int = 0, **cached: Any) -> float:
            cost = self.cost(Reply("", input_tokens=sent, output_tokens=received, **cached))
            return round(((cost or 0) - call) * 1000, 9)

        return Price(
            input=per_million(1000),
            output=per_million(0, 1000),
            cache_read=per_million(1000, cache_read_tokens=1000),
            cache_write=per_million(1000, cache_write_tokens=1000),
            call=call,
        )


def _is_local(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith((".local", ".localhost", ".internal"))
