"""Tells whether a sentence affirms the words that stand at some place in it."""

import re
from typing import Literal

Stance = Literal["affirmed", "denied", "doubtful"]

REACH = 100  # characters

_CLAUSE_END = re.compile(
    r"[.,;:!?\n(—。、]| - |\b(?:but|so|because|therefore|thus|hence|and|sondern|mais"
    r"|sino|pero)\b|而是",
    re.IGNORECASE,
)
_NEGATOR = re.compile(
    r"(?:\b(?:not|no|never|cannot|neither|nor|nothing|none|hardly|without|doubt|unlikely|nicht"
    r"|keine?[nrms]?|pas|não|non|niet|geen|не|нет)\b|n't\b|不|非)",
    re.IGNORECASE,
)
_SURE = re.compile(r"\b(?:no|without(?: a| any)?) (?:doubt|question)|\bnot only", re.IGNORECASE)
# What may stand between a "not" and the thing that it denies.
_LINKING = (
    "a|an|the|this|that|it|its|it's|is|are|was|be|being|to|as|of|at|all|any|really|very|quite"
    "|actually|exactly|necessarily|about|like|one|way|means|think|believe|consider|considered|call"
    "|say|classify|classified|label|describe|find|see|look|looks|seem|seems|sound|sounds|appear"
    "|appears|count|qualify|sign|signs|review|message|email|text|ticket|es|un|una|une|du|de|um|是"
)
_MARKS = r"""[\s"'*_(`-]"""
_DENIED = re.compile(
    rf"(?:{_NEGATOR.pattern}|\b(?:than|instead of|far from|anything but|rules? out)\b)"
    rf"(?:{_MARKS}*(?:{_LINKING})(?![a-z]))*{_MARKS}*$",
    re.IGNORECASE,
)
_DENIED_AFTERWARDS = re.compile(
    r"""[)"'*_`]{0,3} (?: \ ?[?:=-][\ "*]{0,3} (?:no|false|nope|not\ really) (?![\w-]|\ \w)
                        | \ (?:is|would\ be|seems)\ (?:wrong|incorrect|unlikely|ruled\ out)\b
                        | \ (?:is\ not|isn't|(?:does|would)(?:\ not|n't))
                            \ (?:the\ )?(?:right|correct|answer|it|apply|fit|be\ right)\b
                        | では(?:ありません|ない) | じゃない | [이가]\ 아[닙니] )""",
    re.IGNORECASE | re.VERBOSE,
)


def stance(text: str, start: int, end: int) -> Stance:
    """Return what a text says of its words from `start` to `end`.

    They are doubtful if their clause has a negation that may or may not bear on them.
    """
    before = _SURE.sub("", text[max(start - REACH, 0) : start])
    if _DENIED.search(before) or is_denied_afterwards(text, end):
        return "denied"
    return "doubtful" if _NEGATOR.search(_CLAUSE_END.split(before)[-1]) else "affirmed"


def is_denied_afterwards(text: str, end: int) -> bool:
    """Whether the words that end here are taken back, as in "Spam? No."."""
    return bool(_DENIED_AFTERWARDS.match(text, end))
