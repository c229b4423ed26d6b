"""The summary of a run, and a verdict with all its figures."""

from msgspec.structs import replace

from seatrial.model.run import Preview, Run
from seatrial.model.trial import ORIGINAL
from seatrial.model.verdict import Flip, Verdict
from seatrial.report import findings, words
from seatrial.report.rows import GATE_COLUMNS, RUN_COLUMNS, rows_for, toxicity_note
from seatrial.report.screen import STYLES, Screen
from seatrial.util.wording import listing, plural, shorten

MOST_FLIPS = 3
MOST_DIFF_LINES = 12

_GUESS = "A reply is taken to use `max_tokens`, or else 250 tokens, or 10 for a choice."


def run_screen(run: Run, next_step: str | None = None) -> Screen:
    screen = Screen()
    if run.problem:
        _banner(screen, "unmeasured", run.problem)
    screen.line((words.caption(run), "bold"))
    if notice := words.partial_notice(run):
        screen.line((notice, "yellow"))
    _measurements(screen, run, None)
    add_next(screen, next_step)
    return screen


def verdict_screen(verdict: Verdict, next_step: str | None = None) -> Screen:
    screen = Screen()
    add_opening(screen, verdict)
    if (run := verdict.run) is None:
        return screen
    for line in findings.leading_cases(verdict):
        screen.line(line)
    screen.line((words.caption(run, verdict.baseline), "dim"))
    _measurements(screen, run, verdict)
    if verdict.broken_rules:
        screen.section("Broken rules", [f"{r.scenario}: {r.message}" for r in verdict.broken_rules])
    if noted := findings.closer_looks(verdict):
        screen.section("A closer look", noted, most=4)
    if why := findings.in_sentences(verdict):
        screen.section("Why", why, most=12)
    _flips(screen, verdict)
    if changed := words.alterations(verdict.configuration):
        screen.section("Changed since the baseline", changed, most=8)
    add_prompt_diffs(screen, verdict)
    screen.gap()
    for note in findings.remarks(verdict):
        screen.line(note)
    add_next(screen, next_step)
    return screen


def add_opening(screen: Screen, verdict: Verdict) -> None:
    """Add the verdict, why there is none, and whatever makes it easier to pass."""
    _banner(screen, verdict.status, findings.headline(verdict))
    for problem in verdict.problems:
        screen.line((problem, STYLES["unmeasured"]))
    for warning in filter(None, [words.partial_notice(verdict.run), *verdict.warnings]):
        screen.line((warning, "yellow"))


def _banner(screen: Screen, status: str, text: str) -> None:
    screen.line((f" {status.upper()} ", f"bold reverse {STYLES[status]}"), " ", (text, "bold"))


def _measurements(screen: Screen, run: Run, verdict: Verdict | None) -> None:
    if run.metrics:
        is_compared = verdict is not None and bool(verdict.changes)
        screen.table(GATE_COLUMNS if is_compared else RUN_COLUMNS, rows_for(run, verdict))
        if note := toxicity_note(run):
            screen.line((note, "dim"))
    screen.gap()
    if failures := words.failures(run):
        screen.line(("Failed cases: ", "bold"), failures)
    for caution in words.cautions(run):
        screen.line(caution)
    if errors := words.errors(run):
        screen.section("Errors", errors, most=3)


def _flips(screen: Screen, verdict: Verdict) -> None:
    if not verdict.flips:
        return
    screen.section(f"Flipped cases: {findings.flip_counts(verdict)}")
    flips = findings.telling_flips(verdict)
    for flip in flips[:MOST_FLIPS]:
        _flip(screen, flip)
    shown = {flip.case for flip in flips[:MOST_FLIPS]}
    if rest := list(
        dict.fromkeys(f.case for f in verdict.flips if f.broke and f.case not in shown)
    ):
        screen.line((f"  Also broke: {listing(rest, 5)}", "dim"), hang=4)


def _flip(screen: Screen, flip: Flip) -> None:
    variant = "" if flip.variant == ORIGINAL else f" [{flip.variant}]"
    name = (f"  {flip.scenario}/{flip.case}{variant}", "red" if flip.broke else "green")
    screen.line(name, f" {shorten(flip.input or '', 64)}", hang=4)
    screen.line((f"    {findings.what_changed(flip)}", "dim"), hang=4)


def add_prompt_diffs(
    screen: Screen, verdict: Verdict, most: int = MOST_DIFF_LINES, spare: int = 0
) -> None:
    for title, lines in words.prompt_diffs(verdict.configuration, most).items():
        if not spare:
            screen.gap()
        screen.line((title, "bold"), spare=spare)
        for line in lines:
            style = {"-": "red", "+": "green"}.get(line[0], "dim")
            screen.line((f"  {line}", style), hang=4, spare=spare)


def add_next(screen: Screen, step: str | None, *, gap: bool = True) -> None:
    if step:
        if gap:
            screen.gap()
        screen.line(("Next: ", "bold"), step, hang=None)  # not wrapped, so that it can be copied


def preview_screen(preview: Preview) -> Screen:
    screen = Screen()
    for name, messages in preview.samples.items():
        screen.section(f"A prompt from {name}")
        for message in messages:
            screen.block(message["role"], message["content"][:2000])
    screen.gap()
    counts = f"{plural(preview.cases, 'case')} would take {plural(preview.calls, 'call')}"
    parts = f"{preview.variant_calls:,} for variants, {preview.repeat_calls:,} for repeats"
    parts += f" and at most {preview.judge_calls:,} for judges"
    screen.line((counts, "bold"), f", of which {parts}.")
    if preview.user_calls:
        screen.line(f"At most {preview.user_calls:,} are for simulated users.")
    if preview.has_loops:
        screen.line("Each round of tool calls takes one more, which cannot be foreseen.")
    if preview.cached:
        screen.line(f"The cache has {preview.cached:,} more.")
    if preview.cost is None:
        screen.line("The cost is unknown. Set the target's `price` for an estimate.")
    else:
        screen.line(f"That is roughly ${preview.cost:.3g}. ", _GUESS)
    if preview.confirmation_calls:
        calls = plural(preview.confirmation_calls, "more call")
        screen.line(f"If a drop needs confirmation, that takes {calls}.")
    if preview.tests_breaks:
        screen.line(
            "A case that passed in the baseline and fails is run up to 8 more times, and if some "
            "keep failing, so are others. The gate states that cost first, and --max-cost holds."
        )
    screen.line("Nothing was called.")
    return screen


def replacement_screen(verdict: Verdict) -> Screen:
    """What a newly accepted run changes against the old baseline."""
    screen = Screen()
    moved = [
        c for c in verdict.changes if c.delta != 0 and (c.slice is None or c.status != "steady")
    ]
    moved.sort(key=lambda change: change.status == "steady")
    lines = [
        (f"{c.status}: " if c.status in ("regressed", "improved") else "")
        + findings.explained(replace(c, note=None))
        for c in moved
    ]
    lines = lines or (["No metric changes."] if verdict.changes else [])
    if verdict.flips:
        lines.append(f"Flipped cases: {findings.flip_counts(verdict)}.")
    screen.section(
        f"Against the old baseline, {verdict.baseline and verdict.baseline.id}", lines, 10
    )
    for line in filter(
        None, [*verdict.warnings, *verdict.problems, *verdict.notes, findings.drift(verdict)]
    ):
        screen.line((f"  {line}", "yellow"), hang=4)
    if changed := words.alterations(verdict.configuration):
        screen.section("Changed in the configuration", changed, most=8)
    add_prompt_diffs(screen, verdict)
    screen.gap()
    return screen
