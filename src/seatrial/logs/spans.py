"""Gathers a tracing tool's spans into trees, and finds those that stand for a user's request."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from seatrial.errors import Where
from seatrial.logs.contents import parsed
from seatrial.logs.outcomes import BLANKS, started_at
from seatrial.suite.formats.tables import Row
from seatrial.suite.layout import columns_for, snake

_HOLDERS = (
    *("resource_spans", "scope_spans", "instrumentation_library_spans", "spans", "batches"),
    *("resource_logs", "scope_logs", "log_records", "observations", "child_runs"),
)
_WRAPPERS = ("data", "trace", "result")
_IDS = ("span_id", "context.span_id", "id", "run_id", "request_id")
_TRACES = ("trace_id", "context.trace_id", "root_span_id")
_PARENTS = ("parent_span_id", "parent_run_id", "parent_observation_id", "span_parents", "parent_id")
_KINDS = (
    *("gen_ai.operation.name", "openinference.span.kind", "mlflow.spanType", "ai.operationId"),
    *("langsmith.span.kind", "run_type", "span_kind", "span_type", "call_type", "type"),
)
_RUN_TOGETHER = {each.replace("_", ""): each for each in (*_IDS, *_TRACES, *_PARENTS, *_KINDS)}
# Where each library puts a span's content, the most exact first.
_INPUTS = (
    *("gen_ai.input.messages", "pydantic_ai.all_messages", "llm.input_messages"),
    *("ai.prompt.messages", "gen_ai.prompt", "ai.prompt", "input.value", "mlflow.spanInputs"),
    *("langfuse.observation.input", "traceloop.entity.input"),
)
_OUTPUTS = (
    *("gen_ai.output.messages", "final_result", "llm.output_messages", "ai.response.text"),
    *("ai.response.object", "gen_ai.completion", "output.value", "mlflow.spanOutputs"),
    *("langfuse.observation.output", "traceloop.entity.output"),
)
_NUMBERED = re.compile(r"(gen_ai\.(?:prompt|completion)|llm\.\w+_messages)\.(\d+)\.(.+)")
_ASIDE = re.compile(
    r"(execute_|ai\.)?(tool(call)?|retriev(er|al)|a?embed\w*|a?rerank\w*|scorer?|evaluator"
    r"|guardrail|parser|prompt|event)(\.do\w+)?"
)
_OF_A_MODEL = re.compile(r"llm|chat|generat|completion|stream")
_DETAILS = "gen_ai.client.inference.operation.details"


@dataclass(eq=False)
class Span:
    """One step of a trace. `fields` has its columns and its attributes."""

    id: str | None
    trace: str | None
    parent: str | None
    where: Where
    fields: dict[str, Any] = field(default_factory=dict)
    children: list["Span"] = field(default_factory=list)
    asides: list["Span"] = field(default_factory=list)  # such as tools, which only add to its cost

    @property
    def kind(self) -> str:
        return kind_of(self.fields)

    @property
    def is_a_call(self) -> bool:
        """Whether it is to a model, and so only one of the steps that may answer a request."""
        return bool(_OF_A_MODEL.search(self.kind)) or (
            not self.kind and "gen_ai." in str([*self.fields])
        )

    def content(self, role: str) -> list[str]:
        """Return the keys under which its library records its "input" or its "output"."""
        keys = _INPUTS if role == "input" else _OUTPUTS
        return [key for key in keys if self.fields.get(key) not in (None, "")]

    def steps(self, *, with_asides: bool = False) -> Iterator["Span"]:
        """Yield it and all beneath it, in order."""
        waiting = [self]
        while waiting:
            yield (span := waiting.pop())
            waiting += span.asides * with_asides + span.children[::-1]


def _by_name(row: dict[str, Any]) -> dict[str, Any]:
    """Return a row with its keys in one spelling, such as trace_id for traceId and TRACEID."""
    return {_RUN_TOGETHER.get(snake(key), snake(key)): value for key, value in row.items()}


def has_spans(row: Collection[str]) -> bool:
    """Whether a row with these keys is a span or a log record, or holds some."""
    keys = set(_by_name(dict.fromkeys(row)))
    telling = (*_HOLDERS, *_PARENTS[:-1], "span_id", "context.span_id", "run_type")
    is_wrapped = keys & {*_WRAPPERS} and not columns_for("input", keys)
    is_a_step = {"trace_id", "type", "start_time"} <= keys or {"trace_id", "parent_id"} <= keys
    is_a_step |= "attributes" in keys and not columns_for("input", keys)
    return bool(is_wrapped or is_a_step) or any(k in telling or "gen_ai." in k for k in keys)


def kind_of(fields: dict[str, Any]) -> str:
    own = _by_name(fields)
    holders = (fields, own, parsed(own.get("span_attributes")))
    named = (each.get(key) for each in holders if isinstance(each, dict) for key in _KINDS)
    return str(next(filter(None, named), "")).strip('"').lower()


def is_aside(kind: str) -> bool:
    """Whether a kind of step answers no user, as a tool's or a scorer's does not."""
    return bool(_ASIDE.fullmatch(kind))


def trees_in(rows: Iterable[Row]) -> list[list[Span]]:
    """Return the topmost spans of each trace, in order, with the others beneath them."""
    spans: dict[object, Span] = {}
    for row, where in rows:
        for span in _spans_in(row, where, None):
            known = spans.setdefault((span.trace, span.id) if span.id else len(spans), span)
            if known is not span:  # a log record, which only adds to its span
                for key in (_INPUTS[0], _OUTPUTS[0]) if "body" in span.fields else ():
                    span.fields[key] = [
                        *parsed(known.fields.get(key, ())),
                        *span.fields.get(key, ()),
                    ] or None
                known.fields |= {k: v for k, v in span.fields.items() if v is not None}
                known.parent = known.parent or span.parent
    traces = defaultdict(list)
    in_order = sorted(
        spans.values(), key=lambda e: (started_at(e.fields) or 0, "agent" not in e.kind)
    )
    for span in in_order:
        parent = spans.get((span.trace, span.parent)) or spans.get((None, span.parent))
        if parent and parent is not span:
            (parent.asides if is_aside(span.kind) else parent.children).append(span)
        elif is_aside(span.kind):
            continue
        else:
            traces[span.trace or id(span)].append(span)
    return sorted(traces.values(), key=lambda tops: tops[0].where.line or 0)


def _spans_in(holder: dict[str, Any], where: Where, outer: Span | None) -> Iterator[Span]:
    """Yield a row's own span, if it is one, and those within it."""
    own = _by_name(holder)
    is_a_step = bool(columns_for("input", own) or own.keys() & {"span_id", "attributes"})
    inner = [
        parsed(own[key]) for key in (*_HOLDERS, *(() if is_a_step else _WRAPPERS)) if key in own
    ]
    items = [item for each in inner for item in (each if isinstance(each, list) else [each])]
    within = [each for each in items if isinstance(each, dict)]
    if is_a_step or not within:
        rest = {key: value for key, value in holder.items() if snake(key) not in _HOLDERS}
        yield (outer := _span(rest, where, outer))
    for each in within:
        yield from _spans_in(each, where, outer)


