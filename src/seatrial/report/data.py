"""The JSON that scripts read."""

from typing import Any

import msgspec

from seatrial.masking import masked, without_secrets
from seatrial.model.diagnosis import Diagnosis
from seatrial.model.run import Preview, Run, SuiteStamp
from seatrial.model.verdict import Finding, Verdict
from seatrial.report.verdicts import TOP_PATTERNS

FORMAT = 1

_OF_A_RUN = (
    *("id", "target", "cases", "trials", "errors", "cached", "metrics", "unmeasured"),
    *("started", "state", "problem", "partial", "spent", "retries", "judge_calls", "judge_spent"),
    *("unlabelled", "error_messages", "cut_short", "shortened", "contaminated"),
    *("configuration", "findings", "recovered", "user_calls", "user_spent"),
)
_OF_A_PREVIEW = (
    *("suite", "cases", "calls", "cost", "cached"),
    *("variant_calls", "repeat_calls", "judge_calls", "confirmation_calls", "user_calls"),
)
_OF_A_VERDICT = (
    *("changes", "broken_rules", "untested", "flips", "flips_p", "detectable"),
    *("problems", "warnings", "notes", "reruns", "spent", "waiver"),
    *("breaks", "fixes", "break_test", "detectable_breaks", "drift"),
)


def encode(document: dict[str, Any], *, is_local: bool) -> bytes:
    """Return a document as indented JSON. Unless it `is_local`, personal data is masked too."""
    safe = without_secrets(document) if is_local else masked(document)
    return msgspec.json.format(msgspec.json.encode(safe)) + b"\n"


def of_runs(runs: list[Run], suite: SuiteStamp | None = None) -> dict[str, Any]:
    """Return the document for some runs. `suite` is used only if there are none."""
    return {
        "format": FORMAT,
        "suite": runs[-1].suite if runs else suite,
        "runs": list(map(_of_run, runs)),
    }


def _of_run(run: Run) -> dict[str, Any]:
    benchmarks = {name: each.benchmark for name, each in run.scenarios.items() if each.benchmark}
    left_out = {name: each.left_out for name, each in run.scenarios.items() if each.left_out}
    return {key: getattr(run, key) for key in _OF_A_RUN} | {
        "benchmarks": benchmarks,
        "left_out": left_out,
    }


def of_verdict(verdict: Verdict, suite: SuiteStamp | None = None) -> dict[str, Any]:
    """Return the document for a verdict, which extends that of its run."""
    return (
        of_runs([verdict.run] if verdict.run else [], suite)
        | {"verdict": verdict.status, "baseline": verdict.baseline and verdict.baseline.id}
        | {"findings": list(map(_of_finding, verdict.findings))}
        | {key: getattr(verdict, key) for key in _OF_A_VERDICT}
        | {"baseline_mixed": verdict.baseline.mixed if verdict.baseline else []}
        | {"configuration_changes": verdict.configuration}
        | of_diagnosis(verdict.diagnosis or Diagnosis(), TOP_PATTERNS)
    )


def _of_finding(finding: Finding) -> dict[str, Any]:
    scenarios = {scenario for scenario, _ in finding.cases}
    scenario = finding.scenario or (scenarios.pop() if len(scenarios) == 1 else None)
    said = {"kind": finding.kind, "level": finding.level, "text": finding.text}
    return said | {"scenario": scenario, "cases": [case for _, case in finding.cases]}


def of_diagnosis(diagnosis: Diagnosis, most: int | None = None) -> dict[str, Any]:
    """Return the keys that say why, with the strongest patterns or with all."""
    return {
        "patterns": diagnosis.patterns[:most],
        "searches": diagnosis.searches,
        "explanations": diagnosis.explanations,
    }


def of_preview(preview: Preview) -> dict[str, Any]:
    """Return the document for a dry run."""
    return {"format": FORMAT} | {key: getattr(preview, key) for key in _OF_A_PREVIEW}
