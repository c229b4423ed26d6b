"""A verdict as a document. What stands in the way of a pass comes first, the worst at the top."""

from collections import Counter
from itertools import islice

from seatrial.masking import mask
from seatrial.metrics import metric_named
from seatrial.metrics.figures import figure, label
from seatrial.model.diagnosis import Diagnosis, Pattern
from seatrial.model.run import DIMENSIONS, Run
from seatrial.model.trial import ORIGINAL
from seatrial.model.verdict import SHIFT, STATUS_OF, Change, Finding, Flip, Level, Shift, Verdict
from seatrial.report import words
from seatrial.report.document import Document, Link, Priority
from seatrial.report.replies import add_changes
from seatrial.report.runs import (
    Row,
    add_measurements,
    add_next,
    rows_for,
    status_of,
    word_list_note,
)
from seatrial.report.terminal import fit_to_a_screen
from seatrial.util.digest import digest
from seatrial.util.wording import listing, quote, shorten

MOST_OF_A_KIND = 5  # findings on a brief screen
MOST_CHANGES = 3  # of one dimension, likewise
MOST_FINDINGS = 50  # of one kind, anywhere
MOST_FLIPS = 6
TOP_PATTERNS = 3

# Metrics that their dimension's name would misdescribe.
_SUBJECTS = {
    "unauthorized_rate": "unauthorized calls",
    "error_rate": "errors",
    SHIFT: "the kind of inputs",
    "refusal_rate": "refusals",
    "cut_off_rate": "cut-off replies",
    "defect_rate": "defects",
    "preference": "the judge's preference",
}
_OF_THE_TEXT = ("defect_rate", "preference")  # a finding says all that their figures do
_NO_NEWS = ("steady", "not tested")
_STYLES = {"unmeasured": "magenta", "blocks": "red", "doubt": "yellow", "warning": "yellow"}
# Notes that a brief screen can do without, but for a verdict of this status.
_ROUTINE = {"reruns": None, "sensitivity": "pass", "unchecked": "pass", "shift": None}


def verdict_document(
    verdict: Verdict, *, is_brief: bool, next_step: str | None = None, most_changes: int = 0
) -> Document:
    """Return all that there is to say of a verdict or, if it `is_brief`, what fits on a screen."""
    document = Document()
    document.banner(verdict.status, headline(verdict))
    add_findings(document, verdict, is_brief=is_brief)
    if run := verdict.run:
        most, room = (most_changes or 2, 140) if is_brief else (most_changes or 10, 400)
        add_changes(document, verdict, most=most, room=room, only_the_odd=most == 2)
        if is_brief:
            _add_what_held(document, verdict, run)
        else:
            add_measurements(document, run, verdict)
            _add_flips(document, verdict)
        add_notes(document, verdict)
        add_alterations(document, verdict, 6 if is_brief else 30)
        document.line((words.caption(run, verdict.baseline), "dim"), priority=Priority.CONTEXT)
    add_next(document, next_step)
    if is_brief:
        fit_to_a_screen(document)
    return document


def headline(verdict: Verdict) -> str:
    """Say why the verdict is what it is."""
    if verdict.waiver:
        by = verdict.waiver.by or "someone unnamed"
        return f"Accepted by {by}: {quote(verdict.waiver.reason, 300)}. {_given_up(verdict)}"
    if verdict.status == "unmeasured":
        return "This is not a pass."
    if verdict.status == "pass":
        if not verdict.baseline:
            return "Every rule holds."
        is_tolerated = any(change.tolerated for change in verdict.changes)
        flips = [
            each.summary for each in verdict.findings if each.kind == "breaks" and each.summary
        ]
        said = "Nothing got worse " + (
            "by more than its tolerance." if is_tolerated else "beyond noise."
        )
        return " ".join([said, *flips[:1]])
    worst = verdict.at(verdict.findings[0].level)
    first_of_each: dict[str, str] = {}
    for each in (each for each in worst if not each.change):
        first_of_each.setdefault(each.kind, each.summary or each.text)
    if "breaks" in first_of_each:
        first_of_each.pop("defect", None)  # which the list of what is worse has
    sentences = list(first_of_each.values())[:3]
    names = listing(_subjects([each.change for each in worst if each.change]), 11)
    if verdict.status == "inconclusive":
        if names and any(each.change and each.change.note for each in worst):
            sentences.append(f"Perhaps worse in {names}, but not proved.")
        until = "stops the merge until a person accepts it"
        if not verdict.is_on_logs:
            sentences.append(f"This {until if verdict.exit_code else 'does not block the merge'}.")
    elif names:
        sentences.append(f"Worse in {names}.")
    return " ".join(sentences)


