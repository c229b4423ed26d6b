"""Checks that mean what they meant in the tool that this suite came from. Edit them freely."""

import asyncio
import json
import math
import re
import runpy
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

# For one assertion's JavaScript on one reply.
SECONDS = 2
MEGABYTES = 128

_RUNNER = Path(__file__).with_name("imported_javascript.js")
_one_script_at_a_time = threading.Lock()  # the engine's clock counts every thread's time

# A suite has the runner only if it has JavaScript. This stops it before any call is made.
if not __package__ and _RUNNER.exists() and not find_spec("quickjs"):
    raise ImportError(
        "this suite's JavaScript needs the `javascript` extra. "
        "In seatrial's folder: pip install '.[javascript]'"
    )

Result = tuple[bool, float, str]  # whether it passes, its score, and any reason


class JavaScriptError(Exception):
    """The engine could not run a script to its end, so the reply has no mark."""


def echo(prompt: str) -> str:
    return prompt


def starts_with_ideal(output: str, expected: str | list[str]) -> bool:
    return output.startswith(expected if isinstance(expected, str) else tuple(expected))


def fuzzy_match(output: str, expected: str | list[str]) -> bool:
    """Either holds the other, once case, punctuation and articles are gone."""

    def plain(text: str) -> str:
        words = re.sub(r"[^\w\s]|_", "", text.lower()).split()
        return " ".join(word for word in words if word not in ("a", "an", "the"))

    got, ideals = plain(output), map(plain, [expected] if isinstance(expected, str) else expected)
    return any(got in each or each in got if got and each else got == each for each in ideals)


def equals_expected(output: str, expected: str, argument: str | None = None) -> bool:
    """With nothing trimmed. Given "json", both sides are parsed first."""
    return _parsed(output) == _parsed(expected) if argument == "json" else output == expected


def holds(output: str, argument: dict[str, Any]) -> tuple[bool, str]:
    """Apply one of promptfoo's assertions, or a set of them."""
    passed, _, reason = _applied(output, argument)
    return passed, reason.encode(errors="replace").decode()  # JavaScript can split a character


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
    spent["cost"] = result.get("cost")
    return found | {key: value for key, value in spent.items() if value is not None}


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


def ask_engine(task: str, request: Any) -> dict[str, Any]:
    """Give the runner a task in a new engine, so that no reply leaves a trace for the next."""
    import quickjs

    with _one_script_at_a_time:
        engine = quickjs.Context()
        engine.set_time_limit(SECONDS)
        engine.set_memory_limit(MEGABYTES * 2**20)
        deadline = time.thread_time() + SECONDS
        try:
            engine.eval(_RUNNER.read_text("utf-8"))
            engine.eval(f"seatrial.{task}")(json.dumps(request))
            while engine.execute_pending_job():  # each has a time limit of its own
                if time.thread_time() > deadline:
                    raise TimeoutError("interrupted")
            outcome: dict[str, Any] = json.loads(engine.eval("seatrial.outcome()"))
        except (quickjs.JSException, TimeoutError) as error:
            lacked = "time" if "interrupted" in str(error) else "memory"
            outcome = {"fault": f"ran out of {lacked}"}
    if fault := outcome.get("fault"):
        limits = f" (it has {SECONDS} s and {MEGABYTES} MB)" if fault.startswith("ran out") else ""
        raise JavaScriptError(f"the JavaScript {fault}{limits}.")
    return outcome


def _applied(output: str, rule: dict[str, Any]) -> Result:
    """Apply a rule. A set passes if all of it does or, given a threshold, by its weighted mean."""
    if "all" not in rule:
        try:
            return _assertion(output, rule)
        except (ImportError, OSError, JavaScriptError):  # these are no fault of the reply
            raise
        except Exception as error:  # code that throws has failed, even under `not-`
            return False, 0.0, f"the assertion threw: {error}"
    results = [(*_applied(output, each), each.get("weight", 1)) for each in rule["all"]]
    total = sum(weight for *_, weight in results)
    score = sum(score * weight for _, score, _, weight in results) / total if total else 0
    failures = [reason for passed, _, reason, weight in results if weight and not passed]
    least = rule.get("threshold")
    passed = not failures if least is None else score >= least
    return passed, score, "; ".join(filter(None, failures))


def _assertion(output: Any, rule: dict[str, Any]) -> Result:
    """Apply one assertion, after its transforms."""
    text = output
    if rule.get("object") and (parsed := _parsed(output)):  # a reply that is not JSON stays text
        output = parsed[0]
    context = {"vars": rule.get("vars", {}), "config": rule.get("config", {})}
    scripts = [*rule.get("transforms", ()), *([rule["code"]] if "code" in rule else ())]
    if scripts:
        outcome = ask_engine("run", [scripts, output, context])
        if "thrown" in outcome:
            raise ValueError(outcome["thrown"])
        output = json.loads(outcome["json"])
        text = output if isinstance(output, str) else outcome["json"]
    if rule["type"] == "javascript":
        return _returned(output, rule)
    if rule["type"] == "python":
        result = _call(rule["use"], output, context)
        if isinstance(result, str):
            result = json.loads(result.lower() if len(result) < 6 else result)
        return _returned(result, rule)
    return _returned(_TESTS[rule["type"]](text, rule), rule)


def _returned(result: Any, rule: dict[str, Any]) -> Result:
    """Read what an assertion returns: a boolean, a score, or a mapping with `pass` and `score`."""
    is_negated = rule.get("not", False)
    least = rule.get("threshold")
    if isinstance(result, bool):
        return result != is_negated, float(result != is_negated), ""
    if isinstance(result, dict):
        passed = result.get("pass", result.get("pass_"))
        if not isinstance(passed, bool) or "score" not in result:
            raise ValueError("its result lacks `pass` or `score`")
        score = float(result["score"])
        is_low = rule["type"] == "python" and least is not None and score < least
        return (passed and not is_low) != is_negated, score, str(result.get("reason") or "")
    if isinstance(result, str | list | None) or not math.isfinite(result):
        raise ValueError("its result is not true, false, a score or {pass, score, reason}")
    passed = result > 0 if least is None else result >= least
    return passed != is_negated, result, f"its score is {result}"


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
    """Whether the Levenshtein distance between two texts is `most` or less."""
    if abs(len(one) - len(other)) > most:
        return False
    row = list(range(len(other) + 1))
    for letter in one:
        above, row = row, [row[0] + 1]
        for at, theirs in enumerate(other):
            row.append(min(row[-1] + 1, above[at + 1] + 1, above[at] + (letter != theirs)))
    return row[-1] <= most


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
