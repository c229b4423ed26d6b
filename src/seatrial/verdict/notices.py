"""The policies on what a reader must know beside the figures: what is missing, or got easier."""

from collections.abc import Iterator, Mapping

import numpy as np

from seatrial.metrics import keys
from seatrial.metrics.efficiency import PAIRED_LATENCY
from seatrial.metrics.table import case_means
from seatrial.model.run import Run, named
from seatrial.model.suite import SPLITS
from seatrial.model.verdict import Difference, Finding
from seatrial.util.wording import listing, plural
from seatrial.verdict.cells import tested_metrics
from seatrial.verdict.changes import EPSILON, TOLERANCE
from seatrial.verdict.evidence import Evidence
from seatrial.verdict.pairing import Pairing
from seatrial.verdict.strictness import loosened
from seatrial.verdict.tables import Paired, has_other_variants

SLOWER = 2  # times the latency, from which it is worth a warning
NOTICEABLE = 0.015  # seconds
FAR_SLOWER = 5  # times the latency, from which a person looks
LONG = 0.25  # seconds
_WAITS = {
    PAIRED_LATENCY.name: ("latency", "That may be the machine, which --control rules out."),
    "ttft_p50": ("time to the first token", "A rule on `ttft_p50` or `ttft_p95` can block it."),
}
_WORTH_A_NOTE = {
    "brier": "calibration",
    "stereotype_bias": "stereotype_bias",
    "representation_bias": "representation_bias",
}


def comparable(evidence: Evidence, earlier: list[Finding]) -> list[Finding]:
    """Return what keeps the run from being compared with the baseline."""
    return evidence.once(_obstacles)


def _obstacles(evidence: Evidence) -> list[Finding]:
    run, pairing = evidence.run, evidence.pairing
    if pairing is None:
        return []
    problems = [pairing.problem] if pairing.problem else []
    if not run.problem:
        cases = {record.key for record in evidence.candidate.records()} if run.partial else set()
        selected = pairing.count_selected(run, cases)
        if (compared := _count_compared(evidence)) < selected / 2:
            needs_a_waiver = run.set_aside and not run.gate.waivers
            problems.append(
                f"Only {compared:,} of the baseline's {plural(selected, 'case')} could be "
                "compared, which is under half. Accept a known-good run on today's suite"
                + (", on the base branch or under `waivers: true`." if needs_a_waiver else ".")
            )
    return [Finding("comparison", "unmeasured", text) for text in problems]


def lost_metrics(evidence: Evidence, earlier: list[Finding]) -> Iterator[Finding]:
    """Yield what the baseline measured and this run lacks, unless what blocks accounts for it."""
    causes = (e for e in earlier if e.kind in ("defect", "breaks") and e.level == "blocks")
    spoilt = {scenario for each in causes for scenario, _ in each.cases}
    for name, lost in evidence.once(_lost).items():
        if name not in spoilt and not any(each.kind == "run" for each in earlier):
            text = (
                f"The baseline measured {', '.join(lost)} in {name}, and this run lacks that for "
                "most cases. Restore it, or accept a run without it."
            )
            yield Finding("comparison", "unmeasured", text, name)


def _lost(evidence: Evidence) -> dict[str, list[str]]:
    found = {name: set(_lost_metrics(paired)) for name, paired in evidence.tables.items()}
    for name in found.keys() & evidence.run.unvouched:  # whose variants may not be worth a call
        found[name] -= {"robust_accuracy", "fair_accuracy"}
    return {name: sorted(lost) for name, lost in found.items() if lost}


def _count_compared(evidence: Evidence) -> int:
    return sum(len(paired.after.roster) for paired in evidence.tables.values())


def _lost_metrics(paired: Paired) -> Iterator[str]:
    """Yield the metrics that most cases had in the baseline, and lack now."""
    replied = paired.after.replied.any(axis=1)
    for metric in tested_metrics([paired]):
        is_covered = paired.after.roster.conditions.covers(metric.dimension, metric.name)
        if metric.may_be_absent or not is_covered:
            continue
        had = metric.measured(paired.before) & replied
        if had.any() and (had & ~metric.measured(paired.after)).sum() * 2 > had.sum():
            yield metric.name


def easier(evidence: Evidence, earlier: list[Finding]) -> Iterator[Finding]:
    """Yield a warning for each way in which this gate lets more through than the baseline's."""
    run, pairing = evidence.run, evidence.pairing
    if pairing:
        yield from easier_to_pass(run, pairing)
    if 0 < (compared := _count_compared(evidence)) < run.cases / 2:
        scores = [m.value for m in run.metrics if m.metric == "accuracy" and m.slice is None]
        overall = f" Accuracy on all of them is {scores[-1]:.3f}." if scores else ""
        text = f"Only {compared:,} of {plural(run.cases, 'case')} could be compared.{overall}"
        yield Finding("comparison", "warning", text)


def easier_to_pass(run: Run, pairing: Pairing) -> Iterator[Finding]:
    baseline = pairing.baseline.run
    # Against a base branch, what counts is what that says now, and not what its baseline recalls.
    ways = [] if run.set_aside else list(loosened(baseline.gate, run.gate, run))
    for name, conditions in run.scenarios.items():
        if conditions.cluster_by not in (None, baseline.scenarios.get(name, conditions).cluster_by):
            ways.append(
                f"the cases of {name} now count by `{conditions.cluster_by}`, and so as fewer"
            )
        was = baseline.scenarios.get(name, conditions).ignored_defects
        if ignored := [kind for kind in conditions.ignored_defects if kind not in was]:
            ways.append(f"`defects` in {name} now ignores {listing(ignored, 8)}")
    ways += [
        f"`compare` is gone from {n}"
        for n in baseline.compared
        if n in run.scenarios.keys() - run.compared
    ]
    if pairing.relaxed:
        ways.append(f"`must_pass` on {named(list(pairing.relaxed))}")
    if pairing.untagged:
        ways.append(f"a tag was taken off {named(pairing.untagged)}")
    for way in ways:
        yield Finding("loosened", "warning", f"Gate loosened: {way}.")
    if not pairing.problem:
        for change in pairing.suite_changes:
            yield Finding("suite", "warning", f"Suite changed: {change}.")


