"""The three wire formats as a bystander reads them, and their answers as streams again."""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from seatrial.model.tools import as_json
from seatrial.targets.streams import DONE
from seatrial.targets.wire.base import Body, Wire, text_in
from seatrial.targets.wire.chat_completions import ChatCompletions
from seatrial.targets.wire.messages import Messages
from seatrial.targets.wire.responses import Responses

Chunk = dict[str, Any]
Results = dict[str, tuple[str, bool]]  # by the id of a tool call: its text, and if it is an error

# The rest of a response only repeats its request.
_OF_A_RESPONSE = (
    *("id", "object", "created_at", "model", "status", "output", "usage"),
    *("incomplete_details", "service_tier"),
)


class Format(NamedTuple):
    """What is sent to one kind of address. Without a `wire`, its answers hold no reply."""

    path: str  # a pattern for its end
    messages: str  # the key that has them
    wire: type[Wire] | None = None
    events: Callable[[Body, Body], Iterator[Chunk | str]] | None = None  # of an answer to a request
    kept: tuple[str, ...] = ()  # the keys of an answer that are recorded, if not all


def pieces_of(text: Any) -> list[str]:
    """Split a text as a model's stream might, so that code which joins the pieces is tried."""
    return re.findall(r"\s*\S{1,12}|\s+", text) if isinstance(text, str) else []


def _chunks(answer: Body, request: Body) -> Iterator[Chunk | str]:
    choice = answer["choices"][0]
    start = {k: v for k, v in answer.items() if k not in ("choices", "usage")}
    start["object"] = "chat.completion.chunk"

    def chunk(delta: Chunk, **rest: Any) -> Chunk:
        return start | {"choices": [{"index": 0, "delta": delta, "finish_reason": None} | rest]}

    message = dict(choice["message"])
    calls = message.pop("tool_calls", None) or []
    written = ("reasoning_content", "reasoning", "refusal", "content")
    texts = {key: message.pop(key) for key in written if isinstance(message.get(key), str)}
    yield chunk(message | {"content": message.get("content", "")}, logprobs=choice.get("logprobs"))
    yield from (chunk({key: piece}) for key, text in texts.items() for piece in pieces_of(text))
    for index, call in enumerate(calls):
        function = call.get("function") or {}
        opening = call | {"index": index, "function": function | {"arguments": ""}}
        yield chunk({"tool_calls": [opening]})
        for piece in pieces_of(function.get("arguments")):
            yield chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    yield chunk({}, finish_reason=choice.get("finish_reason") or "stop")
    if asks_for_usage(request) and answer.get("usage"):
        yield start | {"choices": [], "usage": answer["usage"]}
    yield DONE


def asks_for_usage(request: Body) -> bool:
    options = request.get("stream_options")
    return isinstance(options, dict) and bool(options.get("include_usage"))


