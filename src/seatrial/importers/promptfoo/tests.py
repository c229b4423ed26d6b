"""Gathers promptfoo's tests: from files, tests.csv, scenarios and defaults, lists expanded."""

import math
import re
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from seatrial.errors import InputError, located
from seatrial.importers.foreign_file import document_at
from seatrial.importers.promptfoo.files import (
    as_javascript,
    as_list,
    comma_separated,
    content_of,
    files_at,
    is_reference,
    names_in,
    render,
)
from seatrial.importers.result import Imported, UntranslatableError
from seatrial.settings.build import Amount, convert, typed
from seatrial.suite.formats.rows import TABLES, rows_of
from seatrial.suite.layout import ANY_HEADER
from seatrial.util.files import shown
from seatrial.util.reading import read_text

MOST_TESTS = 200_000
_KEYS = {
    *("description", "vars", "assert", "threshold", "metadata", "options", "providerOutput"),
    *("provider", "providers", "prompts", "unknown", "lost"),
}
_OPTIONS = {
    *("prefix", "suffix", "provider", "transform", "postprocess", "transformVars", "rubricPrompt"),
    *("disableDefaultAsserts", "disableVarExpansion", "runSerially"),
}
_RUN_FOR_A_VALUE = (".py", ".js", ".cjs", ".mjs", ".ts")
_MERGED = ("vars", "options", "metadata")

# For the cells and the columns of tests.csv.
_KNOWN = (
    r"equals|i?contains(?:-any|-all)?|starts-with|regex|(?:is|contains)-(?:json|html|xml|sql)"
    r"|levenshtein|rouge-[nls]|bleu|gleu|meteor|word-count|latency|cost|perplexity(?:-score)?"
    r"|is-refusal|javascript|python|ruby|finish-reason|webhook|tool-call-f1|is-valid-[\w-]+"
    r"|trace-[\w-]+|trajectory:[\w-]+|llm-rubric|g-eval|factuality|model-graded-\w+|similar"
    r"|answer-relevance|context-\w+|classifier|moderation|conversation-relevance|select-best"
    r"|max-score|fn|eval|grade"
)
_CELL = re.compile(rf"(not-)?({_KNOWN})(?:\((\d*\.?\d+)\))?(?::(.*))?", re.DOTALL)
_THRESHOLD = re.compile(r"(?i)__config:(__expected\d*):threshold")
_SPECIAL = {"__provideroutput": "__providerOutput"}
_ALIASES = {"fn": "javascript", "eval": "javascript", "grade": "llm-rubric"}

Written = dict[str, Any]


class Test(NamedTuple):
    """One promptfoo test, with its defaults merged in and one value for each variable."""

    place: str
    description: str | None
    vars: dict[str, Any]
    asserts: list[Written]
    threshold: float | None
    options: dict[str, Any]
    metadata: dict[str, Any]
    prompts: list[str] | None
    output: Any
    losses: list[str]

    def text_of(self, variable: str) -> str:
        return as_javascript(self.vars.get(variable))


def tests_of(config: Written, path: Path, result: Imported) -> Iterator[Test]:
    """Yield every test that promptfoo would run for a config."""
    default: Any = config.get("defaultTest") or {}
    if is_reference(default):
        default = content_of(files_at(default, path.parent)[0])
    _require_asserts(default.get("assert"), f"{shown(path)}, defaultTest")
    written = list(_gathered(config.get("tests"), path, result))
    for place, scenario in _gathered(config.get("scenarios"), path, result):
        settings = [each for _, each in _gathered(scenario.get("config"), path, result)] or [{}]
        tests = [each for _, each in _gathered(scenario.get("tests"), path, result)] or [{}]
        _require_few_enough(len(written) + len(settings) * len(tests))
        scenario_place = place.replace(", test", ", scenario")
        for number, (each, test) in enumerate(product(settings, tests), 1):
            written.append((f"{scenario_place}, test {number}", _merged(each, test)))
    if not written and not config.get("tests"):
        written = [(shown(path), {})]
    count = 0
    for place, test in written:
        _require_asserts(test.get("assert"), place)
        skips = (test.get("options") or {}).get("disableDefaultAsserts")
        inherited = default | {"assert": []} if skips else default
        try:
            test = _merged(inherited, _with_own_vars(test, path.parent))
            columns = _columns(test, path.parent)
            count += math.prod(map(len, columns.values()))
            _require_few_enough(count)
            for values in product(*columns.values()):
                yield _test(place, test, dict(zip(columns, values, strict=True)), config)
        except UntranslatableError as error:
            result.lose(place, f"{error}, so the test is left out")


