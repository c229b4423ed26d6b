"""Checks decide whether a reply is right."""

from typing import Any

from seatrial.checks.base import Answer, Applied, Check
from seatrial.checks.expected import F1, Choice, Exact, Match, Number
from seatrial.checks.python import Python
from seatrial.checks.structure import Json, JsonSchema
from seatrial.checks.wording import Contains, NoLeaks, Regex, StartsWith
from seatrial.core.errors import InputError, suggest
from seatrial.core.functions import Project
from seatrial.core.settings import named

__all__ = ["CHECKS", "Answer", "Applied", "Choice", "Match", "create_checks"]

CHECKS: dict[str, type[Check]] = {
    check.name: check
    for check in (
        Exact,
        Match,
        Choice,
        Number,
        F1,
        Contains,
        StartsWith,
        Regex,
        NoLeaks,
        Json,
        JsonSchema,
        Python,
    )
}


def create_checks(written: Any, project: Project) -> list[Applied]:
    """From `name`, `{name: argument}` or, in code, a function."""
    name, argument = ("python", written) if callable(written) else named(written, "check")
    negated = name.startswith("not_")
    if (kind := CHECKS.get(name.removeprefix("not_"))) is None:
        known = [f"not_{each}" if negated else each for each in CHECKS]
        raise InputError(f"unknown check `{name}`. {suggest(name, known)}")
    return [Applied(check, negated) for check in kind.create(argument, project)]
