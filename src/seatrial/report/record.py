"""The evaluation record: what a risk or compliance review needs to know of one run."""

from collections import Counter, defaultdict

import msgspec

from seatrial.metrics.base import Tested
from seatrial.metrics.figures import figure, label, span
from seatrial.model.run import Measurement, Run
from seatrial.model.trial import ORIGINAL
from seatrial.model.verdict import Verdict
from seatrial.report import words
from seatrial.report.document import Document
from seatrial.report.material import Material
from seatrial.report.runs import status_of, toxicity_note
from seatrial.report.verdicts import add_findings, add_notes, headline
from seatrial.settings.recording import flat
from seatrial.verdict.changes import TOLERANCE

MOST_CRITERIA = 20
SCOPE = (
    "This record states what was measured on one set of cases. It is not a certification, an audit "
    "or a claim of compliance with any law or standard, and it says nothing of inputs unlike these."
)


def record_of(material: Material, *, with_text: bool) -> tuple[Document, str]:
    """Return the record of a run, and its title. Without `with_text`, it quotes no case."""
    run, verdict = material.stored.run, material.verdict
    found = material.findings(with_text=with_text)
    document = Document()
    document.line((SCOPE, "dim"))
    document.section("Verdict")
    document.line(f"{words.caption(run)}. It started at {words.started(run)} UTC.")
    if verdict is None:
        document.line("There is no verdict: this run was measured, and not gated.")
    else:
        document.line(f"{verdict.status.capitalize()}. {headline(found)}")
    add_findings(document, found)
    _purpose(document, run)
    _cases(document, material)
    _criteria(document, material, with_text)
    _results(document, run, verdict)
    _judges(document, run)
    _baseline(document, run, verdict)
    document.section("What was not measured", words.unmeasured(run), most=200)
    add_notes(document, found)
    document.line("Nothing outside these cases and metrics was measured.")
    _configuration(document, run)
    return document, f"Evaluation record: {run.target} on {run.suite.name} v{run.suite.version}"


def _purpose(document: Document, run: Run) -> None:
    """Add each scenario's risk and size, and the source of each benchmark."""
    document.section("What was tested, and why")
    rows = []
    for name, each in run.scenarios.items():
        risk = (run.findings[name].risk if name in run.findings else None) or "none stated"
        variants = ", ".join(each.perturb) or "none"
        rows.append([name, risk, f"{each.cases:,}", str(each.repeats), variants])
    document.table(["Scenario", "Risk", "Cases", "Repeats", "Variants"], rows)
    document.items(
        [
            f"{name} is {about.title} ({about.citation}). Licence: {about.licence}. "
            f"Published: {about.published}. {about.contamination}"
            for name, each in run.scenarios.items()
            if (about := each.benchmark)
        ]
    )


def _cases(document: Document, material: Material) -> None:
    """Add a table that counts each scenario's cases by origin, kind, split and `must_pass`."""
    document.section("The cases")
    counts: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for record in material.stored.records():
        is_public = material.stored.run.scenarios[record.scenario].benchmark
        usual = {"origin": "a benchmark" if is_public else "not stated", "kind": "normal"}
        for column, value in (usual | {"split": "not stated"} | (record.labels or {})).items():
            counts[record.scenario][column][value] += 1
        counts[record.scenario]["must_pass"]["yes"] += bool(record.must_pass)
    rows = [
        [
            name,
            *(_counted(each[key]) for key in ("origin", "kind", "split")),
            f"{each['must_pass']['yes']:,}",
        ]
        for name, each in counts.items()
    ]
    document.table(["Scenario", "Origin", "Kinds", "Split", "Must pass"], rows)


def _counted(counts: Counter[str]) -> str:
    return ", ".join(f"{name} ({count:,})" for name, count in counts.most_common()) or "none"