def _message_events(answer: Body, request: Body) -> Iterator[Chunk | str]:
    usage = answer.get("usage") or {}
    ending = {key: answer.get(key) for key in ("stop_reason", "stop_sequence")}
    opening: Chunk = (
        answer | dict.fromkeys(ending) | {"content": [], "usage": usage | {"output_tokens": 0}}
    )
    yield {"type": "message_start", "message": opening}
    for index, block in enumerate(answer["content"]):
        blank = {key: "" for key in ("text", "thinking", "signature") if key in block}
        deltas = [
            {"type": f"{key}_delta", key: piece}
            for key in blank
            for piece in ([block[key]] if key == "signature" else pieces_of(block[key]))
        ]
        if "input" in block:
            pieces = pieces_of(as_json(block["input"]))
            deltas += [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
        start = block | blank | ({"input": {}} if "input" in block else {})
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from ({"type": "content_block_delta", "index": index, "delta": e} for e in deltas)
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": ending, "usage": usage}
    yield {"type": "message_stop"}


def _response_events(answer: Body, request: Body) -> Iterator[Chunk | str]:
    def events() -> Iterator[tuple[str, Chunk]]:
        opening: Chunk = answer | {"status": "in_progress", "output": [], "usage": None}
        yield "created", {"response": opening}
        yield "in_progress", {"response": opening}
        for index, item in enumerate(answer["output"]):
            blank = {k: type(item[k])() for k in ("content", "summary", "arguments") if item.get(k)}
            place = {"output_index": index, "item_id": item.get("id")}
            yield "output_item.added", {"output_index": index, "item": item | blank}
            yield from ((name, place | fields) for name, fields in _within(item))
            yield "output_item.done", {"output_index": index, "item": item}
        yield answer.get("status") or "completed", {"response": answer}

    for number, (name, fields) in enumerate(events()):
        yield {"type": f"response.{name}", "sequence_number": number} | fields


def _within(item: Chunk) -> Iterator[tuple[str, Chunk]]:
    """Yield the events that fill in one item of a response."""
    if isinstance(arguments := item.get("arguments"), str):
        yield from (("function_call_arguments.delta", {"delta": e}) for e in pieces_of(arguments))
        yield "function_call_arguments.done", {"arguments": arguments, "name": item.get("name")}
    for key, holder in (("summary", "reasoning_summary_part"), ("content", "content_part")):
        for index, part in enumerate(item.get(key) or ()):
            place = {f"{key}_index": index, "logprobs": []}
            kind = "reasoning_summary_text" if key == "summary" else part.get("type")
            field = "refusal" if kind == "refusal" else "text"
            yield f"{holder}.added", place | {"part": part | {field: ""}}
            yield from ((f"{kind}.delta", place | {"delta": e}) for e in pieces_of(part.get(field)))
            for number, each in enumerate(part.get("annotations") or ()):
                noted = {"annotation_index": number, "annotation": each}
                yield "output_text.annotation.added", place | noted
            yield f"{kind}.done", place | {field: part.get(field)}
            yield f"{holder}.done", place | {"part": part}


CHAT = Format("/chat/completions", "messages", ChatCompletions, _chunks)
RESPONSES = Format("/responses", "input", Responses, _response_events, _OF_A_RESPONSE)
FORMATS = (
    CHAT,
    RESPONSES,
    Format("/messages|:(streamR|r)awPredict", "messages", Messages, _message_events),
    Format("/embeddings|/moderations|/rerank", "input"),
)
_OTHER_CALL = re.compile(
    r"(?i)(generateContent|/api/(chat|generate)|/v1/completions|/v2/chat|/model/.+/(converse|invoke).*)$"
)


def format_of(path: str, body: Any) -> Format | None:
    """Return the format of a request, if it is one to a model."""
    if not isinstance(body, dict) or not {"model", "anthropic_version"} & body.keys():
        is_a_deployment = isinstance(body, dict) and "/deployments/" in path
        if not is_a_deployment:
            return None
    return next((each for each in FORMATS if re.search(f"(?:{each.path})/?$", path)), None)


def is_another_call(path: str) -> bool:
    """Whether an address is a model's, in a format that is not read."""
    return bool(_OTHER_CALL.search(path)) or path.endswith(CHAT.path)


def messages_in(body: Body, format: Format) -> list[Any]:
    messages = body.get(format.messages)
    return messages if isinstance(messages, list) else [{"role": "user", "content": messages}]


def system_prompt_in(body: Body, messages: list[Any]) -> str:
    own = [
        each.get("content")
        for each in messages
        if isinstance(each, dict) and each.get("role") in ("system", "developer")
    ]
    return "\n".join(
        filter(None, map(text_in, [body.get("system"), body.get("instructions"), *own]))
    )


def results_in(messages: list[Any]) -> Results:
    """Return the latest result of each tool call in a request."""
    results = {}
    for message in (each for each in messages if isinstance(each, dict)):
        content = message.get("content")
        for each in (message, *(content if isinstance(content, list) else ())):
            fields = each if isinstance(each, dict) else {}
            id = fields.get("tool_call_id", fields.get("tool_use_id"))
            if id is None and "output" in fields:
                id = fields.get("call_id")
            if id is not None:
                text = text_in(fields.get("output", fields.get("content")))
                results[str(id)] = text, bool(fields.get("is_error"))
    return results


def without_references(body: Body, stored: dict[str, Any]) -> Body:
    """Return a request with the replayed items that it refers to, which no server has, in full."""
    items = list(messages_in(body, RESPONSES))
    while (earlier := stored.get(str(body.get("previous_response_id")))) is not None:
        items = [*earlier["input"], *earlier["output"], *items]
        body = body | {"previous_response_id": earlier["previous_response_id"]}
    replayed = {each.get("id"): each for r in stored.values() for each in r["output"]}
    whole = []
    for item in items:
        if not isinstance(item, dict) or item.get("id") not in replayed.keys() - {None}:
            whole.append(item)
            continue
        full = replayed[item["id"]] if item.get("type") == "item_reference" else item
        # Without its encrypted content, a server would look a piece of reasoning up by its id.
        if full.get("type") != "reasoning":
            whole.append({key: value for key, value in full.items() if key != "id"})
        elif full.get("encrypted_content"):
            whole.append(full)
    return {key: value for key, value in body.items() if value is not None} | {"input": whole}
