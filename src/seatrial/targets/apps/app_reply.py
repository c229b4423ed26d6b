"""Reads what an application gives back: an output, or a result that has one and more."""

import dataclasses
import math
from collections.abc import Mapping
from numbers import Number
from typing import Any

import msgspec
from msgspec.structs import replace

from seatrial.errors import TrialError
from seatrial.model.tools import ToolCall, as_json
from seatrial.model.trial import MAX_REPLY_BYTES, Reply, Request
from seatrial.settings.build import Amount, Count, Share
from seatrial.settings.locations import map_text
from seatrial.targets.wire.base import text_in, tool_call
from seatrial.targets.wire.chat_completions import ChatCompletions
from seatrial.targets.wire.messages import Messages
from seatrial.targets.wire.responses import Responses
from seatrial.util.wording import quote, suggest

MOST_METRICS = 100
LONGEST_NAME = 100

# Anthropic's and OpenAI's lists of calls may have these among them.
_NOT_CALLS = ("text", "thinking", "redacted_thinking", "reasoning", "message")
_WIRES = {"chat.completion": ChatCompletions, "response": Responses, "message": Messages}


class _Returned(msgspec.Struct):
    """The keys that an application's result may have, and their types."""

    output: str
    confidence: Share | None = None
    sources: list[str] | None = None
    tool_calls: list[ToolCall] | None = None
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cost: Amount | None = None
    model: str | None = None
    context: str | list[Any] | dict[str, Any] | None = None
    state: Any = None
    metrics: dict[str, Any] | None = None
    metadata: Any = None


KEYS = _Returned.__struct_fields__
OPEN_KEYS = ("context", "state", "metrics", "metadata")


def reply_from(returned: Any, *, is_structured: bool = False) -> Reply:
    """Turn what an application returned into a Reply, or raise a TrialError that says why not.

    Where the answer `is_structured`, a mapping with no `output` is itself the output.
    """
    if isinstance(returned, str):
        return Reply(_text(returned))
    if reply := _from_an_sdk(returned):
        return reply
    try:
        result = _as_result(returned, is_structured)
        is_calls_only = result["output"] is None and result.get("tool_calls")
        plain = _plain({**result, "output": "" if is_calls_only else _output(result["output"])})
        if isinstance(calls := plain.get("tool_calls"), list):
            plain["tool_calls"] = [_call(each) for each in calls if _is_a_call(each)]
        if isinstance(sources := plain.get("sources"), list | tuple):
            plain["sources"] = [str(each) if type(each) is int else each for each in sources]
        reply = Reply(**msgspec.structs.asdict(msgspec.convert(plain, _Returned)))
    except (msgspec.ValidationError, TypeError, ValueError, RecursionError) as error:
        raise TrialError(f"the target returned an invalid value: {error}.") from None
    if reply.metrics is not None:
        metrics = _numbers(reply.metrics)
        if "ttft" in metrics:
            reply.measures = {"ttft": metrics.pop("ttft")}
        reply.metrics = metrics or None
    return reply


def is_an_object(value: Any) -> bool:
    """Whether a value is a dataclass, a pydantic model or a msgspec struct."""
    is_declared = dataclasses.is_dataclass(value) or hasattr(value, "model_dump")
    return (is_declared or isinstance(value, msgspec.Struct)) and not isinstance(value, type)


def _from_an_sdk(returned: Any) -> Reply | None:
    """Return the reply in a whole response, as OpenAI's or Anthropic's library gives one."""
    kind = getattr(returned, "object", None) or getattr(returned, "type", None)
    wire = _WIRES.get(kind) if isinstance(kind, str) and hasattr(returned, "usage") else None
    if wire is None or not hasattr(returned, "model_dump_json"):
        return None
    reply = wire("", "").parse(returned.model_dump_json(warnings=False), Request.of(""))
    return replace(reply, output=reply.text, echo=None)


def text_of_a_message(value: Any) -> Any:
    """Return the text of a message of LangChain's, and anything else as it is."""
    return text_in(value.content) if is_of(value, "langchain_core", "BaseMessage") else value


def is_of(value: Any, package: str, name: str) -> bool:
    """Whether a value is of a library's class, which is told without importing the library."""
    kinds = ((each.__module__.partition(".")[0], each.__name__) for each in type(value).__mro__)
    return (package, name) in kinds