def _given_up(verdict: Verdict) -> str:
    """Say what a waiver lets through."""
    if verdict.at("unmeasured"):
        return "Given up: the comparison with the base branch."
    moves = [_moved(each, with_scenario=True) for each in worsened(verdict)]
    others = [
        each.rule.message if each.rule else (each.summary or each.text).rstrip(".")
        for each in verdict.at("blocks", "doubt")
        if not each.change
    ]
    return f"Given up: {listing([*moves[:1], *others, *moves[1:]], 3)}."


def _subjects(changes: list[Change]) -> list[str]:
    """Return what got worse, in the order of the dimensions."""
    names = []
    for dimension in DIMENSIONS:
        own = [c for c in changes if (c.follows or c.dimension) == dimension]
        subjects = list(dict.fromkeys(_SUBJECTS.get(c.metric, dimension) for c in own))
        names += [dimension] if dimension in subjects else subjects
    return names


def worsened(verdict: Verdict) -> list[Change]:
    """Return the changes for the worse, proved ones first, and pooled ones only if they add."""
    worse = [c for status in STATUS_OF.values() for c in verdict.changes if c.status == status]
    said = {(each.metric, each.status) for each in worse if each.scenario}
    return [each for each in worse if each.scenario or (each.metric, each.status) not in said]


def _moved(change: Change, *, with_scenario: bool) -> str:
    was, now = (figure(change.metric, value) for value in (change.baseline, change.value))
    name = label(change.metric, change.scenario if with_scenario else None, change.slice)
    return f"{name} {was} to {now}"


def add_findings(document: Document, verdict: Verdict, *, is_brief: bool = False) -> None:
    """Add every finding but the notes, with what explains it."""
    worse = [c for c in worsened(verdict) if not (is_brief and c.metric in _OF_THE_TEXT)]
    unexplained = dict.fromkeys(DIMENSIONS)
    for level in ("unmeasured", "blocks", "doubt", "warning"):
        _add_level(document, verdict, level, is_brief=is_brief)
        for dimension in DIMENSIONS:
            if own := [
                c for c in worse if (c.dimension, c.status) == (dimension, STATUS_OF.get(level))
            ]:
                _add_changes(document, verdict, own, is_brief=is_brief)
                if dimension in unexplained:
                    del unexplained[dimension]
                    _add_why(document, verdict, dimension)
    if notice := words.partial_notice(verdict.run):
        document.line((notice, "yellow"))
    for error in words.errors(verdict.run)[:3] if verdict.run else ():
        document.line(("Error: ", "bold"), error)
    for dimension in unexplained:
        _add_why(document, verdict, dimension, is_under_a_change=False)


def _add_level(document: Document, verdict: Verdict, level: Level, *, is_brief: bool) -> None:
    """Add the findings of one level that are about no one cell."""
    most = MOST_OF_A_KIND if is_brief else MOST_FINDINGS
    is_an_aside = is_brief and level == "doubt" and verdict.status == "regressed"
    counts = Counter[str]()
    said = headline(verdict)
    explained = (
        {each.dimension for each in verdict.diagnosis.explanations} if verdict.diagnosis else ()
    )
    for finding in (each for each in verdict.at(level) if not each.change):
        if finding.kind == "shift" and is_brief:  # `add_changes` lists them
            continue
        if finding.text in said and (is_brief or not finding.cases):
            continue
        counts[finding.kind] += 1
        is_covered = finding.dimension in explained and finding.dimension != "accuracy"
        if is_an_aside and finding.summary:
            aside = finding.text if finding.kind == "habit" else finding.summary
            document.line((aside, "yellow"), priority=Priority.EXAMPLE)
        elif counts[finding.kind] <= most:
            priority = (
                Priority.FURTHER if is_covered and finding.kind == "breaks" else Priority.ALWAYS
            )
            link = _link_to(finding)
            document.message(text=finding.text, style=_STYLES[level], link=link, priority=priority)
            _add_examples(document, verdict, finding)
    if more := sum(max(count - most, 0) for count in counts.values()):
        document.line((f"And {more:,} more like these, which --json has.", "dim"))


