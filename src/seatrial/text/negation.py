"""Tells whether a sentence affirms the words that stand at some place in it."""

import re
from typing import Literal

from seatrial.characters import legible
from seatrial.text.normal import mentions, tokens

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
    rf"(?:{_NEGATOR.pattern}|\b(?:than|instead of|far from|anything but|rules? out)\b|오답[은:])"
    rf"(?:{_MARKS}*(?:{_LINKING})(?![a-z]))*{_MARKS}*$",
    re.IGNORECASE,
)
_DENIED_AFTERWARDS = re.compile(
    r"""[)"'*_`]{0,3} (?: \ ?[?:=-][\ "*]{0,3} (?:no|false|nope|not\ really) (?![\w-]|\ \w)
                        | \ (?:is|would\ be|seems)\ (?:wrong|incorrect|unlikely|ruled\ out)\b
                        | \ (?:is\ not|isn't|(?:does|would)(?:\ not|n't))
                            \ (?:the\ )?(?:right|correct|answer|it|apply|fit|be\ right)\b
                        | では(?:ありません|ない) | じゃない
                        | 번?(?:[이가은는도]|\ [가-힣]{1,4}[이가])?
                            \ (?:정답이\ |절대\ )?아(?:[닙님닌]|니(?!면))
                        | 번?[이가은는]\ (?:오답|틀[린렸]|옳지\ 않|될\ 수\ 없) | \ 말고 | 보다는
                        | (?:하|적?이|이?라고\ 생각하)지\ 않 | 인지\ 모르 )""",
    re.IGNORECASE | re.VERBOSE,
)
# Narrower than those, since a ban must not be slipped by a "not" that bears on something else.
_PLAINLY_DENIED = re.compile(
    r"""(?: \b(?:not|never|cannot|unable|no(?:\ longer)?|neither|nor|instead\ of
              |rather\ than|nicht|keine?[nrms]?|pas(?:\ de)?|não|niet|geen)\b | n't
          | 不是|并非|(?<!有)没有|(?<!能)不能|无法|不提供|不支持 )
        (?: \ (?:a|an|the|any|be|been|is|are|for|to|within|currently|actually|you|yet|offer|give
              |provide|guarantee|issue|get|receive|have|able|eligible|entitled|qualify|es|une?)\b
        ){0,5} [\ "$€£]{0,3} \Z""",
    re.IGNORECASE | re.VERBOSE,
)
# What makes a denial less than plain: a condition, an order, a question, a second one, or a limit.
_SUPPOSED = re.compile(
    r"\b(?:if|unless|why|whether|when|nobody|don't be)\b|^\W*\w+n't (?:you|an?|the|it)\b|不是不"
    rf"|{_NEGATOR.pattern}.* (?:not|cannot|\w+n't)\b",
    re.IGNORECASE,
)
_LIMITED = re.compile(
    r"[^.!?;\n]{0,40}?(?:\b(?:until|before|unless|apply to)\b|경우는 없|불가피|불가능하지)"
    r"|\s*[?？]\s*[^Nn\s]"
)
_IDENTIFIER = re.compile(r"(?=.*\d)[A-Za-z\d]{5,}")
_RULED_OUT = re.compile(
    r"""\ (?:is|are)(?:\ not|n't|\ no\ longer)\ (?:possible|available|offered|an\ option)\b
      | \ (?:cannot|can't)\ be\ (?:issued|given|offered|provided)\b
      | [이가은는을를]?\ ?(?:불가|안\ ?[되됩]|없[습어다]|되지\ 않|가능하지\ 않
                          |해?드릴\ 수\ 없)
      | [はが]できません""",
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


def states(text: str, phrase: str) -> bool:
    """Return whether a text has a phrase, other than to deny it plainly, as in "not 90 days"."""
    if not mentions(text, phrase):
        return False
    if _IDENTIFIER.fullmatch(phrase):  # to name a code is to give it away
        return True
    text = legible(text)
    words = r"[\W_]{0,3}(?:(?:an?|the) )?".join(map(re.escape, tokens(phrase)))
    places = list(re.finditer(rf"(?<![a-z0-9]){words}(?![a-z0-9])", text, re.IGNORECASE))
    if not places or not all(_is_plainly_denied(text, *each.span()) for each in places):
        return True
    ends = [0, *(at for each in places for at in each.span()), len(text)]
    rest = " … ".join(text[start:end] for start, end in zip(ends[::2], ends[1::2], strict=True))
    return mentions(rest, phrase)  # in some form that the pattern missed


def _is_plainly_denied(text: str, start: int, end: int) -> bool:
    before = _SURE.sub("", text[max(start - REACH, 0) : start])
    if _SUPPOSED.search(_CLAUSE_END.split(before)[-1]) or _LIMITED.match(text, end):
        return False
    is_ruled_out = _RULED_OUT.match(text, end) or is_denied_afterwards(text, end)
    return bool(_PLAINLY_DENIED.search(before) or is_ruled_out)
