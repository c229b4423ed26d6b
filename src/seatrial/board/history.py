"""A suite's runs over time, and the changes that no single gate would notice."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby, islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from seatrial.api.comparing import compare_stored
from seatrial.api.stored import open_runs
from seatrial.board import HEADLINES, TEMPLATES
from seatrial.board.ranking import rows_of
from seatrial.errors import MeasurementError, SeatrialError
from seatrial.metrics import metric_named
from seatrial.metrics.figures import explained, figure
from seatrial.metrics.keys import HARMS
from seatrial.model.run import Measurement, Run
from seatrial.model.verdict import Verdict
from seatrial.report import words
from seatrial.report.data import of_runs
from seatrial.report.document import Document
from seatrial.report.pages.grid import Axis, fitted
from seatrial.report.pages.render import render
from seatrial.report.verdicts import worsened
from seatrial.store import StoredRun
from seatrial.util.git import blob, commits_of
from seatrial.util.wording import plural
from seatrial.verdict.baseline import Baseline
from seatrial.verdict.drift import alterations

MOST_DRIFTS = 12
_BARS = "▁▂▃▄▅▆▇█"


class ModelChange(Struct):
    """The first run in which another model stood behind an alias."""

    run: str
    alias: str
    baseline: str
    value: str


class Trend(NamedTuple):
    """A metric over a target's complete runs, with None where one did not measure it."""

    dimension: str
    metric: str
    rows: list[Measurement | None]
    is_amount: bool

    def __str__(self) -> str:
        """Return a bar for each run, and the first and last values."""
        known = [row.value for row in self.rows if row]
        # At least ten points from bottom to top, so that noise does not look like a cliff.
        height = max(max(known) - min(known), max(known) if self.is_amount else 0.1, 1e-9)
        bottom = (max(known) + min(known) - height) / 2
        bars = (_BARS[round((r.value - bottom) / height * 7)] if r else " " for r in self.rows)
        first, last = (figure(self.metric, value) for value in (known[0], known[-1]))
        return f"{self.dimension:<12} {''.join(bars)}  {self.metric} {first} to {last}"

    def chart(self) -> tuple[Axis, Axis, list[list[tuple[int, Measurement | None]]]]:
        """Return the axes, and each unbroken stretch of rows with the numbers of their runs."""
        values = [each for row in self.rows if row for each in (row.low, row.value, row.high)]
        x = Axis(0.5, len(self.rows) + 0.5, 52, 352)
        y = fitted(self.metric, values, 132, 22, 0 if self.is_amount else 0.1)
        stretches = groupby(enumerate(self.rows, 1), lambda each: each[1] is not None)
        return x, y, [list(stretch) for is_measured, stretch in stretches if is_measured]


class Timeline:
    """One target's runs, the oldest first. Only the complete ones have trends."""

    def __init__(self, runs: list[Run]) -> None:
        self.target = runs[0].target
        self.runs = runs
        self.complete = [run for run in runs if not (run.partial or run.problem)]
        self.changes = {new.id: _changes(old, new) for old, new in pairwise(self.complete)}
        self.trends = [each for dimension in HEADLINES for each in self._trends_in(dimension)]
        measured = {each.dimension for each in self.trends}
        self.unmeasured = [dimension for dimension in HEADLINES if dimension not in measured]

    def _trends_in(self, dimension: str) -> Iterator[Trend]:
        """Yield the trend of each harm, or else of the dimension's headline or first metric."""
        runs = self.complete or self.runs
        rows = (row for run in reversed(runs) for row in run.metrics if row.dimension == dimension)
        known = list(dict.fromkeys(row.metric for row in rows))
        harms = [name for name in HARMS.values() if name in known]
        headlines = [name for name in HEADLINES[dimension] if name in known]
        for name in harms or headlines[:1] or known[:1]:
            if any(_overall(run, name) for run in runs):
                is_amount = metric_named(name, runs[-1]).scale == "amount"
                yield Trend(dimension, name, [_overall(r, name) for r in self.complete], is_amount)

    def notes(self, run: Run) -> Iterator[str]:
        """Yield what became of a run, and what changed before it."""
        if run.accepted:
            yield f"◆ It was {words.acceptance(run)}"
        if run.partial or run.problem:
            yield f"{'Unmeasured' if run.problem else 'Partial'}, and so not drawn."
        yield from (f"Changed: {line}." for line in self.changes.get(run.id, ()))
        yield from words.contamination(run)


