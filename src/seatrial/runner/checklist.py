"""Works out which checks apply to each case."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from seatrial.checks import Applied, Choice, Match, create_checks
from seatrial.core.digest import digest
from seatrial.core.errors import InputError, located
from seatrial.core.functions import Project
from seatrial.core.source import Where, locate
from seatrial.core.suite import Case, Scenario
from seatrial.runner.templates import Template


class Checklist(NamedTuple):
    checks: tuple[Applied, ...]
    fingerprint: str


class Checklists:
    """A scenario's checks come first, then the case's own, then one for an unread `expected`."""

    def __init__(self, scenario: Scenario, project: Project, public: list[str]) -> None:
        self._project, self._scenario = project, scenario
        self._scoring = [scenario.extract, sorted(public)]
        self._created: dict[str, list[Applied]] = {}
        self._lists: dict[object, Checklist] = {}
        self._shared = self._create(scenario.checks, scenario.at("checks"))
        self._templates: dict[str, Template] = {}
        self._is_templated = "{{" in str(scenario.checks)

    def of(self, case: Case) -> Checklist:
        is_plain = not case.checks and not self._is_templated
        key = (bool(case.answers), bool(case.choices))
        if not is_plain or (checklist := self._lists.get(key)) is None:
            checklist = self._build(case)
            if is_plain:
                self._lists[key] = checklist
        for each in checklist.checks:
            each.check.validate(case)
        if case.must_pass and not checklist.checks:
            raise InputError("a `must_pass` case needs `expected` or a check, or it cannot fail.")
        return checklist

    def _build(self, case: Case) -> Checklist:
        checks = [self._filled_in(each, case, self._render) for each in self._shared]
        own = self._create(case.checks or [], case.where)
        checks += [self._filled_in(each, case, _only_variables) for each in own]
        if case.answers and not any(each.check.reads_expected for each in checks):
            checks.append(Applied(Choice() if case.choices else Match()))
        identities = sorted(digest([each.name, each.check.identity]) for each in checks)
        return Checklist(tuple(checks), digest([identities, self._scoring], 8))

    def _create(self, written: list[Any], where: Where | None) -> list[Applied]:
        checks = []
        for index, each in enumerate(written):
            if (key := repr(each)) not in self._created:
                with located(locate(written, index, where)):
                    self._created[key] = create_checks(each, self._project)
            checks += self._created[key]
        return checks

    def _filled_in(self, applied: Applied, case: Case, render: Callable[..., str]) -> Applied:
        return applied._replace(check=applied.check.filled_in(partial(render, case)))

    def _render(self, case: Case, text: str, escape: Callable[[str], str]) -> str:
        if "{{" not in text:
            return text
        if text not in self._templates:
            with located(self._scenario.at("checks")):
                self._templates[text] = Template(text, "a check", self._scenario.fields)
        return self._templates[text].render(case, escape)


def _only_variables(case: Case, text: str, escape: Callable[[str], str]) -> str:
    """A case's own check is not a template, but {{ name }} can only mean the case's variable."""

    def value(match: re.Match[str]) -> str:
        found = case.text if match[1] == "input" else case.var(match[1])
        return match[0] if found is None else escape(str(found))

    return re.sub(r"\{\{ *(\w+) *\}\}", value, text)
