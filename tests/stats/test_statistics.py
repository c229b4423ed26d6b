"""Against SciPy and statsmodels."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.proportion import proportion_confint

from seatrial.stats import intervals
from seatrial.stats import scores as calibration
from seatrial.stats.permutation import permuted, pick_test, sign_flip_test, sign_test, step_down
from seatrial.stats.scores import mean_skew
from seatrial.verdict.early import Bet

shares = st.lists(st.floats(0, 1), min_size=1, max_size=40).map(np.array)


def drop(dealt):
    ((before, after),) = dealt
    return before - after


@given(st.integers(4, 500), st.integers(4, 500))
def test_a_share_has_wilsons_interval(right, wrong):
    values = np.repeat([1.0, 0.0], [right, wrong])
    expected = proportion_confint(right, right + wrong, method="wilson")
    assert intervals.share_interval(values) == pytest.approx(expected)


@pytest.mark.parametrize("n", [30, 200, 1000])
def test_a_shares_interval_covers_also_near_the_ends(n):
    low, high = np.transpose([intervals.wilson(k / n, n) for k in range(n + 1)])
    for p in (0.0002, 0.001, 0.005, 0.02, 0.1, 0.5, 0.9, 0.995, 0.999):
        assert stats.binom.pmf(range(n + 1), n, p)[(low <= p) & (p <= high)].sum() >= 0.93


@given(shares)
def test_intervals_hold_their_estimate(values):
    low, high = intervals.share_interval(values)
    assert 0 <= low <= values.mean() + 1e-12 <= high + 2e-12 <= 1 + 2e-12
    low, high = intervals.difference_interval(values - 0.5)
    assert low <= (values - 0.5).mean() <= high
    low, high = intervals.quantile_interval(values, 0.95, len(values))
    assert low <= np.quantile(values, 0.95) <= high


@pytest.mark.parametrize("n", [2, 3, 5, 6, 30, 1000])
def test_an_amount_has_students_interval(n):
    values = np.linspace(0, 1, n)
    expected = stats.t.interval(0.95, n - 1, values.mean(), stats.sem(values))
    assert intervals.mean_interval(values) == pytest.approx(expected, abs=1e-3)


@given(st.integers(0, 400), st.integers(1, 400))
def test_the_sign_test_is_mcnemars(worse, better):
    assert sign_test(worse, better) == pytest.approx(mcnemar([[0, worse], [better, 0]]).pvalue)


@pytest.mark.parametrize("seed", range(5))
def test_one_cell_is_scipys_paired_permutation_test(seed):
    before, after = np.random.default_rng(seed).random((2, 12)) + np.array([[0.1], [0]])
    vectors = np.stack([before, after], axis=1)[:, :, None]
    (p,) = step_down(permuted([vectors], drop, 20_000, 0))
    exact = stats.permutation_test(
        (before, after),
        lambda a, b: a.mean() - b.mean(),
        permutation_type="samples",
        alternative="greater",
    )
    assert p == pytest.approx(exact.pvalue, abs=0.012)


def test_scores_with_ties_match_a_full_enumeration():
    scores = np.random.default_rng(1).integers(0, 4, (10, 2)).astype(float)
    exact = np.mean([sum(each) >= scores[:, 0].sum() for each in itertools.product(*scores)])
    (p,) = step_down(permuted([scores[:, :, None]], drop, 20_000, 0))
    assert p == pytest.approx(exact, abs=0.012)


@pytest.mark.parametrize("count", [5, 12, 200])
def test_sign_flips_agree_with_scipy(count):
    differences = np.random.default_rng(count).normal(0.15, 1, count).round(1)
    options = {"permutation_type": "samples", "n_resamples": 50_000, "rng": 0}
    exact = stats.permutation_test((differences,), np.sum, **options).pvalue
    assert sign_flip_test(differences) == pytest.approx(exact, abs=0.01)


def test_step_down_is_holms_for_independent_cells_and_free_for_copies():
    z = np.array([3.0, 2.2, 0.5])
    null = np.random.default_rng(0).standard_normal((200_000, 3))
    from statsmodels.stats.multitest import multipletests

    expected = multipletests(stats.norm.sf(z), method="holm-sidak")[1]
    assert step_down(np.vstack([z, null])) == pytest.approx(expected, abs=0.003)
    copies = np.vstack([z, null])[:, [1, 1, 1]] * [1, 100, 0]
    assert step_down(copies) == pytest.approx([stats.norm.sf(2.2)] * 2 + [1], abs=0.002)


def test_the_bet_is_safe_to_watch_and_wins_on_a_drop():
    random = np.random.default_rng(0)

    def wins(worse, better):
        bet = Bet()
        for each in random.choice([1, -1, 0], 300, p=[worse, better, 1 - worse - better]):
            bet.settle(each)
        return bet.p <= 0.05

    assert np.mean([wins(0.15, 0.15) for _ in range(400)]) <= 0.05
    assert np.mean([wins(0.25, 0.05) for _ in range(50)]) > 0.95


def test_helms_figures():
    confidence = np.array([0.6] * 5 + [0.9] * 15)
    assert np.bincount(calibration.equal_mass_bins(confidence)).max() == 15
    ranked = np.linspace(0.99, 0.55, 10)
    assert calibration.most_confident(ranked, np.array([1.0, 0, 1, 1, 0, 1, 0, 1, 0, 0])) == (1, 1)
    sizes = np.array([2.0, 4.0])
    assert mean_skew(np.array([[1.0, 4]]), sizes, 1) == pytest.approx(1 / 6)
    assert mean_skew(np.array([[2.0, 0], [2, 1], [0, 0]]), sizes, 1) == pytest.approx(0.4)
    assert np.isnan(mean_skew(np.zeros((1, 2)), sizes, 1))


@pytest.mark.parametrize("seed", range(5))
def test_picks_agree_with_every_pick_enumerated(seed):
    random = np.random.default_rng(seed)
    sizes = [2, 4, 3, 4, 2, 4]
    cases = [random.normal(size=(size, 3)) + 1.5 * np.eye(size, 3) for size in sizes]
    cases = [own - own.mean(axis=0) for own in cases]
    cases[2][:, 1] = 0
    columns = [{at: own[:, c] for at, own in enumerate(cases) if own[:, c].any()} for c in range(3)]
    every = np.array([sum(rows) for rows in itertools.product(*cases)])
    scores = np.abs(every) / every.std(axis=0)
    exact = (scores.max(axis=1)[:, None] >= scores[0] - 1e-9).mean(axis=0)
    sums, found, p = pick_test(columns, sizes, 20_000, seed)
    assert sums == pytest.approx(every[0], abs=1e-5)
    assert found == pytest.approx(scores[0], abs=1e-5)
    assert p == pytest.approx(exact, abs=0.012)
