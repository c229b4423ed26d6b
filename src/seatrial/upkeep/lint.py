"""What makes a suite weaker than it looks."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from statistics import fmean

from msgspec import Struct

from seatrial.api.stored import open_runs
from seatrial.errors import SeatrialError
from seatrial.logs.duplicates import ALIKE, alike, pieces
from seatrial.logs.pseudonyms import is_stand_in
from seatrial.masking import leaks, mask
from seatrial.metrics import keys
from seatrial.model.run import CaseKey, Snapshot, baseline_path
from seatrial.model.suite import KINDS, Case, Gate, all_text
from seatrial.model.trial import PASS_MARK
from seatrial.plan.plan import Plan
from seatrial.plan.scenarios import ScenarioPlan
from seatrial.stats.breaks import depth_for
from seatrial.suite import read_suite
from seatrial.upkeep.lazy_replies import passed_lazily
from seatrial.upkeep.origins import compare_origins
from seatrial.util.wording import listing, plural, quote
from seatrial.verdict.baseline import BaselineFile
from seatrial.verdict.changes import BREAKS, PAIRED, SECOND_LOOK

SHORTEST_LEAK = 20  # characters; a shorter input can be in a prompt by chance

CURES = {
    "holdout_leak": "What was tuned on is no test. Replace the holdout case, or the copy of it.",
    "personal_data": "Replace it, or list it under the suite's `public` if it is no secret.",
    "duplicate": "They count as separate evidence, and are not. Keep one of each.",
    "near_duplicate": "They add little, and narrow the intervals. Keep one, or make them differ.",
    "no_check": "They cannot fail. Add `expected` or `checks`.",
    "passes_a_refusal": "Refusing everything would go unseen. Check for what a good reply says.",
    "passes_an_echo": "Repeating the input would go unseen. Check for what only an answer has.",
    "untranslated": "They are easier to pass than they were. Add the check, and remove the tag.",
    "too_small": "Add cases, mark the vital ones `must_pass`, or raise `margin`.",
    "easier_synthetic": "They flatter the product. Add real cases, or make these harder.",
    "no_risk": "Say under `risk` what goes wrong for a user if it fails.",
    "missing_kinds": "Products often fail on just those. Add some, and mark them with `kind`.",
}


class Finding(Struct):
    """One weakness, under one of the rules in CURES."""

    rule: str
    scenario: str | None
    message: str
    case: str | None = None
    where: str | None = None


class Lint(Struct):
    """All that was found in a suite."""

    findings: list[Finding]
    notes: list[str]


def lint(plan: Plan, scores: dict[CaseKey, float]) -> Lint:
    """Look over the user's own scenarios. `scores` are from a run, if there is one."""
    own = [each for each in plan.scenarios.values() if not each.settings.benchmark]
    found, notes = list(_resemblances(own)), []
    for scenario in own:
        found += [*_of_cases(scenario), *_of_scenario(scenario, plan)]
        for case, rule, reply in passed_lazily(scenario):
            found.append(_on(scenario, case, rule, f"{reply} passes {_excerpt(case)}"))
        if compared := compare_origins(scenario, scores):
            notes.append(compared.summary)
            if compared.easier:
                found.append(_about(scenario, "easier_synthetic", compared.easier))
    kinds = {task.case.kind for scenario in own for task in scenario.tasks}
    if own and (missing := [kind for kind in KINDS if kind not in kinds]):
        found.append(Finding("missing_kinds", None, f"no case is {listing(missing)}"))
    return Lint(sorted(found, key=lambda each: list(CURES).index(each.rule)), notes)


def _on(scenario: ScenarioPlan, case: Case, rule: str, message: str) -> Finding:
    return Finding(rule, scenario.name, message, case.id or None, str(case.where or "") or None)


def _about(scenario: ScenarioPlan, rule: str, message: str) -> Finding:
    where = scenario.settings.where
    return Finding(rule, scenario.name, message, None, str(where) if where else None)


def _place(case: Case) -> str:
    return str(case.where or case.id)


def _excerpt(case: Case) -> str:
    return quote(mask(case.text), 50)


