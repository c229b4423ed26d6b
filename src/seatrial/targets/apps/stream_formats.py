"""The streams that frameworks send to their own front ends: the Vercel AI SDK's and LangGraph's."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from seatrial.errors import TransientError
from seatrial.targets.failures import error_within
from seatrial.targets.streams import DONE, Event
from seatrial.targets.wire.base import text_in
from seatrial.text.objects import follow

Data = dict[str, Any]

# Version 4 of Vercel's names each part by one character.
_PARTS = {
    "0": "text-delta",
    "9": "tool-input-available",
    "a": "tool-output-available",
    "e": "finish-step",
    "d": "finish",
}
_AN_AI = ("ai", "AIMessage", "AIMessageChunk", "assistant")


class Piece(NamedTuple):
    """A piece of an answer, and the seconds until it came."""

    text: str
    seconds: float


class Streamed(NamedTuple):
    """What the events of a stream hold."""

    pieces: list[Piece]
    has_end: bool
    tool_calls: list[Data] | None = None  # None if the format does not tell
    reason: Any = None  # for which the model stopped


def not_withdrawn(events: list[Event]) -> list[Event]:
    """Return the events without those of each step that the service took back."""
    kept: list[Event] = []
    step = 0
    for event in events:
        if event.name == "start-step":
            step = len(kept)
        if event.name == "reset-step":
            del kept[step:]
        else:
            kept.append(event)
    return kept


def vercel(events: list[Event]) -> Streamed:
    pieces: list[Piece] = []
    calls: dict[Any, Data] = {}
    has_end = False
    reason = None
    for event in not_withdrawn(events):
        fields = event.fields
        call = calls.get(fields.get("toolCallId"), {})
        match _PARTS.get(event.name or "", event.name):
            case "3":
                raise error_within(event.data)
            case "text-delta":
                pieces.append(Piece(text_in(fields.get("delta", event.data)), event.seconds))
            case "finish-step" if pieces and pieces[-1].text != "\n":
                pieces.append(Piece("\n", event.seconds))
            case "tool-input-available" | "tool-input-error":
                arguments = fields.get("input", fields.get("args"))
                calls[fields.get("toolCallId")] = {
                    "name": fields.get("toolName"),
                    "args": arguments,
                }
            case "tool-output-available":
                call["result"] = fields.get("output", fields.get("result"))
            case "tool-output-error" | "tool-output-denied":
                call |= {"outcome": "failed", "result": fields.get("errorText")}
            case "finish":
                has_end, reason = True, fields.get("finishReason")
    if not has_end and events and events[-1].text.strip() != DONE:
        raise TransientError("the stream broke off: its closing event never came.")
    if pieces and pieces[-1].text == "\n" and any(e.name in ("finish-step", "e") for e in events):
        pieces.pop()
    return Streamed(pieces, True, list(calls.values()), None if reason == "other" else reason)


def langgraph(events: list[Event]) -> Streamed:
    """Read any of its modes. The answer is the model's last message, and never a tool's result."""
    messages: dict[object, Data] = {}
    first: dict[object, float] = {}
    for event in events:
        for message, is_a_piece in _messages_in(event):
            id = message.get("id") or (None if is_a_piece else len(messages))
            if text_in(message.get("content")).strip():
                first.setdefault(id, event.seconds)
            if is_a_piece and id in messages:
                message = _joined(messages[id], message)
            if not is_a_piece:
                messages.pop(id, None)  # a whole state has them in their order
            messages[id] = message
    turn: dict[object, Data] = {}
    for id, message in messages.items():
        turn = {} if _role(message) in ("human", "user") else turn | {id: message}
    written = {id: each for id, each in turn.items() if _role(each) in _AN_AI}
    if not written:
        return Streamed([], False)
    id, last = list(written.items())[-1]
    results = {each.get("tool_call_id"): each for each in turn.values() if _role(each) == "tool"}
    calls = [
        _with_result(call, results.get(call.get("id"), {}))
        for each in written.values()
        for call in each.get("tool_call_chunks") or each.get("tool_calls") or ()
    ]
    about = last.get("response_metadata") or {}
    reason = about.get("finish_reason") or about.get("stop_reason")
    has_end = bool(reason) or last.get("chunk_position") == "last" or events[-1].name == "end"
    piece = Piece(text_in(last.get("content")), first.get(id, events[-1].seconds))
    return Streamed([piece], has_end or not _role(last).endswith("Chunk"), calls, reason)


def _messages_in(event: Event) -> Iterator[tuple[Data, bool]]:
    """Yield an event's messages, each with whether it adds to one that came before."""
    mode = (event.name or "messages").partition("|")[0]  # what follows names a subgraph
    data = event.data
    if event.fields.get("type", event.fields.get("event")) == event.name and "data" in event.fields:
        data = event.fields["data"]
    found = {
        "messages": data[:1] if isinstance(data, list) else [data],
        "messages/partial": data,
        "messages/complete": data,
        "values": follow(data, "messages"),
        "updates": [
            each
            for update in (data.values() if isinstance(data, dict) else ())
            for each in follow(update, "messages") or ()
        ],
    }.get(mode)
    for each in found if isinstance(found, list) else ():
        if isinstance(each, dict):
            if "kwargs" in each:  # as LangChain's `dumps` writes it
                each = {"type": follow(each, "id[-1]")} | each["kwargs"]
            yield each, mode == "messages" and _role(each).endswith("Chunk")


def _role(message: Data) -> str:
    return str(message.get("type") or message.get("role"))


def _joined(message: Data, piece: Data) -> Data:
    calls = {each.get("index"): each for each in message.get("tool_call_chunks") or ()}
    for each in piece.get("tool_call_chunks") or ():
        call = calls.get(each.get("index"), {})
        arguments = (call.get("args") or "") + (each.get("args") or "")
        calls[each.get("index")] = each | {k: v for k, v in call.items() if v} | {"args": arguments}
    content = text_in(message.get("content")) + text_in(piece.get("content"))
    stated = {key: value for key, value in piece.items() if value}
    return message | stated | {"content": content, "tool_call_chunks": list(calls.values())}


def _with_result(call: Data, result: Data) -> Data:
    outcome = "failed" if result.get("status") == "error" else "done"
    own = {key: call.get(key) for key in ("name", "args", "id")}
    return own | {"result": result.get("content"), "outcome": outcome}


FORMATS: dict[str, Callable[[list[Event]], Streamed]] = {"vercel": vercel, "langgraph": langgraph}
