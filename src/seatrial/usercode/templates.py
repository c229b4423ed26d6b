"""Jinja templates, sandboxed. A value is put in once, and is never itself a template."""

import json
import re
from collections.abc import Callable
from copy import copy
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from seatrial.errors import InputError, Where, located
from seatrial.model.suite import LETTERS, Case
from seatrial.settings.build import as_text, check_keys, fold_key, typed
from seatrial.settings.locations import Bare, locate, map_text
from seatrial.util.files import shown
from seatrial.util.reading import read_text
from seatrial.util.wording import quote, suggest

if TYPE_CHECKING:
    from seatrial.usercode.sandbox import Sandbox


class Choices(list[str]):
    """A list that shows as one option a line, lettered if the alphabet is long enough."""

    def __str__(self) -> str:
        if not self.is_lettered:
            return self.unlettered
        lines = (f"{letter}. {choice}" for letter, choice in zip(LETTERS, self, strict=False))
        return "\n".join(lines)

    @property
    def unlettered(self) -> str:
        return "\n".join(f"- {choice}" for choice in self)

    @property
    def is_lettered(self) -> bool:
        return len(self) <= len(LETTERS)


class Template:
    """A user's template, filled in from a case. Messages call it `name`."""

    def __init__(self, source: str, name: str, file: str | None = None) -> None:
        import jinja2
        from jinja2.meta import find_undeclared_variables

        from seatrial.usercode.sandbox import rendered

        try:
            parsed = _environment().parse(source)
            self.variables = find_undeclared_variables(parsed)
            self._template = _environment().compiled(parsed)
        except jinja2.TemplateSyntaxError as error:
            where = Where(file, error.lineno) if file else None
            raise InputError(f"{name} is not a valid template: {error.message}", where) from None
        except (RecursionError, SyntaxError, ValueError):
            raise InputError(f"{name} is nested too deeply, or has a huge number.") from None
        self._name = name
        self._rendered = rendered

    def render(self, case: Case, escape: Callable[[str], str] | None = None) -> str:
        """Fill in the template from a case, passing each value through `escape` if given."""
        values = {}
        for name in self.variables:
            if (value := self._value(case, name)) is not None:
                values[name] = escape(str(value)) if escape else as_written(value, case)
        try:
            return self._rendered(self._template, values)
        except Exception as error:
            raise InputError(self._explain(error, case, values), case.where) from None

    def _value(self, case: Case, name: str) -> Any:
        """Return what a name stands for in this case, or None if it has no such value."""
        if fold_key(name) == "input":
            return None if case.stand_in else case.text
        if name == "choices" and case.choices:
            return Choices(case.choices)
        value = case.var(name)
        if value is None and fold_key(name) == case.input_column:
            return case.text  # the input's own column is no longer a variable
        return value

    def _explain(self, error: Exception, case: Case, values: dict[str, Any]) -> str:
        """Word a failure to render, with a cure if a variable is missing."""
        which = f"case {case.id or quote(case.text)}"
        for name in sorted(self.variables - values.keys()):
            if f"'{name}' is undefined" in str(error):
                cure = suggest(name, [*case.vars] if case.stand_in else ["input", *case.vars])
                if name == "expected":
                    cure = "The expected answer is never shown to a target."
                return f"{self._name} uses `{name}`, which {which} does not have. {cure}"
        return f"{self._name} cannot be filled in for {which}: {error}."


def as_written(value: Any, case: Case) -> Any:
    """Return a variable's object or list with the numbers and flags that its YAML file had."""
    if not case.unquoted or type(value) not in (dict, list):
        return value
    return map_text(
        value, lambda text: typed(Bare(text)) if text in (case.unquoted or ()) else text
    )


def with_variables(case: Case, text: str, escape: Callable[[str], str] = str) -> str:
    """Fill in a case's own text. It is no template, but {{ name }} can only mean a variable."""

    def value(match: re.Match[str]) -> str:
        found = case.text if match[1] == "input" else case.var(match[1])
        return match[0] if found is None else escape(str(found))

    return re.sub(r"\{\{ *(\w+) *\}\}", value, text)


def read_template(path: Path, key: str) -> str:
    """Read a template from a file, without the last line's end, and check its syntax."""
    text = read_text(path).removesuffix("\n")
    with located(Where(shown(path))):
        if not text.strip():
            raise InputError(f"this `{key}` is empty.")
        Template(text, f"`{key}`", shown(path))
    return text


def with_templates_read(written: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Return a scenario's or a target's settings, with each template that is a file read."""
    read = copy(written)  # keeps its line numbers
    for key in ("prompt", "system", "instructions"):
        if isinstance(text := written.get(key), str) and re.fullmatch(r"file://\S+", text.strip()):
            path = text.strip().removeprefix("file://")
            problem = f"this would send the text {quote(text)}. To read the file, write"
            raise InputError(f"{problem} `{key}: {{file: {path}}}`.", locate(written, key))
        if isinstance(named := written.get(key), dict) and "file" in named:
            with located(locate(written, key)):
                check_keys(named, ["file"], f"`{key}`")
                read[key] = read_template(folder / as_text(named["file"], "`file`"), key)
    return read


@cache
def _environment() -> "Sandbox":
    from jinja2 import StrictUndefined

    from seatrial.usercode.sandbox import Sandbox

    return Sandbox({"tojson": to_json}, undefined=StrictUndefined, finalize=_shown)


def to_json(value: Any, indent: int | None = None) -> str:
    """Write a value as JSON for a reader: in its own script, and with its keys in their order."""
    return json.dumps(value, ensure_ascii=False, indent=indent, default=str)


def _shown(value: Any) -> Any:
    return to_json(value) if type(value) in (dict, list) else value
