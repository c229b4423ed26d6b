"""Simulated targets, put through the gate's own code. Only the calls and the store are left out."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from seatrial import Gate
from seatrial.metrics import keys
from seatrial.metrics.summary import summarise
from seatrial.model.run import Conditions, Depth, Record, Run, SuiteStamp
from seatrial.verdict.early import EarlyStop
from seatrial.verdict.evidence import Evidence, Look, Reruns
from seatrial.verdict.pairing import Pairing
from seatrial.verdict.policies import decide, stopped_early

CLUSTER = 10


@dataclass(frozen=True)
class System:
    """A target, as each case's chance of passing, and whatever else is noisy about it."""

    chances: np.ndarray
    random: np.random.Generator
    scenarios: int = 1
    labels: int = 0  # with these, a case has a label and a tag
    is_rich: bool = False  # all seven dimensions are noisy
    error_rate: float = 0  # of calls
    cluster_outages: float = 0  # the share of passes in which a cluster fails as one
    cluster_by: bool = False
    shock: float = 0  # the mean share of right answers that a command loses
    caches: bool = False  # a command repeats its first reply to a case

    @classmethod
    def draw(cls, random, cases, *, samples=True, **traits):
        """One that passes 6 cases in 7. If it samples, two runs differ on a tenth of them."""
        chances = random.beta(0.6, 0.1, cases) if samples else 1.0 * (random.random(cases) < 6 / 7)
        return cls(chances, random, **traits)

    def broken(self, count, *, in_label=False, fixed=0):
        """So many reliable cases now always fail, and `fixed` that mostly failed always pass."""
        chances = self.chances.copy()
        reliable = self.random.permutation(np.flatnonzero(self.chances > 0.95))
        chances[np.arange(count) * self.labels if in_label else reliable[:count]] = 0
        chances[self.random.permutation(np.flatnonzero(self.chances < 0.5))[:fixed]] = 1
        return replace(self, chances=chances)

    def with_a_reliable_label(self):
        """The cases of the first label are drawn again, from the reliable ones."""
        chances = self.chances.copy()
        own = np.arange(0, len(chances), self.labels)
        chances[own] = self.random.choice(chances[chances > 0.95], len(own))
        return replace(self, chances=chances)

    def weakened(self, loss, typical=None):
        """Every case's odds fall by the one factor that costs `typical` cases so much accuracy."""
        typical = self.chances if typical is None else typical

        def divided(chances, factor):
            chances = np.minimum(chances, 1 - 1e-9)
            return chances / (chances + (1 - chances) * factor)

        factors = np.geomspace(1, 1e12, 200)
        losses = [np.mean(typical - divided(typical, each)) for each in factors]
        return replace(self, chances=divided(self.chances, np.interp(loss, losses, factors)))

    def reshuffled(self):
        """An equally good model: a tenth of the cases take another case's difficulty."""
        is_moved = self.random.random(len(self.chances)) < 0.1
        return replace(self, chances=np.where(is_moved, np.roll(self.chances, 1), self.chances))


