"""Finds a user's words and a reply's text in what was logged, however each is wrapped."""

import ast
import re
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple, TypeGuard

import msgspec

from seatrial.model.suite import Message, last_from_user
from seatrial.model.tools import as_json
from seatrial.suite.layout import columns_for, ranked_columns

DEEPEST = 8  # wrappers

_DATA = re.compile(r"""\s*(?:\[\s*)*(?:\{\s*["'}]|\(["'](?=[^?]*[\])]\s*$))|\s*"\[?\{""")
_WITHHELD = "redacted-by-litellm"
# What a program printed in place of data: an object, a stream, or a note that it was withheld.
_PRINTED = re.compile(rf"\[?[A-Z]\w+\(\w+=.*\)\]?\Z|data: \{{|{_WITHHELD}\Z", re.DOTALL)
_ROLES = {"human": "user", "ai": "assistant", "model": "assistant", "developer": "system"}
_SPEAKERS = ("user", "assistant", "system", "tool", "function")
_TEXTS = ("text", "input_text", "output_text", "refusal")
_NO_MEDIA = re.compile(r".*(?:tool|function|think|reason|call|result).*", re.IGNORECASE)
_AROUND_A_REQUEST = ("contents", "body", "kwargs", "args", "payload", "data", "content", "value")
_OF_CHOICES = ("choices", "candidates", "generations")
_OF_A_CHOICE = ("message", "finish_reason", "generation_info")
_AROUND_A_REPLY = (
    *("final_output", "final_answer", "final_result", "output_text", "generated_text"),
    *("generation", "result", "content", "text", "message", "body", "data", "value"),
)


class UnreadableError(Exception):
    """Something logged is not what it should be. The message says why."""


class Asked(NamedTuple):
    """A conversation up to the user's last words, and whatever was answered after them."""

    messages: list[Message]
    answered: "Answered | None" = None
    has_media: bool = False

    @property
    def words(self) -> str:
        return self.messages[-1]["content"]


class Answered(NamedTuple):
    """A reply's text or, in its place, an error or a call to a tool."""

    text: str = ""
    error: str | None = None
    calls_a_tool: bool = False


class _Turn(NamedTuple):
    role: str
    text: str
    has_media: bool
    calls_a_tool: bool


def parsed(value: Any) -> Any:
    """Return the data in a text that is JSON, or is as Python prints it. Other values stay."""
    while isinstance(value, str) and (_DATA.match(value) or value[:1] == '"' == value[-1]):
        try:
            value = msgspec.json.decode(value)
        except (ValueError, RecursionError):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                if value[0] != '"':
                    return msgspec.to_builtins(ast.literal_eval(value.strip()))
            break
    return value


def is_prose(value: Any) -> TypeGuard[str]:
    return isinstance(value, str) and value[:1].isalnum() and not _PRINTED.match(value)


def is_broken(value: Any) -> bool:
    """Whether a value is meant as data, and cannot be parsed."""
    return isinstance(text := parsed(value), str) and bool(
        _DATA.match(text) or _PRINTED.match(text)
    )


def request_in(value: Any, depth: int = 0) -> Asked:
    """Return what a user asked. JSON of an unknown shape is never taken for their words."""
    value = parsed(value)
    if is_broken(value):
        raise UnreadableError("its JSON is broken or cut short")
    if isinstance(value, str | int | float) and str(value).strip():
        return Asked([Message(role="user", content=str(value))])
    if not value or isinstance(value, str):
        raise UnreadableError("its content was not recorded")
    if turns := _turns_in(value):
        return _conversation(turns)
    for inner in _within_a_request(value) if depth < DEEPEST else ():
        with suppress(UnreadableError):
            asked = request_in(inner, depth + 1)
            return _after_its_history(asked, value) if isinstance(value, dict) else asked
    raise UnreadableError("its input is JSON in which no user's words can be told")


def _within_a_request(value: Any) -> list[Any]:
    if isinstance(value, list):  # a function's arguments, or a batch of one
        return value if len(value) == 1 else []
    keys = [*chain(*ranked_columns("input", value)), *(k for k in _AROUND_A_REQUEST if k in value)]
    is_a_wrapper = len(value) == 1 and not re.search(r"(?i:\b|_)id$|Id$", str(*value))
    return [value[key] for key in keys or (value if is_a_wrapper else ())]


def _after_its_history(asked: Asked, holder: dict[str, Any]) -> Asked:
    """Return a request with the earlier turns that are logged beside it."""
    turns = _turns_in(holder.get("chat_history") or holder.get("history")) or ()
    earlier = [
        Message(role=e.role, content=e.text) for e in turns if e.role in _SPEAKERS[:2] and e.text
    ]
    is_alone = len(asked.messages) == 1 and asked.messages[0] not in earlier[-1:]
    return asked._replace(messages=earlier + asked.messages) if is_alone else asked


def _conversation(turns: list[_Turn]) -> Asked:
    turns = [e._replace(text=e.text or "(not text)") if e.has_media else e for e in turns]
    said = [each for each in turns if each.role in _SPEAKERS[:3] and each.text.strip()]
    messages = [Message(role=each.role, content=each.text) for each in said]
    if any(each.text == _WITHHELD for each in said):
        raise UnreadableError("its content was not recorded")
    if all(each.role != "user" for each in said):
        raise UnreadableError("it has no words of a user's")
    last = last_from_user(messages)
    answered = Answered(said[-1].text) if said[last:][-1].role == "assistant" else None
    return Asked(messages[: last + 1], answered, any(each.has_media for each in turns))


