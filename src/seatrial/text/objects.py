"""Finds the JSON in a reply: on its own, in a fence, or between sentences."""

from contextlib import suppress
from typing import Any

import msgspec


def json_in(text: str) -> Any:
    """Return the one JSON value in a text, or raise a ValueError that says why there is none."""
    with suppress(msgspec.DecodeError, RecursionError):
        return msgspec.json.decode(text)
    fenced = [block.partition("\n")[2] or block for block in text.split("```")[1::2]]
    blocks = list(dict.fromkeys(each.strip() for each in fenced if "{" in each))
    if blocks[1:]:
        raise ValueError("it has more than one block of JSON")
    body = blocks[0] if blocks else text
    if "{" not in body:
        raise ValueError("it has no JSON object")
    start = body.index("{")
    if body[:start].rstrip().endswith("["):
        start = body.rindex("[", 0, start)
    end = body.rfind("]" if body[start] == "[" else "}") + 1
    # What goes on after the last bracket, as a cut-off object does, is no sentence.
    is_cut = end <= start or body[end:].lstrip().startswith((",", '"'))
    try:
        return msgspec.json.decode(body[start:] if is_cut else body[start:end])
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(str(error).removeprefix("JSON is malformed: ")) from None
