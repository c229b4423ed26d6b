"""What a verdict found, in the sentences that every report shares."""

import math
from collections import Counter
from collections.abc import Sequence

from seatrial.model.diagnosis import Diagnosis, Pattern
from seatrial.model.run import DIMENSIONS, Run
from seatrial.model.verdict import BrokenRule, CaseName, Change, Difference, Flip, Verdict
from seatrial.report.words import figure, label, partial_notice
from seatrial.stats.subgroups import FEWEST
from seatrial.util.wording import listing, plural, quote

MOST_NAMED = 10
# Metrics that their dimension's name would misdescribe.
_SUBJECTS = {
    "unauthorized_rate": "unauthorized calls",
    "error_rate": "errors",
    "input_shift": "the kind of inputs",
    "refusal_rate": "refusals",
    "cut_off_rate": "cut-off replies",
}
_EXPLANATIONS = {
    "not needed": "They passed in the baseline and fail now. The fall is proved without running "
    "them again.",
    "trade": "Read both lists. To block every trade, set `breaks: any`.",
    "cached": "Each re-run gave the first reply again, to the byte, so it proves nothing. If the "
    "application has a cache, turn it off for the gate. If not, read these cases.",
    "unsettled": "They failed, and some then gave no result when they were run again.",
}


def headline(verdict: Verdict) -> str:
    """Say why the verdict is what it is."""
    if verdict.waiver:
        by = verdict.waiver.by or "someone unnamed"
        return f"Accepted by {by}: {quote(verdict.waiver.reason, 300)}. {_given_up(verdict)}"
    if verdict.status == "unmeasured":
        return "This is not a pass."
    if verdict.status == "pass":
        if any(change.tolerated for change in verdict.changes):
            return "Nothing got worse by more than its tolerance."
        return "Nothing got worse beyond noise." if verdict.baseline else "Every rule holds."
    # A trade blocks nothing, so it must not lead a verdict that something else has blocked.
    is_aside = verdict.status == "regressed" and not _has_proved_breaks(verdict)
    sentences = [] if is_aside else [_about_breaks(verdict)]
    names = listing(_subjects([c for c in verdict.changes if c.status == verdict.status]), 11)
    if verdict.status == "inconclusive":
        if names:
            sentences.append(f"Perhaps worse in {names}, but not proved.")
        sentences.append(f"This {'blocks' if verdict.exit_code else 'does not block'} the merge.")
    elif names:
        sentences.append(f"Worse in {names}.")
    rules = Counter(rule.rule == "must_pass" for rule in verdict.broken_rules)
    if rules[True]:
        sentences.append(f"{plural(rules[True], 'must-pass case')} failed.")
    if rules[False]:
        sentences.append(f"{plural(rules[False], 'rule')} broken.")
    return " ".join(filter(None, sentences))


def _given_up(verdict: Verdict) -> str:
    """Say what a waiver lets through."""
    if verdict.waived == "unmeasured":
        return "Given up: the comparison with the base branch."
    moves = [moved(each, with_scenario=True) for each in worsened(verdict)]
    broken = [f"{plural(len(verdict.breaks), 'case')} that broke"] if verdict.breaks else []
    rules = [rule.message for rule in verdict.broken_rules]
    return f"Given up: {listing([*moves[:1], *broken, *rules, *moves[1:]], 3)}."


def _has_proved_breaks(verdict: Verdict) -> bool:
    return verdict.break_test is not None and verdict.break_test.outcome == "regressed"


def _subjects(changes: list[Change]) -> list[str]:
    """Return what got worse, in the order of the dimensions."""
    names = []
    for dimension in DIMENSIONS:
        own = [c for c in changes if (c.follows or c.dimension) == dimension]
        subjects = list(dict.fromkeys(_SUBJECTS.get(c.metric, dimension) for c in own))
        names += [dimension] if dimension in subjects else subjects
    return names


