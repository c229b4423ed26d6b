"""Reads a judge's verdict. Anything unclear is an error, and never a pass or a fail."""

import re
from contextlib import suppress

import msgspec

from seatrial.text.normal import plain
from seatrial.text.reply import without_reasoning

_FLAGS = {"true": "pass", "false": "fail"}
_FENCE = re.compile(r"\A```\w*\n|\n```\Z")
_LABEL = r"(?:verdict|score)[*_ ]{0,4}:"
# At the start of a line, so that a verdict quoted from the reply on trial does not count.
_LINE = re.compile(
    rf"^[ *_#-]{{0,8}}(?:final )?{_LABEL}[*_`\"' ]{{0,6}}"
    r"(-?\d+(?:\.\d+)?(?: ?/ ?\d+)?|\w+?)_*\b(?P<hedge>\?| ?(?:/|\||or\b|to\b|-\d))?",
    re.IGNORECASE | re.MULTILINE,
)


def read_verdict(reply: str) -> tuple[str, str]:
    """Return a judge's verdict and its reason.

    The verdict is a lower-case word, a number or a fraction such as `4/5`. A reply with no verdict,
    or with more than one, raises ValueError.
    """
    text = without_reasoning(reply).strip()
    with suppress(msgspec.DecodeError, RecursionError):
        return _from_json(msgspec.json.decode(_FENCE.sub("", text), type=dict[str, object]))
    text = plain(text).replace("\u200c", "").replace("\u200d", "")
    if not (found := _LINE.search(text)):
        raise ValueError("it has no verdict")
    if found["hedge"] or re.search(_LABEL, text[found.end() :], re.IGNORECASE):
        raise ValueError("it has more than one verdict")
    reason = f"{text[: found.start()]} {text[found.end() :].lstrip('*_.`')}"
    return _word(found[1]), " ".join(reason.split()) or "no reason given"


def _from_json(fields: dict[str, object]) -> tuple[str, str]:
    """Return the verdict and the reason in a JSON reply. `score` counts only on its own."""
    given = {_word(fields[key]) for key in ("verdict", "pass", "passed") if key in fields}
    if not given and "score" in fields:
        given = {_word(fields["score"])}
    if not given:
        raise ValueError("it has no verdict")
    if len(given) > 1:
        raise ValueError("it has more than one verdict")
    return given.pop(), str(fields.get("reason") or "no reason given")


def _word(value: object) -> str:
    """Return a verdict in lower case, with true and false as pass and fail."""
    word = str(value).lower()
    return _FLAGS.get(word, word)
