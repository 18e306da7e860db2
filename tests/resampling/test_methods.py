"""Each method against the moments that theory gives it."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from petgui.model.randomness import generator
from petgui.recon.binning import compress
from petgui.recon.corrections.normalisation import geometric_efficiency
from petgui.recon.corrections.terms import Corrections, Separable
from petgui.resampling.base import Originals
from petgui.resampling.fitted import smooth_fit
from petgui.resampling.methods import RESAMPLINGS
from petgui.resampling.poisson import ExpectedCounts, PoissonSampler
from tests.phantoms import exact_sinogram, toy_layout

LAYOUT = toy_layout(1, 0, views=2, bins=5)
DRAWS = 4000


def originals(count, levels=(1,)):
    rng = np.random.default_rng(1)
    means = rng.choice([0, 0.5, 3, 40, 400], LAYOUT.shape)
    return np.array([rng.poisson(means * levels[n % len(levels)]) for n in range(count)], np.float32)


def replicates(name, scans, workers, elsewhere=0):
    counts = [replace(compress(LAYOUT, scan), events_elsewhere=elsewhere) for scan in scans]
    draw = RESAMPLINGS[name].prepare(
        Originals(len(counts), counts.__getitem__, Corrections(Separable.ones(LAYOUT)), workers)
    )
    return np.array([draw(n, generator(0, 1, n)).to_array() for n in range(DRAWS)], float)


def assert_moments(drawn, mean, variance):
    assert (abs(drawn.mean(axis=0) - mean) <= 4.5 * np.sqrt(variance / DRAWS) + 1e-4).all()
    assert np.mean(drawn.var(axis=0)[variance > 0] / variance[variance > 0]) == pytest.approx(1, abs=0.015)


@pytest.mark.parametrize(("value", "scale"), [(1, 1), (3, 0.1), (90, 1), (255, 0.3), (300, 1), (2.5, 1), (5000, 0.02)])
def test_draws_are_poisson(value, scale):
    drawn, total = PoissonSampler(scale).draw(np.full(200_000, value, np.float32), np.random.default_rng(0))
    cumulative = np.cumsum(np.bincount(drawn.astype(int))) / len(drawn)
    assert (
        abs(cumulative - stats.poisson.cdf(np.arange(len(cumulative)), value * scale)).max() < 1.95 / len(drawn) ** 0.5
    )
    assert total == drawn.sum(dtype=float)


@pytest.mark.parametrize("count", [1, 5])
def test_sp_is_poisson_about_the_mean_scan(count, workers):
    scans = originals(count)
    assert_moments(replicates("sp", scans, workers), scans.mean(axis=0), scans.mean(axis=0))


def test_lmnp_keeps_the_total_and_is_multinomial(workers):
    scans = originals(1)
    drawn = replicates("lmnp", scans, workers)
    assert (drawn.sum(axis=(1, 2, 3)) == scans.sum()).all()
    assert_moments(drawn, scans[0], scans[0] * (1 - scans[0] / scans.sum()))


def test_lmnp_redraws_the_events_that_were_left_out_too(workers):
    scans = originals(1)
    totals = replicates("lmnp", scans, workers, elsewhere=int(scans.sum())).sum(axis=(1, 2, 3))
    assert totals.var() == pytest.approx(2 * scans.sum() / 4, rel=0.08)


def test_lmnp_chooses_the_file_then_the_event_and_takes_a_files_total(workers):
    scans = originals(3, levels=(1, 1.3, 0.2))
    sizes, drawn = scans.sum(axis=(1, 2, 3)), replicates("lmnp", scans, workers)
    assert set(drawn.sum(axis=(1, 2, 3))) == set(sizes)
    shares = (scans / sizes[:, None, None, None]).mean(axis=0)
    pooled = drawn.sum(axis=0)
    assert (abs(pooled - shares * pooled.sum()) <= 4.5 * np.sqrt(shares * pooled.sum())).all()


def test_snp_takes_whole_rows_and_its_scale_restores_the_variance(workers):
    scans = originals(4)
    drawn = replicates("snp", scans, workers)
    assert (drawn[:50, None] == scans).all(axis=-1).any(axis=1).all()
    assert_moments(drawn, scans.mean(axis=0), scans.var(axis=0, ddof=1) / RESAMPLINGS["snp"].variance_scale(4))


@pytest.mark.parametrize("levels", [(0, 0.01, 0.4, 3), (0, 2, 30, 900)])
def test_draws_about_a_model_are_poisson_and_independent(levels):
    means = np.random.default_rng(2).choice(levels, LAYOUT.shape).astype(np.float32)
    expected, rng = ExpectedCounts(LAYOUT, means.copy()), np.random.default_rng(0)
    drawn = np.array([expected.draw(rng).to_array() for _ in range(DRAWS)], float)
    assert not drawn[:, means == 0].any()
    assert (abs(drawn.mean(axis=0) - means) <= 4.5 * np.sqrt(means / DRAWS)).all()
    assert drawn.var(axis=0).sum() == pytest.approx(means.sum(), rel=0.02)
    assert drawn.sum(axis=(1, 2, 3)).var() == pytest.approx(means.sum(), rel=0.07)
    assert np.mean(drawn[:, means == levels[2]] == 0) == pytest.approx(np.exp(-levels[2]), abs=0.01)


@pytest.mark.parametrize("is_attenuated", [False, True])
def test_the_model_is_far_nearer_the_truth_than_the_scan_is(is_attenuated, workers):
    layout = toy_layout(3, 4, crystal_gap_period=8)
    truth = exact_sinogram(layout)
    if is_attenuated:  # more in some views than in others, which no image explains
        truth = truth * np.exp(-(np.sin(np.pi * np.arange(layout.views) / layout.views) ** 4))[:, None]
    truth *= 1e5 / truth.sum()
    scan = np.random.default_rng(0).poisson(truth).astype(np.float32)
    fit = smooth_fit(compress(layout, scan), 1, Corrections(geometric_efficiency(layout)), workers).means()
    assert abs(fit - truth).sum() < 0.5 * abs(scan - truth).sum()
    assert fit.sum() == pytest.approx(scan.sum(), rel=1e-4)
    assert not fit[:, geometric_efficiency(layout).by_chord == 0].any()
