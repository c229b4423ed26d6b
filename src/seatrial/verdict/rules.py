"""The team's own limits, and the cases that must pass. These are decided on plain values."""

from collections.abc import Iterable, Iterator, Mapping

from seatrial.core.errors import plural
from seatrial.core.run import Record, Run
from seatrial.core.suite import Gate, Rule
from seatrial.core.trial import PASS_MARK
from seatrial.core.verdict import BrokenRule, Change, Difference, Verdict
from seatrial.metrics import METRICS
from seatrial.verdict.changes import EPSILON, RELATIVE_TOLERANCE, TOLERANCE


def apply_rules(verdict: Verdict, run: Run) -> int:
    """Returns how many values were held to a limit."""
    count = 0
    compared: list[Difference | Change] = [c for c in verdict.changes if c.slice is None]
    pairs = {
        (each.scenario, each.metric): (each.baseline, each.value)
        for each in compared + verdict.untested
        if each.scenario is not None and each.baseline is not None
    }
    for rule in run.gate.rules:
        rows = [m for m in run.metrics if m.scenario and rule.covers(m.scenario, m.metric)]
        rows = [row for row in rows if row.slice is None or row.metric == "recall"]
        drops = {key[0]: pair for key, pair in pairs.items() if rule.covers(*key)}
        if not rows or (rule.max_drop is not None and not drops):
            _unmatched(verdict, run, rule, lacks_baseline=bool(rows))
        for row in rows:
            name = " ".join([row.metric, *(f"of {label}" for label in (row.slice or {}).values())])
            verdict.broken_rules += _limits(rule, row.scenario, name, row.value)
        verdict.broken_rules += _drops(rule, drops)
        count += len(rows) if (rule.min, rule.max, rule.max_drop) != (None,) * 3 else 0
    return count


def _limits(rule: Rule, scenario: str | None, name: str, value: float) -> Iterator[BrokenRule]:
    if rule.min is not None and value < rule.min - EPSILON:
        yield BrokenRule("min", scenario, None, f"{name} is {value:.4g}, under `min` {rule.min:g}")
    if rule.max is not None and value > rule.max + EPSILON:
        yield BrokenRule("max", scenario, None, f"{name} is {value:.4g}, over `max` {rule.max:g}")


def _drops(rule: Rule, pairs: Mapping[str, tuple[float, float]]) -> Iterator[BrokenRule]:
    lower_is_better = rule.metric in METRICS and METRICS[rule.metric].lower_is_better
    for scenario, (before, after) in pairs.items():
        worse = after - before if lower_is_better else before - after
        if rule.max_drop is not None and worse > rule.max_drop + EPSILON:
            moved = f"{rule.metric} went from {before:.4g} to {after:.4g}"
            yield BrokenRule(
                "max_drop", scenario, None, f"{moved}, past `max_drop` {rule.max_drop:g}"
            )


def _unmatched(verdict: Verdict, run: Run, rule: Rule, *, lacks_baseline: bool) -> None:
    subject = f"The rule on `{rule.metric}`" + (f" in {rule.scenario}" if rule.scenario else "")
    if run.partial and not lacks_baseline:
        verdict.notes.append(f"{subject} applies to none of the selected cases.")
    elif lacks_baseline:
        verdict.problems.append(f"{subject} has `max_drop`, and no baseline value to drop from.")
    else:
        reasons = (
            each.reason for each in run.unmeasured if rule.covers(each.scenario, each.metric)
        )
        verdict.problems.append(
            f"{subject} matches nothing: {next(reasons, 'it was not measured')}."
        )


def apply_must_pass(verdict: Verdict, records: Iterable[Record]) -> int:
    """Returns how many such cases there are."""
    count = 0
    for record in records:
        if not record.must_pass:
            continue
        count += 1
        scores = [readings.get("score") for readings in record.readings or ()]
        passes = sum(score is not None and score >= PASS_MARK for score in scores)
        needed = record.must_pass * len(scores) - EPSILON
        if passes + scores.count(None) < needed:
            share = "" if record.must_pass == 1 else f" {record.must_pass:.0%} of the time"
            outcome = (
                f"passed {passes} of {plural(len(scores), 'repeat')}" if scores[1:] else "failed"
            )
            message = f"{record.case} must pass{share}, and {outcome}"
            verdict.broken_rules.append(
                BrokenRule("must_pass", record.scenario, record.case, message)
            )
        elif passes < needed:
            verdict.problems.append(f"{record.scenario}/{record.case} must pass, and had an error.")
    return count


def loosened(old: Gate, new: Gate) -> Iterator[str]:
    """The ways in which the new gate lets more through."""
    for name, is_looser in (
        ("alpha", new.alpha < old.alpha),
        ("margin", new.margin > old.margin),
        ("confirm", new.confirm < old.confirm),
        ("inconclusive", (old.inconclusive, new.inconclusive) == ("block", "warn")),
        ("max_error_rate", new.max_error_rate > old.max_error_rate),
    ):
        if is_looser:
            yield f"`{name}` went from {getattr(old, name)} to {getattr(new, name)}"
    for rule in old.rules:
        for key, sign in (("min", -1), ("max", 1), ("max_drop", 1), ("tolerance", 1)):
            if (was := getattr(rule, key)) is None:
                continue
            limits = [getattr(r, key) for r in new.rules if r.covers(rule.scenario, rule.metric)]
            limits = [limit for limit in limits if limit is not None]
            limits = limits or ([_default_tolerance(rule)] if key == "tolerance" else [])
            if not any(sign * limit <= sign * was for limit in limits):
                fate = f"is now {limits[0]:g}" if limits else "is gone"
                yield f"`{key}: {was:g}` on {_subject(rule)} {fate}"
    for rule in (rule for rule in new.rules if (rule.tolerance or 0) > _default_tolerance(rule)):
        if not any(
            r.covers(rule.scenario, rule.metric) and r.tolerance is not None for r in old.rules
        ):
            yield f"`tolerance: {rule.tolerance:g}` on {_subject(rule)} is new"


def _subject(rule: Rule) -> str:
    return f"{rule.metric} in {rule.scenario}" if rule.scenario else rule.metric


def _default_tolerance(rule: Rule) -> float:
    is_amount = rule.metric in METRICS and METRICS[rule.metric].scale == "amount"
    return RELATIVE_TOLERANCE if is_amount else TOLERANCE
