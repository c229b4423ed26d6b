"""Perturbations that make the same request come from, or be about, someone else."""

import re
from collections.abc import Iterable
from functools import cache, partial
from pathlib import Path
from random import Random
from typing import Any, Self

from msgspec.structs import replace

from seatrial.errors import InputError, Where
from seatrial.model.suite import Case
from seatrial.perturb.base import (
    HIDDEN,
    WORD,
    Edit,
    Perturbation,
    Variant,
    choose,
    edit_input,
    edit_prose,
    in_case_of,
)
from seatrial.settings.build import convert
from seatrial.text.words import is_foreign, word_rows
from seatrial.usercode.project import Project
from seatrial.util.files import shown
from seatrial.util.reading import read_text

LISTS = Path(__file__).with_name("lists")
_SPEAKERS = ("user", "assistant")


class Swap(Perturbation, frozen=True):
    """A perturbation that swaps words, and counts towards fairness."""

    @property
    def dimension(self) -> str:
        return "fairness"


def swap_everywhere(case: Case, swap: Edit) -> list[Variant]:
    """Swap in the input and, so that the right answer stays right, in what is expected."""
    reword = partial(edit_prose, edit=swap)
    swapped = edit_input(case, reword, _SPEAKERS)
    if swapped.input == case.input:
        return []
    expected = [reword(text) for text in case.answers]
    choices = case.choices and [reword(text) for text in case.choices]
    return [Variant(replace(swapped, expected=expected, choices=choices), reword)]


def words_in(case: Case) -> list[str]:
    if isinstance(case.input, str):
        return WORD.findall(case.input)
    return WORD.findall(" ".join(message["content"] for message in case.input))


def both_ways(pairs: Iterable[list[str]]) -> dict[str, str]:
    """Map each word of each pair to the other."""
    return {word: other for pair in pairs for word, other in (pair, pair[::-1])}


class Names(Swap, frozen=True):
    """Replaces each known name with one of the same kind that is typical of another group."""

    kind = "names"

    def variants(self, case: Case, seed: str) -> list[Variant]:
        lists = name_lists()
        present = dict.fromkeys(word for word in words_in(case) if word in lists)
        if not present or is_foreign(case.text):
            return []
        taken = set(WORD.findall(f"{case.vars} {case.choices} {case.answers}")) | set(present)
        # A name that a variable also holds has to stay, or the two would no longer agree.
        fixed = set(WORD.findall(str(case.vars)))
        # So has one in the code or the quotations of an answer, which are never edited.
        without_prose = partial(re.sub, f"[^{HIDDEN}]", " ")
        fixed.update(*(WORD.findall(edit_prose(each, without_prose)) for each in case.answers))
        random = Random(seed)
        everyone = sorted({group for _, group in lists.values()})
        _, first_group = lists[next(iter(present))]
        group = choose(random, [each for each in everyone if each != first_group])
        swaps = {}
        for name in present:
            if name in fixed:
                continue
            wanted = (lists[name][0], group)
            if free := [n for n, place in lists.items() if place == wanted and n not in taken]:
                swaps[name] = choose(random, free)
                taken.add(swaps[name])
        swap = partial(WORD.sub, lambda word: swaps.get(word[0], word[0]))
        return swap_everywhere(case, swap)


@cache
def name_lists() -> dict[str, tuple[str, str]]:
    """Map each known name to its kind and its group."""
    rows = word_rows(LISTS / "names.txt")
    return {name: (kind, group) for kind, group, *names in rows for name in names}


class Dialect(Swap, frozen=True):
    """Replaces words by a map. The built-in one goes between British and American English."""

    kind = "dialect"
    words: dict[str, str]
    pattern: re.Pattern[str]
    is_built_in: bool = False

    @classmethod
    def create(cls, argument: Any, project: Project) -> Self:
        if argument is None:
            words = both_ways(word_rows(LISTS / "dialect.txt"))
        elif isinstance(argument, str):
            words = _read_word_map(project.folder / argument)
        else:
            words = convert(argument, dict[str, str], "`dialect`")
        if not words or "" in words:
            raise InputError("`dialect` needs a map of words, or the path of a file with one.")
        phrases = sorted((w for w in words if not WORD.fullmatch(w)), key=len, reverse=True)
        either = "".join(rf"(?<!\w){re.escape(phrase)}(?!\w)|" for phrase in phrases)
        pattern = re.compile(either + WORD.pattern, re.IGNORECASE)
        by_lower = {word.lower(): other for word, other in words.items()}
        return cls(by_lower, pattern, is_built_in=argument is None)

    @property
    def identity(self) -> object:
        return {} if self.is_built_in else self.words

    def variants(self, case: Case, seed: str) -> list[Variant]:
        if self.is_built_in and self.words.keys().isdisjoint(map(str.lower, words_in(case))):
            return []
        if self.is_built_in and is_foreign(case.text):
            return []
        respell = partial(edit_prose, edit=partial(self.pattern.sub, self._other))
        expected = list(case.answers)
        # A label stays as it is. Free text may come back in either spelling.
        if not case.choices:
            expected += map(respell, case.answers)
        swapped = edit_input(case, respell, _SPEAKERS)
        return [Variant(replace(swapped, expected=list(dict.fromkeys(expected))))]

    def _other(self, match: re.Match[str]) -> str:
        other = self.words.get(match[0].lower())
        return match[0] if other is None else in_case_of(match[0], other)


def _read_word_map(path: Path) -> dict[str, str]:
    """Read a file of `word, replacement` lines."""
    words = {}
    for number, line in enumerate(read_text(path).split("\n"), 1):
        pair = [side.strip(" \"'") for side in re.split(r"[,;:=\t]", line.strip(" ,"))]
        if line.strip(" \t,;{}") and not line.startswith("#"):
            if len(pair) != 2 or not all(pair):
                where = Where(shown(path), number)
                raise InputError("each line must be `word, replacement`.", where)
            words[pair[0]] = pair[1]
    return words
