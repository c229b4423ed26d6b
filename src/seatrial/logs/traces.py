"""Finds the calls to a model in traces: OpenTelemetry's spans and logs, Tempo's and Jaeger's."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from seatrial.errors import Where
from seatrial.importers.foreign_file import ForeignFile
from seatrial.importers.result import Imported, UntranslatableError
from seatrial.logs.chats import Messages, decoded, messages_of, simplest, text_of, tools_of
from seatrial.suite.layout import snake

_NUMBERED = re.compile(r"gen_ai\.(prompt|completion)\.(\d+)\.(role|content)")
_LISTS = (
    *("resource_spans", "scope_spans", "instrumentation_library_spans", "spans", "batches"),
    *("resource_logs", "scope_logs", "log_records"),
)
_WRAPPERS = ("data", "trace")
_DETAILS = "gen_ai.client.inference.operation.details"
_AGENT = "invoke_agent"
_ANSWERING = (None, "chat", "text_completion", "generate_content", _AGENT)


class _Event(NamedTuple):
    """Something that a span or a log record says was sent or received."""

    name: str
    attributes: dict[str, Any]
    body: Any


@dataclass
class Call:
    """One request to a model or an agent, gathered from its span and its log records."""

    id: str | None
    trace: str | None
    where: Where
    attributes: dict[str, Any] = field(default_factory=dict)
    events: list[_Event] = field(default_factory=list)
    seconds: float | None = None

    @property
    def operation(self) -> str | None:
        return self.attributes.get("gen_ai.operation.name")

    @property
    def has_content(self) -> bool:
        starts = ("gen_ai.input.messages", "gen_ai.prompt.")
        return bool(self.events) or any(key.startswith(starts) for key in self.attributes)

    def exchange(self) -> tuple[Messages, Messages]:
        """Return the messages that were sent, and those that came back."""
        asked, answered = _exchange(self.attributes, self.events)
        if not asked:
            raise UntranslatableError("its content was not recorded")
        return asked, answered


def is_a_trace(keys: Collection[str]) -> bool:
    """Whether a row with these keys is a span, a log record, or holds some."""
    if "input" in keys:  # another tool's record, which only names its span
        return False
    telling = (*_LISTS, "attributes", "span_id")
    is_wrapped = set(keys) == {"trace"} or {"data", "errors"} <= set(keys)
    return is_wrapped or any(key in telling or key.startswith("gen_ai.") for key in keys)


def from_otel(source: ForeignFile, result: Imported) -> None:
    """Make a case of each call, and keep its output for replay."""
    for call in calls_in((row, source.where) for row in source.rows()):
        attributes = call.attributes
        try:
            asked, answered = call.exchange()
            case = {"id": call.id, "input": simplest(messages_of(asked)), "origin": "real"}
            case["tools"] = tools_of(decoded(attributes.get("gen_ai.tool.definitions")))
        except UntranslatableError as error:
            result.lose(f"{call.where}, span {call.id}", f"{error}, so it is left out")
            continue
        model = attributes.get("gen_ai.response.model") or attributes.get("gen_ai.request.model")
        kept = {"model": model} if model else {}
        losses = []
        try:
            if answered:
                kept["output"] = text_of(answered[0])
        except UntranslatableError as error:
            losses.append(f"its output is not kept, as {error}")
        result.add(case | {"vars": kept}, losses, call.where)
    result.replay("output")
    result.note(
        "An output is no verified answer, so no case has a check. Add `expected` or `checks`."
    )
    result.note("Traces can hold personal data. `seatrial lint` looks for it before you commit.")


def calls_in(rows: Iterable[tuple[dict[str, Any], Where]]) -> list[Call]:
    """Return a call for each request. An agent's stands for those that it made to its model."""
    calls: dict[object, Call] = {}
    for row, where in rows:
        for record in _records(row):
            ids = record.get("context") or {}
            id, trace = (record.get(key) or ids.get(key) for key in ("span_id", "trace_id"))
            call = Call(id or record.get("name"), trace, where)
            _gather(calls.setdefault((trace, id) if id else len(calls), call), record)
    found = [
        call
        for call in calls.values()
        if call.operation in _ANSWERING
        and (call.events or any(key.startswith("gen_ai.") for key in call.attributes))
    ]
    agents = {c.trace: c for c in found if c.operation == _AGENT and c.has_content}
    for call in found:
        if call.trace in agents and call.operation != _AGENT:
            agents[call.trace].attributes = {
                key: value for key, value in call.attributes.items() if "tool.def" in key
            } | agents[call.trace].attributes
    return [
        call
        for call in found
        if (call.has_content if call.operation == _AGENT else call.trace not in agents)
    ]


