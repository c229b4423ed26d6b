"""Lints a suite, with the pass rates of its latest run."""

from contextlib import suppress
from pathlib import Path
from statistics import fmean

from seatrial.api.stored import open_runs
from seatrial.errors import SeatrialError
from seatrial.metrics import keys
from seatrial.model.run import CaseKey, Snapshot, baseline_path
from seatrial.model.trial import PASS_MARK
from seatrial.plan.plan import Plan
from seatrial.suite import read_suite
from seatrial.upkeep.lint import Lint, lint
from seatrial.verdict.baseline import BaselineFile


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
