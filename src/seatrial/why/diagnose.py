"""Puts the patterns and the explanations together, for a verdict or for a run on its own."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from seatrial.metrics import metric_named
from seatrial.metrics.keys import HARMS
from seatrial.metrics.table import tables_of
from seatrial.model.diagnosis import FEWEST, Diagnosis, Example, Explanation
from seatrial.model.run import DIMENSIONS, CaseKey, Run
from seatrial.model.verdict import STATUS_OF, Verdict
from seatrial.report import words
from seatrial.report.document import Document
from seatrial.report.material import Material
from seatrial.store import StoredRun
from seatrial.util.wording import plural
from seatrial.verdict.pairing import Pairing
from seatrial.verdict.tables import Paired
from seatrial.why.cases import RunCases
from seatrial.why.explanations import Explainer
from seatrial.why.patterns import contrasts_in, patterns_in

MOST_EXPLAINED = 30
# What a run can say of itself, beside the patterns in its failures.
_TELLING = (
    *("overconfidence", "robust_accuracy", "fair_accuracy", "stereotype_bias"),
    *(*HARMS.values(), "cost", "tokens"),
)


def of_verdict(
    verdict: Verdict, stored: StoredRun, pairing: Pairing | None, paired: Mapping[str, Paired]
) -> Diagnosis:
    """Say what the broken cases share, and explain each metric that got worse."""
    if pairing is None:
        return Diagnosis(is_compared=False) if verdict.status == "pass" else of_run(stored)
    cases = RunCases(stored, paired, pairing)
    diagnosis = Diagnosis()
    breaks = defaultdict[str, set[CaseKey]](set)
    for finding in verdict.at("blocks", "doubt"):
        if finding.kind == "breaks" and finding.dimension:
            breaks[finding.dimension].update(finding.cases)
    if breaks or any(flip.broke for flip in verdict.flips):
        diagnosis = Diagnosis(*patterns_in(cases, contrasts_in(cases, breaks)))
    worse = [c for status in STATUS_OF.values() for c in verdict.changes if c.status == status]
    # What blocks the merge comes first, as only the first few reach most readers.
    blocking = {c.dimension for c in worse} | {f.dimension for f in verdict.at("blocks", "doubt")}
    diagnosis.patterns.sort(key=lambda pattern: pattern.dimension not in blocking)
    changed = ((name, c.metric) for c in worse for name in paired if c.scenario in (None, name))
    ruled = ((rule.scenario, rule.metric) for rule in verdict.broken_rules if rule.metric)
    return replace(diagnosis, explanations=explained(cases, [*changed, *ruled]))


def of_run(stored: StoredRun) -> Diagnosis:
    """Say what the failing cases share, and what lies behind the other dimensions' figures."""
    cases = _alone(stored)
    return Diagnosis(
        *patterns_in(cases, contrasts_in(cases, {})), _of_itself(cases), is_compared=False
    )


def diagnosis_of(material: Material) -> Diagnosis:
    """Return why cases broke or, if none did, why they fail, with every dimension explained."""
    stored, verdict, _ = material
    found = verdict.diagnosis if verdict is not None else None
    if found is None or not found.is_compared or not (found.searches or found.explanations):
        return of_run(stored)
    known = {(each.scenario, each.metric) for each in found.explanations}
    more = [e for e in _of_itself(_alone(stored)) if (e.scenario, e.metric) not in known]
    return replace(found, explanations=found.explanations + more)


def _alone(stored: StoredRun) -> RunCases:
    tables = tables_of(stored.run, stored.records())
    return RunCases(stored, {name: (None, each) for name, each in tables.items()})


def _of_itself(cases: RunCases) -> list[Explanation]:
    rows = (row for row in cases.run.metrics if row.metric in _TELLING and not row.slice)
    return explained(cases, ((row.scenario, row.metric) for row in rows))


def explained(cases: RunCases, wanted: Iterable[tuple[str | None, str]]) -> list[Explanation]:
    """Explain the first of these metrics, each given by its scenario and its name."""
    known = [(s, name) for s, name in dict.fromkeys(wanted) if s and s in cases.tables]
    explainers = (
        Explainer(cases, s, metric_named(n, cases.run)) for s, n in known[:MOST_EXPLAINED]
    )
    return [found for each in explainers if (found := each.explanation())]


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
            _add_examples(document, each.examples)
        for pattern in (each for each in diagnosis.patterns if each.dimension == dimension):
            where = f"In {pattern.scenario}: " if len(searches) == 1 else ""
            document.line((f"  {where}{pattern.description}", "cyan"), hang=4)
            if pattern.also:
                document.line(f"    Much the same cases {', and '.join(pattern.also)}.", hang=4)
            _add_examples(document, pattern.examples)
        if left := diagnosis.left_unexplained(dimension):
            document.line(f"  {left}")
        elif searches and sum(each.broken for each in searches) < FEWEST:
            few = (f"{plural(each.broken, 'case')} in {each.scenario}" for each in searches)
            document.line(f"  Too few for a pattern: {', '.join(few)}.")
    return document


def _add_examples(document: Document, examples: list[Example]) -> None:
    for example in examples:
        document.line((f"    {example}", "dim"), hang=6)
