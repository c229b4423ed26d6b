"""Jinja templates, sandboxed. A value is put in once, and is never itself a template."""

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

from seatrial.core.errors import InputError, quote, suggest
from seatrial.core.settings import fold_key
from seatrial.core.suite import LETTERS, Case

if TYPE_CHECKING:
    from jinja2.sandbox import SandboxedEnvironment


class Choices(list[str]):
    """A list that shows as one option a line, lettered if the alphabet is long enough."""

    def __str__(self) -> str:
        lines = (f"{letter}. {choice}" for letter, choice in zip(LETTERS, self, strict=False))
        return "\n".join(lines) if self.is_lettered else self.unlettered

    @property
    def unlettered(self) -> str:
        return "\n".join(f"- {choice}" for choice in self)

    @property
    def is_lettered(self) -> bool:
        return len(self) <= len(LETTERS)


class Template:
    def __init__(self, source: str, name: str, fields: dict[str, Any]) -> None:
        import jinja2
        from jinja2.meta import find_undeclared_variables

        try:
            parsed = _environment().parse(source)
            self.variables = find_undeclared_variables(parsed)
            self._template = _environment().from_string(parsed)
        except jinja2.TemplateSyntaxError as error:
            raise InputError(f"{name} is not a valid template: {error.message}") from None
        self._name = name
        self._inputs = {"input", fold_key(str(fields.get("input", "input")))}

    def render(self, case: Case, escape: Callable[[str], str] | None = None) -> str:
        values = {}
        for name in self.variables:
            if (value := self._value(case, name)) is not None:
                values[name] = escape(str(value)) if escape else value
        try:
            return self._template.render(values)
        except Exception as error:
            raise InputError(self._explain(error, case, values), case.where) from None

    def _value(self, case: Case, name: str) -> Any:
        if name == "input" or fold_key(name) in self._inputs:
            return case.text
        return Choices(case.choices) if name == "choices" and case.choices else case.var(name)

    def _explain(self, error: Exception, case: Case, values: dict[str, Any]) -> str:
        which = f"case {case.id or quote(case.text)}"
        for name in sorted(self.variables - values.keys()):
            if f"'{name}' is undefined" in str(error):
                cure = suggest(name, ["input", *case.vars])
                if name == "expected":
                    cure = "The expected answer is never shown to a target."
                return f"{self._name} uses `{name}`, which {which} does not have. {cure}"
        return f"{self._name} cannot be filled in for {which}: {error}."


@cache
def _environment() -> "SandboxedEnvironment":
    from jinja2 import StrictUndefined
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    return ImmutableSandboxedEnvironment(undefined=StrictUndefined)
