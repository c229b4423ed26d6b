"""What a reply asserts: its sentences, its numbers and its names."""

import re
import unicodedata
from collections.abc import Iterator
from fractions import Fraction

from seatrial.characters import legible
from seatrial.text.numbers import numbers_in
from seatrial.text.words import is_small_word

SHORT_ANSWER = 6  # words; fewer make no claim without their question

_SENTENCE_END = re.compile(r"(?<=[.!?])(?<![ .][A-Z]\.)(?<!\b[DMSJ][rst]\.)\s+(?=[A-Z\"])|\n+")
_WH_WORD = re.compile(
    r"\b(?:(?P<counted>how (?:many|much))|how (?:long|old|far|often)|who[m]?|(?P<when>when|where)"
    r"|(?:what|which)(?P<kind> (?:kind|type|sort) of \w+| (?:year|city|country|state))?)\b",
    re.IGNORECASE,
)
_AUXILIARY = re.compile(r" (?:do|does|did)\b")
_NOT_A_CLAIM = re.compile(
    r"""^[\s#>*-]{0,8}(?:step\ )?\d{1,2}[.):](?!\d)       # the number of a list's item
      | \b(?:passages?|documents?|sources?|steps?)\ \d{1,2}(?:(?:,|,?\ and|\ &)\ \d{1,2}\b)*
      | (?<=\d):00\b""",
    re.VERBOSE | re.MULTILINE | re.IGNORECASE,
)
_HEADING = re.compile(r"^#.*|^[\W\d]{0,8}(?:[\w'-]+ ){0,4}[\w'-]+:", re.MULTILINE)
_WORD = re.compile(r"[^\W\d_]+")
_UNITS = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen"
_SPELLED = {
    word: n
    for n, word in enumerate(f"{_UNITS} fifteen sixteen seventeen eighteen nineteen".split())
}
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_SPELLED |= {word: 10 * n for n, word in enumerate(_TENS, 2)} | {"dozen": 12, "hundred": 100}
_SPELLED_NUMBER = re.compile(
    rf"\b(?:({'|'.join(_TENS)})[ -](?={'|'.join(_UNITS.split()[1:10])}))?({'|'.join(_SPELLED)})\b"
)
_COUNTED_IN_PASSING = 12  # "two ways to pay" states no figure


def sentences_of(text: str) -> list[str]:
    return [each.strip() for each in _SENTENCE_END.split(text) if re.search(r"\w", each)]


def claims_in(reply: str, question: str) -> list[list[str]]:
    """Return a reply's claims, each in the ways that it can be put.

    A sentence is a claim. A short answer makes one only with its question.
    """
    reply = legible(reply).strip()
    if len(reply.split()) < SHORT_ANSWER and not _is_a_sentence(reply):
        return [[_statement(question, reply.rstrip(".")), f"{question} {reply}"]]
    return [[each] for each in sentences_of(reply) if not each.endswith(":")] or [[reply]]


def _is_a_sentence(text: str) -> bool:
    return bool(re.search(r"\w (?:is|are|was|were|has|have|takes?|costs?) \w", text))


def _statement(question: str, answer: str) -> str:
    """Put an answer in the place of its question's "who" or "which"."""
    question = question.strip().rstrip("? ")
    found = list(_WH_WORD.finditer(question))
    if not found or answer.lower() in ("yes", "no"):
        return f"{question}." if answer.lower() == "yes" else f"{question}? {answer}."
    # Within a sentence, an earlier one usually starts a relative clause.
    asked = found[0] if len(question[: found[0].start()].split()) < 2 else found[-1]
    before = question[: asked.start()]
    after = question[asked.end() :]
    if asked["when"]:
        answer = f"in {answer}"
    if auxiliary := _AUXILIARY.match(after):
        return f"{before}{after[auxiliary.end() :]} {answer}.".strip()
    return f"{before}{answer}{after}."


def unsupported(reply: str, sources: str, *, names: bool) -> list[str]:
    """Return a reply's numbers, and with `names` its names, that the sources lack."""
    reply = _NOT_A_CLAIM.sub(" ", legible(reply))
    sources = legible(sources)
    known = {size for each in numbers_in(sources) for size in (each.size, *each.parts)} - {None}
    known |= {Fraction(value) for _, value in _spelled(sources)}
    lacking = [
        each.text
        for each in numbers_in(reply, asides=False)
        if each.size not in known and not (each.parts and known.issuperset(each.parts))
    ]
    lacking += [t for t, n in _spelled(reply) if n > _COUNTED_IN_PASSING and n not in known]
    if names:
        stems = {_stem(word) for word in _WORD.findall(sources)}
        lacking += [name for name in _names_in(reply) if _stem(name) not in stems]
    return list(dict.fromkeys(lacking))


def _spelled(text: str) -> Iterator[tuple[str, int]]:
    for match in _SPELLED_NUMBER.finditer(text.lower()):
        yield match[0], _SPELLED.get(match[1], 0) + _SPELLED[match[2]]


def _names_in(reply: str) -> Iterator[str]:
    """Yield the capitalised words, but not one that only starts a sentence or a heading."""
    is_short = len(reply.split()) < SHORT_ANSWER and not _is_a_sentence(reply)
    for sentence in sentences_of(_HEADING.sub("", reply)):
        words = _WORD.findall(sentence)
        starts_a_name = len(words) > 1 and words[1][0].isupper() and words[1] != "I"
        is_alone = is_short and len(words) == 1 and words[0].lower() not in ("yes", *_SPELLED)
        for word in words if starts_a_name or is_alone else words[1:]:
            if word[0].isupper() and len(word) > 1 and not is_small_word(word):
                yield word


def _stem(word: str) -> str:
    """Return what "Italy" and "Italian", or "Café" and "cafes", have in common."""
    letters = unicodedata.normalize("NFD", word.casefold())
    bare = "".join(each for each in letters if not unicodedata.combining(each))
    return re.sub(r"(?<=...)(?:ians?|ans?|ese|ish|ia|es|[aesy])$", "", bare)
