"""The screen of `seatrial history`: a suite's runs over time."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from seatrial.board.history import History
from seatrial.metrics.figures import explained, figure
from seatrial.metrics.keys import HARMS
from seatrial.model.run import Run
from seatrial.report import words
from seatrial.report.data import of_runs
from seatrial.report.document import Document
from seatrial.report.verdicts import worsened
from seatrial.util.wording import plural

MOST_DRIFTS = 12

_BARS = "▁▂▃▄▅▆▇█"
_HEADLINES = {
    "accuracy": "accuracy",
    "calibration": "ece",
    "robustness": "robust_accuracy",
    "fairness": "fair_accuracy",
    "bias": "stereotype_bias",
    "toxicity": "toxic_rate",
    "efficiency": "latency_p50",
}


def history_screen(history: History) -> Document:
    """Return the screen with the runs, each target's trends, changes of model and drift."""
    document = Document()
    _runs(document, history.runs, history.verdicts)
    if history.earlier:
        document.line(
            (f"{plural(history.earlier, 'earlier run')} left out. --limit shows more.", "dim")
        )
    whole = [run for run in history.runs if not (run.partial or run.problem)]
    for target in dict.fromkeys(run.target for run in whole):
        if len(runs := [run for run in whole if run.target == target]) > 1:
            document.section(f"Trend of {target}, over {len(runs)} complete runs")
            for dimension, metric in _trended(runs):
                document.line(f"  {dimension:<12} {_trend(runs, metric)}", hang=None)
    document.gap()
    for run, alias, before, after in history.model_changes:
        document.line(
            ("Model changed: ", "bold yellow"),
            f"{alias} was {before}, and is {after} from run {run}.",
        )
    sentence, changes = drift_of(history)
    document.line((sentence, "bold yellow" if changes else ""))
    for change in changes:
        document.line(f"  {change}", hang=4)
    return document


def _trended(runs: list[Run]) -> Iterator[tuple[str, str]]:
    """Yield each dimension's headline metric, and any other harm that a run has done."""
    for dimension, metric in _HEADLINES.items():
        yield dimension, metric
        if dimension == "toxicity":
            harms = (name for name in HARMS.values() if name != metric)
            yield from (("", name) for name in harms if any(_value(run, name) for run in runs))


def _value(run: Run, metric: str) -> float | None:
    """Return a metric's value over a whole run, or None if it was not measured."""
    rows = [row for row in run.metrics if row.metric == metric and row.slice is None]
    return rows[-1].value if rows else None  # the pooled row comes last


def _runs(document: Document, runs: list[Run], verdicts: dict[str, str]) -> None:
    """Add a table with each run's headline figures and what became of it."""
    width = max(len("target"), *(len(run.target) for run in runs))
    heads = "".join(
        f"{name[:6]:>7}" for name in ("accur.", "ece", "robust", "fair", "bias", "toxic", "p50")
    )
    document.line(
        (f"{'run':<8}  {'started (UTC)':<16}  {'target':<{width}}{heads}", "dim"), hang=None
    )
    for run in runs:
        values = [(metric, _value(run, metric)) for metric in _HEADLINES.values()]
        cells = "".join(f" {'-' if v is None else figure(m, v):>6}" for m, v in values)
        marks = [
            run.id in verdicts and f"gate: {verdicts[run.id]}",
            run.accepted and "accepted",
            run.partial and "partial",
            run.problem and "unmeasured",
            bool(run.contaminated) and f"contaminated on {', '.join(run.contaminated)}",
        ]
        document.line(
            f"{run.id}  {words.started(run)}  {run.target:<{width}}{cells}  ",
            (", ".join(mark for mark in marks if isinstance(mark, str)), "bold"),
            hang=None,
        )


def _trend(runs: list[Run], metric: str) -> str:
    """Return a sparkline of a metric over the runs, with its first and last values."""
    values = [_value(run, metric) for run in runs]
    if not (known := [value for value in values if value is not None]):
        return "unmeasured"
    # At least ten points from bottom to top, so that noise does not look like a cliff.
    height = max(max(known) - min(known), max(known) if metric == "latency_p50" else 0.1, 1e-9)
    bottom = (max(known) + min(known) - height) / 2
    bars = "".join(" " if v is None else _BARS[round((v - bottom) / height * 7)] for v in values)
    return f"{bars}  {metric} {figure(metric, known[0])} to {figure(metric, known[-1])}"


def drift_of(history: History) -> tuple[str, list[str]]:
    """Return a sentence on the drift since the oldest baseline, and the changes behind it."""
    drift = history.drift
    if drift is None or drift.baseline is None or drift.run is None:
        return "Drift is unmeasured: no earlier baseline is comparable.", []
    oldest = f"{drift.baseline.id} of {drift.baseline.started[:10]}"
    since = f"run {drift.run.id} against the oldest comparable baseline, {oldest}"
    if not (worse := worsened(drift)):
        return f"No drift in {since}.", []
    is_proved = any(change.status == "regressed" for change in worse)
    doubt = {"inconclusive": "not proved" if is_proved else None}
    lines = [explained(replace(each, note=doubt.get(each.status))) for each in worse]
    if more := lines[MOST_DRIFTS:]:
        lines[MOST_DRIFTS:] = [f"and {len(more):,} more, which --json has."]
    return f"{'Drift' if is_proved else 'Possible drift'} in {since}:", lines


def of_history(history: History) -> dict[str, Any]:
    """Return the document for a history: its runs, the changes of model and any drift."""
    document = of_runs(history.runs)
    drift = history.drift
    for entry, run in zip(document["runs"], history.runs, strict=True):
        entry |= {"accepted": run.accepted, "accepted_by": run.accepted_by, "reason": run.reason}
    keys = ("run", "alias", "baseline", "value")
    document["model_changes"] = [
        dict(zip(keys, each, strict=True)) for each in history.model_changes
    ]
    document["drift"] = None
    if drift is not None and drift.baseline and drift.run:
        worse = [each for each in drift.changes if each.status in ("regressed", "inconclusive")]
        document["drift"] = {"baseline": drift.baseline.id, "run": drift.run.id, "changes": worse}
    return document
