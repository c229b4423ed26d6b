"""Puts a streamed chat completion, or a streamed message of Anthropic's, back together."""

from collections import defaultdict
from typing import Any

import msgspec

from seatrial.errors import TransientError

Document = dict[str, Any]

# A chunk that has one of these has all of it, and later chunks may say it again.
_WHOLE = ("role", "id", "type", "name", "format", "index")


class _Pieces:
    """Gathers mappings whose texts are each a piece of one longer text."""

    def __init__(self, start: Document | None = None) -> None:
        self._texts: dict[str, list[str]] = defaultdict(list)
        self._rest: Document = {}
        self.add(start or {})

    def add(self, delta: Document) -> None:
        for key, value in delta.items():
            if isinstance(value, str) and key not in _WHOLE:
                self._texts[key].append(value)
            elif isinstance(value, list):
                self._rest.setdefault(key, []).extend(value)
            elif value not in (None, ""):
                self._rest[key] = value

    def whole(self) -> Document:
        return self._rest | {key: "".join(pieces) for key, pieces in self._texts.items()}


def first_choice(chunk: Document) -> Document:
    """Return what a chunk has of the first completion. The one with the usage has nothing."""
    return next((each for each in chunk.get("choices") or () if not each.get("index")), {})


def completion_from(chunks: list[Document]) -> Document:
    """Return the chat completion that these chunks make up."""
    completion: Document = {}
    choice: Document = {}
    message = _Pieces()
    logprobs: list[Any] = []
    for chunk in chunks:
        completion |= {key: chunk[key] for key in ("model", "usage", "error") if chunk.get(key)}
        own = first_choice(chunk)
        choice |= {key: own[key] for key in ("finish_reason", "error") if own.get(key)}
        message.add(own.get("delta") or {})
        logprobs += (own.get("logprobs") or {}).get("content") or ()
    if not (choice or "error" in completion):
        raise TransientError("the stream broke off: it gave no `finish_reason`.")
    whole = message.whole()
    if "tool_calls" in whole:
        whole["tool_calls"] = _calls(whole["tool_calls"])
    choice |= {"message": whole, "logprobs": {"content": logprobs}}
    return completion | {"choices": [choice]}


def _calls(deltas: list[Document]) -> list[Document]:
    """Return whole tool calls. A piece belongs to the last call that had its `index`."""
    calls: list[tuple[Document, _Pieces]] = []
    latest: dict[object, tuple[Document, _Pieces]] = {}
    for delta in deltas:
        index = delta.get("index")
        # Gemini gives every call the same index, or none.
        if index not in latest or delta.get("id") not in (None, "", latest[index][0].get("id")):
            latest[index] = {}, _Pieces()
            calls.append(latest[index])
        call, function = latest[index]
        call |= {key: value for key, value in delta.items() if value and key != "index"}
        function.add(delta.get("function") or {})
    return [call | {"function": function.whole()} for call, function in calls]


def message_from(events: list[Document]) -> Document:
    """Return the message that these events of Anthropic's make up."""
    message: Document = {}
    usage: Document = {}
    blocks: dict[int, _Pieces] = {}
    for event in events:
        match event.get("type"):
            case "error":
                return event
            case "message_start":
                message = event["message"]
                usage = message.get("usage") or {}
            case "content_block_start":
                blocks[event["index"]] = _Pieces(event["content_block"])
            case "content_block_delta":
                delta = {key: value for key, value in event["delta"].items() if key != "type"}
                cited = {"citations": [delta.pop("citation")]} if "citation" in delta else {}
                blocks[event["index"]].add(delta | cited)
            case "message_delta":  # its counts are totals so far
                message |= event["delta"]
                usage |= {k: n for k, n in (event.get("usage") or {}).items() if n is not None}
    return message | {"usage": usage, "content": [_block(each) for each in blocks.values()]}


def _block(pieces: _Pieces) -> Document:
    block = pieces.whole()
    if written := block.pop("partial_json", None):
        try:
            block["input"] = msgspec.json.decode(written)
        except (msgspec.DecodeError, RecursionError):  # as when the token limit fell inside it
            block["input"] = written
    return block
