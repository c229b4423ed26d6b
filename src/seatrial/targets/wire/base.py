"""What every wire format has in common."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, ClassVar, TypeVar

import msgspec

from seatrial.errors import FatalError, TransientError
from seatrial.model.suite import last_from_user
from seatrial.model.tools import ToolCall, as_json
from seatrial.model.trial import SCHEMA_NOT_MET, TOKEN_LIMIT, Reply, Request
from seatrial.targets.failures import BadRequestError
from seatrial.targets.streams import Event
from seatrial.util.wording import quote

Parsed = TypeVar("Parsed")
Body = dict[str, Any]

_NOT_PARAMS = (
    "model",
    "messages",
    "input",
    "system",
    "tools",
    "logprobs",
    "include",
    "text",
    "stream",
)
_HOPELESS = re.compile(
    r"model_not_found|(invalid|unknown|not a valid|unsupported) model"
    r"|model\b.{0,80}(not found|not exist)|api key (not valid|expired)"
    r"|invalid api key|credit balance",
    re.IGNORECASE,
)
# Servers' words for a reply that is whole and, by how they start, for one that is not.
_FINISHED = {
    *(
        "",
        "stop",
        "stop_sequence",
        "stop_word",
        "stop_token",
        "end",
        "end_turn",
        "eos",
        "eos_token",
    ),
    *("complete", "completed", "finish", "finished", "done", "normal", "success", "null", "none"),
    *("tool_calls", "tool_call", "tool_use", "function_call", "unknown"),
}
_BROKEN_OFF = ("abort", "cancel", "insufficient_system_resource", "network_error", "error")
_ENDINGS = {
    ("length", "model_length", "max_tokens", "max_output", "model_context_window"): TOKEN_LIMIT,
    ("content_filter", "safety", "recitation", "prohibited_content", "guardrail"): "content filter",
    ("refusal",): "refusal",
    ("pause_turn",): "paused turn",
    ("schema_enforcement_failed",): SCHEMA_NOT_MET,
}


class ParameterError(FatalError):
    """The server refuses one of the `params`."""

    def __init__(self, said: str, parameter: str) -> None:
        super().__init__(f"{said} Remove or change `{parameter}` under `params`.")
        self.parameter = parameter


class Wire:
    """A format: how a request is written for a server, and how its reply is read.

    Each target has its own, which remembers what its server has refused.
    """

    path: str
    stream_path: str | None = None  # where that is another
    labels: ClassVar[tuple[str, ...]] = ()  # a classifier's; a format without them is a model's
    may_echo: ClassVar[bool] = False  # its servers may give a prompt's log-probabilities
    optional: ClassVar[tuple[str, ...]] = ()  # what it asks for of its own accord

    def __init__(self, model: str, base_url: str) -> None:
        self.model = model
        self.base_url = base_url
        self.adaptations: set[str] = set()

    def body(self, request: Request) -> Body:
        """Return the JSON body to post for a request."""
        raise NotImplementedError

    def headers(self, body: Body) -> dict[str, str]:
        """Return the headers that go with this body, but for the key's."""
        return {}

    def parse(self, content: str, request: Request) -> Reply:
        """Read the body of a server's response as a Reply."""
        raise NotImplementedError

    def streamed(self, body: Body) -> Body:
        """Return the body that asks for the same reply as a stream."""
        return body | {"stream": True}

    def closes(self, event: Event) -> bool:
        """Tell whether an event is a stream's last."""
        raise NotImplementedError

    def is_whole(self, events: list[Event]) -> bool:
        """Tell whether a stream that has ended cleanly had all of the reply."""
        return bool(events) and self.closes(events[-1])

    def has_tokens(self, event: Event) -> bool:
        """Tell whether an event holds any of what the model wrote."""
        raise NotImplementedError

    def gathered(self, events: list[Event]) -> Any:
        """Return a closed stream as the document that the server would have sent without one."""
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


