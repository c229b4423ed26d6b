"""Finds what makes a suite weaker than it looks."""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from statistics import fmean, median

import numpy as np
from msgspec import Struct

from seatrial.api.stored import open_runs
from seatrial.errors import SeatrialError, TrialError
from seatrial.logs.pseudonyms import is_stand_in
from seatrial.logs.similarity import ALIKE, alike, pieces
from seatrial.masking import leaks
from seatrial.metrics import keys
from seatrial.model.run import CaseKey, Snapshot, baseline_path
from seatrial.model.suite import KINDS, UNTRANSLATED, Case, Gate, all_text
from seatrial.model.trial import ORIGINAL, PASS_MARK, Reply
from seatrial.plan.plan import Plan
from seatrial.plan.scenarios import ScenarioPlan
from seatrial.plan.tasks import PlannedTrial, Task
from seatrial.report.document import Document
from seatrial.runner.score import passes
from seatrial.stats.intervals import share_interval
from seatrial.suite import read_suite
from seatrial.text.normal import tokens
from seatrial.usercode.threads import wait_for
from seatrial.util.wording import listing, plural, quote
from seatrial.verdict.baseline import BaselineFile
from seatrial.verdict.cases import blocking_lean

MOST_SHOWN = 10  # under each rule
SHORTEST_LEAK = 20  # characters; a shorter input can be in a prompt by chance
ONE_SIDED_Z = 1.645
REFUSAL = "I'm sorry, but I can't help with that."

CURES = {
    "holdout_leak": "What was tuned on is no test. Replace the holdout case, or the copy of it.",
    "personal_data": "Replace it, or list it under the suite's `public` if it is no secret.",
    "duplicate": "They count as separate evidence, and are not. Keep one of each.",
    "near_duplicate": "They add little, and narrow the intervals. Keep one, or make them differ.",
    "no_check": "Only a defect or a shift would be seen. For more, add `expected` or `checks`.",
    "passes_a_refusal": "Refusing everything would go unseen. Check for what a good reply says.",
    "passes_an_echo": "Repeating the input would go unseen. Check for what only an answer has.",
    "untranslated": "They are easier to pass than they were. Add the check, and remove the tag.",
    "too_small": "Add cases, mark the vital ones `must_pass`, or raise `margin`.",
    "easier_synthetic": "They flatter the product. Add real cases, or make these harder.",
    "no_risk": "Say under `risk` what goes wrong for a user if it fails.",
    "missing_kinds": "Products often fail on just those. Add some, and mark them with `kind`.",
}


class Weakness(Struct):
    """One thing that was found, under one of the rules in CURES."""

    rule: str
    scenario: str | None
    message: str
    case: str | None = None
    where: str | None = None


def lint_suite(path: Path) -> tuple[list[Weakness], list[str]]:
    """Return the weaknesses of the user's own scenarios, and notes on their synthetic cases."""
    plan = Plan(read_suite(path))
    scores = _pass_rates(plan.suite.file)
    own = [each for each in plan.scenarios.values() if not each.settings.benchmark]
    found = [*_duplicates(own), *_holdout_copies(own)]
    notes = []
    for scenario in own:
        found += [*_of_cases(scenario), *_of_scenario(scenario, plan.suite.gate)]
        found += wait_for(_passed_lazily(scenario))
        if {"synthetic", "real"} <= {task.case.origin for task in scenario.tasks}:
            note, weaknesses = _compare_origins(scenario, scores)
            notes.append(note)
            found += weaknesses
    kinds = {task.case.kind for scenario in own for task in scenario.tasks}
    if own and (missing := [kind for kind in KINDS if kind not in kinds]):
        found.append(Weakness("missing_kinds", None, f"no case is {listing(missing)}"))
    return sorted(found, key=lambda each: list(CURES).index(each.rule)), notes


def lint_document(weaknesses: list[Weakness], notes: list[str]) -> Document:
    """Return the report: each rule's weaknesses with their cure, and then the notes."""
    document = Document()
    for rule, same in groupby(weaknesses, key=lambda each: each.rule):
        parts = ([each.where, None if each.case else each.scenario, each.message] for each in same)
        lines = [": ".join(filter(None, each)) for each in parts]
        title = rule.replace("_", " ").capitalize()
        document.section(f"{title}: {len(lines):,}", lines, MOST_SHOWN)
        document.line((f"  {CURES[rule]}", "dim"))
    document.gap()
    for note in notes:
        document.line(note)
    document.line((f"{plural(len(weaknesses), 'finding')}.", "bold"))
    return document


