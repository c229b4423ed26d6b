"""Turns promptfoo's assertions into checks with the same meaning, if not the same name."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from seatrial.errors import InputError
from seatrial.importers.promptfoo import code
from seatrial.importers.promptfoo.files import (
    as_javascript,
    comma_separated,
    content_of,
    files_at,
    is_reference,
    render,
)
from seatrial.importers.promptfoo.providers import grader_of
from seatrial.importers.promptfoo.tests import Test
from seatrial.importers.result import Imported, UntranslatableError, containing, helper, literally
from seatrial.settings.build import typed
from seatrial.settings.locations import map_text
from seatrial.suite.formats.yaml import parse_yaml
from seatrial.usercode.patterns import compile_pattern

Rule = dict[str, Any]  # as `holds` in the imported checks takes it

_PLAIN = re.compile(
    r"i?contains(-any|-all)?|equals|starts-with|regex|(is|contains)-json|levenshtein|word-count"
)
_CRITERIA = {
    "llm-rubric": "{}",
    "model-graded-closedqa": "{}",
    "g-eval": "{}",
    "factuality": "The reply does not disagree with this, though it may say more or less: {}",
}
_KEYS = (
    *("type", "value", "threshold", "weight", "metric", "assert", "transform", "config"),
    *("provider", "rubricPrompt", "description"),
)
_HINTS = {
    "ruby": "is code; write it as a `python` check",
    "latency": "has no check; put a `max` rule on `latency_p95` under `gate`",
    "cost": "has no check; put a `max` rule on `cost` under `gate`",
    "similar": "depends on its embeddings; `similar` here needs the `local` extra and a new `min`",
    "is-refusal": "has its own phrases; `abstains` is close",
    "rouge-n": "is computed in its own way; `rouge_1` is close",
    "bleu": "is smoothed there; `bleu` here is not",
    "context-faithfulness": "has its own prompts; `grounded` is close",
}


def checks_of(test: Test, folder: Path, result: Imported) -> tuple[list[Any], list[str]]:
    """Return the checks for a test's assertions, and a line on each that was lost."""
    reader = _Reader(test, folder, result)
    checks = []
    losses = []
    whole = {"type": "assert-set", "assert": test.asserts, "threshold": test.threshold}
    for assertion in _separate([whole] if test.asserts else []):
        try:
            checks += reader.checks(assertion)
        except UntranslatableError as error:
            loss = str(error)
            if assertion["type"] == "assert-set":
                loss += ", and the assertions weighed with it are left out too"
            losses.append(loss)
    return checks, losses + reader.losses


def _unknown_in(assertion: dict[str, Any]) -> Iterator[str]:
    """Yield the keys of an assertion, or of those in a set, that the import does not read."""
    is_code = assertion["type"].endswith(("javascript", "python"))
    settings = () if is_code else assertion.get("config") or ()
    yield from (key for key in (*assertion, *settings) if key not in _KEYS)
    for each in assertion.get("assert") or ():
        yield from _unknown_in(each)


