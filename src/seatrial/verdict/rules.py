"""The team's own limits, and the cases that must pass. These are decided on plain values."""

import math
from collections.abc import Iterator
from itertools import accumulate

from msgspec.structs import replace

from seatrial.errors import MeasurementError
from seatrial.metrics import metric_named
from seatrial.metrics.efficiency import is_a_time
from seatrial.metrics.summary import in_slice
from seatrial.model.run import Depth, Measurement, Record, Run, Selection
from seatrial.model.suite import Rule
from seatrial.model.trial import ORIGINAL
from seatrial.model.verdict import BrokenRule, Change, Difference, Finding
from seatrial.util.wording import listing, plural
from seatrial.verdict.changes import EPSILON
from seatrial.verdict.evidence import Evidence, Look, has_passed

FEWEST_TO_TELL = 5
SUGGESTED_REPEATS = 10
MUST_PASS_RESULTS = 10  # of a must-pass case that failed, to tell always from sometimes
MOST_RUN_AGAIN = 20
MOST_QUOTED = 50
_ONLY_SLICED = ("recall", "judge_agreement", "judge_false_pass", "judge_false_fail")


def limits(evidence: Evidence, earlier: list[Finding]) -> Iterator[Finding]:
    """Yield what each rule makes of the run's own values, whatever a re-run finds."""
    found = evidence.once(_rulings)
    summary = f"{plural(sum(bool(each.rule) for each in found), 'rule')} broken."
    return (replace(each, summary=summary) if each.rule else each for each in found)


def must_pass_look(evidence: Evidence, earlier: list[Finding]) -> Look | None:
    run = evidence.run
    failed = [each.cases[0] for each in evidence.once(_must_pass) if each.rule]
    failed = [key for key in failed if key not in evidence.replayed][:MOST_RUN_AGAIN]
    depths = {key: Depth(MUST_PASS_RESULTS - run.scenarios[key[0]].repeats) for key in failed}
    depths = {key: depth for key, depth in depths.items() if not evidence.reruns.has(key, depth)}
    purpose = "A must-pass case failed, which blocks. It may fail always or only sometimes."
    return Look(depths, purpose, with_control=False) if depths and run.gate.confirm else None


def must_pass(evidence: Evidence, earlier: list[Finding]) -> Iterator[Finding]:
    """Yield each must-pass case that failed, with how often it does."""
    found = evidence.once(_must_pass)
    summary = f"{plural(sum(bool(each.rule) for each in found), 'must-pass case')} failed."
    for each in found:
        if (rule := each.rule) is None:
            if not any(each.cases[0] in other.cases for other in earlier):  # as a crash
                yield each
            continue
        again = [
            result
            for result in map(has_passed, evidence.reruns.of(each.cases[0]))
            if result is not None
        ]
        passes, results = (rule.passes or 0) + sum(again), (rule.results or 0) + len(again)
        message = rule.message + _how_often(passes, results)
        rule = replace(rule, message=message, passes=passes, results=results)
        yield replace(each, text=_sentence(rule), summary=summary, rule=rule)


def has_limits(evidence: Evidence) -> bool:
    """Whether any value or case was held to a limit."""
    rules = (r for r in evidence.run.gate.rules if (r.min, r.max, r.max_drop) != (None,) * 3)
    if any(_rows_under(rule, evidence.run) for rule in rules):
        return True
    return any(record.must_pass for record in _held(evidence))


def _has_values(run: Run) -> bool:
    return run.state == "complete" and run.errors < run.trials


def _held(evidence: Evidence) -> Iterator[Record]:
    """Yield the run's cases, with the `must_pass` of a base branch where that is higher."""
    was = evidence.pairing.relaxed if evidence.pairing and evidence.run.set_aside else {}
    for record in evidence.candidate.records():
        record.must_pass = was.get(record.key, record.must_pass)
        yield record


def _must_pass(evidence: Evidence) -> list[Finding]:
    if not _has_values(evidence.run):
        return []
    found = [each for record in _held(evidence) if record.must_pass for each in _hold(record)]
    quoted = [each.cases[0] for each in found if each.rule][:MOST_QUOTED]
    trials = evidence.candidate.trials_by_case(set(quoted))
    for each in found:
        failed = (
            t for t in trials.get(each.cases[0], ()) if t.variant == ORIGINAL and t.passed is False
        )
        if each.rule and (trial := next(failed, None)):
            each.rule.message += f": {trial.reason}"
    return found


def _hold(record: Record) -> Iterator[Finding]:
    """Hold a must-pass case to its share. A repeat with no score counts neither way."""
    share = record.must_pass or 0
    results = list(map(has_passed, record.readings or ()))
    passes, blanks = results.count(True), results.count(None)
    needed = share * len(results) - EPSILON
    if passes + blanks < needed:
        how_often = "" if share == 1 else f" {share:.0%} of the time"
        outcome = (
            f"passed {passes} of {plural(len(results), 'repeat')}" if results[1:] else "failed"
        )
        message = f"{record.case} must pass{how_often}, and {outcome}"
        rule = BrokenRule("must_pass", *record.key, message, passes, len(results) - blanks)
        text = _sentence(rule)
        yield Finding(
            "must pass", "blocks", text, record.scenario, [record.key], None, text, rule=rule
        )
    elif passes < needed:
        text = f"{record.scenario}/{record.case} must pass, and has no result."
        yield Finding("must pass", "unmeasured", text, record.scenario, [record.key])


def _sentence(rule: BrokenRule) -> str:
    return f"In {rule.scenario}, {rule.message}."