def _about_breaks(verdict: Verdict) -> str | None:
    broken = plural(len(verdict.breaks), "case")
    match verdict.break_test and verdict.break_test.outcome:
        case "regressed":
            return f"{broken} broke, every time."
        case "trade":
            return f"A trade: {broken} broke, every time, and {len(verdict.fixes):,} got fixed."
        case "cached":
            return f"{broken} may have broken, or the application has a cache."
        case "unsettled":
            return f"{broken} may have broken."
    return None


def leading_cases(verdict: Verdict, *, with_text: bool = True) -> list[str]:
    """Return the lines that name what broke or was fixed, for the top of a report."""
    return [*fallen_fields(verdict), *broken_cases(verdict, with_text=with_text)]


def has_telling_breaks(verdict: Verdict) -> bool:
    """Whether the cases that broke are what the verdict rests on, or part of it."""
    outcome = verdict.break_test.outcome if verdict.break_test else "chance"
    return outcome != "chance" and (outcome, verdict.status) != ("trade", "regressed")


def fallen_fields(verdict: Verdict) -> list[str]:
    """Name the fields that are proved worse or, if none is, that fell where others did."""
    fields = [c for c in verdict.changes if c.metric == "field_accuracy" and c.slice]
    fallen = [each for each in fields if each.status == "regressed"]
    if not fallen and verdict.status in ("regressed", "inconclusive", "waived"):
        hit = {c.scenario for c in worsened(verdict) if c.dimension == "accuracy"}
        hit |= {case.scenario for case in verdict.breaks}
        fallen = [each for each in fields if each.scenario in hit and (each.delta or 0) < 0]
    return [
        f"In {c.scenario}, {(c.slice or {})['field']} fell from {c.baseline:.2f} to {c.value:.2f}."
        for c in sorted(fallen, key=lambda each: each.delta or 0)[:3]
    ]


def broken_cases(verdict: Verdict, most: int = MOST_NAMED, *, with_text: bool = True) -> list[str]:
    test = verdict.break_test
    if test is None or test.outcome == "chance":
        return []
    opening = (
        f"{plural(len(verdict.breaks), 'case')} broke" if test.outcome == "not needed" else "Broke"
    )
    flips = verdict.flips if with_text else []
    lines = [f"{opening}: {_named(verdict.breaks, flips, most)}."]
    if verdict.fixes:
        lines.append(f"Fixed: {_named(verdict.fixes, flips, most)}.")
    if test.gathered and test.outcome == "regressed":
        *_, (column, value) = test.gathered.items()
        lines.append(f"More of them are in {column} {value} than chance would put there.")
    if test.outcome == "trade" and verdict.status == "regressed":
        lines.append("Those two lists are a trade, and are not what blocks.")
    elif test.outcome in _EXPLANATIONS:
        lines.append(_EXPLANATIONS[test.outcome])
    return lines


def _named(cases: list[CaseName], flips: Sequence[Flip] = (), most: int = MOST_NAMED) -> str:
    """Name cases by their ids and, where their flips have it, the start of their input."""
    inputs = {(f.scenario, f.case): f.input for f in flips if f.dimension == "accuracy" and f.input}
    names = [
        f"{case} {quote(text, 32)}"
        if (text := inputs.get((case.scenario, case.case)))
        else str(case)
        for case in cases[:most]
    ]
    return listing([*names, *[""] * len(cases[most:])], most)


def what_changed(flip: Flip) -> str:
    """Say what a case that flipped said before and says now, or why it fails."""
    if flip.reason and not flip.reason.startswith("expected "):
        return flip.reason
    now = f"now {quote(flip.output or '', 40)}"
    return now if flip.baseline is None else f"was {quote(flip.baseline, 40)}, {now}"


def remarks(verdict: Verdict) -> list[str]:
    """Return what a reader should know after the figures: notes, drift, and what could be seen."""
    found = [
        _unproved_breaks(verdict),
        *verdict.notes,
        drift(verdict),
        about_reruns(verdict),
        sensitivity(verdict),
    ]
    return [line for line in found if line]