def _link_to(finding: Finding) -> Link | None:
    return Link(None, facet_of(finding), len(finding.cases)) if finding.cases else None


def facet_of(found: Finding | Pattern | Shift) -> str:
    """Return the name by which a page filters exactly these cases. It shows what precedes the #."""
    text = found.text if isinstance(found, Finding) else found.description.partition(";")[0]
    return f"{shorten(text, 90)} #{digest([found.scenario, found.cases], 6)}"


def _add_examples(document: Document, verdict: Verdict, finding: Finding) -> None:
    """Add what the first of a finding's cases said before, and say now."""
    cases = set() if finding.rule else set(finding.cases)
    own = (flip for flip in telling_flips(verdict) if (flip.scenario, flip.case) in cases)
    first = Priority.EXAMPLE if finding.dimension in (None, "accuracy") else Priority.SPARE
    for place, flip in enumerate(islice(own, 3)):
        said = f"  {flip.scenario}/{flip.case} {quote(flip.input, 32)}: {_what_changed(flip)}"
        document.line((said, "dim"), hang=4, priority=Priority.SPARE if place else first)


def _add_changes(
    document: Document, verdict: Verdict, changes: list[Change], *, is_brief: bool
) -> None:
    """Add the changes for the worse in one dimension."""
    with_scenario = verdict.run is not None and len(verdict.run.scenarios) > 1
    for place, change in enumerate(changes[: MOST_CHANGES if is_brief else MOST_FINDINGS]):
        name = (f"{change.dimension:<12}", "bold") if not place else " " * 12
        status = (f"{_part_of(change, verdict)} {status_of(change)}", change.status)
        priority = Priority.EXAMPLE if place else Priority.ALWAYS
        document.line(
            name, _moved(change, with_scenario=with_scenario), status, hang=12, priority=priority
        )
        if change.note:
            if verdict.diagnosis is not None and change.status == "regressed":
                priority = Priority.SPARE if change.dimension == "accuracy" else Priority.FURTHER
            document.line(f"  {change.note}.", priority=priority)


def _part_of(change: Change, verdict: Verdict) -> str:
    """Say that a figure is of some cases alone, as live and replayed ones are compared apart."""
    run = verdict.run
    if not (run and run.traffic.cases_replayed and change.scenario) or change.slice:
        return ""
    cases = run.scenarios[change.scenario].cases
    return f" in {change.n:,} of {cases:,} cases" if change.n < cases else ""


