"""The checks, which decide whether a reply is right, and the table of their names."""

from typing import Any

from seatrial.checks.base import EACH_TURN, BoundCheck, Check, CheckContext
from seatrial.checks.documents import Abstains, Cites, Facts, Prohibited, Sources, Supported
from seatrial.checks.expected import Choice, Exact, Match, Number
from seatrial.checks.fields import Fields
from seatrial.checks.graded import (
    F1,
    Bleu,
    Bleu1,
    Bleu4,
    Map,
    Mrr,
    Ndcg,
    Precision,
    Recall,
    Rouge1,
    Rouge2,
    RougeL,
)
from seatrial.checks.judged import Grounded, Human, Judge, Similar
from seatrial.checks.python import Python
from seatrial.checks.running import Code, Sql
from seatrial.checks.structure import Json, JsonSchema
from seatrial.checks.tools import Tools
from seatrial.checks.wording import Contains, NoLeaks, Regex, StartsWith
from seatrial.errors import InputError
from seatrial.settings.build import convert, named
from seatrial.usercode.project import Project, plugin

__all__ = ["CHECKS", "BoundCheck", "CheckContext", "Choice", "Fields", "Match", "create_checks"]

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
        Fields,
        Facts,
        Prohibited,
        Sources,
        Cites,
        Supported,
        Abstains,
        Tools,
        Sql,
        Code,
        Python,
        Judge,
        Grounded,
        Human,
    )
}


def create_checks(written: Any, project: Project) -> list[BoundCheck]:
    """Make the checks that one entry of `checks` stands for.

    The entry is `name`, `{name: argument}` or, in code, a function. A name that starts with `not_`
    is negated, and one that is not built in is looked for among the plugins. `every_reply` and
    `any_reply` take a list of further entries.
    """
    if callable(written):
        name = "python"
        argument = written
    else:
        name, argument = named(written, "check")
    if name in EACH_TURN:
        if not argument:
            raise InputError(f"`{name}` needs a list of checks.")
        entries = convert(argument, list[Any], f"`{name}`")
        return [c._replace(turn=name) for each in entries for c in create_checks(each, project)]
    negated = name.startswith("not_")
    name = name.removeprefix("not_")
    if name in CHECKS:
        return [BoundCheck(check, negated) for check in CHECKS[name].create(argument, project)]
    return [BoundCheck(Python.from_plugin(name, plugin("check", name, CHECKS), argument), negated)]
