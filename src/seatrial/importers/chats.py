"""Imports recorded conversations: fine-tuning files, and logs."""

import json
from typing import Any

from seatrial.importers.foreign_file import ForeignFile
from seatrial.importers.result import Imported, UntranslatableError
from seatrial.logs.contents import parsed
from seatrial.logs.reading import Log
from seatrial.logs.spans import has_spans
from seatrial.suite.layout import columns_for

_ROLES = {"human": "user", "ai": "assistant", "model": "assistant"}
_OF_A_LOG = ("trace_id", "spend", "call_type", "total_cost", "response_cost", "html_path")
_MODELS = ("gen_ai.response.model", "gen_ai.request.model", "llm.model_name", "model")
_OF_A_TOOL = {"description": "description"}
_OF_A_TOOL |= dict.fromkeys(("parameters", "inputSchema", "input_schema"), "parameters")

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


def simplest(messages: Messages) -> Any:
    """Return a conversation, or only its text if it is one message."""
    return messages[0]["content"] if len(messages) == 1 else messages


def is_fine_tuning(source: ForeignFile) -> bool:
    return not source.keys.isdisjoint(("messages", "preferred_output"))


def from_fine_tuning(source: ForeignFile, result: Imported) -> None:
    """Make a case of each assistant's turn, with the messages before it as the input."""
    for row in source.rows():
        asked = row["input"] if "preferred_output" in row else row
        messages = [*asked["messages"], *row.get("preferred_output", ())]
        tools = tools_of(asked.get("tools"))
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
                case = {"input": simplest(messages_of(messages[:at])), "tools": tools}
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
        {"name": each["name"], "arguments": decoded(each["arguments"]) or {}} for each in functions
    ]
    if called:
        return {"checks": [{"tools": {"called": called, "at_most": len(called)}}]}
    return {"expected": text_of(message)}


def decoded(value: Any) -> Any:
    """Parse a value that is JSON in a string. Return any other as it is."""
    try:
        return json.loads(value) if isinstance(value, str) and value else value
    except ValueError:
        raise UntranslatableError("it holds JSON that is broken or cut short") from None


def is_a_log(source: ForeignFile) -> bool:
    """Whether a file is a tracing tool's or a gateway's export, and has no right answers."""
    first = next(source.rows(), {})
    if columns_for("expected", first.keys() - {"answer"}):
        return False
    is_wrapped = any(
        isinstance(e, str) and parsed(e) != e for e in map(first.get, ("input", "output"))
    )
    return has_spans(source.keys) or is_wrapped or not source.keys.isdisjoint(_OF_A_LOG)


def from_a_log(source: ForeignFile, result: Imported) -> None:
    """Make a case of each request, and keep its reply for replay."""
    log = Log(source.path)
    for entry in log:
        if entry.obstacle or entry.asked is None:
            result.lose(f"{entry.where}, span {entry.id}", f"{entry.obstacle}, so it is left out")
            continue
        columns = entry.plain().columns
        system = parsed(columns.get("gen_ai.system_instructions"))
        messages = [{"role": "system", "content": text_of({"content": system})}] if system else []
        tools = columns.get("gen_ai.tool.definitions") or columns.get("ai.prompt.tools")
        model = next(filter(None, map(columns.get, _MODELS)), None)
        kept = {"model": model, "output": entry.output}
        case = {"id": entry.id, "input": simplest([*messages, *map(dict, entry.asked.messages)])}
        case |= {"origin": "real", "tools": tools_of(map(parsed, parsed(tools) or ()))}
        result.add(case | {"vars": {k: v for k, v in kept.items() if v}}, [], entry.where)
    result.replay("output")
    result.note(log.as_read())
    result.note(
        "An output is no verified answer, so no case has a check. Add `expected` or `checks`."
    )
    result.note("Traces can hold personal data. `seatrial lint` looks for it before you commit.")


def tools_of(definitions: Any) -> dict[str, Any]:
    """Return a request's tools by name, be each one under `function` or not."""
    functions = (each.get("function", each) for each in definitions or ())
    return {
        each["name"]: {new: each[old] for old, new in _OF_A_TOOL.items() if each.get(old)}
        for each in functions
    }
