"""Turns a row of promptfoo's tests.csv into a test."""

import csv
import re
from typing import Any

from seatrial.settings.build import convert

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


def as_test(row: dict[str, str]) -> dict[str, Any]:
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
            asserts[kind] = _assertion(cell.strip())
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


def _assertion(cell: str) -> dict[str, Any]:
    """Parse an `__expected` cell, such as `contains: Paris`. Plain text means `equals`."""
    if cell.startswith("file://") and re.search(r"\.(py|[cm]?js)(:|$)", cell):
        return {"type": "python" if ".py" in cell else "javascript", "value": cell}
    if not (found := _CELL.fullmatch(cell)):
        return {"type": "equals", "value": cell}
    negation, kind, threshold, value = found.groups()
    assertion: dict[str, Any] = {
        "type": (negation or "") + _ALIASES.get(kind, kind),
        "value": value and value.strip(),
    }
    if kind.endswith(("-any", "-all")):
        assertion["value"] = [
            each.strip() for each in next(csv.reader([value or ""], skipinitialspace=True), [])
        ]
    usual = 0.75 if kind == "levenshtein" else None  # in a config it is 5
    return assertion | {"threshold": float(threshold) if threshold else usual}
