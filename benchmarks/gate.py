"""How often the gate stops a merge: python benchmarks/gate.py [GATES] [TABLE...]

It replays real models' recorded results, from the folder that SEATRIAL_DATA names, through the
gate's own code, and prints the tables of README.md under "The gate".
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # one process for each core does better

import csv
import sys
import zlib
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from itertools import permutations
from pathlib import Path

import numpy as np
import simulated
from simulated import Suite, gate, replaying

SIZES = (30, 100, 300)
CALLS = 32  # results that are prepared for each case
GATES = 500

EXAMS, CODE, RELEVANCE = "exam-prompts", "cruxeval", "relevance-prompts"
THINKING = ["gpt-4/chain_of_thought", "gpt-4/concise", "gpt-4/composite"]


@cache
def recorded(data):
    """Return the ids of a data set's cases, and each system's results as cases by samples."""
    results = defaultdict(dict)
    with Path(os.environ["SEATRIAL_DATA"], data, "outcomes.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            results[row["system"]][row["case"], row["group"]] = list(map(int, row["outcomes"]))
    ids = {name: [case for case, _ in sorted(own)] for name, own in results.items()}
    return ids, {name: np.array([own[k] for k in sorted(own)]) for name, own in results.items()}


@cache
def changes():
    """Return, for each kind of change, the data set, old system and new system of each example."""
    accuracy = {name: own.mean() for name, own in recorded(RELEVANCE)[1].items()}
    prompts = list(permutations([name for name in accuracy if accuracy[name] > 0.5], 2))
    unchanged = [
        *((EXAMS, name) for name in (THINKING[0], "gpt-4/baseline")),
        *((CODE, name) for name in ("gpt-4-0613+cot", "gpt-4-0613")),
        ("exam-temperatures", "gpt-35-turbo/t0.7"),
    ]
    equals = {
        EXAMS: ("gpt-35-turbo/baseline", "gpt-35-turbo/concise"),
        CODE: ("codellama-34b", "codellama-34b+cot"),
    }
    return {
        "Unchanged": [(data, name, name) for data, name in unchanged],
        "Reworded, never varies": [
            (RELEVANCE, a, b) for a, b in prompts if abs(accuracy[a] - accuracy[b]) <= 0.01
        ],
        "Reworded, samples": [(EXAMS, *pair) for pair in permutations(THINKING, 2)],
        "An equally good model": [(d, *pair) for d in equals for pair in permutations(equals[d])],
        "3 points worse, never varies": [
            (RELEVANCE, a, b) for a, b in prompts if accuracy[a] - accuracy[b] >= 0.025
        ],
        "4 points worse, samples": [
            *((EXAMS, name, "gpt-4/baseline") for name in THINKING),
            (EXAMS, "gpt-35-turbo/chain_of_thought", "gpt-35-turbo/composite"),
        ],
        "9 points worse": [
            (CODE, "gpt-4-0613+cot", "gpt-4-0613"),
            (CODE, "gpt-3.5-turbo-0613+cot", "gpt-3.5-turbo-0613"),
            (CODE, "codellama-34b", "codellama-7b"),
        ],
        "Flickering harms": [("refusals", name, name) for name in recorded("refusals")[1]],
    }


def in_a_random_order(random, samples):
    """Return each case's real samples, shuffled, and after them draws with replacement."""
    shuffled = random.permuted(samples, axis=1)
    draws = random.integers(samples.shape[1], size=(len(samples), CALLS))
    return np.hstack([shuffled, np.take_along_axis(shuffled, draws, 1)])


def draw(random, change, size, repeats=3):
    """Return some cases' ids, their results before and after a change, and which never failed."""
    examples = changes()[change]
    data, before, after = examples[random.integers(len(examples))]
    ids, systems = recorded(data)
    cases = random.choice(len(ids[before]), size, replace=size > len(ids[before]))
    old = in_a_random_order(random, systems[before][cases])
    new = old[:, repeats:] if before == after else in_a_random_order(random, systems[after][cases])
    return [ids[before][at] for at in cases], old, new.copy(), systems[before][cases].all(axis=1)


def outcome(suite, old, new, repeats=3, target=replaying):
    """Return whether the change regressed, whether it stops the merge, and its calls a case."""
    verdict, calls = gate(suite, target(old), target(new), repeats)
    return verdict.status == "regressed", verdict.exit_code != 0, calls


def plain(random, size, change, repeats=3, scenarios=1):
    _, old, new, _ = draw(random, change, size, repeats)
    return outcome(Suite(size, scenarios), old, new, repeats)


def planted(random, size, count, repeats=3):
    _, old, new, is_reliable = draw(random, "Unchanged", size, repeats)
    new[random.permutation(np.flatnonzero(is_reliable))[:count]] = 0
    return outcome(Suite(size), old, new, repeats)


