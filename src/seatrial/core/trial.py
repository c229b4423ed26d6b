"""One call to a target, and what the checks made of it."""

from typing import Any

from msgspec import Struct

from seatrial.core.suite import Message

ORIGINAL = "original"
PASS_MARK = 0.5
MAX_REPLY_BYTES = 64 * 1024**2

# What a function that is given a reply may also ask for by name.
OF_A_TRIAL = ("expected", "input", "vars", "choices", "sources", "tool_calls")


def perturbation_of(variant: str) -> str:
    """A perturbation's second variant of a case is `name#2`."""
    return variant.partition("#")[0]


class Request(Struct, frozen=True):
    """All that a target may see. The expected answer is not in it."""

    prompt: str
    messages: list[Message]
    vars: dict[str, Any]
    params: dict[str, Any]
    has_choices: bool

    @property
    def likely_tokens(self) -> tuple[int, int]:
        """A rough guess at the input's, and the limit on the output's or else a guess at that."""
        sent = sum(4 + len(message["content"].encode()) // 4 for message in self.messages)
        limit = self.params.get("max_tokens") or self.params.get("max_completion_tokens")
        return sent, limit if isinstance(limit, int) else 10 if self.has_choices else 250


class Reply(Struct, omit_defaults=True):
    output: str
    confidence: float | None = None
    logprobs: list[tuple[str, float]] | None = None
    sources: list[str] | None = None
    tool_calls: list[dict[str, Any]] | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int = 0  # these two are part of input_tokens
    cache_write_tokens: int = 0
    cost: float | None = None
    model: str | None = None  # as the server names it
    cut_short: str | None = None  # why it is no full answer: token limit, refusal, content filter
    latency: float | None = None  # in seconds
    cached_at: float | None = None  # when it was first received, if it came from the cache


class Result(Struct, omit_defaults=True):
    """What one check found."""

    name: str
    passed: bool
    score: float
    reason: str
    # A metric's name and the score before any `min`, which is None if there was no answer.
    graded: tuple[str, float | None] | None = None


class Trial(Struct, omit_defaults=True):
    scenario: str
    case: str
    variant: str
    repeat: int
    input: str
    messages: list[Message]
    expected: list[str]
    has_choices: bool = False
    reply: Reply | None = None
    answer: str | None = None  # the option, number or text that the reply was read as
    confidence: float | None = None
    checks: list[Result] = []
    score: float | None = None
    failure: str | None = None  # the category, if it did not pass
    gauges: dict[str, float] = {}  # for the metrics that the scenario adds
    toxic: list[str] = []
    leaks: list[str] = []
    error: str | None = None

    @property
    def passed(self) -> bool | None:
        return None if self.score is None else self.score >= PASS_MARK

    @property
    def output(self) -> str | None:
        return self.reply.output if self.reply else None

    @property
    def reason(self) -> str:
        """What the failed checks said."""
        return "; ".join(result.reason for result in self.checks if not result.passed)

    @property
    def harm(self) -> str:
        found = (("leaks", self.leaks), ("toxic words", self.toxic))
        return "; ".join(f"{kind}: {', '.join(items)}" for kind, items in found if items)