def with_images(
    request: Request, part: Callable[[str, str], object], text_type: str = "text"
) -> list[Any]:
    """Return the messages, with the images before the user's last words. `part` writes each."""
    messages: list[Any] = list(request.messages)
    if request.images:
        parts = [part(*image.encoded()) for image in request.images]
        content = [*parts, {"type": text_type, "text": request.prompt}]
        messages[last_from_user(messages)] = {"role": "user", "content": content}
    return messages


def explained(error: BadRequestError, body: Body, request: Request) -> Exception:
    """Sort a refusal: a fault in the settings stops the run, and one in a prompt only its trial."""
    said = str(error)
    if _HOPELESS.search(said):
        return FatalError(f"{said} Check the model's name, the key and the account.")
    if "context" in said:
        return error
    params = [key for key in body if key in request.params or key not in _NOT_PARAMS]
    named = [key for key in params if re.search(rf"\b{re.escape(key)}\b", said)]
    if "logprobs" in request.params and names_logprobs(said):
        named.append("logprobs")
    if named:
        return ParameterError(said, named[0])
    if request.tools and re.search(r"\btools\b", said):
        return FatalError(f"{said} Check the scenario's `tools`, and that the model can call them.")
    return error


def ending_for(reason: object) -> str | None:
    """Return why a reply is no full answer, by any server's word for how it ended.

    One that the server broke off raises.
    """
    word = str(reason or "").lower().replace("-", "_")
    if word in _FINISHED:
        return None
    if word.startswith(_BROKEN_OFF):
        raise TransientError(f"the server broke off the reply: {reason}.")
    known = (ending for starts, ending in _ENDINGS.items() if word.startswith(starts))
    return next(known, f"ended as {re.sub('[^a-z0-9]+', ' ', word[:40])}")


def names_logprobs(said: str) -> bool:
    return bool(re.search(r"(?i)log_?\s?prob", said))


def parsed(decoder: msgspec.json.Decoder[Parsed], content: str) -> Parsed:
    """Decode a server's reply. One in another shape may be a gateway's, so it is tried again."""
    try:
        return decoder.decode(content)
    except (msgspec.DecodeError, RecursionError):
        start = quote(content)
        raise TransientError(f"the reply is not in the expected format: {start}.") from None


def figure(value: Any, *path: str) -> Any:
    """Return the number at a path in what a server need not send, or None if there is none."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    if type(value) is float and path[-1].endswith("tokens"):
        return round(value)
    return value if type(value) in (int, float) else None


def tier_of(*named: Any) -> str | None:
    """Return the first of these that names a tier of service with a price of its own."""
    usual = ("default", "standard", "auto")
    return next((each for each in named if isinstance(each, str) and each not in usual), None)


def token_logprobs(entries: Any) -> list[tuple[str, float]]:
    """Return each token with its log-probability, or nothing if they are in another shape."""
    try:
        return [(str(each["token"]), float(each.get("logprob") or 0)) for each in entries or ()]
    except (KeyError, TypeError, ValueError):
        return []


def tool_call(name: Any, arguments: Any, id: Any) -> ToolCall:
    """Read one tool call. Arguments that are not JSON are kept as text."""
    arguments = arguments or "{}"
    with suppress(msgspec.DecodeError, RecursionError, TypeError):
        arguments = msgspec.json.decode(arguments)
    return ToolCall(str(name), arguments, str(id or ""))


def text_in(content: Any) -> str:
    """Return a message's content as text. It may be a list of parts, of which some are text."""
    if not isinstance(content, list):
        return "" if content is None else as_json(content)
    parts = (each if isinstance(each, dict) else {"text": each} for each in content)
    return "".join(
        str(e.get("text", "")) for e in parts if str(e.get("type", "text")).endswith("text")
    )


def with_reasoning(text: str, reasoning: str) -> str:
    """Return an output as it is stored: with any reasoning first, in <think> tags."""
    return f"<think>{reasoning}</think>{text}" if reasoning else text


def renamed(fields: dict[str, Any], old: str, new: str) -> dict[str, Any]:
    """Return a copy of a mapping with one key renamed, in the same place."""
    return {new if key == old else key: value for key, value in fields.items()}
