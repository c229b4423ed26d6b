"""JUnit XML. It fails exactly when the gate does."""

from collections.abc import Iterator
from typing import NamedTuple
from xml.etree import ElementTree

from seatrial.model.verdict import Verdict
from seatrial.report import findings, words
from seatrial.report.terminal import verdict_screen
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
    title = inert(verdict.run.suite.name) if verdict.run else "seatrial"
    root = ElementTree.Element("testsuites", counts, name="seatrial")
    suite = ElementTree.SubElement(root, "testsuite", counts, name=title)
    for test in tests:
        group, name, message, detail = map(inert, (test.group, test.name, *test[3:]))
        case = ElementTree.SubElement(suite, "testcase", classname=f"{title}.{group}", name=name)
        if test.outcome:
            ElementTree.SubElement(case, test.outcome, message=message).text = detail or message
    ElementTree.SubElement(suite, "system-out").text = str(verdict_screen(verdict))
    ElementTree.indent(root)
    xml: bytes = ElementTree.tostring(root, "utf-8", xml_declaration=True)
    return xml + b"\n"


def _tests(verdict: Verdict) -> Iterator[_Test]:
    if verdict.waiver:
        yield _Test("gate", "waived", "skipped", findings.headline(verdict))
    yield _Test(
        "gate", "measured", "error" if verdict.problems else None, " ".join(verdict.problems)
    )
    is_strict = verdict.run is not None and verdict.run.gate.inconclusive == "block"
    outcomes = {"regressed": "failure", "inconclusive": "failure" if is_strict else "skipped"}
    if verdict.waiver:
        outcomes = dict.fromkeys(outcomes, "skipped")
    if verdict.break_test and (lines := findings.leading_cases(verdict)):
        is_sure = verdict.break_test.outcome in ("regressed", "not needed")
        outcome = outcomes["regressed" if is_sure else "inconclusive"]
        yield _Test("gate", "breaks", outcome, lines[0], "\n".join(lines))
    for change in verdict.changes:
        name = words.label(change.metric, None, change.slice)
        flips = (
            f"{flip.scenario}/{flip.case} [{flip.variant}] {flip.input}\n  now: {flip.output}"
            for flip in (verdict.flips if change.status in outcomes else ())
            if flip.broke
            and flip.input is not None
            and flip.dimension == change.dimension
            and change.scenario in (None, flip.scenario)
        )
        message = f"{change.status}: {findings.explained(change)}"
        yield _Test(
            change.scenario or "pooled",
            name,
            outcomes.get(change.status),
            message,
            "\n".join([message, *flips]),
        )
    for rule in verdict.broken_rules:
        name = f"{rule.rule} {rule.case or rule.message.split()[0]}"
        yield _Test(rule.scenario or "gate", name, outcomes["regressed"], rule.message)
    for each in verdict.run.unmeasured if verdict.run else ():
        yield _Test(each.scenario, each.metric, "skipped", f"unmeasured: {each.reason}")
