"""What the broken cases share, in words: for every report, and for `seatrial why`."""

from seatrial.model.diagnosis import Diagnosis, Pattern, SmallestEdit
from seatrial.model.run import DIMENSIONS, Run
from seatrial.model.verdict import Verdict
from seatrial.report import words
from seatrial.report.screen import Screen
from seatrial.stats.subgroups import FEWEST
from seatrial.util.wording import listing, plural, quote
from seatrial.why.edits import worded

TOP_PATTERNS = 3


def left_unexplained(diagnosis: Diagnosis, dimension: str | None = None) -> str | None:
    """Say how many cases no pattern covers, in one dimension or in all."""
    searches = [each for each in diagnosis.searches if dimension in (None, each.dimension)]
    searches = [each for each in searches if each.broken >= FEWEST]
    broken = sum(each.broken for each in searches)
    left = sum(each.unexplained for each in searches)
    if not left:
        return None
    cases = plural(broken, "broken case" if diagnosis.is_compared else "failing case")
    if left == broken:
        return f"No pattern sets the {cases} apart from the rest."
    return f"{left:,} of the {cases} fit{'s' * (left == 1)} no pattern."


def placed(pattern: Pattern) -> str:
    """Return a pattern's sentence, after its dimension and scenario."""
    return f"{pattern.dimension.capitalize()}, in {pattern.scenario}: {pattern.description}"


def in_sentences(verdict: Verdict) -> list[str]:
    """Return what explains each metric that got worse, and then the top patterns."""
    if (diagnosis := verdict.diagnosis) is None:
        return []
    lines = []
    for each in diagnosis.explanations:
        line = f"{each.metric} in {each.scenario}: {each.text}"
        lines.append(f"{line} See {each.examples[0]}" if each.examples else line)
    left = left_unexplained(diagnosis) if verdict.status != "pass" else None
    return [*lines[:8], *map(placed, diagnosis.patterns[:TOP_PATTERNS]), *filter(None, [left])]


def why_screen(run: Run, diagnosis: Diagnosis) -> Screen:
    """Return every pattern and explanation, a dimension at a time."""
    screen = Screen()
    screen.line((words.caption(run), "bold"))
    if not diagnosis.is_compared:
        screen.line("No case broke against a baseline, so this is about the run as it stands.")
    if not (diagnosis.searches or diagnosis.explanations):
        screen.line("No case fails, so there is no pattern.")
    for dimension in DIMENSIONS:
        explanations = [each for each in diagnosis.explanations if each.dimension == dimension]
        searches = [each for each in diagnosis.searches if each.dimension == dimension]
        if explanations or searches:
            screen.section(dimension.capitalize())
        for each in explanations:
            screen.line((f"  {each.metric} in {each.scenario}: ", "bold"), each.text, hang=4)
            for example in each.examples:
                screen.line((f"    {example}", "dim"), hang=6)
        for pattern in (each for each in diagnosis.patterns if each.dimension == dimension):
            _pattern(screen, pattern)
        if left := left_unexplained(diagnosis, dimension):
            screen.line(f"  {left}")
        for few in (each for each in searches if each.broken < FEWEST):
            screen.line(f"  {plural(few.broken, 'case')} in {few.scenario}: too few for a pattern.")
    return screen


def _pattern(screen: Screen, pattern: Pattern) -> None:
    screen.line((f"  In {pattern.scenario}: {pattern.description}", "cyan"), hang=4)
    if pattern.also:
        screen.line(f"    Much the same cases {', and '.join(pattern.also)}.", hang=4)
    for example in pattern.examples:
        screen.line((f"    {example}", "dim"), hang=6)


def edits_screen(found: list[SmallestEdit]) -> Screen:
    screen = Screen()
    screen.section("The smallest edit that still breaks it")
    for each in found:
        calls = plural(each.calls, "call")
        if not each.edits:
            what = f"it did not pass as written and fail as edited this time ({calls})"
        else:
            what = f"{listing([worded(*edit) for edit in each.edits])} ({calls}"
            what += ")" if each.is_smallest else ", which ran out, so fewer edits may do)"
        screen.line((f"  {each.scenario}/{each.case}: ", "bold"), what, hang=4)
        screen.line((f"    {quote(each.input, 200)}", "dim"), hang=4)
    return screen
