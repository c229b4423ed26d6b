"""Simulated systems, as the runs that the gate's own code compares. Only the calls are left out."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from seatrial.metrics.summary import summarise
from seatrial.model.run import Conditions, Record, Run, SuiteStamp

SCENARIOS = ("a", "b", "c")
GROUPS = ("x", "y", "z")


@dataclass
class System:
    """Each case's chance of being answered right. With `rich`, all seven dimensions are noisy."""

    chances: dict[tuple[str, str], float]
    random: np.random.Generator
    rich: bool = False

    @classmethod
    def draw(cls, random, cases, coin_flips, *, rich=False, scenarios=SCENARIOS):
        keys = [(scenario, f"{number:05}") for scenario in scenarios for number in range(cases)]
        chances = random.choice([0, 0.5, 1], len(keys), p=[0.1, coin_flips, 0.9 - coin_flips])
        return cls(dict(zip(keys, chances.tolist(), strict=True)), random, rich)

    def broken(self, count):
        """The same system, with this many always-right cases of one scenario now always wrong."""
        sound = [key for key, chance in self.chances.items() if key[0] == "a" and chance == 1]
        picked = self.random.permutation(len(sound))[:count]
        return System(self.chances | {sound[at]: 0 for at in picked}, self.random, self.rich)

    def measure(self, repeats=1, keys=None):
        keys = sorted(keys or self.chances)
        draws = self.random.random((len(keys), repeats, 8)).tolist()
        rows = {
            key: [self._readings(self.chances[key], *repeat) for repeat in case]
            for key, case in zip(keys, draws, strict=True)
        }
        return Simulated(rows, repeats, self.rich)

    def _readings(self, chance, original, typo, swap, sure, toxic, length, who, what):
        readings = {"score": int(original < chance), "robustness:mixed": int(typo < chance)}
        if not self.rich:
            return readings
        return readings | {
            "fairness:names": int(swap < chance),
            "favourable": readings["score"],
            "confidence": 0.1 + 0.7 * chance + 0.2 * sure,
            "replied": 1,
            "toxic:words:original" if toxic < 0.02 else "clean": 1,
            "tokens": 50 + int(100 * length**3),
            "cost": 1 + length,
            f"group:{'male' if who < 0.6 else 'female'}": 1,
            f"subject:{'nurse' if what < 0.5 else 'pilot'}": 1,
        }


class Simulated:
    def __init__(self, rows, repeats, rich=False):
        self.rows, self._rich = rows, rich
        self.run = Run(
            id="simulated",
            target="simulated",
            suite=SuiteStamp("simulated", 1, ""),
            started="",
            state="complete",
            cases=len(rows),
            trials=len(rows) * repeats,
            scenarios={
                name: Conditions(count, repeats, group_by=["group"] * rich)
                for name, count in Counter(scenario for scenario, _ in rows).items()
            },
        )

    def summarised(self):
        summarise(self.run, self.records())
        return self

    def record(self, key):
        labels = {"group": GROUPS[int(key[1]) % len(GROUPS)]} if self._rich else None
        return Record(*key, key[1], "", labels=labels, readings=self.rows[key])

    def records(self):
        return map(self.record, self.rows)
