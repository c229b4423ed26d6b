"""The `params` that a local language model takes."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from seatrial.settings.build import Amount, Count, Positive, build

_ALIASES = dict.fromkeys(("max_new_tokens", "max_completion_tokens"), "max_tokens")


class Decoding(Struct, frozen=True):
    """How a reply's tokens are picked, and when it ends."""

    max_tokens: Positive | None = None
    temperature: Amount = 0.0
    top_p: Annotated[float, Meta(ge=0.001, le=1)] = 1.0
    top_k: Count = 0
    seed: int = 0
    stop: list[str] = []
    logprobs: bool | None = None  # by default, where there are choices


def decoding_from(params: dict[str, Any]) -> Decoding:
    """Validate a target's `params`, accepting the other names for `max_tokens`."""
    named = {_ALIASES.get(key, key): value for key, value in params.items()}
    return build(Decoding, named, "a local model's `params`")
