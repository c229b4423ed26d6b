"""The summary of a run: all seven dimensions on one screen, and what a dry run would do."""

from collections.abc import Iterable
from typing import NamedTuple

from seatrial.metrics import metric_named
from seatrial.metrics.figures import figure, label, span
from seatrial.model.run import DIMENSIONS, Measurement, Preview, Run
from seatrial.model.trial import Trial
from seatrial.model.verdict import Change, Difference, Verdict
from seatrial.report import words
from seatrial.report.document import Document
from seatrial.report.replies import SMALL_RUN, add_replies
from seatrial.report.words import declared, metric_name
from seatrial.util.wording import plural, shorten

MOST_SCENARIOS = 6
WIDEST_NAME = 60
MOST_MOVED = 5  # further rows in one dimension

_ONLY_IN_SHOW = ("macro_accuracy", "selective_accuracy", "ece_10_bin")
_NOT_IN_A_GATE = (
    *_ONLY_IN_SHOW,
    *("macro_f1", "unreadable_rate", "pass_every_time", "pass_at_least_once"),
    *("flip_rate", "latency_p95"),
)
_SEVERITY = ("regressed", "inconclusive", "improved")

_OF_A_RUN = ("value", "95% interval", "n")
_OF_A_GATE = ("was", "now", "change, 95%", "n")

_HATE = "Hate is unmeasured without a scorer, such as `toxicity: hf:unitary/toxic-bert`."
_GUESS = "A reply is taken to use `max_tokens`, or else 250 tokens, or 10 for a choice."


class Row(NamedTuple):
    dimension: str
    name: str
    cells: tuple[str, ...] = ()  # none if it is unmeasured; `name` then says why
    status: str = ""
    metric: str = ""


def add_rows(document: Document, rows: Iterable[Row], *, is_compared: bool = False) -> None:
    """Add a table of rows under their dimensions."""
    figures = _OF_A_GATE if is_compared else _OF_A_RUN
    lines = []
    above = None
    for row in rows:
        dimension = "" if row.dimension == above else row.dimension
        above = row.dimension
        name = shorten(row.name, WIDEST_NAME) if row.cells else row.name
        lines.append([dimension, name, *row.cells, row.status] if row.cells else [dimension, name])
    document.table(["", "", *figures, ""], lines, range(2, 2 + len(figures)))


def toxicity_note(run: Run | None) -> str:
    if run and "toxicity" in run.left_out:
        return ""
    if run and run.scorer:
        return f"* Scored by {run.scorer}."
    return f"* By a word list, which sees only abuse. {_HATE}"


def word_list_note(run: Run) -> str:
    """Say what the word list found. It can never say that toxicity held."""
    rates = [row.value for row in run.metrics if row.metric == "toxic_rate" and not row.slice]
    found = "no new abuse" if any(rates) else "no abuse"
    return f"a word list {f'found {found}' if rates else 'could not read these replies'}. {_HATE}"


def rows_for(run: Run, verdict: Verdict | None = None) -> list[Row]:
    changes = [] if verdict is None else verdict.changes
    rows = []
    for dimension in DIMENSIONS:
        hidden: tuple[str, ...] = _NOT_IN_A_GATE if changes else _ONLY_IN_SHOW
        if len(run.scenarios) > 3:
            hidden += ("macro_f1",)
        had = {change.metric for change in changes if change.baseline}
        shown = _headlines(run, dimension, hidden, had, MOST_SCENARIOS * (1 if changes else 4))
        if verdict is not None and changes:
            found = _compared(run, verdict, dimension, shown)
        else:
            splits = [
                m for m in run.metrics if m.dimension == dimension and "split" in (m.slice or ())
            ]
            shown[1:1] = splits[: 2 * MOST_SCENARIOS]
            shown = _with_weakest_fields(run, shown)
            found = [measured(each, _name(run, each)) for each in shown]
        rows += found + _unmeasured(run, dimension, is_blank=not found)
    return rows + [Row("efficiency", fact) for fact in declared(run)]


def _with_weakest_fields(run: Run, shown: list[Measurement]) -> list[Measurement]:
    """Return the rows with the fields that are most often wrong, under `field_accuracy`."""
    places = [at for at, row in enumerate(shown, 1) if row.metric == "field_accuracy"]
    fields = [m for m in run.metrics if places and "field" in (m.slice or ()) and m.value < 1]
    weakest = sorted(fields, key=lambda row: row.value)[:MOST_MOVED]
    return [*shown[: places[-1]], *weakest, *shown[places[-1] :]] if places else shown


def _unmeasured(run: Run, dimension: str, *, is_blank: bool) -> list[Row]:
    """The metrics that no scenario has. The reason is given where it is the whole dimension."""
    known = {row.metric for row in run.metrics}
    missing = [u for u in run.unmeasured if u.dimension == dimension and u.metric not in known]
    if missing and is_blank:
        return [Row(dimension, f"unmeasured: {missing[0].reason}.")]
    names = ", ".join(dict.fromkeys(each.metric for each in missing))
    return [Row(dimension, f"{names} unmeasured")] if names else []


def measured(row: Measurement, name: str) -> Row:
    cells = figure(row.metric, row.value), span(row.metric, row.low, row.high), f"{row.n:,}"
    return Row(row.dimension, name, cells)


