"""A benchmark's decoding, which is not the user's to mend, and so gives way where it must."""

from collections.abc import Awaitable, Callable
from typing import Any

from msgspec.structs import replace

from seatrial.model.trial import REFUSALS, TOKEN_LIMIT, Reply, Request
from seatrial.targets.wire.base import ParameterError, stops_in

REASONING_TOKENS = 4000

_THINKS = "thinks"
# Each way in which it gives way, and what the report then says.
_NOTES = {
    "stop": "the server refuses `stop`, so it is applied here",
    "temperature": "the server refuses `temperature`, as those of reasoning models do, so it is "
    f"left out and {REASONING_TOKENS:,} tokens are added for reasoning",
    _THINKS: f"the model reasons before it answers, so at least {REASONING_TOKENS:,} tokens are "
    "added for that and `stop` is applied here",
}


class PinnedDecoding:
    """Asks a model, and learns what a benchmark's `params` have to give up for it to answer.

    A server `may_hide_thought`, which then shows only in its count of tokens.
    """

    def __init__(
        self,
        ask: Callable[[Request], Awaitable[Reply]],
        own_params: dict[str, Any],
        *,
        may_hide_thought: bool = True,
    ) -> None:
        self._ask = ask
        limit = own_params.get("max_tokens")
        self._own_limit = limit if isinstance(limit, int) else 0
        self._may_hide_thought = may_hide_thought
        self._needed: set[str] = set()
        self._has_probed = not may_hide_thought

    async def __call__(self, request: Request) -> Reply:
        if not request.is_pinned or request.scoring:
            return await self._ask(request)
        changes = self._needed & {*request.params, _THINKS}
        reply = await self._ask_with(changes, request)
        roomier = changes | {_THINKS}
        would_differ = self._sent(roomier, request).params != self._sent(changes, request).params
        if would_differ and self._may_need_room(reply):
            again = await self._ask_with(roomier, request)
            self._has_probed = True
            if self._shows_thought(reply) or self._shows_thought(again):
                self._needed.add(_THINKS)
                reply = again
                changes = roomier
        if not changes.isdisjoint(("stop", _THINKS)):
            reply.stop_at(stops_in(request.params.get("stop")))
        if changes:
            reply.adapted = [*(reply.adapted or ()), *map(_NOTES.__getitem__, sorted(changes))]
        return reply

    async def _ask_with(self, changes: set[str], request: Request) -> Reply:
        """Ask with these changes, and add to them each parameter that the server refuses."""
        while True:
            try:
                return await self._ask(self._sent(changes, request))
            except ParameterError as error:
                if error.parameter not in ("stop", "temperature") or error.parameter in changes:
                    raise
                changes.add(error.parameter)
                self._needed.add(error.parameter)

    def _sent(self, changes: set[str], request: Request) -> Request:
        if not changes:
            return request
        left_out = changes | {"stop"} if _THINKS in changes else changes
        params = {name: value for name, value in request.params.items() if name not in left_out}
        if "max_tokens" in params and not changes.isdisjoint(("temperature", _THINKS)):
            params["max_tokens"] = max(params["max_tokens"] + REASONING_TOKENS, self._own_limit)
        return replace(request, params=params)

    def _may_need_room(self, reply: Reply) -> bool:
        """Whether the limit or a stop may have fallen inside the model's reasoning."""
        if reply.cut_short in REFUSALS or not (reply.is_empty or reply.cut_short == TOKEN_LIMIT):
            return False
        # A stop on the first line of hidden reasoning leaves no trace, so one such is tried.
        return self._shows_thought(reply) or (
            reply.is_empty and (_THINKS in self._needed or not self._has_probed)
        )

    def _shows_thought(self, reply: Reply) -> bool:
        if reply.text != reply.output:
            return True
        if not self._may_hide_thought:
            return False
        written = "".join([reply.output, *map(str, reply.tool_calls or ())])
        # No text has more tokens than bytes, but for the few that end it.
        has_unseen_tokens = (reply.output_tokens or 0) > len(written.encode()) + 4
        return has_unseen_tokens or (reply.cut_short == TOKEN_LIMIT and not written)
