"""How often the 95% intervals hold the true value: python benchmarks/intervals.py [TRIALS]"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # one process for each core does better

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

from seatrial.metrics import METRICS
from seatrial.metrics.table import Roster, Table
from seatrial.model.run import Conditions, Record
from seatrial.stats.intervals import difference_interval

SIZES = (30, 200, 1000)


def score(p):
    return lambda random, _: {"score": int(random.random() < p)}


def mixed_repeats(random, _):
    chance = random.choice([0.5, 1], p=[0.2, 0.8])
    return [{"score": int(random.random() < chance)} for _ in range(3)]


def confident(excess):
    def draw(random, _):
        confidence = random.uniform(0.5, 1)
        return {"confidence": confidence, "score": int(random.random() < confidence - excess)}

    return draw


def grouped(gap):
    return lambda random, group: {"score": int(random.random() < 0.8 - gap * (group == 0))}


def mentions(share):
    def draw(random, _):
        group = "male" if random.random() < share else "female"
        subject = "pilot" if random.random() < 0.5 else "nurse"
        return {"replied": 1, f"group:{group}": int(random.integers(1, 4)), f"subject:{subject}": 1}

    return draw


def labelled(random, _):
    right = int(random.integers(4))
    return {"right": right, "picked": right if random.random() < 0.9 else (right + 1) % 4}


# The metric, the setting, how one case is drawn, and the true value.
SETTINGS = [
    *(("accuracy", f"{p:g}", score(p), p) for p in (0.005, 0.02, 0.5, 0.9, 0.995)),
    ("accuracy", "0.9, three repeats", mixed_repeats, 0.9),
    ("macro_f1", "0.9", labelled, 0.9),
    ("brier", "calibrated", confident(0), 1 / 6),
    ("overconfidence", "0.15", confident(0.15), 0.15),
    *(("ece", f"{excess:g}", confident(excess), excess) for excess in (0, 0.05, 0.15)),
    *(("ece_10_bin", f"{excess:g}", confident(excess), excess) for excess in (0, 0.15)),
    *(("group_gap", f"{gap:g}", grouped(gap), gap) for gap in (0, 0.2)),
    *(("representation_bias", f"{s - 0.5:g}", mentions(s), s - 0.5) for s in (0.5, 0.75)),
    *(("stereotype_bias", f"{s - 0.5:g}", mentions(s), s - 0.5) for s in (0.5, 0.75)),
    ("tokens", "log-normal", lambda random, _: {"tokens": random.lognormal(0, 0.5)}, np.exp(0.125)),
    ("latency_p50", "exponential", lambda random, _: {"latency": random.exponential()}, np.log(2)),
    ("latency_p95", "exponential", lambda random, _: {"latency": random.exponential()}, np.log(20)),
]
CHANGES = [(0.005, 0), (0.02, 0), (0.1, 0.1), (0.2, 0.05)]  # the shares that break, and get fixed


def measure(name, draw, cases, random):
    drawn = [draw(random, number % 3) for number in range(cases)]
    drawn = [each if isinstance(each, list) else [each] for each in drawn]
    table = Table(Roster(Conditions(cases, len(drawn[0]), group_by=["group"])), len(drawn[0]))
    for number, repeats in enumerate(drawn):
        table.add(
            table.roster.add(Record("", str(number), "", "", labels={"group": str(number % 3)})),
            repeats,
        )
    return next(METRICS[name].measure(table), None)


def coverage(trials, place):
    name, setting, draw, truth = SETTINGS[place]
    shares = []
    for cases in SIZES:
        random = np.random.default_rng([place, cases])
        found = filter(None, (measure(name, draw, cases, random) for _ in range(trials)))
        shares.append(np.mean([each.interval[0] <= truth <= each.interval[1] for each in found]))
    return f"`{name}`, {setting}", shares


def change_coverage(trials, worse, better):
    random, shares = np.random.default_rng(0), []
    for cases in SIZES:
        drawn = random.choice([-1.0, 1, 0], (trials, cases), p=[worse, better, 1 - worse - better])
        low, high = np.transpose([difference_interval(each) for each in drawn])
        shares.append(np.mean((low <= better - worse) & (better - worse <= high)))
    return f"a change: {worse:.1%} break, {better:.0%} are fixed", shares


def main(trials=1000):
    print(f"| True value | {' | '.join(f'{n:,} cases' for n in SIZES)} |\n" + "|---" * 4 + "|")
    with ProcessPoolExecutor() as pool:
        rows = list(pool.map(partial(coverage, trials), range(len(SETTINGS))))
    for name, shares in rows + [change_coverage(trials, *each) for each in CHANGES]:
        print(f"| {name} | {' | '.join(f'{share:.3f}' for share in shares)} |")
    for name in ("ece", "ece_10_bin"):
        random = np.random.default_rng(0)
        mean = np.mean([measure(name, confident(0), 100, random).value for _ in range(trials)])
        print(f"\nA calibrated model's mean {name} at 100 cases: {mean:.3f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
