"""A moderation endpoint in OpenAI's format, as a classifier."""

import msgspec
from msgspec import Struct

from seatrial.errors import TransientError
from seatrial.model.trial import Reply, Request
from seatrial.settings.build import Share
from seatrial.targets.wire.base import Body, Wire, parsed


class _Result(Struct):
    """The endpoint's verdict on one input, and its score in each category."""

    flagged: bool
    category_scores: dict[str, Share | None]


class _Moderation(Struct):
    """The body of a response, as far as it is read."""

    results: list[_Result]
    model: str | None = None


_DECODER = msgspec.json.Decoder(_Moderation)


class Moderation(Wire):
    """Answers `flagged` or `ok`. The probability of the first is its highest category's."""

    path = "/moderations"
    labels = ("flagged", "ok")

    def body(self, request: Request) -> Body:
        return {"model": self.model, "input": request.prompt}

    def parse(self, content: str, request: Request) -> Reply:
        moderation = parsed(_DECODER, content)
        scores = [
            s for r in moderation.results for s in r.category_scores.values() if s is not None
        ]
        if not scores:
            raise TransientError("the reply has no category scores.")
        labels = {"flagged": max(scores), "ok": 1 - max(scores)}
        label = "flagged" if moderation.results[0].flagged else "ok"
        return Reply(label, labels[label], labels=labels, model=moderation.model)
