"""Check values are closed forms, worked out apart from this code."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, signal, stats

from petgui import api
from petgui.observers import channels, cho, cnpw
from petgui.observers.cases import CaseMaker, Member, build_cases, filtered_slices
from petgui.observers.lroc import CaseResampling, Readings

OFFSETS = np.arange(128) - 64
LESION = np.exp(-(OFFSETS**2 + OFFSETS[:, None] ** 2) / (2 * 1.5**2)).astype(np.float32)


def test_channels():
    dog, rho = channels.dense_dog(), np.linspace(0, 0.03, 30001)
    response = channels.dog_response(rho, 0.007)
    assert (rho[response.argmax()] / 0.007, response.max(), response[0]) == pytest.approx(
        (1.78829, 0.36154, 0), abs=2e-4
    )
    assert channels.dog_response(np.array(0.5), 0.14463) == pytest.approx(0.1148, abs=1e-4)
    assert dog[[0, 4, 9], 64, 64] == pytest.approx([0.04826, 0.18555, 0.89114], abs=1e-5)
    assert np.vdot(dog[4], dog[5]) == pytest.approx(0.86677, abs=1e-5)
    flat = channels.laguerre_gauss().reshape(6, -1)
    np.testing.assert_allclose(flat @ flat.T, np.eye(6), atol=1e-12)
    gabor, x = channels.gabor(), 20
    assert len(gabor) == 40
    wanted = np.exp(-4 * np.log(2) * x**2 / 56.48**2) * np.cos(2 * np.pi * 3 / 128 * x)
    assert gabor[0, 64, 64 + x] / gabor[0, 64, 64] == pytest.approx(wanted, abs=1e-4)


def test_cnpw_check_values():
    weights = channels.responses(LESION[None], np.array([[64, 64]]), "dog")
    wanted = [0.67120, 0.92587, 1.25772, 1.66233, 2.09041, 2.41418, 2.44279, 2.06553, 1.41997, 0.80755]
    assert weights[0] == pytest.approx(wanted, abs=1e-5)
    impulse = np.zeros((1, 128, 128), np.float32)
    impulse[0, 64, 64] = 1
    template, scores = (cnpw.score_maps(each, weights, "dog")[0].astype(float) for each in (impulse, LESION[None]))
    power = (template**2).sum()
    assert (template[64, 64], scores[64, 64], power) == pytest.approx((5.10950, 28.7531, 122.2064), rel=1e-5)
    assert scores[64, 64] / power**0.5 == pytest.approx(2.60099, rel=1e-5)


@pytest.mark.parametrize("name", channels.CHANNEL_SETS)
def test_scores_are_a_correlation_that_does_not_wrap(name):
    rng, bank = np.random.default_rng(0), channels.channel_set(name)
    images, weights = rng.standard_normal((9, 31, 70), np.float32), rng.standard_normal((9, len(bank)))
    scores = cnpw.score_maps(images, weights, name)
    direct = signal.correlate(images[8], np.tensordot(weights[8], bank, 1))[63 : 63 + 31, 63 : 63 + 70]
    np.testing.assert_allclose(scores[8], direct, atol=1e-4)
    at = channels.responses(images, np.tile([3, 66], (9, 1)), name)
    np.testing.assert_allclose(scores[:, 3, 66], (at * weights).sum(axis=1), atol=1e-4)


def test_method_two_never_sees_the_image_under_test():
    profiles, trains = np.array([[1.0], [2], [6], [0]]), np.array([True, True, True, False])
    assert cnpw.template_weights(profiles, trains).ravel().tolist() == [3, 3, 3, 3]
    assert cnpw.template_weights(profiles, trains, np.arange(4)).ravel().tolist() == [4, 3.5, 1.5, 3]
    assert cnpw.template_weights(profiles, trains, np.array([0, 0, 1, 0])).ravel().tolist() == [6, 6, 1.5, 3]


def test_cho_in_white_noise():
    bank, rng = channels.dense_dog().reshape(10, -1), np.random.default_rng(0)
    white = rng.standard_normal((400, 10))
    white = (white - white.mean(axis=0)) @ np.linalg.inv(np.linalg.cholesky(np.cov(white, rowvar=False))).T
    absent = white @ np.linalg.cholesky(bank @ bank.T).T  # with exactly the covariance of white noise
    present = absent + bank @ LESION.ravel()
    template = cho.hotelling_template(absent, present)
    d_prime = cho.detectability(absent @ template, present @ template)
    assert (d_prime, stats.norm.cdf(d_prime / 2**0.5)) == pytest.approx((2.65553, 0.96979), abs=1e-5)


def test_lroc_check_values():
    absent, present = np.array([1.0, 2, 2, 4]), np.array([2.0, 3, 5, 6])
    readings = Readings(absent, present, np.array([True, True, False, True]))
    corners = list(dict.fromkeys(zip(*readings.curve(), strict=True)))
    assert corners == [(0, 0), (0, 0.25), (0.25, 0.25), (0.25, 0.5), (0.75, 0.75), (1, 0.75)]
    assert (readings.a_lroc, readings.p_loc, Readings(absent, present, np.ones(4, bool)).a_lroc) == (
        0.5625,
        0.75,
        0.8125,
    )


@given(st.integers(0, 10**6))
def test_the_area_is_that_under_the_curve(seed):
    rng = np.random.default_rng(seed)
    readings = Readings(
        rng.integers(5, size=7).astype(float), rng.integers(6, size=9).astype(float), rng.random(9) < 0.7
    )
    false, found = readings.curve()
    assert [np.trapezoid(found, false), readings.successes().mean(), readings.up_to(1)[1]] == pytest.approx(
        [readings.a_lroc] * 3
    )
    assert readings.a_lroc <= readings.p_loc


def test_copies_of_a_site_do_not_shrink_the_error():
    rng, sites = np.random.default_rng(0), np.arange(52).repeat(4)
    readings = Readings(rng.random(52)[sites], rng.random(52)[sites], (np.arange(52) < 30)[sites])
    for units, count in [(sites, 52), (np.arange(208), 208)]:
        spread = CaseResampling(units, units, 10_000, rng).p_loc(readings).std()
        assert spread == pytest.approx((30 / 52 * 22 / 52 / count) ** 0.5, rel=0.03)


def test_slices_are_filtered_in_voxels():
    volume, planes = np.random.default_rng(0).random((30, 25, 28), np.float32), np.array([9, 20])
    wanted = ndimage.gaussian_filter(volume, 1.2)[planes]
    np.testing.assert_allclose(filtered_slices(volume, planes, 1.2)[:, 5:-5, 5:-5], wanted[:, 5:-5, 5:-5], atol=1e-5)


def test_cases():
    grid, mask = api.Grid.of((20, 30, 40), np.diag([4, 4, 2, 1])), np.ones((20, 30, 40), bool)
    lesions = [api.Lesion(centre_mm=(40, 60, 20)), api.Lesion(centre_mm=(120, 40, 22))]
    members = [Member(group, level) for group in (None, "1") for level in (1, 2, 3)]
    cases, notes = build_cases(lesions, members, grid, mask)
    assert (cases.plane.tolist(), notes) == ([10] * 3 + [11] * 3 + [10] * 3 + [12] * 3, [])
    volumes = [np.full(grid.shape_zyx, level, np.float32) for level in (1, 2, 4) * 2]
    for volume in volumes[3:]:
        volume[9:13, 15, 10] *= 5
        volume[9:13, 10, 30] *= 5
    volumes[0][10, 3, 3] = 2  # the noise of one lesion-free scan
    maker = CaseMaker(cases, members, lesions, grid, mask)
    images, backgrounds = maker.images(volumes, maker.levels(volumes), 0)
    differences = images - backgrounds
    assert differences[0, 15, 10] == pytest.approx(4, rel=0.01)
    assert differences[0, 10, 30] == pytest.approx(0, abs=0.01)  # the neighbour is erased
    assert differences[3, 10, 30] == pytest.approx(4, rel=0.01)
    assert differences[6:9, 3, 3] == pytest.approx([1, -0.5, -0.5], abs=0.01)  # no scan is its own background

    mask[:, 10] = False
    with pytest.raises(api.InputError, match=r"x 120, y 40, z 22 mm.*outside the search mask"):
        build_cases(lesions, members, grid, mask)
    with pytest.raises(api.InputError, match="z 500 mm lies outside the image"):
        build_cases([*lesions, api.Lesion(centre_mm=(0, 0, 500))], members, grid, mask)
