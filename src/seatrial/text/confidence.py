"""Reads the confidence that a reply states."""

import re

_CONFIDENCE = re.compile(
    r"""[(\[*_"']{0,3} \bconfidence [*_"']{0,3} \ ?[:=] [\s*_"']{0,6}
        (?P<figure>\d{1,3}(?:\.\d+)?|\.\d+) (?![\d,]\d) (?:\ ?(?P<percent>%)|\ ?/\ ?(?P<of>10+))?
        [)\]*_"']{0,3}""",
    re.IGNORECASE | re.VERBOSE,
)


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
