"""The chance that so many cases would seem to break, if nothing had changed."""

import math
from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from seatrial.stats import Floats

# Failures in a row that make a break. With two baseline results, nine are the fewest by which one
# break can be proved, and in simulation they took no more calls than five.
_DEPTHS = {1: 7, 2: 9}
_DEPTH_BEYOND = 5
_DEALS = 2000


def depth_for(baseline_repeats: int, repeats: int = 1) -> int:
    """Return how many results a case is judged on. Those that the run has anyway all count."""
    return max(_DEPTHS.get(baseline_repeats, _DEPTH_BEYOND), repeats)


def chance_of_seeming_broken(before: int, after: int) -> float:
    """Return the chance that a case with `before` passes in all had them all in the baseline."""
    return 1 / math.comb(before + after, after)


def tail(suspects: Mapping[float, int], breaks: int) -> float:
    """Return the chance of at least so many breaks. `suspects` counts them by their own chance."""
    if breaks == 0:
        return 1.0
    # Chernoff's bound is enough where it is tiny, and spares a long convolution.
    expected = sum(chance * count for chance, count in suspects.items())
    if (
        breaks > expected > 0
        and (bound := breaks - expected - breaks * math.log(breaks / expected)) < -25
    ):
        return math.exp(bound)
    fewer = np.ones(1)
    for chance, count in suspects.items():
        fewer = np.convolve(fewer, _binomial(count, chance, breaks))[:breaks]
    return max(1 - float(fewer.sum()), 0.0)


def _binomial(count: int, chance: float, below: int) -> Floats:
    """Return the chance of each number of events under `below`."""
    events = np.arange(1, min(below, count + 1))
    steps = np.log((count - events + 1) / events) + math.log(chance / (1 - chance))
    chances: Floats = np.exp(count * math.log1p(-chance) + np.append(0, steps.cumsum()))
    return chances


@lru_cache(maxsize=4096)
def most_suspects(breaks: int, chance: float, level: float) -> int:
    """Return the most suspects among which so many breaks are still proved. It may be too few."""
    low = breaks - 1
    high = math.ceil(2 * breaks / chance)
    while high - low > 1:
        middle = (low + high) // 2
        if tail({chance: middle}, breaks) <= level:
            low = middle
        else:
            high = middle
    return low


def most_gathered(
    slices: list[list[int]], broken: list[int], units: int, level: float
) -> int | None:
    """Return the slice that holds more of the broken units than dealing them out would give it.

    Units are numbered from 0, and each slice lists its own. The largest excess is set against the
    largest in each deal, so that it holds at `level` however many slices there are.
    """
    if not slices:
        return None
    members = np.concatenate(slices)
    owners = np.repeat(np.arange(len(slices)), list(map(len, slices)))
    sizes, kinds = np.unique(list(map(len, slices)), return_inverse=True)
    tails = np.stack([_hypergeometric_tails(units, size, len(broken)) for size in sizes.tolist()])

    def excesses(chosen: object) -> Floats:
        is_chosen = np.zeros(units)
        is_chosen[np.asarray(chosen)] = 1
        counts = np.bincount(owners, is_chosen[members], len(slices)).astype(np.intp)
        return np.asarray(tails[kinds, counts])

    observed = excesses(broken)
    least = float(observed.min())
    if least > level:
        return None
    if least * len(slices) > level:
        random = np.random.default_rng(0)
        deals = (random.choice(units, len(broken), replace=False) for _ in range(_DEALS))
        as_gathered = sum(excesses(deal).min() <= least * (1 + 1e-9) for deal in deals)
        if (as_gathered + 1) / (_DEALS + 1) > level:
            return None
    return int(observed.argmin())


def _hypergeometric_tails(units: int, size: int, drawn: int) -> Floats:
    """Return the chance that a slice of this size gets at least 0, 1, 2... of those drawn."""

    def log_ways(among: int, chosen: int) -> float:
        return math.lgamma(among + 1) - math.lgamma(chosen + 1) - math.lgamma(among - chosen + 1)

    chances = np.zeros(drawn + 1)
    for got in range(max(drawn + size - units, 0), min(drawn, size) + 1):
        ways = log_ways(size, got) + log_ways(units - size, drawn - got)
        chances[got] = math.exp(ways - log_ways(units, drawn))
    return chances[::-1].cumsum()[::-1]
