"""Reads BFCL, the benchmark of calling functions."""

from typing import Any

from seatrial.benchmarks.readers.base import Loaded, Readers, Row, lines

_TYPES = {"dict": "object", "float": "number", "tuple": "array", "any": "string"}


def bfcl(subsets: list[str]) -> Loaded:
    """Read these parts of BFCL, with the calls that each question should lead to."""
    rows = []
    for part in subsets:
        file = f"BFCL_v4_{part}.json"
        answers = [] if part == "irrelevance" else lines(f"bfcl/possible_answer/{file}")
        truths = {row["id"]: row["ground_truth"] for row in answers}
        rows += [_row(each, truths.get(each["id"], []), part) for each in lines(f"bfcl/{file}")]
    return Loaded(rows)


def _row(asked: Row, truth: list[Row], part: str) -> Row:
    """Turn a question into a case that offers its tools and checks the calls."""
    called = [
        {"name": _name(name), "arguments": _accepted(arguments)}
        for call in truth
        for name, arguments in call.items()
    ]
    tools = {
        _name(each["name"]): {
            "description": each["description"],
            "parameters": _schema(each["parameters"]),
        }
        for each in asked["function"]
    }
    checks = [{"tools": {"called": called, "at_most": len(called)}}]
    return {
        "id": asked["id"],
        "input": asked["question"][0],
        "tools": tools,
        "checks": checks,
        "tags": [part],
    }


def _name(name: str) -> str:
    return name.replace(".", "_")  # the APIs allow no dots


def _schema(value: Any) -> Any:
    """Return a BFCL schema with JSON Schema's names for types."""
    if not isinstance(value, dict):
        return value
    return {
        key: _TYPES.get(item, item) if key == "type" and isinstance(item, str) else _schema(item)
        for key, item in value.items()
    }


def _accepted(value: Any) -> Any:
    """Translate BFCL's accepted arguments for the `tools` check.

    BFCL lists each argument's accepted values, and "" where it may be left out.
    """
    if isinstance(value, list):
        return list(map(_accepted, value))
    if not isinstance(value, dict):
        return value
    accepted = {}
    for name, values in value.items():
        if isinstance(values, list):
            options = _accepted(values)
            if "" in values or not values:
                options.append(None)
            accepted[name] = {"any_of": options}
        else:
            accepted[name] = _accepted(values)
    return accepted


READERS: Readers = [bfcl]
