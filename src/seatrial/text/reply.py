"""Separates a reply's answer from its reasoning and from a confidence that it states."""

import re
from collections.abc import Sequence

_OPENING = re.compile(r"<think(?:ing)?>", re.IGNORECASE)
_CLOSING = re.compile(r"</think(?:ing)?>", re.IGNORECASE)
_CONFIDENCE = re.compile(
    r"""[(\[*_"']{0,3} \bconfidence [*_"']{0,3} \ ?[:=] [\s*_"']{0,6}
        (?P<figure>\d{1,3}(?:\.\d+)?|\.\d+) (?![\d,]\d) (?:\ ?(?P<percent>%)|\ ?/\ ?(?P<of>10+))?
        [)\]*_"']{0,3}""",
    re.IGNORECASE | re.VERBOSE,
)


def without_reasoning(output: str) -> str:
    """Return the reply less its <think> blocks, also where only one of the two tags is there."""
    if "<" not in output:
        return output
    *closed, last = _CLOSING.split(output)
    before_each = [parts[0] for block in closed if len(parts := _OPENING.split(block)) > 1]
    return "".join(before_each) + _OPENING.split(last)[0]


def cut_answer(output: str, stops: Sequence[str]) -> str:
    """Return the reply with its answer cut at the first stop. One within reasoning is no stop."""
    if not stops or is_unfinished(output):
        return output
    start = max((match.end() for match in _CLOSING.finditer(output)), default=0)
    answer = output[start:]
    for stop in stops:
        answer = answer.lstrip().partition(stop)[0]
    return output[:start] + answer


def is_unfinished(output: str) -> bool:
    """Whether the reply ends in the middle of its reasoning."""
    return bool(_OPENING.search(_CLOSING.split(output)[-1]))


def stated_confidence(text: str) -> tuple[str, float | None]:
    """Return the text less its last `Confidence: 80%`, and that figure as a share."""
    if "confidence" not in text.lower() or not (found := list(_CONFIDENCE.finditer(text))):
        return text, None
    match = found[-1]
    figure = float(match["figure"])
    # A bare 7 may be out of 10 or of 100, so it is not read.
    scale = int(match["of"] or 0) or (100 if match["percent"] or figure > 10 else 1)
    rest = text[: match.start()].rstrip(" ,;") + text[match.end() :]
    return rest, figure / scale if figure <= scale else None