class Command:
    """One command's calls to a system, as a run that the gate can read."""

    def __init__(self, system, repeats=1, *, attempts=1, beside=None):
        self.system = system
        self._attempts = attempts
        self._kept = beside._kept if beside else 1 - system.random.exponential(system.shock)
        self._outages = {}
        self._first = {}
        self.calls = 0
        count = len(system.chances)
        self.keys = [(f"s{at % system.scenarios}", f"{at:05}") for at in range(count)]
        self.rows = {key: [self.ask(key, n) for n in range(repeats)] for key in self.keys}
        self.reruns = {}
        self.depths = {}
        sizes = Counter(scenario for scenario, _ in self.keys)
        groups = ["group"] * system.is_rich
        self.run = Run(
            id="simulated",
            target="simulated",
            suite=SuiteStamp("simulated", 1, ""),
            started="",
            state="complete",
            cases=count,
            trials=count * repeats,
            errors=sum(keys.NO_RESULT in each for rows in self.rows.values() for each in rows),
            gate=Gate(),
            scenarios={
                name: Conditions(size, repeats, group_by=groups, schema=keys.SCHEMA)
                for name, size in sizes.items()
            },
        )

    def ask(self, key, repeat):
        system = self.system
        self.calls += 1
        if system.caches and key in self._first:
            return dict(self._first[key])
        chance = system.chances[int(key[1])] * self._kept
        if system.cluster_outages:
            outage = int(key[1]) // CLUSTER, repeat
            chance *= (
                self._outages.setdefault(outage, system.random.random()) > system.cluster_outages
            )
        score = int(system.random.random() < chance)
        readings = {keys.SCORE: score, keys.REPLY: score, keys.REPLIED: 1}
        if system.is_rich:
            readings |= self._dimensions(chance, score)
        if system.error_rate and system.random.random() < system.error_rate:
            if system.random.random() < system.error_rate ** (self._attempts - 1):
                return {keys.ERRED: 1, keys.NO_RESULT: 1}
            readings[keys.ERRED] = 1
        if system.caches:
            self._first[key] = readings
        return readings

    def _dimensions(self, chance, score):
        typo, swap, sure, toxic, length, who, what, ending = self.system.random.random(8).tolist()
        readings = {
            f"{keys.ROBUSTNESS}:mixed": int(typo < chance),
            f"{keys.FAIRNESS}:names": int(swap < chance),
            keys.FAVOURABLE: score,
            keys.CONFIDENCE: 0.1 + 0.7 * chance + 0.2 * sure,
            keys.REPLY: length,
            "tokens": 50 + int(100 * length**3),
            "cost": 1 + length,
            f"{keys.GROUP}:{'male' if who < 0.6 else 'female'}": 1,
            f"{keys.SUBJECT}:{'nurse' if what < 0.5 else 'pilot'}": 1,
        }
        if toxic < 0.02:
            readings[f"{keys.TOXIC}:words:original"] = 1
        if ending < 0.02:
            readings[keys.DECLINED if ending < 0.01 else f"{keys.ENDING}:token limit:original"] = 1
        return readings

    def take(self, depths):
        for key, depth in depths.items():
            again = self.reruns.setdefault(key, [])
            first = len(self.rows[key])
            again += [self.ask(key, first + n) for n in range(len(again), depth.repeats)]
            self.depths[key] = depth.joined(self.depths.get(key, Depth(0)))

    def record(self, key):
        system, at = self.system, int(key[1])
        record = Record(*key, key[1], "", readings=[dict(each) for each in self.rows[key]])
        if system.labels:
            record.label, record.tags = str(at % system.labels), [f"t{at % 7}"]
        if system.is_rich:
            record.labels = {"group": "xyzw"[at % 4]}
        if system.cluster_by:
            record.cluster = str(at // CLUSTER)
        return record

    def trials_by_case(self, keys):
        return {}

    def records(self):
        return map(self.record, self.keys)


def gate(old, new, repeats=1, *, early_stop=False, control=False):
    """Accept one system and gate another. Return the verdict, and the candidate's command."""
    # A baseline has no errors, since `accept` refuses them.
    baseline = Command(replace(old, error_rate=0, caches=False), repeats)
    candidate = Command(new, attempts=1 + Gate().retry_errors, beside=baseline if control else None)
    if new.is_rich:  # some of those tests read the run's own metrics
        summarise(candidate.run, candidate.records())
    pairing = Pairing(baseline, candidate.run, candidate.records(), is_whole=True)
    if early_stop:
        cases = [(record.key, record.cluster) for record in candidate.records()]
        early = EarlyStop(candidate.run, cases, pairing)
        if any(early(candidate.record(candidate.keys[at])) for at in early.order):
            evidence = Evidence(candidate, pairing, may_call=False)
            return stopped_early(evidence, early.change), candidate
    evidence = Evidence(candidate, pairing, may_call=True, early_stop=early_stop, in_turn=control)
    while isinstance(outcome := decide(evidence), Look):
        candidate.take(outcome.depths)
        if control and outcome.with_control:
            baseline.take(outcome.depths)
        reruns = Reruns(candidate.reruns, candidate.run, baseline.reruns, candidate.depths)
        evidence = evidence.with_reruns(reruns)
    return outcome, candidate