def _span(row: dict[str, Any], where: Where, outer: Span | None) -> Span:
    fields = {key.removeprefix("attributes."): value for key, value in row.items()}
    for key in ("attributes", "tags", "context"):
        if found := _attributes(fields.get(key), "context." * (key == "context")):
            fields = fields | found if key == "context" else _without(fields, key) | found
    own = _by_name(fields)
    references = [each.get("spanID") for each in _records(own.get("references"))]
    parent = _first(own, _PARENTS) or next(iter(references), None)
    id, trace = _first(own, _IDS), _first(own, _TRACES)
    if outer:
        parent, trace = parent or outer.id, outer.trace
    elif not id and not parent:
        id = trace if columns_for("input", own) and "request" in own else None
    _gather_the_numbered(fields)
    if name := own.get("event_name") or fields.get("event.name"):
        _add_event(fields, str(name), fields, _value(own.get("body")))
    for event in _records(own.get("events") or own.get("logs")):
        attributes = _attributes(event.get("attributes") or event.get("fields"))
        name = event.get("name") or attributes.get("event", "")
        _add_event(fields, str(name), attributes, event.get("body"))
    return Span(id, trace, parent, where, fields)


def _without(fields: dict[str, Any], key: str) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if name != key}


def _first(fields: dict[str, Any], keys: Iterable[str]) -> str | None:
    """Return the first of these ids that is filled in. A list of them gives its first."""
    for key in keys:
        text = str(fields.get(key)).strip("[] ").partition(",")[0].strip("\"'")
        if text.lower() not in BLANKS and text.strip("0"):
            return text
    return None


def _records(value: Any) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _attributes(given: Any, prefix: str = "") -> dict[str, Any]:
    """Return attributes under dotted names, be they nested or OTLP's list."""
    given = parsed(given)
    if not isinstance(given, dict):
        return {each["key"]: _value(each.get("value")) for each in _records(given) if "key" in each}
    found: dict[str, Any] = {}
    for key, value in given.items():
        name = f"{prefix}{key}"
        is_a_group = isinstance(value, dict) and any(
            e.startswith(f"{name}.") for e in (*_INPUTS, *_OUTPUTS, *_KINDS)
        )
        found |= _attributes(value, f"{name}.") if is_a_group else {name: value}
    return found


def _value(wrapped: Any) -> Any:
    """Unwrap a value from the name of its type, which OTLP puts around each."""
    if not isinstance(wrapped, dict) or not all(snake(key).endswith("_value") for key in wrapped):
        return wrapped
    kind, value = next(iter(wrapped.items()), ("", None))
    if not isinstance(value, dict):
        return value
    items = value.get("values", [])
    return list(map(_value, items)) if kind.startswith("array") else _attributes(items)


def _gather_the_numbered(fields: dict[str, Any]) -> None:
    """Make lists of messages out of attributes such as `gen_ai.prompt.0.role`."""
    lists: dict[str, dict[int, dict[str, Any]]] = defaultdict(dict)
    for found in filter(None, map(_NUMBERED.fullmatch, list(fields))):
        role = "assistant" if re.search("completion|output", found[1]) else "user"
        message = lists[found[1]].setdefault(int(found[2]), {"role": role})
        name, value = found[3].removeprefix("message."), fields.pop(found[0])
        if name.endswith("message_content.text"):
            name, value = "content", message.get("content", "") + str(value)
        message[name.partition(".")[0]] = value
    fields |= {key: [own[at] for at in sorted(own)] for key, own in lists.items()}


def _add_event(fields: dict[str, Any], name: str, attributes: dict[str, Any], body: Any) -> None:
    """Add to a span's content what one of its events says was sent or received."""
    body = parsed(attributes.get("gen_ai.event.content") or body) or dict(attributes)
    if name == _DETAILS or name.startswith("gen_ai.content."):
        fields |= attributes
    elif not isinstance(body, dict):
        return
    elif found := re.fullmatch(r"gen_ai\.(\w+)\.message", name):
        fields[_INPUTS[0]] = [*parsed(fields.get(_INPUTS[0], ())), {"role": found[1]} | body]
    elif name == "gen_ai.choice" and isinstance(
        message := parsed(body.get("message")) or body, dict
    ):
        fields.setdefault(_OUTPUTS[0], [{"role": "assistant"} | message])