def _require_asserts(asserts: Any, place: str) -> None:
    """Refuse an `assert` that is not a list of assertions, at any depth."""
    malformed = f"{place}: `assert` must be a list of mappings, each with a `type`."
    if asserts and not isinstance(asserts, list):
        raise InputError(malformed)
    for each in asserts or ():
        if not isinstance(each, dict) or not isinstance(each.get("type", each.get("$ref")), str):
            raise InputError(malformed)
        for key in ("weight", "threshold"):
            if each.get(key) is not None:
                convert(each[key], Amount, f"{place}: `{key}`")
        _require_asserts(each.get("assert"), place)


def _require_few_enough(count: int) -> None:
    if count > MOST_TESTS:
        raise InputError(f"the config expands to over the limit of {MOST_TESTS:,} tests.")


def _gathered(given: Any, path: Path, result: Imported) -> Iterator[tuple[str, Written]]:
    """Yield each entry with its place, be it inline or in a file that the list names."""
    for number, entry in enumerate(as_list(given), 1):
        if isinstance(entry, dict) and "path" not in entry:
            yield f"{shown(path)}, test {number}", entry
            continue
        try:
            files = files_at(entry["path"] if isinstance(entry, dict) else entry, path.parent)
        except UntranslatableError as error:
            result.lose(shown(path), f"{error}, so its tests are left out")
            continue
        for file in files:
            if (document := document_at(file)) is not None:
                listed = document if isinstance(document, list) else [document]
                yield from ((f"{shown(file)}, test {n}", each) for n, each in enumerate(listed, 1))
                continue
            for row, where in rows_of(file, ANY_HEADER):
                is_table = file.suffix.lower() in TABLES
                with located(where):
                    test = _from_sheet(row) if is_table else typed(row)
                yield str(where), test


def _with_own_vars(test: Written, folder: Path) -> Written:
    """Return a test with its `vars` read in, if they name files."""
    given = test.get("vars")
    if not isinstance(given, str | list):
        return test
    files = [file for each in as_list(given) for file in files_at(each, folder)]
    values = {key: value for file in files for key, value in content_of(file).items()}
    return test | {"vars": values}


def _merged(under: Written, over: Written) -> Written:
    """Lay one test over another. Their assertions are joined, and their mappings merged."""
    merged = under | over | {"assert": [*(under.get("assert") or ()), *(over.get("assert") or ())]}
    return merged | {key: (under.get(key) or {}) | (over.get(key) or {}) for key in _MERGED}


def _columns(test: Written, folder: Path) -> dict[str, list[Any]]:
    """Return each variable's values. A list of texts, or a glob, makes a test for each."""
    columns: dict[str, list[Any]] = {}
    for name, value in test["vars"].items():
        is_texts = isinstance(value, list) and bool(value) and isinstance(value[0], str)
        expands = is_texts and not test["options"].get("disableVarExpansion")
        columns[name] = []
        for each in value if expands else [value]:
            try:
                found = files_at(each, folder, _RUN_FOR_A_VALUE) if is_reference(each) else None
            except UntranslatableError as error:
                if not str(each).lower().endswith(_RUN_FOR_A_VALUE):
                    raise
                loss = f"{error}, so `{name}` is its text, and not what it would return"
                test["lost"] = [*test.get("lost", ()), loss]
                found = files_at(each, folder, ())
            columns[name] += [each] if found is None else map(_loaded, found)
    return columns


def _loaded(path: Path) -> str:
    is_yaml = path.suffix.lower() in (".yaml", ".yml")
    return as_javascript(document_at(path)) if is_yaml else read_text(path).strip()


