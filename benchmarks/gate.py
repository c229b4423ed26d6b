"""How often the gate blocks, beside two simpler gates: python benchmarks/gate.py [TRIALS]

Prints the table in docs/gate-method.md and draws docs/images/gate.svg.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # one process for each core does better

import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
from plot import dot_plot
from scipy import stats
from simulated import SCENARIOS, System

from seatrial.verdict.comparison import Comparison
from seatrial.verdict.looks import EarlyStop
from seatrial.verdict.pairing import Pairing


class Row(NamedTuple):
    cases: int
    coin_flips: float
    broken: int
    repeats: int = 1  # the baseline's
    rich: bool = False


ROWS = [
    *(Row(cases, 0.2, 0) for cases in (30, 200, 1000)),
    *(Row(30, 0.2, 0, repeats=3), Row(30, 0.2, 0, rich=True), Row(200, 0.2, 0, 3, rich=True)),
    *(Row(30, 0, 3), Row(30, 0.2, 6), Row(200, 0.2, 14), Row(1000, 0.2, 40)),
]
GATES = ("any 2-point drop", "unpaired test", "paired test alone", "seatrial")


def gate(baseline, system):
    """As `seatrial gate --early-stop` decides: whether the first test blocks, and the verdict."""
    candidate = system.measure().summarised()
    pairing = Pairing(baseline, candidate.run, candidate.records(), is_whole=True)
    keys = list(candidate.rows)
    early = EarlyStop(baseline, candidate.run, keys, pairing, {})
    stops = any(early(candidate.record(keys[at])) for at in early.order)
    comparison = Comparison(baseline, candidate, pairing, {}, early_stop=True)
    at_once = stops or any(change.status == "regressed" for change in comparison.changes)
    again = comparison.to_rerun()
    verdict = comparison.verdict(
        system.measure(candidate.run.gate.confirm, again) if again else None
    )
    assert verdict.status != "unmeasured", verdict.problems
    return candidate, at_once, stops or verdict.status == "regressed"


def simpler_gates(baseline, candidate):
    """On accuracy and worst-case accuracy in each scenario. The t-tests share alpha equally."""
    pairs = [
        [
            [
                fmean(min(r[k] for k in keys) for r in rows)
                for (s, _), rows in run.rows.items()
                if s == name
            ]
            for run in (baseline, candidate)
        ]
        for name in SCENARIOS
        for keys in (["score"], ["score", "robustness:mixed"])
    ]
    threshold = any(np.mean(before) - np.mean(after) >= 0.02 for before, after in pairs)
    with np.errstate(all="ignore"):
        moments = [[(np.mean(x), np.std(x, ddof=1), len(x)) for x in pair] for pair in pairs]
        p = [stats.ttest_ind_from_stats(*b, *a, alternative="greater").pvalue for b, a in moments]
    return threshold, any(each < 0.05 / len(pairs) for each in p)


def trial(row, number):
    random = np.random.default_rng([row.cases, row.broken, row.repeats, row.rich, number])
    system = System.draw(random, row.cases, row.coin_flips, rich=row.rich)
    baseline = system.measure(row.repeats)
    candidate, at_once, blocked = gate(baseline, system.broken(row.broken))
    return *simpler_gates(baseline, candidate), at_once, blocked


def speed():
    """10,000 cases, with every one of them noisy in all seven dimensions."""
    system = System.draw(np.random.default_rng(0), 2500, 0.2, rich=True, scenarios="abcd")
    baseline, candidate = system.measure().summarised(), system.measure().summarised()
    started = time.process_time()
    pairing = Pairing(baseline, candidate.run, candidate.records(), is_whole=True)
    verdict = Comparison(baseline, candidate, pairing, {}).verdict()
    return f"10,000 cases, {len(verdict.changes)} cells: {time.process_time() - started:.2f} CPU s"


def main(trials=1000):
    print(speed(), end="\n\n")
    print(f"| Cases a scenario | Coin flips | Broken | {' | '.join(GATES)} |\n" + "|---" * 7 + "|")
    shares = {}
    with ProcessPoolExecutor() as pool:
        for row in ROWS:
            blocked = list(pool.map(partial(trial, row), range(trials), chunksize=20))
            shares[row] = np.mean(blocked, axis=0).tolist()
            notes = ", baseline of 3 repeats" * (row.repeats > 1) + ", all dimensions" * row.rich
            figures = " | ".join(f"{share:.3f}" for share in shares[row])
            print(
                f"| {row.cases:,}{notes} | {row.coin_flips:.0%} | {row.broken} | {figures} |",
                flush=True,
            )
    plain = {row: share for row, share in shares.items() if row.repeats == 1 and not row.rich}
    Path(__file__).parents[1].joinpath("docs/images/gate.svg").write_text(dot_plot(plain, GATES))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
