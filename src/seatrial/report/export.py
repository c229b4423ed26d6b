"""Exports a run with one line for each trial, as JSON or CSV."""

import csv
from collections.abc import Iterable, Iterator
from io import StringIO
from typing import Any

import msgspec

from seatrial.masking import without_secrets
from seatrial.model.trial import FURTHER_MEASURES, Reply, Trial
from seatrial.text.cells import as_cell
from seatrial.util.writing import Kind

_OF_THE_REPLY = ("latency", "input_tokens", "output_tokens", "cost", "model", "cut_short")
_OF_A_LOCAL_MODEL = ("likelihood", "examples_dropped", "input_cut")
_OF_AN_AGENT = ("sources", "turns", "tool_calls", "state")

EXPORT = Kind(
    "export", rb'scenario,case,variant|\{"scenario":"[^\n]*?","case":"[^\n]*?","variant":"'
)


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