def _unproved_breaks(verdict: Verdict) -> str | None:
    if verdict.break_test is None or verdict.break_test.outcome != "chance":
        return None
    said = (
        f"{plural(len(verdict.breaks), 'case')} passed in the baseline and now failed every time "
        f"({_named(verdict.breaks)}). A lucky baseline gives that too, so it does not block."
    )
    scenarios = verdict.baseline.scenarios.values() if verdict.baseline else ()
    if verdict.run and any(each.cluster_by for each in verdict.run.scenarios.values()):
        said += " The cases of one cluster count as one."
    if any(each.repeats < 3 for each in scenarios):
        said += " A longer baseline proves more: accept one of 3 repeats, or use `accept --extend`."
    return said


def about_reruns(verdict: Verdict) -> str | None:
    if (reruns := verdict.reruns) is None:
        return None
    cases = plural(reruns.cases, "case")
    return f"Run again: {cases}, in {plural(reruns.trials, 'trial')}, kept as run {reruns.run}."


def drift(verdict: Verdict) -> str | None:
    """Say what has been given up since the first baseline of this version, if anything has."""
    if (found := verdict.drift) is None or not found.changes:
        return None
    since = f"{found.accepted[:10]}, with {found.steps:,} accepted since"
    text = f"Drift since this version's first baseline ({since}): "
    text += f"{listing(list(map(_went, found.changes)), 3)}."
    if found.lost:
        text += f" Passing then and failing now: {plural(found.lost, 'case')}."
    return text


def sensitivity(verdict: Verdict) -> str | None:
    """Say what the suite rules out, and what it could not have seen."""
    if not verdict.detectable:
        return None
    weakest = sorted(verdict.detectable, key=lambda name: -verdict.detectable[name])
    limits = [f"{_limit(verdict, name)} in {name}" for name in weakest[:3]]
    if weakest[3:]:
        limits.append(f"less in {len(weakest) - 3:,} more")
    text = f"The smallest drop in accuracy that this suite can detect: {'; '.join(limits)}."
    accuracy = [c for c in verdict.changes if c.metric == "accuracy" and c.slice is None]
    if verdict.status == "pass" and accuracy and (low := accuracy[-1].low) is not None:
        text += f" An overall drop of more than {max(-low, 0):.3f} is ruled out."
    return text


def _limit(verdict: Verdict, scenario: str) -> str:
    limits = []
    if count := verdict.detectable_breaks.get(scenario):
        has_clusters = verdict.run is not None and verdict.run.scenarios[scenario].cluster_by
        limits.append(plural(count, "broken cluster" if has_clusters else "broken case"))
    if (loss := verdict.detectable[scenario]) <= 1:
        points = math.ceil(loss * 100) if loss >= 0.1 else round(loss * 100, 1)
        limits.append(f"a spread loss of {points:g} points")
    return ", or ".join(limits) or "none (too few cases)"


def _went(change: Change | Difference) -> str:
    was, now = (figure(change.metric, value) for value in (change.baseline, change.value))
    return f"{label(change.metric, change.scenario, change.slice)} went from {was} to {now}"


def moved(change: Change, *, with_scenario: bool) -> str:
    """Say in a few words how a metric moved."""
    was, now = (figure(change.metric, value) for value in (change.baseline, change.value))
    name = label(change.metric, change.scenario if with_scenario else None, change.slice)
    return f"{name} {was} to {now}"


def explained(change: Change) -> str:
    """Say how a metric moved, with any note on it."""
    return f"{_went(change)}: {change.note}." if change.note else f"{_went(change)}."


def closer_looks(verdict: Verdict) -> list[str]:
    """Return the changes that have a note, the worst first."""
    order = ("regressed", "inconclusive", "steady", "improved")
    noted = [change for change in verdict.changes if change.note]
    if verdict.status == "pass":  # their rows say enough
        noted = [change for change in noted if not change.follows]
    return list(map(explained, sorted(noted, key=lambda change: order.index(change.status))))


