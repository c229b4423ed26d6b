"""Reads a judge's verdict. Anything unclear is an error, and never a pass or a fail."""

import re
from contextlib import suppress

import msgspec

from seatrial.text.normal import plain
from seatrial.text.reply import without_reasoning

_KEYS = ("verdict", "pass", "passed", "score")
_FENCE = re.compile(r"\A```\w*\n|\n```\Z")
# At the start of a line, so that a verdict quoted from the reply on trial does not count.
_LINE = re.compile(
    r"^[ *_#-]{0,8}(?:final )?(?:verdict|score)[*_ ]{0,4}:[*_`\"' ]{0,6}"
    r"(-?\d+(?:\.\d+)?|\w+?)(?:_*\b)(?P<hedge> ?(?:/|\||or\b) ?[a-z])?",
    re.IGNORECASE | re.MULTILINE,
)


def read_verdict(reply: str) -> tuple[str, str]:
    """The verdict as one lower-case word or number, and the reason. Raises ValueError."""
    text = without_reasoning(reply).strip()
    with suppress(msgspec.DecodeError, RecursionError):
        fields = msgspec.json.decode(_FENCE.sub("", text), type=dict[str, object])
        given = [fields[key] for key in _KEYS if key in fields]
        if not given:
            raise ValueError("it has no verdict")
        return str(given[0]).lower(), str(fields.get("reason") or "no reason given")
    text = plain(text).replace("\u200c", "").replace("\u200d", "")
    found = list(_LINE.finditer(text))
    if len(found) != 1 or found[0]["hedge"]:
        raise ValueError("it has more than one verdict" if found else "it has no verdict")
    reason = f"{text[: found[0].start()]} {text[found[0].end() :].lstrip('*_.`')}"
    return found[0][1].lower(), " ".join(reason.split()) or "no reason given"
