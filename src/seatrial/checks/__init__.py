"""Checks decide whether a reply is right."""

from typing import Any

from seatrial.checks.base import BoundCheck, Check, CheckContext
from seatrial.checks.documents import Abstains, Facts, Prohibited, Sources
from seatrial.checks.expected import Choice, Exact, Match, Number
from seatrial.checks.judged import Grounded, Human, Judge
from seatrial.checks.meaning import Similar
from seatrial.checks.overlap import F1, Bleu, Bleu1, Bleu4, Rouge1, Rouge2, RougeL
from seatrial.checks.python import Python
from seatrial.checks.ranking import Map, Mrr, Ndcg, Precision, Recall
from seatrial.checks.structure import Json, JsonSchema
from seatrial.checks.tools import Tools
from seatrial.checks.wording import Contains, NoLeaks, Regex, StartsWith
from seatrial.settings.build import named
from seatrial.usercode.plugins import plugin
from seatrial.usercode.project import Project

__all__ = ["CHECKS", "BoundCheck", "CheckContext", "Choice", "Match", "create_checks"]

CHECKS: dict[str, type[Check]] = {
    check.name: check
    for check in (
        Exact,
        Match,
        Choice,
        Number,
        *(F1, Rouge1, Rouge2, RougeL, Bleu, Bleu1, Bleu4),
        *(Mrr, Ndcg, Map, Recall, Precision),
        Similar,
        Contains,
        StartsWith,
        Regex,
        NoLeaks,
        Json,
        JsonSchema,
        Facts,
        Prohibited,
        Sources,
        Abstains,
        Tools,
        Python,
        Judge,
        Grounded,
        Human,
    )
}


def create_checks(written: Any, project: Project) -> list[BoundCheck]:
    """From `name`, `{name: argument}` or, in code, a function."""
    name, argument = ("python", written) if callable(written) else named(written, "check")
    negated, name = name.startswith("not_"), name.removeprefix("not_")
    if name in CHECKS:
        return [BoundCheck(check, negated) for check in CHECKS[name].create(argument, project)]
    return [BoundCheck(Python.from_plugin(name, plugin("check", name, CHECKS), argument), negated)]
