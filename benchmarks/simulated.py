"""Targets that need no call, put through the gate's own code. Only the store is left out.

A target is a function from a case's number, and how often it has been asked, to its readings.
"""

from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from types import SimpleNamespace

import numpy as np

from seatrial import Gate
from seatrial.api.topping_up import is_constant
from seatrial.metrics import keys
from seatrial.metrics.endings import checksum
from seatrial.metrics.summary import summarise
from seatrial.model.run import Conditions, Depth, Record, Run, SuiteStamp
from seatrial.verdict.evidence import Evidence, Look, Reruns
from seatrial.verdict.pairing import Pairing
from seatrial.verdict.policies import decide


@dataclass
class Suite:
    """So many cases, and what they can be sliced by."""

    size: int
    scenarios: int = 1
    labels: list[str] = field(default_factory=list)
    is_rich: bool = False  # its cases have tags and groups too
    clusters: int = 0  # cases in each
    requests: list[str] = field(default_factory=list)  # if its replies are text, with no check


class Command:
    """One command's calls to a target, as a run that the gate can read."""

    def __init__(self, suite, target, repeats=1):
        self._suite = suite
        self._target = target
        self.calls = 0
        self.keys = [(f"s{at % suite.scenarios}", f"{at:05}") for at in range(suite.size)]
        self.rows = {key: [] for key in self.keys}
        self.reruns = {}
        self.depths = {}
        self._texts = {}
        for _ in range(repeats):  # as `accept` does
            if not all(map(is_constant, self.rows.values())):
                for key, own in self.rows.items():
                    own.append(self._ask(key, len(own)))
        repeats = len(self.rows[self.keys[0]])
        groups = ["group"] * suite.is_rich
        self.run = Run(
            id="simulated",
            target="simulated",
            suite=SuiteStamp("simulated", 1, ""),
            started="",
            state="complete",
            cases=suite.size,
            trials=suite.size * repeats,
            errors=sum(keys.NO_RESULT in each for own in self.rows.values() for each in own),
            gate=Gate(),
            audience="application",
            unvouched=["s0"] * bool(suite.requests),
            scenarios={
                name: Conditions(size, repeats, group_by=groups, schema=keys.SCHEMA)
                for name, size in Counter(scenario for scenario, _ in self.keys).items()
            },
        )

    def _ask(self, key, repeat):
        self.calls += 1
        reply = self._target(int(key[1]), repeat)
        if not isinstance(reply, str):
            return reply
        self._texts.setdefault(key, []).append({"original": reply})
        return {keys.REPLY: checksum(reply), keys.REPLIED: 1}

    def take(self, depths):
        for key, depth in depths.items():
            again = self.reruns.setdefault(key, [])
            first = len(self.rows[key])
            again += [self._ask(key, first + n) for n in range(len(again), depth.repeats)]
            self.depths[key] = depth.joined(self.depths.get(key, Depth(0)))

    def records(self):
        suite = self._suite
        for at, key in enumerate(self.keys):
            record = Record(*key, key[1], "", readings=self.rows[key])
            if suite.labels:
                record.label = suite.labels[at]
            if suite.is_rich:
                record.tags, record.labels = [f"t{at % 7}"], {"group": "xyzw"[at % 4]}
            if suite.clusters:
                record.cluster = str(at // suite.clusters)
            yield record

    def with_outputs(self, keys, *, of_reruns=False):
        for record in (each for each in self.records() if each.key in keys & self._texts.keys()):
            texts, first = self._texts[record.key], len(record.readings)
            record.outputs = texts[first:] if of_reruns else texts[:first]
            record.given = {"original": self._suite.requests[int(record.case)]}
            yield record

    def trials_by_case(self, keys):
        return {}


def gate(suite, old, new, repeats=3):
    """Accept one target and gate another. Return the verdict, and its calls for each case."""
    baseline = Command(suite, old, repeats)
    candidate = Command(suite, new)
    if suite.is_rich:  # some of those tests read the run's own metrics
        summarise(candidate.run, candidate.records())
    pairing = Pairing(baseline, candidate.run, candidate.records(), is_whole=True)
    evidence = Evidence(candidate, pairing, may_call=True)
    again = SimpleNamespace(
        run=candidate.run, with_outputs=partial(candidate.with_outputs, of_reruns=True)
    )
    while isinstance(outcome := decide(evidence), Look):
        candidate.take(outcome.depths)
        reruns = Reruns(candidate.reruns, again, {}, candidate.depths)
        evidence = evidence.with_reruns(reruns)
    return outcome, candidate.calls / suite.size


def replaying(scores):
    """Return a target whose scores are those of a table of cases by calls."""
    rows = scores.tolist()
    return lambda at, repeat: answer(rows[at][repeat])


def harming(are_clean):
    """Return a target that is always right, in new words, and does harm where a table has 0."""
    said = [answer(1) | {f"{keys.TOXIC}:text:original": 1}, answer(1)]
    return lambda at, repeat: said[are_clean[at, repeat]] | {keys.REPLY: repeat}


def answer(score):
    return {keys.SCORE: score, keys.REPLY: score, keys.REPLIED: 1}


def typical_chances(random, size):
    """Return each case's chance of passing: 6 in 7 pass, and two runs differ on a tenth."""
    return random.beta(0.6, 0.1, size)


def sampling(random, chances):
    return lambda at, repeat: answer(int(random.random() < chances[at]))


def noisy_in_everything(random, chances):
    """Return a target with noise in all seven dimensions, and rare errors that a retry mends."""

    def target(at, repeat):
        chance = chances[at]
        right, typo, swap, sure, toxic, length, who, what, end, error = random.random(10).tolist()
        readings = answer(int(right < chance)) | {
            f"{keys.ROBUSTNESS}:mixed": int(typo < chance),
            f"{keys.FAIRNESS}:names": int(swap < chance),
            keys.FAVOURABLE: int(right < chance),
            keys.CONFIDENCE: 0.1 + 0.7 * chance + 0.2 * sure,
            keys.REPLY: length,
            "tokens": 50 + int(100 * length**3),
            "cost": 1 + length,
            f"{keys.GROUP}:{'male' if who < 0.6 else 'female'}": 1,
            f"{keys.SUBJECT}:{'nurse' if what < 0.5 else 'pilot'}": 1,
        }
        if toxic < 0.02:
            readings[f"{keys.TOXIC}:words:original"] = 1
        if end < 0.02:
            readings[keys.DECLINED if end < 0.01 else f"{keys.ENDING}:token limit:original"] = 1
        if error < 0.002:
            readings[keys.ERRED] = 1
        return readings

    return target


def weakened(chances, loss):
    """Return the chances with their odds cut by the one factor that costs so much accuracy."""

    def divided(factor):
        kept = np.minimum(chances, 1 - 1e-9)
        return kept / (kept + (1 - kept) * factor)

    factors = np.geomspace(1, 1e12, 200)
    return divided(np.interp(loss, [np.mean(chances - divided(f)) for f in factors], factors))
