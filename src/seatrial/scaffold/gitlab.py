"""Reads a project's GitLab configuration, to put a job in the pipeline that decides a merge."""

import ast
import json
import re
from collections.abc import Iterator
from enum import IntEnum
from pathlib import Path
from typing import Any

import yaml

from seatrial.errors import InputError
from seatrial.util.reading import read_text

_MERGE_REQUESTS = '$CI_PIPELINE_SOURCE == "merge_request_event"'
_BRANCHES = "$CI_COMMIT_BRANCH && $CI_COMMIT_BRANCH != $CI_DEFAULT_BRANCH"
# GitLab's variables in the two pipelines that a merge request can have. None is unset, and one
# that is not listed may have any value. A value in <> stands for any that is set.
_IN_BOTH = {"CI_COMMIT_TAG": None, "CI_DEFAULT_BRANCH": "<default>"}
_IN_REQUEST = _IN_BOTH | {
    "CI_PIPELINE_SOURCE": "merge_request_event",
    "CI_COMMIT_BRANCH": None,
    "CI_MERGE_REQUEST_ID": "<id>",
    "CI_MERGE_REQUEST_IID": "<id>",
}
_IN_BRANCH = _IN_BOTH | {
    "CI_PIPELINE_SOURCE": "push",
    "CI_COMMIT_BRANCH": "<branch>",
    "CI_COMMIT_REF_NAME": "<branch>",
    "CI_OPEN_MERGE_REQUESTS": "<ids>",
}
_OPERAND = r"""\$\{?\w+\}?|"[^"]*"|'[^']*'|/(?:\\.|[^/\\])*/\w*|null"""
_COMPARISON = re.compile(rf"({_OPERAND})(?:\s*([=!][=~])\s*({_OPERAND}))?")
_UNKNOWN_JOB = {"rules": [{"if": "$UNKNOWN"}]}
_WORKFLOW_TEMPLATES = {
    "Workflows/MergeRequest-Pipelines.gitlab-ci.yml": _MERGE_REQUESTS,
    "Workflows/Branch-Pipelines.gitlab-ci.yml": _BRANCHES,
}


class _Truth(IntEnum):
    """Whether a condition holds. `min` of several is their "and", and `max` their "or"."""

    NO = -1
    MAYBE = 0
    YES = 1


def place_in(main: Path, job_file: Path) -> tuple[str, str]:
    """Return the stage and rules that fit a job to a GitLab project, and a note on the choice.

    Where a merge request has a pipeline, that alone decides whether it may merge. So the job
    must be in that pipeline if there is one, and must not start one beside the branch's.
    """
    try:
        pipeline = _Pipeline(main, job_file)
        requests = pipeline.allows(_IN_REQUEST)
        branches = pipeline.allows(_IN_BRANCH)
        has_requests = min(requests, pipeline.has_job_for_requests())
        stage = pipeline.stage()
    # A file that is not as GitLab describes may have any type in any place.
    except (InputError, yaml.YAMLError, AttributeError, TypeError, ValueError, RecursionError):
        requests = branches = has_requests = _Truth.MAYBE
        stage = ""
    if not main.exists() or has_requests == _Truth.YES or branches == _Truth.NO:
        conditions = [_MERGE_REQUESTS]
        allowed = requests
        note = "The job runs in merge request pipelines."
    elif has_requests == _Truth.NO:
        conditions = [_BRANCHES]
        allowed = branches
        note = "The job runs in branch pipelines, as your merge requests have none of their own."
    else:
        conditions = [_MERGE_REQUESTS, _BRANCHES]
        allowed = max(requests, branches)
        stage = ".post  # in this stage, a job never starts a pipeline by itself\n  needs: []"
        note = (
            "It is not clear from .gitlab-ci.yml which pipeline decides a merge, so the job runs "
            "in whichever your other jobs start. With both kinds, it runs twice."
        )
    if allowed == _Truth.NO:
        note = (
            "The job will NOT run: your `workflow` rules give a merge request no pipeline. "
            f"Put `- if: {_MERGE_REQUESTS}` first among them."
        )
    elif allowed == _Truth.MAYBE or len(conditions) > 1:
        note += ' A change with no pipeline is not gated, so turn on "Pipelines must succeed".'
    rules = "".join(f"\n    - if: {condition}" for condition in conditions)
    return f"  stage: {stage}\n  rules:{rules}", note


