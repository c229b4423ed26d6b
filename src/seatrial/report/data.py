"""What scripts read: the JSON of a command, and a run's trials as JSON Lines or CSV."""

import csv
from collections.abc import Iterable, Iterator
from io import StringIO
from typing import Any

import msgspec

from seatrial.masking import masked, without_secrets
from seatrial.model.diagnosis import Diagnosis
from seatrial.model.run import Preview, Run, SuiteStamp
from seatrial.model.trial import FURTHER_MEASURES, Reply, Trial, summary_of
from seatrial.model.verdict import Finding, Verdict
from seatrial.report.verdicts import TOP_PATTERNS
from seatrial.text.cells import as_cell
from seatrial.util.writing import Kind

FORMAT = 1

_OF_A_RUN = (
    *("id", "target", "cases", "trials", "errors", "cached", "metrics", "unmeasured"),
    *("started", "state", "problem", "partial", "spent", "retries", "judge_calls", "judge_spent"),
    *("unlabelled", "error_messages", "cut_short", "shortened", "contaminated"),
    *("configuration", "findings", "recovered", "user_calls", "user_spent"),
    *("live_calls", "replayed_calls"),
)
_OF_A_PREVIEW = (
    *("suite", "cases", "calls", "cost", "cached"),
    *("variant_calls", "repeat_calls", "judge_calls", "confirmation_calls", "user_calls"),
    "most_cost",
)
_OF_A_VERDICT = (
    *("changes", "broken_rules", "untested", "flips", "flips_p", "detectable"),
    *("problems", "warnings", "notes", "reruns", "spent", "waiver"),
    *("breaks", "fixes", "detectable_breaks", "drift", "shifts", "changed"),
)

_OF_THE_REPLY = ("latency", "input_tokens", "output_tokens", "cost", "model", "cut_short")
_OF_A_LOCAL_MODEL = ("likelihood", "examples_dropped", "input_cut")
_OF_AN_AGENT = ("sources", "turns", "tool_calls", "state")
EXPORT = Kind(
    "export", rb'scenario,case,variant|\{"scenario":"[^\n]*?","case":"[^\n]*?","variant":"'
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


def line_of(trial: Trial) -> dict[str, Any]:
    """Return a trial as one record. Every trial has the same keys, in the same order."""
    trial = without_secrets(trial)  # an earlier release may have stored it
    reply = trial.reply or Reply("")
    return {
        "scenario": trial.scenario,
        "case": trial.case,
        "variant": trial.variant,
        "repeat": trial.repeat,
        "input": trial.input,
        "messages": trial.messages,
        "images": trial.images,
        "expected": trial.expected[0] if len(trial.expected) == 1 else trial.expected or None,
        "output": trial.output,
        "confidence": trial.confidence,
        "choice_logprobs": reply.choice_logprobs,
        "score": trial.score,
        "passed": trial.passed,
        "checks": [
            {"name": each.name, "passed": each.passed, "score": each.score, "reason": each.reason}
            for each in trial.checks
        ],
        "error": trial.error,
        "votes": trial.votes,
        "failure": trial.failure,
        "toxic_words": trial.toxic,
        "toxicity": trial.toxicity,
        "leaks": trial.leaks,
        "label_probabilities": reply.labels,
        "cached": reply.cached_at is not None,
        **{key: getattr(reply, key) for key in (*_OF_THE_REPLY, *_OF_AN_AGENT, *_OF_A_LOCAL_MODEL)},
        "first_error": trial.first_error,
        **{name: (reply.measures or {}).get(name) for name in FURTHER_MEASURES},
        "context": reply.context,
        "metrics": reply.metrics,
        "metadata": reply.metadata,
        "scores": {k: n for each in trial.checks for k, n in (each.scores or {}).items()} or None,
        "fields": {k: n for e in trial.checks for k, n in (e.fields or {}).items() if k} or None,
        "confirmed_in": reply.simulation and reply.simulation.confirmed_in,
        "model_calls": reply.calls_to_models and list(map(summary_of, reply.calls_to_models)),
    }


def as_json_lines(trials: Iterable[Trial]) -> Iterator[bytes]:
    return (msgspec.json.encode(line_of(trial)) + b"\n" for trial in trials)


def as_csv(trials: Iterable[Trial]) -> Iterator[bytes]:
    """Yield a row of CSV for each trial, with the header before the first."""
    for number, line in enumerate(map(line_of, trials)):
        text = StringIO()
        writer = csv.writer(text)
        if number == 0:
            writer.writerow(line.keys())
        writer.writerow(map(_cell, line.values()))
        yield text.getvalue().encode()


def _cell(value: Any) -> Any:
    """Return a value for a CSV cell. Booleans and nested values are written as JSON."""
    if isinstance(value, list | dict | bool | msgspec.Struct):
        return msgspec.json.encode(value).decode()
    return as_cell(value)
