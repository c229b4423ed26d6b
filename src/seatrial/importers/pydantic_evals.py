"""Imports a pydantic-evals dataset."""

from typing import Any

from seatrial.importers.foreign_file import ForeignFile
from seatrial.importers.result import (
    Imported,
    UntranslatableError,
    as_text,
    helper,
    literally,
    variables,
)
from seatrial.settings.build import check_keys, named

_OF_A_CASE = ("name", "inputs", "metadata", "expected_output", "evaluators")


def is_pydantic_evals(source: ForeignFile) -> bool:
    cases = source.document.get("cases") if isinstance(source.document, dict) else None
    return isinstance(cases, list) and any(
        isinstance(each, dict) and "inputs" in each for each in cases
    )


def translate(source: ForeignFile, result: Imported) -> None:
    """Add each of the dataset's cases, with its evaluators as checks."""
    dataset = source.document
    result.suite["name"] = dataset.get("name") or result.suite["name"]
    for each in dataset.get("report_evaluators") or ():
        result.lose(
            source.where, f"the report evaluator {named(each, 'evaluator')[0]} has no counterpart"
        )
    for number, row in enumerate(dataset["cases"], 1):
        check_keys(row, _OF_A_CASE, f"case {number} of {source.where}")
        metadata = row.get("metadata")
        expected = row.get("expected_output")
        is_plain = metadata and not isinstance(metadata, dict)
        kept = {"metadata": metadata} if is_plain else variables(metadata)
        case = {
            "id": row.get("name") or f"Case {number}",
            "input": as_text(row["inputs"]),
            "vars": kept,
        }
        checks = []
        losses = []
        for evaluator in [*(dataset.get("evaluators") or ()), *(row.get("evaluators") or ())]:
            name, argument = named(evaluator, "evaluator")
            try:
                checks += _checks(name, argument, expected, result)
            except UntranslatableError as error:
                losses.append(f"{name} {error}")
        if not isinstance(row["inputs"], str):
            result.note("Inputs that were not text are sent as JSON.")
        if expected is not None:  # there, only EqualsExpected reads it
            if any("equals_expected" in str(check) for check in checks):
                case["expected"] = as_text(expected)
            else:
                kept["reference_output"] = as_text(expected)
        result.add(case | {"checks": checks}, losses, source.where)


def _checks(name: str, argument: Any, expected: Any, result: Imported) -> list[Any]:
    """Return the checks that mean the same as one evaluator."""
    first = "rubric" if name == "LLMJudge" else "value"
    given = argument if isinstance(argument, dict) and first in argument else {first: argument}
    value = given[first]
    if name == "EqualsExpected" and expected == "":
        raise UntranslatableError("expects an empty reply, which fails every check here")
    if name == "EqualsExpected":
        if expected is None:
            return []
        return [helper("equals_expected", None if isinstance(expected, str) else "json")]
    if name == "Equals" and isinstance(value, str):
        return [{"regex": rf"\A{literally(value)}\Z"}]
    if name == "Equals":
        return [helper("holds", {"type": "equals-json", "value": value})]
    if name == "Contains" and value != "" and (isinstance(value, str) or given.get("as_strings")):
        return [
            {"contains": {"text": str(value), "ignore_case": not given.get("case_sensitive", True)}}
        ]
    if name == "LLMJudge":
        reference = ""
        if given.get("include_expected_output"):
            reference = f"\nThe expected output: {as_text(expected)}"
        return [{"judge": result.judge(value + reference, given.get("model"))}]
    if name == "MaxDuration":
        raise UntranslatableError("has no check; put a `max` rule on `latency_p95` under `gate`")
    raise UntranslatableError("has no counterpart for a text output; write it as a `python` check")