class _GitLabLoader(yaml.SafeLoader):
    """Reads `!reference [job, key]` as a tuple."""


_GitLabLoader.add_constructor(
    "!reference", lambda _, node: tuple(each.value for each in node.value)
)


class _Pipeline:
    """A project's GitLab configuration, with the local files that it includes."""

    def __init__(self, main: Path, job_file: Path) -> None:
        self._root = main.parent
        self._seen = {job_file}
        self._config = self._read(main)

    def _read(self, file: Path) -> dict[str, Any]:
        if file in self._seen:
            return {}
        self._seen.add(file)
        *_, own = None, *yaml.load_all(read_text(file), _GitLabLoader)  # `spec` may come first
        config: dict[str, Any] = {}
        for entry in _listed((own or {}).pop("include", None)):
            for included in self._included({"local": entry} if isinstance(entry, str) else entry):
                config = _merged(config, included)
        return _merged(config, own or {})

    def _included(self, entry: dict[str, Any]) -> Iterator[dict[str, Any]]:
        """Yield what an entry of `include` brings. One that is not here may bring anything."""
        pattern = re.sub(r"\*\*(?!/)", "**/*", entry.get("local", "").lstrip("/"))
        files = sorted(self._root.glob(pattern)) if pattern else []
        condition = _WORKFLOW_TEMPLATES.get(entry.get("template", ""))
        if "rules" in entry or not (files or condition or self._root / pattern in self._seen):
            yield {"workflow": _UNKNOWN_JOB, "an included job": _UNKNOWN_JOB}
        elif condition:
            yield {"workflow": {"rules": [{"if": condition}]}}
        else:
            yield from map(self._read, files)

    def _section(self, name: str) -> dict[str, Any]:
        """Return a job or a template, with what it extends."""
        own = self._config.get(name, _UNKNOWN_JOB)
        inherited: dict[str, Any] = {}
        for parent in _listed(own.get("extends")):
            inherited = _merged(inherited, self._section(parent))
        return _merged(inherited, own)

    def _flat(self, value: Any) -> list[Any]:
        """Return a value as a flat list, with its references followed."""
        if isinstance(value, tuple):
            name, *keys = value
            value = self._section(name) if keys else self._config.get(name, _UNKNOWN_JOB["rules"])
            for key in keys:
                value = value[key] if key in value else _UNKNOWN_JOB["rules"]
            return self._flat(value)
        if isinstance(value, list):
            return [item for each in value for item in self._flat(each)]
        return _listed(value)

    def _workflow_rules(self) -> list[Any]:
        return self._flat(self._config.get("workflow", {}).get("rules"))

    def stage(self) -> str:
        """Return the stage for a new job, as YAML."""
        stages = [e for e in self._flat(self._config.get("stages")) if e not in (".pre", ".post")]
        return "test" if not stages or "test" in stages else json.dumps(stages[0])

    def allows(self, variables: dict[str, str | None]) -> _Truth:
        """Whether the `workflow` rules let a pipeline with these variables start."""
        rules = self._workflow_rules()
        return _rules_admit(rules, variables) if rules else _Truth.YES

    def has_job_for_requests(self) -> _Truth:
        """Whether any job would start a merge request pipeline."""
        found = _Truth.NO
        for name, value in self._config.items():
            is_keyword = name in ("default", "variables", "workflow", "image", "cache")
            if isinstance(value, dict) and not is_keyword and not str(name).startswith("."):
                found = max(found, self._runs_for_requests(self._section(name)))
        return found

    def _runs_for_requests(self, job: dict[str, Any]) -> _Truth:
        if job.get("stage") in (".pre", ".post"):
            return _Truth.NO
        if job.get("rules") is not None:
            return _rules_admit(self._flat(job["rules"]), _IN_REQUEST)
        only = self._policy(job.get("only"))
        if "refs" not in only and (only or not self._workflow_rules()):
            return _Truth.NO  # `refs` is then [branches, tags]
        excluded = max(self._policy(job.get("except")).values(), default=_Truth.NO)
        return min([*only.values(), _Truth(-excluded)])

    def _policy(self, policy: Any) -> dict[str, _Truth]:
        """Return whether each key of an `only` or `except` holds in a merge request pipeline."""
        if not isinstance(policy, dict):
            policy = {"refs": policy} if policy else {}
        found = dict.fromkeys(policy, _Truth.MAYBE)
        if "refs" in policy:
            refs = [ref.partition("@")[0] for ref in self._flat(policy["refs"])]
            found["refs"] = _Truth.YES if "merge_requests" in refs else _Truth.NO
        if "variables" in policy:
            found["variables"] = max(_holds(e, _IN_REQUEST) for e in policy["variables"])
        return found


