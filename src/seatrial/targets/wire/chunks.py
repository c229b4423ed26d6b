"""Puts a streamed chat completion, or a streamed message of Anthropic's, back together."""

from collections import defaultdict
from typing import Any

import msgspec

from seatrial.errors import TransientError
from seatrial.text.objects import structure_of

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
        completion |= {key: value for key, value in chunk.items() if value and key != "choices"}
        own = first_choice(chunk)
        choice |= {key: own[key] for key in ("finish_reason", "error") if own.get(key)}
        message.add(own.get("delta") or {})
        logprobs += (own.get("logprobs") or {}).get("content") or ()
    if not (choice or "error" in completion):
        raise TransientError("the stream broke off: it gave no `finish_reason`.")
    whole: Document = {"role": "assistant", "content": None} | message.whole()
    if "tool_calls" in whole:
        whole["tool_calls"] = _calls(whole["tool_calls"])
    if isinstance(details := whole.get("reasoning_details"), list):
        whole["reasoning_details"] = _reasoning(details)
    choice |= {
        "index": 0,
        "message": whole,
        "logprobs": {"content": logprobs} if logprobs else None,
    }
    return completion | {"object": "chat.completion", "choices": [choice]}


def _reasoning(fragments: list[Document]) -> list[Document]:
    """Return whole blocks of reasoning, since a signature holds only for all of one."""
    blocks: dict[object, _Pieces] = defaultdict(_Pieces)
    for place, each in enumerate(fragments):
        is_whole = "data" in each or "index" not in each  # an encrypted one comes in one piece
        blocks[place if is_whole else (each.get("type"), each["index"])].add(each)
    return [each.whole() for each in blocks.values()]


def _calls(deltas: list[Document]) -> list[Document]:
    """Return whole tool calls. A piece belongs to the last call that had its `index`."""
    calls: list[tuple[Document, _Pieces]] = []
    latest: dict[object, tuple[Document, _Pieces]] = {}
    for delta in deltas:
        index = delta.get("index")
        if index not in latest or _starts_another(delta, *latest[index]):
            latest[index] = {}, _Pieces()
            calls.append(latest[index])
        call, function = latest[index]
        call |= {key: value for key, value in delta.items() if value and key != "index"}
        function.add(delta.get("function") or {})
    return [call | {"function": function.whole()} for call, function in calls]


def _starts_another(delta: Document, call: Document, function: _Pieces) -> bool:
    """Whether a piece is of a new call. Gemini gives all the same index, and some give no id."""
    if delta.get("id") and delta["id"] != call.get("id"):
        return True
    own = delta.get("function") or {}
    if not own.get("name"):
        return False
    so_far = function.whole()
    if so_far.get("name") not in (None, own["name"]):
        return True
    is_opening = str(own.get("arguments")).lstrip().startswith("{") or not delta.get("id")
    return is_opening and structure_of(str(so_far.get("arguments"))) is not None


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
