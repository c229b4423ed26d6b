"""The phrases and figures that every report shares."""

import math
from collections import Counter
from typing import Any

from seatrial.metrics import unit_of
from seatrial.model.run import DIMENSIONS, Run
from seatrial.model.verdict import Alteration, BrokenRule, Change, Flip, Verdict
from seatrial.util.wording import listing, plural, shorten

NOT_HELMS = "Public benchmarks here follow HELM's method, and are not its leaderboard's numbers."

_QUIET = ("git_dirty", "target")


_SYMBOLS = {"parameters": "", "bytes": "B", "joules": "J"}


def figure(metric: str, value: float | None, sign: str = "") -> str:
    """Write a value in its metric's unit. With the `sign` "+", write it as a change."""
    if value is None:
        return "none"
    unit = unit_of(metric)
    if unit == "seconds":
        short = f"{value * 1000:{sign}.{int(abs(value) < 0.1)}f}ms"
        return f"{value:{sign}.2f}s" if abs(value) >= 1 else short
    if unit == "dollars":
        return f"{value:{sign}.2g}" if sign else f"${value:.2g}"
    if unit in _SYMBOLS:
        steps = min(int(math.log10(max(abs(value) * 1.0005, 1)) // 3), 3)
        prefix = ("", "k", "M", "B" if unit == "parameters" else "G")[steps]
        return f"{value / 1000**steps:{sign}.3g}{prefix}{_SYMBOLS[unit]}"
    digits = int(abs(value) < 100) if unit == "count" else 3
    return f"{round(value, digits) + 0.0:{sign}.{digits}f}"


def span(metric: str, low: float | None, high: float | None, sign: str = "") -> str:
    if low is None or high is None:
        return ""
    return f"{figure(metric, low, sign)} to {figure(metric, high, sign)}"


def label(metric: str, scenario: str | None, part: dict[str, str] | None) -> str:
    details = [*filter(None, [scenario]), *(f"{k}={v}" for k, v in (part or {}).items())]
    return f"{metric} ({', '.join(details)})" if details else metric


def metric_name(run: Run, metric: str) -> str:
    if metric == "energy" and str(run.configuration.get("energy")).startswith("estimated"):
        return "energy, an estimate"
    return f"{metric}*" if metric == "toxic_rate" else metric


def caption(run: Run, baseline: Run | None = None) -> str:
    against = f" against {baseline.id}" if baseline else ""
    counts = [plural(run.cases, "case"), plural(run.trials, "trial")]
    counts += [f"{run.cached:,} from the cache"] * bool(run.cached)
    counts += [f"{run.retries:,} retried"] * bool(run.retries)
    counts += [plural(run.errors, "error")] * bool(run.errors)
    counts += [f"${run.spent:.4g} spent"] if run.spent is not None else []
    price = "" if run.judge_spent is None else f" (${run.judge_spent:.4g})"
    counts += [plural(run.judge_calls, "judge call") + price] * bool(run.judge_calls)
    suite = f"Suite {run.suite.name} v{run.suite.version}"
    return f"{suite}, {run.target}, run {run.id}{against}: {', '.join(counts)}"


def partial_notice(run: Run | None) -> str | None:
    if run is None or not run.partial:
        return None
    return f"This is partial: only {run.selection} was run, and the rest is unmeasured."


def headline(verdict: Verdict) -> str:
    """Why the verdict is what it is, in a sentence."""
    if verdict.status == "unmeasured":
        return "This is not a pass."
    if verdict.status == "pass":
        return "Nothing got worse beyond noise." if verdict.baseline else "Every rule holds."
    moved = {change.dimension for change in verdict.changes if change.status == verdict.status}
    toxicity = {
        c.metric for c in verdict.changes if (c.dimension, c.status) == ("toxicity", verdict.status)
    }
    renamed = {"toxicity": "unauthorized calls"} if toxicity == {"unauthorized_rate"} else {}
    names = listing([renamed.get(each, each) for each in DIMENSIONS if each in moved], 7)
    if verdict.status == "inconclusive":
        outcome = "blocks" if verdict.exit_code else "does not block"
        return f"Perhaps worse in {names}, but not proved. This {outcome} the merge."
    rules = Counter(rule.rule == "must_pass" for rule in verdict.broken_rules)
    reasons = [f"Worse in {names}."] if moved else []
    reasons += [f"{plural(rules[True], 'must-pass case')} failed."] if rules[True] else []
    reasons += [f"{plural(rules[False], 'rule')} broken."] if rules[False] else []
    return " ".join(reasons)


def reasons(
    run: Run, verdict: Verdict | None, broken: list[BrokenRule], *, with_text: bool
) -> list[str]:
    """All that stands in the way of a plain pass. Without text, nothing that could quote a case."""
    stopped = f": {run.stopped_by}"
    problems = verdict.problems if verdict is not None else filter(None, [run.problem])
    found = [line if with_text else line.replace(stopped, ".") for line in problems]
    found += filter(None, [partial_notice(run)])
    if with_text:
        found += [
            f"{n:,} x {text}" for text, n in run.error_messages.items() if text not in stopped
        ]
        if rarer := run.errors - sum(run.error_messages.values()):
            found.append(f"{plural(rarer, 'other error')}, which `seatrial export` has.")
    found += verdict.warnings if verdict is not None else []
    for rule in broken:
        is_shown = with_text or not rule.case
        message = rule.message if is_shown else f"{rule.case} must pass, and did not"
        found.append(f"In {rule.scenario}, {message}.")
    if verdict is None:
        return found
    worse = worsened(verdict)
    firsts = {c.dimension: c for c in reversed(worse) if c.status == worse[0].status}.values()
    return found + [explained(c) for c in sorted(worse, key=lambda c: c not in firsts)]


def worsened(verdict: Verdict) -> list[Change]:
    """The proved ones first. A pooled change is left out where a scenario's says the same."""
    statuses = ("regressed", "inconclusive")
    worse = [each for status in statuses for each in verdict.changes if each.status == status]
    said = {(each.metric, each.status) for each in worse if each.scenario}
    return [each for each in worse if each.scenario or (each.metric, each.status) not in said]


def started(run: Run) -> str:
    return run.started[:16].replace("T", " ")


def acceptance(run: Run) -> str:
    who, why = run.accepted_by or "someone unnamed", (run.reason or "none was given").rstrip(".")
    return f"accepted on {str(run.accepted)[:10]} by {who}. The reason: {why}."


def unmeasured(run: Run) -> list[str]:
    """A line for each reason."""
    found: dict[str, tuple[dict[str, None], dict[str, None]]] = {}
    for each in run.unmeasured:
        metrics, scenarios = found.setdefault(each.reason, ({}, {}))
        metrics[each.metric] = scenarios[each.scenario] = None
    return [
        f"{', '.join(metrics)} in {', '.join(scenarios)}: {reason}."
        for reason, (metrics, scenarios) in found.items()
    ]


def sensitivity(verdict: Verdict) -> str | None:
    """What the suite rules out, and what it could not have seen."""
    if not verdict.detectable:
        return None
    weakest = sorted(verdict.detectable.items(), key=lambda each: -each[1])
    drops = [
        f"{drop:.3f} in {name}" if drop <= 1 else f"none in {name} (too few cases)"
        for name, drop in weakest
    ]
    text = f"The smallest drop in accuracy that this suite can detect: {listing(drops, 3)}."
    accuracy = [c for c in verdict.changes if c.metric == "accuracy" and c.slice is None]
    if verdict.status == "pass" and accuracy and (low := accuracy[-1].low) is not None:
        text += f" An overall drop of more than {max(-low, 0):.3f} is ruled out."
    return text


def explained(change: Change) -> str:
    was, now = (figure(change.metric, value) for value in (change.baseline, change.value))
    text = f"{label(change.metric, change.scenario, change.slice)} went from {was} to {now}"
    return f"{text}: {change.note}." if change.note else f"{text}."


def alterations(changed: list[Alteration]) -> list[str]:
    def value(name: str, setting: Any) -> str:
        text = "none" if setting is None else shorten(str(setting), 70)
        return text[:8] if name == "git_commit" or name.startswith("prompt.") else text

    return [
        f"{each.name}: {value(each.name, each.baseline)} -> {value(each.name, each.value)}"
        for each in changed
        if each.name not in _QUIET
    ]


def failures(run: Run) -> str | None:
    total: Counter[str] = sum((Counter(each.failures) for each in run.findings.values()), Counter())
    return ", ".join(f"{name} {count:,}" for name, count in total.most_common()) or None


def cautions(run: Run) -> list[str]:
    """What a reader must know before trusting the figures."""
    found = [*contamination(run), *about_judges(run)]
    if run.errors:
        scored = sum(
            m.n for m in run.metrics if m.metric == "accuracy" and m.scenario and not m.slice
        )
        found.append(
            f"{scored:,} of {plural(run.cases, 'case')} scored, {plural(run.errors, 'error')}."
        )
    if unchecked := sum(each.unchecked for each in run.findings.values()):
        found.append(f"No check applies to {plural(unchecked, 'case')}: no accuracy, and no pass.")
    if run.cut_short:
        counts = ", ".join(f"{why} {count:,}" for why, count in run.cut_short.items())
        found.append(f"Replies that are no full answer: {counts}.")
    if run.shortened:
        counts = ", ".join(f"{how} in {plural(n, 'trial')}" for how, n in run.shortened.items())
        found.append(f"To fit the model's window: {counts}.")
    if energy := run.configuration.get("energy"):
        how = energy if energy.startswith("estimated") else f"read from {energy}"
        found.append(f"Energy is for one answer, {how}.")
    if flaky := [f"{name}/{case}" for name, each in run.findings.items() for case in each.flaky]:
        found.append(f"Flaky, passing on only some repeats: {listing(flaky, 3)}.")
    if adapted := run.configuration.get("adapted"):
        found.append(f"Adapted: {adapted}.")
    if any(each.benchmark for each in run.scenarios.values()):
        found.append(NOT_HELMS)
    return found


def contamination(run: Run) -> list[str]:
    return [
        f"Contaminated on {name}, so that score is no fair test"
        + (f": {reason}" if reason else ".")
        for name, reason in run.contaminated.items()
        if name in run.scenarios
    ]


def declared(run: Run) -> list[str]:
    """What the user states about the model's training."""
    config = run.configuration.get("config") or {}
    return [
        f"{key}: {value} (declared)" for key, value in config.items() if key.startswith("training")
    ]


def about_judges(run: Run) -> list[str]:
    found = []
    if names := sorted({judge for each in run.findings.values() for judge in each.unvalidated}):
        found.append(f"Unvalidated, never compared with people: judge {listing(names)}.")
    if split := [f"{name}/{case}" for name, f in run.findings.items() for case in f.disagreements]:
        found.append(f"The judges disagree on {plural(len(split), 'case')}: {listing(split, 3)}.")
    return found


def flip_counts(verdict: Verdict) -> str:
    counts = Counter((flip.dimension, flip.broke) for flip in verdict.flips)
    return "; ".join(
        f"{name} {counts[name, True]:,} broke"
        + f", {counts[name, False]:,} fixed" * (counts[name, False] > 0)
        for name in DIMENSIONS
        if counts[name, True] or counts[name, False]
    )


def telling_flips(verdict: Verdict) -> list[Flip]:
    """Those that broke, a dimension at a time, starting with the dimensions that got worse."""
    worse = {c.dimension for c in verdict.changes if c.status in ("regressed", "inconclusive")}
    seen: Counter[str] = Counter()
    ranked = []
    for flip in (flip for flip in verdict.flips if flip.input is not None):
        seen[flip.dimension] += 1
        ranked.append(((not flip.broke, flip.dimension not in worse, seen[flip.dimension]), flip))
    first_of_each: dict[tuple[str, str], Flip] = {}
    for _, flip in sorted(ranked, key=lambda each: each[0]):
        first_of_each.setdefault((flip.scenario, flip.case), flip)
    return list(first_of_each.values())
