"""Imports the formats that are little more than names for columns."""

import ast
import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from seatrial.importers.foreign_file import ForeignFile
from seatrial.importers.result import Imported, UntranslatableError, as_text, helper, variables
from seatrial.logs.chats import messages_of
from seatrial.settings.locations import map_text

OF_RAGAS = ("user_input", "retrieved_contexts", "reference_contexts", "contexts", "ground_truth")
OF_DEEPEVAL = (
    "expected_output",
    "actual_output",
    "retrieval_context",
    "expected_tools",
    "expected_outcome",
    "expectations",
)
SCORERS = {
    "match": helper("starts_with_ideal"),
    "includes": "contains",
    "fuzzy": helper("fuzzy_match"),
}

_IN_CODE = (
    "keeps its {} in code, so answers are compared by `match`. Set `checks` to what you used."
)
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


def _each(
    source: ForeignFile, result: Imported, case_of: Callable[[dict[str, Any]], dict[str, Any]]
) -> None:
    """Add a case for each row. What `case_of` leaves in the row becomes its variables."""
    for row in source.rows():
        try:
            case = case_of(row)
        except UntranslatableError as error:
            result.lose(source.where, f"{error}, so the case is left out")
        else:
            case["vars"] = variables(row) | case.get("vars", {})  # whatever was not taken
            result.add(case, [], source.where)


def _taken(row: dict[str, Any], keys: list[str], read: Callable[[Any], Any]) -> dict[str, Any]:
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

    def case(row: dict[str, Any]) -> dict[str, Any]:
        expected = _answers(row.pop("ideal", None))
        checks = [SCORERS[source.scorer or "match"]] if expected else []
        return {"input": _input(row.pop("input", None)), "expected": expected, "checks": checks}

    _each(source, result, case)
    if not source.scorer:
        result.note(
            "The scorer is named in another file, so Match is assumed: the output starts with an "
            "ideal. For Includes or FuzzyMatch, import again with --scorer."
        )


def from_inspect(source: ForeignFile, result: Imported) -> None:
    """Import the samples of an Inspect dataset."""

    def case(row: dict[str, Any]) -> dict[str, Any]:
        choices = _parsed(row.pop("choices", None))
        expected = _answers(_parsed_list(row.pop("target", None)))
        if isinstance(choices, str):
            choices = [each.strip() for each in choices.split("," if "," in choices else None)]
            while choices and not choices[-1]:
                choices.pop()
        else:
            choices = _answers(choices)
        if choices and expected:  # a target is then a letter, even where a choice has that text
            letters = [expected] if isinstance(expected, str) else expected
            places = [
                ord(each.strip().upper()) - ord("A") if len(each.strip()) == 1 else -1
                for each in letters
            ]
            if not all(0 <= place < len(choices) for place in places) or places[1:]:
                raise UntranslatableError("its target is not the letter of one choice")
            expected = choices[places[0]]
        found = {
            "id": row.pop("id", None),
            "input": _input(row.pop("input", None)),
            "expected": expected,
        }
        return found | {"choices": choices, "vars": variables(_parsed(row.pop("metadata", None)))}

    _each(source, result, case)
    result.note(f"Inspect {_IN_CODE.format('scorer')}")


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
        listed = _parsed(cell) or []
        named = (
            {"name": each} if isinstance(each, str) else each for each in (texts(listed) or [])
        )
        return [
            {
                "name": e["name"],
                "arguments": e.get("input_parameters") or e.get("inputParameters") or {},
            }
            for e in named
        ]

    def case(row: dict[str, Any]) -> dict[str, Any]:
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
    _each(source, result, case)
    if has_calls:
        result.replay("actual_output", tool_calls="tools_called")
    else:
        result.replay("actual_output")
    result.note(f"DeepEval {_IN_CODE.format('metrics')}")


def from_ragas(source: ForeignFile, result: Imported) -> None:
    """Import a Ragas dataset, under its current or its older names for columns."""

    def case(row: dict[str, Any]) -> dict[str, Any]:
        for old in _RAGAS_WAS.keys() & row.keys():
            row[_RAGAS_WAS[old]] = row.pop(old)
        asked = _parsed(cell := row.pop("user_input", None))
        is_conversation = isinstance(asked, list) and all(isinstance(each, dict) for each in asked)
        kept = _taken(row, ["retrieved_contexts", "reference_contexts"], _parsed)
        messages = messages_of(asked) if is_conversation else []
        if messages and messages[-1]["role"] == "assistant":
            kept["response"] = messages.pop()["content"]
        return {
            "input": messages or _input(cell),
            "expected": _answers(row.pop("reference", None)),
            "vars": kept,
        }

    _each(source, result, case)
    result.replay("response")
    result.note(
        f"Ragas {_IN_CODE.format('metrics')} For faithfulness: `grounded: retrieved_contexts`."
    )