def reply_in(value: Any, *, is_structured: bool = False, depth: int = 0) -> Answered:
    """Return a reply without its envelope. If it `is_structured`, other objects stay as JSON."""
    data = parsed(value)
    if not isinstance(data, dict | list):
        if is_broken(data) and re.search(r"choices|role|content=|redacted", data[:200]):
            return Answered(error="its reply is JSON that is broken or cut short")
        return Answered("" if data is None else str(data))
    if turns := _turns_in(data):
        asked = [at for at, each in enumerate(turns) if each.role == "user" and each.text]
        own = [each for each in turns[max(asked, default=0) :] if each.role == "assistant"]
        last = next((e for e in reversed(own) if e.text.strip() or not e.calls_a_tool), None)
        return Answered(last.text if last else "", None, any(e.calls_a_tool for e in own[-1:]))
    if isinstance(data, dict) and (failure := _failure_in(data)):
        return Answered(error=failure)
    inner = _within_a_reply(data, is_structured) if depth < DEEPEST else []
    found = [reply_in(each, is_structured=is_structured, depth=depth + 1) for each in inner]
    if text := next((each for each in found if each.text.strip()), None):
        return text
    if isinstance(data, dict) and (error := data.get("error")):
        return Answered(
            error=as_json(error.get("message", error) if isinstance(error, dict) else error)
        )
    return found[0] if found else Answered(as_json(value) if data else "")


def _failure_in(body: dict[str, Any]) -> str | None:
    """Return what a server's or a provider's body says, if it is one that stands for no reply."""
    code = str(body.get("statusCode") or body.get("status_code"))
    is_an_error = re.fullmatch(r"[45]\d\d", code) or body.get("object") == "error"
    is_filtered = body.get("finishReason") == "SAFETY" and not body.get("content")
    is_blocked = "blockReason" in str(body.get("promptFeedback"))
    has_failed = is_an_error or is_filtered or is_blocked or [*body] == ["detail"]
    return as_json(body.get("message") or body) if has_failed else None


def _within_a_reply(data: Any, is_structured: bool) -> list[Any]:
    """Return the parts of some data that may be the reply, the likeliest first."""
    if isinstance(data, list):
        first = data[0] if data else None
        if isinstance(first, dict) and first.get("type") in _TEXTS:
            return [{"role": "assistant", "content": data}]
        is_a_choice = isinstance(first, dict) and not first.keys().isdisjoint(_OF_A_CHOICE)
        return data[:1] if is_a_choice or (len(data) == 1 and not is_structured) else []
    if lists := [data[key] for key in _OF_CHOICES if isinstance(data.get(key), list)]:
        return [each[0] if each else "" for each in lists]
    if _turns_in(data.get("messages")) and not columns_for("output", data):
        return [data["messages"]]
    if data.get("object") == "response":
        return [data.get("output") if _turns_in(data.get("output")) else ""]
    if data.keys() & {"finish_reason", "finishReason"}:
        return [data[key] for key in ("message", "content", "text") if key in data]
    if is_structured or (data.get("error") and "message" in data):
        return [data["message"]] if _turns_in(data.get("message")) else []
    keys = [*columns_for("output", data), *(key for key in _AROUND_A_REPLY if key in data)]
    is_a_wrapper = len(data) == 1 and "error" not in data and " " in as_json(*data.values())
    return [data[key] for key in keys or (data if is_a_wrapper else ())]


def _turns_in(value: Any) -> list[_Turn] | None:
    """Return a message or a list of them as turns, or None if it is anything else."""
    items = value if isinstance(value, list) else [value]
    turns = [turn for each in items if (turn := _turn(each))]
    has_only_those = all(isinstance(each, dict | list | tuple) for each in items)
    return turns if turns and has_only_those else None


def _turn(message: Any) -> _Turn | None:
    """Read a message as any provider, LangChain, pydantic-ai or OpenInference writes one."""
    if isinstance(message, list | tuple) and len(message) == 2 and isinstance(message[0], str):
        message = {"role": message[0], "content": message[1]}
    if not isinstance(message, dict):
        return None
    kind = message.get("id") if "lc" in message else None
    if (
        isinstance(inner := message.get("kwargs") or message.get("data"), dict)
        and "content" in inner
    ):
        message = {"type": str(kind[-1]) if isinstance(kind, list) else message.get("type")} | inner
    own = {str(key).removeprefix("message."): value for key, value in message.items()}
    named = str(own.get("role") or own.get("type")).lower()
    role = re.sub("message(chunk)?$", "", named)
    if named == "function_call":  # an item of a Responses list
        return _Turn("assistant", "", False, True)
    if (role := _ROLES.get(role, role)) not in _SPEAKERS:
        return None
    content = next(
        filter(None, map(own.get, ("content", "parts", "contents", "refusal", "text"))), ""
    )
    texts, kinds = [], []
    for part in content if isinstance(content, list) else [content]:
        if isinstance(part, dict):
            part = {str(key).removeprefix("message_content."): each for key, each in part.items()}
            kinds.append(
                str(part.get("type") or ("text" if "text" in part else next(iter(part), "")))
            )
            is_text = kinds[-1] in _TEXTS and not part.get("thought")
            part = (
                next(filter(None, map(part.get, ("text", "content", "refusal"))), "")
                if is_text
                else ""
            )
        texts.append(str(part))
    has_media = any(each not in _TEXTS and not _NO_MEDIA.fullmatch(each) for each in kinds)
    calls = own.get("tool_calls") or any(
        re.search("(?i)tool.?(use|call)$|function.?call$", e) for e in kinds
    )
    return _Turn(role, "".join(texts), has_media, bool(calls))