def _add_why(
    document: Document, verdict: Verdict, dimension: str, *, is_under_a_change: bool = True
) -> None:
    """Add what lies behind one dimension's figures, and what its broken cases share."""
    diagnosis = verdict.diagnosis or Diagnosis()
    for line in _fallen_fields(verdict) if dimension == "accuracy" else ():
        document.line(f"  {line}")
    is_named = dimension == "accuracy" and any(
        (each.kind, each.dimension) == ("breaks", dimension)
        for each in verdict.at("blocks", "doubt")
    )
    explanations = [each for each in diagnosis.explanations if each.dimension == dimension]
    for place, each in enumerate(explanations[:8] if verdict.status != "pass" else ()):
        priority = (Priority.ALWAYS, Priority.FURTHER, Priority.DETAIL)[min(place, 2)]
        if is_named and each.metric in ("accuracy", "field_accuracy"):
            priority = Priority.DETAIL
        about = (
            ""
            if is_under_a_change and len(explanations) == 1
            else f"{each.metric} in {each.scenario}: "
        )
        link = Link(each.scenario, f"worse in {each.metric}", len(each.cases), each.metric)
        document.line(f"  {about}{each.text}", link=link, priority=priority)
        for number, example in enumerate(each.examples[:3] if priority < Priority.DETAIL else ()):
            rank = Priority.SPARE if number or place else Priority.EXAMPLE
            document.line((f"  {example}", "dim"), hang=4, priority=rank)
    patterns = [each for each in verdict.patterns[:TOP_PATTERNS] if each.dimension == dimension]
    for pattern in patterns:
        about = "" if is_under_a_change else f"In {dimension}: "
        link = Link(pattern.scenario, facet_of(pattern), len(pattern.cases))
        priority = Priority.EXAMPLE if verdict.patterns.index(pattern) else Priority.ALWAYS
        document.line((f"  {about}{pattern.description}", "cyan"), link=link, priority=priority)
    if (patterns or is_under_a_change or is_named) and (
        left := diagnosis.left_unexplained(dimension)
    ):
        document.line((f"  {left}", "dim"), priority=Priority.EXAMPLE)


def _fallen_fields(verdict: Verdict) -> list[str]:
    """Name the fields that are proved worse or, if none is, that fell where others did."""
    fields = [c for c in verdict.changes if c.metric == "field_accuracy" and c.slice]
    fallen = [each for each in fields if each.status == "regressed"]
    if not fallen and verdict.status in ("regressed", "inconclusive", "waived"):
        hit = {c.scenario for c in worsened(verdict) if c.dimension == "accuracy"}
        hit |= {case.scenario for case in verdict.breaks}
        fallen = [each for each in fields if each.scenario in hit and (each.delta or 0) < 0]
    return [
        f"In {c.scenario}, {(c.slice or {})['field']} fell from {c.baseline:.2f} to {c.value:.2f}."
        for c in sorted(fallen, key=lambda each: each.delta or 0)[:3]
    ]


def _add_what_held(document: Document, verdict: Verdict, run: Run) -> None:
    """Add a line on each dimension that did not get worse, and one on all that are unmeasured."""
    rows = rows_for(run, verdict) if run.metrics else []
    worse = {each.dimension for each in worsened(verdict) if each.metric not in _OF_THE_TEXT}
    held, unmeasured = [], []
    aside = Priority.CONTEXT if verdict.exit_code else Priority.ALWAYS
    for dimension in (name for name in DIMENSIONS if name not in (*worse, *run.left_out)):
        own = [
            row
            for row in rows
            if row.dimension == dimension and row.cells and row.metric not in _OF_THE_TEXT
        ]
        if not own:
            unmeasured += [dimension] if rows and _could_have(verdict.baseline, dimension) else []
        elif dimension == "accuracy" or not verdict.changes or _telling(own).status not in _NO_NEWS:
            document.line((f"{dimension:<12}", "bold"), (_held(own, verdict), "dim"), hang=12)
        elif dimension == "toxicity" and not run.scorer:
            document.line(
                (f"{dimension:<12}", "bold"),
                (word_list_note(run), "dim"),
                hang=12,
                priority=aside,
            )
        elif _telling(own).status == "steady":
            held.append(dimension)
    if held:
        document.line(("Held: ", "bold"), (f"{listing(held, 7)}.", "dim"), priority=aside)
    if unmeasured:
        document.line(("Unmeasured: ", "bold"), (f"{listing(unmeasured, 7)}. -v says why.", "dim"))


def _could_have(baseline: Run | None, dimension: str) -> bool:
    """Whether an unmeasured dimension is news: the baseline had it, or any product could."""
    rows = (row for row in baseline.metrics if row.dimension == dimension) if baseline else ()
    had = baseline and any(not metric_named(row.metric, baseline).is_quiet for row in rows)
    return bool(had) or dimension == "toxicity"


def _telling(rows: list[Row]) -> Row:
    return min(rows, key=lambda each: {"steady": 1, "not tested": 2}.get(each.status, 0))


