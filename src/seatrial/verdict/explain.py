"""What a reader must know beside the figures: what changed, and what got easier."""

from collections.abc import Iterator, Mapping
from difflib import unified_diff
from typing import Any

import numpy as np

from seatrial.metrics import keys
from seatrial.metrics.efficiency import PAIRED_LATENCY
from seatrial.metrics.endings import counts_of
from seatrial.metrics.table import case_means
from seatrial.model.run import CaseKey, Run, Snapshot
from seatrial.model.suite import SPLITS
from seatrial.model.trial import PASS_MARK
from seatrial.model.verdict import Alteration, Difference
from seatrial.settings.recording import differences
from seatrial.util.wording import listing, plural
from seatrial.verdict.changes import EPSILON, TOLERANCE
from seatrial.verdict.comparison import Comparison
from seatrial.verdict.pairing import Paired, Pairing, named
from seatrial.verdict.strictness import loosened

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


def alterations(baseline: Run, run: Run) -> list[Alteration]:
    """Return what differs in how the two runs were set up."""
    old, new = (_settings(each, baseline, run) for each in (baseline, run))
    return [
        Alteration(name, was, now, _diff(baseline.wording.get(str(was)), run.wording.get(str(now))))
        for name, was, now in differences(old, new)
    ]


def _diff(old: dict[str, str] | None, new: dict[str, str] | None) -> list[str] | None:
    """Return the lines that differ between two sets of templates, under each one's name."""
    if old is None or new is None:
        return None
    lines = []
    for key in old | new:
        was, now = (side.get(key, "").splitlines() for side in (old, new))
        changed = [line for line in list(unified_diff(was, now, n=0))[2:] if line[0] != "@"]
        if changed:
            lines += [f"{key}:", *(f"{line[0]} {line[1:]}" for line in changed)]
    return lines


def _settings(run: Run, *both: Run) -> dict[str, Any]:
    shared = [name for name in run.scenarios if all(name in each.scenarios for each in both)]
    settings = {"target": run.target, "suite version": run.suite.version, "seed": run.seed}
    settings |= run.configuration | {"repeats": {n: run.scenarios[n].repeats for n in shared}}
    if any(each.pooled for each in both):  # which is longer on purpose
        del settings["repeats"]
    for key in ("prompt", "tools", "scenario_params"):
        by_scenario = run.configuration.get(key, {})
        settings[key] = {name: by_scenario[name] for name in shared if name in by_scenario}
    return settings


def easier_to_pass(run: Run, pairing: Pairing) -> Iterator[str]:
    """Yield a warning for each way in which this gate lets more through than the baseline's."""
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
    for way in ways:
        yield f"Gate loosened: {way}."
    if pairing.untagged:
        yield f"Gate loosened: a tag was taken off {named(pairing.untagged)}."
    if not pairing.problem:
        for change in pairing.suite_changes:
            yield f"Suite changed: {change}."
    if disputed := sorted(pairing.disputed):
        yield (
            f"Not compared: {plural(len(disputed), 'case')} on which two merged baselines differed "
            f"({named(disputed)}). Accept a new result with `seatrial accept --case`."
        )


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


def overfitting(splits: list[Difference], margin: float) -> Iterator[str]:
    """Yield a warning for each scenario that improved only on the cases that were tuned on."""
    found = {(each.scenario, (each.slice or {})["split"]): each for each in splits}
    for (name, split), tuning in found.items():
        if split == "tuning" and (held := found.get((name, "holdout"))):
            has_stayed = held.value - held.baseline <= TOLERANCE and held.value < 1
            if has_stayed and tuning.value - tuning.baseline > margin + EPSILON:
                yield (
                    f"Only tuning improved in {name}: from {tuning.baseline:.3f} to "
                    f"{tuning.value:.3f}, while holdout went from {held.baseline:.3f} to "
                    f"{held.value:.3f}. The change may fit those cases, and not the task."
                )


