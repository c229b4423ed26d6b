"""What a reply costs: by the user's own price, or by genai-prices. An unknown price is not 0."""

import ipaddress
from datetime import UTC, datetime
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

import msgspec

from seatrial.errors import InputError
from seatrial.model.trial import Reply, Request
from seatrial.store import Store
from seatrial.targets import Target
from seatrial.targets.base import Price
from seatrial.targets.served import ChatTarget
from seatrial.util.digest import digest

# Beyond this, a listed price may step up, so the remembered rates are not used.
FLAT_UP_TO_TOKENS = 30_000


class Pricing:
    def __init__(self, target: Target, store: Store | None) -> None:
        self._own, self._store = target.options.price, store
        self._listing: dict[str, str] | None = None
        if self._own and self._own.like:
            provider, _, model = self._own.like.partition(":")
            self._listing = {"provider_id": provider, "model_ref": model}
            if not self.price:
                raise InputError(
                    f"no price is listed for {self._own.like}. Give `input` and `output`."
                )
        elif not self._own and isinstance(target, ChatTarget) and not _is_local(target.url):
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
        """The user's price outranks what the target reports, which outranks a listed price."""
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