def _test(place: str, test: Written, values: dict[str, Any], config: Written) -> Test:
    """Build the Test for one combination of a written test's values."""
    for name, value in values.items():  # promptfoo reads a variable as a template too
        if isinstance(value, str):
            is_whole = names_in(value) <= {*values, "env"}  # if not, it stays as it is written
            values[name] = (render(value, values) if is_whole else value).removesuffix("\n")
    limits = [key for key in ("provider", "providers") if test.get(key)]
    losses = [f"`{key}` is not kept, so every target gets this case" for key in limits]
    unknown = [*(test.keys() - _KEYS), *(test["options"].keys() - _OPTIONS)]
    losses += [f"`{key}` is not kept" for key in sorted(unknown)]
    losses += test.get("lost", ())
    losses += [f"the column `{name}` has no counterpart" for name in test.get("unknown", ())]
    if test["options"].get("transformVars"):
        raise UntranslatableError("`transformVars` is code")
    return Test(
        place=place,
        description=test.get("description"),
        vars=values,
        asserts=[_resolved(each, config) for each in test["assert"]],
        threshold=test.get("threshold"),
        options=test["options"],
        metadata=test["metadata"],
        prompts=test.get("prompts"),
        output=test.get("providerOutput"),
        losses=losses,
    )


def _resolved(assertion: Written, config: Written) -> Written:
    """Return an assertion with each `$ref` into the config replaced by what it points to."""
    if not (reference := assertion.get("$ref")):
        inner = [_resolved(each, config) for each in assertion.get("assert") or ()]
        return assertion | {"assert": inner} if inner else assertion
    found: Any = config
    if reference.startswith("#/"):
        for key in reference.split("/")[1:]:
            found = found[key]
    return found if found is not config else {"type": f"$ref {reference}"}


def _from_sheet(row: dict[str, str]) -> dict[str, Any]:
    """Return a row as a config would write it. Unknown `__` columns go under `unknown`."""
    test: dict[str, Any] = {"vars": {}, "options": {}, "metadata": {}, "unknown": []}
    asserts = {}
    for column, cell in row.items():
        kind, _, rest = column.partition(":")
        kind = _SPECIAL.get(kind.lower(), kind.lower())
        if not column.startswith("__"):
            test["vars"][column] = cell
        elif not cell.strip() or kind == "__metric":  # which only names a score
            continue
        elif kind.startswith("__expected"):
            asserts[kind] = _from_cell(cell.strip())
        elif kind in ("__prefix", "__suffix"):
            test["options"][kind[2:]] = cell
        elif kind == "__metadata":
            items = [each.strip().replace("\\,", ",") for each in re.split(r"(?<!\\),", cell)]
            test["metadata"][rest.removesuffix("[]")] = items if rest.endswith("[]") else cell
        elif kind in ("__description", "__providerOutput"):
            test[kind[2:]] = cell
        elif kind == "__threshold":
            test["threshold"] = convert(cell, float, f"`{column}`")
        elif not _THRESHOLD.fullmatch(column):
            test["unknown"].append(column)
    for column, cell in row.items():
        if (found := _THRESHOLD.fullmatch(column)) and cell.strip():
            asserts.get(found[1].lower(), {})["threshold"] = convert(cell, float, f"`{column}`")
    return test | {"assert": list(asserts.values())}


def _from_cell(cell: str) -> dict[str, Any]:
    """Parse an `__expected` cell, such as `contains: Paris`. Plain text means `equals`."""
    if cell.startswith("file://") and re.search(r"\.(py|[cm]?js)(:|$)", cell):
        return {"type": "python" if ".py" in cell else "javascript", "value": cell}
    if not (found := _CELL.fullmatch(cell)):
        return {"type": "equals", "value": cell}
    negation, kind, threshold, value = found.groups()
    if kind.endswith(("-any", "-all")):
        value = comma_separated(value or "")
    elif value:
        value = value.strip()
    usual = 0.75 if kind == "levenshtein" else None  # in a config it is 5
    assertion = {"type": (negation or "") + _ALIASES.get(kind, kind), "value": value}
    return assertion | {"threshold": float(threshold) if threshold else usual}
