"""What a perturbation is, and what all of them use."""

import re
from collections.abc import Sequence
from random import Random
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from seatrial.model.suite import Case
from seatrial.perturb.prose import Edit
from seatrial.settings.build import build_short
from seatrial.usercode.project import Project

Item = TypeVar("Item")

WORD = re.compile(r"[^\W\d_]+")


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
