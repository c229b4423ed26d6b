"""Imports recorded conversations: fine-tuning files, and OpenTelemetry's spans."""

import json
import re
from collections.abc import Iterator
from typing import Any

from seatrial.importing.foreign_file import ForeignFile
from seatrial.importing.result import Imported, UntranslatableError

_ROLES = {"human": "user", "ai": "assistant", "model": "assistant"}
_NUMBERED = re.compile(r"gen_ai\.(prompt|completion)\.(\d+)\.(role|content)")

Messages = list[dict[str, Any]]


def messages_of(given: Messages) -> Messages:
    """Return a conversation as `{role, content}` messages, with at least one from the user."""
    messages = []
    for message in given:
        if not (role := str(message.get("role") or message.get("type") or "").lower()):
            raise UntranslatableError("a message has no role")
        if role in ("tool", "function") or message.get("tool_calls"):
            raise UntranslatableError("its conversation holds tool calls")
        messages.append({"role": _ROLES.get(role, role), "content": text_of(message)})
    if all(each["role"] != "user" for each in messages):
        if not messages:
            raise UntranslatableError("it has no messages")
        messages[-1]["role"] = "user"  # some sets ask their question as the system
    return messages


def text_of(message: dict[str, Any]) -> str:
    """Return a message's text, without its reasoning. Any other kind of part is refused."""
    content = message.get("content", message.get("parts"))
    if not isinstance(content, list):
        return "" if content is None else str(content)
    for part in content:
        if (kind := part.get("type")) not in ("text", "reasoning"):
            raise UntranslatableError(f"a message holds a part of the type `{kind}`")
    return "".join(
        part.get("text", part.get("content")) for part in content if part["type"] == "text"
    )


def _simplest(messages: Messages) -> Any:
    """Return a conversation, or only its text if it is one message."""
    return messages[0]["content"] if len(messages) == 1 else messages


def is_fine_tuning(source: ForeignFile) -> bool:
    return not source.keys.isdisjoint(("messages", "preferred_output"))


def from_fine_tuning(source: ForeignFile, result: Imported) -> None:
    """Make a case of each assistant's turn, with the messages before it as the input."""
    for row in source.rows():
        asked = row["input"] if "preferred_output" in row else row
        messages = [*asked["messages"], *row.get("preferred_output", ())]
        tools = {
            each["function"]["name"]: {
                k: v for k, v in each["function"].items() if k in ("description", "parameters")
            }
            for each in asked.get("tools") or ()
        }
        first = len(asked["messages"]) if "preferred_output" in row else 0
        turns = [
            at
            for at, m in enumerate(messages)
            if m["role"] == "assistant" and at >= first and m.get("weight") != 0
        ]
        if not turns:
            result.lose(source.where, "it has no assistant's turn to expect, and is left out")
        for at in turns:
            try:
                case = {"input": _simplest(messages_of(messages[:at])), "tools": tools}
                result.add(case | _expectation(messages[at]), [], source.where)
            except UntranslatableError as error:
                result.lose(source.where, f"{error}, so message {at + 1} is no case")
    result.note(
        "Each assistant's turn is a case, compared by `match`. For free text, use `f1` or a judge."
    )
    result.note("A model that was tuned on this file has seen these answers.")


def _expectation(message: dict[str, Any]) -> dict[str, Any]:
    """Return what an assistant's message sets as right: its tool calls, or else its text."""
    functions = [call["function"] for call in message.get("tool_calls") or ()]
    called = [
        {"name": each["name"], "arguments": _decoded(each["arguments"]) or {}} for each in functions
    ]
    if called:
        return {"checks": [{"tools": {"called": called, "at_most": len(called)}}]}
    return {"expected": text_of(message)}


def _decoded(value: Any) -> Any:
    """Parse a value that is JSON in a string. Return any other as it is."""
    try:
        return json.loads(value) if isinstance(value, str) and value else value
    except ValueError:
        raise UntranslatableError("it holds JSON that is broken or cut short") from None


def is_otel(source: ForeignFile) -> bool:
    telling = ("scope_spans", "resource_spans", "attributes", "span_id")
    return any(key in telling or key.startswith("gen_ai.") for key in source.keys)


