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
from seatrial.verdict.evidence import Evidence, has_passed
from seatrial.verdict.pairing import Pairing
from seatrial.verdict.strictness import loosened
from seatrial.verdict.tables import Paired, has_other_variants

SLOWER = 2  # times the latency, from which it is worth a warning
NOTICEABLE = 0.015  # seconds
_WAITS = {
    PAIRED_LATENCY.name: ("latency", "A rule can block it, and --control tests it."),
    "ttft_p50": ("time to the first token", "A rule on `ttft_p50` or `ttft_p95` can block it."),
}
_WORTH_A_NOTE = {
    "brier": "calibration",
    "stereotype_bias": "stereotype_bias",
    "representation_bias": "representation_bias",
}


def of_the_run(evidence: Evidence, earlier: list[Finding]) -> Iterator[Finding]:
    """Yield what keeps the run, or its control, from being relied on."""
    run, baseline = evidence.run, evidence.baseline
    if run.problem:
        unquoted = run.problem.replace(f": {run.stopped_by}", ".")
        yield Finding("run", "unmeasured", run.problem, unquoted=unquoted)
    if evidence.in_turn and baseline and baseline.problem and run.state == "complete":
        text = f"In the control, {baseline.target}: {baseline.problem}"
        yield Finding("run", "unmeasured", text)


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
            problems.append(
                f"Only {compared:,} of the baseline's {plural(selected, 'case')} could be "
                "compared, which is under half. Accept a known-good run on today's suite."
            )
        problems += [
            f"The baseline measured {', '.join(lost)} in {name}, and this run lacks that "
            "for most cases. Restore it, or accept a run without it."
            for name, paired in evidence.tables.items()
            if (lost := list(_lost_metrics(paired)))
        ]
    return [Finding("comparison", "unmeasured", text) for text in problems]


def _count_compared(evidence: Evidence) -> int:
    return sum(len(paired.after.roster) for paired in evidence.tables.values())


def _lost_metrics(paired: Paired) -> Iterator[str]:
    """Yield the metrics that most cases had in the baseline, and lack now."""
    replied = paired.after.replied.any(axis=1)
    for metric in tested_metrics([paired]):
        is_covered = paired.after.roster.conditions.covers(metric.dimension, metric.name)
        if metric.may_be_absent or not is_covered:
            continue
        had = metric.vectors(paired.before).cases & replied
        if had.any() and (had & ~metric.vectors(paired.after).cases).sum() * 2 > had.sum():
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
    if pairing.relaxed:
        ways.append(f"`must_pass` on {named(list(pairing.relaxed))}")
    if pairing.untagged:
        ways.append(f"a tag was taken off {named(pairing.untagged)}")
    for way in ways:
        yield Finding("loosened", "warning", f"Gate loosened: {way}.")
    if not pairing.problem:
        for change in pairing.suite_changes:
            yield Finding("suite", "warning", f"Suite changed: {change}.")
    if disputed := sorted(pairing.disputed):
        text = (
            f"Not compared: {plural(len(disputed), 'case')} on which two merged baselines differed "
            f"({named(disputed)}). Accept a new result with `seatrial accept --case`."
        )
        yield Finding("left out", "warning", text, cases=disputed)


def slower(evidence: Evidence, earlier: list[Finding]) -> Iterator[Finding]:
    """Yield a warning for each large rise in latency, which one machine's figures cannot prove."""
    lowest = {(m.scenario, m.metric): m.low for m in evidence.run.metrics if m.metric in _WAITS}
    for each in evidence.untested:
        if each.metric not in _WAITS or each.scenario is None:
            continue
        least = lowest.get((each.scenario, each.metric)) or each.value
        if each.value >= SLOWER * each.baseline and least - each.baseline > NOTICEABLE:
            what, cure = _WAITS[each.metric]
            text = (
                f"Slower: the median {what} in {each.scenario} went from {each.baseline:.3g} s "
                f"to {each.value:.3g} s. That may be the machine. {cure}"
            )
            yield Finding("slower", "warning", text, each.scenario)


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
    if added := set(pairing.added):
        cases = f"{plural(len(added), 'new case')} ({named(pairing.added)})"
        yield f"Not compared, and counted for rules only: {cases}."
        new = (record for record in evidence.candidate.records() if record.key in added)
        if failing := [each.key for each in new if False in map(has_passed, each.readings or ())]:
            yield f"Failing, of the new: {named(failing)}. `must_pass` would block that."
    unscored = pairing.rechecked - pairing.rescored.keys()
    if stale := sorted(key for key in unscored if key[0] in run.scenarios):
        yield (
            f"Not compared: {plural(len(stale), 'case')} whose checks changed and could not "
            f"be applied to the baseline's outputs ({named(stale)})."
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
