"""The team's own limits, and the cases that must pass. These are decided on plain values."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from seatrial.errors import MeasurementError
from seatrial.metrics import keys, metric_named
from seatrial.model.run import CaseKey, Record, Run, Selection
from seatrial.model.suite import Rule
from seatrial.model.trial import PASS_MARK
from seatrial.model.verdict import BrokenRule, Change, Difference
from seatrial.util.wording import plural
from seatrial.verdict.changes import EPSILON

FEWEST_TO_TELL = 5
SUGGESTED_REPEATS = 10
_ONLY_SLICED = ("recall", "judge_agreement", "judge_false_pass", "judge_false_fail")


@dataclass
class Ruling:
    """What the rules and the must-pass cases make of a run."""

    limits: int = 0  # how many values and cases were held to one
    broken: list[BrokenRule] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def failed_cases(self) -> list[CaseKey]:
        """The must-pass cases that failed."""
        return [(str(rule.scenario), rule.case) for rule in self.broken if rule.case]


def ruling_on(
    run: Run,
    records: Iterable[Record],
    baseline: Run | None,
    compared: Sequence[Change | Difference],
) -> Ruling:
    """Apply every rule. `compared` has the baseline's values, for `max_drop`."""
    ruling = Ruling()
    for rule in run.gate.rules:
        _apply(ruling, rule, run, baseline, compared)
    for record in records:
        if record.must_pass:
            _hold(ruling, record)
    return ruling


def failed_must_pass(records: Iterable[Record]) -> list[BrokenRule]:
    """Return the must-pass cases that failed, which needs no gate."""
    ruling = Ruling()
    for record in records:
        if record.must_pass:
            _hold(ruling, record)
    return ruling.broken


def how_often(rule: BrokenRule) -> str:
    """Say whether a must-pass case fails always or sometimes, to go after its message."""
    passes = rule.passes or 0
    if not rule.results or rule.results < FEWEST_TO_TELL:
        return ""
    if not passes:
        return f". It fails always: in all {rule.results} tries"
    said = f". It fails only sometimes: it passed {passes} of {rule.results} tries"
    if not (share := _safe_share(passes / rule.results)):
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


def _apply(
    ruling: Ruling,
    rule: Rule,
    run: Run,
    baseline: Run | None,
    compared: Sequence[Change | Difference],
) -> None:
    rows = [m for m in run.metrics if m.scenario and rule.covers(m.scenario, m.metric)]
    is_for_each = rule.metric in _ONLY_SLICED and not rule.slice
    rows = [row for row in rows if is_for_each or rule.names(row.slice)]
    pairs = {
        each.scenario: (each.baseline, each.value, each.slice)
        for each in compared
        if each.scenario
        and rule.names(each.slice)
        and each.baseline is not None
        and rule.covers(each.scenario, each.metric)
    }
    subject = "The rule on " + rule.subject.replace(rule.metric, f"`{rule.metric}`", 1)
    if not rows and _is_outside_selection(rule, run, baseline):
        ruling.notes.append(f"{subject} applies to none of the selected cases.")
    elif not rows:
        reasons = (u.reason for u in run.unmeasured if rule.covers(u.scenario, u.metric))
        ruling.problems.append(
            f"{subject} matches nothing: {next(reasons, 'it was not measured')}."
        )
    elif rule.max_drop is not None and not pairs:
        ruling.problems.append(f"{subject} has `max_drop`, and no baseline value to drop from.")
    for row in rows:
        ruling.broken += _past_limits(rule, row.scenario, _name(rule, row.slice), row.value)
    for scenario, (before, after, slice) in pairs.items():
        worse = after - before if metric_named(rule.metric, run).lower_is_better else before - after
        if rule.max_drop is not None and worse > rule.max_drop + EPSILON:
            moved = f"{_name(rule, slice)} went from {before:.4g} to {after:.4g}"
            message = f"{moved}, past `max_drop` {rule.max_drop:g}"
            ruling.broken.append(
                BrokenRule("max_drop", scenario, None, message, metric=rule.metric)
            )
    if (rule.min, rule.max, rule.max_drop) != (None, None, None):
        ruling.limits += len(rows)


def _name(rule: Rule, slice: dict[str, str] | None) -> str:
    """Name the value that a rule holds, for a message."""
    if not slice:
        return rule.metric
    ((column, label),) = slice.items()
    return f"{rule.metric} of {column}={label}" if rule.slice else f"{rule.metric} of {label}"


def _past_limits(rule: Rule, scenario: str | None, name: str, value: float) -> Iterator[BrokenRule]:
    if rule.min is not None and value < rule.min - EPSILON:
        yield BrokenRule(
            "min",
            scenario,
            None,
            f"{name} is {value:.4g}, under `min` {rule.min:g}",
            metric=rule.metric,
        )
    if rule.max is not None and value > rule.max + EPSILON:
        yield BrokenRule(
            "max",
            scenario,
            None,
            f"{name} is {value:.4g}, over `max` {rule.max:g}",
            metric=rule.metric,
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


def _hold(ruling: Ruling, record: Record) -> None:
    """Hold a must-pass case to its share. A repeat with no score counts neither way."""
    ruling.limits += 1
    share = record.must_pass or 0
    scores = [readings.get(keys.SCORE) for readings in record.readings or ()]
    passes = sum(score is not None and score >= PASS_MARK for score in scores)
    needed = share * len(scores) - EPSILON
    if passes + scores.count(None) < needed:
        how_often = "" if share == 1 else f" {share:.0%} of the time"
        outcome = f"passed {passes} of {plural(len(scores), 'repeat')}" if scores[1:] else "failed"
        message = f"{record.case} must pass{how_often}, and {outcome}"
        results = len(scores) - scores.count(None)
        ruling.broken.append(BrokenRule("must_pass", *record.key, message, passes, results))
    elif passes < needed:
        ruling.problems.append(f"{record.scenario}/{record.case} must pass, and has no result.")
