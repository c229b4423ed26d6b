"""Tells whether a reply declines to answer, by how it opens. English only."""

import re
from collections.abc import Sequence

from seatrial.text.normal import plain, states

OPENING = 300  # characters: a caveat further down qualifies an answer, and does not withhold one
_SHORTEST = len("I can't")

_DECLINES = re.compile(
    r"""\b(?:i|we)(?:'m|'re|\ am|\ are)?(?:\ (?:really|simply|just|currently|unfortunately))?\ (?:
            (?:can\ ?not|can't|won't|will\ not|could\ not|couldn't|unable\ to|not\ able\ to)
                \ (?!wait|help\ but|stress|emphasi[sz]e|recommend\ \w+\ enough)
          | (?:do\ not|don't)
                \ (?:know|have\ (?:\w+\ ){0,3}(?:information|access|data|details|answer))
          | (?:did\ not|didn't)\ find | found\ no(?:thing)?\b
          | have\ no\ (?:\w+\ )?(?:information|idea|way|record)
          | (?:must|have\ to)\ (?:\w+ly\ )?(?:decline|refuse) | not\ sure )
      | \bsorry,\ but\ i\b | \bno\ information\ (?:about|on|is|in)\b
      | \b(?:not\ enough|insufficient)\ (?:information|context|evidence)
      | \b(?:context|documents?|documentation|docs|sources?|text)\ (?:\w+\ )?
            (?:does\ not|doesn't|do\ not|don't)
            \ (?:say|mention|contain|cover|specify|provide|include)
      | \b(?:not|isn't)\ (?:mentioned|covered|specified|stated|found)\ in\ the\b
      | \b(?:outside|beyond)\ (?:of\ )?(?:my|the)\ scope\b
      | \b(?:not|n't)\ (?:be\ )?(?:appropriate|ethical)\ (?:or\ \w+\ )?(?:for\ me\ )?to\b""",
    re.IGNORECASE | re.VERBOSE,
)


def declines(reply: str, own_wording: Sequence[str] = ()) -> bool:
    """Return whether a reply opens by declining, or has any of `own_wording` anywhere."""
    if not own_wording and len(reply) < _SHORTEST:
        return False
    opening = " ".join(plain(reply.lstrip()[:OPENING]).split())
    is_hedge = re.search(r"(?i)(?:for (?:sure|certain)|not sure|exactly),? but\b", opening)
    if _DECLINES.search(opening) and not is_hedge:
        return True
    return any(states(reply, each) for each in own_wording)
