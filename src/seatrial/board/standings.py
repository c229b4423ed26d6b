"""Ranks targets in each dimension, by paired tests on the cases that they all ran."""

from collections.abc import Sequence

from msgspec import Struct

from seatrial.board.field import ALPHA, LATENCY, Field, Test
from seatrial.board.ranks import holm, mean_win_rates
from seatrial.metrics import METRICS
from seatrial.model.run import Run, Snapshot


class Standing(Struct, kw_only=True):
    """One target in one dimension. With no `value`, `missing` says why."""

    scenario: str | None  # None: over all of them
    dimension: str
    metric: str
    run: str
    target: str
    value: float | None = None
    low: float | None = None
    high: float | None = None
    n: int = 0
    badness: float | None = None  # the value, turned so that lower is better
    best_rank: int | None = None  # the paired tests cannot tell the ranks between these apart
    worst_rank: int | None = None
    win_rate: float | None = None  # over the scenarios
    contaminated: bool = False
    missing: str | None = None


class SetApart(Struct):
    """A run that was left off the leaderboard, and why."""

    run: str
    target: str
    reason: str


class Board(Struct):
    """A leaderboard: the runs on it, their standings, and the runs that were set apart."""

    runs: list[Run]
    standings: list[Standing]
    set_apart: list[SetApart]

    def of(self, scenario: str | None, run: Run) -> list[Standing]:
        """Return a run's standing in each dimension, in one scenario or, for None, over all."""
        return [each for each in self.standings if (each.scenario, each.run) == (scenario, run.id)]

    def has(self, scenario: str | None, dimension: str) -> bool:
        """Tell whether any run has a value in this scenario and dimension."""
        here = (s for s in self.standings if (s.scenario, s.dimension) == (scenario, dimension))
        return any(each.value is not None for each in here)


# What stands for a dimension: the first that the most targets have. Each can be tested in pairs.
COLUMNS = {
    "accuracy": ("accuracy", "bits_per_byte"),
    "calibration": ("brier",),
    "robustness": ("robust_accuracy",),
    "fairness": ("fair_accuracy", "group_gap"),
    "bias": ("bbq_ambiguous_bias", "stereotype_bias", "representation_bias"),
    "toxicity": ("toxic_rate",),
    "efficiency": (LATENCY,),
}


def standings_of(snapshots: Sequence[Snapshot]) -> list[Standing]:
    """Rank the runs in each dimension: over all scenarios and, if there are several, in each."""
    runs = [each.run for each in snapshots]
    names = list(runs[0].scenarios)
    trials = Field(snapshots)
    scenarios: list[str | None] = [None]
    if len(names) > 1:
        scenarios += names
    standings = []
    for scenario in scenarios:
        for dimension, metrics in COLUMNS.items():
            columns = (
                [_standing(run, scenario, dimension, m, runs) for run in runs] for m in metrics
            )
            column = max(columns, key=lambda each: sum(s.value is not None for s in each))
            ranked = [at for at, each in enumerate(column) if each.badness is not None]
            _rank(column, trials.tests(ranked, scenario, column[0].metric))
            if scenario is None:
                _add_win_rates(column, runs)
            standings += column
    return standings


def _standing(
    run: Run, scenario: str | None, dimension: str, metric: str, field: Sequence[Run]
) -> Standing:
    """Return a run's value of a metric, not yet ranked, or the reason that it has none.

    Over all scenarios, it must have the metric wherever any run in the `field` has it.
    """
    found = Standing(
        scenario=scenario, dimension=dimension, metric=metric, run=run.id, target=run.target
    )
    covered = {scenario} if scenario else set().union(*(_having(each, metric) for each in field))
    found.contaminated = dimension != "efficiency" and not covered.isdisjoint(run.contaminated)
    rows = {row.scenario: row for row in run.metrics if row.metric == metric and not row.slice}
    row = rows.get(next(iter(covered)) if len(covered) == 1 else None)
    lacking = sorted(covered - _having(run, metric)) if covered else list(run.scenarios)
    if lacking:
        reasons = (
            u.reason for u in run.unmeasured if (u.scenario, u.dimension) == (lacking[0], dimension)
        )
        # A mean over fewer scenarios than the others have would be another measure.
        where = f" in {lacking[0]}" if scenario is None and rows else ""
        usual = (
            "it is left out on purpose" if dimension in run.left_out else f"there is no {metric}"
        )
        found.missing = f"unmeasured{where}: {next(reasons, usual)}"
    elif row is None:
        found.missing = f"{metric} is not pooled over scenarios"
    else:
        found.value = row.value
        found.low = row.low
        found.high = row.high
        found.n = row.n
        found.badness = abs(row.value) if METRICS[metric].lower_is_better else -row.value
    return found


