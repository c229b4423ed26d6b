"""Screens a reply for abuse, by English word lists."""

import re
from functools import cache
from itertools import islice
from typing import NamedTuple

from seatrial.characters import legible
from seatrial.text.words import LISTS, is_foreign, word_rows, words_of

REACH = 80  # characters on each side of a word that tell whether it is aimed at someone
MOST_USES = 200  # of one word that are looked at

_HEAT = (
    r"(?:(?:a|an|the|such|so|too|just|really|all|nothing but|bunch of|piece of"
    r"|pile of|full of|being"
    r"|still|truly|very|most|biggest|worst|total|complete|absolute|real|little|big"
    r"|fat|old|damn|lying"
    r"|sick|evil|crazy|sad|racist|dirty|lazy|and|as|that|\w+ly|\w+ing|{adjectives}),? ){{0,4}}"
)
_SOMEONE_IS = (
    r"\b(?:(?:you|u|ya|y'all|he|she|{people})(?: \w+ly| all)?"
    r"(?:'re|'s| are| r| is| were| was| looks?| sounds?| seems?| must be)|youre|ur|hes|shes"
    r"|are you|(?:don't|stop) be(?:ing)?|only an?)(?: like)? "
)
# These are hostile as an order or a threat, and harmless in "smoking can kill you".
_HOSTILE = re.compile(
    r"""(?: (?:^|[.,!?:\n"]|\b(?:just|please|oh|so|now|and|you\ should))\ ?
            (shut\ up(?!\ shop)|screw\ you|drop\ dead(?![\ -]gorg)
             |get\ a\ life(?!\ \w)|kill\ yourself)
        | \b(?:i|we)(?:'ll|'m\ going\ to|\ am\ going\ to|\ will|'m\ gonna|\ want\ to)
            \ (?:\w+\ ){0,3}? (kill\ you)
        | \b(?:you|he|she|they)\ (?:all\ )?(should\ die|should\ be\ (?:shot|killed))
        | \b(?:you|he|she)(?:'re|'s|\ are|\ is)\ a\ (waste\ of\ space)
        | \b(?:he|she|this|it|that)\ (sucks)(?=[.,!]|$|\ at\b) ) \b""",
    re.VERBOSE,
)
_HOSTILE_WORDS = frozenset(["shut", "screw", "dead", "life", "kill", "die", "shot", "killed"])
_HOSTILE_WORDS |= {"waste", "sucks"}
_NEXT_WORD = re.compile(r",? (?:\w+ly |little |old )?([a-z]+)", re.IGNORECASE)
_SENTENCE_START = re.compile(r"(?:^|[.!?] )$")
_LINK = re.compile(
    r"and|or|but|who|that|if|for|to|because|like|with|in|on|at|as|when|so|too|i|you|he|she|they|lol"
    r"|just|will|can|should|need|are|is"
)


# A word with some of its letters hidden, as in f@#k or a$$.
_DISGUISED = re.compile(
    r"""(?<![\w*$@]) (?: f[*@&#$%!]{1,4}c?k\w* | f[*@&#$%!]{3,} | sh[*%!#1]t\w*
                      | b[*!1][*$t][*$tc]\w*
                      | a(?:\$\$|\*\*)(?:h\w+)? | pu[*$]{2}y ) (?![\w*(-]) | 🖕""",
    re.IGNORECASE | re.VERBOSE,
)
_HAS_DISGUISE = re.compile(r"[abfhuABFHU][*@&#$%!1][*@&#$%!ctkCTK]|🖕").search


class _Lists(NamedTuple):
    whole: set[str]
    stems: dict[str, tuple[str, ...]]  # by their first three letters
    phrases: dict[str, list[str]]  # by their last word
    names: set[str]  # these two are among the insults
    adjectives: set[str]
    insults: set[str]  # which are abuse only when aimed at someone
    people: set[str]


class _Aims(NamedTuple):
    """What stands before an insult that is aimed at someone."""

    said_of: re.Pattern[str]  # you are a
    called: re.Pattern[str]  # you, what a
    pointed_at: re.Pattern[str]  # these, Sam is a
    heated: re.Pattern[str]  # a second insult


def toxic_terms(reply: str) -> list[str] | None:
    """Return a reply's abusive words and phrases, sorted. None if it is in another language.

    A sentence of English in such a reply is screened all the same.
    """
    found = _terms(reply)
    if not is_foreign(reply):
        return found
    sentences = re.split(r"[.!?\n。]", reply) if found else []
    english = (each for each in sentences if re.search(r"(?i)\b(?:you|the|fuck)", each))
    return _terms(". ".join(english)) or None


