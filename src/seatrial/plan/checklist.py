"""Works out which checks apply to each case."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from msgspec.structs import replace

from seatrial.checks import BoundCheck, Choice, Fields, Match, create_checks
from seatrial.checks.base import Check
from seatrial.checks.python import Python
from seatrial.checks.structure import Json
from seatrial.errors import InputError, Where, located
from seatrial.model.suite import Case, Scenario, Suite
from seatrial.plan.scorer import Scorer
from seatrial.settings.build import typed
from seatrial.settings.locations import locate
from seatrial.targets import written_identity
from seatrial.usercode.project import Project
from seatrial.usercode.templates import Template, with_variables
from seatrial.util.digest import digest
from seatrial.util.wording import suggest


class Checklist(NamedTuple):
    """The checks of one case, and a hash of all that decides how they score it."""

    checks: tuple[BoundCheck, ...]
    fingerprint: str
    wants_json: bool
    code: str | None  # the same hash, with each Python check taken by all the code that it runs


class Checklists:
    """Makes the checklist for each case of a scenario.

    The scenario's checks come first, then the case's own, then one for an unread `expected`.
    """

    def __init__(
        self, scenario: Scenario, suite: Suite, project: Project, scorer: Scorer | None
    ) -> None:
        self._project, self._scenario = project, scenario
        self._scoring = [scenario.extract, sorted(suite.public), *scenario.abstentions]
        self._scoring += [scorer.fingerprint] if scorer else []
        self._judges = suite.judges
        self._created: dict[str, list[BoundCheck]] = {}
        self._lists: dict[object, Checklist] = {}
        self._shared = self._create(scenario.checks, scenario.at("checks"))
        self._templates: dict[str, Template] = {}
        self._is_templated = "{{" in str(scenario.checks)

    def with_grades(self, case: Case) -> Case:
        """Return a case whose `expected` maps documents to grades with those as `id=grade`.

        A mapping of whole numbers is that if a check other than `fields` reads it.
        """
        expected = case.expected
        if not isinstance(expected, dict) or not all(map(_is_a_grade, expected.values())):
            return case
        checks = [*self._shared, *self._create(case.checks or [], case.where)]
        readers = [each.check for each in checks if each.check.reads_expected]
        if expected and (not readers or any(isinstance(each, Fields) for each in readers)):
            return case
        return replace(case, expected=[f"{name}={grade}" for name, grade in expected.items()])

    def of(self, case: Case) -> Checklist:
        is_plain = not (case.checks or case.turns) and not self._is_templated
        key = (bool(case.answers), bool(case.choices), isinstance(case.expected, dict))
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
        checks += [self._filled_in(each, case, with_variables) for each in own]
        for number, turn in enumerate(case.turns or ()):
            own = [each._replace(turn=number) for each in self._create(turn.checks, case.where)]
            checks += [self._filled_in(each, case, with_variables) for each in own]
        if case.answers and not any(each.check.reads_expected for each in checks):
            checks.append(BoundCheck(_default_for(case)))
        # Where the JSON is malformed, the checks after this one are spared.
        checks.sort(key=lambda each: not isinstance(each.check, Fields))
        identities = sorted(map(self._identity, checks))
        wants_json = isinstance(case.expected, dict) or any(
            isinstance(each.check, Fields | Json) for each in checks
        )
        code = None
        if any(isinstance(each.check, Python) for each in checks):
            by_code = sorted(self._identity(each, by_code=True) for each in checks)
            code = digest([by_code, self._scoring], 8)
        return Checklist(tuple(checks), digest([identities, self._scoring], 8), wants_json, code)

    def _identity(self, bound: BoundCheck, *, by_code: bool = False) -> str:
        check = bound.check
        own = check.identity_by_code if by_code and isinstance(check, Python) else check.identity
        judges = [
            written_identity(self._judges[name], self._project) for name in check.judges or ()
        ]
        return digest([bound.name, own, bound.turn, judges])

    def _with_judges(self, bound: BoundCheck) -> BoundCheck:
        """Return the check with its judges named, where it leaves that to the suite."""
        if (names := bound.check.judges) is None:
            return bound
        if not names and len(self._judges) != 1:
            cure = f"Name one with `by`: {', '.join(self._judges)}." if self._judges else ""
            raise InputError(f"`{bound.name}` needs a judge. {cure or 'Add one under `judges`.'}")
        for name in names:
            if name not in self._judges:
                raise InputError(f"the suite has no judge `{name}`. {suggest(name, self._judges)}")
        return bound._replace(check=replace(bound.check, by=names or list(self._judges)))

    def _create(self, written: list[Any], where: Where | None) -> list[BoundCheck]:
        checks = []
        for index, each in enumerate(written):
            key = repr([each, typed(each)])  # 17 and "17" look alike until they are typed
            if key not in self._created:
                with located(locate(written, index, where)):
                    self._created[key] = [
                        self._with_judges(c) for c in create_checks(each, self._project)
                    ]
            checks += self._created[key]
        return checks

    def _filled_in(self, bound: BoundCheck, case: Case, render: Callable[..., str]) -> BoundCheck:
        return bound._replace(check=bound.check.filled_in(partial(render, case)))

    def _render(self, case: Case, text: str, escape: Callable[[str], str]) -> str:
        if "{{" not in text:
            return text
        if text not in self._templates:
            with located(self._scenario.at("checks")):
                self._templates[text] = Template(text, "a check")
        return self._templates[text].render(case, escape)


def _default_for(case: Case) -> Check:
    if case.choices:
        return Choice()
    return Fields() if isinstance(case.expected, dict) else Match()


def _is_a_grade(value: object) -> bool:
    return str(value).removeprefix("-").isdigit()
