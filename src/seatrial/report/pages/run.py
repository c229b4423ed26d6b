"""The page of one run, and of its verdict if it has one."""

from seatrial.model.verdict import Verdict
from seatrial.report import findings
from seatrial.report.pages.cases import cases_of
from seatrial.report.pages.figures import figures_of, tallied
from seatrial.report.pages.grid import grid_of
from seatrial.report.pages.render import render
from seatrial.report.rows import toxicity_note
from seatrial.settings.recording import flat
from seatrial.verdict.evidence import Evidence

_ANSWERS = {
    "pass": "Safe to ship, on these cases",
    "regressed": "Do not ship",
    "inconclusive": "Look before you ship",
    "unmeasured": "Could not measure",
}


def run_page(evidence: Evidence, *, with_text: bool, home: str | None = None) -> str:
    """`home` is the address of the leaderboard that it belongs to."""
    run, verdict = evidence.stored.run, evidence.verdict
    status = verdict.status if verdict is not None else "unmeasured" if run.problem else "measured"
    answer = _ANSWERS.get(status, run.target)
    if verdict is not None and status == "inconclusive" and verdict.exit_code:
        answer = _ANSWERS["regressed"]
    elif status == "pass" and run.partial:
        answer = "The part that was run passes"
    tallies, broken = tallied(evidence.stored.records()), evidence.broken_rules()
    return render(
        "run.html",
        "explorer.js",
        run=run,
        verdict=verdict,
        status=status,
        answer=answer,
        reasons=findings.reasons(run, verdict, broken, with_text=with_text),
        broken={rule.scenario for rule in broken},
        with_breaks={each.scenario for each in verdict.breaks}
        if verdict is not None and findings.leading_cases(verdict)
        else set(),
        grid=grid_of(run, verdict) if run.metrics else None,
        scenarios=[figures_of(run, verdict, name, tallies[name]) for name in run.findings],
        toxicity_note=toxicity_note(run),
        settings=[(key, value) for key, value in flat(run.configuration) if value is not None],
        cases=cases_of(evidence) if with_text else None,
        home=home,
    )


def unmeasured_page(verdict: Verdict) -> str:
    """For a gate that stopped before it had a run."""
    return render("unmeasured.html", verdict=verdict, answer=_ANSWERS["unmeasured"])
