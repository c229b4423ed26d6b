"""Imports the datasets of OpenAI Evals, Inspect, DeepEval, Ragas and pydantic-evals."""

import ast
import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from seatrial.importers.chats import messages_of
from seatrial.importers.foreign_file import ForeignFile
from seatrial.importers.result import (
    Case,
    Imported,
    UntranslatableError,
    as_text,
    containing,
    helper,
    literally,
    variables,
)
from seatrial.settings.build import check_keys, named
from seatrial.settings.locations import map_text

Row = dict[str, Any]

OF_RAGAS = ("user_input", "retrieved_contexts", "reference_contexts", "contexts", "ground_truth")
OF_DEEPEVAL = (
    *("expected_output", "actual_output", "retrieval_context"),
    *("expected_tools", "expected_outcome", "expectations"),
)
SCORERS = {
    "match": helper("starts_with_ideal"),
    "includes": {"contains": {"whole_numbers": False}},
    "fuzzy": helper("fuzzy_match"),
}

_OF_A_PYDANTIC_CASE = ("name", "inputs", "metadata", "expected_output", "evaluators")
_IN_CODE = "in code, so answers are compared by `match`. Set `checks` to what you used."
_SOURCE_MARK = re.compile(r"\Adeepeval_source=.*?,deepeval_context=", re.DOTALL)
_RAGAS_WAS = {
    "question": "user_input",
    "answer": "response",
    "ground_truth": "reference",
    "contexts": "retrieved_contexts",
}


def has_any(*keys: str) -> Callable[[ForeignFile], bool]:
    """Return a test of whether a file has any of these keys."""
    return lambda source: not source.keys.isdisjoint(keys)


def _add_rows(source: ForeignFile, result: Imported, case_of: Callable[[Row], Case]) -> None:
    """Add a case for each row. What `case_of` leaves in the row becomes its variables."""
    for row in source.rows():
        try:
            case = case_of(row)
        except UntranslatableError as error:
            result.lose(source.where, f"{error}, so the case is left out")
        else:
            case["vars"] = variables(row) | case.get("vars", {})  # whatever was not taken
            result.add(case, [], source.where)


def _taken(row: Row, keys: list[str], read: Callable[[Any], Any]) -> dict[str, Any]:
    """Remove these keys from a row, and return their values as `read` gives them."""
    return {key: read(row.pop(key)) for key in keys if key in row}


def _input(value: Any) -> Any:
    if isinstance(value, list):
        return messages_of(value)
    return value and as_text(value)


def _answers(value: Any) -> Any:
    """Return an expected answer as text, or several as a list of texts."""
    if isinstance(value, list):
        return list(map(as_text, value))
    return None if value is None else as_text(value)


def _parsed(cell: Any) -> Any:
    """Parse a list or a mapping in a cell, as JSON or as Python writes it."""
    if isinstance(cell, str) and cell.lstrip().startswith(("[", "{")):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, RecursionError, MemoryError, TypeError):
                return json.loads(json.dumps(parse(cell)))
    return cell


def from_openai_evals(source: ForeignFile, result: Imported) -> None:
    """Import the samples of an OpenAI Evals file."""

    def case(row: Row) -> Case:
        expected = _answers(row.pop("ideal", None))
        checks = [SCORERS[source.scorer or "match"]] if expected else []
        return {"input": _input(row.pop("input", None)), "expected": expected, "checks": checks}

    _add_rows(source, result, case)
    if not source.scorer:
        result.note(
            "The scorer is named in another file, so Match is assumed: the output starts with an "
            "ideal. For Includes or FuzzyMatch, import again with --scorer."
        )


def from_inspect(source: ForeignFile, result: Imported) -> None:
    """Import the samples of an Inspect dataset."""

    def case(row: Row) -> Case:
        choices = _parsed(row.pop("choices", None))
        expected = _answers(_parsed_list(row.pop("target", None)))
        if isinstance(choices, str):
            choices = [each.strip() for each in choices.split("," if "," in choices else None)]
            while choices and not choices[-1]:
                choices.pop()
        else:
            choices = _answers(choices)
        if choices and expected:  # a target is then a letter, even where a choice has that text
            expected = _choice_lettered(expected, choices)
        found = {"id": row.pop("id", None), "input": _input(row.pop("input", None))}
        metadata = variables(_parsed(row.pop("metadata", None)))
        return found | {"expected": expected, "choices": choices, "vars": metadata}

    _add_rows(source, result, case)
    result.note(f"Inspect keeps its scorer {_IN_CODE}")


def _choice_lettered(target: str | list[str], choices: list[str]) -> str:
    letter, *others = [target] if isinstance(target, str) else target
    lettered = {chr(ord("A") + place): choice for place, choice in enumerate(choices)}
    if others or (letter := letter.strip().upper()) not in lettered:
        raise UntranslatableError("its target is not the letter of one choice")
    return lettered[letter]


def _parsed_list(cell: Any) -> Any:
    """Parse a cell if it holds a list of texts. Return any other as it is."""
    found = _parsed(cell)
    if isinstance(found, list) and all(isinstance(each, str) for each in found):
        return found
    return cell


