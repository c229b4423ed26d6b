"""The one step that text passes on its way out.

`mask` is for whatever is committed or posted. `mask_secrets` is for what stays on this machine,
such as the store, where personal data is needed to see why a case failed.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from hashlib import blake2b
from typing import Any, TypeVar

import msgspec

from seatrial.masking.personal import personal_data_in
from seatrial.masking.secrets import mask_secrets, may_hold_a_secret

__all__ = [
    "alias",
    "mask",
    "mask_secrets",
    "masked",
    "places_of_masks",
    "unmasked",
    "without_secrets",
]

Data = TypeVar("Data")

_MASK = re.compile(r"\[masked [a-z ]{2,12}\]")
_DIGEST = re.compile(r"(?=.*[a-f])[0-9a-f]{12}")  # as most cases' ids are


def mask(text: str, label: str = "") -> str:
    """Return a text with `[masked KIND]` for each secret and each piece of personal data.

    `label` is the name that the text goes by, such as its column, which may say what it is.
    """
    text = mask_secrets(text, label)
    parts = []
    position = 0
    for kind, start, end in personal_data_in(text, label):
        parts += [text[position:start], f"[masked {kind}]"]
        position = end
    return "".join(parts) + text[position:]


@lru_cache(maxsize=4096)
def alias(name: str, label: str = "") -> str:
    """Mask a name, such as a group's, and add a short hash so that two names stay two."""
    if (not label and _DIGEST.fullmatch(name)) or (safe := mask(name, label)) == name:
        return name
    return f"{safe} #{blake2b(name.casefold().encode(errors='replace'), digest_size=3).hexdigest()}"


def masked(data: Data, each: Callable[[str, str], str] = mask) -> Data:
    """Return a struct or nested data with every text masked, or itself if nothing had to change."""
    plain = msgspec.to_builtins(data, enc_hook=str)
    changed = _with_each_text(plain, "", each)
    if changed == plain:
        return data
    safe: Data = changed if type(data) in (dict, list) else msgspec.convert(changed, type(data))
    return safe


def without_secrets(data: Data) -> Data:
    """Return data with its secrets masked, or itself if it has none."""
    return masked(data, lambda text, _: mask_secrets(text)) if may_hold_a_secret(data) else data


def _with_each_text(value: Any, label: str, each: Callable[[str, str], str]) -> Any:
    if isinstance(value, str):
        # Half of a surrogate pair is replaced too, as no file can hold it.
        return each(value, label).encode(errors="replace").decode()
    if isinstance(value, dict):
        return {
            _with_each_text(key, "", each): _with_each_text(item, str(key), each)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return type(value)(_with_each_text(item, label, each) for item in value)
    return value


def places_of_masks(text: str, source: str) -> list[tuple[int, int]]:
    """Return where in a source each piece that `mask` hides of a text is, if all are in it.

    That tells nobody anything who has not read the source.
    """
    hidden = [text[start:end] for _, start, end in personal_data_in(text)]
    if not all(each in source for each in hidden):
        return []
    return [(source.index(each), source.index(each) + len(each)) for each in hidden]


def unmasked(text: str, places: list[tuple[int, int]], source: str) -> str | None:
    """Return a masked text as it was, or None if `places` do not account for its masks."""
    first, *rest = _MASK.split(text)
    if len(rest) != len(places):
        return None
    return first + "".join(source[a:b] + part for (a, b), part in zip(places, rest, strict=True))
