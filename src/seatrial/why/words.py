"""What the broken cases share, in words: for every report, and for `seatrial why`."""

from seatrial.model.diagnosis import Diagnosis, Pattern, SmallestEdit
from seatrial.model.run import DIMENSIONS, Run
from seatrial.report import words
from seatrial.report.findings import left_unexplained
from seatrial.report.screen import Screen
from seatrial.stats.subgroups import FEWEST
from seatrial.util.wording import listing, plural, quote
from seatrial.why.edits import worded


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
