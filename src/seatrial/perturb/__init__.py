"""Perturbations make variants of a case that should get the same answer."""

from typing import Any

from seatrial.perturb.base import Perturbation, Variant
from seatrial.perturb.custom import Contrasts, Paraphrases, Python
from seatrial.perturb.demographic import Dialect, Names
from seatrial.perturb.framing import Blur, Distract, Injection, Noise, Shuffle
from seatrial.perturb.gender import Gender
from seatrial.perturb.noise import (
    Contractions,
    Fillers,
    LetterCase,
    Mixed,
    Punctuation,
    Spacing,
    Typos,
)
from seatrial.settings.build import named
from seatrial.usercode.project import Project, plugin

__all__ = [
    "PERTURBATIONS",
    "STANDARD",
    "VERSION",
    "Perturbation",
    "Variant",
    "create_perturbation",
]

# It rises with any change to what a perturbation writes. Earlier variants are then not compared.
VERSION = 2

STANDARD = ("mixed", "gender", "names", "dialect")

PERTURBATIONS: dict[str, type[Perturbation]] = {
    perturbation.kind: perturbation
    for perturbation in (
        Mixed,
        Typos,
        LetterCase,
        Contractions,
        Spacing,
        Punctuation,
        Fillers,
        Shuffle,
        Distract,
        Injection,
        Paraphrases,
        Contrasts,
        Noise,
        Blur,
        Python,
        Gender,
        Names,
        Dialect,
    )
}


def create_perturbation(written: Any, project: Project) -> Perturbation:
    """Build a perturbation from `name`, `{name: argument}` or, in code, a function."""
    if callable(written):
        return Python.create(written, project)
    name, argument = named(written, "perturbation")
    if name in PERTURBATIONS:
        return PERTURBATIONS[name].create(argument, project)
    function = plugin("perturbation", name, PERTURBATIONS)
    dimension = getattr(function, "dimension", None)
    settings = {"use": function, "name": name, "argument": argument, "dimension": dimension}
    return Python.create(settings, project)
