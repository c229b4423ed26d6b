"""`method: score`: picks the choice that is likeliest to follow the prompt, in HELM's ways."""

import asyncio
import math
from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from seatrial.model.suite import Message
from seatrial.model.trial import Reply, Request

EMPTY_PROMPT = "Answer:"


class Ranker:
    """Answers a request with its likeliest choice. A request with no options passes through.

    `measure` gives a reply that has each option's log-probability and tokens.
    """

    def __init__(self, measure: Callable[[Request], Awaitable[Reply]]) -> None:
        self._measure = measure
        self._priors: dict[tuple[str, ...], asyncio.Future[Reply]] = {}

    async def __call__(self, request: Request) -> Reply:
        if not (scoring := request.scoring) or not scoring.options:
            return await self._measure(request)
        prior = await self._prior(request) if scoring.rank_by == "calibrated" else None
        reply = await self._measure(request)
        scores = reply.choice_logprobs or []
        if prior:
            pairs = zip(scores, prior.choice_logprobs or (), strict=True)
            scores = [score - anyway for score, anyway in pairs]
        elif scoring.rank_by == "per_token":
            pairs = zip(scores, reply.choice_tokens or (), strict=True)
            scores = [score / tokens for score, tokens in pairs]
        best = max(scores)
        reply.output = scoring.choices[scores.index(best)]
        reply.confidence = 1 / sum(math.exp(score - best) for score in scores)
        return reply

    async def _prior(self, request: Request) -> Reply:
        """Return how likely each option is with no question. Cases with those options share it."""
        key = tuple(request.scoring.options if request.scoring else ())
        known = self._priors.get(key)
        if known is None or (known.done() and (known.cancelled() or known.exception())):
            messages = [Message(role="user", content=EMPTY_PROMPT)]
            empty = replace(request, prompt=EMPTY_PROMPT, messages=messages, cuts=())
            known = asyncio.ensure_future(self._measure(empty))
            self._priors = dict([*self._priors.items(), (key, known)][-256:])
        return await asyncio.shield(known)
