"""Checks that mean what they meant in the tool that this suite came from. Edit them freely."""

import json
import re
from typing import Any


def echo(prompt: str) -> str:
    return prompt


def starts_with_ideal(output: str, expected: str | list[str]) -> bool:
    return output.startswith(expected if isinstance(expected, str) else tuple(expected))


def fuzzy_match(output: str, expected: str | list[str]) -> bool:
    """Either holds the other, once case, punctuation and articles are gone."""

    def plain(text: str) -> str:
        return " ".join(
            re.sub(r"\b(a|an|the)\b", " ", re.sub(r"[^\w\s]|_", "", text.lower())).split()
        )

    got, ideals = plain(output), map(plain, [expected] if isinstance(expected, str) else expected)
    return any(got in each or each in got if got and each else got == each for each in ideals)


def equals_expected(output: str, expected: str, argument: str | None = None) -> bool:
    """With nothing trimmed. Given "json", both sides are parsed first."""
    return _parsed(output) == _parsed(expected) if argument == "json" else output == expected


def holds(output: str, argument: dict[str, Any]) -> bool:
    return _passes(output, argument)[0]


def _passes(output: str, rule: dict[str, Any]) -> tuple[bool, float]:
    """And its score. A set passes if all of it does or, given a threshold, by its weighted mean."""
    if "all" not in rule:
        passed = _TESTS[rule["type"]](output, rule) != rule.get("not", False)
        return passed, float(passed)
    results = [(*_passes(output, each), each.get("weight", 1)) for each in rule["all"]]
    total = sum(weight for _, _, weight in results)
    score = sum(score * weight for _, score, weight in results) / total if total else 0
    if rule.get("threshold") is not None:
        return score >= rule["threshold"], score
    return all(passed or not weight for passed, _, weight in results), score


def _parsed(text: str) -> list[Any]:
    try:
        return [json.loads(text, parse_constant=int)]  # int refuses NaN and Infinity
    except (ValueError, RecursionError):
        return []


def _strictly(value: Any) -> Any:
    """So that true is not 1."""
    if isinstance(value, dict):
        return {key: _strictly(each) for key, each in value.items()}
    return list(map(_strictly, value)) if isinstance(value, list) else (value, value is bool(value))


def _fits(values: list[Any], schema: Any) -> bool:
    import jsonschema
    from referencing import Registry

    def pattern(_: Any, wanted: str, value: Any, __: Any) -> list[Exception]:
        fits = not isinstance(value, str) or _matches(value, wanted)  # which has a time limit
        return [] if fits else [jsonschema.ValidationError(wanted)]

    kind = jsonschema.validators.extend(jsonschema.Draft7Validator, {"pattern": pattern})  # type: ignore[no-untyped-call]
    return any(map(kind(schema or {}, registry=Registry()).is_valid, values))


def _json_within(text: str) -> list[Any]:
    found, end = [], 0
    for start in (match.start() for match in re.finditer(r"\{", text[:100_000])):
        try:
            if start >= end:
                value, end = json.JSONDecoder().raw_decode(text, start)
                found.append(value)
        except (ValueError, RecursionError):
            continue
    return found


def _is_near(one: str, other: str, most: float) -> bool:
    row = list(range(len(other) + 1))
    for letter in one if abs(len(one) - len(other)) <= most else ():
        above, row = row, [row[0] + 1]
        for at, theirs in enumerate(other):
            row.append(min(row[-1] + 1, above[at + 1] + 1, above[at] + (letter != theirs)))
    return abs(len(one) - len(other)) <= most and row[-1] <= most


def _matches(output: str, pattern: str) -> bool:
    import regex

    return bool(regex.search(pattern, output, timeout=2))


_TESTS: dict[str, Any] = {
    "regex": lambda output, rule: all(_matches(output, each) for each in rule["patterns"]),
    "equals-json": lambda output, rule: _strictly(_parsed(output)) == _strictly([rule["value"]]),
    "is-json": lambda output, rule: _fits(_parsed(output), rule.get("schema")),
    "contains-json": lambda output, rule: _fits(_json_within(output), rule.get("schema")),
    "levenshtein": lambda output, rule: _is_near(output, rule["value"], rule["most"]),
    "word-count": lambda output, rule: rule["min"] <= len(output.split()) <= rule["max"],
}
