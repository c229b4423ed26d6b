"""What a target retrieved: a text, or a list of texts or of documents with ids."""

from typing import Any, NamedTuple

from seatrial.model.tools import as_json

NOTHING = "(nothing was retrieved)"

_TEXT_KEYS = ("text", "page_content", "content", "snippet", "passage")  # the second is LangChain's
_ID_KEYS = ("id", "source", "doc_id", "document_id")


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