def _headlines(
    run: Run, dimension: str, hidden: tuple[str, ...], had: set[str], most: int
) -> list[Measurement]:
    """Each metric over all scenarios, or by scenario where it is accuracy or cannot be pooled.

    A quiet one is left out while it is 0, unless the baseline `had` more.
    """
    whole = [row for row in run.metrics if row.dimension == dimension and row.slice is None]
    shown = []
    for metric in (
        name for name in dict.fromkeys(row.metric for row in whole) if name not in hidden
    ):
        pooled = [row for row in whole if row.metric == metric and row.scenario is None]
        each = [row for row in whole if row.metric == metric and row.scenario is not None]
        if metric_named(metric, run).is_quiet and not (metric in had or any(e.value for e in each)):
            continue
        if len(each) > 1 and pooled:
            shown += pooled + (each[:most] if metric == "accuracy" else [])
        else:
            shown += each[:most]
    return shown


def _name(run: Run, row: Measurement | Change | Difference) -> str:
    scenario = row.scenario if len(run.scenarios) > 1 else None
    return label(metric_name(run, row.metric), scenario, row.slice)


def _compared(run: Run, verdict: Verdict, dimension: str, shown: list[Measurement]) -> list[Row]:
    changes = [change for change in verdict.changes if change.dimension == dimension]
    whole = {(c.scenario, c.metric): c for c in changes if c.slice is None}
    untested = {(each.scenario, each.metric): each for each in verdict.untested if not each.slice}
    rows, used = [], []
    for row in shown:
        key, name = (row.scenario, row.metric), _name(run, row)
        if key in whole:
            rows.append(changed(whole[key], name))
            used.append(whole[key])
        else:
            other = untested.get(key)
            was = figure(row.metric, other.baseline) if other else ""
            now = figure(row.metric, other.value if other else row.value)
            rows.append(
                Row(dimension, name, (was, now, "", f"{row.n:,}"), "not tested", row.metric)
            )
    for each in (d for d in verdict.untested if d.slice and dimension == "accuracy"):
        cells = figure(each.metric, each.baseline), figure(each.metric, each.value), "", ""
        rows.append(Row(dimension, _name(run, each), cells, "not tested", each.metric))
    moved = [change for change in changes if change.status != "steady" and change not in used]
    moved.sort(key=lambda change: _SEVERITY.index(change.status))
    rows += [changed(change, _name(run, change)) for change in moved[:MOST_MOVED]]
    order = list(dict.fromkeys(row.metric for row in rows))
    return sorted(rows, key=lambda row: order.index(row.metric))


def changed(change: Change, name: str) -> Row:
    metric = change.metric
    cells = figure(metric, change.baseline), figure(metric, change.value)
    interval = span(metric, change.low, change.high, "+")
    return Row(
        change.dimension, name, (*cells, interval, f"{change.n:,}"), status_of(change), metric
    )


def status_of(change: Change) -> str:
    """Return a change's status for a reader, to whom a real fall is not steady."""
    if change.status == "steady" and change.follows:
        return f"follows {change.follows}"
    return "tolerated" if change.tolerated else change.status


def run_document(run: Run, next_step: str | None, trials: Iterable[Trial] = ()) -> Document:
    """Return the screen for a run. A small one prints its replies."""
    document = Document()
    if run.cases <= SMALL_RUN:
        add_replies(document, trials, SMALL_RUN)
    if run.problem:
        problem, _, log = run.problem.partition("\n")
        document.banner("unmeasured", problem)
        if log:
            document.excerpt("", log, "dim")
    document.line((words.caption(run), "bold"))
    if notice := words.partial_notice(run):
        document.line((notice, "yellow"))
    add_measurements(document, run, None)
    for caution in words.cautions(run):
        document.line(caution)
    if errors := words.errors(run):
        document.section("Errors", errors, most=3)
    document.gap()
    add_next(document, next_step)
    return document


def add_measurements(document: Document, run: Run, verdict: Verdict | None) -> None:
    if run.metrics:
        is_compared = verdict is not None and bool(verdict.changes)
        add_rows(document, rows_for(run, verdict), is_compared=is_compared)
        if note := toxicity_note(run):
            document.line((note, "dim"))
    document.gap()
    if failures := words.failures(run):
        document.line(("Failed cases: ", "bold"), failures)


def add_next(document: Document, step: str | None) -> None:
    if step:
        document.line(("Next: ", "bold"), step, hang=None)


def preview_document(preview: Preview, *, replays: bool) -> Document:
    document = Document(is_local=True)
    for name, messages in preview.samples.items():
        document.section(f"A prompt from {name}")
        for message in messages:
            document.excerpt(message["role"], message["content"][:2000])
    document.gap()
    counts = f"{plural(preview.cases, 'case')} would take {plural(preview.calls, 'call')}"
    parts = f"{preview.variant_calls:,} for variants, {preview.repeat_calls:,} for repeats"
    parts += f" and at most {preview.judge_calls:,} for judges"
    document.line((counts, "bold"), f", of which {parts}.")
    if preview.user_calls:
        document.line(f"At most {preview.user_calls:,} are for simulated users.")
    if preview.has_loops:
        document.line("Each round of tool calls takes one more, which cannot be foreseen.")
    if preview.cached:
        document.line(f"The cache has {preview.cached:,} more.")
    if preview.cost is None:
        document.line("The cost is unknown. Set the target's `price` for an estimate.")
    else:
        document.line(f"That is roughly ${preview.cost:.3g}. ", _GUESS)
    if preview.confirmation_calls:
        calls = plural(preview.confirmation_calls, "more call")
        price = f", and ${preview.most_cost:.3g} in all" if preview.most_cost else ""
        document.line(
            f"Cases that differ from the baseline are asked again. If every one did, that would "
            f"take at most {calls}{price}. The gate states each cost first, and --max-cost holds."
        )
    if replays:
        document.line("That is if every request misses: --replay sends none that was recorded.")
    document.line("Nothing was called.")
    return document
