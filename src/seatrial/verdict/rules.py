"""The team's own limits, and the cases that must pass. These are decided on plain values."""

from collections.abc import Iterable, Iterator, Mapping

from seatrial.metrics import metric_named
from seatrial.model.run import Record, Run
from seatrial.model.suite import Rule
from seatrial.model.trial import PASS_MARK
from seatrial.model.verdict import BrokenRule, Change, Difference, Verdict
from seatrial.util.wording import plural
from seatrial.verdict.cells import EPSILON

_ONLY_SLICED = ("recall", "judge_agreement", "judge_false_pass", "judge_false_fail")


def apply_rules(verdict: Verdict, run: Run) -> int:
    """Returns how many values were held to a limit."""
    count = 0
    compared: list[Difference | Change] = [c for c in verdict.changes if c.slice is None]
    pairs = {
        (each.scenario, each.metric): (each.baseline, each.value)
        for each in compared + verdict.untested
        if each.scenario is not None and not each.slice and each.baseline is not None
    }
    for rule in run.gate.rules:
        rows = [m for m in run.metrics if m.scenario and rule.covers(m.scenario, m.metric)]
        rows = [row for row in rows if row.slice is None or row.metric in _ONLY_SLICED]
        drops = {key[0]: pair for key, pair in pairs.items() if rule.covers(*key)}
        if not rows or (rule.max_drop is not None and not drops):
            _unmatched(verdict, run, rule, lacks_baseline=bool(rows))
        for row in rows:
            name = " ".join([row.metric, *(f"of {label}" for label in (row.slice or {}).values())])
            verdict.broken_rules += _limits(rule, row.scenario, name, row.value)
        verdict.broken_rules += _drops(rule, drops, run)
        count += len(rows) if (rule.min, rule.max, rule.max_drop) != (None,) * 3 else 0
    return count


def _limits(rule: Rule, scenario: str | None, name: str, value: float) -> Iterator[BrokenRule]:
    if rule.min is not None and value < rule.min - EPSILON:
        yield BrokenRule("min", scenario, None, f"{name} is {value:.4g}, under `min` {rule.min:g}")
    if rule.max is not None and value > rule.max + EPSILON:
        yield BrokenRule("max", scenario, None, f"{name} is {value:.4g}, over `max` {rule.max:g}")


def _drops(rule: Rule, pairs: Mapping[str, tuple[float, float]], run: Run) -> Iterator[BrokenRule]:
    lower_is_better = metric_named(rule.metric, run).lower_is_better
    for scenario, (before, after) in pairs.items():
        worse = after - before if lower_is_better else before - after
        if rule.max_drop is not None and worse > rule.max_drop + EPSILON:
            moved = f"{rule.metric} went from {before:.4g} to {after:.4g}"
            yield BrokenRule(
                "max_drop", scenario, None, f"{moved}, past `max_drop` {rule.max_drop:g}"
            )


def _unmatched(verdict: Verdict, run: Run, rule: Rule, *, lacks_baseline: bool) -> None:
    subject = f"The rule on `{rule.metric}`" + (f" in {rule.scenario}" if rule.scenario else "")
    if not lacks_baseline and _is_outside_selection(rule, run, verdict.baseline):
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


def _is_outside_selection(rule: Rule, run: Run, baseline: Run | None) -> bool:
    """Whether the rule would have matched, had the whole suite been run."""
    if not run.partial:
        return False
    if rule.scenario and rule.scenario not in run.scenarios:
        return True
    if baseline:
        return any(rule.covers(row.scenario, row.metric) for row in baseline.metrics)
    return rule.scenario is None and bool(run.selection.only)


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
            verdict.problems.append(
                f"{record.scenario}/{record.case} must pass, and has no result."
            )
    return count
