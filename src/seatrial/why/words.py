"""What the broken cases share, in words: for every report, and for `seatrial why`."""

from seatrial.model.diagnosis import Diagnosis, Pattern, SmallestEdit
from seatrial.model.run import DIMENSIONS, Run
from seatrial.report import words
from seatrial.report.document import Document
from seatrial.stats.subgroups import FEWEST
from seatrial.util.wording import listing, plural, quote
from seatrial.why.edits import worded


def why_screen(run: Run, diagnosis: Diagnosis) -> Document:
    """Return every pattern and explanation, a dimension at a time."""
    document = Document()
    document.line((words.caption(run), "bold"))
    if not diagnosis.is_compared:
        document.line("No case broke against a baseline, so this is about the run as it stands.")
    if not (diagnosis.searches or diagnosis.explanations):
        document.line("No case fails, so there is no pattern.")
    for dimension in DIMENSIONS:
        explanations = [each for each in diagnosis.explanations if each.dimension == dimension]
        searches = [each for each in diagnosis.searches if each.dimension == dimension]
        if explanations or searches:
            document.section(dimension.capitalize())
        for each in explanations:
            document.line((f"  {each.metric} in {each.scenario}: ", "bold"), each.text, hang=4)
            for example in each.examples:
                document.line((f"    {example}", "dim"), hang=6)
        for pattern in (each for each in diagnosis.patterns if each.dimension == dimension):
            _pattern(document, pattern)
        if left := diagnosis.left_unexplained(dimension):
            document.line(f"  {left}")
        for few in (each for each in searches if each.broken < FEWEST):
            document.line(
                f"  {plural(few.broken, 'case')} in {few.scenario}: too few for a pattern."
            )
    return document


def _pattern(document: Document, pattern: Pattern) -> None:
    document.line((f"  In {pattern.scenario}: {pattern.description}", "cyan"), hang=4)
    if pattern.also:
        document.line(f"    Much the same cases {', and '.join(pattern.also)}.", hang=4)
    for example in pattern.examples:
        document.line((f"    {example}", "dim"), hang=6)


def edits_screen(found: list[SmallestEdit]) -> Document:
    document = Document()
    document.section("The smallest edit that still breaks it")
    for each in found:
        calls = plural(each.calls, "call")
        if not each.edits:
            what = f"it did not pass as written and fail as edited this time ({calls})"
        else:
            what = f"{listing([worded(*edit) for edit in each.edits])} ({calls}"
            what += ")" if each.is_smallest else ", which ran out, so fewer edits may do)"
        document.line((f"  {each.scenario}/{each.case}: ", "bold"), what, hang=4)
        document.line((f"    {quote(each.input, 200)}", "dim"), hang=4)
    return document
