"""The break test's arithmetic, against SciPy and against plain enumeration."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from seatrial.stats.breaks import chance_of_seeming_broken, most_gathered, most_suspects, tail

CHANCES = st.sampled_from([1 / 8, 1 / 55, 1 / 56, 1 / 3003])


@given(st.integers(0, 5000), CHANCES, st.integers(0, 400))
def test_the_tail_is_the_binomials(suspects, chance, breaks):
    right = stats.binom.sf(breaks - 1, suspects, chance)
    assert tail({chance: suspects}, breaks) == pytest.approx(right, abs=1e-9)


@given(st.dictionaries(CHANCES, st.integers(1, 4), min_size=2, max_size=3), st.integers(1, 4))
def test_unequal_chances_add_up(suspects, breaks):
    chances = [chance for chance, count in suspects.items() for _ in range(count)]
    right = sum(
        math.prod(p if is_break else 1 - p for p, is_break in zip(chances, outcome, strict=True))
        for outcome in itertools.product([0, 1], repeat=len(chances))
        if sum(outcome) >= breaks
    )
    assert tail(suspects, breaks) == pytest.approx(right, abs=1e-9)


@given(st.integers(2, 100), CHANCES)
def test_the_most_suspects_is_the_last_that_proves(breaks, chance):
    most = most_suspects(breaks, chance, 0.02)
    assert (
        stats.binom.sf(breaks - 1, most, chance)
        <= 0.02
        < stats.binom.sf(breaks - 1, most + 1, chance)
    )


@pytest.mark.parametrize("passing", [0.1, 0.4, 0.7])
def test_a_suspect_seems_broken_as_often_however_hard_it_is(passing):
    results = np.random.default_rng(0).random((400_000, 8)) < passing
    suspects = results[results.sum(axis=1) == 3]
    assert suspects[:, :3].all(axis=1).mean() == pytest.approx(
        chance_of_seeming_broken(3, 5), rel=0.15
    )


@pytest.mark.slow
def test_breaks_dealt_at_random_seldom_gather():
    random = np.random.default_rng(0)
    slices = [list(range(start, 300, step)) for step in (3, 60) for start in range(step)]
    found = [
        most_gathered(slices, random.choice(300, 6, replace=False).tolist(), 300, 0.01)
        for _ in range(400)
    ]
    assert 400 - found.count(None) <= 9
    assert slices[most_gathered(slices, [7, 67, 127, 5, 9], 300, 0.01)][0] == 7
