"""Reads what an application gives back: text, or a mapping with `output`."""

from collections.abc import Mapping
from numbers import Number
from typing import Any

import msgspec

from seatrial.errors import TrialError
from seatrial.model.tools import ToolCall
from seatrial.model.trial import MAX_REPLY_BYTES, Reply
from seatrial.settings.build import Amount, Count, Share
from seatrial.settings.locations import map_text
from seatrial.util.wording import quote, suggest


class _Returned(msgspec.Struct):
    """The keys that an application's mapping may have, and their types."""

    output: str
    confidence: Share | None = None
    sources: list[str] | None = None
    tool_calls: list[ToolCall] | None = None
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cost: Amount | None = None
    model: str | None = None


KEYS = _Returned.__struct_fields__


def reply_from(returned: Any) -> Reply:
    """Turn what an application returned into a Reply, or raise a TrialError that says why not."""
    if not isinstance(returned, Mapping):
        return Reply(_text(returned))
    if "output" not in returned:
        raise TrialError(f"the target returned a mapping with no `output`: {quote(returned)}.")
    if unknown := [key for key in returned if key not in KEYS]:
        raise TrialError(f"the target returned `{unknown[0]}`. {suggest(str(unknown[0]), KEYS)}")
    try:
        is_calls_only = returned["output"] is None and returned.get("tool_calls")
        output = "" if is_calls_only else _text(returned["output"])
        plain = msgspec.to_builtins({**returned, "output": output}, enc_hook=_item)
        storable = map_text(plain, _text)
        return Reply(**msgspec.structs.asdict(msgspec.convert(storable, _Returned)))
    except (msgspec.ValidationError, TypeError, RecursionError) as error:
        raise TrialError(f"the target returned an invalid value: {error}.") from None


def _text(output: Any) -> str:
    """Return an output, which must be text or a number, as a plain string."""
    if not isinstance(output, str | Number):
        raise TrialError(
            f"the target returned {quote(output)}. It must return text, or a mapping "
            "whose `output` is text."
        )
    text = str.__str__(output) if isinstance(output, str) else str(output)
    if len(text) > MAX_REPLY_BYTES:
        raise TrialError("the reply is over the limit of 64 MB.")
    return text.encode(errors="replace").decode()  # a lone surrogate could not be stored


def _item(value: Any) -> Any:
    """Convert an array or a scalar from NumPy or PyTorch to plain data."""
    if not hasattr(value, "tolist"):
        raise TypeError(f"{type(value).__name__} is not plain data")
    return value.tolist()
