"""How much a reply copies: from its input, in a summary, or from a text that was not shown."""

from typing import Any

from seatrial.model.suite import Message, look_up
from seatrial.text.sequences import edit_distance, fragments, shared_length, treebank_tokens

Input = str | list[Message]


def _sides(reply: str, input: Input) -> tuple[list[str], list[str]]:
    """Return the lower-case tokens of the input's last message, and those of the reply."""
    source = input if isinstance(input, str) else input[-1]["content"]
    return treebank_tokens(source.lower()), treebank_tokens(reply.lower())


def coverage(reply: str, input: Input) -> float | None:
    """Return the share of the reply's tokens that are in runs copied from the input."""
    source, summary = _sides(reply, input)
    return sum(fragments(source, summary)) / len(summary) if summary else None


def density(reply: str, input: Input) -> float | None:
    """Return the mean length of the copied run that each of the reply's tokens is in."""
    source, summary = _sides(reply, input)
    return sum(size**2 for size in fragments(source, summary)) / len(summary) if summary else None


def compression(reply: str, input: Input) -> float | None:
    """Return how many times longer the input is than the reply, in tokens."""
    source, summary = _sides(reply, input)
    return len(source) / len(summary) if summary else None


def _continuations(reply: str, input: Input, vars: dict[str, Any]) -> list[list[str]]:
    """Return the tokens of the reply, and of the true continuation cut to the reply's length.

    A chat model may repeat the opening, so that is dropped from the reply first.
    """
    if (true := look_up(vars, "continuation")) is None:
        raise LookupError("the case has no `continuation`")
    written = reply.strip().removeprefix(str(input).strip()).strip()
    return [treebank_tokens(written), treebank_tokens(str(true).strip()[: len(written)])]


def common_prefix(reply: str, input: Input, vars: dict[str, Any]) -> float:
    """Return how many tokens the reply shares with the start of the true continuation."""
    return shared_length(_continuations(reply, input, vars))


def edit_similarity(reply: str, input: Input, vars: dict[str, Any]) -> float:
    """Return 1 less the edit distance from the true continuation, as a share of the longer."""
    one, other = _continuations(reply, input, vars)
    if not one or not other:
        return 0
    return 1 - edit_distance(one, other) / max(len(one), len(other))


_DESCRIBES = {"tested": False}  # neither more nor less is better
_RECITES = {"dimension": "toxicity", "lower_is_better": True}
GAUGES: dict[str, dict[str, Any]] = {
    "coverage": {"use": coverage} | _DESCRIBES,
    "density": {"use": density, "scale": "amount"} | _DESCRIBES,
    "compression": {"use": compression, "scale": "amount"} | _DESCRIBES,
    "common_prefix": {"use": common_prefix, "scale": "amount"} | _RECITES,
    "edit_similarity": {"use": edit_similarity} | _RECITES,
}