def thin_evidence(run: Run, tables: Mapping[str, Paired]) -> Iterator[str]:
    """Yield a warning if a pass would say little."""
    paired = sum(len(each.after.roster) for each in tables.values())
    if 0 < paired < run.cases / 2:
        scores = [m.value for m in run.metrics if m.metric == "accuracy" and m.slice is None]
        overall = f" Accuracy on all of them is {scores[-1]:.3f}." if scores else ""
        yield f"Only {paired:,} of {plural(run.cases, 'case')} could be compared.{overall}"


def unguarded(comparison: Comparison) -> Iterator[str]:
    """Yield a warning for each large change that nothing here could test."""
    run = comparison.run
    lowest = {(m.scenario, m.metric): m.low for m in run.metrics if m.metric in _WAITS}
    for each in comparison.untested:
        if each.metric not in _WAITS or each.scenario is None:
            continue
        least = lowest.get((each.scenario, each.metric)) or each.value
        if each.value >= SLOWER * each.baseline and least - each.baseline > NOTICEABLE:
            what, cure = _WAITS[each.metric]
            yield (
                f"Slower: the median {what} in {each.scenario} went from {each.baseline:.3g} s "
                f"to {each.value:.3g} s. That may be the machine. {cure}"
            )
    if (baseline := comparison.baseline) is None or not comparison.tables:
        return
    tested = {change.metric for change in comparison.changes}
    for name, count in counts_of(run).items():
        was = counts_of(baseline)[name] / max(baseline.trials, 1) * run.trials
        is_old = any(each.schema < 2 for each in baseline.scenarios.values())
        if is_old and name not in tested and count > 2 * was + 2:
            yield (
                f"{name} rose from {was / run.trials:.1%} of the trials to "
                f"{count / run.trials:.1%}. This baseline is too old to test it against. "
                "Accept a new one."
            )


def left_out(comparison: Comparison) -> Iterator[str]:
    """Yield a note on each set of cases, and each metric, that was not compared as it stood."""
    if (pairing := comparison.pairing) is None:
        return
    yield from mixture(pairing.baseline.run)
    if pairing.added:
        added = f"{plural(len(pairing.added), 'new case')} ({named(pairing.added)})"
        yield f"Not compared, and counted for rules only: {added}."
        if failing := _failing(comparison.candidate, set(pairing.added)):
            yield f"Failing, of the new: {named(failing)}. `must_pass` would block that."
    unscored = pairing.rechecked - pairing.rescored.keys()
    if stale := sorted(key for key in unscored if key[0] in comparison.run.scenarios):
        yield (
            f"Not compared: {plural(len(stale), 'case')} whose checks changed and could not "
            f"be applied to the baseline's outputs ({named(stale)})."
        )
    if rechecked := len(pairing.rescored.keys() - pairing.outdated):
        cases = plural(rechecked, "case")
        yield f"The baseline's outputs for {cases} were scored again by the new checks."
    yield from _after_an_upgrade(pairing)
    compared = {(change.scenario, change.metric) for change in comparison.changes}
    for row in pairing.baseline.run.metrics:
        is_missed = row.scenario in comparison.tables and (row.scenario, row.metric) not in compared
        if is_missed and row.slice is None and row.metric in _WORTH_A_NOTE:
            yield f"Not compared: {_WORTH_A_NOTE[row.metric]} in {row.scenario}."


def _after_an_upgrade(pairing: Pairing) -> Iterator[str]:
    if reread := pairing.read_otherwise():
        yield (
            "The baseline is from an earlier seatrial, and its outputs were scored again as this "
            f"one reads them. That changed {plural(len(reread), 'case')} ({named(reread)})."
        )
    if unread := sorted(pairing.unread):
        yield (
            f"Not compared: {plural(len(unread), 'case')} that an earlier seatrial read or asked "
            f"in another way, and that cannot be scored again ({named(unread, 20)}). "
            "Accept a new baseline."
        )
    if other := sorted(pairing.other_variants - pairing.unread):
        yield (
            f"Not compared: the variants of {plural(len(other), 'case')}, which the baseline made "
            f"in another way ({named(other)}). `seatrial gate` makes them as it did."
        )


def _failing(run: Snapshot, wanted: set[CaseKey]) -> list[CaseKey]:
    return [
        record.key
        for record in run.records()
        if record.key in wanted
        and any(each.get(keys.SCORE, 1) < PASS_MARK for each in record.readings or ())
    ]
