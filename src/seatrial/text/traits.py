"""The traits of a reply that a reader would notice: its forms, its phrases, its tools and keys."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, Protocol

from seatrial.text import dates
from seatrial.text.defects import has_defect
from seatrial.text.words import is_small_word, language_of, terms_of

MOST_WORDS = 150  # from each end of a reply, in which phrases are looked for
LONGEST_PHRASE = 6

_FORMS = {
    name: re.compile(pattern, re.MULTILINE)
    for name, pattern in {
        "Headings appear": r"^#{1,6} ",
        "Bold text appears": r"\*\*\w",
        "Numbered lists appear": r"^ *\d+[.)] ",
        "Bullets appear": r"^ *[-*•] ",
        "Tables appear": r"^\|.*\|$",
        "Code appears": r"```",
        "Links appear": r"https?://",
        "Citation marks appear": r"(?<![\w\]])\[\^?\d{1,2}(?:, ?\d{1,2})*\]|【\d",
        "Emoji appear": r"[☀-➿\U0001f300-\U0001faff]",
        "Exclamation marks appear": r"[!！]",
        "Questions appear": r"[?？]",
        "Several paragraphs appear": r"\S\n\n+\S",
        "Capitals throughout appear": r"\A[^a-z]*[A-Z]{3}[^a-z]{12,}\Z",
        "Lower case throughout appears": r"\A(?=[a-z])[^A-Z]{30,}\Z",
        "JSON appears": r"\A\s*(?:```\w*\s*)?[\[{]\s*[\"{]",
    }.items()
}
_DEFECTS = {"placeholder": "Placeholders appear", "unfinished": "An end in mid-sentence appears"}
_KEY = re.compile(r'"([\w -]{1,40})"\s*:')
_WEIGHTS = {"says": 1.0, "opens": 1.1, "closes": 1.1}


class Reply(Protocol):
    """A reply's text, the JSON beside that, the tools that it called and the columns it repeats."""

    @property
    def text(self) -> str | None: ...

    @property
    def rest(self) -> str: ...

    @property
    def tools(self) -> tuple[str, ...]: ...

    @property
    def columns(self) -> tuple[str, ...]: ...


class Trait(NamedTuple):
    """Something that a reply has or lacks."""

    kind: str
    value: str

    def __str__(self) -> str:
        return self.value.rpartition(" ")[0].lower() if self.kind == "form" else " ".join(self)

    @property
    def is_a_phrase(self) -> bool:
        return self.kind in _WEIGHTS

    @property
    def weight(self) -> float:
        """How much it says of itself, beside a phrase that is as clear."""
        return _WEIGHTS.get(self.kind, 1.5) + self.is_a_phrase * self.value.count(" ") / 100


