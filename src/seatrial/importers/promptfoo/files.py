"""Follows promptfoo's file:// references, and fills in its Nunjucks templates."""

import csv
import glob
import json
import math
import re
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import jinja2
from jinja2.meta import find_undeclared_variables

from seatrial.errors import InputError
from seatrial.importers.foreign_file import document_at
from seatrial.importers.result import UntranslatableError
from seatrial.usercode.sandbox import Sandbox, rendered
from seatrial.util.reading import read_text
from seatrial.util.wording import shorten

VARIABLE = re.compile(r"\{\{ *([A-Za-z_]\w*) *\}\}")

_CODE = (".py", ".js", ".cjs", ".mjs", ".ts", ".rb", ".go", ".sh")
_TEXTLESS = (".pdf", ".png", ".jpg", ".jpeg", ".gif", ".webp", ".mp3", ".mp4", ".wav")


def as_list(given: Any) -> list[Any]:
    """Return a setting that may be a list, one item or empty as a list."""
    if isinstance(given, list):
        return given
    return [given] if given else []


def comma_separated(text: str) -> list[str]:
    """Split a list that is written as text, in which double quotes protect a comma."""
    rows = csv.reader([text.replace("\n", " ").replace('\\"', '""')], skipinitialspace=True)
    return [item for each in next(rows, []) if (item := each.strip())]


def names_in(template: str) -> set[str]:
    """Return the variables that a template uses, or none if it is no template."""
    with suppress(jinja2.TemplateError, InputError, RecursionError):
        return _compiled(template)[1] if "{" in template else set()
    return set()


def is_reference(value: Any) -> bool:
    return isinstance(value, str) and value.startswith("file://")


def files_at(reference: str, folder: Path, code: tuple[str, ...] = _CODE) -> list[Path]:
    """Return the text files that a reference names, which may be a glob. `code` would be run."""
    name = reference.removeprefix("file://")
    if name.lower().endswith(code) or name.rpartition(":")[0].lower().endswith(code):
        raise UntranslatableError(f"{name} is code")
    if "://" in name or name.lower().endswith(_TEXTLESS):
        raise UntranslatableError(f"{name} is not a text file on this machine")
    if (folder / name).is_file():
        return [folder / name]
    found = [folder / each for each in sorted(glob.glob(name, root_dir=folder, recursive=True))]  # noqa: PTH207
    if not (found := list(filter(Path.is_file, found))):
        raise InputError(f"there is no file {name}. Paths are relative to the config.")
    return found


def content_of(path: Path) -> Any:
    """Return a YAML or JSON file's value, or any other file's text."""
    document = document_at(path)
    return read_text(path).strip() if document is None else document


def as_javascript(value: Any) -> str:
    """Return a variable as the text that promptfoo puts into a prompt."""
    if value is None or isinstance(value, jinja2.Undefined):
        return ""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if isinstance(value, str) else _dump(value)


def _dump(value: Any, indent: int | None = None) -> str:
    separators = None if indent else (",", ":")
    return json.dumps(value, ensure_ascii=False, indent=indent, separators=separators)


def render(template: str, values: dict[str, Any]) -> str:
    """Fill in a Nunjucks template, in the sandbox."""
    if "{" not in template:
        return template
    try:
        compiled, names = _compiled(template)
        if "env" in names - values.keys():
            raise UntranslatableError("it reads the environment")
        return rendered(compiled, {"null": None} | _truthy(values))
    except Exception as error:
        reason = shorten(str(error), 80)
        raise UntranslatableError(f"a template cannot be filled in ({reason})") from None


@lru_cache(maxsize=256)
def _compiled(template: str) -> tuple[jinja2.Template, set[str]]:
    """Return a compiled template, and the names of the variables that it uses."""
    parsed = _sandbox().parse(template)
    names = find_undeclared_variables(parsed)
    return _sandbox().compiled(parsed), names


class _Nunjucks(Sandbox):
    """A sandbox in which texts and lists have JavaScript's `length`."""

    def getattr(self, obj: Any, attribute: str) -> Any:
        is_length = attribute == "length" and isinstance(obj, str | list)
        return len(obj) if is_length else super().getattr(obj, attribute)


class _Array(list[Any]):
    """A list that is true even when it is empty."""

    def __bool__(self) -> bool:
        return True


class _Object(dict[str, Any]):
    """A mapping that is true even when it is empty."""

    def __bool__(self) -> bool:
        return True


def _truthy(value: Any) -> Any:
    """Return a value whose empty lists and mappings are true, as in JavaScript."""
    if isinstance(value, dict):
        return _Object({key: _truthy(each) for key, each in value.items()})
    return _Array(map(_truthy, value)) if isinstance(value, list) else value


def _round(value: float, digits: int = 0) -> float:
    """Round halves upwards, as JavaScript does."""
    return math.floor(value * 10.0**digits + 0.5) / 10.0**digits


@cache
def _sandbox() -> Sandbox:
    options = {"undefined": jinja2.ChainableUndefined, "keep_trailing_newline": True}
    filters = {"load": lambda text: _truthy(json.loads(text)), "dump": _dump, "round": _round}
    return _Nunjucks(filters, finalize=as_javascript, **options)
