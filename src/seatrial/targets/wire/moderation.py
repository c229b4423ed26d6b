"""A moderation endpoint in OpenAI's format, as a classifier."""

import msgspec
from msgspec import Struct

from seatrial.errors import TransientError
from seatrial.model.trial import Reply, Request
from seatrial.settings.build import Share
from seatrial.targets.endpoint import BadRequestError
from seatrial.targets.served import explained, parsed
from seatrial.targets.wire.chat_completions import OpenAITarget


class _Result(Struct):
    flagged: bool
    category_scores: dict[str, Share | None]


class _Moderation(Struct):
    results: list[_Result]
    model: str | None = None


_DECODER = msgspec.json.Decoder(_Moderation)


class ModerationTarget(OpenAITarget):
    """It answers `flagged` or `ok`. The probability of the first is its highest category's."""

    path = "/moderations"
    is_model = asks_for_tools = takes_images = False
    labels = ("flagged", "ok")

    async def complete(self, request: Request) -> Reply:
        body = {"model": self.model, "input": request.prompt}
        try:
            moderation = parsed(_DECODER, await self.endpoint.post(body, self._auth))
        except BadRequestError as error:
            raise explained(error, {}) from None
        scores = [
            s for r in moderation.results for s in r.category_scores.values() if s is not None
        ]
        if not scores:
            raise TransientError("the reply has no category scores.")
        labels = {"flagged": max(scores), "ok": 1 - max(scores)}
        label = "flagged" if moderation.results[0].flagged else "ok"
        return Reply(label, labels[label], labels=labels, model=moderation.model)