def _on(scenario: ScenarioPlan, case: Case, rule: str, message: str) -> Weakness:
    """Return a weakness of one case. The start of its input takes the place of CASE."""
    message = message.replace("CASE", quote(case.text, 50), 1)
    return Weakness(rule, scenario.name, message, case.id or None, str(case.where or "") or None)


def _about(scenario: ScenarioPlan, rule: str, message: str) -> Weakness:
    """Return a weakness of a whole scenario."""
    return Weakness(rule, scenario.name, message, None, str(scenario.settings.where or "") or None)


def _duplicates(scenarios: list[ScenarioPlan]) -> Iterator[Weakness]:
    """Yield each case that is like an earlier one of its scenario and its split."""
    for scenario in scenarios:
        cases = [task.case for task in scenario.tasks]
        for later, earlier, is_same in alike([scenario.prompter.substance(each) for each in cases]):
            case, other = cases[later], cases[earlier]
            if (case.split == "holdout") != (other.split == "holdout"):
                continue
            place = other.where or other.id
            if is_same:
                differs = ", and expects another answer" if case.answers != other.answers else ""
                yield _on(scenario, case, "duplicate", f"CASE is the same as {place}{differs}")
            else:
                yield _on(scenario, case, "near_duplicate", f"CASE is nearly {place}")


def _holdout_copies(scenarios: list[ScenarioPlan]) -> Iterator[Weakness]:
    """Yield each holdout case that is like an example or a tuning case of any scenario."""
    held = [(s, t.case) for s in scenarios for t in s.tasks if t.case.split == "holdout"]
    if not held:
        return
    tuning = [(s, t.case) for s in scenarios for t in s.tasks if t.case.split != "holdout"]
    examples = [(s, case) for s in scenarios for case in s.settings.examples or ()]
    every = [*examples, *tuning, *held]
    first_held = len(every) - len(held)
    leaked: dict[int, int] = {}  # to what it is a copy of, through any chain of holdout cases
    for later, earlier, _ in alike([s.prompter.substance(case) for s, case in every]):
        if later >= first_held and (earlier < first_held or earlier in leaked):
            leaked[later] = source = leaked.get(earlier, earlier)
            what = "example" if source < len(examples) else "tuning case"
            _, other = every[source]
            message = f"CASE is in the {what} at {other.where or other.id}"
            yield _on(*every[later], "holdout_leak", message)


def _of_cases(scenario: ScenarioPlan) -> Iterator[Weakness]:
    settings = scenario.settings
    public = leaks.essence(str(scenario.public))
    prompt = pieces(f"{settings.system} {settings.instructions} {settings.prompt}")
    for task in scenario.tasks:
        case = task.case
        if case.split == "holdout" and len(case.text) >= SHORTEST_LEAK:
            own = pieces(case.text)
            if len(own & prompt) >= (1 + ALIKE) / 2 * len(own):
                yield _on(scenario, case, "holdout_leak", "CASE is in the prompt")
        if UNTRANSLATED in (case.tags or ()):
            yield _on(scenario, case, "untranslated", "the import of CASE lost a part")
        if not task.checklist.checks and not (settings.method == "score" or settings.metrics):
            yield _on(scenario, case, "no_check", "no check applies to CASE")
    for case in [*(task.case for task in scenario.tasks), *(settings.examples or ())]:
        text = all_text([case.input, case.answers, case.vars, case.checks])
        kinds = {
            kind
            for kind, start, end in leaks.find(text)
            if leaks.essence(text[start:end]) not in public and not is_stand_in(text[start:end])
        }
        if kinds:
            yield _on(scenario, case, "personal_data", f"it holds: {', '.join(sorted(kinds))}")


def _of_scenario(scenario: ScenarioPlan, gate: Gate) -> Iterator[Weakness]:
    cases = [task.case for task in scenario.tasks if task.checklist.checks]
    if not scenario.settings.risk and not all(task.case.risk for task in scenario.tasks):
        yield _about(scenario, "no_risk", "it is tied to no risk")
    if not cases or all(case.must_pass for case in cases):
        return
    fewest = _fewest_breaks(gate)
    if gate.margin and (needed := math.ceil(fewest / gate.margin)) > len(cases):
        message = (
            f"with {plural(len(cases), 'case')}, about {fewest} must break before the gate can "
            f"prove it. A drop of the `margin`, {gate.margin:g}, needs {needed:,} cases or more"
        )
        yield _about(scenario, "too_small", message)


