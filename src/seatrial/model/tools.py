"""The tools that a scenario offers, the calls that an agent makes, and what a target retrieves."""

from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import Struct

from seatrial.settings.build import Json, Positive

Outcome = Literal["done", "failed", "timed out", "unauthorized", "not run", "not approved"]
# After a timeout the write has happened, and only the agent does not know.
TOOK_EFFECT = ("done", "timed out")

NOTHING = "(nothing was retrieved)"
_PAUSE = " (paused)"
_TEXT_KEYS = ("text", "page_content", "content", "snippet", "passage")  # the second is LangChain's
_ID_KEYS = ("id", "source", "doc_id", "document_id")
_encode = msgspec.json.Encoder(enc_hook=str).encode  # `setup` may give any object as a variable


class Fault(Struct, omit_defaults=True):
    """A failure that a tool is made to have, to see how the agent copes."""

    on: list[Positive] = []  # which of its calls; by default, all
    how: Literal["error", "timeout"] = "error"


class Tool(Struct, omit_defaults=True):
    """A tool as a suite declares it: what the agent is told, and what a call to it does."""

    description: str = ""
    parameters: Json = {}
    result: Any = None
    python: Any = None
    allow: Json | None = None
    confirm: bool = False
    fail: Fault | None = None


class ToolCall(Struct, omit_defaults=True):
    """One call that an agent made, and what came of it."""

    name: str
    arguments: Any = {}  # the text, if a model's was not JSON
    id: str = ""
    turn: int = 0
    outcome: Outcome = "done"
    result: Any = None
    said: str = ""  # what a model wrote along with it
    was_paused: bool = False  # for approval, in an earlier turn

    def __str__(self) -> str:
        outcome = "" if self.outcome == "done" else f" {self.outcome}:"
        pause = _PAUSE if self.was_paused or self.is_waiting else ""
        return f"{self.name}({as_json(self.arguments)}) ->{pause}{outcome} {as_json(self.result)}"

    @property
    def is_waiting(self) -> bool:
        """Whether its agent has paused, for the user's next turn to decide on it."""
        return self.outcome == "not approved" and not self.was_paused


class WrittenCall(NamedTuple):
    """The parts of a ToolCall that was written out, as a baseline keeps it."""

    request: str  # the tool with its arguments
    result: str
    was_paused: bool

    @classmethod
    def read(cls, text: str) -> "WrittenCall":
        request, _, result = text.partition(") ->")
        return cls(request, result.removeprefix(_PAUSE).strip(), result.startswith(_PAUSE))

    @property
    def tool(self) -> str:
        return self.request.partition("(")[0]

    @property
    def arguments(self) -> str:
        return self.request.partition("(")[2]


def as_json(value: Any) -> str:
    """Return a value as JSON, or as it is if it is already text."""
    return value if isinstance(value, str) else _encode(value).decode()


def fits(wanted: Any, given: Any) -> bool:
    """Tell whether a value matches a pattern of arguments.

    A mapping may have other keys too, and a null in the pattern matches an absent key. `{any_of:
    [...]}` takes any one of its items.
    """
    if isinstance(wanted, dict) and wanted.keys() == {"any_of"}:
        return any(fits(each, given) for each in wanted["any_of"])
    if isinstance(wanted, dict):
        return isinstance(given, dict) and all(fits(v, given.get(k)) for k, v in wanted.items())
    if isinstance(wanted, list):
        is_alike = isinstance(given, list) and len(given) == len(wanted)
        return is_alike and all(map(fits, wanted, given))
    return bool(wanted == given) and isinstance(wanted, bool) == isinstance(given, bool)


class Passage(NamedTuple):
    """One retrieved text."""

    id: str | None
    text: str

    def __str__(self) -> str:
        return self.text if self.id is None else f"[{self.id}] {self.text}"


def as_items(context: Any) -> list[Any]:
    """Return a context as a list, with each item as it was given."""
    if isinstance(context, list):
        return [item for item in context if item is not None]
    return [] if context in (None, "") else [context]


def passages(context: Any) -> list[Passage]:
    """Read a context in any of its shapes. An item with no text under a known key is all text."""
    return list(map(_passage, as_items(context)))


def written_out(context: Any) -> str:
    """Return a context as a judge or a person reads it."""
    return "\n\n".join(map(str, passages(context))) or NOTHING


def joined(contexts: list[Any]) -> Any:
    """Return what several turns retrieved as one context, or None if no turn said."""
    stated = [each for each in contexts if each is not None]
    if len(stated) < 2:
        return next(iter(stated), None)
    return list({as_json(item): item for each in stated for item in as_items(each)}.values())


def _passage(item: Any) -> Passage:
    if not isinstance(item, dict):
        return Passage(None, as_json(item))
    metadata = item["metadata"] if isinstance(item.get("metadata"), dict) else {}
    ids = (holder.get(key) for holder in (item, metadata) for key in _ID_KEYS)
    text = next((item[key] for key in _TEXT_KEYS if item.get(key) is not None), item)
    return Passage(next((str(each) for each in ids if each is not None), None), as_json(text))
