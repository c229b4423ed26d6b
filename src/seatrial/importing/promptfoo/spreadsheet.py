"""A row of promptfoo's tests.csv, as a test."""

import csv
import re
from typing import Any

_KNOWN = (
    r"equals|i?contains(?:-any|-all)?|starts-with|regex|(?:is|contains)-(?:json|html|xml|sql)"
    r"|levenshtein|rouge-[nls]|bleu|gleu|meteor|word-count|latency|cost|perplexity(?:-score)?"
    r"|is-refusal|javascript|python|ruby|finish-reason|webhook|tool-call-f1|is-valid-[\w-]+"
    r"|trace-[\w-]+|trajectory:[\w-]+|llm-rubric|g-eval|factuality|model-graded-\w+|similar"
    r"|answer-relevance|context-\w+|classifier|moderation|conversation-relevance|select-best"
    r"|max-score|fn|eval|grade"
)
_CELL = re.compile(rf"(not-)?({_KNOWN})(?:\((\d*\.?\d+)\))?(?::(.*))?", re.DOTALL)
_ALIASES = {"fn": "javascript", "eval": "javascript", "grade": "llm-rubric"}


def as_test(row: dict[str, str]) -> dict[str, Any]:
    test: dict[str, Any] = {"vars": {}, "options": {}, "metadata": {}}
    asserts = {}
    for column, cell in row.items():
        kind, _, rest = column.partition(":")
        if not column.startswith("__"):
            test["vars"][column] = cell
        elif not cell.strip():
            continue
        elif kind.startswith("__expected"):
            asserts[column] = _assertion(cell.strip())
        elif kind in ("__prefix", "__suffix"):
            test["options"][kind[2:]] = cell
        elif kind == "__metadata":
            items = [each.strip().replace("\\,", ",") for each in re.split(r"(?<!\\),", cell)]
            test["metadata"][rest.removesuffix("[]")] = items if rest.endswith("[]") else cell
        elif kind in ("__description", "__providerOutput", "__threshold"):
            test[kind[2:]] = float(cell) if kind == "__threshold" else cell
    for column, cell in row.items():
        if found := re.fullmatch(r"__config:(__expected\d*):threshold", column):
            asserts.get(found[1], {}).update({"threshold": float(cell)} if cell.strip() else {})
    return test | {"assert": list(asserts.values())}


def _assertion(cell: str) -> dict[str, Any]:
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