def _resemblances(scenarios: list[ScenarioPlan]) -> Iterator[Finding]:
    """Yield the twins within each scenario, and those of a holdout case in any."""
    for scenario in scenarios:
        cases = [task.case for task in scenario.tasks]
        for later, earlier, is_same in alike([scenario.prompter.substance(each) for each in cases]):
            case, other = cases[later], cases[earlier]
            if (case.split == "holdout") == (other.split == "holdout"):
                is_at_odds = is_same and case.answers != other.answers
                differs = ", and expects another answer" if is_at_odds else ""
                how = "the same as" if is_same else "nearly"
                message = f"{_excerpt(case)} is {how} {_place(other)}{differs}"
                yield _on(scenario, case, "duplicate" if is_same else "near_duplicate", message)
    held = [(s, t.case) for s in scenarios for t in s.tasks if t.case.split == "holdout"]
    seen = [(s, t.case) for s in scenarios for t in s.tasks if t.case.split != "holdout"]
    examples = [(s, case) for s in scenarios for case in s.settings.examples or ()]
    every = [*examples, *seen, *held] if held else []
    leaked: dict[int, int] = {}  # to what it is a copy of, through any chain of holdout cases
    for later, earlier, _ in alike([s.prompter.substance(case) for s, case in every]):
        if later >= (first := len(every) - len(held)) and (earlier < first or earlier in leaked):
            leaked[later] = source = leaked.get(earlier, earlier)
            what, (scenario, case) = (
                "example" if source < len(examples) else "tuning case",
                every[later],
            )
            message = f"{_excerpt(case)} is in the {what} at {_place(every[source][1])}"
            yield _on(scenario, case, "holdout_leak", message)


def _of_cases(scenario: ScenarioPlan) -> Iterator[Finding]:
    settings, public = scenario.settings, leaks.essence(str(scenario.public))
    prompt = pieces(f"{settings.system} {settings.instructions} {settings.prompt}")
    for task in scenario.tasks:
        case = task.case
        if case.split == "holdout" and len(case.text) >= SHORTEST_LEAK:
            own = pieces(case.text)
            if len(own & prompt) >= (1 + ALIKE) / 2 * len(own):
                yield _on(scenario, case, "holdout_leak", f"{_excerpt(case)} is in the prompt")
        if "untranslated" in (case.tags or ()):
            yield _on(scenario, case, "untranslated", f"the import of {_excerpt(case)} lost a part")
        if not task.checklist.checks and not (settings.method == "score" or settings.metrics):
            yield _on(scenario, case, "no_check", f"no check applies to {_excerpt(case)}")
    for case in [*(task.case for task in scenario.tasks), *(settings.examples or ())]:
        text = all_text([case.input, case.answers, case.vars, case.checks])
        kinds = {
            kind
            for kind, start, end in leaks.find(text)
            if leaks.essence(text[start:end]) not in public and not is_stand_in(text[start:end])
        }
        if kinds:
            yield _on(scenario, case, "personal_data", f"it holds: {', '.join(sorted(kinds))}")


def _of_scenario(scenario: ScenarioPlan, plan: Plan) -> Iterator[Finding]:
    gate, cases = plan.suite.gate, [task.case for task in scenario.tasks if task.checklist.checks]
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
    tests = [(1, PAIRED)]
    if gate.confirm:
        tests.append((1 + gate.confirm, SECOND_LOOK))
    if gate.break_test != "off":
        tests.append((depth_for(1), BREAKS))
    # A break is the one good result of 1 + `after`, and each is as likely to be the baseline's.
    return min(
        math.ceil(math.log(gate.alpha * share) / -math.log(1 + after)) for after, share in tests
    )


def lint_suite(path: Path) -> Lint:
    """Lint a suite, with pass rates from its latest complete run, or else from its baseline."""
    plan = Plan(read_suite(path))
    with suppress(SeatrialError), open_runs(plan.suite.file) as (_, runs):
        for stored in runs:
            if not (stored.run.problem or stored.run.partial):
                return lint(plan, _pass_rates(stored))
    with suppress(SeatrialError):
        return lint(plan, _pass_rates(BaselineFile(baseline_path(plan.suite.file))))
    return lint(plan, {})


def _pass_rates(run: Snapshot) -> dict[CaseKey, float]:
    """Return the share of its scored repeats that each case passed."""
    passes = {
        r.key: [e[keys.SCORE] >= PASS_MARK for e in r.readings or () if keys.SCORE in e]
        for r in run.records()
    }
    return {key: fmean(each) for key, each in passes.items() if each}