def _records(holder: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield the spans and log records within nested lists, or the holder if it is one."""
    own = {snake(key): value for key, value in holder.items()}
    inner = next((own[key] for key in (*_LISTS, *_WRAPPERS) if key in own), None)
    if not isinstance(inner, list | dict):
        yield own
        return
    for each in inner if isinstance(inner, list) else [inner]:
        yield from _records(each)


def _gather(call: Call, record: dict[str, Any]) -> None:
    """Add what a span or a log record says to its call."""
    attributes = _attributes(record.get("attributes", record.get("tags", record)))
    if name := record.get("event_name") or attributes.get("event.name"):
        events = [_Event(name, attributes, _value(record.get("body")))]
    else:
        call.attributes |= attributes
        events = list(map(_event, record.get("events") or record.get("logs") or ()))
        if "end_time_unix_nano" in record and "start_time_unix_nano" in record:
            took = int(record["end_time_unix_nano"]) - int(record["start_time_unix_nano"])
            call.seconds = took / 1e9
        elif "operation_name" in record and "duration" in record:  # Jaeger's, in microseconds
            call.seconds = record["duration"] / 1e6
    for event in events:
        if event.name == _DETAILS:
            call.attributes |= event.attributes
        elif event.name.startswith("gen_ai."):
            call.events.append(event)


def _event(written: dict[str, Any]) -> _Event:
    attributes = _attributes(written.get("attributes") or written.get("fields"))
    return _Event(
        written.get("name") or attributes.get("event", ""), attributes, written.get("body")
    )


def _attributes(given: Any) -> dict[str, Any]:
    """Return attributes as a mapping, be they one already or OTLP's list."""
    if isinstance(given, dict):
        return given
    return {each["key"]: _value(each["value"]) for each in given or ()}


def _value(wrapped: Any) -> Any:
    """Unwrap a value from the name of its type, which OTLP puts around each."""
    if not isinstance(wrapped, dict) or not all(key.endswith("Value") for key in wrapped):
        return wrapped
    kind, value = next(iter(wrapped.items()), ("", None))
    if kind == "arrayValue":
        return list(map(_value, wrapped[kind].get("values", [])))
    if kind == "kvlistValue":
        return _attributes(wrapped[kind].get("values", []))
    return value


def _exchange(attributes: dict[str, Any], events: list[_Event]) -> tuple[Messages, Messages]:
    """Return the messages that a span sent, and those that it received.

    They come from the current attributes, from numbered ones, or from events.
    """
    asked, answered = (
        list(decoded(attributes.get(f"gen_ai.{side}.messages")) or ())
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
        asked.insert(0, {"role": "system", "content": decoded(system) if is_parts else system})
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


def _from_events(events: list[_Event]) -> tuple[Messages, Messages]:
    """Return the messages sent and received, from a span's events."""
    asked: Messages = []
    answered: Messages = []
    for name, attributes, body in events:
        body = decoded(attributes.get("gen_ai.event.content") or body) or attributes
        if found := re.fullmatch(r"gen_ai\.(\w+)\.message", name):
            asked.append({"role": found[1]} | body)
        elif name == "gen_ai.choice":
            answered.append(decoded(body.get("message")) or body)
    return asked, answered