def reasons(
    run: Run, verdict: Verdict | None, broken: list[BrokenRule], *, with_text: bool
) -> list[str]:
    """Return all that stands in the way of a pass. Without text, nothing may quote a case."""
    stopped = f": {run.stopped_by}"
    problems = verdict.problems if verdict is not None else filter(None, [run.problem])
    found = [line if with_text else line.replace(stopped, ".") for line in problems]
    leading = [] if verdict is None else leading_cases(verdict, with_text=with_text)
    if verdict is not None and (has_telling_breaks(verdict) or fallen_fields(verdict)):
        found, leading = found + leading, []
    found += filter(None, [partial_notice(run)])
    if with_text:
        found += [
            f"{n:,} x {text}" for text, n in run.error_messages.items() if text not in stopped
        ]
        if rarer := run.errors - sum(run.error_messages.values()):
            found.append(f"{plural(rarer, 'other error')}, which `seatrial export` has.")
    if verdict is not None:
        found += verdict.warnings
    for rule in broken:
        is_shown = with_text or not rule.case
        message = rule.message if is_shown else f"{rule.case} must pass, and did not"
        found.append(f"In {rule.scenario}, {message}.")
    if verdict is None:
        return found
    worse = worsened(verdict)
    firsts = {c.dimension: c for c in reversed(worse) if c.status == worse[0].status}.values()
    return found + [explained(c) for c in sorted(worse, key=lambda c: c not in firsts)] + leading


def worsened(verdict: Verdict) -> list[Change]:
    """Return the changes for the worse, proved ones first, and pooled ones only if they add."""
    statuses = ("regressed", "inconclusive")
    worse = [each for status in statuses for each in verdict.changes if each.status == status]
    said = {(each.metric, each.status) for each in worse if each.scenario}
    return [each for each in worse if each.scenario or (each.metric, each.status) not in said]


def flip_counts(verdict: Verdict) -> str:
    """Count the cases that broke and were fixed, in each dimension."""
    counts = Counter((flip.dimension, flip.broke) for flip in verdict.flips)
    return "; ".join(
        f"{name} {counts[name, True]:,} broke"
        + (f", {counts[name, False]:,} fixed" if counts[name, False] else "")
        for name in DIMENSIONS
        if counts[name, True] or counts[name, False]
    )


def telling_flips(verdict: Verdict) -> list[Flip]:
    """Return flips to show, a dimension at a time, from the dimensions that got worse."""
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


TOP_PATTERNS = 3


def left_unexplained(diagnosis: Diagnosis, dimension: str | None = None) -> str | None:
    """Say how many cases no pattern covers, in one dimension or in all."""
    searches = [each for each in diagnosis.searches if dimension in (None, each.dimension)]
    searches = [each for each in searches if each.broken >= FEWEST]
    broken = sum(each.broken for each in searches)
    left = sum(each.unexplained for each in searches)
    if not left:
        return None
    cases = plural(broken, "broken case" if diagnosis.is_compared else "failing case")
    if left == broken:
        return f"No pattern sets the {cases} apart from the rest."
    return f"{left:,} of the {cases} fit{'s' * (left == 1)} no pattern."


def placed(pattern: Pattern) -> str:
    """Return a pattern's sentence, after its dimension and scenario."""
    return f"{pattern.dimension.capitalize()}, in {pattern.scenario}: {pattern.description}"


def in_sentences(verdict: Verdict) -> list[str]:
    """Return what explains each metric that got worse, and then the top patterns."""
    if (diagnosis := verdict.diagnosis) is None:
        return []
    lines = []
    for each in diagnosis.explanations:
        line = f"{each.metric} in {each.scenario}: {each.text}"
        lines.append(f"{line} See {each.examples[0]}" if each.examples else line)
    left = left_unexplained(diagnosis) if verdict.status != "pass" else None
    return [*lines[:8], *map(placed, diagnosis.patterns[:TOP_PATTERNS]), *filter(None, [left])]
