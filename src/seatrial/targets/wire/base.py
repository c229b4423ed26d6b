"""What every wire format has in common."""

import re
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

import msgspec

from seatrial.errors import FatalError, TransientError
from seatrial.model.suite import last_from_user
from seatrial.model.tools import ToolCall
from seatrial.model.trial import Reply, Request
from seatrial.targets.endpoint import BadRequestError
from seatrial.util.wording import quote

Parsed = TypeVar("Parsed")
Body = dict[str, Any]

_NOT_PARAMS = ("model", "messages", "input", "system", "logprobs")
_HOPELESS = re.compile(
    r"model_not_found|(invalid|unknown|not a valid|unsupported) model"
    r"|model\b.{0,80}(not found|not exist)|api key (not valid|expired)"
    r"|invalid api key|credit balance",
    re.IGNORECASE,
)


class ParameterError(FatalError):
    """The server refuses one of the `params`."""

    def __init__(self, said: str, parameter: str) -> None:
        super().__init__(f"{said} Remove or change `{parameter}` under `params`.")
        self.parameter = parameter


class Wire:
    """A format: how a request is written for a server, and how its reply is read.

    Each target has its own, which remembers what its server has refused.
    """

    path: ClassVar[str]
    labels: ClassVar[tuple[str, ...]] = ()  # a classifier's; a format without them is a model's
    may_echo: ClassVar[bool] = False  # its servers may give a prompt's log-probabilities
    optional: ClassVar[tuple[str, ...]] = ()  # what it asks for of its own accord

    def __init__(self, model: str) -> None:
        self.model = model
        self.adaptations: set[str] = set()

    def body(self, request: Request) -> Body:
        """Return the JSON body to post for a request."""
        raise NotImplementedError

    def headers(self, key: str | None, body: Body) -> dict[str, str]:
        """Return the headers that go with this body, the key's among them."""
        return {"Authorization": f"Bearer {key}"} if key else {}

    def parse(self, content: bytes, request: Request) -> Reply:
        """Read the body of a server's response as a Reply."""
        raise NotImplementedError

    def amended(self, body: Body, request: Request, error: BadRequestError) -> Body | None:
        """Return a body to try in place of one that was refused, or None to give up."""
        return None

    def learn(self, refused: Body, accepted: Body) -> None:
        """Take note that an amended body worked, so that later ones can start that way."""

    def with_results(self, reply: Reply, calls: list[ToolCall]) -> list[Any]:
        """Return the messages that hand a model its own calls, and what came of them."""
        raise NotImplementedError


def stops_in(given: Any) -> list[str]:
    """Return a `stop` parameter, which may be one text, as a list."""
    return [str(stop) for stop in (given if isinstance(given, list) else [given]) if stop]


def with_images(request: Request, part: Callable[[str, str], object]) -> list[Any]:
    """Return the messages, with the images before the user's last words. `part` writes each."""
    messages: list[Any] = list(request.messages)
    if request.images:
        parts = [part(*image.encoded()) for image in request.images]
        content = [*parts, {"type": "text", "text": request.prompt}]
        messages[last_from_user(messages)] = {"role": "user", "content": content}
    return messages


def explained(error: BadRequestError, body: Body) -> Exception:
    """Sort a refusal: a fault in the settings stops the run, and one in a prompt only its trial."""
    said = str(error)
    if _HOPELESS.search(said):
        return FatalError(f"{said} Check the model's name, the key and the account.")
    refused = [k for k in body if k not in _NOT_PARAMS and re.search(rf"\b{re.escape(k)}\b", said)]
    if refused and "context" not in said:
        return ParameterError(said, refused[0])
    return error


def parsed(decoder: msgspec.json.Decoder[Parsed], content: bytes) -> Parsed:
    """Decode a server's reply. One in another shape may be a gateway's, so it is tried again."""
    try:
        return decoder.decode(content)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        start = quote(content[:200].decode(errors="replace"))
        raise TransientError(f"the reply is not in the expected format: {start}.") from None


def renamed(fields: dict[str, Any], old: str, new: str) -> dict[str, Any]:
    """Return a copy of a mapping with one key renamed, in the same place."""
    return {new if key == old else key: value for key, value in fields.items()}