def from_otel(source: ForeignFile, result: Imported) -> None:
    """Make a case of each span that records a model's call, and keep its output for replay."""
    for span in (span for row in source.rows() for span in _spans(row)):
        attributes = _attributes(span.get("attributes", span))
        if not any(key.startswith("gen_ai.") for key in attributes):
            continue
        id = span.get("spanId") or span.get("span_id") or span.get("context", {}).get("span_id")
        try:
            asked, answered = _exchange(attributes, span.get("events") or [])
            if not asked:
                raise UntranslatableError("its content was not recorded")
            kept = {
                "model": attributes.get("gen_ai.response.model")
                or attributes.get("gen_ai.request.model")
            }
            case = {"id": id, "input": _simplest(messages_of(asked)), "origin": "real"}
        except UntranslatableError as error:
            result.lose(
                f"{source.where}, span {id or span.get('name')}", f"{error}, so it is left out"
            )
            continue
        losses = []
        try:
            if answered:
                kept["output"] = text_of(answered[0])
        except UntranslatableError as error:
            losses.append(f"its output is not kept, as {error}")
        result.add(
            case | {"vars": {k: v for k, v in kept.items() if v is not None}}, losses, source.where
        )
    result.replay("output")
    result.note(
        "An output is no verified answer, so no case has a check. Add `expected` or `checks`."
    )
    result.note("Traces can hold personal data. `seatrial lint` looks for it before you commit.")


def _spans(holder: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield the spans within OTLP's nested lists, or the holder itself if it is a span."""
    keys = [key for key in holder if key.lower().endswith("spans")]
    if not keys:
        yield holder
        return
    for each in holder[keys[0]]:
        yield from _spans(each)


def _attributes(given: Any) -> dict[str, Any]:
    """Return attributes as a mapping, be they one already or OTLP's list."""
    if isinstance(given, dict):
        return given
    return {each["key"]: _value(each["value"]) for each in given}


def _value(wrapped: dict[str, Any]) -> Any:
    """Unwrap a value from the name of its type, which OTLP puts around each."""
    kind, value = next(iter(wrapped.items()), ("", None))
    if kind == "arrayValue":
        return list(map(_value, wrapped[kind].get("values", [])))
    if kind == "kvlistValue":
        return _attributes(wrapped[kind].get("values", []))
    return value


def _exchange(
    attributes: dict[str, Any], events: list[dict[str, Any]]
) -> tuple[Messages, Messages]:
    """Return the messages that a span sent, and those that it received.

    They come from the current attributes, from numbered ones, or from events.
    """
    asked, answered = (
        list(_decoded(attributes.get(f"gen_ai.{side}.messages")) or ())
        for side in ("input", "output")
    )
    if not asked:
        asked, completions = _from_numbered(attributes)
        answered += completions
    if not asked:
        asked, choices = _from_events(events)
        answered += choices
    if asked and (system := attributes.get("gen_ai.system_instructions")):
        is_parts = not isinstance(system, str) or system.startswith("[")
        asked.insert(0, {"role": "system", "content": _decoded(system) if is_parts else system})
    return asked, answered


def _from_numbered(attributes: dict[str, Any]) -> tuple[Messages, Messages]:
    """Return the messages sent and received, from attributes such as `gen_ai.prompt.0.role`."""
    numbered: dict[tuple[str, int], dict[str, Any]] = {}
    for key, value in attributes.items():
        if found := _NUMBERED.fullmatch(key):
            numbered.setdefault((found[1], int(found[2])), {"role": "user"})[found[3]] = value
    sides: dict[str, Messages] = {"prompt": [], "completion": []}
    for (side, _), message in sorted(numbered.items()):
        sides[side].append(message)
    return sides["prompt"], sides["completion"]


def _from_events(events: list[dict[str, Any]]) -> tuple[Messages, Messages]:
    """Return the messages sent and received, from a span's events."""
    asked: Messages = []
    answered: Messages = []
    for event in events:
        body = _attributes(event.get("attributes") or {})
        body = _decoded(body.get("gen_ai.event.content") or event.get("body")) or body
        if found := re.fullmatch(r"gen_ai\.(\w+)\.message", event["name"]):
            asked.append({"role": found[1]} | body)
        elif event["name"] == "gen_ai.choice":
            answered.append(_decoded(body.get("message")) or body)
    return asked, answered
