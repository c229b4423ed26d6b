"""The page of one run, and of its verdict if it has one."""

from typing import NamedTuple

from msgspec.structs import replace

from seatrial import registry
from seatrial.metrics.table import tables_of
from seatrial.model.diagnosis import Diagnosis, Example
from seatrial.model.run import DIMENSIONS
from seatrial.model.verdict import Verdict
from seatrial.report import findings
from seatrial.report.findings import TOP_PATTERNS, left_unexplained
from seatrial.report.pages.cases import cases_of
from seatrial.report.pages.facets import of_pattern, worse_in
from seatrial.report.pages.figures import figures_of, scenarios_of
from seatrial.report.pages.grid import grid_of
from seatrial.report.pages.render import cases_link, render
from seatrial.report.pages.sets import CaseSets
from seatrial.report.rows import toxicity_note
from seatrial.settings.recording import flat
from seatrial.verdict.evidence import Evidence

_ANSWERS = {
    "pass": "Safe to ship, on these cases",
    "regressed": "Do not ship",
    "inconclusive": "Look before you ship",
    "unmeasured": "Could not measure",
    "waived": "Ships, with a waiver",
}
_ON_LOGS = {
    "pass": "Production is as it was",
    "regressed": "Production got worse",
    "inconclusive": "The traffic has changed",
}


class _Cause(NamedTuple):
    """A sentence on why, and the cases that it speaks of."""

    dimension: str
    scenario: str
    text: str
    link: str
    cases: int
    examples: list[Example]


def run_page(evidence: Evidence, *, with_text: bool, home: str | None = None) -> str:
    """`home` is the address of the leaderboard that it belongs to."""
    run, verdict = evidence.stored.run, evidence.verdict
    status = verdict.status if verdict is not None else "unmeasured" if run.problem else "measured"
    answer = _ANSWERS.get(status, run.target)
    if verdict is not None and verdict.is_on_logs:
        answer = _ON_LOGS.get(status, answer)
    elif verdict is not None and status == "inconclusive" and verdict.exit_code:
        answer = _ANSWERS["regressed"]
    elif status == "pass" and run.partial:
        answer = "The part that was run passes"
    broken = evidence.broken_rules()
    tables = tables_of(run, evidence.stored.records())
    sets = CaseSets(run, verdict, tables)
    diagnosis = None
    if with_text:
        diagnosis = (
            registry.part("diagnosis of a run")(evidence.stored)
            if verdict is None
            else verdict.diagnosis
        )
    elif verdict is not None:
        verdict = _without_choices(verdict)
    if diagnosis:
        sets.add_patterns(diagnosis.patterns[:TOP_PATTERNS])
    scenarios = scenarios_of(evidence._replace(verdict=verdict), tables)
    return render(
        "run.html",
        "explorer.js",
        run=run,
        verdict=verdict,
        status=status,
        answer=answer,
        reasons=findings.reasons(run, verdict, broken, with_text=with_text),
        is_urgent=bool(broken or run.partial)
        or (verdict is not None and bool(verdict.warnings or findings.has_telling_breaks(verdict))),
        why=_why(diagnosis, is_a_verdict=verdict is not None) if diagnosis else [],
        unexplained=diagnosis and status != "pass" and left_unexplained(diagnosis),
        with_text=with_text,
        broken={rule.scenario for rule in broken},
        with_breaks={each.scenario for each in verdict.breaks}
        if verdict is not None and findings.leading_cases(verdict)
        else set(),
        grid=grid_of(run, verdict, sets) if run.metrics else None,
        scenarios=[figures_of(run, each, sets, with_text=with_text) for each in scenarios],
        toxicity_note=toxicity_note(run),
        settings=[(key, value) for key, value in flat(run.configuration) if value is not None],
        cases=cases_of(evidence, sets) if with_text else None,
        home=home,
    )


def _why(diagnosis: Diagnosis, *, is_a_verdict: bool) -> list[_Cause]:
    """Return the explanations of what got worse and the top patterns, a dimension at a time."""
    causes = [
        _Cause(
            e.dimension,
            e.scenario,
            e.text,
            cases_link(e.scenario, worse_in(e.metric), e.metric),
            len(e.cases),
            [],
        )
        for e in (diagnosis.explanations[:8] if is_a_verdict else [])
    ]
    for place, each in enumerate(diagnosis.patterns[:TOP_PATTERNS]):
        link = cases_link(each.scenario, of_pattern(place))
        causes.append(
            _Cause(
                each.dimension,
                each.scenario,
                each.description,
                link,
                len(each.cases),
                each.examples,
            )
        )
    return sorted(causes, key=lambda cause: DIMENSIONS.index(cause.dimension))


def _without_choices(verdict: Verdict) -> Verdict:
    """Return a verdict that names no label, since a label is the text of a choice."""

    def hidden(part: dict[str, str] | None) -> dict[str, str] | None:
        return part and {key: "left out" if key == "label" else each for key, each in part.items()}

    test = verdict.break_test
    return replace(
        verdict,
        changes=[replace(change, slice=hidden(change.slice)) for change in verdict.changes],
        break_test=test and replace(test, gathered=hidden(test.gathered)),
    )


def unmeasured_page(verdict: Verdict) -> str:
    """For a gate that stopped before it had a run."""
    return render("unmeasured.html", verdict=verdict, answer=_ANSWERS["unmeasured"])