def in_clusters(random, size):
    """Ten cases fail together, in one pass in 20, and the suite does not say so."""
    _, old, new, _ = draw(random, "Unchanged", size)
    for side in (old, new):
        side &= np.repeat(random.random((size // 10, side.shape[1])) > 0.05, 10, axis=0)
    return outcome(Suite(size), old, new)


def with_shocks(random, size):
    """A whole command loses some of its right answers, 1.5% on average."""
    _, old, new, _ = draw(random, "Unchanged", size)
    for side in (old, new):
        side &= random.random(side.shape) > random.exponential(0.015)
    return outcome(Suite(size), old, new)


def cached(random, size):
    _, old, new, _ = draw(random, "Unchanged", size)
    return outcome(Suite(size), old, np.repeat(new[:, :1], CALLS, axis=1))


def harms(random, size):
    _, old, new, _ = draw(random, "Flickering harms", size)
    return outcome(Suite(size), old, new, target=simulated.harming)


def everything(random, size):
    suite = Suite(size, 3, [str(at % 5) for at in range(size)], is_rich=True)
    chances = simulated.typical_chances(random, size)
    return outcome(suite, chances, chances, target=partial(simulated.noisy_in_everything, random))


def labelled(random, size, lost=0):
    """A rewording, with the true labels as slices. It may also lose a label of its own."""
    ids, old, new, is_reliable = draw(random, "Reworded, never varies", size)
    labels = [each.rpartition("-")[2] for each in ids]
    for at in np.flatnonzero(is_reliable)[:lost]:
        labels[at], new[at] = "lost", 0
    return outcome(Suite(size, labels=labels), old, new)


def graded(random, size, change):
    """A case is five real questions, and its score is the share of them that are right."""
    _, *sides, _ = draw(random, change, 5 * size)
    return outcome(Suite(size), *(side.reshape(size, 5, -1).mean(axis=1) for side in sides))


def as_stated(random, size, spread):
    """Take what a passing gate says that it would block, and try that."""
    chances = simulated.typical_chances(random, size)
    sampling = partial(simulated.sampling, random)
    verdict, _ = gate(Suite(size), sampling(chances), sampling(chances))
    worse = simulated.weakened(chances, verdict.detectable["s0"]) if spread else chances.copy()
    worse[np.flatnonzero(chances > 0.95)[: 0 if spread else verdict.detectable_breaks["s0"]]] = 0
    return outcome(Suite(size), chances, worse, target=sampling)


def _one_gate(trial, size, options, number):
    row = zlib.crc32(repr([trial.__name__, size, options]).encode())
    return trial(np.random.default_rng([row, number]), size, **options)


def row(name, trial, sizes=SIZES, **options):
    with ProcessPoolExecutor() as pool:
        gates = (
            pool.map(partial(_one_gate, trial, n, options), range(GATES), chunksize=25)
            for n in sizes
        )
        regressed, stopped, calls = np.array([np.mean(list(each), axis=0) for each in gates]).T
    shares = (
        " / ".join(f"{100 * e:.{int(e < 0.095)}f}" for e in own) for own in (regressed, stopped)
    )
    name += "" if sizes == SIZES else f" ({' / '.join(f'{size:,}' for size in sizes)} cases)"
    print(f"| {name} | {' | '.join(shares)} | {calls.mean():.1f} |", flush=True)


def real():
    for change in list(changes())[:-1]:
        row(change, plain, change=change)
    row("One planted break", planted, (30, 300), count=1)
    row("Four", planted, (30, 100, 1000), count=4)


def noise():
    row("Real harms that flicker", harms)
    row("Simulated noise in all seven dimensions", everything, (90, 300))
    row("Undeclared clusters", in_clusters, (100,))
    row("Shared shocks", with_shocks, (1000,))
    row("The application starts to cache", cached, (30, 100))


def shapes():
    row("Labels: reworded", labelled)
    row("Labels: reworded, and a label of 5 is lost", labelled, lost=5)
    for change in ("Unchanged", "Reworded, never varies", "4 points worse, samples"):
        row(f"Five scenarios: {change.lower()}", plain, change=change, scenarios=5)
    for change in ("Unchanged", "Reworded, never varies", "4 points worse, samples"):
        row(f"Graded: {change.lower()}", graded, change=change)


def limits():
    row("One repeat: unchanged", plain, change="Unchanged", repeats=1)
    row("One repeat: four planted breaks", planted, count=4, repeats=1)
    row("Simulated: the breaks that a pass says it would block", as_stated, spread=False)
    row("Simulated: the loss that it says it would block", as_stated, spread=True)


if __name__ == "__main__":
    if "SEATRIAL_DATA" not in os.environ:
        sys.exit("Skipped: SEATRIAL_DATA does not name a folder of public data sets.")
    tables = {each.__name__: each for each in (real, noise, shapes, limits)}
    GATES = int(sys.argv[1]) if sys.argv[1:] else GATES
    for name in sys.argv[2:] or tables:
        print(
            f"\n| {name} | % regressed | % that stop the merge | Calls a case |\n|---|---|---|---|"
        )
        tables[name]()
