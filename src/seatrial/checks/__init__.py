"""The checks, which decide whether a reply is right, and the table of their names."""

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
    """Make the checks that one entry of `checks` stands for.

    The entry is `name`, `{name: argument}` or, in code, a function. A name that starts with `not_`
    is negated, and one that is not built in is looked for among the plugins.
    """
    if callable(written):
        name = "python"
        argument = written
    else:
        name, argument = named(written, "check")
    negated = name.startswith("not_")
    name = name.removeprefix("not_")
    if name in CHECKS:
        return [BoundCheck(check, negated) for check in CHECKS[name].create(argument, project)]
    return [BoundCheck(Python.from_plugin(name, plugin("check", name, CHECKS), argument), negated)]