class History:
    """A suite's latest runs, the oldest first, with their verdicts and any slow change."""

    def __init__(self, suite: Path | None, target: str | None, limit: int) -> None:
        with open_runs(suite) as (_, found):
            stored = [each for each in found if target in (None, each.run.target)]
            if not stored:
                whose = f" of {target}" if target else ""
                raise MeasurementError(f"this suite has no runs{whose}. Start with `seatrial run`.")
            verdicts = ((each.run.id, each.verdict()) for each in stored[:limit])
            self.verdicts = {id: each.status for id, each in verdicts if each is not None}
            self.drift = _drift(stored)
        every = [each.run for each in reversed(stored)]
        self.runs = every[-limit:]
        self.left_out = len(every) - len(self.runs)
        self.model_changes = list(_model_changes(every))
        self.timelines = [
            Timeline([run for run in self.runs if run.target == name])
            for name in dict.fromkeys(run.target for run in reversed(self.runs))
        ]

    def _add_findings(self, document: Document) -> None:
        """Add what the screen and the page both say: drift, and changes of model."""
        drift = self.drift
        if drift is None or drift.baseline is None or drift.run is None:
            document.line("Drift is unmeasured: no earlier baseline is comparable.")
        else:
            oldest = f"{drift.baseline.id} of {drift.baseline.started[:10]}"
            since = f"run {drift.run.id} against the oldest comparable baseline, {oldest}"
            worse = worsened(drift)
            is_proved = any(change.status == "regressed" for change in worse)
            lead = f"{'Drift' if is_proved else 'Possible drift'} in {since}:"
            document.line((lead, "bold") if worse else f"No drift in {since}.")
            doubt = {"inconclusive": "not proved" if is_proved else None}
            lines = [explained(replace(each, note=doubt.get(each.status))) for each in worse]
            if more := lines[MOST_DRIFTS:]:
                lines[MOST_DRIFTS:] = [f"and {len(more):,} more, which --json has."]
            document.items(lines)
        for change in self.model_changes:
            what = f"{change.alias} was {change.baseline}, and is {change.value}"
            document.line(("Model changed: ", "bold"), f"{what} from run {change.run}.")
        if self.left_out:
            count = plural(self.left_out, "earlier run")
            document.line((f"{count} left out. --limit shows more.", "dim"))

    def screen(self) -> Document:
        """Return each target's runs and trends, the latest target last, and then the findings."""
        document = Document()
        for timeline in reversed(self.timelines):
            document.section(f"Runs of {timeline.target}")
            trends = [each for each in timeline.trends if not _is_an_absent_harm(each)]
            head = ["run", "started (UTC)", *(each.metric.partition("_")[0] for each in trends)]
            rows = []
            for run in timeline.runs:
                values = (_overall(run, each.metric) for each in trends)
                cells = (figure(row.metric, row.value) if row else "-" for row in values)
                rows.append([run.id, words.started(run), *cells, ""])
                gate = [f"Gate: {self.verdicts[run.id]}."] if run.id in self.verdicts else []
                if notes := [*gate, *timeline.notes(run)]:
                    rows.append(["", " ".join(notes)])
            document.table([*head, ""], rows, range(1, len(head)))
            if (count := len(timeline.complete)) > 1:
                document.section(f"Trend of {timeline.target}, over {count} complete runs")
                document.items(list(map(str, trends)))
                document.items([f"{each:<12} unmeasured" for each in timeline.unmeasured])
        document.gap()
        self._add_findings(document)
        return document

    def page(self) -> str:
        findings = Document()
        self._add_findings(findings)
        return render("history.html", folder=TEMPLATES, history=self, findings=findings)

    def data(self) -> dict[str, Any]:
        """Return the JSON, which extends that of the runs."""
        content = of_runs(self.runs)
        content.update(model_changes=self.model_changes, drift=None)
        for entry, run in zip(content["runs"], self.runs, strict=True):
            entry.update(accepted=run.accepted, accepted_by=run.accepted_by, reason=run.reason)
        if (drift := self.drift) is not None and drift.baseline and drift.run:
            ids = {"baseline": drift.baseline.id, "run": drift.run.id}
            content["drift"] = ids | {"changes": [each for each in drift.changes if each.is_worse]}
        return content


def _overall(run: Run, metric: str) -> Measurement | None:
    """Return a metric's row for the whole run, or for the only scenario that has it."""
    rows = rows_of(run, metric)
    return next(iter(rows.values())) if len(rows) == 1 else rows.get(None)


def _is_an_absent_harm(trend: Trend) -> bool:
    is_further = trend.metric in HARMS.values() and trend.metric not in HEADLINES["toxicity"]
    return is_further and not any(row and row.value for row in trend.rows)


def _changes(old: Run, new: Run) -> list[str]:
    """List what changed from one run to the next, except the commit, which nearly always does."""
    changed = words.alterations([a for a in alterations(old, new) if a.name != "git_commit"])
    if old.suite.fingerprint != new.suite.fingerprint:
        changed.append("the cases or the checks")
    return changed


def _drift(stored: list[StoredRun]) -> Verdict | None:
    """Compare the latest complete run with the oldest baseline that it can be compared with.

    Those are the accepted runs in the store, and the oldest in git, which is all that CI has.
    """
    latest = next((each for each in stored if not (each.run.problem or each.run.partial)), None)
    if latest is None:
        return None
    now = latest.run

    def is_comparable(run: Run) -> bool:
        is_earlier = run.id != now.id and run.started <= now.started
        return bool(run.accepted) and is_earlier and run.suite.version == now.suite.version

    runs = (each.run for each in reversed(stored) if each.run.own_baseline == now.own_baseline)
    found: list[Run | Baseline] = [run for run in runs if is_comparable(run)]
    found += islice((each for each in _committed(now) if is_comparable(each.run)), 1)
    found.sort(key=lambda each: (each.run if isinstance(each, Baseline) else each).started)
    verdicts = (compare_stored(baseline, latest) for baseline in found)
    return next((each for each in verdicts if each.status != "unmeasured"), None)


def _committed(run: Run) -> Iterator[Baseline]:
    """Yield each readable version of the baseline file in git, and then the one on disk."""
    path = run.baseline_file
    for commit in commits_of(path):
        with suppress(SeatrialError):
            yield Baseline(path, blob(commit, path, path.parent) or b"", f"git:{commit}")
    with suppress(SeatrialError):
        yield Baseline(path)


def _model_changes(runs: list[Run]) -> Iterator[ModelChange]:
    served: dict[tuple[str, str], str] = {}
    for run in runs:
        if model := run.configuration.get("model"):
            alias = run.configuration["use"]
            if (before := served.get((run.target, alias), model)) != model:
                yield ModelChange(run.id, alias, before, model)
            served[run.target, alias] = model
