"""How often the gate blocks: python benchmarks/gate.py [TRIALS] [TABLE...]

Prints the tables in docs/gate-method.md, and `sampling` draws docs/images/gate.svg.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # one process for each core does better

import math
import sys
import time
import zlib
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from plot import dot_plot
from scipy import stats
from simulated import System, gate

SPREAD = {30: 0.15, 100: 0.08, 300: 0.05, 1000: 0.025}  # the loss that is tried at each size
TYPICAL = stats.beta.ppf((np.arange(500) + 0.5) / 500, 0.6, 0.1)  # chances of passing
EVERYTHING = {"scenarios": 3, "labels": 5, "is_rich": True, "error_rate": 0.002}
TRIALS = 1000


def means(trial, *arguments, **options):
    """Run a trial TRIALS times, each with a seed of its own, and average what it returns."""
    row = zlib.crc32(repr([trial.__name__, arguments, options]).encode())
    seeds = (np.random.default_rng([row, number]) for number in range(TRIALS))
    with ProcessPoolExecutor() as pool:
        found = pool.map(partial(_called, trial, arguments, options), seeds, chunksize=20)
        return np.nanmean(list(found), axis=0).tolist()


def _called(trial, arguments, options, random):
    return trial(random, *arguments, **options)


def outcome(old, new, repeats, **options):
    """Whether the gate is red, whether it is inconclusive, its calls, and a threshold's verdict."""
    verdict, candidate = gate(old, new, repeats, **options)
    drops = [-c.delta for c in verdict.changes if c.metric == "accuracy" and not c.slice]
    return (
        verdict.exit_code != 0,
        verdict.status == "inconclusive",
        candidate.calls,
        max(drops) >= 0.02,
    )


def unchanged(random, cases, repeats, early_stop=False, control=False, **traits):
    system = System.draw(random, cases, **traits)
    return outcome(system, system, repeats, early_stop=early_stop, control=control)


def broken(random, cases, repeats, count, early_stop=False, **traits):
    system = System.draw(random, cases, **traits)
    return outcome(system, system.broken(count), repeats, early_stop=early_stop)


def label_lost(random, fixed):
    system = System.draw(random, 1000, labels=200).with_a_reliable_label()
    return outcome(system, system.broken(5, in_label=True, fixed=fixed), 3)


def weakened(random, cases, repeats):
    system = System.draw(random, cases)
    return outcome(system, system.weakened(SPREAD[cases], TYPICAL), repeats)


def equally_good(random, cases, repeats):
    system = System.draw(random, cases)
    return outcome(system, system.reshuffled(), repeats)


def as_stated(random, cases, repeats, samples):
    """Take the drops that a harmless change's verdict says it would block, and try each."""
    system = System.draw(random, cases, samples=samples)
    verdict, _ = gate(system, system, repeats)
    count, loss = verdict.detectable_breaks.get("s0"), verdict.detectable["s0"]
    found = [math.nan] * 4  # where it claims nothing
    if count:
        found[:2] = count, gate(system, system.broken(count), repeats)[0].exit_code == 1
    if loss <= 1:
        found[2:] = loss, gate(system, system.weakened(loss), repeats)[0].exit_code == 1
    return found


def head(*columns):
    print(f"\n| {' | '.join(columns)} |\n" + "|---" * len(columns) + "|")


def line(*cells):
    print(f"| {' | '.join(f'{c:,}' if isinstance(c, int) else c for c in cells)} |", flush=True)


def percent(share):
    return f"{share:.1%}" if share < 0.1 else f"{share:.0%}"


def sampling():
    head(
        "Cases",
        "Baseline repeats",
        "False alarms",
        "Calls, harmless",
        "4 breaks",
        "Spread loss",
        "Equally good model",
    )
    shares = {}
    for cases in SPREAD:
        for repeats in (1, 3):
            null = means(unchanged, cases, repeats)
            four = means(broken, cases, repeats, 4)
            others = (means(each, cases, repeats)[0] for each in (weakened, equally_good))
            line(
                cases, repeats, percent(null[0]), round(null[2]), *map(percent, [four[0], *others])
            )
            if repeats == 3:
                shares[cases, 0], shares[cases, 4] = ((each[3], each[0]) for each in (null, four))
    Path(__file__).parents[1].joinpath("docs/images/gate.svg").write_text(dot_plot(shares))


def alarms():
    head("Nothing changed, with", "Cases", "Baseline repeats", "Red", "Inconclusive")
    clusters, shocks = {"cluster_outages": 0.05}, {"shock": 0.015}
    for name, cases, repeats, traits in (
        ("Everything", 90, 1, EVERYTHING),
        ("Everything", 300, 3, EVERYTHING),
        ("Everything, and `--early-stop`", 1000, 1, EVERYTHING | {"early_stop": True}),
        ("Clusters, undeclared", 100, 3, clusters),
        ("Clusters, and `cluster_by`", 100, 3, clusters | {"cluster_by": True}),
        ("Clusters, and `cluster_by`", 1000, 1, clusters | {"cluster_by": True}),
        ("Shocks, and a stored baseline", 1000, 3, shocks),
        ("Shocks, and `--control`", 1000, 1, shocks | {"control": True}),
        ("A cache", 100, 3, {"caches": True}),
        ("A cache that nothing gives away", 30, 1, {"caches": True}),
    ):
        red, doubtful, *_ = means(unchanged, cases, repeats, **traits)
        line(name, cases, repeats, percent(red), percent(doubtful))


def deterministic():
    head(
        "Cases",
        "2 breaks, 1 repeat",
        "With `--early-stop`",
        "1 break, 3 repeats",
        "With `--early-stop`",
        "Calls for the first",
    )
    for cases in (30, 300, 3000):
        found = [
            means(broken, cases, repeats, count, early_stop, samples=False)
            for repeats, count in ((1, 2), (3, 1))
            for early_stop in (False, True)
        ]
        line(cases, *(percent(each[0]) for each in found), round(found[0][2]))


def labels():
    head("A label of 5 cases in 1,000 is lost", "Blocked")
    for name, fixed in (("Alone", 0), ("And 5 others are fixed", 5)):
        line(name, percent(means(label_lost, fixed)[0]))


def stated():
    head(
        "Target",
        "Cases",
        "Baseline repeats",
        "Broken cases stated",
        "Blocked",
        "Spread loss stated",
        "Blocked",
    )
    rows = [(True, cases, repeats) for cases in SPREAD for repeats in (1, 3)]
    for samples, cases, repeats in (*rows, (False, 30, 1), (False, 1000, 1)):
        count, by_count, loss, by_loss = means(as_stated, cases, repeats, samples)
        target = "Samples" if samples else "Deterministic"
        line(
            target,
            cases,
            repeats,
            f"{count:.1f}",
            percent(by_count),
            f"{100 * loss:.1f} points",
            percent(by_loss),
        )


def speed():
    """Ten thousand cases, each of them noisy in all seven dimensions."""
    system = System.draw(np.random.default_rng(0), 10_000, **EVERYTHING)
    started = time.process_time()
    verdict, _ = gate(system, system)
    seconds = time.process_time() - started
    print(f"\n10,000 cases, {len(verdict.changes)} cells, with the simulation: {seconds:.1f} CPU s")


if __name__ == "__main__":
    tables = {
        each.__name__: each for each in (sampling, alarms, deterministic, labels, stated, speed)
    }
    TRIALS = int(sys.argv[1]) if sys.argv[1:] else TRIALS
    for name in sys.argv[2:] or tables:
        tables[name]()
