import numpy as np
import pytest

from petgui.analysis import agreement
from petgui.analysis.agreement import Error, Noise, Samples


def test_bias_and_rms_by_hand():
    found = agreement.error(np.array([11.0, 14.0]), np.array([10.0, 20.0]))
    assert (found.bias_percent, found.rms_percent) == pytest.approx((-10, 500**0.5))


def test_pooling_averages_the_voxels_that_lie_above_each_other():
    image, mask = np.arange(24, dtype=np.float32).reshape(4, 2, 3), np.zeros((4, 2, 3), bool)
    mask[1:, 0, 2] = mask[0, 1, 0] = True
    assert Samples.of(mask, True).taken_from(image).tolist() == [(8 + 14 + 20) / 3, 3]
    assert Samples.of(mask, False).taken_from(image).tolist() == [3, 8, 14, 20]


@pytest.mark.parametrize("pools_planes", [False, True])
def test_replicate_noise_of_exponential_values(pools_planes):
    """Their CV is 1, and the variance of their squared deviations is 8 times the square of theirs."""
    samples, count = Samples.of(np.ones((4, 10, 10), bool), pools_planes), 2000
    replicates, planes = np.random.default_rng(0).exponential(size=(400, count)), 4 if pools_planes else 1
    for statistic, spread in [("mean", 1), ("variance", 8)]:
        noise = agreement.replicate_noise(replicates, samples, statistic, np.ones(len(samples)))
        assert noise.rms_percent == pytest.approx(100 * np.sqrt(spread / count / planes), rel=0.03)
        assert noise.bias_percent == pytest.approx(100 * np.sqrt(spread / count / 400), rel=0.06)


def test_scans_needed_leaves_out_the_replicate_noise():
    errors = [(k, Error(0, np.hypot(61 / np.sqrt(k - 1), 15), Noise(1, 15))) for k in (5, 10, 20)]
    assert agreement.scans_needed(errors, "variance", 10) == 1 + np.ceil(6.1**2)