def _held(rows: list[Row], verdict: Verdict) -> str:
    if not verdict.changes:
        return f"{rows[0].name} is {rows[0].cells[0]}"
    row = _telling(rows)
    was, now, *_ = row.cells
    status = "held" if row.status == "steady" else row.status
    line = f"{status}: {row.name} " + (f"{was} to {now}" if was else f"is {now}")
    return f"{line}, a real change, but within its tolerance" if row.status == "tolerated" else line


def add_notes(document: Document, verdict: Verdict) -> None:
    """Add what else a reader must know before trusting the figures."""
    document.gap(Priority.DETAIL)
    for caution in words.cautions(verdict.run) if verdict.run else ():
        document.line(caution)
    for note in verdict.at("note")[:MOST_FINDINGS]:
        priority = Priority.DETAIL if note.change else Priority.ALWAYS
        if note.kind in _ROUTINE:
            priority = Priority.ALWAYS if _ROUTINE[note.kind] == verdict.status else Priority.DETAIL
        elif note.dimension and note.kind != "harm" and verdict.status == "regressed":
            priority = Priority.FURTHER if note.dimension == "accuracy" else Priority.SPARE
        document.line(
            (note.text, "dim" if priority else ""), link=_link_to(note), priority=priority
        )


def add_alterations(document: Document, verdict: Verdict, most_lines: int) -> None:
    if changed := words.alterations(verdict.configuration):
        document.line(("Changed: ", "bold"), "; ".join(changed[:8]), priority=Priority.CONTEXT)
    for title, lines in words.prompt_diffs(verdict.configuration, most_lines).items():
        document.diff(title, lines, Priority.CONTEXT)


def _add_flips(document: Document, verdict: Verdict) -> None:
    if not verdict.flips:
        return
    document.section(f"Flipped cases: {flip_counts(verdict)}")
    flips = telling_flips(verdict)[:MOST_FLIPS]
    rows = []
    for flip in flips:
        variant = "" if flip.variant == ORIGINAL else f" [{flip.variant}]"
        texts = (flip.input, flip.baseline, flip.output, flip.reason if flip.broke else "fixed")
        rows.append(
            [f"{flip.scenario}/{flip.case}{variant}", *(shorten(t or "", 80) for t in texts)]
        )
    document.table(["Case", "Input", "Was", "Now", "Why"], rows, is_quoted=True)
    if more := len(verdict.flips) - len(flips):
        document.line((f"{more:,} more are in the `--json` output.", "dim"))


def flip_counts(verdict: Verdict) -> str:
    """Count the cases that broke and were fixed, in each dimension."""
    counts = Counter((flip.dimension, flip.broke) for flip in verdict.flips)
    return "; ".join(
        f"{name} {counts[name, True]:,} broke"
        + (f", {counts[name, False]:,} fixed" if counts[name, False] else "")
        for name in DIMENSIONS
        if counts[name, True] or counts[name, False]
    )


def telling_flips(verdict: Verdict) -> list[Flip]:
    """Return flips to show, a dimension at a time, from the dimensions that got worse."""
    worse = {change.dimension for change in verdict.changes if change.is_worse}
    seen: Counter[str] = Counter()
    ranked = []
    for flip in (flip for flip in verdict.flips if flip.input is not None):
        seen[flip.dimension] += 1
        ranked.append(((not flip.broke, flip.dimension not in worse, seen[flip.dimension]), flip))
    first_of_each: dict[tuple[str, str], Flip] = {}
    for _, flip in sorted(ranked, key=lambda each: each[0]):
        first_of_each.setdefault((flip.scenario, flip.case), flip)
    return list(first_of_each.values())


def _what_changed(flip: Flip) -> str:
    """Say what a case that flipped said before and says now, or why it fails."""
    if flip.reason and not flip.reason.startswith("expected "):
        return flip.reason
    now = f"now {quote(flip.output or '', 40)}"
    if flip.baseline is None:
        return now
    said = f"was {quote(flip.baseline, 40)}, {now}"
    is_hidden = "[masked " in mask(flip.baseline) and mask(flip.baseline) == mask(flip.output or "")
    return f"{said}, which differ in what is masked" if is_hidden else said
