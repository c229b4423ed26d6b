"""What a gate would block, found by simulating it on a target like the one at hand.

Each case has its own chance of passing, from a beta distribution that fits the baseline. Cases with
the same baseline result are alike, so a simulated run is a few counts, however large the suite.
"""

import math
from bisect import bisect_left
from functools import lru_cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from seatrial.stats import Floats
from seatrial.stats.breaks import chance_of_seeming_broken, depth_for, most_suspects

POWER = 0.9  # above the four in five that is claimed, since the noise is only estimated
_RUNS = 250
_SAMPLES = 400  # of a case's chance of passing
_SURE = 1e-4


class Scene(NamedTuple):
    """One scenario as the simulation sees it."""

    cases: tuple[int, ...]  # how many passed the baseline 0 times, once, and so on
    repeats: int  # the candidate's
    noise: float  # the chance that two results of one case differ
    paired_level: float
    tolerance: float
    break_level: float  # 0 if there is no break test
    other_suspects: float = 0.0  # expected in the rest of the suite


def expected_suspects(scene: Scene) -> float:
    """Return how many of a scenario's cases the break test would suspect, with nothing changed."""
    return _simulation(scene._replace(other_suspects=0)).expected_suspects


@lru_cache(maxsize=1024)
def fewest_breaks(scene: Scene) -> int | None:
    """Return how many of the cases that always passed must break, or None if all is too few."""
    simulation = _simulation(scene)
    counts = range(1, scene.cases[-1] + 1)
    place = bisect_left(counts, True, key=lambda count: simulation.blocked(broken=count) >= POWER)
    return counts[place] if place < len(counts) else None


@lru_cache(maxsize=1024)
def least_spread_loss(scene: Scene) -> float | None:
    """Return how far accuracy must fall when every case gets a little worse, or None."""
    simulation = _simulation(scene)
    factors = np.geomspace(1.01, 1e7, 256).tolist()
    place = bisect_left(factors, True, key=lambda each: simulation.blocked(weakened=each) >= POWER)
    return simulation.loss(factors[place]) if place < len(factors) else None


class _Simulation:
    """The paired test on accuracy and the break test. The second look would only add to them."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._cases = np.array(scene.cases)
        self._before = before = len(scene.cases) - 1
        self._depth = depth_for(before, scene.repeats)
        self._chances = _chances_of_passing(self._cases, scene.noise)
        likelihood = _binomial(before, self._chances).T + 1e-300
        self._posterior = likelihood / likelihood.sum(axis=1, keepdims=True)

        # Outcomes are baseline passes x passes in the run x passes in the re-runs.
        shape = (before + 1, scene.repeats + 1, self._depth - scene.repeats + 1)
        was, now, later = np.indices(shape)
        self._is_suspect = (was + now + later == before).ravel()
        self._broken = int(np.ravel_multi_index((before, 0, 0), shape))
        self._drop = (was / before - now / scene.repeats).ravel()
        results = before + scene.repeats
        weight = ((was + now) / results).ravel()
        self._worse = weight * self._drop
        if before == scene.repeats:
            self._variance = self._worse**2
        else:
            dealt = weight * (1 - weight) * results**2 / (results - 1) / (before * scene.repeats)
            self._variance = weight**2 * dealt
        # Half of what one more failure adds, which corrects for the steps of a count.
        self._half_step = 0.5 if before == scene.repeats else 0.5 / scene.repeats
        self.expected_suspects = self._suspects()

    def _suspects(self) -> float:
        expected = self._cases[:, None] * self._outcomes(1)
        return float(expected.ravel()[self._is_suspect].sum())

    def _weakened(self, factor: float) -> Floats:
        """Return the chances of passing, with each case's odds divided by a factor."""
        return self._chances / (self._chances + (1 - self._chances) * factor)

    def loss(self, factor: float) -> float:
        lost = self._posterior @ (self._chances - self._weakened(factor))
        return float(self._cases @ lost / self._cases.sum())

    def _outcomes(self, factor: float) -> Floats:
        """Return the chance of each outcome, for a case with each baseline result."""
        chances = self._weakened(factor)
        now = _binomial(self._scene.repeats, chances)
        later = _binomial(self._depth - self._scene.repeats, chances)
        joint = self._posterior @ (now[:, :, None] * later[:, None, :]).reshape(len(chances), -1)
        outcomes: Floats = joint / joint.sum(axis=1, keepdims=True)
        return outcomes

    def blocked(self, broken: int = 0, weakened: float = 1) -> float:
        """Return the share of simulated gates that block."""
        scene = self._scene
        random = np.random.default_rng(0)
        cases = self._cases.copy()
        cases[-1] -= broken
        runs = random.multinomial(cases, self._outcomes(weakened), (_RUNS, len(cases)))
        runs = runs.reshape(_RUNS, -1)
        runs[:, self._broken] += broken

        bar = NormalDist().inv_cdf(1 - scene.paired_level) * np.sqrt(runs @ self._variance)
        is_real = runs @ self._worse - self._half_step > bar
        is_blocked = is_real & (runs @ self._drop / self._cases.sum() > scene.tolerance + 1e-9)
        if scene.break_level:
            chance = chance_of_seeming_broken(self._before, self._depth)
            others = random.poisson(scene.other_suspects, _RUNS)
            breaks = runs[:, self._broken] + random.binomial(others, chance)
            suspects = runs[:, self._is_suspect].sum(axis=1) + others
            is_blocked |= _are_proved(breaks.tolist(), suspects.tolist(), chance, scene.break_level)
        return float(is_blocked.mean())


_simulation = lru_cache(maxsize=4)(_Simulation)


def _are_proved(breaks: list[int], suspects: list[int], chance: float, level: float) -> list[bool]:
    """Apply the break test to each run. Past a hundred breaks, a normal tail is close enough."""
    z = NormalDist().inv_cdf(1 - level)
    return [
        0 < among <= most_suspects(count, chance, level)
        if count <= 100
        else count - 1 > among * chance + z * math.sqrt(among * chance)
        for count, among in zip(breaks, suspects, strict=True)
    ]


def _chances_of_passing(cases: Floats, noise: float) -> Floats:
    """Draw chances that have the baseline's mean, and give this much noise."""
    passes = float(cases @ np.arange(len(cases))) / (len(cases) - 1)
    mean = (passes + 0.5) / (cases.sum() + 1)
    if not noise:
        return np.array([_SURE**2, 1 - _SURE])
    apart = min(noise / (2 * mean * (1 - mean)), 0.95)  # 1 would be cases that are all alike
    size = apart / (1 - apart)
    drawn = np.sort(np.random.default_rng(0).beta(mean * size, (1 - mean) * size, 10 * _SAMPLES))
    return np.clip(drawn[5::10], _SURE**2, 1 - _SURE)


def _binomial(trials: int, chances: Floats) -> Floats:
    """Return the chance of each number of passes, in a row for each chance of passing."""
    passes = np.arange(trials + 1)
    ways = np.array([math.comb(trials, each) for each in range(trials + 1)], float)
    column = chances[:, None]
    table: Floats = ways * column**passes * (1 - column) ** (trials - passes)
    return table
