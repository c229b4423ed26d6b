"""Carries over what a config has as code. It is parsed, and none of it is run."""

import ast
import re
import textwrap
from pathlib import Path
from typing import Any

from seatrial.importers.imported_javascript import Node, UnsupportedError, is_of_a_text, parse
from seatrial.importers.result import Imported, UntranslatableError
from seatrial.util.files import read_text

_FUNCTION = re.compile(r"\s*(?:\([\w$, ]*\)\s*=>|function\s*\()")
_EXPORT = re.compile(r"(?:module\.exports\s*=|export default)\s*(.*?);?\s*\Z", re.DOTALL)


def javascript(written: str, folder: Path, what: str) -> str:
    """Return JavaScript that the imported checks can apply, be it inline or a file's export."""
    code = written.strip()
    if code.startswith("file://"):
        file = folder / code.removeprefix("file://")
        text = read_text(file) if file.is_file() and file.suffix.endswith("js") else ""
        if not (export := _EXPORT.search(text)):
            raise UntranslatableError(f"{what} is code in a file; write it as a `python` check")
        code = f"{text[: export.start()]}\nreturn ({export[1]})(output, context)"
    elif _FUNCTION.match(code):
        code = f"return ({code.rstrip(';')})(output, context)"
    try:
        parse(code, "output", "context")
    except UnsupportedError as error:
        raise UntranslatableError(
            f"{what} is code that uses {error}; write it as a `python` check"
        ) from None
    return code


def takes_an_object(code: str) -> bool:
    """Whether code reads fields of the output itself, and so expects it to be parsed."""
    return not all(map(is_of_a_text, re.findall(r"(?<![\w.])output\??\.(\w+)", code)))


def path_in(code: str) -> str:
    """Return the path into a service's reply that a `transformResponse` follows."""
    root = "json"
    try:
        _, (*before, (kind, node)) = parse(code.strip(), "json", "text", "context")
        if node[0] == "function" and node[2][0] == "return":
            root, node = node[1][0], node[2][1]
        if node[0] == "object":
            node = dict(node[1])["output"]
        if before or kind != "return":
            raise ValueError
        return ".".join(_steps(node, root)) or "$"
    except (UnsupportedError, ValueError, KeyError, IndexError):
        raise UntranslatableError("its `transformResponse` is more than a path") from None


def _steps(node: Node, root: str) -> list[str]:
    match node:
        case ("name", name) if name in (root, "text"):
            return []
        case ("member", owner, ("value", str() | float() as key), _) if key != "length":
            return [*_steps(owner, root), key if isinstance(key, str) else str(int(key))]
    raise ValueError


def python_assertion(written: str, folder: Path, result: Imported) -> str:
    """Return the name of the function that a Python assertion is, or becomes."""
    if written.startswith("file://"):
        use = python_function(written, "get_assert", folder, result)
        _require_known_context(read_text(_file_of(written, folder)))
        return use
    _require_known_context(written)
    code = textwrap.dedent(written).strip()
    body = textwrap.indent(code if "\n" in code else f"return {code}", "    ")
    try:
        if len(ast.parse(f"def f():\n{body}").body) > 1 or "\r" in body or "\f" in body:
            raise SyntaxError  # it would run as the file is loaded
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise UntranslatableError("`python` is code that does not parse") from None
    return result.function("assertion", f"(output, context):\n{body}")


def python_provider(written: str, config: Any, folder: Path, result: Imported) -> str:
    """Return a target that calls a Python provider."""
    use = python_function(written, "call_api", folder, result)
    body = f"return call_provider({use!r}, {config!r}, messages, vars)"
    return "python:" + result.function("provider", f"(prompt, messages, vars):\n    {body}")


def python_function(reference: str, usual: str, folder: Path, result: Imported) -> str:
    """Return FILE:NAME for a function in a file of the source's, which stays where it is."""
    path, name = _file_of(reference, folder), reference.partition(".py:")[2] or usual
    if not path.is_file() or not re.search(rf"\b{re.escape(name)}\b", read_text(path)):
        raise UntranslatableError(f"{path.name} has no function `{name}`")
    result.note(f"`seatrial run` will run {path.name}, from where it is now.")
    return f"{result.path_to(path)}:{name}"


def _file_of(reference: str, folder: Path) -> Path:
    return folder / re.sub(r"^(?:file://|python:)|(?<=\.py):.*", "", reference)


def _require_known_context(code: str) -> None:
    for key in re.findall(r"""\bcontext(?:\[|\.get\()\s*['"](\w+)""", code):
        if key not in ("vars", "config"):
            raise UntranslatableError(f"`python` reads `{key}` of its context, which it lacks here")
