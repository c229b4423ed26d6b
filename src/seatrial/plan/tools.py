"""Works out which tools each case offers."""

from collections.abc import Callable
from typing import Any, NamedTuple

from seatrial.errors import InputError, located
from seatrial.model.suite import Case, Scenario
from seatrial.model.tools import Tool
from seatrial.settings.build import build, typed
from seatrial.settings.locations import locate
from seatrial.usercode.project import Project
from seatrial.util.digest import further


class Offered(NamedTuple):
    """A tool, with the user's function behind it if there is one."""

    tool: Tool
    function: Callable[..., Any] | None


def tools_for(case: Case, scenario: Scenario, project: Project) -> dict[str, Offered]:
    """Return a case's tools. It can add to the scenario's, and change any of their settings."""
    offered, own = {}, case.tools or {}
    for name in scenario.tools | own:
        with located(locate(scenario.tools, name, case.where) if name not in own else case.where):
            parts = [each.get(name) or {} for each in (scenario.tools, own)]
            if not all(isinstance(part, dict) for part in parts):
                raise InputError(f"tool `{name}` must be a mapping, with `description` and so on.")
            tool = build(Tool, parts[0] | parts[1], f"tool `{name}`")
            tool.result = typed(tool.result)
            offered[name] = Offered(tool, tool.python and project.find(tool.python))
    return offered


def conduct(offered: dict[str, Offered]) -> object:
    """Return what the tools do, which is frozen with the suite."""
    return {name: _conduct(tool) for name, (tool, _) in offered.items()}


def _conduct(tool: Tool) -> object:
    on_trial = ("description", "parameters")
    rest = further(tool, (*on_trial, "result", "allow", "confirm", "fail", "python"))
    return [tool.result, tool.allow, tool.confirm, tool.fail, bool(tool.python), *rest]
