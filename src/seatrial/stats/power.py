"""How large a drop the paired test can see, and how many cases it needs to see one."""

import math
from statistics import NormalDist

POWER_Z = 0.8416  # four times in five


def detectable_drop(cases: int, noise: float, before: int, after: int, level: float) -> float:
    """The share of cases that must break for the test to show it four times in five.

    `noise` is the variance of one trial's score, and `before` and `after` are the repeats.
    """
    z = NormalDist().inv_cdf(1 - level)
    variance = noise * (1 / before + 1 / after)
    per_break = 1 / (before + after - 1)  # what a broken case adds to the permutations' variance
    drop = 0.0
    for _ in range(50):
        spread = math.sqrt((variance + drop * per_break) / cases)
        drop = z * spread + POWER_Z * math.sqrt(variance / cases)
        drop = max(drop, 1 / cases)
    # With no noise at all, a few cases must still break before chance is ruled out.
    fewest = math.ceil(math.log(level) / -math.log(math.comb(before + after, before)))
    return max(drop, fewest / cases)


def cases_to_settle(cases: int, drop: float, half_width: float, level: float) -> int:
    """How many cases in all would prove a drop like this one, four times in five."""
    needed = (NormalDist().inv_cdf(1 - level) + POWER_Z) * half_width / 1.96
    return math.ceil(cases * max((needed / drop) ** 2, 1.5))
