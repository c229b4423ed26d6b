"""Carries over what a config has as code. It is parsed, and none of it is run."""

import ast
import re
import textwrap
from functools import lru_cache
from pathlib import Path
from typing import Any

from seatrial.importers.imported_checks import JavaScriptError, ask_engine
from seatrial.importers.result import Imported, UntranslatableError
from seatrial.util.extras import require_extra
from seatrial.util.reading import read_text

_FUNCTION = re.compile(r"(?:async\s*)?(?:\([\w$, ]*\)\s*=>|function\s*\()")
_EXPORT = re.compile(r"(?m)\bmodule\.exports\s*=|^\s*export default\b")
_TEXT_MEMBERS = (
    r"length|at|char(?:Code)?At|codePointAt|concat|(?:starts|ends)With|includes|indexOf|lastIndexOf"
    r"|match(?:All)?|normalize|pad(?:Start|End)|repeat|replace(?:All)?|search|slice|split"
    r"|substr(?:ing)?|to(?:Locale)?(?:Lower|Upper)Case|toString|trim(?:Start|End|Left|Right)?"
)
_USE_AS_AN_OBJECT = re.compile(
    rf"""(?<![\w.])output(?:\??\.(?!(?:{_TEXT_MEMBERS})\b)\w|(?:\?\.)?\[['"])"""
    r"""|(?:Object\.\w+\(|Array\.isArray\(|['"] in |\}\s*=\s*)output(?![\w.?\[])"""
)
_FIELD = r"""\??\.([A-Za-z_$][\w$]*)|(?:\?\.)?\[\s*(?:(\d+)|'([^'\\]*)'|"([^"\\]*)")\s*\]"""
# Such as `json.a[0]`, `(reply) => reply.a` or `return { output: json.a }`.
_PATH = re.compile(
    rf"""(?:\(?\s*(?P<parameter>[\w$]+)[\w$, ]*\)?\s*=>|return\b)?[\s(]*
    (?P<object>\{{(?:[^{{}}]*,)?\s*['"]?output['"]?\s*:\s*)?
    (?P<root>[\w$]+)(?P<fields>(?:{_FIELD})*)
    (?(object)\s*(?:,[^{{}}]*(?:\{{[^{{}}]*\}}[^{{}}]*)*)?\}})[\s);]*""",
    re.VERBOSE,
)


def javascript(written: str, folder: Path, what: str, result: Imported) -> str:
    """Return JavaScript that the imported checks can run, be it inline or a file's export."""
    code = written.strip()
    if code.startswith("file://"):
        file = folder / code.removeprefix("file://")
        text = read_text(file) if file.is_file() and file.suffix.endswith("js") else ""
        if not _EXPORT.search(text):
            raise UntranslatableError(f"{what} is code in a file; write it as a `python` check")
        module = _EXPORT.sub("module.exports =", text)
        code = f"const module = {{}};\n{{\n{module}\n}}\nreturn module.exports(output, context)"
    elif _FUNCTION.match(code):
        code = f"return ({code.rstrip(';')})(output, context)"
    if obstacle := _obstacle(code):
        raise UntranslatableError(f"{what} is code that {obstacle}; write it as a `python` check")
    result.has_javascript = True
    return code


@lru_cache(maxsize=1024)
def _obstacle(code: str) -> str | None:
    """Return why the engine could not run this code, as far as parsing it can tell."""
    require_extra("javascript", "importing JavaScript")
    try:
        return ask_engine("read", code).get("obstacle")
    except JavaScriptError:
        return "is too large to read"


def takes_an_object(code: str) -> bool:
    """Whether code reads fields of the output itself, and so expects it to be parsed."""
    return bool(_USE_AS_AN_OBJECT.search(code))


def path_in(code: str) -> str:
    """Return the path into a service's reply that a `transformResponse` follows."""
    if found := _PATH.fullmatch(code.strip()):
        steps = ["".join(field) for field in re.findall(_FIELD, found["fields"])]
        if found["root"] in (found["parameter"] or "json", "text") and "length" not in steps:
            return ".".join(steps) or "$"
    raise UntranslatableError("its `transformResponse` is more than a path")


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