def _as_result(returned: Any, is_structured: bool) -> Mapping[str, Any]:
    if is_of(returned, "langchain_core", "BaseMessage"):
        usage = getattr(returned, "usage_metadata", None) or {}
        return {
            "output": text_of_a_message(returned),
            "tool_calls": getattr(returned, "tool_calls", None) or None,
            "model": returned.response_metadata.get("model_name"),
        } | {key: usage.get(key) for key in ("input_tokens", "output_tokens")}
    if is_of(returned, "agents", "RunResultBase"):
        return {"output": returned.final_output}
    if is_of(returned, "openai", "ChatCompletionMessage"):
        return {"output": returned.content or "", "tool_calls": returned.tool_calls}
    if is_an_object(returned) and hasattr(returned, "output"):
        # The type is the application's own, so its other fields are no slips.
        return {key: getattr(returned, key) for key in KEYS if hasattr(returned, key)}
    if not isinstance(returned, Mapping) or (is_structured and "output" not in returned):
        return {"output": returned}
    if "output" not in returned:
        raise TrialError(
            f"the target returned a mapping with no `output`: {quote(returned)}. "
            'Return `{"output": ANSWER}`, where ANSWER is the text or the whole mapping.'
        )
    if unknown := [key for key in returned if key not in KEYS]:
        raise TrialError(f"the target returned `{unknown[0]}`. {suggest(str(unknown[0]), KEYS)}")
    return returned


def _output(output: Any) -> str:
    """Return an output as text. An object or a list is written as JSON."""
    output = text_of_a_message(output)
    if isinstance(output, Mapping | list) or is_an_object(output):
        return as_json(_plain(output))
    if not isinstance(output, str | Number):
        raise TrialError(
            f"the target returned {quote(output)}. It must return text or an object, or a "
            "mapping with that as its `output`."
        )
    return str.__str__(output) if isinstance(output, str) else str(output)


def _text(text: str) -> str:
    if len(text) > MAX_REPLY_BYTES:
        raise TrialError("the reply is over the limit of 64 MB.")
    # A lone surrogate could not be stored.
    return str.__str__(text).encode(errors="replace").decode()


def _plain(value: Any) -> Any:
    return map_text(msgspec.to_builtins(value, str_keys=True, enc_hook=_unwrapped), _text)


def _unwrapped(value: Any) -> Any:
    """Convert what is not plain data, but has a plain form: a model, an array or a scalar."""
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", by_alias=True)
    if hasattr(value, "tolist"):  # from NumPy or PyTorch
        return value.tolist()
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"{type(value).__name__} is not plain data")


def _is_a_call(item: Any) -> bool:
    return not (isinstance(item, dict) and "name" not in item and item.get("type") in _NOT_CALLS)


def _call(item: Any) -> Any:
    """Return a tool call in seatrial's shape, from that or OpenAI's, Anthropic's or LangChain's."""
    if not isinstance(item, dict):
        return item
    call = item | item["function"] if isinstance(item.get("function"), dict) else item
    arguments = next((call[key] for key in ("arguments", "input", "args") if key in call), None)
    read = tool_call(call.get("name"), arguments, call.get("call_id") or call.get("id"))
    return call | {"arguments": read.arguments, "id": read.id}


def _numbers(metrics: dict[str, Any]) -> dict[str, float]:
    """Return an application's metrics. One that is null does not apply to this reply."""
    if len(metrics) > MOST_METRICS:
        raise TrialError(f"the target returned over {MOST_METRICS} `metrics`. Use `metadata`.")
    numbers = {}
    for name, value in metrics.items():
        if not (0 < len(name) <= LONGEST_NAME and name.isprintable()):
            raise TrialError(f"the target returned a metric called {quote(name)}. Rename it.")
        if value is None:
            continue
        is_number = isinstance(value, int | float) and abs(value) < 1e100 and math.isfinite(value)
        if not is_number or (name == "ttft" and value < 0):
            raise TrialError(
                f"the target returned {quote(value)} as its metric `{name}`, which is no number "
                "that it can be. Put other things under `metadata`."
            )
        numbers[name] = float(value)
    return numbers
