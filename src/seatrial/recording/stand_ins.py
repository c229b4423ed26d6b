"""Masks a recorded answer so that it can still be replayed.

What the model took from its request is found there again. Anything else is replayed as a stand-in
of the same kind and layout, which the application's own code treats as it did the real value.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from itertools import islice
from typing import Any

from seatrial.masking import mask_secrets
from seatrial.masking.leaks import Leak
from seatrial.masking.personal import personal_data_in
from seatrial.masking.secrets import MASK
from seatrial.model.calls import Mask

StandIns = dict[str, str]  # by the value that each stands for

# Each takes a number, so that two values have two stand-ins.
_FORMS = {
    "key": "sk-standin{0:025}",
    "email": "someone{0}@example.{1}",
    "birth date": "{2}-01-01",
    "address": "{0} Example Street",
    "id": "X9{0:06}",
}
_OF_DIGITS = {
    "card": ["4012 8888 8888 1881", "3714 496353 98431", "3056 930902 5904"],
    "iban": ["GB33 BUKB 2020 1555 5555 55", "NL91 ABNA 0417 1643 00"],
    "phone": ["(202) 555-0143", "+1 202 555 0143", "+44 20 7946 0143"],
    "ssn": ["219-09-9999"],
}
_MARK = re.compile(r"\[masked ([a-z ]+) #(\d+)( as a number)?\]")
_OPAQUE = ("embedding", "encrypted_content", "signature", "thought_signature")
_ENCODED = re.compile(r"[\w+/=-]{64,}")


def concealed(answer: Any, request: str, stand_ins: StandIns) -> tuple[Any, list[Mask]]:
    """Return an answer with numbered masks, and what each hides. New stand-ins are noted."""
    masks: list[Mask] = []

    def mark(kind: str, value: str, suffix: str = "") -> str:
        if (start := request.find(value)) >= 0:
            masks.append((start, start + len(value)))
        else:
            ending = value.rpartition(".")[2] if kind == "email" else ""
            layout = re.sub(r"\w", "#", value) if kind in _OF_DIGITS or value.isdigit() else ending
            stand_ins.setdefault(value, "")
            masks.append(described := f"{list(stand_ins).index(value) + 1}:{layout}")
            stand_ins[value] = _stand_in(kind, described)
        return f"[masked {kind} #{len(masks) - 1}{suffix}]"

    def hide(value: str | int, label: str) -> str | int:
        text = str(value)
        if label in _OPAQUE and _ENCODED.fullmatch(text):
            return value
        found = _hidden_in(text, label)
        if found and isinstance(value, int):
            return mark(found[0].kind, text, " as a number")
        for kind, start, end in reversed(found):
            text = text[:start] + mark(kind, text[start:end]) + text[end:]
        return text if found else value

    safe = _with_each_value(answer, "", hide)
    return (_without_tokens(safe) if masks else safe), masks


def restored(answer: Any, masks: list[Mask], request: str, stand_ins: StandIns) -> Any:
    """Return a masked answer as it is replayed to this request. Its stand-ins are noted."""

    def value_of(mark: re.Match[str]) -> str:
        if int(mark[2]) >= len(masks):
            return mark[0]
        if not isinstance(mask := masks[int(mark[2])], str):
            return request[slice(*mask)]
        stand_in = _stand_in(mark[1], mask)
        return stand_ins.setdefault(stand_in, stand_in)

    def show(value: str | int, label: str) -> str | int:
        if isinstance(value, int):
            return value
        if (mark := _MARK.fullmatch(value)) and mark[3]:
            return int(re.sub(r"\D", "", value_of(mark)) or 0)
        return _MARK.sub(value_of, value)

    return _with_each_value(answer, "", show) if masks else answer


def with_stand_ins(text: str, stand_ins: StandIns) -> str:
    """Return a text as it would be had the answers before it been replayed."""
    for value in sorted(stand_ins, key=len, reverse=True):
        text = text.replace(value, stand_ins[value])
    return text


@lru_cache(maxsize=256)
def _stand_in(kind: str, described: str) -> str:
    """Return the stand-in that a mask describes by a number and a layout, as in 2:###-####."""
    written, _, layout = described.partition(":")
    number = int(written) if written.isdecimal() else 1
    if kind in _OF_DIGITS:
        found = _with_check_digits(kind, layout, number)
    else:
        found = _FORMS.get(kind, _FORMS["id"]).format(number, layout, 1900 + number)
    is_all_digits = set(layout) == {"#"} and kind != "iban"  # so it may be a number in JSON
    return re.sub(r"\D", "", found).lstrip("0") if is_all_digits else found


def _with_check_digits(kind: str, layout: str, number: int) -> str:
    """Return a value of this kind that passes for real, in this layout if a sample fits it."""
    samples = _OF_DIGITS[kind]
    fitting = (each for each in samples if len(re.findall(r"\w", each)) == layout.count("#"))
    sample = next(fitting, None)
    form = (layout if sample else re.sub(r"\w", "#", samples[0])).replace("#", "{}")
    start = re.findall(r"\w", sample or samples[0])[:-4]
    # At least one ending in 97 gives the right check digits, if the layout allows any.
    endings = range(100, min(100 + 97 * number, 10_000))
    tried = (form.format(*start, *f"{ending:04}") for ending in endings)
    valid = (each for each in tried if personal_data_in(f"{kind}: {each}"))
    return next(islice(valid, number - 1, None), samples[0])


def _hidden_in(text: str, label: str) -> list[Leak]:
    """Return the secrets and the personal data in a text, in order."""
    found = []
    first, *rest = mask_secrets(text, label).split(MASK)
    start = len(first)
    for place, part in enumerate(rest, 1):
        end = len(text) - len(part) if place == len(rest) else text.find(part, start + 1)
        found.append(Leak("key", start, end))
        start = end + len(part)
    plain = text
    for _, start, end in found:
        plain = plain[:start] + " " * (end - start) + plain[end:]
    return sorted([*found, *personal_data_in(plain, label)], key=lambda each: each.start)


def _with_each_value(data: Any, label: str, edit: Callable[[Any, str], Any]) -> Any:
    """Return nested data with each text edited, and each number that is long enough to matter."""
    if isinstance(data, dict):
        return {edit(k, ""): _with_each_value(v, str(k), edit) for k, v in data.items()}
    if isinstance(data, list | tuple):
        return [_with_each_value(each, label, edit) for each in data]
    is_long = isinstance(data, int) and data > 99_999
    return edit(data, label) if isinstance(data, str) or is_long else data


def _without_tokens(data: Any) -> Any:
    """Return an answer without its log-probabilities, whose tokens would spell a value out."""
    if isinstance(data, dict):
        return {key: _without_tokens(each) for key, each in data.items() if key != "logprobs"}
    return list(map(_without_tokens, data)) if isinstance(data, list) else data
