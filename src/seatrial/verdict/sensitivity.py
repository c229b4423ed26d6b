"""What a suite could have seen, and what it would take to see more."""

import math
from collections.abc import Mapping

import numpy as np
from msgspec.structs import replace

from seatrial.metrics import keys
from seatrial.metrics.accuracy import ACCURACY
from seatrial.metrics.table import case_means
from seatrial.model.run import Run
from seatrial.model.verdict import Change
from seatrial.stats.power import cases_to_settle, detectable_drop
from seatrial.util.wording import plural
from seatrial.verdict.cells import CONFIRMATION, MAIN, tolerance
from seatrial.verdict.looks import SMALL
from seatrial.verdict.pairing import Paired


def detectable(
    tables: Mapping[str, Paired], changes: list[Change], run: Run, *, confirms: bool
) -> dict[str, float]:
    """For each scenario, the least drop in accuracy that it would block four times in five."""
    gate, level, drops = run.gate, _level(changes, run), {}
    for name, paired in tables.items():
        before, after = (case_means(table.column(keys.SCORE)) for table in paired)
        if not len(differences := (after - before)[~np.isnan(after - before)]):
            continue
        n, old, new = len(differences), paired.before.repeats, paired.after.repeats
        # Noise goes both ways and a break only one, so the rarer direction shows the noise.
        one_way = min(
            (np.minimum(differences, 0) ** 2).mean(), (np.maximum(differences, 0) ** 2).mean()
        )
        noise = float(2 * one_way / (1 / old + 1 / new))
        first = (noise / old, 1, 1) if old == new else (noise, old, new)
        drop = detectable_drop(n, *first, level * MAIN)
        if confirms and len(before) <= SMALL:
            second = detectable_drop(n, noise, old, new + gate.confirm, level * CONFIRMATION)
            drop = min(drop, max(second, _past(gate.margin, n, noise)))
        drops[name] = max(drop, _past(tolerance(gate, name, ACCURACY, 0), n, noise))
    return drops


def _past(limit: float, cases: int, noise: float) -> float:
    """The least drop whose measured value is likely to exceed a limit."""
    return (math.floor(limit * cases + 1e-9) + 1) / cases + 0.84 * math.sqrt(2 * noise / cases)


def _level(changes: list[Change], run: Run) -> float:
    """Alpha for one cell. Only those that moved compete for it, and a dimension's move together."""
    moved = {(c.scenario, c.dimension) for c in changes if c.scenario and not c.slice and c.delta}
    return run.gate.alpha / max(len(moved), 1)


def advised(
    changes: list[Change], tables: Mapping[str, Paired], run: Run, *, confirms: bool
) -> list[Change]:
    """Return the changes, with what would settle each inconclusive one."""
    changes = [replace(each) for each in changes]
    for change in (each for each in changes if each.status == "inconclusive"):
        reach = ((change.high or 0) - (change.low or 0)) / 2
        level = _level(changes, run) * MAIN
        total = cases_to_settle(change.n, abs(change.delta or 1), reach, level)
        advice = f"About {plural(_rounded(total - change.n), 'more case')} would settle it"
        if run.live and not confirms and change.n <= SMALL:
            advice += ", or a `seatrial gate` with `confirm` above 0"
        elif run.live and tables[str(change.scenario)].before.repeats < 3:
            advice += ", or a baseline from `--repeats 3` if the target samples"
        change.note = f"{change.note}. {advice}" if change.note else advice
    return changes


def _rounded(number: int) -> int:
    """Up, to two digits."""
    step = int(10 ** max(len(str(number)) - 2, 0))
    return math.ceil(number / step) * step
