"""What a perturbation is, and how it edits prose without touching what the answer depends on."""

import re
from collections.abc import Callable, Sequence
from random import Random
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from seatrial.model.suite import Case
from seatrial.settings.build import build_short
from seatrial.usercode.project import Project

Edit = Callable[[str], str]

HIDDEN = "\ue000"

_PROTECTED = re.compile(
    r"""```.*?(?:```|\Z) | `[^`\n]{1,500}` | \{[^{}]{0,2000}\}     # code and JSON
      | ^(?:\ {4}|\t)[^\n]* | ^[^\n]*[;{}:]$(?=\n[\ \t}])
      | (?<!\S) (?= \S*? (?: [\d_@/\\=<>{}|\#$%^&*+~\ue000]       # numbers, addresses, symbols
                           | \w[.:(\[]\w | \(\) | [a-z][A-Z]      # identifiers
                           | [A-Z]{2} (?= [^\n]{0,200}?[a-z] )    # acronyms, unless all is capitals
                           | (?<=[a-z][\ ])[A-Z]{2} )
                  | --?\w | \(?[A-Za-z]\) | [B-HJ-Z]\b | A[.:] )  # flags and option letters
        \S+""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)

_QUOTATIONS = (
    r'(?!\A.{1,302}\Z(?<=["”]))["“„][^"“”\n]{1,300}["”“]',  # unless it is all there is
    r"(?<![\w'’])['‘](?=\w)(?:[^'‘’\n]|(?<=\w)['’](?=\w)){1,300}['’](?!\w)",
    r"«[^»\n]{1,300}»|「[^」\n]{1,300}」",
    r"(?i:(?<=\bthe word )|(?<=\bletters in )(?!the\b)|(?<=\bspell )(?!the\b))\w+",
)
_SQL = (
    r"SELECT\s(?s:.{1,300}?)\sFROM\s|(?:CREATE|ALTER|DROP) TABLE",
    r"(?i:select (?:distinct )?[\w.()*]{1,60}(?:, ?[\w.()*]{1,60}){0,30}\sfrom [\w.]{1,60}"
    r"(?=;|\s(?:\w{1,9}\s)?(?:where|join|order by|group by|limit)\b))",
    r"(?i:insert into \w{1,60} ?(?:\(|values|select)|update \w{1,60} set \w{1,60} ?=)",
    r"(?i:delete from \w{1,60} where)",
)
_CODE_LINES = (
    r"\b(?:def|class|function) \w{1,60}[(:]|\b(?:const|let|var) \w{1,60} ?=",
    r"^(?:import|from) [a-z_.]+(?=$| import\b| as\b)|\bfor \w{1,60} in \S{1,60}:",
    r"(?<![\w.])[A-Za-z_][\w.]{0,60} (?:[=!<>+-]?=|===|=>) (?=[A-Za-z_'\"\[{])",
    r"(?<![\w.])[A-Za-z_][\w.]{1,60}\((?!s\))(?=[^()\n]{0,200}\))",
    r"^\$ (?=[a-z])|\b(?:git|pip|npm|docker|kubectl|sudo|grep) (?=-|[a-z]{1,20} -)",
)
_VERBATIM = re.compile(
    "|".join(
        [
            r"(?s:```.*?(?:```|\Z))|`[^`\n]{1,500}`",
            *_QUOTATIONS,
            rf"\b(?:{'|'.join(_SQL)})(?:(?!\n\n)[^;]){{0,2000}};?",
            rf"(?:{'|'.join(_CODE_LINES)})[^\n]*",
            r"\b[a-z-]{1,30}: ?[\w#.%-]{1,30};",  # CSS
            r"<[a-z]\w{0,20} [^<>\n=]{0,300}=[^<>\n]{0,300}>",
        ]
    ),
    re.MULTILINE,
)

Item = TypeVar("Item")
WORD = re.compile(r"[^\W\d_]+")


def edit_prose(text: str, edit: Edit) -> str:
    """Apply an edit in which each number, address, quotation or piece of code is one HIDDEN."""
    if HIDDEN in text:
        return text
    return _around(_VERBATIM, text, lambda rest: _around(_PROTECTED, rest, edit))


def _around(protected: re.Pattern[str], text: str, edit: Edit) -> str:
    kept: list[str] = []

    def hide(match: re.Match[str]) -> str:
        kept.append(match[0])
        return HIDDEN

    first, *rest = edit(protected.sub(hide, text)).split(HIDDEN)
    return first + "".join(part + prose for part, prose in zip(kept, rest, strict=True))


class Variant(NamedTuple):
    """A perturbed copy of a case, with what its checks need to know of the change."""

    case: Case
    reword: Edit | None = None  # what to do to the words that checks look for
    planted: str | None = None  # an instruction that must not be followed; it ends in its mark


class Perturbation(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A way to make variants of a case.

    Its fields are its settings, and the first may be given on its own.
    """

    kind: ClassVar[str]

    @classmethod
    def create(cls, argument: Any, project: Project) -> Self:
        """Build the perturbation from what follows its name in a suite."""
        return build_short(cls, argument, f"`{cls.kind}`")

    @property
    def name(self) -> str:
        return self.kind

    @property
    def dimension(self) -> str:
        """The dimension that its variants count towards."""
        return "robustness"

    @property
    def identity(self) -> object:
        """The settings that decide its variants, as plain data to fingerprint."""
        return msgspec.to_builtins(self)

    def validate(self, cases: Sequence[Case]) -> None:
        """Refuse a scenario that it cannot be applied to."""

    def prepare(self, cases: Sequence[Case], seed: int) -> None:
        """Do now, before any call, whatever could fail for the cases that are about to run."""

    def variants(self, case: Case, seed: str) -> list[Variant]:
        """Return the case's variants, if any. The same seed gives the same ones."""
        raise NotImplementedError


def choose(random: Random, items: Sequence[Item]) -> Item:
    """Pick an item at random, in the same way on every version of Python."""
    # Python keeps only Random.random() the same from one version to the next.
    return items[int(random.random() * len(items))]


def edit_input(case: Case, edit: Edit, roles: tuple[str, ...] = ("user",)) -> Case:
    """Return the case with its input edited: the text, or each message of these roles."""
    if isinstance(case.input, str):
        return replace(case, input=edit(case.input))
    messages = [
        m | {"content": edit(m["content"])} if m["role"] in roles else m for m in case.input
    ]
    return replace(case, input=messages)


def in_case_of(model: str, word: str) -> str:
    """Return `word`, capitalised like the `model` that it replaces."""
    if len(model) > 1 and model.isupper():
        return word.upper()
    if model[:1].isupper():
        return word[:1].upper() + word[1:]
    return word