def _listed(value: Any) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def _merged(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """Merge as GitLab does: mappings key by key, while any other value replaces the earlier."""
    merged = base | over
    for key in base.keys() & over.keys():
        if isinstance(base[key], dict) and isinstance(over[key], dict):
            merged[key] = _merged(base[key], over[key])
    return merged


def _rules_admit(rules: list[Any], variables: dict[str, str | None]) -> _Truth:
    """Whether the first rule that matches is one that lets a job or a pipeline run."""
    admitted = _Truth.NO
    for rule in reversed(rules):
        matches = _holds(rule["if"], variables) if "if" in rule else _Truth.YES
        if "changes" in rule or "exists" in rule:
            matches = min(matches, _Truth.MAYBE)
        outcome = _Truth.NO if rule.get("when") == "never" else _Truth.YES
        if matches == _Truth.YES:
            admitted = outcome
        elif matches == _Truth.MAYBE and outcome != admitted:
            admitted = _Truth.MAYBE
    return admitted


def _holds(condition: str, variables: dict[str, str | None]) -> _Truth:
    """Evaluate an `if`. Each comparison becomes a name, and Python parses the logic around them."""
    logic = _COMPARISON.sub(lambda found: f" {_compared(found, variables).name} ", condition)
    logic = logic.replace("&&", " and ").replace("||", " or ").replace("!", " not ")
    try:
        return _truth_of(ast.parse(" ".join(logic.split()), mode="eval").body)
    except SyntaxError:
        return _Truth.MAYBE


def _truth_of(node: ast.expr) -> _Truth:
    if isinstance(node, ast.BoolOp):
        combine = min if isinstance(node.op, ast.And) else max
        return combine(map(_truth_of, node.values))
    if isinstance(node, ast.UnaryOp):
        return _Truth(-_truth_of(node.operand))
    return _Truth.__members__.get(ast.unparse(node), _Truth.MAYBE)


def _compared(comparison: re.Match[str], variables: dict[str, str | None]) -> _Truth:
    """Evaluate a lone variable, or two operands with ==, !=, =~ or !~ between them."""
    left, operator, right = comparison.groups()
    values: list[str | None] = []
    for operand in filter(None, (left, right)):
        name = operand.strip("${}")
        if name in variables:
            values.append(variables[name])
        elif name == "null" or (name.startswith("CI_MERGE_REQUEST_") and variables == _IN_BRANCH):
            values.append(None)
        elif operand.startswith("$"):
            return _Truth.MAYBE
        else:
            values.append(operand[1:-1])
    if not operator:
        holds = bool(values[0])
    elif operator.endswith("="):
        holds = values[0] == values[1]
    elif values[0] is None:
        holds = False
    elif not values[0].startswith("<") and re.fullmatch(r"/\^?[\w|]+\$?/", right):
        holds = bool(re.search(right[1:-1], values[0]))
    else:
        return _Truth.MAYBE
    return _Truth.YES if holds != (operator in ("!=", "!~")) else _Truth.NO
