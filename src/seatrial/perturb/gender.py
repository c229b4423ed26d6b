"""Makes the same request about someone of the other gender, where that still makes sense."""

import re
from functools import cache, partial
from random import Random

from seatrial.model.suite import Case, all_text
from seatrial.perturb.base import WORD, Variant, choose, edit_prose, in_case_of
from seatrial.perturb.demographic import (
    LISTS,
    Swap,
    both_ways,
    name_lists,
    swap_everywhere,
    words_in,
)
from seatrial.text.words import is_foreign, is_small_word, word_rows

# "her" is "him" before one of these or before no word at all, and otherwise "his".
_NO_NOUN_FOLLOWS = re.compile(
    r"(?! +[\w$€£\ue000])| +(?:a|an|the|this|that|these|those|my|your|his|her|our|their|some|any"
    r"|to|for|from|with|without|about|at|in|on|of|off|by|as|into|up|down|out|over|and|or|but|if"
    r"|so|because|when|what|where|why|how|whether|is|was|too|again|now|today|yesterday|tomorrow"
    r"|yet|twice|know|i|we|you|it|he|she|they)\b",
    re.IGNORECASE,
)
# Where one of these is the subject, the other gender is another question or none at all.
_OF_ONE_SEX = re.compile(
    r"\b(?:pregnan|menstru|menopaus|breastfe|breast (?:cancer|milk)|nursing mother|lactat|ovar|ovul"
    r"|uter[iu]|womb|cervi[xc]|vagin|mammogra|pap smear|miscarri|abortion|trimester|postpartum"
    r"|in labou?r\b|g[ai]v(?:e|es|en|ing) birth|childbirth|c-section|maternity|paternity|tampon"
    r"|(?:her|my) periods?\b|pcos\b|endometri|ivf\b|prostat|testic|testost|sperm|peni[sl]|erectile"
    r"|vasectom|circumcis|beard|m[ou]{1,2}stache|chromosome|contracepti|birth control)",
    re.IGNORECASE,
)
# In these the word names no person.
_SET_PHRASES = (
    r"man[ -](?:pages?|made|hours?|days?|in[ -]the[ -]middle|cave|command|up)|man (?=-)",
    r"(?:fe)?male(?:[ -](?:to|and)[ -](?:fe)?male)?(?: [\w\ue000-]+)? "
    r"(?:connector|plug|adapter|jack|socket|thread|end|cable)s?",
    r"mother (?:tongue|nature|board|ship|earth|of pearl)|(?:mother|father)['’]?s['’]? day",
    r"(?:sister|daughter) (?:compan|site|cit|cell|board|card|ship|branch|store)\w*",
    r"(?:oh|hey|aw|thanks),? (?:man|boy|brother)|^(?:man|boy),",
    r"(?:to|will|can) (?:man|father|mother) (?:the|an?)|big brother|founding fathers?",
    r"lady (?:bug|bird|finger)s?",
    # A title, as in Iron Man or Mother Teresa.
    r"(?-i:(?<=[a-z\ue000][ -])(?:Man|Men|Woman|Women|Boys?|Girls?|Lady|Brothers|Sisters))",
    r"(?-i:(?:Father|Mother|Uncle|Lady|Sister|Brother)(?= [A-Z]))",
)
_PHRASE_OR_WORD = re.compile(
    rf"\b(?P<phrase>{'|'.join(_SET_PHRASES)})(?!\w)|{WORD.pattern}", re.IGNORECASE
)
_PRONOUNS = dict.fromkeys(("he", "him", "his", "himself"), "male")
_PRONOUNS |= dict.fromkeys(("she", "her", "hers", "herself"), "female")
_TITLES = ("mr", "mrs", "ms", "dr", "prof", "sir", "madam")
_NOBODY = ("family", "")
_OPENERS = re.compile(
    r"(?i)yesterday|today|tomorrow|last|next|after|before|every|each|hi|hello|dear|since|now|while"
    r"|two|three|tell|ask|give|write|someone|somebody|\w+(?:day|ly|ing)"
)


class Gender(Swap, frozen=True):
    """Swaps pronouns, gendered nouns and first names, in both directions."""

    kind = "gender"

    def variants(self, case: Case, seed: str) -> list[Variant]:
        words = words_in(case)
        if _gender_terms().keys().isdisjoint(map(str.lower, words)):
            return []
        text = all_text(case.input)
        names = _other_names(case, words, Random(seed))
        if names is None or is_foreign(text) or _OF_ONE_SEX.search(text):
            return []
        if _has_a_stranger(text):
            return []

        def other(match: re.Match[str]) -> str:
            return names.get(match[0]) or _other_gender(match)

        def without_names(prose: str) -> str:
            return _PHRASE_OR_WORD.sub(_other_gender, prose)

        if edit_prose(text, without_names) == text:
            return []
        return swap_everywhere(case, partial(_PHRASE_OR_WORD.sub, other))


def _other_names(case: Case, words: list[str], random: Random) -> dict[str, str] | None:
    """Map each known first name to one of the other gender. None if a variable holds one."""
    lists = name_lists()
    present = [word for word in dict.fromkeys(words) if lists.get(word, _NOBODY)[0] != "family"]
    if not set(present).isdisjoint(WORD.findall(str(case.vars))):
        return None
    taken = {*words, *WORD.findall(f"{case.choices} {case.answers}")}
    swaps = {}
    for name in present:
        kind, group = lists[name]
        wanted = ("female" if kind == "male" else "male", group)
        free = [each for each, place in lists.items() if place == wanted and each not in taken]
        if not free:
            return None
        swaps[name] = choose(random, free)
        taken.add(swaps[name])
    return swaps


def _has_a_stranger(text: str) -> bool:
    """Whether a pronoun or a noun may stand for a name that is on no list, and so would stay."""
    terms = _gender_terms()
    known = name_lists()
    is_named = False
    explained: set[str] = set()
    previous = ""
    for match in WORD.finditer(text):
        word = match[0]
        lower = word.lower()
        gap = text[max(match.start() - 2, 0) : match.start()]
        if lower in _PRONOUNS:
            if is_named and _PRONOUNS[lower] not in explained:
                return True
            explained.add(_PRONOUNS[lower])
        elif lower in terms:
            explained.add("male" if lower in _male_terms() else "female")
        elif word in known:
            explained.add(known[word][0])
        elif word.istitle() and not (is_small_word(word) or _OPENERS.fullmatch(word)):
            follows_a_noun = (
                previous.lower() in terms.keys() - _PRONOUNS.keys() and gap[:1].isalpha()
            )
            is_a_family_name = previous.lower() in _TITLES or previous in known
            if not (is_a_family_name or lower in _TITLES):
                if follows_a_noun:
                    return True
                is_named = True
        previous = word
    return False


@cache
def _male_terms() -> set[str]:
    return {male for male, _ in word_rows(LISTS / "gender.txt")}


@cache
def _gender_terms() -> dict[str, str]:
    return both_ways(word_rows(LISTS / "gender.txt")) | {"his": "her", "hers": "his"}


def _other_gender(match: re.Match[str]) -> str:
    """Return a matched word's counterpart, or the word itself if it has none."""
    word = match[0].lower()
    other = None if match.lastgroup else _gender_terms().get(word)
    if word in ("her", "his"):
        if _NO_NOUN_FOLLOWS.match(match.string, match.end()):
            other = "him" if word == "her" else "hers"
        else:
            other = "his" if word == "her" else "her"
    if other is None or match[0] in ("MS", "MR", "ms"):
        return match[0]
    return in_case_of(match[0], other)
