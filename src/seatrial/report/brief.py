"""A verdict on one screen: what got worse and why, a line for what held, and the next step."""

from collections.abc import Iterator

from seatrial.model.diagnosis import Diagnosis
from seatrial.model.run import DIMENSIONS, Run
from seatrial.model.verdict import Change, Verdict
from seatrial.report import findings, words
from seatrial.report.findings import TOP_PATTERNS, left_unexplained
from seatrial.report.rows import rows_for, status_of
from seatrial.report.screen import STYLES, Screen
from seatrial.report.terminal import add_next, add_opening, add_prompt_diffs

LINES = 24
COLUMNS = 80
MOST_CHANGES = 3  # in one dimension
MOST_RULES = 5
MOST_DIFF_LINES = 6

# What does not fit is left out, the highest of these first. --verbose has it all.
_EXAMPLE, _FURTHER, _CONTEXT, _MORE_EXAMPLES = range(1, 5)


def brief_screen(verdict: Verdict, next_step: str | None = None) -> Screen:
    screen = Screen()
    add_opening(screen, verdict)
    if (run := verdict.run) is None:
        return screen
    _breaks(screen, verdict)
    for rule in verdict.broken_rules[:MOST_RULES]:
        screen.line((f"In {rule.scenario}, {rule.message}", "red"))
    if more := verdict.broken_rules[MOST_RULES:]:
        screen.line((f"And {len(more):,} more broken rules.", "dim"))
    for error in words.errors(run)[:3]:
        screen.line(("Error: ", "bold"), error)
    worse = findings.worsened(verdict)
    hit = [name for name in DIMENSIONS if any(change.dimension == name for change in worse)]
    if findings.has_telling_breaks(verdict) and "accuracy" not in hit:
        hit.insert(0, "accuracy")
    for dimension in hit:
        _worse(screen, verdict, run, dimension, [c for c in worse if c.dimension == dimension])
    for dimension, line in _held(verdict, run):
        if dimension not in hit:
            screen.line((f"{dimension:<12}", "bold"), (line, "dim"), hang=12)
            _patterns(screen, verdict, dimension)
    _notes(screen, verdict, run)
    add_next(screen, next_step, gap=False)
    screen.fit(LINES, COLUMNS)
    return screen


def _worse(screen: Screen, verdict: Verdict, run: Run, dimension: str, own: list[Change]) -> None:
    """Add the changes in one dimension, with what explains them."""
    heading = (f"{dimension:<12}", "bold")
    if not own:
        screen.line(heading, dict(_held(verdict, run)).get(dimension, ""), hang=12)
    for place, change in enumerate(own[:MOST_CHANGES]):
        moved = findings.moved(change, with_scenario=len(run.scenarios) > 1)
        status = (f" {status_of(change)}", STYLES[change.status])
        screen.line(heading if not place else " " * 12, moved, status, hang=12, spare=bool(place))
        is_about_breaks = dimension == "accuracy" and findings.has_telling_breaks(verdict)
        if change.note and not (is_about_breaks and change.status == "regressed"):
            is_said = verdict.diagnosis is not None and change.status == "regressed"
            screen.line(f"  {change.note}.", spare=_FURTHER if is_said or place else 0)
    named = findings.has_telling_breaks(verdict)
    explanations = (verdict.diagnosis or Diagnosis()).explanations
    for place, each in enumerate([e for e in explanations if e.dimension == dimension][:2]):
        if named and each.metric in ("accuracy", "field_accuracy"):
            continue
        screen.line(f"  {each.text}", spare=_FURTHER if place else 0)
        for number, example in enumerate(each.examples[:3]):
            spare = _MORE_EXAMPLES if number or place else _EXAMPLE
            screen.line((f"  {example}", "dim"), hang=4, spare=spare)
    _patterns(screen, verdict, dimension)


def _breaks(screen: Screen, verdict: Verdict) -> None:
    """Name the fields that fell, and the cases that broke and were fixed."""
    for line in findings.fallen_fields(verdict):
        screen.line(line)
    if not findings.has_telling_breaks(verdict):
        return
    for line in findings.broken_cases(verdict, most=4):
        screen.line(line)
    flips = [f for f in findings.telling_flips(verdict) if f.broke and f.dimension == "accuracy"]
    for flip in flips[:3]:
        changed = f"  {flip.case}: {findings.what_changed(flip)}"
        screen.line((changed, "dim"), hang=4, spare=_FURTHER)


def _patterns(screen: Screen, verdict: Verdict, dimension: str) -> None:
    own = [each for each in verdict.patterns[:TOP_PATTERNS] if each.dimension == dimension]
    for pattern in own:
        screen.line((f"  {pattern.description}", "cyan"))
    is_worse = any(change.dimension == dimension for change in findings.worsened(verdict))
    has_breaks = dimension == "accuracy" and findings.has_telling_breaks(verdict)
    left = verdict.diagnosis and left_unexplained(verdict.diagnosis, dimension)
    if left and (own or is_worse or has_breaks):
        screen.line((f"  {left}", "dim"), spare=_EXAMPLE)


def _held(verdict: Verdict, run: Run) -> Iterator[tuple[str, str]]:
    """Yield a line on each dimension, except those that were left out on purpose."""
    rows = rows_for(run, verdict) if run.metrics else []
    for dimension in DIMENSIONS:
        own = [row for row in rows if row.dimension == dimension]
        measured = [row for row in own if row.cells]
        if not measured:
            yield from ((dimension, row.name.partition(". ")[0].rstrip(".")) for row in own[:1])
            continue
        if not verdict.changes:
            yield dimension, f"{measured[0].name} is {measured[0].cells[0]}"
            continue
        row = min(measured, key=lambda each: _QUIET.get(each.status, 0))
        was, now, *_ = row.cells
        status = "held" if row.status == "steady" else row.status
        line = f"{status}: {row.name} " + (f"{was} to {now}" if was else f"is {now}")
        if dimension == "accuracy" and verdict.break_test and verdict.break_test.outcome == "trade":
            line += f", {len(verdict.breaks):,} broke and {len(verdict.fixes):,} fixed"
        if row.status == "tolerated":
            line += ", a real change, but within its tolerance"
        yield dimension, line


_QUIET = {"steady": 1, "not tested": 2}


def _notes(screen: Screen, verdict: Verdict, run: Run) -> None:
    """Add what a reader must know before trusting the verdict, and then whatever else fits."""
    seen = findings.sensitivity(verdict)
    for note in [*words.cautions(run), *findings.remarks(verdict)]:
        is_routine = note == findings.about_reruns(verdict) or (
            note == seen and verdict.status != "pass"
        )
        screen.line((note, "dim" if is_routine else ""), spare=_MORE_EXAMPLES if is_routine else 0)
    if changed := words.alterations(verdict.configuration):
        screen.line(("Changed: ", "bold"), "; ".join(changed[:8]), spare=_CONTEXT)
    add_prompt_diffs(screen, verdict, MOST_DIFF_LINES, spare=_CONTEXT)
    screen.line((words.caption(run, verdict.baseline), "dim"), spare=_CONTEXT)