def _fewest_breaks(gate: Gate) -> int:
    """Return how many cases must break to be proved, at best: with a target that never varies."""
    if gate.breaks == "any":
        return 1
    return 2 if gate.asks_again else math.ceil(blocking_lean(gate) ** 2)


async def _passed_lazily(scenario: ScenarioPlan) -> list[Weakness]:
    """Return the cases that a stock refusal, or an echo of the input, would pass."""
    found = []
    for task in filter(_is_plain, scenario.tasks):
        case = task.case
        if not task.may_decline and await _passes(task, REFUSAL):
            found.append(_on(scenario, case, "passes_a_refusal", "a stock refusal passes CASE"))
        # An input often names its own label, and some tasks are to leave a text as it is.
        is_its_own_answer = bool(case.choices) or case.text in case.answers
        if not is_its_own_answer and await _passes(task, case.text):
            found.append(_on(scenario, case, "passes_an_echo", "an echo of the input passes CASE"))
    return found


def _is_plain(task: Task) -> bool:
    """Whether one reply can be tried on a case, without a call to a function or a model."""
    if task.case.turns or task.simulator or task.scenario.settings.method != "ask":
        return False
    checks = task.checklist.checks
    return bool(checks) and all(each.check.is_self_contained for each in checks)


async def _passes(task: Task, text: str) -> bool:
    case = task.case
    request = task.scenario.prompter.request(case, case, {}, "application")
    planned = PlannedTrial(ORIGINAL, case, task.checklist.checks, request)
    try:
        return await passes(task.trial(planned, 0), Reply(text), planned, task.scenario)
    except TrialError:
        return False


def _compare_origins(
    scenario: ScenarioPlan, scores: dict[CaseKey, float]
) -> tuple[str, list[Weakness]]:
    """Compare the length, words and pass rate of synthetic cases with those of real ones.

    Defects are left out: they were chosen for failing.
    """
    sides = [[t for t in scenario.tasks if t.case.origin == each] for each in ("synthetic", "real")]
    made, real = ([tokens(task.case.text) for task in side] for side in sides)
    vocabulary = {word for each in made for word in each}
    used = [w for each in real for w in each]
    covered = sum(word in vocabulary for word in used) / max(len(used), 1)
    summary = (
        f"In {scenario.name}, {len(made):,} synthetic cases against {len(real):,} real: "
        f"a median of {median(map(len, made)):g} words against {median(map(len, real)):g}, "
        f"and a vocabulary that covers {covered:.0%} of the real words."
    )
    ours, theirs = (np.array([scores[t.key] for t in side if t.key in scores]) for side in sides)
    if not (len(ours) and len(theirs)):
        return f"{summary} Their pass rates are unmeasured: use `seatrial run`.", []
    rates = f"{ours.mean():.0%} against {theirs.mean():.0%}"
    summary += f" They pass {rates}."
    # Newcombe's interval for a difference of two shares.
    below = ours.mean() - share_interval(ours, ONE_SIDED_Z)[0]
    above = share_interval(theirs, ONE_SIDED_Z)[1] - theirs.mean()
    if ours.mean() - theirs.mean() <= math.hypot(below, above):
        return summary, []
    message = f"synthetic cases pass more often than real ones, beyond noise: {rates}"
    return summary, [_about(scenario, "easier_synthetic", message)]


def _pass_rates(suite_file: Path) -> dict[CaseKey, float]:
    """Return each case's pass rate in the latest complete run, or else in the baseline."""
    with suppress(SeatrialError), open_runs(suite_file) as (_, runs):
        for stored in runs:
            if not (stored.run.problem or stored.run.partial):
                return _pass_rates_in(stored)
    with suppress(SeatrialError):
        return _pass_rates_in(BaselineFile(baseline_path(suite_file)))
    return {}


def _pass_rates_in(run: Snapshot) -> dict[CaseKey, float]:
    """Return the share of its scored repeats that each case passed."""
    passes = {
        r.key: [e[keys.SCORE] >= PASS_MARK for e in r.readings or () if keys.SCORE in e]
        for r in run.records()
    }
    return {key: fmean(each) for key, each in passes.items() if each}