def slower(evidence: Evidence, earlier: list[Finding]) -> Iterator[Finding]:
    """Yield each large rise in latency. Only on the baseline's own machine is it a doubt."""
    run, baseline = evidence.run, evidence.baseline
    lowest = {(m.scenario, m.metric): m.low for m in run.metrics if m.metric in _WAITS}
    is_here = baseline and baseline.machine and baseline.machine == run.machine
    slowest = sorted(evidence.untested, key=lambda each: each.baseline - each.value)
    for metric, (what, cure) in _WAITS.items():
        for each in (e for e in slowest if e.metric == metric and e.scenario):
            rise = (lowest.get((each.scenario, metric)) or each.value) - each.baseline
            said = (
                f"Slower: the median {what} in {each.scenario} went from {each.baseline:.3g} s "
                f"to {each.value:.3g} s."
            )
            is_far_slower = each.value >= max(FAR_SLOWER * each.baseline, each.baseline + LONG)
            is_limited = any(rule.covers(each.scenario, metric) for rule in run.gate.rules)
            if is_far_slower and is_here and not is_limited:
                yield Finding("slower", "doubt", said, each.scenario)
            elif each.value >= SLOWER * each.baseline and rise > NOTICEABLE and not is_limited:
                yield Finding("slower", "warning", f"{said} {cure}", each.scenario)


def mixture(baseline: Run) -> Iterator[str]:
    """Yield a note if a baseline is not one run."""
    if runs := list(dict.fromkeys(each.run for each in baseline.mixed if each.run != baseline.id)):
        others = f"{'runs' if runs[1:] else 'run'} {listing(runs)}"
        yield f"The baseline is mixed: it has cases from run {baseline.id} and from {others}."


def by_split(tables: Mapping[str, Paired]) -> Iterator[Difference]:
    """Yield accuracy on each scenario's holdout cases, and on the rest, which count as tuning."""
    for name, paired in tables.items():
        before, after = (case_means(table.column(keys.SCORE)) for table in paired)
        is_held = np.zeros(len(after), bool)
        is_held[paired.after.roster.slices("split").get("holdout", [])] = True
        for split, cases in zip(SPLITS, (~is_held, is_held), strict=True):
            if is_held.any() and (cases := cases & ~np.isnan(before + after)).any():
                means = (float(side[cases].mean()) for side in (before, after))
                yield Difference(name, "accuracy", next(means), next(means), {"split": split})


def overfitting(evidence: Evidence, earlier: list[Finding]) -> Iterator[Finding]:
    """Yield a warning for each scenario that improved only on the cases that were tuned on."""
    found = {
        (each.scenario, (each.slice or {})["split"]): each for each in by_split(evidence.tables)
    }
    for (name, split), tuning in found.items():
        if split == "tuning" and (held := found.get((name, "holdout"))):
            has_stayed = held.value - held.baseline <= TOLERANCE and held.value < 1
            if has_stayed and tuning.value - tuning.baseline > evidence.run.gate.margin + EPSILON:
                text = (
                    f"Only tuning improved in {name}: from {tuning.baseline:.3f} to "
                    f"{tuning.value:.3f}, while holdout went from {held.baseline:.3f} to "
                    f"{held.value:.3f}. The change may fit those cases, and not the task."
                )
                yield Finding("overfitting", "warning", text, name)


def left_out(evidence: Evidence, earlier: list[Finding]) -> Iterator[Finding]:
    """Yield a note on each set of cases, and each metric, that was not compared as it stood."""
    if pairing := evidence.pairing:
        for text in (*mixture(pairing.baseline.run), *_not_as_it_stood(evidence, pairing)):
            yield Finding("left out", "note", text)


def _not_as_it_stood(evidence: Evidence, pairing: Pairing) -> Iterator[str]:
    run, baseline = evidence.run, pairing.baseline.run
    if added := pairing.added:
        yield f"Not compared: {plural(len(added), 'new case')} ({named(added)})."
    unscored = pairing.rechecked - pairing.rescored.keys()
    if stale := sorted(key for key in unscored if key[0] in run.scenarios):
        yield (
            f"Not compared: the scores of {plural(len(stale), 'case')} whose checks changed and "
            f"could not be applied to the baseline's outputs ({named(stale)})."
        )
    if rechecked := len(pairing.rescored.keys() & pairing.rechecked):
        cases = plural(rechecked, "case")
        yield f"The baseline's outputs for {cases} were scored again by the new checks."
    if pairing.is_outdated:
        yield (
            "An earlier seatrial read the baseline's replies in another way. Those that it kept "
            f"whole were scored again ({len(pairing.rescored):,} of "
            f"{plural(baseline.cases, 'case')}). Accept a new baseline."
        )
    if others := [name for name in evidence.tables if has_other_variants(baseline, run, name)]:
        yield (
            f"Not compared: the variants in {listing(others)}, which an earlier seatrial made in "
            "another way. Accept a new baseline."
        )
    compared = {(change.scenario, change.metric) for change in evidence.changes}
    for row in baseline.metrics:
        is_missed = row.scenario in evidence.tables and (row.scenario, row.metric) not in compared
        if is_missed and row.slice is None and row.metric in _WORTH_A_NOTE:
            yield f"Not compared: {_WORTH_A_NOTE[row.metric]} in {row.scenario}."
