import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from petgui.analysis import significance


@st.composite
def images(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    count, voxels = draw(st.integers(3, 8)), draw(st.integers(8, 300))
    values = rng.normal(rng.normal(0, 0.3, (count, 1)), rng.uniform(1, 2, (count, 1)), (count, voxels))
    return np.round(values, draw(st.sampled_from([0, 9])))  # whole numbers are full of ties


@given(images())
def test_friedman_equals_scipys(values):
    ours, theirs = significance.friedman(values), stats.friedmanchisquare(*values)
    assert (ours.chi_square, ours.p) == pytest.approx(tuple(theirs))
    assert ours.rank_sums == pytest.approx(stats.rankdata(values, axis=0).sum(axis=1))


@given(images())
def test_the_ssd_is_fishers_least_difference_on_the_ranks(values):
    ranks, (count, voxels) = stats.rankdata(values, axis=0), values.shape
    residuals, freedom = ranks - ranks.mean(axis=1, keepdims=True), (count - 1) * (voxels - 1)
    between_means = stats.t.ppf(0.975, freedom) * np.sqrt(2 * (residuals**2).sum() / freedom / voxels)
    assert significance.friedman(values).smallest_difference == pytest.approx(voxels * between_means)


@given(images())
def test_spread_tests_equal_scipys(values):
    assert significance.box_m(values).p == pytest.approx(stats.bartlett(*values).pvalue)
    ours = significance.brown_forsythe(values)
    assert (ours.statistic, ours.p) == pytest.approx(tuple(stats.levene(*values, center="median")))


@pytest.mark.parametrize(
    ("rank_sums", "ssd"),
    [
        ((0, -2394, -2368, -575, 41, -77), 373.5),
        ((0, 1943, 2282, -14433, -2661, 2690), 280.9),
        ((0, 1902, 1885, -2610, 511, 1987), 369.9),
    ],
)
def test_the_ssd_of_the_papers_tables(rank_sums, ssd):
    assert significance.smallest_significant_difference(rank_sums, 5261) == pytest.approx(ssd, abs=0.05)


def test_kendalls_w_runs_from_identical_images_to_one_fixed_order():
    image = np.random.default_rng(0).random(50)
    same, ordered = significance.friedman(np.array([image] * 3)), significance.friedman(image + np.arange(3)[:, None])
    assert (same.kendall_w, same.p, same.is_equivalent(0, 1)) == (0, 1, True)
    assert (ordered.kendall_w, ordered.is_equivalent(0, 1)) == (pytest.approx(1), False)


def test_constant_images_have_no_spread_test():
    assert significance.box_m(np.ones((3, 9))) is None
    assert significance.brown_forsythe(np.ones((3, 9))) is None