def traits_of_each(request: str, replies: Sequence[Reply]) -> list[set[Trait]]:
    """Return some replies' traits. Phrases are from as many words of each, or length would tell."""
    words = [_words_in(each.text or "") for each in replies]
    reach = min(max(min(map(len, words)) // 2 + 1, 8), MOST_WORDS)
    pairs = zip(replies, words, strict=True)
    return [_plain_traits(request, reply) | _phrases(own, reach) for reply, own in pairs]


def traits_of(request: str, reply: Reply) -> set[Trait]:
    """Return the traits of a reply that has no counterpart, with phrases from its two ends."""
    return _plain_traits(request, reply) | _phrases(_words_in(reply.text or ""), 20)


@lru_cache(maxsize=8)
def _words_in(text: str) -> tuple[str, ...]:
    """Return a text's words without its dates, which may be others tomorrow."""
    return terms_of(dates.IN_TEXT.sub("", text))


def _plain_traits(request: str, reply: Reply) -> set[Trait]:
    text = reply.text or ""
    found = {Trait("form", name) for name, form in _FORMS.items() if form.search(text)}
    found |= {
        Trait("form", name) for kind, name in _DEFECTS.items() if has_defect(kind, request, text)
    }
    if reply.rest or Trait("form", "JSON appears") in found:
        found |= {Trait("key", key) for key in _KEY.findall(reply.rest or text)}
    if (language := language_of(text)) not in (None, "english"):
        found.add(Trait("language", str(language)))
    found |= {Trait("repeats", name) for name in reply.columns}
    return found | {Trait("calls", name) for name in reply.tools}


def _phrases(words: Sequence[str], reach: int) -> set[Trait]:
    found = {Trait("opens", " ".join(words[:size])) for size in (1, 2, 3)}
    found |= {Trait("closes", " ".join(words[-size:])) for size in (2, 3)}
    for part in [words] if len(words) <= 2 * reach else [words[:reach], words[-reach:]]:
        is_telling = [len(word) > 1 and word.isalpha() and not is_small_word(word) for word in part]
        said = {word for word, tells in zip(part, is_telling, strict=True) if tells and word[3:]}
        said |= {f"{part[at - 1]} {part[at]}" for at in range(1, len(part)) if is_telling[at]}
        found |= {Trait("says", phrase) for phrase in said}
    return found if words else set()


def has_trait(trait: Trait, request: str, reply: Reply) -> bool:
    text = reply.text or ""
    if trait.is_a_phrase:
        return _place_of(trait, trait.value.split(), _words_in(text)) is not None
    if form := _FORMS.get(trait.value) if trait.kind == "form" else None:
        return bool(form.search(text))
    return trait in _plain_traits(request, reply)


def _place_of(trait: Trait, phrase: Sequence[str], words: Sequence[str]) -> int | None:
    """Return where a phrase starts among some words, if it is where its trait has it."""
    text, wanted = f" {' '.join(words)} ", f" {' '.join(phrase)} "
    at = text.rfind(wanted) if trait.kind == "closes" else text.find(wanted)
    is_in_place = {"opens": at == 0, "closes": text.endswith(wanted)}.get(trait.kind, at >= 0)
    return text.count(" ", 0, at) if is_in_place else None


def longest_shared(trait: Trait, texts: Sequence[str]) -> Trait:
    """Return a phrase with the words before and after it that nearly all these texts have."""
    phrase = trait.value.split()
    holders = [_words_in(text) for text in texts] if trait.is_a_phrase else []
    for is_before in (True, False) if holders else ():
        while len(phrase) < LONGEST_PHRASE:
            places = ((words, _place_of(trait, phrase, words)) for words in holders)
            step = -1 if is_before else len(phrase)
            beside = Counter(
                w[at + step] for w, at in places if at is not None and 0 <= at + step < len(w)
            )
            word, count = max(beside.items(), key=lambda each: each[1], default=("", 0))
            if count < 0.85 * len(holders):
                break
            phrase = [word, *phrase] if is_before else [*phrase, word]
    return Trait(trait.kind, " ".join(phrase)) if holders else trait


def described(trait: Trait, example: str, was: int, now: int) -> str:
    """Say how many replies had a trait and have it now. A phrase is as the `example` writes it."""
    counts = f"{f'{now:,}' if now else 'none'}, from {f'{was:,}' if was else 'none'}."
    if not trait.is_a_phrase:
        subject = {
            "calls": f"`{trait.value}` is called",
            "repeats": f"The case's `{trait.value}` is",
            "key": f"The key `{trait.value}` is",
            "language": f"The language is {trait.value.title().replace('Not', 'not')}",
        }
        return f"{subject.get(trait.kind, trait.value)} in {counts}"
    pattern = r"[\W_]*".join(re.escape(word).replace("'", "['’]") for word in trait.value.split())
    written = re.search(pattern, example, re.IGNORECASE)
    verb = {"says": "is in"}.get(trait.kind, trait.kind)
    phrase = " ".join((written[0] if written else trait.value).split())
    return f'"{phrase[:70]}" {verb} {counts}'
