"""Reads a judge's verdict, and a stated confidence. Anything unclear is never guessed at."""

import re
from contextlib import suppress
from typing import Any

from seatrial.characters import legible
from seatrial.text.objects import json_in
from seatrial.text.reasoning import without_reasoning

_SPELLINGS = dict.fromkeys(("true", "passed", "passes"), "pass")
_SPELLINGS |= dict.fromkeys(("false", "failed", "fails"), "fail")
_FIGURE = r"-?\d+(?:\.\d+)?"
_NAME = r"(?:(?:my|the|final|overall|total) ){0,2}(?:verdict|score|rating|grade)"
_VALUE = rf"""(?: [^\w\s+-] | [\s_] | -\ ){{0,12}}?
    (?P<value> {_FIGURE} (?!\w) | [^\W\d_]+ (?![^\W_]) )
    (?: [\]*_\ ]{{0,3}} \(? (?: / | out\ of | of | points\ out\ of ) \ ? (?P<top>\d+) \)?
      | \ ? (?P<percent>%) )?"""
# At the start of a line or a sentence, so that a verdict quoted from the reply on trial is none.
_STATED = re.compile(
    rf"""(?: (?: ^[^\w\n"'>`]{{0,8}} (?:\d\.\ )? | (?<=[.!]\ ) ) {_NAME.replace(" ", "[ ]")}
             (?: \ ?\( (?:\d+\ ?(?:-|to)\ ?|out\ of\ ) (?P<scale>\d+) \) )?
             [*_\ ]{{0,4}} (?: [:=—] | -\ | is\b | \n )
           | ^\s{{0,4}}<(?:verdict|score)> )
        {_VALUE}
        (?P<hedge> \? | \ ?(?:/|\||or\b|to\b|-\ ?\d) | ,\d )?""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_MENTIONED = re.compile(rf"(?:verdict|score)[*_\"\ ]{{0,4}}:{_VALUE}", re.IGNORECASE | re.VERBOSE)
_ALONE = re.compile(r"(?:\A|\n\n)[^\w\"'>]{0,6}(pass|fail)(?:ed)?[^\w?\"']{0,6}\Z", re.IGNORECASE)
_SCALE = re.compile(
    r"\bscale (?:of|from) \d+ ?(?:-|to) ?(\d+)|\b\d+ ?(?:-|to) ?(\d+) scale|\b(\d+)-point scale",
    re.IGNORECASE,
)
_VERDICT_KEYS = ("verdict", "pass", "passed")
_SCORE_KEYS = ("score", "rating", "grade")
_TOP_KEYS = ("out_of", "max", "max_score", "maximum", "scale")
_REASON_KEYS = ("reason", "reasoning", "explanation", "rationale")

_CONFIDENCE = re.compile(
    r"""[(\[*_"']{0,3} \bconfidence [*_"']{0,3} \ ?[:=] [\s*_"']{0,6}
        (?P<figure>\d{1,3}(?:\.\d+)?|\.\d+) (?![\d,]\d) (?:\ ?(?P<percent>%)|\ ?/\ ?(?P<of>10+))?
        [)\]*_"']{0,3}""",
    re.IGNORECASE | re.VERBOSE,
)


def read_verdict(reply: str, criteria: int = 1) -> tuple[str, str]:
    """Return a judge's verdict and its reason.

    The verdict is a lower-case word, a number or, if the judge names its scale, a fraction such as
    `4/5`. A reply with no verdict, or with two that differ, raises ValueError.
    """
    raw = without_reasoning(reply).strip()
    text = legible(raw)
    stated = None if raw.startswith("{") and raw.endswith("}") else _in_words(text, criteria)
    in_json = _in_json(raw, is_last=stated is not None)
    if stated and in_json and stated[0] != in_json[0]:
        raise ValueError("it has more than one verdict")
    found = stated or in_json
    if not found and (alone := _ALONE.search(text)):
        found = alone[1].lower(), text[: alone.start()]
    if not found:
        raise ValueError("it has no verdict")
    verdict, reason = found
    return _on_its_scale(verdict, reason), " ".join(reason.split()) or "no reason given"


def _in_words(text: str, criteria: int) -> tuple[str, str] | None:
    """Return the verdict that a text states after a word such as "Verdict:", and the rest."""
    found = [each for each in _STATED.finditer(text) if not _is_quoted(each) and _is_one(each)]
    if not found:
        return None
    first = found[0]
    others = [*found, *_MENTIONED.finditer(text, first.end())]
    if any(each["hedge"] for each in found) or len({_word(e["value"]) for e in others}) > 1:
        raise ValueError("it has more than one verdict")
    if 1 < len(found) < criteria:
        raise ValueError("it has a verdict on only some of the criteria")
    tops = (each["top"] or each["scale"] or (each["percent"] and "100") for each in found)
    top = next(filter(None, tops), None)
    reason = f"{text[: first.start()]} {text[first.end() :].lstrip('*_.`]')}"
    return _word(first["value"]) + (f"/{top}" if top else ""), reason


def _is_quoted(match: re.Match[str]) -> bool:
    """Whether a match stands inside quotation marks."""
    before = match.string[max(match.start() - 2000, 0) : match.start()]
    return before.rpartition("\n")[2].count('"') % 2 == 1


def _is_one(match: re.Match[str]) -> bool:
    """Tell a verdict from a sentence such as "The score is based on the tone"."""
    is_labelled = ":" in match.string[match.start() : match.start("value")]
    word = _word(match["value"])
    return is_labelled or word in ("pass", "fail", "a", "b", "tie") or word[-1].isdigit()


def _in_json(text: str, *, is_last: bool) -> tuple[str, str] | None:
    """Return the verdict and the reason in a reply's JSON. A score counts only on its own.

    Beside a verdict in words, JSON counts only if it comes last: otherwise it may be a quotation.
    """
    data: Any = None
    if not is_last or text.endswith(("}", "```")):
        with suppress(ValueError):
            data = json_in(text)
    is_at_an_end = text.startswith(("{", "```")) or text.endswith(("}", "```"))
    if not isinstance(data, dict) or not is_at_an_end:
        return None
    fields = {key.lower(): value for key, value in data.items()}
    given = {_word(fields[key]) for key in _VERDICT_KEYS if key in fields}
    if not given:
        tops = (re.findall(r"\d+", str(fields[key])) for key in _TOP_KEYS if key in fields)
        top = next((f"/{each[-1]}" for each in tops if each), "")
        scores = (_word(fields[key]) for key in _SCORE_KEYS if key in fields)
        given = {re.sub(" ?(?:/|out of) ?", "/", each) + top for each in scores}
    if len(given) > 1:
        raise ValueError("it has more than one verdict")
    reason = next((fields[key] for key in _REASON_KEYS if fields.get(key)), "")
    return (given.pop(), str(reason)) if given else None


def _on_its_scale(verdict: str, reason: str) -> str:
    """Add to a bare score the top of the scale that its reason speaks of."""
    if not re.fullmatch(_FIGURE, verdict):
        return verdict
    same = rf"(?<![\d.]){re.escape(verdict)} ?(?:/|out of) ?(10|100|5)\b(?! [a-z]+s\b| criteria)"
    found = _SCALE.search(reason) or re.search(same, reason)
    return f"{verdict}/{found[found.lastindex or 0]}" if found else verdict


def _word(value: object) -> str:
    """Return a verdict in lower case, with true and false as pass and fail."""
    word = str(value).strip().lower()
    return _SPELLINGS.get(word, word)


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