def _criteria(document: Document, material: Material, with_text: bool) -> None:
    """Add the checks that were used, what judges were asked, and the gate's settings."""
    document.section("Criteria")
    checks = defaultdict[str, Counter[str]](Counter)
    asked = Counter[str]()
    for trial in material.stored.trials():
        if (trial.variant, trial.repeat) == (ORIGINAL, 0):
            checks[trial.scenario].update(list(dict.fromkeys(each.name for each in trial.checks)))
            if with_text:
                asked.update(trial.criteria)
    rows = [[scenario, _counted(counts)] for scenario, counts in checks.items()]
    document.table(["Scenario", "Checks (cases scored)"], rows)
    document.items(
        [f"Judges or people were asked: {text}" for text, _ in asked.most_common(MOST_CRITERIA)]
    )
    if len(asked) > MOST_CRITERIA:
        document.line(f"{len(asked) - MOST_CRITERIA:,} rarer criteria are not listed.")
    gate = material.stored.run.gate
    document.line(
        {
            "off": "The rule for cases that break was off.",
            "any": "Every case that passed in the baseline and now always fails blocks.",
        }.get(
            str(gate.breaks),
            "A change regresses if the cases that it broke clearly outnumber those that it fixed, "
            "if two broke and none was fixed, or if accuracy falls past "
            f"{gate.margin:g} twice running.",
        )
    )
    document.line(
        "Another metric regresses if it is worse than the baseline's by more than its tolerance, "
        f"and by more than noise at a level of {gate.alpha:g} over all metrics together. A change "
        f"that only leans to worse {'stops the merge' if gate.inconclusive == 'block' else 'warns'}"
        f". At most {gate.max_error_rate:.1%} of the trials may end in an error. Unless a rule "
        f"below sets one, the tolerance is {TOLERANCE:g}, or for an amount such as cost "
        f"{Tested.relative_tolerance:.0%} of the baseline's. Harms have none, and go by case."
    )
    rules = (msgspec.to_builtins(rule) for rule in gate.rules)
    document.items(
        ["Rule: " + ", ".join(f"{key} {value}" for key, value in rule.items()) for rule in rules]
    )


def _results(document: Document, run: Run, verdict: Verdict | None) -> None:
    """Add a table of metrics for each scenario, beside the baseline's if there is one."""
    document.section("Results")
    compared = _compared(verdict) if verdict is not None and verdict.changes else None
    head = ["Dimension", "Metric", "Value", "95% interval", "Cases"]
    if compared:
        head += ["Baseline", "Change, 95%", "Status"]
    whole = [row for row in run.metrics if not row.slice]
    having = Counter(row.metric for row in whole if row.scenario)
    tables = defaultdict(list)
    for row in whole:
        if not row.scenario and having[row.metric] == 1:
            continue  # pooled over one scenario, it would only repeat that one's row
        cells = [row.dimension, words.metric_name(run, row.metric), *_figures(row)]
        if compared:
            cells += compared.get((row.scenario, row.metric), ["", "", "not tested"])
        tables[row.scenario].append(cells)
    for scenario, rows in tables.items():
        document.line(f"Scenario {scenario}:" if scenario else "All scenarios together:")
        document.table(head, rows)
    document.line(toxicity_note(run))
    document.items(words.declared(run))


def _figures(row: Measurement) -> list[str]:
    interval = span(row.metric, row.low, row.high)
    return [figure(row.metric, row.value), interval, f"{row.n:,}"]


def _compared(verdict: Verdict) -> dict[tuple[str | None, str], list[str]]:
    """Return the cells for the baseline, the change and the status, by scenario and metric."""
    found = {
        (each.scenario, each.metric): [figure(each.metric, each.baseline), "", "not tested"]
        for each in verdict.untested
        if not each.slice
    }
    for each in verdict.changes:
        if each.slice:
            continue
        was = figure(each.metric, each.baseline)
        interval = span(each.metric, each.low, each.high, "+")
        found[each.scenario, each.metric] = [was, interval, status_of(each)]
    return found


def _judges(document: Document, run: Run) -> None:
    """Add the model judges, and how well they agree with people's labels."""
    document.section("Judges")
    judges = sorted({judge for each in run.scenarios.values() for judge in each.judges})
    document.line(f"Model judges: {', '.join(judges)}." if judges else "No model judged any reply.")
    rows = [
        [label(m.metric, m.scenario, m.slice), *_figures(m)]
        for m in run.metrics
        if "judge" in (m.slice or ()) or m.metric == "corrected_pass_rate"
    ]
    document.table(["Against people's labels", "Value", "95% interval", "Labels"], rows)
    document.items(words.about_judges(run))


def _baseline(document: Document, run: Run, verdict: Verdict | None) -> None:
    """Add which run was the baseline, how it was accepted, and what has changed since."""
    document.section("The baseline")
    if run.accepted:
        document.line(f"This run was itself {words.acceptance(run)}")
    if verdict is None or (old := verdict.baseline) is None:
        document.line("It was not compared with a baseline.")
        return
    state = f"was {words.acceptance(old)}" if old.accepted else "was never accepted."
    document.line(f"The baseline is run {old.id} of {old.target}. It {state}")
    document.items([f"Changed since: {line}" for line in words.alterations(verdict.configuration)])


def _configuration(document: Document, run: Run) -> None:
    """Add a table of the run's settings, versions and fingerprints."""
    document.section("Configuration and fingerprints")
    settings = {"run": run.id, "suite fingerprint": run.suite.fingerprint, "seed": run.seed}
    settings |= run.configuration | {"versions": run.versions}
    settings["perturbations"] = {name: each.perturb for name, each in run.scenarios.items()}
    document.table(["Setting", "Value"], [[k, str(v)] for k, v in flat(settings) if v is not None])
