"""The evaluation record: what a risk or compliance review needs to know of one run."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec

from seatrial.metrics.base import Tested
from seatrial.model.run import Measurement, Run
from seatrial.model.trial import ORIGINAL
from seatrial.model.verdict import Verdict
from seatrial.report import findings, words
from seatrial.report.markdown import prose
from seatrial.report.rows import status_of, toxicity_note
from seatrial.settings.recording import flat
from seatrial.util.wording import plural
from seatrial.verdict.changes import TOLERANCE
from seatrial.verdict.evidence import Evidence

MOST_CRITERIA = 20
LONGEST = 5000  # characters of one paragraph or cell
SCOPE = (
    "This record states what was measured on one set of cases. It is not a certification, an audit "
    "or a claim of compliance with any law or standard, and it says nothing of inputs unlike these."
)


class Table(NamedTuple):
    """A table of plain text, with its column headings."""

    head: Sequence[str]
    rows: Sequence[Sequence[str]]


Block = str | list[str] | Table  # a paragraph, a list or a table


class EvaluationRecord(NamedTuple):
    """The record's content, ready to be written as Markdown or as a page."""

    title: str
    scope: str
    sections: dict[str, list[Block]]


def record_of(evidence: Evidence, *, with_text: bool) -> EvaluationRecord:
    """Gather the record of a run. Without `with_text`, it quotes no case or criterion."""
    run = evidence.stored.run
    verdict = evidence.verdict
    sections = {
        "Verdict": _verdict(evidence, with_text),
        "What was tested, and why": _purpose(run),
        "The cases": _cases(evidence),
        "Criteria": _criteria(evidence, with_text),
        "Results": _results(run, verdict),
        "Judges": _judges(run),
        "The baseline": _baseline(run, verdict),
        "What was not measured": _unmeasured(run, verdict),
        "Configuration and fingerprints": _configuration(run),
    }
    title = f"Evaluation record: {run.target} on {run.suite.name} v{run.suite.version}"
    filled = {name: list(filter(None, blocks)) for name, blocks in sections.items()}
    return EvaluationRecord(title, SCOPE, filled)


def _verdict(evidence: Evidence, with_text: bool) -> Iterator[Block]:
    """Yield the verdict, the reasons for it and any cautions."""
    run = evidence.stored.run
    verdict = evidence.verdict
    yield f"{words.caption(run)}. It started at {words.started(run)} UTC."
    if verdict is None:
        yield "There is no verdict: this run was measured, and not gated."
    else:
        yield f"{verdict.status.capitalize()}. {findings.headline(verdict)}"
    yield findings.reasons(run, verdict, evidence.broken_rules(), with_text=with_text)
    yield words.cautions(run)


def _purpose(run: Run) -> Iterator[Block]:
    """Yield each scenario's risk and size, and the source of each benchmark."""
    rows = []
    for name, each in run.scenarios.items():
        risk = (run.findings[name].risk if name in run.findings else None) or "none stated"
        variants = ", ".join(each.perturb) or "none"
        rows.append([name, risk, f"{each.cases:,}", str(each.repeats), variants])
    yield Table(["Scenario", "Risk", "Cases", "Repeats", "Variants"], rows)
    yield [
        f"{name} is {about.title} ({about.citation}). Licence: {about.licence}. "
        f"Published: {about.published}. {about.contamination}"
        for name, each in run.scenarios.items()
        if (about := each.benchmark)
    ]


def _cases(evidence: Evidence) -> Iterator[Block]:
    """Yield a table that counts each scenario's cases by origin, kind, split and `must_pass`."""
    counts: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for record in evidence.stored.records():
        is_public = evidence.stored.run.scenarios[record.scenario].benchmark
        usual = {"origin": "a benchmark" if is_public else "not stated", "kind": "normal"}
        for column, label in (usual | {"split": "not stated"} | (record.labels or {})).items():
            counts[record.scenario][column][label] += 1
        counts[record.scenario]["must_pass"]["yes"] += bool(record.must_pass)
    rows = [
        [
            name,
            *(_counted(each[key]) for key in ("origin", "kind", "split")),
            f"{each['must_pass']['yes']:,}",
        ]
        for name, each in counts.items()
    ]
    yield Table(["Scenario", "Origin", "Kinds", "Split", "Must pass"], rows)


def _counted(counts: Counter[str]) -> str:
    return ", ".join(f"{name} ({count:,})" for name, count in counts.most_common()) or "none"