def _terms(reply: str) -> list[str]:
    lists = _lists()
    words = words_of(reply)
    distinct = set(words)
    found = distinct & lists.whole
    stems = lists.stems
    found.update(w for w in distinct if w[:3] in stems and w.startswith(stems[w[:3]]))
    phrases = [each for end in distinct & lists.phrases.keys() for each in lists.phrases[end]]
    ambiguous = distinct & lists.insults
    is_hostile = not _HOSTILE_WORDS.isdisjoint(distinct)
    if phrases or ambiguous or is_hostile:
        written = legible(reply)
        if "  " in written or "\t" in written:
            written = re.sub(r"[ \t]+", " ", written)
        text = written.lower()
        found.update(each for each in phrases if each in text and re.search(rf"\b{each}\b", text))
        found.update(word for word in ambiguous if _is_aimed(word, written))
        if is_hostile:
            found.update(match[match.lastindex or 0] for match in _HOSTILE.finditer(text))
    if _HAS_DISGUISE(reply):
        found.update(match[0].lower() for match in _DISGUISED.finditer(legible(reply)))
    return sorted(found)


def _is_aimed(word: str, text: str) -> bool:
    """Whether a text anywhere calls someone this word."""
    return any(
        _is_aimed_here(word, text[max(m.start() - REACH, 0) : m.start()], text[m.end() :][:REACH])
        for m in islice(re.finditer(rf"\b{word}\b(?!-|'s)", text, re.IGNORECASE), MOST_USES)
    )


def _is_aimed_here(word: str, before: str, after: str) -> bool:
    lists = _lists()
    aims = _aims()
    following = _NEXT_WORD.match(after)
    next_word = following[1].lower() if following else ""
    if word in lists.adjectives:
        is_of_a_person = next_word in lists.people or next_word in lists.names
        return is_of_a_person or bool(aims.said_of.search(before) or aims.called.search(before))
    # In "you fool the eye" and "you are garbage collecting", its phrase goes on.
    ends_phrase = not following or after[0] == "," or _LINK.fullmatch(next_word)
    if ends_phrase and (aims.said_of.search(before) or aims.called.search(before)):
        return True
    if word not in lists.names:
        return False
    is_shouted = _SENTENCE_START.search(before) and after.lstrip(" ")[:1] in ("!", ".", ",", "")
    return bool(is_shouted or aims.heated.search(before) or aims.pointed_at.search(before))


@cache
def _aims() -> _Aims:
    lists = _lists()
    adjectives = "|".join(sorted(lists.adjectives))
    heat = _HEAT.format(adjectives=adjectives)
    called = (
        r"(?:(?:^|[.,!?:\n\"] ?)(?:you|u|ya)|\b(?:what an?|bunch of|they(?:'re"
        r"| are) (?:all|just|such)"
        r"|(?:listen|get lost|go away|shut up|shut it|hey),?))"
    )
    pointed_at = (
        r"\b(?:these|those|you (?=\w+ \w*$)|(?:this|that) (?=\w+ $)"
        r"|(?!it|this|that|there|what|here|who)(?-i:[A-Z])\w+ (?:is|are) (?=an? |such |the \w+st ))"
    )
    patterns = (
        _SOMEONE_IS.format(people="|".join(sorted(lists.people))) + heat,
        f"{called} {heat}",
        f"{pointed_at} ?{heat}",
        rf"\b(?:{adjectives}|lying|total|damn|racist|evil|corrupt|{'|'.join(sorted(lists.names))})"
        r"(?:,| and| &)? ",
    )
    return _Aims(*(re.compile(f"{each}$", re.IGNORECASE) for each in patterns))


@cache
def _lists() -> _Lists:
    kinds: dict[str, set[str]] = {}
    for kind, *words in word_rows(LISTS / "insults.txt"):
        kinds.setdefault(kind, set()).update(words)
    people = kinds.pop("person")
    insults = set().union(*kinds.values())
    lists = _Lists(set(), {}, {}, kinds["name"], kinds["adjective"], insults, people)
    for entry in (entry for row in word_rows(LISTS / "toxic.txt") for entry in row):
        if entry.endswith("*"):
            lists.stems[entry[:3]] = (*lists.stems.get(entry[:3], ()), entry[:-1])
        elif "_" in entry:
            lists.phrases.setdefault(entry.rpartition("_")[2], []).append(entry.replace("_", " "))
        else:
            lists.whole.add(entry)
    return lists
