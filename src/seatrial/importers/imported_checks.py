"""Checks that mean what they meant in the tool that this suite came from. Edit them freely."""

import asyncio
import json
import math
import re
import runpy
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib import import_module
from pathlib import Path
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


def call_provider(use: str, config: Any, messages: list[Any], variables: Any) -> dict[str, Any]:
    """Call a Python provider as promptfoo does, which sends a chat as JSON."""
    prompt = messages[0]["content"] if len(messages) == 1 else json.dumps(messages)
    result = _call(use, prompt, {"config": config}, {"vars": variables})
    if result.get("error"):
        raise RuntimeError(result["error"])
    usage = result.get("tokenUsage") or {}
    spent = {"input_tokens": usage.get("prompt"), "output_tokens": usage.get("completion")}
    output = result["output"]
    found = {"output": output if isinstance(output, str) else json.dumps(output)}
    return found | {
        k: v for k, v in (spent | {"cost": result.get("cost")}).items() if v is not None
    }


def _call(use: str, *arguments: Any) -> Any:
    file, _, name = use.rpartition(":")
    result = _module(file)[name](*arguments)
    if not asyncio.iscoroutine(result):
        return result
    with ThreadPoolExecutor(1) as pool:  # this thread may have a loop already
        return pool.submit(asyncio.run, result).result()


@cache
def _module(file: str) -> dict[str, Any]:
    path = (Path(__file__).parent / file).resolve()
    sys.path.append(str(path.parent))
    return runpy.run_path(str(path), run_name=path.stem)


def _by_code(output: Any, rule: dict[str, Any]) -> tuple[bool, float]:
    """Read what an assertion in code returns: a flag, a score, or a mapping with `pass`."""
    context = {"vars": rule.get("vars", {}), "config": rule.get("config", {})}
    if rule["type"] == "python":
        result = _call(rule["use"], output, context)
        if isinstance(result, str):
            result = json.loads(result.lower() if len(result) < 6 else result)
    else:
        result = import_module("imported_javascript").evaluate(
            rule["code"], output=output, context=context
        )
    least = rule.get("threshold")
    if isinstance(result, dict):
        passed = result.get("pass", result.get("pass_"))
        score = float(result["score"])
        is_low = rule["type"] == "python" and least is not None and score < least
        if not isinstance(passed, bool):
            raise ValueError("there is no `pass`")
        return (passed and not is_low) != rule.get("not", False), score
    if isinstance(result, bool):
        return (passed := result != rule.get("not", False)), float(passed)
    if not math.isfinite(result):
        raise ValueError("it is no score")
    return (result > 0 if least is None else result >= least) != rule.get("not", False), result


def _one(output: Any, rule: dict[str, Any]) -> tuple[bool, float]:
    if rule.get("object"):
        output = json.loads(output)
    for code in rule.get("transforms", ()):
        script = import_module("imported_javascript")
        output = script.evaluate(code, output=output, context={"vars": rule.get("vars", {})})
        if output is None or output is script.UNDEFINED:
            raise ValueError("a transform gave nothing")
    if rule["type"] in ("javascript", "python"):
        return _by_code(output, rule)
    text = (
        output if isinstance(output, str) else import_module("imported_javascript").as_json(output)
    )
    passed = _TESTS[rule["type"]](text, rule) != rule.get("not", False)
    return passed, float(passed)


def _passes(output: str, rule: dict[str, Any]) -> tuple[bool, float]:
    """And its score. A set passes if all of it does or, given a threshold, by its weighted mean."""
    if "all" not in rule:
        try:
            return _one(output, rule)
        except (ImportError, OSError):  # a missing file or library is no fault of the reply
            raise
        except Exception:  # code that throws has failed, even under `not-`
            return False, 0.0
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
