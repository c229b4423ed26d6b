"""The page of one run, and of its verdict if it has one."""

from msgspec.structs import replace

from seatrial import registry
from seatrial.masking import mask
from seatrial.metrics.table import tables_of
from seatrial.model.verdict import Change, Finding, Verdict
from seatrial.report import words
from seatrial.report.document import Document, Priority
from seatrial.report.material import Material
from seatrial.report.pages.cases import cases_of
from seatrial.report.pages.figures import figures_of, scenarios_of
from seatrial.report.pages.grid import grid_of
from seatrial.report.pages.render import cases_link, render
from seatrial.report.pages.sets import BROKEN, CHANGED, CaseSets
from seatrial.report.runs import toxicity_note
from seatrial.report.verdicts import add_findings, add_notes, facet_of, headline, verdict_document
from seatrial.settings.recording import flat

FIRST_LINES = 10  # of findings, above the grid. The others are folded away
FIRST_FIELDS = 2  # that get a table of their own

_ANSWERS = {
    "pass": "Safe to ship, on these cases",
    "regressed": "Do not ship",
    "inconclusive": "Look before you ship",
    "unmeasured": "Could not measure",
    "waived": "Ships, with a waiver",
}
_OF_REPLIES = ("defect_rate", "preference")  # figures that the changed replies say more about
_ON_LOGS = {
    "pass": "Production is as it was",
    "regressed": "Production got worse",
    "inconclusive": "Production has changed",
}


def run_page(material: Material, *, with_text: bool, home: str | None = None) -> str:
    """`home` is the address of the leaderboard that it belongs to."""
    run, verdict = material.stored.run, material.verdict
    status = verdict.status if verdict is not None else "unmeasured" if run.problem else "measured"
    answer = _ANSWERS.get(status, run.target)
    if verdict is not None and verdict.is_on_logs:
        answer = _ON_LOGS.get(status, answer)
    elif verdict is not None and status == "inconclusive" and verdict.exit_code:
        answer = _ANSWERS["regressed"]
    elif status == "pass" and run.partial:
        answer = "The part that was run passes"
    elif status == "pass" and "accuracy" not in {row.dimension for row in run.metrics}:
        answer = "Nothing looks worse, but accuracy is unmeasured"
    found = material.findings(with_text=with_text)
    if verdict is not None:
        verdict = replace(found, run=run)
    elif with_text:
        found = replace(found, diagnosis=registry.part("diagnosis of a run")(material.stored))
    tables = tables_of(run, material.stored.records())
    sets = CaseSets(run, found, tables)
    scenarios = scenarios_of(material._replace(verdict=verdict), tables)
    every, first, notes = Document(), Document(), Document()
    said = replace(found, findings=list(map(_in_short, found.findings))) if with_text else found
    add_findings(every, said)
    add_findings(first, said)
    first.fit(FIRST_LINES, lambda _: 1, below=Priority.SPARE)
    notes.items(words.declared(run))
    add_notes(notes, said)
    return render(
        "run.html",
        "explorer.js",
        run=run,
        verdict=verdict,
        status=status,
        answer=answer,
        headline=mask(headline(found)),
        first=first,
        folded=[block for block in every if block not in list(first)],
        notes=notes,
        with_text=with_text,
        broken={rule.scenario for rule in found.broken_rules},
        with_breaks={
            key[0]: cases_link(key[0], BROKEN)
            for each in found.at("blocks", "doubt")
            if each.kind == "breaks"
            for key in each.cases
        },
        changed=len(sets.changed),
        changed_link=cases_link(None, CHANGED, "unusual"),
        shifts=[(each, cases_link(each.scenario, facet_of(each))) for each in found.shifts],
        has_fallen=any(c.is_worse and c.metric not in _OF_REPLIES for c in found.changes),
        fields=_fallen_fields(found),
        grid=grid_of(run, verdict, sets) if run.metrics else None,
        scenarios=[figures_of(run, each, sets, with_text=with_text) for each in scenarios],
        toxicity_note=toxicity_note(run),
        settings=[(key, value) for key, value in flat(run.configuration) if value is not None],
        cases=cases_of(material, sets) if with_text else None,
        home=home,
    )


def _in_short(finding: Finding) -> Finding:
    """Return a finding without its shifts, each of which has a line among the changed replies."""
    if finding.kind != "shift":
        return finding
    text = finding.unquoted if finding.level == "note" else finding.summary
    return replace(finding, text=text or finding.text, cases=[])


def _fallen_fields(verdict: Verdict) -> list[Change]:
    """Return the fields that fell most, without an object whose own field fell."""
    fallen = {
        (each.scenario, each.slice["field"]): each
        for each in sorted(verdict.changes, key=lambda each: each.delta or 0)
        if each.scenario and each.slice and "field" in each.slice and (each.delta or 0) < 0
    }
    outer = {(scenario, path.rpartition(".")[0]) for scenario, path in fallen}
    return [each for key, each in fallen.items() if key not in outer][:FIRST_FIELDS]


def unmeasured_page(verdict: Verdict) -> str:
    """Return the page of a gate that stopped before it had a run."""
    document = verdict_document(verdict, is_brief=False)
    return render(
        "unmeasured.html", document=document, answer=_ANSWERS["unmeasured"], with_text=False
    )