def from_deepeval(source: ForeignFile, result: Imported) -> None:
    """Import DeepEval's goldens or test cases."""

    def texts(cell: Any) -> Any:
        cell = _parsed_list(cell)
        found = cell.split("|") if isinstance(cell, str) else cell
        return map_text(found, lambda text: _SOURCE_MARK.sub("", text))

    def judged(cell: Any) -> list[dict[str, Any]]:
        stated = _parsed(cell) or {}
        return [
            {"judge": result.judge(f"The reply {verb} do this: {each}")}
            for key, verb in (("must", "must"), ("must_not", "must not"), ("mustNot", "must not"))
            for each in stated.get(key) or ()
        ]

    def calls(cell: Any) -> list[dict[str, Any]]:
        found = []
        for each in texts(_parsed(cell) or []):
            call = {"name": each} if isinstance(each, str) else each
            arguments = call.get("input_parameters") or call.get("inputParameters") or {}
            found.append({"name": call["name"], "arguments": arguments})
        return found

    def case(row: Row) -> Case:
        if "input" not in row and row.keys() & {"scenario", "turns"}:
            raise UntranslatableError("a conversation that a model simulates has no fixed input")
        # DeepEval compares only the names unless it is told otherwise.
        wanted = [each["name"] for each in calls(row.pop("expected_tools", None))]
        kept = _taken(row, ["context", "retrieval_context"], texts)
        kept |= variables(_parsed(row.pop("additional_metadata", None)))
        if has_calls:
            kept["tools_called"] = calls(row.pop("tools_called", None))
        found = {"id": row.pop("name", None), "input": _input(row.pop("input", None)), "vars": kept}
        checks = [{"tools": {"called": wanted}}] if wanted else []
        checks += judged(row.pop("expectations", None))
        return found | {"expected": _answers(row.pop("expected_output", None)), "checks": checks}

    has_calls = any("tools_called" in row for row in source.rows())
    _add_rows(source, result, case)
    options = {"tool_calls": "tools_called"} if has_calls else {}
    result.replay("actual_output", **options)
    result.note(f"DeepEval keeps its metrics {_IN_CODE}")


def from_ragas(source: ForeignFile, result: Imported) -> None:
    """Import a Ragas dataset, under its current or its older names for columns."""

    def case(row: Row) -> Case:
        for old in _RAGAS_WAS.keys() & row.keys():
            row[_RAGAS_WAS[old]] = row.pop(old)
        asked = _parsed(cell := row.pop("user_input", None))
        is_conversation = isinstance(asked, list) and all(isinstance(each, dict) for each in asked)
        kept = _taken(row, ["retrieved_contexts", "reference_contexts"], _parsed)
        messages = messages_of(asked) if is_conversation else []
        if messages and messages[-1]["role"] == "assistant":
            kept["response"] = messages.pop()["content"]
        expected = _answers(row.pop("reference", None))
        return {"input": messages or _input(cell), "expected": expected, "vars": kept}

    _add_rows(source, result, case)
    result.replay("response")
    advice = "For faithfulness: `grounded: retrieved_contexts`."
    result.note(f"Ragas keeps its metrics {_IN_CODE} {advice}")


def is_pydantic_evals(source: ForeignFile) -> bool:
    cases = source.document.get("cases") if isinstance(source.document, dict) else None
    rows = cases if isinstance(cases, list) else []
    return any(isinstance(row, dict) and "inputs" in row for row in rows)


def from_pydantic_evals(source: ForeignFile, result: Imported) -> None:
    """Import a pydantic-evals dataset, with its evaluators as checks."""
    dataset = source.document
    result.suite["name"] = dataset.get("name") or result.suite["name"]
    for each in dataset.get("report_evaluators") or ():
        name, _ = named(each, "evaluator")
        result.lose(source.where, f"the report evaluator {name} has no counterpart")
    for number, row in enumerate(dataset["cases"], 1):
        check_keys(row, _OF_A_PYDANTIC_CASE, f"case {number} of {source.where}")
        metadata = row.get("metadata")
        expected = row.get("expected_output")
        is_plain = metadata and not isinstance(metadata, dict)
        kept = {"metadata": metadata} if is_plain else variables(metadata)
        case = {"id": row.get("name") or f"Case {number}", "input": as_text(row["inputs"])}
        case["vars"] = kept
        checks = []
        losses = []
        for evaluator in [*(dataset.get("evaluators") or ()), *(row.get("evaluators") or ())]:
            name, argument = named(evaluator, "evaluator")
            try:
                checks += _evaluator_checks(name, argument, expected, result)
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


def _evaluator_checks(name: str, argument: Any, expected: Any, result: Imported) -> list[Any]:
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
        return [containing([str(value)], ignore_case=not given.get("case_sensitive", True))]
    if name == "LLMJudge":
        reference = ""
        if given.get("include_expected_output"):
            reference = f"\nThe expected output: {as_text(expected)}"
        return [{"judge": result.judge(value + reference, given.get("model"))}]
    if name == "MaxDuration":
        raise UntranslatableError("has no check; put a `max` rule on `latency_p95` under `gate`")
    raise UntranslatableError("has no counterpart for a text output; write it as a `python` check")