def _how_often(passes: int, results: int) -> str:
    """Say whether a must-pass case fails always or sometimes, to go after its message."""
    if results < FEWEST_TO_TELL:
        return ""
    if not passes:
        return f". It fails always: in all {results} tries"
    said = f". It fails only sometimes: it passed {passes} of {results} tries"
    if not (share := _safe_share(passes / results)):
        return f"{said}, which is too seldom for any `must_pass`"
    return (
        f"{said}. To allow that, write `must_pass: {share:g}` with `repeats: {SUGGESTED_REPEATS}`"
    )


def _safe_share(chance: float) -> float:
    """Return the highest share that a case with this chance of passing reaches 99 times in 100."""
    tries = SUGGESTED_REPEATS
    chances = (
        math.comb(tries, k) * chance**k * (1 - chance) ** (tries - k) for k in range(tries + 1)
    )
    return next(passes for passes, fewer in enumerate(accumulate(chances)) if fewer > 0.01) / tries


def require_a_limit(run: Run, has_must_pass: bool) -> None:
    """Refuse a gate without a baseline that could not decide, before it makes any call."""
    for rule in run.gate.rules:
        if rule.max_drop is not None:
            raise MeasurementError(
                f"the rule on `{rule.metric}` has `max_drop`, which needs a baseline."
            )
    if not has_must_pass and all((rule.min, rule.max) == (None, None) for rule in run.gate.rules):
        raise MeasurementError(
            "nothing could fail this gate. Without a baseline it needs a `min` or `max` rule, "
            "or a `must_pass` case."
        )


def _rulings(evidence: Evidence) -> list[Finding]:
    rules = evidence.run.gate.rules if _has_values(evidence.run) else []
    return [each for rule in rules for each in _apply(rule, evidence)]


def _rows_under(rule: Rule, run: Run) -> list[Measurement]:
    rows = [m for m in run.metrics if m.scenario and rule.covers(m.scenario, m.metric)]
    is_for_each = rule.metric in _ONLY_SLICED and not rule.slice
    return [row for row in rows if is_for_each or rule.names(row.slice)]


def _apply(rule: Rule, evidence: Evidence) -> Iterator[Finding]:
    run = evidence.run
    rows = _rows_under(rule, run)
    pairs = list(_beside_the_baseline(rule, evidence)) if rule.max_drop is not None else []
    subject = "The rule on " + rule.subject.replace(rule.metric, f"`{rule.metric}`", 1)
    untimed = [name for name in run.traffic.untimed if rule.covers(name, rule.metric)]
    if untimed and is_a_time(rule.metric):
        rows = [row for row in rows if row.scenario not in untimed]
        text = f"{subject} is unmeasured in {listing(untimed)}, where calls were replayed."
        yield Finding("rule", "note", text)
    elif not rows and _is_outside_selection(rule, run, evidence.baseline):
        yield Finding("rule", "note", f"{subject} applies to none of the selected cases.")
    elif not rows:
        reasons = (u.reason for u in run.unmeasured if rule.covers(u.scenario, u.metric))
        reason = next(reasons, "it was not measured")
        yield Finding("rule", "unmeasured", f"{subject} matches nothing: {reason}.")
    elif rule.max_drop is not None and not pairs:
        text = f"{subject} has `max_drop`, and no baseline value to drop from."
        yield Finding("rule", "unmeasured", text)
    for row in rows:
        if rule.min is not None and row.value < rule.min - EPSILON:
            yield _broken(rule, "min", row, f"is {row.value:.4g}, under")
        if rule.max is not None and row.value > rule.max + EPSILON:
            yield _broken(rule, "max", row, f"is {row.value:.4g}, over")
    for pair in pairs:
        rise = pair.value - pair.baseline
        worse = rise if metric_named(rule.metric, run).lower_is_better else -rise
        if worse > (rule.max_drop or 0) + EPSILON:
            moved = f"went from {pair.baseline:.4g} to {pair.value:.4g}, past"
            yield _broken(rule, "max_drop", pair, moved)


def _beside_the_baseline(rule: Rule, evidence: Evidence) -> Iterator[Difference]:
    """Yield both sides' values in each scenario that a rule covers."""
    if rule.slice:
        metric = metric_named(rule.metric, evidence.run)
        for name, paired in evidence.tables.items():
            before, after = (in_slice(metric, table, rule) for table in paired)
            if before and after and rule.covers(name, rule.metric):
                yield Difference(name, rule.metric, before.value, after.value, after.slice)
        return
    compared: list[Change | Difference] = [*evidence.changes, *evidence.untested]
    for each in compared:
        is_whole = each.scenario and not each.slice
        if is_whole and each.baseline is not None and rule.covers(each.scenario, each.metric):
            yield Difference(each.scenario, each.metric, each.baseline, each.value)


def _broken(rule: Rule, key: str, row: Measurement | Difference, how: str) -> Finding:
    limit = f"{how} `{key}` {getattr(rule, key):g}"
    name = rule.metric
    for column, value in (row.slice or {}).items():
        name += f" of {column}={value}" if rule.slice else f" of {value}"
    broken = BrokenRule(key, row.scenario, None, f"{name} {limit}", metric=rule.metric)
    unquoted = (
        f"In {row.scenario}, {rule.metric} of a label {limit}."
        if "label" in (row.slice or ())
        else None
    )
    return Finding(
        "rule", "blocks", _sentence(broken), row.scenario, unquoted=unquoted, rule=broken
    )


def _is_outside_selection(rule: Rule, run: Run, baseline: Run | None) -> bool:
    """Whether the rule would have matched, had the whole suite been run."""
    if not run.partial:
        return False
    if rule.scenario and rule.scenario not in run.scenarios:
        return True
    if rule.slice and run.selection != Selection(only=run.selection.only):
        return True  # the plan has seen cases in that slice
    if baseline:
        return any(rule.covers(row.scenario, row.metric) for row in baseline.metrics)
    return rule.scenario is None and bool(run.selection.only)
