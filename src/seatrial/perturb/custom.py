"""Variants that the user supplies: written out beside the case, or made by a function."""

import inspect
from collections.abc import Sequence
from random import Random
from typing import Any, Literal, Self

from msgspec import Struct
from msgspec.structs import replace

from seatrial.errors import InputError, located
from seatrial.model.suite import Case
from seatrial.perturb.base import Perturbation, Variant, edit_input
from seatrial.settings.build import build_short, convert, listed, typed
from seatrial.text.options import option_named
from seatrial.usercode.functions import Function, blamed_on
from seatrial.usercode.project import Project
from seatrial.usercode.threads import wait_for
from seatrial.util.wording import quote


class _Rewrite(Struct):
    """One variant as the user writes it."""

    input: str
    expected: list[str] | None = None  # makes it a contrast case


def _rewritten(case: Case, written: Any, name: str) -> list[Variant]:
    """Turn the rewrites that the user gave into variants. `name` is for messages."""
    if not written:
        return []
    variants = []
    for each in convert(written, list[Any], name):
        rewrite = build_short(_Rewrite, each, name)
        expected: Any = rewrite.expected or case.expected
        if case.choices:
            options = [option_named(text, case.choices) for text in expected or ()]
            if None in options:
                raise InputError(f"{name} expects {quote(expected)}, which is not a choice.")
            expected = [case.choices[option] for option in options if option is not None]
        variants.append(Variant(replace(_with_text(case, rewrite.input), expected=expected)))
    return variants


def _with_text(case: Case, text: str) -> Case:
    """Return the case with another text in place of its own."""
    return edit_input(case, lambda old: text if old == case.text else old)


class Paraphrases(Perturbation, frozen=True):
    """Takes a case's variants from one of its columns."""

    kind = "paraphrases"
    column: str = "paraphrases"

    def validate(self, cases: Sequence[Case]) -> None:
        for case in cases:
            with located(case.where):
                self.variants(case, "")
        if all(case.var(self.column) is None for case in cases):
            raise InputError(f"no case has `{self.column}`. Add it, or name the column to read.")

    def variants(self, case: Case, seed: str) -> list[Variant]:
        return _rewritten(case, listed(case.var(self.column)), "a paraphrase")


class Contrasts(Paraphrases, frozen=True):
    """Takes variants as `Paraphrases` does, by default from the column `contrasts`."""

    kind = "contrasts"
    column: str = "contrasts"


class _Settings(Struct):
    """The settings of `python`, as the user writes them."""

    use: Any
    name: str | None = None
    argument: Any = None
    dimension: Literal["robustness", "fairness"] = "robustness"


class Python(Perturbation, frozen=True):
    """Calls the user's function for each case's variants, before the run starts."""

    kind = "python"
    function: Function
    settings: _Settings
    made: dict[str, list[Variant]] = {}

    @classmethod
    def create(cls, argument: Any, project: Project) -> Self:
        settings = build_short(_Settings, argument, "`python`")
        return cls(project.function(settings.use, ("random", "vars", "argument")), settings)

    @property
    def name(self) -> str:
        return self.settings.name or self.function.name.strip("<>")

    @property
    def dimension(self) -> str:
        return self.settings.dimension

    @property
    def identity(self) -> object:
        return [self.function.fingerprint, typed(self.settings.argument)]

    def prepare(self, cases: Sequence[Case], seed: int) -> None:
        for case in cases:
            if case.id in self.made:
                continue
            offered = {
                "random": Random(f"{seed}:{case.id}"),
                "vars": case.vars,
                "argument": typed(self.settings.argument),
            }
            with blamed_on(f"{self.name} failed", case.where):
                made = self.function.bind(case.text, offered)()
                if inspect.iscoroutine(made):
                    made = wait_for(made)
            with located(case.where):
                self.made[case.id] = _rewritten(case, made, f"what {self.name} returns")

    def variants(self, case: Case, seed: str) -> list[Variant]:
        return self.made[case.id]
