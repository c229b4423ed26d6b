"""JUnit XML: a test for each finding and each cell. It fails exactly when the gate does."""

from collections.abc import Iterator
from typing import NamedTuple
from xml.etree import ElementTree

from seatrial.masking import mask
from seatrial.metrics.figures import explained, label
from seatrial.model.verdict import STATUS_OF, Verdict
from seatrial.report.terminal import as_text
from seatrial.report.verdicts import headline, verdict_document
from seatrial.text.cells import inert


class _Test(NamedTuple):
    group: str
    name: str
    outcome: str | None  # failure, error or skipped
    message: str
    detail: str = ""


def junit(verdict: Verdict) -> bytes:
    tests = list(_tests(verdict))
    counts = {"tests": str(len(tests))} | {
        name: str(sum(test.outcome == outcome for test in tests))
        for name, outcome in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped"))
    }
    title = inert(mask(verdict.run.suite.name)) if verdict.run else "seatrial"
    root = ElementTree.Element("testsuites", counts, name="seatrial")
    suite = ElementTree.SubElement(root, "testsuite", counts, name=title)
    for test in tests:
        group, name, message, detail = (inert(mask(text)) for text in (*test[:2], *test[3:]))
        case = ElementTree.SubElement(suite, "testcase", classname=f"{title}.{group}", name=name)
        if test.outcome:
            ElementTree.SubElement(case, test.outcome, message=message).text = detail or message
    whole = as_text(verdict_document(verdict, is_brief=False))
    ElementTree.SubElement(suite, "system-out").text = whole
    ElementTree.indent(root)
    xml: bytes = ElementTree.tostring(root, "utf-8", xml_declaration=True)
    return xml + b"\n"


def _tests(verdict: Verdict) -> Iterator[_Test]:
    doubt = "failure" if verdict.is_strict else "skipped"
    outcomes = {"regressed": "failure", "inconclusive": doubt}
    if verdict.waiver:
        yield _Test("gate", "waived", "skipped", headline(verdict))
        outcomes = dict.fromkeys(outcomes, "skipped")
    problems = " ".join(verdict.problems)
    yield _Test("gate", "measured", "error" if problems else None, problems)
    for finding in (each for each in verdict.at("blocks", "doubt") if not each.change):
        rule = finding.rule
        name = f"{rule.rule} {rule.case or rule.metric}" if rule else finding.kind
        outcome = outcomes[STATUS_OF[finding.level]]
        yield _Test(
            finding.scenario or "gate", name, outcome, rule.message if rule else finding.text
        )
    for change in verdict.changes:
        flips = (
            f"{flip.scenario}/{flip.case} [{flip.variant}] {flip.input}\n  now: {flip.output}"
            for flip in (verdict.flips if change.is_worse else ())
            if flip.broke and flip.input is not None and flip.dimension == change.dimension
            if change.scenario in (None, flip.scenario)
        )
        name = label(change.metric, None, change.slice)
        message = f"{change.status}: {explained(change)}"
        detail = "\n".join([message, *flips])
        yield _Test(change.scenario or "pooled", name, outcomes.get(change.status), message, detail)
    for each in verdict.run.unmeasured if verdict.run else ():
        yield _Test(each.scenario, each.metric, "skipped", f"unmeasured: {each.reason}")