def _separate(asserts: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Take apart each set with no threshold, whose assertions must each pass alone."""
    for each in asserts:
        is_plain = each.get("threshold") is None and each.get("weight") != 0
        if each["type"] == "assert-set" and is_plain:
            yield from _separate(each["assert"])
        else:
            yield each


class _Reader:
    """Translates the assertions of one test."""

    def __init__(self, test: Test, folder: Path, result: Imported) -> None:
        self._test = test
        self._folder = folder
        self._result = result
        self.losses: list[str] = []  # of assertions that are kept in part

    def checks(self, assertion: dict[str, Any]) -> list[Any]:
        """Return the checks for an assertion: built-in ones where they mean the same."""
        kind = assertion["type"].removeprefix("not-")
        negation = "not_" if kind != assertion["type"] else ""
        if assertion.get("weight") == 0:
            self._result.note("An assertion of weight 0 cannot fail, so it is left out.")
            return []
        self.losses += (f"`{key}` of `{kind}` is not kept" for key in _unknown_in(assertion))
        if kind in _CRITERIA:
            if self._transforms(assertion):
                self.losses.append(f"`{kind}` judges the reply as it is, without its `transform`")
            return [{f"{negation}judge": self._judge(kind, assertion)}]
        rule = self._rule(assertion)
        texts = rule.pop("texts", None)
        if "transforms" in rule:
            return [helper("holds", rule)]
        if texts and (not negation or len(texts) == 1):
            return [containing(texts, ignore_case=kind[0] == "i", negated=bool(negation))]
        if len(rule.get("patterns", ())) == 1:
            return [{f"{negation}regex": rule["patterns"][0]}]
        if kind == "is-json" and not rule["schema"]:
            return [f"{negation}json"]
        return [helper("holds", rule)]

    def _rule(self, assertion: dict[str, Any]) -> Rule:
        """Return an assertion as a rule for `holds`."""
        kind = assertion["type"].removeprefix("not-")
        extras: Rule = {}
        if kind != assertion["type"]:
            extras["not"] = True
        if "weight" in assertion:
            extras["weight"] = assertion["weight"]
        if kind == "assert-set":
            rules = [self._rule(each) for each in assertion["assert"]]
            return {"all": rules, "threshold": assertion.get("threshold")} | extras
        if written := self._transforms(assertion):
            extras["transforms"] = [self._javascript(each, "`transform`") for each in written]
        if kind in ("javascript", "python"):
            extras |= self._code(kind, assertion)
        scripts = [*extras.get("transforms", ()), extras.get("code", "")]
        if kind == "python" or any("context" in each for each in scripts):
            extras["vars"] = self._test.vars
        if self._result.gives_objects and code.takes_an_object(scripts[0]):
            extras["object"] = True
        if "type" in extras:
            return extras
        if not _PLAIN.fullmatch(kind):
            usual = "is graded by a model" if kind in _CRITERIA else "has no counterpart"
            raise UntranslatableError(f"`{assertion['type']}` {_HINTS.get(kind, usual)}")
        try:
            rule = _plain_rule(kind, self._value(assertion), assertion.get("threshold"))
            for pattern in rule.get("patterns", ()):
                compile_pattern(pattern, "it")
        except (InputError, ValueError) as error:
            why = str(error).rstrip(".")
            raise UntranslatableError(f"`{kind}` has a value that cannot be used: {why}") from None
        return rule | extras

    def _transforms(self, assertion: dict[str, Any]) -> list[str]:
        options = self._test.options
        own = (options.get("transform") or options.get("postprocess"), assertion.get("transform"))
        return [str(each) for each in own if each]

    def _code(self, kind: str, assertion: dict[str, Any]) -> Rule:
        written = render(as_javascript(assertion.get("value")), self._test.vars)
        settings = {key: assertion[key] for key in ("threshold", "config") if key in assertion}
        rule: Rule = {"type": kind} | settings
        if kind == "python":
            return rule | {"use": code.python_assertion(written, self._folder, self._result)}
        return rule | {"code": self._javascript(written, "`javascript`")}

    def _javascript(self, written: str, what: str) -> str:
        return code.javascript(written, self._folder, what, self._result)

    def _value(self, assertion: dict[str, Any]) -> Any:
        """Return an assertion's value: read from its file, or with its variables filled in."""
        if is_reference(value := assertion.get("value")):
            return content_of(files_at(str(value), self._folder)[0])
        if isinstance(value, dict):
            return value
        if isinstance(value, list):
            return [self._value({"value": each}) for each in value]
        return map_text(value, lambda text: render(text, self._test.vars))

    def _judge(self, kind: str, assertion: dict[str, Any]) -> dict[str, Any]:
        """Return the argument of a `judge` check for an assertion that a model grades."""
        if assertion.get("rubricPrompt") or self._test.options.get("rubricPrompt"):
            self.losses.append(f"`{kind}` keeps its criteria, and not its `rubricPrompt`")
        by = None
        try:
            if provider := assertion.get("provider") or self._test.options.get("provider"):
                by = grader_of(provider, self._result, self._test.place)
        except UntranslatableError as error:
            self.losses.append(f"`{kind}` has another judge, as {error}")
        least = assertion.get("threshold") or (0.7 if kind == "g-eval" else None)
        scale = {"scale": [0, 10], "min": least} if least else {}
        value = self._value(assertion)
        criteria = " ".join(map(as_javascript, value if isinstance(value, list) else [value]))
        if not criteria.strip():
            raise UntranslatableError(f"`{kind}` has no criteria")
        return self._result.judge(_CRITERIA[kind].format(criteria), by, **scale)


def _plain_rule(kind: str, value: Any, threshold: float | None) -> Rule:
    """Return the rule for an assertion that needs neither code nor a model."""
    match kind:
        case "equals" | "starts-with" if isinstance(value, dict | list):
            return {"type": "equals-json", "value": value}
        case "equals" | "starts-with":
            end = r"\Z" if kind == "equals" else ""
            return {"type": "regex", "patterns": [rf"\A{literally(as_javascript(value))}{end}"]}
        case "regex":
            return {"type": "regex", "patterns": [_python_pattern(as_javascript(value))]}
        case "is-json" | "contains-json":
            schema = typed(parse_yaml(value, "the schema")) if isinstance(value, str) else value
            return {"type": kind, "schema": schema}
        case "levenshtein":
            most = 5 if threshold is None else threshold
            return {"type": kind, "value": as_javascript(value), "most": most}
        case "word-count":
            bounds = value if isinstance(value, dict) else {"min": int(value), "max": int(value)}
            return {"type": kind, "min": 0, "max": 10**9} | bounds
    return _contains(kind, value)


def _contains(kind: str, value: Any) -> Rule:
    """Return the rule for `contains`, `icontains`, or their `-any` and `-all` forms."""
    if kind.endswith(("-any", "-all")):
        value = comma_separated(value) if isinstance(value, str) else value
    texts = list(map(as_javascript, value if isinstance(value, list) else [value]))
    if not (texts and all(texts)):
        raise ValueError("it is empty")
    flag = "(?i)" if kind[0] == "i" else ""
    patterns = list(map(literally, texts))
    if kind.endswith("-any"):
        return {"type": "regex", "patterns": [flag + "|".join(patterns)]}
    return {"type": "regex", "patterns": [flag + each for each in patterns], "texts": texts}


def _python_pattern(pattern: str) -> str:
    r"""Translate a JavaScript pattern, whose $ is the very end, and \d, \w and \b only ASCII."""
    changes = {"$": r"\Z", "(?<": "(?P<", "[^]": r"[\s\S]", r"\s": r"(?u:\s)", r"\S": r"(?u:\S)"}
    pieces = r"\\.|\[\^\]|\[(?:\\.|[^\]\\])*\]|\$|\(\?<(?![=!])"
    pattern = re.sub(pieces, lambda piece: changes.get(piece[0], piece[0]), pattern)
    return f"(?a){pattern}" if re.search(r"\\[dwbDWB]", pattern) else pattern