def _criteria(evidence: Evidence, with_text: bool) -> Iterator[Block]:
    """Yield the checks that were used, what judges were asked, and the gate's settings."""
    checks = defaultdict[str, Counter[str]](Counter)
    asked = Counter[str]()
    for trial in evidence.stored.trials():
        if (trial.variant, trial.repeat) == (ORIGINAL, 0):
            checks[trial.scenario].update(list(dict.fromkeys(each.name for each in trial.checks)))
            if with_text:
                asked.update(trial.criteria)
    rows = [[scenario, _counted(counts)] for scenario, counts in checks.items()]
    yield Table(["Scenario", "Checks (cases scored)"], rows)
    yield [f"Judges or people were asked: {text}" for text, _ in asked.most_common(MOST_CRITERIA)]
    if len(asked) > MOST_CRITERIA:
        yield f"{len(asked) - MOST_CRITERIA:,} rarer criteria are not listed."
    gate = evidence.stored.run.gate
    yield (
        "A metric regresses if it is worse than the baseline's by more than its tolerance, and by "
        f"more than noise at a level of {gate.alpha:g} over all metrics together. An unproven drop "
        f"past {gate.margin:g} gets {plural(gate.confirm, 're-run')} in a small scenario, and "
        f"otherwise {'blocks' if gate.inconclusive == 'block' else 'warns'}. At most "
        f"{gate.max_error_rate:.1%} of the trials may end in an error. Unless a rule below "
        f"sets one, the tolerance is {TOLERANCE:g}, or for an amount such as cost "
        f"{Tested.relative_tolerance:.0%} of the baseline's. Harms have none, and go by case."
    )
    yield {
        "net": "Cases that break reproducibly block, whatever the means, unless it is a trade.",
        "any": "Cases that break reproducibly block, whatever the means, even in a trade.",
        "off": "The test for cases that break reproducibly was off.",
    }[gate.break_test]
    rules = (msgspec.to_builtins(rule) for rule in gate.rules)
    yield ["Rule: " + ", ".join(f"{key} {value}" for key, value in rule.items()) for rule in rules]


def _results(run: Run, verdict: Verdict | None) -> Iterator[Block]:
    """Yield a table of metrics for each scenario, beside the baseline's if there is one."""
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
        yield f"Scenario {scenario}:" if scenario else "All scenarios together:"
        yield Table(head, rows)
    yield toxicity_note(run)
    yield words.declared(run)


def _figures(row: Measurement) -> list[str]:
    interval = words.span(row.metric, row.low, row.high)
    return [words.figure(row.metric, row.value), interval, f"{row.n:,}"]


def _compared(verdict: Verdict) -> dict[tuple[str | None, str], list[str]]:
    """Return the cells for the baseline, the change and the status, by scenario and metric."""
    found = {
        (each.scenario, each.metric): [words.figure(each.metric, each.baseline), "", "not tested"]
        for each in verdict.untested
        if not each.slice
    }
    for each in verdict.changes:
        if each.slice:
            continue
        was = words.figure(each.metric, each.baseline)
        interval = words.span(each.metric, each.low, each.high, "+")
        found[each.scenario, each.metric] = [was, interval, status_of(each)]
    return found


def _judges(run: Run) -> Iterator[Block]:
    """Yield the model judges, and how well they agree with people's labels."""
    judges = sorted({judge for each in run.scenarios.values() for judge in each.judges})
    yield f"Model judges: {', '.join(judges)}." if judges else "No model judged any reply."
    rows = [
        [words.label(m.metric, m.scenario, m.slice), *_figures(m)]
        for m in run.metrics
        if "judge" in (m.slice or ()) or m.metric == "corrected_pass_rate"
    ]
    if rows:
        yield Table(["Against people's labels", "Value", "95% interval", "Labels"], rows)
    yield words.about_judges(run)


def _baseline(run: Run, verdict: Verdict | None) -> Iterator[Block]:
    """Yield which run was the baseline, how it was accepted, and what has changed since."""
    if run.accepted:
        yield f"This run was itself {words.acceptance(run)}"
    if verdict is None or (old := verdict.baseline) is None:
        yield "It was not compared with a baseline."
        return
    state = f"was {words.acceptance(old)}" if old.accepted else "was never accepted."
    yield f"The baseline is run {old.id} of {old.target}. It {state}"
    yield [f"Changed since: {line}" for line in words.alterations(verdict.configuration)]


def _unmeasured(run: Run, verdict: Verdict | None) -> Iterator[Block]:
    """Yield what the run did not measure, and the verdict's remarks."""
    yield words.unmeasured(run)
    said = findings.remarks(verdict) if verdict is not None else []
    yield [line for line in (words.partial_notice(run), *said) if line]
    yield "Nothing outside these cases and metrics was measured."


def _configuration(run: Run) -> Iterator[Block]:
    """Yield a table of the run's settings, versions and fingerprints."""
    settings = {"run": run.id, "suite fingerprint": run.suite.fingerprint, "seed": run.seed}
    settings |= run.configuration | {"versions": run.versions}
    settings["perturbations"] = {name: each.perturb for name, each in run.scenarios.items()}
    yield Table(["Setting", "Value"], [[k, str(v)] for k, v in flat(settings) if v is not None])


def as_markdown(record: EvaluationRecord) -> str:
    parts = [f"# {prose(record.title)}", record.scope]
    for heading, blocks in record.sections.items():
        parts += [f"## {heading}", *map(_markdown, blocks)]
    return "\n\n".join(parts) + "\n"


def _markdown(block: Block) -> str:
    if isinstance(block, Table):
        body = ([prose(cell, LONGEST) for cell in row] for row in block.rows)
        rows = (block.head, ["---"] * len(block.head), *body)
        return "\n".join(f"| {' | '.join(row)} |" for row in rows)
    if isinstance(block, list):
        return "\n".join(f"- {prose(item, LONGEST)}" for item in block)
    return prose(block, LONGEST)