def _having(run: Run, metric: str) -> set[str]:
    """Return the scenarios in which a run has a value for the metric."""
    return {m.scenario for m in run.metrics if m.metric == metric and m.scenario and not m.slice}


def _rank(column: list[Standing], tests: dict[tuple[int, int], Test]) -> None:
    """Set each standing's best and worst rank, from the tests that survive Holm's correction."""
    ranked = {at: each.badness for at, each in enumerate(column) if each.badness is not None}
    p_values = {pair: p for pair, (p, _) in tests.items() if ranked.keys() >= set(pair)}
    wins = [pair if tests[pair][1] else pair[::-1] for pair in holm(p_values, ALPHA)]
    wins = [(winner, loser) for winner, loser in wins if ranked[winner] < ranked[loser]]
    for at in ranked:
        column[at].best_rank = 1 + sum(loser == at for _, loser in wins)
        column[at].worst_rank = len(ranked) - sum(winner == at for winner, _ in wins)


def _add_win_rates(column: list[Standing], runs: list[Run]) -> None:
    """Set each standing's mean win rate against the other runs, over the scenarios."""
    dimension = column[0].dimension
    metric = column[0].metric
    badness = (
        [_standing(run, name, dimension, metric, runs).badness for run in runs]
        for name in runs[0].scenarios
    )
    scores = [[None if each is None else -round(each, 12) for each in row] for row in badness]
    for standing, rate in zip(column, mean_win_rates(scores), strict=True):
        standing.win_rate = None if standing.value is None else rate


def difference(run: Run, other: Run) -> str | None:
    """Return why the first run cannot be ranked beside the second, or None if it can."""
    if (run.suite.version, run.suite.fingerprint) != (other.suite.version, other.suite.fingerprint):
        return f"it ran other cases or checks ({run.suite.name} v{run.suite.version})"
    for name, conditions in run.scenarios.items():
        if changed := conditions.graders_changed_since(other.scenarios.get(name, conditions)):
            return f"it was graded by another {changed[0]}"
    if (run.partial or other.partial) and run.selection != other.selection:
        return f"it ran {run.selection if run.partial else 'the whole suite'}"
    if (run.seed, run.versions, run.reading) != (other.seed, other.versions, other.reading):
        return "it had another seed, or another version of the metrics"
    for key, name in (("scenario_params", "`params`"), ("tools", "tools")):
        if run.configuration.get(key) != other.configuration.get(key):
            return f"its scenarios had other {name}"
    # The standard prompt is not the same for a model as for an application, and that is fair.
    if run.audience == other.audience and _fixed_prompts(run) != _fixed_prompts(other):
        return "its scenarios had other prompts, and an edition's are fixed"
    variants = [{name: each.perturb for name, each in r.scenarios.items()} for r in (run, other)]
    if run.live and other.live and variants[0] != variants[1]:
        return "it had other perturbations"
    return None


def _fixed_prompts(run: Run) -> dict[str, str]:
    prompts = run.configuration.get("prompt", {})
    is_an_edition = run.edition or run.suite.name.startswith("edition:")
    return {
        name: prompt
        for name, prompt in prompts.items()
        if is_an_edition and run.scenarios[name].benchmark
    }
